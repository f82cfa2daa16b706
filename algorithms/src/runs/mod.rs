//! The algorithms in the shape that suits a CPU: each item goes through one long *run* of the input by itself.
//!
//! A core gains nothing from the barriers and local memory by which a GPU's items share a tile.

pub(crate) mod histogram;
pub(crate) mod scan;
pub(crate) mod select;
pub(crate) mod sort;

use falx::DeviceKind;
use falx::prelude::*;

/// How many turns of a loop share one test and jump.
const UNROLLED: usize = 8;

/// Whether the device of `queue` takes runs. A software driver stands in for a GPU, and may limit the turns of a loop.
pub(crate) fn suit(queue: &Queue) -> bool {
    let info = queue.device().info();
    info.kind == DeviceKind::Cpu && !info.software
}

/// A group of one item for each run. There is always one, so that an empty input still gets its result written.
fn one_each(len: usize, run: usize) -> (usize, NdRange<1>) {
    let runs = len.div_ceil(run).max(1);
    (runs, NdRange::new([runs], [1]))
}

/// The length of a run that has to be at least `least` to pay for its counters. Each core gets a few, so that one
/// which is held up delays the end but little.
fn share(queue: &Queue, len: usize, least: usize) -> usize {
    len.div_ceil(4 * queue.device().info().compute_units.max(1) as usize).max(least)
}

/// Calls `visit` with each position below `len`, in order.
#[device]
fn each_position(len: usize, mut visit: impl FnMut(usize)) {
    for turn in 0..len / UNROLLED {
        #[unroll]
        for nth in 0..UNROLLED {
            visit(turn * UNROLLED + nth);
        }
    }
    #[unroll(1)]
    for at in len / UNROLLED * UNROLLED..len {
        visit(at);
    }
}

/// Calls `visit` with each position and element of `run`, in order.
#[device]
fn each_element<T: Copy>(run: &[T], mut visit: impl FnMut(usize, T)) {
    // SAFETY: every position is below the length.
    each_position(run.len(), |at| visit(at, unsafe { *run.get_unchecked(at) }));
}
