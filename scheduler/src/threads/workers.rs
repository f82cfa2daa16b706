//! The threads of each pool. They start on demand, and end when idle.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use super::{Job, Pool};
use crate::sync::{Condvar, Mutex, MutexGuard, Rank};
use crate::unwind;

const IDLE_LIFETIME: Duration = Duration::from_secs(5);
/// Lowering recurses over the user's code, so give it what a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// In the order of [`Pool`]'s variants.
static POOLS: LazyLock<[Workers; 3]> = LazyLock::new(|| ["falx-task", "falx-chore", "falx-drop"].map(Workers::new));

thread_local! {
    /// The pool that this thread works for.
    static EMPLOYER: Cell<Option<&'static Workers>> = const { Cell::new(None) };
}

struct Workers {
    name: &'static str,
    state: Mutex<State>,
    job_added: Condvar,
    job_done: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    busy: usize,
    /// How many of the busy threads are in a program's code, and so in none of falx's calls to a driver.
    away: usize,
    /// Whether `exit` has gone on to tear the drivers down.
    is_settled: bool,
}

impl State {
    fn unfinished(&self) -> usize {
        self.busy + self.jobs.len()
    }
}

pub(crate) fn spawn(pool: Pool, job: Job) {
    let workers = &POOLS[pool as usize];
    let mut state = workers.state.lock();
    state.jobs.push_back(job);
    if state.unfinished() > state.threads {
        match thread::Builder::new().name(workers.name.into()).stack_size(STACK_BYTES).spawn(|| workers.work()) {
            Ok(_) => state.threads += 1,
            // The job stays queued for a thread that is running, or that a later job starts.
            Err(error) => tracing::warn!("cannot start a thread: {error}"),
        }
    }
    workers.job_added.notify_one();
}

/// Runs a program's code, which may never end, so that `exit` waits only briefly for it. A worker that `exit` has given
/// up on never returns from here, since the rest of its job may call a driver.
pub fn run_program_code(code: impl FnOnce()) {
    let Some(workers) = EMPLOYER.take() else { return drop(unwind::catch(code)) };
    workers.state.lock().away += 1;
    workers.job_done.notify_one();
    drop(unwind::catch(code));
    let mut state = workers.state.lock();
    while state.is_settled {
        MutexGuard::unlocked(&mut state, thread::park);
    }
    state.away -= 1;
    EMPLOYER.set(Some(workers));
}

/// Waits up to `grace` for all jobs, and up to `patience` for those that are not in a program's code. It is for the one
/// thread that is ending the process.
pub(crate) fn settle(pool: Pool, grace: Duration, patience: Duration) {
    let Workers { state, job_done, .. } = &POOLS[pool as usize];
    let start = Instant::now();
    let mut state = state.lock();
    job_done.wait_while(&mut state, Some(start + grace), |state| state.unfinished() > 0);
    job_done.wait_while(&mut state, Some(start + patience), |state| state.unfinished() > state.away);
    state.is_settled = true;
}

impl Workers {
    fn new(name: &'static str) -> Self {
        let state = Mutex::new(Rank::LEAF, State::default());
        Self { name, state, job_added: Condvar::default(), job_done: Condvar::default() }
    }

    fn work(&'static self) {
        EMPLOYER.set(Some(self));
        let mut state = self.state.lock();
        loop {
            self.job_added.wait_while(&mut state, Some(Instant::now() + IDLE_LIFETIME), |state| state.jobs.is_empty());
            let Some(job) = state.jobs.pop_front() else { break };
            state.busy += 1;
            MutexGuard::unlocked(&mut state, || drop(unwind::catch(job)));
            state.busy -= 1;
            self.job_done.notify_one();
        }
        state.threads -= 1;
    }
}
