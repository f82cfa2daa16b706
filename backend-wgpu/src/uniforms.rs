//! Parameter blocks that do not fit in immediate data. A batch gathers them, and writes them all as it is submitted.

use falx_core::Result;

use crate::gpu::Gpu;

/// Blocks start below this offset.
const CAPACITY: usize = 128 << 10;
/// The bytes that are bound at a time: more than any block, and no more than any device allows.
const WINDOW: u64 = 16 << 10;

pub(crate) fn layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
    let ty = wgpu::BufferBindingType::Uniform;
    let entries = &[wgpu::BindGroupLayoutEntry {
        binding: 0,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: true, min_binding_size: None },
        count: None,
    }];
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
}

/// One buffer serves every batch, since a write to it comes after the batches that were submitted before.
pub(crate) struct Uniforms {
    buffer: wgpu::Buffer,
    pub group: wgpu::BindGroup,
    gathered: Vec<u8>,
}

impl Uniforms {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let buffer =
            gpu.buffer(CAPACITY as u64 + WINDOW, wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST)?;
        let window = wgpu::BufferBinding { buffer: &buffer, offset: 0, size: wgpu::BufferSize::new(WINDOW) };
        let entries = &[wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::Buffer(window) }];
        let group = gpu.call("wgpu cannot bind a kernel's parameters", || {
            gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &layout(&gpu.device),
                entries,
            })
        })?;
        Ok(Self { buffer, group, gathered: Vec::new() })
    }

    pub fn is_full(&self) -> bool {
        self.gathered.len() >= CAPACITY
    }

    /// Adds a block, and gives its dynamic offset.
    pub fn push(&mut self, gpu: &Gpu, block: &[u8]) -> u32 {
        let offset = self.gathered.len();
        self.gathered.extend_from_slice(block);
        let alignment = gpu.limits.min_uniform_buffer_offset_alignment as usize;
        self.gathered.resize(self.gathered.len().next_multiple_of(alignment), 0);
        offset as u32
    }

    pub fn write(&mut self, queue: &wgpu::Queue) {
        if !self.gathered.is_empty() {
            queue.write_buffer(&self.buffer, 0, &self.gathered);
            self.gathered.clear();
        }
    }
}
