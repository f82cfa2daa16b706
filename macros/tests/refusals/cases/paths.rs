//! Each function has one path that device code cannot follow, or several with one cause.
#![allow(nonstandard_style)]

use falx::prelude::*;

trait Halve {
    fn halve(self) -> Self;
}

impl Halve for f32 {
    fn halve(self) -> Self {
        self / 2.0
    }
}

#[device]
fn by_trait(x: f32) -> f32 {
    Halve::halve(x)
}

#[device]
fn qualified(x: f32) -> f32 {
    <f32 as Halve>::halve(x)
}

#[derive(DeviceType)]
struct Bessel;

#[device]
impl Bessel {
    fn J0(x: f32) -> f32 {
        x
    }
}

#[device]
fn like_a_variant(x: f32) -> f32 {
    Bessel::J0(x)
}

enum Step {
    Stay,
    Up,
    Jump(u8),
    Turn { by: u8 },
}

#[device]
fn made(by: u8) -> [Step; 4] {
    [Step::Stay, Step::Up, Step::Jump(by), Step::Turn { by }]
}

enum Axis {
    X,
    Y,
}

#[device]
fn matched(axis: Axis) -> usize {
    match axis {
        Axis::X => 0,
        Axis::Y => 1,
    }
}

#[device]
fn by_bound<T: Halve>(x: T) -> T {
    Halve::halve(x)
}

#[device]
fn from_a_number(address: usize) -> u8 {
    unsafe { *(address as *const u8) }
}

fn main() {}
