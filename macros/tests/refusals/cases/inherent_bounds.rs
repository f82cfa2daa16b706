//! An inherent method whose bound only the host meets is not passed over for a trait's of the same name.

use falx::prelude::*;

#[derive(Clone, Copy, Default, DeviceType)]
struct Meters(u32);

#[derive(Clone, Copy, DeviceType)]
struct Boxed<T>(T);

#[device]
impl<T: Default> Boxed<T> {
    fn code(self) -> u32 {
        1
    }
}

#[device]
trait Coded {
    fn code(&self) -> u32;
}

#[device]
impl<T> Coded for Boxed<T> {
    fn code(&self) -> u32 {
        2
    }
}

#[device]
fn of_meters(length: Boxed<Meters>) -> u32 {
    length.code()
}

#[device]
fn reset<T: Default>(_: T) -> T {
    T::default()
}

/// A free function's is one error.
#[device]
fn none_of(length: Meters) -> Meters {
    reset(length)
}

fn main() {}
