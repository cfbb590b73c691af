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
pub use stages::{Bits, Write, blend, selection};
pub use translate::translate;

use super::Executed;
use super::operands::Source;
use super::shuffle::Shuffle;
use super::state::INDEXES_VGPRS;
use crate::row::{Lanes, Row};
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
#[repr(u8)]
enum Origin {
    Vector(usize),
    Constant(Rc<Row>),
    /// The dword of a scalar source that starts at this bit or, with none, a bit for each lane.
    Scalar(Source, Option<u8>),
}

/// How one dword of a source is read.
#[derive(Clone)]
struct Fetch {
    origin: Origin,
    /// Whether it goes through the instruction's DPP.
    is_shuffled: bool,
    bits: Option<Bits>,
    format: Format,
    /// The number of its source.
    source: u8,
}

/// Where a kernel's [`Outputs`] go.
#[derive(Clone, Copy, Default)]
struct Targets {
    /// The low and high dword of the value.
    vectors: [Option<Write>; 2],
    /// Scalar registers that get the flags as a mask of lanes.
    masks: [Option<u8>; 2],
    /// For the scalar unit, the register that gets the first lane: its value or, for `scc`, its flag.
    scalar: Option<u8>,
}

#[derive(Clone)]
struct Pass {
    kernel: Kernel,
    fetches: Box<[Fetch]>,
    format: Format,
    /// What `omod` multiplies by.
    scale: Option<f32>,
    clamps: bool,
    targets: Targets,
}

#[derive(Clone)]
pub struct Vector {
    mnemonic: &'static str,
    first: Pass,
    second: Option<Box<Pass>>,
    shuffle: Option<Box<Shuffle>>,
    /// The bits of `MODE` that it depends on.
    modes: u32,
    /// Whether `omod` counts only outside IEEE mode and where denormals are flushed.
    may_ignore_scale: bool,
    /// Which of three sources and the destination `m0` is added to.
    relative: u32,
    /// Whether, in the usual mode, kernels work on registers as they are.
    is_plain: bool,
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
        if unusual == 0 && self.is_plain {
            self.run::<true>(wave, buffers, 0);
            return Ok(());
        }
        self.execute_in_full(wave, buffers, unusual)
    }

    #[inline(never)]
    fn execute_in_full(&self, wave: &mut Wave, buffers: &mut Buffers, unusual: u32) -> Executed {
        let is_special = unusual & !mode::DENORMALS_32 | self.relative != 0;
        let adjusted = if is_special { Some(self.adjusted(wave, unusual)?) } else { None };
        wave.lanes.vectorized(
            buffers,
            #[inline(always)]
            |buffers| adjusted.as_deref().unwrap_or(self).run::<false>(wave, buffers, unusual),
        );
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
        for pass in [&mut op.first].into_iter().chain(op.second.as_deref_mut()) {
            for fetch in pass.fetches.iter_mut().filter(|fetch| which >> fetch.source & 1 == 1) {
                if let Origin::Vector(row) = &mut fetch.origin {
                    *row = moved(*row).unwrap_or(0);
                }
            }
            for target in pass.targets.vectors.iter_mut().filter(|_| which & 8 != 0) {
                *target = target.and_then(|write| Some(Write { row: moved(write.row)?, ..write }));
            }
        }
        Ok(op)
    }

    /// `IS_PLAIN` leaves out the stages that most instructions don't need.
    #[inline(always)]
    fn run<const IS_PLAIN: bool>(&self, wave: &mut Wave, buffers: &mut Buffers, unusual: u32) {
        let (lanes, exec) = (wave.lanes, wave.exec());
        let (readable, active) = match &self.shuffle {
            Some(shuffle) if !IS_PLAIN => shuffle.masks(lanes, exec),
            _ => (0, exec),
        };
        let Buffers { sources, results: [first, second], active: active_row } = buffers;
        let active_row = selection(lanes, active, active_row);
        self.compute::<IS_PLAIN>(&self.first, wave, (readable, unusual), sources, first);
        if let Some(pass) = &self.second {
            self.compute::<IS_PLAIN>(pass, wave, (readable, unusual), sources, second);
        }
        self.first.targets.write(wave, first, active, active_row);
        if let Some(pass) = &self.second {
            pass.targets.write(wave, second, active, active_row);
        }
    }

    #[inline(always)]
    fn compute<const IS_PLAIN: bool>(
        &self,
        pass: &Pass,
        wave: &Wave,
        (readable, unusual): (u64, u32),
        buffers: &mut [Row; 8],
        results: &mut Outputs,
    ) {
        let lanes = wave.lanes;
        let mut inputs: Inputs = [&Row::ZERO; 8];
        for ((input, buffer), fetch) in inputs.iter_mut().zip(buffers).zip(&pass.fetches) {
            let flushes =
                fetch.format == Format::F32 && unusual & mode::KEEPS_DENORMAL_SOURCES_32 != 0;
            *input = if IS_PLAIN || fetch.is_plain() && !flushes {
                fetch.origin.read(wave, buffer)
            } else {
                match (&fetch.origin, &self.shuffle) {
                    (&Origin::Vector(row), Some(shuffle)) if fetch.is_shuffled => {
                        shuffle.gather(lanes, readable, &wave.vectors[row], buffer);
                    }
                    (origin, _) => *buffer = *origin.read(wave, buffer),
                }
                fetch.convert(lanes, flushes, buffer);
                buffer
            };
        }
        (pass.kernel)(lanes, &inputs, results);
        if !IS_PLAIN {
            self.finish(pass, wave, unusual, results);
        }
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

impl Origin {
    #[inline(always)]
    fn read<'a>(&'a self, wave: &'a Wave, buffer: &'a mut Row) -> &'a Row {
        match self {
            Origin::Vector(row) => return &wave.vectors[*row],
            Origin::Constant(row) => return row,
            Origin::Scalar(source, Some(shift)) => {
                let value = (source.read(wave) >> shift) as u32;
                wave.lanes.update(buffer, [], |_, []| value);
            }
            Origin::Scalar(source, None) => wave.lanes.spread(source.read(wave), buffer),
        }
        buffer
    }
}

impl Fetch {
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.bits.is_none() && self.format != Format::F16 && !self.is_shuffled
    }

    #[inline(always)]
    fn convert(&self, lanes: Lanes, flushes: bool, row: &mut Row) {
        if let Some(bits) = self.bits {
            lanes.update(row, [], |value, []| bits.apply(value));
        }
        if self.format == Format::F16 {
            stages::widen(lanes, row);
        } else if flushes {
            stages::flush(lanes, row);
        }
    }
}

impl Targets {
    #[inline(always)]
    fn write(
        &self,
        wave: &mut Wave,
        [low, high, flags]: &Outputs,
        active: u64,
        active_row: Option<&Row>,
    ) {
        if let Some(write) = self.vectors[0] {
            write.apply(wave, low, active_row);
        }
        if let Some(write) = self.vectors[1] {
            write.apply(wave, high, active_row);
        }
        if self.masks != [None; 2] {
            let mask = active & wave.lanes.mask(|lane| flags[lane] != 0);
            self.masks.into_iter().flatten().for_each(|place| wave.set_mask(place, mask));
        }
        if let Some(place) = self.scalar {
            wave.set_scalar(place, if place == place::SCC { flags[0] & 1 } else { low[0] });
        }
    }
}

impl Pass {
    fn is_plain(&self) -> bool {
        let is_finished = self.scale.is_none() && !self.clamps && self.format != Format::F16;
        is_finished && self.fetches.iter().all(Fetch::is_plain)
    }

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
