//! What the inputs hold, before any of it is explained.

use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

use gcnkit_container::limits::MAX_BUNDLE_SIZE;
use gcnkit_container::{Bytes, Input};

use crate::report::{Fault, Launch};
use crate::{Memory, Wave, dump, log};

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const INFLATED_AT_ONCE: u64 = 64 << 10;

/// An input that can't be used.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub struct Error {
    /// Its name.
    pub file: String,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with an input.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// It couldn't be decompressed into a temporary file.
    #[error("can't decompress it: {0}")]
    Inflate(#[from] io::Error),
    /// It is an ELF file of another kind.
    #[error("an ELF file, but not a 64-bit core file; programs and code objects go after --with")]
    NotCore,
    /// No core has the note that lists the GPUs and queues.
    #[error("the core has no GPU state; give the gpucore file that was written with it too")]
    NoGpuState,
    /// The file ends before that note does.
    #[error("the core is cut short before the end of its notes, so no wave can be found")]
    CutShort,
    /// Two cores have that note.
    #[error("a second core with GPU state; give the cores of one process at a time")]
    SecondCore,
    /// The note contradicts its format.
    #[error("its AMDGPU note {0}")]
    BadNote(&'static str),
    /// It is no core, and no line of it is known.
    #[error("neither a core file nor a log with a GPU fault message or the debug agent's waves")]
    NothingFound,
}

/// A code object that a process had loaded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loaded {
    /// Where the runtime got it.
    pub uri: String,
    /// What was added to its addresses.
    pub bias: u64,
    /// The address after its last byte, if that is known.
    pub end: Option<u64>,
    /// The process, as in [`Wave::process`].
    pub process: Option<String>,
}

/// Everything that is known of a crash.
#[derive(Default)]
pub struct Crash {
    /// The waves, in the order of the input.
    pub waves: Vec<Wave>,
    /// The code objects that were loaded.
    pub loaded: Vec<Loaded>,
    /// For a simulated run, the file that its code came from.
    pub code_file: PathBuf,
    /// The memory of the process.
    pub memory: Memory,
    /// The fault messages.
    pub faults: Vec<Fault>,
    /// The last launch that each process logged.
    pub launches: Vec<Launch>,
    /// What the inputs should hold but don't.
    pub missing: Vec<String>,
}

impl Crash {
    /// Reads the cores of one process and any logs, each plain or compressed with zstd. Where a
    /// core has waves, those of the logs are left out as copies.
    pub fn read(inputs: &[Input]) -> Result<Self, Error> {
        let (mut crash, mut cores, mut logs) = (Self::default(), Vec::new(), Vec::new());
        for input in inputs {
            let file = input.place().to_string();
            let bytes = match input.bytes() {
                bytes if bytes.starts_with(ZSTD_MAGIC) => inflate(bytes, &file, &mut crash.missing)
                    .map_err(|why| Error { file: file.clone(), problem: why.into() })?,
                bytes => bytes.clone(),
            };
            match bytes.starts_with(b"\x7fELF").then(|| dump::Core::parse(&bytes)) {
                Some(Ok(core)) => cores.push((file, core)),
                Some(Err(problem)) => return Err(Error { file, problem }),
                None => logs.push((file, bytes)),
            }
        }
        let has_cores = !cores.is_empty();
        dump::read(cores, &mut crash)?;
        let wants_waves = crash.waves.is_empty();
        for (file, bytes) in &logs {
            let label = Some(file.as_str()).filter(|_| logs.len() > 1);
            let found = log::read(bytes, label);
            if found.waves.is_empty() && found.faults.is_empty() && found.launches.is_empty() {
                crash.missing.push(format!("{file}: {}", Problem::NothingFound));
            }
            crash.faults.extend(found.faults);
            crash.launches.extend(found.launches);
            if wants_waves {
                crash.waves.extend(found.waves);
                crash.loaded.extend(found.loaded);
                crash.missing.extend(found.missing.iter().map(|what| format!("{file}: {what}")));
            }
        }
        match logs.into_iter().next() {
            Some((file, _)) if !has_cores && crash.waves.is_empty() && crash.faults.is_empty() => {
                Err(Error { file, problem: Problem::NothingFound })
            }
            _ => Ok(crash),
        }
    }
}

/// A core can be larger than memory and is mostly zeros, so it goes to a sparse temporary file.
fn inflate(compressed: &[u8], name: &str, missing: &mut Vec<String>) -> io::Result<Bytes> {
    let mut decoder = zstd::Decoder::with_buffer(compressed)?;
    decoder.window_log_max(31)?;
    let (mut file, mut block, mut size) = (tempfile::tempfile()?, Vec::new(), 0);
    loop {
        block.clear();
        let outcome = decoder.by_ref().take(INFLATED_AT_ONCE).read_to_end(&mut block);
        if block.iter().fold(0, |any, byte| any | byte) != 0 {
            file.seek(io::SeekFrom::Start(size))?;
            file.write_all(&block)?;
        }
        size += block.len() as u64;
        match outcome {
            _ if size > MAX_BUNDLE_SIZE => {
                let limit = MAX_BUNDLE_SIZE >> 30;
                return Err(io::Error::other(format!("it is over {limit} GiB; use `zstd -d`")));
            }
            Ok(0) => break,
            Ok(_) => {}
            Err(why) if size == 0 => return Err(why),
            Err(why) => {
                missing.push(format!("{name}: decompression stops after {size} bytes: {why}"));
                break;
            }
        }
    }
    file.set_len(size)?;
    file.rewind()?;
    Bytes::of_file(file)
}
