//! The ways in which a queue makes a buffer.

use std::marker::PhantomData;

use falx_lang::Storable;
use falx_memory::{MemInfoExt, Readiness, Request};

use super::Buffer;
use crate::__lang::bytes_of;
use crate::backend::MemoryKind;
use crate::blocking::Blocking;
use crate::queue::{Action, Command};
use crate::{Error, ErrorKind, Feature, MemInfo, Queue, Result};

impl Queue {
    /// A buffer that holds a copy of `host`, which may be changed or dropped as soon as this returns.
    pub fn upload<T: Storable>(&self, host: &[T]) -> Result<Buffer<T>> {
        self.upload_as("an upload", host)
    }

    /// The same, for a call that messages name as `what`.
    pub(crate) fn upload_as<T: Storable>(&self, what: &str, host: &[T]) -> Result<Buffer<T>> {
        let blocking = Blocking::begin(what)?;
        let buffer = self.allocate_to_set(host.len())?;
        super::upload::write(blocking, buffer.span(), bytes_of(host))?;
        Ok(buffer)
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: Storable>(&self, len: usize) -> Result<Buffer<T>> {
        if len == 0 {
            return self.allocate(0);
        }
        let buffer = self.allocate_to_set(len)?;
        // A block is longer than was asked for, so whole words cover it with no ragged end.
        let words = buffer.memory.used_part(0, buffer.span().len.next_multiple_of(4), true);
        self.submit(Command::new(Action::Fill(0), [words.overwriting()]))?;
        Ok(buffer)
    }

    /// A buffer of `len` copies of `value`.
    pub fn filled<T: Storable>(&self, value: T, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.allocate_to_set(len)?;
        buffer.fill(value)?;
        Ok(buffer)
    }

    /// A buffer that the caller is about to write on this queue, behind whatever is held there.
    fn allocate_to_set<T: Storable>(&self, len: usize) -> Result<Buffer<T>> {
        self.new_buffer(len, MemoryKind::Device, 1, Readiness::Submitted)
    }

    /// A buffer of `len` unspecified values, for a kernel to fill. It usually costs no call of the driver.
    #[inline]
    pub fn allocate<T: Storable>(&self, len: usize) -> Result<Buffer<T>> {
        self.new_buffer(len, MemoryKind::Device, 1, Readiness::Issued)
    }

    /// As [`allocate`](Self::allocate), at an address that is a multiple of `align`, a power of two.
    /// Every buffer is aligned to 256 bytes anyway.
    pub fn allocate_aligned<T: Storable>(&self, len: usize, align: usize) -> Result<Buffer<T>> {
        if !align.is_power_of_two() {
            return Err(Error::new(ErrorKind::InvalidArgument, format!("an alignment of {align} is no power of two")));
        }
        self.new_buffer(len, MemoryKind::Device, align as u64, Readiness::Issued)
    }

    /// `len` zeros in page-locked host memory, which copies to and from the device at full speed and overlaps with
    /// kernels. The host reaches it through [`host_write`](Buffer::host_write); kernels cannot.
    pub fn pinned<T: Storable>(&self, len: usize) -> Result<Buffer<T>> {
        self.new_buffer(len, MemoryKind::Pinned, 1, Readiness::Idle)
    }

    /// As [`pinned`](Self::pinned), but kernels can also use it in place. Needs [`Feature::MappedMemory`].
    pub fn mapped<T: Storable>(&self, len: usize) -> Result<Buffer<T>> {
        self.device().require(Feature::MappedMemory, "a mapped buffer")?;
        self.new_buffer(len, MemoryKind::Mapped, 1, Readiness::Idle)
    }

    /// A buffer over `len` elements of device memory that other code allocated. Needs [`Feature::ForeignMemory`].
    ///
    /// `finalizer` is run as a [destructor](MemInfo::on_release). If this fails it is dropped unrun, and the memory
    /// is still the caller's.
    ///
    /// # Safety
    ///
    /// `address` is the start of that much of this device's memory. Until the finalizer runs it stays valid, and
    /// other code uses it only in an order with falx's work that the caller has arranged.
    pub unsafe fn adopt<T: Storable>(
        &self,
        address: u64,
        len: usize,
        finalizer: impl FnOnce() + Send + 'static,
    ) -> Result<Buffer<T>> {
        self.open_device().check()?;
        self.device().require(Feature::ForeignMemory, "adopting memory")?;
        let bytes = size_of_array::<T>(len)?;
        let align = align_of::<T>() as u64;
        if address == 0 || !address.is_multiple_of(align) || address.checked_add(bytes).is_none() {
            let name = std::any::type_name::<T>();
            let message =
                format!("{address:#x} cannot be the address of {len} `{name}`s, which are aligned to {align}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        // SAFETY: the caller's promise.
        let memory = unsafe { self.open_device().pool.adopt(address, bytes, Box::new(finalizer))? };
        Ok(self.own(memory, len, align))
    }

    #[inline]
    pub(super) fn new_buffer<T: Storable>(
        &self,
        len: usize,
        kind: MemoryKind,
        align: u64,
        readiness: Readiness,
    ) -> Result<Buffer<T>> {
        let bytes = size_of_array::<T>(len)?;
        let align = align.max(align_of::<T>() as u64);
        let on_host = kind != MemoryKind::Device;
        let readiness = if on_host { Readiness::Idle } else { readiness };
        let memory =
            self.take_memory(Request { bytes, kind, align, readiness, is_counted: true, is_optional: false })?;
        if on_host {
            // SAFETY: the memory is on the host, this long, idle, and known to nobody else.
            unsafe { memory.host_bytes().write_bytes(0, memory.size()) };
        }
        Ok(self.own(memory, len, align))
    }

    fn own<T>(&self, memory: MemInfo, len: usize, align: u64) -> Buffer<T> {
        Buffer { memory, home: self.clone(), len, align, element: PhantomData }
    }
}

#[inline]
fn size_of_array<T>(len: usize) -> Result<u64> {
    const { assert!(size_of::<T>() > 0, "a buffer's elements cannot have a size of zero") };
    len.checked_mul(size_of::<T>()).map(|bytes| bytes as u64).ok_or_else(|| {
        let message = format!("cannot allocate {len} elements of {} bytes: the size overflows", size_of::<T>());
        Error::new(ErrorKind::OutOfMemory, message)
    })
}
