//! Reads a device's facts, and refuses a device that cannot run Rust kernels.

use falx_core::backend::ALIGNMENT;
use falx_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Feature, Result, Vendor};

use crate::api::{call, get, list, text};
use crate::device::Driver;
use crate::sys::*;

/// What this back end needs to know of a device, beyond the facts that users see.
#[derive(Clone, Copy)]
pub struct Details {
    /// The PCI id, which decides what native code it runs.
    pub model: u32,
    /// The group of engines that run kernels.
    pub engine_group: u32,
    pub engines: u32,
    /// The largest allocation that needs no relaxed limits.
    pub plain_allocation: u64,
    /// Whether mapped memory is a shared allocation, since a host allocation would have no atomics.
    pub maps_by_sharing: bool,
    pub ticks_per_second: u64,
    /// How many bits of a timestamp count before it wraps.
    pub timestamp_bits: u32,
}

pub fn read(driver: Driver, device: ze_device_handle_t) -> Result<(DeviceInfo, Details)> {
    let api = driver.api;
    // This `stype` gives the timer's rate, where the first gives its period rounded to whole nanoseconds.
    let mut general = ze_device_properties_t { stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, ..Default::default() };
    // SAFETY: the device is valid, and each structure has its `stype`.
    let (compute, module, access, memories, engine_groups) = unsafe {
        call!(api, zeDeviceGetProperties(device, &raw mut general))?;
        (
            get!(api, zeDeviceGetComputeProperties(device))?,
            get!(api, zeDeviceGetModuleProperties(device))?,
            get!(api, zeDeviceGetMemoryAccessProperties(device))?,
            list!(api, zeDeviceGetMemoryProperties(device))?,
            list!(api, zeDeviceGetCommandQueueGroupProperties(device))?,
        )
    };

    let name = text(&general.name);
    let computes = |group: &ze_command_queue_group_properties_t| {
        group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0 && group.maxMemoryFillPatternSize >= 4
    };
    let Some(engine_group) = engine_groups.iter().position(computes).filter(|_| module.spirvVersionSupported != 0)
    else {
        return Err(Error::new(ErrorKind::Unavailable, format!("{name} does not run SPIR-V kernels")));
    };

    let mut info = DeviceInfo::new(name, kind(&general));
    info.vendor = Vendor::from_id(general.vendorId);
    info.driver = driver.describe()?;
    info.software = info.kind == DeviceKind::Cpu;
    info.uuid = Some(general.uuid.id);
    info.memory = memories.iter().map(|memory| memory.totalSize).sum();
    info.compute_units = general.numSlices * general.numSubslicesPerSlice;
    info.subgroup_size = subgroup_size(&compute);

    let relaxed = driver.relaxes_allocation_limits()?;
    let allocation = if relaxed { info.memory.max(general.maxMemAllocSize) } else { general.maxMemAllocSize };
    info.limits.allocation = allocation / ALIGNMENT * ALIGNMENT;
    info.limits.group_items = compute.maxTotalGroupSize;
    info.limits.group_size = [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ];
    // The hardware counts an axis's items in 32 bits, whatever it says of groups.
    let groups = u32::MAX / compute.maxTotalGroupSize.max(1);
    info.limits.group_count =
        [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ].map(|stated| stated.min(groups));
    info.limits.local_memory = compute.maxSharedLocalMemory.into();
    info.limits.parameter_bytes = module.maxArgumentsSize;

    info.accuracy.exact_division = module.fp32flags & ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT != 0;
    info.accuracy.exact_sqrt = info.accuracy.exact_division;
    info.accuracy.subnormal_f32 = module.fp32flags & ZE_DEVICE_FP_FLAG_DENORM != 0;

    let has_all = |flags: u32, wanted: u32| flags & wanted == wanted;
    let kernels_use = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    let host_serves = has_all(access.hostAllocCapabilities, kernels_use);
    // The host reads one part of a mapped allocation while kernels write another.
    let shared_serves =
        has_all(access.sharedSingleDeviceAllocCapabilities, kernels_use | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT);
    let f64 = has_all(module.flags, ZE_DEVICE_MODULE_FLAG_FP64);
    let atomic64 = has_all(module.flags, ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS);
    info.features.set(Feature::F64, f64);
    info.features.set(Feature::Atomic64, atomic64);
    info.features.set(Feature::LocalAtomic64, atomic64);
    info.features.set(Feature::AtomicF32, true);
    info.features.set(Feature::AtomicF64, f64 && atomic64);
    info.features.set(Feature::Fences, true);
    info.features.set(Feature::Subgroups, info.subgroup_size.is_some());
    info.features.set(Feature::MappedMemory, host_serves || shared_serves);
    info.features.set(Feature::Timestamps, general.timerResolution != 0 && general.timestampValidBits != 0);

    let details = Details {
        model: general.deviceId,
        engine_group: engine_group as u32,
        engines: engine_groups[engine_group].numQueues.max(1),
        plain_allocation: general.maxMemAllocSize,
        maps_by_sharing: !host_serves,
        ticks_per_second: general.timerResolution,
        timestamp_bits: general.timestampValidBits.min(64),
    };
    Ok((info, details))
}

fn kind(general: &ze_device_properties_t) -> DeviceKind {
    match general.r#type {
        ZE_DEVICE_TYPE_GPU if general.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0 => DeviceKind::IntegratedGpu,
        ZE_DEVICE_TYPE_GPU => DeviceKind::Gpu,
        ZE_DEVICE_TYPE_CPU => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    }
}

/// The size that kernels are compiled for. Every Intel GPU has 16, and its largest group fits at that width.
fn subgroup_size(compute: &ze_device_compute_properties_t) -> Option<u32> {
    let offered = &compute.subGroupSizes[..compute.subGroupSizes.len().min(compute.numSubGroupSizes as usize)];
    [16, 32, 8].into_iter().find(|size| offered.contains(size))
}
