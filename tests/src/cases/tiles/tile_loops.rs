//! Loops of products that do more than add to one sum, so that matrix units may keep it only in some.

use falx::prelude::*;
use falx::{Group, Tile, f16};

use super::{COLUMNS, Matrix, ROWS, product_of, small};
use crate::compare::{faulted, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(sums_are_right_however_a_loop_goes_on_or_ends),
    case!(a_loop_of_no_turns_leaves_a_sum_as_it_was),
    case!(a_deep_product_pads_with_any_value),
    case!(loads_ahead_follow_the_branches_of_their_loop),
];

fn to_f16(value: i8) -> f16 {
    f16::from_f32(value.into())
}

fn sums_are_right_however_a_loop_goes_on_or_ends(on: &Target) -> Result {
    #[kernel]
    fn loops(_: Group<1>, last: usize, a: &Shaped<f16, 2>, b: &Shaped<f16, 2>, out: &mut Shaped<f32, 3>) {
        let add = |sum: Tile<f32, 20, 18>, turn: usize| {
            sum.mma(a.load::<20, 16>([0, 16 * turn]), b.load::<16, 18>([16 * turn, 0]))
        };
        let start = Tile::from_fn(|[row, column]| (row * 18 + column) as f32);
        let mut odd = start;
        let mut doubled = start;
        let mut cut_short = start;
        for turn in 0..=last {
            if turn % 2 == 1 {
                odd = add(odd, turn);
            }
            doubled = add(doubled, turn) * 2.0;
            let next = add(cut_short, turn);
            if turn == last {
                break;
            }
            cut_short = next;
        }
        let mut nested = start;
        'rounds: for round in 0..last {
            for turn in 0..last {
                nested = add(nested, turn);
                if round == 1 {
                    break 'rounds;
                }
            }
        }
        out.at_mut(0).store([0, 0], odd);
        out.at_mut(1).store([0, 0], doubled);
        out.at_mut(2).store([0, 0], cut_short);
        out.at_mut(3).store([0, 0], nested);
    }
    let shape @ [m, k, n] = [20, 64, 18];
    let a = small(m * k, 1);
    let b = small(k * n, 2);
    let left = Matrix::new(on, &a, [m, k], ROWS, to_f16)?;
    let right = Matrix::new(on, &b, [k, n], ROWS, to_f16)?;
    let mut out = on.queue.zeros::<f32>(4 * m * n)?;
    loops(3, left.view()?, right.view()?, out.shaped_mut([4, m, n])?).range(1).run()?;

    // How often each sum takes its start, and the terms of each turn.
    let weights = [(1, [0, 1, 0, 1]), (16, [16, 8, 4, 2]), (1, [1, 1, 1, 0]), (1, [2, 1, 1, 0])];
    for (got, (start, turns)) in out.to_vec()?.chunks(m * n).zip(weights) {
        let weighted: Vec<_> = a.iter().enumerate().map(|(at, value)| value * turns[at % k / 16]).collect();
        let sums = (0..).zip(product_of(&weighted, &b, shape)).map(|(at, sum)| (start * at + sum) as f32);
        same(format_args!("turns taken {turns:?} times"), got, &Vec::from_iter(sums));
    }
    Ok(())
}

fn a_loop_of_no_turns_leaves_a_sum_as_it_was(on: &Target) -> Result {
    #[kernel]
    fn add_squares(_: Group<1>, turns: usize, a: &Shaped<f16, 2>, sums: &mut Shaped<f32, 2>) {
        let mut sum = sums.load::<16, 16>([0, 0]);
        for _ in 0..turns {
            let factor = a.load::<16, 16>([0, 0]);
            sum = sum.mma(factor, factor);
        }
        sums.store([0, 0], sum);
    }
    let zero = if on.info().accuracy.special_values { -0.0 } else { 0.0 };
    let before = [0.0_f32, zero, 1.5, -7.0];
    let ones = on.queue.filled(f16::ONE, 4)?;
    let mut sums = on.queue.upload(&before)?;
    add_squares(0, ones.shaped([2, 2])?, sums.shaped_mut([2, 2])?).range(1).run()?;
    let bits = Vec::from_iter(sums.to_vec()?.into_iter().map(f32::to_bits));
    same("the sums' bits", &bits, &before.map(f32::to_bits));
    Ok(())
}

fn a_deep_product_pads_with_any_value(on: &Target) -> Result {
    const DEPTH: usize = 512;

    /// The second product's right factor is computed.
    #[kernel]
    fn padded(_: Group<1>, a: &Shaped<f16, 2>, b: &Shaped<f16, 2>, out: &mut Shaped<f32, 2>) {
        let left = a.load_or::<16, DEPTH>([0, 0], f16::ONE);
        let sum = Tile::<f32, 16, 16>::splat(0.0).mma(left, b.load_or::<DEPTH, 16>([0, 0], f16::NEG_ONE));
        out.store([0, 0], sum.mma(left, Tile::from_fn(|[k, j]| f16::from_f32(((k + j) % 3) as f32))));
    }
    let [m, k, n] = [11, DEPTH - 13, 14];
    let a = small(m * k, 3);
    let b = small(k * n, 4);
    let left = Matrix::new(on, &a, [m, k], ROWS, to_f16)?;
    let right = Matrix::new(on, &b, [k, n], COLUMNS, to_f16)?;
    let mut out = on.queue.zeros::<f32>(16 * 16)?;
    padded(left.view()?, right.view()?, out.shaped_mut([16, 16])?).range(1).run()?;

    let whole_a = |at: usize| if at / DEPTH < m && at % DEPTH < k { a[at / DEPTH * k + at % DEPTH] } else { 1 };
    let whole_b = |at: usize| if at / 16 < k && at % 16 < n { b[at / 16 * n + at % 16] } else { -1 };
    let whole_a = Vec::from_iter((0..16 * DEPTH).map(whole_a));
    let both = Vec::from_iter((0..DEPTH * 16).map(|at| whole_b(at) + ((at / 16 + at % 16) % 3) as i8));
    let sums = product_of(&whole_a, &both, [16, DEPTH, 16]);
    same("padded", &out.to_vec()?, &Vec::from_iter(sums.into_iter().map(|sum| sum as f32)));
    Ok(())
}

fn loads_ahead_follow_the_branches_of_their_loop(on: &Target) -> Result {
    const DEPTH: usize = 32;

    /// Each code gives a turn's block, and the loop ends after that of the last.
    #[kernel]
    fn follow(_: Group<1>, last: u32, codes: &[u32], a: &Shaped<f16, 2>, b: &Shaped<f16, 2>, out: &mut Shaped<f32, 2>) {
        let mut sum = Tile::<f32, 32, 64>::splat(0.0);
        let mut block = 0;
        let mut turn = 0;
        loop {
            let code = codes[turn];
            'chosen: {
                if code == 0 {
                    break 'chosen;
                }
                block = if code < 10 { codes[code as usize] } else { 60 / (code - 10) } as usize;
            }
            sum = sum.mma(a.load::<32, DEPTH>([0, DEPTH * block]), b.load::<DEPTH, 64>([DEPTH * block, 0]));
            if code == last {
                break;
            }
            turn += 1;
        }
        out.store([0, 0], sum);
    }
    // The last block is cut short. A code of 10 divides by zero, and one of 11 gives a block that is not there.
    let shape @ [m, k, n] = [32, 3 * DEPTH + 8, 64];
    let codes = on.queue.upload(&[30_u32, 0, 1, 70, 0, 40, 2, 10, 11])?;
    let blocks = [3, 3, 0, 1, 1, 2, 1];
    let a = small(m * k, 5);
    let b = small(k * n, 6);
    let mut out = on.queue.zeros::<f32>(m * n)?;
    for order in [ROWS, COLUMNS] {
        let left = Matrix::new(on, &a, [m, k], order, to_f16)?;
        let right = Matrix::new(on, &b, [k, n], ROWS, to_f16)?;
        for (last, turns) in [(30, 1), (70, 4), (2, 7)] {
            follow(last, &codes, left.view()?, right.view()?, out.shaped_mut([m, n])?).range(1).run()?;
            let uses = |at: usize| blocks[..turns].iter().filter(|&&block| block == at % k / DEPTH).count() as i8;
            let weighted: Vec<_> = a.iter().enumerate().map(|(at, value)| value * uses(at)).collect();
            let sums = Vec::from_iter(product_of(&weighted, &b, shape).into_iter().map(|sum| sum as f32));
            same(format_args!("{turns} turns, {order:?}"), &out.to_vec()?, &sums);
        }
        let outside = "index out of bounds on axis 1: the len is 104 but the index is 1920";
        for (codes, message) in [(codes.slice(..), "attempt to divide by zero"), (codes.slice(8..), outside)] {
            faulted(follow(99, &codes, left.view()?, right.view()?, out.shaped_mut([m, n])?).range(1).run(), message);
        }
    }
    Ok(())
}
