//! Assembles a kernel and launches it.

use gcnkit_isa::Isa;
use gcnkit_object::descriptor::{self, Field};
use gcnkit_sim::{Access, Dispatch, Memory, Options, Outcome, Reason, Stop, Violation, Wave};
use gcnkit_target::Processor;

/// The bytes of the buffer, whose address is in `s[0:1]`. Each starts as the low byte of its offset.
pub const BUFFER: usize = 1024;

const FIELDS: [(&str, u32); 9] = [
    (".amdhsa_user_sgpr_kernarg_segment_ptr", 1),
    (".amdhsa_user_sgpr_count", 2),
    (".amdhsa_system_sgpr_workgroup_id_x", 1),
    (".amdhsa_next_free_vgpr", 3),
    (".amdhsa_accum_offset", 3),
    (".amdhsa_float_denorm_mode_32", 3),
    (".amdhsa_float_denorm_mode_16_64", 3),
    (".amdhsa_ieee_mode", 1),
    (".amdhsa_wavefront_size32", 1),
];

pub struct Program {
    pub memory: Memory,
    pub dispatch: Dispatch,
    pub entry: u64,
}

impl Program {
    /// One whole wave of the target's usual size runs `text`, whose statements `;` separates.
    pub fn new(target: &str, text: &str) -> Program {
        Program::with(target, &[], text)
    }

    pub fn with(target: &str, fields: &[(&str, u32)], text: &str) -> Program {
        let lanes = if fields.contains(&(".amdhsa_wavefront_size32", 0)) { 64 } else { 32 };
        let isa = Isa::new(target).unwrap().with_wave_size(lanes);
        let assemble = |statement: &str| {
            let parsed = isa.assemble(statement.trim());
            let parsed = parsed.or_else(|_| isa.with_true16(true).assemble(statement.trim()));
            parsed.unwrap_or_else(|error| panic!("{statement}: {error}")).bytes().to_vec()
        };
        let code: Vec<_> = text.split(';').chain(["s_endpgm"]).flat_map(assemble).collect();
        Program::of_code(isa, fields, &code)
    }

    pub fn of_code(isa: Isa, fields: &[(&str, u32)], code: &[u8]) -> Program {
        let processor = Processor::by_name(isa.processor()).unwrap();
        let mut image = [0; descriptor::SIZE];
        image[descriptor::ENTRY_OFFSET] = descriptor::SIZE as u8;
        for &(directive, value) in FIELDS.iter().chain(fields) {
            let field = Field::by_directive(directive.as_bytes(), processor);
            let Some(bits) = field.and_then(|field| field.bits) else { continue };
            bits.write(&mut image, value);
        }
        let image = [&image, code].concat();

        let mut memory = Memory::default();
        let descriptor = memory.allocate(image.len() as u64, Access::Execute).unwrap();
        let kernarg = memory.allocate(BUFFER as u64, Access::ReadWrite).unwrap();
        let ramp: Vec<_> = (0..BUFFER).map(|offset| offset as u8).collect();
        assert!(memory.write(descriptor, &image) && memory.write(kernarg, &ramp));
        let (grid, base) = ([isa.wave_size(), 1, 1], Dispatch::new(processor, descriptor));
        let dispatch =
            Dispatch { kernarg, grid, group_size: grid, lds_size: 512, private_size: 16, ..base };
        Program { memory, dispatch, entry: descriptor + descriptor::SIZE as u64 }
    }

    pub fn shaped(mut self, grid: [u32; 3], group_size: [u32; 3]) -> Program {
        (self.dispatch.grid, self.dispatch.group_size) = (grid, group_size);
        self
    }

    pub fn run(&self) -> Outcome {
        let options = Options { instruction_limit: 3_000_000, profile: true, threads: None };
        gcnkit_sim::run(&self.memory, &self.dispatch, &options).unwrap()
    }

    pub fn stop(&self) -> Stop {
        self.run().stop.expect("the run stops")
    }

    pub fn violation(&self) -> Violation {
        match self.stop().reason {
            Reason::Violation(violation) => violation,
            other => panic!("{other:?}"),
        }
    }

    /// The last wave, at its last instruction.
    pub fn end(&self) -> Wave {
        let mut last = None;
        let mut keep = |wave: &Wave, _: &[u8]| {
            last = Some(wave.clone());
            false
        };
        let outcome =
            gcnkit_sim::watch(&self.memory, &self.dispatch, &Options::default(), &mut keep);
        assert_eq!(outcome.unwrap().stop.map(|stop| stop.reason), None);
        last.unwrap()
    }

    pub fn dword(&self, offset: u64) -> u32 {
        let mut bytes = [0; 4];
        assert!(self.memory.read(self.dispatch.kernarg + offset, &mut bytes));
        u32::from_le_bytes(bytes)
    }
}

pub fn vgpr(wave: &Wave, index: usize) -> &[u32] {
    wave.vgprs().nth(index).unwrap()
}
