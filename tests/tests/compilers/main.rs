//! Every kernel of the matrix goes through compilers and validators that need no hardware.

#[cfg(feature = "cuda")]
mod cuda;
mod ocloc;
#[cfg(feature = "opencl")]
mod opencl;
#[cfg(feature = "vulkan")]
mod vulkan;
mod wgpu;

#[test]
fn the_matrix_gives_its_kernels_in_device_form() {
    let kernels = falx_tests::kernels();
    assert!(kernels.iter().any(|kernel| kernel.name == "tiled_product" && kernel.group() == [8, 8, 1]));
    assert!(kernels.iter().all(|kernel| kernel.verify().is_ok()));
}
