//! Reductions: a launch whose items' values are combined into one.

mod destination;
mod job;
mod shape;

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use falx_lang::__lang::{self, Reducer, Reducible};
use falx_lang::{DeviceType, Operator};
use futures::FutureExt;
use futures::future::FusedFuture;

pub use self::destination::Destination;
use self::job::{HostResult, Job};
use crate::{Event, Launch, Result};

impl<'a, I: Reducible, R: Copy + DeviceType + 'static> Launch<'a, I, R> {
    /// Combines the values that the items return, as they are made. This comes after the builder's other steps.
    ///
    /// The items of a `Range` combine in the order of their `linear_id`, and those of an `NdRange` by group and then by
    /// local id, unless the operator says that order makes no difference. With no items, the result is its identity.
    #[inline]
    pub fn reduce<O: Operator<R>>(self, operator: O) -> Reduction<'a, R> {
        Reduction { job: Job::new(self.plan, Reducer::of::<I, R, O>(), &operator), result: PhantomData }
    }
}

/// A launch whose items' values are to be combined into one `R`. [`Launch::reduce`] makes one.
///
/// End it with [`run`](Self::run), `.await` or [`submit_to`](Self::submit_to). On one device, one launch gives the same
/// bits on every run, even for a sum of floats.
///
/// ```
/// use falx::prelude::*;
/// use falx::{Max, Sum};
///
/// let queue = Device::best()?.queue()?;
/// let x = queue.upload(&[3i32, -4, 1])?;
/// let squares = || launch!(|item: Item<1>, &x| x[item.linear_id()].pow(2)).range(3);
/// assert_eq!(squares().reduce(Sum).run()?, 26);
///
/// let mut greatest = queue.zeros(1)?;
/// squares().reduce(Max).submit_to(&mut greatest)?;
/// assert_eq!(greatest.to_vec()?, [16]);
/// # Ok::<(), falx::Error>(())
/// ```
#[must_use = "a reduction does nothing until it is submitted, run or awaited"]
pub struct Reduction<'a, R> {
    job: Job<'a>,
    result: PhantomData<fn() -> R>,
}

impl<R: Copy + DeviceType + 'static> Reduction<'_, R> {
    /// Queues it, waits for it, and gives the result. It writes back any `&mut` host data unless the kernel failed.
    ///
    /// As a download does, it reports the failures that have reached the buffers which it reads.
    pub fn run(self) -> Result<R> {
        self.job.run(HostResult::of::<R>()).map(|bytes| value_of(&bytes))
    }

    /// Queues it, to leave the result on the device, and gives its event without waiting. A graph can record this.
    ///
    /// Each buffer of `destination` must have one element. It counts as written, after the kernel's own, when the queue
    /// is chosen.
    pub fn submit_to<D: Destination<R>>(self, destination: D) -> Result<Event> {
        let mut spans = destination::sealed::List::new();
        destination.append_to(&mut spans);
        self.job.submit_to(__lang::Destination::of::<D::OnDevice>(), &spans)
    }
}

/// The result that a reduction has stored as an `R`.
fn value_of<R: Copy + DeviceType>(bytes: &[u8]) -> R {
    assert_eq!(bytes.len(), size_of::<R>());
    // SAFETY: lowering accepts only a type that is made of scalars, and a launch that has not failed has stored each
    // in Rust's layout, a `bool` as 0 or 1 and an enum as one of its discriminants.
    unsafe { bytes.as_ptr().cast::<R>().read_unaligned() }
}

/// Awaiting a reduction is [`run`](Reduction::run) without blocking, on any executor.
impl<'a, R: Copy + DeviceType + 'static> IntoFuture for Reduction<'a, R> {
    type Output = Result<R>;
    type IntoFuture = ReductionFuture<'a, R>;

    fn into_future(self) -> ReductionFuture<'a, R> {
        ReductionFuture { bytes: boxed(self.job, HostResult::of::<R>()), result: PhantomData }
    }
}

impl<R> fmt::Debug for Reduction<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reduction").field("kernel", &self.job.name()).finish_non_exhaustive()
    }
}

type BytesFuture<'a> = Pin<Box<dyn FusedFuture<Output = Result<job::Bytes>> + Send + 'a>>;

/// Not generic, so that the whole awaited path is compiled here and not in each program.
fn boxed(job: Job<'_>, result: HostResult) -> BytesFuture<'_> {
    Box::pin(job.run_async(result).fuse())
}

/// What a [`Reduction`] becomes when it is awaited. Nothing is submitted until it is polled.
#[must_use = "a future does nothing until it is polled"]
pub struct ReductionFuture<'a, R> {
    bytes: BytesFuture<'a>,
    result: PhantomData<fn() -> R>,
}

impl<R: Copy + DeviceType> Future for ReductionFuture<'_, R> {
    type Output = Result<R>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<R>> {
        self.bytes.as_mut().poll(context).map_ok(|bytes| value_of(&bytes))
    }
}

impl<R: Copy + DeviceType> FusedFuture for ReductionFuture<'_, R> {
    fn is_terminated(&self) -> bool {
        self.bytes.is_terminated()
    }
}

impl<R> fmt::Debug for ReductionFuture<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReductionFuture").finish_non_exhaustive()
    }
}
