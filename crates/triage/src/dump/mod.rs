//! Core files: from their segments and the AMDGPU note to waves and loaded code.

mod file;
mod layout;
mod note;
mod queue;
mod record;
mod stop;
mod write;

use gcnkit_container::Format;
use rustc_hash::FxHashSet;

use crate::{Crash, Error, Loaded, Memory, Problem};
pub use file::Core;
use note::{Note, Remarks};
pub use record::{Exception, SavedWave};
pub use write::{Capture, CoreFile, most_scratch};

/// `PATH_MAX` with every byte escaped, and a range.
const LONGEST_URI: u64 = 13 << 10;

/// Reads `cores` as one address space.
pub fn read(cores: Vec<(String, Core)>, crash: &mut Crash) -> Result<(), Error> {
    let Some(first) = cores.first().map(|(name, _)| name.clone()) else { return Ok(()) };
    let has_host = cores.iter().any(|(_, core)| !core.lacks_host);
    let remarks =
        cores.iter().find_map(|(_, core)| serde_json::from_slice(core.remarks.as_ref()?).ok());
    let (mut mappings, mut note, mut if_none) = (Vec::new(), None, Problem::NoGpuState);
    for (name, core) in cores {
        let fail = |problem| Error { file: name.clone(), problem };
        crash.missing.extend(core.missing.map(|what| format!("{name}: {what}")));
        if core.has_lost_notes {
            if_none = Problem::CutShort;
        }
        if let Some(state) = core.gpu_state
            && note.replace(Note::parse(&state).map_err(fail)?).is_some()
        {
            return Err(fail(Problem::SecondCore));
        }
        mappings.extend(core.mappings);
    }
    let note = note.ok_or(Error { file: first, problem: if_none })?;
    crash.memory = Memory::new(mappings);
    let is_listed = loaded_code(note.r_debug, &crash.memory, &mut crash.loaded).is_some();
    let trap_handler = crash.memory.integer(note.r_debug, 0, 4);
    let mut areas = FxHashSet::default();
    for entry in note.queues.iter().filter(|entry| areas.insert(entry.save_area)) {
        let problems = match queue::Queue::new(&note, entry, trap_handler, &crash.memory) {
            Ok(queue) => queue.read_waves(&mut crash.waves),
            Err(why) => vec![why],
        };
        crash.missing.extend(problems.iter().map(|why| format!("queue {}: {why}", entry.id)));
    }
    if let Some((Remarks { file, diagnosis }, wave)) = remarks.zip(crash.waves.first_mut()) {
        (crash.code_file, wave.diagnosis) = (file.into(), Some(diagnosis));
    }
    if !is_listed {
        let advice = if has_host { "" } else { "; a gpucore needs its host core" };
        crash.missing.push(format!("the list of loaded code objects is not all there{advice}"));
        add_unlisted_code(crash);
    }
    Ok(())
}

/// Without the list, a mapping that holds a wave's PC and starts as a code object is one.
fn add_unlisted_code(crash: &mut Crash) {
    for (bias, bytes) in crash.waves.iter().filter_map(|wave| crash.memory.held_before(wave.pc)) {
        if Format::of(bytes) == Format::AmdgpuElf
            && crash.loaded.iter().all(|own| own.bias != *bias)
        {
            let uri = format!("loaded at {bias:#x}");
            crash.loaded.push(Loaded { uri, bias: *bias, end: None, process: None });
        }
    }
}

/// Follows the runtime's link map. `None` if it breaks off.
fn loaded_code(r_debug: u64, memory: &Memory, loaded: &mut Vec<Loaded>) -> Option<()> {
    let (mut link, mut seen) = (memory.integer(r_debug, 8, 8)?, FxHashSet::default());
    while link != 0 {
        seen.insert(link).then_some(())?;
        let text = memory.some(memory.integer(link, 8, 8)?, LONGEST_URI);
        let uri = text.as_deref().and_then(|text| text.split(|&byte| byte == 0).next());
        loaded.push(Loaded {
            uri: String::from_utf8_lossy(uri.unwrap_or_default()).into_owned(),
            bias: memory.integer(link, 0, 8)?,
            end: None,
            process: None,
        });
        link = memory.integer(link, 24, 8)?;
    }
    Some(())
}
