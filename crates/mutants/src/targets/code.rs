//! Machine code and assembly. An input's first byte picks the GPU and the wave size.

use std::collections::BTreeMap;
use std::io;

use gcnkit_asm::Options;
use gcnkit_flow::{Frames, Function, Liveness, RegisterSet};
use gcnkit_isa::Isa;
use gcnkit_object::CodeObject;

use super::consume;
use crate::Seeds;

/// The instruction set that an input picks, and the rest of the input.
pub fn pick(bytes: &[u8]) -> Option<(Isa, &[u8])> {
    let (&choice, rest) = bytes.split_first()?;
    let processor = Isa::processors().nth(usize::from(choice >> 1) % Isa::processors().count())?;
    Some((Isa::new(processor).ok()?.with_wave_size(32 << (choice & 1)), rest))
}

/// The first byte that picks `processor`.
fn choice_of(processor: &str) -> Option<u8> {
    Isa::processors().position(|name| name == processor).map(|index| index as u8 * 2)
}

/// Each mnemonic that some random words are on a GPU of each kind. Compilers use few of them, and
/// coverage doesn't lead from one row of a table to the next.
fn rare_instructions() -> impl Iterator<Item = Vec<u8>> {
    let choices = ["gfx803", "gfx950", "gfx1030", "gfx1100", "gfx1201"].map(choice_of);
    choices.into_iter().flatten().flat_map(|choice| {
        let (mut random, mut found) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        let (isa, _) = pick(&[choice]).expect("it is a processor's own choice");
        for _ in 0..200_000 {
            // Most fields have values that are invalid, but zero seldom is.
            let word = random.u128(..) & (random.u128(..) | 0xffff_0000);
            if let Some(instruction) = isa.decode(&word.to_le_bytes()) {
                found.entry(instruction.mnemonic()).or_insert(instruction);
            }
        }
        found.into_values().map(move |instruction| [&[choice], instruction.bytes()].concat())
    })
}

/// Short runs of compiled code, and single instructions.
pub fn snippets() -> io::Result<Vec<Vec<u8>>> {
    let mut snippets: Vec<_> = rare_instructions().collect();
    for file in Seeds::Files(&["run/kernels-*", "listings/*.co"]).read()? {
        let functions = CodeObject::parse(&file).and_then(|object| Function::all(&object));
        for function in functions.into_iter().flatten() {
            let choice = choice_of(function.isa.processor());
            let runs = function.code.chunks(64).take(8);
            snippets.extend(runs.map(|run| [choice.as_slice(), run].concat()));
        }
    }
    Ok(snippets)
}

/// The paragraphs of sources, and single statements for each GPU.
pub fn sources() -> io::Result<Vec<Vec<u8>>> {
    let column = |column| Seeds::Cells { file: "isa/statements.txt", separator: " ; ", column };
    let files = Seeds::Of("assembly").read()?.join(&b"\n\n"[..]);
    let files = String::from_utf8_lossy(&files);
    let paragraphs = files.split("\n\n").map(|part| (b"gfx90a".into(), format!("{part}\n").into()));
    let statements = column(0).read()?.into_iter().zip(column(1).read()?);
    let picked = |(processor, source): (Vec<u8>, Vec<u8>)| {
        choice_of(&String::from_utf8_lossy(&processor)).into_iter().chain(source).collect()
    };
    Ok(paragraphs.chain(statements).map(picked).collect())
}

pub fn instructions(bytes: &[u8]) -> bool {
    let Some((isa, code)) = pick(bytes) else { return false };
    let mut is_decoded = false;
    for instruction in isa.instructions(code).flat_map(|(_, decoded)| decoded) {
        consume(instruction.operands().chain(instruction.implicit_operands()));
        consume(instruction.modifiers());
        consume(instruction.waits());
        consume([instruction.canonical().is_doubtful(), instruction.round_trips()]);
        is_decoded = true;
    }
    let function = Function::new(isa, 0x1000, code);
    let (graph, spills) = gcnkit_flow::spills(&function);
    consume(spills);
    consume(Liveness::new(&graph, RegisterSet::default()).pressures());
    consume(Frames::derive(&function));
    is_decoded
}

/// Assembles, and hands the object to `lint`.
pub fn assembly(bytes: &[u8]) -> bool {
    let Some((isa, source)) = pick(bytes) else { return false };
    let options = Options {
        gpu: isa.processor().parse().ok(),
        include_dirs: ["asm", "link"].map(|folder| crate::fixtures().join(folder)).into(),
        debug: bytes[0] & 1 == 1,
        ..Options::default()
    };
    let outcome = gcnkit_asm::assemble("input.s", source, &options);
    consume(outcome.diagnostics.iter().map(ToString::to_string));
    outcome.output.map(|object| consume(gcnkit_lint::lint(&object, &Default::default()))).is_some()
}
