//! The handle by which a program follows one submission.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::failure::{Failure, Failures};
use crate::queue::{Completion, Point};
use crate::{Error, ErrorKind, Result, graph};

/// The completion of a launch, copy or host task. Wait on it, `.await` it, or order other work after it.
///
/// Dropping or forgetting an event cancels nothing, and frees nothing early. If the work fails and nobody asks its
/// event, the next download of what it wrote reports the failure, or else [`Queue::wait`](crate::Queue::wait) does.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let event = queue.host_task(|| println!("my turn"))?;
/// event.wait()?;
/// assert!(event.is_complete());
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone)]
pub struct Event {
    pub(crate) point: Point,
    pub(crate) record: Arc<Record>,
}

/// How a command ended. It is written before the command's number is published as complete.
pub(crate) type Record = Mutex<Outcome>;

#[derive(Default)]
pub(crate) struct Outcome {
    /// What the event always reports.
    pub own: Option<Failure>,
    /// What had spoiled the command's arguments. The event reports one only if nobody else has.
    pub inherited: Failures,
    pub times: Option<Result<Times>>,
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

impl Event {
    /// The number of every command in a graph, which no timeline ever reaches.
    pub(crate) const RECORDED: u64 = u64::MAX;

    /// Whether the work has ended, well or badly, and let go of its arguments. Never blocks.
    pub fn is_complete(&self) -> bool {
        !self.is_recorded() && self.point.poll()
    }

    /// Blocks until the work has ended, and reports its failure, or an unreported one in what it read.
    pub fn wait(&self) -> Result<()> {
        self.wait_until(None)
    }

    /// As [`wait`](Self::wait), but gives [`ErrorKind::Timeout`] if the work is still going after `timeout`.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        self.wait_until(Instant::now().checked_add(timeout))
    }

    /// Waits, then gives the device's start and end times.
    ///
    /// The work must have been [`timed`](crate::Launch::timed), or be on a
    /// [`timed_queue`](crate::Device::timed_queue).
    pub fn times(&self) -> Result<Times> {
        self.wait()?;
        self.record.lock().times.clone().unwrap_or_else(|| {
            let message = "this work was not timed; launch it with `.timed()`, or use `device.timed_queue()`";
            Err(Error::new(ErrorKind::InvalidState, message))
        })
    }

    fn wait_until(&self, deadline: Option<Instant>) -> Result<()> {
        self.check_waitable()?;
        self.point.wait(deadline)?;
        self.report()
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.point.number == Self::RECORDED
    }

    fn check_waitable(&self) -> Result<()> {
        if self.is_recorded() {
            return Err(graph::recorded_event());
        }
        graph::refuse("a wait")
    }

    /// The failure that this event always reports, if it has ended with one.
    pub(crate) fn failure(&self) -> Option<Failure> {
        self.point.is_complete().then(|| self.record.lock().own.clone())?
    }

    fn report(&self) -> Result<()> {
        let mut outcome = self.record.lock();
        if outcome.own.is_none() {
            outcome.own = outcome.inherited.claim();
        }
        outcome.own.as_ref().map_or(Ok(()), |failure| Err(failure.report()))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Point { queue, number } = &self.point;
        let device = format_args!("{}", queue.device);
        f.debug_struct("Event").field("device", &device).field("number", number).finish_non_exhaustive()
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture { completion: Completion::new(self.point.clone()), event: self }
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        self.clone().into_future()
    }
}

/// What an [`Event`] becomes when it is awaited. It works on any executor, and dropping it cancels nothing.
#[must_use = "a future does nothing until it is polled"]
pub struct EventFuture {
    event: Event,
    completion: Completion,
}

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.event.check_waitable()?;
        Pin::new(&mut self.completion).poll(context).map(|ended| ended.and_then(|()| self.event.report()))
    }
}

impl fmt::Debug for EventFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventFuture").field(&self.event).finish()
    }
}

/// Any number of events: one, a reference, an `Option`, an array, a slice or a `Vec`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an event, nor an `Option`, array, slice or `Vec` of them")]
pub trait Events: sealed::Gather {}

mod sealed {
    pub trait Gather {
        fn append_to(&self, list: &mut Vec<super::Event>);
    }
}

macro_rules! events {
    ($([$($generics:tt)*] $type:ty, |$this:pat_param, $list:pat_param| $append:expr;)*) => {$(
        impl<$($generics)*> Events for $type {}

        impl<$($generics)*> sealed::Gather for $type {
            fn append_to(&self, $list: &mut Vec<Event>) {
                let $this = self;
                $append
            }
        }
    )*};
}
events! {
    [] Event, |event, list| list.push(event.clone());
    [] (), |_, _| {};
    [E: Events + ?Sized] &E, |events, list| E::append_to(events, list);
    [E: Events] [E], |all, list| all.iter().for_each(|events| events.append_to(list));
    [E: Events] Option<E>, |all, list| all.as_slice().append_to(list);
    [E: Events] Vec<E>, |all, list| all.as_slice().append_to(list);
    [E: Events, const N: usize] [E; N], |all, list| all.as_slice().append_to(list);
}
