//! A wgpu device, as the compiler sees it.

use falx_codegen::wgsl;
use falx_core::Vendor;
use falx_core::backend::ir::{Capabilities, Format, Target, Workarounds};

pub(crate) const NATIVE_FORMATS: &[Format] = &[Format::Wgsl];

/// The target of a device with these features, but for its tuning and rank.
pub(crate) fn target(adapter: &wgpu::AdapterInfo, features: wgpu::Features) -> Target {
    let nvidia = Vendor::from_id(adapter.vendor) == Vendor::Nvidia;
    let lavapipe = adapter.driver == "llvmpipe";
    let mut target = wgsl::Options::default().target;
    target.native_formats = Some(NATIVE_FORMATS);
    target.long_integers = features.contains(wgpu::Features::SHADER_INT64);

    target.capabilities.set(Capabilities::ATOMIC_ADD_F32, features.contains(wgpu::Features::SHADER_FLOAT32_ATOMIC));
    // Only Metal promises it. HLSL's `mad` and Vulkan's `Fma` may round twice; NVIDIA's is tested not to.
    let fuses = adapter.backend == wgpu::Backend::Metal || adapter.backend == wgpu::Backend::Vulkan && nvidia;
    target.capabilities.set(Capabilities::FUSED_MUL_ADD, fuses);
    target.capabilities.set(Capabilities::PRECISE_F64, nvidia || lavapipe);

    target.workarounds.set(Workarounds::HIDE_LONG_DIFFERENCES | Workarounds::HIDE_LONG_PRODUCTS, nvidia);
    target.workarounds.set(Workarounds::HIDE_REPEATED_TERMS | Workarounds::HIDE_LOST_IDIOMS, nvidia);
    // wgpu does not say which compiler it has found for DirectX 12, but FXC has no 64-bit integers.
    let maybe_fxc = adapter.backend == wgpu::Backend::Dx12 && !target.long_integers;
    let for_fxc = Workarounds::BROADCAST_LOOP_EXITS | Workarounds::FEIGN_LOCAL_STORES;
    // The minimal run is what tests these without Windows.
    target.workarounds.set(for_fxc, maybe_fxc || lavapipe && !target.long_integers);
    target.workarounds.set(Workarounds::ROUND_BY_FLOOR, lavapipe);
    target.workarounds.set(Workarounds::KEEP_EXITS_FLAT | Workarounds::SPARE_LOOP_EXITS, lavapipe);

    // WGSL allows 127 levels of braces, of which the function and a compare-exchange take a few.
    target.limits.nesting = 120;
    // No API has a query. This is what CUDA gives a thread.
    target.limits.private_memory = 512 << 10;
    target.limits.tables = 512 << 10;
    if nvidia {
        // Its compiler fails once arrays and spilled registers near 16 KiB, which wgpu takes for a lost device.
        target.limits.private_memory = 12 << 10;
    }
    if maybe_fxc {
        // Shader model 5.1 allows 64 levels.
        target.limits.nesting = 60;
        // It has 4,096 registers, and each element of an array takes one.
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

#[cfg(test)]
mod tests {
    use wgpu::Backend::{Dx12, Metal, Vulkan};

    use super::*;

    #[test]
    fn only_directx_12_without_64_bit_integers_is_held_to_what_fxc_takes() {
        let held = |(backend, features)| {
            let target = target(&wgpu::AdapterInfo::new(wgpu::DeviceType::DiscreteGpu, backend), features);
            (target.limits.nesting, target.workarounds.contains(Workarounds::BROADCAST_LOOP_EXITS))
        };
        let [with, without] = [wgpu::Features::SHADER_INT64, wgpu::Features::empty()];
        let devices = [(Dx12, without), (Dx12, with), (Vulkan, without)];
        assert_eq!(devices.map(held), [(60, true), (120, false), (120, false)]);
    }

    #[test]
    fn mul_add_is_emulated_wherever_it_may_round_twice() {
        let fuses = |(backend, vendor)| {
            let adapter =
                wgpu::AdapterInfo { vendor, ..wgpu::AdapterInfo::new(wgpu::DeviceType::DiscreteGpu, backend) };
            target(&adapter, wgpu::Features::empty()).has(Capabilities::FUSED_MUL_ADD)
        };
        let [nvidia, amd] = [0x10de, 0x1002];
        assert_eq!(
            [(Metal, 0), (Vulkan, nvidia), (Vulkan, amd), (Dx12, nvidia)].map(fuses),
            [true, true, false, false]
        );
    }
}
