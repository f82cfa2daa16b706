//! One pass of the radix sort by runs: each counts its digits, and then deals its keys out in order.

use falx::Result;
use falx::prelude::*;

use super::{each_element, one_each, share};
use crate::operator::Count;
use crate::sort::{Digit, Side};
use crate::{Element, Key, exclusive_scan_in_place};

/// The bits of a digit.
pub(crate) const BITS: u32 = 8;
const RADIX: usize = 1 << BITS;

pub(crate) fn pass<K: Key, V: Element>(
    queue: &Queue,
    digit: Digit,
    from: &Side<'_, K, V>,
    to: &mut Side<'_, K, V>,
) -> Result<Event> {
    let len = from.keys.len();
    let run = share(queue, len, 32 * RADIX);
    let (runs, space) = one_each(len, run);
    let mut starts = queue.allocate::<usize>(RADIX * runs)?;
    count_runs(digit, run, &from.keys, &mut starts).range(space).on(queue).submit()?;
    exclusive_scan_in_place(Count, &mut starts)?;
    let paired = Const(!from.values.is_empty());
    deal_runs(digit, run, paired, &starts, &from.keys, &mut to.keys, &from.values, &mut to.values)
        .range(space)
        .on(queue)
        .submit()
}

/// All the runs' counts of one digit lie together, as they must for the scan.
#[kernel]
fn count_runs<K: Key>(item: NdItem<1>, digit: Digit, run: usize, keys: &[K], counts: &mut [usize]) {
    let [number] = item.id();
    let [runs] = item.range();
    let mut ours = [0usize; RADIX];
    each_element(keys, number, run, |_, key| ours[digit.of(key, RADIX)] += 1);
    for value in 0..RADIX {
        counts[value * runs + number] = ours[value];
    }
}

#[kernel]
fn deal_runs<K: Key, V: Element>(
    item: NdItem<1>,
    digit: Digit,
    run: usize,
    paired: Const<bool>,
    starts: &[usize],
    keys: &[K],
    keys_out: &mut [K],
    values: &[V],
    values_out: &mut [V],
) {
    let [number] = item.id();
    let [runs] = item.range();
    let mut next = [0usize; RADIX];
    for value in 0..RADIX {
        next[value] = starts[value * runs + number];
    }
    each_element(keys, number, run, |at, key| {
        let value = digit.of(key, RADIX);
        let to = next[value];
        next[value] = to + 1;
        keys_out[to] = key;
        if paired.0 {
            values_out[to] = values[at];
        }
    });
}
