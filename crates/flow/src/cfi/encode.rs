//! Writes derived rows as call frame instructions, for a CIE with no initial instructions, code and
//! data alignment 4, and the return address in column 16.

use std::collections::BTreeMap;

use gcnkit_debuginfo::Register;
use gcnkit_debuginfo::constants::DW_CFA_LLVM_DEF_ASPACE_CFA;
use gcnkit_debuginfo::expr::{Builder, Opcode};
use gcnkit_debuginfo::wave::AddressSpace;
use gimli::DwCfa;

use super::{column, exec_column, parts};
use crate::{Frames, Function, Home, Lanes, Pointer, Reg, ReturnAddress, Row, Slot};

const WORD: i64 = 4;

/// For each address at which the rules of `function` change, the instructions that change them.
pub fn changes(function: &Function, frames: &Frames) -> Vec<(u64, Vec<u8>)> {
    let mut before = BTreeMap::new();
    let mut changes = Vec::new();
    for row in frames.rows() {
        let wave_size = function.isa.wave_size();
        let rules = Encoder {
            row,
            wave_size,
            shift: (wave_size / frames.stack_unit().unwrap_or(1)).ilog2(),
        }
        .rules();
        let mut bytes: Vec<u8> = rules
            .iter()
            .filter(|(key, rule)| before.get(*key) != Some(*rule))
            .flat_map(|(_, rule)| rule)
            .copied()
            .collect();
        for register in before.keys().filter(|key| !rules.contains_key(key)).flatten() {
            bytes.extend(about(gimli::DW_CFA_restore_extended, *register).0);
        }
        changes.extend((!bytes.is_empty()).then_some((row.start, bytes)));
        before = rules;
    }
    changes
}

/// The instructions of an FDE that covers `function`.
pub fn instructions(function: &Function, frames: &Frames) -> Vec<u8> {
    let (mut bytes, mut address) = (Vec::new(), function.address);
    for (start, change) in changes(function, frames) {
        match ((start - address) / WORD as u64) as u32 {
            0 => {}
            words @ ..0x40 => bytes.push(gimli::DW_CFA_advance_loc.0 | words as u8),
            words => {
                bytes.extend([gimli::DW_CFA_advance_loc4.0].into_iter().chain(words.to_le_bytes()))
            }
        }
        bytes.extend(change);
        address = start;
    }
    bytes
}

/// An instruction, as far as its register.
fn about(opcode: DwCfa, register: Register) -> Builder {
    let mut instruction = Builder(vec![opcode.0]);
    instruction.unsigned(register.0.into());
    instruction
}

fn with_block(mut instruction: Builder, expression: &Builder) -> Vec<u8> {
    instruction.unsigned(expression.0.len() as u64).0.extend(&expression.0);
    instruction.0
}

struct Encoder<'r> {
    row: &'r Row,
    wave_size: u32,
    /// What to shift a stack pointer left by, to count the bytes of the wave.
    shift: u32,
}

impl Encoder<'_> {
    /// The instruction that gives each register its rule; the CFA's has no register.
    fn rules(&self) -> BTreeMap<Option<Register>, Vec<u8>> {
        let homes = match self.row.return_address {
            ReturnAddress::None => return self.kernel_rules(),
            ReturnAddress::In(homes) => homes,
            ReturnAddress::Unknown => [Home::Unknown; 2],
        };
        let home = |register: &Reg| {
            self.row.saved.iter().find(|saved| saved.0 == *register).map(|saved| saved.1)
        };
        let exec = exec_column(self.wave_size);
        let masks: Vec<_> = parts(exec).iter().map(home).collect();
        let mut rules = BTreeMap::from([(None, self.cfa())]);
        let mut add = |register, rule| rules.insert(Some(register), rule);
        add(Register::PC, self.rule(Register::PC, &homes.map(Some)));
        add(Register::STACK_POINTER, self.stack_pointer());
        // With no rule the current mask stands in for a lost one, and is right for its own lanes.
        if !masks.contains(&Some(Home::Unknown)) {
            add(exec, self.rule(exec, &masks));
        }
        for &(register, home) in &self.row.saved {
            column(register, self.wave_size)
                .map(|register| add(register, self.rule(register, &[Some(home)])));
        }
        rules
    }

    fn kernel_rules(&self) -> BTreeMap<Option<Register>, Vec<u8>> {
        let mut start = Builder::default();
        start
            .op(Opcode::LIT, [])
            .with(AddressSpace::PrivateWave as i64, Opcode::FORM_ASPACE_ADDRESS);
        let cfa = with_block(Builder(vec![gimli::DW_CFA_def_cfa_expression.0]), &start);
        BTreeMap::from([
            (None, cfa),
            (Some(Register::PC), about(gimli::DW_CFA_undefined, Register::PC).0),
        ])
    }

    fn cfa(&self) -> Vec<u8> {
        let mut place = Builder::default();
        match self.row.cfa {
            Some(Pointer { sgpr, offset: offset @ 0.. }) if self.shift == 0 => {
                let mut instruction = about(DW_CFA_LLVM_DEF_ASPACE_CFA, self.sgpr(sgpr));
                instruction.unsigned(offset as u64).unsigned(AddressSpace::PrivateWave as u64);
                return instruction.0;
            }
            Some(pointer) => self.scratch(&mut place, pointer, 0),
            None => _ = place.op(Opcode::UNDEFINED, []),
        }
        with_block(Builder(vec![gimli::DW_CFA_def_cfa_expression.0]), &place)
    }

    fn stack_pointer(&self) -> Vec<u8> {
        let register = Register::STACK_POINTER;
        match self.row.cfa {
            None => about(gimli::DW_CFA_undefined, register).0,
            Some(Pointer { sgpr: 32, offset: 0 }) => about(gimli::DW_CFA_same_value, register).0,
            Some(Pointer { sgpr, offset }) => {
                let mut value = Builder::default();
                self.contents(&mut value, sgpr).plus(offset.into());
                with_block(about(gimli::DW_CFA_val_expression, register), &value)
            }
        }
    }

    fn sgpr(&self, index: u8) -> Register {
        self.number(Reg::scalar(index))
    }

    /// Only registers that have a number are homes.
    fn number(&self, register: Reg) -> Register {
        column(register, self.wave_size).unwrap_or(Register(0))
    }

    fn contents<'b>(&self, out: &'b mut Builder, sgpr: u8) -> &'b mut Builder {
        out.op(Opcode::REGX, [self.sgpr(sgpr).0.into()]).op(Opcode::DEREF_SIZE, [4])
    }

    /// The location `bytes` of the wave after `pointer`.
    fn scratch(&self, out: &mut Builder, pointer: Pointer, bytes: i64) {
        self.contents(out, pointer.sgpr);
        if self.shift > 0 {
            out.with(self.shift.into(), Opcode::SHL);
        }
        out.plus((i64::from(pointer.offset) << self.shift) + bytes)
            .with(AddressSpace::PrivateWave as i64, Opcode::FORM_ASPACE_ADDRESS);
    }

    fn slot(&self, out: &mut Builder, slot: Slot, lane: u8) -> Option<()> {
        let bytes = i64::from(slot.offset) * i64::from(self.wave_size) + WORD * i64::from(lane);
        slot.base.or(self.row.cfa).map(|pointer| self.scratch(out, pointer, bytes))
    }

    /// The rule of `register`, each dword of which is at a home or, with none, still in place.
    fn rule(&self, register: Register, homes: &[Option<Home>]) -> Vec<u8> {
        match homes {
            _ if homes.iter().all(Option::is_none) => about(gimli::DW_CFA_same_value, register).0,
            [Some(Home::Stack(Slot { base: None, offset }, Lanes::All))]
                if self.row.cfa.is_some() =>
            {
                let mut instruction = about(gimli::DW_CFA_offset_extended_sf, register);
                instruction.signed(i64::from(*offset) * i64::from(self.wave_size) / WORD);
                instruction.0
            }
            _ => match self.location(register, homes) {
                Some(place) => with_block(about(gimli::DW_CFA_expression, register), &place),
                // An undefined return address would say that there is no caller.
                None if register == Register::PC => with_block(
                    about(gimli::DW_CFA_expression, register),
                    Builder::default().op(Opcode::UNDEFINED, []),
                ),
                None => about(gimli::DW_CFA_undefined, register).0,
            },
        }
    }

    fn location(&self, register: Register, homes: &[Option<Home>]) -> Option<Builder> {
        let mut out = Builder::default();
        for (home, dword) in homes.iter().zip(0..) {
            match *home {
                Some(home) => self.home(&mut out, register, home)?,
                None => {
                    _ = out
                        .op(Opcode::REGX, [register.0.into()])
                        .op(Opcode::OFFSET_UCONST, [4 * dword])
                }
            }
            if homes.len() > 1 {
                out.op(Opcode::PIECE, [4]);
            }
        }
        Some(out)
    }

    fn home(&self, out: &mut Builder, register: Register, home: Home) -> Option<()> {
        let name =
            |out: &mut Builder, register: Register| _ = out.op(Opcode::REGX, [register.0.into()]);
        let is_partial = matches!(
            home,
            Home::Vector(_, Lanes::ActiveOnEntry) | Home::Stack(_, Lanes::ActiveOnEntry)
        );
        if is_partial {
            name(out, register);
        }
        match home {
            Home::Scalar(index) => name(out, self.sgpr(index)),
            Home::Vector(holder, _) => name(out, self.number(holder)),
            Home::Lane(holder, lane) => {
                name(out, self.number(holder));
                out.op(Opcode::OFFSET_UCONST, [4 * i128::from(lane)]);
            }
            Home::StackLane(slot, Some(lane)) => self.slot(out, slot, lane)?,
            Home::Stack(slot, _) => self.slot(out, slot, 0)?,
            // A frame's rules have no way to ask for some lane that was active.
            Home::StackLane(_, None) | Home::Unknown => return None,
        }
        if is_partial {
            let lanes = i128::from(self.wave_size);
            out.op(Opcode::CALL_FRAME_ENTRY_REG, [exec_column(self.wave_size).0.into()]);
            out.op(Opcode::DEREF_SIZE, [lanes / 8]).op(Opcode::SELECT_BIT_PIECE, [32, lanes]);
        }
        Some(())
    }
}
