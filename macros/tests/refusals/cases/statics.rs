use std::sync::atomic::AtomicU32;

use falx::prelude::*;

static mut TOTAL: u32 = 0;
static HITS: AtomicU32 = AtomicU32::new(0);

#[device]
fn total() -> u32 {
    unsafe { TOTAL }
}

#[device]
fn hits() {
    let _ = &HITS;
}

#[kernel]
fn owned(_: Item<1>, _: Vec<f32>) {}

fn main() {}
