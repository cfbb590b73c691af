//! Instructions, translated for execution.

/// Whether the simulator can execute `instruction`.
pub fn is_implemented(_: &gcnkit_isa::Instruction) -> bool {
    false
}
