//! What a driver reports about a physical device, as plain data.

use std::ffi::CStr;
use std::ptr::null_mut;

use ash::{amd, ext, khr, nv, vk};

use crate::instance::Instance;
use crate::{cooperative, shader_bfloat16, shader_fma};

/// The part for an extension or version that the device lacks is all zero. No part points to another.
#[derive(Clone, Default)]
pub(crate) struct Physical {
    pub(crate) core: vk::PhysicalDeviceProperties,
    pub(crate) v11: vk::PhysicalDeviceVulkan11Properties<'static>,
    pub(crate) v12: vk::PhysicalDeviceVulkan12Properties<'static>,
    pub(crate) subgroup_sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
    pub(crate) buffers: vk::PhysicalDeviceMaintenance4Properties<'static>,
    pub(crate) nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV<'static>,
    pub(crate) amd: vk::PhysicalDeviceShaderCoreProperties2AMD<'static>,
    pub(crate) cooperative: vk::PhysicalDeviceCooperativeMatrixPropertiesKHR<'static>,
    pub(crate) products: Vec<cooperative::Product>,
    pub(crate) features: Features,
    pub(crate) memory: vk::PhysicalDeviceMemoryProperties,
    pub(crate) families: Vec<vk::QueueFamilyProperties>,
    extensions: Vec<vk::ExtensionProperties>,
}

/// The features that a device has, or those that falx enables.
#[derive(Clone, Copy, Default)]
pub(crate) struct Features {
    pub(crate) core: vk::PhysicalDeviceFeatures,
    pub(crate) v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub(crate) v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub(crate) float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    pub(crate) subgroup_sizes: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
    pub(crate) reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    pub(crate) fma: shader_fma::Features,
    pub(crate) cooperative: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    pub(crate) bfloat16: shader_bfloat16::Features,
    pub(crate) statistics: vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>,
}

impl Physical {
    pub(crate) fn query(loaded: &Instance, handle: vk::PhysicalDevice) -> Self {
        let instance = &loaded.raw;
        // SAFETY: the handle came from this instance.
        let mut physical = unsafe {
            Self {
                core: instance.get_physical_device_properties(handle),
                memory: instance.get_physical_device_memory_properties(handle),
                families: instance.get_physical_device_queue_family_properties(handle),
                extensions: instance.enumerate_device_extension_properties(handle).unwrap_or_default(),
                ..Self::default()
            }
        };
        if physical.core.api_version < vk::API_VERSION_1_2 {
            return physical;
        }

        /// Fills each part whose extension, if it needs one, is there. They are asked for one by one, so that none
        /// is left pointing to another.
        macro_rules! fill {
            ($query:ident($head:ty): $($part:expr $(=> $extension:path)?,)*) => {$(
                if true $(&& physical.has($extension))? {
                    // SAFETY: the device has the version or extension that defines the part.
                    unsafe { instance.$query(handle, &mut <$head>::default().push_next(&mut $part)) };
                    $part.p_next = null_mut();
                }
            )*};
        }
        fill! { get_physical_device_properties2(vk::PhysicalDeviceProperties2):
            physical.v11,
            physical.v12,
            physical.subgroup_sizes => ext::subgroup_size_control::NAME,
            physical.buffers => khr::maintenance4::NAME,
            physical.nvidia => nv::shader_sm_builtins::NAME,
            physical.amd => amd::shader_core_properties2::NAME,
            physical.cooperative => khr::cooperative_matrix::NAME,
        }
        fill! { get_physical_device_features2(vk::PhysicalDeviceFeatures2):
            physical.features.v11,
            physical.features.v12,
            physical.features.float_atomics => ext::shader_atomic_float::NAME,
            physical.features.subgroup_sizes => ext::subgroup_size_control::NAME,
            physical.features.reconvergence => khr::shader_maximal_reconvergence::NAME,
            physical.features.fma => shader_fma::NAME,
            physical.features.cooperative => khr::cooperative_matrix::NAME,
            physical.features.bfloat16 => shader_bfloat16::NAME,
            physical.features.statistics => khr::pipeline_executable_properties::NAME,
        }
        // SAFETY: the handle came from this instance.
        physical.features.core = unsafe { instance.get_physical_device_features(handle) };
        if on(physical.features.cooperative.cooperative_matrix) {
            physical.products = cooperative::products(loaded, handle);
        }
        physical
    }

    pub(crate) fn has(&self, extension: &CStr) -> bool {
        self.extensions.iter().any(|known| known.extension_name_as_c_str() == Ok(extension))
    }

    pub(crate) fn name(&self) -> String {
        text(self.core.device_name_as_c_str().ok())
    }

    /// The driver's version, in its own words.
    pub(crate) fn driver_version(&self) -> String {
        text(self.v12.driver_info_as_c_str().ok())
    }

    pub(crate) fn driver(&self) -> String {
        format!("{} {}", text(self.v12.driver_name_as_c_str().ok()), self.driver_version())
    }

    /// The family that streams submit to: the first that computes and has several queues, else the first that computes.
    pub(crate) fn family(&self) -> Option<(u32, &vk::QueueFamilyProperties)> {
        let computing = (0..).zip(&self.families).filter(|(_, it)| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
        computing.min_by_key(|(_, family)| family.queue_count < 2)
    }

    /// Whether a pipeline with groups of this many items can ask for subgroups of the size that the device reports.
    pub(crate) fn can_fix_subgroup_size(&self, items: u32) -> bool {
        let sizes = &self.subgroup_sizes;
        on(self.features.subgroup_sizes.subgroup_size_control)
            && sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && items <= self.v11.subgroup_size.saturating_mul(sizes.max_compute_workgroup_subgroups)
    }
}

impl Features {
    /// Those of these that falx has a use for. A `minimal` device goes without any that it has a fallback for.
    pub(crate) fn wanted(&self, minimal: bool) -> Self {
        let v11 = &self.v11;
        let v12 = &self.v12;
        let optional = |feature| !minimal && on(feature);
        let narrow =
            [self.core.shader_int16, v11.storage_buffer16_bit_access, v12.shader_int8, v12.storage_buffer8_bit_access];
        let narrow = narrow.into_iter().all(optional);
        let long = optional(self.core.shader_int64);
        // It is of use only if it covers every type of float that kernels have.
        let fma = optional(self.fma.float32) && (on(self.fma.float64) || !on(self.core.shader_float64));
        let sizes = &self.subgroup_sizes;
        let for_matrices = [
            v12.vulkan_memory_model,
            v12.vulkan_memory_model_device_scope,
            sizes.subgroup_size_control,
            sizes.compute_full_subgroups,
        ];
        let cooperative = optional(self.cooperative.cooperative_matrix) && narrow && for_matrices.into_iter().all(on);
        let is_profiled = falx_core::profile::trace_path().is_some();
        Self {
            core: vk::PhysicalDeviceFeatures::default()
                .shader_int64(long)
                .shader_int16(narrow)
                .shader_float64(on(self.core.shader_float64)),
            v11: vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(narrow),
            v12: vk::PhysicalDeviceVulkan12Features::default()
                .buffer_device_address(true)
                .timeline_semaphore(true)
                .shader_int8(narrow)
                .storage_buffer8_bit_access(narrow)
                .shader_buffer_int64_atomics(long && on(v12.shader_buffer_int64_atomics))
                .shader_shared_int64_atomics(long && on(v12.shader_shared_int64_atomics))
                .vulkan_memory_model(cooperative)
                .vulkan_memory_model_device_scope(cooperative)
                .shader_float16(on(v12.shader_float16))
                // These are for native shaders.
                .shader_subgroup_extended_types(on(v12.shader_subgroup_extended_types))
                .scalar_block_layout(on(v12.scalar_block_layout)),
            float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default()
                .shader_buffer_float32_atomic_add(optional(self.float_atomics.shader_buffer_float32_atomic_add))
                .shader_buffer_float64_atomic_add(optional(self.float_atomics.shader_buffer_float64_atomic_add)),
            subgroup_sizes: self.subgroup_sizes,
            reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR::default()
                .shader_maximal_reconvergence(optional(self.reconvergence.shader_maximal_reconvergence)),
            fma: shader_fma::Features::new(fma, fma && on(self.core.shader_float64)),
            cooperative: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(cooperative),
            bfloat16: shader_bfloat16::Features::new(cooperative && self.bfloat16.has_matrices()),
            statistics: vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
                .pipeline_executable_info(is_profiled && optional(self.statistics.pipeline_executable_info)),
        }
    }
}

pub(crate) fn on(flag: vk::Bool32) -> bool {
    flag != vk::FALSE
}

fn text(name: Option<&CStr>) -> String {
    name.map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}
