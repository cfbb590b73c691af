//! Names that are mangled in Microsoft's way, as `llvm-symbolizer` spells them.

use std::ops::Range;

use undname::Flags;

/// Compilers replace a longer name by its hash. The bound also keeps the recursion shallow.
const LONGEST_NAME: usize = 4096;

/// The name and parameters, with no return type, access or calling convention.
pub(super) fn demangle(name: &str) -> Option<String> {
    if !name.starts_with('?') || name.len() > LONGEST_NAME {
        return None;
    }
    let brief = Flags::NO_ACCESS_SPECIFIER
        | Flags::NO_MEMBER_TYPE
        | Flags::NO_CALLING_CONVENTION
        | Flags::NO_RETURN_TYPE;
    let mut short = undname::demangle(name, brief).ok()?;
    // Those flags also cut pointers to functions, and the function that a lambda is local to.
    let has_pointer = short.contains("*)(");
    let whole = (has_pointer || short.contains("'::`"))
        .then(|| undname::demangle(name, Flags::empty()).ok());
    let Some(whole) = whole.flatten() else { return Some(short) };
    let whole = after_convention(&whole);
    if let (true, Some(whole)) = (has_pointer, whole) {
        return Some(whole.to_owned());
    }
    let whole = whole.unwrap_or_default();
    let (cut, full) = (quotations(&short), quotations(whole));
    if cut.len() == full.len() {
        cut.into_iter()
            .zip(full)
            .rev()
            .for_each(|(cut, full)| short.replace_range(cut, &whole[full]));
    }
    Some(short)
}

/// The offset of each byte, and how many of these brackets are open after it.
fn depths(text: &str, opening: &[u8], closing: &[u8]) -> impl Iterator<Item = (usize, i32)> {
    let step = |depth: &mut i32, byte| {
        *depth += i32::from(opening.contains(&byte)) - i32::from(closing.contains(&byte));
        Some(*depth)
    };
    text.bytes().scan(0, step).enumerate()
}

/// What follows the return type and calling convention of a function.
fn after_convention(signature: &str) -> Option<&str> {
    let mut outermost = depths(signature, b"<(`", b">)'").filter(|&(_, depth)| depth == 0);
    outermost.find_map(|(at, _)| signature.get(at..)?.strip_prefix("__cdecl "))
}

/// The outermost parts between a backtick and an apostrophe.
fn quotations(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), None);
    for (at, depth) in depths(text, b"`", b"'") {
        if depth > 0 {
            start.get_or_insert(at);
        } else {
            found.extend(start.take().map(|start| start..at));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::demangle;

    /// The spellings are `llvm-symbolizer`'s.
    #[test]
    fn nested_functions_keep_their_types() {
        assert_eq!(demangle("?area@Box@@QEBAHXZ").unwrap(), "Box::area(void) const");
        assert_eq!(demangle("?each@@YAXP6AHH@Z@Z").unwrap(), "each(int (__cdecl *)(int))");
        assert_eq!(
            demangle("??R<lambda_1>@?0??m@S@@UEAAHU?$F@$$A6AXH@Z@@@Z@QEBA?A?<auto>@@H@Z").unwrap(),
            "`public: virtual int __cdecl S::m(struct F<void __cdecl(int)>)'::`1'::<lambda_1>::operator()(int) const"
        );
        assert_eq!(demangle("_Z1fv"), None);
    }

    #[test]
    fn a_name_that_doubles_at_each_level_is_refused() {
        let nested =
            |depth| format!("?f@@YAX{}H{}@Z", "V?$a@".repeat(depth), "V1@@@".repeat(depth));
        let name = |depth| nested(depth).replacen("HV1@", "H", 1);
        assert_eq!(demangle(&name(2)).unwrap(), "f(class a<class a<int>, class a<int>>)");
        assert_eq!(demangle(&name(60)), None);
    }
}
