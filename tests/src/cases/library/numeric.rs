//! Generic code whose bounds are the traits of `num-traits`.

use falx::{DeviceType, Item, device, kernel};
use num_traits::float::FloatCore;
use num_traits::{
    AsPrimitive, Bounded, Float, FloatConst, FromPrimitive, NumAssign, NumAssignOps, NumCast, PrimInt, Signed, Zero,
};

use super::exactly;
use crate::{Case, case};

pub const CASES: &[Case] = &[case!(num_traits_serve_floats), case!(num_traits_serve_integers)];

#[device]
fn horner<T: Float>(x: T, coefficients: &[f32]) -> T {
    coefficients.iter().fold(T::zero(), |sum, &next| Float::mul_add(sum, x, T::from(next).unwrap()))
}

#[derive(DeviceType)]
struct Turn<T>(T);

#[device]
impl<T> Turn<T>
where
    T: Float + FloatConst + FromPrimitive,
{
    fn radians(&self) -> T {
        (self.0 * T::TAU()).max(-T::PI()).abs_sub(T::from_u8(1).unwrap()).floor()
    }
}

#[device]
fn kind<T: num_traits::Float>(x: T) -> i32 {
    x.classify() as i32 + 8 * (x == T::infinity()) as i32 + 16 * (x.abs() < T::epsilon()) as i32
}

#[device]
fn converted<T: NumCast, U: PrimInt + AsPrimitive<i32>>(value: T) -> i32 {
    num_traits::cast(value).map_or(-77, |value: U| (value ^ value >> 1).as_())
}

#[device]
fn signs<T: Signed + NumAssign + Bounded + PartialOrd + Copy>(mut x: T) -> i32 {
    let before = x.is_negative() as i32 + 2 * x.is_positive() as i32 + 4 * (x == T::max_value()) as i32;
    x = x.signum();
    x += T::one();
    before + 8 * Zero::is_zero(&x) as i32
}

#[device]
trait Real: Signed + NumCast + NumAssignOps + Copy {
    fn plus(mut self, value: impl NumCast) -> Self {
        self += NumCast::from(value).unwrap();
        self.abs()
    }
}

#[device]
impl<T: Signed + NumCast + NumAssignOps + Copy> Real for T {}

#[device]
fn limited<T: FloatCore>(x: T) -> T {
    fn least<U: FloatCore>() -> U {
        FloatCore::signum(U::neg_infinity())
    }
    x.min(T::one()).max(least()).round()
}

#[rustfmt::skip]
const FLOATS: [f32; 16] = [
    0.0, -0.0, -0.9, -1.0, 2.5, 127.9, 128.0, -128.9, -129.0, 255.5, 256.0, 2_147_483_648.0, -2_147_483_648.0, f32::MAX,
    f32::INFINITY, f32::NAN,
];

rows! {
    num_traits_serve_floats(x = FLOATS => f32) -> i32, exactly, i32::eq;
    {}
    horner(x, &[0.5, -2.0, 3.0]) as i32;
    Turn(x.min(300.0)).radians() as i32;
    kind(x);
    x.plus(3u8) as i32;
    limited(x) as i32;
    num_traits::Float::recip(x) as i32;
    signs(if x.is_nan() { 1.0 } else { x });
    converted::<f32, u8>(x);
    converted::<f32, i8>(x);
    converted::<f32, i32>(x);
    converted::<f32, u64>(x);
}

#[device]
fn mixed<T: PrimInt>(x: T, by: u32) -> i32 {
    let shifted = x.signed_shr(by) ^ x.unsigned_shr(by).rotate_left(3) ^ x.unsigned_shl(by).to_be();
    let sum = x.checked_add(&shifted).unwrap_or(T::min_value()).saturating_sub(T::one());
    sum.to_i32().unwrap_or(-1) ^ x.leading_zeros() as i32
}

exact_rows! {
    num_traits_serve_integers(seed, table, n)
    mixed(seed as i8, n as u32);
    mixed(seed as u16, n as u32);
    mixed(seed << 20, n as u32);
    signs(seed as i16);
    converted::<i32, u8>(seed);
    converted::<u32, i16>(seed as u32);
}
