//! The in-order queue: its public face here, and its workings in the modules below.

mod command;
mod faults;
mod held;
mod host;
mod issue;
mod point;
mod retire;
mod scheduler;
mod timeline;
mod watcher;

/// What the timeline is built from. The loom tests supply their own.
mod sync {
    pub use std::sync::atomic::{AtomicBool, AtomicU64};

    pub use parking_lot::Mutex;
}

use std::fmt;
use std::sync::{Arc, OnceLock};

pub(crate) use command::{Command, Kept, Uses, Work};
pub(crate) use faults::{CLAIM_BYTES, FaultSlot, RECORD_BYTES};
pub(crate) use held::Wait;
pub(crate) use host::in_this_task;
pub(crate) use point::{Completion, Point};
pub(crate) use retire::is_retiring;
pub(crate) use scheduler::Scheduler;
pub(crate) use timeline::Timeline;
pub(crate) use watcher::stop as stop_watcher;

use crate::backend::Stream;
use crate::{Device, Event, Events, Result, graph, process, workers};

/// Runs launches, copies and host tasks on one device, in the order in which they were submitted.
///
/// Work on different queues overlaps, unless it touches the same buffer: falx then orders it as it was submitted.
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
pub struct Queue(pub(crate) Arc<Scheduler>);

impl Queue {
    /// A queue over a stream of `device`'s context.
    pub(crate) fn over(device: &Device, stream: Box<dyn Stream>, timed: bool) -> Result<Self> {
        watcher::start()?;
        let open = device.open()?;
        let scheduler = Arc::new(Scheduler::new(device.clone(), open.clone(), stream, timed));
        open.add_queue(&scheduler);
        Ok(Self(scheduler))
    }

    /// The default queue, on [`Device::best`]. A launch with no buffer and no [`on`](crate::Launch::on) runs here.
    pub fn global() -> Result<&'static Self> {
        static GLOBAL: OnceLock<Queue> = OnceLock::new();
        match GLOBAL.get() {
            Some(queue) => Ok(queue),
            None => Device::best()?.queue().map(|queue| GLOBAL.get_or_init(|| queue)),
        }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Blocks until all work submitted so far has ended, and reports its oldest unreported failure.
    pub fn wait(&self) -> Result<()> {
        graph::refuse("a wait")?;
        self.0.last().wait(None)?;
        self.0.report()
    }

    /// As [`wait`](Self::wait), for the work submitted before this call, without blocking.
    pub fn finished(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let last = self.0.last();
        async move {
            graph::refuse("a wait")?;
            Completion::new(last.clone()).await?;
            last.queue.report()
        }
    }

    /// Makes all later work on this queue wait for `events`, which may be on any device.
    ///
    /// The event returned ends with those and with all earlier work here, and reports a failure of any of `events`.
    pub fn after(&self, events: impl Events) -> Result<Event> {
        self.0.submit(Command::new(Work::Nothing, []).after(events))
    }

    /// Runs `task` on a worker thread in its turn. Later work on this queue waits for it; the caller does not.
    ///
    /// A panic in the task is its event's error.
    pub fn host_task(&self, task: impl FnOnce() + Send + 'static) -> Result<Event> {
        self.host_task_after((), task)
    }

    /// As [`host_task`](Self::host_task), but also after `events`. If one fails, the task is dropped unrun.
    pub fn host_task_after(&self, events: impl Events, task: impl FnOnce() + Send + 'static) -> Result<Event> {
        self.0.submit(Command::host(task, []).after(events))
    }

    /// As [`host_task`](Self::host_task), for a future. It is polled on a worker thread, outside any executor, so
    /// spawn what needs a runtime on that runtime and await its handle here.
    pub fn host_task_async(&self, task: impl Future<Output = ()> + Send + 'static) -> Result<Event> {
        self.host_task(|| workers::block_on(task, None).unwrap_or_default())
    }

    /// Holds `values` until `events` and this queue's earlier work have ended, well or badly, then drops them.
    /// The event returned ends after that, and takes its turn on this queue like a host task.
    ///
    /// A launch keeps its own arguments alive. This is for what falx cannot see, such as memory that native code
    /// reaches through a stored pointer. Even if this fails, the values are held for that long.
    pub fn keep_alive(&self, values: impl Send + 'static, events: impl Events) -> Result<Event> {
        let mut command = Command::host(|| drop(values), []).after(events);
        let room = graph::refuse("a host task").and_then(|()| self.0.wait_for_room());
        room.and_then(|()| self.0.enqueue(&mut command)).inspect_err(|_| drop_in_its_turn(command, self.0.last()))
    }
}

/// Drops a command that was refused once `last` and its events have ended, or never if there is no telling.
fn drop_in_its_turn(command: Command<'static>, last: Point) {
    if process::check().is_err() {
        return std::mem::forget(command);
    }
    workers::TASKS.spawn(move || {
        let events = command.kept.after().iter().filter(|event| !event.is_recorded());
        if events.map(|event| &event.point).chain([&last]).any(|point| point.wait(None).is_err()) {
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
