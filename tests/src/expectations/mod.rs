//! What each driver may lack, and where it is known to fail.

mod level_zero;
mod opencl;
mod vulkan;
mod wgpu;

use falx::{Device, Feature};

use crate::harness::report::Cell;

/// What is expected of one driver.
#[derive(Clone, Copy, Debug)]
pub struct Expectations {
    /// The back end's name.
    pub backend: &'static str,
    /// Text that occurs in the device's name or in its driver's. Empty text matches the whole back end.
    pub matching: &'static str,
    /// The features that it may lack, if it is a software driver. Under `FALX_REQUIRE`, lacking any other is a
    /// failure, so that CI cannot lose coverage unnoticed.
    pub lacks: &'static [Feature],
    /// The full name of each case that fails through a bug in the driver, and that bug. To pass is then a failure.
    pub failures: &'static [(&'static str, &'static str)],
}

impl Expectations {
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
