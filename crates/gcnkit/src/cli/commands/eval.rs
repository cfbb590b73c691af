//! `gcnkit eval`.

mod context;
pub(super) mod state;

use std::io::Write;

use anyhow::{Context as _, Result};
use gcnkit::debuginfo::eval::{
    self, Bits, Context, Entry, ErrorKind, Evaluator, Location, Storage, Value,
};
use gcnkit::debuginfo::expr::Operation;
use serde::Serialize;
use serde_json::json;

use crate::cli::console::{Console, Status};
use context::{Given, Source};
use state::WaveFlags;

/// A trace ends after this many operations, and shows this many entries of each stack.
const MAX_TRACED: usize = 10_000;
const MAX_SHOWN_ENTRIES: usize = 16;

/// Evaluate a DWARF expression, with the extensions for heterogeneous debugging
///
/// Without --state, what only a running wave would know is shown as a formula.
#[derive(clap::Args)]
#[command(after_help = "Example: gcnkit eval --trace 'regx v2; push_lane; lit4; mul; offset'")]
pub struct Args {
    /// Mnemonics separated by `;` or `,`, or bytes in hexadecimal
    expression: String,
    #[command(flatten)]
    wave: WaveFlags,
    /// Show the stack after each operation
    #[arg(long)]
    trace: bool,
    /// Convert the result to this kind
    #[arg(long = "as", value_name = "KIND")]
    kind: Option<Kind>,
    /// Start with the CFA on the stack, as a register's unwind rule does
    #[arg(long)]
    from_cfa: bool,
    /// Read this many bytes through the resulting location
    #[arg(long, value_name = "BYTES", conflicts_with = "kind")]
    read: Option<u16>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Location,
    Value,
}

#[derive(Serialize)]
struct Step {
    offset: usize,
    depth: u32,
    operation: String,
    stack: Vec<String>,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let described = args.wave.read()?;
    let load_bias = described.load_bias();
    let state = described.build(64)?;
    let given = Given::new(&state, load_bias).context("the context in --state")?;
    let source = Source::parse(&args.expression, state.wave.wave_size)?;
    let mut trace = Vec::new();
    let result = evaluate(&args, &given, &source, &mut trace);
    let bits = match (&result, args.read) {
        (Ok(Entry::Location(location)), Some(size)) => {
            Some(location.read(&state.wave, 8 * u32::from(size)))
        }
        _ => None,
    };
    if args.json {
        let result = result.as_ref().map_or_else(error_json, entry_json);
        console.json(json!({"result": result, "bytes": bits.as_ref().map(shown_bytes), "trace": args.trace.then_some(&trace)}))?;
    } else {
        print(console, &trace, result.as_ref().ok(), bits.as_ref())?;
    }
    let Err(error) = result else { return Ok(Status::Fine) };
    let failed = error.offset().and_then(|offset| source.expression().operation_at(offset).ok());
    let place = match (error.offset(), failed) {
        (_, Some(operation)) => format!(" (`{operation}` at byte {})", operation.offset),
        (offset, None) => offset.map(|offset| format!(" (at byte {offset})")).unwrap_or_default(),
    };
    if error.kind() != ErrorKind::Unavailable {
        console.error(format_args!("{error}{place}"));
    } else if !args.json {
        writeln!(console.out, "{error}{place}")?;
    }
    Ok(Status::Finding)
}

fn evaluate(
    args: &Args,
    given: &Given,
    source: &Source,
    trace: &mut Vec<Step>,
) -> eval::Result<Entry> {
    let mut record = |operation: &Operation, depth, stack: &[Entry]| {
        if args.trace && trace.len() < MAX_TRACED {
            let hidden = stack.len().saturating_sub(MAX_SHOWN_ENTRIES);
            let more = (hidden > 0).then(|| format!("({hidden} more)"));
            let stack =
                more.into_iter().chain(stack[hidden..].iter().map(Entry::to_string)).collect();
            trace.push(Step {
                offset: operation.offset,
                depth,
                operation: operation.to_string(),
                stack,
            });
        }
    };
    let mut evaluator = Evaluator::new(given);
    evaluator.observed_by(&mut record);
    if args.from_cfa {
        evaluator.starting_with(given.cfa()?);
    }
    match args.read.map(|_| Kind::Location).or(args.kind) {
        None => evaluator.entry(source.expression()),
        Some(Kind::Location) => evaluator.location(source.expression()).map(Entry::Location),
        Some(Kind::Value) => evaluator.value(source.expression()).map(Entry::Value),
    }
}

fn print(
    console: &mut Console,
    trace: &[Step],
    result: Option<&Entry>,
    bits: Option<&Bits>,
) -> Result<()> {
    let indented = |step: &Step| format!("{}{}", "  ".repeat(step.depth as usize), step.operation);
    let width = trace
        .iter()
        .map(|step| indented(step).len())
        .filter(|&width| width <= 40)
        .max()
        .unwrap_or(0);
    for step in trace {
        let line =
            format!("{:4}  {:width$}  {}", step.offset, indented(step), step.stack.join(" | "));
        writeln!(console.out, "{}", line.trim_end())?;
    }
    if trace.len() == MAX_TRACED {
        writeln!(console.out, "(the trace stops after {MAX_TRACED} operations)")?;
    }
    match result {
        Some(Entry::Location(location)) => writeln!(console.out, "location {location}")?,
        Some(value) => writeln!(console.out, "value {value}")?,
        None => {}
    }
    if let Some(bits) = bits {
        writeln!(console.out, "bytes {}", shown_bytes(bits))?;
    }
    Ok(())
}

/// `??` is a byte with an undefined bit, and `--` one with a bit that wasn't captured.
fn shown_bytes(bits: &Bits) -> String {
    let shown = |(byte, &undefined): (Option<u8>, &u8)| match byte {
        Some(byte) => format!("{byte:02x}"),
        None => if undefined != 0 { "??" } else { "--" }.to_owned(),
    };
    bits.known_bytes().zip(&bits.undefined).map(shown).collect::<Vec<_>>().join(" ")
}

fn error_json(error: &eval::Error) -> serde_json::Value {
    json!({"kind": error.kind().to_string().replace(' ', "-"), "text": error.cause(), "offset": error.offset()})
}

fn entry_json(entry: &Entry) -> serde_json::Value {
    match entry {
        Entry::Location(location) => location_json(location),
        Entry::Value(value @ Value::Known(number)) => {
            json!({"kind": "value", "text": value.to_string(), "type": number.base.to_string(), "value": format!("{:#x}", number.bits())})
        }
        _ => json!({"kind": "value", "text": entry.to_string()}),
    }
}

fn location_json(location: &Location) -> serde_json::Value {
    let bit = u64::try_from(location.offset()).ok();
    let mut fields = match &location.storage {
        Storage::Undefined => json!({"kind": "undefined"}),
        Storage::Memory(space, _) => {
            let (address, bit) =
                (format!("{:#x}", location.offset() / 8), (location.offset() % 8) as u8);
            json!({"kind": "memory", "space": space.to_string(), "address": address, "bit": bit})
        }
        Storage::Register(register) => {
            json!({"kind": "register", "register": register.to_string(), "number": register.0, "bit": bit})
        }
        Storage::Implicit(_) | Storage::ImplicitPointer(_) => {
            json!({"kind": "implicit", "bit": bit})
        }
        Storage::Composite(composite) => {
            let part = |part: &eval::Part| json!({"bits": u64::try_from(part.bits).ok(), "location": location_json(&part.location)});
            json!({"kind": "composite", "bit": bit, "parts": composite.parts().iter().map(part).collect::<Vec<_>>()})
        }
        Storage::Displaced(_) | Storage::Computed(..) => json!({"kind": "formula"}),
    };
    fields["text"] = location.to_string().into();
    fields
}
