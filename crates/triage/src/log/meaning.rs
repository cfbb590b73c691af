//! What fault messages mean.

use crate::memory::{bit, bits};

/// Words of a message, in lower case, with their meaning.
const PHRASES: [(&str, &str); 19] = [
    (
        "page not present",
        "The GPU touched a page that isn't mapped for it: an index out of bounds, freed memory, or a host pointer that was never registered.",
    ),
    ("read-only page", "The GPU wrote to a page that it may not write to."),
    (
        "marked nx",
        "The GPU ran code from a page that holds none: a bad function pointer or return address.",
    ),
    ("host access only", "The page is mapped for the host alone."),
    (
        "ecc failure",
        "The GPU's memory had an error that it couldn't correct. That is the hardware's fault, not the program's.",
    ),
    (
        "offload error",
        "An OpenMP target region touched memory that it may not; a map clause may be missing.",
    ),
    (
        "hang recovery",
        "The driver reset the GPU after a hang, which another process may have caused.",
    ),
    (
        "reason: unknown",
        "The GPU touched memory that it may not, and the driver gave no reason; the kernel log (dmesg) may.",
    ),
    (
        "aperture_violation",
        "A wave used an address outside every address space: a wild or uninitialised pointer, or a flat access past its LDS or scratch.",
    ),
    (
        "illegal_instruction",
        "A wave reached bytes that are no instruction on this GPU: code for another target, or a bad jump.",
    ),
    ("error_memory_fault", "A wave touched memory that it may not."),
    ("memory fault error", "A wave touched memory that it may not."),
    (
        "out_of_registers",
        "The kernel needs more registers than a work-group of this size can have.",
    ),
    (
        "out_of_resources",
        "The runtime couldn't get what the launch needs, often the memory for its scratch.",
    ),
    (
        "invalid_isa",
        "The GPU refused the kernel: it is for another target, or asks for too many registers.",
    ),
    (
        "error_exception",
        "A wave trapped: a failed assert, abort(), __builtin_trap() or an enabled math exception.",
    ),
    ("retry page fault", "The driver saw the GPU touch a page that it may not."),
    ("] page fault", "The driver saw the GPU touch a page that it may not."),
    ("vmc page fault", "The driver saw the GPU touch a page that it may not."),
];

/// The statuses that older runtimes print only as numbers.
const STATUSES: [(&str, &str); 7] = [
    ("status: 0x29", "aperture_violation"),
    ("status: 0x2a", "illegal_instruction"),
    ("status: 0x2b", "error_memory_fault"),
    ("status: 0x2d", "out_of_registers"),
    ("status: 0x1008", "out_of_resources"),
    ("status: 0x100f", "invalid_isa"),
    ("status: 0x1016", "error_exception"),
];

/// The parts of the GPU that the driver names.
const CLIENTS: [(&str, &str); 6] = [
    ("TCP", "It came from a vector load, store or atomic in a kernel."),
    (
        "SQC (data)",
        "It came from a scalar load: a kernel argument, a constant or a uniform pointer.",
    ),
    ("SQC (inst)", "It came from fetching instructions: a bad jump, or code that was unloaded."),
    ("CPF", "It came from the command processor, reading a queue or a packet, not from a kernel."),
    ("CPC", "It came from the command processor, reading a queue or a packet, not from a kernel."),
    ("SDMA", "It came from a copy engine, not from a kernel."),
];

/// Addresses below this are taken for an offset from a null pointer.
const NEAR_NULL: u64 = 1 << 20;

pub fn of_text(line: &str) -> Vec<&'static str> {
    let line = line.to_ascii_lowercase();
    let status = STATUSES.iter().find(|row| line.contains(row.0)).map(|row| row.1);
    let applies = |row: &&(&str, &str)| line.contains(row.0) || status == Some(row.0);
    PHRASES.iter().filter(applies).map(|row| row.1).collect()
}

pub fn of_client(name: &str) -> Option<&'static str> {
    CLIENTS.iter().find(|row| name.starts_with(row.0)).map(|row| row.1)
}

/// The meaning of `VM_L2_PROTECTION_FAULT_STATUS`, which is 0 for all faults but the first.
pub fn of_status(status: u32) -> Option<&'static str> {
    (status != 0).then(|| match (bit(bits(status, (7, 4)), 3), bit(status, 18)) {
        (true, _) => "The access was an instruction fetch.",
        (_, true) => "The access was a write.",
        _ => "The access was a read.",
    })
}

pub fn of_address(address: u64) -> Option<&'static str> {
    (address < NEAR_NULL).then_some("The address is at or near 0, which suggests a null pointer.")
}
