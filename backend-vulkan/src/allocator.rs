//! Memory for buffers, cut from large blocks, since a driver may allow only 4,096 allocations.

use std::ops::Range;
use std::ptr::NonNull;

use ash::prelude::VkResult;
use ash::vk::{self, MemoryPropertyFlags as Flags};
use range_alloc::RangeAllocator;

/// Blocks start small, so that a small program starts quickly, and double this many times.
const DOUBLINGS: usize = 4;

/// Where a buffer lies. Anywhere but on the device, it is mapped and coherent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Device,
    /// For what the host only writes, and the device reads.
    Upload,
    /// For what the host reads too.
    Host,
}

impl Place {
    /// What the memory should be, and what will do otherwise.
    fn preferences(self) -> impl Iterator<Item = Flags> {
        let mapped = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let (best, fallback) = match self {
            Self::Device => (Flags::DEVICE_LOCAL, None),
            Self::Upload => (mapped | Flags::DEVICE_LOCAL, Some(mapped)),
            Self::Host => (mapped | Flags::HOST_CACHED, Some(mapped)),
        };
        std::iter::once(best).chain(fallback)
    }
}

/// A part of a block, which is its owner's until [`Allocator::free`].
pub(crate) struct Allocation {
    pub(crate) memory: vk::DeviceMemory,
    pub(crate) range: Range<u64>,
    /// Its first byte, unless it is on the device.
    pub(crate) mapped: Option<NonNull<u8>>,
    pool: usize,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Allocation {}
// SAFETY: nothing is accessed through a shared reference but the pointer's value.
unsafe impl Sync for Allocation {}

struct Block {
    memory: vk::DeviceMemory,
    mapped: Option<NonNull<u8>>,
    parts: RangeAllocator<u64>,
}

// SAFETY: a mapping belongs to no thread.
unsafe impl Send for Block {}

/// The blocks of one memory type.
struct Pool {
    flags: Flags,
    heap_bytes: u64,
    blocks: Vec<Block>,
}

/// A pool for each memory type. Every method takes the one device that it serves.
pub(crate) struct Allocator(Vec<Pool>);

impl Allocator {
    pub(crate) fn new(memory: &vk::PhysicalDeviceMemoryProperties) -> Self {
        let pool = |kind: &vk::MemoryType| Pool {
            flags: kind.property_flags,
            heap_bytes: memory.memory_heaps[kind.heap_index as usize].size,
            blocks: Vec::new(),
        };
        Self(memory.memory_types_as_slice().iter().map(pool).collect())
    }

    /// Gives nothing if the device has no type of memory for that place.
    pub(crate) fn allocate(
        &mut self,
        device: &ash::Device,
        needs: vk::MemoryRequirements,
        place: Place,
    ) -> VkResult<Option<Allocation>> {
        let mut outcome = Ok(None);
        for wanted in place.preferences() {
            // Vulkan lists the plainest of the types that have these flags first.
            let suits =
                |&index: &usize| needs.memory_type_bits >> index & 1 == 1 && self.0[index].flags.contains(wanted);
            let Some(index) = (0..self.0.len()).find(suits) else { continue };
            outcome = self.0[index].allocate(device, index, needs).map(|(block, range)| {
                let mapped = block.mapped.filter(|_| place != Place::Device);
                // SAFETY: the range lies in the block, all of which is mapped.
                let mapped = mapped.map(|first| unsafe { first.add(range.start as usize) });
                Some(Allocation { memory: block.memory, range, mapped, pool: index })
            });
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// # Safety
    ///
    /// The allocation is this allocator's, and nothing uses it any more.
    pub(crate) unsafe fn free(&mut self, device: &ash::Device, allocation: Allocation) {
        let pool = &mut self.0[allocation.pool];
        let Some(at) = pool.blocks.iter().position(|block| block.memory == allocation.memory) else { return };
        pool.blocks[at].parts.free_range(allocation.range);

        // One small block stays, so that a buffer that comes and goes does not call the driver each time.
        let parts = &pool.blocks[at].parts;
        let stays = pool.blocks.len() == 1 && parts.initial_range().end <= pool.smallest_block();
        if parts.is_empty() && !stays {
            // SAFETY: no part of the block is in use.
            unsafe { device.free_memory(pool.blocks.remove(at).memory, None) };
        }
    }

    /// # Safety
    ///
    /// Every allocation has been freed.
    pub(crate) unsafe fn clear(&mut self, device: &ash::Device) {
        for block in self.0.iter_mut().flat_map(|pool| pool.blocks.drain(..)) {
            // SAFETY: no part of the block is in use.
            unsafe { device.free_memory(block.memory, None) };
        }
    }
}

impl Pool {
    fn smallest_block(&self) -> u64 {
        if self.flags.contains(Flags::HOST_VISIBLE) { 4 << 20 } else { 16 << 20 }
    }

    fn allocate(
        &mut self,
        device: &ash::Device,
        memory_type: usize,
        needs: vk::MemoryRequirements,
    ) -> VkResult<(&Block, Range<u64>)> {
        let cut = |block: &mut Block| block.parts.allocate_range_aligned(needs.size, needs.alignment).ok();
        if let Some((at, range)) = self.blocks.iter_mut().enumerate().find_map(|(at, block)| Some((at, cut(block)?))) {
            return Ok((&self.blocks[at], range));
        }

        // What is larger than a block gets one of its own size, and so does anything when memory is short.
        let usual = self.smallest_block() << self.blocks.len().min(DOUBLINGS);
        let roomy = (needs.size < usual).then(|| self.new_block(device, memory_type, usual).ok()).flatten();
        let mut block = roomy.map_or_else(|| self.new_block(device, memory_type, needs.size), Ok)?;
        let range = cut(&mut block).expect("an empty block that is large enough has room at its start");
        Ok((self.blocks.push_mut(block), range))
    }

    fn new_block(&self, device: &ash::Device, memory_type: usize, bytes: u64) -> VkResult<Block> {
        if bytes > self.heap_bytes {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        let mut addressable = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let request = vk::MemoryAllocateInfo::default()
            .allocation_size(bytes)
            .memory_type_index(memory_type as u32)
            .push_next(&mut addressable);
        // SAFETY: the type is the device's, the size fits its heap, and device addresses are enabled.
        let memory = unsafe { device.allocate_memory(&request, None) }?;

        let mut mapped = None;
        if self.flags.contains(Flags::HOST_VISIBLE) {
            // SAFETY: the memory is new, and the host can see it.
            let first = unsafe { device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty()) };
            // SAFETY: nothing else has heard of the memory.
            mapped = NonNull::new(first.inspect_err(|_| unsafe { device.free_memory(memory, None) })?.cast());
        }
        Ok(Block { memory, mapped, parts: RangeAllocator::new(0..bytes) })
    }
}
