//! A borrowed run of bytes in an allocation: what buffers and views of every element type come down to.

use falx_memory::{MemInfoExt, Use};

use crate::backend::MemoryKind;
use crate::{Error, ErrorKind, MemInfo, Queue, Result};

/// Public only so that sealed traits can name it.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub(crate) memory: &'a MemInfo,
    /// The queue that work on it goes to by default.
    pub(crate) home: &'a Queue,
    /// From the start of `memory`.
    pub(crate) offset: u64,
    pub(crate) len: u64,
}

impl<'a> Span<'a> {
    #[inline]
    pub(crate) fn whole(memory: &'a MemInfo, home: &'a Queue) -> Self {
        Self { memory, home, offset: 0, len: memory.size() as u64 }
    }

    /// Up to `len` bytes from `start`.
    pub(crate) fn part(self, start: u64, len: u64) -> Self {
        assert!(start <= self.len);
        Self { offset: self.offset + start, len: len.min(self.len - start), ..self }
    }

    #[inline]
    pub(crate) fn used(self, write: bool) -> Use {
        self.memory.used_part(self.offset, self.len, write)
    }

    /// A use that sets all of it, and that so clears its buffer's failures if it is the whole of that.
    pub(crate) fn overwritten(self) -> Use {
        self.first_overwritten(self)
    }

    /// As [`overwritten`](Self::overwritten), where that takes several commands and the first writes only `piece`.
    pub(crate) fn first_overwritten(self, piece: Self) -> Use {
        if self.len == self.memory.size() as u64 { piece.used(true).overwriting() } else { piece.used(true) }
    }

    /// Reports the failures that have reached it so far.
    pub(crate) fn report_failures(self) -> Result<()> {
        self.used(false).report()
    }

    /// What its alignment is judged by.
    #[inline]
    pub(crate) fn address(self) -> u64 {
        self.memory.address() + self.offset
    }

    #[inline]
    pub(crate) fn overlaps(self, other: Span<'_>) -> bool {
        let start = self.address();
        let other_start = other.address();
        // An address may be a mere offset, except in adopted memory. The same bytes of that can be adopted twice.
        let are_adopted = || [self, other].iter().all(|span| span.memory.allocation().is_adopted());
        start.max(other_start) < (start + self.len).min(other_start + other.len)
            && (self.memory == other.memory || are_adopted())
    }

    #[inline]
    pub(crate) fn is_pinned(self) -> bool {
        self.memory.kind() == MemoryKind::Pinned
    }

    /// How many `U`s it holds, if it is aligned for them and holds a whole number.
    pub(crate) fn len_as<U>(self) -> Result<usize> {
        let name = std::any::type_name::<U>();
        let size = size_of::<U>() as u64;
        let align = align_of::<U>() as u64;
        let problem = if size == 0 || !self.len.is_multiple_of(size) {
            format!("{} bytes are no whole number of `{name}`s, which have {size} each", self.len)
        } else if !self.address().is_multiple_of(align) {
            format!("memory that starts at byte {} is not aligned to the {align} bytes of `{name}`", self.offset)
        } else {
            return Ok((self.len / size) as usize);
        };
        Err(Error::new(ErrorKind::InvalidArgument, format!("{problem}; slice it so that it is")))
    }

    /// Fails unless it is on the device of `queue`.
    #[inline]
    pub(crate) fn check_on(self, queue: &Queue) -> Result<()> {
        if self.home.device() == queue.device() { Ok(()) } else { Err(mismatch(self.home, queue)) }
    }
}

#[cold]
fn mismatch(home: &Queue, queue: &Queue) -> Error {
    let there = home.device().describe();
    let here = queue.device().describe();
    let message = format!("a buffer on {there} is used by work on {here}; copy it over first, with `copy_from`");
    Error::new(ErrorKind::DeviceMismatch, message)
}
