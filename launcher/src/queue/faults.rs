//! A queue's fault table, in which each launch in flight has a slot to record a panic.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use falx_ir as ir;
use falx_memory::{MemInfoExt, Request};
use falx_scheduler::sync::{Mutex, Rank};
use falx_scheduler::{Attachment, Ending, WINDOW};

use super::Attached;
use crate::backend::{MemoryKind, Region, Stream};
use crate::launch::Compiled;
use crate::{Device, Fault, Feature, MemInfo, Result};

pub(crate) const CLAIM_BYTES: u64 = 4;
pub(crate) const RECORD_BYTES: u64 = 4 * ir::Prepared::FAULT_WORDS as u64;

/// Where one launch records its fault.
#[derive(Clone, Copy)]
pub(crate) struct FaultSlot<'a> {
    pub claims: Region<'a>,
    pub records: Region<'a>,
    pub index: u32,
}

/// A queue's table, once it needs one.
pub(super) struct Faults {
    table: OnceLock<FaultTable>,
    /// Also keeps the device, and so its pool, from being closed by the thread that retires its last command.
    device: Device,
}

pub(super) struct FaultTable {
    claims: MemInfo,
    records: MemInfo,
    /// The host's copy of the records, where they cannot be in mapped memory.
    mirror: Option<MemInfo>,
    /// The first and last launches whose records have yet to be copied there, or zeros. Used with the queue locked.
    unfetched: [AtomicU64; 2],
    /// Runs of slots, as (first, count), that must be zeroed before the next launch.
    dirty: Mutex<Vec<(u64, u64)>>,
    any_dirty: AtomicBool,
}

impl Faults {
    pub fn new(device: Device) -> Self {
        Self { table: OnceLock::new(), device }
    }

    /// Makes the table, unless there is one.
    pub fn prepare(&self, allocate: impl Fn(Request) -> Result<MemInfo>) -> Result<()> {
        if self.table.get().is_some() {
            return Ok(());
        }
        let allocate = |bytes, kind| allocate(Request::internal(WINDOW * bytes, kind));
        let mapped = self.device.has(Feature::MappedMemory);
        let table = FaultTable {
            claims: allocate(CLAIM_BYTES, MemoryKind::Device)?,
            records: allocate(RECORD_BYTES, if mapped { MemoryKind::Mapped } else { MemoryKind::Device })?,
            mirror: (!mapped).then(|| allocate(RECORD_BYTES, MemoryKind::Pinned)).transpose()?,
            unfetched: Default::default(),
            dirty: Mutex::new(Rank::first("a fault table"), vec![(0, WINDOW)]),
            any_dirty: AtomicBool::new(true),
        };
        let host = table.on_host();
        // SAFETY: the memory is on the host, this long, idle, and known to nobody else.
        unsafe { host.host_bytes().write_bytes(0, host.size()) };
        self.table.get_or_init(|| table);
        Ok(())
    }

    /// The table of the queue that has `attachment`, and that has been given a kernel that can fault.
    #[inline]
    pub fn table(attachment: &dyn Attachment) -> &FaultTable {
        Attached::of(attachment).faults.table.get().expect("a queue is prepared for the faults of its kernels")
    }

    /// Brings the host's copy of the table up to date.
    ///
    /// # Safety
    ///
    /// `stream` is that of its queue, and a mark comes next.
    #[inline]
    pub unsafe fn fetch(&self, stream: &mut dyn Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.table.get().map_or(Ok(()), |table| unsafe { table.fetch(stream) })
    }
}

impl FaultTable {
    /// The records, where the host reads them.
    #[inline]
    fn on_host(&self) -> &MemInfo {
        self.mirror.as_ref().unwrap_or(&self.records)
    }

    /// The zeroed slot of launch `number`. The window keeps its last user from being in flight.
    ///
    /// # Safety
    ///
    /// `stream` is that of this table's queue, which is issuing that launch.
    #[inline]
    pub unsafe fn claim(&self, stream: &mut dyn Stream, number: u64) -> Result<FaultSlot<'_>> {
        if self.any_dirty.load(Acquire) {
            // SAFETY: the caller's promise.
            unsafe { self.clean(stream)? };
        }
        if self.mirror.is_some() {
            let [first, last] = &self.unfetched;
            if first.load(Relaxed) == 0 {
                first.store(number, Relaxed);
            }
            last.store(number, Relaxed);
        }
        Ok(FaultSlot { claims: self.claims.region(), records: self.records.region(), index: (number % WINDOW) as u32 })
    }

    /// # Safety
    ///
    /// `stream` is that of this table's queue.
    #[cold]
    unsafe fn clean(&self, stream: &mut dyn Stream) -> Result<()> {
        let mut dirty = self.dirty.lock();
        while let Some(&(first, count)) = dirty.last() {
            // SAFETY: the slots are in the table, which outlives the queue's work, and no launch is using them.
            unsafe {
                stream.fill(slots(&self.claims, CLAIM_BYTES, first, count), 0)?;
                if self.mirror.is_some() {
                    stream.fill(slots(&self.records, RECORD_BYTES, first, count), 0)?;
                }
            }
            dirty.pop();
        }
        self.any_dirty.store(false, Relaxed);
        Ok(())
    }

    /// Brings the host's copy up to date.
    ///
    /// # Safety
    ///
    /// `stream` is that of this table's queue, and a mark comes next.
    #[inline]
    unsafe fn fetch(&self, stream: &mut dyn Stream) -> Result<()> {
        let Some(mirror) = &self.mirror else { return Ok(()) };
        let [first, last] = self.unfetched.each_ref().map(|number| number.swap(0, Relaxed));
        if first == 0 {
            return Ok(());
        }
        let start = first % WINDOW;
        let count = last - first + 1;
        let before_wrap = count.min(WINDOW - start);
        for (first, count) in [(start, before_wrap), (0, count - before_wrap)].into_iter().filter(|run| run.1 > 0) {
            let [from, to] = [&self.records, mirror].map(|table| slots(table, RECORD_BYTES, first, count));
            // SAFETY: the slots are in both tables, and the host reads them only after the coming mark.
            unsafe { stream.copy(from, to)? };
        }
        Ok(())
    }

    /// The fault of a launch that the device has finished. The slot of an incomplete one is suspect.
    #[inline]
    pub fn take(&self, number: u64, kernel: &Compiled, ending: Ending) -> Option<Fault> {
        let slot = number % WINDOW;
        let table = self.on_host();
        // SAFETY: the slot is in the table and aligned. The device is done with it until this number is published.
        let record = unsafe { &mut *table.host_bytes().cast::<[u32; ir::Prepared::FAULT_WORDS]>().add(slot as usize) };
        if record[0] == 0 && ending == Ending::Ran {
            return None;
        }
        let fault = kernel.fault(record);
        record.fill(0);
        let mut dirty = self.dirty.lock();
        dirty.push((slot, 1));
        self.any_dirty.store(true, Release);
        fault
    }
}

fn slots(table: &MemInfo, slot_bytes: u64, first: u64, count: u64) -> Region<'_> {
    let whole = table.region();
    Region { offset: whole.offset + first * slot_bytes, len: count * slot_bytes, ..whole }
}
