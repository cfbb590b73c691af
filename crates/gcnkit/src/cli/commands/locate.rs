//! `gcnkit locate`.

pub(super) mod subject;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use gcnkit::debuginfo::eval::{self, Location, Part, Storage};
use gcnkit::debuginfo::frame::{Datum, End, Frame, size_in_bits};
use gcnkit::debuginfo::info::{Die, Unit};
use gcnkit::debuginfo::wave::Uncaptured;
use gcnkit::debuginfo::{Spelling, append_type_name, with_split_unit};
use serde::Serialize;
use serde_json::json;

use super::eval::state::WaveFlags;
use crate::cli::console::{BOLD, Console, Status};
use subject::{Opened, Subject, function_at, resolve};

/// Types longer than this don't widen their column.
const MAX_COLUMN: usize = 32;

/// Show the variables in scope at an address, and where each piece of each one is
///
/// With --state, show their values too.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// A hexadecimal address, or FUNCTION+OFFSET [default: the state's]
    #[arg(long, value_name = "ADDRESS", required_unless_present = "state")]
    pc: Option<String>,
    #[command(flatten)]
    wave: WaveFlags,
    /// Show this caller of the stopped function, as `cfi --state` numbers them
    #[arg(long, value_name = "N", requires = "state", default_value_t = 0)]
    frame: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Scope {
    /// `None` for the globals.
    function: Option<String>,
    inlined: bool,
    file: Option<String>,
    line: Option<u64>,
    #[serde(skip)]
    variables: Vec<Variable>,
}

#[derive(Serialize)]
struct Variable {
    name: String,
    r#type: String,
    function: Option<String>,
    pieces: Vec<Piece>,
    value: Option<String>,
    why: Option<String>,
}

#[derive(Serialize)]
struct Piece {
    /// `None` if the type has no constant size.
    bits: Option<u64>,
    location: String,
}

pub fn run(args: Args, console: &mut Console) -> Result<Status> {
    let described = args.wave.read()?;
    let load_bias = described.load_bias();
    let (pc, scopes) = args.subject.open(
        args.pc.as_deref(),
        load_bias,
        console,
        |Opened { program, path, .. }, _| {
            let address = match &args.pc {
                Some(text) => resolve(program, text, load_bias)?.1,
                None => described
                    .pc()
                    .context("the state has no `pc`; give --pc")?
                    .wrapping_sub(load_bias),
            };
            let (function, _) = function_at(program, address)?;
            let state = described.build(program.wave_size(Some(function)))?;
            let pc = address.wrapping_add(load_bias);
            let frame = match state.is_captured {
                true => outer_frame(program.frame(&state.wave, state.lane, pc), args.frame)?,
                false => program.symbolic_frame(&state.wave, state.lane, pc),
            };
            Ok((
                frame.pc(),
                in_unit(&frame, path, |unit| scopes(&frame, unit, state.is_captured))??,
            ))
        },
    )?;
    if args.json {
        let variables: Vec<_> = scopes.iter().flat_map(|scope| &scope.variables).collect();
        let frames: Vec<_> = scopes.iter().filter(|scope| scope.function.is_some()).collect();
        console
            .json(json!({"pc": format!("{pc:#x}"), "frames": frames, "variables": variables}))?;
    } else {
        scopes.iter().try_for_each(|scope| print(scope, console))?;
    }
    Ok(Status::Fine)
}

fn outer_frame(innermost: Frame, number: usize) -> Result<Frame> {
    let backtrace = innermost.backtrace();
    let count = backtrace.frames.len();
    backtrace.frames.into_iter().nth(number).ok_or_else(|| match backtrace.end {
        End::Complete => anyhow!("there is no frame {number}: the wave has {count}"),
        End::Stopped(why) => {
            anyhow!("frame {number} can't be found: after frame {}, {why}", count - 1)
        }
    })
}

/// Calls `work` with the unit of `frame`, which may be in a `.dwo` file near `path`.
pub(super) fn in_unit<T>(frame: &Frame, path: &Path, work: impl Fn(Unit) -> T) -> Result<T> {
    let address = frame.lookup_address();
    let unit = frame
        .unit()
        .with_context(|| format!("no debug information covers {address:#x}; compile with -g"))?;
    match (with_split_unit(unit, path, &work)?, unit.dwo_name()) {
        (Some(result), _) => Ok(result),
        (None, None) => Ok(work(unit)),
        (None, Some(name)) => {
            bail!("its debug information is in {}, which wasn't found", text(name))
        }
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn scopes(frame: &Frame, unit: Unit, has_values: bool) -> Result<Vec<Scope>> {
    if let Some(error) = unit.error() {
        return Err(error.clone().into());
    }
    let describe = |entries: Vec<Die>, function: &Option<String>| {
        entries
            .into_iter()
            .map(|entry| variable(frame, entry, function.clone(), has_values))
            .collect()
    };
    let mut scopes = Vec::new();
    for call in frame.calls_in(unit) {
        let function = Some(call.entry.name().map_or_else(|| "?".into(), text));
        let (inlined, file) = (call.is_inlined(), call.file.map(text));
        scopes.push(Scope {
            variables: describe(call.variables, &function),
            function,
            inlined,
            file,
            line: call.line,
        });
    }
    let variables: Vec<_> = describe(Frame::globals(unit), &None);
    if !variables.is_empty() {
        scopes.push(Scope { function: None, inlined: false, file: None, line: None, variables });
    }
    Ok(scopes)
}

fn variable(frame: &Frame, entry: Die, function: Option<String>, has_value: bool) -> Variable {
    let mut type_name = Vec::new();
    append_type_name(&mut type_name, entry.type_entry(), Spelling::Whole);
    let location = frame.locate(entry);
    let (value, why) = match (&location, has_value.then(|| frame.read(entry))) {
        (Err(error), _) => (None, Some(error.to_string())),
        (_, Some(Datum::Missing(why))) => (None, Some(why.to_string())),
        (Ok(location), None) if location.storage == Storage::Undefined => {
            (None, Some("optimized out".into()))
        }
        (_, datum) => (datum.map(|datum| datum.to_string()), None),
    };
    let name = entry.name().map(text).unwrap_or_default();
    Variable {
        name,
        r#type: text(&type_name),
        function,
        pieces: pieces(location, size_in_bits(entry.type_entry())),
        value,
        why,
    }
}

fn pieces(location: eval::Result<Location>, size: Option<u64>) -> Vec<Piece> {
    let piece = |Part { bits, mut location }| {
        // A constant is stored at the width of an address, whatever the width of the piece.
        if let (Storage::Implicit(_), Ok(bits @ ..=128)) = (&location.storage, u32::try_from(bits))
        {
            location = Location::implicit(&location.read(&Uncaptured(64), bits).bytes);
        }
        Piece { bits: bits.try_into().ok(), location: format!("{location:#}") }
    };
    match (location, size) {
        (Err(_) | Ok(Location { storage: Storage::Undefined, .. }), _) => Vec::new(),
        (Ok(location), Some(size @ 1..)) => {
            location.flatten(size.into()).into_iter().map(piece).collect()
        }
        (Ok(location), bits) => vec![Piece { bits, location: format!("{location:#}") }],
    }
}

fn print(scope: &Scope, console: &mut Console) -> std::io::Result<()> {
    let out = &mut console.out;
    out.styled(BOLD, scope.function.as_deref().unwrap_or("globals"))?;
    write!(out, "{}", if scope.inlined { " (inlined)" } else { "" })?;
    if let Some(file) = &scope.file {
        write!(out, " at {file}{}", scope.line.map(|line| format!(":{line}")).unwrap_or_default())?;
    }
    writeln!(out)?;
    let width = |cell: fn(&Variable) -> &str| {
        scope
            .variables
            .iter()
            .map(|variable| cell(variable).chars().count())
            .filter(|&width| width <= MAX_COLUMN)
            .max()
            .unwrap_or(0)
    };
    let (name_width, type_width) =
        (width(|variable| &variable.name), width(|variable| &variable.r#type));
    for Variable { name, r#type, pieces, value, why, .. } in &scope.variables {
        let sized = |piece: &Piece| format!("{}: {}", piece.bits.unwrap_or(0), piece.location);
        let place = match &pieces[..] {
            [] => None,
            [whole] => Some(whole.location.clone()),
            _ => Some(format!("{{{}}}", pieces.iter().map(sized).collect::<Vec<_>>().join(", "))),
        };
        let cells = [
            place,
            value.as_ref().map(|value| format!("= {value}")),
            why.as_ref().map(|why| format!("<{why}>")),
        ];
        writeln!(
            out,
            "  {name:name_width$}  {type:type_width$}  {}",
            cells.into_iter().flatten().collect::<Vec<_>>().join(" ")
        )?;
    }
    Ok(())
}
