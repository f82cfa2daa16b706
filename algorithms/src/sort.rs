//! A stable radix sort, from the lowest digit up.
//!
//! For each digit, one launch counts its values in each tile, a scan turns those counts into positions, and a third
//! launch sorts each tile in local memory and writes it out in runs. No group of the sort's own waits for another.

use std::ops::{self, Bound, RangeBounds};

use falx::prelude::*;
use falx::{AsViewMut, Error, Result};

use crate::operator::Count;
use crate::tile::{GROUP, groups, part, scan_bytes, scan_group, striped, tile_len};
use crate::{Element, Key, Sum, check_len, exclusive_scan_in_place, runs};

/// The most keys that an item holds.
const MOST: usize = 23;
/// The most counters in a group: one for each value of a digit in each team.
const COUNTERS: usize = 2048;

/// Sorts keys into ascending order. Scratch memory is a copy of the keys, and up to 2 KiB for each tile, which is
/// 256 to some thousands of them.
///
/// ```
/// # use falx::prelude::*;
/// let mut keys = Device::best()?.queue()?.upload(&[2.5, -1.0, f32::INFINITY, 0.0])?;
/// falx_algorithms::sort(&mut keys)?;
/// assert_eq!(keys.to_vec()?, [-1.0, 0.0, 2.5, f32::INFINITY]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn sort<K: Key>(keys: &mut impl AsViewMut<K>) -> Result<Event> {
    sort_by_bits(keys, ..)
}

/// As [`sort`], by only some `bits` of each key's [`rank`](Key::rank), which takes time in proportion to their number.
/// Keys that are equal in those keep their order. The rank of an unsigned integer is its value, and bit 0 is the lowest.
///
/// ```
/// # use falx::prelude::*;
/// let mut keys = Device::best()?.queue()?.upload(&[0x21u32, 0x13, 0x20, 0x11])?;
/// falx_algorithms::sort_by_bits(&mut keys, 4..8)?;
/// assert_eq!(keys.to_vec()?, [0x13, 0x11, 0x21, 0x20]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn sort_by_bits<K: Key>(keys: &mut impl AsViewMut<K>, bits: impl RangeBounds<u32>) -> Result<Event> {
    let keys = keys.as_view_mut();
    let mut none = keys.queue().allocate::<u32>(0)?;
    sort_by_digits(keys, none.view_mut(), bits_of::<K>(bits)?)
}

/// Sorts keys into ascending order, and moves each value with its key. Equal keys keep their order.
///
/// Scratch memory is as for [`sort`], and a copy of the values.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let (mut ages, mut initials) = (queue.upload(&[40u8, 7, 40, 21])?, queue.upload(b"abcd")?);
/// falx_algorithms::sort_pairs(&mut ages, &mut initials)?;
/// assert_eq!(initials.to_vec()?, b"bdac");
/// # Ok::<(), falx::Error>(())
/// ```
pub fn sort_pairs<K: Key, V: Element>(keys: &mut impl AsViewMut<K>, values: &mut impl AsViewMut<V>) -> Result<Event> {
    sort_pairs_by_bits(keys, values, ..)
}

/// As [`sort_pairs`], by only the `bits` that [`sort_by_bits`] would take.
pub fn sort_pairs_by_bits<K: Key, V: Element>(
    keys: &mut impl AsViewMut<K>,
    values: &mut impl AsViewMut<V>,
    bits: impl RangeBounds<u32>,
) -> Result<Event> {
    let keys = keys.as_view_mut();
    let values = values.as_view_mut();
    check_len("a sort", "values", values.len(), keys.len())?;
    sort_by_digits(keys, values, bits_of::<K>(bits)?)
}

/// The bits that a range names, if a `K` has them.
fn bits_of<K: Key>(bits: impl RangeBounds<u32>) -> Result<ops::Range<u32>> {
    let all = K::BITS.clamp(1, 64);
    let start = match bits.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match bits.end_bound() {
        Bound::Included(last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => all,
    };
    if start > end || end > all {
        let message =
            format!("a sort cannot go by bits {start}..{end} of keys that have {all}; give a range within 0..{all}");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(start..end)
}

/// What a pass reads or writes.
pub(crate) struct Side<'a, K, V> {
    pub keys: ViewMut<'a, K>,
    /// Empty in a sort of keys alone.
    pub values: ViewMut<'a, V>,
}

fn sort_by_digits<K: Key, V: Element>(
    mut keys: ViewMut<'_, K>,
    mut values: ViewMut<'_, V>,
    bits: ops::Range<u32>,
) -> Result<Event> {
    let queue = keys.queue().clone();
    if keys.is_empty() || bits.is_empty() {
        return queue.after(());
    }
    let mut spare_keys = queue.allocate(keys.len())?;
    let mut spare_values = queue.allocate(values.len())?;
    let mut from = Side { keys: keys.view_mut(), values: values.view_mut() };
    let mut to = Side { keys: spare_keys.view_mut(), values: spare_values.view_mut() };
    let by_runs = runs::suit(&queue);
    let widest = if by_runs { runs::sort::BITS } else { radix_for(team_width(&queue)).ilog2() };
    let shifts = bits.clone().step_by(widest as usize);
    let passes = shifts.len();
    let mut last = None;
    for shift in shifts {
        // A rank has no bits above its last, so a whole key needs no shorter digit, which is compiled apart.
        let width = if bits.end >= K::BITS { widest } else { widest.min(bits.end - shift) };
        let digit = Digit { shift, mask: Const((1 << width) - 1) };
        let pass = if by_runs { runs::sort::pass } else { pass_by_tiles };
        last = Some(pass(&queue, digit, &from, &mut to)?);
        std::mem::swap(&mut from, &mut to);
    }
    match last {
        Some(event) if passes.is_multiple_of(2) => Ok(event),
        _ => queue.copy(&from.values, &mut to.values).and_then(|_| queue.copy(&from.keys, &mut to.keys)),
    }
}

/// A team is a subgroup.
fn team_width(queue: &Queue) -> usize {
    queue.device().info().subgroup_size.filter(|_| queue.device().has(Feature::Subgroups)).unwrap_or(1) as usize
}

/// Narrow teams are many, which leaves each fewer counters, and so a shorter digit.
#[device]
fn radix_for(width: usize) -> usize {
    (COUNTERS / (GROUP / width)).min(256)
}

fn pass_by_tiles<K: Key, V: Element>(
    queue: &Queue,
    digit: Digit,
    from: &Side<'_, K, V>,
    to: &mut Side<'_, K, V>,
) -> Result<Event> {
    let len = from.keys.len();
    let paired = !from.values.is_empty();
    let width = team_width(queue);
    let radix = radix_for(width);
    let other = 4 * COUNTERS + 8 * 256 + scan_bytes::<u32>();
    let tile = tile_len(queue, len, size_of::<K>() + 2 * usize::from(paired), other, MOST);
    let (tiles, space) = groups(len, tile);

    // `scatter` reads these unchecked.
    let mut starts = queue.allocate::<usize>(radix * tiles)?;
    count_digits(digit, Const(tile), &from.keys, &mut starts, Local::new(radix)).range(space).on(queue).submit()?;
    exclusive_scan_in_place(Count, &mut starts)?;
    let sorted = Local::new(tile);
    let origins = Local::new(if paired { tile } else { 1 });
    scatter(digit, Const(width), &starts, &from.keys, &mut to.keys, &from.values, &mut to.values, sorted, origins)
        .range(space)
        .on(queue)
        .submit()
}

/// The bits of a rank that one pass sorts by.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Digit {
    shift: u32,
    /// The last digit may be shorter than the others.
    mask: Const<u32>,
}

#[device]
impl Digit {
    /// Its value in `key`, which is seen to be below `radix`, a constant power of two.
    pub(crate) fn of<K: Key>(self, key: K, radix: usize) -> usize {
        // A 64-bit shift takes a GPU twice as long.
        let shifted = if K::BITS <= 32 { key.rank() as u32 >> self.shift } else { (key.rank() >> self.shift) as u32 };
        (shifted & (self.mask.0 & (radix as u32 - 1))) as usize
    }
}

/// Counts each digit in each tile. All the tiles' counts of one digit lie together, as they must for the scan.
#[kernel]
fn count_digits<K: Key>(
    item: NdItem<1>,
    digit: Digit,
    full: Const<usize>,
    keys: &[K],
    counts: &mut [usize],
    ours: Local<Atomic<u32>>,
) {
    let [lane] = item.local_id();
    let [number] = item.group_id();
    let [items] = item.range();
    let radix = ours.len();
    if lane < radix {
        ours[lane].store(0);
    }
    item.barrier();
    let keys = part(keys, number, full.0);
    striped(item, keys, full.0, |_, key| {
        ours[digit.of(key, radix)].fetch_add(1);
    });
    item.barrier();
    if lane < radix {
        counts[lane * (items / GROUP) + number] = ours[lane].load() as usize;
    }
}

/// Adds one digit from each item of a team to the team's counters, in the items' order, and gives the count before it.
#[device]
fn count_in_team(item: NdItem<1>, width: usize, counters: &[Atomic<u32>], digit: usize) -> u32 {
    if width == 1 {
        return counters[digit].fetch_add(1);
    }
    let subgroup = item.subgroup();
    let mut peers = u64::MAX >> (64 - width);
    #[unroll]
    for bit in 0..counters.len().trailing_zeros() {
        // All ones if the bit is set. Chosen by a `bool`, it would take twice the instructions.
        let set = (digit as i32) << (31 - bit) >> 31;
        peers &= !(subgroup.ballot(set != 0) ^ set as u64);
    }
    let before = (peers & ((1 << subgroup.lane()) - 1)).count_ones();
    let last = 63 - peers.leading_zeros();
    let earlier = if subgroup.lane() == last { counters[digit].fetch_add(before + 1) } else { 0 };
    subgroup.shuffle(earlier, last) + before
}

/// Turns the teams' counts into where each team's keys of each digit start in the sorted tile. It holds barriers.
#[device]
fn counts_to_starts(item: NdItem<1>, counters: &[Atomic<u32>], teams: usize, radix: usize) {
    let [lane] = item.local_id();
    let each = teams * radix / GROUP;
    // The sorted order is by digit, and then by team.
    let counter = |nth: usize| &counters[(lane * each + nth) % teams * radix + (lane * each + nth) / teams];
    let mut own = 0u32;
    #[unroll]
    for nth in 0..each {
        own += counter(nth).load();
    }
    let (mut start, _) = scan_group(item, Sum, own);
    #[unroll]
    for nth in 0..each {
        let count = counter(nth).load();
        counter(nth).store(start);
        start += count;
    }
}

#[kernel]
fn scatter<K: Key, V: Element>(
    item: NdItem<1>,
    digit: Digit,
    width: Const<usize>,
    starts: &[usize],
    keys: &[K],
    keys_out: &mut [K],
    values: &[V],
    values_out: &mut [V],
    mut sorted: Local<K>,
    mut origins: Local<u16>,
) {
    let [lane] = item.local_id();
    let [number] = item.group_id();
    let [items] = item.range();
    let width = width.0;
    let full = sorted.len();
    let paired = origins.len() > 1;
    let teams = GROUP / width;
    let run = full / GROUP;
    let radix = radix_for(width);
    let keys = part(keys, number, full);
    let (team, member) = if width == 1 {
        (lane, 0)
    } else {
        (item.subgroup().id() as usize % teams, item.subgroup().lane() as usize % width)
    };
    assert!(width == 1 || width == item.subgroup().size() as usize, "the device's subgroups vary in size");
    let counters = item.local::<[Atomic<u32>; COUNTERS]>();
    let offsets = item.local::<[usize; 256]>();
    #[unroll]
    for round in 0..COUNTERS / GROUP {
        counters[round * GROUP + lane].store(0);
    }

    // A team takes a stretch of the tile, a round at a time. Past the end its keys count as the greatest, so come last.
    let origin = |round: usize| (team * run + round) * width + member;
    // Comparing each origin instead would keep them all in registers.
    let rounds = (keys.len() as u32).saturating_sub(origin(0) as u32).div_ceil(width as u32);
    let digit_in = |round: usize, key: K| if (round as u32) < rounds { digit.of(key, radix) } else { radix - 1 };
    // Any key will do for the padding, which is never written out.
    let mut held = [crate::padding::<K>(); MOST];
    #[unroll]
    for round in 0..run {
        if origin(round) < keys.len() {
            held[round] = keys[origin(round)];
        }
    }
    // SAFETY: there is one for each digit and group. A check would put all that follows under a branch.
    let start = unsafe { *starts.get_unchecked(lane % radix * (items / GROUP) + number) };
    item.barrier();

    // Counting comes first, so that each key's place is final as soon as it is found, and takes no register.
    let own = &counters[team * radix..][..radix];
    #[unroll]
    for round in 0..run {
        own[digit_in(round, held[round])].fetch_add(1);
    }
    item.barrier();
    counts_to_starts(item, counters, teams, radix);
    item.barrier();
    if lane < radix {
        offsets[lane] = start.wrapping_sub(counters[lane].load() as usize);
    }
    item.barrier();
    #[unroll]
    for round in 0..run {
        // `min` changes nothing, and is cheaper than the check that it proves.
        let place = count_in_team(item, width, own, digit_in(round, held[round])).min(full as u32 - 1) as usize;
        sorted[place] = held[round];
        if paired {
            origins[place] = origin(round) as u16;
        }
    }
    item.barrier();

    striped(item, &sorted[..keys.len()], full, |at, key| {
        // Never out of bounds. Unlike a check, this test does not hold up the next key.
        let to = offsets[digit.of(key, radix)].wrapping_add(at);
        if to < keys_out.len() {
            keys_out[to] = key;
        }
        if paired {
            values_out[to] = values[number * full + origins[at] as usize];
        }
    });
}
