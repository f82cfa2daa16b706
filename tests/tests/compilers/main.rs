//! Every kernel of the matrix goes through compilers and validators that need no hardware.

#[cfg(feature = "cuda")]
mod cooperative;
mod cuda;
mod matrix_units;
mod ocloc;
#[cfg(feature = "opencl")]
mod opencl;
mod ptx;
#[cfg(feature = "vulkan")]
mod vulkan;
mod wgpu;

use falx::Feature;
use falx::ir::Kernel;

/// The kernels of the matrix that a device takes if it lacks these features, which must be most.
fn kernels_without(lacking: &[Feature]) -> Vec<&'static Kernel> {
    let is_refused = |kernel: &Kernel| kernel.contains(|op| kernel.features_of(op).any(|used| lacking.contains(&used)));
    let kernels: Vec<_> = falx_tests::kernels().iter().filter(|kernel| !is_refused(kernel)).collect();
    assert!(2 * kernels.len() > falx_tests::kernels().len(), "most kernels need no optional feature");
    kernels
}

#[test]
fn the_matrix_gives_its_kernels_in_device_form() {
    let kernels = falx_tests::kernels();
    assert!(kernels.iter().any(|kernel| kernel.name == "tiled_product" && kernel.group() == [8, 8, 1]));
    assert!(kernels.iter().all(|kernel| kernel.verify().is_ok()));
}
