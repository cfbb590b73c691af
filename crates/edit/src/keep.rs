//! Which images of a bundle a GPU needs.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use gcnkit_container::{Image, TargetFilter};
use gcnkit_target::{Device, Setting, TargetId};

/// The target that the runtime compiles for any AMD GPU, if a bundle has nothing better.
const PORTABLE: &str = "amdgcnspirv";

/// A GPU to keep code for: a target ID, a product name, or any other target as `ls` shows it.
///
/// A mode that the name leaves open is chosen where the code runs, so `gfx90a` and `MI250X` keep
/// what they would load with xnack on as well as off.
#[derive(Clone, Debug)]
pub struct Gpu {
    name: TargetFilter,
    /// One for each setting of the open modes; none if it isn't a known GPU.
    devices: Vec<Device>,
}

impl FromStr for Gpu {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let settings = |setting| match setting {
            Setting::Any => vec![Setting::Off, Setting::On],
            fixed => vec![fixed],
        };
        let mut devices = Vec::new();
        if let Ok(Device { target }) = text.parse() {
            let is_open = target.processor.has_xnack && !text.to_lowercase().contains(":xnack");
            for xnack in settings(if is_open { Setting::Any } else { target.xnack }) {
                let device = |sramecc| Device { target: TargetId { xnack, sramecc, ..target } };
                devices.extend(settings(target.sramecc).into_iter().map(device));
            }
        }
        Ok(Self { name: text.parse()?, devices })
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Gpu {
    /// The indices of the images that it would load from one bundle.
    pub(crate) fn needs(&self, bundle: &[Image]) -> Vec<usize> {
        let those = |keep: &dyn Fn(&Image) -> bool| -> Vec<usize> {
            bundle.iter().filter(|image| keep(image)).map(|image| image.index).collect()
        };
        if self.devices.is_empty() {
            return those(&|image| self.name.fit(&image.target).is_some());
        }
        let of_device = |device: &Device| {
            let fit = |image: &Image| device.loads(image.target_id()?).ok();
            match bundle.iter().filter_map(fit).min() {
                Some(best) => those(&|image| fit(image) == Some(best)),
                None => those(&|image| image.target == PORTABLE),
            }
        };
        self.devices.iter().flat_map(of_device).collect()
    }
}
