//! Builds a kernel descriptor from `.amdhsa_*` settings, whose values may not be known yet.

use gcnkit_object::RelocationKind;
use gcnkit_object::descriptor::{Bits, ENTRY_OFFSET, FIELDS, Field, Role, SGPR_UNIT, SIZE, Word};
use gcnkit_target::Setting;

use crate::expr::{Binary, Function, Unary};
use crate::{Binding, Emitter, Error, Expr, LateError, Symbol, SymbolType, Visibility};

/// A field of a kernel descriptor, with its value.
#[derive(Clone, Copy, Debug)]
pub struct DescriptorSetting {
    field: &'static Field,
    value: Expr,
}

impl DescriptorSetting {
    /// The field that it sets.
    pub fn field(&self) -> &'static Field {
        self.field
    }
}

/// A value that must turn out to fit its field.
pub(crate) struct LateField {
    value: Expr,
    field: &'static Field,
    origin: u32,
}

const ADDRESSABLE_SGPRS: i64 = 102;
const PRELOAD_LENGTH: &str = ".amdhsa_user_sgpr_kernarg_preload_length";

fn problem(setting: Option<usize>, problem: impl ToString) -> Error {
    Error::Descriptor { setting, problem: problem.to_string() }
}

struct Builder<'a> {
    emitter: &'a mut Emitter,
    settings: &'a [DescriptorSetting],
    /// In the order of [`Word::ALL`].
    words: [Expr; Word::ALL.len()],
}

impl Builder<'_> {
    fn word(&mut self, word: Word) -> &mut Expr {
        &mut self.words[Word::ALL.iter().position(|&other| other == word).unwrap_or(0)]
    }

    /// The index of the setting with this role.
    fn position(&self, role: Role) -> Option<usize> {
        self.settings.iter().position(|setting| setting.field.role == role)
    }

    fn field(&self, role: Role) -> Option<&'static Field> {
        Field::all(self.emitter.config.target.processor).find(|field| field.role == role)
    }

    /// What the field with this role was set to, or its default.
    fn value(&self, role: Role) -> Expr {
        let default =
            || self.field(role).map_or(1, |field| self.emitter.descriptor_default(field)).into();
        self.position(role).map_or_else(default, |index| self.settings[index].value)
    }

    /// What the directive was set to, if that is a number; else 0.
    fn number(&self, directive: &str) -> i64 {
        let setting = self.settings.iter().find(|setting| setting.field.directive == directive);
        setting.and_then(|setting| self.emitter.constant(setting.value)).unwrap_or(0)
    }

    fn store(&mut self, field: &'static Field, value: Expr) -> Result<(), Error> {
        let Some(bits) = field.bits else { return Ok(()) };
        match self.emitter.constant(value) {
            Some(number) if !holds(bits, number) => {
                return Err(problem(
                    self.position(field.role),
                    format_args!("{} is out of range", field.directive),
                ));
            }
            None => self.emitter.late_fields.push(LateField {
                value,
                field,
                origin: self.emitter.origin,
            }),
            Some(_) => {}
        }
        let old = *self.word(bits.word);
        let emitter = &mut *self.emitter;
        let others = emitter.unary(Unary::Not, i64::from(bits.mask()).into())?;
        let kept = emitter.binary(Binary::And, old, others)?;
        let shifted = emitter.binary(Binary::ShiftLeft, value, i64::from(bits.shift).into())?;
        let new =
            if bits.width == 32 { value } else { emitter.binary(Binary::Or, kept, shifted)? };
        *self.word(bits.word) = self.emitter.folded(new);
        Ok(())
    }

    fn store_role(&mut self, role: Role, value: Expr) -> Result<(), Error> {
        self.field(role).map_or(Ok(()), |field| self.store(field, value))
    }

    /// How many blocks of `unit` hold `count` registers, less one.
    fn blocks(&mut self, count: Expr, unit: u32) -> Result<Expr, Error> {
        let unit = i64::from(unit).into();
        let count = self.emitter.call(Function::Max, &[count, 1.into()])?;
        let rounded = self.emitter.call(Function::AlignTo, &[count, unit])?;
        let blocks = self.emitter.binary(Binary::Divide, rounded, unit)?;
        self.emitter.binary(Binary::Subtract, blocks, 1.into())
    }

    fn build(&mut self) -> Result<(), Error> {
        let is_stored = |field: &Field| {
            !matches!(
                field.role,
                Role::NextFreeVgpr | Role::NextFreeSgpr | Role::AccumOffset | Role::UserSgprCount
            )
        };
        for field in
            Field::all(self.emitter.config.target.processor).filter(|field| is_stored(field))
        {
            self.store(field, self.emitter.descriptor_default(field).into())?;
        }
        // The order shows in text. It is that of the settings, but LLVM stores the barriers last.
        let mut stored: Vec<_> =
            self.settings.iter().filter(|setting| is_stored(setting.field)).collect();
        stored.sort_by_key(|setting| setting.field.directive == ".amdhsa_named_barrier_count");
        for setting in stored {
            self.store(setting.field, setting.value)?;
        }
        self.require(Role::NextFreeVgpr)?;
        self.require(Role::NextFreeSgpr)?;
        let user_sgprs = self.user_sgprs()?;
        self.store_registers()?;
        self.store_role(Role::UserSgprCount, user_sgprs.into())?;
        self.check_preload()?;
        self.store_accum_offset()?;
        self.check_shared_vgprs()
    }

    fn require(&self, role: Role) -> Result<(), Error> {
        match self.field(role).filter(|_| self.position(role).is_none()) {
            Some(field) => {
                Err(problem(None, format_args!("{} directive is required", field.directive)))
            }
            None => Ok(()),
        }
    }

    fn user_sgprs(&self) -> Result<i64, Error> {
        let implied = self.settings.iter().map(|setting| match setting.field.role {
            Role::UserSgprs(each) => i64::from(each) * self.number(setting.field.directive),
            _ => 0,
        });
        let implied = implied.sum();
        match self.position(Role::UserSgprCount).map(|_| self.number(".amdhsa_user_sgpr_count")) {
            Some(given) if given < implied => Err(problem(
                None,
                format_args!(
                    ".amdhsa_user_sgpr_count is smaller than the {implied} that the enabled user SGPRs take"
                ),
            )),
            given => Ok(given.unwrap_or(implied)),
        }
    }

    fn wave_size(&self) -> u32 {
        let is_wave32 = self.field(Role::Wave32).is_some()
            && self.emitter.constant(self.value(Role::Wave32)) == Some(1);
        if is_wave32 { 32 } else { 64 }
    }

    fn store_registers(&mut self) -> Result<(), Error> {
        let processor = self.emitter.config.target.processor;
        let file = processor.register_file(self.wave_size());
        let file = file.ok_or_else(|| {
            problem(
                self.position(Role::Wave32),
                format_args!("{processor} has no waves of this size"),
            )
        })?;
        let vgpr_blocks = self.blocks(self.value(Role::NextFreeVgpr), file.descriptor_unit)?;
        let sgprs = if processor.version.major < 10 { self.total_sgprs()? } else { 0.into() };
        let sgpr_blocks = self.blocks(sgprs, SGPR_UNIT)?;
        self.store_role(Role::NextFreeVgpr, vgpr_blocks)?;
        self.store_role(Role::NextFreeSgpr, sgpr_blocks)
    }

    /// The SGPRs that the kernel names, or those into which its arguments are loaded if they are more.
    fn numbered_sgprs(&mut self) -> Result<Expr, Error> {
        let named = self.value(Role::NextFreeSgpr);
        if self.number(PRELOAD_LENGTH) == 0 {
            return Ok(named);
        }
        self.emitter.call(Function::Max, &[named, self.user_sgprs()?.into()])
    }

    /// The numbered SGPRs and the reserved ones.
    fn total_sgprs(&mut self) -> Result<Expr, Error> {
        let numbered = self.numbered_sgprs()?;
        let reserved = [Role::ReserveVcc, Role::ReserveFlatScratch, Role::ReserveXnackMask]
            .map(|role| self.value(role));
        let extra = self.emitter.call(Function::ExtraSgprs, &reserved)?;
        let total = self.emitter.binary(Binary::Add, numbered, extra)?;
        let fixed = self.emitter.config.target.processor.fixed_sgprs.map(i64::from);
        let (counted, most) = fixed.map_or((numbered, ADDRESSABLE_SGPRS), |fixed| (total, fixed));
        if self.emitter.constant(counted).is_some_and(|count| count > most) {
            return Err(problem(
                self.position(Role::NextFreeSgpr),
                format_args!("a kernel can have at most {most} SGPRs"),
            ));
        }
        Ok(if fixed.is_some() { most.into() } else { total })
    }

    fn check_preload(&self) -> Result<(), Error> {
        let [length, offset, size] =
            [PRELOAD_LENGTH, ".amdhsa_user_sgpr_kernarg_preload_offset", ".amdhsa_kernarg_size"]
                .map(|name| self.number(name));
        if length != 0 && size != 0 && 4 * (length + offset) > size {
            return Err(problem(
                None,
                "kernarg preload length + offset is larger than the kernarg segment size",
            ));
        }
        Ok(())
    }

    fn store_accum_offset(&mut self) -> Result<(), Error> {
        self.require(Role::AccumOffset)?;
        let Some(index) = self.position(Role::AccumOffset) else { return Ok(()) };
        let offset = self.settings[index].value;
        if let Some(offset) = self.emitter.constant(offset) {
            if !(4..=256).contains(&offset) || offset % 4 != 0 {
                return Err(problem(
                    None,
                    "accum_offset should be in range [4..256] in increments of 4",
                ));
            }
            if self
                .emitter
                .constant(self.value(Role::NextFreeVgpr))
                .is_some_and(|vgprs| offset - 4 >= vgprs.max(1))
            {
                return Err(problem(None, "accum_offset exceeds total VGPR allocation"));
            }
        }
        let quads = self.emitter.binary(Binary::Divide, offset, 4.into())?;
        let stored = self.emitter.binary(Binary::Subtract, quads, 1.into())?;
        self.store_role(Role::AccumOffset, stored)
    }

    fn check_shared_vgprs(&mut self) -> Result<(), Error> {
        let shared = self.number(".amdhsa_shared_vgpr_count");
        let is_said_wave32 = self.number(".amdhsa_wavefront_size32") == 1;
        if shared != 0 && is_said_wave32 {
            return Err(problem(
                None,
                "shared_vgpr_count directive not valid on wavefront size 32",
            ));
        }
        let rsrc1 = *self.word(Word::Rsrc1);
        if shared != 0
            && self.emitter.constant(rsrc1).is_some_and(|rsrc1| 2 * shared + (rsrc1 & 63) > 63)
        {
            return Err(problem(None, "shared_vgpr_count*2 + the VGPR blocks cannot exceed 63"));
        }
        Ok(())
    }

    /// What text shows for `field`: what was given, or what its bits come to.
    fn shown(&mut self, field: &Field) -> Result<Expr, Error> {
        if field.role == Role::NextFreeSgpr {
            return self.numbered_sgprs().and_then(|sgprs| self.emitter.simplified(sgprs));
        }
        let bits = field.bits.filter(|_| field.role != Role::NextFreeVgpr);
        let Some(bits) = bits else { return self.emitter.simplified(self.value(field.role)) };
        let mut value = *self.word(bits.word);
        let emitter = &mut *self.emitter;
        if bits.width < 32 {
            value = emitter.binary(Binary::And, value, i64::from(bits.mask()).into())?;
            value = emitter.binary(Binary::ShiftRight, value, i64::from(bits.shift).into())?;
        }
        if field.role == Role::AccumOffset {
            value = emitter.binary(Binary::Add, value, 1.into())?;
            value = emitter.binary(Binary::Multiply, value, 4.into())?;
        }
        emitter.simplified(value)
    }

    fn print(&mut self, kernel: Symbol) -> Result<(), Error> {
        let (processor, version) =
            (self.emitter.config.target.processor, self.emitter.config.code_object_version);
        let is_shown = |field: &&Field| match field.role {
            Role::ReserveXnackMask => processor.has_xnack && version < 6,
            _ => field.directive != ".amdhsa_uses_dynamic_stack" || version >= 5,
        };
        let lines = Field::all(processor)
            .filter(is_shown)
            .map(|field| Ok((field.directive, self.shown(field)?)));
        let lines = lines.collect::<Result<Vec<_>, Error>>()?;
        if let Some(mut text) = self.emitter.printer() {
            text.text("\t.amdhsa_kernel ").symbol(kernel).end();
            for (directive, value) in lines {
                text.text("\t\t").text(directive).text(" ").expr(value).end();
            }
            text.text("\t.end_amdhsa_kernel").end();
        }
        Ok(())
    }

    fn write(&mut self, kernel: Symbol) -> Result<(), Error> {
        let emitter = &mut *self.emitter;
        let descriptor = emitter.symbol([emitter.symbols.name(kernel), b".kd"].concat());
        emitter.label(descriptor)?;
        let code = emitter.symbols[kernel].clone();
        let entry = &mut emitter.symbols[descriptor];
        entry.binding = code.binding.or((!code.is_defined()).then_some(Binding::Global));
        (entry.visibility, entry.kind) = (code.visibility, SymbolType::Object);
        emitter.set_size(descriptor, (SIZE as i64).into());
        // The linker can work out the distance to the code only if nothing can replace that.
        if code.visibility == Visibility::Default {
            emitter.symbols[kernel].visibility = Visibility::Protected;
        }
        let entry = emitter.binary(
            Binary::Subtract,
            Expr::Symbol(kernel, RelocationKind::REL64.into()),
            descriptor.into(),
        )?;
        let mut values: Vec<_> = Word::ALL
            .iter()
            .zip(self.words)
            .map(|(word, value)| (word.offset(), word.size(), value))
            .collect();
        values.extend([(ENTRY_OFFSET, 8, entry), (SIZE - 4, 4, 0.into())]);
        values.sort_by_key(|value| value.0);
        let mut written = 0;
        for (offset, size, value) in values {
            emitter.bytes(&[0; SIZE][written..offset]);
            emitter.value(value, size as u8)?;
            written = offset + size;
        }
        Ok(())
    }
}

fn holds(bits: Bits, value: i64) -> bool {
    (0..=bits.max().into()).contains(&value)
}

impl Emitter {
    /// Checks one setting for [`Emitter::kernel_descriptor`], such as `.amdhsa_next_free_vgpr` with
    /// 8. Register counts, sizes and modes may be symbols that get their values later.
    pub fn descriptor_setting(
        &self,
        directive: impl AsRef<[u8]>,
        value: impl Into<Expr>,
    ) -> Result<DescriptorSetting, Error> {
        let (directive, value, processor) =
            (directive.as_ref(), value.into(), self.config.target.processor);
        let Some(field) = Field::by_directive(directive, processor) else {
            return Err(
                match FIELDS.iter().find(|field| field.directive.as_bytes() == directive) {
                    Some(field) => problem(
                        None,
                        format_args!("{} is not supported on {processor}", field.directive),
                    ),
                    None => problem(None, "unknown .amdhsa_kernel directive"),
                },
            );
        };
        let is_needed_now = matches!(
            field.role,
            Role::UserSgprs(_) | Role::UserSgprCount | Role::Wave32 | Role::ReserveXnackMask
        ) || matches!(
            field.directive,
            ".amdhsa_shared_vgpr_count" | ".amdhsa_user_sgpr_kernarg_preload_offset"
        );
        let is_in_range = |number: i64| match (field.role, field.bits) {
            (Role::ReserveVcc | Role::ReserveFlatScratch | Role::ReserveXnackMask, _) => {
                (0..=1).contains(&number)
            }
            (Role::NextFreeVgpr | Role::NextFreeSgpr | Role::AccumOffset, _) | (_, None) => {
                number >= 0
            }
            _ if field.directive == PRELOAD_LENGTH => {
                (0..=if processor.version.major >= 12 { 32 } else { 16 }).contains(&number)
            }
            (_, Some(bits)) => holds(bits, number),
        };
        match self.constant(value) {
            None if is_needed_now => {
                Err(problem(None, "directive should have resolvable expression"))
            }
            Some(value) if !is_in_range(value) => {
                Err(Error::OutOfRange { value, place: field.directive.into() })
            }
            Some(number)
                if field.role == Role::ReserveXnackMask
                    && number != self.descriptor_default(field) =>
            {
                Err(problem(None, ".amdhsa_reserve_xnack_mask does not match target id"))
            }
            _ => Ok(DescriptorSetting { field, value }),
        }
    }

    fn descriptor_default(&self, field: &Field) -> i64 {
        match field.role {
            Role::Wave32 => (self.config.isa.wave_size() == 32).into(),
            Role::WorkgroupProcessorMode => (!self.config.cu_mode).into(),
            Role::ThreadGroupSplit => self.config.thread_group_split.into(),
            Role::ReserveXnackMask => {
                matches!(self.config.target.xnack, Setting::Any | Setting::On).into()
            }
            _ => field.default.into(),
        }
    }

    /// Appends the descriptor of `kernel`, as the symbol `NAME.kd`, which gets the kernel's binding.
    /// It belongs in `.rodata`, aligned to 64 bytes. Fields without a setting get their defaults.
    pub fn kernel_descriptor(
        &mut self,
        kernel: Symbol,
        settings: &[DescriptorSetting],
    ) -> Result<(), Error> {
        self.kernels.push(kernel);
        let mut builder =
            Builder { emitter: self, settings, words: [Expr::Constant(0); Word::ALL.len()] };
        builder.build()?;
        if builder.emitter.is_text() { builder.print(kernel) } else { builder.write(kernel) }
    }

    pub(crate) fn check_late_fields(&mut self) {
        for LateField { value, field, origin } in std::mem::take(&mut self.late_fields) {
            let error = match self.absolute(value).zip(field.bits) {
                Some((value, bits)) if holds(bits, value) => continue,
                Some(_) => problem(None, format_args!("{} is out of range", field.directive)),
                // A linker can fill in a whole word.
                None if field.bits.is_some_and(|bits| bits.width == 32) => continue,
                None => problem(
                    None,
                    format_args!("{} depends on a symbol that has no value", field.directive),
                ),
            };
            self.errors.push(LateError { origin, error });
        }
    }
}
