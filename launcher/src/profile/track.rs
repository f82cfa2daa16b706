//! Timing the work of one queue.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use falx_scheduler::Ending;
use parking_lot::Mutex;

use super::Activity;
use super::clock::Clock;
use super::trace::{ProcessId, Slice, TrackId};
use crate::backend::{Mark, Stream};
use crate::{Device, Feature, Result, unwind};

/// The most pieces of a queue's work whose marks have yet to be read. Only graphs can bring that many.
const MOST_PENDING: usize = 2048;

/// What the tracks of one device's queues share.
pub(crate) struct DeviceTracks {
    name: Arc<str>,
    process: ProcessId,
    queues: AtomicU64,
    /// Absent if the device does not time its work.
    clock: Option<Mutex<Clock>>,
}

/// One queue's row of the trace.
pub(crate) struct Track {
    id: TrackId,
    state: Mutex<State>,
    device: Arc<DeviceTracks>,
}

#[derive(Default)]
struct State {
    pending: VecDeque<Pending>,
    /// When its last slice ended.
    free_from: Option<Instant>,
}

/// Work that has been issued between two timed marks.
struct Pending {
    /// The command that it is a part of.
    number: u64,
    activity: Activity,
    issued: Instant,
    start: Arc<dyn Mark>,
    /// Absent if the driver has refused the work.
    end: Option<Arc<dyn Mark>>,
}

impl DeviceTracks {
    /// `None` unless the process is being profiled.
    pub fn new(device: &Device) -> Option<Arc<Self>> {
        let process = super::lock()?.trace.add_process(&device.describe());
        let clock = device.has(Feature::Timestamps).then(Mutex::default);
        Some(Arc::new(Self { name: device.describe().into(), process, queues: AtomicU64::new(0), clock }))
    }
}

impl Track {
    /// The track of a new queue.
    pub fn new(device: &Arc<DeviceTracks>) -> Option<Self> {
        let name = format!("queue {}", device.queues.fetch_add(1, Relaxed));
        let id = super::lock()?.trace.add_track(device.process, &name);
        Some(Self { id, state: Mutex::default(), device: device.clone() })
    }

    /// Times what `work` adds to this queue's stream for command `number`. The queue is locked meanwhile.
    pub fn time(
        &self,
        stream: &mut dyn Stream,
        number: u64,
        activity: Activity,
        work: &mut dyn FnMut(&mut dyn Stream) -> Result<()>,
    ) -> Result<()> {
        if self.device.clock.is_none() {
            return self.time_on_host(stream, &activity, work);
        }
        self.make_room()?;
        let issued = Instant::now();
        let start = stream.mark(true)?;
        let end = work(stream).and_then(|()| stream.mark(true));
        // Kept even after a failure, since a mark must not be dropped before a later one is placed.
        self.state.lock().pending.push_back(Pending { number, activity, issued, start, end: end.clone().ok() });
        end.map(drop)
    }

    /// With no clock on the device, the only way to tell one piece of work from the next is to wait for each.
    fn time_on_host(
        &self,
        stream: &mut dyn Stream,
        activity: &Activity,
        work: &mut dyn FnMut(&mut dyn Stream) -> Result<()>,
    ) -> Result<()> {
        let start = Instant::now();
        work(stream)?;
        wait_for(&*stream.mark(false)?)?;
        self.add(&mut self.state.lock(), activity, start, start.elapsed());
        Ok(())
    }

    /// Waits for the oldest work if too much is pending. It has been issued, so it ends with nobody's help.
    fn make_room(&self) -> Result<()> {
        let state = self.state.lock();
        let Some(oldest) = state.pending.front().filter(|_| state.pending.len() >= MOST_PENDING) else { return Ok(()) };
        let start = oldest.start.clone();
        let last = oldest.end.clone().unwrap_or_else(|| start.clone());
        drop(state);
        wait_for(&*last)?;
        let mut state = self.state.lock();
        if let Some(oldest) = state.pending.pop_front_if(|pending| Arc::ptr_eq(&pending.start, &start)) {
            self.read(&mut state, &oldest);
        }
        Ok(())
    }

    /// Reads the marks of command `number`, which the device has finished.
    pub fn retire(&self, number: u64, ending: Ending) {
        let mut state = self.state.lock();
        while let Some(pending) = state.pending.pop_front_if(|pending| pending.number <= number) {
            if ending == Ending::Ran {
                self.read(&mut state, &pending);
            }
        }
    }

    fn read(&self, state: &mut State, Pending { activity, issued, start, end, .. }: &Pending) {
        let (Some(clock), Some(end)) = (&self.device.clock, end) else { return };
        match unwind::in_back_end(|| clock.lock().place(start, &**end, *issued..Instant::now())) {
            Ok((start, length)) => self.add(state, activity, start, length),
            Err(error) => tracing::warn!("FALX_PROFILE: `{}` has no times: {error}", activity.name()),
        }
    }

    fn add(&self, state: &mut State, activity: &Activity, start: Instant, length: Duration) {
        // A viewer drops a slice that overlaps the one before, even by its own rounding.
        let start = state.free_from.map_or(start, |free| start.max(free + Duration::from_nanos(2)));
        state.free_from = Some(start + length);
        if let Some(mut profile) = super::lock() {
            let slice = Slice { category: activity.category(), name: activity.name(), times: start..start + length };
            profile.trace.add_slice(self.id, slice, |details| activity.describe(details));
            profile.table.add(&self.device.name, activity, length);
        }
    }
}

fn wait_for(mark: &dyn Mark) -> Result<()> {
    while !mark.wait(Duration::from_secs(1))? {}
    Ok(())
}
