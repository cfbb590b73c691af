//! Metadata as YAML, and other notes as bytes.

use gcnkit_object::yaml::{self, Value};
use gcnkit_object::{NT_AMDGPU_METADATA, Note};
use gcnkit_output::Text;
use rustc_hash::FxHashSet;

use super::data::write_bytes;
use crate::Error;
use crate::program::{Content, Program};

/// What starts a comment in assembly, and so can't stand in a metadata block.
const COMMENT_MARKS: [&str; 4] = [";", "//", "/*", "#"];

pub fn text(program: &Program) -> Result<Vec<u8>, Error> {
    let mut out = Vec::new();
    // GNU's notes, such as the build ID, are the linker's.
    for note in program.object.notes()?.into_iter().filter(|note| note.name != b"GNU") {
        let is_metadata =
            (note.name, note.kind) == (b"AMDGPU", NT_AMDGPU_METADATA) && yaml::is_hsa(note.data);
        let selected = (is_metadata && program.is_partial).then(|| select(program, note.data));
        let data = selected.as_ref().and_then(Option::as_deref).unwrap_or(note.data);
        match is_metadata.then(|| exact_yaml(data)).flatten() {
            Some(yaml) => {
                out.text("\n\t.amdgpu_metadata\n").text(yaml).text("\t.end_amdgpu_metadata\n");
            }
            None => write_raw(&mut out, &Note { data, ..note }),
        }
    }
    Ok(out)
}

/// The metadata with only the selected kernels.
fn select(program: &Program, mut data: &[u8]) -> Option<Vec<u8>> {
    let descriptors =
        program.pieces.iter().filter(|p| p.is_selected && p.content == Content::Descriptor);
    let names: FxHashSet<_> =
        descriptors.filter_map(|piece| Some(program.symbols[piece.symbol?].raw.name)).collect();
    let mut document = rmpv::decode::read_value(&mut data).ok()?;
    let Value::Map(entries) = &mut document else { return None };
    for (key, value) in entries {
        if let (Some("amdhsa.kernels"), Value::Array(kernels)) = (key.as_str(), value) {
            kernels
                .retain(|kernel| kernel[".symbol"].as_slice().is_some_and(|s| names.contains(s)));
        }
    }
    Some(yaml::encode(&document))
}

/// The metadata as YAML, if an assembler would give back these bytes from that.
fn exact_yaml(data: &[u8]) -> Option<String> {
    yaml::verify(data).ok()?;
    let mut text = Vec::new();
    yaml::print(&mut text, data).ok()?;
    let text = String::from_utf8(text).ok()?;
    let is_exact = !COMMENT_MARKS.iter().any(|mark| text.contains(mark))
        && yaml::encode(&yaml::parse(&text).ok()?) == data;
    is_exact.then_some(text)
}

fn write_raw(out: &mut Vec<u8>, note: &Note) {
    let mut yaml = Vec::new();
    out.push(b'\n');
    if note.kind == NT_AMDGPU_METADATA && yaml::print(&mut yaml, note.data).is_ok() {
        out.text("; No metadata block gives these bytes. They read:\n");
        yaml.split_inclusive(|&byte| byte == b'\n').for_each(|line| _ = out.text("; ").text(line));
    }
    out.text("\t.section .note,\"a\",@note\n\t.p2align 2\n\t.long ").decimal(note.name.len() + 1);
    out.text(", ").decimal(note.data.len()).text(", ").decimal(note.kind).push(b'\n');
    for bytes in [&[note.name, &[0]].concat(), note.data] {
        write_bytes(out, bytes, true);
        out.text("\t.p2align 2\n");
    }
}
