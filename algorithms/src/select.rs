//! Keeps the elements that pass a test.

use falx::__lang::Lent;
use falx::prelude::*;
use falx::{AsView, AsViewMut, Packer, Result};

use crate::carry::{Carries, carry_into, claim_tile};
use crate::function::Borrowed;
use crate::operator::Count;
use crate::reduce::Read;
use crate::tile::{GROUP, groups, part, scan_bytes, scan_group, striped, tile_len};
use crate::{Element, Function, Map, Sum, check_len, runs};

/// The most elements that an item holds. It notes which it keeps in the bits of a `u64`.
const MOST: usize = 43;

/// Copies the elements for which `keep` is true, in order, to the start of `out`, and sets the one element of `count`
/// to how many there are. Those that do not fit are counted but not copied. The rest of `out` stays as it is.
///
/// Scratch memory is 16 bytes for each tile, which is 256 to some thousands of elements.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{function, select};
///
/// #[device]
/// fn is_odd(n: u32) -> bool {
///     n % 2 == 1
/// }
///
/// # fn main() -> falx::Result<()> {
/// let queue = Device::best()?.queue()?;
/// let (mut odd, mut count) = (queue.zeros(4)?, queue.zeros(1)?);
/// select(function!(is_odd(u32) -> bool), &queue.upload(&[7, 2, 4, 1])?, &mut odd, &mut count)?;
/// assert_eq!(odd.slice(..count.to_vec()?[0]).to_vec()?, [7, 1]);
/// # Ok(())
/// # }
/// ```
pub fn select<T: Element>(
    keep: impl Function<OnDevice: Map<T, Output = bool>>,
    input: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<Event> {
    let input = input.as_view();
    let mut out = out.as_view_mut();
    let mut count = count.as_view_mut();
    check_len("select", "count", count.len(), 1)?;
    if runs::suit(out.queue()) {
        return runs::select::select(keep, input, out, count);
    }
    let len =
        tile_len(out.queue(), input.len(), size_of::<T>(), scan_bytes::<u32>() + Carries::<usize>::LOCAL_BYTES, MOST);
    let Carries { chained, mut links, totals } = Carries::new(out.queue(), KeptBy(&keep), Count, len, input)?;
    select_tiles(Lent(&keep), &input, &mut out, &mut count, Const(chained), &mut links, &totals, Local::new(len))
        .range(groups(input.len(), len).1)
        .submit()
}

/// Reads an element as 1 if it is kept, and else as 0.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Kept<F>(F);

#[device]
impl<T, F: Map<T, Output = bool>> Read<T, usize> for Kept<F> {
    fn read(self, _: usize, element: T) -> usize {
        self.0.apply(element) as usize
    }
}

/// What the host passes for a [`Kept`].
pub(crate) struct KeptBy<'a, F>(pub &'a F);

// SAFETY: a `Kept` flattens to its one field.
unsafe impl<F: Function> Function for KeptBy<'_, F> {
    type OnDevice = Kept<F::OnDevice>;

    fn lend<'a>(&'a self, packer: &mut Packer<'a>) {
        self.0.lend(packer);
    }
}

/// Packs the kept elements at the start of the tile, so that neighbouring items write neighbouring ones.
#[kernel]
fn select_tiles<T: Element, F: Map<T, Output = bool>>(
    item: NdItem<1>,
    keep: Borrowed<'_, F>,
    input: &[T],
    out: &mut [T],
    count: &mut [usize],
    chained: Const<bool>,
    links: &[Atomic<u64>],
    totals: &[usize],
    mut tile: Local<T>,
) {
    let [lane] = item.local_id();
    let full = tile.len();
    let number = claim_tile(item, chained.0, links);
    let ours = part(input, number, full);
    let run = full / GROUP;
    striped(item, ours, full, |at, element| tile[at] = element);
    item.barrier();

    let mut kept = 0u64;
    let left = ours.len().saturating_sub(lane * run) as u32;
    let mut held = [crate::padding::<T>(); MOST];
    #[unroll]
    for nth in 0..run {
        if (nth as u32) < left {
            held[nth] = tile[lane * run + nth];
        }
        if (nth as u32) < left && keep.apply(held[nth]) {
            kept |= 1 << nth;
        }
    }
    let (mut next, total) = scan_group(item, Sum, kept.count_ones());
    #[unroll]
    for nth in 0..run {
        if (kept >> nth) & 1 == 1 {
            // `min` changes nothing, and is cheaper than the check that it proves.
            tile[(next as usize).min(full - 1)] = held[nth];
            next += 1;
        }
    }
    let first = carry_into(item, Count, (chained.0, links, totals), number, total as usize);
    item.barrier();

    let room = out.len().saturating_sub(first).min(total as usize).min(full);
    #[unroll]
    for round in 0..run {
        let at = round * GROUP + lane;
        if at < room {
            // SAFETY: `first + room` is within `out`. Checked, each store would wait for the one before.
            unsafe { *out.get_unchecked_mut(first + at) = tile[at] };
        }
    }
    if lane == 0 && (number + 1) * full >= input.len() {
        count[0] = first + total as usize;
    }
}
