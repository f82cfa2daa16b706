//! The handle by which a program follows one submission.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use falx_scheduler::{Steps, Submission};
use futures::future::FusedFuture;

use crate::blocking::{Blocking, Completion};
use crate::graph::recorder;
use crate::{Error, ErrorKind, Result, Times};

/// The completion of a launch, copy or host task. Wait on it, `.await` it, or order other work after it.
///
/// Dropping or forgetting an event cancels nothing, and frees nothing early. If the work fails and nobody asks its
/// event, the first download of each buffer that it could write reports the failure, and so does
/// [`Queue::wait`](crate::Queue::wait) if no download has.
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
pub struct Event(
    /// A recorded command has none, since it runs only when its graph does.
    Option<Submission>,
);

impl Event {
    pub(crate) const RECORDED: Self = Self(None);

    #[inline]
    pub(crate) fn new(submission: Submission) -> Self {
        Self(Some(submission))
    }

    #[inline]
    pub(crate) fn submission(&self) -> Result<&Submission> {
        self.0.as_ref().ok_or_else(recorder::recorded_event)
    }

    /// What a later command's event needs of this one, to [stand for both](Self::since).
    #[inline]
    pub(crate) fn into_steps(self) -> Option<Steps> {
        self.0.map(Submission::into_steps)
    }

    #[inline]
    pub(crate) fn since(self, earlier: Option<Steps>) -> Self {
        match (self.0, earlier) {
            (Some(last), Some(earlier)) => Self(Some(last.since(earlier))),
            (last, _) => Self(last),
        }
    }

    /// Whether the work has ended, well or badly, and let go of its arguments. Never blocks.
    pub fn is_complete(&self) -> bool {
        self.0.as_ref().is_some_and(|submission| submission.point().poll())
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
        self.submission()?.times().unwrap_or_else(|| {
            let message = "this work was not timed; launch it with `.timed()`, or use `device.timed_queue()`";
            Err(Error::new(ErrorKind::InvalidState, message))
        })
    }

    fn wait_until(&self, deadline: Option<Instant>) -> Result<()> {
        let submission = self.submission()?;
        Blocking::begin("a wait")?.wait(submission.point(), deadline)?;
        submission.report()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(point) = self.0.as_ref().map(Submission::point) else { return f.write_str("Event(recorded)") };
        let device = point.queue().device().name();
        f.debug_struct("Event").field("device", &device).field("number", &point.number()).finish_non_exhaustive()
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture { event: self, completion: None, is_terminated: false }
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
    /// Made by the first poll.
    completion: Option<Completion>,
    is_terminated: bool,
}

impl EventFuture {
    fn poll_outcome(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        let submission = self.event.submission()?;
        let blocking = Blocking::begin("a wait")?;
        let completion = self.completion.get_or_insert_with(|| blocking.completion(submission.point()));
        Pin::new(completion).poll(context).map(|ended| ended.and_then(|()| submission.report()))
    }
}

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let outcome = self.poll_outcome(context);
        self.is_terminated = outcome.is_ready();
        outcome
    }
}

impl FusedFuture for EventFuture {
    fn is_terminated(&self) -> bool {
        self.is_terminated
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
