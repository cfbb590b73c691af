//! Containers, code objects and crashes.

use std::io;

use gcnkit_container::{Found, Input, bitcode};
use gcnkit_link::link;
use gcnkit_object::{CodeObject, NT_AMDGPU_METADATA, yaml};
use gcnkit_triage::{Crash, Options};

use super::{consume, drop_in};
use crate::Seeds;

pub fn containers(bytes: &[u8]) -> bool {
    let mut has_loaded = false;
    for found in Input::from_bytes("input", bytes.to_vec()).walk() {
        let Ok(Found::Bundle(bundle)) = found else { continue };
        for image in &bundle.images {
            consume([image.verify()]);
            consume(image.target_id());
            let Ok(loaded) = image.load() else { continue };
            consume(bitcode::Summary::of(&loaded));
            has_loaded = true;
        }
    }
    has_loaded
}

pub fn elf(bytes: &[u8]) -> bool {
    drop_in("readelf -a --hash-symbols --dyn-relocations --addrsig --stack-sizes -", bytes);
    let options =
        gcnkit_link::Options { gc_sections: bytes.len().is_multiple_of(2), ..Default::default() };
    consume(
        link(&[gcnkit_link::Input::new("input", bytes)], &options)
            .map(|image| image.write_to(&mut io::sink())),
    );
    let Ok(object) = CodeObject::parse(bytes) else { return false };
    consume(object.sections().map(|section| object.uncompressed_data(&section)));
    consume(object.kernels().into_iter().flatten().map(|kernel| kernel.occupancy()));
    true
}

/// The MessagePack of each kind of code object.
pub fn metadata_notes() -> io::Result<Vec<Vec<u8>>> {
    let files = Seeds::Of("metadata").read()?;
    let objects = files.iter().flat_map(|file| CodeObject::parse(file));
    let notes = objects.flat_map(|object| object.notes()).flatten();
    Ok(notes.filter(|note| note.kind == NT_AMDGPU_METADATA).map(|note| note.data.into()).collect())
}

/// Reads a note's MessagePack in each way, and then the YAML that it prints as.
pub fn metadata(bytes: &[u8]) -> bool {
    let file = with_note(bytes);
    let kernels = CodeObject::parse(&file).expect("only the note is damaged").kernel_metadata();
    consume(kernels.iter().flatten().map(|kernel| kernel.arguments()));
    consume([yaml::verify(bytes)]);
    let mut text = Vec::new();
    let is_printed = yaml::print(&mut text, bytes).is_ok();
    consume(yaml::parse(&String::from_utf8_lossy(&text)).map(|document| yaml::encode(&document)));
    is_printed
}

/// An object whose only content is a metadata note.
fn with_note(contents: &[u8]) -> Vec<u8> {
    let size = contents.len();
    let source = format!(
        ".amdgcn_target \"amdgcn-amd-amdhsa--gfx90a\"
         .section .note,\"a\",@note
         .p2align 2
         .long 7, {size}, {NT_AMDGPU_METADATA}
         .ascii \"AMDGPU\\0\\0\"
         .zero {size}
         .p2align 2"
    );
    let outcome = gcnkit_asm::assemble("note.s", source.as_bytes(), &Default::default());
    let mut file = outcome.output.expect("the source is sound");
    let object = CodeObject::parse(&file).expect("the assembler wrote it");
    let start = object.offset_of(object.notes().expect("so is its note")[0].data) as usize;
    file[start..start + size].copy_from_slice(contents);
    file
}

/// Each wave of the logs, with only the start of its vector registers and of its LDS.
pub fn short_logs() -> io::Result<Vec<Vec<u8>>> {
    let text = Seeds::Of("logs").read()?.join(&b"\n-----"[..]);
    let shortened = |part: &str| {
        let is_bulk = |line: &&str| line.contains("[0] ") || line.trim_start().starts_with("0x0");
        let lines: Vec<_> = part.split_inclusive('\n').collect();
        let runs = lines.chunk_by(|line, next| is_bulk(line) && is_bulk(next));
        runs.flat_map(|run| run.iter().take(2)).flat_map(|line| line.bytes()).collect()
    };
    Ok(String::from_utf8_lossy(&text).split("\n-----").map(shortened).collect())
}

/// A core or a log.
pub fn crash(bytes: &[u8]) -> bool {
    let with = vec![crate::fixtures().join("cores/gather-gfx90a.co")];
    let options = Options { with, registers: bytes.len().is_multiple_of(2), ..Options::default() };
    let crash = Crash::read(&[Input::from_bytes("input", bytes.to_vec())]);
    crash.map(|crash| consume([crash.report(&options)])).is_ok()
}
