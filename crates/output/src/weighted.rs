//! Spreads items of uneven size over the cores, in order, with no thread for little work.
//!
//! An item's weight is the number of bytes that would take as long to copy or scan.
//!
//! ```
//! let lengths = gcnkit_output::weighted::map(["one", "three"], |text| text.len(), str::len);
//! assert_eq!(lengths, [3, 5]);
//! ```

use std::convert::Infallible;

use crate::ordered;

/// The least weight that makes a job.
const LIGHTEST_JOB: usize = 512 << 10;

/// Handing a job over wakes a thread, which is slow, so each core gets only about this many.
const JOBS_FOR_A_CORE: usize = 8;

/// Cuts `items` into runs that are each worth a thread's while.
pub fn jobs<T>(items: impl IntoIterator<Item = T>, weight: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let items: Vec<(usize, T)> = items.into_iter().map(|item| (weight(&item), item)).collect();
    let total = items.iter().map(|item| item.0).fold(0, usize::saturating_add);
    let cores = if total > LIGHTEST_JOB { ordered::cores() } else { 1 };
    let mut jobs: Vec<Vec<T>> = Vec::new();
    let mut room = 0;
    for (weight, item) in items {
        match jobs.last_mut() {
            Some(job) if room > 0 => job.push(item),
            _ => {
                jobs.push(vec![item]);
                room = LIGHTEST_JOB.max(total / (cores * JOBS_FOR_A_CORE));
            }
        }
        room = room.saturating_sub(weight);
    }
    jobs
}

/// The result of `work` on each item.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    weight: impl Fn(&T) -> usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let mut results = Vec::new();
    let Ok(()) = pipe(items, weight, work, |result| {
        results.push(result);
        Ok::<(), Infallible>(())
    });
    results
}

/// As [`map`], but the first error ends the work.
pub fn try_map<T: Send, R: Send, E: Send>(
    items: impl IntoIterator<Item = T>,
    weight: impl Fn(&T) -> usize,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let mut results = Vec::new();
    let work = |(): &mut (), job: Vec<T>| job.into_iter().map(&work).collect::<Result<Vec<R>, E>>();
    ordered::map(jobs(items, weight), || (), work, |done| done.map(|done| results.extend(done)))?;
    Ok(results)
}

/// As [`map`], but hands each result to `receive` while the work on later items goes on.
pub fn pipe<T: Send, R: Send, E>(
    items: impl IntoIterator<Item = T>,
    weight: impl Fn(&T) -> usize,
    work: impl Fn(T) -> R + Sync,
    mut receive: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let work = |(): &mut (), job: Vec<T>| job.into_iter().map(&work).collect::<Vec<R>>();
    ordered::map(
        jobs(items, weight),
        || (),
        work,
        |done| done.into_iter().try_for_each(&mut receive),
    )
}
