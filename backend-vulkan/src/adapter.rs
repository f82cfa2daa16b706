//! A physical device that falx can use.

use std::ffi::CStr;
use std::sync::Arc;

use ash::{ext, khr, vk};
use falx_codegen::spirv::ShaderOptions;
use falx_core::backend::ir::{Capabilities, Target};
use falx_core::backend::{Adapter, Context};
use falx_core::{DeviceInfo, Result};
use parking_lot::Mutex;

use crate::context::VulkanContext;
use crate::device::Device;
use crate::error::failed;
use crate::instance::{DEVICE_LIST, Instance};
use crate::physical::{Features, Physical, on};
use crate::{facts, memory_types, shader_bfloat16, shader_fma};

#[derive(Clone)]
pub(crate) struct VulkanAdapter {
    pub(crate) instance: &'static ash::Instance,
    pub(crate) handle: vk::PhysicalDevice,
    pub(crate) physical: Physical,
    pub(crate) options: ShaderOptions,
    pub(crate) info: DeviceInfo,
    pub(crate) enabled: Features,
    /// Whether the driver is layered on another API, and has only a subset of Vulkan.
    pub(crate) is_portability: bool,
    /// Closed devices, where they are reused and not destroyed: NVIDIA's driver deadlocks if a thread that has called
    /// it ends during `vkDestroyDevice`.
    pub(crate) spares: Option<Spares>,
}

pub(crate) type Spares = Arc<Mutex<Vec<ash::Device>>>;

impl VulkanAdapter {
    pub(crate) fn new(instance: &'static Instance, handle: vk::PhysicalDevice, minimal: bool) -> Result<Self> {
        let physical = Physical::query(instance, handle);
        facts::check(&physical)?;
        let enabled = physical.features.wanted(minimal);
        let options = facts::shader_options(&physical, &enabled, minimal);
        let mut info = facts::device_info(&physical, &options);
        if minimal {
            info.driver += " (minimal)";
        }
        let spares = (physical.v12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY).then(Spares::default);
        let is_portability = physical.has(khr::portability_subset::NAME);
        Ok(Self { instance: &instance.raw, handle, physical, options, info, enabled, is_portability, spares })
    }

    /// The index and properties of the queue family.
    pub(crate) fn family(&self) -> (u32, &vk::QueueFamilyProperties) {
        self.physical.family().expect("a device with no compute queue is skipped")
    }

    /// How many queues a device gets. Each adds to the time that opening one takes, so further streams share these.
    pub(crate) fn queues(&self) -> u32 {
        self.family().1.queue_count.min(4)
    }

    /// Creates a logical device with every feature that falx has a use for, unless one is spare.
    pub(crate) fn create_device(&self) -> Result<ash::Device> {
        if let Some(spare) = self.spares.as_ref().and_then(|spares| spares.lock().pop()) {
            return Ok(spare);
        }
        let priorities = vec![1.0; self.queues() as usize];
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(self.family().0).queue_priorities(&priorities)];
        let mut enabled = self.enabled;
        let mut extensions = Vec::new();
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&enabled.core)
            .push_next(&mut enabled.v11)
            .push_next(&mut enabled.v12);
        if self.options.target.capabilities.intersects(Capabilities::ATOMIC_ADD_F32 | Capabilities::ATOMIC_ADD_F64) {
            extensions.push(ext::shader_atomic_float::NAME.as_ptr());
            info = info.push_next(&mut enabled.float_atomics);
        }
        if on(self.enabled.subgroup_sizes.subgroup_size_control) {
            extensions.push(ext::subgroup_size_control::NAME.as_ptr());
            info = info.push_next(&mut enabled.subgroup_sizes);
        }
        if self.options.maximal_reconvergence {
            extensions.push(khr::shader_maximal_reconvergence::NAME.as_ptr());
            info = info.push_next(&mut enabled.reconvergence);
        }
        if self.options.shader_fma {
            extensions.push(shader_fma::NAME.as_ptr());
            info = info.push_next(&mut enabled.fma);
        }
        if on(self.enabled.cooperative.cooperative_matrix) {
            extensions.push(khr::cooperative_matrix::NAME.as_ptr());
            info = info.push_next(&mut enabled.cooperative);
        }
        if self.enabled.bfloat16.has_matrices() {
            extensions.push(shader_bfloat16::NAME.as_ptr());
            info = info.push_next(&mut enabled.bfloat16);
        }
        if on(self.enabled.statistics.pipeline_executable_info) {
            extensions.push(khr::pipeline_executable_properties::NAME.as_ptr());
            info = info.push_next(&mut enabled.statistics);
        }
        // Native shaders use the first, and a device that has the second requires it.
        let where_present = [khr::push_descriptor::NAME, khr::portability_subset::NAME];
        extensions.extend(where_present.into_iter().filter(|name| self.physical.has(name)).map(CStr::as_ptr));
        let info = info.enabled_extension_names(&extensions);
        let _alone = DEVICE_LIST.lock();
        // SAFETY: the handle came from this instance, and `info` asks only for what the device reported.
        unsafe { self.instance.create_device(self.handle, &info, None) }.map_err(|code| failed("vkCreateDevice", code))
    }

    /// Creates a pipeline layout with these sets, and all the push constants that falx uses.
    pub(crate) fn create_layout(
        &self,
        device: &ash::Device,
        sets: &[vk::DescriptorSetLayout],
    ) -> Result<vk::PipelineLayout> {
        let range = vk::PushConstantRange::default().size(self.options.push_constant_bytes);
        let ranges = [range.stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(sets).push_constant_ranges(&ranges);
        // SAFETY: the range is within the device's limit.
        unsafe { device.create_pipeline_layout(&info, None) }.map_err(|code| failed("vkCreatePipelineLayout", code))
    }

    /// The bytes of the device's heaps that this process could still allocate.
    pub(crate) fn free_memory(&self) -> Option<u64> {
        if !self.physical.has(ext::memory_budget::NAME) {
            return None;
        }
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
        // SAFETY: the handle came from this instance, and the device has the extension.
        unsafe { self.instance.get_physical_device_memory_properties2(self.handle, &mut properties) };
        let free =
            |(heap, size): (usize, u64)| budget.heap_budget[heap].saturating_sub(budget.heap_usage[heap]).min(size);
        Some(memory_types::device_heaps(&self.physical).into_iter().map(free).sum())
    }
}

// SAFETY: its facts are those that the driver reports.
unsafe impl Adapter for VulkanAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> Target {
        self.info.target(self.options.target)
    }

    fn open(&self) -> Result<Arc<dyn Context>> {
        Ok(Arc::new(VulkanContext(Arc::new(Device::over(self.clone(), self.create_device()?)?))))
    }
}
