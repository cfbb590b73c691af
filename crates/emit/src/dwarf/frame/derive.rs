//! Gives frames that have no rules the ones that data flow over their code finds.

use gcnkit_flow::{Frames, Function};
use rustc_hash::FxHashMap;

use super::Frame;
use crate::{Emitter, Symbol};

impl Emitter {
    /// A function that can't be analysed keeps its empty frame.
    pub(super) fn derive_rules(&self, frames: &mut [Frame], wave_sizes: &FxHashMap<Symbol, u32>) {
        let address = |symbol| self.symbols[symbol].place().map(|place| self.full_address(place));
        let mut lanes_at: FxHashMap<_, _> =
            wave_sizes.iter().map(|(&symbol, &lanes)| (address(symbol), (lanes, false))).collect();
        for &kernel in &self.kernels {
            lanes_at.entry(address(kernel)).and_modify(|entry| entry.1 = true);
        }
        let mut sections = FxHashMap::default();
        for frame in frames
            .iter_mut()
            .filter(|frame| frame.program.bytes.is_empty() && frame.steps.is_empty())
        {
            let (section, start) = self.full_address(frame.start);
            let bytes: &Vec<u8> =
                sections.entry(section).or_insert_with(|| self.preview_section(section));
            let size = self.absolute(frame.size).unwrap_or(0) as usize;
            let Some(code) = bytes.get(start as usize..).and_then(|rest| rest.get(..size)) else {
                continue;
            };
            let unlabelled = (self.config.isa.wave_size(), false);
            let (lanes, is_kernel) =
                lanes_at.get(&Some((section, start))).copied().unwrap_or(unlabelled);
            let function = Function {
                is_kernel,
                ..Function::new(self.config.isa.with_wave_size(lanes), 0, code)
            };
            if let Ok(rules) = Frames::derive(&function) {
                frame.program.bytes = gcnkit_flow::cfi::instructions(&function, &rules);
            }
        }
    }
}
