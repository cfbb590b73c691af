//! Says in words why a run stopped.

use std::ops::Range;

use gcnkit_sim::{Direction, Problem, Reason, Space, State, Stop, Violation};
use gcnkit_triage::Exception;
use gcnkit_triage::report::{Diagnosis, Hex};

use crate::Launch;

/// An access that is further from a region than an index of 32 bits reaches has nothing to do with it.
const NEAR: u64 = 1 << 36;
/// An offset from a null pointer is below this.
const NEAR_NULL: u64 = 1 << 32;

fn bytes(count: u64) -> String {
    if count == 1 { "1 byte".into() } else { format!("{count} bytes") }
}

/// How far `access` reaches out of `region`, and in which direction.
fn overhang(access: &Range<u64>, region: &Range<u64>) -> (u64, &'static str) {
    match region.start.checked_sub(access.start) {
        Some(before @ 1..) => (before, "before the start of"),
        _ => (access.end.saturating_sub(region.end), "past the end of"),
    }
}

fn outside(access: &Range<u64>, region: &Range<u64>, name: &str) -> String {
    let (distance, side) = overhang(access, region);
    format!("reaches {} {side} {name} ({})", bytes(distance), bytes(region.end - region.start))
}

/// The same for LDS or scratch, where an offset with its top bit set was meant as negative.
fn outside_segment(violation: &Violation, size: u32, name: &str) -> String {
    const START: u64 = 1 << 32;
    let start = START.wrapping_add_signed((violation.address as i32).into());
    outside(&(start..start + u64::from(violation.size)), &(START..START + u64::from(size)), name)
}

impl Launch<'_> {
    pub(crate) fn diagnose(&self, stop: &Stop) -> (Option<Exception>, Diagnosis) {
        let illegal = Some(Exception::IllegalInstruction);
        let (exception, kind, message) = match &stop.reason {
            Reason::Violation(violation) => return self.diagnose_access(violation),
            Reason::Watched => (Some(Exception::Trap(1)), "breakpoint", "The marked instruction is the next to run.".into()),
            Reason::Trap(2) => (Some(Exception::Trap(2)), "assert_trap", "The kernel aborts: an assertion failed, or it called trap or abort.".into()),
            Reason::Trap(number) => (Some(Exception::Trap(*number)), "trap", format!("The kernel raises trap {number}.")),
            Reason::Halt => (Some(Exception::Trap(0)), "trap", "The wave halts itself.".into()),
            Reason::IllegalInstruction => (illegal, "illegal_instruction", format!("This is no instruction that {} executes.", self.dispatch.processor)),
            Reason::Unimplemented(name) => (illegal, "unimplemented_instruction", format!("The simulator doesn't implement {name}.")),
            Reason::Unallocated(name) => (illegal, "unallocated_register", format!("{name} is past the registers that the kernel's descriptor asks for.")),
            Reason::BarrierDeadlock => (None, "barrier_deadlock", deadlock(stop)),
            Reason::EndlessLoop => (None, "runaway_loop", format!("The wave is in an endless loop: it changes nothing, and none of the waves that run with it (at most {}) can end it.", gcnkit_sim::RESIDENT_WAVES)),
            Reason::Runaway => (None, "runaway_loop", "The work-group is still running at its limit of instructions or of calls; --limit raises the first.".into()),
        };
        (exception, Diagnosis { kind: kind.into(), message, ..Diagnosis::default() })
    }

    fn diagnose_access(&self, violation: &Violation) -> (Option<Exception>, Diagnosis) {
        let Violation { lane, lanes, space, address, size, direction, problem } = *violation;
        let place = match space {
            Space::Global => format!("{address:#x}"),
            Space::Local => format!("LDS offset {address:#x}"),
            Space::Private => format!("scratch offset {address:#x}"),
        };
        let verb = match direction {
            Direction::Load => format!("load of {} at", bytes(size.into())),
            Direction::Store => format!("store of {} at", bytes(size.into())),
            Direction::Atomic => format!("atomic update of {} at", bytes(size.into())),
            Direction::Fetch => "jump to".into(),
        };
        let who = lane.map_or_else(|| "The wave's".into(), |lane| format!("Lane {lane}'s"));
        let (exception, kind) = match (problem, space) {
            (Problem::Misaligned, _) | (_, Space::Local) => {
                (Exception::AddressError, "address_error")
            }
            _ => (Exception::MemoryViolation, "memory_violation"),
        };
        let message = format!("{who} {verb} {place} {}.", self.what_is_wrong(violation));
        let lanes = Hex(if lane.is_some() { lanes } else { 0 });
        (
            Some(exception),
            Diagnosis { kind: kind.into(), message, lanes, address: Some(Hex(address)) },
        )
    }

    fn what_is_wrong(&self, violation: &Violation) -> String {
        let (lds, scratch) = (self.dispatch.lds_size, self.dispatch.private_size);
        match violation.space {
            _ if violation.problem == Problem::Misaligned => "isn't aligned to its size".into(),
            Space::Local if lds == 0 => "finds no LDS; --lds gives a kernel its dynamic LDS".into(),
            Space::Local => outside_segment(violation, lds, "the work-group's LDS"),
            Space::Private => {
                let may_be_stack = self.has_dynamic_stack && violation.address as i32 >= 0;
                let advice = if may_be_stack {
                    "; if the stack overflowed, --stack enlarges it"
                } else {
                    ""
                };
                outside_segment(violation, scratch, "the lane's scratch") + advice
            }
            Space::Global => self.what_is_at(violation),
        }
    }

    fn what_is_at(
        &self,
        &Violation { address, size, direction, problem, .. }: &Violation,
    ) -> String {
        if let Some(what) = self.process.absent_at(address) {
            return format!("is meant for {what}");
        }
        let access = address..address.saturating_add(size.into());
        let regions = self
            .process
            .names
            .iter()
            .map(|(range, name)| (overhang(&access, range).0, range, name));
        match regions.min_by_key(|&(distance, ..)| distance) {
            Some((_, _, name))
                if problem == Problem::Forbidden && direction == Direction::Fetch =>
            {
                format!("is into {name}, which isn't code")
            }
            Some((_, _, name)) if problem == Problem::Forbidden => {
                format!("would change {name}, which can only be read")
            }
            Some((..NEAR, range, name)) => outside(&access, range, name),
            _ if address < NEAR_NULL || address.wrapping_neg() < NEAR_NULL / 4096 => {
                "goes through a null pointer".into()
            }
            _ => "is far from every buffer".into(),
        }
    }
}

fn deadlock(stop: &Stop) -> String {
    let waves = stop.group.waves().iter();
    let absent: Vec<_> = waves
        .filter(|wave| wave.state() == State::Ready)
        .map(|wave| wave.wave_in_group().to_string())
        .collect();
    match &absent[..] {
        [] => "The wave waits at a barrier that not every wave has signalled.".into(),
        [only] => format!("The wave waits at a barrier that wave {only} will never reach."),
        all => {
            format!("The wave waits at a barrier that waves {} will never reach.", all.join(", "))
        }
    }
}
