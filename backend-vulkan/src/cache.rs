//! What the driver made of a module, kept on disk.

use std::ffi::CStr;

use ash::vk;
use falx_core::Result;
use falx_core::cache::Key;

use crate::device::Device;

/// A pipeline cache for one module.
pub(crate) struct Cache<'a> {
    pub(crate) handle: vk::PipelineCache,
    key: Key,
    was_on_disk: bool,
    device: &'a Device,
}

impl<'a> Cache<'a> {
    pub(crate) fn open(device: &'a Device, words: &[u32], entry: &CStr) -> Result<Self> {
        let adapter = &device.adapter;
        let key = Key::new("vulkan")
            .with(bytemuck::cast_slice(words))
            .with(entry.to_bytes())
            .with(adapter.options.push_constant_bytes.to_le_bytes())
            .with(adapter.physical.core.pipeline_cache_uuid)
            .with(&adapter.info.name)
            .with(&adapter.info.driver);
        let saved = device.disk_cache.get(&key);
        let info = vk::PipelineCacheCreateInfo::default().initial_data(saved.as_deref().unwrap_or_default());
        // SAFETY: the data, whose checksum held, came from this driver.
        let handle = unsafe { device.create_pipeline_cache(&info, None) }
            .map_err(|code| device.failed("vkCreatePipelineCache", code))?;
        Ok(Self { handle, key, was_on_disk: saved.is_some(), device })
    }

    /// Call once the pipeline has been made. A driver that keeps nothing gives only a header, which is not saved.
    pub(crate) fn save(&self) {
        if !self.was_on_disk
            // SAFETY: the cache is alive.
            && let Ok(data) = unsafe { self.device.get_pipeline_cache_data(self.handle) }
            && data.len() > size_of::<vk::PipelineCacheHeaderVersionOne>()
        {
            self.device.disk_cache.put(&self.key, &data);
        }
    }
}

impl Drop for Cache<'_> {
    fn drop(&mut self) {
        // SAFETY: a pipeline does not need its cache once it is made.
        unsafe { self.device.destroy_pipeline_cache(self.handle, None) };
    }
}
