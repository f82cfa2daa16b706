//! Each of these types is taken for something else, by its spelling.
#![allow(nonstandard_style)]

use falx::device;

struct Zero;

#[device]
impl Zero {
    fn zero() -> u32 {
        3
    }
}

#[device]
trait Key {}

#[device]
fn like_a_trait<K: Key>() -> u32 {
    Zero::zero()
}

struct q15;

#[device]
impl q15 {
    fn one() -> u32 {
        1 << 15
    }
}

#[device]
fn like_a_module() -> u32 {
    q15::one()
}

fn main() {}
