//! The inside of a queue, and how a command gets its number there.

mod held;
mod host;
mod issue;
mod point;
mod retire;
mod timeline;

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use falx_core::backend::Stream;
use falx_core::{Error, ErrorKind, Result};
use held::Held;
pub use held::Wait;
use host::Running;
pub use host::{in_this_task, running_task};
pub use point::{Completion, Point};
pub use retire::destroy;
use retire::{Command, Entry, Extras, Flight};
use timeline::Timeline;

use crate::submission::Record;
use crate::sync::{AtomicBool, AtomicU64, Mutex, MutexGuard, Rank};
use crate::threads::{Lane, Pool, watcher};
use crate::{Attachment, DeviceState, Failure, Submission, Terms, Work};

/// A submitter waits once this many commands are ahead of it and the device is busy. Below the depth at which
/// drivers block, since they would do so with the queue locked.
const BACK_PRESSURE: u64 = 512;
/// The most commands of a queue that are ever issued and not complete.
pub const WINDOW: u64 = 768;
/// The most commands that may be held on the host.
const MAX_HELD: usize = 1 << 18;

/// An in-order queue over one stream of a device.
pub struct Scheduler {
    timeline: Arc<Timeline>,
    /// The last number given out. Written under `line`.
    submitted: AtomicU64,
    /// The last number that a mark covers. Written under `line`.
    marked: AtomicU64,
    /// Asks whoever holds `line` for a mark.
    mark_wanted: AtomicBool,
    /// Whether the watcher knows of this queue. Written under `flight`.
    watched: AtomicBool,
    flight: Mutex<Flight>,
    /// Held while entries are retired, so that they complete in order. Its list is only a scratch buffer.
    retiring: Mutex<Vec<Entry>>,
    line: Mutex<Line>,
    /// Where the destructors run that its commands were the last to hold off.
    destructors: Lane,
    attachment: Arc<dyn Attachment>,
    device: Arc<DeviceState>,
}

/// The submitting side of a queue.
struct Line {
    stream: Box<dyn Stream>,
    /// Commands whose turn has not come. While there are any, exactly one thread is releasing them or running the
    /// first, or exactly one wake-up is registered that will.
    held: VecDeque<Held>,
    /// The host task that the first held command is running.
    running: Option<Running>,
    /// The last [barrier](Work::is_barrier) that has been held.
    barrier: u64,
    /// Whether other code adds work to the stream, at times that nobody here knows.
    has_foreign_work: bool,
    /// Queues whose held work waits for a number here to be issued.
    followers: Vec<(u64, Arc<Scheduler>)>,
    /// For how many more commands to mark each one, because another queue has lately depended on this one.
    shared: u32,
    /// The records of the latest commands, in order, for reuse. Every command that is not complete is among them.
    records: VecDeque<(u64, Arc<Record>)>,
}

impl Scheduler {
    /// A queue over `stream`, which is of `device`'s context.
    pub fn new(
        device: Arc<DeviceState>,
        stream: Box<dyn Stream>,
        attachment: Arc<dyn Attachment>,
    ) -> Result<Arc<Self>> {
        watcher::start()?;
        let line = Line {
            stream,
            held: VecDeque::new(),
            running: None,
            barrier: 0,
            has_foreign_work: false,
            followers: Vec::new(),
            shared: 0,
            records: VecDeque::new(),
        };
        let queue = Arc::new(Self {
            timeline: Arc::new(Timeline::new()),
            submitted: AtomicU64::new(0),
            marked: AtomicU64::new(0),
            mark_wanted: AtomicBool::new(false),
            watched: AtomicBool::new(false),
            flight: Mutex::new(Rank::FLIGHT, Flight::default()),
            retiring: Mutex::new(Rank::RETIRING, Vec::new()),
            line: Mutex::new(Rank::LINE, line),
            destructors: Lane::new(Pool::Destructors, 4),
            attachment,
            device,
        });
        queue.device.add_queue(&queue);
        Ok(queue)
    }

    /// The device that it runs on.
    #[inline]
    pub fn device(&self) -> &DeviceState {
        &self.device
    }

    /// The last number that was handed to the driver or, for host work, has run.
    #[inline]
    pub fn issued(&self) -> u64 {
        self.timeline.issued()
    }

    /// The last number that has ended and let go of its payload.
    #[inline]
    pub fn completed(&self) -> u64 {
        self.timeline.completed()
    }

    /// The place of command `number`.
    #[inline]
    pub fn point(self: &Arc<Self>, number: u64) -> Point {
        Point { queue: self.clone(), number }
    }

    /// The last command submitted so far.
    pub fn last(self: &Arc<Self>) -> Point {
        self.point(self.submitted.load(Relaxed))
    }

    /// A reference that does not keep it alive.
    pub fn downgrade(self: &Arc<Self>) -> WeakScheduler {
        WeakScheduler { timeline: self.timeline.clone(), queue: Arc::downgrade(self) }
    }

    /// Lends out the stream, with the queue locked.
    pub fn with_stream<T>(&self, visit: impl FnOnce(&mut dyn Stream) -> T) -> T {
        visit(&mut *self.line.lock().stream)
    }

    /// If the device is far behind, the command that a submitter should wait for.
    #[inline]
    pub fn overdue(self: &Arc<Self>) -> Option<Point> {
        let submitted = self.submitted.load(Relaxed);
        let completed = self.completed();
        // Only work that a driver has is sure to end without the caller's help.
        (submitted >= completed + BACK_PRESSURE && self.issued() > completed).then(|| self.point(completed + 1))
    }

    /// Submits a command, without ever waiting. Beyond the window it is held on the host.
    ///
    /// It takes what it needs out of `work` and `terms`. If it fails, both are as they were.
    #[inline]
    pub fn enqueue(self: &Arc<Self>, work: &mut impl Work, terms: &mut Terms) -> Result<Submission> {
        self.device.check()?;
        let waits = self.explicit_waits(&terms.after);
        self.append(self.line.lock(), work, terms, waits)
    }

    /// As [`enqueue`](Self::enqueue), but also behind `earlier`, whose failure is not passed on.
    pub fn enqueue_behind(
        self: &Arc<Self>,
        earlier: &Point,
        work: &mut impl Work,
        terms: &mut Terms,
    ) -> Result<Submission> {
        self.device.check()?;
        let mut waits = self.explicit_waits(&terms.after);
        waits.push(Wait { point: earlier.clone(), on_host: false });
        self.append(self.line.lock(), work, terms, waits)
    }

    /// As [`enqueue`](Self::enqueue), unless a command that has been submitted since number `last` is held.
    pub fn enqueue_unless_held_since(
        self: &Arc<Self>,
        last: u64,
        work: &mut impl Work,
        terms: &mut Terms,
    ) -> Result<Option<Submission>> {
        self.device.check()?;
        let waits = self.explicit_waits(&terms.after);
        let line = self.line.lock();
        if line.held.back().is_some_and(|held| held.command.number > last) {
            return Ok(None);
        }
        self.append(line, work, terms, waits).map(Some)
    }

    /// Gives a command the next number, and issues or holds it.
    #[inline]
    fn append(
        self: &Arc<Self>,
        mut line: MutexGuard<'_, Line>,
        work: &mut impl Work,
        terms: &mut Terms,
        mut waits: Vec<Wait>,
    ) -> Result<Submission> {
        if line.held.len() >= MAX_HELD {
            return Err(self.full());
        }
        let number = self.submitted.load(Relaxed) + 1;
        work.order(self, number, &mut waits)?;
        self.submitted.store(number, Relaxed);
        if terms.on_host.is_some() {
            waits.push(Wait { point: self.point(number - 1), on_host: true });
        }
        let record = line.next_record(number, self.completed());
        let submission = Submission::first(self.point(number), record.clone());
        let command = Command { number, record, extras: (!terms.are_plain()).then(|| extras(mem::take(terms))) };

        if line.held.is_empty() && waits.is_empty() && number <= self.completed() + WINDOW {
            self.issue(&mut line, work, command);
        } else {
            self.hold(line, Held { work: work.take_owned(), command, waits });
        }
        Ok(submission)
    }

    /// What following `after` obliges a command to wait for.
    #[inline]
    fn explicit_waits(self: &Arc<Self>, after: &[Submission]) -> Vec<Wait> {
        if after.is_empty() {
            return Vec::new();
        }
        let points = after.iter().map(Submission::point);
        let pending = points.filter(|point| !Arc::ptr_eq(&point.queue, self) && !point.is_complete());
        pending.map(|point| Wait { point: point.clone(), on_host: false }).collect()
    }

    #[cold]
    fn full(&self) -> Error {
        let message = format!(
            "a queue on {} already holds {MAX_HELD} commands that cannot start yet; wait for an event before \
             submitting more, or let the host task ahead of them end",
            self.device.name()
        );
        Error::new(ErrorKind::QueueFull, message)
    }
}

fn extras(terms: Terms) -> Box<Extras> {
    // The program knows of this failure, yet has gone on, so that this command is skipped is news of its own.
    let known = terms.after.iter().filter_map(Submission::failure).find(Failure::is_reported);
    let failure = known.filter(|_| !terms.is_epilogue).map(|known| Failure::new(known.error().clone()));
    Box::new(Extras { terms, failure, ..Extras::default() })
}

impl Line {
    /// A blank record: the oldest, if its command has completed and nobody else has it.
    #[inline]
    fn next_record(&mut self, number: u64, completed: u64) -> Arc<Record> {
        let mut blank = None;
        while blank.is_none()
            && let Some((_, mut old)) = self.records.pop_front_if(|(old, _)| *old <= completed)
        {
            blank = Arc::get_mut(&mut old).map(|old| *old = Record::new()).map(|()| old);
        }
        let record = blank.unwrap_or_else(|| Arc::new(Record::new()));
        self.records.push_back((number, record.clone()));
        record
    }

    /// Whether a command in flight has a [`Submission`].
    #[inline]
    fn is_observed(&self, number: u64) -> bool {
        let at = self.records.front().and_then(|(first, _)| number.checked_sub(*first));
        at.and_then(|at| self.records.get(at as usize)).is_some_and(|(_, record)| record.is_observed())
    }
}

/// A queue as its memory remembers it. The queue itself lives as long as any of its work is incomplete.
#[derive(Clone)]
pub struct WeakScheduler {
    timeline: Arc<Timeline>,
    queue: Weak<Scheduler>,
}

impl WeakScheduler {
    /// Whether it refers to `queue`.
    #[inline]
    pub fn is(&self, queue: &Scheduler) -> bool {
        Arc::ptr_eq(&self.timeline, &queue.timeline)
    }

    /// Whether command `number` is no longer held.
    #[inline]
    pub fn has_issued(&self, number: u64) -> bool {
        self.timeline.issued() >= number
    }

    /// Whether command `number` is complete.
    #[inline]
    pub fn has_completed(&self, number: u64) -> bool {
        self.timeline.completed() >= number
    }

    /// The place of command `number`, unless that is complete.
    #[inline]
    pub fn pending(&self, number: u64) -> Option<Point> {
        (!self.has_completed(number)).then(|| Some(Point { queue: self.queue.upgrade()?, number }))?
    }
}

impl PartialEq for WeakScheduler {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.timeline, &other.timeline)
    }
}
