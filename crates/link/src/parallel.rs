//! Spreads items of uneven size over the cores, with no thread for a small link.

use std::convert::Infallible;

use gcnkit_output::ordered;

/// The fewest bytes of input that make a job.
const MIN_JOB_SIZE: usize = 512 << 10;

/// Handing a job over wakes a thread, which is slow, so a large link has only about this many.
const JOBS: usize = 16;

/// Maps `items` in order. `weight` estimates how many bytes each makes the work touch.
pub(crate) fn map<T: Send, R: Send>(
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

/// As [`map`], but hands each result to `receive` while the work on later items goes on.
pub(crate) fn pipe<T: Send, R: Send, E>(
    items: impl IntoIterator<Item = T>,
    weight: impl Fn(&T) -> usize,
    work: impl Fn(T) -> R + Sync,
    mut receive: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let items: Vec<(usize, T)> = items.into_iter().map(|item| (weight(&item), item)).collect();
    let total = items.iter().map(|item| item.0).fold(0, usize::saturating_add);
    let mut jobs: Vec<Vec<T>> = Vec::new();
    let mut room = 0;
    for (weight, item) in items {
        match jobs.last_mut() {
            Some(job) if room > 0 => job.push(item),
            _ => {
                jobs.push(vec![item]);
                room = MIN_JOB_SIZE.max(total / JOBS);
            }
        }
        room = room.saturating_sub(weight);
    }
    let work = |(): &mut (), job: Vec<T>| job.into_iter().map(&work).collect::<Vec<R>>();
    ordered::map(jobs, || (), work, |done| done.into_iter().try_for_each(&mut receive))
}
