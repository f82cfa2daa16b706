//! A command's error, and who has been told of it.
//!
//! A failure is *reported* once the program has been told of it by any route. A queue then stops offering it, and it
//! is not printed when it is dropped. It is *acknowledged* once the command's own event has reported it. Only then
//! may the memory that the command wrote stop offering it, since only then does the program know what is spoiled.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use falx_core::Error;

use crate::sync::{Mutex, Rank};
use crate::{console, process};

/// Every failure that has a holder, by its address, so that `exit` can print those in statics and leaks.
static LIVE: parking_lot::Mutex<BTreeMap<usize, Weak<Shared>>> = parking_lot::Mutex::new(BTreeMap::new());

/// One command's error, shared by its event, its queue, and all memory that it may have spoiled.
#[derive(Clone)]
pub struct Failure(Arc<Shared>);

struct Shared {
    error: Error,
    origin: Origin,
    state: Mutex<State>,
}

enum Origin {
    /// Something went wrong in the command itself.
    Own,
    /// The command failed because of this other failure, which is never itself of this kind. The two are reported
    /// as one, and acknowledged apart.
    Following(Failure),
    /// It stands for failures that a list had no room for, and has the error of the first.
    Summary(Keeper),
}

/// Whose list a summary was made for.
///
/// A failure that neither has room for is counted by its memory's summary, and that by its queue's. So each buffer
/// counts only its own, and a download takes only those off the queue.
#[derive(Clone, Copy, PartialEq)]
enum Keeper {
    Memory,
    Queue,
}

struct State {
    /// How many of the failures that it stands for are so. Only a summary counts past one.
    unreported: u64,
    unacknowledged: u64,
    /// The summary that counts this failure.
    summary: Option<Failure>,
}

impl Failure {
    /// A failure that nobody has been told of.
    pub fn new(error: Error) -> Self {
        Self::with(error, Origin::Own, State { unreported: 1, unacknowledged: 1, summary: None })
    }

    /// The failure of a command that has failed because of this one.
    pub(crate) fn follower(&self) -> Self {
        let cause = self.cause().clone();
        let state = State { unreported: 0, unacknowledged: 1, summary: None };
        Self::with(cause.error().clone(), Origin::Following(cause), state)
    }

    fn with(error: Error, origin: Origin, state: State) -> Self {
        let rank = match origin {
            Origin::Own | Origin::Following(_) => Rank::FAILURE,
            Origin::Summary(Keeper::Memory) => Rank::MEMORY_SUMMARY,
            Origin::Summary(Keeper::Queue) => Rank::QUEUE_SUMMARY,
        };
        let shared = Arc::new(Shared { error, origin, state: Mutex::new(rank, state) });
        LIVE.lock().insert(Arc::as_ptr(&shared).addr(), Arc::downgrade(&shared));
        Self(shared)
    }

    /// The error, for a caller who will not pass it on to the program.
    pub fn error(&self) -> &Error {
        &self.0.error
    }

    fn cause(&self) -> &Self {
        match &self.0.origin {
            Origin::Following(cause) => cause,
            Origin::Own | Origin::Summary(_) => self,
        }
    }

    fn is_summary_for(&self, keeper: Keeper) -> bool {
        matches!(self.0.origin, Origin::Summary(own) if own == keeper)
    }

    fn summary(&self) -> Option<Self> {
        self.0.state.lock().summary.clone()
    }

    /// Itself, and each summary that counts it.
    fn and_summaries(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.clone()), Self::summary)
    }

    pub(crate) fn is_reported(&self) -> bool {
        let state = self.cause().0.state.lock();
        state.unreported == 0 || state.summary.as_ref().is_some_and(Self::is_reported)
    }

    fn is_acknowledged(&self) -> bool {
        self.0.state.lock().unacknowledged == 0
    }

    /// Takes up to `most` from one of its counts, and as much from its summaries'. Gives what it took.
    fn subtract(&self, most: u64, count: fn(&mut State) -> &mut u64) -> u64 {
        let mut state = self.0.state.lock();
        let left = count(&mut state);
        let taken = most.min(*left);
        *left -= taken;
        if let Some(summary) = &state.summary {
            summary.subtract(taken, count);
        }
        taken
    }

    /// The error, unless the program has been told of it. Of several threads, only one gets it.
    fn claim(&self) -> Option<Error> {
        if self.is_reported() {
            return None;
        }
        let claimed = self.cause().subtract(u64::MAX, |state| &mut state.unreported);
        Some(with_count(self.error(), claimed.checked_sub(1)?))
    }

    /// The error, for a caller who is about to tell the program of it.
    pub(crate) fn report(&self) -> Error {
        self.claim().unwrap_or_else(|| self.error().clone())
    }

    /// As [`report`](Self::report), for the command's own event.
    pub(crate) fn acknowledge(&self) -> Error {
        self.subtract(u64::MAX, |state| &mut state.unacknowledged);
        self.report()
    }

    /// An empty summary that it is to be the first in, and that is itself counted by `summary`.
    fn start_summary(&self, keeper: Keeper, summary: Option<Self>) -> Self {
        Self::with(self.error().clone(), Origin::Summary(keeper), State { unreported: 0, unacknowledged: 0, summary })
    }

    /// Has `summary` count it in place of `former`, and gives that. If another thread has been first, gives its choice.
    fn join(&self, summary: Self, former: Option<&Self>) -> Self {
        let is_reported = self.is_reported();
        let mut state = self.0.state.lock();
        if let Some(other) = state.summary.as_ref().filter(|&current| Some(current) != former) {
            return other.clone();
        }
        if is_reported {
            state.unreported = 0;
        }
        let mut counts = summary.0.state.lock();
        counts.unreported += state.unreported;
        counts.unacknowledged += state.unacknowledged;
        drop(counts);
        state.summary.insert(summary).clone()
    }
}

impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

fn with_count(error: &Error, not_kept: u64) -> Error {
    match not_kept {
        0 => error.clone(),
        1 => error.clone().context("1 more failure was not kept besides this one"),
        _ => error.clone().context(format_args!("{not_kept} more failures were not kept besides this one")),
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if process::is_forked() {
            return;
        }
        LIVE.lock().remove(&std::ptr::from_ref(self).addr());
        // A summary speaks for those that it counts.
        if let State { unreported: unreported @ 1.., summary: None, .. } = *self.state.get_mut() {
            print(&with_count(&self.error, unreported - 1));
        }
    }
}

fn print(error: &Error) {
    console::warn(format_args!("nobody asked about this failure: {error}"));
}

/// Prints what would have been printed if every holder had been dropped.
pub(crate) fn print_unreported() {
    let live: Vec<_> = LIVE.lock().values().filter_map(Weak::upgrade).map(Failure).collect();
    let unheard = live.iter().filter(|failure| *failure == failure.cause() && failure.summary().is_none());
    unheard.filter_map(Failure::claim).for_each(|error| print(&error));
}

/// Failures that may still have to be reported, oldest first.
///
/// A program that never looks must not grow without bound, so past the first few they are only counted.
#[derive(Clone, Default)]
pub struct Failures(Vec<Failure>);

impl Failures {
    /// How many are kept whole, the first of a summary included.
    const LIMIT: usize = 16;
    /// Further summaries take a place each, up to this length.
    const MOST: usize = 2 * Self::LIMIT;

    /// Whether it has none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds those of `others` that are not acknowledged, and forgets its own that are.
    pub fn add_all(&mut self, others: &Self) {
        self.forget_acknowledged();
        others.0.iter().filter(|other| !other.is_acknowledged()).for_each(|other| self.add(other));
    }

    /// Forgets those that their own events have reported.
    pub fn forget_acknowledged(&mut self) {
        self.0.retain(|known| !known.is_acknowledged());
    }

    /// For a queue: adds the causes of `others` that are not reported, and forgets its own that are.
    pub(crate) fn add_unreported<'a>(&mut self, others: impl IntoIterator<Item = &'a Failure>) {
        self.0.retain(|known| !known.is_reported());
        for failure in others.into_iter().filter(|other| !other.is_reported()).map(Failure::cause) {
            if !self.keep_whole(failure) {
                let open = self.0.iter().rfind(|known| known.is_summary_for(Keeper::Queue)).cloned();
                let outermost = failure.and_summaries().last().expect("it starts with the failure");
                self.keep_summary(match outermost.is_summary_for(Keeper::Queue) {
                    true => outermost,
                    false => outermost.join(open.unwrap_or_else(|| outermost.start_summary(Keeper::Queue, None)), None),
                });
            }
        }
    }

    /// For memory, or a command's inputs: adds one.
    pub(crate) fn add(&mut self, failure: &Failure) {
        if self.keep_whole(failure) {
            return;
        }
        let summary = failure.and_summaries().find(|summary| summary.is_summary_for(Keeper::Memory));
        if self.0.len() < Self::MOST {
            self.keep_summary(summary.unwrap_or_else(|| self.summarize(failure)));
        } else if let Some(last) = self.0.last().filter(|last| last.is_summary_for(Keeper::Memory)) {
            // Its event can no longer take it off the memory, but it is not lost.
            last.0.state.lock().unacknowledged += 1;
        }
    }

    /// Has a summary for memory count `failure`: the latest here that will be reported with it, or else a new one.
    fn summarize(&self, failure: &Failure) -> Failure {
        let on_queue = failure.summary();
        let suits_any = failure.is_reported() || failure.cause() != failure;
        let suits = |summary: &&Failure| {
            summary.is_summary_for(Keeper::Memory)
                && (suits_any || !summary.is_reported() && summary.summary() == on_queue)
        };
        let open = self.0.iter().rfind(suits).cloned();
        failure.join(open.unwrap_or_else(|| failure.start_summary(Keeper::Memory, on_queue.clone())), on_queue.as_ref())
    }

    /// Adds `failure` if there is room, and says whether the list now accounts for it.
    fn keep_whole(&mut self, failure: &Failure) -> bool {
        if failure.and_summaries().any(|counting| self.0.contains(&counting)) {
            return true;
        }
        let has_room = self.0.len() + 1 < Self::LIMIT;
        self.0.extend(has_room.then(|| failure.clone()));
        has_room
    }

    fn keep_summary(&mut self, summary: Failure) {
        if self.0.len() < Self::MOST && !self.0.contains(&summary) {
            self.0.push(summary);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Failure> {
        self.0.iter()
    }

    /// Moves out those that `others` has too, or counts in a summary.
    pub fn take_common(&mut self, others: &Self) -> Self {
        Self(
            self.0.extract_if(.., |known| known.and_summaries().any(|counting| others.0.contains(&counting))).collect(),
        )
    }

    /// Reports the oldest that nobody has been told of.
    pub(crate) fn claim(&self) -> Option<(&Failure, Error)> {
        self.0.iter().find_map(|failure| Some((failure, failure.claim()?)))
    }

    /// Reports all that are not acknowledged, whoever has been told: the oldest as the error, the rest in its log.
    pub fn report_all(&self) -> Option<Error> {
        let mut causes = Vec::<&Failure>::new();
        let mut errors = Vec::new();
        let mut count = 0;
        for failure in &self.0 {
            let unacknowledged = failure.0.state.lock().unacknowledged;
            if unacknowledged > 0 && !causes.contains(&failure.cause()) {
                causes.push(failure.cause());
                failure.report();
                errors.push(with_count(failure.error(), unacknowledged - 1));
                count += unacknowledged;
            }
        }
        let (first, rest) = errors.split_first()?;
        if rest.is_empty() {
            return Some(first.clone());
        }
        let log: Vec<_> = first.log().map(str::to_owned).into_iter().chain(rest.iter().map(Error::to_string)).collect();
        let context = format!("{count} failures have reached this memory, the first and {} more", count - 1);
        Some(first.clone().context(context).with_log(log.join("\n")))
    }
}
