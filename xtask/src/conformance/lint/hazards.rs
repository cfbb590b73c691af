//! The hazard tables against `llc`, which is given bare instructions and adds what they need.
//!
//! Lint must be silent on the result, and must notice when one of the additions is weakened: an
//! `s_nop` made shorter by one, or a wait deleted.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;
use regex::{Captures, Regex};

use super::{GPUS, findings};
use crate::oracle::stdout;
use crate::workbench::{Workbench, llvm};

/// The share of weakened sequences that must be noticed, in percent. LLVM is cautious in the rest.
const GOAL: usize = 93;

/// Instructions, a line each.
type Sequence = Vec<String>;

/// How many sequences `llc` added to, and those whose weakening lint missed.
type Outcome = (usize, Vec<Sequence>);

pub fn sequences(bench: &Workbench) -> Result<String> {
    let count = if bench.full { 3000 } else { 250 };
    let run = |&(gpu, lanes): &(&str, u32)| {
        compare(bench, (gpu, lanes), "sequences", &random_sequences(gpu, lanes, count)?)
    };
    let outcomes = GPUS.par_iter().map(run).collect::<Result<Vec<_>>>()?;
    let all: usize = outcomes.iter().map(|outcome| outcome.0).sum();
    let noticed = all - outcomes.iter().map(|outcome| outcome.1.len()).sum::<usize>();
    let summary = format!(
        "silent on {} sequences; {noticed} of {all} noticed once weakened",
        count * GPUS.len()
    );
    ensure!(all > 0 && 100 * noticed >= GOAL * all, "{summary}");
    Ok(summary)
}

fn random_sequences(gpu: &str, lanes: u32, count: usize) -> Result<Vec<Sequence>> {
    let mut pool = Vec::new();
    for line in include_str!("instructions.txt").lines().filter(|line| !line.starts_with('#')) {
        let (gpus, instruction) = line.split_once(' ').context("a row has one column")?;
        pool.extend(
            Regex::new(gpus)?.is_match(&format!("{gpu}/{lanes}")).then_some(instruction.trim()),
        );
    }
    let (placeholder, mut random) = (Regex::new(r"\{([a-z]+)(\d*)(=?)\}")?, Rng::with_seed(1));
    let instance = |template: &str, random: &mut Rng| {
        let mut first = None;
        let filled = placeholder.replace_all(template, |found: &Captures<'_>| {
            let (file, width) = match &found[1] {
                "bits" => return lanes.to_string(),
                name @ ("vcc" | "exec") => {
                    return format!("${name}{}", if lanes == 32 { "_lo" } else { "" });
                }
                "mask" => ("s", lanes / 32),
                file => (file, found[2].parse().unwrap_or(1)),
            };
            // Few registers, so that instructions often share one.
            let run = registers(file, random.u32(..(4 / width).max(2)) * width, width);
            let first = first.get_or_insert(run.clone());
            if found[3].is_empty() { run } else { first.clone() }
        });
        filled.into_owned()
    };
    let sequence = |_| {
        let kinds = random.choose_multiple(pool.iter(), 5);
        (0..random.usize(2..=8)).map(|_| instance(kinds[random.usize(..5)], &mut random)).collect()
    };
    // LLVM leaves out the wait states that AMD's guide asks for between these.
    let has = |sequence: &Sequence, part: &str| sequence.iter().any(|line| line.contains(part));
    let is_comparable = |sequence: &Sequence| !(has(sequence, "V_DOT") && has(sequence, "V_MFMA"));
    Ok((0..).map(sequence).filter(is_comparable).take(count).collect())
}

/// A run of registers, as machine IR names it.
fn registers(file: &str, first: u32, count: u32) -> String {
    let names: Vec<_> = (first..first + count).map(|index| format!("{file}gpr{index}")).collect();
    format!("${}", names.join("_"))
}

/// Every MFMA of every GPU, before each kind of user: every distance must be exactly LLVM's.
pub fn products(bench: &Workbench) -> Result<String> {
    let run = |&gpu: &&str| {
        let products = Product::all(bench, gpu)?;
        let mut users: Vec<String> = Vec::from(
            [
                "$vgpr0 = V_ACCVGPR_READ_B32_e64 $agpr1",
                "$agpr1 = V_ACCVGPR_WRITE_B32_e64 $vgpr0",
                "$agpr33 = V_ACCVGPR_WRITE_B32_e64 $vgpr0",
                "DS_WRITE_B32_gfx9 $vgpr0, $agpr1, 0, 0",
                "$agpr1 = DS_READ_B32_gfx9 $vgpr0, 0, 0",
            ]
            .map(|user| format!("{user}, implicit $exec")),
        );
        users.truncate(if gpu == "gfx908" { 3 } else { users.len() });
        let mut random = Rng::with_seed(1);
        let mut pairs = Vec::new();
        for product in &products {
            let others = random
                .choose_multiple(products.iter(), if bench.full { products.len() } else { 3 });
            let others = others.into_iter().chain([product]).map(|other| other.text(0, 0, None));
            let as_factor = product.text(128, 128, Some(0));
            let users = users.iter().cloned().chain(others).chain([as_factor]);
            pairs.extend(users.map(|user| vec![product.text(0, 32, None), user]));
        }
        let (_, missed) = compare(bench, (gpu, 64), "products", &pairs)?;
        ensure!(
            missed.is_empty(),
            "{gpu}: {} distances are too short, as in {:?}",
            missed.len(),
            missed[0]
        );
        Ok((products.len(), pairs.len()))
    };
    let counts =
        ["gfx908", "gfx90a", "gfx942", "gfx950"].par_iter().map(run).collect::<Result<Vec<_>>>()?;
    let (products, pairs) = counts.iter().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    Ok(format!("{pairs} pairs with {products} matrix instructions have LLVM's distance"))
}

/// A matrix instruction: the name of its opcode in machine IR, and its operands there.
struct Product {
    opcode: String,
    operands: Vec<String>,
}

impl Product {
    /// Those that LLVM decodes from each opcode of the encoding, with results in AGPRs.
    fn all(bench: &Workbench, gpu: &str) -> Result<Vec<Self>> {
        // The result is a0, A is v64, B is v80, and C is a32, or v32 if it is an index.
        let (accumulates, sources) =
            (u64::from(gpu != "gfx908") << 15, (320 | 336 << 9 | 288 << 18) << 32);
        let narrow_formats =
            [0, 4 << 8 | 2 << 61].map(|formats: u64| [0x2d, 0x2e].map(|opcode| (opcode, formats)));
        let opcodes =
            (0x2f..0x80).map(|opcode| (opcode, 0)).chain(narrow_formats.into_iter().flatten());
        let line = |(opcode, formats): (u64, u64)| {
            let word = 0xd380_0000 | opcode << 16 | accumulates | sources | formats;
            format!("{:?}\n", word.to_le_bytes())
        };
        let path = bench.scratch(&format!("products-{gpu}.txt"));
        fs::write(&path, opcodes.map(line).collect::<String>())?;
        let mut mc = llvm("llvm-mc");
        mc.args(["-triple=amdgcn", "--disassemble", "-show-inst", &format!("-mcpu={gpu}")]);
        let listing = String::from_utf8(crate::oracle::output(mc.arg(&path))?.stdout)?;

        let opcode = Regex::new(r"^\d+ (V_S?MFMAC?_\w+?)_(gfx940|gfx90a|vi)(_acd)?\s")?;
        let operand = Regex::new(r"(?:Reg|Imm):(\w+)")?;
        let product = |text: &str| {
            let operands =
                operand.captures_iter(text).map(|found| found[1].to_lowercase()).collect();
            Some(Self { opcode: format!("{}_e64", &opcode.captures(text)?[1]), operands })
        };
        let products: Vec<_> = listing.split("<MCInst #").filter_map(product).collect();
        ensure!(products.len() >= 20, "llvm-mc shows only {} MFMAs of {gpu}", products.len());
        Ok(products)
    }

    /// With its result and C at these AGPRs, and perhaps A too.
    fn text(&self, result: u32, addend: u32, factor: Option<u32>) -> String {
        let is_sparse = self.opcode.contains("SMFMAC");
        let operand = |(place, text): (usize, &String)| {
            let first = match place {
                _ if !text.contains("gpr") => return text.clone(),
                1 => factor,
                3 => (!is_sparse).then_some(addend),
                2 => None,
                _ => Some(result),
            };
            first.map_or(format!("${text}"), |first| {
                registers("a", first, text.split('_').count() as u32)
            })
        };
        let all: Vec<_> = self.operands.iter().enumerate().map(operand).collect();
        format!(
            "{} = {} {}, implicit $mode, implicit $exec",
            all[0],
            self.opcode,
            all[1..].join(", ")
        )
    }
}

fn compare(
    bench: &Workbench,
    (gpu, lanes): (&str, u32),
    name: &str,
    bare: &[Sequence],
) -> Result<Outcome> {
    let path = bench.scratch(&format!("{name}-{gpu}-{lanes}"));
    let features = format!("+wavefrontsize{lanes}");
    let (mut declarations, mut bodies) = (String::new(), String::new());
    for (number, sequence) in bare.iter().enumerate() {
        writeln!(declarations, "  define amdgpu_kernel void @f{number}() {{ ret void }}")?;
        writeln!(bodies, "---\nname: f{number}\nmachineFunctionInfo: {{isEntryFunction: true}}")?;
        writeln!(bodies, "body: |\n  bb.0:\n    {}\n    S_ENDPGM 0\n...", sequence.join("\n    "))?;
    }
    fs::write(&path, format!("--- |\n{declarations}...\n{bodies}"))?;
    let mut llc = llvm("llc");
    llc.args([
        "-x",
        "mir",
        "-mtriple=amdgcn-amd-amdhsa",
        "-start-before=si-insert-waitcnts",
        "-o",
        "-",
    ]);
    llc.args([format!("-mcpu={gpu}"), format!("-mattr={features}")]);
    let assembly = stdout(llc.arg("-asm-verbose=0").arg(&path))?;
    let lines = |found: Captures<'_>| found[1].lines().map(|line| line.trim().to_owned()).collect();
    let mut cured: Vec<Sequence> =
        Regex::new(r"(?ms)^f\d+:\n(.*?)\ts_endpgm")?.captures_iter(&assembly).map(lines).collect();
    ensure!(cured.len() == bare.len(), "llc wrote {} of {} functions", cured.len(), bare.len());

    let with_findings = |sequences: &[Sequence]| -> Result<BTreeSet<usize>> {
        let mut source = String::new();
        for (number, sequence) in sequences.iter().enumerate() {
            writeln!(
                source,
                ".type f{number},@function\nf{number}:\n{}\ns_endpgm",
                sequence.join("\n")
            )?;
        }
        fs::write(&path, source)?;
        let found = findings(bench.gcnkit("lint").arg(&path).args([
            "--gpu",
            gpu,
            "--features",
            &features,
        ]))?;
        found
            .iter()
            .map(|one| Ok(one["kernel"].as_str().context("no kernel")?[1..].parse()?))
            .collect()
    };
    if let Some(&number) = with_findings(&cured)?.first() {
        anyhow::bail!("{gpu}: a finding in LLVM's {:?}", cured[number]);
    }
    let mut random = Rng::with_seed(1);
    cured.retain_mut(|sequence| weaken(sequence, &mut random).is_some());
    let noticed = with_findings(&cured)?;
    let missed = (0..cured.len()).filter(|number| !noticed.contains(number));
    Ok((cured.len(), missed.map(|number| cured[number].clone()).collect()))
}

/// `None` if `llc` added nothing.
fn weaken(sequence: &mut Sequence, random: &mut Rng) -> Option<()> {
    let is_added = |line: &&mut String| line.starts_with("s_nop") || line.starts_with("s_wait");
    let line = random.choice(sequence.iter_mut().filter(is_added).collect::<Vec<_>>())?;
    let shorter =
        line.strip_prefix("s_nop ").and_then(|count| count.parse::<u8>().ok()?.checked_sub(1));
    *line = shorter.map_or(format!("; {line}"), |count| format!("s_nop {count}"));
    Some(())
}
