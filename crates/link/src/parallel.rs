//! Spreads items of uneven size over the cores, with no thread for a small link.

use std::convert::Infallible;

use gcnkit_output::ordered;

/// About how many bytes of input make a job.
const JOB_SIZE: usize = 512 << 10;

/// Maps `items` in order. `weight` estimates how many bytes each makes the work touch.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    weight: impl Fn(&T) -> usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let mut jobs: Vec<Vec<T>> = Vec::new();
    let mut room = 0;
    for item in items {
        let weight = weight(&item);
        match jobs.last_mut() {
            Some(job) if room > 0 => job.push(item),
            _ => {
                jobs.push(vec![item]);
                room = JOB_SIZE;
            }
        }
        room = room.saturating_sub(weight);
    }
    let mut results = Vec::new();
    let Ok(()) = ordered::map(
        jobs,
        || (),
        |(), job| job.into_iter().map(&work).collect::<Vec<R>>(),
        |done| {
            results.extend(done);
            Ok::<(), Infallible>(())
        },
    );
    results
}
