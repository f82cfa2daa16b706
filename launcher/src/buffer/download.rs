//! Copying a device's memory to ordinary host memory, which is where a failure that has followed the data comes out.

use std::collections::VecDeque;
use std::sync::Arc;

use falx_lang::Storable;
use falx_memory::MemInfoExt;
use falx_scheduler::threads::Pool;
use futures::future::{Either, select};

use super::host::{HostBytes, zeroed_vec};
use super::staging::{CHUNK, block, in_parallel};
use super::{Span, View, copy};
use crate::blocking::Blocking;
use crate::queue::{Action, Command};
use crate::{Event, MemInfo, Queue, Result};

/// Copies a span to `host`, which has the same length, once the work that writes it has ended.
pub(crate) fn read(from: Span<'_>, mut host: HostBytes<'_>) -> Result<()> {
    let _span = tracing::debug_span!("copy", bytes = from.len, to = "host", device = %from.home.device()).entered();
    let blocking = Blocking::begin("a download")?;
    let queue = blocking.finish(choose_queue(blocking, from))?;
    let wait = |event: &Event| {
        blocking.wait(event.submission()?.point(), None)?;
        report(event, from)
    };
    if host.len() <= CHUNK {
        let staging = queue.take_memory(block(host.len()))?;
        wait(&queue.submit(fetch(from, &staging))?)?;
        unstage(&staging, &mut host);
        return Ok(());
    }
    // First, so that a failure leaves `host` untouched.
    wait(&queue.submit(Command::new(Action::Nothing, [from.used(false)]))?)?;
    in_parallel(host.chunks(CHUNK), |next| {
        let mut in_flight = VecDeque::<(MemInfo, Event, HostBytes<'_>)>::new();
        let mut spare = None;
        loop {
            while in_flight.len() < 2
                && let Some((start, chunk)) = next()
            {
                let staging = spare.take().map_or_else(|| queue.take_memory(block(CHUNK)), Ok)?;
                let event = queue.submit(fetch(from.part(start, CHUNK as u64), &staging))?;
                in_flight.push_back((staging, event, chunk));
            }
            let Some((staging, event, mut chunk)) = in_flight.pop_front() else { return Ok(()) };
            wait(&event)?;
            unstage(&staging, &mut chunk);
            spare = Some(staging);
        }
    })
}

pub(super) fn to_vec<T: Storable>(from: View<'_, T>) -> Result<Vec<T>> {
    let mut host = zeroed_vec(from.len())?;
    read(from.span(), HostBytes::of(&mut host))?;
    Ok(host)
}

pub(super) async fn to_vec_async<T: Storable>(from: View<'_, T>) -> Result<Vec<T>> {
    let blocking = Blocking::begin("a download")?;
    let span = from.span();
    let len = from.len();
    let queue = choose_queue(blocking, span).await?;
    let run = async |mut command| {
        let event = queue.enqueue(&mut command)?;
        blocking.completion(event.submission()?.point()).await?;
        report(&event, span)
    };
    if span.len <= CHUNK as u64 {
        let staging = queue.take_memory_async(block(span.len as usize)).await?;
        run(fetch(span, &staging)).await?;
        let mut host = zeroed_vec(len)?;
        unstage(&staging, &mut HostBytes::of(&mut host));
        return Ok(host);
    }
    // Here and not on the worker, so that a future which is dropped uses no report up.
    run(Command::new(Action::Nothing, [span.used(false)])).await?;
    let memory = span.memory.clone();
    let home = queue.clone();
    let Span { offset, len: bytes, .. } = span;
    let job = move || to_vec(View::<T>::new(Span { memory: &memory, home: &home, offset, len: bytes }, len)).map(Plain);
    Pool::Tasks.run(job).await.map(|host| host.0)
}

/// A `Vec` of plain data that crosses threads as bytes, whatever its element type.
struct Plain<T>(Vec<T>);

// SAFETY: `Storable` promises that `T` is only bytes, so any thread could make the same values from a copy of them.
unsafe impl<T: Storable> Send for Plain<T> {}

/// The queue to download on: the buffer's own, unless that would mean waiting for a running host task for no reason.
///
/// The task may itself be waiting for this download, through threads that falx knows nothing of.
pub(super) async fn choose_queue(blocking: Blocking, from: Span<'_>) -> Result<&Queue> {
    let allocation = from.memory.allocation();
    if let Some((task, guard_dropped)) = allocation.guarding_task()
        && let Either::Left((ended, _)) = select(blocking.completion(&task), guard_dropped).await
    {
        ended?;
    }
    let home = from.home.scheduler();
    while home.can_be_overtaken() {
        match from.used(false).held_writer() {
            None => return from.home.bypass(),
            Some(writer) if Arc::ptr_eq(writer.queue(), home) => break,
            // Not on the bypass, where other downloads would be held behind this one.
            Some(writer) => blocking.completion(&writer).await?,
        }
    }
    Ok(from.home)
}

pub(crate) fn fetch(from: Span<'_>, staging: &MemInfo) -> Command<'static> {
    copy::command(from.used(false), staging.used_part(0, from.len, true).overwriting())
}

/// Reports the failure of a complete command that has read `from`, or else those that it found there.
fn report(event: &Event, from: Span<'_>) -> Result<()> {
    from.memory.allocation().report_only(&event.submission()?.inherited()?)
}

/// Fills `host` from a block whose copy has completed, and that nobody else has.
pub(crate) fn unstage(staging: &MemInfo, host: &mut HostBytes<'_>) {
    assert!(host.len() <= staging.size());
    // SAFETY: the block is on the host, long enough, and not in use.
    host.copy_from(unsafe { std::slice::from_raw_parts(staging.host_bytes(), host.len()) });
}
