//! Runs the assembler over a source: once, unless the source turns out to be for another target or
//! wave size than was assumed, or errors show at the end and their lines have to be found.

use gcnkit_emit::{Config, Error, LateError, Triple};
use gcnkit_target::TargetId;
use rustc_hash::FxHashMap;

use crate::assembler::{Assembler, Stop};
use crate::source::Source;
use crate::{Diagnostic, Options, Outcome, Severity, Site};

/// Stands in until `.amdgcn_target` is met, which must be before anything that depends on it.
const PLACEHOLDER: &str = "gfx900";

/// What a pass assumes.
#[derive(Clone)]
pub(crate) struct Plan {
    pub config: Config,
    pub has_target: bool,
    /// Whether the source's first `.amdgcn_target` has been taken into account.
    pub is_settled: bool,
    /// Whether the source is for another processor than the one asked for.
    pub is_retargeted: bool,
    /// The wave sizes of kernels, if they differ.
    pub wave_sizes: FxHashMap<Vec<u8>, u32>,
}

impl Plan {
    fn first(options: &Options) -> Result<Self, Error> {
        let config = match (&options.llvm, options.gpu) {
            (Some(config), _) => config.clone(),
            (None, Some(target)) => configure(target, options)?,
            (None, None) => {
                Config::new(PLACEHOLDER.parse().map_err(|_| Error::Invalid("no target"))?)?
            }
        };
        let (is_settled, wave_sizes) = (options.llvm.is_some(), FxHashMap::default());
        Ok(Self {
            config,
            has_target: is_settled || options.gpu.is_some(),
            is_settled,
            is_retargeted: false,
            wave_sizes,
        })
    }

    /// The plan for a source that says it is for `triple` and `declared`.
    pub fn for_source(
        triple: Triple,
        declared: TargetId,
        options: &Options,
    ) -> Result<Self, Error> {
        // A processor alone doesn't override the modes that the source asks of it.
        let target =
            options.gpu.filter(|&gpu| gpu != TargetId::new(declared.processor)).unwrap_or(declared);
        let mut config = configure(target, options)?;
        config.triple = triple;
        Ok(Self {
            config,
            has_target: true,
            is_settled: true,
            is_retargeted: target != declared,
            wave_sizes: FxHashMap::default(),
        })
    }

    /// Adopts the wave sizes that the source's descriptors give.
    fn adopt(&mut self, wave_sizes: FxHashMap<Vec<u8>, u32>) {
        let mut sizes = wave_sizes.values().copied();
        match sizes.next().filter(|&first| sizes.all(|other| other == first)) {
            Some(lanes) => self.config.isa = self.config.isa.with_wave_size(lanes),
            None => self.wave_sizes = wave_sizes,
        }
    }
}

fn configure(target: TargetId, options: &Options) -> Result<Config, Error> {
    let mut config = Config::new(target)?.with_features(&options.features)?;
    config.frame_augmentation = options.frame_augmentation.clone();
    if options.debug
        && let Ok(directory) = std::env::current_dir()
    {
        config.compilation_directory = directory.to_string_lossy().into();
    }
    Ok(config)
}

fn error(source: &Source, error: &Error, sites: Vec<Site>) -> Diagnostic {
    Diagnostic {
        severity: Severity::Error,
        message: error.to_string(),
        help: None,
        file: source.name.clone(),
        sites,
    }
}

pub(crate) fn run(source: &Source, options: &Options) -> Outcome {
    let mut plan = match Plan::first(options) {
        Ok(plan) => plan,
        Err(cause) => {
            return Outcome {
                diagnostics: vec![error(source, &cause, Vec::new())],
                ..Outcome::default()
            };
        }
    };
    let mut infers_wave_size =
        options.llvm.is_none() && !options.features.to_ascii_lowercase().contains("wavefrontsize");
    loop {
        let mut assembler = Assembler::new(source, options, plan.clone(), Vec::new());
        assembler.run();
        match assembler.stop.take() {
            Some(Stop::Replan(next)) => plan = *next,
            _ if infers_wave_size && assembler.wave_size_differs => {
                plan.adopt(assembler.wave_sizes);
                infers_wave_size = false;
            }
            Some(Stop::Fatal) => return finish(assembler, true),
            Some(_) => return finish(assembler, false),
            None => {
                let is_cut_short = report_open_conditions(&mut assembler);
                return finish(assembler, is_cut_short);
            }
        }
    }
}

/// Reports each `.if` that has no `.endif`, and says whether there was one.
fn report_open_conditions(assembler: &mut Assembler) -> bool {
    let error = Error::Invalid("this .if has no .endif");
    let open = assembler.conditions.iter().take(crate::limits::DIAGNOSTICS);
    let errors: Vec<_> = open
        .map(|condition| LateError { origin: condition.ordinal, error: error.clone() })
        .collect();
    if !errors.is_empty() {
        assembler.diagnostics.extend(locate(
            assembler.source,
            assembler.options,
            assembler.plan.clone(),
            &errors,
        ));
    }
    !errors.is_empty()
}

fn finish(assembler: Assembler, was_stopped: bool) -> Outcome {
    let Assembler { source, options, plan, emitter, mut diagnostics, printed, .. } = assembler;
    let has_errors = diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
    // A statement that failed leaves things undefined, so only errors that it can't cause count.
    let is_independent = |late: &LateError| {
        !has_errors
            || options.llvm.is_none()
                && matches!(late.error, Error::UndefinedLabel(_) | Error::UndefinedNumberedLabel)
    };
    let (output, partial_text) = match was_stopped || has_errors && options.llvm.is_some() {
        true => (None, emitter.abandon()),
        false => match emitter.finish() {
            Ok(output) => (Some(output).filter(|_| !has_errors), Vec::new()),
            Err(failure) => {
                let errors: Vec<_> = failure
                    .errors
                    .into_iter()
                    .filter(is_independent)
                    .take(crate::limits::DIAGNOSTICS)
                    .collect();
                diagnostics.extend(locate(source, options, plan, &errors));
                (None, failure.text)
            }
        },
    };
    Outcome { output, partial_text, diagnostics, printed }
}

/// Finds the statements of `errors` by reading the source again, which spares every run that has
/// none from remembering where each fixup came from.
fn locate(source: &Source, options: &Options, plan: Plan, errors: &[LateError]) -> Vec<Diagnostic> {
    let mut watched: Vec<u32> =
        errors.iter().rev().map(|late| late.origin).filter(|&origin| origin != 0).collect();
    watched.dedup();
    let mut assembler = Assembler::new(source, options, plan, watched);
    if !assembler.watched.is_empty() {
        assembler.run();
    }
    let sites = |origin| assembler.sightings.get(&origin).cloned().unwrap_or_default();
    errors.iter().map(|late| error(source, &late.error, sites(late.origin))).collect()
}
