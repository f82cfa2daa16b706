//! The in-order queue as a program sees it, and the one way from the API down to its scheduler and its pool.

mod attached;
mod command;
mod faults;

use std::fmt;
use std::sync::{Arc, OnceLock};

use attached::Attached;
pub(crate) use command::{Action, Command};
use falx_memory::Request;
use falx_scheduler::threads::{Lane, Pool};
use falx_scheduler::{HostWork, Point, Scheduler};
use faults::Faults;
pub(crate) use faults::{CLAIM_BYTES, FaultSlot, RECORD_BYTES};
use futures::FutureExt;
use futures::future::FusedFuture;

use crate::backend::Stream;
use crate::blocking::{Blocking, released};
use crate::device::OpenDevice;
use crate::graph::recorder;
use crate::launch::QueueKernels;
use crate::profile::{HostActivity, HostSpan, Track};
use crate::{Device, Error, ErrorKind, Event, Events, MemInfo, Result, process, unwind};

/// How many threads may compile, allocate and upload for one queue's futures at once.
const CHORE_THREADS: usize = 8;

/// Runs launches, copies and host tasks on one device, in the order in which they were submitted.
///
/// Work on different queues overlaps, unless it touches the same part of a buffer: falx then orders it as it was submitted.
/// A clone is the same queue. Dropping a queue neither waits for its work nor cancels it.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let numbers = queue.upload(&[1, 2, 3])?;
/// assert_eq!(numbers.to_vec()?, [1, 2, 3]);
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    scheduler: Arc<Scheduler>,
    kernels: QueueKernels,
    attached: Arc<Attached>,
    /// Whether every command is timed.
    is_timed: bool,
    chores: Lane,
    /// Where downloads go that overtake a host task on this queue.
    bypass: OnceLock<Queue>,
    open: Arc<OpenDevice>,
    device: Device,
}

impl Queue {
    /// The default queue, on [`Device::best`]. A launch with no buffer and no [`on`](crate::Launch::on) runs here.
    pub fn global() -> Result<&'static Self> {
        static GLOBAL: OnceLock<Queue> = OnceLock::new();
        match GLOBAL.get() {
            Some(queue) => Ok(queue),
            None => Device::best()?.queue().map(|queue| GLOBAL.get_or_init(|| queue)),
        }
    }

    /// The device that it runs on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Blocks until all work submitted so far has ended, and reports the oldest failure that nothing else has.
    pub fn wait(&self) -> Result<()> {
        Blocking::begin("a wait")?.wait(&self.last(), None)?;
        self.0.scheduler.report()
    }

    /// As [`wait`](Self::wait), for the work submitted before this call, without blocking.
    pub fn finished(&self) -> impl FusedFuture<Output = Result<()>> + Send + use<> {
        let last = self.last();
        async move {
            Blocking::begin("a wait")?.completion(&last).await?;
            last.queue().report()
        }
        .fuse()
    }

    /// Makes all later work on this queue, downloads included, wait for `events`, which may be on any device.
    ///
    /// The event returned ends with those and with all earlier work here, and reports a failure of any of `events`.
    pub fn after(&self, events: impl Events) -> Result<Event> {
        self.submit(Command::new(Action::Barrier, []).after(events))
    }

    /// Runs `task` on a worker thread in its turn. Later work on this queue waits for it; the caller does not.
    ///
    /// The exception is a download that begins while the task is running. It waits only for what writes its buffer,
    /// unless [`after`](Self::after) has been called since. A panic in the task is its event's error.
    pub fn host_task(&self, task: impl FnOnce() + Send + 'static) -> Result<Event> {
        self.host_task_after((), task)
    }

    /// As [`host_task`](Self::host_task), but also after `events`. If one fails, the task is dropped unrun.
    pub fn host_task_after(&self, events: impl Events, task: impl FnOnce() + Send + 'static) -> Result<Event> {
        self.submit(Command::task(task).after(events))
    }

    /// As [`host_task`](Self::host_task), for a future. It is polled on a worker thread, outside any async runtime.
    /// So spawn what needs one, such as a tokio timer, on that runtime, and await its handle here.
    pub fn host_task_async(&self, task: impl Future<Output = ()> + Send + 'static) -> Result<Event> {
        let poll = || {
            let _span = HostSpan::begin(HostActivity::Task, &"host task");
            unwind::catch(|| futures::executor::block_on(task)).map_err(|panic| future_panicked(&panic))
        };
        self.submit(Command::on_host(HostWork::task(poll), []))
    }

    /// Holds `values` until `events` and this queue's earlier work have ended, well or badly, then drops them.
    /// The event returned ends after that, and takes its turn on this queue like a host task.
    ///
    /// A launch keeps its own arguments alive. This is for what falx cannot see, such as memory that native code
    /// reaches through a stored pointer. Even if this fails, the values are held for that long.
    pub fn keep_alive(&self, values: impl Send + 'static, events: impl Events) -> Result<Event> {
        let mut command = Command::task(|| drop(values)).after(events);
        let submitted = self.wait_for_room().and_then(|()| self.enqueue(&mut command));
        submitted.inspect_err(|_| drop_in_its_turn(command, self.last()))
    }
}

/// For the rest of the API.
impl Queue {
    /// A queue over a stream of `device`'s context.
    pub(crate) fn over(device: &Device, stream: Box<dyn Stream>, is_timed: bool) -> Result<Self> {
        let open = device.open()?.clone();
        let track = open.tracks.as_ref().and_then(Track::new);
        let attached = Arc::new(Attached { track, faults: Faults::new(device.clone()) });
        Ok(Self(Arc::new(Shared {
            scheduler: Scheduler::new(open.state.clone(), stream, attached.clone())?,
            kernels: QueueKernels::default(),
            attached,
            is_timed,
            chores: Lane::new(Pool::Chores, CHORE_THREADS),
            bypass: OnceLock::new(),
            open,
            device: device.clone(),
        })))
    }

    #[inline]
    pub(crate) fn open_device(&self) -> &OpenDevice {
        &self.0.open
    }

    /// The programs that it has launched.
    #[inline]
    pub(crate) fn kernels(&self) -> &QueueKernels {
        &self.0.kernels
    }

    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.0.scheduler
    }

    /// The last command submitted so far.
    pub(crate) fn last(&self) -> Point {
        self.0.scheduler.last()
    }

    /// Call before submitting a kernel that can fault. A queue that only copies needs no fault table.
    pub(crate) fn prepare_for_faults(&self) -> Result<()> {
        self.0.attached.faults.prepare(|request| self.0.open.pool.allocate(&self.0.scheduler, request))
    }

    /// Submits a command, first waiting if the device is far behind.
    pub(crate) fn submit(&self, mut command: Command<'_>) -> Result<Event> {
        self.wait_for_room()?;
        self.enqueue(&mut command)
    }

    #[inline]
    pub(crate) fn wait_for_room(&self) -> Result<()> {
        while let Some(oldest) = self.0.scheduler.overdue() {
            released(|| oldest.wait(None))?;
        }
        Ok(())
    }

    /// Submits or records a command, without ever waiting. If this fails, the command is as it was.
    pub(crate) fn enqueue(&self, command: &mut Command<'_>) -> Result<Event> {
        if recorder::is_recording() {
            return recorder::capture(self, command);
        }
        if command.follows_recorded {
            return Err(recorder::recorded_event());
        }
        command.terms.is_timed |= self.0.is_timed;
        self.0.scheduler.enqueue(&mut command.body, &mut command.terms).map(Event::new)
    }

    /// Whether every command is timed.
    pub(crate) fn is_timed(&self) -> bool {
        self.0.is_timed
    }

    /// Memory from the pool or, while recording, from the graph's dead temporaries.
    #[inline]
    pub(crate) fn take_memory(&self, request: Request) -> Result<MemInfo> {
        if recorder::is_recording() {
            return recorder::take_memory(self, request);
        }
        let Shared { open, scheduler, .. } = &*self.0;
        let spare = open.pool.try_allocate(scheduler, request)?;
        spare.map_or_else(|| released(|| open.pool.allocate(scheduler, request)), Ok)
    }

    /// As [`take_memory`](Self::take_memory), on a worker if it would block.
    pub(crate) async fn take_memory_async(&self, request: Request) -> Result<MemInfo> {
        if let Some(memory) = self.0.open.pool.try_allocate(&self.0.scheduler, request)? {
            return Ok(memory);
        }
        let queue = self.clone();
        self.run_chore(move || queue.take_memory(request)).await
    }

    /// Does a future's blocking work on this queue's own workers, where it can hold up no other queue's.
    pub(crate) async fn run_chore<T: Send + 'static>(&self, chore: impl FnOnce() -> T + Send + 'static) -> T {
        self.0.chores.run(chore).await
    }

    /// A second queue of the device, for downloads that need not wait for what this one holds.
    pub(crate) fn bypass(&self) -> Result<&Self> {
        match self.0.bypass.get() {
            Some(queue) => Ok(queue),
            None => self.device().queue().map(|queue| self.0.bypass.get_or_init(|| queue)),
        }
    }
}

/// The error for a panic in an async host task. The commonest comes from a timer or a socket that finds no runtime.
fn future_panicked(panic: &str) -> Error {
    let cure = "; falx polls the task outside any async runtime, so spawn what needs one on its runtime, as with \
                `tokio::spawn`, and await the handle in the task";
    let cure = if panic.contains("runtime") || panic.contains("reactor") { cure } else { "" };
    Error::new(ErrorKind::HostTask, format!("a host task panicked: {panic}{cure}"))
}

/// Drops a command that was refused once `last` and its events have ended, or never if there is no telling.
fn drop_in_its_turn(command: Command<'static>, last: Point) {
    if process::check().is_err() {
        return std::mem::forget(command);
    }
    Pool::Tasks.spawn(move || {
        let earlier = command.terms.after.iter().map(|earlier| earlier.point());
        if earlier.chain([&last]).any(|point| point.wait(None).is_err()) {
            std::mem::forget(command);
        }
    });
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Queue {}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("device", &format_args!("{}", self.device())).finish_non_exhaustive()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        process::leak_if_forked(&self.0);
    }
}
