//! `.reduce`: every item counts once and in its order, whatever the range, the operator and the ending.

use falx::prelude::*;
use falx::{Max, Min, Operator, Sum, bf16};

use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(a_sum_counts_each_item_once_at_any_length),
    case!(a_line_combines_in_order),
    case!(a_volume_that_starts_anywhere_combines_in_order),
    case!(a_plane_gives_each_item_its_id_when_order_is_free),
    case!(a_loop_over_clamped_neighbours_is_summed_with_any_strides),
    case!(groups_combine_by_group_and_then_by_local_id),
    case!(tuples_and_arrays_go_to_the_host_or_to_buffers),
    case!(an_operator_with_fields_combines_enums_and_bools),
    case!(a_large_value_is_reduced),
    case!(a_kernel_too_large_for_a_full_group_is_reduced_as_it_is_run),
    case!(halves_in_a_tuple_are_summed_in_f32),
    case!(a_float_sum_has_the_same_bits_by_every_ending),
    case!(a_fault_names_its_item_and_is_reported_once),
    case!(a_fault_in_every_step_is_one_failure),
    case!(host_data_is_written_back),
    case!(a_timed_reduction_has_times).needs(&[Feature::Timestamps]),
    case!(a_wrong_destination_is_refused_before_anything_runs),
];

/// A length at which each thread of this device runs whole turns, and the last one a part of a turn.
fn long(on: &Target) -> usize {
    // A CPU has one thread in a group, or else 16 lanes.
    let threads = on.device.target().tuning.reducing_group.max(16) * on.info().compute_units;
    33 * threads as usize + 2053
}

/// The map `x ↦ a x + b`, as `(a, b)`.
type Affine = (u32, u32);

/// Applies one map after another, so any two items that change places change the result.
#[derive(Clone, Copy, DeviceType)]
struct Compose;

#[device]
impl Operator<Affine> for Compose {
    fn identity(self) -> Affine {
        (1, 0)
    }

    fn combine(self, (a, b): Affine, (c, d): Affine) -> Affine {
        (a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d))
    }
}

#[device]
fn map_of(seed: usize) -> Affine {
    let mixed = (seed as u32).wrapping_mul(0x9e37_79b9);
    (mixed >> 7 | 1, mixed ^ mixed >> 15)
}

fn composed(seeds: impl Iterator<Item = usize>) -> Affine {
    seeds.map(map_of).fold((1, 0), |earlier, later| Compose.combine(earlier, later))
}

#[kernel]
fn element(item: Item<1>, values: &[u32]) -> u32 {
    values[item.id()[0]]
}

fn a_sum_counts_each_item_once_at_any_length(on: &Target) -> Result {
    let host: Vec<_> = (0..long(on)).map(|i| map_of(i + 1).1).collect();
    let values = on.queue.upload(&host)?;
    let sum = |values: &[u32]| values.iter().fold(0, |sum: u32, &value| sum.wrapping_add(value));
    for len in [0, 1, 255, 256, 257, 2049, host.len()] {
        assert_eq!(element(&values).range(len).reduce(Sum).run()?, sum(&host[..len]), "of {len}");
    }
    // Neither is aligned for a wide load.
    assert_eq!(element(&values.slice(1..)).range(host.len() - 1).reduce(Sum).run()?, sum(&host[1..]));
    assert_eq!(element(&values).range(3..host.len()).reduce(Sum).run()?, sum(&host[3..]));
    // The proof is of the items, of which there are more than threads, even where those are known exactly.
    let past_the_end = element(&values).range(host.len() + 1).specialize().reduce(Sum).run().unwrap_err();
    assert_eq!(past_the_end.fault().unwrap().id(), [host.len()]);
    Ok(())
}

fn a_line_combines_in_order(on: &Target) -> Result {
    for len in [300, long(on)] {
        let launch = launch!(|item: Item<1>| map_of(item.linear_id())).range(len).on(&on.queue);
        assert_eq!(launch.reduce(Compose).run()?, composed(0..len), "of {len}");
    }
    Ok(())
}

fn a_volume_that_starts_anywhere_combines_in_order(on: &Target) -> Result {
    let depth = long(on) / 35;
    let launch = launch!(|item: Item<3>| {
        let [z, y, x] = item.id();
        map_of(z * 1000 + y * 100 + x + item.linear_id() + item.range()[1])
    });
    let ids = (2..2 + depth).flat_map(|z| (0..5).flat_map(move |y| (10..17).map(move |x| z * 1000 + y * 100 + x)));
    let expected = composed(ids.enumerate().map(|(position, id)| id + position + 5));
    assert_eq!(launch.range([2..2 + depth, 0..5, 10..17]).on(&on.queue).reduce(Compose).run()?, expected);
    // Its threads outnumber the ids that are left on the last axis.
    let last = launch!(|item: Item<2>| item.id()[1]).range([0..=9, usize::MAX - 1..=usize::MAX]).on(&on.queue);
    assert_eq!(last.reduce(Min).run()?, usize::MAX - 1);
    Ok(())
}

fn a_plane_gives_each_item_its_id_when_order_is_free(on: &Target) -> Result {
    for width in [3, 301] {
        let height = long(on) / width;
        let mut visits = on.queue.zeros::<u32>(height * width)?;
        let plane = visits.shaped_mut([height, width])?;
        let launch = launch!(|item: Item<2>, plane| {
            plane[item.id()] += 1;
            item.id()
        });
        assert_eq!(launch.range([height, width]).reduce(Max).run()?, [height - 1, width - 1]);
        assert!(visits.to_vec()?.iter().all(|&visits| visits == 1), "at a width of {width}");
    }
    Ok(())
}

#[kernel]
fn window(item: Item<2>, plane: &Shaped<u32, 2>) -> u32 {
    let [y, x] = item.id();
    let [_, width] = plane.shape();
    let mut sum = 0;
    for step in 0..5 {
        sum += plane[[y, (x + step).saturating_sub(2).min(width - 1)]] << step;
    }
    sum
}

fn a_loop_over_clamped_neighbours_is_summed_with_any_strides(on: &Target) -> Result {
    let side = long(on).isqrt().max(70);
    let host: Vec<_> = (0..side * side).map(|i| map_of(i).1 >> 24).collect();
    let values = on.queue.upload(&host)?;
    let plane = values.shaped([side, side])?;
    for (plane, [down, across]) in [(plane, [side, 1]), (plane.transpose(), [1, side])] {
        let steps = (0..side).flat_map(|y| (0..side).flat_map(move |x| (0..5).map(move |step| [y, x, step])));
        let term = |[y, x, step]: [usize; 3]| host[y * down + ((x + step).clamp(2, side + 1) - 2) * across] << step;
        assert_eq!(window(plane).range([side, side]).reduce(Sum).run()?, steps.map(term).fold(0, u32::wrapping_add));
    }
    Ok(())
}

fn groups_combine_by_group_and_then_by_local_id(on: &Target) -> Result {
    let range = NdRange::new([6, 10], [3, 5]);
    let ids = |group: usize| (0..15).map(move |local| (group / 2 * 3 + local / 5) * 10 + group % 2 * 5 + local % 5);
    let plain = launch!(|item: Item<2>| map_of(item.linear_id()));
    assert_eq!(plain.range(range).on(&on.queue).reduce(Compose).run()?, composed((0..4).flat_map(ids)));

    let tile = Local::<u32>::new(15);
    let reversed = launch!(|item: NdItem<2>, mut tile| {
        let local = item.linear_local_id();
        tile[local] = item.linear_id() as u32;
        item.barrier();
        if local == 3 {
            return (1, 0);
        }
        map_of(tile[14 - local] as usize)
    });
    let seeds =
        (0..4).flat_map(|group| ids(group).rev().enumerate().filter(|(local, _)| *local != 3).map(|(_, id)| id));
    assert_eq!(reversed.range(range).on(&on.queue).reduce(Compose).run()?, composed(seeds));

    let no_groups = element(&[]).range(NdRange::new([0], [4])).on(&on.queue);
    assert_eq!(no_groups.reduce(Sum).run()?, 0);
    Ok(())
}

fn tuples_and_arrays_go_to_the_host_or_to_buffers(on: &Target) -> Result {
    #[kernel]
    fn summary(item: Item<1>) -> (u8, [i32; 2], (u32, f32)) {
        let [i] = item.id();
        ((i % 200 + 7) as u8, [i as i32, -(i as i32)], (1, 0.5))
    }
    let operator = (Min, [Max; 2], Sum);
    assert_eq!(summary().range(1000).on(&on.queue).reduce(operator).run()?, (7, [999, 0], (1000, 500.0)));

    let mut bytes = on.queue.filled(9u8, 3)?;
    let mut greatest = on.queue.zeros(1)?;
    let mut count = on.queue.zeros(1)?;
    let mut weight = on.queue.zeros(1)?;
    let destination = (&mut bytes.slice_mut(1..2), &mut greatest, (&mut count, &mut weight));
    summary().range(1000).reduce(operator).submit_to(destination)?;
    assert_eq!((bytes.to_vec()?, greatest.to_vec()?), (vec![9, 7, 9], vec![[999, 0]]));
    assert_eq!((count.to_vec()?, weight.to_vec()?), (vec![1000], vec![500.0]));
    Ok(())
}

fn an_operator_with_fields_combines_enums_and_bools(on: &Target) -> Result {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    enum Mood {
        Calm = 3,
        Cross = 9,
    }
    /// Takes the latest value, unless that is `ignored`.
    #[derive(Clone, Copy, DeviceType)]
    struct Latest {
        ignored: bool,
    }
    #[device]
    impl Operator<(Mood, bool)> for Latest {
        fn identity(self) -> (Mood, bool) {
            (Mood::Calm, self.ignored)
        }

        fn combine(self, earlier: (Mood, bool), later: (Mood, bool)) -> (Mood, bool) {
            if later.1 == self.ignored { earlier } else { later }
        }
    }
    for (ignored, expected) in [(false, (Mood::Cross, true)), (true, (Mood::Calm, false))] {
        let moods = launch!(|item: Item<1>| {
            let i = item.linear_id();
            (if i == 699 { Mood::Cross } else { Mood::Calm }, i < 700)
        });
        assert_eq!(moods.range(1000).on(&on.queue).reduce(Latest { ignored }).run()?, expected);
    }
    Ok(())
}

fn a_large_value_is_reduced(on: &Target) -> Result {
    let histogram = launch!(|item: Item<1>| {
        let mut counts = [0u32; 20];
        counts[item.linear_id() % 20] = 1;
        counts
    });
    assert_eq!(histogram.range(600).on(&on.queue).reduce(Sum).run()?, [30; 20]);
    Ok(())
}

/// PoCL keeps a group's arrays on one stack, which has no room for 256 of these.
fn a_kernel_too_large_for_a_full_group_is_reduced_as_it_is_run(on: &Target) -> Result {
    #[kernel]
    fn remember(item: Item<1>, at: usize) -> u32 {
        let mut cells = [0u32; 5000];
        cells[item.linear_id()] = 7;
        cells[at]
    }
    let runs = remember(0).range(1).on(&on.queue).run();
    let reduces = remember(259).range(260).on(&on.queue).reduce(Sum).run();
    assert_eq!(reduces.map_err(|error| error.kind()), runs.map(|()| 7).map_err(|error| error.kind()));
    Ok(())
}

fn halves_in_a_tuple_are_summed_in_f32(on: &Target) -> Result {
    // Next to 256, a `bf16` has no room for a quarter.
    let launch = launch!(|item: Item<1>| {
        let i = item.linear_id();
        (bf16::from_f32(if i == 0 { 256.0 } else { 0.25 }), i as u32)
    });
    assert_eq!(launch.range(1025).on(&on.queue).reduce((Sum, Max)).run()?, (bf16::from_f32(512.0), 1024));
    Ok(())
}

fn a_float_sum_has_the_same_bits_by_every_ending(on: &Target) -> Result {
    let host: Vec<_> = (0..long(on)).map(|i| map_of(i).1 as f32 / 1e9).collect();
    let values = on.queue.upload(&host)?;
    let sum = || launch!(|item: Item<1>, &values| values[item.linear_id()]).range(host.len()).reduce(Sum);
    let first = sum().run()?;
    let exact: f64 = host.iter().copied().map(f64::from).sum();
    assert!((f64::from(first) / exact - 1.0).abs() < 1e-5, "{first} for {exact}");

    let mut out = on.queue.zeros(1)?;
    let graph = on.queue.record(|| sum().submit_to(&mut out))?;
    for _ in 0..3 {
        out.fill(0.0)?;
        graph.submit()?;
        let others = [sum().run()?, futures::executor::block_on(sum().into_future())?, out.to_vec()?[0]];
        assert_eq!(others.map(f32::to_bits), [first.to_bits(); 3]);
    }
    Ok(())
}

#[kernel]
fn mark(item: Item<1>, bad: usize, marks: &mut [u32]) -> u32 {
    assert!(item.id()[0] != bad, "a bad item");
    marks[item.linear_id()] = 1;
    1
}

fn a_fault_names_its_item_and_is_reported_once(on: &Target) -> Result {
    let len = long(on);
    let mut marks = on.queue.zeros::<u32>(len)?;
    let mut out = on.queue.zeros::<u32>(1)?;
    let error = mark(1234, &mut marks).range(5..len).reduce(Sum).run().unwrap_err();
    assert_eq!(error.fault().map(|fault| (fault.message(), fault.id())), Some(("a bad item", &[1234][..])));
    marks.to_vec()?;
    on.queue.wait()?;

    let event = mark(len - 1, &mut marks).range(5..len).reduce(Sum).submit_to(&mut out)?;
    assert_eq!(out.to_vec().unwrap_err().fault().unwrap().id(), [len - 1]);
    assert_eq!(event.wait().unwrap_err().fault().unwrap().id(), [len - 1]);
    let skipped = on.queue.host_task_after(&event, || panic!("this follows a failed reduction"))?;
    assert_eq!(skipped.wait().unwrap_err().fault().map(|fault| fault.id()), Some(&[len - 1][..]));
    assert_eq!(mark(0, &mut marks).range(5..len).reduce(Sum).run()? as usize, len - 5);
    Ok(())
}

fn a_fault_in_every_step_is_one_failure(on: &Target) -> Result {
    #[derive(Clone, Copy, DeviceType)]
    struct Refuse;

    #[device]
    impl Operator<u32> for Refuse {
        fn identity(self) -> u32 {
            0
        }

        fn combine(self, _: u32, _: u32) -> u32 {
            panic!("nothing combines")
        }
    }
    let values = on.queue.zeros::<u32>(1000)?;
    let mut out = on.queue.zeros(1)?;
    let refused = || element(&values).range(1000).reduce(Refuse);
    for error in [refused().run().unwrap_err(), refused().submit_to(&mut out)?.wait().unwrap_err()] {
        assert!(error.to_string().contains("kernel `element` faulted"), "{error}");
    }
    out.to_vec()?;
    Ok(on.queue.wait()?)
}

fn host_data_is_written_back(on: &Target) -> Result {
    let mut marks = vec![0; 1000];
    assert_eq!(mark(1000, &mut marks).range(500).on(&on.queue).reduce(Sum).run()?, 500);
    assert_eq!(marks.iter().sum::<u32>(), 500);
    let awaited = mark(1000, &mut marks).range(1000).on(&on.queue).reduce(Sum).into_future();
    assert_eq!(futures::executor::block_on(awaited)?, 1000);
    assert_eq!(marks, [1; 1000]);
    Ok(())
}

fn a_timed_reduction_has_times(on: &Target) -> Result {
    let values = on.queue.filled(1, 1000)?;
    let mut out = on.queue.zeros(1)?;
    let before = element(&values).range(1000).timed().submit()?.times()?;
    let times = element(&values).range(1000).timed().reduce(Sum).submit_to(&mut out)?.times()?;
    assert!(before.start <= times.start && times.start <= times.end, "{before:?}, and then {times:?}");
    assert_eq!(out.to_vec()?, [1000]);
    Ok(())
}

fn a_wrong_destination_is_refused_before_anything_runs(on: &Target) -> Result {
    let values = on.queue.zeros::<u32>(1000)?;
    let sum = || element(&values).range(1000).on(&on.queue).reduce(Sum);
    let too_long = sum().submit_to(&mut on.queue.zeros(2)?).unwrap_err();
    assert!(too_long.kind() == ErrorKind::InvalidArgument && too_long.message().contains("2 elements"), "{too_long}");
    assert_eq!(sum().submit_to(&mut on.queue.pinned(1)?).unwrap_err().kind(), ErrorKind::InvalidLaunch);
    let no_range = element(&values).reduce(Sum).run().unwrap_err();
    assert!(no_range.message().contains("has no range"), "{no_range}");
    Ok(())
}
