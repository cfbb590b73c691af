//! The keys and types that AMDHSA metadata must have. Unknown keys are allowed.

use super::token::{DecodeError, Token, Tokens};

/// Where and how a document departs from the AMDHSA schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct SchemaError {
    /// The value at fault, such as `amdhsa.kernels[0].args[2].size`.
    pub path: String,
    /// What is wrong with it.
    pub problem: String,
}

/// Whether a document claims to be AMDHSA metadata, rather than PAL's.
pub fn is_hsa(msgpack: &[u8]) -> bool {
    let mut tokens = Tokens(msgpack);
    let Ok(Token::Map(length)) = tokens.next() else { return false };
    for _ in 0..length {
        match tokens.next() {
            Ok(Token::Text(key)) if key.starts_with(b"amdhsa.") => return true,
            Ok(_) if tokens.skip_contents(Token::List(1)).is_ok() => {}
            _ => break,
        }
    }
    false
}

/// Checks a document against the AMDHSA schema of code object versions 3 to 6.
pub fn verify(msgpack: &[u8]) -> Result<(), SchemaError> {
    check(&mut Tokens(msgpack), &Record(DOCUMENT)).map_err(|mut error| {
        if error.path.is_empty() {
            error.path.push_str("the document");
        }
        *error
    })
}

enum Type {
    Integer,
    Boolean,
    Text,
    OneOf(&'static [&'static str]),
    Integers(u32),
    ListOf(&'static Type),
    Record(&'static [Field]),
}
use Type::{Boolean, Integer, Integers, ListOf, OneOf, Record, Text};

struct Field {
    key: &'static str,
    kind: Type,
    required: bool,
}

const fn required(key: &'static str, kind: Type) -> Field {
    Field { key, kind, required: true }
}

const fn optional(key: &'static str, kind: Type) -> Field {
    Field { key, kind, required: false }
}

const DOCUMENT: &[Field] = &[
    required("amdhsa.kernels", ListOf(&Record(KERNEL))),
    optional("amdhsa.printf", ListOf(&Text)),
    required("amdhsa.version", Integers(2)),
];

const KERNEL: &[Field] = &[
    optional(".args", ListOf(&Record(ARGUMENT))),
    optional(".cluster_dims", Integers(3)),
    optional(".device_enqueue_symbol", Text),
    required(".group_segment_fixed_size", Integer),
    required(".kernarg_segment_align", Integer),
    required(".kernarg_segment_size", Integer),
    optional(".language", OneOf(&["OpenCL C", "OpenCL C++", "HCC", "HIP", "OpenMP", "Assembler"])),
    optional(".language_version", Integers(2)),
    required(".max_flat_workgroup_size", Integer),
    required(".name", Text),
    required(".private_segment_fixed_size", Integer),
    optional(".reqd_workgroup_size", Integers(3)),
    required(".sgpr_count", Integer),
    optional(".sgpr_spill_count", Integer),
    required(".symbol", Text),
    optional(".uniform_work_group_size", Integer),
    optional(".uses_dynamic_stack", Boolean),
    optional(".vec_type_hint", Text),
    required(".vgpr_count", Integer),
    optional(".vgpr_spill_count", Integer),
    required(".wavefront_size", Integer),
    optional(".workgroup_processor_mode", Integer),
    optional(".workgroup_size_hint", Integers(3)),
];

/// The keys that nearly every argument has come first, since lookup is a linear search.
const ARGUMENT: &[Field] = &[
    required(".offset", Integer),
    required(".size", Integer),
    required(".value_kind", OneOf(VALUE_KINDS)),
    optional(".address_space", OneOf(ADDRESS_SPACES)),
    optional(".access", OneOf(ACCESSES)),
    optional(".actual_access", OneOf(ACCESSES)),
    optional(".is_const", Boolean),
    optional(".is_pipe", Boolean),
    optional(".is_restrict", Boolean),
    optional(".is_volatile", Boolean),
    optional(".name", Text),
    optional(".pointee_align", Integer),
    optional(".type_name", Text),
];

const ADDRESS_SPACES: &[&str] = &["global", "private", "constant", "local", "generic", "region"];
const ACCESSES: &[&str] = &["read_only", "write_only", "read_write"];

#[rustfmt::skip]
const VALUE_KINDS: &[&str] = &[
    "by_value", "global_buffer", "dynamic_shared_pointer", "sampler", "image", "pipe", "queue",
    "hidden_block_count_x", "hidden_block_count_y", "hidden_block_count_z",
    "hidden_group_size_x", "hidden_group_size_y", "hidden_group_size_z",
    "hidden_remainder_x", "hidden_remainder_y", "hidden_remainder_z",
    "hidden_global_offset_x", "hidden_global_offset_y", "hidden_global_offset_z",
    "hidden_grid_dims", "hidden_none", "hidden_printf_buffer", "hidden_hostcall_buffer",
    "hidden_heap_v1", "hidden_default_queue", "hidden_completion_action",
    "hidden_multigrid_sync_arg", "hidden_dynamic_lds_size", "hidden_private_base",
    "hidden_shared_base", "hidden_queue_ptr",
];

type Checked = Result<(), Box<SchemaError>>;

impl From<DecodeError> for Box<SchemaError> {
    fn from(error: DecodeError) -> Self {
        fault(error.to_string())
    }
}

#[cold]
fn fault(problem: String) -> Box<SchemaError> {
    Box::new(SchemaError { path: String::new(), problem })
}

#[cold]
fn inside(step: &str, mut error: Box<SchemaError>) -> Box<SchemaError> {
    error.path.insert_str(0, step);
    error
}

#[inline(always)]
fn check(tokens: &mut Tokens, kind: &Type) -> Checked {
    match (kind, tokens.next()?) {
        (Integer, Token::Unsigned(_) | Token::Negative(_))
        | (Boolean, Token::Bool(_))
        | (Text, Token::Text(_)) => Ok(()),
        (OneOf(words), Token::Text(text)) if words.iter().any(|w| w.as_bytes() == text) => Ok(()),
        (&Integers(count), Token::List(length)) if length == count => {
            check_list(tokens, length, &Integer)
        }
        (ListOf(item), Token::List(length)) => check_list(tokens, length, item),
        (Record(fields), Token::Map(length)) => check_record(tokens, length, fields),
        _ => Err(mismatch(kind)),
    }
}

#[cold]
fn mismatch(kind: &Type) -> Box<SchemaError> {
    fault(match kind {
        Integer => "expected an integer".into(),
        Boolean => "expected true or false".into(),
        Text => "expected a string (write !str before one that looks like a number)".into(),
        OneOf(words) => format!("expected one of {}", words.join(", ")),
        Integers(count) => format!("expected a list of {count} integers"),
        ListOf(_) => "expected a list".into(),
        Record(_) => "expected a map".into(),
    })
}

fn check_list(tokens: &mut Tokens, length: u32, item: &Type) -> Checked {
    (0..length).try_for_each(|i| check(tokens, item).map_err(|e| inside(&format!("[{i}]"), e)))
}

fn check_record(tokens: &mut Tokens, length: u32, fields: &[Field]) -> Checked {
    let mut seen = 0u32;
    for _ in 0..length {
        let key = tokens.next()?;
        match fields.iter().position(|field| key == Token::Text(field.key.as_bytes())) {
            Some(index) => {
                seen |= 1 << index;
                check(tokens, &fields[index].kind).map_err(|e| inside(fields[index].key, e))?;
            }
            None => {
                tokens.skip_contents(key).and_then(|()| tokens.skip_contents(Token::List(1)))?
            }
        }
    }
    match fields.iter().enumerate().find(|(index, field)| field.required && seen >> index & 1 == 0)
    {
        Some((_, field)) => Err(fault(format!("the key {} is missing", field.key))),
        None => Ok(()),
    }
}
