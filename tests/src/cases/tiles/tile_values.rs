//! Tiles as values, and the scalar code around them.

use falx::prelude::*;
use falx::{Group, Tile, bf16};

use super::{COLUMNS, Matrix, PACKED, ROWS, small};
use crate::compare::{faulted, refused, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(a_tile_is_padded_as_asked_and_stored_only_inside),
    case!(rows_and_columns_reduce_and_broadcast),
    case!(a_tile_of_structs_is_transposed),
    case!(a_tile_of_bools_is_loaded_and_stored),
    case!(tiles_pass_through_variables_and_functions),
    case!(scalar_code_runs_once_for_each_group),
    case!(groups_take_work_from_an_atomic),
    case!(a_closure_faults_only_for_an_element_that_exists),
    case!(what_tiles_cannot_do_is_refused),
];

fn a_tile_is_padded_as_asked_and_stored_only_inside(on: &Target) -> Result {
    #[kernel]
    fn copy(_: Group<1>, from: &Shaped<bf16, 2>, to: &mut Shaped<bf16, 2>) {
        to.store([1, 0], from.load_or::<4, 256>([2, 0], bf16::from_f32(-9.0)));
    }
    // The first is whole and aligned, so that it takes wide accesses.
    for (width, out_width, order) in [(256, 256, ROWS), (201, 203, PACKED), (256, 100, COLUMNS)] {
        let values = small(5 * width, 1);
        let from = Matrix::new(on, &values, [5, width], order, |value| bf16::from_f32(value.into()))?;
        let mut to = on.queue.filled(bf16::from_f32(50.0), 6 * 256)?;
        copy(from.view()?, to.shaped_mut([6, 256])?.slice(1, ..out_width)).range(1).run()?;
        let expected = |at: usize| match (at / 256, at % 256) {
            (0 | 5, _) => 50.0,
            (_, column) if column >= out_width => 50.0,
            (row @ 1..=3, column) if column < width => values[(row + 1) * width + column].into(),
            _ => -9.0,
        };
        same(width, &to.to_vec()?, &Vec::from_iter((0..6 * 256).map(|at| bf16::from_f32(expected(at)))));
    }
    Ok(())
}

fn rows_and_columns_reduce_and_broadcast(on: &Target) -> Result {
    #[kernel]
    fn margins<const R: usize, const C: usize>(_: Group<1>, x: &Shaped<i64, 2>, out: &mut Shaped<i64, 2>) {
        let tile = x.load::<R, C>([0, 0]);
        let sums = tile.reduce_rows(|a, b| a + b);
        let least = tile.reduce_columns(i64::min);
        out.store([0, 0], sums.broadcast::<C>() * 100 - least.broadcast_down::<R>());
        out.store([0, C], sums);
        out.store([R, 0], least);
        out.store([R, C], sums.reduce_columns(|a, b| a + b));
    }
    fn check<const R: usize, const C: usize>(on: &Target) -> Result {
        // None is zero or less, so a slot outside the tile would change a minimum.
        let x: Vec<_> = small(R * C, 2).into_iter().map(|value| i64::from(value) + (5 << 32)).collect();
        let mut out = on.queue.zeros::<i64>((R + 1) * (C + 1))?;
        margins::<R, C>(on.queue.upload(&x)?.shaped([R, C])?, out.shaped_mut([R + 1, C + 1])?).range(1).run()?;
        let sum = |row: usize| x[row * C..][..C].iter().sum::<i64>();
        let least = |column: usize| (0..R).map(|row| x[row * C + column]).min().unwrap();
        let expected = |at: usize| match (at / (C + 1), at % (C + 1)) {
            (row, column) if row < R && column < C => 100 * sum(row) - least(column),
            (row, _) if row < R => sum(row),
            (_, column) if column < C => least(column),
            _ => x.iter().sum(),
        };
        same(format_args!("{R}×{C}"), &out.to_vec()?, &Vec::from_iter((0..out.len()).map(expected)));
        Ok(())
    }
    check::<13, 21>(on)?;
    check::<2, 300>(on)
}

fn a_tile_of_structs_is_transposed(on: &Target) -> Result {
    /// Turns pairs, and gives the position of the first greatest in each column as the second of the first row.
    #[kernel]
    fn turn(_: Group<1>, x: &Shaped<[i32; 2], 2>, out: &mut Shaped<[i32; 2], 2>, best: &mut Shaped<u8, 2>) {
        let turned = x.load::<9, 20>([0, 0]).transpose();
        out.store([0, 0], turned);
        let ranked = turned.zip(Tile::from_fn(|[_, column]| column as u8), |[value, _], at| (value, at));
        let winners = ranked.reduce_rows(|a, b| if a.0 > b.0 || a.0 == b.0 && a.1 < b.1 { a } else { b });
        best.store([0, 0], winners.map(|(_, at)| at));
    }
    let x: Vec<_> = (0..).zip(small(9 * 20, 3)).map(|(at, value)| [i32::from(value), at]).collect();
    let (mut out, mut best) = (on.queue.zeros::<[i32; 2]>(9 * 20)?, on.queue.zeros::<u8>(20)?);
    turn(on.queue.upload(&x)?.shaped([9, 20])?, out.shaped_mut([20, 9])?, best.shaped_mut([20, 1])?).range(1).run()?;
    same("turned", &out.to_vec()?, &Vec::from_iter((0..9 * 20).map(|at| x[at % 9 * 20 + at / 9])));
    let first_greatest = |column: usize| (0..9).rev().max_by_key(|&row| x[usize::from(row) * 20 + column][0]).unwrap();
    same("best", &best.to_vec()?, &Vec::from_iter((0..20).map(first_greatest)));
    Ok(())
}

fn a_tile_of_bools_is_loaded_and_stored(on: &Target) -> Result {
    #[kernel]
    fn negate(_: Group<1>, from: &Shaped<bool, 2>, to: &mut Shaped<bool, 2>) {
        to.store([0, 0], from.load_or::<3, 40>([0, 0], true).map(|flag| !flag));
    }
    let from = on.queue.upload(&[true, false, false, true])?;
    let mut to = on.queue.filled(true, 6)?;
    negate(from.shaped([2, 2])?, to.shaped_mut([2, 3])?).range(1).run()?;
    same("the negations", &to.to_vec()?, &[false, true, false, true, false, false]);
    Ok(())
}

fn tiles_pass_through_variables_and_functions(on: &Target) -> Result {
    type Square = Tile<i32, 3, 5>;

    #[derive(Clone, Copy, DeviceType)]
    struct Running {
        total: Square,
        previous: Option<Square>,
    }

    #[derive(Clone, Copy, DeviceType)]
    enum Outcome {
        Total(Square),
        Nothing,
    }

    const NOTHING: Outcome = Outcome::Nothing;

    #[device]
    fn twice<T: Copy, F: Fn(T) -> T>(value: T, function: F) -> T {
        function(function(value))
    }

    #[kernel]
    fn shuffle(group: Group<1>, turns: usize, out: &mut Shaped<i32, 3>) {
        let [id] = group.id();
        let positions = Square::from_fn(|[row, column]| (10 * row + column) as i32);
        let mut all = [positions; 3];
        let mut running = Running { total: Square::splat(0), previous: None };
        for turn in 0..turns {
            all[turn % 3] += 1;
            if let Some(previous) = running.previous {
                running.total += previous;
            }
            running.previous = Some(all[id]);
        }
        let chosen = if id == 1 { -running.total } else { running.total };
        let outcome = if id == 2 { NOTHING } else { Outcome::Total(chosen) };
        let Outcome::Total(chosen) = outcome else { return };
        out.at_mut(id).store([0, 0], twice(chosen, |tile| tile + positions));
    }
    let mut out = on.queue.zeros::<i32>(45)?;
    shuffle(5, out.shaped_mut([3, 3, 5])?).range(3).run()?;
    // The first four turns leave 1, 1, 1 and 2 added to the first tile, and 0, 1, 1 and 1 to the second.
    let expected = |at: i32| {
        let position = at % 15 / 5 * 10 + at % 5;
        [6 * position + 5, -2 * position - 3, 0][at as usize / 15]
    };
    same("tiles", &out.to_vec()?, &Vec::from_iter((0..45).map(expected)));
    Ok(())
}

fn scalar_code_runs_once_for_each_group(on: &Target) -> Result {
    #[kernel]
    fn count(group: Group<3>, calls: &mut Shaped<u32, 3>, work: &mut Shaped<u32, 4>) {
        let id @ [z, y, x] = group.id();
        calls[id] += group.range()[1] as u32;
        let own = work.at_mut(6 * z + 2 * y + x).at_mut(0);
        own.store([0, 0], Tile::<u32, 16, 16>::from_fn(|[row, column]| (row + column) as u32));
        // Each access sees those before it, whichever item made them.
        while own[[15, 15]] < 32 {
            own[[0, 1]] += 100;
            let turned = own.load::<16, 16>([0, 0]).transpose();
            own.store([0, 0], turned + 1);
        }
    }
    let (mut calls, mut work) = (on.queue.filled(1_u32, 12)?, on.queue.zeros::<u32>(12 * 256)?);
    count(calls.shaped_mut([2, 3, 2])?, work.shaped_mut([12, 1, 16, 16])?).range([2, 3, 2]).run()?;
    same("calls", &calls.to_vec()?, &[4; 12]);
    let expected = |at: u32| at / 16 % 16 + at % 16 + 2 + if [1, 16].contains(&(at % 256)) { 100 } else { 0 };
    same("work", &work.to_vec()?, &Vec::from_iter((0..12 * 256).map(expected)));
    Ok(())
}

fn groups_take_work_from_an_atomic(on: &Target) -> Result {
    #[kernel]
    fn take(_: Group<1>, next: &[Atomic<u32>], rows: u32, out: &mut Shaped<u32, 2>) {
        loop {
            let row = next[0].fetch_add(1);
            if row >= rows {
                break;
            }
            out.store([row as usize, 0], Tile::<u32, 1, 70>::splat(row));
        }
    }
    let (mut next, mut out) = (on.queue.zeros::<u32>(1)?, on.queue.zeros::<u32>(9 * 70)?);
    take(&mut next, 9, out.shaped_mut([9, 70])?).range(4).run()?;
    assert_eq!(next.to_vec()?, [13]);
    same("rows", &out.to_vec()?, &Vec::from_iter((0..9 * 70).map(|at| at / 70)));
    let past = take(&mut on.queue.zeros::<u32>(1)?, 10, out.shaped_mut([9, 70])?).range(4).run();
    faulted(past, "index out of bounds on axis 0: the len is 9 but the index is 9");
    Ok(())
}

fn a_closure_faults_only_for_an_element_that_exists(on: &Target) -> Result {
    #[kernel]
    fn gather(group: Group<2>, table: &[u32], out: &mut Shaped<u32, 2>) {
        let [_, shift] = group.id();
        out.store([0, 0], Tile::<u32, 7, 11>::from_fn(|[row, column]| table[shift + 11 * row + column]));
    }
    let table = on.queue.upload(&Vec::from_iter(0..77_u32))?;
    let mut out = on.queue.zeros::<u32>(77)?;
    gather(&table, out.shaped_mut([7, 11])?).range([1, 1]).run()?;
    same("gathered", &out.to_vec()?, &table.to_vec()?);
    let past = gather(&table, out.shaped_mut([7, 11])?).range([1, 2]).run();
    let fault = faulted(past, "index out of bounds: the len is 77 but the index is 77");
    assert_eq!((fault.file(), fault.id()), (file!(), &[0, 1][..]));
    Ok(())
}

fn what_tiles_cannot_do_is_refused(on: &Target) -> Result {
    #[kernel]
    fn huge(_: Group<1>, out: &mut Shaped<u32, 2>) {
        out.store([0, 0], Tile::<u32, 1024, 1024>::splat(1));
    }
    #[kernel]
    fn by_an_item(_: Item<1>, out: &mut Shaped<u32, 2>) {
        out.store([0, 0], Tile::<u32, 2, 2>::splat(1));
    }
    #[kernel]
    fn counting(_: Group<1>, count: &[Atomic<u32>], out: &mut Shaped<u32, 2>) {
        out.store([0, 0], Tile::<u32, 2, 2>::from_fn(|_| count[0].fetch_add(1)));
    }
    let mut out = on.queue.zeros::<u32>(4)?;
    let limit = format!("the limit is {}", 256 * on.info().limits.group_items.min(256));
    refused(huge(out.shaped_mut([2, 2])?).range(1).run(), ErrorKind::Compile, &["1048576 elements", &limit, file!()]);
    refused(by_an_item(out.shaped_mut([2, 2])?).range(1).run(), ErrorKind::Compile, &["`Group<D>`", file!()]);
    refused(counting(&mut [0], out.shaped_mut([2, 2])?).range(1).run(), ErrorKind::Compile, &["atomic", file!()]);
    assert_eq!(out.to_vec()?, [0; 4]);
    Ok(())
}
