//! Instructions, and the symbols that count the registers that they name.

use gcnkit_isa::{Evaluated, Expressions, Instruction, ParseError, Parsed, RegisterCounts};
use gcnkit_target::Accumulators;
use gcnkit_target::Design;

use crate::expr::Function;
use crate::object::{FixupKind, GapKind};
use crate::print::Printer;
use crate::symbol::Definition;
use crate::syntax::{Cursor, SyntaxError};
use crate::{Emitter, Error, Expr, Format, Os, Symbol};

const HSA_VERSION_NAMES: [&str; 3] = [
    ".amdgcn.gfx_generation_number",
    ".amdgcn.gfx_generation_minor",
    ".amdgcn.gfx_generation_stepping",
];
const OTHER_VERSION_NAMES: [&str; 3] = [
    ".option.machine_version_major",
    ".option.machine_version_minor",
    ".option.machine_version_stepping",
];

/// The symbols that hold one more than the highest register named so far.
#[derive(Default)]
pub(crate) struct Counters {
    /// Under HSA, those for VGPRs and SGPRs, which the source may set.
    symbols: Option<[Symbol; 2]>,
    /// Elsewhere, the counts since the last kernel began.
    counts: RegisterCounts,
}

/// Lends the emitter's expressions to the instruction parser.
struct Operands<'a>(&'a mut Emitter);

impl Expressions for Operands<'_> {
    fn parse(
        &mut self,
        text: &[u8],
        at: usize,
        primary: bool,
    ) -> Result<(Evaluated, usize), ParseError> {
        let mut cursor = Cursor { text, at };
        let expr = if primary {
            self.0.parse_primary(&mut cursor)
        } else {
            self.0.parse_expression(&mut cursor)
        };
        let evaluated = match expr.map_err(|error| *error.0)? {
            Expr::Constant(value) => Evaluated::Constant(value),
            other => {
                self.0.operands.push(other);
                Evaluated::Deferred(self.0.operands.len() as u32 - 1)
            }
        };
        Ok((evaluated, cursor.at))
    }
}

impl Emitter {
    /// Appends the instruction that `text` spells, such as `s_cbranch_scc1 .Lloop` or
    /// `s_add_u32 s0, s0, table@rel32@lo+4`. Operands may be [expressions](crate::syntax).
    #[inline]
    pub fn instruction(&mut self, text: impl AsRef<[u8]>) -> Result<(), SyntaxError> {
        let parsed = self.parse_instruction(text.as_ref())?;
        self.parsed_instruction(&parsed)
    }

    /// The first half of [`Emitter::instruction`], which appends nothing.
    #[inline]
    pub fn parse_instruction(&mut self, text: &[u8]) -> Result<Parsed, SyntaxError> {
        self.operands.clear();
        let isa = self.config.isa;
        isa.parse(text, &mut Operands(self)).map_err(|error| SyntaxError(Box::new(error)))
    }

    /// Appends what the last [`Emitter::parse_instruction`] returned.
    #[inline]
    pub fn parsed_instruction(&mut self, parsed: &Parsed) -> Result<(), SyntaxError> {
        self.count_registers(parsed.next_free).map_err(|error| SyntaxError::new(0, error))?;
        let operand = parsed
            .fixup
            .and_then(|fixup| Some((fixup, *self.operands.get(fixup.expression as usize)?)));
        match operand {
            Some((fixup, value)) => self.instruction_with_fixup(&parsed.instruction, fixup, value),
            None => self.encoded_instruction(&parsed.instruction),
        }
        Ok(())
    }

    /// Appends an instruction that is already encoded, such as one from a decoder.
    #[inline]
    pub fn encoded_instruction(&mut self, instruction: &Instruction) {
        if self.is_text() {
            return self.print_instruction(instruction, None);
        }
        self.data().extend_from_slice(instruction.bytes());
    }

    fn instruction_with_fixup(
        &mut self,
        instruction: &Instruction,
        fixup: gcnkit_isa::Fixup,
        value: Expr,
    ) {
        let pc_relative = self.nodes.is_pc_relative(value);
        let kind = match fixup.kind {
            gcnkit_isa::FixupKind::Branch => FixupKind::Branch,
            gcnkit_isa::FixupKind::Literal32 => FixupKind::Data { size: 4, pc_relative },
            gcnkit_isa::FixupKind::Literal64 => FixupKind::Data { size: 8, pc_relative },
        };
        self.use_symbols(value);
        if self.is_text() {
            return self.print_instruction(instruction, Some((fixup.offset.into(), kind, value)));
        }
        self.add_fixup(fixup.offset.into(), value, kind);
        self.data().extend_from_slice(instruction.bytes());
        if kind == FixupKind::Branch && self.config.target.processor.design == Design::Gfx101 {
            self.add_gap(GapKind::AfterBranch { target: value });
        }
    }

    fn print_instruction(
        &mut self,
        instruction: &Instruction,
        fixup: Option<(usize, FixupKind, Expr)>,
    ) {
        self.progress += 1;
        let shows_encoding = self.config.format == Format::TextWithEncodings;
        let Some(mut text) = self.printer() else { return };
        text.text("\t");
        let Printer { symbols, nodes, comment_column, .. } = text;
        match fixup {
            Some((.., value)) => instruction.print_symbolic(text.out, &mut |out| {
                Printer { out, symbols, nodes, comment_column }.expr(value);
            }),
            None => instruction.print(text.out),
        }
        if shows_encoding {
            print_encoding(&mut text, instruction.bytes(), fixup);
        }
        text.end();
    }

    pub(crate) fn predefine_symbols(&mut self) {
        let version = self.config.target.processor.version;
        let is_hsa = self.config.triple.os == Os::Hsa;
        let names = if is_hsa { HSA_VERSION_NAMES } else { OTHER_VERSION_NAMES };
        let numbers = [version.major, version.minor, version.stepping].map(i64::from);
        let codes = gcnkit_isa::Isa::version_symbols().map(|(name, code)| (name, code as i64));
        for (name, value) in names.into_iter().zip(numbers).chain(codes) {
            self.predefine(name, value);
        }
        if is_hsa {
            let names = [".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr"];
            self.counters.symbols = Some(names.map(|name| self.predefine(name, 0)));
        }
        self.reset_register_counts();
    }

    pub(crate) fn reset_register_counts(&mut self) {
        if self.counters.symbols.is_none() {
            self.set_kernel_counts(RegisterCounts::default());
        }
    }

    fn set_kernel_counts(&mut self, counts: RegisterCounts) {
        self.counters.counts = counts;
        let processor = self.config.target.processor;
        let both = [counts.accumulator, counts.vector].map(i64::from);
        self.predefine(".kernel.sgpr_count", counts.scalar.into());
        self.predefine(
            ".kernel.vgpr_count",
            Function::TotalVgprs.apply(&both, processor).unwrap_or(0),
        );
        if processor.resources.accumulators != Accumulators::None {
            self.predefine(".kernel.agpr_count", both[0]);
        }
    }

    #[inline]
    fn count_registers(&mut self, named: RegisterCounts) -> Result<(), Error> {
        let Some(symbols) = self.counters.symbols else {
            let old = self.counters.counts;
            let new = RegisterCounts {
                scalar: old.scalar.max(named.scalar),
                vector: old.vector.max(named.vector),
                accumulator: old.accumulator.max(named.accumulator),
            };
            if new != old {
                self.set_kernel_counts(new);
            }
            return Ok(());
        };
        for (symbol, count) in symbols.into_iter().zip([named.vector, named.scalar]) {
            match &mut self.symbols[symbol].definition {
                Definition::Variable(Expr::Constant(known)) => {
                    *known = i64::from(count).max(*known)
                }
                _ if count == 0 => {}
                _ => {
                    return Err(Error::Invalid(
                        ".amdgcn.next_free_{v,s}gpr symbols must be absolute expressions",
                    ));
                }
            }
        }
        Ok(())
    }
}

fn print_encoding(text: &mut Printer, bytes: &[u8], fixup: Option<(usize, FixupKind, Expr)>) {
    let size = |kind| if let FixupKind::Data { size, .. } = kind { usize::from(size) } else { 2 };
    let unknown = fixup.map_or(0..0, |(offset, kind, _)| offset..offset + size(kind));
    text.comment().text("encoding: [");
    text.list(bytes.iter().enumerate(), ",", |text, (index, &byte)| {
        match unknown.contains(&index) {
            true => text.text("A"),
            false => text.hex(byte.into(), 2),
        }
    });
    text.text("]");
    if let Some((offset, kind, value)) = fixup {
        text.text("\n").comment().text("  fixup A - offset: ").number(offset as u64);
        text.text(", value: ").expr(value).text(", kind: ");
        match kind {
            FixupKind::Data { size, pc_relative: true } => text.text("FK_PCRel_").number(size),
            FixupKind::Data { size, .. } => text.text("FK_Data_").number(size),
            _ => text.text("fixup_si_sopp_br"),
        };
    }
}
