//! In each of these, a guess from spelling would have the device do something else than the host.
#![allow(nonstandard_style)]

use falx::prelude::*;

const limit: u32 = 3;

#[device]
fn constant_like_a_binding(x: u32) -> u32 {
    match x {
        limit => 1,
        _ => 0,
    }
}

#[derive(DeviceType)]
struct Pair(u32, u32);

fn Swapped(a: u32, b: u32) -> Pair {
    Pair(b, a)
}

#[device]
fn function_like_a_struct() -> Pair {
    Swapped(1, 2)
}

#[device]
trait Area {
    fn area(&self) -> u32;
}

#[device]
impl Area for Pair {
    fn area(&self) -> u32 {
        self.0 * self.1
    }
}

impl Pair {
    fn area(&self) -> u32 {
        0
    }
}

#[device]
fn converted_error(x: Result<u32, u8>) -> Result<u32, Pair> {
    Ok(x? + 1)
}

mod narrow {
    type f64 = f32;

    #[falx::device]
    fn aliased(x: u32) -> f32 {
        x as f64
    }
}

impl From<u8> for Pair {
    fn from(x: u8) -> Self {
        Pair(x.into(), 0)
    }
}

#[device]
pub trait Sides {
    fn sides(&self) -> u32 {
        4
    }
}

#[device]
impl Sides for Pair {}

impl Pair {
    fn sides(&self) -> u32 {
        2
    }
}

fn main() {}
