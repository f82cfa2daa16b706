//! Buffers, each with an address.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use falx_core::backend::{ALIGNMENT, Memory, Region, downcast};
use falx_core::{Error, ErrorKind, Result};

use crate::allocator::{Allocation, Place};
use crate::device::Device;

pub(crate) struct Buffer {
    pub(crate) handle: vk::Buffer,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
    allocation: Option<Allocation>,
    device: Arc<Device>,
}

impl Buffer {
    pub(crate) fn new(device: &Arc<Device>, bytes: u64, place: Place) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        device.usable()?;
        let usage = Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        // SAFETY: the size is positive and within the device's limit.
        let handle = unsafe { device.create_buffer(&vk::BufferCreateInfo::default().size(bytes).usage(usage), None) }
            .map_err(|code| device.failed("vkCreateBuffer", code))?;
        let mut buffer = Self { handle, address: 0, bytes, allocation: None, device: device.clone() };

        // SAFETY: the buffer was just made.
        let needs = unsafe { device.get_buffer_memory_requirements(handle) };
        let allocation =
            device.allocator.lock().allocate(device, needs.alignment(needs.alignment.max(ALIGNMENT)), place);
        let whose = if place == Place::Device { "device" } else { "host" };
        let allocation = allocation
            .map_err(|code| device.failed("vkAllocateMemory", code))
            .and_then(|found| {
                found.ok_or_else(|| Error::new(ErrorKind::Driver, "the driver has no such type of memory"))
            })
            .map_err(|error| error.context(format_args!("cannot allocate {bytes} bytes of {whose} memory")))?;
        let allocation = buffer.allocation.insert(allocation);

        // SAFETY: the allocation meets the buffer's requirements, and was made for device addresses.
        buffer.address = unsafe {
            device
                .bind_buffer_memory(handle, allocation.memory, allocation.range.start)
                .map_err(|code| device.failed("vkBindBufferMemory", code))?;
            device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(handle))
        };
        // Drivers hand out whole pages, but Vulkan promises less.
        let mapped = buffer.host_address().map_or(0, |pointer| pointer.addr().get() as u64);
        if !(buffer.address | mapped).is_multiple_of(ALIGNMENT) {
            return Err(Error::new(
                ErrorKind::Driver,
                format!("the driver's memory is not aligned to {ALIGNMENT} bytes"),
            ));
        }
        Ok(buffer)
    }

    /// The buffer that a region lies in.
    pub(crate) fn of(region: Region<'_>) -> &Self {
        downcast(region.memory)
    }

    /// The bytes of a mapped buffer.
    ///
    /// # Safety
    ///
    /// The device does not access those that the caller touches.
    pub(crate) unsafe fn contents(&mut self) -> &mut [u8] {
        let first = self.host_address().expect("only mapped buffers are written by the host");
        // SAFETY: this many bytes are mapped, for this buffer alone, and the caller vouches for the device.
        unsafe { std::slice::from_raw_parts_mut(first.as_ptr(), self.bytes as usize) }
    }
}

// SAFETY: the buffer stays bound to the same memory, and that stays mapped, until it is dropped.
unsafe impl Memory for Buffer {
    fn host_address(&self) -> Option<NonNull<u8>> {
        self.allocation.as_ref()?.mapped
    }

    fn device_address(&self) -> Option<u64> {
        Some(self.address)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: no work that uses the buffer is in flight.
        unsafe { self.device.destroy_buffer(self.handle, None) };
        if let Some(allocation) = self.allocation.take() {
            // SAFETY: it came from this allocator, and its one buffer is gone.
            unsafe { self.device.allocator.lock().free(&self.device, allocation) };
        }
    }
}
