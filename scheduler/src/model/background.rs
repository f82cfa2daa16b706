//! The watcher and the workers as threads of loom's. The real ones go by the clock, which a model has none of.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use falx_core::Result;
use loom::thread::{self, JoinHandle};

use crate::Scheduler;
use crate::threads::{Job, Pool};

loom::lazy_static! {
    /// Behind a lock that loom does not see, so that it adds no order between threads.
    static ref THREADS: Mutex<Vec<JoinHandle<()>>> = Mutex::default();
}

/// Waits for every thread that has been started, and for those that they start.
pub fn join_all() {
    std::iter::from_fn(|| THREADS.lock().unwrap().pop()).for_each(|thread| thread.join().unwrap());
}

pub fn spawn(_: Pool, job: Job) {
    let thread = thread::Builder::new().stack_size(1 << 15).spawn(job).unwrap();
    THREADS.lock().unwrap().push(thread);
}

/// As the real watcher does at each tick, with no lingering.
pub fn watch(queue: Arc<Scheduler>) {
    let watch = move || {
        loop {
            let issued = queue.issued();
            queue.request_mark(issued);
            queue.tend();
            if queue.completed() >= issued && queue.stop_watching(issued) {
                return;
            }
            thread::yield_now();
        }
    };
    spawn(Pool::Tasks, Box::new(watch));
}

pub fn start() -> Result<()> {
    Ok(())
}

pub fn hurry() {}

pub fn stop(_: Duration) {}

pub fn settle(_: Pool, _: Duration, _: Duration) {}
