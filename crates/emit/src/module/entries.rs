//! Writes a module's compile unit, with its abbreviations, ranges and location lists.

use gcnkit_debuginfo::expr::Opcode;
use gimli::constants::*;

use super::types::pointer_size;
use super::variables::Described;
use super::{Body, CompileUnit, Declaration, Module, Type, TypeId, Variable};
use crate::dwarf::ADDRESS_SIZE;
use crate::{Binding, Emitter, Error, Expr, Section, Symbol};

enum Attribute<'a> {
    Text(&'a [u8]),
    Number(u64),
    Flag,
    Address(Expr),
    Length(Expr),
    /// An offset in another section.
    Offset(Symbol),
    Type(TypeId),
    Location(&'a [u8]),
    GlobalLocation(Symbol),
}

use Attribute::*;

impl Attribute<'_> {
    fn form(&self) -> DwForm {
        match self {
            Text(_) => DW_FORM_string,
            Number(_) => DW_FORM_udata,
            Flag => DW_FORM_flag_present,
            Address(_) => DW_FORM_addr,
            Length(_) => DW_FORM_data4,
            Offset(_) => DW_FORM_sec_offset,
            Attribute::Type(_) => DW_FORM_ref4,
            Location(_) | GlobalLocation(_) => DW_FORM_exprloc,
        }
    }
}

type Attributes<'a> = Vec<(DwAt, Attribute<'a>)>;

/// An entry's tag, whether it has children, and its attributes' names and forms.
type Shape = (DwTag, bool, Vec<(DwAt, DwForm)>);

struct Writer<'a, 'e> {
    emitter: &'e mut Emitter,
    unit: Symbol,
    type_labels: Vec<Symbol>,
    shapes: Vec<Shape>,
    /// The location lists to come, each with its label.
    lists: Vec<(Symbol, &'a Body, &'a Described)>,
}

fn declared(declaration: &Declaration) -> Attributes<'_> {
    let mut attributes = vec![
        (DW_AT_name, Text(declaration.name.as_bytes())),
        (DW_AT_decl_file, Number(declaration.file.into())),
        (DW_AT_decl_line, Number(declaration.line.into())),
    ];
    attributes.extend(declaration.type_id.map(|id| (DW_AT_type, Attribute::Type(id))));
    attributes
}

fn external(binding: Binding) -> Option<(DwAt, Attribute<'static>)> {
    (binding != Binding::Local).then_some((DW_AT_external, Flag))
}

fn write_block(emitter: &mut Emitter, bytes: &[u8]) {
    emitter.uleb128(bytes.len() as u64);
    emitter.bytes(bytes);
}

impl<'a> Writer<'a, '_> {
    fn entry(
        &mut self,
        tag: DwTag,
        has_children: bool,
        attributes: &[(DwAt, Attribute)],
    ) -> Result<(), Error> {
        let shape = (
            tag,
            has_children,
            attributes.iter().map(|(name, value)| (*name, value.form())).collect(),
        );
        let index = self.shapes.iter().position(|known| *known == shape).unwrap_or_else(|| {
            self.shapes.push(shape);
            self.shapes.len() - 1
        });
        let emitter = &mut *self.emitter;
        emitter.uleb128(index as u64 + 1);
        for (_, attribute) in attributes {
            match *attribute {
                Text(text) => emitter.c_string(text),
                Number(number) => emitter.uleb128(number),
                Flag => {}
                Address(address) => emitter.value(address, ADDRESS_SIZE)?,
                Length(length) => emitter.value(length, 4)?,
                Offset(label) => emitter.value(label, 4)?,
                Attribute::Type(id) => {
                    emitter.value(Expr::Difference(self.type_labels[id.0], self.unit), 4)?
                }
                Location(bytes) => write_block(emitter, bytes),
                GlobalLocation(symbol) => {
                    emitter.bytes(&[1 + ADDRESS_SIZE, Opcode::ADDR.0 as u8]);
                    emitter.value(symbol, ADDRESS_SIZE)?;
                }
            }
        }
        Ok(())
    }

    fn end_children(&mut self) {
        self.emitter.integer(0, 1);
    }

    fn source_type(&mut self, described: &Type) -> Result<(), Error> {
        match described {
            Type::Base { name, encoding, size } => {
                return self.entry(
                    DW_TAG_base_type,
                    false,
                    &[
                        (DW_AT_name, Text(name.as_bytes())),
                        (DW_AT_byte_size, Number((*size).into())),
                        (DW_AT_encoding, Number(encoding.0.into())),
                    ],
                );
            }
            &Type::Pointer { pointee, address_space } => {
                let mut attributes =
                    vec![(DW_AT_byte_size, Number(pointer_size(address_space).into()))];
                attributes.extend(pointee.map(|id| (DW_AT_type, Attribute::Type(id))));
                attributes.extend(
                    (address_space != 0)
                        .then(|| (DW_AT_address_class, Number(address_space.into()))),
                );
                return self.entry(DW_TAG_pointer_type, false, &attributes);
            }
            &Type::Array(element, count) | &Type::Vector(element, count) => {
                let mut attributes = vec![(DW_AT_type, Attribute::Type(element))];
                attributes.extend(
                    matches!(described, Type::Vector(..)).then_some((DW_AT_GNU_vector, Flag)),
                );
                self.entry(DW_TAG_array_type, true, &attributes)?;
                self.entry(DW_TAG_subrange_type, false, &[(DW_AT_count, Number(count.into()))])?;
            }
            Type::Structure { name, size, members } => {
                self.entry(
                    DW_TAG_structure_type,
                    !members.is_empty(),
                    &[
                        (DW_AT_name, Text(name.as_bytes())),
                        (DW_AT_byte_size, Number((*size).into())),
                    ],
                )?;
                for member in members {
                    self.entry(
                        DW_TAG_member,
                        false,
                        &[
                            (DW_AT_name, Text(member.name.as_bytes())),
                            (DW_AT_type, Attribute::Type(member.type_id)),
                            (DW_AT_data_member_location, Number(member.offset.into())),
                        ],
                    )?;
                }
                if members.is_empty() {
                    return Ok(());
                }
            }
        }
        self.end_children();
        Ok(())
    }

    fn subprogram(&mut self, body: &'a Body) -> Result<(), Error> {
        let Some(declaration) = &body.function.subprogram else { return Ok(()) };
        let mut attributes = vec![
            (DW_AT_low_pc, Address(body.start.into())),
            (DW_AT_high_pc, Length(Expr::Difference(body.end, body.start))),
        ];
        let linkage_name = Some(&body.function.name).filter(|name| **name != declaration.name);
        attributes.extend(linkage_name.map(|name| (DW_AT_linkage_name, Text(name.as_bytes()))));
        attributes.extend(declared(declaration).into_iter().chain(external(body.function.binding)));
        self.entry(DW_TAG_subprogram, !body.variables.is_empty(), &attributes)?;
        for variable in &body.variables {
            let mut attributes = declared(variable.declaration());
            match &variable.locations[..] {
                [] => {}
                [(from, location)] if *from == body.start => {
                    attributes.push((DW_AT_location, Location(location)))
                }
                _ => {
                    let list = self.emitter.named_temporary("debug_loc");
                    self.lists.push((list, body, variable));
                    attributes.push((DW_AT_location, Offset(list)));
                }
            }
            let is_parameter = matches!(variable.variable, Variable::Parameter(_));
            self.entry(
                if is_parameter { DW_TAG_formal_parameter } else { DW_TAG_variable },
                false,
                &attributes,
            )?;
        }
        if !body.variables.is_empty() {
            self.end_children();
        }
        Ok(())
    }
}

fn write_list(
    emitter: &mut Emitter,
    label: Symbol,
    body: &Body,
    variable: &Described,
) -> Result<(), Error> {
    emitter.label(label)?;
    emitter.integer(DW_LLE_base_address.0, 1);
    emitter.value(body.start, ADDRESS_SIZE)?;
    let ends = variable.locations.iter().skip(1).map(|next| next.0).chain([body.end]);
    for ((start, location), end) in
        variable.locations.iter().zip(ends).filter(|(entry, _)| !entry.1.is_empty())
    {
        emitter.integer(DW_LLE_offset_pair.0, 1);
        emitter.leb128(Expr::Difference(*start, body.start), false);
        emitter.leb128(Expr::Difference(end, body.start), false);
        write_block(emitter, location);
    }
    emitter.integer(DW_LLE_end_of_list.0, 1);
    Ok(())
}

pub(super) fn write(module: &mut Module, unit: &CompileUnit) -> Result<(), Error> {
    let Module { emitter, types, globals, finished, .. } = module;
    let spans: Vec<_> = finished.iter().map(|body| (body.start, body.end)).collect();
    let mut attributes = vec![
        (DW_AT_producer, Text(unit.producer.as_bytes())),
        (DW_AT_language, Number(unit.language.0.into())),
        (DW_AT_name, Text(&unit.file.name)),
        (DW_AT_comp_dir, Text(&unit.file.directory)),
        (DW_AT_stmt_list, Offset(emitter.line_table_start())),
    ];
    if !spans.is_empty() {
        attributes.extend([
            (DW_AT_low_pc, Address(0.into())),
            (DW_AT_ranges, Offset(emitter.write_ranges(&spans)?)),
        ]);
    }
    emitter.switch_section(&Section::named(".debug_info"))?;
    let (start, abbreviations) = (emitter.here(), emitter.temporary());
    let type_labels: Vec<_> = types.iter().map(|_| emitter.temporary()).collect();
    let (mut shapes, mut lists) = (Vec::new(), Vec::new());
    emitter.with_length(|emitter| {
        emitter.unit_header(abbreviations)?;
        let mut writer =
            Writer { emitter, unit: start, type_labels, shapes: Vec::new(), lists: Vec::new() };
        writer.entry(DW_TAG_compile_unit, true, &attributes)?;
        for (index, described) in types.iter().enumerate() {
            writer.emitter.label(writer.type_labels[index])?;
            writer.source_type(described)?;
        }
        for (symbol, binding, declaration) in globals.iter() {
            let mut attributes = declared(declaration);
            attributes.extend(
                external(*binding).into_iter().chain([(DW_AT_location, GlobalLocation(*symbol))]),
            );
            writer.entry(DW_TAG_variable, false, &attributes)?;
        }
        finished.iter().try_for_each(|body| writer.subprogram(body))?;
        writer.end_children();
        (shapes, lists) = (writer.shapes, writer.lists);
        Ok(())
    })?;
    emitter.switch_section(&Section::named(".debug_abbrev"))?;
    emitter.label(abbreviations)?;
    for (code, (tag, has_children, attributes)) in (1..).zip(&shapes) {
        emitter.abbreviation(code, *tag, *has_children, attributes);
    }
    emitter.integer(0, 1);
    if !lists.is_empty() {
        emitter.list_section(".debug_loclists", |emitter| {
            lists
                .into_iter()
                .try_for_each(|(label, body, variable)| write_list(emitter, label, body, variable))
        })?;
    }
    // Text names it before the frames are made, so the object must too.
    emitter.switch_section(&Section::named(".debug_line"))
}
