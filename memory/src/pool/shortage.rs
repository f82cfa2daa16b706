//! Making room when the device, or the program's limit, is full.
//!
//! Other threads take and drop blocks meanwhile, so one refusal proves nothing. An allocation fails only once the work
//! that was submitted before it has ended, and the blocks that still have handles leave no room.

use std::sync::Arc;
use std::time::{Duration, Instant};

use falx_core::backend::{ALIGNMENT, MemoryKind};
use falx_core::{Error, ErrorKind, Result};
use falx_scheduler::{Point, Scheduler};

use super::{KINDS, Pool, Readiness, Request};
use crate::MemInfo;

/// How long a host task may run before it is taken to be waiting for the allocating thread: where it holds up blocks
/// that would make room, and where it only might drop some.
const PATIENCE: Duration = Duration::from_secs(10);
const SHORT_PATIENCE: Duration = Duration::from_secs(1);
/// Room can come from any queue or destructor, so a waiter looks again this often.
const LOOK_INTERVAL: Duration = Duration::from_millis(1);

/// One thread's wait for room.
struct Shortage<'a> {
    pool: &'a Pool,
    since: Instant,
    /// The work that came before it, and may still end.
    earlier: Vec<Point>,
    /// Whether some of that cannot, since it waits for the host task that this thread is running.
    blocks_itself: bool,
}

/// Why there was no new block.
struct Refusal {
    cause: Error,
    /// Whether there would be none even if every block without a handle were given back.
    is_final: bool,
}

impl Pool {
    pub(super) fn grow_or_make_room(
        self: &Arc<Self>,
        queue: &Arc<Scheduler>,
        mut request: Request,
        mut capacity: u64,
    ) -> Result<MemInfo> {
        let tightest = request.needed().next_multiple_of(ALIGNMENT);
        let mut shortage = None::<Shortage<'_>>;
        loop {
            // Judged before the attempt, so that the last attempt comes after all that was waited for.
            let is_settled = shortage.as_ref().is_some_and(|shortage| shortage.is_settled(SHORT_PATIENCE));
            let is_hopeless = shortage.as_ref().is_some_and(Shortage::is_hopeless);
            if is_hopeless && request.readiness == Readiness::Issued {
                // Better a block whose first use must wait for the host task, on any queue, than none.
                request.readiness = Readiness::Submitted;
            }
            let has_freed = shortage.is_some() && self.free_idle(&KINDS);
            let refusal = match self.try_grow(queue, request, capacity)? {
                Ok(memory) => return Ok(memory),
                Err(refusal) => refusal,
            };
            if let Some(memory) = self.reuse(queue, request, capacity, usize::MAX) {
                return Ok(memory);
            }
            if refusal.is_final && capacity > tightest {
                capacity = tightest;
            } else if is_hopeless || refusal.is_final && (is_settled || self.exceeds_limit(request.kind, capacity)) {
                return Err(self.out_of_memory(request, refusal));
            } else if let Some(shortage) = &mut shortage {
                shortage.wait(if has_freed { Duration::ZERO } else { LOOK_INTERVAL });
            } else {
                shortage = Some(Shortage::begin(self));
            }
        }
    }

    /// A new block, provided that it takes at most half of the room that is left. It waits for nothing.
    pub(super) fn grow_if_roomy(
        self: &Arc<Self>,
        queue: &Arc<Scheduler>,
        request: Request,
        capacity: u64,
    ) -> Result<MemInfo> {
        self.limit_surplus(queue, request.kind, capacity);
        let limit = self.limit(&self.state.lock(), request.kind);
        let allowed = limit.map(|limit| limit.saturating_sub(self.account(request.kind).reserved));
        let room = allowed.into_iter().chain(self.device.context().free_memory()).min().unwrap_or(u64::MAX);
        if capacity <= room / 2
            && let Ok(memory) = self.try_grow(queue, request, capacity)?
        {
            return Ok(memory);
        }
        let message = format!("{} has no {} bytes to spare", self.device.name(), request.bytes);
        Err(Error::new(ErrorKind::OutOfMemory, message))
    }

    /// The outer error is one that no room would cure.
    fn try_grow(
        self: &Arc<Self>,
        queue: &Arc<Scheduler>,
        request: Request,
        capacity: u64,
    ) -> Result<Result<MemInfo, Refusal>> {
        self.device.check()?;
        let reclaimable = self.account(request.kind).reclaimable();
        match self.grow(queue, request, capacity).map_err(|error| self.device.observe(error)) {
            Ok(Some(memory)) => Ok(Ok(memory)),
            Ok(None) => {
                let mut state = self.state.lock();
                let limit = self.limit(&state, request.kind).unwrap_or(u64::MAX);
                let cause = Error::new(ErrorKind::OutOfMemory, format!("its memory limit is {limit} bytes"));
                Ok(Err(Refusal { cause, is_final: state.shelf(request.kind).account.owned + capacity > limit }))
            }
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                let reclaimable = reclaimable.max(self.account(request.kind).reclaimable());
                let free = self.device.context().free_memory().filter(|_| request.kind == MemoryKind::Device);
                let is_final = reclaimable == 0 || free.is_some_and(|free| free.saturating_add(reclaimable) < capacity);
                Ok(Err(Refusal { cause, is_final }))
            }
            Err(error) => Err(error),
        }
    }

    fn exceeds_limit(&self, kind: MemoryKind, capacity: u64) -> bool {
        self.limit(&self.state.lock(), kind).is_some_and(|limit| capacity > limit)
    }

    #[cold]
    fn out_of_memory(&self, request: Request, Refusal { cause, is_final }: Refusal) -> Error {
        let account = self.account(request.kind);
        let cure = match is_final {
            true => "drop some, or use smaller ones".to_owned(),
            false => format!(
                "{} more are dropped, but work behind a host task still uses them; let that task end first",
                account.reclaimable()
            ),
        };
        let bytes = request.bytes;
        let name = self.device.name();
        let owned = account.owned;
        let message =
            format!("cannot allocate {bytes} bytes on {name}, where buffers hold {owned} already; {cure}: {cause}");
        Error::new(ErrorKind::OutOfMemory, message)
    }
}

impl<'a> Shortage<'a> {
    fn begin(pool: &'a Pool) -> Self {
        pool.state.lock().shortages += 1;
        // What is issued is listed apart, since it ends even where what is held behind it cannot.
        let queues = pool.device.queues();
        let earlier = queues.iter().map(|queue| queue.point(queue.issued())).chain(queues.iter().map(Scheduler::last));
        let earlier = earlier.filter(|point| !point.is_complete()).collect();
        Self { pool, since: Instant::now(), earlier, blocks_itself: false }
    }

    /// Whether all earlier work has ended, or is behind a host task that has run for longer than `patience`.
    fn is_settled(&self, patience: Duration) -> bool {
        self.earlier.iter().all(|point| point.stalled_for() >= patience)
    }

    /// Whether the blocks that would make room cannot be expected any more.
    fn is_hopeless(&self) -> bool {
        let least = if self.blocks_itself { SHORT_PATIENCE } else { PATIENCE };
        self.since.elapsed() >= least && self.is_settled(PATIENCE)
    }

    /// Waits for up to `timeout`, and has every queue retire what it can.
    fn wait(&mut self, timeout: Duration) {
        if self.earlier.is_empty() {
            return std::thread::sleep(timeout);
        }
        let mut deadline = Instant::now() + timeout;
        self.earlier.retain(|point| match point.wait(Some(deadline)) {
            Err(error) if error.kind() == ErrorKind::Timeout => true,
            ended => {
                self.blocks_itself |= ended.is_err();
                deadline = Instant::now();
                false
            }
        });
    }
}

impl Drop for Shortage<'_> {
    fn drop(&mut self) {
        self.pool.state.lock().shortages -= 1;
    }
}
