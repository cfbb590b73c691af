//! Spells types as C++ does: `int (*const)[3]`.
//!
//! A declarator wraps its base type on both sides, so each type is written in two passes: what
//! stands left of the name that isn't there, from the inside out, then what stands right of it.

use crate::constants::tag_name;
use crate::info::{Attribute, Die};
use gcnkit_output::Text;
use gimli::DwTag;

/// Past these limits, which only a cycle of types reaches, `...` stands for the rest.
const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 20_000;

/// Whose way of writing types to follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// As C++ declares them.
    Whole,
    /// As LLVM 22's tools do, which stop at an array's bounds (`void (*[32]`) and leave out
    /// bounds of a signed form, and the type under `restrict` or `_Atomic`.
    Llvm,
}

/// Appends the qualified name of the type `entry`, where `None` is `void`.
pub fn append_type_name(out: &mut Vec<u8>, entry: Option<Die>, spelling: Spelling) {
    Speller { out, spelling, after_word: true, depth: 0, steps: 0 }.whole(entry);
}

struct Speller<'o> {
    out: &'o mut Vec<u8>,
    spelling: Spelling,
    /// Whether a space must come before a `*`.
    after_word: bool,
    depth: usize,
    steps: usize,
}

/// A type without its `const` and `volatile`.
#[derive(Clone, Copy)]
struct Qualified<'a> {
    bare: Option<Die<'a>>,
    constant: bool,
    volatile: bool,
}

impl<'a> Qualified<'a> {
    fn of(entry: Option<Die<'a>>) -> Self {
        let mut split = Self { bare: entry, constant: false, volatile: false };
        while let Some(entry) = split.bare {
            match entry.tag() {
                gimli::DW_TAG_const_type if !split.constant => split.constant = true,
                gimli::DW_TAG_volatile_type if !split.volatile => split.volatile = true,
                _ => break,
            }
            split.bare = inner(entry);
        }
        split
    }

    fn words(self) -> &'static str {
        ["", "const", "volatile", "const volatile"]
            [usize::from(self.constant) + 2 * usize::from(self.volatile)]
    }
}

fn inner(entry: Die) -> Option<Die> {
    entry.reference(gimli::DW_AT_type).map(Die::definition)
}

fn tag_of(entry: Option<Die>) -> DwTag {
    entry.map_or(gimli::DW_TAG_null, Die::tag)
}

/// Whether a pointer to this type needs parentheses.
fn binds_tighter(pointee: Option<Die>) -> bool {
    matches!(
        tag_of(Qualified::of(pointee).bare),
        gimli::DW_TAG_array_type | gimli::DW_TAG_subroutine_type
    )
}

fn pointer_sign(tag: DwTag) -> Option<&'static str> {
    match tag {
        gimli::DW_TAG_pointer_type => Some("*"),
        gimli::DW_TAG_reference_type => Some("&"),
        gimli::DW_TAG_rvalue_reference_type => Some("&&"),
        gimli::DW_TAG_ptr_to_member_type => Some("::*"),
        _ => None,
    }
}

/// Kinds of type whose names belong to a scope.
const SCOPED: [DwTag; 6] = [
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_union_type,
    gimli::DW_TAG_enumeration_type,
    gimli::DW_TAG_typedef,
    gimli::DW_TAG_namespace,
];

/// How a template argument of an integer type is written: the cast before it, the suffix after.
const LITERALS: [(&str, &str, &str); 8] = [
    ("int", "", ""),
    ("long", "", "L"),
    ("long long", "", "LL"),
    ("unsigned int", "", "U"),
    ("unsigned long", "", "UL"),
    ("unsigned long long", "", "ULL"),
    ("short", "(short)", ""),
    ("unsigned short", "(unsigned short)", ""),
];

impl Speller<'_> {
    fn nested(&mut self, spell: impl FnOnce(&mut Self)) {
        self.steps += 1;
        if self.depth < MAX_DEPTH && self.steps < MAX_STEPS {
            self.depth += 1;
            spell(self);
            self.depth -= 1;
        } else if !self.out.ends_with(b"...") {
            self.out.text("...");
        }
    }

    fn whole(&mut self, entry: Option<Die>) {
        self.left(entry);
        self.right(entry, false);
    }

    fn left(&mut self, entry: Option<Die>) {
        self.after_word = true;
        let Some(entry) = entry else {
            self.out.text("void");
            return;
        };
        self.nested(|this| match entry.tag() {
            gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type => this.qualified_left(entry),
            gimli::DW_TAG_array_type => this.left(inner(entry)),
            gimli::DW_TAG_restrict_type if this.spelling == Spelling::Whole => {
                this.left(inner(entry));
                this.end_word();
                this.out.text("__restrict");
                this.after_word = true;
            }
            gimli::DW_TAG_atomic_type if this.spelling == Spelling::Whole => {
                this.out.text("_Atomic(");
                this.whole(inner(entry));
                this.out.text(")");
            }
            gimli::DW_TAG_subroutine_type => {
                this.left(inner(entry));
                this.end_word();
            }
            tag => match pointer_sign(tag) {
                Some(sign) => this.pointer_left(entry, sign),
                None => this.named(entry),
            },
        });
    }

    fn end_word(&mut self) {
        self.out.spaces(std::mem::take(&mut self.after_word).into());
    }

    fn pointer_left(&mut self, pointer: Die, sign: &str) {
        self.left(inner(pointer));
        self.end_word();
        if binds_tighter(inner(pointer)) {
            self.out.text("(");
        }
        if pointer.tag() == gimli::DW_TAG_ptr_to_member_type {
            self.whole(pointer.reference(gimli::DW_AT_containing_type).map(Die::definition));
        }
        self.out.text(sign);
        self.after_word = false;
    }

    fn qualified_left(&mut self, entry: Die) {
        let qualified = Qualified::of(Some(entry));
        let element = |array: &Option<_>| {
            array.filter(|a: &Die| a.tag() == gimli::DW_TAG_array_type).map(inner)
        };
        let innermost = std::iter::successors(Some(qualified.bare), element).take(MAX_DEPTH).last();
        if tag_of(qualified.bare) == gimli::DW_TAG_subroutine_type {
            self.left(qualified.bare);
        } else if matches!(
            tag_of(innermost.flatten()),
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_ptr_to_member_type
        ) {
            self.left(qualified.bare);
            self.out.text(qualified.words());
            self.after_word = true;
        } else {
            self.out.text(qualified.words()).text(" ");
            self.left(qualified.bare);
        }
    }

    fn named(&mut self, entry: Die) {
        if SCOPED.contains(&entry.tag())
            && let Some(scope) = entry.parent().filter(|scope| scope.parent().is_some())
            && !matches!(scope.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_lexical_block)
        {
            self.nested(|this| this.named(scope.definition()));
            self.out.text("::");
        }
        match (entry.string(gimli::DW_AT_name), entry.tag()) {
            (None, gimli::DW_TAG_namespace) => _ = self.out.text("(anonymous namespace)"),
            (None, tag) => {
                let kind =
                    tag_name(tag).and_then(|name| name["DW_TAG_".len()..].strip_suffix("_type"));
                match self.spelling {
                    Spelling::Whole => {
                        self.out.text("(anonymous ").text(kind.unwrap_or("type")).text(")")
                    }
                    Spelling::Llvm => {
                        self.out.text(kind.unwrap_or_default()).spaces(kind.is_some().into())
                    }
                };
            }
            (Some(b"decltype(nullptr)"), _) => _ = self.out.text("std::nullptr_t"),
            (Some(name), _) => {
                // `-gsimple-template-names=mangled` writes `_STN|name|<arguments>`.
                let simple =
                    name.strip_prefix(b"_STN|").and_then(|rest| rest.split(|&c| c == b'|').next());
                let name = simple.unwrap_or(name);
                self.out.text(name);
                if !name.ends_with(b">") && entry.tag() != gimli::DW_TAG_namespace {
                    self.template_arguments(entry);
                }
            }
        }
        self.after_word = true;
    }

    fn template_arguments(&mut self, entry: Die) {
        let mut count = 0;
        let mut is_template = false;
        for child in entry.children() {
            if child.tag() == gimli::DW_TAG_GNU_template_parameter_pack {
                is_template = true;
                child
                    .children()
                    .for_each(|parameter| self.template_argument(parameter, &mut count));
            } else {
                self.template_argument(child, &mut count);
            }
        }
        if count > 0 {
            let closes_another = self.out.ends_with(b">");
            self.out.spaces(closes_another.into()).text(">");
        } else if is_template {
            self.out.text("<>");
        }
    }

    fn template_argument(&mut self, parameter: Die, count: &mut usize) {
        let spell: fn(&mut Self, Die) = match parameter.tag() {
            gimli::DW_TAG_template_type_parameter => |this, parameter| this.whole(inner(parameter)),
            gimli::DW_TAG_template_value_parameter => Self::template_value,
            gimli::DW_TAG_GNU_template_template_param => |this, parameter| {
                this.out.text(parameter.string(gimli::DW_AT_GNU_template_name).unwrap_or_default());
            },
            _ => return,
        };
        self.out.text(if *count == 0 { "<" } else { ", " });
        *count += 1;
        spell(self, parameter);
    }

    fn template_value(&mut self, parameter: Die) {
        let aliased =
            |entry: &Die| matches!(entry.tag(), gimli::DW_TAG_typedef | gimli::DW_TAG_const_type);
        let mut types =
            std::iter::successors(inner(parameter), |&entry| inner(entry)).take(MAX_DEPTH);
        let kind = types.find(|entry| !aliased(entry));
        let Some((kind, constant)) = kind.zip(parameter.attribute(gimli::DW_AT_const_value)) else {
            return;
        };
        let (Some(signed), unsigned) = (constant.signed(), constant.unsigned()) else { return };
        let name = kind
            .string(gimli::DW_AT_name)
            .and_then(|name| str::from_utf8(name).ok())
            .unwrap_or_default();
        if kind.tag() == gimli::DW_TAG_enumeration_type {
            self.out.text("(");
            self.whole(Some(kind));
            self.out.text(")").decimal(signed);
        } else if let Some((_, cast, suffix)) = LITERALS.iter().find(|row| row.0 == name) {
            let value =
                unsigned.filter(|_| name.starts_with("unsigned")).map_or(signed.into(), i128::from);
            self.out.text(cast).decimal(value).text(suffix);
        } else if name == "bool" {
            self.out.text(if signed == 0 { "false" } else { "true" });
        } else if name.ends_with("char") {
            self.character(name, signed as u8);
        }
    }

    fn character(&mut self, kind: &str, byte: u8) {
        if kind != "char" {
            self.out.text("(").text(kind).text(")");
        }
        match byte {
            7..=13 => self.out.text("'\\").text([b"abtnvfr"[usize::from(byte) - 7]]),
            b'"' => self.out.text("'\""),
            _ => self.out.text("'").text(byte.escape_ascii().to_string()),
        }
        .text("'");
    }

    /// `is_method`: the first parameter of a function type is the object.
    fn right(&mut self, entry: Option<Die>, is_method: bool) {
        let qualified = Qualified::of(entry);
        let Some(entry) = qualified.bare else { return };
        self.nested(|this| match entry.tag() {
            gimli::DW_TAG_subroutine_type => this.function_right(entry, qualified, is_method),
            gimli::DW_TAG_array_type => {
                let subranges =
                    entry.children().filter(|child| child.tag() == gimli::DW_TAG_subrange_type);
                subranges.for_each(|subrange| this.bounds(subrange));
                if this.spelling == Spelling::Whole {
                    this.right(inner(entry), false);
                }
            }
            gimli::DW_TAG_restrict_type if this.spelling == Spelling::Whole => {
                this.right(inner(entry), false)
            }
            tag if pointer_sign(tag).is_some() => {
                if binds_tighter(inner(entry)) {
                    this.out.text(")");
                }
                this.right(inner(entry), tag == gimli::DW_TAG_ptr_to_member_type);
            }
            _ => {}
        });
    }

    fn function_right<'a>(
        &mut self,
        function: Die<'a>,
        mut qualified: Qualified<'a>,
        is_method: bool,
    ) {
        let mut parameters = function.children().peekable();
        if let Some(object) =
            parameters.next_if(|first| is_method && first.has(gimli::DW_AT_artificial))
        {
            qualified = Qualified::of(inner(object).and_then(inner));
        }
        self.out.text("(");
        for (index, parameter) in parameters.enumerate() {
            self.out.text(if index == 0 { "" } else { ", " });
            match parameter.tag() {
                gimli::DW_TAG_unspecified_parameters => _ = self.out.text("..."),
                _ => self.whole(inner(parameter)),
            }
        }
        self.out.text(")").spaces((!qualified.words().is_empty()).into()).text(qualified.words());
        for (name, sign) in [(gimli::DW_AT_reference, " &"), (gimli::DW_AT_rvalue_reference, " &&")]
        {
            if function.has(name) {
                self.out.text(sign);
            }
        }
        self.right(inner(function), false);
    }

    /// `[count]`, or `[[first, end)]` if the first index is not the language's usual one.
    fn bounds(&mut self, subrange: Die) {
        let language =
            subrange.unit().top(gimli::DW_AT_language).and_then(|language| language.unsigned());
        let usual =
            language.and_then(|language| gimli::DwLang(language as u16).default_lower_bound());
        let usual = usual.map(|bound| bound as u64);
        let is_shown = |bound: &Attribute| {
            self.spelling == Spelling::Whole || bound.form != gimli::DW_FORM_sdata
        };
        let bound = |name| subrange.attribute(name).filter(is_shown)?.unsigned();
        let lower = bound(gimli::DW_AT_lower_bound).filter(|&lower| Some(lower) != usual);
        let count = bound(gimli::DW_AT_count);
        let end = bound(gimli::DW_AT_upper_bound).map(|upper| upper.wrapping_add(1));
        let out = self.out.text("[");
        match (lower, usual) {
            (None, _) if count.or(end).is_none() => out,
            (None, Some(usual)) => {
                out.decimal(count.or(end.map(|end| end.wrapping_sub(usual))).unwrap_or(0))
            }
            (Some(lower), _) => match count.map(|count| lower.wrapping_add(count)).or(end) {
                Some(end) => out.format(format_args!("[{lower}, {end})")),
                None => out.format(format_args!("[{lower}, ?)")),
            },
            (None, None) => match count {
                Some(count) => out.format(format_args!("[?, ? + {count})")),
                None => out.format(format_args!("[?, {})", end.unwrap_or(0))),
            },
        }
        .text("]");
    }
}
