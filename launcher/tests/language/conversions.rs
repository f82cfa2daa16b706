//! A type's conversions to itself, which `std` has for every type, and what `?` passes on.

use std::ops::ControlFlow;

use falx::prelude::*;

#[derive(Clone, Copy, DeviceType)]
struct Meters(i32);

#[device]
impl From<i32> for Meters {
    fn from(value: i32) -> Self {
        Self(value * 2)
    }
}

#[device]
fn by_type<T: Copy>(value: T) -> [i32; 3]
where
    Meters: From<T>,
{
    [Meters::from(value).0, [value].map(Meters::from)[0].0, <Meters as From<T>>::from(value).0]
}

#[device]
fn by_trait<T: Into<Meters> + Copy>(value: T) -> [i32; 2] {
    [[value].map(Into::into)[0].0, Into::into(value).0]
}

#[device]
fn fallibly(value: impl TryInto<Meters>) -> i32 {
    value.try_into().map_or(-1, |meters| meters.0)
}

#[device]
fn below(limit: i32, value: i32) -> ControlFlow<i32, i32> {
    if value < limit { ControlFlow::Continue(value) } else { ControlFlow::Break(value - limit) }
}

#[device]
fn both_below(limit: i32, a: i32, b: i32) -> ControlFlow<i32, (i32, i32)> {
    ControlFlow::Continue((below(limit, a)?, below(limit, b)?))
}

agree! {
    fn a_path_converts_a_type_to_itself(seed, _) -> [[i32; 3]; 2] {
        [by_type(Meters(seed)), by_type(seed)]
    }

    fn a_traits_path_converts_a_type_to_itself(seed, _) -> [[i32; 2]; 2] {
        [by_trait(Meters(seed)), by_trait(seed)]
    }

    fn a_type_is_tried_as_itself(seed, _) -> i32 {
        fallibly(Meters(seed))
    }

    fn a_break_is_passed_on(seed, table) -> i32 {
        match both_below(seed, table[0], table[3]) {
            ControlFlow::Continue((a, b)) => a * b,
            ControlFlow::Break(excess) => -excess,
        }
    }
}

#[cfg(feature = "num-complex")]
agree! {
    fn a_complex_number_converts_to_itself(seed, _) -> [f32; 2] {
        fn sum(value: impl Into<falx::Complex<f32>>) -> f32 {
            let value = value.into();
            value.re + value.im
        }
        [sum(falx::Complex::new(seed as f32, 2.0)), sum(seed as f32)]
    }
}

/// The host has other functions by the names of `std`'s.
#[derive(DeviceType)]
struct Hiding(u32);

impl Hiding {
    fn from(other: Self) -> Self {
        Self(other.0 + 1)
    }

    fn try_from(_: Self) -> Result<Self, std::convert::Infallible> {
        Ok(Self(0))
    }

    fn try_into(self) -> Result<Self, std::convert::Infallible> {
        Ok(Self(self.0 + 1))
    }
}

refused! {
    an_inherent_from_is_not_passed_over: |n| Hiding::from(Hiding(n)).0 => "add `#[device]`";
    an_inherent_from_is_not_passed_over_as_a_value: |n| [Hiding(n)].map(Hiding::from)[0].0 => "add `#[device]`";
    an_inherent_try_from_is_not_passed_over: |n| Hiding::try_from(Hiding(n)).unwrap().0 => "add `#[device]`";
    an_inherent_try_into_is_not_passed_over: |n| {
        let same: Result<Hiding, _> = Hiding(n).try_into();
        same.unwrap().0
    } => "add `#[device]`";
}

#[device]
fn converted<T>(value: impl Into<T>) -> T {
    value.into()
}

#[device]
fn unchanged<T: Into<T>>(value: T) -> T {
    converted::<T>(value)
}

agree! {
    fn a_bound_lets_a_type_parameter_convert_to_itself(seed, _) -> [i32; 2] {
        [unchanged(seed), unchanged(Meters(seed)).0]
    }
}
