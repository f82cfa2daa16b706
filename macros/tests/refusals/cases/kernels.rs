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
fn four_dimensions(_: Item<4>) {}

#[kernel]
fn pointer(_: Item<1>, _: *mut f32) {}

#[derive(Clone, Copy, DeviceType)]
struct NotPod(f32);

#[kernel]
fn element(_: Item<1>, _: &mut [NotPod]) {}

#[derive(Clone, Copy)]
struct Neither(f32);

#[kernel]
fn underived_element(_: Item<1>, _: &[Neither]) {}

fn main() {
    let _ = element(&mut [NotPod(1.0)]);
    let _ = underived_element(&vec![Neither(1.0)]);
}
