//! Executes any instructions, on registers that hold addresses and numbers at the edges of types.

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::NonZero;

use gcnkit_isa::Isa;
use gcnkit_object::descriptor;
use gcnkit_sim::{Access, Dispatch, Error, Memory, Options};
use gcnkit_target::Processor;

use super::code::pick;

const DATA_SIZE: usize = 2304;

/// As integers, and as floats of each size: zeros, ones, limits, infinities, NaNs and denormals.
const EDGES: [u32; 16] = [
    0,
    1,
    4,
    31,
    32,
    64,
    0x7c00_fc00,
    0x7e00_0001,
    0x3f80_0000,
    0x7f7f_ffff,
    0x7f80_0000,
    0x7ff0_0000,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_8000,
    0xffff_ffff,
];

thread_local! {
    static OPENINGS: RefCell<HashMap<(&'static str, u32), Vec<u8>>> = RefCell::default();
}

/// Returns whether the run started.
pub fn run(bytes: &[u8]) -> bool {
    let Some((isa, code)) = pick(bytes) else { return false };
    let Some(processor) = Processor::by_name(isa.processor()) else { return false };
    let mut image = OPENINGS.with_borrow_mut(|openings| {
        let key = (processor.name, isa.wave_size());
        openings.entry(key).or_insert_with(|| opening(isa, processor)).clone()
    });
    // What doesn't decode would end nearly every run at once.
    for instruction in isa.instructions(code).flat_map(|(_, decoded)| decoded) {
        image.extend(instruction.bytes());
    }
    image.extend(assemble(isa, "s_endpgm"));
    let seed = bytes.iter().fold(0u64, |seed, &byte| seed.rotate_left(7) ^ u64::from(byte));
    launch(processor, &image, &mut fastrand::Rng::with_seed(seed)).is_ok()
}

fn assemble(isa: Isa, text: &str) -> Vec<u8> {
    isa.assemble(text).map(|instruction| instruction.bytes().into()).unwrap_or_default()
}

/// A descriptor with every register, and code that fills the registers from the arguments.
fn opening(isa: Isa, processor: &'static Processor) -> Vec<u8> {
    let mut header = [0; descriptor::SIZE];
    header[descriptor::ENTRY_OFFSET] = descriptor::SIZE as u8;
    for (directive, value) in [
        (".amdhsa_next_free_vgpr", 63),
        (".amdhsa_accum_offset", 63),
        (".amdhsa_user_sgpr_count", 2),
        (".amdhsa_user_sgpr_kernarg_segment_ptr", 1),
        (".amdhsa_wavefront_size32", u32::from(isa.wave_size() == 32)),
    ] {
        let field = descriptor::Field::by_directive(directive.as_bytes(), processor);
        if let Some(bits) = field.and_then(|field| field.bits) {
            bits.write(&mut header, value);
        }
    }
    let loads = (4..256).step_by(4).map(|first| {
        format!("global_load_dwordx4 v[{first}:{}], v1, s[0:1] offset:{}", first + 3, first * 4)
    });
    let scalar_loads = (4..100)
        .step_by(16)
        .map(|first| format!("s_load_dwordx16 s[{first}:{}], s[0:1], {}", first + 15, first * 4));
    let lines = ["v_lshlrev_b32 v1, 4, v0".into()].into_iter().chain(loads).chain(scalar_loads);
    header.into_iter().chain(lines.flat_map(|line| assemble(isa, &line))).collect()
}

fn launch(
    processor: &'static Processor,
    image: &[u8],
    random: &mut fastrand::Rng,
) -> Result<(), Error> {
    let mut memory = Memory::default();
    let descriptor = memory.allocate(image.len() as u64, Access::Execute)?;
    let kernarg = memory.allocate(DATA_SIZE as u64, Access::ReadWrite)?;
    let pair = |_| match random.u8(..3) {
        0 => kernarg + random.u64(..64) * 8,
        _ => [0, 32].map(|shift| u64::from(EDGES[random.usize(..16)]) << shift).iter().sum(),
    };
    let data: Vec<_> = (0..DATA_SIZE / 8).map(pair).flat_map(u64::to_le_bytes).collect();
    assert!(memory.write(descriptor, image) && memory.write(kernarg, &data));
    let items = [[1, 3, 64, 70][random.usize(..4)], 1, 1];
    let dispatch = Dispatch {
        kernarg,
        grid: items,
        group_size: items,
        lds_size: 1024,
        private_size: 128,
        ..Dispatch::new(processor, descriptor)
    };
    let options = Options { instruction_limit: 1500, profile: false, threads: NonZero::new(1) };
    gcnkit_sim::run(&memory, &dispatch, &options).map(drop)
}
