//! The vector unit. Every instruction goes through one pipeline, over all lanes at each stage:
//! fetch each source with its modifiers, compute, apply the output modifiers, and write the active
//! lanes. Packed and dual instructions go through it twice before either result is written.

mod convert;
mod division;
mod float;
mod integer;
mod kernel;
mod stages;
mod translate;

use std::rc::Rc;

pub use float::{greatest, least};
use smallvec::SmallVec;
pub use stages::{Bits, Write, selection};
pub use translate::translate;

use super::Executed;
use super::operands::Source;
use super::shuffle::Shuffle;
use super::state::INDEXES_VGPRS;
use crate::row::Row;
use crate::wave::place;
use crate::{Reason, Wave};
use kernel::{Format, Inputs, Kernel, Outputs};

/// Bits of `MODE`.
mod mode {
    pub const ROUNDS_32: u32 = 3;
    pub const ROUNDS_16_64: u32 = 3 << 2;
    pub const KEEPS_DENORMAL_SOURCES_32: u32 = 1 << 4;
    pub const KEEPS_DENORMAL_RESULTS_32: u32 = 1 << 5;
    pub const DENORMALS_32: u32 = 3 << 4;
    pub const DENORMALS_16_64: u32 = 3 << 6;
    pub const IEEE: u32 = 1 << 9;
    pub const SATURATES_16: u32 = 1 << 23;
    /// Rounding to nearest, with denormals kept.
    pub const USUAL: u32 = DENORMALS_32 | DENORMALS_16_64;
}

#[derive(Clone)]
enum Origin {
    Vector(usize),
    /// Through the instruction's DPP.
    Shuffled(usize),
    Constant(Rc<Row>),
    /// The dword of a scalar source that starts at this bit.
    Scalar(Source, u8),
    /// Scalar registers with a bit for each lane.
    Mask(u8),
}

/// How one dword of a source is read.
#[derive(Clone)]
struct Fetch {
    origin: Origin,
    bits: Option<Bits>,
    format: Format,
    /// Its place among the kernel's [`Inputs`].
    input: usize,
}

/// Where a row of a kernel's [`Outputs`] goes.
#[derive(Clone, Copy)]
enum Output {
    Vector(usize, Write),
    /// The flags, as a mask of lanes.
    Mask(u8),
    /// The first lane, for the scalar unit: its value, or its flag.
    Scalar(u8),
    Scc,
}

#[derive(Clone)]
struct Pass {
    kernel: Kernel,
    fetches: SmallVec<[Fetch; 3]>,
    format: Format,
    /// What `omod` multiplies by.
    scale: Option<f32>,
    clamps: bool,
    outputs: SmallVec<[Output; 2]>,
}

#[derive(Clone)]
pub struct Vector {
    mnemonic: &'static str,
    passes: SmallVec<[Pass; 1]>,
    shuffle: Option<Box<Shuffle>>,
    /// The bits of `MODE` that it depends on.
    modes: u32,
    /// Whether `omod` counts only outside IEEE mode and where denormals are flushed.
    may_ignore_scale: bool,
    /// Which of three sources and the destination `m0` is added to.
    relative: u32,
}

pub struct Buffers {
    sources: [Row; 8],
    results: [Outputs; 2],
    active: Row,
}

impl Default for Buffers {
    fn default() -> Self {
        Self { sources: [Row::ZERO; 8], results: [[Row::ZERO; 3]; 2], active: Row::ZERO }
    }
}

impl Vector {
    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave, buffers: &mut Buffers) -> Executed {
        let unusual = (wave.mode() ^ mode::USUAL) & self.modes;
        let moved;
        let op = match unusual & !mode::DENORMALS_32 | self.relative {
            0 => self,
            _ => {
                moved = self.adjusted(wave, unusual)?;
                &moved
            }
        };
        op.run(wave, buffers, unusual);
        Ok(())
    }

    /// The instruction with `m0` added to its registers; or an error, for a mode that is lacking.
    #[cold]
    fn adjusted(&self, wave: &Wave, unusual: u32) -> Executed<Box<Vector>> {
        let lacking = [
            (mode::ROUNDS_32 | mode::ROUNDS_16_64, "with a rounding mode other than to nearest"),
            (mode::DENORMALS_16_64, "with denormals of 16 and 64 bits flushed"),
            (mode::SATURATES_16, "with fp16_overflow"),
        ];
        if let Some((_, how)) = lacking.into_iter().find(|row| unusual & row.0 != 0) {
            return Err(Box::new(Reason::Unimplemented(format!("{} {how}", self.mnemonic))));
        }
        let (which, offset) = match self.relative {
            0 => (wave.m0() >> 12, wave.m0() & 0xff),
            which => (which, wave.m0()),
        };
        // Past the last VGPR, hardware reads the first and drops a write.
        let moved = |row: usize| Some(row + offset as usize).filter(|&row| row < wave.vgpr_count);
        let mut op = Box::new(self.clone());
        for pass in &mut op.passes {
            for fetch in pass.fetches.iter_mut().filter(|fetch| which >> (fetch.input / 2) & 1 == 1)
            {
                if let Origin::Vector(row) | Origin::Shuffled(row) = &mut fetch.origin {
                    *row = moved(*row).unwrap_or(0);
                }
            }
            pass.outputs.retain(|output| match output {
                Output::Vector(_, write) if which & 8 != 0 => {
                    moved(write.row).map(|row| write.row = row).is_some()
                }
                _ => true,
            });
        }
        Ok(op)
    }

    #[inline(always)]
    fn run(&self, wave: &mut Wave, buffers: &mut Buffers, unusual: u32) {
        let (lanes, exec) = (wave.lanes, wave.exec());
        let (readable, active) = match &self.shuffle {
            Some(shuffle) => shuffle.masks(lanes, exec),
            None => (0, exec),
        };
        for (pass, results) in self.passes.iter().zip(&mut buffers.results) {
            let mut inputs: Inputs = [&Row::ZERO; 8];
            for (fetch, buffer) in pass.fetches.iter().zip(&mut buffers.sources) {
                inputs[fetch.input % 8] = self.fetch(fetch, wave, readable, unusual, buffer);
            }
            (pass.kernel)(lanes, &inputs, results);
            if pass.scale.is_some() || pass.clamps || pass.format == Format::F16 || unusual != 0 {
                self.finish(pass, wave, unusual, results);
            }
        }

        let active_row = selection(lanes, active, &mut buffers.active);
        for (pass, results) in self.passes.iter().zip(&buffers.results) {
            for &output in &pass.outputs {
                match output {
                    Output::Vector(index, write) => write.apply(wave, &results[index], active_row),
                    Output::Mask(place) => {
                        wave.set_mask(place, active & lanes.mask(|lane| results[2][lane] != 0));
                    }
                    Output::Scalar(place) => wave.set_scalar(place, results[0][0]),
                    Output::Scc => wave.set_scalar(place::SCC, results[2][0] & 1),
                }
            }
        }
    }

    #[inline(always)]
    fn fetch<'a>(
        &self,
        fetch: &'a Fetch,
        wave: &'a Wave,
        readable: u64,
        unusual: u32,
        buffer: &'a mut Row,
    ) -> &'a Row {
        let lanes = wave.lanes;
        let flushes = fetch.format == Format::F32 && unusual & mode::KEEPS_DENORMAL_SOURCES_32 != 0;
        let is_plain = fetch.bits.is_none() && fetch.format != Format::F16 && !flushes;
        match (&fetch.origin, &self.shuffle) {
            (Origin::Vector(row), _) if is_plain => return &wave.vectors[*row],
            (Origin::Constant(row), _) if is_plain => return row,
            (Origin::Shuffled(row), Some(shuffle)) => {
                shuffle.gather(lanes, readable, &wave.vectors[*row], buffer);
            }
            (Origin::Vector(row) | Origin::Shuffled(row), _) => *buffer = wave.vectors[*row],
            (Origin::Constant(row), _) => *buffer = **row,
            (Origin::Scalar(source, shift), _) => {
                let value = (source.read(wave) >> shift) as u32;
                lanes.each(|lane| buffer[lane] = value);
            }
            (Origin::Mask(place), _) => lanes.spread(wave.mask(*place), buffer),
        }
        if let Some(bits) = fetch.bits {
            lanes.each(|lane| buffer[lane] = bits.apply(buffer[lane]));
        }
        if fetch.format == Format::F16 {
            stages::widen(lanes, buffer);
        } else if flushes {
            stages::flush(lanes, buffer);
        }
        buffer
    }

    /// Applies what follows a floating-point operation.
    #[inline(always)]
    fn finish(&self, pass: &Pass, wave: &Wave, unusual: u32, results: &mut Outputs) {
        let flushes = pass.format == Format::F32 && unusual & mode::KEEPS_DENORMAL_RESULTS_32 != 0;
        let ignores_scale = self.may_ignore_scale && (wave.mode() & mode::IEEE != 0 || !flushes);
        let scale = pass.scale.filter(|_| !ignores_scale);
        if scale.is_some() || pass.clamps {
            stages::modify(wave.lanes, pass.format, scale, pass.clamps, results);
        }
        if pass.format == Format::F16 {
            stages::narrow(wave.lanes, &mut results[0]);
        } else if flushes {
            stages::flush(wave.lanes, &mut results[0]);
        }
    }
}

impl Pass {
    /// The bits of `MODE` that it depends on.
    fn modes(&self) -> u32 {
        let denormals = |format| match format {
            Format::F32 => mode::DENORMALS_32,
            Format::F16 | Format::F64 => mode::DENORMALS_16_64,
            _ => 0,
        };
        let rounding = match self.format {
            Format::F32 => mode::ROUNDS_32,
            Format::F16 => mode::ROUNDS_16_64 | mode::SATURATES_16,
            Format::F64 => mode::ROUNDS_16_64,
            _ => 0,
        };
        let sources = self.fetches.iter().fold(0, |modes, fetch| modes | denormals(fetch.format));
        sources | denormals(self.format) | rounding | 1 << INDEXES_VGPRS
    }
}
