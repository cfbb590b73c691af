//! `hwreg(…)` and `sendmsg(…)`.

use crate::cursor::{Cursor, Fail, Parse};
use crate::isa::Isa;
use crate::table::{Group, Slot, model};
use gcnkit_output::Text;

/// Reads a name from one of `groups`, if one comes next.
fn symbolic(isa: Isa, groups: &[Group], cursor: &mut Cursor) -> Parse<Option<u64>> {
    let name = cursor.peek_name();
    if !groups.iter().any(|group| group.knows(name)) {
        return Ok(None);
    }
    let value = groups.iter().find_map(|group| group.value(isa, name));
    let value = value.ok_or(cursor.fail("this name is not supported on this GPU"))?;
    cursor.name();
    Ok(Some(value))
}

fn parse_number(most: u64, cursor: &mut Cursor) -> Parse<u64> {
    cursor.up_to(most, "this value is out of range for its field")
}

pub fn print_hwreg(isa: Isa, value: u64, out: &mut Vec<u8>) {
    let (id, offset, size) = (value & 63, value >> 6 & 31, (value >> 11) + 1);
    out.text("hwreg(");
    match Group::Hwreg.name(isa, id) {
        Some(name) => out.text(name),
        None => out.decimal(id),
    };
    if (offset, size) != (0, 32) {
        out.text(", ").decimal(offset).text(", ").decimal(size);
    }
    out.push(b')');
}

pub fn parse_hwreg(isa: Isa, cursor: &mut Cursor) -> Parse<u64> {
    let part = |index: usize, cursor: &mut Cursor| match index {
        0 => match symbolic(isa, &[Group::Hwreg, Group::HwregAlias], cursor)? {
            Some(id) => Ok(id),
            None => cursor.up_to(63, "invalid hardware register: only 6-bit values are legal"),
        },
        1 => cursor.up_to(31, "invalid bit offset: only 5-bit values are legal"),
        _ => {
            Ok(cursor.integer_in(1..=32, "invalid bitfield width: it must be from 1 to 32")? as u64)
        }
    };
    let mut parts = [None; 3];
    if cursor.eat_call("hwreg") {
        parts[0] = Some(part(0, cursor)?);
        if cursor.eat(b',') {
            parts[1] = Some(part(1, cursor)?);
            cursor.comma()?;
            parts[2] = Some(part(2, cursor)?);
        }
        cursor.close()?;
    } else if cursor.eat(b'{') {
        while cursor.peek() != b'}' || parts != [None; 3] {
            let fail = cursor.fail("expected id, offset or size, once each");
            let index = cursor.choice(&["id", "offset", "size"]).map(|index| index as usize);
            let index = index.filter(|&index| parts[index].is_none()).ok_or(fail)?;
            cursor.expect(b':', "expected a colon")?;
            parts[index] = Some(part(index, cursor)?);
            if !cursor.eat(b',') {
                break;
            }
        }
        cursor.expect(b'}', "expected a comma or a closing brace")?;
    } else {
        return parse_number(0xffff, cursor);
    }
    Ok(parts[0].unwrap_or(0) | parts[1].unwrap_or(0) << 6 | (parts[2].unwrap_or(32) - 1) << 11)
}

const GS: u64 = 2;
const GS_DONE: u64 = 3;
const SYSTEM: u64 = 15;

/// A message, with the operation and stream that some had before gfx11.
#[derive(Clone, Copy)]
struct Message {
    isa: Isa,
    id: u64,
    operation: u64,
    stream: u64,
}

impl Message {
    fn most_id(isa: Isa) -> u64 {
        if isa.since(model::GFX1100) { 0xff } else { 0xf }
    }

    fn operations(self) -> Option<Group> {
        match self.id {
            _ if self.isa.since(model::GFX1100) => None,
            GS | GS_DONE => Some(Group::GeometryOperation),
            SYSTEM => Some(Group::SystemOperation),
            _ => None,
        }
    }

    fn operation_name(self) -> Option<&'static str> {
        self.operations()?
            .name(self.isa, self.operation)
            .filter(|_| (self.id, self.operation) != (GS, 0))
    }

    fn has_stream(self) -> bool {
        self.operations() == Some(Group::GeometryOperation) && self.operation != 0
    }

    fn is_meaningful(self) -> bool {
        let has_operation =
            self.operations().map_or(self.operation == 0, |_| self.operation_name().is_some());
        has_operation && (self.has_stream() || self.stream == 0)
    }

    fn encode(self) -> u64 {
        self.id | self.operation << 4 | self.stream << 8
    }
}

pub fn print_message(isa: Isa, value: u64, out: &mut Vec<u8>) {
    let parts = if isa.since(model::GFX1100) { 0 } else { value };
    let id = value & Message::most_id(isa);
    let message = Message { isa, id, operation: parts >> 4 & 7, stream: parts >> 8 & 3 };
    if let Some(name) = Group::Message.name(isa, id).filter(|_| message.is_meaningful()) {
        out.text("sendmsg(").text(name);
        if let Some(operation) = message.operation_name() {
            out.text(", ").text(operation);
        }
        if message.has_stream() {
            out.text(", ").decimal(message.stream);
        }
        out.push(b')');
    } else if message.encode() == value {
        out.format(format_args!("sendmsg({id}, {}, {})", message.operation, message.stream));
    } else {
        out.decimal(value);
    }
}

pub fn parse_message(isa: Isa, slot: &Slot, cursor: &mut Cursor) -> Parse<u64> {
    let column = cursor.column();
    if !cursor.eat_call("sendmsg") {
        return parse_number(slot.field.max(), cursor);
    }
    let named = symbolic(isa, &[Group::Message], cursor)?;
    let id = named.map_or_else(|| cursor.up_to(Message::most_id(isa), "invalid message id"), Ok)?;
    let mut message = Message { isa, id, operation: 0, stream: 0 };
    let has_operation = cursor.eat(b',');
    if has_operation {
        let group = if id == SYSTEM { Group::SystemOperation } else { Group::GeometryOperation };
        let operation = symbolic(isa, &[group], cursor)?;
        message.operation =
            operation.map_or_else(|| cursor.up_to(7, "invalid operation id"), Ok)?;
    }
    let has_stream = has_operation && cursor.eat(b',');
    if has_stream {
        message.stream = cursor.up_to(3, "invalid message stream id")?;
    }
    cursor.close()?;
    // A message given by number may have any operation and stream.
    let fault = match () {
        _ if named.is_none() => return Ok(message.encode()),
        _ if has_operation && message.operations().is_none() => {
            "message does not support operations"
        }
        _ if !has_operation && message.operations().is_some() => "missing message operation",
        _ if has_stream && !message.has_stream() => "message operation does not support streams",
        _ if !message.is_meaningful() => "invalid operation id",
        _ => return Ok(message.encode()),
    };
    Err(Fail::new(column, fault))
}
