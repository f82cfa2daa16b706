//! What every benchmark is written with: a device, races between falx and a baseline, and rows for the report.

mod mirrored;
mod race;
mod report;
mod row;

use anyhow::Result;
use falx::{Device, Queue, Vendor};
use rayon::prelude::*;

pub use self::mirrored::Mirrored;
pub use self::race::{Baseline, Race, Spread};
pub use self::report::Report;
pub use self::row::{Goal, Row};
use crate::cuda::Cuda;

/// Some rows that share their setup. If it fails, say in verifying a result, none of them is reported.
pub struct Case {
    /// `family/name`, or just the family.
    pub name: &'static str,
    /// The back ends on which it has a target.
    pub backends: &'static [&'static str],
    /// Whether it can run on the others too.
    pub portable: bool,
    pub run: fn(&Bench) -> Result<Vec<Row>>,
}

impl Case {
    /// A case that any device can run.
    pub const fn new(
        name: &'static str,
        backends: &'static [&'static str],
        run: fn(&Bench) -> Result<Vec<Row>>,
    ) -> Self {
        Self { name, backends, portable: true, run }
    }

    /// A case that only these back ends can run.
    pub const fn only(
        name: &'static str,
        backends: &'static [&'static str],
        run: fn(&Bench) -> Result<Vec<Row>>,
    ) -> Self {
        Self { name, backends, portable: false, run }
    }
}

/// The device under test.
pub struct Bench {
    pub device: Device,
    pub queue: Queue,
    /// The raw CUDA driver on the same GPU, if the device is NVIDIA's.
    pub cuda: Option<&'static Cuda>,
    /// The rows so far on this device.
    pub earlier: Vec<Row>,
    quick: bool,
}

impl Bench {
    pub fn on(device: &Device, quick: bool) -> Result<Self> {
        let cuda = (device.info().vendor == Vendor::Nvidia).then(|| Cuda::on(device.info().uuid)).transpose()?;
        Ok(Self { device: device.clone(), queue: device.queue()?, cuda, earlier: Vec::new(), quick })
    }

    /// The same bench on another device.
    pub fn moved_to(&self, device: &Device) -> Result<Self> {
        Self::on(device, self.quick)
    }

    pub fn run(&mut self, case: &Case) -> Result<Vec<Row>> {
        self.cuda.map(Cuda::bind).transpose()?;
        let rows = (case.run)(self)?;
        self.queue.wait()?;
        self.earlier.extend_from_slice(&rows);
        Ok(rows)
    }

    /// `full`, or `tiny` under `--quick`.
    pub fn size<T>(&self, full: T, tiny: T) -> T {
        if self.quick { tiny } else { full }
    }

    /// A row that sums up those of a `family` so far, if any ran beside a baseline.
    pub fn geometric_mean(&self, family: &str, baseline: &str, target: Option<Goal>) -> Option<Row> {
        let rows = self.earlier.iter().filter(|row| row.name.starts_with(family));
        let logarithms: Vec<_> = rows.filter_map(Row::ratio).map(f64::ln).collect();
        (!logarithms.is_empty()).then(|| Row {
            name: format!("{family}mean"),
            unit: "x",
            falx: Spread::single((logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()),
            baseline: Some((format!("{baseline}, geometric mean of {}", logarithms.len()), Spread::single(1.0))),
            target,
        })
    }

    /// The target that is listed for this back end, if any.
    pub fn target(&self, targets: &[(&str, Goal)]) -> Option<Goal> {
        targets.iter().find(|(backend, _)| *backend == self.device.backend()).map(|&(_, target)| target)
    }
}

/// Well-mixed bits that depend only on the arguments, so that a check can make any input again.
pub fn bits(seed: u64, index: usize) -> u64 {
    let mix = |x: u64| (x ^ x >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let mixed = mix(mix((index as u64).wrapping_add(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))));
    mixed ^ mixed >> 32
}

/// Like [`bits`], as a number in `0.0..1.0`.
pub fn unit(seed: u64, index: usize) -> f32 {
    (bits(seed, index) >> 40) as f32 / (1 << 24) as f32
}

/// A `Vec` made on all cores.
pub fn generate<T: Send>(len: usize, element: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    (0..len).into_par_iter().map(element).collect()
}

/// Fails unless every element of `whose` result is `right`.
pub fn verify<T: Copy + Sync + std::fmt::Debug>(
    whose: &str,
    result: &[T],
    right: impl Fn(usize, T) -> bool + Sync,
) -> Result<()> {
    match (0..result.len()).into_par_iter().find_first(|&at| !right(at, result[at])) {
        Some(at) => anyhow::bail!("{whose} computed a wrong value at index {at}: {:?}", result[at]),
        None => Ok(()),
    }
}

/// Whether `value` is within `tolerance` of `expected`. NaN never is.
pub fn near(value: impl Into<f64>, expected: f64, tolerance: f64) -> bool {
    (value.into() - expected).abs() <= tolerance
}
