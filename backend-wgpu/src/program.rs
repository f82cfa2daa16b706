//! Kernels that are compiled from IR.

use std::sync::Arc;

use falx_codegen::wgsl::{self, Options, Shader};
use falx_core::backend::{self, Access, Binding, Dispatch, Region, downcast, ir};
use falx_core::dump::Dump;
use falx_core::pace::{Cost, Timings};
use falx_core::{Error, ErrorKind, Feature, Result};
use smallvec::SmallVec;

use crate::gpu::Gpu;
use crate::memory::{DeviceMemory, buffer_of};
use crate::pipeline::{Bound, LazyPipeline, Pipeline};
use crate::stream::Batch;

pub(crate) struct Program {
    pipeline: Pipeline,
    /// Which of a dispatch's bindings the pipeline takes.
    bindings: Vec<usize>,
    /// The constant tables that are bound after those.
    tables: Option<DeviceMemory>,
    /// For a kernel with wide accesses: its IR, and a pipeline that declares no array of vectors. An application's
    /// buffer may not hold a whole number of those.
    scalar: Option<(ir::Kernel, LazyPipeline)>,
    timings: Timings,
}

impl backend::Program for Program {}

impl Program {
    pub fn compile(gpu: &Arc<Gpu>, kernel: &ir::Kernel) -> Result<Self> {
        let options = options(gpu);
        let (pipeline, Shader { bindings, tables, .. }) = translate(gpu, kernel, &options)?;
        let tables = (!tables.is_empty()).then(|| DeviceMemory::with_contents(gpu, &tables)).transpose()?;
        let wide = options.vectors && kernel.contains(|op| matches!(op, ir::Op::LoadWide(..) | ir::Op::StoreWide(..)));
        let scalar = wide.then(|| (kernel.clone(), LazyPipeline::default()));
        Ok(Self { pipeline, bindings, tables, scalar, timings: Timings::default() })
    }

    pub fn launch(&self, batch: &mut Batch, dispatch: &Dispatch<'_>) -> Result<()> {
        let regions = self.bindings.iter().map(|&n| dispatch.bindings[n].region);
        let mut bindings: SmallVec<[_; 8]> =
            regions.clone().map(|region| Bound::whole(downcast(region.memory))).collect();
        if bindings.iter().any(|bound| bound.memory.imported) {
            check_aliases(dispatch.bindings)?;
        }
        let pipeline = match &self.scalar {
            Some((kernel, scalar)) if bindings.iter().any(|bound| !bound.memory.buffer.size().is_multiple_of(16)) => {
                let compile =
                    || Ok(translate(&batch.gpu, kernel, &Options { vectors: false, ..options(&batch.gpu) })?.0);
                scalar.get(compile)?
            }
            _ => &self.pipeline,
        };
        bindings.extend(self.tables.as_ref().map(Bound::whole));
        let offsets = regions.map(|region| region.offset as u32);
        batch.make_room(Cost::Launch(&self.timings, dispatch))?;
        batch.dispatch(pipeline, &bindings, (dispatch.parameters, offsets), dispatch.groups)
    }
}

/// falx cannot see that two of its allocations are one buffer, which the application has imported twice.
fn check_aliases(bindings: &[Binding<'_>]) -> Result<()> {
    let overlap = |a: Region<'_>, b: Region<'_>| {
        buffer_of(a.memory) == buffer_of(b.memory) && a.offset.max(b.offset) < (a.offset + a.len).min(b.offset + b.len)
    };
    let conflict =
        |a: &Binding<'_>, b: &Binding<'_>| [a.access, b.access].contains(&Access::Write) && overlap(a.region, b.region);
    if bindings.iter().enumerate().any(|(n, a)| bindings[..n].iter().any(|b| conflict(a, b))) {
        let message = "two arguments are the same wgpu buffer, and the kernel writes one; wrap it once, and split that";
        return Err(Error::new(ErrorKind::InvalidLaunch, message));
    }
    Ok(())
}

pub(crate) fn options(gpu: &Gpu) -> Options {
    let features = gpu.device.features();
    let adapter = gpu.device.adapter_info();
    Options {
        target: crate::target::target(&adapter, features),
        immediate_bytes: if features.contains(wgpu::Features::IMMEDIATES) { gpu.limits.max_immediate_size } else { 0 },
        storage_buffers: gpu.limits.max_storage_buffers_per_shader_stage,
        // Metal may store a whole vector to change one component.
        vectors: adapter.backend == wgpu::Backend::Vulkan,
    }
}

/// Refuses a shader that binds more than `most` storage buffers.
fn check_buffers(kernel: &ir::Kernel, shader: &Shader, most: usize) -> Result<()> {
    let wanted = shader.storage_buffers();
    if wanted <= most {
        return Ok(());
    }
    let sources: Vec<_> = kernel.bindings().map(|(_, global)| global.source).collect();
    let bound = |source| shader.bindings.iter().filter(|&&at| sources[at] == source).count();
    let arguments = bound(ir::Source::Argument);
    let faults = match bound(ir::Source::FaultRecords) {
        0 => "",
        _ => ". Two are there because it can fault, as it may by an overflow in a debug build",
    };
    let message = format!(
        "it binds {wanted} buffers, of which {arguments} are arguments, but this wgpu device allows {most}; pass fewer, \
         or raise `max_storage_buffers_per_shader_stage`{faults}"
    );
    Err(Error::new(ErrorKind::InvalidLaunch, message))
}

fn translate(gpu: &Gpu, kernel: &ir::Kernel, options: &Options) -> Result<(Pipeline, Shader)> {
    let name = &kernel.name;
    let shader = wgsl::emit(kernel, options).map_err(|error| {
        let message = format!("kernel `{name}`: {error}");
        match error {
            wgsl::Error::Fence(_) => Error::unsupported(Feature::Fences, message),
            wgsl::Error::Call(_) => Error::unsupported(Feature::ExternalFunctions, message),
        }
    })?;
    if let Some(dump) = Dump::new(name, &shader.source) {
        dump.write("wgsl", &shader.source);
    }
    check_buffers(kernel, &shader, options.storage_buffers as usize)?;
    // SAFETY: the IR makes no access out of bounds, and never divides by zero.
    Ok((unsafe { Pipeline::trusted(gpu, name, &shader)? }, shader))
}
