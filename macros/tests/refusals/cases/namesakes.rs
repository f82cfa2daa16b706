//! A user's trait or type has the name of a trait of `std`, which a device would call in its place.

use falx::prelude::*;

trait Into<T> {
    fn into(self) -> T;
}

impl Into<u64> for u32 {
    fn into(self) -> u64 {
        77
    }
}

#[device]
fn by_path(x: u32) -> u64 {
    Into::into(x)
}

#[device]
fn by_bound(x: impl Into<u64>) -> u64 {
    x.into()
}

#[kernel]
fn by_bound_of_a_kernel<T: Into<u64> + Copy + falx::Storable>(_: Item<1>, x: &[T], out: &mut [u64]) {
    out[0] = x[0].into();
}

#[derive(DeviceType)]
struct Holder<T>(T);

#[device]
impl<T: Into<u64>> Holder<T> {
    fn by_bound_of_an_impl(self) -> u64 {
        self.0.into()
    }
}

#[device]
trait Source {
    type Value: Into<u64>;
}

trait Default: std::default::Default {
    fn default() -> Self;
}

impl Default for u32 {
    fn default() -> Self {
        7
    }
}

#[device]
fn of_a_subtrait() -> u32 {
    <u32 as Default>::default()
}

struct Neg;

impl Neg {
    fn neg(x: i32) -> i32 {
        x
    }
}

#[device]
fn of_a_type(x: Option<i32>) -> Option<i32> {
    x.map(Neg::neg)
}

fn main() {}
