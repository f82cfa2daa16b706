//! A `sum` or a `product` whose `impl` has no `#[device]` is one error.

use std::iter::{Product, Sum};

use falx::prelude::*;

#[derive(Clone, Copy, DeviceType)]
struct Meters(f32);

impl Sum for Meters {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        Self(items.map(|item| item.0).sum())
    }
}

impl Product for Meters {
    fn product<I: Iterator<Item = Self>>(items: I) -> Self {
        Self(items.map(|item| item.0).product())
    }
}

#[device]
fn by_method(lengths: [Meters; 2]) -> Meters {
    lengths.into_iter().sum()
}

#[device]
fn by_trait(lengths: [Meters; 2]) -> Meters {
    Iterator::product(lengths.into_iter())
}

fn main() {}
