//! Asks the assembler what each operand of an instruction may be.

use super::layout::{Layout, Use};
use super::oracle::{Dialogue, Printed, Verdict};
use super::spec::formats::Slot;
use super::spec::{matches, stem};
use super::sweep::Found;
use super::syntax::{self, Line, Register};

/// What the questions need to know of the processor.
#[derive(Clone, Copy)]
pub struct Context {
    pub wave_dwords: u32,
    pub has_null: bool,
    pub has_lds_direct: bool,
    pub aligns_tuples: bool,
}

/// Errors about operands that are each of the right kind, but don't go together.
const CONFLICTS: &str =
    "*{constant bus,unique literal,does not match,dmask,invalid dim,VGPR bank}*";

fn fits(verdict: &Verdict) -> bool {
    verdict.as_ref().err().is_none_or(|message| matches(CONFLICTS, message))
}

/// Completes a layout. Also returns a line that assembles to it, if there is one.
pub fn probe<'f>(
    layout: &Layout<'f>,
    context: Context,
    dialogue: &mut Dialogue,
) -> Option<(Layout<'f>, Option<Line>)> {
    let mut layout = layout.clone();
    let format = layout.found.format;
    let spread = layout.found.line.spread();
    let repair = find_repair(&layout, &spread, dialogue)?;
    let repaired = |line: Line| match &repair {
        Some(Some((index, text))) => line.with_operand(*index, text),
        _ => line,
    };
    let mut base = repaired(spread.clone());
    let flags = statement_flags(&layout, &base, dialogue)?;
    if lacks_e64(&layout) && !flags.iter().any(|flag| flag == "suffix=e32") {
        // Without it a shorter encoding of the same name would answer.
        base.mnemonic += "_e64";
    }
    let render = |line: &Line| line.render(format);
    let varied = layout.variations.iter().map(|(_, line)| render(&repaired(line.spread())));
    let varied = dialogue.ask_all(varied);
    let modifiers = modifier_flags(&layout, &base, dialogue);
    let mut complete = true;
    for (index, operand) in layout.operands.iter_mut().enumerate() {
        let try_with = |text: &str| render(&base.with_operand(index, text));
        let original = &spread.operands[index];
        let mut questions =
            Questions { dialogue, try_with: &try_with, found: &layout.found, context, open: false };
        match operand.slot.kind {
            "Register" => questions.register(operand, original, format.name),
            "Literal" => questions.literal(operand),
            "Hex" if !questions.fits("-1") => operand.flags.push("unsigned".into()),
            "ImageData" | "ImageAddress" => questions.image(operand, original, format.name),
            "RayAddress" => operand.flags.push(ray_groups(original)),
            _ => {}
        }
        complete &= !questions.open;
    }
    let refused = layout.variations.iter().zip(varied?).filter(|(_, verdict)| !fits(verdict));
    layout.refused = refused.map(|((bit, _), _)| 1 << bit).sum();
    (layout.flags, layout.modifiers) = (flags, modifiers?);
    if repair.is_none() {
        (layout.refused, layout.flags) = (0, vec!["unassembled".into()]);
    }
    complete.then(|| (layout, repair.is_some().then_some(base)))
}

/// An operand to put in place of the one at an index, if any has to be.
type Repair = Option<(usize, String)>;

/// The disassembler takes any register in a source; the assembler may need another kind.
fn find_repair(layout: &Layout, line: &Line, dialogue: &mut Dialogue) -> Option<Option<Repair>> {
    let format = layout.found.format;
    if fits(&dialogue.ask(line.render(format))?) {
        return Some(Some(None));
    }
    let mut repairs = Vec::new();
    for (index, text) in line.operands.iter().enumerate() {
        if let Some(register) = Register::find(text) {
            let texts = [register.with('s', 0).name(), "m0".into(), "null".into(), "0".into()];
            repairs.extend(texts.map(|text| (index, text)));
        }
    }
    let lines = repairs.iter().map(|(index, text)| line.with_operand(*index, text).render(format));
    let verdicts = dialogue.ask_all(lines)?;
    Some(repairs.into_iter().zip(verdicts).find(|(_, v)| fits(v)).map(|(repair, _)| Some(repair)))
}

fn lacks_e64(layout: &Layout) -> bool {
    let Found { format, line, .. } = &layout.found;
    format.attributes.get("suffix") == Some("e64") && stem(&line.mnemonic) == line.mnemonic
}

/// Whether `vcc` may be left out, and whether an unsuffixed mnemonic takes its format's suffix.
fn statement_flags(layout: &Layout, base: &Line, dialogue: &mut Dialogue) -> Option<Vec<String>> {
    let format = layout.found.format;
    let mut trials = Vec::new();
    if layout.operands.iter().any(|operand| operand.slot.kind == "Vcc") {
        let mut short = base.clone();
        short.operands.retain(|text| !text.starts_with("vcc"));
        trials.push(("optional-vcc", short, true));
    }
    if lacks_e64(layout) {
        let suffixed = Line { mnemonic: format!("{}_e64", base.mnemonic), ..base.clone() };
        trials.push(("suffix=e32", suffixed, false));
    }
    let verdicts = dialogue.ask_all(trials.iter().map(|(_, line, _)| line.render(format)))?;
    let holding = trials.iter().zip(verdicts).filter(|(trial, v)| v.is_ok() == trial.2);
    Some(holding.map(|(trial, _)| trial.0.into()).collect())
}

/// The modifiers, with the elements that each list refuses and the flags that change nothing.
fn modifier_flags<'f>(
    layout: &Layout<'f>,
    base: &Line,
    dialogue: &mut Dialogue,
) -> Option<Vec<Use<'f>>> {
    let format = layout.found.format;
    let mut ask = |slot: &Slot, text: String| {
        let mut line = base.clone();
        line.modifiers.retain(|own| syntax::name(own) != slot.name());
        let is_earlier = |own: &String| {
            let mut earlier =
                layout.modifiers.iter().filter(|m| format.place_of(m.slot) < format.place_of(slot));
            earlier.any(|earlier| syntax::is_named(earlier.slot, syntax::name(own)))
        };
        line.modifiers.insert(line.modifiers.partition_point(is_earlier), text);
        dialogue.ask(line.render(format)).map(|verdict| verdict.is_ok())
    };
    let (mut modifiers, mut complete) = (layout.modifiers.clone(), true);
    for list in modifiers.iter_mut().filter(|modifier| modifier.slot.kind == "Array") {
        let mut refused = 0;
        for element in 0..4 {
            let bits =
                [0, 1, 2, 3].map(|place| u8::from((place == element) != list.has("inverted")));
            let answer = ask(list.slot, format!("{}:{bits:?}", list.slot.name()));
            complete &= answer.is_some();
            refused |= u8::from(answer == Some(false)) << element;
        }
        let spare = refused & !list.elements;
        list.flags.extend((spare != 0).then(|| format!("refuses={spare:#x}")));
    }
    for slot in format.slots.iter().filter(|slot| slot.kind == "Flag") {
        let is_policy = slot.attributes.has("cache");
        let is_new = modifiers.iter().all(|own| own.slot.name() != slot.name());
        if is_new && (is_policy || slot.id == "a16.ray") {
            let answer = ask(slot, format!("{}{}", if is_policy { "" } else { "no" }, slot.name()));
            complete &= answer.is_some();
            let flags = Vec::from_iter(is_policy.then(|| "ignored".into()));
            modifiers.extend((answer == Some(true)).then(|| Use {
                mask: 0,
                flags,
                ..Use::new(slot)
            }));
        }
    }
    modifiers.sort_by_key(|modifier| format.place_of(modifier.slot));
    complete.then_some(modifiers)
}

/// The sizes of the groups of registers in a ray's address.
fn ray_groups(text: &str) -> String {
    let groups = text.trim_start_matches('[').split(", ").filter_map(Register::find);
    let sizes: Vec<String> = groups.map(|group| group.count.to_string()).collect();
    format!("groups={}", sizes.join("/"))
}

/// Tries texts in the place of one operand. Until `open` stays false, the answers are void.
struct Questions<'a> {
    dialogue: &'a mut Dialogue,
    try_with: &'a dyn Fn(&str) -> String,
    found: &'a Found<'a>,
    context: Context,
    open: bool,
}

impl Questions<'_> {
    fn ask(&mut self, text: &str) -> Verdict {
        let verdict = self.dialogue.ask((self.try_with)(text));
        self.open |= verdict.is_none();
        let Found { format, word, .. } = self.found;
        let is_other =
            |read: &Printed| (read.word() ^ word) & (format.mask | format.opcode.mask()) != 0;
        verdict
            .filter(|verdict| !verdict.as_ref().is_ok_and(is_other))
            .unwrap_or(Err(String::new()))
    }

    fn fits(&mut self, text: &str) -> bool {
        let verdict = self.ask(text);
        // On gfx1250 a scalar source of a packed f32 operation is refused for its `op_sel_hi`.
        fits(&verdict) || verdict.is_err_and(|error| error.contains("invalid op_sel"))
    }

    /// Whether `bits` assembles to the same as the inline constant `constant`.
    fn means(&mut self, bits: &str, constant: &str) -> bool {
        let (first, second) = (self.ask(bits), self.ask(constant));
        matches!((first, second), (Ok(first), Ok(second)) if first.bytes == second.bytes)
    }

    fn register(&mut self, operand: &mut Use, text: &str, format: &str) {
        let Some(register) = Register::find(text) else { return };
        let width = operand.slot.field.bits().count();
        let is_vector = operand.slot.attributes.has("vector");
        let suffix = if operand.has("half") { ".l" } else { "" };
        let file = if register.file == 'a' { 'a' } else { 'v' };
        let vector = |first| register.with(file, first).name() + suffix;
        let first = if register.is_vector() { register.first } else { 8 };
        let mut class = String::new();
        if is_vector
            || width == 9 && format.starts_with(['v', 'm', 'w']) && self.fits(&vector(first))
        {
            class.push(file);
            let is_short =
                matches("vop{1,2,c}*", format) && register.count == 1 && suffix.is_empty();
            if is_short && self.context.has_null && !self.fits(&vector(200)) {
                operand.flags.push("low".into());
            }
            if register.count > 1 && self.context.aligns_tuples && self.fits(&vector(first + 1)) {
                operand.flags.push("unaligned".into());
            }
        }
        if !is_vector || operand.has("scalar") {
            class += &self.scalar(operand, register, format);
        }
        let is_mask = class == "s"
            && register.count == self.context.wave_dwords
            && format.starts_with(if register.count == 2 { "vop" } else { "vopd" });
        if is_mask {
            operand.flags.insert(0, "mask".into());
        } else if register.count > 1 {
            class += &register.count.to_string();
        }
        operand.class = class;
    }

    /// The letters for scalar registers, inline constants and literals.
    fn scalar(&mut self, operand: &mut Use, register: Register, format: &str) -> String {
        let takes_sgprs = self.fits(&register.with('s', 0).name());
        let is_source =
            operand.slot.field.bits().count() >= 8 && !operand.slot.attributes.has("write");
        let specials = [
            ("m0", "m0", register.count == 1),
            ("exec", if register.count == 1 { "exec_lo" } else { "exec" }, register.count <= 2),
            ("null", "null", self.context.has_null),
            ("status", "src_scc", is_source && register.count <= 2),
        ];
        for (name, text, _) in specials.into_iter().filter(|special| special.2) {
            match (takes_sgprs, self.fits(text)) {
                (true, false) => operand.flags.push(format!("no-{name}")),
                (false, true) => operand.flags.push(name.into()),
                _ => {}
            }
        }
        if takes_sgprs && register.count == 1 && operand.slot.id == "saddr" && !self.fits("exec_hi")
        {
            operand.flags.push("no-exec-hi".into());
        }
        let mut letters = String::from(if takes_sgprs { "s" } else { "" });
        if !is_source {
            return letters;
        }
        if self.context.has_lds_direct && format.starts_with("vop") && self.fits("src_lds_direct") {
            operand.flags.push("lds".into());
        }
        if self.fits("1") {
            let takes_literal = self.fits("0x1234");
            letters += if takes_literal { "il" } else { "i" };
            let kind = self.value_type(operand, takes_literal);
            operand.flags.insert(0, kind.into());
            if takes_literal && self.fits("symbol") {
                operand.flags.push("symbol".into());
            }
            if !operand.has("neg") && self.fits("neg(1.0)") {
                operand.flags.push("fold".into());
            }
        }
        letters
    }

    /// Tells types apart by which bit patterns count as inline constants.
    fn value_type(&mut self, operand: &Use, takes_literal: bool) -> &'static str {
        let ones = ["0x3c00", "0x3f80", "0x3f800000", "0x3ff0000000000000"];
        let is_pair = self.ask("0x3c003c00").is_ok_and(|read| read.text.contains("1.0"));
        let [f16, bf16, b32, b64] = ones.map(|bits| self.means(bits, "1.0"));
        let is_narrow = self.means("0xffff", "-1");
        match () {
            _ if operand.with_constant.contains("0x3118") && !f16 => "i16",
            _ if is_pair && !is_narrow => "f16_pair",
            _ if f16 => ["f16x2", "f16"][usize::from(is_narrow)],
            _ if bf16 => ["bf16x2", "bf16"][usize::from(is_narrow)],
            _ if b32 => "b32",
            _ if b64 && takes_literal => ["i64", "f64"][usize::from(self.fits("1.5"))],
            _ if b64 => ["i64", "f64"][usize::from(operand.has("neg"))],
            _ if operand.with_constant.contains("0.15915494309189532") => "f64",
            _ => "b32",
        }
    }

    fn literal(&mut self, operand: &mut Use) {
        let text = self.ask("1.5").map(|printed| printed.text).unwrap_or_default();
        let types = [("0x3e00", "f16"), ("0x3ff80000", "f64")];
        let found = types.iter().find(|(bits, _)| text.contains(bits));
        operand.flags.push(found.map_or("b32", |(_, kind)| kind).into());
    }

    /// Which numbers of registers an image's data or address may have, in a row or in a list.
    fn image(&mut self, operand: &mut Use, text: &str, format: &str) {
        let run = |count| Register { file: 'v', first: 0, count }.name();
        let is_address = operand.slot.kind == "ImageAddress";
        let counts =
            (1..=if is_address { 16 } else { 5 }).filter(|count| !(13..16).contains(count));
        let sizes: u32 = counts.filter(|&n| self.fits(&run(n))).map(|n| 1 << (n - 1)).sum();
        operand.class = format!("v{}", Register::find(text).map_or(1, |register| register.count));
        operand.flags.push(format!("sizes={sizes:#x}"));
        if is_address && self.context.has_null {
            // From gfx11 the last of a list's few places holds all the addresses that remain.
            let places = match format {
                "vsample" => 4,
                _ if self.context.has_lds_direct => 13,
                _ => 5,
            };
            let list = |count: u32| {
                let singles = count.min(places) - 1;
                format!("[{}{}]", "v0, ".repeat(singles as usize), run(count - singles))
            };
            let lists: u32 = (2..=13).filter(|&n| self.fits(&list(n))).map(|n| 1 << (n - 1)).sum();
            operand.flags.push(format!("lists={lists:#x}"));
        }
    }
}
