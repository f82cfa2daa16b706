//! Copies and fills of buffers, cut into the few simple operations that a back end has.
//!
//! Where that takes several commands, the last one's event serves for all: an earlier failure follows the data.

use falx_lang::Storable;
use falx_memory::{MemInfoExt, Request, Use};
use falx_scheduler::{HostWork, Point};

use super::{AsView, AsViewMut, Span, check_lengths, upload};
use crate::__lang::bytes_of;
use crate::backend::MemoryKind;
use crate::graph::recorder;
use crate::queue::{Action, Command};
use crate::{Error, ErrorKind, Event, Queue, Result};

/// The most that a copy through the host stages at once.
const RELAY_BYTES: u64 = 32 << 20;
/// How much of a wide pattern is written from the host. The device doubles it from there.
const SEED_BYTES: u64 = 64 << 10;

impl Queue {
    /// As [`copy_from`](crate::Buffer::copy_from), but on this queue, which is on the device of either side.
    pub fn copy<T: Storable>(&self, from: &impl AsView<T>, to: &mut impl AsViewMut<T>) -> Result<Event> {
        checked::<T>(self, from.device_span(), to.device_span())
    }

    /// As [`fill`](crate::Buffer::fill), but on this queue.
    pub fn fill<T: Storable>(&self, to: &mut impl AsViewMut<T>, value: T) -> Result<Event> {
        fill(self, to.device_span(), bytes_of(&[value]))
    }
}

/// Copies between any two spans of `T`s.
pub(super) fn checked<T>(queue: &Queue, from: Span<'_>, to: Span<'_>) -> Result<Event> {
    let _span = tracing::debug_span!("copy", bytes = to.len, device = %queue.device()).entered();
    check_lengths(from.len as usize / size_of::<T>(), to.len as usize / size_of::<T>())?;
    if from.overlaps(to) {
        let message = "the two sides of a copy overlap; copy through another buffer";
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    if from.home.device() != to.home.device() {
        return between_devices(queue, from, to);
    }
    to.check_on(queue)?;
    queue.submit(command(from.used(false), to.overwritten()))
}

/// The command that copies within one device or from a peer, or between the pinned memory of any two.
pub(super) fn command(from: Use, to: Use) -> Command<'static> {
    let len = to.region().len;
    assert_eq!(from.region().len, len);
    let uses = [from, to];
    if len == 0 {
        Command::new(Action::Nothing, uses)
    } else if uses.iter().all(|used| used.allocation().kind() == MemoryKind::Pinned) {
        let [from, to] = uses.clone();
        let copy = move || {
            // SAFETY: both are on the host, as long and apart, and the command's hazards keep other users out.
            unsafe { (*to.host_bytes()).copy_from_slice(&*from.host_bytes()) };
            Ok(())
        };
        Command::on_host(HostWork::internal(copy), uses)
    } else {
        Command::new(Action::Copy, uses)
    }
}

/// Copies after the earlier work of a queue on each side. One is `queue`, and the other is its buffer's own.
fn between_devices(queue: &Queue, from: Span<'_>, to: Span<'_>) -> Result<Event> {
    recorder::refuse("a copy between devices")?;
    let is_on_source = from.home.device() == queue.device();
    let source = if is_on_source { queue } else { from.home };
    let target = if is_on_source { to.home } else { queue };
    to.check_on(target)?;
    match try_directly(source, from, target, to)? {
        Some(event) => Ok(event),
        None => relay(source, from, target, to),
    }
}

/// Copies from a peer in one command of `target`, which takes a turn on `source` too. Hazards alone would not order it
/// with native code there.
///
/// The source then waits for the target. So this declines if the target waits for a host task, which may in turn be
/// waiting for the source.
fn try_directly(source: &Queue, from: Span<'_>, target: &Queue, to: Span<'_>) -> Result<Option<Event>> {
    if !target.scheduler().device().reaches(source.scheduler().device()) {
        return Ok(None);
    }
    let turn = source.submit(Command::new(Action::Nothing, []))?;
    target.wait_for_room()?;
    let last = target.last();
    // Other code that has the source's stream would overtake a copy that is held for any reason.
    let must_not_be_held = source.scheduler().has_foreign_work();
    let is_obstacle = |point: &Point| if must_not_be_held { !point.is_issued() } else { point.follows_task() };
    if to.memory.allocation().pending_uses().iter().chain([&last]).any(is_obstacle) {
        return Ok(None);
    }

    let Command { mut body, mut terms, .. } = command(from.used(false), to.overwritten()).after(&turn);
    terms.is_timed = target.is_timed();
    let Some(copied) = target.scheduler().enqueue_unless_held_since(last.number(), &mut body, &mut terms)? else {
        return Ok(None);
    };
    let Command { mut body, mut terms, .. } = Command::new(Action::Nothing, []);
    source.scheduler().enqueue_behind(copied.point(), &mut body, &mut terms)?;
    Ok(Some(Event::new(copied)))
}

/// Copies through pinned memory of each device. Hazards order the steps, so nothing here waits for them.
fn relay(source: &Queue, from: Span<'_>, target: &Queue, to: Span<'_>) -> Result<Event> {
    let block = Request::scratch(to.len.min(RELAY_BYTES), MemoryKind::Pinned);
    let near = source.take_memory(block)?;
    let far = target.take_memory(block)?;
    let mut start = 0;
    loop {
        let piece = to.part(start, RELAY_BYTES);
        let len = piece.len;
        source.submit(command(from.part(start, len).used(false), near.used_part(0, len, true)))?;
        target.submit(command(near.used_part(0, len, false), far.used_part(0, len, true)))?;
        let written = if start == 0 { to.first_overwritten(piece) } else { piece.used(true) };
        let event = target.submit(command(far.used_part(0, len, false), written))?;
        start += len;
        if start == to.len {
            return Ok(event);
        }
    }
}

/// Repeats `pattern` over a span that holds a whole number of them.
pub(super) fn fill(queue: &Queue, to: Span<'_>, pattern: &[u8]) -> Result<Event> {
    to.check_on(queue)?;
    if to.is_pinned() {
        return queue.submit(fill_on_host(to, pattern.to_vec()));
    }
    let bytes = |start: u64, len: u64| -> Vec<u8> {
        pattern.iter().cycle().skip(start as usize % pattern.len()).take(len as usize).copied().collect()
    };

    let head = to.address().wrapping_neg() % 4;
    let words = to.len.saturating_sub(head) / 4 * 4;
    let repeats_in_words = (0..pattern.len()).all(|at| pattern[at] == pattern[(at + 4) % pattern.len()]);
    // Adopted memory may itself start between words, and a back end fills only from aligned offsets.
    if repeats_in_words && words > 0 && to.memory.allocation().address().is_multiple_of(4) {
        let word = u32::from_ne_bytes(std::array::from_fn(|at| pattern[(head as usize + at) % pattern.len()]));
        let mut event = queue.submit(Command::new(Action::Fill(word), [to.first_overwritten(to.part(head, words))]))?;
        for (start, len) in [(0, head), (head + words, to.len - head - words)].into_iter().filter(|edge| edge.1 > 0) {
            event = upload::write_piece(queue, to.part(start, len).used(true), &bytes(start, len))?;
        }
        return Ok(event);
    }

    let mut done = SEED_BYTES.next_multiple_of(pattern.len() as u64).min(to.len);
    let mut event = upload::write_piece(queue, to.first_overwritten(to.part(0, done)), &bytes(0, done))?;
    while done < to.len {
        let rest = to.part(done, done);
        event = queue.submit(command(to.part(0, rest.len).used(false), rest.used(true)))?;
        done += rest.len;
    }
    Ok(event)
}

fn fill_on_host(to: Span<'_>, pattern: Vec<u8>) -> Command<'static> {
    let used = to.used(true);
    let fill = move || {
        // SAFETY: it is on the host, and the command's hazards keep other users out.
        let all = unsafe { &mut *used.host_bytes() };
        all.chunks_exact_mut(pattern.len()).for_each(|element| element.copy_from_slice(&pattern));
        Ok(())
    };
    Command::on_host(HostWork::internal(fill), [to.overwritten()])
}
