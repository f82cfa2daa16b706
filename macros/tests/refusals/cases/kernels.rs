use falx::prelude::*;

#[kernel]
fn no_item() {}

#[kernel]
fn wrong_item(_: usize, _: &mut [u32]) {}

#[kernel]
fn returns(_: Item<1>, x: &[u32]) -> &[u32] {
    x
}

#[kernel(fast)]
fn unknown_option(_: Item<1>) {}

#[kernel]
fn closure(_: Item<1>, _: impl Fn()) {}

fn main() {}
