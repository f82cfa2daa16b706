//! Copies and fills of buffers, cut into the few simple operations that a back end has.
//!
//! Where that takes several commands, a last one that uses all the bytes serves for all: a failure follows the data.

use falx_lang::Storable;
use falx_memory::{MemInfoExt, Request, Use};
use falx_scheduler::{HostWork, Point};

use super::{AsElements, AsElementsMut, Span, strided, upload};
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
    pub fn copy<T: Storable>(&self, from: &impl AsElements<T>, to: &mut impl AsElementsMut<T>) -> Result<Event> {
        strided::copy(self, from.layout(), to.layout())
    }

    /// As [`fill`](crate::Buffer::fill), but on this queue.
    pub fn fill<T: Storable>(&self, to: &mut impl AsElementsMut<T>, value: T) -> Result<Event> {
        strided::fill(self, to.layout(), bytes_of(&[value]))
    }
}

/// Copies between any two spans of one length.
pub(super) fn spans(queue: &Queue, from: Span<'_>, to: Span<'_>) -> Result<Event> {
    let _span = tracing::debug_span!("copy", bytes = to.len, device = %queue.device()).entered();
    if from.overlaps(to) {
        return Err(overlap());
    }
    if from.home.device() != to.home.device() {
        return between_devices(queue, from, to);
    }
    to.check_on(queue)?;
    queue.submit(command(from.used(false), to.overwritten()))
}

pub(super) fn overlap() -> Error {
    Error::new(ErrorKind::InvalidArgument, "the two sides of a copy overlap; copy through another buffer")
}

/// The queues on the two sides of a copy between devices. One is `queue`, and the other is its buffer's own.
pub(super) fn sides<'a>(queue: &'a Queue, from: Span<'a>, to: Span<'a>) -> Result<[&'a Queue; 2]> {
    recorder::refuse("a copy between devices")?;
    let [source, target] = if from.home.device() == queue.device() { [queue, to.home] } else { [from.home, queue] };
    to.check_on(target)?;
    Ok([source, target])
}

/// The event for all the commands that have written the pieces of `to`.
pub(super) fn conclude(queue: &Queue, to: Span<'_>) -> Result<Event> {
    queue.submit(Command::new(Action::Nothing, [to.used(true)]))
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

/// Copies after the earlier work of a queue on each side.
fn between_devices(queue: &Queue, from: Span<'_>, to: Span<'_>) -> Result<Event> {
    let [source, target] = sides(queue, from, to)?;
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
            return if len == to.len { Ok(event) } else { conclude(target, to) };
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
        let event = queue.submit(Command::new(Action::Fill(word), [to.first_overwritten(to.part(head, words))]))?;
        for (start, len) in [(0, head), (head + words, to.len - head - words)].into_iter().filter(|edge| edge.1 > 0) {
            upload::write_piece(queue, to.part(start, len).used(true), &bytes(start, len))?;
        }
        return if words == to.len { Ok(event) } else { conclude(queue, to) };
    }

    let mut done = SEED_BYTES.next_multiple_of(pattern.len() as u64).min(to.len);
    let seeded = upload::write_piece(queue, to.first_overwritten(to.part(0, done)), &bytes(0, done))?;
    if done == to.len {
        return Ok(seeded);
    }
    while done < to.len {
        let rest = to.part(done, done);
        queue.submit(command(to.part(0, rest.len).used(false), rest.used(true)))?;
        done += rest.len;
    }
    conclude(queue, to)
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
