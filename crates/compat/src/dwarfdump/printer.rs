//! The buffer that text goes to, and the plan that spreads a large object's text over cores.

use super::options::Options;
use super::verify::Tally;
use gcnkit_debuginfo::info::Die;
use gcnkit_debuginfo::{AddressRange, Error, Result, Sections};
use gcnkit_output::Text;
use gimli::Format;
use rustc_hash::FxHashMap;

/// How much detail entries and values get.
#[derive(Debug, Clone, Copy, Default)]
pub struct Style {
    pub verbose: bool,
    pub show_form: bool,
    /// Leaves out offsets and addresses, so that two dumps can be compared.
    pub diff: bool,
    /// Gives registers as numbers, as `readelf` does.
    pub numbers_registers: bool,
}

/// Text, and the errors met while making it.
pub struct Page {
    pub text: Vec<u8>,
    pub errors: Vec<Error>,
    pub tally: Tally,
    pub found_nothing: bool,
}

/// Makes the text of one object, on one thread.
pub struct Printer<'a> {
    pub out: Vec<u8>,
    pub errors: Vec<Error>,
    pub tally: Tally,
    /// Whether `--lookup` missed, which shows only in the exit status.
    pub found_nothing: bool,
    pub style: Style,
    pub options: &'a Options,
    pub sections: &'a Sections<'a>,
    pub type_names: FxHashMap<Die<'a>, Box<[u8]>>,
}

impl<'a> Printer<'a> {
    pub fn new(options: &'a Options, sections: &'a Sections<'a>, out: Vec<u8>) -> Self {
        let (errors, tally, found_nothing, type_names) = Default::default();
        Self {
            out,
            errors,
            tally,
            found_nothing,
            style: options.style,
            options,
            sections,
            type_names,
        }
    }

    /// Hands over what was printed so far, and goes on in `spare`.
    pub fn turn_page(&mut self, spare: Vec<u8>) -> Page {
        Page {
            text: std::mem::replace(&mut self.out, spare),
            errors: std::mem::take(&mut self.errors),
            tally: std::mem::take(&mut self.tally),
            found_nothing: self.found_nothing,
        }
    }

    /// The page that `job` prints.
    pub fn run(&mut self, job: Job<'a>, spare: Vec<u8>) -> Page {
        job(self);
        self.turn_page(spare)
    }

    /// Keeps the error of `result`, to report it after the text.
    pub fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    /// `[start, end)`, and in verbose text the section.
    pub fn range(&mut self, range: AddressRange, address_size: u8) {
        self.out.range(range.start, range.end, address_size);
        self.section_name(range.section);
    }

    /// In verbose text, the name of the section that an address is in.
    pub fn section_name(&mut self, index: Option<u32>) {
        if let Some(index) = index.filter(|_| self.style.verbose)
            && let Some((name, is_unique)) = self.sections.name_of(index)
        {
            self.out.text(" \"").text(name).text("\"");
            if !is_unique {
                self.out.text(" [").decimal(index).text("]");
            }
        }
    }
}

pub type Job<'a> = Box<dyn FnOnce(&mut Printer<'a>) + Send + 'a>;

/// Takes the pieces of a dump in order, to print each at once or to keep it for any thread.
pub enum Plan<'a, 'p> {
    Now(&'p mut Printer<'a>),
    Later(&'p mut Vec<Job<'a>>),
}

impl<'a> Plan<'a, '_> {
    /// A piece that can fail.
    pub fn add(&mut self, piece: impl FnOnce(&mut Printer<'a>) -> Result<()> + Send + 'a) {
        self.print(move |printer| {
            let result = piece(printer);
            printer.note(result);
        });
    }

    pub fn print(&mut self, job: impl FnOnce(&mut Printer<'a>) + Send + 'a) {
        match self {
            Self::Now(printer) => job(printer),
            Self::Later(jobs) => jobs.push(Box::new(job)),
        }
    }

    pub fn text(&mut self, text: impl AsRef<[u8]> + Send + 'a) {
        self.print(move |printer| _ = printer.out.text(text));
    }

    /// Keeps the error of `result`, to report it at this place in the text.
    pub fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(move |_| Err(error))).ok()
    }

    /// Prints all `items`, in jobs of `per_job`. An item's error doesn't stop the others.
    pub fn each<T>(
        &mut self,
        mut items: impl Iterator<Item = T> + Clone + Send + 'a,
        per_job: usize,
        print: impl Fn(&mut Printer<'a>, T) -> Result<()> + Copy + Send + 'a,
    ) {
        let per_job = if matches!(self, Self::Now(_)) { usize::MAX } else { per_job };
        loop {
            let batch = items.clone().take(per_job);
            self.add(move |printer| {
                for item in batch {
                    let result = print(printer, item);
                    printer.note(result);
                }
                Ok(())
            });
            if per_job == usize::MAX || items.nth(per_job - 1).is_none() {
                return;
            }
        }
    }
}

/// The ways in which this tool writes numbers and strings.
pub trait DumpText: Text {
    /// `0x` and at least `digits` digits.
    #[inline]
    fn prefixed(&mut self, value: u64, digits: usize) -> &mut Self {
        self.text("0x").hex(value, digits)
    }

    /// A number as wide as a field of `size` bytes.
    #[inline]
    fn sized(&mut self, value: u64, size: u8) -> &mut Self {
        self.prefixed(value, 2 * usize::from(size))
    }

    /// An offset or length, as wide as `format` has them.
    fn word(&mut self, value: u64, format: Format) -> &mut Self {
        self.sized(value, format.word_size())
    }

    fn format_name(&mut self, format: Format) -> &mut Self {
        self.text(if format == Format::Dwarf64 { "DWARF64" } else { "DWARF32" })
    }

    /// The fields with which most headers begin.
    fn header_start(&mut self, length: u64, format: Format, version: u16) -> &mut Self {
        self.text("length = ").word(length, format).text(", format = ").format_name(format);
        self.text(", version = ").sized(version.into(), 2)
    }

    fn address_sizes(&mut self, address: u8, segment: u8) -> &mut Self {
        self.text(", addr_size = ")
            .sized(address.into(), 1)
            .text(", seg_size = ")
            .sized(segment.into(), 1)
    }

    #[inline]
    fn range(&mut self, start: u64, end: u64, size: u8) -> &mut Self {
        self.text("[").sized(start, size).text(", ").sized(end, size).text(")")
    }

    /// A number with its sign, even if that is `+`.
    fn signed(&mut self, value: i64) -> &mut Self {
        self.text(if value < 0 { "" } else { "+" }).decimal(value)
    }

    /// The name of a constant, or else its kind and number.
    #[inline]
    fn constant(&mut self, name: Option<&str>, kind: &str, number: u16) -> &mut Self {
        match name {
            Some(name) => self.text(name),
            None => self.text("DW_").text(kind).text("_unknown_").hex(number.into(), 1),
        }
    }

    /// A string in quotes, with C's escapes.
    fn quoted(&mut self, text: &[u8]) -> &mut Self {
        let needs_escape =
            |byte: u8| (byte.wrapping_sub(b' ') > b'~' - b' ') | (byte == b'"') | (byte == b'\\');
        self.text("\"");
        // With no early exit, this test is vectorised.
        if !text.iter().fold(false, |found, &byte| found | needs_escape(byte)) {
            return self.text(text).text("\"");
        }
        for &byte in text {
            match byte {
                b'"' | b'\\' => self.text([b'\\', byte]),
                b'\t' => self.text("\\t"),
                b'\n' => self.text("\\n"),
                _ if needs_escape(byte) => self.format(format_args!("\\{byte:03o}")),
                _ => self.text([byte]),
            };
        }
        self.text("\"")
    }
}

impl DumpText for Vec<u8> {}
