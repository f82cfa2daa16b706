//! A refusal is the only error: what calls the function, or its neighbours, still compiles.

use falx::prelude::*;

#[device]
fn refused(len: usize) -> impl Iterator<Item = usize> {
    0..vec![0; len].len()
}

#[derive(Clone, Copy, DeviceType)]
struct Meters(f32);

#[device]
impl Meters {
    fn refused(self) -> f32 {
        *Box::new(self.0)
    }

    fn fine(self) -> f32 {
        self.0
    }
}

#[kernel]
fn caller(_: Item<1>, out: &mut [f32]) {
    out[refused(2).count()] = Meters(1.0).refused() + Meters(2.0).fine();
}

#[kernel]
fn refused_kernel(_: Item<1>, out: &mut [f32]) {
    out[0] = *Box::new(1.0);
}

fn main() {
    refused_kernel(&mut [0.0]).range(1).run().unwrap();
}
