//! `.reduce`, with its result on the host, against CUB.

use std::cell::Cell;

use anyhow::{Result, ensure};
use cudarc::driver::result;
use cudarc::driver::sys::CUstream;
use falx::Sum;
use falx::prelude::*;
use rayon::prelude::*;

use super::algorithms::cub;
use crate::cuda::Cuda;
use crate::harness::Goal::AtMost;
use crate::harness::{Baseline, Bench, Case, Row, generate, near, unit};

pub const CASES: &[Case] =
    &[Case::new("reduce/dot", &["cuda"], against_cub), Case::new("reduce/download", &["cuda"], download)];

#[kernel(fma)]
fn dot(item: Item<1>, a: &[f32], b: &[f32]) -> f32 {
    let [i] = item.id();
    a[i] * b[i]
}

/// Two vectors, and their dot product.
fn vectors(len: usize) -> (Vec<f32>, Vec<f32>, f64) {
    let [x, y] = [1, 2].map(|seed| generate(len, |i| unit(seed, i)));
    let exact = (&x, &y).into_par_iter().map(|(&x, &y)| f64::from(x) * f64::from(y)).sum();
    (x, y, exact)
}

fn verify_dot(whose: &str, dot: f32, exact: f64) -> Result<()> {
    ensure!(near(dot, exact, 1e-4 * exact), "{whose} computed {dot} for {exact}");
    Ok(())
}

/// One side of a race, which does `work` so many times and keeps its last result.
fn repeat<T>(times: usize, last: &Cell<T>, mut work: impl FnMut() -> Result<T>) -> impl FnMut() -> Result<()> {
    move || (0..times).try_for_each(|_| work().map(|result| last.set(result)))
}

/// Copies one `f32` to pinned memory behind the stream's work, and waits for it.
///
/// # Safety
///
/// `from` is the address of an `f32` that outlives the result.
unsafe fn fetcher(cuda: &'static Cuda, from: u64) -> Result<impl Fn() -> Result<f32>> {
    // SAFETY: these four bytes are never freed, and are read only after a copy has ended.
    let pinned = unsafe { result::malloc_host(4, 0) }?.cast::<f32>();
    // SAFETY: as above, and the caller's promise.
    Ok(move || unsafe {
        result::memcpy_dtoh_async(std::slice::from_raw_parts_mut(pinned, 1), from, cuda.stream.0)?;
        cuda.stream.wait()?;
        Ok(pinned.read())
    })
}

fn against_cub(bench: &Bench) -> Result<Vec<Row>> {
    let sizes = [("2^16", 1 << 16, 200), ("2^28", 1 << 28, 4)];
    let row = |(name, len, times)| dot_row(bench, name, bench.size(len, 5000), bench.size(times, 1));
    sizes.into_iter().map(row).collect()
}

fn dot_row(bench: &Bench, size: &str, len: usize, times: usize) -> Result<Row> {
    type Dot = unsafe extern "C" fn(u64, &mut usize, u64, u64, u64, i32, CUstream) -> i32;
    let (x, y, exact) = vectors(len);
    let a = bench.input(&x)?;
    let b = bench.input(&y)?;
    let out = bench.output::<f32>(1)?;
    let [at_a, at_b, at_out] = [a.address(), b.address(), out.address()];
    let ours = Cell::new(f32::NAN);
    let theirs = Cell::new(f32::NAN);
    let baseline = bench.cuda.map(|cuda| {
        // SAFETY: that is the function's signature.
        let function = *unsafe { cub(cuda)?.get::<Dot>("dot_product")? };
        let call = move |scratch, bytes: &mut usize| {
            // SAFETY: both vectors have that length, and the scratch is null, or as large as CUB asked.
            let status = unsafe { function(scratch, bytes, at_a, at_b, at_out, len as i32, cuda.stream.0) };
            ensure!(status == 0, "CUB failed with CUDA error {status}");
            Ok(())
        };
        let mut bytes = 0;
        call(0, &mut bytes)?;
        let scratch = cuda.allocate(bytes.max(1))?;
        // SAFETY: `out` outlives the race.
        let fetch = unsafe { fetcher(cuda, at_out)? };
        let once = move || call(scratch.address(), &mut bytes).and_then(|()| fetch());
        anyhow::Ok(Baseline::new("CUB, and a copy to pinned memory", repeat(times, &theirs, once)))
    });
    let reduce = || Ok(dot(&a.falx, &b.falx).range(len).reduce(Sum).run()?);
    let race = bench.race(repeat(times, &ours, reduce), baseline.transpose()?)?;
    verify_dot("falx", ours.get(), exact)?;
    bench.cuda.map(|_| verify_dot("CUB", theirs.get(), exact)).transpose()?;
    Ok(race.time(&format!("reduce/dot {size}"), times, bench.target(&[("cuda", AtMost(1.03))])))
}

fn download(bench: &Bench) -> Result<Vec<Row>> {
    let times = bench.size(200, 1);
    let scalar = bench.input(&[0.5f32])?;
    let ours = Cell::new(f32::NAN);
    let theirs = Cell::new(f32::NAN);
    let baseline = bench.cuda.map(|cuda| {
        // SAFETY: `scalar` outlives the race.
        let fetch = unsafe { fetcher(cuda, scalar.address())? };
        anyhow::Ok(Baseline::new("cuMemcpyDtoHAsync to pinned memory", repeat(times, &theirs, fetch)))
    });
    let race = bench.race(repeat(times, &ours, || Ok(scalar.falx.to_vec()?[0])), baseline.transpose()?)?;
    ensure!(ours.get() == 0.5 && (bench.cuda.is_none() || theirs.get() == 0.5), "a download gave the wrong value");
    Ok(vec![race.time("reduce/download of one scalar", times, None)])
}
