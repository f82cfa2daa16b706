//! Kernels on arrays of floats: a convolution, arithmetic with branches, the prices of options, and a fractal.

use anyhow::Result;
use falx::prelude::*;
use rayon::prelude::*;

use super::{Contest, SCALAR, with_avx2};
use crate::harness::{Bench, Row, generate, unit};

/// The elements that a thread of the baseline takes at a time.
const CHUNK: usize = 1 << 12;

#[kernel]
fn convolve(item: Item<1>, signal: &[f32], taps: &[f32], out: &mut [f32]) {
    let [i] = item.id();
    let mut sum = 0.0;
    for k in 0..taps.len() {
        sum += taps[k] * signal[i + k];
    }
    out[i] = sum;
}

pub(super) fn convolution(bench: &Bench) -> Result<Vec<Row>> {
    /// The sums that the baseline keeps in registers.
    const BLOCK: usize = 64;
    let len = bench.size(1 << 22, CHUNK);
    let weights = generate(std::hint::black_box(64), |k| unit(1, k));
    let samples = generate(len + weights.len() - 1, |i| unit(2, i));
    let taps = bench.queue.upload(&weights)?;
    let signal = bench.queue.upload(&samples)?;
    let host = |out: &mut [f32]| {
        out.as_chunks_mut().0.par_iter_mut().enumerate().for_each(|(block, out): (_, &mut [f32; BLOCK])| {
            with_avx2(
                #[inline(always)]
                || {
                    let mut sums = [0.0; BLOCK];
                    for (tap, window) in weights.iter().zip(samples[block * BLOCK..].array_windows::<BLOCK>()) {
                        sums.iter_mut().zip(window).for_each(|(sum, sample)| *sum += tap * sample);
                    }
                    *out = sums;
                },
            );
        });
    };
    let submit = |out: &mut Buffer<f32>| convolve(&signal, &taps, out).range(len).submit();
    Ok(vec![Contest::exact("avx2/convolution", len).run(bench, submit, host)?])
}

#[device]
#[inline(always)]
fn piecewise(x: f32, y: f32) -> f32 {
    if x < 0.25 {
        (x * x + y) * (x - y) + 0.5
    } else if y < x {
        (x * y + 1.0).sqrt() - y
    } else if y < 0.75 {
        ((3.0 * x - 2.0) * x + y) * x - 0.125
    } else {
        (y - x).max(0.1) * 2.5
    }
}

#[kernel]
fn blend(item: Item<1>, x: &[f32], y: &[f32], out: &mut [f32]) {
    let [i] = item.id();
    out[i] = piecewise(x[i], y[i]);
}

/// Fills `out` with a function of two arrays.
fn zip_with(out: &mut [f32], [x, y]: &[Vec<f32>; 2], function: impl Fn(f32, f32) -> f32 + Sync) {
    (out.par_chunks_mut(CHUNK), x.par_chunks(CHUNK), y.par_chunks(CHUNK)).into_par_iter().for_each(|(out, x, y)| {
        with_avx2(
            #[inline(always)]
            || {
                for (out, (&x, &y)) in out.iter_mut().zip(x.iter().zip(y)) {
                    *out = function(x, y);
                }
            },
        );
    });
}

pub(super) fn branches(bench: &Bench) -> Result<Vec<Row>> {
    let len = bench.size(1 << 22, CHUNK);
    let inputs = [1, 2].map(|seed| generate(len, |i| unit(seed, i)));
    let x = bench.queue.upload(&inputs[0])?;
    let y = bench.queue.upload(&inputs[1])?;
    let submit = |out: &mut Buffer<f32>| blend(&x, &y, out).range(len).submit();
    Ok(vec![Contest::exact("avx2/branches", len).run(bench, submit, |out| zip_with(out, &inputs, piecewise))?])
}

/// The normal distribution's integral, by the polynomial of Abramowitz and Stegun.
#[device]
#[inline(always)]
fn normal(d: f32) -> f32 {
    let k = 1.0 / (1.0 + 0.231_641_9 * d.abs());
    let series = k * (0.319_381_54 + k * (-0.356_563_78 + k * (1.781_477_9 + k * (-1.821_255_9 + k * 1.330_274_5))));
    let tail = 0.398_942_3 * (-0.5 * d * d).exp() * series;
    if d > 0.0 { 1.0 - tail } else { tail }
}

/// The price of a call with a strike of 20.
#[device]
#[inline(always)]
fn call(spot: f32, years: f32) -> f32 {
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    let spread = VOLATILITY * years.sqrt();
    let d = ((spot / 20.0).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / spread;
    spot * normal(d) - 20.0 * (-RATE * years).exp() * normal(d - spread)
}

#[kernel(fast_math)]
fn price(item: Item<1>, spots: &[f32], years: &[f32], out: &mut [f32]) {
    let [i] = item.id();
    out[i] = call(spots[i], years[i]);
}

pub(super) fn options(bench: &Bench) -> Result<Vec<Row>> {
    let len = bench.size(1 << 22, CHUNK);
    let inputs = [generate(len, |i| 5.0 + 25.0 * unit(1, i)), generate(len, |i| 0.25 + 9.75 * unit(2, i))];
    let spots = bench.queue.upload(&inputs[0])?;
    let years = bench.queue.upload(&inputs[1])?;
    let agree = |ours: f32, theirs: f32| (ours - theirs).abs() < 1e-4;
    let contest = Contest { name: "avx2/black-scholes", len, target: SCALAR, agree };
    let submit = |out: &mut Buffer<f32>| price(&spots, &years, out).range(len).submit();
    Ok(vec![contest.run(bench, submit, |out| zip_with(out, &inputs, call))?])
}

#[device]
#[inline(always)]
fn escape_time(n: usize, y: usize, x: usize) -> u32 {
    let step = 3.0 / n as f32;
    let c_re = x as f32 * step - 2.25;
    let c_im = y as f32 * step - 1.5;
    let mut re = 0.0f32;
    let mut im = 0.0f32;
    let mut turns = 0;
    while turns < 256 && re * re + im * im <= 4.0 {
        (re, im) = (re * re - im * im + c_re, 2.0 * re * im + c_im);
        turns += 1;
    }
    turns
}

#[kernel]
fn mandelbrot(item: Item<2>, turns: &mut [u32]) {
    let [y, x] = item.id();
    let [_, n] = item.range();
    turns[y * n + x] = escape_time(n, y, x);
}

pub(super) fn fractal(bench: &Bench) -> Result<Vec<Row>> {
    let n = bench.size(1536, 32);
    let host = |turns: &mut [u32]| {
        turns.par_chunks_mut(n).enumerate().for_each(|(y, row)| {
            with_avx2(
                #[inline(always)]
                || row.iter_mut().enumerate().for_each(|(x, turns)| *turns = escape_time(n, y, x)),
            );
        });
    };
    let contest = Contest { target: SCALAR, ..Contest::exact("avx2/mandelbrot", n * n) };
    Ok(vec![contest.run(bench, |turns| mandelbrot(turns).range(Range::new([n, n])).submit(), host)?])
}
