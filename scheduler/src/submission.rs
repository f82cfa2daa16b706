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
    first_step: Option<FirstStep>,
}

/// The outcome of a command that begins some work, which a later one on its queue ends. Nobody waits for it by itself,
/// so it costs no mark.
#[derive(Clone)]
pub struct FirstStep(Arc<Record>);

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
        Self { point, record, first_step: None }
    }

    /// Gives up waiting for it, and keeps only the outcome of the command with which its work began.
    #[inline]
    pub fn into_first_step(mut self) -> FirstStep {
        self.first_step.take().unwrap_or_else(|| FirstStep(self.record.clone()))
    }

    /// Makes it stand for the work that began with an earlier command of its queue: it reports that one's failure as
    /// its own, and is timed from that one's start.
    #[inline]
    pub fn since(mut self, first_step: FirstStep) -> Self {
        self.first_step = Some(first_step);
        self
    }

    fn report_first_step(&self) -> Result<()> {
        let failure = self.first_step.as_ref().and_then(|first| first.0.outcome.lock().own.clone());
        failure.map_or(Ok(()), |failure| Err(failure.acknowledge()))
    }

    /// Its place on its queue.
    #[inline]
    pub fn point(&self) -> &Point {
        &self.point
    }

    /// Its own failure, if it has ended with one.
    pub fn failure(&self) -> Option<Failure> {
        self.point.is_complete().then(|| self.record.outcome.lock().own.clone())?
    }

    pub(crate) fn outcome(&self) -> Outcome {
        self.record.outcome.lock().clone()
    }

    /// Once it is complete: its own failure, or else one in its inputs that nobody has been told of. It gives the
    /// same from then on.
    pub fn report(&self) -> Result<()> {
        self.report_first_step()?;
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
        self.report_first_step()?;
        let Outcome { own, inherited, .. } = self.outcome();
        own.map_or(Ok(inherited), |own| Err(own.acknowledge()))
    }

    /// Once it is complete: when it ran, if it was timed.
    pub fn times(&self) -> Option<Result<Times>> {
        let own = self.record.outcome.lock().times.clone()?;
        let Some(first) = &self.first_step else { return Some(own) };
        let first = first.0.outcome.lock().times.clone()?;
        Some(first.and_then(|first| Ok(Times { start: first.start, ..own? })))
    }
}

impl Clone for Submission {
    fn clone(&self) -> Self {
        self.record.observers.fetch_add(1, Relaxed);
        Self { point: self.point.clone(), record: self.record.clone(), first_step: self.first_step.clone() }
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
