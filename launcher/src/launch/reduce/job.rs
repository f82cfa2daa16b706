//! Turns a reduction into the launches of its steps, and brings its result to the host.

use falx_lang::__lang::{Destination, Reducer, Sink, Step};
use falx_lang::DeviceType;
use falx_memory::{MemInfoExt, Request};
use smallvec::{SmallVec, smallvec};

use super::shape::{Machine, Shape};
use crate::backend::MemoryKind;
use crate::blocking::Blocking;
use crate::buffer::host::HostBytes;
use crate::buffer::{Span, download};
use crate::launch::submit::STARTUP;
use crate::launch::{Code, Geometry, Plan, RustKernel};
use crate::queue::Command;
use crate::{Error, ErrorKind, Event, Feature, MemInfo, Packer, Queue, Result, ir};

/// The largest total that each lane of a vector may keep for itself.
const MAX_LANE_BYTES: usize = 256;

/// The bytes of a result.
pub(super) type Bytes = SmallVec<[u8; 32]>;

/// The memory for the totals of each step but the last.
type Totals = SmallVec<[MemInfo; 1]>;

/// A [`Reduction`](crate::Reduction) without its types.
pub(super) struct Job<'a> {
    plan: Plan<'a>,
    reducer: Reducer,
    operator: Flattened,
}

/// An operator's fields, kept so that each step can be given them.
#[derive(Default)]
struct Flattened {
    scalars: SmallVec<[ir::Const; 2]>,
    constants: SmallVec<[u64; 2]>,
}

impl Sink for Flattened {
    fn scalar(&mut self, value: ir::Const) {
        self.scalars.push(value);
    }

    fn constant(&mut self, bits: u64) {
        self.constants.push(bits);
    }
}

impl Flattened {
    fn pack(&self, packer: &mut Packer<'_>) {
        self.scalars.iter().for_each(|&value| packer.scalar(value));
        self.constants.iter().for_each(|&bits| packer.constant(bits));
    }
}

/// The type of a result that the host is to get.
#[derive(Clone, Copy)]
pub(super) struct HostResult {
    bytes: usize,
    align: usize,
    destination: Destination,
}

impl HostResult {
    pub fn of<R: DeviceType + 'static>() -> Self {
        Self { bytes: size_of::<R>(), align: align_of::<R>(), destination: Destination::of::<&'static mut [R]>() }
    }

    /// Where a kernel can write the host's memory, the result needs no copy, which costs more than a small reduction.
    fn request(self, queue: &Queue) -> Request {
        let request = match queue.device().has(Feature::MappedMemory) {
            true => Request::internal(self.bytes as u64, MemoryKind::Mapped),
            false => Request::scratch(self.bytes as u64, MemoryKind::Device),
        };
        Request { align: self.align as u64, ..request }
    }

    /// The memory that it is otherwise copied to.
    fn staging(self, queue: &Queue) -> Option<Request> {
        (!queue.device().has(Feature::MappedMemory)).then(|| Request::internal(self.bytes as u64, MemoryKind::Pinned))
    }
}

/// The launches of a reduction, of which there is at least one.
struct Steps<'a> {
    first: Plan<'a>,
    later: SmallVec<[Plan<'a>; 1]>,
}

impl<'a> Job<'a> {
    #[inline]
    pub fn new(plan: Plan<'a>, reducer: Reducer, operator: &impl DeviceType) -> Self {
        let mut flattened = Flattened::default();
        operator.flatten(&mut flattened);
        Self { plan, reducer, operator: flattened }
    }

    pub fn name(&self) -> &str {
        self.plan.name()
    }

    pub fn submit_to(self, destination: Destination, spans: &[(Span<'_>, usize)]) -> Result<Event> {
        if let Some((_, len)) = spans.iter().find(|(_, len)| *len != 1) {
            let name = self.name();
            let message = format!("kernel `{name}` is reduced into a buffer of {len} elements; slice it to one");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let queue = self.plan.writing_queue().unwrap_or(spans[0].0.home).clone();
        let shapes = self.shapes(&queue)?;
        let totals = self.requests(&shapes).map(|request| queue.take_memory(request)).collect::<Result<Totals>>()?;
        let Steps { first, later } = self.steps(&queue, &shapes, &totals, destination, spans);
        // So that an error means that nothing was launched.
        let prepared = later.iter().map(Plan::prepare).collect::<Result<SmallVec<[_; 1]>>>()?;
        prepared.into_iter().try_fold(first.submit()?, then)
    }

    pub fn run(self, result: HostResult) -> Result<Bytes> {
        let blocking = Blocking::begin("a wait")?;
        let queue = self.plan.queue()?.clone();
        let shapes = self.shapes(&queue)?;
        let totals = self.requests(&shapes).map(|request| queue.take_memory(request)).collect::<Result<Totals>>()?;
        let memory = queue.take_memory(result.request(&queue))?;
        let staging = result.staging(&queue).map(|request| queue.take_memory(request)).transpose()?;
        let span = Span::whole(&memory, &queue);
        let Steps { mut first, later } = self.steps(&queue, &shapes, &totals, result.destination, &[(span, 1)]);
        let first = match first.writes_host_data() {
            true => first.run().and_then(|()| queue.enqueue(&mut Command::default()))?,
            false => first.submit()?,
        };
        let last = later.iter().try_fold(first, |earlier, step| then(earlier, || step.submit()))?;
        let last = fetch(last, span, staging.as_ref())?;
        blocking.wait(last.submission()?.point(), None)?;
        read(&last, staging.as_ref().unwrap_or(&memory))
    }

    /// As [`run`](Self::run), with whatever could block done on a worker.
    pub async fn run_async(self, result: HostResult) -> Result<Bytes> {
        let blocking = Blocking::begin("a wait")?;
        let queue = match self.plan.own_queue() {
            Some(queue) => queue.clone(),
            None => STARTUP.run(Queue::global).await?.clone(),
        };
        let shapes = self.shapes(&queue)?;
        let mut totals = Totals::new();
        for request in self.requests(&shapes).collect::<Vec<_>>() {
            totals.push(queue.take_memory_async(request).await?);
        }
        let memory = queue.take_memory_async(result.request(&queue)).await?;
        let staging = match result.staging(&queue) {
            Some(request) => Some(queue.take_memory_async(request).await?),
            None => None,
        };
        let span = Span::whole(&memory, &queue);
        let Steps { first, later } = self.steps(&queue, &shapes, &totals, result.destination, &[(span, 1)]);
        let mut last = match first.writes_host_data() {
            true => first.run_async().await.and_then(|()| queue.enqueue(&mut Command::default()))?,
            false => first.submit_async().await?,
        };
        for step in &later {
            let earlier = last.into_steps();
            last = step.submit_async().await?.since(earlier);
        }
        let last = fetch(last, span, staging.as_ref())?;
        blocking.completion(last.submission()?.point()).await?;
        read(&last, staging.as_ref().unwrap_or(&memory))
    }

    /// Checks the range as the program wrote it, and shares it out.
    fn shapes(&self, queue: &Queue) -> Result<SmallVec<[Shape; 2]>> {
        let suits_lanes = self.reducer.is_commutative && self.reducer.total_bytes <= MAX_LANE_BYTES;
        Ok(Machine::of(queue.device()).steps(&self.plan.check_range_on(queue.device())?.geometry, suits_lanes))
    }

    /// What to ask the pool for [`Totals`].
    fn requests(&self, shapes: &[Shape]) -> impl Iterator<Item = Request> {
        let Reducer { total_bytes, total_align, .. } = self.reducer;
        shapes[..shapes.len() - 1].iter().map(move |shape| Request {
            align: total_align as u64,
            ..Request::scratch(shape.groups.saturating_mul(total_bytes as u64), MemoryKind::Device)
        })
    }

    /// Gives each step the arguments that [`Step`] lists.
    fn steps<'b>(
        self,
        queue: &'b Queue,
        shapes: &[Shape],
        totals: &'b [MemInfo],
        destination: Destination,
        spans: &[(Span<'b>, usize)],
    ) -> Steps<'b>
    where
        'a: 'b,
    {
        let Self { plan, reducer, operator } = self;
        let totals_of = |step: usize| Some((Span::whole(totals.get(step)?, queue), shapes[step].groups as usize));
        let complete = |plan: &mut Plan<'b>, step: usize| {
            let shape @ Shape { sharing, items, .. } = shapes[step];
            let own_totals = totals_of(step);
            operator.pack(&mut plan.args);
            for &(span, len) in if own_totals.is_some() { own_totals.as_slice() } else { spans } {
                plan.args.span(span, len, true);
            }
            if let Some((range, run)) = items {
                range.into_iter().chain([run * shape.threads]).for_each(|size| plan.args.size(size));
                let items = plan.geometry.replace(shape.geometry());
                plan.reduced_range = items.or(Some(Geometry { dimensions: 1, range, group: None, of_groups: false }));
            }
            let destination = own_totals.is_none().then_some(destination);
            plan.step = Some(Step { reducer, is_first: step == 0, sharing, destination });
            plan.queue = Some(queue.clone());
        };

        let mut first = plan.shortened();
        complete(&mut first, 0);
        let later = (1..shapes.len()).map(|step| {
            let mut plan =
                Plan::new(Code::Rust(RustKernel::defined("group_totals", false, reducer.id, reducer.group_totals)));
            // The operator may call external functions.
            plan.compiler = first.compiler.clone();
            plan.timed = first.timed;
            let (span, len) = totals_of(step - 1).expect("only the last step has no totals");
            plan.args.span(span, len, false);
            complete(&mut plan, step);
            plan
        });
        let later = later.collect();
        Steps { first, later }
    }
}

/// Submits the next command of a reduction, and gives an event that stands for the `earlier` ones too.
fn then(earlier: Event, submit: impl FnOnce() -> Result<Event>) -> Result<Event> {
    // First, since the queue puts a mark behind a command whose event is held.
    let earlier = earlier.into_steps();
    Ok(submit()?.since(earlier))
}

/// Has the result copied to the host, unless it is there.
fn fetch(last: Event, result: Span<'_>, staging: Option<&MemInfo>) -> Result<Event> {
    let Some(staging) = staging else { return Ok(last) };
    then(last, || result.home.enqueue(&mut download::fetch(result, staging)))
}

/// The result in host `memory`, which the complete command `last` has written.
fn read(last: &Event, memory: &MemInfo) -> Result<Bytes> {
    memory.allocation().report_only(&last.submission()?.inherited()?)?;
    let mut bytes = smallvec![0; memory.size()];
    download::unstage(memory, &mut HostBytes::of::<u8>(&mut bytes));
    Ok(bytes)
}
