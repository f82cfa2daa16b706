//! The kernels of the matrix, for checks that compile them for hardware that is not there.

use std::sync::OnceLock;
use std::time::Duration;

use falx::backend::ir;
use falx::{Device, DeviceKind};

use crate::Case;
use crate::cases::tiles;
use crate::harness::child::Role;
use crate::harness::report::Cell;
use crate::harness::worker::in_parallel;
use crate::relay::{Controls, relay_with_units};

/// Every kernel that the cases launch, in device form, as prepared for a GPU. They are sorted by name, and a name
/// occurs once for each instance and group size.
///
/// It runs the cases once on the CPU back end, under limits that every GPU meets.
///
/// # Panics
///
/// If a case fails there, since some kernels may then be missing.
pub fn kernels() -> &'static [ir::Kernel] {
    static KERNELS: OnceLock<Vec<ir::Kernel>> = OnceLock::new();
    KERNELS.get_or_init(|| {
        let cpu = Device::select("cpu").expect("the CPU back end is always there");
        let (device, controls) = crate::relay::relay(&cpu, |info| {
            info.kind = DeviceKind::Gpu;
            info.software = true;
            let limits = &mut info.limits;
            limits.group_items = 256;
            limits.group_size = [256, 256, 64];
            limits.group_count = [65_535; 3];
            limits.local_memory = 32 << 10;
        });
        compiled_by(crate::cases::all().filter(|case| !case.alone), &device, &controls)
    })
}

/// The same for the cases of tiles, as prepared for a GPU with these matrix units. The CPU runs their expansions.
pub fn kernels_for_matrix_units(units: ir::Matrices) -> Vec<ir::Kernel> {
    kernels_of_tiles(227 << 10, |target| target.matrices = Some(units))
}

/// The same for a GPU with these cooperative matrices, and so many bytes of local memory.
pub fn kernels_for_cooperative_matrices(units: ir::Cooperative, local_memory: u64) -> Vec<ir::Kernel> {
    kernels_of_tiles(local_memory, |target| target.cooperative = Some(units))
}

fn kernels_of_tiles(local_memory: u64, offer: impl FnOnce(&mut ir::Target)) -> Vec<ir::Kernel> {
    let cpu = Device::select("cpu").expect("the CPU back end is always there");
    let (device, controls) = relay_with_units(&cpu, offer, |info| {
        info.kind = DeviceKind::Gpu;
        info.software = true;
        info.limits.local_memory = local_memory;
    });
    let cases = [
        tiles::tile_products::CASES,
        tiles::tile_values::CASES,
        tiles::tile_views::CASES,
        tiles::tile_algorithms::CASES,
        tiles::tile_loops::CASES,
    ]
    .concat();
    compiled_by(cases.into_iter(), &device, &controls)
}

fn compiled_by(cases: impl Iterator<Item = Case>, device: &Device, controls: &Controls) -> Vec<ir::Kernel> {
    let cases: Vec<_> = cases.filter(|case| !crate::harness::is_left_out(case)).collect();
    in_parallel(&cases, std::thread::available_parallelism().map_or(1, usize::from), |case| {
        if let Cell::Fail(why) = case.run(device, Role::Parent { timeout: Duration::MAX }) {
            panic!("{} fails on the CPU: {why}", case.name());
        }
    });
    let mut kernels = std::mem::take(&mut *controls.compiled.lock().expect("no thread is left"));
    kernels.sort_by(|a, b| a.name.cmp(&b.name));
    kernels
}
