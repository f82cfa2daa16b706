//! The handle to one command, through which its outcome is read.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use falx_core::Result;

use crate::sync::{AtomicU32, Mutex, Rank};
use crate::{Failure, Failures, Point, Times};

/// A command that a queue has taken. While one lives, its command can be waited for apart from those behind it.
pub struct Submission {
    point: Point,
    record: Arc<Record>,
    earlier: Option<Steps>,
}

/// The outcomes of the commands that begin some work, which a later one on their queue ends. Nobody waits for them by
/// themselves, so they cost no mark.
#[derive(Clone)]
pub struct Steps {
    last: Arc<Record>,
    earlier: Option<Box<Steps>>,
}

impl Steps {
    fn latest_first(&self) -> impl Iterator<Item = &Record> {
        std::iter::successors(Some(self), |steps| steps.earlier.as_deref()).map(|steps| &*steps.last)
    }
}

/// What a command's submissions share with its queue.
pub(crate) struct Record {
    /// How many [`Submission`]s there are.
    observers: AtomicU32,
    /// Written before the command's number is published as complete.
    pub outcome: Mutex<Outcome>,
}

/// How a command ended.
#[derive(Clone, Default)]
pub(crate) struct Outcome {
    /// What its event always reports.
    pub own: Option<Failure>,
    /// What had spoiled its inputs. Its event reports one only if nobody else has.
    pub inherited: Failures,
    pub times: Option<Result<Times>>,
}

impl Record {
    /// The record of a new command, which has one submission.
    #[inline]
    pub fn new() -> Self {
        Self { observers: AtomicU32::new(1), outcome: Mutex::new(Rank::OUTCOME, Outcome::default()) }
    }

    /// Whether anybody could still wait for its command by name.
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.observers.load(Relaxed) > 0
    }
}

impl Submission {
    /// The one submission that a new `record` counts.
    #[inline]
    pub(crate) fn first(point: Point, record: Arc<Record>) -> Self {
        Self { point, record, earlier: None }
    }

    /// Gives up waiting for it, and keeps only the outcomes of the commands that it stands for.
    #[inline]
    pub fn into_steps(mut self) -> Steps {
        Steps { last: self.record.clone(), earlier: self.earlier.take().map(Box::new) }
    }

    /// Makes it stand for work that began with `earlier` commands of its queue: it reports the first failure of any of
    /// them as its own, and is timed from their start.
    #[inline]
    pub fn since(mut self, earlier: Steps) -> Self {
        self.earlier = Some(earlier);
        self
    }

    /// The failures of the earlier commands that it stands for, the latest first.
    fn earlier_failures(&self) -> impl Iterator<Item = Failure> {
        self.earlier.iter().flat_map(Steps::latest_first).filter_map(|step| step.outcome.lock().own.clone())
    }

    /// Reports the first of those. Any later failure has come of that one's leavings, and is settled with it.
    fn report_earlier(&self) -> Result<()> {
        let errors = self.earlier_failures().map(|failure| failure.acknowledge());
        let Some(first) = errors.reduce(|_, earlier| earlier) else { return Ok(()) };
        if let Some(own) = &self.record.outcome.lock().own {
            own.acknowledge();
        }
        Err(first)
    }

    /// Its place on its queue.
    #[inline]
    pub fn point(&self) -> &Point {
        &self.point
    }

    /// Its own failure, if it has ended with one.
    pub fn failure(&self) -> Option<Failure> {
        let own = || self.record.outcome.lock().own.clone();
        self.point.is_complete().then(|| self.earlier_failures().last().or_else(own))?
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let outcome = self.record.outcome.lock().clone();
        Outcome { own: self.earlier_failures().last().or(outcome.own), ..outcome }
    }

    /// Once it is complete: its own failure, or else one in its inputs that nobody has been told of. It gives the
    /// same from then on.
    pub fn report(&self) -> Result<()> {
        self.report_earlier()?;
        let Outcome { own, inherited, .. } = &mut *self.record.outcome.lock();
        if let Some(own) = own {
            return Err(own.acknowledge());
        }
        let Some((failure, error)) = inherited.claim() else { return Ok(()) };
        *own = Some(failure.follower());
        Err(error)
    }

    /// Once it is complete: its own failure, or else the failures in its inputs, which it leaves to the caller.
    pub fn inherited(&self) -> Result<Failures> {
        self.report_earlier()?;
        let Outcome { own, inherited, .. } = self.outcome();
        own.map_or(Ok(inherited), |own| Err(own.acknowledge()))
    }

    /// Once it is complete: when it ran, if it was timed.
    pub fn times(&self) -> Option<Result<Times>> {
        let own = self.record.outcome.lock().times.clone()?;
        let Some(earlier) = &self.earlier else { return Some(own) };
        let first = earlier.latest_first().last()?.outcome.lock().times.clone()?;
        Some(first.and_then(|first| Ok(Times { start: first.start, ..own? })))
    }
}

impl Clone for Submission {
    fn clone(&self) -> Self {
        self.record.observers.fetch_add(1, Relaxed);
        Self { point: self.point.clone(), record: self.record.clone(), earlier: self.earlier.clone() }
    }
}

impl Drop for Submission {
    #[inline]
    fn drop(&mut self) {
        // Nobody can be cloning the only one, so the usual case needs no atomic exchange.
        let observers = &self.record.observers;
        if observers.load(Relaxed) == 1 {
            observers.store(0, Relaxed);
        } else {
            observers.fetch_sub(1, Relaxed);
        }
    }
}
