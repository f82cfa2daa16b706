//! falx's CUDA runtime on the test driver. Each test also fails on any violation, and on a leak.
//!
//! Kernels go through NVRTC where there is one, and otherwise as PTX. `.ci/checks/cuda-driver.sh` runs them each way.
#![cfg(target_os = "linux")]

mod batches;
mod failures;
mod graphs;
mod harness;
mod machines;
mod marks;
mod memory;
mod order;
mod peers;
mod strictness;
mod tensor_maps;
mod tools;

use falx::prelude::*;

// The driver runs neither kernel. It logs each launch, whose `tag` tells it from the others.

#[kernel]
fn mix(item: Item<1>, tag: u32, x: &[u32], y: &mut [u32]) {
    let [i] = item.id();
    y[i] += x[i] + tag;
}

#[kernel]
fn bump(item: Item<1>, tag: u32, y: &mut [u32]) {
    let [i] = item.id();
    y[i] += tag;
}

/// The position of each one's `y` among the parameters of its machine code.
const WRITTEN: [(&str, usize); 2] = [("falx_mix", 1), ("falx_bump", 0)];
