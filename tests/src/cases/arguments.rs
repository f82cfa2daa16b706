//! Every kind of argument reaches its kernel intact.

use falx::prelude::*;
use falx::{Feature::F64, f16};
use futures::executor::block_on;

use super::faults::gather;
use super::lifetimes::{add, gate};
use crate::compare::{faulted, refused, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(scalars_and_structs_keep_their_alignment).needs(&[F64]),
    case!(values_of_every_shape_arrive),
    case!(more_arguments_than_fit_in_push_constants_arrive),
    case!(many_buffers_arrive_or_are_refused),
    case!(a_struct_gathers_its_buffers_and_keeps_them_alive),
    case!(shaped_views_follow_their_strides),
    case!(a_shaped_view_checks_each_axis),
    case!(host_data_is_copied_in_and_written_back),
    case!(a_written_argument_may_overlap_no_other),
    case!(each_launch_time_constant_gets_its_own_kernel),
    case!(a_heap_gives_each_item_its_own_memory),
    case!(a_full_heap_is_a_fault_or_none),
];

#[derive(Clone, Copy, DeviceType)]
#[repr(C, align(16))]
struct Aligned {
    byte: i8,
    wide: u64,
    real: f32,
}

#[kernel]
fn mixed_alignments(_: Item<1>, first: u8, aligned: Aligned, second: u8, last: f64, out: &mut [[f64; 6]]) {
    out[0] = [first as f64, aligned.byte as f64, aligned.wide as f64, aligned.real as f64, second as f64, last];
}

fn scalars_and_structs_keep_their_alignment(on: &Target) -> Result {
    let mut out = on.queue.zeros::<[f64; 6]>(1)?;
    mixed_alignments(255, Aligned { byte: -2, wide: (1 << 40) + 3, real: 4.5 }, 5, 0.1, &mut out).range(1).run()?;
    assert_eq!(out.to_vec()?, [[255.0, -2.0, 1_099_511_627_779.0, 4.5, 5.0, 0.1]]);
    Ok(())
}

#[derive(Clone, Copy, DeviceType)]
enum Mode {
    Off,
    Scaled(i16),
    Between { low: u8, high: i64 },
}

#[device]
fn spell_out(flag: bool, modes: [Mode; 2], pair: (i8, Option<u64>), half: f16, aligned: Aligned) -> [i64; 7] {
    let [first, second] = modes.map(|mode| match mode {
        Mode::Off => 0,
        Mode::Scaled(by) => by as i64,
        Mode::Between { low, high } => high - low as i64,
    });
    let aligned = aligned.byte as i64 + aligned.wide as i64 + aligned.real as i64;
    [flag as i64, first, second, pair.0 as i64, pair.1.unwrap_or(1) as i64, (half.to_f32() * 8.0) as i64, aligned]
}

#[kernel]
fn shapes(
    _: Item<1>,
    flag: bool,
    modes: [Mode; 2],
    pair: (i8, Option<u64>),
    half: f16,
    aligned: Aligned,
    out: &mut [[i64; 7]],
) {
    out[0] = spell_out(flag, modes, pair, half, aligned);
}

fn values_of_every_shape_arrive(on: &Target) -> Result {
    let mut out = on.queue.zeros::<[i64; 7]>(1)?;
    let half = f16::from_f32(-1.625);
    let aligned = Aligned { byte: -2, wide: 1 << 40, real: 400.0 };
    let between = Mode::Between { low: 200, high: -1 << 50 };
    for (flag, modes, pair) in
        [(true, [Mode::Scaled(-300), between], (-1, None)), (false, [between, Mode::Off], (7, Some(!0)))]
    {
        shapes(flag, modes, pair, half, aligned, &mut out).range(1).run()?;
        assert_eq!(out.to_vec()?, [spell_out(flag, modes, pair, half, aligned)]);
    }
    Ok(())
}

#[kernel]
fn many(item: Item<1>, table: [u32; 100], parts: [&[u32]; 5], out: &mut [u32]) {
    let [i] = item.id();
    out[i] += table[i] + parts[i % 5][0];
}

fn more_arguments_than_fit_in_push_constants_arrive(on: &Target) -> Result {
    let all = on.queue.upload(&[1, 2, 3, 4, 5])?;
    let mut out = on.queue.zeros::<u32>(100)?;
    let parts = [0, 1, 2, 3, 4].map(|at| all.slice(at..));
    // Many are in flight at once, each with values of its own.
    for turn in 0..200 {
        many(std::array::from_fn(|at| at as u32 * turn), parts.each_ref(), &mut out).range(100).submit()?;
    }
    same("out", &out.to_vec()?, &(0..100).map(|i| i * 19_900 + (i % 5 + 1) * 200).collect::<Vec<_>>());
    Ok(())
}

fn many_buffers_arrive_or_are_refused(on: &Target) -> Result {
    let all = on.queue.upload(&[1u32, 2, 3, 4, 5, 6, 7])?;
    let parts = [0, 1, 2, 3, 4, 5, 6].map(|at| all.slice(at..));
    let parts = parts.each_ref();
    let mut out = on.queue.zeros::<u32>(7)?;
    let gather = launch!(|item: Item<1>, parts, &mut out| {
        let [i] = item.id();
        out[i] = parts[i][6 - i];
    });
    let launched = gather.range(7).run();
    // WebGPU's default limit is eight.
    if launched.is_err() && on.device.backend() == "wgpu" {
        refused(launched, ErrorKind::InvalidLaunch, &["binds 10 buffers, of which 8 are arguments", "it can fault"]);
    } else {
        launched?;
        same("out", &out.to_vec()?, &[7; 7]);
    }
    Ok(())
}

#[derive(Arg)]
struct Motion<'a> {
    step: u8,
    speeds: (&'a [f32], i64),
}

#[derive(Arg)]
struct World<'a> {
    places: &'a mut [f32],
    motion: Motion<'a>,
    moved: Option<&'a [Atomic<u32>]>,
}

#[kernel]
fn advance(item: Item<1>, world: World<'_>) {
    let [i] = item.id();
    let Motion { step, speeds: (speeds, drift) } = world.motion;
    world.places[i] += speeds[i] * step as f32 + drift as f32;
    if let Some(moved) = world.moved {
        moved[0].fetch_add(1);
    }
}

fn a_struct_gathers_its_buffers_and_keeps_them_alive(on: &Target) -> Result {
    let mut places = on.queue.upload(&[1.0, 2.0])?;
    let speeds = on.queue.upload(&[10.0, 20.0])?;
    let mut count = on.queue.zeros::<u32>(1)?;
    let kept = speeds.meminfo().downgrade();
    let (open, _) = gate(&on.queue)?;
    for moved in [Some(&mut count), None] {
        let motion = MotionArg { step: 3, speeds: (&speeds, -1) };
        advance(WorldArg { places: &mut places, motion, moved }).range(2).submit()?;
    }
    drop(speeds);
    assert!(kept.upgrade().is_some());
    drop(open);
    assert_eq!((places.to_vec()?, count.to_vec()?), (vec![59.0, 120.0], vec![2]));
    Ok(())
}

#[kernel]
fn copy_plane(item: Item<2>, from: &Shaped<u16, 2>, to: &mut Shaped<u16, 2>) {
    to[item.id()] = from[item.id()];
}

#[kernel]
fn sum_first_axis(item: Item<3>, from: &Shaped<u16, 4>, to: &mut Shaped<u16, 1>) {
    let [j, k, l] = item.id();
    to[[item.linear_id()]] = (0..from.shape()[0]).map(|i| from[[i, j, k, l]]).sum();
}

fn shaped_views_follow_their_strides(on: &Target) -> Result {
    let from = on.queue.upload(&(0..24).collect::<Vec<u16>>())?;
    let mut to = on.queue.filled(99u16, 12)?;
    let source = from.shaped([4, 6])?.slice(0, 1..3).slice(1, 1..).step_by(1, 2).transpose();
    copy_plane(source, to.shaped_mut([3, 4])?.slice(1, 1..3)).range([3, 2]).run()?;
    assert_eq!(to.to_vec()?, [99, 7, 13, 99, 99, 9, 15, 99, 99, 11, 17, 99]);

    let source = from.shaped([2, 3, 2, 2])?.permute([1, 3, 0, 2]);
    sum_first_axis(source, to.shaped_mut([12])?.slice(0, 4..)).range([2, 2, 2]).run()?;
    assert_eq!(to.to_vec()?, [99, 7, 13, 99, 12, 18, 48, 54, 15, 21, 51, 57]);
    Ok(())
}

fn a_shaped_view_checks_each_axis(on: &Target) -> Result {
    let from = on.queue.zeros::<u16>(12)?;
    let mut to = on.queue.zeros::<u16>(25)?;
    // The first of these is still within the buffer.
    for (range, axis, len) in [([1, 5], 1, 4), ([4, 1], 0, 3)] {
        let launched = copy_plane(from.shaped([3, 4])?, to.shaped_mut([5, 5])?).range(range).run();
        faulted(launched, &format!("index out of bounds on axis {axis}: the len is {len} but the index is {len}"));
    }
    Ok(())
}

fn host_data_is_copied_in_and_written_back(on: &Target) -> Result {
    let x = vec![1, 2];
    let mut y = vec![10, 20];
    add(&x, &mut y).range(2).on(&on.queue).run()?;
    block_on(add(&on.queue.upload(&[100])?, &mut y[1..]).range(1).into_future())?;
    assert_eq!(y, [11, 122]);
    refused(add(&x, &mut y).range(2).on(&on.queue).submit(), ErrorKind::InvalidLaunch, &["run"]);
    refused(gather(&x, &[0, 9], &mut y).range(2).on(&on.queue).run(), ErrorKind::Fault, &[]);
    assert_eq!(y, [11, 122]);
    Ok(())
}

fn a_written_argument_may_overlap_no_other(on: &Target) -> Result {
    let x = on.queue.upload(&[1, 2, 3, 4])?;
    let mut alias = Buffer::<u32>::from_meminfo(x.meminfo().clone(), &on.queue)?;
    refused(add(&x.slice(..2), &mut alias.slice_mut(1..)).range(2).run(), ErrorKind::InvalidLaunch, &["overlap"]);
    add(&x.slice(..2), &mut alias.slice_mut(2..)).range(2).run()?;
    assert_eq!(x.to_vec()?, [1, 2, 4, 6]);
    Ok(())
}

#[kernel]
fn box_sum(item: Item<1>, Const(radius): Const<usize>, turns: u32, from: &[u32], to: &mut [u32]) {
    let [i] = item.id();
    let mut sum = 0;
    #[unroll]
    for offset in 0..=2 * radius {
        if offset == 3 {
            continue;
        }
        sum += from[i + offset];
    }
    #[unroll(4)]
    for turn in 0..turns {
        sum = sum * 2 + turn;
    }
    to[i] = sum;
}

fn each_launch_time_constant_gets_its_own_kernel(on: &Target) -> Result {
    let from = on.queue.upload(&[1, 2, 4, 8, 16, 32])?;
    let mut to = on.queue.zeros::<u32>(2)?;
    for (radius, turns, expected) in [(1, 0, [7, 14]), (2, 0, [23, 46]), (1, 6, [505, 953])] {
        box_sum(Const(radius), turns, &from, &mut to).range(2).run()?;
        assert_eq!(to.to_vec()?, expected);
    }
    Ok(())
}

#[kernel]
fn scratch_work(item: NdItem<1>, len: usize, must: bool, out: &mut [u64]) {
    let [i] = item.id();
    let bytes = item.alloc::<u8>(i % 5);
    let words = if must { item.alloc::<u64>(len) } else { item.try_alloc(len).unwrap_or(&mut []) };
    bytes.fill(i as u8);
    words.fill(i as u64);
    // By now every item of the group has written, so memory that two were given shows.
    item.barrier();
    out[i] = words.iter().sum::<u64>() + 1000 * bytes.iter().map(|&byte| byte as u64).sum::<u64>();
}

fn a_heap_gives_each_item_its_own_memory(on: &Target) -> Result {
    let mut out = on.queue.zeros::<u64>(128)?;
    // It is released with the launch, so a second has as much room.
    for _ in 0..2 {
        scratch_work(7, true, &mut out).range(NdRange::new([128], [64])).heap(128 * (16 + 64)).submit()?;
    }
    same("out", &out.to_vec()?, &(0..128).map(|i| 7 * i + 1000 * (i % 5) * i).collect::<Vec<_>>());
    Ok(())
}

fn a_full_heap_is_a_fault_or_none(on: &Target) -> Result {
    let space = NdRange::new([64], [64]);
    let mut out = on.queue.zeros::<u64>(64)?;
    for len in [100, 1 << 61 | 1, usize::MAX] {
        refused(scratch_work(len, true, &mut out).range(space).heap(4096).run(), ErrorKind::Fault, &[".heap("]);
    }
    scratch_work(1 << 61 | 1, false, &mut out).range(space).heap(4096).run()?;
    same("out", &out.to_vec()?, &(0..64).map(|i| 1000 * (i % 5) * i).collect::<Vec<_>>());
    Ok(())
}
