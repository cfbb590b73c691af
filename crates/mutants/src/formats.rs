//! The table of formats. A new parser is a row, and a new command is a line of each row that it reads.

use crate::Focus::{self, Binary, Sections, Text};
use crate::Format;
use crate::Seeds::{Cells, Files};

pub const DWARF: Focus = Sections(&[".debug_", ".rela.debug_", ".eh_frame", ".apple_"]);
pub const CODEVIEW: Focus = Sections(&[".debug$"]);

/// Every kind of input that gcnkit parses.
pub const FORMATS: &[Format] = &[
    Format {
        name: "containers",
        focus: Binary,
        seeds: Files(&[
            "containers/*.a",
            "containers/*.bc",
            "containers/*.bin",
            "containers/*.dll",
            "containers/*.elf",
            "containers/*.exe",
            "containers/*.hipfb",
            "containers/*.kpack",
            "containers/*.lib",
            "containers/*.o",
            "containers/*.obj",
            "containers/*.s",
            "containers/*.so",
            "containers/*.whl",
        ]),
        commands: &["ls {}", "{}", "size {} --by section", "check {} --gpu gfx1101", "audit {}"],
    },
    Format {
        name: "elf",
        focus: Binary,
        seeds: Files(&[
            "containers/co-*",
            "link/*.o",
            "link/*.co",
            "link/*.a",
            "listings/tables.so",
            "asm/*.o",
        ]),
        commands: &[
            "readelf -a -C --hash-symbols --dyn-relocations --addrsig --stack-sizes {}",
            "readobj -a --hash-table --gnu-hash-table --needed-libs --expand-relocs {}",
            "objdump -x -T -R -d {}",
            "disasm {}",
            "kernels {} --json",
            "lint {} --json",
            "link {} --gc-sections --eh-frame-hdr -o {out}",
            "link {fixtures}/link/kernel.o {} --allow-multiple-definition -o {out}",
        ],
    },
    Format {
        name: "metadata",
        focus: Sections(&[".note", ".rodata"]),
        seeds: Files(&["containers/co-v*.hsaco", "listings/*.co", "link/kernel.o"]),
        commands: &[
            "kernels {} --args",
            "readelf --notes {}",
            "objdump -D -j .rodata {}",
            "disasm {}",
            "size {} --by template",
        ],
    },
    Format {
        name: "dwarf",
        focus: DWARF,
        seeds: Files(&["dwarf/*.co", "dwarf/*.o", "dwarf/*.dwo", "symbolize/frames.co"]),
        commands: &[
            "dwarfdump --all --verbose {}",
            "dwarfdump --verify {}",
            "symbolize --obj {} 0x10 0x1a40 0x1f20 0x2658",
            "locate {} --pc 0x1f20",
            "locate {} --pc 0x10",
            "locate {} --state {fixtures}/dwarf/wave.json",
            "cfi {}",
            "cfi {} --verify",
        ],
    },
    Format {
        name: "expressions",
        focus: Text,
        seeds: Cells { file: "dwarf/expressions.tsv", separator: "\t", column: 2 },
        commands: &[
            "eval --trace -- {text}",
            "eval --state {fixtures}/dwarf/wave.json --read 8 --json -- {text}",
        ],
    },
    Format {
        name: "instructions",
        focus: Sections(&[".text"]),
        seeds: Files(&[
            "listings/*.co",
            "cores/*.co",
            "dwarf/calls-*-O2.co",
            "containers/co-v2.hsaco",
        ]),
        commands: &[
            "objdump -d --symbolize-operands {}",
            "objdump -d --mcpu gfx803 {}",
            "objdump -d --mcpu gfx950 {}",
            "disasm {} --live",
            "cfi {} --derive",
            "kernels {} --spills",
            "lint {}",
        ],
    },
    Format {
        name: "assembly",
        focus: Text,
        seeds: Files(&["asm/*.s", "link/*.s", "dwarf/lanes.s", "listings/tables.s"]),
        commands: &[
            "as {} --gpu gfx90a -g -I {fixtures}/asm -I {fixtures}/link -o {out}",
            "mc -triple amdgcn-amd-amdhsa -mcpu gfx90a -show-encoding -I {fixtures}/asm {}",
            "lint {.s} --gpu gfx90a -I {fixtures}/asm -I {fixtures}/link",
        ],
    },
    Format {
        name: "statements",
        focus: Text,
        seeds: Cells { file: "isa/statements.txt", separator: " ; ", column: 1 },
        commands: &[
            "mc -triple amdgcn -mcpu gfx803 -show-encoding {}",
            "mc -triple amdgcn -mcpu gfx950 -show-encoding {}",
            "mc -triple amdgcn -mcpu gfx1030 -show-encoding {}",
            "mc -triple amdgcn -mcpu gfx1100 -show-encoding {}",
            "mc -triple amdgcn -mcpu gfx1200 -show-encoding {}",
            "mc -triple amdgcn -mcpu gfx1250 -show-encoding {}",
        ],
    },
    Format {
        name: "names",
        focus: Text,
        seeds: Cells { file: "demangle/names.tsv", separator: "\t", column: 0 },
        commands: &[
            "as {fixtures}/link/table.s --gpu gfx90a -D={text} -o {out}",
            "readelf --symbols --demangle {out}",
        ],
    },
    Format {
        name: "cores",
        focus: Binary,
        seeds: Files(&["cores/*core.zst"]),
        commands: &["triage {} --registers"],
    },
    Format {
        name: "logs",
        focus: Text,
        seeds: Files(&["agent-logs/*.log", "mutants/messages.log"]),
        commands: &["triage {} --all --with {fixtures}/cores/gather-gfx90a.co"],
    },
    Format {
        name: "baselines",
        focus: Text,
        seeds: Files(&["baselines/*.json"]),
        commands: &[
            "diff {} {fixtures}/baselines/v1.json --markdown",
            "diff {fixtures}/baselines/v1.json {} --fail-on spills,occupancy",
        ],
    },
    Format {
        name: "states",
        focus: Text,
        seeds: Files(&["dwarf/wave.json"]),
        commands: &[
            "locate {fixtures}/dwarf/clang23-gfx942-O2.co --state {}",
            "cfi {fixtures}/dwarf/clang23-gfx942-O2.co --state {}",
        ],
    },
    Format {
        name: "codeview",
        focus: CODEVIEW,
        seeds: Files(&[
            "containers/win-gcodeview*.obj",
            "containers/*.pdb",
            "containers/*pdb.dll",
            "codeview/*.obj",
            "codeview/*.pdb",
        ]),
        commands: &[
            "symbolize --obj {} 0x10 0x40 0x1010 0x1044 0x1100 __device_stub__saxpy",
            "audit {}",
        ],
    },
    Format {
        name: "spirv",
        focus: Binary,
        seeds: Files(&["containers/*.spv", "spirv/*.spv"]),
        commands: &[
            "symbolize --obj {} 0x30 0x100 0x200 0x300 0x400 810 0x600 scale",
            "kernels {} --args",
        ],
    },
    Format {
        name: "simulator",
        focus: Sections(&[".text", ".rodata"]),
        seeds: Files(&["run/kernels-*"]),
        commands: &[
            "run {} --kernel fill --groups 2 --group-size 70 --limit 3000 --threads 1 u32:1 out:1024:{out}",
            "run {} --kernel reverse --groups 1 --group-size 128 --lds 512 --limit 3000 out:512:{out} --profile",
            "run {} --kernel recurse --groups 1 --group-size 4 --stack 2048 --limit 3000 i32:1 out:16:{out}",
            "run {} --kernel linked --groups 1 --group-size 1 --stack 256 --limit 3000 i32:1 out:4:{out}",
        ],
    },
    Format {
        name: "launches",
        focus: Binary,
        seeds: Files(&["run/kernels-*"]),
        commands: &[
            "run {} --kernel fill --groups 1 --group-size 64 --limit 3000 u32:1 out:256:{out}",
            "run {} --kernel recurse --groups 1 --group-size 2 --stack 2048 --limit 3000 i32:1 out:8:{out} --break descend --core {out}.core",
        ],
    },
    Format {
        name: "arrays",
        focus: Text,
        seeds: Files(&["run/*.npy"]),
        commands: &[
            "run {fixtures}/run/kernels-gfx942.co --kernel fill --groups 1 --group-size 2 u32:1 inout:{.npy}:{out}.npy",
        ],
    },
    Format {
        name: "compilations",
        focus: Text,
        seeds: Files(&["driver/flags.rsp"]),
        // Without --explain, `cc` would run the compiler.
        commands: &[
            "cc --explain -- clang++ -x hip -c a.hip @{}",
            "cc --explain --json -- icpx -fsycl -c a.cpp @{}",
            "cc --explain -- clang-cl /c a.hip @{}",
        ],
    },
    Format {
        name: "databases",
        focus: Text,
        seeds: Files(&["mutants/compile_commands.json"]),
        commands: &["audit {.json}"],
    },
    Format {
        name: "edits",
        focus: Binary,
        seeds: Files(&[
            "containers/libmulti.so",
            "containers/libcompressed.so",
            "containers/libopenmp.so",
            "containers/libdwarf.so",
            "containers/*.elf",
            "containers/hip.o",
            "containers/rdc.o",
            "containers/bundle.hipfb",
            "containers/ccob-v3-*",
            "containers/offload-binaries.bin",
            "containers/co-v6-*",
            "dwarf/clang22-*",
            "dwarf/*-O2.o",
        ]),
        commands: &[
            "edit {} -o {out} --keep-gpu gfx1100 --compress",
            "edit {} -o {out} --strip-debug --comment a={fixtures}/containers/libmulti.so",
            "edit {} -o {out} --add-cfi",
        ],
    },
];
