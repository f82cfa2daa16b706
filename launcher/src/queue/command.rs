//! A submission as a plain value, which is issued, held or recorded.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Point;
use crate::backend::{Mark, Stream};
use crate::failure::Failure;
use crate::graph::Recording;
use crate::launch::{Call, Compiled};
use crate::memory::Use;
use crate::{Error, Event, Events, Result};

#[derive(Default)]
pub(crate) struct Command<'a> {
    pub work: Work<'a>,
    pub kept: Kept,
}

/// What a command does. It names memory by position in [`Kept::uses`].
#[derive(Default)]
pub(crate) enum Work<'a> {
    /// Only takes its place in the order.
    #[default]
    Nothing,
    /// Runs [`Kept::kernel`], with the uses as its bindings.
    Launch(Call<'a>),
    /// Copies the first use to the second.
    Copy,
    /// Fills the first use with a word.
    Fill(u32),
    /// Replays [`Extras::graph`], and copies its fault records to the last use.
    Replay,
    /// Lets foreign code add work to the stream, with the queue locked.
    Native(NativeWork),
    /// Runs on a worker, once all earlier work has completed.
    Host(HostWork),
}

pub(crate) type NativeWork = Box<dyn FnOnce(&mut dyn Stream) -> Result<()> + Send>;

pub(crate) type HostWork = Box<dyn FnOnce() + Send>;

/// What the queue holds from submission until completion.
#[derive(Default)]
pub(crate) struct Kept {
    pub uses: Uses,
    pub kernel: Option<Arc<Compiled>>,
    /// Boxed, since a plain launch has none of it and should move few bytes.
    pub extras: Option<Box<Extras>>,
}

pub(crate) type Uses = SmallVec<[Use; 4]>;

#[derive(Default)]
pub(crate) struct Extras {
    /// The events whose failure is also this command's.
    pub after: Vec<Event>,
    /// Work on other queues that the device itself waits for.
    pub followed: Vec<(Point, Arc<dyn Mark>)>,
    /// Why the command was skipped or refused.
    pub failure: Option<Failure>,
    /// Whether it finishes off the one event that it follows: it runs even if that failed, and has its times.
    pub epilogue: bool,
    pub timed: bool,
    /// The marks before and after a timed command.
    pub times: Option<[Arc<dyn Mark>; 2]>,
    pub graph: Option<Arc<Recording>>,
}

impl Work<'_> {
    pub fn into_owned(self) -> Work<'static> {
        match self {
            Self::Nothing => Work::Nothing,
            Self::Launch(call) => Work::Launch(call.into_owned()),
            Self::Copy => Work::Copy,
            Self::Fill(word) => Work::Fill(word),
            Self::Replay => Work::Replay,
            Self::Native(work) => Work::Native(work),
            Self::Host(work) => Work::Host(work),
        }
    }
}

impl<'a> Command<'a> {
    #[inline]
    pub fn new(work: Work<'a>, uses: impl IntoIterator<Item = Use>) -> Self {
        Self { work, kept: Kept { uses: uses.into_iter().collect(), kernel: None, extras: None } }
    }

    pub fn host(task: impl FnOnce() + Send + 'static, uses: impl IntoIterator<Item = Use>) -> Self {
        Self::new(Work::Host(Box::new(task)), uses)
    }

    pub fn after(mut self, events: impl Events) -> Self {
        events.append_to(&mut self.kept.extras().after);
        self
    }
}

impl Kept {
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    #[inline]
    pub fn after(&self) -> &[Event] {
        self.extras.as_ref().map_or(&[], |extras| &extras.after)
    }

    pub fn followed(&self) -> &[(Point, Arc<dyn Mark>)] {
        self.extras.as_ref().map_or(&[], |extras| &extras.followed)
    }

    /// Makes `error` this command's failure, unless it has one.
    #[cold]
    pub fn fail(&mut self, error: Error) {
        self.extras().failure.get_or_insert_with(|| Failure::new(error));
    }

    /// Whether the work is pointless, since it or an event that it follows is known to have failed.
    #[inline]
    pub fn is_doomed(&self) -> bool {
        let failed = |extras: &Extras| extras.failure.is_some() || extras.after.iter().any(|e| e.failure().is_some());
        self.extras.as_deref().is_some_and(|extras| !extras.epilogue && failed(extras))
    }
}
