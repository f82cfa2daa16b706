//! Buffers, each with an address, in memory from `gpu-allocator`.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use falx_core::backend::{ALIGNMENT, Memory, Region, downcast};
use falx_core::{Error, ErrorKind, Result};
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};

use crate::adapter::VulkanAdapter;
use crate::device::Device;

pub(crate) fn allocator(adapter: &VulkanAdapter, device: &ash::Device) -> Result<Allocator> {
    // Blocks start small, so that a small program starts quickly, and grow, since a driver may allow only 4,096.
    let allocation_sizes = AllocationSizes::new(16 << 20, 4 << 20)
        .with_max_device_memblock_size(256 << 20)
        .with_max_host_memblock_size(64 << 20);
    let description = AllocatorCreateDesc {
        instance: adapter.instance.clone(),
        device: device.clone(),
        physical_device: adapter.handle,
        debug_settings: Default::default(),
        buffer_device_address: true,
        allocation_sizes,
    };
    Allocator::new(&description).map_err(|error| Error::new(ErrorKind::Driver, error.to_string()))
}

pub(crate) struct Buffer {
    pub(crate) handle: vk::Buffer,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
    host: bool,
    allocation: Allocation,
    device: Arc<Device>,
}

impl Buffer {
    /// Anywhere but [`MemoryLocation::GpuOnly`], the buffer is mapped and coherent.
    pub(crate) fn new(device: &Arc<Device>, bytes: u64, location: MemoryLocation) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        device.usable()?;
        let usage = Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        // SAFETY: the size is positive and within the device's limit.
        let handle = unsafe { device.create_buffer(&vk::BufferCreateInfo::default().size(bytes).usage(usage), None) }
            .map_err(|code| device.failed("vkCreateBuffer", code))?;
        let host = location != MemoryLocation::GpuOnly;
        let mut buffer =
            Self { handle, address: 0, bytes, host, allocation: Allocation::default(), device: device.clone() };

        // SAFETY: the buffer was just made.
        let requirements = unsafe { device.get_buffer_memory_requirements(handle) };
        let request = AllocationCreateDesc {
            name: "",
            requirements: requirements.alignment(requirements.alignment.max(ALIGNMENT)),
            location,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        buffer.allocation = device.allocator.lock().allocate(&request).map_err(|error| {
            let full = matches!(error, AllocationError::OutOfMemory | AllocationError::FailedToMap(_));
            let (kind, whose) =
                (if full { ErrorKind::OutOfMemory } else { ErrorKind::Driver }, if host { "host" } else { "device" });
            Error::new(kind, format!("cannot allocate {bytes} bytes of {whose} memory: {error}"))
        })?;

        // SAFETY: the allocation meets the buffer's requirements, and was made for device addresses.
        buffer.address = unsafe {
            device
                .bind_buffer_memory(handle, buffer.allocation.memory(), buffer.allocation.offset())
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
        self.allocation.mapped_slice_mut().expect("only mapped buffers are written by the host")
    }
}

// SAFETY: the buffer stays bound to the same memory, and that stays mapped, until it is dropped.
unsafe impl Memory for Buffer {
    fn host_address(&self) -> Option<NonNull<u8>> {
        self.allocation.mapped_ptr().filter(|_| self.host).map(NonNull::cast)
    }

    fn device_address(&self) -> Option<u64> {
        Some(self.address)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: no work that uses the buffer is in flight.
        unsafe { self.device.destroy_buffer(self.handle, None) };
        // This fails only for an allocation of another allocator.
        let _ = self.device.allocator.lock().free(std::mem::take(&mut self.allocation));
    }
}
