//! A histogram by runs, each of which has counters of its own and so needs atomics only at its end.

use falx::__lang::Lent;
use falx::Result;
use falx::prelude::*;

use super::{each_element, one_each, share, suit};
use crate::function::Borrowed;
use crate::{Element, Function, Map};

/// Whether the device of `queue` takes runs, and has room for the counters of one.
pub(crate) fn suits(queue: &Queue, bins: usize) -> bool {
    suit(queue) && (bins as u64) < queue.device().info().limits.local_memory.saturating_sub(256) / 4
}

/// Adds to `totals`. The input has fewer than 2^32 elements.
pub(crate) fn count<T: Element>(
    bin: &impl Function<OnDevice: Map<T, Output = usize>>,
    input: View<'_, T>,
    totals: &mut Buffer<u32>,
) -> Result<Event> {
    let run = share(totals.queue(), input.len(), (4 * totals.len()).max(8192));
    let counts = Local::new(totals.len() + 1);
    count_runs(Lent(bin), run, &input, totals, counts).range(one_each(input.len(), run).1).submit()
}

#[kernel]
fn count_runs<T: Element, F: Map<T, Output = usize>>(
    item: NdItem<1>,
    bin: Borrowed<'_, F>,
    run: usize,
    input: &[T],
    totals: &[Atomic<u32>],
    mut counts: Local<u32>,
) {
    let [number] = item.id();
    // The spare bin takes what is not counted.
    let spare = counts.len() - 1;
    counts.fill(0);
    each_element(input, number, run, |_, element| {
        let bin = bin.apply(element);
        // Unlike `min`, this test vanishes where the function's type shows that it holds, as a byte's may.
        let counted = if bin < spare { bin } else { spare };
        // SAFETY: `spare` is the last counter.
        unsafe { *counts.get_unchecked_mut(counted) += 1 };
    });
    for at in 0..spare {
        if counts[at] > 0 {
            totals[at].fetch_add(counts[at]);
        }
    }
}
