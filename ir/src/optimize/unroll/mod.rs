//! Unrolls loops of known turns, reads constant tables, and puts small arrays in variables. Each may make constants for
//! the others.
//!
//! Every kernel gets this in source form, where it lets `simplify` and the host's proof decide its checks. A target may
//! ask for more unrolling among [the late passes](super::late).

mod arrays;
mod batches;
mod loops;
mod rehearsal;
mod rows;
mod tables;

pub(super) use self::batches::{Batched, input_bytes, unroll_in_batches};
pub(super) use self::loops::{Growth, unroll_long_loops, unroll_partly};
pub(super) use self::rehearsal::{Appetite, work};
pub(super) use self::rows::widen_rows;
use super::simplify;
use crate::prepare::run;
use crate::{Kernel, Shape};

/// Each round unrolls one level of loops.
const MAX_ROUNDS: usize = 5;

/// Unrolls the short loops over a stencil's neighbours, if [`Kernel::late_passes`] allows it. What each turn does about
/// the edges then depends on the ids alone. The kernel is in device form.
pub fn unroll_stencils(kernel: &mut Kernel) {
    let growth = &mut Growth::default();
    if kernel.late_passes && run(kernel, |kernel| loops::unroll_fully(kernel, Appetite::Stencils, growth)) {
        resolve_constants(kernel, &Shape::new(kernel.group()), Appetite::Stencils, growth);
    }
}

/// It leaves the kernel simplified.
pub(super) fn resolve_constants(kernel: &mut Kernel, shape: &Shape, appetite: Appetite, growth: &mut Growth) {
    for round in 0..=MAX_ROUNDS {
        simplify(kernel, shape);
        while run(kernel, tables::fold_tables) | run(kernel, arrays::scalarize_arrays) {
            simplify(kernel, shape);
        }
        if round == MAX_ROUNDS || !run(kernel, |kernel| loops::unroll_fully(kernel, appetite, growth)) {
            break;
        }
    }
}
