//! `link`: its command line, its files and its failures. The library's tests check the layout.

use std::fs;

use gcnkit::object::CodeObject;

use crate::support::{Run, command, fixture};

fn link(line: &str) -> Run {
    Run::of(command(["link"]).args(line.split(' ')).current_dir(fixture("link")), "")
}

/// The bytes that a loader maps, past the ELF header.
fn loaded(image: &[u8]) -> &[u8] {
    let object = CodeObject::parse(image).unwrap();
    let end = object
        .sections()
        .filter(|section| section.address != 0)
        .map(|section| section.offset + section.file_size());
    &image[64..end.max().unwrap() as usize]
}

#[track_caller]
fn links_as(expected: &str, line: &str) {
    let image = link(&format!("{line} -o -")).exits(0).bytes;
    assert!(loaded(&image) == loaded(&fs::read(fixture(&format!("link/{expected}"))).unwrap()));
}

#[test]
fn the_flags_of_lld_give_its_images() {
    links_as("kernel.co", "kernel.o library.a");
    links_as(
        "kernel.co",
        "-flavor gnu -m elf64_amdgpu --no-undefined -shared -plugin-opt=mcpu=gfx90a kernel.o -L. -l:library.a",
    );
    links_as(
        "kernel-gc.co",
        "-shared --gc-sections --eh-frame-hdr kernel.o --start-group library.a --end-group",
    );
    links_as("mixed.co", "-shared -z muldefs -soname mixed mixed.o mixed.o");
    links_as(
        "mixed-symbolic.co",
        "-shared -Bsymbolic --apply-dynamic-relocs --hash-style=sysv -z norelro -znow -x mixed.o",
    );
}

#[test]
fn sources_are_assembled() {
    links_as("kernel.co", "--gpu gfx90a kernel.s helper.s table.s");
    link("helper.s -o -").exits(1).complains("helper.s:");
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("bad.s");
    fs::write(&source, "s_nop 0\ns_nonsense\n").unwrap();
    let run =
        link(&format!("--gpu gfx90a {} -o -", source.display())).exits(1).complains("bad.s:2:");
    assert!(run.bytes.is_empty());
}

#[test]
fn undefined_symbols_stay_dynamic_only_with_shared() {
    link("-shared mixed.o -o -").exits(0);
    link("mixed.o -o -").exits(1).complains("undefined symbol: ext");
    link("-shared --no-undefined mixed.o -o -").exits(1).complains("undefined symbol: ext");
    link("--defsym ext=0x10 mixed.o -o -").exits(0);
    link("--whole-archive library.a kernel.o -o -").exits(1).complains("undefined symbol: missing");
}

#[test]
fn removed_sections_are_listed() {
    link("--gc-sections --print-gc-sections kernel.o library.a -o /dev/null")
        .exits(0)
        .prints("removing unused section kernel.o:(.text.unreached)\n");
}

#[test]
fn a_failed_link_changes_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.co");
    fs::copy(fixture("link/mixed.o"), &output).unwrap();
    link(&format!("kernel.o kernel.o -o {}", output.display()))
        .exits(1)
        .complains("duplicate symbol: kernel");
    link(&format!("-shared {0} -o {0}", output.display()))
        .exits(1)
        .complains("both an input and the output");
    assert_eq!(fs::read(&output).unwrap(), fs::read(fixture("link/mixed.o")).unwrap());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn what_is_not_implemented_is_refused_by_name() {
    link("kernel.o -T layout.ld")
        .exits(1)
        .complains("-T layout.ld: linker scripts are not supported");
    link("README.md").exits(1).complains("linker scripts are not supported");
    link("-r kernel.o").exits(1).complains("`-r`");
    link("-z execstack kernel.o").exits(1).complains("`-z execstack`");
    link("missing.o -lmissing").exits(1).complains("cannot open missing.o").complains("-lmissing");
}
