//! A stream: commands gathered into one encoder, and launches in a row into one pass.

use std::any::Any;
use std::sync::Arc;

use falx_codegen::wgsl::Parameters;
use falx_core::Result;
use falx_core::backend::{self, Dispatch, Region, Stream, downcast};

use crate::gpu::Gpu;
use crate::mark::{Mark, Timestamp};
use crate::memory::{DeviceMemory, HostMemory};
use crate::native;
use crate::pipeline::{BindingKey, Bound, Pipeline};
use crate::program::Program;
use crate::readback::Readback;
use crate::uniforms::Uniforms;

pub(crate) struct Batch {
    pub gpu: Arc<Gpu>,
    /// Before the encoder, so that it ends first.
    pass: Option<Pass>,
    encoder: Option<wgpu::CommandEncoder>,
    uniforms: Option<Uniforms>,
    /// Where a parameter block is put together, and the one before it.
    block: Vec<u8>,
    last_block: Vec<u8>,
    /// Those recorded since the last mark.
    pub downloads: Vec<Readback>,
}

struct Pass {
    raw: wgpu::ComputePass<'static>,
    bound: Option<BindingKey>,
    /// The pipeline that is set. Its immediate data is the last parameter block, if it takes that there.
    pipeline: Option<wgpu::ComputePipeline>,
}

impl Batch {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        Self {
            gpu,
            pass: None,
            encoder: None,
            uniforms: None,
            block: Vec::new(),
            last_block: Vec::new(),
            downloads: Vec::new(),
        }
    }

    /// The encoder, outside any pass. What goes wrong in it is reported when it is submitted.
    pub fn encoder(&mut self) -> Result<&mut wgpu::CommandEncoder> {
        self.pass = None;
        let create = || self.gpu.device.create_command_encoder(&Default::default());
        let encoder = match self.encoder.take() {
            Some(encoder) => encoder,
            None => self.gpu.call("wgpu cannot make a command encoder", create)?,
        };
        Ok(self.encoder.insert(encoder))
    }

    pub fn is_empty(&self) -> bool {
        self.encoder.is_none()
    }

    /// Records a dispatch whose parameter block starts with `parameters`, followed by `words`.
    pub fn dispatch(
        &mut self,
        pipeline: &Pipeline,
        bindings: &[Bound<'_>],
        (parameters, words): (&[u8], impl IntoIterator<Item = u32>),
        [x, y, z]: [u32; 3],
    ) -> Result<()> {
        if pipeline.parameters == Parameters::Uniform {
            match &self.uniforms {
                None => self.uniforms = Some(Uniforms::new(&self.gpu)?),
                Some(uniforms) if uniforms.is_full() => _ = self.submit()?,
                Some(_) => {}
            }
        }
        let pass = match &mut self.pass {
            Some(pass) => pass,
            None => {
                let raw = self.encoder()?.begin_compute_pass(&Default::default()).forget_lifetime();
                self.pass.insert(Pass { raw, bound: None, pipeline: None })
            }
        };

        if !pass.bound.as_ref().is_some_and(|bound| bound.matches(bindings)) {
            let key = BindingKey::new(bindings);
            pass.raw.set_bind_group(0, &pipeline.bind(&self.gpu, &key, bindings)?, &[]);
            pass.bound = Some(key);
        }
        let same_pipeline = pass.pipeline.as_ref() == Some(&pipeline.raw);
        if !same_pipeline {
            pass.raw.set_pipeline(pass.pipeline.insert(pipeline.raw.clone()));
        }

        std::mem::swap(&mut self.block, &mut self.last_block);
        self.block.clear();
        self.block.extend_from_slice(parameters);
        self.block.extend(words.into_iter().flat_map(u32::to_le_bytes));
        self.block.resize(pipeline.parameter_bytes, 0);
        match &mut self.uniforms {
            Some(uniforms) if pipeline.parameters == Parameters::Uniform => {
                let offset = uniforms.push(&self.gpu, &self.block);
                pass.raw.set_bind_group(1, &uniforms.group, &[offset]);
            }
            _ if same_pipeline && self.block == self.last_block => {}
            _ => pass.raw.set_immediates(0, &self.block),
        }
        pass.raw.dispatch_workgroups(x, y, z);
        Ok(())
    }

    /// Submits what has been recorded. If that fails, work that was accepted is gone, and so is the device.
    pub fn submit(&mut self) -> Result<wgpu::SubmissionIndex> {
        let Self { gpu, pass, encoder, uniforms, .. } = self;
        let submitted = gpu.call("wgpu refused a batch of commands", || {
            *pass = None;
            uniforms.iter_mut().for_each(|uniforms| uniforms.write(&gpu.queue));
            gpu.queue.submit(encoder.take().map(wgpu::CommandEncoder::finish))
        });
        submitted.map_err(|error| gpu.lose(error))?.ok_or_else(|| gpu.lose("a batch of commands did not start"))
    }
}

// SAFETY: wgpu runs commands in the order of their submission, with the barriers that they need. `transfer` keeps
// uploads in that order too, and touches no byte outside its regions.
unsafe impl Stream for Batch {
    unsafe fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        match (dispatch.program as &dyn Any).downcast_ref::<Program>() {
            Some(program) => program.launch(self, dispatch),
            None => downcast::<native::Kernel>(dispatch.program).launch(self, dispatch),
        }
    }

    unsafe fn copy(&mut self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        let host = |region: Region<'_>| (region.memory as &dyn Any).downcast_ref::<HostMemory>().cloned();
        match (host(from), host(to)) {
            (Some(source), _) => {
                // SAFETY: the region lies within its memory, and holds its final bytes.
                let bytes = unsafe { source.read(from.offset, from.len) };
                self.upload(bytes, downcast(to.memory), to.offset)
            }
            (_, Some(target)) => {
                let source = &downcast::<DeviceMemory>(from.memory).buffer;
                // SAFETY: the region lies within its memory, and is left alone until a later mark completes.
                unsafe { self.download(source, from.offset, from.len, target, to.offset) }
            }
            _ => self.copy_bytes((downcast(from.memory), from.offset), (downcast(to.memory), to.offset), to.len),
        }
    }

    unsafe fn fill(&mut self, to: Region<'_>, word: u32) -> Result<()> {
        self.fill_words(downcast(to.memory), to.offset, to.len, word)
    }

    fn mark(&mut self, timed: bool) -> Result<Arc<dyn backend::Mark>> {
        let timestamp = timed.then(|| Timestamp::record(self)).transpose()?;
        let submission = self.submit()?;
        let downloads = self.gpu.readbacks.append(&mut self.downloads);
        Ok(Arc::new(Mark { gpu: self.gpu.clone(), submission, downloads, timestamp }))
    }

    unsafe fn wait(&mut self, _: &dyn backend::Mark) -> Result<()> {
        // The mark's work is already in the device's only queue.
        self.gpu.check()
    }
}
