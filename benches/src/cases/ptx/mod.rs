//! CUDA's two compilers on the same kernels: falx's own PTX against NVRTC, in kernel time and in a first launch.

mod algorithms;
mod classic;
mod solvers;

use std::time::Instant;

use anyhow::{Context, Result};
use falx::prelude::*;

use super::solvers::SAMPLE;
use crate::harness::Goal::AtMost;
use crate::harness::{Baseline, Bench, Case, Goal, Race, Row, Spread};

pub const CASES: &[Case] = &[
    Case::new("ptx/stream", &["cuda"], classic::streams),
    Case::new("ptx/matmul", &["cuda"], classic::matrix_products),
    Case::new("ptx/stencil", &["cuda"], classic::seven_points),
    Case::new("ptx/nbody", &["cuda"], classic::all_pairs),
    Case::new("ptx/csr", &["cuda"], classic::sparse_products),
    Case::new("ptx/words", &["cuda"], algorithms::words),
    Case::new("ptx/histogram", &["cuda"], algorithms::histogram),
    Case::new("ptx/gemm", &["cuda"], algorithms::matmul),
    Case::new("ptx/lbm", &["cuda"], solvers::lattice_boltzmann),
    Case::new("ptx/euler", &["cuda"], solvers::euler),
    Case::new("ptx/fft", &["cuda"], solvers::fourier_transforms),
    Case::new("ptx/softmax", &["cuda"], solvers::softmaxes),
    Case::new("ptx/matvec", &["cuda"], solvers::matrix_times_vector),
    Case::new("ptx/neighbours", &["cuda"], solvers::neighbours),
    Case::new("ptx/lookup", &["cuda"], solvers::lookups),
    Case::new("ptx/exp-ln", &["cuda"], solvers::exponentials),
    Case::new("ptx/summary", &["cuda"], summary),
];

/// The settings that keep falx, NVRTC and the driver from finding an earlier compilation.
pub const COLD_CACHES: [(&str, &str); 2] = [("FALX_CACHE_SIZE", "0"), ("CUDA_CACHE_DISABLE", "1")];

const BASELINE: &str = "NVRTC";
const FIRST: &str = "first/";

/// Work that each compiler gets on a device of its own, whose buffers are a `B`.
struct Workload<'a, B> {
    name: &'a str,
    /// Launches in a run.
    times: usize,
    set_up: &'a dyn Fn(&Queue) -> falx::Result<B>,
    submit: &'a dyn Fn(&mut B) -> falx::Result<Event>,
    /// Checks the buffers after one launch, given whose they are.
    verify: &'a dyn Fn(&str, &B) -> Result<()>,
}

impl<B> Workload<'_, B> {
    /// A row of its time, and a row of its first launch.
    fn compare(&self, bench: &Bench) -> Result<Vec<Row>> {
        let (ptx, nvrtc) = devices(&bench.device)?;
        let (our_first, mut ours) = self.start("PTX", &ptx)?;
        let (their_first, mut theirs) = nvrtc.map(|device| self.start(BASELINE, &device)).transpose()?.unzip();
        let baseline = theirs.as_mut().map(|buffers| Baseline::new(BASELINE, || self.run(buffers)));
        let steady = bench.race(|| self.run(&mut ours), baseline)?;
        let first = Race { falx: our_first, baseline: their_first.map(|time| (BASELINE.to_owned(), time)), runs: 1 };
        Ok(vec![
            steady.time(&format!("ptx/{}", self.name), self.times, bench.target(&[("cuda", AtMost(1.15))])),
            first.time(&format!("{FIRST}{}", self.name), 1, None),
        ])
    }

    /// Gives the seconds from the first launch to its end, and the buffers.
    fn start(&self, whose: &str, device: &Device) -> Result<(Spread, B)> {
        let queue = device.queue()?;
        let mut buffers = (self.set_up)(&queue)?;
        queue.wait()?;
        let start = Instant::now();
        (self.submit)(&mut buffers)?.wait()?;
        let seconds = start.elapsed().as_secs_f64();
        (self.verify)(whose, &buffers).context(self.name.to_owned())?;
        Ok((Spread::single(seconds), buffers))
    }

    fn run(&self, buffers: &mut B) -> Result<()> {
        (1..self.times).try_for_each(|_| (self.submit)(buffers).map(drop))?;
        Ok((self.submit)(buffers)?.wait()?)
    }
}

/// New devices on the same GPU, for PTX and for NVRTC. Another back end has only its one compiler.
pub fn devices(device: &Device) -> Result<(Device, Option<Device>)> {
    #[cfg(feature = "cuda")]
    if device.backend() == "cuda" {
        use falx::backend::Backend;
        use falx_backend_cuda::{Compiler, backend_with};
        let with = |compiler| {
            let mut adapters = backend_with(compiler).adapters()?.into_iter().flatten();
            let same = adapters.find(|adapter| adapter.info().uuid == device.info().uuid);
            anyhow::Ok(Device::from_adapter("cuda", same.context("CUDA no longer lists this GPU")?))
        };
        return Ok((with(Compiler::Ptx)?, Some(with(Compiler::Nvrtc)?)));
    }
    Ok((device.independent(), None))
}

/// The geometric mean and the worst of the rows that ran beside a baseline.
fn summary(bench: &Bench) -> Result<Vec<Row>> {
    let sum_up = |family: &str, mean_goal: Goal, worst_goal: Option<Goal>| {
        let rows = bench.earlier.iter().filter(|row| row.name.starts_with(family));
        let ratios: Vec<_> = rows.filter_map(|row| Some((row.ratio()?, &row.name))).collect();
        let &(worst, name) = ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        let row = |statistic: &str, ratio: f64, of: String, target| Row {
            name: format!("{family}{statistic}"),
            unit: "x",
            falx: Spread::single(ratio),
            baseline: Some((format!("{BASELINE}, {of}"), Spread::single(1.0))),
            target,
        };
        Some([
            row("mean", mean, format!("geometric mean of {}", ratios.len()), Some(mean_goal)),
            row("worst", worst, format!("in {name}"), worst_goal),
        ])
    };
    let families = [sum_up("ptx/", AtMost(1.05), Some(AtMost(1.15))), sum_up(FIRST, AtMost(0.6), None)];
    Ok(families.into_iter().flatten().flatten().collect())
}
