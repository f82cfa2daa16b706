//! Copying ordinary host memory to a device.

use std::collections::VecDeque;

use falx_memory::{MemInfoExt, Use};

use super::staging::{CHUNK, block, in_parallel};
use super::{Span, copy};
use crate::blocking::Blocking;
use crate::queue::{Action, Command};
use crate::{Event, MemInfo, Queue, Result};

/// Copies `host` to a span of the same length. It has been read by the time that this returns.
pub(super) fn write(blocking: Blocking, to: Span<'_>, host: &[u8]) -> Result<Event> {
    let queue = to.home;
    let _span = tracing::debug_span!("copy", bytes = to.len, from = "host", device = %queue.device()).entered();
    if host.len() <= CHUNK {
        return write_piece(queue, to.overwritten(), host);
    }
    queue.submit(Command::new(Action::Nothing, [to.overwritten()]))?;
    in_parallel(host.chunks(CHUNK), |next| {
        let mut in_flight = VecDeque::<(MemInfo, Event)>::new();
        while let Some((start, chunk)) = next() {
            // A held copy may be waiting for this very thread, so then take another block instead of its.
            let is_issued = |event: &Event| event.submission().is_ok_and(|copy| copy.point().is_issued());
            let is_full = in_flight.len() >= 2;
            let staging = match in_flight.pop_front_if(|(_, event)| is_full && is_issued(event)) {
                Some((staging, event)) => blocking.wait(event.submission()?.point(), None).map(|()| staging)?,
                None => queue.take_memory(block(CHUNK))?,
            };
            let event = queue.submit(stage(&staging, to.part(start, CHUNK as u64).used(true), chunk))?;
            in_flight.push_back((staging, event));
        }
        Ok(())
    })?;
    copy::conclude(queue, to)
}

/// As [`write`], in one command.
pub(super) fn write_piece(queue: &Queue, to: Use, host: &[u8]) -> Result<Event> {
    let staging = queue.take_memory(block(host.len()))?;
    queue.submit(stage(&staging, to, host))
}

/// Puts `host` in an idle block that nobody else has, and gives the command that takes it on from there.
fn stage(staging: &MemInfo, to: Use, host: &[u8]) -> Command<'static> {
    assert!(host.len() <= staging.size());
    // SAFETY: the block is on the host, long enough, and not in use.
    unsafe { staging.host_bytes().copy_from_nonoverlapping(host.as_ptr(), host.len()) };
    copy::command(staging.used_part(0, host.len() as u64, false), to)
}
