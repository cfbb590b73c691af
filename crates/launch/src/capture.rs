//! A stop, as the core that a debugger would have saved.

use gcnkit_debuginfo::wave::Apertures;
use gcnkit_sim::{LOCAL_APERTURE, PRIVATE_APERTURE, State, Stop, Wave};
use gcnkit_triage::{Capture, CoreFile, SavedWave};

use crate::{Error, Launch};

fn saved(wave: &Wave) -> SavedWave {
    SavedWave {
        number: wave.wave_in_group(),
        sgprs: wave.sgprs().into(),
        vgprs: wave.vgprs().flatten().copied().collect(),
        agprs: wave.agprs().flatten().copied().collect(),
        pc: wave.pc(),
        exec: wave.exec(),
        vcc: wave.vcc(),
        scc: wave.scc(),
        m0: wave.m0(),
        mode: wave.mode(),
        flat_scratch: wave.flat_scratch(),
    }
}

impl Launch<'_> {
    /// The core of `stop`: all memory, and the waves of the work-group that stopped.
    pub fn core(&self, stop: &Stop) -> Result<CoreFile, Error> {
        let (first, dispatch) = (stop.wave(), &self.dispatch);
        let is_other = |wave: &&Wave| {
            wave.state() != State::Ended && wave.wave_in_group() != first.wave_in_group()
        };
        let waves: Vec<_> =
            [first].into_iter().chain(stop.group.waves().iter().filter(is_other)).collect();
        let slot_size = dispatch.scratch_slot_size(first.size());
        let mut mappings = self.process.mappings();
        for wave in waves.iter().filter(|_| slot_size > 0) {
            let mut bytes = vec![0; wave.scratch_used().min(slot_size) as usize];
            wave.read_scratch(0, &mut bytes);
            mappings
                .push((wave.scratch_address()..wave.scratch_address() + slot_size, bytes.into()));
        }
        let (exception, diagnosis) = self.diagnose(stop);
        let capture = Capture {
            processor: dispatch.processor,
            code: self.code.bytes.clone(),
            path: self.code.path.clone(),
            bias: self.bias,
            mappings,
            apertures: Apertures { local: LOCAL_APERTURE, private: PRIVATE_APERTURE },
            packet: dispatch.packet,
            scratch: dispatch.scratch..dispatch.scratch + slot_size,
            workgroup: first.workgroup(),
            lds: stop.group.lds().into(),
            lanes: first.size(),
            waves: waves.into_iter().map(saved).collect(),
            exception,
            diagnosis,
        };
        Ok(capture.into_core().ok_or(gcnkit_sim::Error::Processor(dispatch.processor.name))?)
    }
}
