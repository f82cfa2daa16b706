//! Failures that follow the data until someone has been told of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::Error;

/// One command's error, shared by its event, its queue, and all memory that it may have spoiled.
#[derive(Clone)]
pub(crate) struct Failure(Arc<(Error, AtomicBool)>);

impl Failure {
    pub fn new(error: Error) -> Self {
        Self(Arc::new((error, AtomicBool::new(false))))
    }

    pub fn is_reported(&self) -> bool {
        self.0.1.load(Relaxed)
    }

    /// Whether a kernel ran and panicked.
    pub fn is_fault(&self) -> bool {
        self.0.0.fault().is_some()
    }

    /// The error, for a caller who is about to be told of it.
    pub fn report(&self) -> Error {
        self.0.1.store(true, Relaxed);
        self.0.0.clone()
    }
}

/// Failures that may still be unreported, oldest first.
#[derive(Default)]
pub(crate) struct Failures(Vec<Failure>);

impl Failures {
    /// A program that never looks must not grow without bound. The oldest and the newest are kept.
    const LIMIT: usize = 16;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, failure: &Failure) {
        self.0.retain(|known| !known.is_reported());
        if !failure.is_reported() && !self.0.iter().any(|known| Arc::ptr_eq(&known.0, &failure.0)) {
            self.0.truncate(Self::LIMIT - 1);
            self.0.push(failure.clone());
        }
    }

    pub fn add_all(&mut self, others: &Self) {
        others.0.iter().for_each(|failure| self.add(failure));
    }

    /// Takes the oldest that nobody has been told of. Of several threads, only one gets it.
    pub fn claim(&self) -> Option<Failure> {
        self.0.iter().find(|failure| !failure.0.1.swap(true, Relaxed)).cloned()
    }

    pub fn are_all_reported(&self) -> bool {
        self.0.iter().all(Failure::is_reported)
    }
}
