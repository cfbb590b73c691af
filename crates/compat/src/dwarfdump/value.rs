//! A value as its form suggests, whatever attribute it belongs to.

use super::printer::{DumpText, Printer, Style};
use gcnkit_debuginfo::constants::DW_FORM_LLVM_ADDRX_OFFSET;
use gcnkit_debuginfo::info::{Attribute, Dwarf, Unit, Value};
use gcnkit_debuginfo::{Address, Result};
use gcnkit_output::Text;
use gimli::{DwForm, Encoding};

/// What a value's indices and offsets are relative to.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub dwarf: &'a Dwarf<'a>,
    pub unit: Option<Unit<'a>>,
    pub encoding: Encoding,
}

impl<'a> From<Unit<'a>> for Context<'a> {
    fn from(unit: Unit<'a>) -> Self {
        Self { dwarf: unit.dwarf(), unit: Some(unit), encoding: unit.header().encoding }
    }
}

/// How many digits the number, or the length of a block, is padded to.
fn digits(form: DwForm) -> usize {
    match form {
        gimli::DW_FORM_data1 | gimli::DW_FORM_block1 | gimli::DW_FORM_ref1 => 2,
        gimli::DW_FORM_data2
        | gimli::DW_FORM_block2
        | gimli::DW_FORM_ref2
        | gimli::DW_FORM_ref4 => 4,
        gimli::DW_FORM_data4 | gimli::DW_FORM_block4 | gimli::DW_FORM_ref8 => 8,
        gimli::DW_FORM_data8 => 16,
        _ => 1,
    }
}

impl Printer<'_> {
    pub fn value<'v>(&mut self, attribute: &Attribute<'v>, context: Context<'v>) -> Result<()> {
        let Attribute { form, value, .. } = *attribute;
        let Style { verbose, diff, .. } = self.style;
        let out = &mut self.out;
        match value {
            Value::Constant(number) if form == gimli::DW_FORM_udata => out.decimal(number),
            Value::Constant(number) => out.prefixed(number, digits(form)),
            Value::Signed(number) => out.decimal(number),
            Value::Flag(_) if form == gimli::DW_FORM_flag_present => out.text("true"),
            Value::Flag(flag) => out.sized(flag.into(), 1),
            Value::String(_)
            | Value::StringOffset(_)
            | Value::LineStringOffset(_)
            | Value::StringIndex(_) => {
                return self.string(value, context);
            }
            Value::Address(_) | Value::AddressIndex(..) => {
                self.address(attribute, context);
                return Ok(());
            }
            Value::ListIndex(index) => {
                let kind = if form == gimli::DW_FORM_loclistx { "loclist" } else { "rangelist" };
                out.text("indexed (").prefixed(index, 1).text(") ").text(kind).text(" = ")
            }
            Value::Block(bytes) if form == gimli::DW_FORM_data16 => out.text(hex::encode(bytes)),
            Value::UnitReference(offset) => {
                if verbose {
                    out.text("cu + ").prefixed(offset, digits(form)).text(" => {");
                }
                if !diff {
                    let start = context.unit.map_or(0, |unit| unit.header().offset);
                    out.prefixed(start.wrapping_add(offset), 8);
                }
                out.text(if verbose { "}" } else { "" })
            }
            _ if diff => out,
            Value::Block([]) => out,
            Value::Block(bytes) => {
                out.text("<").prefixed(bytes.len() as u64, digits(form)).text("> ");
                bytes.iter().fold(out, |out, &byte| out.hex(byte.into(), 2).text(" "))
            }
            Value::SectionReference(number) | Value::Signature(number) => out.prefixed(number, 16),
            Value::SectionOffset(offset) => out.word(offset, context.encoding.format),
            Value::Supplementary(offset) => match form {
                gimli::DW_FORM_GNU_strp_alt | gimli::DW_FORM_strp_sup => {
                    out.text("alt indirect string, offset: ").prefixed(offset, 1)
                }
                _ => out.text("<alt ").prefixed(offset, 1).text(">"),
            },
        };
        Ok(())
    }

    fn string<'v>(&mut self, value: Value<'v>, context: Context<'v>) -> Result<()> {
        if self.style.verbose {
            let (out, format) = (&mut self.out, context.encoding.format);
            match value {
                Value::StringOffset(at) => out.text(" .debug_str[").word(at, format).text("] = "),
                Value::LineStringOffset(at) => {
                    out.text(" .debug_line_str[").word(at, format).text("] = ")
                }
                Value::StringIndex(index) => {
                    out.text("indexed (").hex(index, 8).text(") string = ")
                }
                _ => out,
            };
        }
        let text =
            context.unit.map_or_else(|| context.dwarf.string(value), |unit| unit.string(value));
        if let Some(text) = text.transpose()? {
            self.out.quoted(text);
        }
        Ok(())
    }

    fn address(&mut self, attribute: &Attribute, context: Context) {
        let address = context.unit.and_then(|unit| unit.address(attribute));
        if let Value::AddressIndex(index, offset) = attribute.value
            && (self.style.verbose || address.is_none())
            && !self.style.diff
        {
            self.out.text("indexed (").hex(index, 8).text(")");
            if attribute.form == DW_FORM_LLVM_ADDRX_OFFSET {
                self.out.text(" + ").prefixed(offset.into(), 1);
            }
            self.out.text(" address = ");
        }
        match address {
            Some(address) => self.known_address(address, context.encoding.address_size),
            None => _ = self.out.text("<unresolved>"),
        }
    }

    pub fn known_address(&mut self, address: Address, size: u8) {
        if !self.style.diff {
            self.out.sized(address.value, size);
            self.section_name(address.section);
        }
    }
}
