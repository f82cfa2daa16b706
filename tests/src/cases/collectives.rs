//! Operations of a whole subgroup, and of a whole work-group.

use falx::Feature::Subgroups;
use falx::prelude::*;

use crate::compare::{faulted, noise, refused, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(subgroups_shuffle_vote_reduce_and_scan).needs(&[Subgroups]),
    case!(a_subgroup_trades_values_of_any_type).needs(&[Subgroups]),
    case!(a_fault_beside_subgroup_operations_ends_the_launch).needs(&[Subgroups]),
    case!(each_subgroup_loops_over_rows_of_its_own).needs(&[Subgroups]),
    case!(groups_reduce_scan_and_broadcast),
];

/// Composes two maps `x -> a x + b`, each packed in a word. It is associative but not commutative, so order shows.
#[device]
fn then(first: u32, second: u32) -> u32 {
    let scale = second >> 16 | 1;
    let offset = second & 0xFFFF;
    ((first >> 16 | 1) * scale) << 16 | ((first & 0xFFFF) * scale + offset) & 0xFFFF
}
const IDENTITY: u32 = 1 << 16;

fn maps(len: usize) -> Vec<u32> {
    noise(6).take(len).map(|word| word as u32 | IDENTITY).collect()
}

fn composed(maps: &[u32]) -> u32 {
    maps.iter().copied().fold(IDENTITY, then)
}

#[kernel]
fn in_subgroups(item: NdItem<1>, values: &[u32], places: &mut [[u32; 4]], out: &mut [[u32; 10]]) {
    let [i] = item.id();
    let subgroup = item.subgroup();
    let value = values[i];
    let lanes = subgroup.lanes();
    places[i] = [item.group_id()[0] as u32, subgroup.id(), subgroup.lane(), subgroup.size()];
    let ballot = subgroup.ballot(value & 1 == 1);
    let paired = subgroup.shuffle_xor(value, 1);
    out[i] = [
        lanes,
        ballot as u32 ^ (ballot >> 32) as u32,
        subgroup.any(value.is_multiple_of(16)) as u32 + 2 * subgroup.all(value % 16 != 1) as u32,
        subgroup.shuffle(value, value % lanes),
        if subgroup.lane() ^ 1 < lanes { paired } else { value },
        subgroup.shuffle_up(value, 2),
        subgroup.shuffle_down(value, 3),
        subgroup.reduce(value, then),
        subgroup.inclusive_scan(value, then),
        subgroup.exclusive_scan(value, IDENTITY, then),
    ];
}

/// A device may deal items to lanes in any way, so the items say where they are.
fn subgroups_shuffle_vote_reduce_and_scan(on: &Target) -> Result {
    // The last subgroup of each group is partial, unless subgroups have one lane.
    const GROUP: usize = 101;
    let values = maps(2 * GROUP);
    let mut places = on.queue.zeros::<[u32; 4]>(2 * GROUP)?;
    let mut out = on.queue.zeros::<[u32; 10]>(2 * GROUP)?;
    in_subgroups(&on.queue.upload(&values)?, &mut places, &mut out).range(NdRange::new([2 * GROUP], [GROUP])).run()?;
    let places = places.to_vec()?;
    let out = out.to_vec()?;
    let mut items: Vec<_> = (0..2 * GROUP).collect();
    items.sort_by_key(|&i| places[i]);
    for members in items.chunk_by(|&a, &b| places[a][..2] == places[b][..2]) {
        let values: Vec<_> = members.iter().map(|&i| values[i]).collect();
        let ballot: u64 = values.iter().enumerate().map(|(lane, value)| u64::from(value & 1) << lane).sum();
        for (lane, (&i, &value)) in members.iter().zip(&values).enumerate() {
            assert_eq!((places[i][2], Some(places[i][3])), (lane as u32, on.info().subgroup_size));
            let of = |lane: usize| *values.get(lane).unwrap_or(&value);
            let expected = [
                values.len() as u32,
                ballot as u32 ^ (ballot >> 32) as u32,
                u32::from(values.iter().any(|v| v % 16 == 0)) + 2 * u32::from(values.iter().all(|v| v % 16 != 1)),
                of(value as usize % values.len()),
                of(lane ^ 1),
                of(lane.wrapping_sub(2)),
                of(lane + 3),
                composed(&values),
                composed(&values[..=lane]),
                composed(&values[..lane]),
            ];
            same(format_args!("item {i} at {:?}", places[i]), &out[i], &expected);
        }
    }
    Ok(())
}

#[kernel]
fn from_the_first_lane(item: NdItem<1>, divisors: &[i64], out: &mut [[i64; 5]]) {
    let [i] = item.id();
    let own = (i, i % 2 == 0, [-(i as i8) - 1], i as f32 + 0.5, ((i as i64 - 99) << 31) / divisors[i]);
    let (from, even, [byte], real, wide) = item.subgroup().shuffle(own, 0);
    out[i] = [from as i64, even as i64, byte as i64, (real * 2.0) as i64, wide];
}

fn a_subgroup_trades_values_of_any_type(on: &Target) -> Result {
    let mut out = on.queue.zeros::<[i64; 5]>(128)?;
    from_the_first_lane(&on.queue.filled(1, 128)?, &mut out).range(NdRange::new([128], [128])).run()?;
    let out = out.to_vec()?;
    let expected: Vec<_> = out.iter().map(|&[i, ..]| [i, 1 - i % 2, -i - 1, 2 * i + 1, (i - 99) << 31]).collect();
    same("out", &out, &expected);
    let firsts = (0..128).filter(|&i| out[i][0] == i as i64).count();
    assert_eq!(Some(128 / firsts as u32), on.info().subgroup_size);
    Ok(())
}

#[kernel]
fn votes_of_some(item: NdItem<1>, out: &mut [u64]) {
    let subgroup = item.subgroup();
    if subgroup.lane() == 0 {
        out[item.id()[0]] = subgroup.ballot(true);
    }
}

fn a_fault_beside_subgroup_operations_ends_the_launch(on: &Target) -> Result {
    let space = NdRange::new([128], [128]);
    let mut divisors = [1; 128];
    divisors[70] = 0;
    let divisors = on.queue.upload(&divisors)?;
    let mut out = on.queue.zeros(128)?;
    from_the_first_lane(&divisors, &mut out).range(space).compile()?;
    let launched = from_the_first_lane(&divisors, &mut out).range(space).run();
    assert_eq!(faulted(launched, "attempt to divide by zero").id(), [70]);
    let launched = votes_of_some(&mut on.queue.zeros(128)?).range(space).run();
    match on.info().subgroup_size {
        Some(1) => launched?,
        _ => drop(refused(launched, ErrorKind::Fault, &["subgroup"])),
    }
    Ok(())
}

fn each_subgroup_loops_over_rows_of_its_own(on: &Target) -> Result {
    const GROUP: usize = 64;
    #[kernel]
    fn row_sums(item: NdItem<1>, starts: &[u32], values: &[u32], out: &mut [u32]) {
        let subgroup = item.subgroup();
        let size = subgroup.size() as usize;
        for row in (subgroup.id() as usize..out.len()).step_by(GROUP / size) {
            let row_values = &values[starts[row] as usize..starts[row + 1] as usize];
            let own: u32 =
                (subgroup.lane() as usize..row_values.len()).step_by(size).map(|at| 60 / row_values[at]).sum();
            let sum = subgroup.sum(own);
            if subgroup.lane() == 0 {
                out[row] = sum;
            }
        }
        item.barrier();
    }
    let launch = |starts: &[u32], values: &[u32], out: &mut [u32]| {
        row_sums(starts, values, out).range(NdRange::new([GROUP], [GROUP])).on(&on.queue).run()
    };
    let mut values = [2; 100];
    let mut out = [9; 5];
    launch(&[0, 1, 1, 71, 74, 100], &values, &mut out)?;
    same("sums", &out, &[30, 0, 2100, 90, 780]);
    faulted(
        launch(&[0, 1, 1, 71, 74, 101], &values, &mut out),
        "range end index 101 out of range for slice of length 100",
    );
    values[72] = 0;
    faulted(launch(&[0, 1, 1, 71, 74, 100], &values, &mut out), "attempt to divide by zero");
    Ok(())
}

#[kernel]
fn in_groups(item: NdItem<2>, from: usize, values: &[u32], out: &mut [[u32; 6]]) {
    let [height, width] = item.local_range();
    let i = item.linear_group_id() * height * width + item.linear_local_id();
    let value = values[i];
    let mut twice = value;
    for _ in 0..2 {
        twice = item.reduce(twice, then);
    }
    let larger = |a: (f32, u16), b: (f32, u16)| if b.0 > a.0 { b } else { a };
    out[i] = [
        twice,
        item.inclusive_scan(value, then),
        item.exclusive_scan(value, IDENTITY, then),
        item.broadcast(value, from),
        item.reduce(((value % 64) as f32, i as u16), larger).1 as u32,
        item.all(!value.is_multiple_of(128)) as u32,
    ];
}

fn groups_reduce_scan_and_broadcast(on: &Target) -> Result {
    // One that ends in a partial run, a row of whole subgroups, and one that takes several tiles if the device allows.
    for group in [[3, 7], [1, 128], [4, (on.info().limits.group_items as usize / 4).min(130)]] {
        let len = group[0] * group[1];
        let values = maps(2 * len);
        let space = NdRange::new([2 * group[0], group[1]], group);
        let input = on.queue.upload(&values)?;
        let mut out = on.queue.zeros::<[u32; 6]>(2 * len)?;
        in_groups(len - 2, &input, &mut out).range(space).run()?;
        let expected = |i: usize| {
            let start = i / len * len;
            let own = i % len;
            let values = &values[start..start + len];
            let first_largest = (0..len).rev().max_by_key(|&at| values[at] % 64).unwrap();
            let twice = composed(&vec![composed(values); len]);
            let all = values.iter().all(|value| value % 128 != 0);
            let inclusive = composed(&values[..=own]);
            let exclusive = composed(&values[..own]);
            [twice, inclusive, exclusive, values[len - 2], (start + first_largest) as u32, all.into()]
        };
        same(format_args!("groups of {group:?}"), &out.to_vec()?, &(0..2 * len).map(expected).collect::<Vec<_>>());
        faulted(
            in_groups(len, &input, &mut out).range(space).run(),
            &format!("there is no item {len} in a group of {len}"),
        );
    }
    Ok(())
}
