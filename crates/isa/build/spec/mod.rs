//! Readers for the hand-kept tables, shared by the build script and `cargo xtask isa`.
//! The tables are part of the source, so a mistake in one is a panic that quotes it.

pub mod formats;
pub mod models;

/// The lines of a table without comments and blank lines.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
}

/// A decimal or `0x` number.
pub fn number(text: &str) -> u64 {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed.unwrap_or_else(|_| panic!("not a number: {text}"))
}

/// Matches a shell pattern with `*` and `{a,b}`; a leading `!` negates it.
pub fn matches(pattern: &str, text: &str) -> bool {
    if let Some(rest) = pattern.strip_prefix('!') {
        return !matches(rest, text);
    }
    let Some(at) = pattern.find(['*', '{']) else { return pattern == text };
    let Some(text) = text.strip_prefix(&pattern[..at]) else { return false };
    if let Some(rest) = pattern[at..].strip_prefix('*') {
        return (0..=text.len()).any(|skip| matches(rest, &text[skip..]));
    }
    let (choices, rest) = pattern[at + 1..].split_once('}').expect("a closing brace");
    choices.split(',').any(|choice| matches(&format!("{choice}{rest}"), text))
}

/// A mnemonic without its encoding suffix.
pub fn stem(mnemonic: &str) -> &str {
    let suffixes = ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"];
    suffixes.iter().find_map(|suffix| mnemonic.strip_suffix(suffix)).unwrap_or(mnemonic)
}
