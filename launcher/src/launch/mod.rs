//! The launch builder, and all that lies between it and a queue.

mod args;
mod cache;
mod call;
mod compile;
mod compiled;
mod group;
mod log;
mod plan;
mod races;
mod reduce;
mod requirements;
mod scratch;
mod space;
mod submit;
mod tiles;
mod tune;

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

pub use args::{Arg, AsSlice, AsSliceMut, Packer};
pub(crate) use args::{Scalars, Slice};
pub(crate) use cache::{DeviceKernels, QueueKernels};
#[cfg(feature = "falx-backend-cuda")]
pub(crate) use call::BackendOptions;
pub(crate) use call::{Bindings, Call, Options, bind};
pub(crate) use compile::{Compiler, RustKernel};
pub(crate) use compiled::Compiled;
use falx_lang::Kernel;
use futures::FutureExt;
use futures::future::FusedFuture;
pub(crate) use plan::{Code, NativeCode, Plan};
pub use reduce::{Destination, Reduction, ReductionFuture};
pub(crate) use space::Geometry;
pub use space::{Extent, IndexSpace};
pub use tune::{Candidate, tune};

use crate::{Event, Events, Queue, Result, ir};

/// A kernel with its arguments, ready to be given a range and run. Calling a `#[kernel]` function makes one.
///
/// End it with [`submit`](Self::submit), [`run`](Self::run) or `.await`. The kernel is compiled at its first launch.
/// `I` is the kernel's first parameter, which says what it can be launched over. `R` is what each item returns, which
/// is dropped unless the launch ends with [`reduce`](Self::reduce).
///
/// ```
/// use falx::prelude::*;
///
/// #[kernel]
/// fn scale(item: Item<1>, by: f32, values: &mut [f32]) {
///     let [i] = item.id();
///     values[i] *= by;
/// }
///
/// let queue = Device::best()?.queue()?;
/// let mut values = queue.upload(&[1.0, 2.0])?;
/// let event = scale(3.0, &mut values).range(2).submit()?;
/// scale(0.5, &mut values).range(2).after(&event).run()?;
/// assert_eq!(values.to_vec()?, [1.5, 3.0]);
/// # Ok::<(), falx::Error>(())
/// ```
#[must_use = "a launch does nothing until it is submitted, run or awaited"]
pub struct Launch<'a, I, R = ()> {
    pub(crate) plan: Plan<'a>,
    item: PhantomData<fn() -> (I, R)>,
}

impl<'a, I, R> Launch<'a, I, R> {
    /// A launch of a kernel value, with a tuple of its arguments. A `#[kernel]` function is sugar for this.
    #[inline(always)]
    pub fn new<K: Kernel<R, Item = I>>(_kernel: K, args: impl Arg<'a, K::Params>) -> Self {
        let mut launch = Self::of(Code::Rust(RustKernel::of::<K, R>()));
        args.pack(&mut launch.plan.args);
        launch
    }

    /// A launch with no arguments packed yet.
    #[inline]
    pub(crate) fn of(code: Code) -> Self {
        Self { plan: Plan::new(code), item: PhantomData }
    }

    /// Sets the work-items to run: a count, ids such as `1..n`, a [`Range`](crate::Range) or an [`NdRange`](crate::NdRange).
    #[inline]
    pub fn range(mut self, space: impl IndexSpace<I>) -> Self {
        let Extent(geometry, start, _) = space.extent();
        self.plan.geometry = Some(geometry);
        self.plan.args.set_start(start);
        self
    }

    /// Runs it on `queue`. Otherwise it runs on the queue of its first written buffer, else of its first buffer,
    /// else on [`Queue::global`].
    #[inline]
    pub fn on(mut self, queue: &Queue) -> Self {
        self.plan.queue = Some(queue.clone());
        self
    }

    /// Runs it after `events`, which may be on any device. If one of them fails, so does this launch.
    ///
    /// Work that uses the same parts of buffers is ordered without this.
    pub fn after(mut self, events: impl Events) -> Self {
        events.append_to(&mut self.plan.after);
        self
    }

    /// Has the device note when it starts and ends, for [`Event::times`].
    pub fn timed(mut self) -> Self {
        self.plan.timed = true;
        self
    }

    /// Compiles the kernel for this very range, and for the lengths, shapes and strides of these arguments.
    ///
    /// The checks that they prove then vanish, and offsets and trip counts become constants. Each new set of sizes
    /// costs a compilation, and its program is kept for as long as the device, so use it where a few are repeated.
    #[inline]
    pub fn specialize(mut self) -> Self {
        self.plan.specialized = true;
        self
    }

    /// Asks the compiler to use at most this many 32-bit registers for each item, as CUDA's launch bounds do.
    ///
    /// With fewer registers more groups run at once, but values that do not fit spill to memory, so [`tune`] it.
    /// No result changes. A bound that the device cannot meet is moved to
    /// the nearest that it can. A back end whose compiler takes no bound ignores it, and so does a native kernel,
    /// which has [`Code::max_registers`](crate::native::Code::max_registers).
    #[inline]
    pub fn max_registers(mut self, registers: u32) -> Self {
        self.plan.max_registers = Some(registers);
        self
    }

    /// Makes it a candidate for [`tune`]. Nothing runs.
    pub fn candidate(self) -> Candidate {
        Candidate::new(self.plan)
    }

    /// Sets how many bytes the kernel may allocate, over all its items. They are released with the launch.
    pub fn heap(mut self, bytes: usize) -> Self {
        self.plan.scratch.heap = bytes as u64;
        self
    }

    /// Sets how many bytes hold what the kernel prints, until the launch ends. The default is 1 MiB.
    pub fn print_log(mut self, bytes: usize) -> Self {
        self.plan.scratch.print = bytes.clamp(16, 1 << 30).next_multiple_of(4) as u32;
        self
    }

    /// Queues it, and gives its event without waiting for it to run.
    ///
    /// An error here means that nothing was launched. One with `&mut` host data must use [`run`](Self::run) or
    /// `.await` instead, since that data is written back at the end.
    #[inline]
    pub fn submit(self) -> Result<Event> {
        self.plan.submit()
    }

    /// Queues it, waits for it, and writes back any `&mut` host data unless it failed.
    #[inline]
    pub fn run(mut self) -> Result<()> {
        self.plan.run()
    }

    /// Compiles it now, so that the first launch like it does not have to. Nothing runs.
    pub fn compile(&self) -> Result<()> {
        let queue = self.plan.queue()?;
        self.plan.kernel(queue, &self.plan.check_to_run(queue)?).map(drop)
    }

    /// The IR that a back end would be given for it. If its arguments are all host data, this needs no device.
    pub fn ir(&self) -> Result<ir::Kernel> {
        self.plan.device_form(|gpu| gpu.target(ir::Target::new(ir::Capabilities::all())))
    }
}

/// Awaiting a launch is [`run`](Launch::run) without blocking, on any executor. If the future is dropped after the
/// launch has been queued, the kernel still runs, but host data is not written back.
impl<'a, I, R> IntoFuture for Launch<'a, I, R> {
    type Output = Result<()>;
    type IntoFuture = LaunchFuture<'a>;

    fn into_future(self) -> LaunchFuture<'a> {
        LaunchFuture::new(self.plan)
    }
}

impl<I, R> fmt::Debug for Launch<'_, I, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = self.plan.geometry.map(|geometry| geometry.sizes(geometry.range));
        f.debug_struct("Launch").field("kernel", &self.plan.name()).field("range", &range).finish_non_exhaustive()
    }
}

/// What a [`Launch`] becomes when it is awaited. Nothing is submitted until it is polled.
#[must_use = "a future does nothing until it is polled"]
pub struct LaunchFuture<'a>(Pin<Box<dyn FusedFuture<Output = Result<()>> + Send + 'a>>);

impl<'a> LaunchFuture<'a> {
    /// Not generic, so that the whole awaited path is compiled here and not in each program.
    fn new(plan: Plan<'a>) -> Self {
        Self(Box::pin(plan.run_async().fuse()))
    }
}

impl Future for LaunchFuture<'_> {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.0.as_mut().poll(context)
    }
}

impl FusedFuture for LaunchFuture<'_> {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}

impl fmt::Debug for LaunchFuture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LaunchFuture").finish_non_exhaustive()
    }
}
