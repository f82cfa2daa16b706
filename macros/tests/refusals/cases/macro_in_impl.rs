//! A macro among the items of an `impl` is one error, although the device versions are then missing.

use falx::prelude::*;

#[device]
trait Digits<T> {
    fn low(self) -> u32;
    fn high(self) -> u32;
}

macro_rules! high {
    () => {
        fn high(self) -> u32 {
            self / 10
        }
    };
}

#[device]
impl<T> Digits<T> for u32 {
    fn low(self) -> u32 {
        self % 10
    }

    high!();
}

#[device]
fn sum(x: u32) -> u32 {
    Digits::<u8>::low(x) + Digits::<u8>::high(x)
}

fn main() {}
