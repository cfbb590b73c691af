//! Runs a kernel in this process, and shows each of its instructions to the unwinder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use gcnkit_debuginfo::frame::Program;
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_debuginfo::wave::{AddressSpace, Apertures, WaveState};
use gcnkit_debuginfo::{Register, RegisterKind, Sections};
use gcnkit_flow::cfi::Derivation;
use gcnkit_launch::{Argument, Executable, Launch, Sizes};
use gcnkit_sim::{LOCAL_APERTURE, Memory, PRIVATE_APERTURE, Wave};

use super::program::{Build, Kernel};

/// A wave that is about to execute an instruction.
pub struct Moment<'a> {
    pub wave: &'a Wave,
    lds: &'a [u8],
    memory: &'a Memory,
}

fn copy(words: &[u32], offset: u32, bytes: &mut [u8]) -> Option<()> {
    for (byte, at) in bytes.iter_mut().zip(offset as usize..) {
        *byte = words.get(at / 4)?.to_le_bytes()[at % 4];
    }
    Some(())
}

impl WaveState for Moment<'_> {
    fn wave_size(&self) -> u32 {
        self.wave.size()
    }

    fn read_register(&self, register: Register, offset: u32, bytes: &mut [u8]) -> bool {
        let wave = self.wave;
        let Some((kind, index)) = register.identity() else { return false };
        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        let (pc, exec, vcc) = (pair(wave.pc()), pair(wave.exec()), pair(wave.vcc()));
        let words = match kind {
            RegisterKind::Sgpr => wave.sgprs().get(index as usize..),
            RegisterKind::Vgpr => wave.vgprs().nth(index as usize),
            RegisterKind::Agpr => wave.agprs().nth(index as usize),
            RegisterKind::Pc => Some(&pc[..]),
            RegisterKind::Exec => Some(&exec[..]),
            RegisterKind::Vcc => Some(&vcc[..]),
            RegisterKind::Status => None,
        };
        register.lanes().is_none_or(|lanes| lanes == wave.size())
            && words.and_then(|words| copy(words, offset, bytes)).is_some()
    }

    fn read_memory(&self, space: AddressSpace, address: u64, bytes: &mut [u8]) -> bool {
        match space {
            AddressSpace::Global => self.memory.read(address, bytes),
            AddressSpace::Local => {
                let held =
                    self.lds.get(address as usize..).and_then(|rest| rest.get(..bytes.len()));
                held.map(|held| bytes.copy_from_slice(held)).is_some()
            }
            AddressSpace::PrivateWave => {
                self.wave.read_scratch(address, bytes);
                true
            }
            _ => false,
        }
    }

    fn apertures(&self) -> Apertures {
        Apertures { local: LOCAL_APERTURE, private: PRIVATE_APERTURE }
    }
}

/// A launch, with its debug information.
pub struct Subject<'a> {
    pub launch: &'a Launch<'a>,
    pub dwarf: &'a Dwarf<'a>,
    pub derivation: &'a Derivation<'a>,
    /// As `run` and `triage` have it.
    pub program: &'a Program<'a>,
    /// With only the compiler's rules.
    pub as_given: &'a Program<'a>,
}

impl Subject<'_> {
    pub fn open<T>(
        file: &Path,
        kernel: &str,
        sizes: Sizes,
        arguments: &[impl AsRef<str>],
        work: impl FnOnce(&Subject) -> Result<T>,
    ) -> Result<T> {
        let code = Executable::new(fs::read(file)?.into())?;
        let arguments =
            arguments.iter().map(|text| text.as_ref().parse().map_err(anyhow::Error::msg));
        let launch =
            &Launch::new(&code, kernel, &sizes, &arguments.collect::<Result<Vec<Argument>>>()?)?;
        let object = code.object()?;
        let (sections, derivation) = (Sections::new(&object), &Derivation::new(&object)?);
        let dwarf = Dwarf::new(&sections);
        let program = &Program::new(&dwarf, launch.bias()).with_deriver(derivation);
        let subject = Subject {
            launch,
            dwarf: &dwarf,
            derivation,
            program,
            as_given: &Program::new(&dwarf, launch.bias()),
        };
        work(&subject).with_context(|| format!("{}, {kernel}", file.display()))
    }

    pub fn of_build<T>(
        build: &Build,
        kernel: &Kernel,
        work: impl FnOnce(&Subject) -> Result<T>,
    ) -> Result<T> {
        let (sizes, arguments) =
            (Sizes::new(kernel.groups, kernel.size), build.arguments(kernel, "unused".as_ref()));
        Self::open(&build.file, &kernel.symbol, sizes, &arguments, work)
    }

    /// Runs to the end, or until `look` fails.
    pub fn watch(&self, mut look: impl FnMut(&Moment) -> Result<()>) -> Result<()> {
        let (memory, mut verdict) = (self.launch.memory(), Ok(()));
        let outcome = self.launch.watch(&Default::default(), &mut |wave, lds| {
            let address = wave.pc() - self.launch.bias();
            if verdict.is_ok() {
                verdict =
                    look(&Moment { wave, lds, memory }).with_context(|| format!("at {address:#x}"));
            }
            verdict.is_err()
        })?;
        match outcome.stop {
            Some(stop) if verdict.is_ok() => bail!("the run stops: {:?}", stop.reason),
            _ => verdict,
        }
    }
}
