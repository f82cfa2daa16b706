//! From a kernel to a compute pipeline.

use std::any::Any;
use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

use ash::vk;
use falx_codegen::spirv;
use falx_core::backend::{ALIGNMENT, Dispatch, Program, Resources, ir};
use falx_core::dump::Dump;
use falx_core::pace::Timings;
use falx_core::{Error, ErrorKind, Result};

use crate::bindings::Bindings;
use crate::cache::Cache;
use crate::device::Device;
use crate::memory::{Buffer, Place};
use crate::native::Native;
use crate::physical::on;
use crate::statistics;

pub(crate) struct Pipeline {
    handle: OnceLock<Result<vk::Pipeline>>,
    pub(crate) layout: vk::PipelineLayout,
    /// The kernel's constant tables, whose address follows those of the bindings.
    pub(crate) tables: Option<Buffer>,
    /// Whether the arguments go in memory, and only their address in the push constants.
    pub(crate) spilled: bool,
    pub(crate) timings: Timings,
    resources: OnceLock<Resources>,
    native: Option<Native>,
    device: Arc<Device>,
}

impl Program for Pipeline {
    fn resources(&self, _: u32, _: Option<&(dyn Any + Send + Sync)>) -> Resources {
        let Some(&Ok(handle)) = self.handle.get() else { return Resources::default() };
        // SAFETY: `create` made the pipeline, which lives as long as this does.
        *self.resources.get_or_init(|| unsafe { statistics::resources(&self.device, handle) })
    }
}

impl Pipeline {
    pub(crate) fn compile(device: &Arc<Device>, kernel: &ir::Kernel) -> Result<Self> {
        device.usable()?;
        let named = |error: Error| error.context(format_args!("cannot compile kernel `{}`", kernel.name));
        let shader = spirv::shader(kernel, &device.adapter.options)
            .map_err(|error| named(Error::new(ErrorKind::Compile, error.to_string())))?;
        if let Some(dump) = Dump::new(&kernel.name, bytemuck::cast_slice(&shader.words)) {
            dump.write("spv", bytemuck::cast_slice(&shader.words));
        }

        let entry = CString::new(spirv::ENTRY).expect("the name has no NUL");
        let subgroups = shader.uses_subgroups.then(|| kernel.group());
        // SAFETY: the emitter writes valid SPIR-V for a device with these options.
        let handle = unsafe { create(device, device.layout(), &shader.words, &entry, subgroups) }.map_err(named)?;
        let handle = OnceLock::from(Ok(handle));
        let mut pipeline = Self {
            handle,
            layout: device.layout(),
            tables: None,
            spilled: shader.spilled,
            timings: Timings::default(),
            resources: OnceLock::new(),
            native: None,
            device: device.clone(),
        };
        pipeline.tables = (!shader.tables.is_empty()).then(|| upload(device, &shader.tables)).transpose()?;
        Ok(pipeline)
    }

    pub(crate) fn native(device: &Arc<Device>, native: Native) -> Self {
        let layout = native.bindings.as_ref().map_or(device.layout(), |bindings| bindings.layout);
        Self {
            handle: OnceLock::new(),
            layout,
            tables: None,
            spilled: false,
            timings: Timings::default(),
            resources: OnceLock::new(),
            native: Some(native),
            device: device.clone(),
        }
    }

    /// A driver may crash on invalid SPIR-V, so it first sees a native shader here: loading one is safe, and only
    /// launching it is not.
    ///
    /// # Safety
    ///
    /// If this is a native shader, its code is valid.
    #[inline]
    pub(crate) unsafe fn handle(&self) -> Result<vk::Pipeline> {
        let build = || {
            let native = self.native.as_ref().expect("a Rust kernel is built at once");
            // SAFETY: by the caller's promise, and the layout was made for it.
            unsafe { create(&self.device, self.layout, &native.words, &native.entry, None) }
        };
        self.handle.get_or_init(build).clone()
    }

    /// How a launch binds its buffers, unless that is by address. It is an error to launch a native shader in groups
    /// of another size than its own.
    #[inline]
    pub(crate) fn bindings_for(&self, dispatch: &Dispatch<'_>) -> Result<Option<&Bindings>> {
        match &self.native {
            Some(Native { group, .. }) if *group != dispatch.group_size => {
                let given = dispatch.group_size;
                let message = format!("the shader has groups of {group:?} on axes x, y and z, not {given:?}");
                Err(Error::new(ErrorKind::InvalidLaunch, message + "; launch it over an `NdRange` with that size"))
            }
            native => Ok(native.as_ref().and_then(|native| native.bindings.as_ref())),
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        if let Some(&Ok(handle)) = self.handle.get() {
            // SAFETY: no work that uses the pipeline is in flight.
            unsafe { self.device.destroy_pipeline(handle, None) };
        }
    }
}

fn upload(device: &Arc<Device>, bytes: &[u8]) -> Result<Buffer> {
    let mut buffer = Buffer::new(device, (bytes.len() as u64).next_multiple_of(ALIGNMENT), Place::Upload)?;
    // SAFETY: the device has not yet heard of the buffer.
    let contents = unsafe { buffer.contents() };
    contents[..bytes.len()].copy_from_slice(bytes);
    Ok(buffer)
}

/// Has the driver compile a module, or load what it made of it before. `subgroups` is the group size of a kernel that
/// depends on how its groups are divided.
///
/// # Safety
///
/// The module is valid for the device and the layout, and has a compute entry point of this name.
unsafe fn create(
    device: &Device,
    layout: vk::PipelineLayout,
    words: &[u32],
    entry: &CStr,
    subgroups: Option<[u32; 3]>,
) -> Result<vk::Pipeline> {
    let cache = Cache::open(device, words, entry)?;
    // SAFETY: the caller vouches for the module.
    let module = unsafe { device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None) }
        .map_err(|code| device.failed("vkCreateShaderModule", code))?;

    let physical = &device.adapter.physical;
    let size = physical.v11.subgroup_size;
    let mut fixed_size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(size);
    let mut stage =
        vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE).module(module).name(entry);
    // Left alone, some drivers run narrower subgroups than they report.
    if let Some(group) = subgroups
        && on(physical.features.subgroup_sizes.subgroup_size_control)
    {
        if on(physical.features.subgroup_sizes.compute_full_subgroups) && group[0].is_multiple_of(size) {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        }
        if physical.can_fix_subgroup_size(group.iter().product()) {
            stage = stage.push_next(&mut fixed_size);
        }
    }

    let info = vk::ComputePipelineCreateInfo::default().flags(statistics::flags(device)).stage(stage).layout(layout);
    // SAFETY: as above; and a pipeline does not need its module once it is made.
    let created = unsafe {
        let created = device.create_compute_pipelines(cache.handle, &[info], None);
        device.destroy_shader_module(module, None);
        created
    };
    let pipelines = created.map_err(|(_, code)| match device.failed("vkCreateComputePipelines", code) {
        error if error.kind() == ErrorKind::Driver => Error::new(ErrorKind::Compile, error.message()),
        error => error,
    })?;
    cache.save();
    Ok(pipelines[0])
}
