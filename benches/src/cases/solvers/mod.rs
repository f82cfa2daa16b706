//! Solvers as a new user would write them, against the same algorithms in unchecked CUDA C++ with CUB.
//!
//! Each file has its kernels, and a problem to run them on that knows which results are right.

pub mod euler;
pub mod fourier;
pub mod lattice;
pub mod lookup;
pub mod neighbours;
pub mod rows;

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use libloading::Library;

use crate::cuda::{CubCall, Cuda, Variant, nvcc};
use crate::harness::Goal::AtMost;
use crate::harness::{Baseline, Bench, Case, Race, Row};

const BACKENDS: &[&str] = &["cuda", "vulkan"];

pub const CASES: &[Case] = &[
    Case::new("solvers/lbm", BACKENDS, lattice::run),
    Case::new("solvers/euler", BACKENDS, euler::run),
    Case::new("solvers/fft", BACKENDS, fourier::run),
    Case::new("solvers/softmax", BACKENDS, rows::softmaxes),
    Case::new("solvers/matvec", BACKENDS, rows::products),
    Case::new("solvers/neighbours", BACKENDS, neighbours::run),
    Case::new("solvers/lookup", BACKENDS, lookup::run),
    Case::new("solvers/mean", BACKENDS, geometric_mean),
];

const FAMILY: &str = "solvers/";

/// Where the host would take too long, it checks every so many results. The rest must at least have been written.
pub const SAMPLE: usize = 1021;

fn row(bench: &Bench, race: Race, name: &str, times: usize) -> Row {
    race.time(&format!("{FAMILY}{name}"), times, bench.target(&[("cuda", AtMost(1.1)), ("vulkan", AtMost(1.3))]))
}

/// Builds `maxima.cu`, once.
pub fn maxima(cuda: &Cuda) -> Result<&'static Library> {
    static MAXIMA: OnceLock<Result<Library>> = OnceLock::new();
    let built = MAXIMA.get_or_init(|| nvcc::library(include_str!("maxima.cu"), &cuda.architecture, &[]));
    built.as_ref().map_err(|error| anyhow!("{error:#}"))
}

/// A solver's step in CUDA C++: a kernel, then a function of `maxima.cu`, whose result the host waits for.
struct Step<'a> {
    variants: Vec<Variant>,
    arguments: &'a [u64],
    maximum: &'a str,
    /// The addresses of that function's input and result.
    addresses: [u64; 2],
    len: usize,
}

impl Step<'_> {
    /// The fastest variant, as a baseline that takes `times` steps and downloads a `T` after each.
    ///
    /// # Safety
    ///
    /// Each variant and the function stay within their memory, which outlives the baseline.
    unsafe fn baseline<T: bytemuck::Pod>(self, bench: &Bench, times: usize) -> Result<Option<Baseline<'static>>> {
        let Some(cuda) = bench.cuda else { return Ok(None) };
        let [_, result] = self.addresses;
        let baselines = self.variants.iter().map(|variant| {
            let kernel = cuda.kernel(variant)?;
            let arguments = self.arguments.to_vec();
            // SAFETY: the caller's promise.
            let mut maximum = unsafe { CubCall::new(cuda, maxima(cuda)?, self.maximum, self.addresses, self.len)? };
            Ok(Baseline::new(format!("CUDA C++ {variant}, and CUB"), move || {
                (0..times).try_for_each(|_| {
                    // SAFETY: likewise.
                    unsafe { cuda.stream.launch(&kernel, &arguments)? };
                    maximum.enqueue()?;
                    // SAFETY: likewise.
                    unsafe { cuda.stream.read::<T>(result) }.map(drop)
                })
            }))
        });
        Baseline::fastest(baselines.collect::<Result<Vec<_>>>()?)
    }
}

/// Sums up the rows above that ran beside a baseline.
fn geometric_mean(bench: &Bench) -> Result<Vec<Row>> {
    Ok(Vec::from_iter(bench.geometric_mean(FAMILY, "CUDA C++", bench.target(&[("cuda", AtMost(1.0))]))))
}
