//! From what is known at each instruction to rows of rules.

use super::machine::Machine;
use super::state::{Base, Content, Known, Spot, State};
use super::{Home, Lanes, Pointer, ReturnAddress, Row, Slot};
use crate::{Reg, RegisterSet};

/// Of registers that all lead to an address, the frame, stack and base pointer come first.
const POINTERS: [u8; 3] = [33, 32, 34];
const NUMBERED_SGPRS: u8 = 106;

pub(super) struct Builder<'m> {
    machine: &'m Machine,
    /// The registers that get a rule.
    described: RegisterSet,
    end: u64,
    rows: Vec<Row>,
    /// What the last row was made from. Most instructions change none of it.
    basis: Option<State>,
}

impl<'m> Builder<'m> {
    pub fn new(machine: &'m Machine, end: u64) -> Self {
        let mut described = machine.callee_saved;
        described.extend([Reg::EXEC_LO, Reg::EXEC_HI]);
        described.set(Reg::STACK_POINTER, false);
        Self { machine, described, end, rows: Vec::new(), basis: None }
    }

    /// Adds the step with this index, which no path reaches if there is no `state`.
    pub fn add(&mut self, index: usize, state: Option<&State>) {
        let is_like = |(basis, state): (&State, &State)| {
            (basis.intact & self.described) == (state.intact & self.described)
                && basis.scalars == state.scalars
                && basis.facts == state.facts
        };
        if self.basis.as_ref().zip(state).is_some_and(is_like) {
            return;
        }
        self.basis = state.cloned();
        let start = self.machine.graph.steps[index].address;
        let mut row = Row {
            start,
            end: self.end,
            cfa: None,
            return_address: ReturnAddress::Unknown,
            saved: Vec::new(),
        };
        if let Some(state) = state {
            self.describe(state, &mut row);
        }
        if let Some(last) = self.rows.last_mut() {
            if (last.cfa, last.return_address, &last.saved)
                == (row.cfa, row.return_address, &row.saved)
            {
                return;
            }
            last.end = start;
        }
        self.rows.push(row);
    }

    pub fn finish(self) -> Vec<Row> {
        self.rows
    }

    fn describe(&self, state: &State, row: &mut Row) {
        let copies = self.copies(state);
        let home = |register: Reg| {
            let first = copies.partition_point(|&(of, ..)| of < register);
            copies
                .get(first)
                .filter(|&&(of, ..)| of == register)
                .map_or(Home::Unknown, |&(.., home)| home)
        };
        row.cfa = pointer_to(Base::Entry(Reg::STACK_POINTER), state);
        let halves = Reg::RETURN_ADDRESS.map(|half| match home(half) {
            Home::Unknown | Home::Scalar(_) if state.intact.contains(half) => {
                Home::Scalar(half.0 as u8)
            }
            copy => copy,
        });
        if !halves.contains(&Home::Unknown) {
            row.return_address = ReturnAddress::In(halves);
        }
        // A callee may lose track of EXEC, so a copy in a lane counts even while it is intact.
        let mut listed = self.described - state.intact;
        let is_copied = |half: &Reg| matches!(home(*half), Home::Lane(..));
        listed.extend([Reg::EXEC_LO, Reg::EXEC_HI].into_iter().filter(is_copied));
        row.saved.extend(listed.iter().map(|register| (register, home(register))));
    }

    /// Each copy of a value from the entry, by its register, and then by how long it will last.
    fn copies(&self, state: &State) -> Vec<(Reg, u8, Home)> {
        let original = |value: Known| match value {
            Known { base: Base::Entry(register), offset: 0 } => Some(register),
            _ => None,
        };
        let slot = |address: Known| {
            let base = match address.base {
                Base::Entry(Reg::STACK_POINTER) => None,
                other => Some(pointer_to(other, state)?),
            };
            Some(Slot { base, offset: address.offset })
        };
        let rank = |holder: Reg| if self.machine.callee_saved.contains(holder) { 0 } else { 4 };
        let in_vectors = state.facts.iter().filter_map(|&fact| match fact {
            (Spot::Register(holder), Content::Lane(lane, value)) => {
                Some((original(value)?, rank(holder), Home::Lane(holder, lane)))
            }
            (Spot::Register(holder), Content::Original(of, lanes)) => {
                Some((of, 2 + rank(holder), Home::Vector(holder, lanes)))
            }
            (Spot::Register(_), Content::Uniform(_)) => None,
            (Spot::Stack(at), Content::Lane(lane, value)) => {
                Some((original(value)?, 1, Home::StackLane(slot(at)?, Some(lane))))
            }
            (Spot::Stack(at), Content::Uniform(value)) => {
                Some((original(value)?, 1, Home::StackLane(slot(at)?, None)))
            }
            (Spot::Stack(at), Content::Original(of, lanes)) => {
                Some((of, u8::from(lanes != Lanes::All), Home::Stack(slot(at)?, lanes)))
            }
        });
        let in_scalars = (0..NUMBERED_SGPRS).map(Reg::scalar).filter_map(|holder| {
            let of = original(state.scalar(holder)?).filter(|&of| of != holder)?;
            Some((of, 2 + rank(holder), Home::Scalar(holder.0 as u8)))
        });
        let mut copies: Vec<_> = in_vectors.chain(in_scalars).collect();
        copies.sort_by_key(|&(of, rank, _)| (of, rank));
        copies
    }
}

/// How to compute `base` from an SGPR.
fn pointer_to(base: Base, state: &State) -> Option<Pointer> {
    POINTERS.into_iter().chain(0..NUMBERED_SGPRS).find_map(|sgpr| {
        let value = state.scalar(Reg::scalar(sgpr)).filter(|value| value.base == base)?;
        Some(Pointer { sgpr, offset: value.offset.wrapping_neg() })
    })
}
