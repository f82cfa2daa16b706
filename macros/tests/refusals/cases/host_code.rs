use falx::prelude::*;

fn on_host(x: f32) -> f32 {
    x
}

#[derive(Clone, Copy, DeviceType)]
struct Meters(f32);

impl Meters {
    fn double(self) -> Self {
        Self(self.0 * 2.0)
    }
}

impl std::ops::Neg for Meters {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

#[device]
fn function(x: f32) -> f32 {
    on_host(x)
}

#[device]
fn method(x: Meters) -> Meters {
    x.double()
}

#[device]
fn operator(x: Meters) -> Meters {
    -x
}

struct Underived(u32);

#[device]
fn make() -> u32 {
    Underived(1).0
}

#[device]
trait Area {
    fn area(&self) -> f32 {
        0.0
    }
}

impl Area for Meters {
    fn area(&self) -> f32 {
        1.0
    }
}

#[device]
fn passed_on(x: Option<f32>) -> Option<f32> {
    x.map(on_host)
}

#[device]
macro_rules! doubled {
    ($x:expr) => {
        $x.double()
    };
}

#[device]
fn method_in_a_macro(x: Meters) -> Meters {
    doubled!(x)
}

#[derive(Clone, DeviceType)]
struct Token(u32);

#[device]
fn cloned(token: &Token) -> Token {
    token.clone()
}

fn main() {}
