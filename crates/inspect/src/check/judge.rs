//! The runtime's choice within one bundle.

use std::collections::BTreeSet;
use std::sync::Arc;

use gcnkit_container::{Bundle, Format, Image, Place};
use gcnkit_object::CodeObject;
use gcnkit_target::{Device, Fit, Mismatch, TargetId};

use super::alternatives::Key;
use crate::image::{checked_format, kernel_names};
use crate::{Error, Fault};

/// SPIR-V that the runtime compiles for whatever GPU it finds.
const SPIRV_TARGET: &str = "amdgcnspirv";
/// A SYCL record gives only the triple; the code object knows the rest.
pub(super) const UNNAMED_TARGET: &str = "amdgcn";

/// How code gets onto a GPU. The runtime prefers the smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Route {
    Exact,
    Generic,
    Spirv,
}

/// How code for `target` gets onto `device`, if it does.
pub(super) fn route(target: &str, device: Device) -> Option<Route> {
    if target == SPIRV_TARGET {
        return Some(Route::Spirv);
    }
    Some(if device.loads(target.parse().ok()?).ok()? == Fit::Exact {
        Route::Exact
    } else {
        Route::Generic
    })
}

/// What a GPU makes of a set of alternatives.
pub(super) struct Judgement {
    pub key: Key,
    pub place: Arc<Place>,
    pub targets: BTreeSet<String>,
    /// How one of them loads; `None` if none does.
    pub route: Option<Route>,
    /// The kernels that are missing if none does.
    pub kernels: Vec<String>,
    /// Why an image for the right processor is refused.
    pub refusal: Option<String>,
}

impl Judgement {
    fn examine(&mut self, target: &str, image: &[u8], device: Device) -> Result<(), Fault> {
        if checked_format(target, image)? == Format::AmdgpuElf && self.route.is_some() {
            self.refusal = loader_refusal(image, device)?;
            self.route = self.route.filter(|_| self.refusal.is_none());
        }
        if self.route.is_none() {
            self.kernels = kernel_names(image)?.into_iter().map(String::from).collect();
        }
        Ok(())
    }

    pub fn reason(&self) -> Option<String> {
        let general = match self.key {
            Key::Bundle => None,
            Key::Folder(_) => Some("none of its per-GPU files is for this GPU"),
            Key::Kpack(_) => Some(
                "its GPU code is in separate packages (kpack), and none for this GPU is installed",
            ),
        };
        self.refusal.clone().or(general.map(str::to_owned))
    }
}

/// `None` for a bundle with no AMD GPU code. Kernels are named only if it `is_sample`.
pub(super) fn judge(
    bundle: &Bundle,
    device: Device,
    is_sample: bool,
) -> Result<Option<Judgement>, Error> {
    let is_amd = |image: &&Image| {
        ["gfx", UNNAMED_TARGET, "unknown-"].iter().any(|start| image.target.starts_with(start))
    };
    let images = bundle.images.iter().filter(is_amd).map(|image| Ok((image, target_of(image)?)));
    let images = images.collect::<Result<Vec<_>, Error>>()?;
    let Some((first, _)) = images.first() else { return Ok(None) };
    let best = images
        .iter()
        .filter_map(|(image, target)| Some((route(target, device)?, image)))
        .min_by_key(|&(route, _)| route);

    let mut judgement = Judgement {
        key: Key::of(bundle),
        place: bundle.place.clone(),
        targets: images.iter().map(|(_, target)| target.clone()).collect(),
        route: best.map(|(route, _)| route),
        kernels: Vec::new(),
        refusal: images
            .iter()
            .filter(|_| best.is_none())
            .find_map(|(_, target)| mode_refusal(target.parse().ok()?, device)),
    };
    // Only the image that would be loaded, or else one to name the kernels, is ever inflated.
    if let Some(image) = best.map(|(_, image)| image).or(is_sample.then_some(first)) {
        let bytes = image.load()?;
        judgement
            .examine(&image.target, &bytes, device)
            .map_err(|fault| Error::in_image(image, fault))?;
        bytes.release();
    }
    Ok(Some(judgement))
}

fn target_of(image: &Image) -> Result<String, Error> {
    let own = match image.target.as_str() {
        UNNAMED_TARGET => CodeObject::parse(&image.load()?).ok().and_then(|object| object.target()),
        _ => None,
    };
    Ok(own.map_or_else(|| image.target.clone(), |target| target.to_string()))
}

fn mode_refusal(code: TargetId, device: Device) -> Option<String> {
    let Err(Mismatch::Mode { name, needs_on }) = device.loads(code) else { return None };
    let (needed, actual) = if needs_on { ("on", "off") } else { ("off", "on") };
    Some(format!(
        "its code for {} needs {name} {needed}, and this GPU has it {actual}",
        code.processor
    ))
}

/// The runtime picks by the bundle's label, and its loader then goes by the ELF header.
fn loader_refusal(bytes: &[u8], device: Device) -> Result<Option<String>, Fault> {
    const FIRST_VERSION_WITH_GENERIC_TARGETS: u32 = 6;
    let object = CodeObject::parse(bytes)?;
    let Some(code) = object.target() else { return Ok(None) };
    let generic_version = object.flags() >> 24;
    Ok(match device.loads(code) {
        Err(Mismatch::Processor) => {
            Some(format!("the image labelled for this GPU is really for {code}"))
        }
        Err(Mismatch::Mode { .. }) => mode_refusal(code, device),
        Ok(Fit::Generic)
            if object.version() < Some(FIRST_VERSION_WITH_GENERIC_TARGETS)
                || generic_version == 0 =>
        {
            Some(format!(
                "its {code} image lacks the code object version 6 and generic version that the loader needs"
            ))
        }
        Ok(_) => None,
    })
}
