//! The processor as a device.

use std::sync::Arc;

use falx_core::backend::{Adapter, Backend, Context, Memory, MemoryKind, Program, Stream, ir};
use falx_core::{DeviceInfo, DeviceKind, Feature, Result};

use crate::memory::HostMemory;
use crate::stream::CpuStream;
use crate::{MAX_GROUP_ITEMS, SUBGROUP_SIZE, compile, host};

pub(crate) struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn adapters(&self) -> Result<Vec<Result<Box<dyn Adapter>>>> {
        compile::isa::host()?;
        Ok(vec![Ok(Box::new(Processor { info: facts() }))])
    }
}

fn facts() -> DeviceInfo {
    let (name, vendor) = host::processor();
    let mut info = DeviceInfo::new(name, DeviceKind::Cpu);
    info.vendor = vendor;
    info.driver = format!("Cranelift {}", cranelift_codegen::VERSION);
    info.memory = host::memory().unwrap_or(0);
    info.compute_units = host::cores() as u32;
    info.subgroup_size = Some(SUBGROUP_SIZE);
    info.limits.group_items = MAX_GROUP_ITEMS;
    info.limits.group_size = [MAX_GROUP_ITEMS; 3];
    // The number of groups in a dispatch then fits an `i64`.
    info.limits.group_count = [i32::MAX as u32, 65_535, 65_535];
    info.limits.local_memory = 256 << 10;
    info.limits.allocation = host::memory().unwrap_or(1 << 46);
    info.limits.parameter_bytes = 1 << 20;
    info.features = [
        Feature::F64,
        Feature::Atomic64,
        Feature::LocalAtomic64,
        Feature::AtomicF32,
        Feature::AtomicF64,
        Feature::Fences,
        Feature::Subgroups,
        Feature::ForwardProgress,
        Feature::MappedMemory,
        Feature::ForeignMemory,
        Feature::Timestamps,
    ]
    .into_iter()
    .collect();
    info
}

struct Processor {
    info: DeviceInfo,
}

// SAFETY: its facts are those of the host and of this crate.
unsafe impl Adapter for Processor {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> ir::Target {
        crate::target::target()
    }

    fn open(&self) -> Result<Arc<dyn Context>> {
        Ok(Arc::new(CpuContext))
    }
}

/// Holds nothing: memory, programs and streams each stand alone.
struct CpuContext;

// SAFETY: allocations have the size that is asked for, and `compile` translates each access of the IR to that access.
unsafe impl Context for CpuContext {
    fn allocate(&self, bytes: u64, _: MemoryKind) -> Result<Box<dyn Memory>> {
        Ok(Box::new(HostMemory::allocate(bytes)?))
    }

    unsafe fn adopt(&self, address: u64, _: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(HostMemory::foreign(address)?))
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        let program = compile::compile(kernel, compile::isa::host()?)
            .map_err(|error| error.context(format!("kernel `{}`", kernel.name)))?;
        Ok(Box::new(program))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CpuStream::start()?))
    }

    fn free_memory(&self) -> Option<u64> {
        host::available_memory()
    }
}
