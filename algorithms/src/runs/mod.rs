//! The algorithms in the shape that suits a CPU: each item goes through one long *run* of the input by itself.
//!
//! A core gains nothing from the barriers and local memory by which a GPU's items share a tile.

pub(crate) mod histogram;
pub(crate) mod scan;
pub(crate) mod select;
pub(crate) mod sort;

use std::ops;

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

/// The positions of the run with this number, among `len`. All but the last are `full`.
#[device]
fn positions(len: usize, number: usize, full: usize) -> ops::Range<usize> {
    let start = (number * full).min(len);
    start..start + (len - start).min(full)
}

/// Calls `visit` with each position of `run`, in order.
#[device]
fn each_position(run: ops::Range<usize>, mut visit: impl FnMut(usize)) {
    // As one variable and a constant, a position takes no instruction of its own.
    let mut first = run.start;
    for _ in 0..(run.end - run.start) / UNROLLED {
        #[unroll]
        for nth in 0..UNROLLED {
            visit(first + nth);
        }
        first += UNROLLED;
    }
    #[unroll(1)]
    for at in first..run.end {
        visit(at);
    }
}

/// Calls `visit` with each position and element of the run with this number, in order.
#[device]
fn each_element<T: Copy>(all: &[T], number: usize, full: usize, mut visit: impl FnMut(usize, T)) {
    // SAFETY: every position is below the length.
    each_position(positions(all.len(), number, full), |at| visit(at, unsafe { *all.get_unchecked(at) }));
}
