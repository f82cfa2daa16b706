//! Which of a device's cooperative matrices falx uses.

use ash::{khr, vk};
use falx_core::backend::ir::{Cooperative, Factors};

use crate::instance::Instance;
use crate::physical::{Features, Physical, on};
use crate::shader_bfloat16;

/// A product that a subgroup can do: its format, and its rows, columns and depth.
pub(crate) type Product = (Factors, [u32; 3]);

/// Those that the driver lists, of a device that has the extension.
pub(crate) fn products(instance: &Instance, handle: vk::PhysicalDevice) -> Vec<Product> {
    let extension = khr::cooperative_matrix::Instance::new(&instance.loader, &instance.raw);
    // SAFETY: the handle came from this instance, and the device has the extension.
    let listed = unsafe { extension.get_physical_device_cooperative_matrix_properties(handle) };
    listed.unwrap_or_default().iter().filter_map(product).collect()
}

fn product(listed: &vk::CooperativeMatrixPropertiesKHR<'_>) -> Option<Product> {
    use vk::ComponentTypeKHR as Type;
    let format = match (listed.a_type, listed.c_type) {
        (Type::FLOAT16, Type::FLOAT32) => Factors::F16,
        (shader_bfloat16::COMPONENT_TYPE, Type::FLOAT32) => Factors::Bf16,
        (Type::SINT8, Type::SINT32) => Factors::I8,
        _ => return None,
    };
    let is_plain = listed.b_type == listed.a_type
        && listed.result_type == listed.c_type
        && listed.scope == vk::ScopeKHR::SUBGROUP
        && !on(listed.saturating_accumulation);
    is_plain.then_some((format, [listed.m_size, listed.n_size, listed.k_size]))
}

/// What kernels may use of a device with the `enabled` features.
pub(crate) fn offered(physical: &Physical, enabled: &Features) -> Option<Cooperative> {
    let in_compute = physical.cooperative.cooperative_matrix_supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
    let has_type = |format| match format {
        Factors::F16 => on(enabled.v12.shader_float16),
        Factors::Bf16 => enabled.bfloat16.has_matrices(),
        Factors::I8 => on(enabled.v12.shader_int8),
        Factors::Tf32 => false,
    };
    let products: Vec<_> = physical.products.iter().copied().filter(|&(format, _)| has_type(format)).collect();
    let lanes = crate::facts::subgroup_size(physical)?;
    Cooperative::choose(lanes, &products).filter(|_| in_compute && on(enabled.cooperative.cooperative_matrix))
}

#[cfg(test)]
mod tests {
    use vk::ComponentTypeKHR as Type;

    use super::*;

    #[test]
    fn only_a_subgroups_product_that_widens_and_wraps_is_used() {
        let bytes = vk::CooperativeMatrixPropertiesKHR::default()
            .m_size(16)
            .n_size(8)
            .k_size(32)
            .a_type(Type::SINT8)
            .b_type(Type::SINT8)
            .c_type(Type::SINT32)
            .result_type(Type::SINT32)
            .scope(vk::ScopeKHR::SUBGROUP);
        assert_eq!(product(&bytes), Some((Factors::I8, [16, 8, 32])));
        let halves = bytes.a_type(Type::FLOAT16).b_type(Type::FLOAT16);
        let others = [
            bytes.saturating_accumulation(true),
            bytes.b_type(Type::UINT8),
            bytes.scope(vk::ScopeKHR::WORKGROUP),
            halves.c_type(Type::FLOAT16).result_type(Type::FLOAT16),
            halves.c_type(Type::FLOAT32).result_type(Type::FLOAT16),
        ];
        assert_eq!(others.each_ref().map(product), [None; 5]);
    }
}
