//! `gemm` and `attention`, which are written with tiles.

use falx::prelude::*;
use falx::{ShapedView, bf16, f16};
use falx_algorithms::{Mask, attention, function, gemm, gemm_map, gemm_zip};

use super::{COLUMNS, Matrix, PACKED, ROWS, product_of, small};
use crate::compare::{refused, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(gemm_takes_any_shape_and_layout),
    case!(gemm_of_floats_takes_whole_and_partial_tiles),
    case!(gemm_takes_batches_and_an_epilogue),
    case!(gemm_and_attention_refuse_shapes_that_disagree),
    case!(attention_agrees_with_its_definition),
];

fn gemm_takes_any_shape_and_layout(on: &Target) -> Result {
    let mut cases = vec![([70, 100, 65], ROWS), ([1, 600, 21], ROWS), ([1, 600, 21], COLUMNS), ([3, 0, 2], ROWS)];
    if on.is_thorough() {
        // These take the larger tiles, and the copies that align the factors.
        cases.extend([([1100, 24, 1300], COLUMNS), ([1410, 19, 2053], PACKED)]);
    }
    for (shape @ [m, k, n], order) in cases {
        let (a, b) = (small(m * k, 1), small(k * n, 2));
        let left = Matrix::new(on, &a, [m, k], PACKED, |value| bf16::from_f32(value.into()))?;
        let right = Matrix::new(on, &b, [k, n], order, |value| bf16::from_f32(value.into()))?;
        let mut out = on.queue.filled(f32::NAN, m * n)?;
        gemm(left.view()?, right.view()?, out.shaped_mut([m, n])?)?;
        let expected: Vec<_> = product_of(&a, &b, shape).into_iter().map(|sum| sum as f32).collect();
        same(format_args!("{shape:?}"), &out.to_vec()?, &expected);
    }
    Ok(())
}

fn gemm_of_floats_takes_whole_and_partial_tiles(on: &Target) -> Result {
    let mut cases = vec![([70, 36, 68], [ROWS, ROWS])];
    if on.is_thorough() {
        cases.extend([[ROWS, ROWS], [COLUMNS, COLUMNS], [PACKED, PACKED]].map(|orders| ([1300, 37, 1250], orders)));
    }
    for (shape @ [m, k, n], orders) in cases {
        let a = small(m * k, 1);
        let b = small(k * n, 2);
        let left = Matrix::new(on, &a, [m, k], orders[0], f32::from)?;
        let right = Matrix::new(on, &b, [k, n], orders[1], f32::from)?;
        let mut out = on.queue.filled(f32::NAN, m * n)?;
        gemm(left.view()?, right.view()?, out.shaped_mut([m, n])?)?;
        let expected: Vec<_> = product_of(&a, &b, shape).into_iter().map(|sum| sum as f32).collect();
        same(format_args!("{shape:?}"), &out.to_vec()?, &expected);
    }
    Ok(())
}

#[device]
fn rectified(sum: i32) -> u16 {
    sum.max(0) as u16
}

#[device]
fn biased(sum: i32, bias: i16) -> i32 {
    sum + bias as i32
}

fn gemm_takes_batches_and_an_epilogue(on: &Target) -> Result {
    let shape @ [m, k, n] = [5, 40, 9];
    let (a, b) = (small(3 * m * k, 3), small(k * n, 4));
    let products: Vec<_> = a.chunks(m * k).flat_map(|a| product_of(a, &b, shape)).collect();
    let (a, b) = (on.queue.upload(&a)?, on.queue.upload(&b)?);

    let mut out = on.queue.zeros::<u16>(3 * m * n)?;
    gemm_map(function!(rectified(i32) -> u16), a.shaped([3, m, k])?, b.shaped([k, n])?, out.shaped_mut([3, m, n])?)?;
    same("rectified", &out.to_vec()?, &Vec::from_iter(products.iter().map(|&sum| rectified(sum))));

    let bias = on.queue.upload(&Vec::from_iter(0..n as i16))?;
    let bias = ShapedView::strided(bias.view(), [m, n], [0, 1])?;
    let mut out = on.queue.zeros::<i32>(3 * m * n)?;
    let add = function!(biased(i32, i16) -> i32);
    gemm_zip(add, a.shaped([3, m, k])?, b.shaped([k, n])?, bias, out.shaped_mut([3, m, n])?)?;
    same("biased", &out.to_vec()?, &Vec::from_iter((0..).zip(products).map(|(at, sum)| sum + at % n as i32)));
    Ok(())
}

fn gemm_and_attention_refuse_shapes_that_disagree(on: &Target) -> Result {
    let x = on.queue.zeros::<f32>(6)?;
    let mut out = on.queue.filled(1.0_f32, 6)?;
    let product = gemm(x.shaped([2, 3])?, x.shaped([2, 3])?, out.shaped_mut([2, 3])?);
    refused(product, ErrorKind::InvalidArgument, &["`b`", "[1, 2, 3]", "[1, 3, 3]"]);
    let keys = x.shaped([1, 3, 2])?;
    let attended = attention(Mask::None, x.shaped([1, 2, 3])?, keys, keys, out.shaped_mut([1, 2, 3])?);
    refused(attended, ErrorKind::InvalidArgument, &["`keys`", "[1, 1, 3, 2]"]);
    assert_eq!(out.to_vec()?, [1.0; 6]);
    Ok(())
}

fn attention_agrees_with_its_definition(on: &Target) -> Result {
    let mut cases = vec![(Mask::Causal, 3, 70, 20), (Mask::None, 3, 70, 20)];
    if on.is_thorough() {
        cases.extend([(Mask::Causal, 300, 300, 64), (Mask::Causal, 130, 333, 128), (Mask::None, 70, 90, 200)]);
    }
    for (mask, queries, keys, width) in cases {
        // Two heads of queries share one of keys.
        let values = |rows, seed| Vec::from_iter(small(rows * width, seed).into_iter().map(|it| f32::from(it) / 4.0));
        let [q, k, v] = [values(2 * queries, 1), values(keys, 2), values(keys, 3)];
        let upload = |values: &[f32]| on.queue.upload(&Vec::from_iter(values.iter().copied().map(f16::from_f32)));
        let [on_q, on_k, on_v] = [upload(&q)?, upload(&k)?, upload(&v)?];
        let mut out = on.queue.filled(f16::NAN, q.len())?;
        let [of_queries, of_keys] = [[2, queries, width], [1, keys, width]];
        attention(
            mask,
            on_q.shaped(of_queries)?,
            on_k.shaped(of_keys)?,
            on_v.shaped(of_keys)?,
            out.shaped_mut(of_queries)?,
        )?;

        for (row, got) in out.to_vec()?.chunks(width).enumerate() {
            let seen = if mask == Mask::Causal { keys - queries + row % queries + 1 } else { keys };
            let score = |key: usize| (0..width).map(|d| q[row * width + d] * k[key * width + d]).sum::<f32>();
            let weights: Vec<_> = (0..seen).map(|key| (score(key) / (width as f32).sqrt()).exp()).collect();
            for (d, got) in got.iter().enumerate() {
                let sum = weights.iter().enumerate().map(|(key, weight)| weight * v[key * width + d]).sum::<f32>();
                let expected = sum / weights.iter().sum::<f32>();
                assert!((got.to_f32() - expected).abs() < 2e-3, "{mask:?}, row {row}: {got} is not {expected}");
            }
        }
    }

    // Scores of about 2^36, which are all equal.
    let large = on.queue.filled(f16::from_f32(60_000.0), 70 * 20)?;
    let twos = on.queue.filled(f16::from_f32(2.0), 70 * 20)?;
    let mut out = on.queue.zeros::<f16>(6 * 20)?;
    let queries = large.slice(..6 * 20).shaped([2, 3, 20])?;
    attention(
        Mask::Causal,
        queries,
        large.shaped([1, 70, 20])?,
        twos.shaped([1, 70, 20])?,
        out.shaped_mut([2, 3, 20])?,
    )?;
    same("with large scores", &out.to_vec()?, &[f16::from_f32(2.0); 6 * 20]);
    Ok(())
}
