//! Histograms.

use falx::__lang::Lent;
use falx::prelude::*;
use falx::{AsView, AsViewMut, Result};

use crate::function::Borrowed;
use crate::tile::{GROUP, groups, groups_to_fill, local_budget};
use crate::{Element, Function, Map, runs};

/// The elements that one launch counts, so that 32-bit atomics, which every device has, cannot overflow.
const BATCH: usize = 1 << 31;
/// The most elements whose loads an item has in flight at once. Those of a whole group are a *strip*.
const EACH: usize = 32;
/// The most strips that a group takes. They are many, since it ends by adding all its bins to the totals.
const STRIPS: usize = 16;
/// The most bins that a group keeps in local memory. Every device has room for them.
const LOCAL_BINS: usize = 4000;

/// Sets `counts[b]` to the number of elements for which `bin` gives `b`. Those past the last bin are not counted.
///
/// Scratch memory is 4 bytes a bin.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{function, histogram};
///
/// #[device]
/// fn decade(age: u8) -> usize {
///     age as usize / 10
/// }
///
/// # fn main() -> falx::Result<()> {
/// let queue = Device::best()?.queue()?;
/// let mut counts = queue.zeros(3)?;
/// histogram(function!(decade(u8) -> usize), &queue.upload(&[4, 25, 21, 90])?, &mut counts)?;
/// assert_eq!(counts.to_vec()?, [1, 0, 2]);
/// # Ok(())
/// # }
/// ```
pub fn histogram<T: Element>(
    bin: impl Function<OnDevice: Map<T, Output = usize>>,
    input: &impl AsView<T>,
    counts: &mut impl AsViewMut<usize>,
) -> Result<Event> {
    let input = input.as_view();
    let mut counts = counts.as_view_mut();
    let bins = counts.len();
    let mut start = 0;
    loop {
        let batch = input.slice(start..input.len().min(start + BATCH));
        let mut more = counts.queue().zeros::<u32>(bins)?;
        if runs::histogram::suits(counts.queue(), bins) {
            runs::histogram::count(&bin, batch, &mut more)?;
        } else if bins <= LOCAL_BINS {
            let Shares { each, strips, copies } = Shares::new(counts.queue(), batch.len(), bins + 1);
            count_in_groups(
                Lent(&bin),
                &batch,
                &mut more,
                Const(each),
                strips,
                Const(copies),
                Local::new((bins + 1) * copies),
            )
            .range(groups(batch.len(), strips * each * GROUP).1)
            .submit()?;
        } else {
            count_directly(Lent(&bin), &batch, &mut more).range(batch.len()).submit()?;
        }
        let event = accumulate(start == 0, &more, &mut counts).range(bins).submit()?;
        start += BATCH;
        if start >= input.len() {
            return Ok(event);
        }
    }
}

/// How the input is shared out among groups.
struct Shares {
    /// An item's elements in a strip.
    each: usize,
    strips: usize,
    /// How many counters a group keeps for each bin. With one for each lane of a subgroup, no two lanes meet in a bank.
    copies: usize,
}

impl Shares {
    fn new(queue: &Queue, len: usize, bins: usize) -> Self {
        let info = queue.device().info();
        let for_a_group = len / groups_to_fill(queue);
        // A software driver would only have one more kernel to compile.
        if for_a_group < EACH * GROUP && !info.software {
            return Self { each: 1, strips: (for_a_group / GROUP).max(1), copies: 1 };
        }
        let lanes = info.subgroup_size.unwrap_or(1) as usize;
        let copies = 1 << (local_budget(queue) / (4 * bins)).clamp(1, lanes).ilog2();
        Self { each: EACH, strips: (for_a_group / (EACH * GROUP)).clamp(1, STRIPS), copies }
    }
}

#[kernel]
fn count_in_groups<T: Element, F: Map<T, Output = usize>>(
    item: NdItem<1>,
    bin: Borrowed<'_, F>,
    input: &[T],
    totals: &[Atomic<u32>],
    each: Const<usize>,
    strips: usize,
    copies: Const<usize>,
    counts: Local<Atomic<u32>>,
) {
    let [lane] = item.local_id();
    let [number] = item.group_id();
    let each = each.0;
    let copies = copies.0;
    let strip_len = each * GROUP;
    for at in (lane..counts.len()).step_by(GROUP) {
        counts[at].store(0);
    }
    item.barrier();
    // The spare bin takes what is not counted.
    let counter = |element: T| bin.apply(element).min(counts.len() / copies - 1) * copies + lane % copies;
    // An item takes neighbours that fill one 16-byte load.
    let run = (16 / size_of::<T>()).max(1).next_power_of_two().min(each);
    for strip in number * strips..((number + 1) * strips).min(input.len().div_ceil(strip_len)) {
        if strip < input.len() / strip_len {
            // A compiler moves no load above an atomic, so all the loads come first.
            let first = strip * strip_len + lane * run;
            let mut counters = [0; EACH];
            #[unroll]
            for nth in 0..each {
                // SAFETY: the strip is whole, and a group has `GROUP` items.
                let element = unsafe { *input.get_unchecked(first + (nth / run * run * GROUP + nth % run)) };
                counters[nth] = counter(element) as u32;
            }
            #[unroll]
            for nth in 0..each {
                counts[counters[nth] as usize].fetch_add(1);
            }
        } else {
            for at in (strip * strip_len + lane..input.len()).step_by(GROUP) {
                counts[counter(input[at])].fetch_add(1);
            }
        }
    }
    item.barrier();
    for at in (lane..totals.len()).step_by(GROUP) {
        let mut total = 0u32;
        for copy in 0..copies {
            total += counts[at * copies + (lane + copy) % copies].load();
        }
        totals[at].fetch_add(total);
    }
}

#[kernel]
fn count_directly<T: Element, F: Map<T, Output = usize>>(
    item: Item<1>,
    bin: Borrowed<'_, F>,
    input: &[T],
    totals: &[Atomic<u32>],
) {
    let [i] = item.id();
    let bin = bin.apply(input[i]);
    if bin < totals.len() {
        totals[bin].fetch_add(1);
    }
}

#[kernel]
fn accumulate(item: Item<1>, first: bool, more: &[u32], counts: &mut [usize]) {
    let [bin] = item.id();
    counts[bin] = if first { 0 } else { counts[bin] } + more[bin] as usize;
}
