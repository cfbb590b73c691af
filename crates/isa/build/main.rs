//! Turns the text in `tables/` into the static data that `src/table.rs` declares.
//!
//! The data holds indices and no pointers, so the loader has nothing to relocate at start-up.

mod effects;
#[path = "../src/hash.rs"]
mod hash;
mod index;
mod pool;
mod rows;
mod shape;
mod spec;

use pool::Output;
use spec::models::Models;
use std::fmt::Write;
use std::path::Path;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=tables");
    let models = Models::load();
    let formats: Vec<_> = (0..models.0.len()).map(|m| spec::formats::load(&models, m)).collect();
    let mut out = Output::default();
    let forms = rows::forms(&models, &formats, &mut out)?;
    index::by_opcode(&formats, &forms, &mut out);
    index::by_name(&models, &forms, &mut out);
    names(&models, &mut out);
    model_constants(&models, &mut out);
    let folder = std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    std::fs::write(Path::new(&folder).join("tables.rs"), out.finish())
}

fn names(models: &Models, out: &mut Output) {
    let mut items = Vec::new();
    for cell in rows::cells(models, include_str!("../tables/names.txt")) {
        let (name, rows::Cell { heading, targets, value, .. }) = (out.span(cell.name), cell);
        items.push(format!(
            "Name {{ group: Group::{heading}, name: {name}, value: {value}, targets: {targets} }}"
        ));
    }
    out.array("NAMES", "Name", &items);
}

fn model_constants(models: &Models, out: &mut Output) {
    let mut processors = Vec::new();
    out.text += "#[allow(dead_code, reason = \"not every model needs a rule\")] pub mod model {\n";
    for (index, model) in models.0.iter().enumerate() {
        _ = writeln!(out.text, "pub const GFX{}: u8 = {index};", model.name.to_uppercase());
        processors.extend(model.processors.iter().map(|name| format!("({name:?}, {index})")));
    }
    out.text += "}\n";
    for (name, bit) in spec::models::MODES {
        _ = writeln!(out.text, "pub const {}: u32 = {bit:#x};", name.to_uppercase());
    }
    out.array("PROCESSORS", "(&str, u8)", &processors);
}
