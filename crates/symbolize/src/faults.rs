//! What lookups have found wrong with the debug information.

use std::sync::{Mutex, PoisonError};

use crate::Error;

#[derive(Default)]
pub(crate) struct Faults(Mutex<Vec<Error>>);

impl Faults {
    pub fn new(known: Vec<Error>) -> Self {
        Self(Mutex::new(known))
    }

    #[cold]
    pub fn report(&self, error: Error) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(error);
    }

    #[inline]
    pub fn note<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.report(error)).ok()
    }

    pub fn take(&self) -> Vec<Error> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
