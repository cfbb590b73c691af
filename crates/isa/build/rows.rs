//! The probed tables: groups of rows under a heading.

use crate::pool::Output;
use crate::shape::Shape;
use crate::spec::formats::Format;
use crate::spec::models::{MODES, Models};
use crate::spec::{lines, number, stem};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

/// One `targets:value` of a row.
pub struct Cell<'a> {
    pub heading: &'a str,
    pub name: &'a str,
    /// A bit for each model, and for each of [`MODES`] in which it holds.
    pub targets: u32,
    pub value: &'a str,
}

pub fn cells<'a>(models: &Models, text: &'a str) -> Vec<Cell<'a>> {
    let (mut cells, mut heading) = (Vec::new(), "");
    for line in lines(text) {
        let Some((name, rest)) = line.strip_prefix("  ").and_then(|row| row.split_once(' ')) else {
            heading = line;
            continue;
        };
        for (targets, value) in rest.split(' ').filter_map(|cell| cell.split_once(':')) {
            let (set, only) = targets.split_once('/').unwrap_or((targets, ""));
            // Modes come in pairs, and naming one rules out the other.
            let modes = (0..MODES.len()).filter(|i| !only.contains(MODES[i ^ 1].0));
            let targets = modes.fold(models.set(set), |targets, i| targets | MODES[i].1);
            cells.push(Cell { heading, name, targets, value });
        }
    }
    cells
}

/// One mnemonic with one opcode and shape.
pub struct Form {
    pub stem: String,
    pub shape: Rc<Shape>,
    pub targets: u32,
    /// Its word with no operands.
    pub bits: u128,
}

/// Reads every row and writes `FORMS`, in the order returned.
pub fn forms(
    models: &Models,
    formats: &[Vec<Format>],
    out: &mut Output,
) -> std::io::Result<Vec<Form>> {
    let all_models = models.set("803-");
    let mut found = BTreeMap::new();
    for name in formats.iter().flatten().map(|format| format.name).collect::<BTreeSet<_>>() {
        let text = std::fs::read_to_string(format!("tables/rows/{name}.txt"))?;
        let mut shapes: HashMap<(&str, usize), Rc<Shape>> = HashMap::new();
        for cell in cells(models, &text) {
            for model in (0..formats.len()).filter(|model| cell.targets >> model & 1 == 1) {
                let shape = shapes.entry((cell.heading, model)).or_insert_with(|| {
                    let format = formats[model].iter().find(|format| format.name == name);
                    Rc::new(Shape::new(format.expect("a format"), cell.heading, out))
                });
                let modes = cell.targets & !all_models;
                let key = (cell.name.to_string(), number(cell.value), shape.index, modes);
                found.entry(key).or_insert((shape.clone(), modes)).1 |= 1 << model;
            }
        }
    }
    let (mut forms, mut items, mut effects) = (Vec::new(), Vec::new(), HashMap::new());
    for ((mnemonic, opcode, index, _), (shape, targets)) in found {
        let stem = stem(&mnemonic).to_string();
        let add = |stem: &String| out.effects.add(crate::effects::of(stem));
        let effects = *effects.entry(stem.clone()).or_insert_with_key(add);
        let name = out.span(&mnemonic);
        items.push(format!("Form::new({name}, {targets:#x}, {index}, {opcode}, {effects})"));
        forms.push(Form { stem, targets, bits: shape.value | shape.opcode.place(opcode), shape });
    }
    out.array("FORMS", "Form", &items);
    Ok(forms)
}
