//! The back end by itself, on the first wgpu device. With no GPU, source `.ci/drivers/vulkan.sh` first.

mod failures;
mod kernels;
mod native;
mod rig;
mod transfers;
