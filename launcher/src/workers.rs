//! Threads for whatever must not run on the watcher or inside `poll`. They start on demand, and end when idle.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::unwind;

/// Host tasks, and anything else that may wait for one. A job never queues behind another.
pub(crate) static TASKS: Workers = Workers::new("falx-task", usize::MAX);
/// Compiling and allocating, which wait for no user code.
pub(crate) static CHORES: Workers = Workers::new("falx-chore", 8);
/// Users' destructors, and frees that may block.
pub(crate) static DESTRUCTORS: Workers = Workers::new("falx-drop", 4);

const IDLE_LIFETIME: Duration = Duration::from_secs(5);
/// Lowering recurses over the user's code, so give it what a main thread has.
const STACK_BYTES: usize = 8 << 20;

pub(crate) struct Workers {
    name: &'static str,
    max_threads: usize,
    state: Mutex<State>,
    job_added: Condvar,
    job_done: Condvar,
}

type Job = Box<dyn FnOnce() + Send>;

struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    busy: usize,
}

impl Workers {
    const fn new(name: &'static str, max_threads: usize) -> Self {
        let state = Mutex::new(State { jobs: VecDeque::new(), threads: 0, busy: 0 });
        Self { name, max_threads, state, job_added: Condvar::new(), job_done: Condvar::new() }
    }

    pub fn spawn(&'static self, job: impl FnOnce() + Send + 'static) {
        self.push(Box::new(job));
    }

    /// Not generic, since starting a thread is a great deal of code.
    fn push(&'static self, job: Job) {
        let mut state = self.state.lock();
        state.jobs.push_back(job);
        if state.busy + state.jobs.len() > state.threads && state.threads < self.max_threads {
            match thread::Builder::new().name(self.name.into()).stack_size(STACK_BYTES).spawn(|| self.work()) {
                Ok(_) => state.threads += 1,
                // The job stays queued for a thread that is running, or that a later job starts.
                Err(error) => tracing::warn!("cannot start a thread: {error}"),
            }
        }
        self.job_added.notify_one();
    }

    /// Runs `job` on a worker, and gives its result or resumes its panic.
    pub async fn run<T: Send + 'static>(&'static self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, receiver) = futures_channel::oneshot::channel();
        self.spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(job)))));
        receiver.await.expect("a worker runs every job").unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Waits until no job is left, or for `timeout`.
    pub fn settle(&self, timeout: Duration) {
        self.job_done.wait_while_for(&mut self.state.lock(), |state| state.busy + state.jobs.len() > 0, timeout);
    }

    fn work(&self) {
        let mut state = self.state.lock();
        loop {
            self.job_added.wait_while_for(&mut state, |state| state.jobs.is_empty(), IDLE_LIFETIME);
            let Some(job) = state.jobs.pop_front() else { break };
            state.busy += 1;
            parking_lot::MutexGuard::unlocked(&mut state, || drop(unwind::catch(job)));
            state.busy -= 1;
            self.job_done.notify_all();
        }
        state.threads -= 1;
    }
}

/// Drives a future on this thread, and gives up at `deadline`.
pub(crate) fn block_on<T>(future: impl Future<Output = T>, deadline: Option<Instant>) -> Option<T> {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        match deadline {
            None => thread::park(),
            Some(deadline) => thread::park_timeout(deadline.checked_duration_since(Instant::now())?),
        }
    }
}
