//! Work on all cores, with results in order and memory that doesn't grow with the output.
//!
//! Each thread takes the next job, does it, and leaves the result in a short queue. The calling
//! thread is one of them, and also hands finished results on, so the receiver needn't be `Send`.
//! One job, or one core, starts no thread: cut work into jobs of at least 100 µs or so.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

/// Finished results that may wait for an earlier one, for each thread.
const RESULTS_PER_THREAD: usize = 4;

/// How many threads can run at once. Finding out reads several files, so it is done once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Calls `work` on every job in parallel, and `receive` on each result in the order of the jobs.
/// The first error from `receive` ends the run.
///
/// `work` also gets a value of its thread's own, made by `new_state`, for caches and buffers.
pub fn map<J: Send, S, R: Send, E>(
    jobs: impl IntoIterator<Item = J, IntoIter: Send>,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, J) -> R + Sync,
    mut receive: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let mut rest = jobs.into_iter().fuse();
    let head: Vec<J> = rest.by_ref().take(2).collect();
    let threads = if head.len() < 2 { 1 } else { cores() };
    let mut jobs = head.into_iter().chain(rest);
    let mut state = new_state();
    if threads == 1 {
        return jobs.try_for_each(|job| receive(work(&mut state, job)));
    }
    let helpers = threads.min(jobs.size_hint().1.unwrap_or(threads)) - 1;
    let queue =
        Queue { jobs, results: VecDeque::new(), received: 0, exhausted: false, stopped: false };
    let shared = Shared {
        queue: Mutex::new(queue),
        changed: Condvar::new(),
        capacity: threads * RESULTS_PER_THREAD,
    };
    thread::scope(|scope| {
        let _stop = StopOnDrop(&shared);
        for _ in 0..helpers {
            // If no thread can be had, the others do its share.
            let _ = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || {
                let stop = StopOnDrop(&shared);
                let mut state = new_state();
                while let Some(Step::Work(number, job)) = shared.next_step(false) {
                    shared.finish(number, work(&mut state, job));
                }
                std::mem::forget(stop);
            });
        }
        while let Some(step) = shared.next_step(true) {
            match step {
                Step::Work(number, job) => shared.finish(number, work(&mut state, job)),
                Step::Receive(result) => receive(result)?,
            }
        }
        Ok(())
    })
}

/// Calls `render` on every job in parallel, and writes the texts to `out` in the order of the jobs.
pub fn write<J: Send>(
    out: &mut dyn Write,
    jobs: impl IntoIterator<Item = J, IntoIter: Send>,
    render: impl Fn(J, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    let spare = Buffers::default();
    let work = |(): &mut (), job| {
        let mut text = spare.take();
        render(job, &mut text);
        text
    };
    map(jobs, || (), work, |text| spare.write(out, text))
}

/// Text buffers that are used again, since a fresh one costs a page fault every 4 KiB.
#[derive(Default)]
pub struct Buffers(Mutex<Vec<Vec<u8>>>);

impl Buffers {
    /// An empty buffer.
    pub fn take(&self) -> Vec<u8> {
        lock(&self.0).pop().unwrap_or_default()
    }

    /// Writes `text` to `out` and keeps its buffer.
    pub fn write(&self, out: &mut dyn Write, mut text: Vec<u8>) -> io::Result<()> {
        out.write_all(&text)?;
        text.clear();
        lock(&self.0).push(text);
        Ok(())
    }
}

/// As much as a main thread usually has, so that depth limits hold on every thread.
const STACK_SIZE: usize = 8 << 20;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Queue<I, R> {
    jobs: I,
    /// A place for each job that was taken and not yet received.
    results: VecDeque<Option<R>>,
    received: usize,
    exhausted: bool,
    stopped: bool,
}

struct Shared<I, R> {
    queue: Mutex<Queue<I, R>>,
    changed: Condvar,
    capacity: usize,
}

enum Step<J, R> {
    Work(usize, J),
    Receive(R),
}

impl<I: Iterator, R> Shared<I, R> {
    /// Waits until there is something for this thread to do. `None` once there never will be.
    fn next_step(&self, is_receiver: bool) -> Option<Step<I::Item, R>> {
        let mut queue = lock(&self.queue);
        while !queue.stopped {
            if is_receiver && let Some(result) = queue.results.front_mut().and_then(Option::take) {
                queue.results.pop_front();
                queue.received += 1;
                self.changed.notify_all();
                return Some(Step::Receive(result));
            }
            if !queue.exhausted && queue.results.len() < self.capacity {
                if let Some(job) = queue.jobs.next() {
                    queue.results.push_back(None);
                    return Some(Step::Work(queue.received + queue.results.len() - 1, job));
                }
                queue.exhausted = true;
            }
            if queue.exhausted && (!is_receiver || queue.results.is_empty()) {
                break;
            }
            queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn finish(&self, number: usize, result: R) {
        let mut queue = lock(&self.queue);
        let place = number - queue.received;
        queue.results[place] = Some(result);
        if place == 0 {
            self.changed.notify_all();
        }
    }
}

/// Releases the other threads when one leaves early, by an error or a panic.
struct StopOnDrop<'a, I, R>(&'a Shared<I, R>);

impl<I, R> Drop for StopOnDrop<'_, I, R> {
    fn drop(&mut self) {
        lock(&self.0.queue).stopped = true;
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Text;

    #[test]
    fn output_keeps_the_order_of_the_jobs() {
        for count in [0, 1, 2, 5000] {
            let mut out = Vec::new();
            write(&mut out, 0..count, |job, text| _ = text.decimal(job).text(",")).unwrap();
            assert_eq!(out, (0..count).map(|job| format!("{job},")).collect::<String>().as_bytes());
        }
    }

    #[test]
    fn an_error_ends_endless_work() {
        let stopped =
            map(0.., || (), |(), job: u64| job, |job| if job == 100 { Err(job) } else { Ok(()) });
        assert_eq!(stopped, Err(100));
    }
}
