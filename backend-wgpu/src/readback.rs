//! Downloads. The device copies to a staging buffer, and whoever sees a later mark end copies on to pinned memory.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use falx_core::Result;
use parking_lot::Mutex;
use wgpu::BufferUsages;

use crate::gpu::Gpu;
use crate::memory::HostMemory;
use crate::stream::Batch;

/// A device keeps this many bytes of staging buffers for its next downloads.
const MOST_SPARE_BYTES: u64 = 64 << 20;
/// Small downloads share one size, and so their buffers.
const SMALLEST: u64 = 4 << 10;

/// The downloads that have been submitted but not delivered. All streams share them, since one may wait for another's.
#[derive(Default)]
pub(crate) struct Readbacks {
    pending: Mutex<Pending>,
    /// Held while delivering. It is apart from the list, so that a long copy never holds up a stream.
    delivering: Mutex<()>,
    spare: Mutex<Vec<wgpu::Buffer>>,
}

#[derive(Default)]
struct Pending {
    oldest_first: VecDeque<Readback>,
    /// How many have left the list.
    taken: u64,
}

pub(crate) struct Readback {
    staging: wgpu::Buffer,
    /// Set by wgpu's callback, which runs inside any thread's `poll` or `submit` and so takes no lock.
    mapped: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
    wanted: Range<usize>,
    target: HostMemory,
    target_offset: u64,
}

impl Batch {
    /// # Safety
    ///
    /// `len` bytes from `target_offset` lie within `target`, and nothing uses them until a later mark completes.
    pub unsafe fn download(
        &mut self,
        source: &wgpu::Buffer,
        offset: u64,
        len: u64,
        target: HostMemory,
        target_offset: u64,
    ) -> Result<()> {
        // wgpu copies whole words.
        let skipped = offset % 4;
        let size = (skipped + len).next_multiple_of(4);
        let staging = self.gpu.readbacks.staging(&self.gpu, size)?;
        let mapped = Arc::new(OnceLock::new());
        let signal = mapped.clone();
        let encoder = self.encoder()?;
        encoder.copy_buffer_to_buffer(source, offset - skipped, &staging, 0, size);
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, ..size, move |result| _ = signal.set(result));
        let wanted = skipped as usize..(skipped + len) as usize;
        self.downloads.push(Readback { staging, mapped, wanted, target, target_offset });
        Ok(())
    }
}

impl Readbacks {
    fn staging(&self, gpu: &Gpu, size: u64) -> Result<wgpu::Buffer> {
        let size = if size <= MOST_SPARE_BYTES { size.max(SMALLEST).next_power_of_two() } else { size };
        let mut spare = self.spare.lock();
        match spare.iter().position(|buffer| buffer.size() == size) {
            Some(found) => Ok(spare.remove(found)),
            None => gpu.buffer(size, BufferUsages::MAP_READ | BufferUsages::COPY_DST),
        }
    }

    /// Takes over downloads that have just been submitted, and says how many there have been in all.
    pub fn append(&self, downloads: &mut Vec<Readback>) -> u64 {
        let mut pending = self.pending.lock();
        pending.oldest_first.extend(downloads.drain(..));
        pending.taken + pending.oldest_first.len() as u64
    }

    /// Delivers as many of the first `count` downloads as have arrived, and says whether none is left.
    pub fn deliver(&self, gpu: &Gpu, count: u64) -> Result<bool> {
        let Some(_delivering) = self.delivering.try_lock() else { return Ok(false) };
        // Another thread may have failed to deliver one since the caller looked.
        gpu.check()?;
        loop {
            let readback = {
                let mut pending = self.pending.lock();
                if pending.taken >= count {
                    return Ok(true);
                }
                match pending.oldest_first[0].mapped.get() {
                    None => return Ok(false),
                    Some(Err(error)) => return Err(gpu.lose(error)),
                    Some(Ok(())) => pending.taken += 1,
                }
                pending.oldest_first.pop_front().expect("it was just looked at")
            };
            readback.deliver().map_err(|error| gpu.lose(error))?;
            self.recycle(gpu, readback.staging)?;
        }
    }

    fn recycle(&self, gpu: &Gpu, staging: wgpu::Buffer) -> Result<()> {
        gpu.call("wgpu cannot unmap a buffer", || staging.unmap()).map_err(|error| gpu.lose(error))?;
        let mut spare = self.spare.lock();
        spare.push(staging);
        while spare.iter().map(wgpu::Buffer::size).sum::<u64>() > MOST_SPARE_BYTES {
            spare.remove(0);
        }
        Ok(())
    }
}

impl Readback {
    fn deliver(&self) -> Result<(), wgpu::MapRangeError> {
        let bytes = self.staging.get_mapped_range(..self.wanted.end.next_multiple_of(4) as u64)?;
        // SAFETY: the promise made to `download`: no later mark has completed yet.
        unsafe { self.target.write(self.target_offset, &bytes[self.wanted.clone()]) };
        Ok(())
    }
}
