//! A `libcuda` for tests, at least as unforgiving as `cuda.h` allows. It never ships.
//!
//! - It copies and fills, but runs no kernels. It reads each kernel's parameters from its cubin or
//!   PTX, and logs each launch.
//! - Work ends late, on another thread, and not at all while a test has [paused](Driver::is_paused) it. A host that
//!   reads without waiting sees old bytes.
//! - It knows what CUDA orders before what, and what the host has been told. A call that breaks a rule is refused,
//!   and joins the [violations](Driver::violations).
//! - It poses as any [`Machine`], and any call can be made to [fail](Driver::faults).
//!
//! Every entry point has the contract of the function of its name in `cuda.h`.

mod contexts;
mod events;
mod graphs;
mod image;
mod linker;
mod machine;
mod memory;
mod modules;
mod nvtx;
mod objects;
mod order;
mod state;
mod streams;
mod tensor_maps;
mod work;

pub use machine::{Link, Machine, Release};
pub use state::{Driver, Fault, Faults};
pub use tensor_maps::TensorMap;
pub use work::{Launch, Place, Ran};
