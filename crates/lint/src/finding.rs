//! What the rules report.

use gcnkit_debuginfo::Sections;
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_object::CodeObject;
use gcnkit_symbolize::{Address, Symbolizer};

use crate::Rule;

/// What came of checking one code object.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The findings in code, by function and address, then those in descriptors.
    pub findings: Vec<Finding>,
    /// How many kernels and functions there were to check.
    pub functions: usize,
    /// Those of them that could not be.
    pub unchecked: Vec<Unchecked>,
    /// Those in which a rule reached a limit.
    pub partly_checked: Vec<Unchecked>,
}

/// A function whose code can't be followed, or not all the way.
#[derive(Clone, Debug)]
pub struct Unchecked {
    /// Its mangled name.
    pub function: String,
    /// The reason.
    pub why: &'static str,
}

/// One fault.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The rule that it breaks.
    pub rule: &'static Rule,
    /// The mangled name of its kernel or function; empty for code with no symbol.
    pub function: String,
    /// Where it goes wrong.
    pub site: Site,
    /// The other instruction that has a part in it, such as the load that wasn't waited for.
    pub cause: Option<Site>,
    /// What is wrong.
    pub message: String,
    /// How to put it right.
    pub fix: String,
}

/// An instruction, or a kernel as a whole.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// Its address or, in a relocatable object, its offset in its section.
    pub address: u64,
    /// In a relocatable object, the index of its section.
    pub section: Option<usize>,
    /// Its text.
    pub instruction: Option<String>,
    /// Where the line table puts it.
    pub line: Option<SourceLine>,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The file, as the compiler or assembler was given it.
    pub file: String,
    /// The line, from 1.
    pub number: u32,
    /// What tells apart runs of code from that line, or 0.
    pub discriminator: u32,
}

/// Gives the sites of `findings` their lines, where `object` has them.
pub(crate) fn add_lines(object: CodeObject<'_>, findings: &mut [Finding]) {
    if findings.is_empty() {
        return;
    }
    let sections = Sections::new(&object);
    let dwarf = Dwarf::new(&sections);
    let symbolizer = Symbolizer::new(object, &dwarf);
    let sites = findings.iter_mut().flat_map(|one| one.cause.iter_mut().chain([&mut one.site]));
    for site in sites {
        let section = site.section.map(|index| index as u32);
        let found = symbolizer.nearest_line(Address { value: site.address, section });
        site.line = found.filter(|line| line.location.line != 0).and_then(|line| {
            let file = String::from_utf8_lossy(&line.location.file?.relative_path).into();
            Some(SourceLine {
                file,
                number: line.location.line,
                discriminator: line.location.discriminator,
            })
        });
    }
}
