//! The rules for frames, variables and comment sections, through the API alone.

use gcnkit_emit::module::constants::{DW_ATE_float, DW_ATE_signed, DW_LANG_OpenCL};
use gcnkit_emit::module::{
    CompileUnit, Declaration, Function, Global, Module, Storage, Type, Value, Variable,
};
use gcnkit_emit::{Binding, Config, Format, Register, RegisterKind, SourceFile};
use gcnkit_object::{CodeObject, elf};

fn config(gpu: &str, format: Format) -> Config {
    Config::new(gpu.parse().unwrap()).unwrap().with_format(format)
}

fn with_debug_info(config: Config) -> Module {
    let unit = CompileUnit {
        file: SourceFile::new("test.cl"),
        producer: "test".into(),
        language: DW_LANG_OpenCL,
    };
    Module::with_debug_info(config, unit).unwrap()
}

/// Two functions with no subprograms.
fn two_functions(mut module: Module) -> Vec<u8> {
    for name in ["f", "g"] {
        module.begin_function(Function::new(name)).unwrap();
        module.instruction("s_nop 0").unwrap();
        module.end_function().unwrap();
    }
    module.finish().unwrap()
}

fn section<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let object = CodeObject::parse(object).unwrap();
    object.section_by_name(name).map(|section| object.section_data(&section).unwrap())
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn debug_information_or_a_forced_section_gives_each_function_a_frame() {
    for make in [with_debug_info, Module::with_forced_frames] {
        let text = String::from_utf8(two_functions(make(config("gfx900", Format::Text)))).unwrap();
        let lines: Vec<_> = text
            .lines()
            .map(str::trim)
            .filter(|line| line.contains(".cfi") || line.contains("s_nop"))
            .collect();
        let function = [".cfi_startproc", "s_nop 0", ".cfi_endproc"];
        assert_eq!(lines, [&[".cfi_sections .debug_frame"][..], &function, &function].concat());

        let object = two_functions(make(config("gfx900", Format::Object)));
        // Version 4, no augmentation, 8-byte addresses, factors of 4, column 16, one DW_CFA_nop.
        let cie = [12, 0, 0, 0, 255, 255, 255, 255, 4, 0, 8, 0, 4, 4, 16, 0];
        let mut fde = [0; 24];
        (fde[0], fde[16]) = (20, 4);
        assert_eq!(section(&object, ".debug_frame").unwrap(), [&cie[..], &fde, &fde].concat());
        assert_eq!(section(&object, ".eh_frame"), None);
    }
}

#[test]
fn with_neither_there_is_no_frame_section() {
    assert!(!contains(&two_functions(Module::new(config("gfx900", Format::Text))), b".cfi"));
    let object = two_functions(Module::new(config("gfx900", Format::Object)));
    assert_eq!((section(&object, ".debug_frame"), section(&object, ".eh_frame")), (None, None));
}

fn vgpr(index: u32) -> Storage {
    Storage::Register(Register::new(RegisterKind::Vgpr, index, 64).unwrap())
}

/// A function whose arguments lie in consecutive VGPRs, with how many each takes.
fn split_arguments(format: Format, address_space: Option<u32>) -> (Vec<u8>, Vec<u32>) {
    let mut module = with_debug_info(config("gfx900", format));
    let [half, float, double] = [("half", 2), ("float", 4), ("double", 8)]
        .map(|(name, size)| module.add_type(Type::base(name, DW_ATE_float, size)).unwrap());
    let arguments = [
        (Type::Vector(float, 4), 4),
        (Type::Vector(float, 2), 2),
        (Type::Vector(half, 4), 2),
        (Type::base("double", DW_ATE_float, 8), 2),
        (Type::Vector(double, 2), 4),
        (Type::base("long", DW_ATE_signed, 8), 2),
        (Type::Pointer { pointee: Some(float), address_space: 0 }, 2),
    ];
    module
        .begin_function(Function {
            subprogram: Some(Declaration::new("split", 1)),
            ..Function::new("split")
        })
        .unwrap();
    let (mut next, counts) = (0, arguments.iter().map(|argument| argument.1).collect());
    for (index, (kind, count)) in arguments.into_iter().enumerate() {
        let declaration =
            Declaration::new(&format!("arg{index}"), 1).of_type(module.add_type(kind).unwrap());
        let variable = module.add_variable(Variable::Parameter(declaration)).unwrap();
        for part in (0..count).rev() {
            let value = Value { address_space, ..vgpr(next + part).into() };
            module.debug_value(variable, value.fragment(32 * part, 32)).unwrap();
        }
        assert!(
            module.debug_value(variable, Value::from(vgpr(0)).fragment(32 * count, 32)).is_err()
        );
        next += count;
    }
    module.instruction("s_setpc_b64 s[30:31]").unwrap();
    module.end_function().unwrap();
    (module.finish().unwrap(), counts)
}

#[test]
fn split_arguments_become_pieces_and_comments() {
    for (address_space, tag) in
        [(None, ""), (Some(1), "DW_OP_constu 1, DW_OP_swap, DW_OP_xderef, ")]
    {
        let (object, counts) = split_arguments(Format::Object, address_space);
        let text = String::from_utf8(split_arguments(Format::Text, address_space).0).unwrap();
        let mut registers = 0u8..;
        for (index, count) in counts.into_iter().enumerate() {
            let mut location = Vec::new();
            for (part, register) in (0..count).zip(&mut registers) {
                let comment = format!(
                    "\t;DEBUG_VALUE: split:arg{index} <- [{tag}DW_OP_LLVM_fragment {} 32] $vgpr{register}\n",
                    32 * part
                );
                assert!(text.contains(&comment), "{comment}");
                // What llc writes: regx, or bregx 0, lit1, swap, xderef; then piece 4.
                location.extend(match address_space {
                    None => vec![0x90, 0x80 + register, 0x14, 0x93, 4],
                    Some(_) => vec![0x92, 0x80 + register, 0x14, 0, 0x31, 0x16, 0x18, 0x93, 4],
                });
            }
            location.insert(0, location.len() as u8);
            assert!(contains(section(&object, ".debug_info").unwrap(), &location), "arg{index}");
        }
    }
}

#[test]
fn a_variable_that_moves_gets_a_location_list() {
    let mut module = with_debug_info(config("gfx900", Format::Object));
    let long = module.add_type(Type::base("long", DW_ATE_signed, 8)).unwrap();
    module
        .begin_function(Function {
            subprogram: Some(Declaration::new("f", 1)),
            ..Function::new("f")
        })
        .unwrap();
    let x = module.add_variable(Variable::Local(Declaration::new("x", 2).of_type(long))).unwrap();
    let steps = [
        Value::from(vgpr(1)).fragment(32, 32),
        Value::from(Storage::Constant(-1)).fragment(0, 32),
        Storage::Undefined.into(),
    ];
    for value in steps {
        module.debug_value(x, value).unwrap();
        module.instruction("s_nop 0").unwrap();
    }
    module.end_function().unwrap();
    let object = module.finish().unwrap();
    let entries = [
        &[4, 0, 4, 7, 0x93, 4, 0x90, 0x81, 0x14, 0x93, 4][..],
        &[4, 4, 8, 10, 0x11, 0x7f, 0x9f, 0x93, 4, 0x90, 0x81, 0x14, 0x93, 4],
        &[0],
    ];
    assert!(section(&object, ".debug_loclists").unwrap().ends_with(&entries.concat()));
}

#[test]
fn globals_in_comment_sections_are_never_loaded() {
    let mut module = Module::new(config("fiji", Format::Object));
    let globals = [
        ("one", ".AMDGPU.comment.info_1", Binding::Local, false, 0),
        ("two", ".AMDGPU.comment.info_2", Binding::Global, true, 0),
        ("three", ".AMDGPU.comment.info_3", Binding::Global, false, 0),
        ("four", ".AMDGPU.metadata.x", Binding::Global, false, 3),
        ("five", ".AMDGPU.metadata.y", Binding::Global, true, 2),
    ];
    for (name, section, binding, is_constant, _) in globals {
        let data = format!("{name:>16}");
        module
            .global(&Global {
                section: Some(section),
                binding,
                is_constant,
                ..Global::new(name, data.as_bytes())
            })
            .unwrap();
    }
    let object = module.finish().unwrap();
    let linked = gcnkit_link::link(&[gcnkit_link::Input::new("a.o", &object)], &Default::default())
        .unwrap()
        .to_vec()
        .unwrap();
    for file in [&object, &linked].map(|bytes| CodeObject::parse(bytes).unwrap()) {
        for (name, section, binding, _, flags) in globals {
            let section = file.section_by_name(section).unwrap();
            assert_eq!((section.kind, section.flags.0), (elf::SHT_PROGBITS, flags));
            let data = file.section_data(&section).unwrap();
            assert_eq!(data, format!("{name:>16}").as_bytes());
            let symbol = file
                .symbols()
                .unwrap()
                .iter()
                .find(|symbol| symbol.name == name.as_bytes())
                .unwrap();
            assert_eq!(
                (symbol.size, symbol.binding.0, symbol.section),
                (16, binding as u8, Some(section.index))
            );
            let is_loaded =
                file.loaded_bytes(section.address).is_some_and(|loaded| loaded.starts_with(data));
            let in_segment = file.segments().iter().any(|segment| {
                let start = segment.p_offset.get(Default::default());
                (start..start + segment.p_filesz.get(Default::default())).contains(&section.offset)
            });
            assert_eq!(
                [is_loaded, in_segment],
                [flags != 0 && !file.is_relocatable(); 2],
                "{name}"
            );
        }
    }
}

#[test]
fn misuse_is_an_error() {
    let mut module = Module::new(config("gfx942", Format::Object));
    assert!(module.end_function().is_err());
    assert!(
        module
            .begin_function(Function {
                subprogram: Some(Declaration::new("f", 1)),
                ..Function::new("f")
            })
            .is_err()
    );
    module.begin_function(Function::new("f")).unwrap();
    module.instruction("s_branch .Lnowhere").unwrap();
    module.end_function().unwrap();
    assert_eq!(module.finish().unwrap_err().to_string(), "undefined label '.Lnowhere'");
}
