//! Explains the waves that are in one code object.

use std::rc::Rc;

use gcnkit_debuginfo::Sections;
use gcnkit_debuginfo::frame::{self, End, Program};
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_debuginfo::wave::{AddressSpace, WaveState, read_memory};
use gcnkit_flow::cfi::Derivation;
use gcnkit_flow::{Function, Graph, RegisterSet};
use gcnkit_isa::Isa;
use gcnkit_object::{CodeObject, Kernel};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::causes::{self, Site};
use super::frames::{Describer, unqualified};
use crate::code::Code;
use crate::report::{Frame, Hex, Report, Variable, WaveReport};
use crate::wave::View;
use crate::{Crash, Wave};

/// From gfx10 on, every store of a kernel can be in flight at its end.
const MOST_CAUSES: usize = 16;
/// The most bytes of one kernel argument that are shown.
const LONGEST_ARGUMENT: u32 = 64;

/// A code object, opened.
struct Opened<'a> {
    object: CodeObject<'a>,
    bias: u64,
    program: &'a Program<'a>,
    kernels: Vec<Kernel<'a>>,
    describer: Describer<'a>,
    /// By the start of each function.
    graphs: FxHashMap<u64, Rc<Graph>>,
}

/// What makes waves alike: the kernel, the reasons, the first cause and the stack of addresses.
type Likeness = (Option<String>, Vec<String>, Option<Hex>, Vec<u64>);

/// The code at an address where waves stopped, and the suspects in it.
type Stop = (Option<Rc<Graph>>, Site);

struct Session<'a, 'c> {
    crash: &'c Crash,
    options: &'c Options,
    code: Option<Opened<'a>>,
    /// The numbers of the pages that fault messages name.
    pages: FxHashSet<u64>,
    sites: FxHashMap<(u64, bool, bool), Rc<Stop>>,
    groups: FxHashMap<Likeness, usize>,
}

/// Fills in the reports of `members`, which are in `code` at its bias, and adds their groups.
pub fn explain(
    crash: &Crash,
    code: Option<(&Code, u64)>,
    members: &[usize],
    options: &Options,
    report: &mut Report,
) {
    let run = |code: Option<Opened>, report: &mut Report| {
        let pages =
            crash.faults.iter().filter_map(|fault| Some(fault.address?.0 >> causes::PAGE_BITS));
        let (sites, groups) = Default::default();
        let mut session = Session { crash, options, code, pages: pages.collect(), sites, groups };
        for &index in members {
            report.waves[index] = session.wave(index, &mut report.groups);
        }
    };
    let parsed =
        code.and_then(|(code, bias)| Some((code, bias, CodeObject::parse(&code.bytes).ok()?)));
    let Some((code, bias, object)) = parsed else { return run(None, report) };
    let sections = Sections::new(&object);
    let (dwarf, derivation) = (Dwarf::new(&sections), Derivation::new(&object));
    let program =
        derivation.iter().fold(Program::new(&dwarf, bias), |own, rules| own.with_deriver(rules));
    let faults = dwarf.errors().iter().chain(program.errors());
    report.errors.extend(faults.map(|error| format!("{}: {error}", code.origin)));
    let opened = Opened {
        object,
        bias,
        program: &program,
        kernels: object.kernels().unwrap_or_default(),
        describer: Describer::new(&dwarf, &code.path),
        graphs: FxHashMap::default(),
    };
    run(Some(opened), report);
}

impl Opened<'_> {
    /// The function that `wave` is in or, where no symbol covers it, the gap between symbols.
    fn graph(&mut self, wave: &Wave) -> Option<Rc<Graph>> {
        let (address, all) = (wave.pc.wrapping_sub(self.bias), self.program.functions());
        let next = all.partition_point(|own| own.range.start <= address);
        let (start, end) = match all[..next].last().map(|own| own.range) {
            Some(range) if range.contains(address) => (range.start, range.end),
            before => {
                let segments =
                    self.object.segments().iter().map(|own| own.p_vaddr.get(object::LittleEndian));
                let start = segments
                    .chain(before.map(|range| range.end))
                    .filter(|&own| own <= address)
                    .max()?;
                (start, all.get(next).map_or(u64::MAX, |own| own.range.start))
            }
        };
        if !self.graphs.contains_key(&start) {
            let isa = Isa::new(self.object.target()?.processor.name).ok()?;
            let code = self.object.loaded_bytes(start)?;
            let code = code.get(..end.checked_sub(start)? as usize).unwrap_or(code);
            let loaded = start
                .checked_add(self.bias)
                .filter(|own| own.checked_add(code.len() as u64).is_some())?;
            let function = Function::new(isa.with_wave_size(wave.registers.lanes), loaded, code);
            self.graphs.insert(start, Rc::new(Graph::new(&function)));
        }
        self.graphs.get(&start).cloned()
    }

    /// The kernel that the dispatch names or, without one, that the backtrace ends in.
    fn kernel(&self, wave: &Wave, outermost: Option<&frame::Frame>) -> Option<String> {
        let entry = wave.dispatch.and_then(|dispatch| dispatch.entry);
        let named = entry
            .and_then(|entry| self.program.functions_at(entry.0.wrapping_sub(self.bias)).next());
        let kernel =
            named.or_else(|| outermost?.function()).filter(|own| own.descriptor.is_some())?;
        Some(String::from_utf8_lossy(kernel.name).into_owned())
    }

    fn arguments(&self, name: &str, view: View) -> Option<Vec<Variable>> {
        let kernarg = view.wave.dispatch?.kernarg?.0;
        let kernel = self.kernels.iter().find(|kernel| kernel.metadata.name == name)?;
        let explicit = kernel.metadata.arguments().ok()?.into_iter().filter(|own| !own.is_hidden());
        let variables = explicit.enumerate().map(|(index, argument)| {
            let mut bytes = vec![0; argument.size.min(LONGEST_ARGUMENT) as usize];
            let address = kernarg.wrapping_add(argument.offset.into());
            let is_known = view.read_memory(AddressSpace::Global, address, &mut bytes);
            let words =
                bytes.chunks(8).filter_map(|word| crate::memory::integer(word, 0, word.len()));
            let rest = (argument.size > LONGEST_ARGUMENT).then(|| "...".into());
            let words: Vec<_> = words.map(|word| Hex(word).to_string()).chain(rest).collect();
            Variable {
                name: argument.name.unwrap_or_else(|| index.to_string()).into(),
                r#type: argument.type_name.unwrap_or(argument.kind).into(),
                value: is_known.then(|| words.join(" ")),
                why: (!is_known).then(|| "not captured".into()),
            }
        });
        Some(variables.collect())
    }
}

impl Session<'_, '_> {
    fn site(&mut self, wave: &Wave) -> Rc<Stop> {
        let key = (wave.pc, causes::is_memory_fault(&wave.stop_reason), wave.diagnosis.is_some());
        let site = self.sites.entry(key).or_insert_with(|| {
            let graph = self.code.as_mut().and_then(|code| code.graph(wave));
            let graph = graph.or_else(|| causes::graph_of_listing(wave).map(Rc::new));
            let site = graph.as_ref().map(|graph| Site::new(graph, wave)).unwrap_or_default();
            Rc::new((graph, site))
        });
        site.clone()
    }

    fn wave(&mut self, index: usize, groups: &mut Vec<Vec<usize>>) -> WaveReport {
        let (wave, memory) = (&self.crash.waves[index], &self.crash.memory);
        let view = View { wave, memory, stale: RegisterSet::default() };
        let mut report = facts(view, self.options);
        let (graph, site) = &*self.site(wave);
        if site.is_halt_loop && !report.has_stopped() {
            report.stop_reason.push("assert_trap".into());
        }
        let mut causes = site.causes(wave, &report.stop_reason, memory, &self.pages);
        report.more_causes = causes.len().checked_sub(MOST_CAUSES).filter(|&count| count > 0);
        causes.truncate(MOST_CAUSES);
        let first_cause = causes.first().map(|(cause, _)| cause.pc);
        let own_lane =
            causes.first().and_then(|(cause, _)| cause.lane).or(wave.first_active_lane());
        let lane = self.options.lane.or(own_lane).filter(|&lane| lane < wave.registers.lanes);
        let is_active = lane.is_none_or(|lane| wave.is_active(lane));
        report.lane = lane;
        report.work_item = lane.and_then(|lane| {
            wave.position?.work_item(&wave.dispatch?.shape?, wave.registers.lanes, lane)
        });

        let backtrace =
            self.code.as_ref().map(|code| code.program.frame(&view, lane, wave.pc).backtrace());
        let stack = backtrace.as_ref().map_or(&[][..], |backtrace| &backtrace.frames);
        if let Some(code) = &self.code {
            report.kernel = code.kernel(wave, stack.last()).or(report.kernel);
            report.target = report.target.or(code.object.target().map(|own| own.processor.name));
        }
        if let Some(End::Stopped(why)) = backtrace.as_ref().map(|backtrace| &backtrace.end) {
            report.backtrace_stops = Some(why.to_string());
        }
        let addresses = stack.iter().map(frame::Frame::pc).chain([wave.pc]).collect();
        let likeness = (report.kernel.clone(), report.stop_reason.clone(), first_cause, addresses);
        let group = *self.groups.entry(likeness).or_insert(groups.len());
        let is_first = group == groups.len();
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        groups[group].push(index);

        let has_variables = is_first || self.options.every_wave;
        let mut callers = Vec::new();
        if let Some(code) = &mut self.code {
            let outer = stack.iter().skip(1);
            callers.extend(
                outer.flat_map(|frame| code.describer.describe(frame, is_active, has_variables)),
            );
        }
        // A cause is in the function that stopped, so it has the same callers.
        let mut frames_at = |pc, stale| {
            let view = View { stale, ..view };
            let mut frames = match &mut self.code {
                Some(code) => code.describer.describe(
                    &code.program.frame(&view, lane, pc),
                    is_active,
                    has_variables,
                ),
                None => listed_frame(wave, pc).into_iter().collect(),
            };
            frames.extend_from_slice(&callers);
            frames
        };
        report.frames = frames_at(wave.pc, view.stale);
        for (mut cause, suspect) in causes {
            cause.frames = frames_at(cause.pc.0, suspect.stale);
            report.causes.push(cause);
        }
        if is_first {
            let addresses = first_cause.map(|pc| pc.0).into_iter().chain([wave.pc]);
            report.listing = graph
                .as_ref()
                .map_or_else(|| wave.listing.clone(), |graph| causes::listing(graph, addresses));
            let kernel = self.code.as_ref().zip(report.kernel.as_ref());
            report.arguments =
                kernel.and_then(|(code, name)| code.arguments(name, view)).unwrap_or_default();
        }
        report
    }
}

/// The frame at `pc`, as far as the input's own listing tells it.
fn listed_frame(wave: &Wave, pc: u64) -> Option<Frame> {
    let line = wave.listing.iter().find(|line| line.pc == pc)?;
    Some(Frame { function: wave.function.as_deref().map(unqualified), ..line.place.clone() })
}

/// What needs no code.
fn facts(view: View, options: &Options) -> WaveReport {
    let (wave, lanes) = (view.wave, view.wave.registers.lanes);
    let private = |lane| {
        let size =
            wave.scratch.as_ref().map_or(0, |scratch| scratch.end.saturating_sub(scratch.start));
        let dword = |address| {
            let mut bytes = [0; 4];
            read_memory(&view, AddressSpace::PrivateLane, Some(lane), address, &mut bytes)
                .then(|| Hex(u32::from_le_bytes(bytes).into()))
        };
        (0..size / u64::from(lanes)).step_by(4).map(dword).collect()
    };
    WaveReport {
        kernel: wave.kernel.clone(),
        workgroup: wave.position.map(|position| position.workgroup),
        wave_in_group: wave.position.map(|position| position.wave_in_group),
        pc: Hex(wave.pc),
        exec: wave.exec().map(Hex),
        stop_reason: wave.stop_reason.clone(),
        diagnosis: wave.diagnosis.clone(),
        lanes: wave.exec().map(|_| lanes),
        target: wave.processor.map(|processor| processor.name),
        process: wave.process.clone(),
        id: wave.id,
        unlisted: Some(wave.unlisted).filter(|&count| count > 0),
        queue: wave.queue,
        dispatch: wave.dispatch,
        scratch: wave.scratch.as_ref().map(|scratch| Hex(scratch.start)),
        registers: options.registers.then(|| wave.registers.clone()),
        lds: options.memory.then(|| wave.lds.hex(0..wave.lds.count())),
        private: options.memory.then(|| (0..lanes).map(private).collect()),
        ..WaveReport::default()
    }
}
