//! Symbol names for people.

use std::cell::RefCell;

use gcnkit_demangle::Demangler;

thread_local! {
    static DEMANGLER: RefCell<Demangler> = RefCell::default();
}

/// Appends `name`, demangled if `demangle` is set and it can be. Returns whether it was.
#[inline]
pub fn write_name(out: &mut Vec<u8>, name: &[u8], demangle: bool) -> bool {
    let is_demangled = demangle
        && DEMANGLER.with_borrow_mut(|demangler| {
            let text = str::from_utf8(name).ok().and_then(|name| demangler.demangle(name));
            text.map(|text| out.extend_from_slice(text.as_bytes())).is_some()
        });
    if !is_demangled {
        out.extend_from_slice(name);
    }
    is_demangled
}
