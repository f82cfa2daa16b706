//! `falx-algorithms` on the CPU back end, against what one would write with rayon and ndarray.

use std::cell::RefCell;

use anyhow::Result;
use falx_algorithms::{self as algorithms, Sum, function};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::algorithms::{is_odd, level};
use crate::harness::Goal::{AtLeast, AtMost};
use crate::harness::{Baseline, Bench, Case, Row, bits, generate, near, unit, verify};

pub const CASES: &[Case] = &[
    Case::only("rayon/scan", &["cpu"], scan),
    Case::only("rayon/select", &["cpu"], select),
    Case::only("rayon/histogram", &["cpu"], histogram),
    Case::only("rayon/sort", &["cpu"], sort),
    Case::only("ndarray/matmul", &["cpu"], matmul),
];

/// The elements that a task of a baseline takes.
const CHUNK: usize = 1 << 16;

fn rayon<'a>(mut run: impl FnMut() + 'a) -> Option<Baseline<'a>> {
    Some(Baseline::new(format!("rayon on {} threads", rayon::current_num_threads()), move || {
        run();
        Ok(())
    }))
}

fn words(bench: &Bench) -> Vec<u32> {
    generate(bench.size(1 << 24, 20_000), |i| bits(1, i) as u32)
}

fn scan_with_rayon(input: &[u32], out: &mut [u32]) {
    let total = |chunk: &[u32]| chunk.iter().copied().fold(0, u32::wrapping_add);
    let mut carries: Vec<_> = input.par_chunks(CHUNK).map(total).collect();
    carries.iter_mut().fold(0u32, |before, carry| before.wrapping_add(std::mem::replace(carry, before)));
    (input.par_chunks(CHUNK), out.par_chunks_mut(CHUNK), carries).into_par_iter().for_each(
        |(input, out, mut running)| {
            for (element, out) in input.iter().zip(out) {
                running = running.wrapping_add(*element);
                *out = running;
            }
        },
    );
}

fn scan(bench: &Bench) -> Result<Vec<Row>> {
    let host = words(bench);
    let input = bench.queue.upload(&host)?;
    let mut ours = bench.queue.zeros(host.len())?;
    let mut theirs = vec![0; host.len()];
    let submit = bench.batch(1, || algorithms::inclusive_scan(Sum, &input, &mut ours));
    let race = bench.race(submit, rayon(|| scan_with_rayon(&host, &mut theirs)))?;
    verify("falx", &ours.to_vec()?, |i, sum| sum == theirs[i])?;
    Ok(vec![race.time("rayon/scan", 1, AtMost(1.25))])
}

fn select(bench: &Bench) -> Result<Vec<Row>> {
    let host = words(bench);
    let input = bench.queue.upload(&host)?;
    let mut ours = bench.queue.zeros(host.len())?;
    let mut count = bench.queue.zeros(1)?;
    let mut theirs = Vec::new();
    let submit = bench.batch(1, || algorithms::select(function!(is_odd(u32) -> bool), &input, &mut ours, &mut count));
    let filter = || {
        theirs.clear();
        theirs.par_extend(host.par_iter().copied().filter(|&x| is_odd(x)));
    };
    let race = bench.race(submit, rayon(filter))?;
    verify("falx", &count.to_vec()?, |_, count| count == theirs.len())?;
    verify("falx", &ours.slice(..theirs.len()).to_vec()?, |i, kept| kept == theirs[i])?;
    Ok(vec![race.time("rayon/select", 1, None)])
}

fn histogram_with_rayon(input: &[u8]) -> [usize; 256] {
    let count = |chunk: &[u8]| {
        let mut counts = [0u32; 256];
        chunk.iter().for_each(|&x| counts[level(x)] += 1);
        counts.map(|count| count as usize)
    };
    input.par_chunks(CHUNK).map(count).reduce(|| [0; 256], |a, b| std::array::from_fn(|bin| a[bin] + b[bin]))
}

fn histogram(bench: &Bench) -> Result<Vec<Row>> {
    let host = generate(bench.size(1 << 26, 20_000), |i| bits(1, i) as u8);
    let input = bench.queue.upload(&host)?;
    let mut ours = bench.queue.zeros(256)?;
    let mut theirs = [0; 256];
    let submit = bench.batch(1, || algorithms::histogram(function!(level(u8) -> usize), &input, &mut ours));
    let race = bench.race(submit, rayon(|| theirs = histogram_with_rayon(&host)))?;
    verify("falx", &ours.to_vec()?, |bin, count| count == theirs[bin])?;
    Ok(vec![race.time("rayon/histogram", 1, AtMost(1.25))])
}

fn sort(bench: &Bench) -> Result<Vec<Row>> {
    let host = words(bench);
    let ours = RefCell::new(bench.queue.allocate(host.len())?);
    let theirs = RefCell::new(host.clone());
    let unsort = || {
        theirs.borrow_mut().copy_from_slice(&host);
        Ok(ours.borrow_mut().write(&host)?.wait()?)
    };
    let submit = bench.batch(1, || algorithms::sort(&mut *ours.borrow_mut()));
    let race = bench.race_from(unsort, submit, rayon(|| theirs.borrow_mut().par_sort_unstable()))?;
    let sorted = theirs.into_inner();
    verify("falx", &ours.into_inner().to_vec()?, |i, key| key == sorted[i])?;
    Ok(vec![race.time("rayon/sort", 1, AtMost(0.7))])
}

/// ndarray's own threads are at most four, so rayon gives each core a band of rows.
fn matmul(bench: &Bench) -> Result<Vec<Row>> {
    let side = bench.size(2048, 40);
    let [x, y] = [1, 2].map(|seed| generate(side * side, |at| unit(seed, at) - 0.5));
    let [a, b] = [bench.queue.upload(&x)?, bench.queue.upload(&y)?];
    let mut ours = bench.queue.filled(f32::NAN, side * side)?;
    let [x, y] = [Array2::from_shape_vec((side, side), x)?, Array2::from_shape_vec((side, side), y)?];
    let mut theirs = Array2::from_elem((side, side), f32::NAN);

    let threads = rayon::current_num_threads();
    let band = side.div_ceil(threads);
    let baseline = Baseline::new(format!("ndarray on {threads} threads"), || {
        let bands: Vec<_> = x.axis_chunks_iter(Axis(0), band).zip(theirs.axis_chunks_iter_mut(Axis(0), band)).collect();
        bands.into_par_iter().for_each(|(x, mut out)| general_mat_mul(1.0, &x, &y, 0.0, &mut out));
        Ok(())
    });
    let race = bench.race(bench.batch(1, || algorithms::matmul([side; 3], &a, &b, &mut ours)), Some(baseline))?;

    let step = (side * side / 2000) | 1;
    let exact = |[row, column]: [usize; 2]| (0..side).map(|i| f64::from(x[[row, i]]) * f64::from(y[[i, column]])).sum();
    verify("falx", &ours.to_vec()?, |at, value| {
        let position = [at / side, at % side];
        near(value, theirs[position].into(), 3e-4) && (!at.is_multiple_of(step) || near(value, exact(position), 3e-4))
    })?;
    Ok(vec![race.rate("ndarray/matmul", "GFLOP/s", 2.0 * (side as f64).powi(3) / 1e9, AtLeast(0.4))])
}
