//! What each driver may lack, and where it is known to fail.

mod level_zero;
mod opencl;
mod vulkan;
mod wgpu;

use falx::{Device, Feature};

use crate::harness::report::Cell;

/// What is expected of one driver. Give it to [`Matrix::expecting`](crate::Matrix::expecting).
///
/// ```
/// let beads = falx_tests::Expectations::of("abacus", "beads")
///     .lacking(&[falx::Feature::F64])
///     .failing(&[("operators::of_i64", "a bead sticks")]);
/// let matrix = falx_tests::Matrix::default().expecting(beads);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Expectations {
    backend: &'static str,
    matching: &'static str,
    lacks: &'static [Feature],
    pub(crate) failures: &'static [(&'static str, &'static str)],
}

impl Expectations {
    /// For the devices of `backend` whose name, or whose driver's, contains `matching`. Empty text matches them all.
    pub const fn of(backend: &'static str, matching: &'static str) -> Self {
        Self { backend, matching, lacks: &[], failures: &[] }
    }

    /// Names the features that it may lack, if it is a software driver. Under `FALX_REQUIRE`, lacking any other is a
    /// failure, so that CI cannot lose coverage unnoticed.
    #[must_use]
    pub const fn lacking(self, lacks: &'static [Feature]) -> Self {
        Self { lacks, ..self }
    }

    /// Gives the full name of each case that fails through a bug in the driver, and that bug. To pass is then a failure.
    #[must_use]
    pub const fn failing(self, failures: &'static [(&'static str, &'static str)]) -> Self {
        Self { failures, ..self }
    }

    fn runs(&self, device: &Device) -> bool {
        let info = device.info();
        device.backend() == self.backend && (info.name.contains(self.matching) || info.driver.contains(self.matching))
    }
}

pub(crate) fn all() -> impl Iterator<Item = Expectations> {
    [level_zero::DRIVERS, opencl::DRIVERS, vulkan::DRIVERS, wgpu::DRIVERS].into_iter().flatten().copied()
}

/// The cell to show, given the one that running `case` gave.
pub(crate) fn judge(drivers: &[Expectations], device: &Device, strict: bool, case: &str, cell: Cell) -> Cell {
    let drivers = || drivers.iter().filter(|driver| driver.runs(device));
    let known = drivers().flat_map(|driver| driver.failures).find(|(name, _)| *name == case);
    let may_lack = |name: &str| drivers().flat_map(|driver| driver.lacks).any(|feature| feature.to_string() == name);
    match (cell, known) {
        (Cell::Fail(_), Some((_, reason))) => Cell::Known((*reason).to_owned()),
        (_, Some((_, reason))) => Cell::Fail(format!("no longer fails; take it off the known failures ({reason})")),
        (Cell::Lacks(feature), None) if strict && device.info().software && !may_lack(&feature) => {
            Cell::Fail(format!("{feature} is not on the list of what this software driver may lack"))
        }
        (cell, None) => cell,
    }
}
