//! A batch of Fourier transforms in local memory.

use std::f64::consts::TAU;

use anyhow::Result;
use falx::Complex;
use falx::prelude::*;

use super::{SAMPLE, row};
use crate::cuda::Variant;
use crate::harness::{Bench, Row, generate, near, unit};

/// The length of a Fourier transform.
const N: usize = 512;

/// Transforms a row in each group of `N / 2` items.
#[kernel(fma)]
pub fn fft512(item: NdItem<1>, data: &mut [Complex<f32>]) {
    let [t] = item.local_id();
    let [batch] = item.group_id();
    let row = &mut data[batch * N..][..N];
    let tile = item.local::<[Complex<f32>; N]>();
    for i in [t, t + N / 2] {
        tile[i.reverse_bits() >> (usize::BITS - N.ilog2())] = row[i];
    }
    for stage in 0..N.trailing_zeros() {
        item.barrier();
        let half = 1 << stage;
        let k = t % half;
        let base = t / half * 2 * half;
        let a = tile[base + k];
        let b = tile[base + k + half] * Complex::cis(-std::f32::consts::PI * k as f32 / half as f32);
        (tile[base + k], tile[base + k + half]) = (a + b, a - b);
    }
    item.barrier();
    for i in [t, t + N / 2] {
        row[i] = tile[i];
    }
}

/// Rows of noise.
pub struct Signals(pub Vec<Complex<f32>>);

impl Signals {
    pub fn new(rows: usize) -> Self {
        Self(generate(rows * N, |at| Complex::new(unit(1, at) - 0.5, unit(2, at) - 0.5)))
    }

    pub fn space(&self) -> NdRange<1> {
        NdRange::new([self.0.len() / 2], [N / 2])
    }

    pub fn is_right(&self, at: usize, value: Complex<f32>) -> bool {
        let term = |(j, x): (usize, &Complex<f32>)| {
            Complex::new(f64::from(x.re), f64::from(x.im)) * Complex::cis(-TAU * (j * (at % N)) as f64 / N as f64)
        };
        let exact = || self.0[at / N * N..][..N].iter().enumerate().map(term).sum::<Complex<f64>>();
        let exact = at.is_multiple_of(SAMPLE).then(exact);
        exact.map_or(value != self.0[at], |exact| near(value.re, exact.re, 1e-3) && near(value.im, exact.im, 1e-3))
    }
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    const TIMES: usize = 3;
    let host = Signals::new(bench.size(1 << 17, 4));
    let threads = host.0.len() / 2;
    // The transform is in place, and so is checked after its first launch. Its time does not depend on the values.
    let mut data = bench.input(&host.0)?;
    let mut unused = bench.output::<u32>(1)?;
    let variant = || [Variant::new("fft512", [threads], [N / 2])];
    fft512(&mut data.falx).range(host.space()).submit()?;
    if let Some(cuda) = bench.cuda {
        // SAFETY: the kernel takes this argument, and has a block for each row.
        unsafe { cuda.stream.launch(&cuda.kernel(&variant()[0])?, &[data.address()])? };
        cuda.stream.wait()?;
    }
    data.verify(|at, value| host.is_right(at, value))?;

    // SAFETY: likewise.
    let baseline = unsafe { bench.cuda_cpp(variant(), &[data.address()], &mut unused, TIMES)? };
    let race = bench.race(bench.batch(TIMES, || fft512(&mut data.falx).range(host.space()).submit()), baseline)?;
    Ok(vec![row(bench, race, "fft", TIMES)])
}
