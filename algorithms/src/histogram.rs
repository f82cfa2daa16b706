//! Histograms.

use falx::prelude::*;
use falx::{AsView, AsViewMut, Result};

use crate::tile::{GROUP, groups, part};
use crate::{Element, Map};

/// The elements that one launch counts, so that 32-bit atomics, which every device has, cannot overflow.
const BATCH: usize = 1 << 31;
/// The elements whose loads a group has in flight at once.
const STRIP: usize = 32 * GROUP;
/// Long, since each group ends by adding all its bins to the totals.
const TILE: usize = 8 * STRIP;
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
    bin: impl Map<T, Output = usize>,
    input: &impl AsView<T>,
    counts: &mut impl AsViewMut<usize>,
) -> Result<Event> {
    let (input, mut counts) = (input.as_view(), counts.as_view_mut());
    let (bins, mut start) = (counts.len(), 0);
    loop {
        let batch = input.slice(start..input.len().min(start + BATCH));
        let mut more = counts.queue().zeros::<u32>(bins)?;
        if bins <= LOCAL_BINS {
            count_in_groups(bin, &batch, &mut more, Local::new(bins + 1))
                .range(groups(batch.len(), TILE).1)
                .submit()?;
        } else {
            count_directly(bin, &batch, &mut more).range(batch.len()).submit()?;
        }
        let event = accumulate(start == 0, &more, &mut counts).range(bins).submit()?;
        start += BATCH;
        if start >= input.len() {
            return Ok(event);
        }
    }
}

#[kernel]
fn count_in_groups<T: Element, F: Map<T, Output = usize>>(
    item: NdItem<1>,
    bin: F,
    input: &[T],
    totals: &[Atomic<u32>],
    counts: Local<Atomic<u32>>,
) {
    let ([lane], [number]) = (item.local_id(), item.group_id());
    for at in (lane..counts.len()).step_by(GROUP) {
        counts[at].store(0);
    }
    item.barrier();
    let tile = part(input, number, TILE);
    for strip in 0..tile.len().div_ceil(STRIP) {
        // A compiler moves no load above an atomic, so all the loads come first. The spare bin takes what is not counted.
        let (strip, spare) = (part(tile, strip, STRIP), counts.len() - 1);
        if strip.len() == STRIP {
            let mut bins = [0; STRIP / GROUP];
            #[unroll]
            for round in 0..STRIP / GROUP {
                // SAFETY: the strip is whole, and a group has `GROUP` items.
                bins[round] = bin.apply(unsafe { *strip.get_unchecked(round * GROUP + lane) }).min(spare) as u32;
            }
            #[unroll]
            for round in 0..STRIP / GROUP {
                counts[bins[round] as usize].fetch_add(1);
            }
        } else {
            for at in (lane..strip.len()).step_by(GROUP) {
                counts[bin.apply(strip[at]).min(spare)].fetch_add(1);
            }
        }
    }
    item.barrier();
    for at in (lane..totals.len()).step_by(GROUP) {
        totals[at].fetch_add(counts[at].load());
    }
}

#[kernel]
fn count_directly<T: Element, F: Map<T, Output = usize>>(item: Item<1>, bin: F, input: &[T], totals: &[Atomic<u32>]) {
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
