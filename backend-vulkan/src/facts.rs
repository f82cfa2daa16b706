//! From what a driver reports to what falx may rely on.

use ash::vk;
use falx_codegen::spirv::{FloatControls, ShaderOptions};
use falx_core::backend::ALIGNMENT;
use falx_core::backend::ir::Capabilities;
use falx_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Feature, Result, Vendor};

use crate::instance::show_version;
use crate::memory_types;
use crate::physical::{Features, Physical, on};

/// The most push constants that falx uses, however many a device has.
const MAX_PUSH_BYTES: u32 = 256;

/// Says why falx cannot use a device, if it cannot.
pub(crate) fn check(physical: &Physical) -> Result<()> {
    let is_gpu = physical.core.device_type != vk::PhysicalDeviceType::CPU;
    let refuse = |reason: String| {
        Err(Error::new(ErrorKind::Unavailable, format!("{} {reason}", physical.name())).hiding_gpu(is_gpu))
    };
    if physical.core.api_version < vk::API_VERSION_1_2 {
        let version = show_version(physical.core.api_version);
        return refuse(format!("has Vulkan {version}, but falx needs 1.2; update its driver"));
    }
    let needs = [
        ("bufferDeviceAddress", on(physical.features.v12.buffer_device_address)),
        ("timelineSemaphore", on(physical.features.v12.timeline_semaphore)),
        ("a compute queue", physical.family().is_some()),
    ];
    if let Some((name, _)) = needs.iter().find(|(_, met)| !met) {
        return refuse(format!("lacks {name}, which falx needs; a newer driver may have it"));
    }
    let version = physical.driver_version();
    let mesa = version.strip_prefix("Mesa ").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    if physical.v12.driver_id == vk::DriverId::MESA_LLVMPIPE && mesa.is_some_and(|major| major < 25) {
        return refuse(format!("is from {version}, which silently ends long loops; install Mesa 25 or later"));
    }
    Ok(())
}

/// How to emit shaders for a device with the `enabled` features.
pub(crate) fn shader_options(physical: &Physical, enabled: &Features, minimal: bool) -> ShaderOptions {
    let v12 = &physical.v12;
    // Where the two types cannot be given different modes, they get a mode only if both can.
    let each = |independence, single, double| match independence {
        vk::ShaderFloatControlsIndependence::NONE => [on(single) && on(double); 2],
        _ => [on(single), on(double)],
    };
    let special_values =
        [v12.shader_signed_zero_inf_nan_preserve_float32, v12.shader_signed_zero_inf_nan_preserve_float64].map(on);
    let subnormals =
        each(v12.denorm_behavior_independence, v12.shader_denorm_preserve_float32, v12.shader_denorm_preserve_float64);
    let round_to_even = each(
        v12.rounding_mode_independence,
        v12.shader_rounding_mode_rte_float32,
        v12.shader_rounding_mode_rte_float64,
    );
    let [f32, f64] = [0, 1].map(|ty| FloatControls {
        special_values: special_values[ty],
        subnormals: subnormals[ty],
        round_to_even: round_to_even[ty],
    });
    let push_constant_bytes = physical.core.limits.max_push_constants_size.min(MAX_PUSH_BYTES);
    ShaderOptions {
        target: crate::target::target(physical, enabled, minimal),
        push_constant_bytes: if minimal { ShaderOptions::default().push_constant_bytes } else { push_constant_bytes },
        maximal_reconvergence: on(enabled.reconvergence.shader_maximal_reconvergence),
        shader_fma: on(enabled.fma.float32),
        f32,
        f64,
    }
}

pub(crate) fn device_info(physical: &Physical, options: &ShaderOptions) -> DeviceInfo {
    let kind = match physical.core.device_type {
        vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::IntegratedGpu,
        vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
        vk::PhysicalDeviceType::OTHER => DeviceKind::Accelerator,
        _ => DeviceKind::Gpu,
    };
    let mut info = DeviceInfo::new(physical.name(), kind);
    info.vendor = Vendor::from_id(physical.core.vendor_id);
    info.driver = physical.driver();
    info.software = kind == DeviceKind::Cpu;
    info.uuid = (!info.software).then_some(physical.v11.device_uuid);
    let heaps = memory_types::device_heaps(physical).into_iter().map(|(_, size)| size);
    info.memory = heaps.clone().sum();
    info.compute_units = physical.nvidia.shader_sm_count.max(physical.amd.active_compute_unit_count);
    info.subgroup_size = subgroup_size(physical);

    let limits = &physical.core.limits;
    let largest = [physical.v11.max_memory_allocation_size, physical.buffers.max_buffer_size, heaps.max().unwrap_or(0)];
    info.limits.allocation = largest.into_iter().filter(|&bytes| bytes > 0).min().unwrap_or(0) / ALIGNMENT * ALIGNMENT;
    let long_integers = options.target.long_integers;
    if !long_integers {
        // An offset in a buffer is then one word.
        info.limits.allocation = info.limits.allocation.min((1 << 32) - ALIGNMENT);
    }
    info.limits.group_items = limits.max_compute_work_group_invocations;
    info.limits.group_size = limits.max_compute_work_group_size;
    info.limits.group_count = limits.max_compute_work_group_count;
    info.limits.local_memory = limits.max_compute_shared_memory_size.into();
    info.limits.parameter_bytes = 32 << 10;

    let has = &physical.features;
    let f64 = on(has.core.shader_float64);
    let [atomic64, local_atomic64] = [has.v12.shader_buffer_int64_atomics, has.v12.shader_shared_int64_atomics]
        .map(|flag| long_integers && on(flag));
    let lavapipe = physical.v12.driver_id == vk::DriverId::MESA_LLVMPIPE;
    for (feature, present) in [
        (Feature::F64, f64),
        (Feature::Atomic64, atomic64),
        (Feature::LocalAtomic64, local_atomic64),
        (Feature::AtomicF32, true),
        (Feature::AtomicF64, f64 && atomic64 && local_atomic64),
        // Before Metal 3.2, MoltenVK turns a fence into a barrier of the group. It does not say which it compiles for.
        (Feature::Fences, physical.v12.driver_id != vk::DriverId::MOLTENVK),
        (Feature::Subgroups, info.subgroup_size.is_some()),
        // Vulkan promises nothing of this. These never take a running group off the device for another.
        (Feature::ForwardProgress, lavapipe || matches!(info.vendor, Vendor::Nvidia | Vendor::Amd)),
        (Feature::MappedMemory, true),
        (Feature::Timestamps, physical.family().is_some_and(|(_, family)| family.timestamp_valid_bits > 0)),
    ] {
        info.features.set(feature, present);
    }

    // Vulkan allows division and roots an error, but lavapipe does them with the host's own instructions.
    let as_on_host = lavapipe && options.target.has(Capabilities::PRECISE_F64);
    info.accuracy.exact_division = as_on_host || options.target.has(Capabilities::EXACT_F64_DIVISION);
    info.accuracy.exact_sqrt = info.accuracy.exact_division;
    info.accuracy.subnormal_f32 = options.f32.subnormals;
    info.accuracy.subnormal_f64 = options.f64.subnormals;
    info.accuracy.special_values = options.f32.special_values && (options.f64.special_values || !f64);
    info
}

/// The size of a subgroup, if kernels can shuffle and vote in one.
pub(crate) fn subgroup_size(physical: &Physical) -> Option<u32> {
    use vk::SubgroupFeatureFlags as Operations;
    let v11 = &physical.v11;
    let usable = v11.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
        && v11.subgroup_supported_operations.contains(Operations::BASIC | Operations::BALLOT | Operations::SHUFFLE);
    (usable && v11.subgroup_size <= 64 && keeps_subgroup_size(physical)).then_some(v11.subgroup_size)
}

/// Whether every kernel runs in subgroups of the size that the device reports, rather than in narrower ones.
fn keeps_subgroup_size(physical: &Physical) -> bool {
    let vendor = Vendor::from_id(physical.core.vendor_id);
    let sizes = &physical.subgroup_sizes;
    if physical.v12.driver_id == vk::DriverId::MOLTENVK {
        // Metal chooses for each pipeline, whatever MoltenVK reports. Only Apple's GPUs have a single width.
        vendor == Vendor::Apple
    } else if sizes.max_subgroup_size == 0 {
        // The driver gives no range. Intel's compiler is the one that is known to choose.
        vendor != Vendor::Intel
    } else {
        sizes.min_subgroup_size == sizes.max_subgroup_size
            || physical.can_fix_subgroup_size(physical.core.limits.max_compute_work_group_invocations)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capable() -> Physical {
        let mut physical = Physical::default();
        physical.core = physical.core.api_version(vk::API_VERSION_1_2).device_name(c"Example GPU").unwrap();
        physical.features.core.shader_int64 = vk::TRUE;
        physical.features.v12 = physical.features.v12.buffer_device_address(true).timeline_semaphore(true);
        physical.families.push(vk::QueueFamilyProperties::default().queue_flags(vk::QueueFlags::COMPUTE));
        physical
    }

    fn refusal(change: impl FnOnce(&mut Physical)) -> Option<String> {
        let mut physical = capable();
        change(&mut physical);
        let error = check(&physical).err()?;
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        Some(error.to_string())
    }

    #[test]
    fn a_device_that_is_too_old_is_skipped_with_its_version() {
        assert_eq!(refusal(|_| {}), None);
        assert_eq!(
            refusal(|it| it.core.api_version = vk::make_api_version(0, 1, 1, 126)).unwrap(),
            "Example GPU has Vulkan 1.1.126, but falx needs 1.2; update its driver"
        );
    }

    #[test]
    fn a_device_is_skipped_with_the_name_of_what_it_lacks() {
        assert!(refusal(|it| it.features.v12.buffer_device_address = 0).unwrap().contains("lacks bufferDeviceAddress"));
        assert!(refusal(|it| it.families.clear()).unwrap().contains("lacks a compute queue"));
    }

    #[test]
    fn a_device_without_64_bit_integers_has_neither_their_atomics_nor_buffers_of_4_gib() {
        let facts = |int64| {
            let mut it = capable();
            it.features.core = it.features.core.shader_int64(int64);
            it.features.v12.shader_buffer_int64_atomics = vk::TRUE;
            it.memory.memory_type_count = 1;
            it.memory.memory_types[0].property_flags = vk::MemoryPropertyFlags::DEVICE_LOCAL;
            it.memory.memory_heap_count = 1;
            it.memory.memory_heaps[0] = vk::MemoryHeap { size: 16 << 30, flags: vk::MemoryHeapFlags::DEVICE_LOCAL };
            check(&it).unwrap();
            let options = shader_options(&it, &it.features.wanted(false), false);
            let info = device_info(&it, &options);
            (options.target.long_integers, info.features.contains(Feature::Atomic64), info.limits.allocation >> 30)
        };
        assert_eq!([facts(true), facts(false)], [(true, true, 16), (false, false, 3)]);
    }

    #[test]
    fn lavapipe_is_refused_before_mesa_25() {
        let lavapipe = |version| {
            refusal(|it| it.v12 = it.v12.driver_id(vk::DriverId::MESA_LLVMPIPE).driver_info(version).unwrap())
        };
        assert!(lavapipe(c"Mesa 22.3.6 (LLVM 15.0.6)").unwrap().contains("silently ends long loops"));
        assert_eq!(lavapipe(c"Mesa 25.0.7 (LLVM 15.0.6)"), None);
    }

    fn info(physical: &Physical) -> DeviceInfo {
        device_info(physical, &shader_options(physical, &physical.features.wanted(false), false))
    }

    /// A device that reports 32 lanes, and may run any number of them in `range`.
    fn with_subgroups(driver: vk::DriverId, vendor: u32, range: [u32; 2]) -> Physical {
        let mut it = capable();
        it.core.vendor_id = vendor;
        it.core.limits.max_compute_work_group_invocations = 1024;
        it.v12.driver_id = driver;
        it.v11.subgroup_size = 32;
        it.v11.subgroup_supported_stages = vk::ShaderStageFlags::COMPUTE;
        it.v11.subgroup_supported_operations = vk::SubgroupFeatureFlags::from_raw(!0);
        it.features.subgroup_sizes.subgroup_size_control = (range != [0, 0]).into();
        [it.subgroup_sizes.min_subgroup_size, it.subgroup_sizes.max_subgroup_size] = range;
        it
    }

    const APPLE: u32 = 0x106b;
    const AMD: u32 = 0x1002;
    const INTEL: u32 = 0x8086;

    #[test]
    fn moltenvk_has_no_fences_and_has_subgroups_only_on_apples_gpus() {
        let macs = [(APPLE, [4, 32]), (INTEL, [8, 32]), (AMD, [32, 32])];
        let macs = macs.map(|(vendor, range)| info(&with_subgroups(vk::DriverId::MOLTENVK, vendor, range)));
        assert_eq!(macs.each_ref().map(|mac| mac.subgroup_size), [Some(32), None, None]);
        assert!(macs.iter().all(|mac| !mac.features.contains(Feature::Fences)));
        assert!(info(&capable()).features.contains(Feature::Fences));
    }

    #[test]
    fn a_range_of_subgroup_sizes_will_do_only_if_every_group_can_ask_for_one() {
        let intel = |range, stages, most_subgroups| {
            let mut it = with_subgroups(vk::DriverId::INTEL_OPEN_SOURCE_MESA, INTEL, range);
            it.subgroup_sizes.required_subgroup_size_stages = stages;
            it.subgroup_sizes.max_compute_workgroup_subgroups = most_subgroups;
            info(&it).subgroup_size
        };
        assert_eq!(intel([8, 32], vk::ShaderStageFlags::COMPUTE, 56), Some(32));
        assert_eq!(intel([32, 32], vk::ShaderStageFlags::empty(), 0), Some(32));
        assert_eq!(intel([8, 32], vk::ShaderStageFlags::COMPUTE, 16), None);
        assert_eq!(intel([8, 32], vk::ShaderStageFlags::empty(), 56), None);
        assert_eq!(intel([0, 0], vk::ShaderStageFlags::empty(), 0), None);
    }

    #[test]
    fn mul_add_is_the_devices_own_where_it_promises_to_fuse_every_type_that_it_has() {
        let fuses = |has_f64: bool, fma| {
            let mut it = capable();
            it.features.core.shader_float64 = has_f64.into();
            it.features.fma = fma;
            let options = shader_options(&it, &it.features.wanted(false), false);
            assert_eq!(options.shader_fma, options.target.has(Capabilities::FUSED_MUL_ADD));
            options.shader_fma
        };
        let offers = crate::shader_fma::Features::new;
        assert!(fuses(true, offers(true, true)) && fuses(false, offers(true, false)));
        assert!(!fuses(true, offers(true, false)) && !fuses(false, offers(false, false)));
    }

    #[test]
    fn narrow_integers_are_used_only_where_arithmetic_and_storage_both_have_them() {
        let narrow = |storage| {
            let mut it = capable();
            it.features.core.shader_int16 = vk::TRUE;
            it.features.v11.storage_buffer16_bit_access = vk::TRUE;
            it.features.v12 = it.features.v12.shader_int8(true).storage_buffer8_bit_access(storage);
            shader_options(&it, &it.features.wanted(false), false).target.has(Capabilities::NARROW_INTEGERS)
        };
        assert_eq!([narrow(true), narrow(false)], [true, false]);
    }
}
