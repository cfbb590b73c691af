//! The sections that can be dumped: their order, their flags, and what prints each.

use super::options::Options;
use super::printer::Plan;
use super::{frame, indices, line, lists, names, tables, units};
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_debuginfo::{Result, Section, SectionId};
use gcnkit_object::CodeObject;
use gcnkit_output::Text;
use std::path::Path;

/// One section to dump, and all that printing it may need.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub id: SectionId,
    /// Only what starts here is wanted.
    pub offset: Option<u64>,
    pub dwarf: &'a Dwarf<'a>,
    pub options: &'a Options,
    /// The file on disk.
    pub path: &'a Path,
}

impl<'a> Part<'a> {
    pub fn section(&self) -> Result<Section<'a>> {
        self.dwarf.sections().get(self.id)
    }

    /// The size of an address, for the sections that don't state it.
    pub fn address_size(&self) -> u8 {
        self.dwarf.units().next().map_or(8, |unit| unit.header().encoding.address_size)
    }
}

type Planner = for<'a> fn(&mut Plan<'a, '_>, Part<'a>) -> Result<()>;

pub struct Row {
    pub id: SectionId,
    /// The spellings of the option that asks for it.
    pub flag: &'static str,
    pub takes_offset: bool,
    plan: Planner,
}

macro_rules! rows {
    ($($flag:literal $takes_offset:literal $plan:path: $($id:ident)+;)*) => {
        &[$($(Row { id: SectionId::$id, flag: $flag, takes_offset: $takes_offset, plan: $plan }),+),*]
    };
}

/// In the order in which they are printed.
pub const SECTIONS: &[Row] = rows! {
    "debug-abbrev"          false tables::abbreviations:  Abbrev AbbrevDwo;
    "debug-info"            true  units::plan:            Info InfoDwo;
    "debug-types"           true  units::plan:            Types TypesDwo;
    "debug-loc"             true  lists::plan_loc:        Loc;
    "debug-loclists"        true  lists::plan_loclists:   Loclists LoclistsDwo;
    "debug-loc"             true  lists::plan_loc:        LocDwo;
    "debug-frame eh-frame"  true  frame::plan:            Frame EhFrame;
    "debug-macro"           false tables::macros:         Macro MacroDwo Macinfo MacinfoDwo;
    "debug-aranges"         false tables::address_ranges: Aranges;
    "debug-line"            true  line::plan:             Line LineDwo;
    "debug-cu-index"        false indices::package:       CuIndex;
    "debug-tu-index"        false indices::package:       TuIndex;
    "debug-str"             false tables::strings:        Str StrDwo;
    "debug-line-str"        false tables::strings:        LineStr;
    "debug-addr"            false tables::addresses:      Addr;
    "debug-ranges"          false lists::plan_ranges:     Ranges;
    "debug-rnglists"        false lists::plan_rnglists:   Rnglists RnglistsDwo;
    "debug-pubnames"        false tables::public_names:   Pubnames;
    "debug-pubtypes"        false tables::public_names:   Pubtypes;
    "debug-gnu-pubnames"    false tables::public_names:   GnuPubnames;
    "debug-gnu-pubtypes"    false tables::public_names:   GnuPubtypes;
    "debug-str-offsets"     false tables::string_offsets: StrOffsets StrOffsetsDwo;
    "gdb-index"             false indices::gdb:           GdbIndex;
    "apple-names"           false names::plan_apple:      AppleNames;
    "apple-types"           false names::plan_apple:      AppleTypes;
    "apple-namespaces"      false names::plan_apple:      AppleNamespaces;
    "apple-objc"            false names::plan_apple:      AppleObjc;
    "debug-names"           false names::plan:            Names;
};

/// Dumps the sections that the options ask for.
pub fn plan<'a>(
    plan: &mut Plan<'a, '_>,
    dwarf: &'a Dwarf<'a>,
    options: &'a Options,
    path: &'a Path,
) {
    let is_split_file =
        path.extension().is_some_and(|extension| extension == "dwo" || extension == "dwp");
    for &Row { id, plan: plan_section, .. } in SECTIONS {
        let Some(offset) = options.request(id) else { continue };
        // A section that was asked for by name gets its title even if it is absent.
        let is_always_titled =
            !id.is_split() || matches!(id, SectionId::MacroDwo | SectionId::MacinfoDwo);
        if dwarf.sections().has(id)
            || options.sections.is_some() && !is_split_file && is_always_titled
        {
            plan.print(move |printer| {
                _ = printer.out.text("\n").text(id.name()).text(" contents:\n")
            });
            let planned = plan_section(plan, Part { id, offset, dwarf, options, path });
            plan.note(planned);
        }
    }
}

/// The table of `--show-section-sizes`.
pub fn sizes(out: &mut Vec<u8>, object: &CodeObject, name: &str) {
    let mut sizes: Vec<(&[u8], u64)> = Vec::new();
    let is_debug = |name: &[u8]| {
        name.starts_with(b".debug") || name.starts_with(b".zdebug") || name == b".gdb_index"
    };
    let mut places = rustc_hash::FxHashMap::default();
    for section in object.sections().filter(|section| is_debug(section.name)) {
        let place = *places.entry(section.name).or_insert_with(|| {
            sizes.push((section.name, 0));
            sizes.len() - 1
        });
        sizes[place].1 = sizes[place].1.saturating_add(section.size);
    }
    let total = sizes.iter().fold(0u64, |total, row| total.saturating_add(row.1));
    let share = |size: u64| 100.0 * size as f64 / object.data().len() as f64;
    let name_width = sizes.iter().map(|row| row.0.len()).fold("SECTION".len(), usize::max);
    let size_width =
        sizes.iter().map(|row| row.1.to_string().len()).fold("SIZE (b)".len(), usize::max);
    let rule = "-".repeat(52);
    out.format(format_args!("{rule}\nfile: {name}\n{rule}\n"));
    out.left("SECTION", name_width + 2).right("SIZE (b)", size_width);
    out.format(format_args!("\n{:-<name_width$}  {:-<size_width$}\n", "", ""));
    for (name, size) in sizes {
        out.left(name, name_width + 2)
            .decimal_right(size, size_width)
            .format(format_args!(" ({:.2}%)\n", share(size)));
    }
    out.format(format_args!("\n Total Size: {total}  ({:.2}%)\n", share(total)));
    out.format(format_args!(" Total File Size: {}\n{rule}\n", object.data().len()));
}
