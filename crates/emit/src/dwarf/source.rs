//! The compile unit that describes assembly source itself: its code ranges and its labels.

use gimli::constants::*;

use super::ADDRESS_SIZE;
use crate::{Emitter, Error, Expr, Section, SourceFile, Symbol};

struct Label {
    name: Symbol,
    place: Symbol,
    file: u32,
    line: u32,
}

pub(crate) struct SourceInfo {
    name: Vec<u8>,
    producer: String,
    labels: Vec<Label>,
}

impl Emitter {
    /// Adds a compile unit for the assembly file called `name`, which covers the sections given to
    /// [`Emitter::describe_section`]. Returns the file's number.
    pub fn describe_source(
        &mut self,
        name: &[u8],
        md5: [u8; 16],
        producer: &str,
    ) -> Result<u32, Error> {
        let inside = name.strip_prefix(self.config.compilation_directory.as_bytes());
        let name = inside.and_then(|name| name.strip_prefix(b"/")).unwrap_or(name);
        self.source_info =
            Some(SourceInfo { name: name.into(), producer: producer.into(), labels: Vec::new() });
        if self.config.dwarf_version < 5 {
            return self.next_file(SourceFile::new(name));
        }
        let directory = self.config.compilation_directory.clone().into();
        self.file(0, SourceFile { directory, md5: Some(md5), ..SourceFile::new(name) }).map(|()| 0)
    }

    /// Undoes [`Emitter::describe_source`], for source that turns out to have lines of its own.
    pub fn forget_source(&mut self) {
        if self.source_info.take().is_some() {
            self.lines = super::Lines::default();
        }
    }

    /// Lists `name`, a label at the current place, in that compile unit, unless it is temporary.
    pub fn describe_label(&mut self, name: Symbol, file: u32, line: u32) {
        if !self.symbols[name].temporary {
            let place = self.here();
            self.source_info
                .iter_mut()
                .for_each(|info| info.labels.push(Label { name, place, file, line }));
        }
    }

    /// Makes that compile unit cover the current section.
    pub fn describe_section(&mut self) {
        let index = self.section_index();
        if self.sections[index].end.is_none() {
            self.sections[index].end = Some(self.named_temporary("sec_end"));
        }
    }

    pub(crate) fn write_source_info(&mut self) -> Result<(), Error> {
        let Some(info) = self.source_info.take() else { return Ok(()) };
        let mut spans = Vec::new();
        for index in 0..self.sections.len() {
            let section = &self.sections[index];
            if let (Some(end), Some(&(_, last))) = (section.end, section.parts.last()) {
                spans.push((section.symbol, end));
                self.enter(last);
                self.place_label(end);
            }
        }
        if spans.is_empty() {
            return Ok(());
        }
        let mut start_of = |name| self.switch_section(&Section::named(name)).map(|()| self.here());
        let (unit, abbreviations) = (start_of(".debug_info")?, start_of(".debug_abbrev")?);
        self.write_address_ranges(unit, &spans)?;
        let version = self.config.dwarf_version;
        let ranges =
            (spans.len() > 1 && version >= 3).then(|| self.write_ranges(&spans)).transpose()?;
        self.write_source_abbreviations(ranges.is_some())?;
        self.switch_section(&Section::named(".debug_info"))?;
        self.with_length(|emitter| {
            emitter.unit_header(abbreviations)?;
            emitter.uleb128(1u8);
            let lines = emitter.line_table_start();
            emitter.value(lines, 4)?;
            match ranges {
                Some(ranges) => emitter.value(ranges, 4)?,
                None => [spans[0].0, spans[0].1]
                    .into_iter()
                    .try_for_each(|bound| emitter.value(bound, ADDRESS_SIZE))?,
            }
            emitter.write_source_entries(&info)
        })
    }

    /// What follows a compile unit's length.
    pub(crate) fn unit_header(&mut self, abbreviations: Symbol) -> Result<(), Error> {
        let version = self.config.dwarf_version;
        self.integer(version, 2);
        if version >= 5 {
            self.integer(DW_UT_compile.0, 1);
            self.integer(ADDRESS_SIZE, 1);
        }
        self.value(abbreviations, 4)?;
        if version < 5 {
            self.integer(ADDRESS_SIZE, 1);
        }
        Ok(())
    }

    fn write_source_entries(&mut self, info: &SourceInfo) -> Result<(), Error> {
        let directory = self.config.compilation_directory.clone();
        for text in [&info.name, directory.as_bytes(), info.producer.as_bytes()] {
            self.c_string(text);
        }
        self.integer(DW_LANG_Mips_Assembler.0, 2);
        for label in &info.labels {
            self.uleb128(2u8);
            let name = self.symbols.name(label.name).to_vec();
            self.c_string(&name);
            self.integer(label.file, 4);
            self.integer(label.line, 4);
            self.value(label.place, ADDRESS_SIZE)?;
        }
        self.integer(0, 1);
        Ok(())
    }

    fn write_source_abbreviations(&mut self, has_ranges: bool) -> Result<(), Error> {
        self.switch_section(&Section::named(".debug_abbrev"))?;
        let offset = self.offset_form();
        let mut unit = vec![(DW_AT_stmt_list, offset)];
        match has_ranges {
            true => unit.push((DW_AT_ranges, offset)),
            false => unit.extend([(DW_AT_low_pc, DW_FORM_addr), (DW_AT_high_pc, DW_FORM_addr)]),
        }
        unit.extend(
            [DW_AT_name, DW_AT_comp_dir, DW_AT_producer].map(|name| (name, DW_FORM_string)),
        );
        unit.push((DW_AT_language, DW_FORM_data2));
        self.abbreviation(1, DW_TAG_compile_unit, true, &unit);
        let label = [
            (DW_AT_name, DW_FORM_string),
            (DW_AT_decl_file, DW_FORM_data4),
            (DW_AT_decl_line, DW_FORM_data4),
            (DW_AT_low_pc, DW_FORM_addr),
        ];
        self.abbreviation(2, DW_TAG_label, false, &label);
        self.integer(0, 1);
        Ok(())
    }

    /// The form of an offset into another section.
    fn offset_form(&self) -> DwForm {
        if self.config.dwarf_version >= 4 { DW_FORM_sec_offset } else { DW_FORM_data4 }
    }

    pub(crate) fn abbreviation(
        &mut self,
        code: u64,
        tag: DwTag,
        has_children: bool,
        attributes: &[(DwAt, DwForm)],
    ) {
        let pairs = attributes.iter().flat_map(|(name, form)| [name.0, form.0]);
        self.uleb128(code);
        for number in [tag.0, has_children.into()].into_iter().chain(pairs).chain([0, 0]) {
            self.uleb128(number);
        }
    }

    fn write_address_ranges(
        &mut self,
        unit: Symbol,
        spans: &[(Symbol, Symbol)],
    ) -> Result<(), Error> {
        self.switch_section(&Section::named(".debug_aranges"))?;
        self.with_length(|emitter| {
            emitter.integer(2, 2);
            emitter.value(unit, 4)?;
            // The address size and the segment size, then padding to the size of an entry.
            [ADDRESS_SIZE, 0, 0, 0, 0, 0].into_iter().for_each(|byte| emitter.integer(byte, 1));
            for &(start, end) in spans {
                emitter.value(start, ADDRESS_SIZE)?;
                emitter.value(Expr::Difference(end, start), ADDRESS_SIZE)?;
            }
            (0..2).for_each(|_| emitter.integer(0, ADDRESS_SIZE));
            Ok(())
        })
    }

    /// Writes a list of `spans` of code, and returns its label.
    pub(crate) fn write_ranges(&mut self, spans: &[(Symbol, Symbol)]) -> Result<Symbol, Error> {
        let list = self.temporary();
        if self.config.dwarf_version < 5 {
            self.switch_section(&Section::named(".debug_ranges"))?;
            self.place_label(list);
            for &(start, end) in spans {
                let entries = [(-1).into(), start.into(), 0.into(), Expr::Difference(end, start)];
                entries.into_iter().try_for_each(|value| self.value(value, ADDRESS_SIZE))?;
            }
            (0..2).for_each(|_| self.integer(0, ADDRESS_SIZE));
            return Ok(list);
        }
        self.list_section(".debug_rnglists", |emitter| {
            emitter.place_label(list);
            for &(start, end) in spans {
                emitter.integer(DW_RLE_start_length.0, 1);
                emitter.value(start, ADDRESS_SIZE)?;
                emitter.leb128(Expr::Difference(end, start), false);
            }
            emitter.integer(DW_RLE_end_of_list.0, 1);
            Ok(())
        })?;
        Ok(list)
    }

    /// Writes what `body` does under the header of DWARF 5's range and location lists.
    pub(crate) fn list_section(
        &mut self,
        name: &str,
        body: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.switch_section(&Section::named(name))?;
        self.with_length(|emitter| {
            for (value, size) in [(5, 2), (ADDRESS_SIZE, 1), (0, 1), (0, 4)] {
                emitter.integer(value, size);
            }
            body(emitter)
        })
    }
}
