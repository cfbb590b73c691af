//! What one image is.

use std::borrow::Cow;

use gcnkit_container::{Format, bitcode, spirv};
use gcnkit_object::CodeObject;
use serde::Serialize;

use crate::{Fault, Subject};

/// The form of an image's debug information.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
#[allow(missing_docs)]
pub enum DebugFormat {
    None,
    Dwarf,
    CodeView,
    SpirvLines,
    SpirvOpenCl,
    SpirvNonSemantic,
}

impl From<DebugFormat> for &str {
    fn from(format: DebugFormat) -> Self {
        ["none", "dwarf", "codeview", "spirv-lines", "spirv-opencl", "spirv-nonsemantic"]
            [format as usize]
    }
}

impl From<spirv::DebugInfo> for DebugFormat {
    fn from(kind: spirv::DebugInfo) -> Self {
        [Self::None, Self::SpirvLines, Self::SpirvOpenCl, Self::SpirvNonSemantic][kind as usize]
    }
}

/// One row of `ls`.
#[derive(Clone, Debug, Serialize)]
pub struct ImageInfo {
    /// The file on disk.
    pub file: String,
    /// The member of an archive or wheel that holds it.
    pub member: Option<String>,
    /// Its number in the file.
    pub index: usize,
    /// `amdgpu-elf`, `spirv`, `bitcode` or `other`.
    pub format: &'static str,
    /// Its target.
    pub target: String,
    /// Its size once inflated.
    pub size: u64,
    /// Its offset in the file as `0x…`, if it lies there uncompressed.
    pub offset: Option<String>,
    /// How many kernels it has; unknown for bitcode and text.
    pub kernels: Option<usize>,
    /// Its debug information.
    pub debug: DebugFormat,
}

/// An image, read as far as listing it needs.
pub(crate) enum Contents<'a> {
    Object(CodeObject<'a>),
    Spirv(spirv::Summary),
    Bitcode(bitcode::Summary),
    Other,
}

impl<'a> Subject<'a> {
    /// Describes the image.
    pub fn info(&self) -> Result<ImageInfo, Fault> {
        self.describe(&self.contents()?)
    }

    pub(crate) fn contents(&self) -> Result<Contents<'a>, Fault> {
        Ok(match self.format()? {
            Format::AmdgpuElf => Contents::Object(CodeObject::parse(self.bytes)?),
            Format::Spirv => Contents::Spirv(spirv::Summary::of(self.bytes)?),
            Format::Bitcode => Contents::Bitcode(bitcode::Summary::of(self.bytes)?),
            Format::Other => Contents::Other,
        })
    }

    pub(crate) fn describe(&self, contents: &Contents<'_>) -> Result<ImageInfo, Fault> {
        let (kernels, debug) = match contents {
            Contents::Object(object) => {
                let mut names = object.sections().filter(|section| section.file_size() > 0);
                let has_dwarf = names.any(|section| is_dwarf(section.name));
                (
                    Some(object.kernel_count()?),
                    if has_dwarf { DebugFormat::Dwarf } else { DebugFormat::None },
                )
            }
            Contents::Spirv(module) => (Some(module.kernels.len()), module.debug.into()),
            Contents::Bitcode(module) if !module.has_debug_info => (None, DebugFormat::None),
            Contents::Bitcode(module) if module.asks_for_codeview && !module.asks_for_dwarf => {
                (None, DebugFormat::CodeView)
            }
            Contents::Bitcode(_) => (None, DebugFormat::Dwarf),
            Contents::Other => (None, DebugFormat::None),
        };
        let image = self.image;
        Ok(ImageInfo {
            file: image.place.file.to_string_lossy().into_owned(),
            member: image.place.member(),
            index: image.index,
            format: Format::of(self.bytes).name(),
            target: image.target.clone(),
            size: image.size,
            offset: image.file_offset.map(|offset| format!("{offset:#x}")),
            kernels,
            debug,
        })
    }

    /// Fails if the image's headers show it to be cut off or corrupt.
    pub fn validate(&self) -> Result<(), Fault> {
        self.code_object().map(drop)
    }

    /// The image as a code object, if it is one.
    pub fn code_object(&self) -> Result<Option<CodeObject<'a>>, Fault> {
        Ok((self.format()? == Format::AmdgpuElf)
            .then(|| CodeObject::parse(self.bytes))
            .transpose()?)
    }

    fn format(&self) -> Result<Format, Fault> {
        checked_format(&self.image.target, self.bytes)
    }
}

/// The format of an image. For an AMD GPU the only other kind of code is text, so anything else
/// is damage that must not pass for an image with no kernels.
pub(crate) fn checked_format(target: &str, bytes: &[u8]) -> Result<Format, Fault> {
    let is_text = || !bytes.iter().take(64).any(|&byte| byte == 0);
    match Format::of(bytes) {
        Format::Other if target.starts_with("gfx") && !is_text() => Err(Fault::NotCode),
        format => Ok(format),
    }
}

/// Whether a section shows that there is DWARF. Call frames and symbols alone are none.
pub(crate) fn is_dwarf(section: &[u8]) -> bool {
    const SECTIONS: [&str; 5] =
        [".debug_info", ".debug_line", ".zdebug_info", ".zdebug_line", ".debug_info.dwo"];
    SECTIONS.iter().any(|name| name.as_bytes() == section)
}

/// The mangled names of an image's kernels.
pub(crate) fn kernel_names(image: &[u8]) -> Result<Vec<Cow<'_, str>>, Fault> {
    Ok(match Format::of(image) {
        Format::AmdgpuElf => {
            CodeObject::parse(image)?.kernel_names()?.map(String::from_utf8_lossy).collect()
        }
        Format::Spirv => spirv::Summary::of(image)?.kernels.into_iter().map(Cow::Owned).collect(),
        Format::Bitcode | Format::Other => Vec::new(),
    })
}
