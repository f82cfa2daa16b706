//! The GPUs that the driver lists, and their facts.

use std::sync::Arc;

use falx_core::backend::{self, Adapter, Finding};
use falx_core::cache::DiskCache;
use falx_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Feature, Result, Vendor};

use crate::driver::{self, call, fetch};
use crate::primary::{Gpu, Primary};
use crate::sys::CUdevice_attribute::*;
use crate::toolkit::{Architecture, BuildTarget, Toolkit, Version};
use crate::{Compiler, Context};

/// Maxwell, the oldest that CUDA 12 compiles for.
const OLDEST_CAPABILITY: u32 = 50;

/// What every GPU from then on has.
const FEATURES: [Feature; 9] = [
    Feature::F64,
    Feature::Atomic64,
    Feature::LocalAtomic64,
    Feature::AtomicF32,
    Feature::Fences,
    Feature::Subgroups,
    Feature::ForeignMemory,
    Feature::Timestamps,
    Feature::ExternalFunctions,
];

struct Found {
    gpu: Gpu,
    info: DeviceInfo,
}

// SAFETY: its facts are those that the driver reports.
unsafe impl Adapter for Found {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> falx_ir::Target {
        let mut target = crate::target::target(&self.info);
        crate::matrices::offer(&mut target, self.gpu.target.architecture.capability);
        target
    }

    fn check_compiler(&self) -> Result<()> {
        // Unless NVRTC is insisted on, the driver is compiler enough.
        match Compiler::forced(self.gpu.compiler) {
            Ok(Some(Compiler::Nvrtc)) => Toolkit::get().check_compiler(self.gpu.target, DiskCache::global()),
            // The first launch reports a mistyped setting. Passing the GPU over for another back end would hide it.
            Ok(Some(Compiler::Ptx) | None) | Err(_) => Ok(()),
        }
    }

    fn open(&self) -> Result<Arc<dyn backend::Context>> {
        Ok(Arc::new(Context::new(Primary::retain(self.gpu)?)))
    }
}

pub(crate) fn all(compiler: Option<Compiler>) -> Result<Vec<Result<Box<dyn Adapter>>>> {
    Ok(list(compiler)?.map(|found| Ok(Box::new(found?) as _)).collect())
}

/// The newest major version of CUDA's toolkit that serves every GPU.
pub(crate) fn newest_toolkit() -> u32 {
    let for_gpus = list(None).into_iter().flatten().flatten().map(|found| found.gpu.target.newest_toolkit());
    for_gpus.min().unwrap_or(u32::MAX)
}

/// How Rust kernels are compiled for each GPU that can be used.
pub(crate) fn compiler_findings(compiler: Option<Compiler>) -> Vec<Finding> {
    let finding = |Found { gpu, info }| {
        let outcome = Compiler::explain(Compiler::forced(gpu.compiler), Toolkit::get(), gpu.target);
        Finding::new(format!("a compiler for {}", info.name), outcome)
    };
    list(compiler).into_iter().flatten().flatten().map(finding).collect()
}

fn list(compiler: Option<Compiler>) -> Result<impl Iterator<Item = Result<Found>>> {
    let driver = driver::load()?;
    // SAFETY: the driver has started.
    let count = unsafe { fetch!(cuDeviceGetCount()) }?;
    Ok((0..count).map(move |ordinal| describe(ordinal, driver, compiler)))
}

fn describe(ordinal: i32, driver: Version, compiler: Option<Compiler>) -> Result<Found> {
    let mut name = [0; 256];
    // SAFETY: the ordinal is below the count, and the name has room for its terminator.
    let (device, name, uuid, memory) = unsafe {
        let device = fetch!(cuDeviceGet(ordinal))?;
        call!(cuDeviceGetName(name.as_mut_ptr(), name.len() as i32 - 1, device))?;
        (
            device,
            driver::string(name.as_ptr()),
            fetch!(cuDeviceGetUuid_v2(device))?,
            fetch!(cuDeviceTotalMem_v2(device))?,
        )
    };
    // SAFETY: the driver gave this device.
    let fact = |attribute| unsafe { fetch!(cuDeviceGetAttribute(attribute, device)) }.map(|value: i32| value as u32);

    let major = fact(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let architecture = Architecture::plain(10 * major + fact(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?);
    if architecture.capability < OLDEST_CAPABILITY {
        return Err(Error::new(
            ErrorKind::Unavailable,
            format!("{name} is {architecture}, older than CUDA 12 supports"),
        ));
    }
    let gpu = Gpu {
        device,
        driver,
        target: BuildTarget { architecture, driver: Some(driver) },
        compiler,
        multiprocessors: fact(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        resident_items: fact(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        shared_bytes: fact(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(fact(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
        // No attribute names Windows' driver model, but this one is zero wherever that is in use, WSL included.
        may_defer_work: fact(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? == 0,
    };

    let integrated = fact(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
    let mut info = DeviceInfo::new(name, if integrated { DeviceKind::IntegratedGpu } else { DeviceKind::Gpu });
    info.vendor = Vendor::Nvidia;
    info.driver = format!("CUDA {driver}, {architecture}");
    info.uuid = Some(uuid.bytes.map(|byte| byte.to_ne_bytes()[0]));
    info.memory = memory as u64;
    info.compute_units = gpu.multiprocessors;
    info.subgroup_size = Some(fact(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?);

    let axes = |[x, y, z]: [_; 3]| Ok::<_, Error>([fact(x)?, fact(y)?, fact(z)?]);
    info.limits.group_items = fact(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    info.limits.group_size = axes([
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
    ])?;
    info.limits.group_count = axes([
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
    ])?;
    info.limits.local_memory = gpu.shared_bytes.into();
    info.limits.allocation = info.memory;
    // Scalars share 32,764 bytes, or on older GPUs and drivers 4,096, with the pointers.
    info.limits.parameter_bytes = if major >= 7 && driver >= Version::unpack(12010) { 16 << 10 } else { 3 << 10 };

    info.features = FEATURES.into_iter().collect();
    info.features.set(Feature::AtomicF64, major >= 6);
    info.features.set(Feature::ForwardProgress, major >= 7);
    info.features.set(Feature::CooperativeLaunch, fact(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0);
    info.features.set(Feature::MappedMemory, fact(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY)? != 0);
    Ok(Found { gpu, info })
}
