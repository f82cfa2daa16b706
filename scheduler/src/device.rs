//! What the queues of one open device share: its context, its clock, and whether it still works.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use falx_core::backend::{Context, Mark, Stream};
use falx_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Result};

use crate::sync::{Mutex, Rank};
use crate::threads::{Lane, Pool};
use crate::{Failure, Scheduler, process};

/// How long a waiter spins before it sleeps. Sleeping adds tens of microseconds, and more where a driver must be
/// polled, so a GPU's waiter spins until that no longer matters. A device on the host needs the core instead.
const SPIN_FOR_GPU: Duration = Duration::from_millis(5);
const SPIN_FOR_HOST: Duration = Duration::from_micros(20);

/// A device whose driver has been started.
pub struct DeviceState {
    name: String,
    runs_on_host: bool,
    lost: OnceLock<Failure>,
    submissions: AtomicU64,
    queues: Mutex<Vec<Weak<Scheduler>>>,
    /// Where queues are closed whose last holder may not block.
    pub(crate) closing: Lane,
    epoch: OnceLock<Epoch>,
    context: Arc<dyn Context>,
}

/// The moment from which times count.
struct Epoch {
    mark: Arc<dyn Mark>,
    /// Only kept. The lock is what lets threads share it.
    _stream: Mutex<Box<dyn Stream>>,
}

/// When a command ran, by its device's clock. All times on one device count from the same moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Times {
    /// When it started.
    pub start: Duration,
    /// When it ended.
    pub end: Duration,
}

impl Times {
    /// How long it ran.
    pub fn elapsed(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }
}

impl DeviceState {
    /// Takes charge of a context, which messages will call `name`. At `exit`, its work is given time to end.
    pub fn new(name: String, info: &DeviceInfo, context: Arc<dyn Context>) -> Arc<Self> {
        let device = Arc::new(Self {
            name,
            runs_on_host: info.kind == DeviceKind::Cpu || info.software,
            lost: OnceLock::new(),
            submissions: AtomicU64::new(0),
            queues: Mutex::new(Rank::LEAF, Vec::new()),
            closing: Lane::new(Pool::Destructors, 4),
            epoch: OnceLock::new(),
            context,
        });
        process::drain_at_exit(&device);
        device
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its back end's context.
    pub fn context(&self) -> &dyn Context {
        &*self.context
    }

    /// Whether its streams can wait for the marks of `other` and copy from its memory, as they can with its own.
    pub fn reaches(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.context.has_peer(other.context())
    }

    /// Whether its work takes the host's own cores.
    pub fn runs_on_host(&self) -> bool {
        self.runs_on_host
    }

    pub(crate) fn spin(&self) -> Duration {
        if self.runs_on_host { SPIN_FOR_HOST } else { SPIN_FOR_GPU }
    }

    /// Call once work has reached the driver, which may only then make the statics that `exit` destroys.
    #[inline]
    pub(crate) fn note_submission(&self) {
        // Each new kind of work may make more of them. Handlers are never freed, so this thins out.
        let earlier = self.submissions.fetch_add(1, Relaxed);
        if earlier < 64 || earlier.is_power_of_two() {
            process::precede_exit_handlers();
        }
    }

    /// Fails if the driver may no longer be called. The error is for the program.
    #[inline]
    pub fn check(&self) -> Result<()> {
        process::check()?;
        self.lost().map_or(Ok(()), |lost| Err(lost.report()))
    }

    /// As [`check`](Self::check), for a caller that tells nobody.
    #[inline]
    pub(crate) fn check_quietly(&self) -> Result<()> {
        process::check()?;
        self.lost().map_or(Ok(()), |lost| Err(lost.error().clone()))
    }

    #[inline]
    pub(crate) fn lost(&self) -> Option<&Failure> {
        self.lost.get()
    }

    /// Declares the device lost. The watcher then ends all its work with this error.
    #[cold]
    pub(crate) fn lose(&self, cause: Error) {
        self.lost.get_or_init(|| {
            let message = format!("{} is lost, and all its memory with it: {cause}", self.name);
            Failure::new(Error::new(ErrorKind::DeviceLost, message))
        });
    }

    /// Passes on a driver's error, taking note if it says that the device is lost.
    #[cold]
    pub fn observe(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::DeviceLost {
            self.lose(error.clone());
        }
        self.lost().map_or(error, |lost| lost.error().clone())
    }

    pub(crate) fn add_queue(&self, queue: &Arc<Scheduler>) {
        let mut queues = self.queues.lock();
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(queue));
    }

    /// Those of its queues that the program or some work still holds.
    pub fn queues(&self) -> Vec<Arc<Scheduler>> {
        self.queues.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// Waits for the work that has been issued on every queue, and says whether it ended in time. Held work may be
    /// waiting for the caller.
    pub(crate) fn drain(&self, deadline: Instant) -> bool {
        self.queues().iter().all(|queue| queue.point(queue.issued()).wait(Some(deadline)).is_ok())
    }

    /// Call before submitting timed work.
    pub fn start_clock(&self) -> Result<()> {
        if self.epoch.get().is_none() {
            let mut stream = self.context.stream()?;
            let mark = stream.mark(true)?;
            while !mark.wait(Duration::from_secs(1))? {}
            // Of two threads that race to here, either one's mark comes before all timed work.
            self.epoch.get_or_init(|| Epoch { mark, _stream: Mutex::new(Rank::LEAF, stream) });
        }
        Ok(())
    }

    pub(crate) fn times(&self, start: &dyn Mark, end: &dyn Mark) -> Result<Times> {
        let epoch = self.epoch.get().expect("the clock is started before any timed work");
        // The length is measured by itself, since some drivers lose precision over long spans.
        let elapsed = end.since(start)?;
        let start = start.since(&*epoch.mark)?;
        Ok(Times { start, end: start + elapsed })
    }
}
