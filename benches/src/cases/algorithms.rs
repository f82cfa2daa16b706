//! `falx-algorithms` against NVIDIA's own library, CUB.

use std::cell::RefCell;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use falx::prelude::*;
use falx_algorithms::{self as algorithms, Sum, function};
use libloading::Library;
use rayon::prelude::*;

use crate::cuda::{CubCall, Cuda, nvcc};
use crate::harness::Goal::AtLeast;
use crate::harness::{Baseline, Bench, Case, Race, Row, bits, generate, verify};

pub const CASES: &[Case] =
    &[Case::new("algorithms/words", &["cuda"], words), Case::new("algorithms/histogram", &["cuda"], histogram)];

/// Builds the CUB baselines, once. That takes long, so `main` starts it ahead on a thread.
pub fn cub(cuda: &Cuda) -> Result<&'static Library> {
    static CUB: OnceLock<Result<Library>> = OnceLock::new();
    let built = CUB.get_or_init(|| nvcc::library(include_str!("cub.cu"), &cuda.architecture, &[]));
    built.as_ref().map_err(|error| anyhow!("{error:#}"))
}

/// A baseline that runs a function of `cub.cu` `times` times.
///
/// # Safety
///
/// The addresses are of memory that suits the function for `len` elements, and outlives the baseline.
unsafe fn call_cub(
    bench: &Bench,
    name: &str,
    addresses: [u64; 2],
    len: usize,
    times: usize,
) -> Result<Option<Baseline<'static>>> {
    let Some(cuda) = bench.cuda else { return Ok(None) };
    // SAFETY: the caller's promise; and every function of that file has the signature.
    let mut call = unsafe { CubCall::new(cuda, cub(cuda)?, name, addresses, len)? };
    Ok(Some(Baseline::new("CUB", move || {
        (0..times).try_for_each(|_| call.enqueue())?;
        cuda.stream.wait()
    })))
}

fn elements(bench: &Bench) -> usize {
    bench.size(1 << 28, 20_000)
}

/// Runs of each algorithm between two waits.
const TIMES: usize = 4;

fn row(bench: &Bench, race: Race, name: &str, times: usize, target: f64) -> Row {
    let target = bench.target(&[("cuda", AtLeast(target))]);
    race.rate(&format!("algorithms/{name}"), "G/s", (times * elements(bench)) as f64 / 1e9, target)
}

#[device]
pub fn is_odd(x: u32) -> bool {
    x % 2 == 1
}

/// Reduce, scan, select and sort, over one input of random `u32`s.
fn words(bench: &Bench) -> Result<Vec<Row>> {
    let len = elements(bench);
    let host = generate(len, |i| bits(1, i) as u32);
    let input = bench.input(&host)?;
    let mut total = bench.output::<u32>(1)?;
    let mut out = bench.output::<u32>(len)?;
    // SAFETY: the input has `len` words, and each output as many as its algorithm writes.
    let cub = |name, to, times| unsafe { call_cub(bench, name, [input.address(), to], len, times) };
    let from = &input.falx;
    let to = out.address();
    let mut rows = Vec::new();

    let baseline = cub("reduce", total.address(), TIMES)?;
    let race = bench.race(bench.batch(TIMES, || algorithms::sum(from, &mut total.falx)), baseline)?;
    let sum = host.par_iter().copied().reduce(|| 0, u32::wrapping_add);
    total.verify(|_, total| total == sum)?;
    rows.push(row(bench, race, "reduce", TIMES, 0.97));

    let scan = bench.batch(TIMES, || algorithms::inclusive_scan(Sum, from, &mut out.falx));
    rows.push(row(bench, bench.race(scan, cub("scan", to, TIMES)?)?, "scan", TIMES, 0.9));
    out.verify_whole(|whose, sums| {
        verify(whose, sums, |i, sum| sum == host[i].wrapping_add(if i > 0 { sums[i - 1] } else { 0 }))
    })?;

    let mut count = bench.queue.zeros(1)?;
    let select =
        bench.batch(TIMES, || algorithms::select(function!(is_odd(u32) -> bool), from, &mut out.falx, &mut count));
    rows.push(row(bench, bench.race(select, cub("select_odd", to, TIMES)?)?, "select", TIMES, 0.9));
    let odd: Vec<_> = host.par_iter().copied().filter(|&x| is_odd(x)).collect();
    verify("falx", &count.to_vec()?, |_, count| count == odd.len())?;
    out.verify_whole(|whose, kept| verify(whose, &kept[..odd.len()], |i, x| x == odd[i]))?;

    let keys = RefCell::new(&mut out.falx);
    let unsort = || Ok(keys.borrow_mut().copy_from(from)?.wait()?);
    let race = bench.race_from(unsort, bench.batch(1, || algorithms::sort(*keys.borrow_mut())), cub("sort", to, 1)?)?;
    rows.push(row(bench, race, "sort", 1, 0.8));
    let digest = |keys: &[u32]| keys.par_iter().map(|&key| bits(2, key as usize)).reduce(|| 0, u64::wrapping_add);
    out.verify_whole(|whose, keys| {
        ensure!(digest(keys) == digest(&host), "{whose} did not keep the keys");
        verify(whose, keys, |i, key| i == 0 || keys[i - 1] <= key)
    })?;
    Ok(rows)
}

#[device]
pub fn level(x: u8) -> usize {
    x as usize
}

fn histogram(bench: &Bench) -> Result<Vec<Row>> {
    let host = generate(elements(bench), |i| bits(1, i) as u8);
    let input = bench.input(&host)?;
    let mut ours = bench.queue.zeros(256)?;
    let theirs = bench.output::<u32>(256)?;
    // SAFETY: the input has that many bytes, and the output 256 words.
    let baseline = unsafe { call_cub(bench, "histogram", [input.address(), theirs.address()], host.len(), TIMES)? };
    let count = || algorithms::histogram(function!(level(u8) -> usize), &input.falx, &mut ours);
    let race = bench.race(bench.batch(TIMES, count), baseline)?;

    let mut expected = [0; 256];
    host.iter().for_each(|&x| expected[level(x)] += 1);
    verify("falx", &ours.to_vec()?, |bin, count| count == expected[bin])?;
    if let Some(raw) = theirs.raw {
        verify("the baseline", &raw.download()?, |bin, count: u32| count as usize == expected[bin])?;
    }
    Ok(vec![row(bench, race, "histogram", TIMES, 0.9)])
}
