use std::sync::atomic::{AtomicU32, Ordering};

use falx::prelude::*;

static HITS: AtomicU32 = AtomicU32::new(0);

#[device]
fn hits() {
    let _ = &HITS;
}

#[device]
fn hit() {
    HITS.fetch_add(1, Ordering::Relaxed);
}

#[kernel]
fn owned(_: Item<1>, _: Vec<f32>) {}

#[derive(Clone, Copy)]
struct Underived(f32);

#[kernel]
fn underived(_: Item<1>, _: Underived) {}

fn main() {
    let _ = underived(Underived(1.0));
}
