//! Timing what the host does for its devices: compiling, waiting and the like.

use std::fmt::Display;
use std::thread::{self, ThreadId};
use std::time::Instant;

use super::trace::{Slice, Trace, TrackId};

/// Beyond this many, the tracks that no thread is using are forgotten.
const MOST_TRACKS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HostActivity {
    Compile,
    Wait,
    /// A future's wait, which has no thread of its own.
    Await,
    Task,
    Tune,
}

/// A slice of the trace, from now until it is dropped.
pub(crate) struct HostSpan {
    work: HostActivity,
    name: String,
    track: Option<TrackId>,
    start: Instant,
}

impl HostSpan {
    /// `None` unless the process is being profiled.
    #[inline]
    pub fn begin(work: HostActivity, name: &dyn Display) -> Option<Box<Self>> {
        super::is_on().then(|| Self::begin_profiled(work, name))?
    }

    #[cold]
    fn begin_profiled(work: HostActivity, name: &dyn Display) -> Option<Box<Self>> {
        let name = name.to_string();
        let profile = &mut *super::lock()?;
        let track = (work != HostActivity::Await).then(|| profile.threads.enter(&mut profile.trace));
        Some(Box::new(Self { work, name, track, start: Instant::now() }))
    }
}

impl Drop for HostSpan {
    fn drop(&mut self) {
        let times = self.start..Instant::now();
        let Some(mut profile) = super::lock() else { return };
        if self.work == HostActivity::Compile {
            profile.table.compiling += times.end - times.start;
        }
        let category = match self.work {
            HostActivity::Compile => "compile",
            HostActivity::Wait | HostActivity::Await => "wait",
            HostActivity::Task => "task",
            HostActivity::Tune => "tune",
        };
        let slice = Slice { category, name: &self.name, times };
        match self.track {
            Some(track) => {
                profile.trace.add_slice(track, slice, |_| {});
                profile.threads.leave(track);
            }
            None => profile.trace.add_overlapping(slice),
        }
    }
}

/// The host's tracks. Threads of one name take turns on them, or each short-lived thread would add a row.
#[derive(Default)]
pub(super) struct ThreadTracks(Vec<ThreadTrack>);

struct ThreadTrack {
    id: TrackId,
    name: String,
    /// The thread that used it last, and how many spans that has open.
    user: ThreadId,
    depth: usize,
}

impl ThreadTracks {
    /// The track for a span of this thread: the one that it used last, unless another has taken that since.
    fn enter(&mut self, trace: &mut Trace) -> TrackId {
        let thread = thread::current();
        let name = thread.name().unwrap_or("thread");
        let own = self.0.iter().position(|track| track.user == thread.id());
        let free = || self.0.iter().position(|track| track.depth == 0 && track.name == name);
        let at = own.or_else(free).unwrap_or_else(|| {
            if self.0.len() >= MOST_TRACKS {
                self.0.retain(|track| track.depth > 0);
            }
            let id = trace.add_track(Trace::HOST, name);
            self.0.push(ThreadTrack { id, name: name.to_owned(), user: thread.id(), depth: 0 });
            self.0.len() - 1
        });
        let track = &mut self.0[at];
        track.user = thread.id();
        track.depth += 1;
        track.id
    }

    fn leave(&mut self, id: TrackId) {
        self.0.iter_mut().filter(|track| track.id == id).for_each(|track| track.depth -= 1);
    }
}
