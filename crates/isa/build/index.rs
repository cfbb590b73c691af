//! The two ways to find a form: by the bits of a word, and by name.

use crate::hash::hash;
use crate::pool::Output;
use crate::rows::{Form, cells};
use crate::shape::field;
use crate::spec::formats::{Field, Format};
use crate::spec::models::Models;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

/// The nine bits at the top of the first dword tell where the opcode is.
const TOP_SHIFT: u32 = 23;
const TOPS: u128 = 512;

/// Writes `DECODERS`, which for each model lead from the top bits to an opcode field, and from its
/// value through `BUCKETS` to the few `CANDIDATES` worth trying. After the 512 entries of a model
/// come those for the second halves of dual instructions of 8 and of 12 bytes.
pub fn by_opcode(formats: &[Vec<Format>], forms: &[Form], out: &mut Output) {
    let (mut decoders, mut fields, mut buckets) = (Vec::new(), Vec::new(), Vec::new());
    for (model, formats) in formats.iter().enumerate() {
        let is_second = |format: &Format| format.attributes.get("half") == Some("Y");
        let leading = |top: u128| {
            let top_mask = |format: &Format| format.mask >> TOP_SHIFT & (TOPS - 1);
            let fits =
                |f: &&Format| !is_second(f) && (f.prefix >> TOP_SHIFT ^ top) & top_mask(f) == 0;
            formats
                .iter()
                .filter(fits)
                .min_by_key(|f| (f.size() == 16, Reverse(top_mask(f)), f.size()))
        };
        let second = |size| formats.iter().find(|f| is_second(f) && f.size() == size);
        let mut starts = HashMap::new();
        let mut entries: Vec<(Field, usize)> = Vec::new();
        for format in (0..TOPS).map(leading).chain([second(8), second(12)]) {
            let opcode = format.map(|format| format.opcode.clone()).unwrap_or_default();
            let start = *starts.entry(format.map(|format| format.name)).or_insert_with(|| {
                let start = buckets.len();
                buckets.resize(start + (1 << opcode.bits().count()), Vec::new());
                start
            });
            entries.push((opcode, start));
        }
        for (index, form) in forms
            .iter()
            .enumerate()
            .filter(|f| f.1.shape.is_decoded && f.1.targets >> model & 1 == 1)
        {
            let (opcode, start) = &entries[match form.shape.half.as_str() {
                "Y" => TOPS as usize + usize::from(form.shape.size == 12),
                _ => (form.bits >> TOP_SHIFT & (TOPS - 1)) as usize,
            }];
            let bits = opcode.bits().enumerate();
            let key: usize = bits.map(|(i, bit)| ((form.bits >> bit & 1) as usize) << i).sum();
            buckets[start + key].push(index);
        }
        for (opcode, start) in entries {
            let known = fields.iter().position(|known| *known == field(&opcode));
            let index = known.unwrap_or(fields.len());
            fields.extend(known.is_none().then(|| field(&opcode)));
            decoders.push((start << 8 | index).to_string());
        }
    }
    let mut candidates = crate::pool::Pool::default();
    let mut runs = Vec::new();
    for bucket in &mut buckets {
        // The longest and most particular come first, and real 16-bit registers before whole ones.
        let shape = |index: &usize| &forms[*index].shape;
        bucket.sort_by_key(|i| {
            Reverse((shape(i).size, shape(i).has_halves, shape(i).mask.count_ones()))
        });
        let start = candidates.add_run(bucket.iter().map(usize::to_string).collect());
        runs.push((start << 8 | bucket.len()).to_string());
    }
    out.array("DECODERS", "u32", &decoders);
    out.array("OPCODE_FIELDS", "Field", &fields);
    out.array("BUCKETS", "u32", &runs);
    out.array("CANDIDATES", "u16", &candidates.items);
}

/// Writes `MNEMONICS`, an open hash table of names without suffix, and the `SPELLINGS` that each
/// may stand for, in the order in which the assembler tries them.
pub fn by_name(models: &Models, forms: &[Form], out: &mut Output) {
    let mut names: BTreeMap<&str, Vec<(usize, u32)>> = BTreeMap::new();
    for (index, form) in forms.iter().enumerate().filter(|(_, form)| form.shape.is_assembled) {
        names.entry(&form.stem).or_default().push((index, form.targets));
    }
    let own = names.clone();
    for alias in cells(models, include_str!("../tables/aliases.txt")) {
        let forms =
            own[alias.value].iter().map(|&(index, targets)| (index, targets & alias.targets));
        names
            .entry(alias.name)
            .or_default()
            .extend(forms.filter(|f| f.1 & models.set("803-") != 0));
    }
    let mut table = vec![None; (2 * names.len()).next_power_of_two()];
    let mut spellings = Vec::new();
    for (name, mut list) in names {
        list.sort_by_key(|&(index, _)| {
            let shape = &forms[index].shape;
            let rank = ["e32", "e64", "sdwa", "dpp"].iter().take_while(|&&s| s != shape.suffix);
            (rank.count(), shape.size, !shape.has_halves, shape.value.count_ones())
        });
        let mut places = (0..).map(|step| (hash(name.as_bytes()) + step) % table.len());
        let place = places.find(|&place| table[place].is_none()).expect("a free place");
        table[place] = Some(format!("({}, {}, {})", out.span(name), spellings.len(), list.len()));
        spellings.extend(list.iter().map(|(index, targets)| format!("({index}, {targets:#x})")));
    }
    let entry = |entry: Option<String>| entry.unwrap_or("(Span(0, 0), 0, 0)".into());
    out.array("MNEMONICS", "(Span, u16, u16)", &table.into_iter().map(entry).collect::<Vec<_>>());
    out.array("SPELLINGS", "(u16, u32)", &spellings);
}
