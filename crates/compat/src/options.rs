//! Command lines as LLVM's tools read them: long options with one dash or two, clusters of short
//! ones, and response files. A tool's options are a table, from which its help is made too.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::tool::Stop;
use crate::usage::{Flag, Takes, Usage};

const MAX_RESPONSE_DEPTH: usize = 8;

/// One option, which the tool knows as `key`.
pub(crate) struct Opt<K> {
    key: K,
    flag: Flag,
}

impl<K> Opt<K> {
    pub const fn flag(key: K, names: &'static str, help: &'static str) -> Self {
        Self { key, flag: Flag { names, takes: Takes::Nothing, help } }
    }

    pub const fn value(
        key: K,
        names: &'static str,
        value: &'static str,
        help: &'static str,
    ) -> Self {
        Self { key, flag: Flag { names, takes: Takes::Value(value), help } }
    }

    pub const fn optional(
        key: K,
        names: &'static str,
        value: &'static str,
        help: &'static str,
    ) -> Self {
        Self { key, flag: Flag { names, takes: Takes::OptionalValue(value), help } }
    }
}

/// One option as it was given.
pub(crate) struct Given<K> {
    pub key: K,
    /// The name that was used, without dashes.
    pub name: &'static str,
    pub value: Option<String>,
}

impl<K> Given<K> {
    /// Its value; empty if it has none.
    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    /// Its value as a C literal: hexadecimal, binary, octal or decimal.
    pub fn number(&self) -> Result<u64, Stop> {
        let text = self.text().to_ascii_lowercase();
        let prefixes = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)];
        let prefixed = prefixes
            .into_iter()
            .find_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix)));
        let (digits, radix) = prefixed.filter(|_| text != "0").unwrap_or((&text, 10));
        u64::from_str_radix(digits, radix).map_err(|_| self.invalid("a number"))
    }

    /// The meaning of its value, which must be one of `choices`, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Stop> {
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(self.text()));
        found.map(|&(_, choice)| choice).ok_or_else(|| {
            let names = choices.iter().map(|&(name, _)| name).filter(|name| !name.is_empty());
            self.invalid(&names.collect::<Vec<_>>().join(" or "))
        })
    }

    /// The error for a value that isn't what was `expected`.
    pub fn invalid(&self, expected: &str) -> Stop {
        Stop::fatal(format_args!("--{} takes {expected}, not `{}`", self.name, self.text()))
    }
}

/// One word or option of a command line.
pub(crate) enum Argument<K> {
    Option(Given<K>),
    /// A file name or an address; `-` too.
    Positional(PathBuf),
}

/// Reads `words` against `options`, in order. `usage` is the first line of the help, such as
/// `readelf [OPTIONS] FILE…`. `--help` and `--version` are answered unless `options` has them.
pub(crate) fn parse<K: Copy>(
    usage: &str,
    options: &[Opt<K>],
    words: &[OsString],
) -> Result<Vec<Argument<K>>, Stop> {
    let mut expanded = Vec::new();
    expand(words, 0, &mut expanded)?;
    let mut parser = Parser { usage, options, words: expanded.into_iter(), parsed: Vec::new() };
    while let Some(word) = parser.words.next() {
        match word.to_string_lossy().as_ref() {
            "--" => parser
                .parsed
                .extend(parser.words.by_ref().map(|word| Argument::Positional(word.into()))),
            text if text.len() > 1 && text.starts_with('-') => parser.option(text)?,
            _ => parser.parsed.push(Argument::Positional(word.into())),
        }
    }
    Ok(parser.parsed)
}

/// Replaces each `@FILE` with the words in that file.
fn expand(words: &[OsString], depth: usize, out: &mut Vec<OsString>) -> Result<(), Stop> {
    for word in words {
        let Some(path) = word
            .to_str()
            .and_then(|word| word.strip_prefix('@'))
            .filter(|path| Path::new(path).exists())
        else {
            out.push(word.clone());
            continue;
        };
        let failed =
            |why: &dyn std::fmt::Display| Stop::fatal(format_args!("response file {path}: {why}"));
        if depth == MAX_RESPONSE_DEPTH {
            return Err(failed(&format_args!("nested more than {MAX_RESPONSE_DEPTH} deep")));
        }
        let bytes = std::fs::read(path).map_err(|why| failed(&why))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
        let inner = shlex::split(&text).ok_or_else(|| failed(&"a quote isn't closed"))?;
        expand(&inner.into_iter().map(OsString::from).collect::<Vec<_>>(), depth + 1, out)?;
    }
    Ok(())
}

struct Parser<'a, K> {
    usage: &'a str,
    options: &'a [Opt<K>],
    words: std::vec::IntoIter<OsString>,
    parsed: Vec<Argument<K>>,
}

impl<'a, K: Copy> Parser<'a, K> {
    fn find(&self, name: &str) -> Option<(&'a Opt<K>, &'static str)> {
        self.options
            .iter()
            .find_map(|option| Some((option, option.flag.names().find(|known| *known == name)?)))
    }

    fn option(&mut self, word: &str) -> Result<(), Stop> {
        let is_long = word.starts_with("--");
        let bare = &word[if is_long { 2 } else { 1 }..];
        let (name, value) =
            bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)));
        if let Some((option, name)) = self.find(name) {
            return self.take(option, name, value);
        }
        match name {
            "help" | "h" => return Err(Stop::Help(self.help())),
            "version" => return Err(Stop::Version),
            _ => {}
        }
        let unknown = || {
            Stop::fatal(format_args!(
                "the option `{word}` is unknown or not implemented; see --help"
            ))
        };
        if is_long {
            return Err(unknown());
        }
        for (index, letter) in bare.char_indices() {
            let (letter, rest) = bare[index..].split_at(letter.len_utf8());
            let (option, name) = self.find(letter).ok_or_else(unknown)?;
            if let Takes::Value(_) = option.flag.takes {
                return self.take(option, name, Some(rest).filter(|rest| !rest.is_empty()));
            }
            self.take(option, name, None)?;
        }
        Ok(())
    }

    fn take(
        &mut self,
        option: &Opt<K>,
        name: &'static str,
        value: Option<&str>,
    ) -> Result<(), Stop> {
        let misused = |why| Stop::fatal(format_args!("{} {why}", option.flag));
        let value = match (option.flag.takes, value) {
            (Takes::Nothing, Some(_)) => return Err(misused("takes no value")),
            (Takes::Value(_), None) => {
                let word = self.words.next().ok_or_else(|| misused("needs a value"))?;
                Some(word.into_string().map_err(|_| misused("needs a value in UTF-8"))?)
            }
            (_, value) => value.map(str::to_owned),
        };
        self.parsed.push(Argument::Option(Given { key: option.key, name, value }));
        Ok(())
    }

    fn help(&self) -> Usage {
        let flags = self.options.iter().map(|option| option.flag).collect();
        Usage { synopsis: format!("gcnkit {}", self.usage), flags }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPTIONS: &[Opt<char>] = &[
        Opt::flag('a', "a all", ""),
        Opt::flag('w', "W", ""),
        Opt::value('x', "x hex-dump", "SECTION", ""),
        Opt::optional('f', "functions", "KIND", ""),
    ];

    fn read(line: &str) -> Result<String, String> {
        let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let show = |argument: &Argument<char>| match argument {
            Argument::Option(given) => format!("{}:{}", given.key, given.text()),
            Argument::Positional(path) => path.display().to_string(),
        };
        match parse("test", OPTIONS, &words) {
            Ok(parsed) => Ok(parsed.iter().map(show).collect::<Vec<_>>().join(" ")),
            Err(stop) => Err(format!("{stop:?}")),
        }
    }

    #[test]
    fn every_spelling_is_read() {
        assert_eq!(
            read("-all -aWx.text --hex-dump b -x=c -").unwrap(),
            "a: a: w: x:.text x:b x:c -"
        );
        assert_eq!(read("--functions f -functions=short -- -a").unwrap(), "f: f f:short -a");
    }

    #[test]
    fn unknown_options_are_refused_by_name() {
        assert!(read("-aZ").unwrap_err().contains("`-aZ` is unknown or not implemented"));
        assert!(read("-x").unwrap_err().contains("needs a value"));
    }
}
