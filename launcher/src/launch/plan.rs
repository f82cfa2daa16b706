//! What a builder has gathered, checking it against a device, and finding its program.

use std::sync::Arc;

use falx_core::native::Build;
use falx_ir as ir;
use falx_lang::__lang::{Step, Usage};
use smallvec::SmallVec;

use super::args::Slice;
use super::cache::ProgramKey;
use super::compile::Compilation;
use super::scratch::Sizes;
use super::{Compiled, Compiler, Geometry, Options, Packer, RustKernel};
use crate::buffer::Span;
use crate::{Device, DeviceInfo, DeviceKind, Error, ErrorKind, Event, Queue, Result};

pub(crate) enum Code {
    Rust(RustKernel),
    Native(Arc<dyn NativeCode>),
}

/// A kernel that was not written in Rust.
pub(crate) trait NativeCode: Send + Sync {
    fn name(&self) -> &str;

    /// What it was built from.
    fn build(&self) -> &Build;

    /// Its program, if that is for `device`. This is called at every launch, and never blocks.
    fn load(&self, device: &Device) -> Result<Arc<Compiled>>;
}

/// A [`Launch`](crate::Launch) without its type.
pub(crate) struct Plan<'a> {
    pub code: Code,
    pub args: Packer<'a>,
    pub geometry: Option<Geometry>,
    /// Which step of a reduction it is.
    pub(super) step: Option<Step>,
    /// The range as the program wrote it, if a reduction has made `geometry` that of the threads which run its items.
    pub(super) reduced_range: Option<Geometry>,
    pub queue: Option<Queue>,
    pub after: Vec<Event>,
    pub timed: bool,
    /// Whether it is compiled for its very range, lengths and strides.
    pub(super) specialized: bool,
    pub(super) max_registers: Option<u32>,
    /// Whether it runs only to be timed, so that it is not watched and what it prints is dropped.
    pub(super) is_trial: bool,
    pub(super) scratch: Sizes,
    /// Handed to the back end with each dispatch.
    pub options: Option<Options>,
    pub compiler: Option<Arc<dyn Compiler>>,
}

/// A launch that has passed its checks on one device.
#[derive(Clone, Copy)]
pub(super) struct Checked {
    pub geometry: Geometry,
    shape: ir::Shape,
    /// The strides of 1 that it is compiled for, as in [`Packer::unit_strides`].
    unit_strides: u64,
    /// Whether it asks for the program that looks for races.
    watched: bool,
}

impl Checked {
    pub fn unwatched(self) -> Self {
        Self { watched: false, ..self }
    }
}

impl<'a> Plan<'a> {
    #[inline]
    pub fn new(code: Code) -> Self {
        let args = Packer::new();
        let scratch = Sizes::default();
        Self {
            code,
            args,
            geometry: None,
            step: None,
            reduced_range: None,
            queue: None,
            after: Vec::new(),
            timed: false,
            specialized: false,
            max_registers: None,
            is_trial: false,
            scratch,
            options: None,
            compiler: None,
        }
    }

    /// The same plan, to which arguments that live less long can be added.
    #[inline]
    pub(super) fn shortened<'b>(self) -> Plan<'b>
    where
        'a: 'b,
    {
        // A `SmallVec` is invariant, so each slice has to move.
        let mut slices = SmallVec::<[Slice<'b>; 4]>::new();
        for slice in self.args.slices {
            slices.push(slice);
        }
        Plan { args: Packer { slices, ..self.args }, ..self }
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

    /// The range of its items, given that of its threads.
    #[inline]
    pub(super) fn item_range<'s>(&'s self, threads: &'s Geometry) -> &'s Geometry {
        self.reduced_range.as_ref().unwrap_or(threads)
    }

    /// The queue that was named, else that of the first written buffer.
    pub(super) fn writing_queue(&self) -> Option<&Queue> {
        self.queue.as_ref().or_else(|| self.spans().find(|(_, write)| *write).map(|(span, _)| span.home))
    }

    /// Compute follows data: the queue of the first written buffer, else of the first, unless one was named.
    #[inline]
    pub(super) fn own_queue(&self) -> Option<&Queue> {
        let home = || self.spans().find(|(_, write)| *write).or_else(|| self.spans().next()).map(|(span, _)| span.home);
        self.queue.as_ref().or_else(home)
    }

    #[inline]
    pub fn queue(&self) -> Result<&Queue> {
        self.own_queue().map_or_else(|| Queue::global(), Ok)
    }

    #[inline]
    pub(super) fn check(&self, queue: &Queue) -> Result<Checked> {
        queue.open_device().check()?;
        let mut may_alias = false;
        for (at, (span, write)) in self.spans().enumerate() {
            span.check_on(queue).map_err(|error| error.context(format_args!("kernel `{}`", self.name())))?;
            if span.is_pinned() {
                return Err(
                    self.invalid("is given a pinned buffer, which only copies can use; make it with `queue.mapped`")
                );
            }
            may_alias |= self.spans().take(at).any(|(other, written)| (write || written) && span.overlaps(other));
        }
        if may_alias && self.args.has_aliased_writes() {
            return Err(self.invalid("writes an argument that overlaps another; give it disjoint views"));
        }
        self.check_range_on(queue.device())
    }

    #[inline(always)]
    pub(super) fn check_range_on(&self, device: &Device) -> Result<Checked> {
        self.check_range(device.info(), device.target(), device)
    }

    /// As [`check`](Self::check), for a launch that is to run, and so may be watched for races.
    #[inline]
    pub(super) fn check_to_run(&self, queue: &Queue) -> Result<Checked> {
        let checked = self.check(queue)?;
        Ok(Checked { watched: self.is_watched(self.item_range(&checked.geometry))?, ..checked })
    }

    #[inline(always)]
    fn check_range(&self, info: &DeviceInfo, target: &ir::Target, device: &dyn std::fmt::Display) -> Result<Checked> {
        let tuning = &target.tuning;
        let geometry =
            self.geometry.ok_or_else(|| self.invalid("has no range; call `.range(..)` before submitting it"))?;
        if geometry.of_groups && self.args.start().is_some() {
            return Err(self.invalid("takes a `Group`, so its range must start at zero; pass the start as an argument"));
        }
        if let Some(start) = self.args.start()
            && let items = self.item_range(&geometry)
            && !items.is_empty()
            && (0..3).any(|axis| start[axis].checked_add(items.range[axis] - 1).is_none())
        {
            return Err(self.invalid("has a range whose last id is past `usize::MAX`; start it lower"));
        }
        let named = std::fmt::from_fn(|f| write!(f, "{device} ({})", info.name));
        let mut shape =
            ir::Shape::new(geometry.group_on(info, tuning, &named).map_err(|problem| self.invalid(&problem))?);
        let covered = geometry.covered_by(shape.group);
        let most = |axis: usize| u64::from(info.limits.group_count[axis]) * u64::from(covered[axis]);
        shape.split = (0..3).any(|axis| geometry.range[axis] > most(axis));
        let few = u64::from(tuning.few_groups) * u64::from(covered.iter().product::<u32>());
        shape.few_groups = geometry.range.iter().product::<u64>() <= few;
        shape.aligned = tuning.vectorize && self.spans().all(|(span, _)| span.address().is_multiple_of(16));
        if geometry.of_groups && target.matrices == Some(ir::Matrices::Teams) {
            shape.regular_views = self.args.regular_views();
        }
        shape.small_buffers = tuning.narrow_addresses && self.args.has_small_slices();
        shape.subgroups = target.subgroups;
        shape.gathered_checks = tuning.gathered_checks;
        shape.max_registers = self.max_registers;
        shape.range = match self.specialized {
            true => ir::KnownRange::exactly(geometry.range),
            false => ir::KnownRange::class_of(geometry.range, geometry.dimensions),
        };
        shape.small_words = self.args.small_words();
        let unit_strides = if tuning.gangs { self.args.unit_strides } else { 0 };
        Ok(Checked { geometry, shape, unit_strides, watched: false })
    }

    #[inline]
    fn usage(&self) -> Usage {
        Usage { has_start: self.args.start().is_some(), step: self.step }
    }

    #[inline]
    fn key(&self, source: &RustKernel, checked: &Checked) -> ProgramKey {
        let sizes = match (self.specialized, checked.geometry.of_groups) {
            (true, _) => self.args.sizes(),
            // How a tile is best loaded depends on which stride is 1.
            (false, true) => self.args.sizes().into_iter().filter(|&(_, size)| size == 1).collect(),
            (false, false) if checked.unit_strides != 0 => self.args.words_at(checked.unit_strides),
            (false, false) => Default::default(),
        };
        source.key(&self.usage(), &self.args.constants, sizes, checked.shape, checked.watched)
    }

    /// A kernel that is linked with native code is kept by that code, not by the queue.
    #[inline]
    fn cached(&self, queue: &Queue, source: &RustKernel, checked: &Checked) -> Option<Arc<Compiled>> {
        let range = checked.geometry.range;
        let scalars = self.args.scalars.bytes();
        self.compiler.is_none().then(|| queue.kernels().get(&self.key(source, checked), range, scalars))?
    }

    #[cold]
    pub(super) fn compilation(&self, source: &RustKernel, checked: &Checked) -> Compilation {
        let written = self.args.slices.iter().map(|slice| match slice {
            Slice::Device { write, .. } => *write,
            Slice::Host(_) | Slice::HostMut(_) => true,
        });
        Compilation {
            source: *source,
            usage: self.usage(),
            key: self.key(source, checked),
            compiler: self.compiler.clone(),
            may_shrink: self.item_range(&checked.geometry).group.is_none(),
            range: checked.geometry.range,
            scalars: self.args.scalars.bytes().to_vec(),
            written: written.collect(),
        }
    }

    #[inline]
    pub(super) fn kernel(&self, queue: &Queue, checked: &Checked) -> Result<Arc<Compiled>> {
        match &self.code {
            Code::Native(code) => code.load(queue.device()),
            Code::Rust(source) => match self.cached(queue, source, checked) {
                Some(kernel) => Ok(kernel),
                None => self.compilation(source, checked).run(queue),
            },
        }
    }

    pub(super) async fn kernel_async(&self, queue: &Queue, checked: &Checked) -> Result<Arc<Compiled>> {
        let owned = queue.clone();
        match &self.code {
            Code::Native(code) => code.load(queue.device()),
            Code::Rust(source) => match self.cached(queue, source, checked) {
                Some(kernel) => Ok(kernel),
                None => {
                    let compilation = self.compilation(source, checked);
                    queue.run_chore(move || compilation.run(&owned)).await
                }
            },
        }
    }

    /// The program that this launch would run, were it not watched for races.
    #[cfg(feature = "falx-backend-cuda")]
    pub fn compile(&self) -> Result<Arc<Compiled>> {
        let queue = self.queue()?;
        self.kernel(queue, &self.check(queue)?)
    }

    /// The IR that this launch would compile. With no queue or buffer, it is for the `target` of a GPU with the usual
    /// limits.
    pub fn device_form(&self, target: fn(&DeviceInfo) -> ir::Target) -> Result<ir::Kernel> {
        let Code::Rust(source) = &self.code else { return Err(self.invalid("is native code, which has no IR")) };
        let checked = match self.own_queue() {
            Some(queue) => self.check(queue)?,
            None => {
                let mut gpu = DeviceInfo::new("any GPU", DeviceKind::Gpu);
                gpu.limits.group_items = 1024;
                gpu.limits.group_size = [1024, 1024, 64];
                self.check_range(&gpu, &target(&gpu), &"no device")?
            }
        };
        self.compilation(source, &checked).device_form()
    }

    /// The group counts and the group size on the hardware's axes.
    #[inline]
    pub(super) fn grid(&self, checked: &Checked, kernel: &Compiled) -> Result<([u64; 3], [u32; 3])> {
        let Checked { geometry: Geometry { range, .. }, shape, .. } = checked;
        if let Some(prepared) = &kernel.prepared {
            // A reduction's groups each have a share of its items, however few threads the kernel leaves them.
            let sharing = self.reduced_range.map(|_| [range[0] / u64::from(shape.group[0]), 1, 1]);
            return Ok((sharing.unwrap_or_else(|| prepared.groups(*range)), prepared.kernel.group()));
        }
        if shape.split {
            return Err(self.invalid("has more groups than the device launches at once; use fewer"));
        }
        if self.compiler.is_some() {
            return Err(self.invalid("is native, so link it by adding to its `Code`"));
        }
        if let Some(most) = kernel.program.max_group_items().filter(|&most| most < shape.group.iter().product()) {
            return Err(self.invalid(&format!("allows only {most} items in a group; use smaller groups")));
        }
        Ok((std::array::from_fn(|axis| range[axis].div_ceil(shape.group[axis].into())), shape.group))
    }
}
