//! The CPU back end's vector code against rayon, with loops that LLVM vectorises for AVX2 where it can.
//!
//! Each kernel is written as a user would write it. Each baseline is written for LLVM's sake, and does the same
//! arithmetic in the same order.

mod images;
mod numbers;
mod physics;
mod totals;

use anyhow::Result;
use falx::prelude::*;

use crate::harness::Goal::AtMost;
use crate::harness::{Baseline, Bench, Case, Row, verify};

pub const CASES: &[Case] = &[
    Case::only("avx2/bytes", &["cpu"], images::five_points),
    Case::only("avx2/edges", &["cpu"], images::edges),
    Case::only("avx2/convolution", &["cpu"], numbers::convolution),
    Case::only("avx2/branches", &["cpu"], numbers::branches),
    Case::only("avx2/n-body", &["cpu"], physics::bodies),
    Case::only("avx2/boltzmann", &["cpu"], physics::lattice),
    Case::only("avx2/mean", &["cpu"], mean),
    Case::only("avx2/black-scholes", &["cpu"], numbers::options),
    Case::only("avx2/mandelbrot", &["cpu"], numbers::fractal),
    Case::only("avx2/sum", &["cpu"], totals::sum),
    Case::only("avx2/dot", &["cpu"], totals::dot),
];

/// The target where LLVM vectorises the baseline, and where it cannot.
const VECTORISED: f64 = 3.0;
const SCALAR: f64 = 0.5;

/// Sums up the rows above it.
fn mean(bench: &Bench) -> Result<Vec<Row>> {
    Ok(Vec::from_iter(bench.geometric_mean("avx2/", "rayon", Some(AtMost(1.8)))))
}

/// Runs `work` with AVX2, if the processor has it. That reaches only as far as `work` is inlined.
fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has AVX2.
        return unsafe { enabled(work) };
    }
    work()
}

/// A launch and a host function, each of which fills `len` elements.
struct Contest<'a, T> {
    name: &'a str,
    len: usize,
    target: f64,
    /// Whether falx's element and the host's agree.
    agree: fn(T, T) -> bool,
}

impl<'a, T: falx::Pod + Send + Sync + PartialEq + std::fmt::Debug> Contest<'a, T> {
    fn exact(name: &'a str, len: usize) -> Self {
        Self { name, len, target: VECTORISED, agree: |ours, theirs| ours == theirs }
    }

    fn run(
        self,
        bench: &Bench,
        submit: impl Fn(&mut Buffer<T>) -> falx::Result<Event>,
        host: impl Fn(&mut [T]),
    ) -> Result<Row> {
        let mut ours = bench.output::<T>(self.len)?.falx;
        let mut theirs = vec![T::zeroed(); self.len];
        let baseline = Baseline::new(format!("rayon on {} threads", rayon::current_num_threads()), || {
            host(&mut theirs);
            Ok(())
        });
        let race = bench.race(bench.batch(1, || submit(&mut ours)), Some(baseline))?;
        verify("falx", &ours.to_vec()?, |i, value| (self.agree)(value, theirs[i]))?;
        Ok(race.time(self.name, 1, AtMost(self.target)))
    }
}
