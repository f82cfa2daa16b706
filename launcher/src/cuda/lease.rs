//! Handing memory to foreign code that works on a queue's stream.

use super::context;
use crate::blocking::Blocking;
use crate::buffer::Span;
use crate::queue::{Action, Command};
use crate::{AsView, AsViewMut, MemInfo, Queue, Result};

/// A buffer's device pointer, for foreign code that reads it on `queue`'s stream from now on.
///
/// The stream first waits for earlier work that writes the buffer, and this blocks while such work is held. From
/// then on it is up to the caller to keep the buffer alive, and other queues away from it.
pub fn raw_pointer<T>(buffer: &impl AsView<T>, queue: &Queue) -> Result<*const T> {
    hand_over(buffer.device_span(), queue, false).map(|address| address as *const T)
}

/// As [`raw_pointer`], for foreign code that writes it.
pub fn raw_pointer_mut<T>(buffer: &mut impl AsViewMut<T>, queue: &Queue) -> Result<*mut T> {
    hand_over(buffer.device_span(), queue, true).map(|address| address as *mut T)
}

/// Orders the queue's stream after the work that conflicts with this use, and gives the address.
pub(super) fn hand_over(span: Span<'_>, queue: &Queue, write: bool) -> Result<u64> {
    context(queue.device())?;
    let blocking = Blocking::begin("exporting memory")?;
    span.check_on(queue)?;
    let ordered = queue.submit(Command::new(Action::Nothing, [span.used(write)]))?;
    blocking.wait_until_issued(ordered.submission()?.point())?;
    super::raw_stream(queue)?;
    span.report_failures()?;
    Ok(span.address())
}

/// Orders later work on any queue after what foreign code has so far put on this one's stream.
pub(crate) fn take_back(span: Span<'_>, queue: &Queue) -> Result<()> {
    // The work is empty, and is there so that a per-thread stream is brought in step.
    let nothing = Action::Native(Box::new(|stream| super::foreign::cuda(stream).lend(|_| Ok(()))));
    queue.enqueue(&mut Command::new(nothing, [span.used(true)])).map(drop)
}

/// Memory that foreign code holds, and may use on one queue's stream until it lets go.
pub(super) struct Lease {
    pub memory: MemInfo,
    pub address: u64,
    queue: Queue,
}

impl Lease {
    pub fn new(memory: &MemInfo, queue: &Queue) -> Result<Self> {
        let address = hand_over(Span::whole(memory, queue), queue, true)?;
        Ok(Self { memory: memory.clone(), address, queue: queue.clone() })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Foreign work may still be running. If nothing can be submitted to wait for it, the memory is never reused.
        if take_back(Span::whole(&self.memory, &self.queue), &self.queue).is_err() {
            std::mem::forget(self.memory.clone());
        }
    }
}
