//! The passes that LLVM would run, for a target whose compiler does less. They take a kernel in device form.
//!
//! There a check is a branch. So a pass keeps to the rule on checks by moving nothing out of a branch, nor past a jump,
//! that is not [cheap](crate::Expr::is_cheap).

mod division;
mod induction;
mod invariants;
mod loads;
mod offsets;
mod sink;

use super::unroll::{self, Appetite, Batched, Growth};
use super::{dead, narrow, simplify, widen};
use crate::prepare::run;
use crate::{Kernel, LatePasses, Shape, Source};

/// Runs the `chosen` passes, if [`Kernel::late_passes`] allows it. [`legalize`](fn@crate::legalize) starts with this.
///
/// The kernel is in device form. It keeps its meaning, its parameters and its bindings.
pub fn optimize_late(kernel: &mut Kernel, chosen: LatePasses) {
    if !kernel.late_passes || chosen.is_empty() {
        return;
    }
    let shape = &Shape::new(kernel.group());
    let growth = &mut Growth::default();
    if chosen == LatePasses::LOADS {
        // A compiler that needs no other pass gets most kernels as they are.
        batch_loads(kernel, shape, Batched::Branching, growth);
        return;
    }
    let unrolls = chosen.contains(LatePasses::UNROLL);
    let if_chosen = |flag, pass: fn(&mut Kernel), kernel: &mut Kernel| {
        if chosen.contains(flag) {
            run(kernel, pass);
        }
    };

    if unrolls {
        run(kernel, sink::assign_zeros);
        unroll::resolve_constants(kernel, shape, Appetite::Eager, growth);
        run(kernel, |kernel| narrow::narrow_indices(kernel, shape));
    }
    if_chosen(LatePasses::DIVISION, division::reduce_divisions, kernel);
    if unrolls && run(kernel, |kernel| unroll::unroll_long_loops(kernel, growth)) {
        simplify(kernel, shape);
    }
    if_chosen(LatePasses::OFFSETS, offsets::split_offsets, kernel);
    simplify(kernel, shape);
    if kernel.bindings().all(|(_, global)| global.aligned || global.source != Source::Argument) {
        if_chosen(LatePasses::OFFSETS, widen::widen_accesses, kernel);
    }

    if_chosen(LatePasses::INVARIANTS, invariants::hoist_invariants, kernel);
    if_chosen(LatePasses::INDUCTION, induction::step_indices, kernel);
    run(kernel, dead::remove_dead_code);
    let which = if unrolls { Batched::All } else { Batched::Branching };
    let batched = chosen.contains(LatePasses::LOADS) && batch_loads(kernel, shape, which, growth);
    let unrolled = unrolls && run(kernel, |kernel| unroll::unroll_partly(kernel, growth));
    if batched || unrolled {
        simplify(kernel, shape);
        if_chosen(LatePasses::OFFSETS, offsets::split_offsets, kernel);
    }

    if_chosen(LatePasses::SINK, invariants::hoist_indices, kernel);
    simplify(kernel, shape);
    run(kernel, dead::remove_unused_vars);
    if_chosen(LatePasses::SINK, sink::sink_values, kernel);
    if_chosen(LatePasses::SINK, sink::assign_zeros, kernel);
}

/// Says whether any loop suited.
fn batch_loads(kernel: &mut Kernel, shape: &Shape, which: Batched, growth: &mut Growth) -> bool {
    let batches = run(kernel, |kernel| unroll::unroll_in_batches(kernel, which, growth));
    if !batches.is_empty() {
        simplify(kernel, shape);
        run(kernel, |kernel| loads::advance_loads(kernel, &batches));
    }
    !batches.is_empty()
}
