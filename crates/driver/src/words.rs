//! From the text of a command line or a response file to words.

use std::fs;
use std::path::Path;

use crate::Error;

/// Response files nest no deeper than this,
const MAX_DEPTH: usize = 32;
/// and those of one command add up to no more than this.
const MAX_BYTES: u64 = 64 << 20;
/// Even an empty one takes time to open.
const COST_OF_A_FILE: u64 = 4096;

/// The two ways to put a space or a quote in a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quoting {
    /// A backslash escapes anything, and both kinds of quotes group.
    Posix,
    /// Only double quotes group, and a backslash is special only before one.
    Windows,
}

impl Quoting {
    /// A quote that isn't closed lasts to the end, as in clang.
    pub fn split(self, text: &str) -> Vec<String> {
        let (mut words, mut rest) = (Vec::new(), text.chars().peekable());
        let (mut word, mut quote) = (None::<String>, None);
        while let Some(next) = rest.next() {
            if quote.is_none() && (next.is_ascii_whitespace() || next == '\0') {
                words.extend(word.take());
                continue;
            }
            let word = word.get_or_insert_default();
            match (next, self) {
                ('\\', Self::Posix) => word.push(rest.next().unwrap_or('\\')),
                ('\\', Self::Windows) => {
                    let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&'\\')).count();
                    let is_before_quote = rest.peek() == Some(&'"');
                    word.push_str(&"\\".repeat(if is_before_quote { count / 2 } else { count }));
                    word.extend(rest.next_if(|_| is_before_quote && count % 2 == 1));
                }
                ('"', Self::Windows) if quote.is_some() && rest.next_if_eq(&'"').is_some() => {
                    word.push('"')
                }
                _ if quote == Some(next) => quote = None,
                ('"', _) | ('\'', Self::Posix) if quote.is_none() => quote = Some(next),
                _ => word.push(next),
            }
        }
        words.extend(word);
        words
    }
}

/// Replaces each `@FILE` by the words in that file.
pub(crate) struct Expander<'a> {
    directory: &'a Path,
    quoting: Quoting,
    bytes_left: u64,
}

impl<'a> Expander<'a> {
    pub fn new(directory: &'a Path, quoting: Quoting) -> Self {
        Self { directory, quoting, bytes_left: MAX_BYTES }
    }

    pub fn expand(
        &mut self,
        word: String,
        depth: usize,
        out: &mut Vec<String>,
    ) -> Result<(), Error> {
        // Linkers take paths such as @rpath/libx.dylib and @loader_path.
        let is_file = |name: &&str| {
            !name.is_empty() && !name.starts_with("rpath/") && !name.contains("_path/")
        };
        let Some(name) = word
            .strip_prefix('@')
            .filter(|name| is_file(name) || self.directory.join(name).is_file())
        else {
            out.push(word);
            return Ok(());
        };
        let text =
            self.read(name, depth).map_err(|why| Error::ResponseFile { path: name.into(), why })?;
        self.quoting.split(&text).into_iter().try_for_each(|word| self.expand(word, depth + 1, out))
    }

    fn read(&mut self, name: &str, depth: usize) -> Result<String, String> {
        if depth == MAX_DEPTH {
            return Err(format!("it includes itself, or is nested more than {MAX_DEPTH} deep"));
        }
        let path = self.directory.join(name);
        let metadata = fs::metadata(&path).map_err(|why| why.to_string())?;
        // What we read from a pipe would be lost to the compiler.
        if !metadata.is_file() {
            return Err("not a regular file".to_owned());
        }
        let left = self.bytes_left.checked_sub(metadata.len().max(COST_OF_A_FILE));
        self.bytes_left = left.ok_or("the command's response files add up to more than 64 MiB")?;
        let bytes = fs::read(path).map_err(|why| why.to_string())?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn posix_quotes_group_and_backslashes_escape() {
        let words = Quoting::Posix.split("a\\ b 'c \"d' \"e\\\"f\"g\r\n#h ''");
        assert_eq!(words, ["a b", "c \"d", "e\"fg", "#h", ""]);
    }

    /// The cases are those of Microsoft's description of how C programs parse their arguments.
    #[test]
    fn windows_backslashes_count_only_before_a_quote() {
        let split = |text| Quoting::Windows.split(text);
        assert_eq!(split(r#"a\\\b d"e f"g h"#), [r"a\\\b", "de fg", "h"]);
        assert_eq!(split(r#"a\\\"b c d"#), [r#"a\"b"#, "c", "d"]);
        assert_eq!(split(r#"a\\\\"b c" d e"#), [r"a\\b c", "d", "e"]);
        assert_eq!(split(r#"a"b"" c d"#), [r#"ab" c d"#]);
    }
}
