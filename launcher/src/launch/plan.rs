//! The checks and steps between a finished builder and a command.

use std::sync::Arc;

use super::args::Slice;
use super::compile::{Job, Key};
use super::scratch::{Scratch, Sizes};
use super::{Call, Compiled, Compiler, Geometry, Options, Packer, Source, log};
use crate::buffer::{Span, staging};
use crate::queue::{Command, Kept, Uses, Work};
use crate::{
    Buffer, Device, DeviceInfo, DeviceKind, Error, ErrorKind, Event, Queue, Result, graph, ir, settings, workers,
};

pub(crate) enum Code {
    Rust(Source),
    Native(Arc<dyn NativeCode>),
}

/// A kernel that was not written in Rust.
pub(crate) trait NativeCode: Send + Sync {
    fn name(&self) -> &str;

    /// Its program, if that is for `device`. This is called at every launch, and never blocks.
    fn load(&self, device: &Device) -> Result<Arc<Compiled>>;
}

/// A [`Launch`](crate::Launch) without its type.
pub(crate) struct Plan<'a> {
    pub code: Code,
    pub args: Packer<'a>,
    pub geometry: Option<Geometry>,
    pub queue: Option<Queue>,
    pub after: Vec<Event>,
    pub timed: bool,
    pub(super) scratch: Sizes,
    /// Handed to the back end with each dispatch.
    pub options: Option<Options>,
    pub compiler: Option<Arc<dyn Compiler>>,
}

/// A launch that has passed its checks on one device.
#[derive(Clone, Copy)]
struct Checked {
    geometry: Geometry,
    shape: ir::Shape,
}

impl<'a> Plan<'a> {
    #[inline]
    pub fn new(code: Code) -> Self {
        let (args, scratch) = (Packer::default(), Sizes::default());
        Self {
            code,
            args,
            geometry: None,
            queue: None,
            after: Vec::new(),
            timed: false,
            scratch,
            options: None,
            compiler: None,
        }
    }

    pub fn name(&self) -> &str {
        match &self.code {
            Code::Rust(source) => source.name,
            Code::Native(code) => code.name(),
        }
    }

    #[cold]
    fn invalid(&self, problem: &str) -> Error {
        Error::new(ErrorKind::InvalidLaunch, format!("kernel `{}` {problem}", self.name()))
    }

    #[inline]
    fn spans(&self) -> impl Iterator<Item = (Span<'a>, bool)> {
        self.args.slices.iter().filter_map(|slice| match *slice {
            Slice::Device { span, write } => Some((span, write)),
            Slice::Host(_) | Slice::HostMut(_) => None,
        })
    }

    /// Compute follows data: the queue of the first written buffer, else of the first, unless one was named.
    #[inline]
    fn own_queue(&self) -> Option<&Queue> {
        let home = || self.spans().find(|(_, write)| *write).or_else(|| self.spans().next()).map(|(span, _)| span.home);
        self.queue.as_ref().or_else(home)
    }

    #[inline]
    pub fn queue(&self) -> Result<&Queue> {
        self.own_queue().map_or_else(|| Queue::global(), Ok)
    }

    /// Whether any argument is host data that must be copied back.
    #[inline]
    pub fn writes_host_data(&self) -> bool {
        self.args.slices.iter().any(|slice| matches!(slice, Slice::HostMut(_)))
    }

    #[inline]
    fn check(&self, queue: &Queue) -> Result<Checked> {
        queue.0.open.check()?;
        for (at, (span, write)) in self.spans().enumerate() {
            span.check_on(queue).map_err(|error| error.context(format_args!("kernel `{}`", self.name())))?;
            if span.is_pinned() {
                return Err(
                    self.invalid("is given a pinned buffer, which only copies can use; make it with `queue.mapped`")
                );
            }
            if self.spans().take(at).any(|(other, written)| (write || written) && span.overlaps(other)) {
                return Err(self.invalid("writes an argument that overlaps another; give it disjoint views"));
            }
        }
        self.check_range(queue.device().info(), queue.device())
    }

    #[inline]
    fn check_range(&self, info: &DeviceInfo, device: &dyn std::fmt::Display) -> Result<Checked> {
        let geometry =
            self.geometry.ok_or_else(|| self.invalid("has no range; call `.range(..)` before submitting it"))?;
        let named = std::fmt::from_fn(|f| write!(f, "{device} ({})", info.name));
        let mut shape = ir::Shape::new(geometry.group_on(info, &named).map_err(|problem| self.invalid(&problem))?);
        let most = |axis: usize| u64::from(info.limits.group_count[axis]) * u64::from(shape.group[axis]);
        shape.split = (0..3).any(|axis| geometry.range[axis] > most(axis));
        shape.aligned = self.spans().all(|(span, _)| span.address().is_multiple_of(16));
        shape.small = geometry.range.iter().all(|&size| size < 1 << 31);
        Ok(Checked { geometry, shape })
    }

    #[inline]
    fn key(&self, source: &Source, checked: &Checked) -> Key {
        source.key(&self.args.constants, checked.shape)
    }

    /// A kernel that is linked with native code is kept by that code, not by the queue.
    #[inline]
    fn cached(&self, queue: &Queue, source: &Source, checked: &Checked) -> Option<Arc<Compiled>> {
        self.compiler.is_none().then(|| queue.0.kernels.get(&self.key(source, checked)))?
    }

    #[cold]
    fn job(&self, source: &Source, checked: &Checked) -> Job {
        let written = self.args.slices.iter().map(|slice| match slice {
            Slice::Device { write, .. } => *write,
            Slice::Host(_) | Slice::HostMut(_) => true,
        });
        Job {
            source: *source,
            key: self.key(source, checked),
            compiler: self.compiler.clone(),
            may_shrink: checked.geometry.group.is_none(),
            layout: (self.args.scalars.bytes().len(), written.collect()),
        }
    }

    #[inline]
    fn kernel(&self, queue: &Queue, checked: &Checked) -> Result<Arc<Compiled>> {
        match &self.code {
            Code::Native(code) => code.load(queue.device()),
            Code::Rust(source) => match self.cached(queue, source, checked) {
                Some(kernel) => Ok(kernel),
                None => self.job(source, checked).run(queue),
            },
        }
    }

    async fn kernel_async(&self, queue: &Queue, checked: &Checked) -> Result<Arc<Compiled>> {
        let owned = queue.clone();
        match &self.code {
            Code::Native(code) => code.load(queue.device()),
            Code::Rust(source) => match self.cached(queue, source, checked) {
                Some(kernel) => Ok(kernel),
                None => {
                    let job = self.job(source, checked);
                    workers::CHORES.run(move || job.run(&owned)).await
                }
            },
        }
    }

    /// The program that this launch would run.
    pub fn compile(&self) -> Result<Arc<Compiled>> {
        let queue = self.queue()?;
        self.kernel(queue, &self.check(queue)?)
    }

    /// The IR that this launch would compile. With no queue or buffer, it is for a GPU with the usual limits.
    pub fn device_form(&self) -> Result<ir::Kernel> {
        let Code::Rust(source) = &self.code else { return Err(self.invalid("is native code, which has no IR")) };
        let checked = match self.own_queue() {
            Some(queue) => self.check(queue)?,
            None => {
                let mut gpu = DeviceInfo::new("any GPU", DeviceKind::Gpu);
                (gpu.limits.group_items, gpu.limits.group_size) = (1024, [1024, 1024, 64]);
                self.check_range(&gpu, &"no device")?
            }
        };
        self.job(source, &checked).device_form()
    }

    /// Submits the launch. Also gives the buffers that stand in for its host arguments, in order.
    #[inline]
    pub fn submit(&self) -> Result<(Event, Vec<Buffer<u8>>)> {
        let queue = self.queue()?;
        let _span = tracing::debug_span!("launch", kernel = self.name(), device = %queue.device()).entered();
        let checked = self.check(queue)?;
        let kernel = self.kernel(queue, &checked)?;
        let mut copies = Vec::new();
        for host in self.host_data() {
            copies.push(upload(queue, host)?);
        }
        if self.timed {
            queue.device().start_clock()?;
        }
        if kernel.scratch().next().is_none() {
            return Ok((queue.0.submit(self.command(queue, &checked, kernel, &copies, None)?)?, copies));
        }
        let (scratch, prepared) = (Scratch::allocate(queue, kernel.scratch(), self.scratch)?, kernel.prepared.clone());
        let launch = queue.0.submit(self.command(queue, &checked, kernel, &copies, Some(&scratch))?)?;
        Ok((scratch.end(queue, prepared, launch)?, copies))
    }

    /// As [`submit`](Self::submit), with whatever could block done on a worker.
    async fn submit_async(&self) -> Result<(Event, Vec<Buffer<u8>>)> {
        let queue = &match self.own_queue() {
            Some(queue) => queue.clone(),
            None => workers::CHORES.run(Queue::global).await?.clone(),
        };
        let checked = self.check(queue)?;
        let kernel = self.kernel_async(queue, &checked).await?;
        let (host, timed, sizes) = (self.host_data().map(<[u8]>::to_vec).collect::<Vec<_>>(), self.timed, self.scratch);
        let (mut copies, mut scratch) = (Vec::new(), Scratch::default());
        if !host.is_empty() || timed || kernel.scratch().next().is_some() {
            let (queue, kernel) = (queue.clone(), kernel.clone());
            let prepare = move || {
                timed.then(|| queue.device().start_clock()).transpose()?;
                let copies = host.iter().map(|host| upload(&queue, host)).collect::<Result<_>>()?;
                Result::<_>::Ok((copies, Scratch::allocate(&queue, kernel.scratch(), sizes)?))
            };
            (copies, scratch) = workers::CHORES.run(prepare).await?;
        }
        let _span = tracing::debug_span!("launch", kernel = self.name(), device = %queue.device()).entered();
        let prepared = kernel.prepared.clone();
        let launch = queue.0.enqueue(self.command(queue, &checked, kernel, &copies, Some(&scratch))?)?;
        Ok((scratch.end(queue, prepared, launch)?, copies))
    }

    pub fn run(mut self) -> Result<()> {
        graph::refuse("a wait")?;
        let (event, copies) = self.submit()?;
        event.wait()?;
        self.write_backs(&copies).try_for_each(|(copy, host)| staging::read(copy.span(), host))
    }

    pub async fn run_async(mut self) -> Result<()> {
        graph::refuse("a wait")?;
        let (event, copies) = self.submit_async().await?;
        event.await?;
        // All are fetched before any is written, so that a cancelled future writes back all or nothing.
        let mut results = Vec::new();
        for (copy, host) in self.write_backs(&copies).collect::<Vec<_>>() {
            results.push((copy.download().await?, host));
        }
        results.into_iter().for_each(|(result, host)| host.copy_from_slice(&result));
        Ok(())
    }

    #[inline]
    fn host_data(&self) -> impl Iterator<Item = &[u8]> {
        self.args.slices.iter().filter_map(|slice| match slice {
            Slice::Device { .. } => None,
            Slice::Host(bytes) => Some(&**bytes),
            Slice::HostMut(bytes) => Some(&**bytes),
        })
    }

    fn write_backs<'s>(&'s mut self, copies: &'s [Buffer<u8>]) -> impl Iterator<Item = (&'s Buffer<u8>, &'s mut [u8])> {
        let host = self.args.slices.iter_mut().filter(|slice| !matches!(slice, Slice::Device { .. }));
        copies.iter().zip(host).filter_map(|(copy, slice)| match slice {
            Slice::HostMut(host) => Some((copy, &mut **host)),
            _ => None,
        })
    }

    #[inline]
    fn command(
        &self,
        queue: &Queue,
        Checked { geometry, shape }: &Checked,
        kernel: Arc<Compiled>,
        copies: &[Buffer<u8>],
        scratch: Option<&Scratch>,
    ) -> Result<Command> {
        let (mut uses, mut copies) = (Uses::new(), copies.iter());
        for slice in &self.args.slices {
            uses.push(match slice {
                Slice::Device { span, write } => span.used(*write),
                // As written, whether or not it is: the copy is this launch's alone.
                Slice::Host(_) | Slice::HostMut(_) => copies.next().expect("each has a copy").span().used(true),
            });
        }
        let (range, max_groups) = (geometry.range, queue.device().info().limits.group_count);
        let (groups, group_size) = match &kernel.prepared {
            Some(prepared) => (prepared.groups(range), prepared.kernel.group()),
            None if shape.split => {
                return Err(self.invalid("has more groups than the device launches at once; use fewer"));
            }
            None if self.compiler.is_some() => {
                return Err(self.invalid("is native, so link it by adding to its `Code`"));
            }
            None if let Some(most) =
                kernel.program.max_group_items().filter(|&most| most < shape.group.iter().product()) =>
            {
                return Err(self.invalid(&format!("allows only {most} items in a group; use smaller groups")));
            }
            None => (std::array::from_fn(|axis| range[axis].div_ceil(shape.group[axis].into())), shape.group),
        };
        #[cfg(feature = "cuda")]
        if let Some(options) = &self.options {
            crate::cuda::check_options(&**options, &kernel, queue.device(), groups, group_size)
                .map_err(|error| error.context(format_args!("kernel `{}`", self.name())))?;
        }
        let (heap_bytes, print_bytes) = (self.scratch.heap_with_header(), self.scratch.print);
        let (scalars, options) = (self.args.scalars.clone(), self.options.clone());
        let call = Call { scalars, range, groups, group_size, max_groups, heap_bytes, print_bytes, options };
        if settings::get().log_launches {
            log::launch(self.name(), queue.device(), geometry, &kernel, &call, &uses);
        }
        if let Some(scratch) = scratch {
            for source in kernel.scratch() {
                uses.push(scratch.begin(queue, source)?);
            }
        }

        let mut kept = Kept { uses, kernel: None, extras: None };
        if self.timed || !self.after.is_empty() {
            (kept.extras().timed, kept.extras().after) = (self.timed, self.after.clone());
        }
        if geometry.is_empty() {
            return Ok(Command { work: Work::Nothing, kept });
        }
        kept.kernel = Some(kernel);
        Ok(Command { work: Work::Launch(call), kept })
    }
}

fn upload(queue: &Queue, host: &[u8]) -> Result<Buffer<u8>> {
    if host.is_empty() {
        return queue.allocate(0);
    }
    graph::refuse("a host argument")?;
    queue.upload(host)
}
