//! Binary searches, many at once.

use falx::prelude::*;
use falx::{AsView, AsViewMut, Result};

use crate::{Key, check_len};

/// Sets `out[i]` to the number of elements of `sorted` that are less than `wanted[i]`: the first place where that
/// could be inserted. It needs no scratch memory.
///
/// `sorted` is in the order of [`Key`], as [`sort`](crate::sort) leaves it. If not, each result is some number up to
/// its length.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{lower_bound, upper_bound};
///
/// let queue = Device::best()?.queue()?;
/// let (sorted, wanted, mut places) = (queue.upload(&[2, 5, 5, 9])?, queue.upload(&[5, 0, 10])?, queue.zeros(3)?);
/// lower_bound(&sorted, &wanted, &mut places)?;
/// assert_eq!(places.to_vec()?, [1, 0, 4]);
/// upper_bound(&sorted, &wanted, &mut places)?;
/// assert_eq!(places.to_vec()?, [3, 0, 4]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn lower_bound<K: Key>(
    sorted: &impl AsView<K>,
    wanted: &impl AsView<K>,
    out: &mut impl AsViewMut<usize>,
) -> Result<Event> {
    search(false, sorted.as_view(), wanted.as_view(), out.as_view_mut())
}

/// As [`lower_bound`], but it also counts the elements that are equal, and so gives the last such place.
pub fn upper_bound<K: Key>(
    sorted: &impl AsView<K>,
    wanted: &impl AsView<K>,
    out: &mut impl AsViewMut<usize>,
) -> Result<Event> {
    search(true, sorted.as_view(), wanted.as_view(), out.as_view_mut())
}

fn search<K: Key>(
    counts_equal: bool,
    sorted: View<'_, K>,
    wanted: View<'_, K>,
    mut out: ViewMut<'_, usize>,
) -> Result<Event> {
    check_len("a search", "out", out.len(), wanted.len())?;
    search_each(Const(counts_equal), &sorted, &wanted, &mut out).range(wanted.len()).submit()
}

#[kernel]
fn search_each<K: Key>(item: Item<1>, counts_equal: Const<bool>, sorted: &[K], wanted: &[K], out: &mut [usize]) {
    let [i] = item.id();
    let rank = wanted[i].rank();
    out[i] = count_leading(sorted, |key| if counts_equal.0 { key.rank() <= rank } else { key.rank() < rank });
}

/// As `partition_point`, but the number of turns depends on the length alone, so neighbouring items keep in step.
#[device]
pub(crate) fn count_leading<T: Copy>(sorted: &[T], is_leading: impl Fn(T) -> bool) -> usize {
    let mut low = 0usize;
    // The answer is one of so many, from `low` on.
    let mut candidates = sorted.len() + 1;
    while candidates > 1 {
        let half = candidates / 2;
        // SAFETY: `low + candidates` never grows, so it is at most one more than the length, and `half` is below
        // `candidates` and not zero.
        let element = unsafe { *sorted.get_unchecked(low + half - 1) };
        low += if is_leading(element) { half } else { 0 };
        candidates -= half;
    }
    low
}
