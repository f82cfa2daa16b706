//! Races, and reads of what nothing has written: what is reported, what is not, and which launches are watched.

use std::sync::atomic::Ordering::{self, AcqRel, Relaxed};

use falx::Feature::{Fences, Subgroups};
use falx::prelude::*;

use super::watched;
use crate::compare::{faulted, refused};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(a_certain_race_is_refused),
    case!(a_race_that_the_arguments_make_certain_is_refused).alone(),
    case!(groups_that_all_update_one_tile_are_refused),
    case!(groups_whose_tiles_overlap_race).alone(),
    case!(a_race_of_tiles_names_the_view_that_was_chosen).alone(),
    case!(a_race_names_its_element_lines_and_items).alone(),
    case!(one_store_that_differs_from_all_others_is_a_race).alone(),
    case!(a_read_of_what_nothing_has_written_is_a_fault).alone(),
    case!(any_way_around_a_barrier_is_a_race).alone(),
    case!(fields_of_any_size_are_told_apart).alone(),
    case!(an_iterator_copies_only_what_it_gives).alone(),
    case!(more_barriers_than_stamps_count_invent_no_race).alone(),
    case!(graphs_and_futures_are_watched).alone(),
    case!(items_that_one_thread_reduces_race_too).alone(),
    case!(a_release_and_an_acquire_order_accesses).alone().needs(&[Fences]),
    case!(a_subgroup_operation_orders_only_its_own_lanes).alone().needs(&[Subgroups]),
    case!(the_setting_and_the_size_say_what_is_watched).alone(),
    case!(watching_takes_nothing_that_a_launch_needs).alone(),
    case!(an_assignment_reads_only_the_parts_that_it_takes).alone(),
];

const UPDATE_LINE: u32 = line!() + 5;
#[kernel]
fn update(item: NdItem<1>, Const(form): Const<u32>, at: usize, sums: &mut [u32]) {
    let [i] = item.id();
    match form {
        0 => sums[at + 1] = sums[at + 1].max(i as u32),
        1 => (0..2).for_each(|k| sums[k] += 1),
        2 => sums[item.group_id()[0]] += 1,
        3 => {
            let seen = sums[0];
            item.barrier();
            sums[0] = seen + 1;
        }
        _ if i == at => sums[0] += 1,
        _ => {}
    }
}

fn a_certain_race_is_refused(on: &Target) -> Result {
    let mut sums = on.queue.zeros::<u32>(4)?;
    let mut launch = |form, items, group| update(Const(form), 1, &mut sums).range(NdRange::new([items], [group])).run();
    for (form, group) in [(0, 1), (1, 1), (2, 4)] {
        let line = format!("{}:{}:", file!(), UPDATE_LINE + form);
        refused(launch(form, 4, group), ErrorKind::InvalidLaunch, &["all 4 items", "`sums`", &line, "`Atomic`"]);
    }
    launch(1, 1, 1)?;
    launch(2, 4, 1)?;
    launch(3, 4, 4)?;
    launch(4, 4, 4)?;
    assert_eq!(sums.to_vec()?, [4, 2, 1, 1]);
    Ok(())
}

#[kernel]
fn update_some(item: Item<1>, Const(form): Const<u32>, count: usize, sums: &mut [u32]) {
    let [i] = item.id();
    match form {
        0 => (0..count).for_each(|k| sums[k] += 1),
        1 => sums[..count].iter_mut().for_each(|sum| *sum += 1),
        2 if let Some(sum) = sums[..count].first_mut() => *sum += 1,
        3 => {
            let Some(last) = count.checked_sub(1) else { return };
            sums[last] += 1;
        }
        4 if item.range()[0] < 4 * count => sums[0] += 1,
        _ => sums[i] += 0,
    }
}

fn a_race_that_the_arguments_make_certain_is_refused(on: &Target) -> Result {
    let mut child = on.child(|| {
        let mut sums = on.queue.zeros::<u32>(4)?;
        for form in 0..5 {
            let mut launch = |count, items| update_some(Const(form), count, &mut sums).range(items).run();
            refused(launch(2, 4), ErrorKind::InvalidLaunch, &["all 4 items", "`sums`", "`Atomic`"]);
            launch(0, 4)?;
            launch(2, 1)?;
        }
        assert_eq!(sums.to_vec()?, [4, 3, 0, 0]);
        Ok(())
    })?;
    child.env("FALX_CHECK", "0").run();
    Ok(())
}

#[kernel]
fn add_to_tile(group: falx::Group<1>, Const(apart): Const<bool>, sums: &mut Shaped<f32, 2>) {
    let corner = [if apart { 2 * group.id()[0] } else { 0 }, 0];
    let sum = sums.load::<2, 2>(corner);
    sums.store(corner, sum + 1.0);
}

fn groups_that_all_update_one_tile_are_refused(on: &Target) -> Result {
    let mut sums = on.queue.zeros::<f32>(8)?;
    let mut launch = |apart, groups| add_to_tile(Const(apart), sums.shaped_mut([4, 2])?).range(groups).run();
    refused(launch(false, 2), ErrorKind::InvalidLaunch, &["all 2 groups", "`sums`"]);
    launch(false, 1)?;
    launch(true, 2)?;
    assert_eq!(sums.to_vec()?, [2.0, 2.0, 2.0, 2.0, 1.0, 1.0, 1.0, 1.0]);
    Ok(())
}

const BAND_LINE: u32 = line!() + 7;
#[kernel]
fn band(group: falx::Group<1>, Const(form): Const<u32>, step: usize, out: &mut Shaped<u16, 2>) {
    let [n] = group.id();
    let corner = [step * n, 0];
    let rows = falx::Tile::<u16, 3, 40>::from_fn(|[row, _]| (corner[0] + row) as u16);
    match form {
        0 => out.store(corner, rows + n as u16),
        1 => out.store(corner, rows + out.load::<3, 40>([step * (n ^ 1), 0])),
        2 => out[[step * (n / 2), 0]] = n as u16,
        _ => out.store(corner, rows),
    }
}

fn groups_whose_tiles_overlap_race(on: &Target) -> Result {
    watched(on, || {
        // The tiles hang over the right edge, where they touch nothing.
        let mut out = on.queue.zeros::<u16>(5)?;
        let mut launch = |form, step| band(Const(form), step, out.shaped_mut([5, 1])?).range(2).run();
        let at = |form, column| format!("it at {}:{}:{column}", file!(), BAND_LINE + form);
        let cure = "and nothing orders the two; give each group elements of its own, or use `Atomic`";
        let both = |what: String| format!("group [0] writes {what} and group [1] writes {what}, {cure}");
        faulted(launch(0, 2), &format!("data race on `out` at index 2: {}", both(at(0, 18))));
        faulted(launch(2, 1), &format!("data race on `out` at index 0: {}", both(at(2, 14))));
        refused(launch(1, 3), ErrorKind::Fault, &["data race on `out`", "reads it", "writes it"]);
        launch(0, 3)?;
        launch(3, 2)?;
        assert_eq!(out.to_vec()?, [0, 1, 2, 3, 4]);
        Ok(())
    })
}

fn a_race_of_tiles_names_the_view_that_was_chosen(on: &Target) -> Result {
    #[kernel]
    fn either(group: falx::Group<1>, is_left: bool, left: &mut Shaped<u32, 2>, right: &mut Shaped<u32, 2>) {
        let chosen = if is_left { left } else { right };
        chosen.store([0, 0], falx::Tile::<u32, 1, 1>::splat(group.id()[0] as u32));
    }
    watched(on, || {
        let mut left = on.queue.zeros::<u32>(1)?;
        let mut right = on.queue.zeros::<u32>(1)?;
        for (is_left, name) in [(true, "`left`"), (false, "`right`")] {
            let launch = either(is_left, left.shaped_mut([1, 1])?, right.shaped_mut([1, 1])?).range(2);
            refused(launch.run(), ErrorKind::Fault, &["data race on", name]);
        }
        Ok(())
    })
}

const SHIFT_LINE: u32 = line!() + 5;
#[kernel]
fn shift(item: Item<1>, reader: usize, data: &mut [u16]) {
    let [i] = item.id();
    // Only one item reads what another writes.
    let next = if i == reader { data[i ^ 1] } else { 7 };
    data[i] = next;
}

fn one_store_that_differs_from_all_others_is_a_race(on: &Target) -> Result {
    #[kernel]
    fn crowd(item: NdItem<1>, values: &[u32], out: &mut [u32]) {
        let [lane] = item.local_id();
        let slot = item.local::<[u32; 1]>();
        slot[0] = values[lane];
        item.barrier();
        out[lane] = slot[0];
    }
    watched(on, || {
        for odd_one in [0, 5, 63] {
            let values: [u32; 64] = std::array::from_fn(|lane| u32::from(lane == odd_one));
            let launch = crowd(&values, &mut [0; 64]).range(NdRange::new([64], [64])).on(&on.queue).run();
            let message = refused(launch, ErrorKind::Fault, &["data race on `slot`"]).to_string();
            // Where items run at the same instant, two others may be named.
            let is_named = message.contains(&format!("work-item [{odd_one}] writes"));
            assert!(is_named || on.device.backend() != "cpu", "{message}");
        }
        Ok(())
    })
}

const TRANSPOSE_LINE: u32 = line!() + 5;
#[kernel]
fn transpose(item: NdItem<2>, careless: [usize; 2], out: &mut [f32]) {
    let [y, x] = item.local_id();
    let tile = item.local::<[[f32; 3]; 3]>();
    tile[y][x] = x as f32;
    let early = if item.id() == careless { tile[x][y] } else { 0.0 };
    item.barrier();
    out[item.linear_id()] = tile[x][y] + early;
}

fn a_race_names_its_element_lines_and_items(on: &Target) -> Result {
    watched(on, || {
        let at = |line, column| format!("it at {}:{line}:{column}", file!());
        let reads = at(SHIFT_LINE, 33);
        let writes = at(SHIFT_LINE + 1, 5);
        let cure = "and nothing orders the two; give each item elements of its own, or use `Atomic`";
        let mut data = on.queue.zeros::<u16>(1100)?;
        let mut launch = |reader| shift(reader, &mut data.slice_mut(3..1003)).range(1000).run();
        faulted(
            launch(998),
            &format!(
                "data race on `data` at index 999: work-item [998] reads {reads} and work-item [999] writes {writes}, {cure}"
            ),
        );
        faulted(
            launch(999),
            &format!(
                "data race on `data` at index 998: work-item [998] writes {writes} and work-item [999] reads {reads}, {cure}"
            ),
        );
        launch(1000)?;

        let launch =
            |careless| transpose(careless, &mut [0.0; 54]).range(NdRange::new([6, 9], [3, 3])).on(&on.queue).run();
        let writes = at(TRANSPOSE_LINE, 5);
        let reads = at(TRANSPOSE_LINE + 1, 44);
        let cure = "and nothing orders the two; put a barrier between them, or use `Atomic`";
        faulted(
            launch([4, 8]),
            &format!(
                "data race on `tile` at index [2][1]: work-item [4, 8] reads {reads} and work-item [5, 7] writes {writes}, {cure}"
            ),
        );
        faulted(
            launch([5, 7]),
            &format!(
                "data race on `tile` at index [1][2]: work-item [4, 8] writes {writes} and work-item [5, 7] reads {reads}, {cure}"
            ),
        );
        Ok(launch([4, 7])?)
    })
}

const FORGETFUL_LINE: u32 = line!() + 15;
#[kernel]
fn forgetful(item: NdItem<1>, forgotten: u32, mut divisors: Local<u32>, out: &mut [u32]) {
    let [lane] = item.local_id();
    let count = item.local::<Atomic<u32>>();
    let own = item.alloc::<u32>(2);
    if forgotten != 0 || lane != 2 {
        divisors[lane] = 2;
    }
    if forgotten != 1 {
        count.store(0);
    }
    own[(forgotten != 2) as usize] = 12;
    item.barrier();
    // The zero that an unwritten divisor reads as must not be what is reported.
    let quotient = 12 / divisors[3 - lane];
    count.fetch_add(1);
    out[lane] = quotient + own[1];
}

fn a_read_of_what_nothing_has_written_is_a_fault(on: &Target) -> Result {
    watched(on, || {
        let mut out = on.queue.zeros::<u32>(4)?;
        let mut launch =
            |forgotten| forgetful(forgotten, Local::new(4), &mut out).range(NdRange::new([4], [4])).heap(64).run();
        for (forgotten, what) in (0..).zip(["`divisors` at index 2,", "`count`,", "the heap at byte "]) {
            let error = refused(launch(forgotten), ErrorKind::Fault, &[what, "which nothing has written"]);
            assert_eq!(error.fault().map(|fault| fault.line()), Some(FORGETFUL_LINE + forgotten));
        }
        launch(3)?;
        assert_eq!(out.to_vec()?, [18; 4]);
        Ok(())
    })
}

/// Each item stores its own field, and both store `wide`: the same, unless they differ in the bits of `flip`.
#[kernel]
fn mixed_fields(item: NdItem<1>, flip: u32, out: &mut [u32]) {
    let [lane] = item.local_id();
    let fields = item.local::<[(u32, u8, u8); 2]>();
    let (wide, first, second) = &mut fields[1];
    *wide = 0x0102_0304 ^ (flip * lane as u32);
    *(if lane == 0 { &mut *first } else { &mut *second }) = lane as u8;
    item.barrier();
    out[lane] = *wide + u32::from(*first) + u32::from(*second);
}

fn fields_of_any_size_are_told_apart(on: &Target) -> Result {
    watched(on, || {
        let mut out = on.queue.zeros::<u32>(2)?;
        for flip in [1, 1 << 8, 1 << 31] {
            let launched = mixed_fields(flip, &mut out).range(NdRange::new([2], [2])).run();
            refused(launched, ErrorKind::Fault, &["data race on `fields` at index 1:"]);
        }
        mixed_fields(0, &mut out).range(NdRange::new([2], [2])).run()?;
        assert_eq!(out.to_vec()?, [0x0102_0305; 2]);
        Ok(())
    })
}

/// Each item writes the first of its own four elements. It reads those four, and the very last, which nothing writes.
#[kernel]
fn weigh_rows(item: Item<1>, weights: &[u32], rows: &mut [u32]) {
    let [i] = item.id();
    let mut sum: u32 = rows[4 * i..].iter().copied().zip(weights).map(|(x, weight)| x * weight).sum();
    for ((_, x), weight) in rows.iter().copied().enumerate().skip(4 * i).zip(weights) {
        sum += x * weight;
    }
    rows[4 * i] = sum + rows.iter().copied().last().unwrap_or(0) + rows.iter().copied().count() as u32;
}

fn an_iterator_copies_only_what_it_gives(on: &Target) -> Result {
    watched(on, || {
        let mut rows = [1; 8];
        weigh_rows(&[2; 4], &mut rows).range(2).on(&on.queue).run()?;
        assert_eq!(rows, [25, 1, 1, 1, 25, 1, 1, 1]);
        Ok(())
    })
}

/// The two items of each group take turns with its element. In the end, if `strays`, one reads the next group's.
#[kernel]
fn take_turns(item: NdItem<1>, turns: usize, strays: bool, counts: &mut [u32]) {
    let [lane] = item.local_id();
    let [group] = item.group_id();
    for turn in 0..turns {
        if turn % 2 == lane {
            counts[group] += 1;
        }
        item.barrier();
    }
    if strays && item.id()[0] == 0 {
        counts[0] = counts[1];
    }
}

fn more_barriers_than_stamps_count_invent_no_race(on: &Target) -> Result {
    watched(on, || {
        let mut counts = on.queue.zeros::<u32>(2)?;
        take_turns(66_000, false, &mut counts).range(NdRange::new([4], [2])).run()?;
        assert_eq!(counts.to_vec()?, [66_000; 2]);
        let strayed = take_turns(66_000, true, &mut counts).range(NdRange::new([4], [2])).run();
        refused(strayed, ErrorKind::Fault, &["data race on `counts` at index 1"]);
        Ok(())
    })
}

fn graphs_and_futures_are_watched(on: &Target) -> Result {
    watched(on, || {
        let mut data = on.queue.zeros::<u16>(64)?;
        // Each launch, and each replay, starts from nothing: item 2 reads what item 3 has written before.
        let sound = on.queue.record(|| {
            shift(64, &mut data).range(64).submit()?;
            shift(2, &mut data).range(3).submit()
        })?;
        let racy = on.queue.record(|| shift(5, &mut data).range(64).submit())?;
        for _ in 0..2 {
            sound.run()?;
        }
        refused(racy.run(), ErrorKind::Fault, &["data race on `data` at index 4"]);
        let awaited = futures::executor::block_on(shift(0, &mut [0; 2]).range(2).on(&on.queue).into_future());
        refused(awaited, ErrorKind::Fault, &["data race on `data` at index 1"]);
        Ok(())
    })
}

/// The group that finishes last reads what all the others wrote, in another item than the one that found that out.
#[kernel]
fn last_group_sums(item: NdItem<1>, Const(ordering): Const<Ordering>, parts: &mut [u32], done: &[Atomic<u32>]) {
    let [lane] = item.local_id();
    let is_last = item.local::<u32>();
    if lane == 0 {
        parts[item.group_id()[0]] = 1;
        *is_last = (done[0].with(ordering).fetch_add(1) as usize == parts.len() - 1) as u32;
    }
    item.barrier();
    if lane == 1 && *is_last == 1 {
        done[1].store(parts.iter().sum());
    }
}

fn a_release_and_an_acquire_order_accesses(on: &Target) -> Result {
    let launch = |ordering| {
        let mut done = [0; 2];
        let range = NdRange::new([400], [4]);
        last_group_sums(Const(ordering), &mut [0; 100], &mut done).range(range).on(&on.queue).run().map(|()| done)
    };
    assert_eq!(launch(AcqRel)?, [100, 100]);
    watched(on, || {
        refused(launch(Relaxed), ErrorKind::Fault, &["data race on `parts`"]);
        Ok(())
    })
}

/// Each item reads what its subgroup's first lane wrote or, if `strays`, what the group's first item did.
#[kernel]
fn share_by_subgroup(item: NdItem<1>, strays: bool, out: &mut [u32]) {
    let subgroup = item.subgroup();
    let cells = item.local::<[u32; 128]>();
    let own = subgroup.id() as usize;
    if subgroup.lane() == 0 {
        cells[own] = 5;
    }
    let agree = subgroup.all(true);
    out[item.id()[0]] = cells[if strays { 0 } else { own }] + agree as u32;
}

fn a_subgroup_operation_orders_only_its_own_lanes(on: &Target) -> Result {
    let launch =
        |strays| share_by_subgroup(strays, &mut [0; 128]).range(NdRange::new([128], [128])).on(&on.queue).run();
    launch(false)?;
    watched(on, || {
        refused(launch(true), ErrorKind::Fault, &["data race on `cells` at index 0"]);
        Ok(())
    })
}

/// Each item reads the other's first field, and writes its own second.
#[kernel]
fn trade_fields(item: Item<1>, pairs: &mut [[u32; 2]]) {
    let [i] = item.id();
    let mut own = [0, 100];
    _ = pairs[1 - i];
    [own[0], _] = pairs[1 - i];
    // Both are read before either is assigned.
    [own[1], own[0]] = own;
    pairs[i][1] = own[0] + 2 * own[1];
}

fn an_assignment_reads_only_the_parts_that_it_takes(on: &Target) -> Result {
    watched(on, || {
        let mut pairs = [[1, 0], [2, 0]];
        trade_fields(&mut pairs).range(2).on(&on.queue).run()?;
        assert_eq!(pairs, [[1, 104], [2, 102]]);
        Ok(())
    })
}

/// Each `gap` is a way from a store to a load, or back, with no barrier on it.
#[kernel]
fn exchange(item: NdItem<1>, Const(gap): Const<u32>, skips: bool, out: &mut [u32]) {
    let [lane] = item.local_id();
    let tile = item.local::<[u32; 2]>();
    for turn in 0..2 {
        tile[lane] = turn;
        if !(gap == 0 && skips) {
            item.barrier();
        }
        out[lane] += tile[1 - lane];
        match gap {
            1 if skips => continue,
            2 if skips => break,
            3 if skips => {}
            _ => item.barrier(),
        }
    }
    if gap == 2 {
        tile[lane] = 7;
    }
}

fn any_way_around_a_barrier_is_a_race(on: &Target) -> Result {
    watched(on, || {
        for gap in 0..4 {
            let mut out = [0; 2];
            let mut launch =
                |skips| exchange(Const(gap), skips, &mut out).range(NdRange::new([2], [2])).on(&on.queue).run();
            launch(false)?;
            refused(launch(true), ErrorKind::Fault, &["data race on `tile`"]);
        }
        Ok(())
    })
}

/// Prints how a launch ended.
fn tell(launched: falx::Result<()>) {
    print!("{} ", launched.map_or_else(|error| format!("{:?}", error.kind()), |()| "Ok".to_owned()));
}

fn the_setting_and_the_size_say_what_is_watched(on: &Target) -> Result {
    let mut child = on.child(|| {
        for (items, len) in [(2, 2), ((1 << 20) + 2, (1 << 20) + 2), (2, (8 << 20) + 1)] {
            tell(shift(0, &mut on.queue.zeros::<u16>(len)?).range(items).run());
        }
        Ok(())
    })?;
    let by_default = if cfg!(debug_assertions) { "Fault Ok Ok " } else { "Ok Ok Ok " };
    assert_eq!(child.env("FALX_CHECK", "").run().out, by_default);
    assert_eq!(child.env("FALX_CHECK", "0").run().out, "Ok Ok Ok ");
    assert!(child.env("FALX_CHECK", "1").run().out.starts_with("Fault Fault "));
    assert_eq!(child.env("FALX_CHECK", "all").run().out, "InvalidArgument ".repeat(3));
    Ok(())
}

/// Where a device has room for just eight bindings, this leaves two for faults and none for shadow memory.
#[kernel]
fn crowded(item: Item<1>, inputs: [&[u32]; 5], out: &mut [u32]) {
    let [i] = item.id();
    out[2 - i] = inputs[0][i] ^ inputs[1][i] ^ inputs[2][i] ^ inputs[3][i] ^ inputs[4][i];
}

fn watching_takes_nothing_that_a_launch_needs(on: &Target) -> Result {
    const MIB: usize = 1 << 20;
    let mut child = on.child(|| {
        let mut out = [0; 3];
        crowded([&[1; 2], &[2; 2], &[4; 2], &[8; 2], &[16; 2]], &mut out).range(2).on(&on.queue).run()?;
        assert_eq!(out, [0, 31, 31]);

        let queue = on.device.independent().queue()?;
        queue.device().set_memory_limit(Some(8 * MIB as u64))?;
        // The shadow of the first does not fit. That of the second does, and then gives way to a buffer.
        tell(shift(0, &mut queue.zeros::<u16>(MIB)?).range(2).run());
        let mut small = queue.zeros::<u16>(MIB / 8)?;
        let graph = queue.record(|| shift(2, &mut small).range(2).submit())?;
        tell(shift(0, &mut small).range(2).run());
        drop(queue.zeros::<u8>(7 * MIB)?);
        drop(graph);
        Ok(())
    })?;
    let printed = child.env("FALX_CHECK", "1").run();
    assert_eq!(printed.out, "Ok Fault ");
    assert!(printed.err.contains("kernel `shift` runs without the check for races"), "{}", printed.err);
    Ok(())
}

fn items_that_one_thread_reduces_race_too(on: &Target) -> Result {
    watched(on, || {
        let mut slots = on.queue.zeros::<u32>(6000)?;
        let clash = launch!(|item: Item<1>, &mut slots| {
            let [i] = item.id();
            slots[if i == 5001 { 5000 } else { i }] = i as u32;
            1u32
        });
        let error = clash.range(10..6000).reduce(falx::Sum).run().unwrap_err();
        let names = |id: u32| error.message().contains(&format!("work-item [{id}] writes"));
        assert!(names(5000) && names(5001), "{error}");
        Ok(())
    })
}
