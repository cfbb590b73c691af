//! Writes waves into a context save area.

use super::layout::{Layout, Sizes};
use super::queue::SKIP_EXPORT;
use super::write::Capture;
use crate::memory::fields;

const AREA_HEADER_SIZE: usize = 64;
/// In `ttmp6`.
const IS_STOPPED: u32 = 1 << 30;
const VOUCHES: u32 = 1 << 31;

/// What makes the hardware stop a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    /// A page fault.
    MemoryViolation,
    /// An address that is misaligned, or outside its aperture.
    AddressError,
    /// An instruction that can't be executed.
    IllegalInstruction,
    /// A trap with this number: 1 is a breakpoint, and 2 a failed assertion.
    Trap(u16),
}

/// The registers of a wave that is to be saved.
#[derive(Clone, Default)]
#[expect(missing_docs, reason = "the rest are registers, by their names")]
pub struct SavedWave {
    /// Its number in its work-group.
    pub number: u32,
    /// `s0` and up.
    pub sgprs: Vec<u32>,
    /// `v0` and up, each with all its lanes.
    pub vgprs: Vec<u32>,
    /// `a0` and up, likewise.
    pub agprs: Vec<u32>,
    pub pc: u64,
    pub exec: u64,
    pub vcc: u64,
    pub scc: bool,
    pub m0: u32,
    pub mode: u32,
    pub flat_scratch: u64,
}

fn padded(words: &[u32], size: u64) -> Vec<u8> {
    let mut bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    bytes.resize(size as usize, 0);
    bytes
}

/// The header, the control stack and the records, of which the first is the highest.
pub fn save_area(layout: &Layout, capture: &Capture) -> Vec<u8> {
    let Capture { processor, lanes, waves, .. } = capture;
    let counts = waves.first().map(|wave| [&wave.vgprs, &wave.agprs].map(|all| all.len() as u32));
    let [vgprs, agprs] = counts.unwrap_or_default().map(|dwords| dwords / lanes);
    let state = layout.state_word(processor, *lanes, vgprs, agprs, capture.lds.len() as u64);
    let sizes = layout.sizes(processor, state);
    let (mut stack, mut records) = (vec![0, 0, state], Vec::new());
    if processor.version.major > 9 {
        stack.push(0);
    }
    for (index, wave) in waves.iter().enumerate() {
        let flags = [
            (layout.has_scratch, !capture.scratch.is_empty()),
            (layout.is_first, index == 0),
            (layout.is_last, index + 1 == waves.len()),
        ];
        stack.push(flags.iter().fold(wave.number, |word, &(at, on)| word | u32::from(on) << at));
        let exception = capture.exception.filter(|_| index == 0);
        let mut record = Record { layout, capture, wave, exception }.registers(sizes);
        let size = record.len() as u64 + sizes.padding + if index == 0 { sizes.lds } else { 0 };
        record.extend(if index == 0 { &capture.lds[..] } else { &[] });
        record.resize(size as usize, 0);
        records.push(record);
    }
    records.reverse();
    let (stack, records) = (padded(&stack, 4 * stack.len() as u64), records.concat());
    let end = AREA_HEADER_SIZE + stack.len() + records.len();
    let header = [(0, AREA_HEADER_SIZE), (4, stack.len()), (8, end), (12, records.len())];
    let header = fields(AREA_HEADER_SIZE, header.map(|(at, value)| (at, 4, value as u64)));
    [header, stack, records].concat()
}

struct Record<'a> {
    layout: &'a Layout,
    capture: &'a Capture,
    wave: &'a SavedWave,
    exception: Option<Exception>,
}

impl Record<'_> {
    fn is_gfx12(&self) -> bool {
        self.capture.processor.version.major == 12
    }

    fn registers(&self, sizes: Sizes) -> Vec<u8> {
        let wave = self.wave;
        let (ordinary, vcc) = sizes.scalar_places().unwrap_or_default();
        let mut scalars = padded(&wave.sgprs, ordinary);
        if ordinary < vcc {
            scalars.extend(wave.flat_scratch.to_le_bytes());
        }
        scalars.resize(vcc as usize, 0);
        scalars.extend(wave.vcc.to_le_bytes());
        scalars.resize(sizes.sgprs as usize, 0);
        let slots = self.layout.hardware.iter();
        let slots = slots.map(|&(name, dword, count)| (4 * dword, 4 * count, self.hardware(name)));
        let hardware = fields(64, slots.chain([(4, 8, wave.pc), (12, 8, wave.exec)]));
        let (vgprs, agprs) = (padded(&wave.vgprs, sizes.vgprs), padded(&wave.agprs, sizes.agprs));
        [vgprs, agprs, scalars, hardware, padded(&self.ttmps(), 64)].concat()
    }

    fn hardware(&self, name: &str) -> u64 {
        let (wave, is_halted) = (self.wave, u64::from(self.exception.is_some()));
        let zeros = u64::from(wave.exec == 0) << 9 | u64::from(wave.vcc == 0) << 10;
        let [page, address, illegal] = self.layout.fault_bits;
        match (name, self.exception) {
            ("m0", _) => wave.m0.into(),
            ("mode", _) => wave.mode.into(),
            ("flat_scratch" | "scratch_base", _) => wave.flat_scratch,
            ("status", _) if self.is_gfx12() => zeros,
            ("status", _) => {
                u64::from(wave.scc) | zeros | is_halted << 13 | is_halted << SKIP_EXPORT
            }
            ("state_priv", _) => u64::from(wave.scc) << 9 | is_halted << 14,
            ("trapsts" | "excp_flag_priv", Some(exception)) => match exception {
                Exception::MemoryViolation => 1 << page | 1 << address,
                Exception::AddressError => 1 << address,
                Exception::IllegalInstruction => 1 << illegal,
                Exception::Trap(_) => 0,
            },
            _ => 0,
        }
    }

    /// What the hardware sets at launch, and the trap handler at a stop.
    fn ttmps(&self) -> [u32; 16] {
        let ([x, y, z], SavedWave { number, pc, .. }) = (self.capture.workgroup, self.wave);
        let mut ttmps = [0; 16];
        match self.is_gfx12() {
            true => {
                ttmps[7..10].copy_from_slice(&[y & 0xffff | z << 16, 1 << 30 | number << 25, x])
            }
            false => ttmps[8..12].copy_from_slice(&[x, y, z, *number]),
        }
        if let Some(voucher) = self.layout.voucher {
            ttmps[voucher] |= VOUCHES;
        }
        if let Some(exception) = self.exception {
            // The handler has four bits for the number, and 0 stands for none.
            let trap = match exception {
                Exception::Trap(number @ 1..16) => number.into(),
                Exception::Trap(_) => 15,
                _ => 0,
            };
            ttmps[6] = IS_STOPPED | trap << 25;
            if let Some(low) = self.layout.parked_pc {
                ttmps[low] = *pc as u32;
                ttmps[11] |= ((pc >> 32) as u32 & 0xffff) << 7;
            }
        }
        ttmps
    }
}
