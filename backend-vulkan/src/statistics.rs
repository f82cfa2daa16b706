//! What a driver says of a pipeline's registers. It is asked to keep that only while the process is profiled.

use ash::{khr, vk};
use falx_core::backend::Resources;

use crate::device::Device;
use crate::physical::on;

/// The flags to create a pipeline with.
pub(crate) fn flags(device: &Device) -> vk::PipelineCreateFlags {
    if are_kept(device) { vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR } else { vk::PipelineCreateFlags::empty() }
}

fn are_kept(device: &Device) -> bool {
    on(device.adapter.enabled.statistics.pipeline_executable_info)
}

/// # Safety
///
/// `pipeline` is a live compute pipeline of `device`, made with [`flags`].
pub(crate) unsafe fn resources(device: &Device, pipeline: vk::Pipeline) -> Resources {
    let mut resources = Resources::default();
    if !are_kept(device) {
        return resources;
    }
    let extension = khr::pipeline_executable_properties::Device::new(device.adapter.instance, device);
    let first = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(0);
    // SAFETY: the extension is enabled, and the pipeline has kept its statistics and has a first executable.
    let statistics = unsafe {
        let executables =
            extension.get_pipeline_executable_properties(&vk::PipelineInfoKHR::default().pipeline(pipeline));
        let has_first = executables.is_ok_and(|executables| !executables.is_empty());
        has_first.then(|| extension.get_pipeline_executable_statistics(&first).ok()).flatten()
    };
    let is_count = |statistic: &&vk::PipelineExecutableStatisticKHR<'_>| {
        statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64
    };
    for statistic in statistics.iter().flatten().filter(is_count) {
        // SAFETY: the format says that this is the field that is set.
        let count = unsafe { statistic.value.u64 };
        // NVIDIA's driver leaves stray bits in the upper half of some.
        let count = Some(count as u32);
        // Each driver has names of its own.
        match statistic.name_as_c_str().unwrap_or_default().to_bytes() {
            b"Register Count" | b"VGPRs" | b"numUsedVgprs" => resources.registers = count,
            b"Local Memory Size" | b"Scratch size" | b"Scratch Memory Size" => resources.spilled_bytes = count,
            _ => {}
        }
    }
    resources
}
