//! `falx-algorithms` on the CPU back end, against what one would write with rayon.

use std::cell::RefCell;

use anyhow::Result;
use falx_algorithms::{self as algorithms, Sum, function};
use rayon::prelude::*;

use super::algorithms::{is_odd, level};
use crate::harness::Goal::AtMost;
use crate::harness::{Baseline, Bench, Case, Row, bits, generate, verify};

pub const CASES: &[Case] = &[
    Case::only("rayon/scan", &["cpu"], scan),
    Case::only("rayon/select", &["cpu"], select),
    Case::only("rayon/histogram", &["cpu"], histogram),
    Case::only("rayon/sort", &["cpu"], sort),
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
