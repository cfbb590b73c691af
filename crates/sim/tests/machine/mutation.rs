//! No instruction, whatever its operands and their values, panics.

use gcnkit_isa::Isa;
use gcnkit_sim::Options;

use crate::program::Program;

#[test]
fn random_instructions_run_or_stop() {
    let mut random = fastrand::Rng::with_seed(3);
    let options = Options { instruction_limit: 100, ..Options::default() };
    let fields = [(".amdhsa_next_free_vgpr", 63), (".amdhsa_accum_offset", 63)];
    for target in ["gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201"] {
        let (isa, mut executed) = (Isa::new(target).unwrap(), 0);
        for _ in 0..400 {
            let mut code = Vec::new();
            while code.len() < 64 {
                // Sparse bits keep operands valid, and on registers that hold something.
                let bits = random.u128(..) & (random.u128(..) | 0xffff_0000);
                let instruction =
                    isa.decode(&bits.to_le_bytes()).filter(gcnkit_sim::is_implemented);
                instruction.inspect(|instruction| code.extend(instruction.bytes()));
            }
            let program = Program::of_code(isa, &fields, &code);
            executed +=
                gcnkit_sim::run(&program.memory, &program.dispatch, &options).unwrap().instructions;
        }
        assert!(executed > 1000, "{target}: {executed}");
    }
}
