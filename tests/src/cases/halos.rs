//! Parts of an array: strided copies, split views, a kernel's view of a row, and parts that are used on several queues.

use std::fmt::Debug;

use falx::prelude::*;
use falx::{Pod, ShapedView, ShapedViewMut};

use super::faults::{gather, out_of_bounds};
use super::lifetimes::{add, gate};
use crate::compare::{faulted, noise, refused, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(strided_views_are_copied_and_filled),
    case!(a_column_travels_to_and_from_the_host),
    case!(the_sides_of_a_split_serve_one_command),
    case!(a_kernel_takes_planes_rows_and_atomics),
    case!(disjoint_parts_do_not_wait_for_each_other),
    case!(queues_write_neighbouring_parts_at_once),
    case!(a_failure_reaches_the_part_that_it_spoiled),
];

/// A part of an array of four axes, each of which is sliced and stepped, and then put in another order.
struct Part {
    whole: [usize; 4],
    starts: [usize; 4],
    steps: [usize; 4],
    axes: [usize; 4],
}

impl Part {
    /// One that has `shape`.
    fn random(shape: [usize; 4], below: &mut impl FnMut(usize) -> usize) -> Self {
        let mut axes = [0, 1, 2, 3];
        axes.swap(below(4), below(4));
        let starts = [(); 4].map(|()| below(3) / 2);
        let steps = [(); 4].map(|()| 1 + below(4) / 3);
        let mut whole = [0; 4];
        (0..4).for_each(|at| whole[axes[at]] = starts[axes[at]] + shape[at] * steps[axes[at]]);
        Self { whole, starts, steps, axes }
    }

    fn len(&self) -> usize {
        self.whole.iter().product()
    }

    fn of<'a, T: Pod>(&self, buffer: &'a mut Buffer<T>) -> Result<ShapedViewMut<'a, T, 4>> {
        let narrow =
            |view: ShapedViewMut<'a, T, 4>, axis| view.slice(axis, self.starts[axis]..).step_by(axis, self.steps[axis]);
        Ok((0..4).fold(buffer.shaped_mut(self.whole)?, narrow).permute(self.axes))
    }

    /// Where each of its elements is in the array.
    fn places(&self) -> Vec<usize> {
        self.axes.iter().fold(vec![0], |outer, &axis| {
            let stride: usize = self.whole[axis + 1..].iter().product();
            let indices = (self.starts[axis]..self.whole[axis]).step_by(self.steps[axis]);
            outer.iter().flat_map(|place| indices.clone().map(move |index| place + index * stride)).collect()
        })
    }
}

/// Copies, fills, writes and reads random parts, on the device, in pinned memory and on another device.
fn move_parts<T: Pod + PartialEq + Debug>(on: &Target, far: &Queue, value: impl Fn(usize) -> T) -> Result {
    let mut words = noise(size_of::<T>() as u64);
    let mut below = |bound: usize| words.next().map_or(0, |word| word as usize % bound);
    let place = |kind: usize, host: &[T]| -> Result<Buffer<T>> {
        let mut buffer = match kind {
            0 => on.queue.allocate(host.len())?,
            1 => on.queue.pinned(host.len())?,
            _ => far.allocate(host.len())?,
        };
        buffer.write(host)?;
        Ok(buffer)
    };
    for (round, [from_kind, to_kind]) in
        [[0, 0], [0, 0], [0, 0], [0, 1], [1, 0], [1, 1], [0, 2], [2, 0], [1, 2]].into_iter().enumerate()
    {
        let shape = [2 + below(2), 1 + below(3), 2 + below(2), 2 + below(3)];
        let [from, to] = [(); 2].map(|()| Part::random(shape, &mut below));
        let given: Vec<_> = (0..from.len()).map(&value).collect();
        let packed: Vec<_> = from.places().into_iter().map(|at| given[at]).collect();
        let mut source = place(from_kind, &given)?;
        let mut expected = vec![value(77); to.len()];
        let mut target = place(to_kind, &expected)?;
        same(format_args!("download {round}"), &from.of(&mut source)?.to_vec()?, &packed);

        to.of(&mut target)?.copy_from(&from.of(&mut source)?)?;
        to.places().into_iter().zip(&packed).for_each(|(at, &element)| expected[at] = element);
        same(format_args!("copy {round}"), &target.to_vec()?, &expected);

        let mut flat = place(to_kind, &vec![value(77); packed.len()])?;
        flat.copy_from(&from.of(&mut source)?)?;
        same(format_args!("packing {round}"), &flat.to_vec()?, &packed);

        to.of(&mut target)?.fill(value(201))?;
        let filled: Vec<_> = (0..to.len()).map(|at| value(if to.places().contains(&at) { 201 } else { 77 })).collect();
        same(format_args!("fill {round}"), &target.to_vec()?, &filled);

        to.of(&mut target)?.write(&packed)?;
        same(format_args!("upload {round}"), &target.to_vec()?, &expected);
    }
    Ok(())
}

fn strided_views_are_copied_and_filled(on: &Target) -> Result {
    let far = Device::select("cpu")?.independent().queue()?;
    move_parts(on, &far, |n| [n as u8, (n >> 8) as u8, !n as u8])?;
    move_parts(on, &far, |n| n as u16)?;
    move_parts(on, &far, |n| n as f64 + 0.1)?;
    move_parts(on, &far, |n| [n as u64, !n as u64])
}

fn a_column_travels_to_and_from_the_host(on: &Target) -> Result {
    const SHAPE: [usize; 2] = [3, 70_000];
    let mut grid = on.queue.zeros::<u32>(SHAPE[0] * SHAPE[1])?;
    grid.shaped_mut(SHAPE)?.slice(1, 5..6).write(&[7, 8, 9])?;
    let graph = on.queue.record(|| {
        let (mut left, right) = grid.shaped_mut(SHAPE)?.slice(1, 4..6).split_at(1, 1);
        left.copy_from(&right)?;
        grid.shaped_mut(SHAPE)?.slice(1, 6..7).fill(1)
    })?;
    graph.run()?;
    // A download of a column overtakes a running task, as any other does.
    let (started, has_started) = std::sync::mpsc::channel();
    let (open, closed) = std::sync::mpsc::channel::<()>();
    on.queue.host_task(move || {
        started.send(()).unwrap();
        closed.recv().unwrap_or_default();
    })?;
    has_started.recv().unwrap();
    assert_eq!(grid.shaped(SHAPE)?.slice(1, 3..8).to_vec()?, [0, 7, 7, 1, 0, 0, 8, 8, 1, 0, 0, 9, 9, 1, 0]);
    drop(open);

    gather(&on.queue.upload(&[1])?, &on.queue.upload(&[4])?, &mut grid).range(1).submit()?;
    let column = grid.shaped(SHAPE)?.slice(1, 5..6);
    faulted(column.to_vec(), &out_of_bounds(1, 4));
    assert_eq!(column.to_vec()?, [7, 8, 9]);
    Ok(())
}

#[kernel]
fn trade(item: Item<2>, left: &mut Shaped<u32, 2>, right: &mut Shaped<u32, 2>) {
    std::mem::swap(&mut left[item.id()], &mut right[item.id()]);
}

fn the_sides_of_a_split_serve_one_command(on: &Target) -> Result {
    let mut grid = on.queue.upload(&[1, 2, 3, 4, 5, 6, 7, 8])?;
    let (left, right) = grid.shaped_mut([2, 4])?.split_at(1, 2);
    trade(left, right).range([2, 2]).submit()?;
    assert_eq!(grid.to_vec()?, [3, 4, 1, 2, 7, 8, 5, 6]);
    let (top, mut bottom) = grid.shaped_mut([2, 4])?.split_at(0, 1);
    on.device.queue()?.copy(&top, &mut bottom)?;
    let (mut none, all) = grid.shaped_mut([2, 4])?.split_at(1, 0);
    none.fill(0)?;
    assert_eq!((none.to_vec()?, all.to_vec()?), (vec![], vec![3, 4, 1, 2, 3, 4, 1, 2]));

    let mut alias = Buffer::<u32>::from_meminfo(grid.meminfo().clone(), &on.queue)?;
    let mut left = grid.shaped_mut([2, 4])?.slice(1, ..2);
    let mut middle = alias.shaped_mut([2, 4])?.slice(1, 1..3);
    refused(trade(&mut left, &mut middle).range([2, 2]).submit(), ErrorKind::InvalidLaunch, &["overlaps"]);
    refused(left.copy_from(&middle), ErrorKind::InvalidArgument, &["overlap"]);
    let four = on.queue.upload(&[0, 1, 2, 3])?;
    refused(left.copy_from(&four.shaped([1, 4])?), ErrorKind::InvalidArgument, &["[1, 4]", "[2, 2]"]);
    refused(left.write(&[0; 3]), ErrorKind::InvalidArgument, &["3 elements into 4"]);
    left.copy_from(&ShapedView::strided(four.slice(2..), [2, 2], [1, 0])?)?;
    for strides in [[1, 1], [0, 1]] {
        let mut repeating = ShapedViewMut::strided(grid.view_mut(), [2, 2], strides)?;
        refused(repeating.copy_from(&four), ErrorKind::InvalidArgument, &["twice"]);
    }
    assert_eq!(grid.to_vec()?, [2, 2, 1, 2, 3, 3, 1, 2]);
    Ok(())
}

const SUMMARISE_LINE: u32 = line!() + 5;
/// Reverses each row of `from` into `to`, and adds its sum to the plane's cell of `totals`.
#[kernel]
fn summarise(item: Item<2>, from: &Shaped<u32, 3>, to: &mut Shaped<u32, 3>, totals: &Shaped<Atomic<u32>, 2>) {
    let [plane, row] = item.id();
    let given = from.at(plane).row(row);
    let ours = to.at_mut(plane);
    ours.row_mut(row).copy_from_slice(given);
    ours.at_mut(row).as_mut_slice().reverse();
    to.at_mut(plane).at_mut(row)[[0]] += 100 * from.at(plane).shape()[0] as u32;
    totals[[plane, 0]].fetch_add(given.iter().sum());
    totals.at(plane)[[1]].fetch_add(1);
}

fn a_kernel_takes_planes_rows_and_atomics(on: &Target) -> Result {
    let from = on.queue.upload(&Vec::from_iter(0..12))?;
    let mut to = on.queue.zeros(8)?;
    let mut totals = on.queue.zeros(4)?;
    let mut launch = |from: ShapedView<'_, u32, 3>, range| -> falx::Result<()> {
        summarise(from, to.shaped_mut([2; 3])?, totals.shaped_mut([2, 2])?.transpose()).range(range).run()
    };
    let whole = from.shaped([2, 2, 3])?;
    launch(whole.slice(2, 1..), [2, 2])?;
    let apart = "elements that are 2 apart are not a slice; index them, or copy them to a buffer of their own";
    assert_eq!(faulted(launch(whole.step_by(2, 2), [2, 2]), apart).line(), SUMMARISE_LINE);
    let outside =
        faulted(launch(whole.slice(0, ..0), [1, 1]), "index out of bounds on axis 0: the len is 0 but the index is 0");
    assert_eq!((outside.file(), outside.line()), (file!(), SUMMARISE_LINE));
    assert_eq!(to.to_vec()?, [202, 1, 205, 4, 208, 7, 211, 10]);
    assert_eq!(totals.to_vec()?, [12, 36, 2, 2]);
    Ok(())
}

fn disjoint_parts_do_not_wait_for_each_other(on: &Target) -> Result {
    let slow = on.device.queue()?;
    let ones = on.queue.filled(1, 8)?;
    let mut values = on.queue.upload(&[0, 10, 20, 30, 40, 50])?;
    let (open, _) = gate(&slow)?;
    let held = add(&ones, &mut values.slice_mut(..3)).range(3).on(&slow).submit()?;
    let (_, mut rest) = values.split_at_mut(3);
    add(&ones, &mut rest).range(3).run()?;
    on.queue.record(|| add(&ones, &mut rest).range(3).submit())?.run()?;
    assert_eq!(rest.to_vec()?, [32, 42, 52]);

    let across = values.slice_mut(2..4).fill(7)?;
    assert!(!held.is_complete() && !across.is_complete());
    drop(open);
    assert_eq!(values.to_vec()?, [1, 11, 7, 7, 42, 52]);
    Ok(())
}

fn queues_write_neighbouring_parts_at_once(on: &Target) -> Result {
    const PART: usize = 1001;
    const ROUNDS: u32 = 20;
    let queues = [on.queue.clone(), on.device.queue()?, on.device.queue()?];
    let ones = on.queue.filled(1, PART)?;
    let mut values = on.queue.zeros::<u32>(3 * PART)?;
    for round in 1..=ROUNDS {
        // Kernels, which follow the last round's on another queue, beside a fill.
        for (part, queue) in [0, 2].into_iter().zip(&queues[round as usize % 2..]) {
            add(&ones, &mut values.slice_mut(part * PART..(part + 1) * PART)).range(PART).on(queue).submit()?;
        }
        queues[2 * (1 - round as usize % 2)].fill(&mut values.slice_mut(PART..2 * PART), 100 + round)?;
    }
    same("the parts", &values.to_vec()?, &[[ROUNDS; PART], [100 + ROUNDS; PART], [ROUNDS; PART]].concat());
    Ok(())
}

fn a_failure_reaches_the_part_that_it_spoiled(on: &Target) -> Result {
    const PARTS: usize = 40;
    let other = on.device.queue()?;
    let table = on.queue.upload(&[5])?;
    let wild = on.queue.upload(&[4])?;
    let mut values = on.queue.zeros::<u32>(PARTS)?;
    let mut derived = on.queue.zeros::<u32>(2)?;
    gather(&table, &wild, &mut values.slice_mut(..1)).range(1).on(&other).submit()?;
    add(&values.slice(..1), &mut derived.slice_mut(..1)).range(1).submit()?;
    add(&table, &mut values.slice_mut(1..)).range(1).run()?;
    add(&values.slice(1..), &mut derived.slice_mut(1..)).range(1).run()?;
    assert_eq!(derived.slice(1..).to_vec()?, [5]);
    faulted(derived.to_vec(), &out_of_bounds(1, 4));
    assert_eq!(values.slice(1..2).to_vec()?, [5]);
    faulted(values.slice(..1).to_vec(), &out_of_bounds(1, 4));

    // More spoiled parts than a buffer tells apart.
    for last in [3, PARTS - 1] {
        for at in 0..=last {
            gather(&table, &wild, &mut values.slice_mut(at..=at)).range(1).on([&other, &on.queue][at % 2]).submit()?;
        }
        refused(values.slice(last..=last).to_vec(), ErrorKind::Fault, &[]);
        refused(values.to_vec(), ErrorKind::Fault, &[]);
        values.to_vec()?;
    }
    Ok(())
}
