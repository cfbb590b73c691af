//! AMDGPU's own directives: the target, kernel descriptors and metadata.

use gcnkit_emit::syntax::{Cursor, SyntaxError};
use gcnkit_emit::yaml::{self, Value};
use gcnkit_emit::{DescriptorSetting, Error, Expr, Os, SymbolType, Triple};
use gcnkit_object::descriptor::{FIELDS, Field, Role};
use gcnkit_target::TargetId;

use crate::Severity;
use crate::assembler::{Assembler, Result, Statement, Stop, blame, skip_rest};
use crate::diagnostic::suggest;
use crate::passes::Plan;

pub(super) fn version_2(statement: &Statement) -> SyntaxError {
    let help = "describe kernels with .amdhsa_kernel and .amdgpu_metadata";
    statement.error("code object version 2 is not supported").with_help(Some(help.into()))
}

/// Reads a string such as `"amdgcn-amd-amdhsa--gfx90a:xnack-"`.
fn target_name(cursor: &mut Cursor) -> Result<(Triple, TargetId)> {
    let at = cursor.here();
    let name = String::from_utf8_lossy(&cursor.string()?).into_owned();
    let split = name
        .match_indices('-')
        .nth(3)
        .ok_or_else(|| {
            SyntaxError::new(at, "expected a target such as \"amdgcn-amd-amdhsa--gfx942\"")
        })?
        .0;
    let target = name[split + 1..].parse().map_err(|error| SyntaxError::new(at, error))?;
    Ok((blame(at, name[..split].parse())?, target))
}

/// Goes to the next statement of a block, and takes its first word.
fn next_in_block<'a>(cursor: &mut Cursor<'a>, end: &str) -> Result<(usize, &'a [u8])> {
    while !cursor.rest().is_empty() && (cursor.at_end() || cursor.byte(0) == b'#') {
        cursor.skip_line();
    }
    let at = cursor.at;
    cursor
        .word()
        .map(|word| (at, word))
        .ok_or_else(|| cursor.error(format_args!("expected a field or {end}")))
}

/// `line` without its comment. Unlike assembly, YAML has strings in single quotes.
fn without_comment(line: &[u8]) -> &[u8] {
    let mut at = 0;
    while at < line.len() {
        match line[at..] {
            [b';', ..] | [b'/', b'/', ..] => break,
            [quote @ (b'"' | b'\''), ..] => {
                at += memchr::memchr(quote, &line[at + 1..]).map_or(1, |length| length + 2)
            }
            _ => at += 1,
        }
    }
    &line[..at]
}

/// Reads YAML up to the directive `end`.
fn document(statement: &mut Statement, end: &str) -> Result<Value> {
    let cursor = &mut statement.cursor;
    let (mut text, mut starts) = (Vec::new(), Vec::new());
    cursor.end_statement()?;
    loop {
        let (start, mut line) = (cursor.at, *cursor);
        if cursor.rest().is_empty() {
            return Err(statement.error(format_args!("expected directive {end} not found")));
        }
        if cursor.word() == Some(end.as_bytes()) {
            break;
        }
        let is_comment = line.at_end();
        line.skip_line();
        cursor.at = line.at;
        if !is_comment {
            text.extend_from_slice(without_comment(
                cursor.text[start..cursor.at.min(cursor.text.len())].trim_ascii_end(),
            ));
        }
        text.push(b'\n');
        starts.push(start);
    }
    yaml::parse(&String::from_utf8_lossy(&text)).map_err(|error| {
        let line = starts.get(error.line.saturating_sub(1));
        SyntaxError::new(
            line.map_or(statement.start, |start| start + error.column - 1),
            format_args!("invalid metadata: {}", error.message),
        )
    })
}

impl Assembler<'_> {
    /// Refuses a directive unless `allows` the target's runtime.
    fn require_os(&mut self, statement: &Statement, allows: fn(Os) -> bool) -> Result {
        self.require_target(statement.start)?;
        let triple = &self.emitter.config().triple;
        match allows(triple.os) {
            true => Ok(()),
            false => Err(statement.error(format_args!(
                "this directive is not available for {}",
                triple.to_string().trim_end_matches('-')
            ))),
        }
    }

    pub(super) fn target(&mut self, statement: &mut Statement) -> Result {
        let at = statement.cursor.here();
        let (triple, target) = match target_name(&mut statement.cursor) {
            Err(error) if !self.plan.has_target => return Err(self.fatal(error.0.column, error)),
            result => result?,
        };
        if !self.plan.is_settled {
            let plan = Plan::for_source(triple, target, self.options)
                .map_err(|error| self.fatal(at, error))?;
            self.stop = Some(Stop::Replan(Box::new(plan)));
            return Ok(());
        }
        let config = self.emitter.config();
        let is_same = (&triple.vendor, triple.os) == (&config.triple.vendor, config.triple.os)
            && target.processor == config.target.processor
            && (triple.os != Os::Hsa || target == config.target || self.options.llvm.is_none());
        if is_same || self.plan.is_retargeted {
            return Ok(());
        }
        Err(SyntaxError::new(
            at,
            format_args!(
                "target id {triple}-{target} does not match the specified target id {}",
                config.target_name()
            ),
        ))
    }

    pub(super) fn target_note(&mut self, statement: &mut Statement) -> Result {
        self.target(statement)?;
        self.require_os(statement, |os| os != Os::Hsa)?;
        statement.check(self.emitter.target_note())
    }

    pub(super) fn wave_size(&mut self, statement: &mut Statement) -> Result {
        self.require_target(statement.start)?;
        let lanes = self.bounded(statement, "a wave size")?;
        statement.check(self.emitter.set_wave_size(lanes))
    }

    pub(super) fn code_object_version(&mut self, statement: &mut Statement) -> Result {
        if self.plan.has_target {
            self.require_os(statement, |os| os == Os::Hsa)?;
        }
        let version = self.absolute(statement)?;
        statement.check(self.emitter.set_code_object_version(version))
    }

    pub(super) fn kernel_descriptor(&mut self, statement: &mut Statement) -> Result {
        const END: &str = ".end_amdhsa_kernel";
        self.require_os(statement, |os| os == Os::Hsa)?;
        let name = statement.cursor.expect_name()?;
        let (mut settings, mut places, mut is_sound) = (Vec::new(), Vec::new(), true);
        let end = loop {
            let (at, directive) = next_in_block(&mut statement.cursor, END)?;
            if directive == END.as_bytes() {
                break at;
            }
            match self.descriptor_setting(statement, (at, directive), name, &settings) {
                Ok(None) => {}
                Ok(Some(setting)) => {
                    settings.push(setting);
                    places.push(at);
                }
                Err(error) if self.options.llvm.is_some() || !directive.starts_with(b".amdhsa") => {
                    return Err(error);
                }
                Err(error) => {
                    self.report(Severity::Error, statement.scope, error);
                    skip_rest(statement);
                    is_sound = false;
                }
            }
        };
        let kernel = self.emitter.symbol(name);
        match self.emitter.kernel_descriptor(kernel, &settings) {
            Err(error @ Error::Descriptor { setting: Some(index), .. }) => {
                Err(SyntaxError::new(places[index], error))
            }
            result if is_sound => blame(end, result),
            _ => Ok(()),
        }
    }

    /// Reads the operand of `directive`. `None` if it is for the source's own target alone.
    fn descriptor_setting(
        &mut self,
        statement: &mut Statement,
        (at, directive): (usize, &[u8]),
        kernel: &[u8],
        earlier: &[DescriptorSetting],
    ) -> Result<Option<DescriptorSetting>> {
        if earlier.iter().any(|setting| setting.field().directive.as_bytes() == directive) {
            return Err(SyntaxError::new(at, ".amdhsa_ directives cannot be repeated"));
        }
        let value = self.expression(statement)?;
        let known = FIELDS.iter().find(|field| field.directive.as_bytes() == directive);
        let setting = match (self.emitter.descriptor_setting(directive, value), known) {
            (Ok(setting), _) => setting,
            (Err(error), Some(field)) if self.plan.is_retargeted => {
                return blame(at, self.translate_setting(field, value).ok_or(error));
            }
            (Err(error), _) => {
                let names = FIELDS.iter().map(|field| field.directive.as_bytes());
                return Err(SyntaxError::new(at, error)
                    .with_help(suggest(directive, names).filter(|_| known.is_none())));
            }
        };
        if setting.field().role == Role::Wave32 {
            let lanes = if self.emitter.constant(value) == Some(1) { 32 } else { 64 };
            self.wave_size_differs |= lanes != self.emitter.config().isa.wave_size();
            self.wave_sizes.insert(kernel.into(), lanes);
        }
        Ok(Some(setting))
    }

    /// What a setting for another processor comes to on this one, if it can do without the field or
    /// has it under another name.
    fn translate_setting(&self, field: &Field, value: Expr) -> Option<Option<DescriptorSetting>> {
        let processor = self.emitter.config().target.processor;
        let is_unused = self.emitter.constant(value) == Some(field.default.into());
        if field.bits.is_none() || is_unused && field.role != Role::Wave32 {
            return Some(None);
        }
        let is_renamed = |other: &&Field| {
            other.bits == field.bits && other.directive.contains("private_segment")
        };
        self.emitter
            .descriptor_setting(Field::all(processor).find(is_renamed)?.directive, value)
            .ok()
            .map(Some)
    }

    pub(super) fn metadata(&mut self, statement: &mut Statement) -> Result {
        self.require_os(statement, |os| os == Os::Hsa)?;
        let mut document = document(statement, ".end_amdgpu_metadata")?;
        if let (true, Value::Map(entries)) = (self.plan.is_retargeted, &mut document) {
            for (_, target) in
                entries.iter_mut().filter(|entry| entry.0.as_str() == Some("amdhsa.target"))
            {
                *target = self.emitter.config().target_name().into();
            }
        }
        statement.check(self.emitter.metadata(&document))
    }

    pub(super) fn pal_metadata(&mut self, statement: &mut Statement) -> Result {
        document(statement, ".end_amdgpu_pal_metadata")
            .map(|document| self.emitter.pal_metadata(document))
    }

    pub(super) fn pal_registers(&mut self, statement: &mut Statement) -> Result {
        self.require_os(statement, |os| os == Os::Pal)?;
        self.list(statement, |this, statement| {
            let register = this.absolute(statement)?;
            let bits = this
                .optional_absolute(statement)?
                .ok_or_else(|| statement.error("expected an even number of values"))?;
            this.emitter.pal_register(register as u32, bits as u32);
            Ok(())
        })
    }

    /// Refuses what only code object version 2 has under HSA.
    fn require_legacy(&mut self, statement: &Statement) -> Result {
        self.require_target(statement.start)?;
        if self.emitter.config().triple.os == Os::Hsa { Err(version_2(statement)) } else { Ok(()) }
    }

    pub(super) fn legacy_kernel(&mut self, statement: &mut Statement) -> Result {
        self.require_legacy(statement)?;
        self.symbol(statement).map(|kernel| self.emitter.set_type(kernel, SymbolType::LegacyKernel))
    }

    pub(super) fn legacy_header(&mut self, statement: &mut Statement) -> Result {
        const END: &str = ".end_amd_kernel_code_t";
        self.require_legacy(statement)?;
        let mut header = self.emitter.legacy_header();
        loop {
            let (at, name) = next_in_block(&mut statement.cursor, END)?;
            if name == END.as_bytes() {
                return statement.check(self.emitter.write_legacy_header(&header));
            }
            statement.cursor.expect(b'=')?;
            let value = self.expression(statement)?;
            blame(at, header.set(name, value))?;
        }
    }
}
