//! Index spaces: every item runs once and knows where it is, whatever the size and the driver's grid.

use falx::prelude::*;

use crate::compare::same;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(each_item_of_a_line_runs_once),
    case!(each_item_of_a_plane_runs_once),
    case!(each_item_of_a_volume_runs_once),
    case!(a_range_may_start_anywhere),
    case!(a_range_with_a_start_is_checked_by_its_ids),
    case!(groups_in_a_line_know_their_place),
    case!(groups_in_a_plane_know_their_place),
    case!(groups_in_a_volume_know_their_place),
    case!(more_groups_than_a_grid_holds_all_run),
    case!(an_empty_range_runs_nothing_and_still_waits),
    case!(elementwise_work_keeps_to_any_view),
];

// These add to their output, so an item that runs twice shows. One that pads the grid would fault.

#[kernel]
fn line(item: Item<1>, out: &mut [[u32; 2]]) {
    let [i] = item.id();
    let [n] = item.range();
    out[i] = [out[i][0] + i as u32 + 1, n as u32];
}

#[kernel]
fn plane(item: Item<2>, out: &mut [u32]) {
    let [y, x] = item.id();
    let [height, width] = item.range();
    assert!(y < height && x < width);
    out[y * width + x] += (1 + y * 1000 + x) as u32;
}

#[kernel]
fn volume(item: Item<3>, out: &mut [u32]) {
    let [z, y, x] = item.id();
    let [depth, height, width] = item.range();
    assert!(z < depth && y < height && x < width);
    out[(z * height + y) * width + x] += (1 + z * 1_000_000 + y * 1000 + x) as u32;
}

/// The ids of a range, with the last dimension fastest.
fn ids<const D: usize>(size: [usize; D]) -> impl Iterator<Item = [usize; D]> {
    let stride = move |d: usize| size[d + 1..].iter().product::<usize>();
    (0..size.iter().product()).map(move |n: usize| std::array::from_fn(|d| n / stride(d) % size[d]))
}

fn a_range_may_start_anywhere(on: &Target) -> Result {
    #[kernel]
    fn describe(item: Item<2>, out: &mut [[[usize; 2]; 2]]) {
        out[item.linear_id()] = [item.id(), item.range()];
    }
    let mut out = on.queue.zeros(6)?;
    for [top, left] in [[1, 0], [0, 7], [5 << 32, usize::MAX - 2]] {
        // Only the last range counts.
        describe(&mut out).range([9..10, 9..10]).range([top..=top + 1, left..=left + 2]).run()?;
        let expected: Vec<_> = ids([2, 3]).map(|[y, x]| [[top + y, left + x], [2, 3]]).collect();
        same(format_args!("from {top}, {left}"), &out.to_vec()?, &expected);
    }
    let past_the_end = describe(&mut out).range(Range::new([2, 3]).starting_at([0, usize::MAX - 1])).run();
    assert_eq!(past_the_end.unwrap_err().kind(), ErrorKind::InvalidLaunch);
    Ok(())
}

fn a_range_with_a_start_is_checked_by_its_ids(on: &Target) -> Result {
    #[kernel]
    fn differences(item: Item<1>, from: &[u32], to: &mut [u32]) {
        let [i] = item.id();
        to[i] = from[i + 1] - from[i - 1];
    }
    let from = on.queue.upload(&[1, 2, 4, 8, 16])?;
    let mut to = on.queue.zeros(5)?;
    differences(&from, &mut to).range(1..4).run()?;
    assert_eq!(to.to_vec()?, [0, 3, 6, 12, 0]);
    // As many items, so only their start tells this launch from one that is proven.
    assert_eq!(differences(&from, &mut to).range(2..5).run().unwrap_err().fault().unwrap().id(), [4]);
    Ok(())
}

fn each_item_of_a_line_runs_once(on: &Target) -> Result {
    for n in [1, 31, 256, 257, 5003] {
        let mut out = on.queue.zeros::<[u32; 2]>(n)?;
        line(&mut out).range(n).run()?;
        let expected: Vec<_> = (1..=n as u32).map(|i| [i, n as u32]).collect();
        same(format_args!("range {n}"), &out.to_vec()?, &expected);
    }
    Ok(())
}

fn each_item_of_a_plane_runs_once(on: &Target) -> Result {
    for size in [[1, 1], [3, 300], [300, 3], [37, 41]] {
        let expected: Vec<_> = ids(size).map(|[y, x]| (1 + y * 1000 + x) as u32).collect();
        let mut out = on.queue.zeros::<u32>(expected.len())?;
        plane(&mut out).range(size).run()?;
        same(format_args!("range {size:?}"), &out.to_vec()?, &expected);
    }
    Ok(())
}

fn each_item_of_a_volume_runs_once(on: &Target) -> Result {
    for size in [[2, 3, 70], [130, 1, 1], [7, 11, 13]] {
        let expected: Vec<_> = ids(size).map(|[z, y, x]| (1 + z * 1_000_000 + y * 1000 + x) as u32).collect();
        let mut out = on.queue.zeros::<u32>(expected.len())?;
        volume(&mut out).range(Range::new(size)).run()?;
        same(format_args!("range {size:?}"), &out.to_vec()?, &expected);
    }
    Ok(())
}

/// Declares a kernel that writes every id and size that an item knows, and a check of it over one space.
macro_rules! places {
    ($kernel:ident, $check:ident, $dimensions:literal) => {
        #[kernel]
        fn $kernel(item: NdItem<$dimensions>, out: &mut [[u32; 6]]) {
            let (id, range) = (item.id(), item.range());
            let mut at = 0;
            for d in 0..$dimensions {
                at = at * range[d] + id[d];
            }
            for d in 0..$dimensions {
                let ids = (item.local_id()[d] as u32, item.group_id()[d] as u32);
                let sizes = (item.local_range()[d] as u32, item.group_range()[d] as u32);
                out[at * $dimensions + d] = [id[d] as u32, ids.0, ids.1, range[d] as u32, sizes.0, sizes.1];
            }
        }

        fn $check(on: &Target, global: [usize; $dimensions], local: [usize; $dimensions]) -> Result {
            let place = |id: usize, size, group| [id, id % group, id / group, size, group, size / group];
            let places = ids(global).flat_map(|id| (0..$dimensions).map(move |d| place(id[d], global[d], local[d])));
            let expected: Vec<_> = places.map(|place| place.map(|n| n as u32)).collect();
            let mut out = on.queue.zeros::<[u32; 6]>(expected.len())?;
            $kernel(&mut out).range(NdRange::new(global, local)).run()?;
            same(format_args!("{global:?} in groups of {local:?}"), &out.to_vec()?, &expected);
            Ok(())
        }
    };
}
places!(places_1, check_line, 1);
places!(places_2, check_plane, 2);
places!(places_3, check_volume, 3);

fn groups_in_a_line_know_their_place(on: &Target) -> Result {
    check_line(on, [21], [7])?;
    let largest = on.info().limits.group_size[0].min(on.info().limits.group_items).min(1024) as usize;
    check_line(on, [2 * largest], [largest])
}

fn groups_in_a_plane_know_their_place(on: &Target) -> Result {
    check_plane(on, [6, 20], [3, 5])
}

fn groups_in_a_volume_know_their_place(on: &Target) -> Result {
    check_volume(on, [4, 9, 20], [2, 3, 5])
}

#[kernel]
fn count_groups(item: NdItem<3>, axis: usize, out: &mut [u32]) {
    out[item.id()[axis]] += (item.group_id()[axis] + item.group_range()[axis]) as u32;
}

/// Most drivers stop at 65,535 groups on some axis.
fn more_groups_than_a_grid_holds_all_run(on: &Target) -> Result {
    const GROUPS: u32 = 65_541;
    for axis in 0..3 {
        let mut global = [1; 3];
        global[axis] = GROUPS as usize;
        let mut out = on.queue.zeros::<u32>(GROUPS as usize)?;
        count_groups(axis, &mut out).range(NdRange::new(global, [1; 3])).run()?;
        same(format_args!("{global:?}"), &out.to_vec()?, &(GROUPS..2 * GROUPS).collect::<Vec<_>>());
    }
    Ok(())
}

fn an_empty_range_runs_nothing_and_still_waits(on: &Target) -> Result {
    let (open, gate) = std::sync::mpsc::channel::<()>();
    let held = on.device.queue()?.host_task(move || gate.recv().unwrap())?;
    let mut out = on.queue.zeros::<u32>(0)?;
    let mut places = on.queue.zeros::<[u32; 6]>(1)?;
    let events = [
        plane(&mut out).range([0, 5]).after(&held).submit()?,
        volume(&mut out).range([usize::MAX, 0, 9]).submit()?,
        places_1(&mut places).range(NdRange::new([0], [7])).submit()?,
    ];
    assert!(!events.iter().any(Event::is_complete));
    open.send(()).unwrap();
    for event in events {
        event.wait()?;
    }
    assert_eq!((out.to_vec()?, places.to_vec()?), (vec![], vec![[0; 6]]));
    Ok(())
}

#[kernel]
fn blend(item: Item<1>, bytes: &[u8], words: &[f32], halves: &mut [u16], out: &mut [u8]) {
    let [i] = item.id();
    halves[i] += bytes[i] as u16 * 3;
    out[i] = bytes[i].wrapping_add(words[i] as u8);
}

/// The shape of kernel that is given wide loads and stores, with every kind of tail and misalignment.
fn elementwise_work_keeps_to_any_view(on: &Target) -> Result {
    const LEN: usize = 1100;
    let bytes: Vec<_> = (0..LEN).map(|n| (n * 7) as u8).collect();
    let words: Vec<_> = (0..LEN).map(|n| (n % 100) as f32).collect();
    let inputs = (on.queue.upload(&bytes)?, on.queue.upload(&words)?);
    for (from, to, n) in [(0, 0, 1024), (0, 0, 1037), (0, 0, 3), (16, 32, 999), (1, 0, 1000), (0, 3, 1001), (5, 5, 2)] {
        let mut halves = vec![9u16; LEN];
        let mut out = vec![0xAA_u8; LEN];
        let mut outputs = (on.queue.upload(&halves)?, on.queue.upload(&out)?);
        let mut halves_view = outputs.0.slice_mut(to..);
        let mut out_view = outputs.1.slice_mut(to..to + n);
        blend(&inputs.0.slice(from..), &inputs.1.slice(from..), &mut halves_view, &mut out_view).range(n).run()?;
        for i in 0..n {
            halves[to + i] += u16::from(bytes[from + i]) * 3;
            out[to + i] = bytes[from + i].wrapping_add(words[from + i] as u8);
        }
        same(format_args!("halves, {n} from {from} to {to}"), &outputs.0.to_vec()?, &halves);
        same(format_args!("bytes, {n} from {from} to {to}"), &outputs.1.to_vec()?, &out);
    }
    Ok(())
}
