//! The runtime's own threads, and sleeping until one of them has news.

#[cfg(not(test))]
mod hangs;
mod lane;
#[cfg(not(test))]
pub(crate) mod watcher;
#[cfg(not(test))]
pub(crate) mod workers;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::task::ArcWake;
pub use lane::Lane;
#[cfg(not(test))]
pub use workers::run_program_code;

use crate::in_this_task;
#[cfg(test)]
pub(crate) use crate::model::{background as watcher, background as workers};
use crate::sync::{Condvar, Mutex, Rank};

pub(crate) type Job = Box<dyn FnOnce() + Send>;

/// A set of threads for whatever must not run on the watcher or inside `poll`.
///
/// A job never queues behind another here. Where a burst of jobs should share a few threads, use a [`Lane`].
#[derive(Clone, Copy)]
pub enum Pool {
    /// Host tasks, and anything else that may wait for one. `exit` does not wait for these.
    Tasks,
    /// Compiling, allocating, and asking a driver about a hang.
    Chores,
    /// A program's destructors, and frees that may block.
    Destructors,
}

impl Pool {
    /// Starts `job`.
    pub fn spawn(self, job: impl FnOnce() + Send + 'static) {
        workers::spawn(self, Box::new(job));
    }

    /// Starts `job`. The future gives its result, or resumes its panic.
    pub fn run<T: Send + 'static>(self, job: impl FnOnce() -> T + Send + 'static) -> impl Future<Output = T> {
        let (job, result) = with_result(job);
        workers::spawn(self, job);
        result
    }
}

/// A job that its caller will wait for, and so counts as a part of the caller's host task.
fn with_result<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> (Job, impl Future<Output = T>) {
    let (sender, receiver) = oneshot::channel::<std::thread::Result<T>>();
    let job = in_this_task(job);
    let result = receiver.map(|sent| sent.expect("every job is run").unwrap_or_else(|panic| resume_unwind(panic)));
    (Box::new(move || drop(sender.send(catch_unwind(AssertUnwindSafe(job))))), result)
}

/// Sleeps until one of the runtime's own futures is ready, or gives up at `deadline`.
///
/// The `block_on` of `futures` has no deadline, and panics in both of the odd places where a blocking call of falx
/// has to work: inside another `block_on`, and in a thread-local's destructor.
pub fn block_on<T>(future: impl Future<Output = T>, deadline: Option<Instant>) -> Option<T> {
    struct Alarm {
        has_rung: Mutex<bool>,
        ringing: Condvar,
    }

    impl ArcWake for Alarm {
        fn wake_by_ref(alarm: &Arc<Self>) {
            *alarm.has_rung.lock() = true;
            alarm.ringing.notify_one();
        }
    }

    let alarm = Arc::new(Alarm { has_rung: Mutex::new(Rank::LEAF, false), ringing: Condvar::default() });
    let waker = futures::task::waker_ref(&alarm);
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        let mut has_rung = alarm.has_rung.lock();
        if !alarm.ringing.wait_while(&mut has_rung, deadline, |has_rung| !has_rung) {
            return None;
        }
        *has_rung = false;
    }
}
