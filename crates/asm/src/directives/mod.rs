//! The table of directives.

mod conditions;
mod data;
mod debug;
mod files;
mod kernels;
mod sections;
mod symbols;

pub(crate) use conditions::Condition;
use gcnkit_emit::{Assignment, Binding, Cfi, Emitter, Visibility};

use crate::Severity;
use crate::assembler::{Assembler, Result, Statement, Stop};
use Form::*;

type Handler = fn(&mut Assembler, &mut Statement) -> Result;

/// How a directive stands among the lines around it.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// It takes its line.
    Line,
    /// It leaves the end of its line, which LLVM's text then shows as an empty one.
    Spaced,
    /// It takes its lines itself.
    Block,
    /// It takes its line, and counts even where statements are skipped.
    Conditional,
}

#[rustfmt::skip]
static DIRECTIVES: &[(&str, Form, Handler)] = &[
    (".byte .dc.b",                         Line, |a, s| a.values(s, 1)),
    (".short .2byte .value .dc .dc.w",      Line, |a, s| a.values(s, 2)),
    (".long .int .4byte .dc.l",             Line, |a, s| a.values(s, 4)),
    (".quad .8byte .dc.a",                  Line, |a, s| a.values(s, 8)),
    (".octa",                               Line, |a, s| a.wide_values(s)),
    (".float .single .dc.s",                Line, |a, s| a.floats(s, 4)),
    (".double .dc.d",                       Line, |a, s| a.floats(s, 8)),
    (".uleb128",                            Line, |a, s| a.leb128s(s, false)),
    (".sleb128",                            Line, |a, s| a.leb128s(s, true)),
    (".ascii",                              Line, |a, s| a.strings(s, false)),
    (".asciz .string",                      Line, |a, s| a.strings(s, true)),
    (".zero .space .skip",                  Line, |a, s| a.space(s)),
    (".fill",                               Line, |a, s| a.fill(s)),
    (".ds.b",                               Line, |a, s| a.block(s, 1, false)),
    (".ds .ds.w",                           Line, |a, s| a.block(s, 2, false)),
    (".ds.l .ds.s",                         Line, |a, s| a.block(s, 4, false)),
    (".ds.d",                               Line, |a, s| a.block(s, 8, false)),
    (".dcb.b",                              Line, |a, s| a.block(s, 1, true)),
    (".dcb .dcb.w",                         Line, |a, s| a.block(s, 2, true)),
    (".dcb.l",                              Line, |a, s| a.block(s, 4, true)),
    (".p2align",                            Line, |a, s| a.align(s, true, 1)),
    (".p2alignw",                           Line, |a, s| a.align(s, true, 2)),
    (".p2alignl",                           Line, |a, s| a.align(s, true, 4)),
    (".align .balign",                      Line, |a, s| a.align(s, false, 1)),
    (".balignw",                            Line, |a, s| a.align(s, false, 2)),
    (".balignl .align32",                   Line, |a, s| a.align(s, false, 4)),
    (".org",                                Line, |a, s| a.origin(s)),
    (".reloc",                              Line, |a, s| a.relocation(s)),
    (".ident",                              Line, |a, s| a.identify(s)),
    (".version",                            Spaced, |a, s| a.version_note(s)),

    (".set .equ",                           Line, |a, s| a.set(s, Assignment::Set)),
    (".equiv",                              Line, |a, s| a.set(s, Assignment::Once)),
    (".globl .global",                      Line, |a, s| a.symbols(s, |e, symbol| e.set_binding(symbol, Binding::Global))),
    (".local",                              Line, |a, s| a.symbols(s, |e, symbol| e.set_binding(symbol, Binding::Local))),
    (".weak",                               Line, |a, s| a.symbols(s, |e, symbol| e.set_binding(symbol, Binding::Weak))),
    (".hidden",                             Line, |a, s| a.symbols(s, |e, symbol| e.set_visibility(symbol, Visibility::Hidden))),
    (".internal",                           Line, |a, s| a.symbols(s, |e, symbol| e.set_visibility(symbol, Visibility::Internal))),
    (".protected",                          Line, |a, s| a.symbols(s, |e, symbol| e.set_visibility(symbol, Visibility::Protected))),
    (".extern .no_dead_strip",              Line, |a, s| a.symbols(s, |_, _| {})),
    (".addrsig_sym",                        Line, |a, s| a.symbols(s, Emitter::address_is_significant)),
    (".addrsig",                            Line, |a, _| { a.emitter.address_significance_table(); Ok(()) }),
    (".type",                               Line, |a, s| a.symbol_type(s)),
    (".size",                               Line, |a, s| a.symbol_size(s)),
    (".comm .common",                       Line, |a, s| a.common(s, false)),
    (".lcomm",                              Line, |a, s| a.common(s, true)),
    (".weakref",                            Spaced, |a, s| a.weak_reference(s)),
    (".amdgpu_lds",                         Line, |a, s| a.lds(s)),

    (".text",                               Line, |a, s| a.standard_section(s, Some(".text"))),
    (".data",                               Line, |a, s| a.standard_section(s, Some(".data"))),
    (".bss",                                Line, |a, s| a.standard_section(s, Some(".bss"))),
    (".rodata",                             Line, |a, s| a.standard_section(s, Some(".rodata"))),
    (".tdata",                              Line, |a, s| a.standard_section(s, Some(".tdata"))),
    (".tbss",                               Line, |a, s| a.standard_section(s, Some(".tbss"))),
    (".subsection",                         Line, |a, s| a.standard_section(s, None)),
    (".section",                            Line, |a, s| a.section(s, false)),
    (".pushsection",                        Line, |a, s| a.section(s, true)),
    (".popsection",                         Spaced, |a, s| s.check(a.emitter.pop_section())),
    (".previous",                           Spaced, |a, s| s.check(a.emitter.previous_section())),

    (".if .ifne",                           Conditional, |a, s| a.begin_comparison(s, |value| value != 0)),
    (".ifeq",                               Conditional, |a, s| a.begin_comparison(s, |value| value == 0)),
    (".ifgt",                               Conditional, |a, s| a.begin_comparison(s, |value| value > 0)),
    (".ifge",                               Conditional, |a, s| a.begin_comparison(s, |value| value >= 0)),
    (".iflt",                               Conditional, |a, s| a.begin_comparison(s, |value| value < 0)),
    (".ifle",                               Conditional, |a, s| a.begin_comparison(s, |value| value <= 0)),
    (".ifdef",                              Conditional, |a, s| a.begin_test(s, conditions::is_defined, true)),
    (".ifndef .ifnotdef",                   Conditional, |a, s| a.begin_test(s, conditions::is_defined, false)),
    (".ifb",                                Conditional, |a, s| a.begin_test(s, conditions::is_blank, true)),
    (".ifnb",                               Conditional, |a, s| a.begin_test(s, conditions::is_blank, false)),
    (".ifc",                                Conditional, |a, s| a.begin_test(s, conditions::texts_match, true)),
    (".ifnc",                               Conditional, |a, s| a.begin_test(s, conditions::texts_match, false)),
    (".ifeqs",                              Conditional, |a, s| a.begin_test(s, conditions::strings_match, true)),
    (".ifnes",                              Conditional, |a, s| a.begin_test(s, conditions::strings_match, false)),
    (".elseif",                             Conditional, |a, s| a.next_branch(s, true)),
    (".else",                               Conditional, |a, s| a.next_branch(s, false)),
    (".endif",                              Conditional, |a, s| a.end_condition(s)),

    (".macro",                              Spaced, |a, s| a.define_macro(s)),
    (".purgem",                             Line, |a, s| a.purge_macro(s)),
    (".exitm .endm .endmacro",              Line, |a, s| a.exit_macro(s)),
    (".altmacro",                           Line, |a, _| { a.is_altmacro = true; Ok(()) }),
    (".noaltmacro",                         Line, |a, _| { a.is_altmacro = false; Ok(()) }),
    (".rept .rep",                          Block, |a, s| a.repeat(s)),
    (".irp",                                Block, |a, s| a.repeat_for_each(s, false)),
    (".irpc",                               Block, |a, s| a.repeat_for_each(s, true)),
    (".endr",                               Line, |_, s| Err(s.error("unmatched '.endr' directive"))),
    (".include",                            Spaced, |a, s| a.include(s)),
    (".incbin",                             Line, |a, s| a.include_bytes(s)),
    (".end",                                Line, |a, _| { a.stop = Some(Stop::End); Ok(()) }),
    (".abort",                              Line, |a, s| Err(a.fatal(s.start, ".abort stops the assembly"))),
    (".error .err",                         Line, |a, s| a.complain(s, Severity::Error)),
    (".warning",                            Line, |a, s| a.complain(s, Severity::Warning)),
    (".print",                              Line, |a, s| a.print(s)),

    (".file",                               Line, |a, s| a.file(s)),
    (".loc",                                Line, |a, s| a.location(s)),
    (".loc_label",                          Line, |a, s| a.symbols(s, Emitter::line_sequence_label)),
    (".line",                               Line, |_, s| { s.cursor.seek_end(); Ok(()) }),
    (".cfi_sections",                       Line, |a, s| a.frame_sections(s)),
    (".cfi_startproc",                      Line, |a, s| a.begin_frame(s)),
    (".cfi_endproc",                        Line, |a, s| s.check(a.emitter.end_frame())),
    (".cfi_escape",                         Spaced, |a, s| a.cfi(s, Cfi::Escape)),
    (".cfi_personality",                    Line, |a, s| a.frame_pointer(s, Emitter::personality)),
    (".cfi_lsda",                           Line, |a, s| a.frame_pointer(s, Emitter::language_data)),
    (".cfi_label",                          Line, |a, s| a.frame_label(s)),

    (".amdgcn_target",                      Spaced, |a, s| a.target(s)),
    (".wavefront_size",                     Line, |a, s| a.wave_size(s)),
    (".amdhsa_code_object_version",         Spaced, |a, s| a.code_object_version(s)),
    (".amdhsa_kernel",                      Spaced, |a, s| a.kernel_descriptor(s)),
    (".amdgpu_metadata",                    Spaced, |a, s| a.metadata(s)),
    (".amdgpu_pal_metadata",                Spaced, |a, s| a.pal_metadata(s)),
    (".amd_amdgpu_pal_metadata",            Spaced, |a, s| a.pal_registers(s)),
    (".amd_amdgpu_isa",                     Spaced, |a, s| a.target_note(s)),
    (".amdgpu_hsa_kernel",                  Spaced, |a, s| a.legacy_kernel(s)),
    (".amd_kernel_code_t",                  Spaced, |a, s| a.legacy_header(s)),

    (".hsa_code_object_version .hsa_code_object_isa .amd_amdgpu_hsa_metadata", Line, |_, s| Err(kernels::version_2(s))),
    (".symver .cg_profile .base64 .stabs .pseudoprobe", Line, |_, s| Err(s.error("this directive is not supported"))),
];

const SLOTS: usize = 512;

/// Letter case doesn't matter to it, and few bytes do.
const fn hash(name: &[u8]) -> usize {
    let last = name.len().saturating_sub(1);
    let (mut hash, mut sample) = (name.len(), 1);
    while sample <= 4 && last > 0 {
        hash = hash * 31 + (name[last * sample / 4] | 0x20) as usize;
        sample += 1;
    }
    hash % SLOTS
}

/// Each name with its row, by open addressing. An empty name is a free slot.
static INDEX: [(&[u8], u8); SLOTS] = {
    let mut index: [(&[u8], u8); SLOTS] = [(b"", 0); SLOTS];
    let mut row = 0;
    while row < DIRECTIVES.len() {
        let mut names = DIRECTIVES[row].0.as_bytes();
        while !names.is_empty() {
            let mut length = 0;
            while length < names.len() && names[length] != b' ' {
                length += 1;
            }
            let (name, rest) = names.split_at(length);
            let mut slot = hash(name);
            while !index[slot].0.is_empty() {
                slot = (slot + 1) % SLOTS;
            }
            index[slot] = (name, row as u8);
            names = rest.trim_ascii_start();
        }
        row += 1;
    }
    index
};

#[inline]
fn find(name: &[u8]) -> Option<(Form, Handler)> {
    let matches = |known: &[u8]| {
        known.len() == name.len()
            && known.iter().zip(name).all(|(known, byte)| *known == byte.to_ascii_lowercase())
    };
    let slots = (hash(name)..).map(|slot| INDEX[slot % SLOTS]);
    let (_, row) = slots.take_while(|slot| !slot.0.is_empty()).find(|slot| matches(slot.0))?;
    let (_, form, handler) = DIRECTIVES[usize::from(row)];
    Some((form, handler))
}

pub(crate) fn names<'a>() -> impl Iterator<Item = &'a [u8]> {
    let listed = DIRECTIVES.iter().flat_map(|row| row.0.split(' '));
    listed.chain(Cfi::all().map(Cfi::directive)).map(|name| name.as_bytes())
}

impl Assembler<'_> {
    #[inline]
    pub fn directive(&mut self, statement: &mut Statement, name: &[u8]) -> Result {
        let Some((form, handler)) = find(name) else {
            let rule =
                Cfi::all().find(|rule| rule.directive().as_bytes().eq_ignore_ascii_case(name));
            self.cfi(statement, rule.ok_or_else(|| self.unknown_directive(statement, name))?)?;
            return statement.cursor.end_statement();
        };
        handler(self, statement)?;
        match form {
            Block => Ok(()),
            Spaced if statement.cursor.at_end() => Ok(()),
            _ => statement.cursor.end_statement(),
        }
    }

    /// Reads a statement under a false condition.
    #[inline]
    pub fn skipped_statement(&mut self, statement: &mut Statement) -> Result {
        if statement.cursor.byte(0) == b'.'
            && let Some((Conditional, handler)) = statement.cursor.word().and_then(find)
        {
            handler(self, statement)?;
            return statement.cursor.end_statement();
        }
        statement.cursor.skip_statement();
        Ok(())
    }

    fn complain(&mut self, statement: &mut Statement, severity: Severity) -> Result {
        let text = match statement.cursor.at_end() {
            true => b"the source asks for this message",
            false => statement
                .cursor
                .quoted()
                .ok_or_else(|| statement.cursor.error("expected string"))?,
        };
        self.report(severity, statement.scope, statement.error(String::from_utf8_lossy(text)));
        Ok(())
    }

    fn print(&mut self, statement: &mut Statement) -> Result {
        let text =
            statement.cursor.quoted().ok_or_else(|| statement.cursor.error("expected string"))?;
        self.printed.extend([text, b"\n"].concat());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::{Options, assemble};

    const ODD: [&str; 12] =
        ["", "\"\"", "0", "-1", "65", "0x8000000000000000", "a", "later", ".", "s0", "@", "\"\\"];

    #[test]
    fn no_directive_panics_on_odd_operands() {
        let mut random = fastrand::Rng::with_seed(1);
        let options = Options { gpu: "gfx90a".parse().ok(), ..Options::default() };
        for name in super::names().map(String::from_utf8_lossy) {
            for _ in 0..40 {
                let count = random.usize(..5);
                let operands: Vec<_> = (0..count).map(|_| ODD[random.usize(..ODD.len())]).collect();
                let operands = operands.join([", ", " "][random.usize(..2)]);
                let end = ["", ".endr", ".endm\na", ".endif"][random.usize(..4)];
                let source = format!(
                    "a: .cfi_startproc\n{name} {operands}\ns_nop 0\n{end}\nlater: .cfi_endproc\n"
                );
                let outcome = assemble("odd.s", source.as_bytes(), &options);
                assert!(outcome.output.is_some() || !outcome.diagnostics.is_empty(), "{source}");
            }
        }
    }
}
