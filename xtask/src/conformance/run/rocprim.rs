//! rocPRIM's device-wide algorithms: their kernels, launched in the order of its host code.

use std::fs;

use anyhow::{Result, ensure};

use super::{command, dwords, each};
use crate::oracle::stdout;
use crate::workbench::Workbench;

const GROUP_SIZE: u32 = 256;
/// The functor that adds, which has no members.
const PLUS: &str = "struct:";

/// The files of one algorithm, and its input.
struct Job<'a> {
    bench: &'a Workbench,
    folder: tempfile::TempDir,
    keys: Vec<i32>,
}

impl Job<'_> {
    fn launch(&self, kernel: &str, groups: u32, size: u32, arguments: &str) -> Result<()> {
        let mut run = command(
            self.bench,
            &self.bench.corpus("sort.co"),
            kernel,
            [groups, 1, 1],
            [size, 1, 1],
        );
        stdout(run.args(arguments.split_whitespace()).current_dir(&self.folder)).map(drop)
    }

    fn write(&self, name: &str, values: &[i32]) -> Result<()> {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        Ok(fs::write(self.folder.path().join(name), bytes)?)
    }

    fn expect(&self, name: &str, values: impl IntoIterator<Item = i32>) -> Result<()> {
        let ours = dwords(&self.folder.path().join(name))?;
        ensure!(
            ours.into_iter().eq(values.into_iter().map(i32::cast_unsigned)),
            "`{name}` is wrong"
        );
        Ok(())
    }

    fn count(&self) -> u32 {
        self.keys.len() as u32
    }

    fn running_sums(&self) -> impl Iterator<Item = i32> {
        self.keys.iter().scan(0i32, |sum, &key| {
            *sum = sum.wrapping_add(key);
            Some(*sum)
        })
    }

    fn reduce(&self) -> Result<()> {
        let kernel = "block_reduce_kernel<false, [^ ]* int>, int,";
        let (count, blocks) = (self.count(), self.count().div_ceil(16 * GROUP_SIZE));
        self.launch(
            kernel,
            blocks,
            GROUP_SIZE,
            &format!("in:keys u64:{count} out:{blocks}xi32:parts i32:0 {PLUS}"),
        )?;
        self.launch(
            kernel,
            1,
            GROUP_SIZE,
            &format!("in:parts u64:{blocks} out:4:sum i32:0 {PLUS}"),
        )?;
        self.expect("sum", self.running_sums().last())
    }

    /// Each work-group waits for the sums of those before it.
    fn scan(&self) -> Result<()> {
        let state = "lookback_scan_state<int, false, true>";
        let (count, blocks) = (self.count(), self.count().div_ceil(16 * GROUP_SIZE));
        let arguments =
            format!("out:{}xu64:state u32:{blocks} out:4:ticket u32:0 null", blocks + 64);
        self.launch(
            &format!("init_lookback_scan_state_kernel<.*{state}"),
            blocks.div_ceil(GROUP_SIZE),
            GROUP_SIZE,
            &arguments,
        )?;
        let arguments = format!(
            "in:keys out:{count}xi32:sums u64:{count} i32:0 {PLUS} in:state u32:{blocks} in:ticket null null u8:0 u8:0"
        );
        self.launch(&format!("lookback_scan_kernel<.*{state}"), blocks, GROUP_SIZE, &arguments)?;
        self.expect("sums", self.running_sums())
    }

    /// Seven bits a pass. The sort is stable, so the values have one right order.
    fn radix_sort(&self) -> Result<()> {
        let (count, blocks) = (self.count(), self.count().div_ceil(15 * GROUP_SIZE));
        let mut order: Vec<_> = (0..count as i32).collect();
        self.write("values", &order)?;
        for bit in (0..32).step_by(7) {
            let pass = format!("u32:{bit} u32:{} u32:1 u32:{blocks}", (32 - bit).min(7));
            let arguments = format!("in:keys u64:{count} out:{blocks}x128xu64:batches {pass}");
            self.launch(
                "fill_digit_counts_kernel<256u, 15u, 7u, false, int",
                blocks,
                GROUP_SIZE,
                &arguments,
            )?;
            let arguments = format!("inout:batches:batches out:128xu64:digits u32:{blocks}");
            self.launch("scan_batches_kernel<256u, 2u, 7u", 128, GROUP_SIZE, &arguments)?;
            self.launch("scan_digits_kernel<7u", 1, 128, "inout:digits:digits")?;
            let arguments = format!(
                "in:keys out:{count}xi32:keys in:values out:{count}xi32:values u64:{count} in:batches in:digits {pass}"
            );
            self.launch(
                "sort_and_scatter_kernel<256u, 15u, 7u, false, int",
                blocks,
                GROUP_SIZE,
                &arguments,
            )?;
        }
        order.sort_by_key(|&index| self.keys[index as usize]);
        self.expect("keys", order.iter().map(|&index| self.keys[index as usize]))?;
        self.expect("values", order)
    }

    fn merge_sort(&self) -> Result<()> {
        let (count, blocks) = (self.count(), self.count().div_ceil(4 * GROUP_SIZE));
        let buffers = format!("in:keys out:{count}xi32:keys null null u32:{count}");
        self.launch(
            "block_sort_kernel<256u, 4u, int",
            blocks,
            GROUP_SIZE,
            &format!("{buffers} {PLUS}"),
        )?;
        for sorted in (10..).map(|shift| 1 << shift).take_while(|&sorted| sorted < count) {
            self.launch(
                "block_merge_kernel<512u, int",
                count.div_ceil(512),
                512,
                &format!("{buffers} u32:{sorted} {PLUS}"),
            )?;
        }
        let mut sorted = self.keys.clone();
        sorted.sort_unstable();
        self.expect("keys", sorted)
    }
}

pub fn check(bench: &Workbench) -> Result<String> {
    type Algorithm = fn(&Job) -> Result<()>;
    let algorithms: [Algorithm; _] =
        [|job| job.radix_sort(), |job| job.merge_sort(), |job| job.scan(), |job| job.reduce()];
    let count = if bench.full { 1_000_003 } else { 30_011 };
    each(&algorithms, |algorithm| {
        let mut random = fastrand::Rng::with_seed(1);
        let keys = (0..count).map(|_| random.i32(..) >> random.u32(..28)).collect();
        let job = Job { bench, folder: tempfile::tempdir()?, keys };
        job.write("keys", &job.keys)?;
        algorithm(&job)
    })?;
    Ok(format!("a radix sort, a merge sort, a scan and a reduction of {count} integers are right"))
}
