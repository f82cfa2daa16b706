//! `mma`, in each format, layout and way of feeding it.

use std::fmt::Debug;

use falx::Feature::F64;
use falx::prelude::*;
use falx::{Factor, Group, Pod, Tile, bf16, f16};

use super::{COLUMNS, Matrix, Order, PACKED, ROWS, product_of, small};
use crate::compare::{faulted, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(halves_multiply_in_every_layout),
    case!(a_tall_tile_multiplies),
    case!(integers_multiply_in_tiles_of_any_size),
    case!(floats_keep_every_bit_unless_tf32_is_asked_for),
    case!(doubles_multiply).needs(&[F64]),
    case!(computed_factors_multiply),
    case!(rounded_sums_are_stored_whole),
    case!(a_fault_ends_a_loop_of_products),
    case!(the_largest_tiles_multiply),
];

#[kernel]
fn product<A: Factor<S> + Pod, S: Number, const R: usize, const K: usize, const C: usize>(
    group: Group<2>,
    a: &Shaped<A, 2>,
    b: &Shaped<A, 2>,
    c: &mut Shaped<S, 2>,
) {
    let [down, across] = group.id();
    let mut sum = Tile::<S, R, C>::splat(S::ONE);
    for k in (0..a.shape()[1]).step_by(K) {
        sum = sum.mma(a.load::<R, K>([R * down, k]), b.load::<K, C>([k, C * across]));
    }
    c.store([R * down, C * across], sum);
}

/// Checks `1 + a * b` for matrices that end in part of a tile on every axis, and take more turns than any ring has stages.
fn check<A: Factor<S> + Pod, S: Number + From<i16> + Debug, const R: usize, const K: usize, const C: usize>(
    on: &Target,
    orders: [Order; 2],
    convert: fn(i8) -> A,
) -> Result {
    let shape @ [m, k, n] = [R + 3, 5 * K + 3, C + 10];
    let (a, b) = (small(m * k, 1), small(k * n, 2));
    let left = Matrix::new(on, &a, [m, k], orders[0], convert)?;
    let right = Matrix::new(on, &b, [k, n], orders[1], convert)?;
    let mut out = on.queue.zeros::<S>(m * n)?;
    let groups = [m.div_ceil(R), n.div_ceil(C)];
    product::<A, S, R, K, C>(left.view()?, right.view()?, out.shaped_mut([m, n])?).range(groups).run()?;
    let expected: Vec<_> = product_of(&a, &b, shape).into_iter().map(|sum| S::from(1 + sum as i16)).collect();
    same(format_args!("tiles of {R}×{K}×{C} in {orders:?}"), &out.to_vec()?, &expected);
    Ok(())
}

fn to_bf16(value: i8) -> bf16 {
    bf16::from_f32(value.into())
}

fn halves_multiply_in_every_layout(on: &Target) -> Result {
    for orders in [[ROWS, ROWS], [PACKED, PACKED], [COLUMNS, COLUMNS]] {
        check::<bf16, f32, 64, 32, 32>(on, orders, to_bf16)?;
    }
    check::<f16, f32, 24, 16, 48>(on, [ROWS, COLUMNS], |value| f16::from_f32(value.into()))
}

fn a_tall_tile_multiplies(on: &Target) -> Result {
    check::<f16, f32, 144, 16, 16>(on, [COLUMNS, ROWS], |value| f16::from_f32(value.into()))
}

fn integers_multiply_in_tiles_of_any_size(on: &Target) -> Result {
    check::<i8, i32, 40, 32, 16>(on, [ROWS, ROWS], |value| value)?;
    check::<i16, i16, 5, 3, 7>(on, [PACKED, COLUMNS], i16::from)
}

fn floats_keep_every_bit_unless_tf32_is_asked_for(on: &Target) -> Result {
    #[kernel]
    fn both_ways(_: Group<1>, a: &Shaped<f32, 2>, b: &Shaped<f32, 2>, out: &mut Shaped<f32, 2>) {
        let zero = Tile::<f32, 48, 16>::splat(0.0);
        out.store([0, 0], zero.mma(a.load::<48, 8>([0, 0]), b.load::<8, 16>([0, 0])));
        out.store([1, 0], zero.mma_tf32(a.load::<48, 8>([0, 0]), b.load::<8, 16>([0, 0])));
    }
    check::<f32, f32, 32, 16, 32>(on, [ROWS, ROWS], f32::from)?;

    let fine = 1.0 + 0.5_f32.powi(20);
    let (a, b) = (on.queue.upload(&[fine, 2.0])?, on.queue.upload(&[1.0, 3.0])?);
    let mut out = on.queue.zeros::<f32>(2)?;
    both_ways(a.shaped([1, 2])?, b.shaped([2, 1])?, out.shaped_mut([2, 1])?).range(1).run()?;
    let out = out.to_vec()?;
    assert!(out[0] == 6.0 + fine && [7.0, 6.0 + fine].contains(&out[1]), "{out:?}");
    Ok(())
}

fn doubles_multiply(on: &Target) -> Result {
    // So deep that on any device it takes several slabs, and part of another.
    check::<f64, f64, 8, 1100, 16>(on, [COLUMNS, ROWS], f64::from)
}

fn computed_factors_multiply(on: &Target) -> Result {
    /// `(x xᵀ) x`, and then `x (2 x)ᵀ`: one load is both factors, and a left and a right factor are computed.
    #[kernel]
    fn chain(_: Group<1>, x: &Shaped<bf16, 2>, first: &mut Shaped<f32, 2>, second: &mut Shaped<f32, 2>) {
        let loaded = x.load::<48, 16>([0, 0]);
        let gram = Tile::<f32, 48, 48>::splat(0.0).mma(loaded, loaded.transpose());
        first.store([0, 0], Tile::splat(0.0).mma(gram.map(bf16::from_f32), loaded));
        let doubled = x.load::<48, 16>([0, 0]).map(|value| value + value);
        second.store([0, 0], gram.mma(x.load::<48, 16>([0, 0]), doubled.transpose()));
    }
    let [m, k] = [45, 14];
    let x: Vec<_> = small(m * k, 3).into_iter().map(|value| value / 2).collect();
    let turned: Vec<_> = (0..m * k).map(|at| x[at % m * k + at / m]).collect();
    let gram: Vec<_> = product_of(&x, &turned, [m, k, m]).into_iter().map(|sum| sum as i8).collect();
    let (mut first, mut second) = (on.queue.zeros::<f32>(m * k)?, on.queue.zeros::<f32>(m * m)?);
    let matrix = Matrix::new(on, &x, [m, k], ROWS, to_bf16)?;
    chain(matrix.view()?, first.shaped_mut([m, k])?, second.shaped_mut([m, m])?).range(1).run()?;
    same(
        "(x xᵀ) x",
        &first.to_vec()?,
        &Vec::from_iter(product_of(&gram, &x, [m, m, k]).into_iter().map(|it| it as f32)),
    );
    same("3 x xᵀ", &second.to_vec()?, &Vec::from_iter(gram.into_iter().map(|sum| 3.0 * f32::from(sum))));
    Ok(())
}

fn rounded_sums_are_stored_whole(on: &Target) -> Result {
    #[kernel]
    fn rounded(_: Group<1>, a: &Shaped<f16, 2>, b: &Shaped<f16, 2>, c: &mut Shaped<f16, 2>) {
        let sums = Tile::<f32, 16, 128>::splat(0.0).mma(a.load::<16, 16>([0, 0]), b.load::<16, 128>([0, 0]));
        c.store([0, 0], sums.map(f16::from_f32));
    }
    let shape @ [m, k, n] = [13, 16, 128];
    let (a, b) = (small(m * k, 1), small(k * n, 2));
    let left = Matrix::new(on, &a, [m, k], ROWS, |value| f16::from_f32(value.into()))?;
    let right = Matrix::new(on, &b, [k, n], ROWS, |value| f16::from_f32(value.into()))?;
    let mut out = on.queue.zeros::<f16>(16 * n)?;
    rounded(left.view()?, right.view()?, out.shaped_mut([16, n])?.slice(0, ..m)).range(1).run()?;
    let sums = product_of(&a, &b, shape).into_iter().chain(std::iter::repeat_n(0, 3 * n));
    same("rounded", &out.to_vec()?, &Vec::from_iter(sums.map(|sum| f16::from_f32(sum as f32))));
    Ok(())
}

fn a_fault_ends_a_loop_of_products(on: &Target) -> Result {
    // `b` ends at the fourth turn, when the loads of the turns before it are in flight.
    let (a, b) = (on.queue.filled(bf16::ONE, 64 * 320)?, on.queue.filled(bf16::ONE, 96 * 32)?);
    let mut out = on.queue.zeros::<f32>(64 * 32)?;
    let mut launch = |depth| {
        let left = a.shaped([64, 320])?.slice(1, ..depth);
        product::<bf16, f32, 64, 32, 32>(left, b.shaped([96, 32])?, out.shaped_mut([64, 32])?).range([1, 1]).run()
    };
    let fault = faulted(launch(320), "index out of bounds on axis 0: the len is 96 but the index is 96");
    assert_eq!((fault.file(), fault.id()), (file!(), &[0, 0][..]));
    launch(96)?;
    same("the next product", &out.to_vec()?, &[97.0; 64 * 32]);
    Ok(())
}

fn the_largest_tiles_multiply(on: &Target) -> Result {
    if !on.is_thorough() {
        return check::<bf16, f32, 16, 128, 80>(on, [ROWS, ROWS], to_bf16);
    }
    for orders in [[ROWS, ROWS], [COLUMNS, COLUMNS]] {
        check::<bf16, f32, 128, 64, 256>(on, orders, to_bf16)?;
        check::<f32, f32, 128, 32, 128>(on, orders, f32::from)?;
        check::<f32, f32, 128, 16, 128>(on, orders, f32::from)?;
    }
    check::<f32, f32, 128, 8, 128>(on, [ROWS, PACKED], f32::from)?;
    check::<i8, i32, 128, 128, 128>(on, [ROWS, COLUMNS], |value| value)
}
