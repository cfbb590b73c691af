//! Prints a program: the target, each selected piece in its section, then the notes.

mod code;
mod data;
mod declarations;
mod exactness;
mod flow;
mod notes;

use std::io::Write;

use exactness::Exactness;
use gcnkit_object::descriptor::ENTRY_OFFSET;
use gcnkit_output::{Text, ordered};

use crate::program::{Base, Content, Piece, Place, Program, Reference};
use crate::{Error, Options, SourceLines, SourceStyle, descriptor};

/// What the labels that we make up start with.
pub const LABEL_PREFIX: &str = ".L_";

/// Writes the source, and returns warnings.
pub fn write(
    program: &Program,
    options: &Options,
    out: &mut dyn Write,
) -> Result<Vec<String>, Error> {
    let (lines, source) = (options.source, options.source);
    let style = SourceStyle { lines, source, ..SourceStyle::default() };
    let (lacks_lines, mut warnings) = SourceLines::with(program.object, style, |source| {
        write_all(program, source, options, out)?;
        Ok::<_, Error>(source.is_some_and(|source| !source.has_debug_info()))
    });
    if lacks_lines? {
        warnings.push("there are no source lines: the code was compiled without -g".into());
    }
    Ok(warnings)
}

fn write_all(
    program: &Program,
    source: Option<&SourceLines>,
    options: &Options,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let selected: Vec<_> =
        (0..program.pieces.len()).filter(|&index| program.pieces[index].is_selected).collect();
    let printer = Printer {
        program,
        section_lines: program
            .sections
            .iter()
            .map(declarations::section)
            .collect::<Result<_, _>>()?,
        source,
        options,
        exactness: Exactness::new(program.object.data().len()),
    };
    if options.graph {
        out.write_all(b"digraph code {\n  node [shape=box, fontname=monospace];\n")?;
        ordered::write(out, program.batches(&selected), |batch, text| {
            batch.iter().for_each(|&index| printer.cluster(index, text));
        })?;
        return Ok(out.write_all(b"}\n")?);
    }
    let notes = notes::text(program)?;
    out.write_all(&declarations::preamble(program))?;
    let mut previous = None;
    let batches = program
        .batches(&selected)
        .into_iter()
        .map(|batch| (std::mem::replace(&mut previous, batch.last().copied()), batch));
    ordered::write(out, batches, |(mut previous, batch), text| {
        for &index in batch {
            printer.piece(index, previous.replace(index), text);
        }
    })?;
    Ok(out.write_all(&notes)?)
}

struct Printer<'p, 's> {
    program: &'p Program<'p>,
    /// The lines that open each section.
    section_lines: Vec<Vec<u8>>,
    source: Option<&'p SourceLines<'s>>,
    options: &'p Options<'p>,
    exactness: Exactness,
}

/// The symbols and labels of a piece that are yet to be printed, in order.
struct Marks<'p> {
    piece: &'p Piece,
    symbols: std::ops::Range<usize>,
    labels: &'p [Place],
    /// The offset of the first of them.
    next: u64,
}

impl Printer<'_, '_> {
    fn piece(&self, index: usize, previous: Option<usize>, out: &mut Vec<u8>) {
        let (pieces, piece) = (&self.program.pieces, &self.program.pieces[index]);
        self.position(index, previous, out);
        // What stands at the end of a piece belongs to the next, if that starts there.
        let is_followed = pieces.get(index + 1).is_some_and(|next| next.start == piece.end);
        let places = piece.start..piece.end.plus(usize::from(!is_followed));
        let first_label = |place| self.program.labels.partition_point(|&label| label < place);
        let labels = &self.program.labels[first_label(places.start)..first_label(places.end)];
        let mut marks = Marks { piece, symbols: self.program.symbols_in(places), labels, next: 0 };
        match piece.content {
            Content::Code => self.code(&mut marks, out),
            Content::Descriptor => self.descriptor(&mut marks, out),
            Content::Data | Content::Filler(_) => {
                self.data(piece.start..piece.end, &mut marks, out)
            }
        }
        self.marks(piece.end, &mut marks, out);
    }

    /// Opens the piece's section if it isn't open, and aligns.
    fn position(&self, index: usize, previous: Option<usize>, out: &mut Vec<u8>) {
        let piece = &self.program.pieces[index];
        let section = piece.start.section;
        let previous_end = previous.map(|previous| self.program.pieces[previous].end);
        let is_open = previous_end.is_some_and(|end| end.section == section);
        out.push(b'\n');
        if !is_open {
            out.text(&self.section_lines[section]);
        }
        let follows_code =
            previous.is_some_and(|p| self.program.pieces[p].content == Content::Code);
        let known_align = if follows_code && !self.program.is_partial { 4 } else { 1 };
        let is_nameless_data = piece.content == Content::Data && piece.symbol.is_none();
        if is_nameless_data && piece.start.offset > 0 && previous_end != Some(piece.start) {
            // What is in it is unknown, so all of it keeps the alignment that it had.
            let align = self.program.sections[section].align();
            out.text("\t.p2align ").decimal(align.ilog2());
            out.text("\n\t.zero ").decimal(piece.start.offset % align).push(b'\n');
        } else if let Some(word) = piece.padding {
            out.text("\t.p2alignl ").decimal(piece.align.ilog2());
            out.text(", 0x").hex(word.into(), 8).push(b'\n');
        } else if piece.align > known_align && is_open {
            out.text("\t.p2align ").decimal(piece.align.ilog2()).push(b'\n');
        }
    }

    /// Prints the symbols and labels at `place`.
    #[inline]
    fn marks(&self, place: Place, marks: &mut Marks, out: &mut Vec<u8>) {
        if place.offset >= marks.next || place == marks.piece.end {
            self.write_marks(place, marks, out);
        }
    }

    fn write_marks(&self, place: Place, marks: &mut Marks, out: &mut Vec<u8>) {
        let (symbols, piece) = (&self.program.symbols, marks.piece);
        let ends_piece = |index: usize| {
            let size = symbols[index].raw.size;
            piece.symbol == Some(index) && size == piece.end.offset - piece.start.offset
        };
        let next_symbol = |marks: &Marks| symbols[marks.symbols.clone()].first()?.place;
        while next_symbol(marks).is_some_and(|next| next <= place) {
            let index = marks.symbols.start;
            declarations::definition(&symbols[index], ends_piece(index), out);
            marks.symbols.start += 1;
        }
        while let Some((&label, rest)) = marks.labels.split_first().filter(|(l, _)| **l <= place) {
            self.label(label, out).text(":\n");
            marks.labels = rest;
        }
        let offsets = next_symbol(marks).into_iter().chain(marks.labels.first().copied());
        marks.next = offsets.map(|place| place.offset).min().unwrap_or(u64::MAX);
        if let Some(body) = piece.symbol.filter(|&body| place == piece.end && ends_piece(body))
            && piece.content != Content::Descriptor
        {
            let name = &symbols[body].name;
            out.text("\t.size ").text(name).text(", .-").text(name).push(b'\n');
        }
    }

    /// A label is named after its address or, where sections have none yet, its section and offset.
    fn label<'o>(&self, place: Place, out: &'o mut Vec<u8>) -> &'o mut Vec<u8> {
        let section = &self.program.sections[place.section];
        out.text(LABEL_PREFIX);
        if self.program.object.is_relocatable() || !section.is_loaded() {
            out.decimal(section.header.index).push(b'_');
        }
        out.hex(self.program.address(place), 0)
    }

    /// `base@specifier+addend`.
    fn expression(&self, reference: &Reference, specifier: Option<&str>, out: &mut Vec<u8>) {
        match reference.base {
            Base::Symbol(index) => out.text(&self.program.symbols[index].name),
            Base::Place(place) => self.label(place, out),
            Base::Zero => out.text("0"),
        };
        if let Some(specifier) = specifier {
            out.text("@").text(specifier);
        }
        if reference.addend != 0 {
            out.text(if reference.addend > 0 { "+" } else { "" }).decimal(reference.addend);
        }
    }

    /// A relocation `distance` bytes on, for which there is no plainer syntax.
    fn relocation(&self, distance: u64, reference: &Reference, out: &mut Vec<u8>) {
        out.text("\t.reloc .+").decimal(distance).text(", ").text(reference.kind.name).text(", ");
        self.expression(reference, None, out);
        out.push(b'\n');
    }

    /// Wraps what `write` prints in directives that give it the piece's wave size.
    fn in_wave_size(&self, piece: &Piece, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        let usual = self.program.isa.wave_size();
        let switch = |out: &mut Vec<u8>, lanes| {
            if piece.wave_size != usual {
                out.text("\t.wavefront_size ").decimal(lanes).push(b'\n');
            }
        };
        switch(out, piece.wave_size);
        write(out);
        switch(out, usual);
    }

    fn descriptor(&self, marks: &mut Marks, out: &mut Vec<u8>) {
        let (program, piece) = (self.program, marks.piece);
        let entry_field = piece.start.plus(ENTRY_OFFSET);
        let own = piece.symbol.map(|index| &program.symbols[index]);
        let has_inner_marks = marks
            .symbols
            .clone()
            .any(|i| program.symbols[i].place > Some(piece.start))
            || marks.labels.iter().any(|&label| label > piece.start)
            || program.references.range(piece.start..piece.end).any(|(&at, _)| at != entry_field);
        let (Some(own), Some(bytes), Some(entry), false) = (
            own,
            program.descriptor_at(piece.start),
            program.entry_of(piece.start),
            has_inner_marks,
        ) else {
            self.data(piece.start..piece.end, marks, out);
            return declarations::size(own, out);
        };
        let is_its_kernel = |symbol: &crate::program::Symbol| {
            own.raw.name.strip_suffix(b".kd") == Some(symbol.raw.name)
                && symbol.raw.binding == own.raw.binding
                && symbol.name.len() + ".kd".len() == own.name.len()
        };
        let is_alone = marks.symbols.len() == 1 && piece.align == 64;
        match program.symbol_at(entry, is_its_kernel) {
            Some(kernel) if is_alone && descriptor::is_expressible(bytes) => {
                // The block defines the descriptor's symbol.
                marks.symbols.start += 1;
                self.marks(piece.start, marks, out);
                self.in_wave_size(piece, out, |out| {
                    out.text("\t.amdhsa_kernel ").text(&program.symbols[kernel].name).push(b'\n');
                    descriptor::write_directives(out, bytes);
                    out.text("\t.end_amdhsa_kernel\n");
                });
            }
            _ => {
                self.marks(piece.start, marks, out);
                out.text("\t; No .amdhsa_kernel block gives these bytes.\n");
                let entry =
                    |out: &mut Vec<u8>| self.data(entry_field..entry_field.plus(8), marks, out);
                descriptor::write_words(out, bytes, entry);
                declarations::size(Some(own), out);
            }
        }
    }
}
