//! A Level Zero driver for tests, as unforgiving as the specification allows. It never ships.
//!
//! Intel's loader opens it when `ZE_ENABLE_ALT_DRIVERS` names it. Kernels run on Intel's CPU OpenCL runtime.
//!
//! - It is asynchronous and lazy: a command runs on another thread, and only once the host asks about an event that
//!   depends on it. A host that reads without waiting sees old bytes.
//! - It knows what the specification orders before what, and what the host has been told. Whatever would be undefined
//!   on some conforming driver is refused, on every run, with a line on standard error that starts with [`VIOLATION`].
//!
//! Every entry point has the contract of the function in `ze_api.h` that it stands for.

mod commands;
mod device;
mod events;
mod memory;
mod modules;
mod opencl;
mod order;
mod reflect;
mod state;
mod tables;

pub use state::{VIOLATION, last_violation};
pub use tables::API;
