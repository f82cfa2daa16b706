//! The host's elements that a download fills. Whatever bytes a device gives, they are valid afterwards.

use std::alloc::Layout;
use std::ops::Deref;

use falx_lang::Storable;

use crate::__lang::Repair;
use crate::{Error, ErrorKind, Result};

/// The bytes of some elements, which can be read, or overwritten as a whole.
pub struct HostBytes<'a> {
    bytes: &'a mut [u8],
    repair: Option<Repair>,
}

impl<'a> HostBytes<'a> {
    #[inline]
    pub(crate) fn of<T: Storable>(elements: &'a mut [T]) -> Self {
        // SAFETY: a `Storable` has no padding, and only `copy_from` writes these bytes, which leaves them valid.
        let bytes = unsafe { std::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) };
        Self { bytes, repair: T::REPAIR }
    }

    pub(crate) fn reborrow(&mut self) -> HostBytes<'_> {
        HostBytes { bytes: self.bytes, repair: self.repair }
    }

    /// Parts of `size` bytes. That is a power of two and large, and so a whole number of any elements that need repair.
    pub(super) fn chunks(self, size: usize) -> impl ExactSizeIterator<Item = Self> + Send {
        self.bytes.chunks_mut(size).map(move |bytes| Self { bytes, repair: self.repair })
    }

    pub(crate) fn copy_from(&mut self, bytes: &[u8]) {
        self.bytes.copy_from_slice(bytes);
        if let Some(repair) = self.repair {
            repair(self.bytes);
        }
    }
}

impl Deref for HostBytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.bytes
    }
}

/// What zeros stand for, in pages that are untouched if it is `Pod`, so that the threads that fill them also share the
/// page faults.
pub(super) fn zeroed_vec<T: Storable>(len: usize) -> Result<Vec<T>> {
    let no_room = |bytes: usize| {
        Error::new(ErrorKind::OutOfMemory, format!("the host has no room for {bytes} bytes; download it in parts"))
    };
    let layout = Layout::array::<T>(len).map_err(|_| no_room(usize::MAX))?;
    if layout.size() == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the size is not zero.
    let start = unsafe { std::alloc::alloc_zeroed(layout) };
    if start.is_null() {
        return Err(no_room(layout.size()));
    }
    // SAFETY: the allocation is this long, filled, and known to nobody else.
    let bytes = unsafe { std::slice::from_raw_parts_mut(start, layout.size()) };
    prefer_huge_pages(bytes);
    if let Some(repair) = T::REPAIR {
        repair(bytes);
    }
    // SAFETY: the global allocator made it for `len` elements, which are now valid.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), len, len) })
}

/// Faulting a new allocation in, 4 KiB at a time, would take longer than the transfer.
fn prefer_huge_pages(memory: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let len = memory.len().saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if len > super::staging::CHUNK {
        // SAFETY: the range lies in `memory`, and this advice changes no contents. If it is refused, no harm is done.
        unsafe { libc::madvise(memory[skipped..].as_mut_ptr().cast(), len, libc::MADV_HUGEPAGE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = len;
}
