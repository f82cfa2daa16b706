//! A field that no device can have is one error.

use falx::prelude::*;

trait Shape {}

#[derive(DeviceType)]
struct Scene<'a> {
    shape: &'a dyn Shape,
    count: u32,
}

#[device]
fn count(scene: &Scene<'_>) -> u32 {
    Scene { count: 1, ..*scene }.count
}

fn main() {}
