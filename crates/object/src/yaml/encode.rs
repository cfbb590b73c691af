//! A value tree to MessagePack, with LLVM's choice of order and width.

use rmpv::{Value, ValueRef};

use super::token::Token;

/// Encodes a document as LLVM's assembler does: map keys sorted, each number in its shortest
/// form, and floats in single precision when their magnitude allows.
pub fn encode(document: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Writing to a vector can't fail.
    let _ = rmpv::encode::write_value_ref(&mut bytes, &canonical(document));
    bytes
}

fn canonical(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Array(items) => ValueRef::Array(items.iter().map(canonical).collect()),
        Value::Map(entries) => {
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_by(|a, b| key_token(&a.0).key_order(key_token(&b.0)));
            ValueRef::Map(entries.iter().map(|(k, v)| (canonical(k), canonical(v))).collect())
        }
        &Value::F64(number) if (number as f32).is_normal() => ValueRef::F32(number as f32),
        scalar => scalar.as_ref(),
    }
}

/// The token that places `key` among a map's keys.
pub(super) fn key_token(key: &Value) -> Token<'_> {
    match key {
        Value::Nil => Token::Nil,
        &Value::Boolean(value) => Token::Bool(value),
        Value::Integer(number) => match number.as_u64() {
            Some(value) => Token::Unsigned(value),
            None => Token::Negative(number.as_i64().unwrap_or_default()),
        },
        &Value::F32(value) => Token::Float(value.into()),
        &Value::F64(value) => Token::Float(value),
        Value::String(text) => Token::Text(text.as_bytes()),
        _ => Token::List(0),
    }
}
