//! The debug information of one device image.

use std::sync::Arc;

use gcnkit_container::{Place, spirv};
use gcnkit_debuginfo::frame::Program;
use gcnkit_debuginfo::info::{Abbreviations, Dwarf};
use gcnkit_debuginfo::{Reader, SectionId, Sections};
use gcnkit_driver::Format;
use gcnkit_object::CodeObject;
use serde::Serialize;

use super::Extent;
use crate::image::Contents;
use crate::{DebugFormat, Fault, ImageInfo, Subject};

/// A row of `ls`, and more about its debug information.
#[derive(Debug, Serialize)]
pub struct ImageAudit {
    /// What it is.
    #[serde(flatten)]
    pub info: ImageInfo,
    /// How much is described.
    pub level: Extent,
    /// The bytes that describe it, before any compression of the image; unknown for bitcode.
    pub debug_size: Option<u64>,
    #[serde(skip)]
    pub(super) place: Arc<Place>,
    /// Whether there is anything for debug information to describe.
    #[serde(skip)]
    pub(super) has_code: bool,
    /// The functions that a debugger can't unwind from.
    #[serde(skip)]
    pub(super) without_cfi: usize,
    /// The triple of bitcode, and the formats that it asks its back end for.
    #[serde(skip)]
    pub(super) request: Option<(String, Format)>,
}

impl ImageAudit {
    pub(super) fn of(subject: &mut Subject<'_>) -> Result<Self, Fault> {
        let contents = subject.contents()?;
        let info = subject.describe(&contents)?;
        let has_debug_info = info.debug != DebugFormat::None;
        let mut audit = Self {
            level: Extent::None,
            debug_size: Some(0),
            place: subject.image.place.clone(),
            has_code: info
                .kernels
                .map_or(matches!(contents, Contents::Bitcode(_)), |count| count > 0),
            without_cfi: 0,
            request: None,
            info,
        };
        match contents {
            Contents::Object(object) if has_debug_info => audit.read_dwarf(&object)?,
            Contents::Spirv(spirv::Summary { has_variables, debug_size, .. }) if has_debug_info => {
                (audit.level, audit.debug_size) = (Extent::of(has_variables), Some(debug_size));
            }
            Contents::Bitcode(module) if has_debug_info => {
                (audit.level, audit.debug_size) = (Extent::of(module.has_variables), None);
                let dwarf = module.asks_for_dwarf || !module.asks_for_codeview;
                audit.request = Some((module.triple, Format::new(dwarf, module.asks_for_codeview)));
            }
            _ => {}
        }
        Ok(audit)
    }

    fn read_dwarf(&mut self, object: &CodeObject<'_>) -> Result<(), Fault> {
        let sections = Sections::new(object);
        self.level = extent(sections.reader(SectionId::Abbrev)?)?;
        let debug = object.sections().filter(|section| is_debug_section(section.name));
        self.debug_size =
            Some(debug.map(|section| section.file_size()).fold(0, u64::saturating_add));
        let dwarf = Dwarf::new(&sections);
        let program = Program::new(&dwarf, 0);
        // A kernel has no caller, so an entry with no rules does for it.
        let lacks_cfi = |function: &&gcnkit_debuginfo::frame::Function<'_>| match function.fde {
            Some(fde) => {
                function.descriptor.is_none() && !function.name.is_empty() && !fde.has_rules()
            }
            None => true,
        };
        self.without_cfi = program.functions().iter().filter(lacks_cfi).count();
        Ok(())
    }
}

pub(super) fn is_debug_section(name: &[u8]) -> bool {
    name.starts_with(b".debug") || name.starts_with(b".zdebug")
}

/// What DWARF describes shows in the kinds of entries that it has abbreviations for.
pub(super) fn extent(mut abbreviations: Reader<'_>) -> Result<Extent, gcnkit_debuginfo::Error> {
    let mut extent = Extent::Lines;
    while !abbreviations.is_empty() {
        for declared in Abbreviations::read(&mut abbreviations)?.declared() {
            let has = |name| declared.attributes.iter().any(|attribute| attribute.name == name);
            if has(gimli::DW_AT_type) || has(gimli::DW_AT_prototyped) {
                return Ok(Extent::Full);
            }
            if has(gimli::DW_AT_dwo_name) || has(gimli::DW_AT_GNU_dwo_name) {
                extent = Extent::Unknown;
            }
        }
    }
    Ok(extent)
}
