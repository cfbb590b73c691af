//! The lines of the runtime, of HIP and of the driver about faults and launches.

use rustc_hash::FxHashMap;

use super::{hex, meaning};
use crate::report::{Fault, Hex, Launch};
use crate::{Crash, Shape};

/// How many lines after its first a message may go on: the driver's are the longest.
const MESSAGE_LINES: u32 = 12;

#[derive(Default)]
pub struct Reader {
    faults: Vec<Fault>,
    lines_left: u32,
    launch: Option<Launch>,
}

impl Reader {
    /// Returns whether the line starts a message. `bare` is the line without what looks like a
    /// prefix, as the driver's `[gfxhub]` does.
    pub fn read(&mut self, line: &str, bare: &str) -> bool {
        let start = pattern!(
            r"(?xi-u) (?:OFFLOAD\ ERROR:\ )?Memory\ access\ fault\ by\ GPU | Memory\ Fault\ Error
            | System\ event\ \(HSA_AMD_GPU_MEMORY | Queue\ error\ [(-]
            | (?:Callback:\ Queue\ 0x[0-9a-f]+\ |Device::callbackQueue\ )?aborting\ with\ error
            | Queue\ at\ 0x[0-9a-f]+\ inactivated | \[(?:gfx|mm)hub[0-9]*\]\ (?:no-)?(?:retry\ |VMC\ )?page\ fault"
        );
        let found = start.find(line);
        if let Some(found) = found {
            let message = line[found.start()..].to_owned();
            let meaning = Vec::new();
            self.faults.push(Fault { process: None, message, address: None, meaning, count: 1 });
            self.lines_left = MESSAGE_LINES;
        }
        if let Some(fault) = self.faults.last_mut().filter(|_| self.lines_left > 0) {
            self.lines_left -= 1;
            add_details(fault, if found.is_some() { line } else { bare }, found.is_some());
        }
        self.read_launch(line, found.is_some());
        found.is_some()
    }

    /// Counts a line that says nothing about a fault.
    pub fn pass_line(&mut self) {
        self.lines_left = self.lines_left.saturating_sub(1);
    }

    fn read_launch(&mut self, line: &str, is_fault: bool) {
        let name = match is_fault {
            true => pattern!(r"kernel: (.*)\]|kernel: (.+)", in line, with "kernel: "),
            false => pattern!(r"ShaderName *: *(.+)|Kernel Name: *(.+)", in line, with "Name"),
        };
        let name = name.as_ref().and_then(|name| name.get(1).or(name.get(2)));
        // Once a fault has named its kernel, other threads' launches are of no interest.
        let is_settled = self.launch.as_ref().is_some_and(|launch| launch.is_blamed);
        if let Some(kernel) = name.map(|name| name.as_str().trim()).filter(|_| !is_settled) {
            let same = self.launch.take().filter(|last| is_fault && last.kernel == kernel);
            self.launch = Some(Launch {
                process: None,
                kernel: kernel.into(),
                is_blamed: is_fault,
                shape: same.and_then(|last| last.shape),
                checks: Vec::new(),
            });
        }
        if let Some(launch) = &mut self.launch
            && launch.shape.is_none()
            && (!launch.is_blamed || self.lines_left > 0)
        {
            launch.shape = shape(line);
        }
    }

    pub fn finish(self, process: &Option<String>, crash: &mut Crash) {
        let mut seen = FxHashMap::default();
        for fault in self.faults {
            let key = (fault.message.clone(), fault.address);
            let index = *seen.entry(key).or_insert(crash.faults.len());
            match crash.faults.get_mut(index) {
                Some(earlier) => earlier.count += 1,
                None => crash.faults.push(Fault { process: process.clone(), ..fault }),
            }
        }
        crash.launches.extend(self.launch.map(|last| Launch { process: process.clone(), ..last }));
    }
}

fn add_details(fault: &mut Fault, line: &str, is_first: bool) {
    let mut sentences: Vec<String> = Vec::new();
    if is_first || line.contains("HSA_STATUS_") || line.contains("Address: 0x") {
        sentences.extend(meaning::of_text(line).into_iter().map(Into::into));
    }
    let address = pattern!(
        r"(?i-u)(?:on address|at (?:virtual )?address|at page|faulting addr:|faulting page:|^address:) *(?:(?:0x)?([0-9a-f]+)(xxx)?|\(nil\))"
    );
    if let Some(found) = address.captures(line).filter(|_| fault.address.is_none()) {
        let shift = if found.get(2).is_some() { 12 } else { 0 };
        let address = found.get(1).map_or(Some(0), |digits| Some(hex(digits.as_str())? << shift));
        fault.address = address.map(Hex);
        sentences.extend(address.and_then(meaning::of_address).map(Into::into));
    }
    if let Some(found) = pattern!(r"[Pp]rocess ([^ ]+) pid ([0-9]+)", in line, with " pid ") {
        sentences.push(format!("The process was {} (pid {}).", &found[1], &found[2]));
    }
    if let Some((_, status)) = line.split_once("PROTECTION_FAULT_STATUS:") {
        let status = hex(status.trim()).and_then(|status| meaning::of_status(status as u32));
        sentences.extend(status.map(Into::into));
    }
    if let Some((_, client)) = line.split_once("client ID: ") {
        sentences.extend(meaning::of_client(client).map(Into::into));
    }
    for sentence in sentences {
        if !fault.meaning.contains(&sentence) {
            fault.meaning.push(sentence);
        }
    }
}

/// The sizes in HIP's description of a dispatch packet.
fn shape(line: &str) -> Option<Shape> {
    let line = &line[line.find("grid=")?..];
    let sizes = pattern!(
        r"grid=\[[0-9, ]+\],? *workgroup=\[[0-9, ]+\],? *private_seg_size=[0-9]+,? *group_seg_size=[0-9]+"
    );
    let numbers = sizes.find(line)?.as_str().split(|c: char| !c.is_ascii_digit());
    let numbers: Option<Vec<u32>> =
        numbers.filter(|digits| !digits.is_empty()).map(|digits| digits.parse().ok()).collect();
    let [x, y, z, width, height, depth, private_size, group_size] = numbers?[..] else {
        return None;
    };
    Some(Shape {
        grid: [x, y, z],
        workgroup_size: [width, height, depth],
        private_size,
        group_size,
    })
}
