//! Reductions: a sum of integers, and a dot product.

use anyhow::Result;
use falx::Sum;
use falx::prelude::*;
use rayon::prelude::*;

use super::{Contest, with_avx2};
use crate::harness::{Bench, Row, bits, generate, unit};

const TARGET: f64 = 1.25;

/// The elements that a thread of the baseline takes at a time.
const CHUNK: usize = 1 << 14;

fn len(bench: &Bench) -> usize {
    bench.size(1 << 25, CHUNK)
}

pub(super) fn sum(bench: &Bench) -> Result<Vec<Row>> {
    let words = generate(len(bench), |i| bits(1, i) as u32);
    let input = bench.queue.upload(&words)?;
    let part = |words: &[u32]| {
        with_avx2(
            #[inline(always)]
            || words.iter().copied().fold(0, u32::wrapping_add),
        )
    };
    let host = |out: &mut [u32]| out[0] = words.par_chunks(CHUNK).map(part).reduce(|| 0, u32::wrapping_add);
    let contest = Contest { target: TARGET, ..Contest::exact("avx2/sum", 1) };
    Ok(vec![contest.run(bench, |out| falx_algorithms::sum(&input, out), host)?])
}

#[kernel]
fn product(item: Item<1>, x: &[f32], y: &[f32]) -> f32 {
    let [i] = item.id();
    x[i] * y[i]
}

pub(super) fn dot(bench: &Bench) -> Result<Vec<Row>> {
    /// The sums that the baseline keeps in registers. LLVM may not reorder a single one.
    const BLOCK: usize = 32;
    let inputs = [1, 2].map(|seed| generate(len(bench), |i| unit(seed, i)));
    let x = bench.queue.upload(&inputs[0])?;
    let y = bench.queue.upload(&inputs[1])?;
    let part = |(x, y): (&[f32], &[f32])| {
        with_avx2(
            #[inline(always)]
            || {
                let mut sums = [0.0; BLOCK];
                for (x, y) in x.as_chunks::<BLOCK>().0.iter().zip(y.as_chunks::<BLOCK>().0) {
                    sums.iter_mut().zip(x.iter().zip(y)).for_each(|(sum, (x, y))| *sum += x * y);
                }
                std::hint::black_box(sums).iter().sum::<f32>()
            },
        )
    };
    let host = |out: &mut [f32]| out[0] = inputs[0].par_chunks(CHUNK).zip(inputs[1].par_chunks(CHUNK)).map(part).sum();
    let agree = |ours: f32, theirs: f32| (ours - theirs).abs() < 1e-5 * theirs;
    let contest = Contest { name: "avx2/dot", len: 1, target: TARGET, agree };
    Ok(vec![contest.run(bench, |out| product(&x, &y).range(x.len()).reduce(Sum).submit_to(out), host)?])
}
