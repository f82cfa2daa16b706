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

#[derive(DeviceType)]
struct Year(u32);

macro_rules! century {
    () => {
        fn century(self) -> u32 {
            self.0 / 100
        }
    };
}

#[device]
impl Year {
    fn next(self) -> Self {
        Self(self.0 + 1)
    }

    century!();
}

#[device]
fn after(year: Year) -> Year {
    year.next()
}

fn main() {}
