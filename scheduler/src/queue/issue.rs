//! Handing commands to the driver, and placing marks only where they are needed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use falx_core::backend::Mark;
use falx_core::{Error, Result};

use super::retire::{Command, Entry};
use super::{Line, Point, Scheduler};
use crate::threads::watcher;
use crate::{Work, unwind};

/// The most commands between two marks. This bounds a back end's batches, and the steps in which memory is released.
const MARK_INTERVAL: u64 = 256;

impl Scheduler {
    /// Issues the next command, and takes its payload. If the driver refuses it, that is its failure.
    #[inline]
    pub(super) fn issue(self: &Arc<Self>, line: &mut Line, work: &mut (impl Work + ?Sized), mut command: Command) {
        let number = command.number;
        let is_timed = command.extras.as_ref().is_some_and(|extras| extras.terms.is_timed);
        // Whoever holds the last command's submission must be able to wait for it without waiting for this one. And a
        // timed mark must not be what sends a batch of earlier commands, or it would take their failure for its own.
        if self.marked.load(Relaxed) < number - 1 && (is_timed || line.is_observed(number - 1)) {
            self.mark(line);
        }
        if let Err(error) = unwind::in_back_end(|| self.run(line, work, &mut command)) {
            self.refuse(&mut command, error);
        }

        let mut flight = self.flight.lock();
        flight.entries.push_back(Entry { command, payload: work.take_payload() });
        self.timeline.set_issued(number);
        let is_unwatched = !self.watched.load(Relaxed);
        if is_unwatched {
            self.watched.store(true, Relaxed);
        }
        drop(flight);

        if is_unwatched {
            watcher::watch(self.clone());
        }
        let is_shared = line.shared > 0;
        line.shared -= u32::from(is_shared);
        let is_overdue = number - self.marked.load(Relaxed) >= MARK_INTERVAL;
        if is_shared || is_overdue || is_timed || self.mark_wanted.load(Relaxed) {
            self.mark(line);
        }
    }

    #[cold]
    fn refuse(&self, command: &mut Command, error: Error) {
        let error = self.device.observe(error);
        // All the commands of a lost device end with its one failure.
        if self.device.lost().is_none() {
            command.fail(error);
        }
    }

    /// Makes the driver calls of one command.
    #[inline]
    fn run(&self, line: &mut Line, work: &mut (impl Work + ?Sized), command: &mut Command) -> Result<()> {
        self.device.check_quietly()?;
        let mut start = None;
        if let Some(extras) = &command.extras {
            self.follow(line, command.number, &extras.followed)?;
            if command.is_doomed() {
                return Ok(());
            }
            start = extras.terms.is_timed.then(|| line.stream.mark(true)).transpose()?;
        }
        // SAFETY: each of its waits has completed or been followed, and `issue` keeps its payload.
        let result = unsafe { work.issue(&mut *line.stream, &*self.attachment, command.number) };
        if let Some(start) = start {
            // Stays in the entry even if the next call fails, since a mark must not be dropped before a later one.
            command.extras().times = Some([start.clone(), start.clone()]);
            command.extras().times = Some([start, line.stream.mark(true)?]);
        }
        result
    }

    /// Covers all issued work with a mark, unless it is covered.
    pub(super) fn mark(&self, line: &mut Line) {
        self.mark_wanted.store(false, Relaxed);
        let marked = self.marked.load(Relaxed);
        let issued = self.issued();
        if marked == issued || self.device.check_quietly().is_err() {
            return;
        }
        let placed = unwind::in_back_end(|| {
            // SAFETY: this is its queue's stream, and here is the mark.
            unsafe { self.attachment.before_mark(&mut *line.stream)? };
            line.stream.mark(false)
        });
        self.device.note_submission();
        match placed.or_else(|error| self.mark_again(line, marked, error)) {
            Ok(mark) => self.flight.lock().marks.push_back((issued, mark)),
            // With no mark there is no telling when anything ends.
            Err(error) => self.device.lose(error),
        }
        self.marked.store(issued, Relaxed);
    }

    /// A failed mark may have been a failed batch, so its error becomes that of every command in it.
    #[cold]
    fn mark_again(&self, line: &mut Line, marked: u64, error: Error) -> Result<Arc<dyn Mark>> {
        let error = self.device.observe(error);
        self.device.check_quietly()?;
        self.flight.lock().fail_after(marked, error);
        unwind::in_back_end(|| line.stream.mark(false))
    }

    /// Has a mark soon cover command `number`, which has been issued. Does not wait for a thread inside the driver.
    pub(crate) fn request_mark(&self, number: u64) {
        if self.marked.load(Relaxed) < number {
            match self.line.try_lock() {
                Some(mut line) => self.mark(&mut line),
                None => self.mark_wanted.store(true, Relaxed),
            }
        }
    }

    /// Makes the stream wait for the dependencies of command `number` on other queues.
    fn follow(&self, line: &mut Line, number: u64, followed: &[(Point, Arc<dyn Mark>)]) -> Result<()> {
        if followed.is_empty() {
            return Ok(());
        }
        let result = self.attachment.around_wait(&mut *line.stream, number, &mut |stream| {
            // SAFETY: each mark is from another stream of this context or a peer, and the entry keeps it until
            // completion.
            followed.iter().try_for_each(|(_, mark)| unsafe { stream.wait(&**mark) })
        });
        if result.is_err() {
            // Later commands count on this order too, so keep it the slow way.
            for (_, mark) in followed {
                while matches!(mark.wait(Duration::from_secs(1)), Ok(false)) {}
            }
        }
        result
    }
}
