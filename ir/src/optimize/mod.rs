//! The passes that make a kernel faster. None changes what it computes, nor which fault an item meets first.
//!
//! They share one rule: **a fact that comes from a check holds only once that check has passed.** `propagate` deletes
//! checks that earlier ones imply, and leaves no trace of that. So any load, store or division may be safe only because
//! of any check before it, and no pass may run one on a path where such a check has failed or has not been made yet.
//! Only [cheap](crate::Expr::is_cheap) expressions may run there. Each pass opens with why it keeps to this.

mod addresses;
mod aliasing;
mod dead;
mod gather;
mod hoist;
mod late;
mod narrow;
mod once;
mod parameters;
mod proof;
mod propagate;
mod searches;
mod stepped;
mod strides;
mod structure;
mod unroll;
mod vectorize;
mod widen;

pub use self::dead::remove_dead_code;
pub(crate) use self::dead::remove_unused_vars;
pub use self::late::optimize_late;
pub use self::proof::Proof;
pub use self::unroll::unroll_stencils;
use self::unroll::{Appetite, Growth};
use crate::prepare::run;
use crate::{Kernel, Options, Shape, Var};

/// Each round of simplification opens the way for the next, but late rounds gain little.
const MAX_ROUNDS: usize = 6;

/// How a range's items are shared among threads.
pub(crate) struct Items {
    /// How many neighbours, in the last dimension, one thread does.
    pub per_thread: u32,
    /// Holds which of them is running, at every check.
    pub current: Option<Var>,
}

/// Optimises a kernel that still has its checks and its range.
pub(crate) fn source_form(kernel: &mut Kernel, shape: &Shape, options: &Options) {
    run(kernel, aliasing::hide_racy_indices);
    if options.restrict {
        aliasing::mark_restrict(kernel);
    }
    if options.simplify && options.unroll {
        unroll::resolve_constants(kernel, shape, Appetite::Sparing, &mut Growth::default());
    } else if options.simplify {
        simplify(kernel, shape);
    }
    if options.hoist {
        run(kernel, |kernel| strides::count_strides(kernel, shape));
        run(kernel, |kernel| once::end_single_turns(kernel, shape));
        run(kernel, hoist::version_loops);
        run(kernel, |kernel| gather::gather_checks(kernel, shape.gathered_checks));
    }
}

/// Decides how many items a thread does, and how wide its indices are. This comes next.
pub(crate) fn assign_items(kernel: &mut Kernel, shape: &Shape, options: &Options) -> Items {
    let vectorized = (options.vectorize && shape.aligned).then(|| run(kernel, vectorize::vectorize));
    let items = vectorized.flatten().unwrap_or(Items { per_thread: 1, current: None });
    if options.narrow && items.per_thread == 1 {
        run(kernel, |kernel| searches::version_searches(kernel, shape));
        run(kernel, |kernel| narrow::narrow_indices(kernel, shape));
        if shape.small_buffers {
            run(kernel, dead::remove_dead_code);
            run(kernel, addresses::narrow_addresses);
        }
    }
    items
}

/// Cleans up after the passes that lead to device form.
pub(crate) fn device_form(kernel: &mut Kernel, shape: &Shape, options: &Options) {
    if options.simplify {
        simplify(kernel, shape);
        if options.vectorize && shape.aligned {
            let widened = run(kernel, unroll::widen_rows);
            if widened { simplify(kernel, shape) } else { run(kernel, dead::remove_dead_code) }
        }
        run(kernel, dead::remove_unused_vars);
    }
    if options.vectorize && shape.aligned {
        run(kernel, widen::widen_accesses);
    }
    if options.narrow && shape.small_buffers {
        run(kernel, |kernel| parameters::reveal_small_parameters(kernel, shape));
    }
}

fn simplify(kernel: &mut Kernel, shape: &Shape) {
    let mut size = usize::MAX;
    for _ in 0..MAX_ROUNDS {
        run(kernel, structure::tidy);
        run(kernel, |kernel| propagate::propagate(kernel, shape));
        run(kernel, dead::remove_dead_code);
        let before = std::mem::take(&mut size);
        kernel.walk(|_| size += 1);
        if size == before {
            break;
        }
    }
}
