//! Simulations: gravity among all pairs of bodies, and a step of lattice Boltzmann.

#![allow(clippy::needless_range_loop, reason = "the loops go over several arrays at once")]

use anyhow::Result;
use falx::prelude::*;
use rayon::prelude::*;

use super::{Contest, with_avx2};
use crate::harness::{Bench, Row, generate, unit};

/// The `f32`s in a vector of AVX2.
const LANES: usize = 8;

/// The acceleration at a point towards a body, which is its position and its mass.
#[device]
#[inline(always)]
fn pull(point: [f32; 3], body: [f32; 4]) -> [f32; 3] {
    let [x, y, z] = [body[0] - point[0], body[1] - point[1], body[2] - point[2]];
    let square = x * x + y * y + z * z + 0.01;
    let strength = body[3] / (square * square.sqrt());
    [x * strength, y * strength, z * strength]
}

#[kernel]
fn accelerate(item: Item<1>, bodies: &[[f32; 4]], out: &mut [[f32; 3]]) {
    let [i] = item.id();
    let [x, y, z, _] = bodies[i];
    let mut sum = [0.0; 3];
    for &body in bodies {
        let part = pull([x, y, z], body);
        sum = [sum[0] + part[0], sum[1] + part[1], sum[2] + part[2]];
    }
    out[i] = sum;
}

#[inline(always)]
fn accelerate_block(own: &[[f32; 4]; LANES], bodies: &[[f32; 4]], out: &mut [[f32; 3]; LANES]) {
    let points: [[f32; LANES]; 3] = std::array::from_fn(|axis| std::array::from_fn(|lane| own[lane][axis]));
    let mut sums = [[0.0; LANES]; 3];
    for &body in bodies {
        for lane in 0..LANES {
            let part = pull([points[0][lane], points[1][lane], points[2][lane]], body);
            for axis in 0..3 {
                sums[axis][lane] += part[axis];
            }
        }
    }
    // Otherwise LLVM lays its vectors along the axes, as the output is.
    let sums = std::hint::black_box(sums);
    *out = std::array::from_fn(|lane| [sums[0][lane], sums[1][lane], sums[2][lane]]);
}

pub(super) fn bodies(bench: &Bench) -> Result<Vec<Row>> {
    let len = bench.size(8192, 64);
    let all = generate(len, |i| [1, 2, 3, 4].map(|seed| unit(seed, i)));
    let bodies = bench.queue.upload(&all)?;
    let host = |out: &mut [[f32; 3]]| {
        out.as_chunks_mut().0.par_iter_mut().zip(all.as_chunks().0).for_each(|(out, own)| {
            with_avx2(
                #[inline(always)]
                || accelerate_block(own, &all, out),
            );
        });
    };
    let submit = |out: &mut Buffer<[f32; 3]>| accelerate(&bodies, out).range(len).submit();
    Ok(vec![Contest::exact("avx2/n-body", len).run(bench, submit, host)?])
}

/// The nine directions of D2Q9, and their weights.
const ACROSS: [i32; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
const DOWN: [i32; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
const WEIGHTS: [f32; 9] =
    [4.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0];

/// Relaxes the populations of a cell towards their equilibrium.
#[device]
#[inline(always)]
fn collide(mut f: [f32; 9]) -> [f32; 9] {
    let density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8];
    let u = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density;
    let v = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density;
    let rest = 1.0 - 1.5 * (u * u + v * v);
    for q in 0..9 {
        let along = ACROSS[q] as f32 * u + DOWN[q] as f32 * v;
        f[q] += 1.7 * (WEIGHTS[q] * density * (rest + along * (3.0 + 4.5 * along)) - f[q]);
    }
    f
}

/// Where a population comes from, on an axis that wraps round.
#[device]
#[inline(always)]
fn upstream(position: usize, step: i32, len: usize) -> usize {
    (position + len).wrapping_sub(step as usize) % len
}

#[kernel]
fn step(item: Item<2>, from: &[f32], to: &mut [f32]) {
    let [y, x] = item.id();
    let [height, width] = item.range();
    let mut f = [0.0; 9];
    for q in 0..9 {
        f[q] = from[(q * height + upstream(y, DOWN[q], height)) * width + upstream(x, ACROSS[q], width)];
    }
    let f = collide(f);
    for q in 0..9 {
        to[(q * height + y) * width + x] = f[q];
    }
}

/// `from` is the rows that the populations of a row come from.
#[inline(always)]
fn step_row(from: [&[f32]; 9], to: &mut [&mut [f32]]) {
    let width = from[0].len();
    for first in (0..width).step_by(LANES) {
        let mut f = [[0.0; LANES]; 9];
        for q in 0..9 {
            f[q] = match from[q].get(first.wrapping_sub(ACROSS[q] as usize)..).and_then(<[f32]>::first_chunk) {
                Some(&run) => run,
                None => std::array::from_fn(|lane| from[q][upstream(first + lane, ACROSS[q], width)]),
            };
        }
        for lane in 0..LANES {
            let cell = collide(std::array::from_fn(|q| f[q][lane]));
            for q in 0..9 {
                f[q][lane] = cell[q];
            }
        }
        for q in 0..9 {
            to[q][first..][..LANES].copy_from_slice(&f[q]);
        }
    }
}

pub(super) fn lattice(bench: &Bench) -> Result<Vec<Row>> {
    let [height, width] = std::hint::black_box(bench.size([600, 1200], [12, 40]));
    let cells = height * width;
    let populations = generate(9 * cells, |i| WEIGHTS[i / cells] * (1.0 + 0.1 * unit(1, i)));
    let from = bench.queue.upload(&populations)?;
    let host = |to: &mut [f32]| {
        let mut planes: Vec<_> = to.chunks_mut(cells).map(|plane| plane.chunks_mut(width)).collect();
        let mut rows: Vec<_> = (0..9 * height).filter_map(|at| planes[at % 9].next()).collect();
        rows.par_chunks_mut(9).enumerate().for_each(|(y, to)| {
            let from =
                std::array::from_fn(|q| &populations[q * cells + upstream(y, DOWN[q], height) * width..][..width]);
            with_avx2(
                #[inline(always)]
                || step_row(from, to),
            );
        });
    };
    let submit = |to: &mut Buffer<f32>| step(&from, to).range(Range::new([height, width])).submit();
    Ok(vec![Contest::exact("avx2/boltzmann", 9 * cells).run(bench, submit, host)?])
}
