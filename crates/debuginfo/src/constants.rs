//! DWARF constants that gimli lacks, and the names of all of them.

use gimli::{DwAt, DwCfa, DwForm, DwTag};

/// The source language's memory space of a variable, or of what a pointer points to.
pub const DW_AT_LLVM_MEMORY_SPACE: DwAt = DwAt(0x3e0f);
/// The address space that a pointer points into.
pub const DW_AT_LLVM_ADDRESS_SPACE: DwAt = DwAt(0x3e10);
/// The number of source threads in a wave.
pub const DW_AT_LLVM_LANES: DwAt = DwAt(0x3e11);
/// The location of one program counter for each lane.
pub const DW_AT_LLVM_LANE_PC: DwAt = DwAt(0x3e12);
/// The number of elements in a vector base type.
pub const DW_AT_LLVM_VECTOR_SIZE: DwAt = DwAt(0x3e13);
/// An index into `.debug_addr` and a 32-bit offset from that address.
pub const DW_FORM_LLVM_ADDRX_OFFSET: DwForm = DwForm(0x2001);
/// Defines the CFA by register, offset and address space.
pub const DW_CFA_LLVM_DEF_ASPACE_CFA: DwCfa = DwCfa(0x30);
/// The same, with a signed and factored offset.
pub const DW_CFA_LLVM_DEF_ASPACE_CFA_SF: DwCfa = DwCfa(0x31);

const TAGS: [(u16, &str); 2] =
    [(0x4300, "DW_TAG_LLVM_ptrauth_type"), (0x6000, "DW_TAG_LLVM_annotation")];

/// LLVM's attributes, from 0x3e02 on.
const LLVM_ATTRIBUTES: [&str; 18] = [
    "DW_AT_LLVM_sysroot",
    "DW_AT_LLVM_tag_offset",
    "DW_AT_LLVM_ptrauth_key",
    "DW_AT_LLVM_ptrauth_address_discriminated",
    "DW_AT_LLVM_ptrauth_extra_discriminator",
    "DW_AT_LLVM_apinotes",
    "DW_AT_LLVM_ptrauth_isa_pointer",
    "DW_AT_LLVM_ptrauth_authenticates_null_values",
    "DW_AT_LLVM_ptrauth_authentication_mode",
    "DW_AT_LLVM_num_extra_inhabitants",
    "DW_AT_LLVM_stmt_sequence",
    "DW_AT_LLVM_coro_suspend_idx",
    "DW_AT_LLVM_alloc_type",
    "DW_AT_LLVM_memory_space",
    "DW_AT_LLVM_address_space",
    "DW_AT_LLVM_lanes",
    "DW_AT_LLVM_lane_pc",
    "DW_AT_LLVM_vector_size",
];

const OTHER_ATTRIBUTES: [(u16, &str); 3] =
    [(0x75, "DW_AT_dwo_id"), (0x3fef, "DW_AT_APPLE_sdk"), (0x3ff0, "DW_AT_APPLE_origin")];

const CALLING_CONVENTIONS: [(u16, &str); 5] = [
    (0xc6, "DW_CC_LLVM_SpirFunction"),
    (0xc7, "DW_CC_LLVM_DeviceKernel"),
    (0xc9, "DW_CC_LLVM_PreserveMost"),
    (0xca, "DW_CC_LLVM_PreserveAll"),
    (0xff, "DW_CC_GDB_IBM_OpenCL"),
];

fn look_up(table: &[(u16, &'static str)], number: u16) -> Option<&'static str> {
    table.iter().find(|row| row.0 == number).map(|row| row.1)
}

/// The name of a tag, such as `DW_TAG_variable`.
pub fn tag_name(tag: DwTag) -> Option<&'static str> {
    tag.static_string().or_else(|| look_up(&TAGS, tag.0))
}

/// The name of an attribute, such as `DW_AT_LLVM_lane_pc`.
pub fn attribute_name(name: DwAt) -> Option<&'static str> {
    let llvm = || LLVM_ATTRIBUTES.get(usize::from(name.0.wrapping_sub(0x3e02))).copied();
    llvm().or_else(|| name.static_string()).or_else(|| look_up(&OTHER_ATTRIBUTES, name.0))
}

/// The name of a form, such as `DW_FORM_strx1`.
pub fn form_name(form: DwForm) -> Option<&'static str> {
    match form {
        DW_FORM_LLVM_ADDRX_OFFSET => Some("DW_FORM_LLVM_addrx_offset"),
        _ => form.static_string(),
    }
}

/// The name of a call frame instruction, such as `DW_CFA_LLVM_def_aspace_cfa`.
pub fn frame_instruction_name(opcode: DwCfa) -> Option<&'static str> {
    match opcode {
        DW_CFA_LLVM_DEF_ASPACE_CFA => Some("DW_CFA_LLVM_def_aspace_cfa"),
        DW_CFA_LLVM_DEF_ASPACE_CFA_SF => Some("DW_CFA_LLVM_def_aspace_cfa_sf"),
        _ => opcode.static_string(),
    }
}

/// The name of `value`, if `attribute` is one whose values have names.
pub fn value_name(attribute: DwAt, value: u64) -> Option<&'static str> {
    let wide = u16::try_from(value).ok()?;
    let byte = u8::try_from(value).ok();
    match attribute {
        gimli::DW_AT_language | gimli::DW_AT_APPLE_runtime_class => {
            gimli::DwLang(wide).static_string()
        }
        gimli::DW_AT_language_name => gimli::DwLname(wide).static_string(),
        gimli::DW_AT_calling_convention => {
            look_up(&CALLING_CONVENTIONS, wide).or(gimli::DwCc(byte?).static_string())
        }
        gimli::DW_AT_encoding => gimli::DwAte(byte?).static_string(),
        gimli::DW_AT_accessibility => gimli::DwAccess(byte?).static_string(),
        gimli::DW_AT_virtuality => gimli::DwVirtuality(byte?).static_string(),
        gimli::DW_AT_inline => gimli::DwInl(byte?).static_string(),
        gimli::DW_AT_defaulted => gimli::DwDefaulted(byte?).static_string(),
        gimli::DW_AT_identifier_case => gimli::DwId(byte?).static_string(),
        gimli::DW_AT_ordering => gimli::DwOrd(byte?).static_string(),
        gimli::DW_AT_visibility => gimli::DwVis(byte?).static_string(),
        gimli::DW_AT_decimal_sign => gimli::DwDs(byte?).static_string(),
        gimli::DW_AT_endianity => gimli::DwEnd(byte?).static_string(),
        _ => None,
    }
}
