//! The dumps of one code object, in the order in which LLVM prints them.

use gcnkit_output::Text;

use super::file::File;
use super::options::Options;
use super::tree::{Syntax, Tree};
use super::{
    contents, dynamic, hashes, header, linker_hints, notes, relocations, sections, segments,
    symbols, unwind, versions,
};

/// One dump: whether it is asked for, and how it is written in GNU's style and in LLVM's.
struct Dump {
    is_wanted: fn(&Options) -> bool,
    gnu: fn(&File, &Options, &mut Vec<u8>),
    llvm: fn(&File, &Options, &mut Tree),
}

const DUMPS: &[Dump] = &[
    Dump {
        is_wanted: |options| options.file_header,
        gnu: |file, _, out| header::gnu(file, out),
        llvm: |file, _, tree| header::llvm(file, tree),
    },
    Dump {
        is_wanted: |options| options.sections || options.section_details,
        gnu: |file, options, out| match options.section_details {
            true => sections::details(file, out),
            false => sections::gnu(file, out),
        },
        llvm: sections::llvm,
    },
    Dump {
        is_wanted: |options| options.hash_symbols,
        gnu: |file, _, out| hashes::symbols(file, out),
        llvm: |_, _, _| {},
    },
    Dump {
        is_wanted: |options| options.segments,
        gnu: |file, _, out| segments::gnu(file, out),
        llvm: |file, _, tree| segments::llvm(file, tree),
    },
    Dump {
        is_wanted: |options| options.section_mapping.unwrap_or(options.segments),
        gnu: |file, _, out| segments::mapping(file, out),
        llvm: |_, _, _| {},
    },
    Dump {
        is_wanted: |options| options.dynamic_table,
        gnu: |file, _, out| dynamic::gnu(file, out),
        llvm: |file, _, tree| dynamic::llvm(file, tree),
    },
    Dump {
        is_wanted: |options| options.needed_libraries,
        gnu: |file, _, out| dynamic::needed(file, &mut Tree::new(out, Syntax::Text)),
        llvm: |file, _, tree| dynamic::needed(file, tree),
    },
    Dump {
        is_wanted: |options| options.relocations,
        gnu: |file, _, out| relocations::gnu(file, out),
        llvm: |file, options, tree| relocations::llvm(file, options.expand_relocations, tree),
    },
    Dump {
        is_wanted: |options| options.dynamic_relocations,
        gnu: |file, _, out| relocations::gnu_dynamic(file, out),
        llvm: |file, options, tree| {
            relocations::llvm_dynamic(file, options.expand_relocations, tree)
        },
    },
    Dump {
        is_wanted: |options| options.unwind,
        gnu: |file, _, out| unwind::write(file, out),
        llvm: |file, _, tree| match tree.is_json() {
            false => unwind::write(file, tree.out),
            true if file.object.section_by_name(".eh_frame").is_none() => {}
            true => file.warn(".eh_frame has no JSON form, and is left out"),
        },
    },
    Dump {
        is_wanted: |options| options.symbols || options.dynamic_symbols,
        gnu: symbols::gnu,
        llvm: symbols::llvm,
    },
    Dump {
        is_wanted: |options| !options.string_dumps.is_empty() || !options.hex_dumps.is_empty(),
        gnu: contents::write,
        llvm: |file, options, tree| contents::write(file, options, tree.out),
    },
    Dump {
        is_wanted: |options| options.hash_table,
        gnu: |file, _, out| hashes::sysv_table(file, &mut Tree::new(out, Syntax::Text)),
        llvm: |file, _, tree| hashes::sysv_table(file, tree),
    },
    Dump {
        is_wanted: |options| options.gnu_hash_table,
        gnu: |file, _, out| hashes::gnu_table(file, &mut Tree::new(out, Syntax::Text)),
        llvm: |file, _, tree| hashes::gnu_table(file, tree),
    },
    Dump {
        is_wanted: |options| options.versions,
        gnu: |file, _, out| versions::gnu(file, out),
        llvm: |file, _, tree| versions::llvm(file, tree),
    },
    Dump {
        is_wanted: |options| options.groups,
        gnu: |file, _, out| linker_hints::gnu_groups(file, out),
        llvm: |file, _, tree| linker_hints::llvm_groups(file, tree),
    },
    Dump {
        is_wanted: |options| options.histogram,
        gnu: |file, _, out| hashes::gnu_histograms(file, out),
        llvm: |file, _, tree| hashes::llvm_histograms(file, tree),
    },
    Dump {
        is_wanted: |options| options.addrsig,
        gnu: |file, _, out| linker_hints::gnu_addrsig(file, out),
        llvm: |file, _, tree| linker_hints::llvm_addrsig(file, tree),
    },
    Dump {
        is_wanted: |options| options.notes,
        gnu: |file, _, out| notes::gnu(file, out),
        llvm: |file, _, tree| notes::llvm(file, tree),
    },
    Dump {
        is_wanted: |options| options.stack_sizes,
        gnu: |file, _, out| linker_hints::gnu_stack_sizes(file, out),
        llvm: |file, _, tree| linker_hints::llvm_stack_sizes(file, tree),
    },
];

/// Appends the dumps of `file`. GNU's style gives its name only if `shows_name` is set.
pub fn write(file: &File, name: &str, shows_name: bool, options: &Options, out: &mut Vec<u8>) {
    let wanted = DUMPS.iter().filter(|dump| (dump.is_wanted)(options));
    let Some(syntax) = options.llvm_style else {
        if shows_name {
            out.text("\nFile: ").text(name).push(b'\n');
        }
        return wanted.for_each(|dump| (dump.gnu)(file, options, out));
    };
    let mut tree = Tree::new(out, syntax);
    if tree.is_json() {
        tree.record("", |tree| {
            tree.record("FileSummary", |tree| header::summary(file, name, tree));
            wanted.for_each(|dump| (dump.llvm)(file, options, tree));
        });
    } else {
        tree.out.push(b'\n');
        header::summary(file, name, &mut tree);
        wanted.for_each(|dump| (dump.llvm)(file, options, &mut tree));
    }
}
