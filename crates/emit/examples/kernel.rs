//! Builds a kernel with debug information: `kernel OUT.o`, or `kernel OUT.s` for its text.

use gcnkit_emit::module::constants::{DW_ATE_unsigned, DW_LANG_OpenCL};
use gcnkit_emit::module::{
    CompileUnit, Declaration, Function, Module, Storage, Type, Value, Variable,
};
use gcnkit_emit::{
    Cfi, Config, Format, Location, Register, RegisterKind, Section, SourceFile, yaml,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const METADATA: &str = "
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {.name: iota, .symbol: iota.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64,
     .sgpr_count: 8, .vgpr_count: 2, .max_flat_workgroup_size: 256,
     .args: [{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}]}
";

/// Compiles, by hand:
///
/// 1. `kernel void iota(global uint *out) {`
/// 2. `  uint i = get_local_id(0);`
/// 3. `  out[i] = i;`
/// 4. `}`
pub fn build(format: Format) -> Result<Vec<u8>> {
    let config = Config::new("gfx942".parse()?)?.with_format(format);
    let unit = CompileUnit {
        file: SourceFile::new("iota.cl"),
        producer: "an example".into(),
        language: DW_LANG_OpenCL,
    };
    let mut module = Module::with_debug_info(config, unit)?;
    let uint = module.add_type(Type::base("uint", DW_ATE_unsigned, 4))?;
    let pointer = module.add_type(Type::Pointer { pointee: Some(uint), address_space: 0 })?;
    let register = |kind, index| {
        Register::new(kind, index, 64).map(Storage::Register).ok_or("no such register")
    };

    let subprogram = Some(Declaration::new("iota", 1));
    let kernel = module.begin_function(Function { subprogram, ..Function::kernel("iota") })?;
    let out =
        module.add_variable(Variable::Parameter(Declaration::new("out", 1).of_type(pointer)))?;
    let i = module.add_variable(Variable::Local(Declaration::new("i", 2).of_type(uint)))?;
    // Nothing calls a kernel, so unwinding ends here.
    module.cfi(Cfi::Undefined, &[Register::PC.0.into()])?;

    module.location(Location::new(0, 1, 0))?;
    module.instruction("s_load_dwordx2 s[0:1], s[0:1], 0")?;
    module.location(Location { prologue_end: true, ..Location::new(0, 2, 12) })?;
    module.instruction("v_and_b32 v0, (1 << 10) - 1, v0")?;
    module.debug_value(i, register(RegisterKind::Vgpr, 0)?)?;
    module.location(Location::new(0, 3, 10))?;
    module.instruction("v_lshlrev_b32 v1, 2, v0")?;
    module.instruction("s_waitcnt lgkmcnt(0)")?;
    for half in 0..2 {
        module.debug_value(
            out,
            Value::from(register(RegisterKind::Sgpr, half)?).fragment(32 * half, 32),
        )?;
    }
    module.instruction("global_store_dword v1, v0, s[0:1]")?;
    module.location(Location::new(0, 4, 1))?;
    module.instruction("s_endpgm")?;
    module.end_function()?;

    module.switch_section(&Section::named(".rodata"))?;
    module.align(64)?;
    let settings = [
        module.descriptor_setting(".amdhsa_user_sgpr_kernarg_segment_ptr", 1)?,
        module.descriptor_setting(".amdhsa_kernarg_size", 8)?,
        module.descriptor_setting(".amdhsa_next_free_vgpr", 2)?,
        module.descriptor_setting(".amdhsa_next_free_sgpr", 2)?,
        module.descriptor_setting(".amdhsa_accum_offset", 4)?,
    ];
    module.kernel_descriptor(kernel, &settings)?;
    module.metadata(&yaml::parse(METADATA)?)?;
    Ok(module.finish()?)
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).ok_or("usage: kernel OUT.o|OUT.s")?;
    let format = if path.ends_with(".s") { Format::Text } else { Format::Object };
    Ok(std::fs::write(path, build(format)?)?)
}
