//! Finds the references that need a GOT slot or the loader's help, and those that can't be met.

use gcnkit_object::{Base, Field, RelocationKind, elf};
use gcnkit_output::weighted;
use rustc_hash::FxHashSet;

use crate::error::demangled;
use crate::input::{Fixup, InputSection, State};
use crate::symbols::{Definition, GlobalId, Subject};
use crate::{Binding, Error, Errors, Linked};

/// Who fills in a place in a loaded section.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resolver {
    Linker,
    /// The loader adds the load address.
    Relative,
    /// The loader looks the symbol up.
    Symbolic(GlobalId),
}

/// A place that the loader fills in.
pub(crate) struct DynamicFixup {
    pub file: u32,
    pub section: u32,
    pub fixup: Fixup,
    pub resolver: Resolver,
}

#[derive(Default)]
pub(crate) struct References {
    /// The symbols that have a GOT slot, sorted.
    pub got: Vec<Subject>,
    pub got_address: u64,
    pub dynamic: Vec<DynamicFixup>,
    pub has_text_relocations: bool,
}

/// What one file's relocations call for.
#[derive(Default)]
struct Findings {
    references: References,
    undefined: Vec<(GlobalId, Error)>,
    errors: Vec<Error>,
}

impl<'a> Linked<'a> {
    pub(crate) fn scan_relocations(&mut self) -> Result<(), Errors> {
        let weight = |&index: &u32| self.files[index as usize].object.data().len() / 4;
        let (mut errors, mut reported) = (Vec::new(), FxHashSet::default());
        for findings in
            weighted::map(0..self.files.len() as u32, weight, |file| self.scan_file(file))
        {
            self.references.got.extend(findings.references.got);
            self.references.dynamic.extend(findings.references.dynamic);
            self.references.has_text_relocations |= findings.references.has_text_relocations;
            errors.extend(
                findings
                    .undefined
                    .into_iter()
                    .filter_map(|(id, error)| reported.insert(id).then_some(error)),
            );
            errors.extend(findings.errors);
        }
        self.references.got.sort_unstable();
        self.references.got.dedup();
        Errors::check(errors)
    }

    fn scan_file(&self, file_index: u32) -> Findings {
        let file = &self.files[file_index as usize];
        let mut findings = Findings::default();
        let mut reported = FxHashSet::default();
        for (section_index, section) in
            (0..).zip(&file.sections).filter(|(_, section)| is_scanned(section))
        {
            let scanned = file.for_each_fixup(section, |fixup| {
                let subject = self.subject(file_index, fixup.symbol);
                if let Some(id) = self.missing(subject) {
                    if reported.insert(id) {
                        let (symbol, place) =
                            (demangled(self.symbols[id].name), file.place(section, fixup.offset));
                        findings.undefined.push((id, Error::Undefined { symbol, place }));
                    }
                    return Ok(());
                }
                if fixup.kind.base == Base::GotSlot {
                    findings.references.got.push(subject);
                }
                match self.check_reference(section, subject, fixup) {
                    Ok(Resolver::Linker) => {}
                    Ok(resolver) => {
                        findings.references.has_text_relocations |=
                            !section.header.has(elf::SHF_WRITE);
                        let fixup = DynamicFixup {
                            file: file_index,
                            section: section_index,
                            fixup,
                            resolver,
                        };
                        findings.references.dynamic.push(fixup);
                    }
                    Err(cause) => findings.errors.push(file.fixup_error(section, fixup, cause)),
                }
                Ok(())
            });
            findings.errors.extend(scanned.err());
        }
        findings
    }

    /// The symbol, if it is undefined and may not be.
    fn missing(&self, subject: Subject) -> Option<GlobalId> {
        let Subject::Global(id) = subject else { return None };
        let symbol = &self.symbols[id];
        let loader_may_find = self.options.allow_undefined
            || matches!(symbol.definition, Definition::Imported { .. });
        let found =
            symbol.definition.is_here() || loader_may_find && symbol.visibility == elf::STV_DEFAULT;
        (!found && !symbol.is_weak()).then_some(id)
    }

    fn check_reference(
        &self,
        section: &InputSection<'a>,
        subject: Subject,
        fixup: Fixup,
    ) -> Result<Resolver, &'static str> {
        let (definition, _) = self.referent(subject, fixup.addend);
        if self.is_discarded(definition) {
            return Err("it is in a discarded section, such as a second copy of a COMDAT group");
        }
        if let Definition::Section { file, section, offset } = definition {
            let target = &self.files[file as usize].sections[section as usize];
            if !target.pieces.is_empty() && target.piece_at(offset).is_none() {
                return Err("it points outside a merged section");
            }
        }
        let resolver = self.resolver(subject, fixup.kind)?;
        if resolver != Resolver::Linker
            && !section.header.has(elf::SHF_WRITE)
            && !self.options.allow_text_relocations
        {
            return Err("the loader would have to write to a read-only section; \
                 use a PC-relative or GOT reference, or allow it with -z notext");
        }
        Ok(resolver)
    }

    /// Decides who resolves a reference from a loaded section.
    #[inline]
    pub(crate) fn resolver(
        &self,
        subject: Subject,
        kind: &RelocationKind,
    ) -> Result<Resolver, &'static str> {
        if kind.base == Base::GotSlot || kind.field == Field::None {
            return Ok(Resolver::Linker);
        }
        let definition = self.definition(subject);
        let may_bind = self.options.binding == Binding::DynamicWherePossible;
        let preemptible = self.is_preemptible(subject);
        if kind.pc_relative {
            return match definition {
                Definition::Absolute(_) => {
                    Err("the distance to an absolute symbol is unknown until the code is loaded")
                }
                _ if !preemptible || may_bind && definition.is_here() => Ok(Resolver::Linker),
                _ if definition.is_here() => {
                    Err("the loader may replace a symbol of default visibility; \
                     make it hidden or protected, or link with -Bsymbolic")
                }
                _ => Err(
                    "a symbol that the loader finds must be reached through the GOT; recompile with -fPIC",
                ),
            };
        }
        let is_address = definition.is_address();
        let is_constant =
            matches!(definition, Definition::Absolute(_)) && kind.field != Field::Word64;
        match (subject, kind.field) {
            _ if is_constant || !preemptible && !is_address => Ok(Resolver::Linker),
            (_, Field::Word32) => Err("an address may not fit in 32 bits once the code is loaded"),
            (_, Field::Word64) if !preemptible => Ok(Resolver::Relative),
            (Subject::Global(id), _) if self.symbols[id].is_dynamic() => Ok(Resolver::Symbolic(id)),
            _ => Err("the loader can fill in half of an address only for an exported symbol; \
                 use @rel32@lo and @rel32@hi"),
        }
    }
}

fn is_scanned(section: &InputSection<'_>) -> bool {
    section.state == State::Live && section.is_loaded() && !section.is_eh_frame()
}
