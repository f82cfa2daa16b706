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

#[kernel]
fn any_dimension<const D: usize>(_: Item<D>) {}

#[kernel]
fn pointer(_: Item<1>, _: *mut f32) {}

#[derive(Clone, Copy, DeviceType)]
struct NotPod(f32);

#[kernel]
fn element(_: Item<1>, _: &mut [NotPod]) {}

fn main() {}
