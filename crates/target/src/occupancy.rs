//! How many waves of a kernel fit on a SIMD, and what stops there being more.

use std::ops::RangeInclusive;

use crate::{Generation, Processor};

/// What a kernel takes from a compute unit.
#[derive(Clone, Debug)]
pub struct Usage {
    /// Lanes of a wave.
    pub wave_size: u32,
    /// VGPRs used, AGPRs included as in `.vgpr_count`.
    pub vgprs: u32,
    /// VGPRs that the descriptor asks for. Compilers raise this to cap the occupancy.
    pub allocated_vgprs: u32,
    /// SGPRs, VCC and the like included.
    pub sgprs: u32,
    /// Bytes of static LDS for each work-group.
    pub lds: u32,
    /// The work-group sizes, in lanes, that the kernel may be launched with.
    pub group_size: RangeInclusive<u32>,
    /// Whether a work-group may spread over both compute units of a work-group processor.
    pub wgp_mode: bool,
}

/// The resource that runs out first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// None does: every wave slot is filled.
    None,
    /// LDS.
    Lds,
    /// Whole work-groups don't fill the slots, or the barriers run out.
    Workgroup,
    /// Vector registers.
    Vgprs,
    /// Scalar registers.
    Sgprs,
}

impl Limit {
    /// The name in reports.
    pub fn name(self) -> &'static str {
        ["none", "lds", "workgroup", "vgprs", "sgprs"][self as usize]
    }
}

/// How much of each resource must go, all together, for one more wave to fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NextWave {
    /// Vector registers.
    pub vgprs: u32,
    /// Scalar registers.
    pub sgprs: u32,
    /// Bytes of LDS.
    pub lds: u32,
}

/// The most waves of a kernel that one SIMD holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// Waves per SIMD, as the compiler counts them.
    pub waves: u32,
    /// Waves per SIMD once LDS is rounded up to the hardware's granule; never more than `waves`.
    pub waves_with_lds_rounding: u32,
    /// Why there are no more.
    pub limited_by: Limit,
    /// What would gain a wave, if less of anything would.
    pub next_wave: Option<NextWave>,
}

/// The most SGPRs that still allow 10, 9, … waves. Any more allow one wave fewer than the last.
fn sgpr_steps(processor: &Processor) -> Option<&'static [u32]> {
    match processor.generation() {
        Generation::Gfx6 | Generation::Gfx7 => Some(&[48, 56, 64, 72, 80]),
        Generation::Gfx8 | Generation::Gfx9 => Some(&[80, 88, 100]),
        _ => None,
    }
}

const WAVES_AT_FIRST_SGPR_STEP: u32 = 10;

/// The SIMDs, LDS and barriers among which a work-group is placed.
struct Pool {
    simds: u32,
    slots: u32,
    barriers: u32,
    lds: u32,
    waves_per_group: RangeInclusive<u32>,
}

impl Pool {
    fn new(processor: &Processor, usage: &Usage) -> Self {
        let resources = processor.resources;
        let (simds, barriers, lds) = match (resources.has_wgp_mode, usage.wgp_mode) {
            (true, true) => (4, 32, resources.lds_pool),
            (true, false) => (2, 16, resources.lds_pool / 2),
            (false, _) => (4, 16, resources.lds_pool),
        };
        let slots = simds * resources.max_waves;
        let waves = |lanes: &u32| lanes.div_ceil(usage.wave_size).clamp(1, slots);
        let (smallest, largest) = (waves(usage.group_size.start()), waves(usage.group_size.end()));
        Self { simds, slots, barriers, lds, waves_per_group: smallest.min(largest)..=largest }
    }

    /// Waves on the fullest SIMD when each group takes `lds` bytes.
    ///
    /// The launch size isn't known, so this takes the better of the smallest and the largest group,
    /// as the compiler does. Small groups may grow for as long as all of them still fit.
    fn waves(&self, lds: u32) -> u32 {
        let groups = |waves_per_group: u32| {
            let barriers = if waves_per_group > 1 { self.barriers } else { u32::MAX };
            (self.slots / waves_per_group).min(barriers).min(self.lds / lds.max(1))
        };
        let (&smallest, &largest) = (self.waves_per_group.start(), self.waves_per_group.end());
        let (small_groups, mut resident) = (groups(smallest), groups(largest) * largest);
        if small_groups * smallest > resident {
            resident = small_groups * (self.slots / small_groups).min(largest);
        }
        resident.div_ceil(self.simds).max(1)
    }

    /// The most LDS, below `lds`, with which more than `waves` waves fit.
    fn lds_for_more_than(&self, waves: u32, lds: u32) -> Option<u32> {
        (1..=self.slots)
            .map(|groups| self.lds / groups)
            .find(|&less| less < lds && self.waves(less) > waves)
    }
}

impl Occupancy {
    /// The occupancy of a kernel on `processor`, or `None` if that has no waves of the kernel's size.
    pub fn new(processor: &Processor, usage: &Usage) -> Option<Self> {
        let file = processor.register_file(usage.wave_size)?;
        let max_waves = processor.resources.max_waves;
        let pool = Pool::new(processor, usage);
        let by_vgprs =
            |count: u32| (file.size / file.granule / count.div_ceil(file.granule).max(1)).max(1);
        let steps = sgpr_steps(processor);
        let by_sgprs = steps.map_or(max_waves, |steps| {
            WAVES_AT_FIRST_SGPR_STEP - steps.partition_point(|&most| most < usage.sgprs) as u32
        });
        let by_groups = pool.waves(usage.lds);
        let group_limit = if by_groups < pool.waves(0) { Limit::Lds } else { Limit::Workgroup };
        // Of equal limits the first is named, and padding of the allocation only if it alone binds.
        let limits = [
            (max_waves, Limit::None),
            (by_vgprs(usage.vgprs), Limit::Vgprs),
            (by_groups, group_limit),
            (by_sgprs, Limit::Sgprs),
            (by_vgprs(usage.allocated_vgprs), Limit::Vgprs),
        ];
        let (waves, limited_by) = limits.into_iter().min_by_key(|&(waves, _)| waves)?;

        let next_wave = || {
            let most_vgprs = file.size / (waves + 1) / file.granule * file.granule;
            let most_sgprs = steps.filter(|_| by_sgprs == waves).and_then(|steps| {
                steps.get(WAVES_AT_FIRST_SGPR_STEP.checked_sub(waves + 1)? as usize).copied()
            });
            let most_lds = if by_groups == waves {
                pool.lds_for_more_than(waves, usage.lds)?
            } else {
                usage.lds
            };
            let next = NextWave {
                vgprs: usage.vgprs.saturating_sub(most_vgprs),
                sgprs: most_sgprs.map_or(0, |most| usage.sgprs - most),
                lds: usage.lds - most_lds,
            };
            (next != NextWave::default()).then_some(next)
        };
        let rounded_lds =
            usage.lds.checked_next_multiple_of(processor.resources.lds_granule).unwrap_or(u32::MAX);
        Some(Self {
            waves,
            waves_with_lds_rounding: waves.min(pool.waves(rounded_lds)),
            limited_by,
            next_wave: (waves < max_waves).then(next_wave).flatten(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn occupancy(name: &str, change: impl FnOnce(&mut Usage)) -> Occupancy {
        let processor = Processor::by_name(name).unwrap();
        let mut usage = Usage {
            wave_size: processor.default_wave_size(),
            vgprs: 4,
            allocated_vgprs: 0,
            sgprs: 16,
            lds: 0,
            group_size: 1..=256,
            wgp_mode: true,
        };
        change(&mut usage);
        Occupancy::new(processor, &usage).unwrap()
    }

    #[test]
    fn registers_limit_waves() {
        let full = occupancy("gfx90a", |usage| usage.vgprs = 64);
        assert_eq!((full.waves, full.limited_by, full.next_wave), (8, Limit::None, None));
        let vector = occupancy("gfx1100", |usage| usage.vgprs = 130);
        assert_eq!((vector.waves, vector.limited_by), (10, Limit::Vgprs));
        assert_eq!(vector.next_wave, Some(NextWave { vgprs: 10, ..NextWave::default() }));
        let scalar = occupancy("gfx942", |usage| usage.sgprs = 106);
        assert_eq!((scalar.waves, scalar.limited_by), (7, Limit::Sgprs));
        assert_eq!(scalar.next_wave, Some(NextWave { sgprs: 6, ..NextWave::default() }));
    }

    #[test]
    fn only_whole_groups_fit() {
        let large = occupancy("gfx900", |usage| usage.group_size = 1024..=1024);
        assert_eq!((large.waves, large.limited_by, large.next_wave), (8, Limit::Workgroup, None));
    }

    #[test]
    fn the_hardware_rounds_lds_up() {
        let found = occupancy("gfx90a", |usage| usage.lds = 21_800);
        assert_eq!(
            (found.waves, found.waves_with_lds_rounding, found.limited_by),
            (3, 2, Limit::Lds)
        );
        assert_eq!(found.next_wave, Some(NextWave { lds: 21_800 - 16_384, ..NextWave::default() }));
    }
}
