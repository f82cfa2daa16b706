//! However a conversion without `#[device]` is written, it is one error.

use falx::prelude::*;

#[derive(DeviceType)]
struct Meters(f32);

impl From<f32> for Meters {
    fn from(value: f32) -> Self {
        Self(value)
    }
}

impl TryFrom<i32> for Meters {
    type Error = ();
    fn try_from(_: i32) -> Result<Self, ()> {
        Err(())
    }
}

#[device]
fn by_method(x: f32) -> Meters {
    x.into()
}

#[device]
fn by_type(x: f32) -> Meters {
    Meters::from(x)
}

#[device]
fn by_trait(x: f32) -> Meters {
    From::from(x)
}

#[device]
fn passed_on(x: Option<f32>) -> Option<Meters> {
    x.map(Into::into)
}

#[device]
fn fallibly(x: i32) -> Result<Meters, ()> {
    x.try_into()
}

fn main() {}
