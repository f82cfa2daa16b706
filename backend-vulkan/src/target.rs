//! A Vulkan device, as the compiler sees it.

use ash::vk;
use falx_codegen::spirv::ShaderOptions;
use falx_core::backend::ir::{Capabilities, Format, LatePasses, Subgroups, Target, Workarounds};

use crate::physical::{Features, Physical, on};

pub(crate) const NATIVE_FORMATS: &[Format] = &[Format::SpirV];

/// The target of a device with the `enabled` features, but for its tuning and rank.
pub(crate) fn target(physical: &Physical, enabled: &Features, minimal: bool) -> Target {
    let nvidia = physical.v12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY;
    let lavapipe = physical.v12.driver_id == vk::DriverId::MESA_LLVMPIPE;
    let mut target = ShaderOptions::default().target;
    target.native_formats = Some(NATIVE_FORMATS);
    target.long_integers = on(enabled.core.shader_int64);
    target.cooperative = crate::cooperative::offered(physical, enabled);

    let has = &mut target.capabilities;
    has.set(Capabilities::NARROW_INTEGERS, on(enabled.v12.shader_int8));
    has.set(Capabilities::ATOMIC_ADD_F32, on(enabled.float_atomics.shader_buffer_float32_atomic_add));
    has.set(Capabilities::ATOMIC_ADD_F64, on(enabled.float_atomics.shader_buffer_float64_atomic_add));
    // NVIDIA's GPUs all have the instructions; the matrix's `mul_add` and division cases test that they are used.
    let exact = nvidia && !minimal && on(enabled.core.shader_float64);
    has.set(Capabilities::FUSED_MUL_ADD, exact || on(enabled.fma.float32));
    has.set(Capabilities::EXACT_F64_DIVISION, exact);
    // lavapipe divides and takes roots with the host's own instructions.
    has.set(Capabilities::PRECISE_F64, exact || lavapipe && !minimal);

    let needs = &mut target.workarounds;
    // The minimal run is what tests these without such a GPU.
    let hide_long = Workarounds::HIDE_LONG_DIFFERENCES | Workarounds::HIDE_LONG_PRODUCTS;
    let hide_idioms = Workarounds::HIDE_REPEATED_TERMS | Workarounds::HIDE_LOST_IDIOMS;
    needs.set(Workarounds::HIDE_NARROW_ARITHMETIC | hide_idioms | hide_long, nvidia || minimal);
    needs.set(Workarounds::ROUND_BY_FLOOR | Workarounds::HIDE_FLOAT_ZEROS, lavapipe);
    needs.set(Workarounds::KEEP_EXITS_FLAT | Workarounds::SPARE_LOOP_EXITS | Workarounds::DIVERGENT_LOADS, lavapipe);

    // SPIR-V allows no more.
    target.limits.nesting = 1023;
    // Vulkan has no query. This is what CUDA gives a thread.
    target.limits.private_memory = 512 << 10;
    if nvidia {
        target.subgroups = Some(Subgroups { size: physical.v11.subgroup_size, in_order: true });
        // Its compiler keeps too few loads in flight by itself.
        target.tuning.late = LatePasses::all();
        // Its compiler fails once arrays and spilled registers near 16 KiB.
        target.limits.private_memory = 12 << 10;
    }
    if lavapipe {
        // It keeps masks for 80 levels, and past those crashes or miscompiles. It adds a few levels of its own.
        target.limits.nesting = 72;
        // Its compiler takes many seconds over an array of twice this size, and crashes on one of 256 KiB.
        target.limits.private_memory = 16 << 10;
    }
    target
}
