//! Generic code whose bounds are the traits of `num-traits`.

// The prelude has a `Float` too.
use falx::prelude::*;
use num_traits::float::FloatCore;
use num_traits::{
    AsPrimitive, Bounded, CheckedMul, CheckedShl, ConstOne, Float, FloatConst, FromPrimitive, Num, NumAssign,
    NumAssignOps, NumCast, PrimInt, SaturatingAdd, Signed, Unsigned, WrappingNeg, WrappingShl, WrappingSub, Zero, one,
};

use super::exactly;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] =
    &[case!(num_traits_serve_floats), case!(num_traits_serve_integers), case!(num_traits_bound_a_kernel)];

#[device]
fn horner<T: Float>(x: T, coefficients: &[f32]) -> T {
    coefficients.iter().fold(T::zero(), |sum, &next| sum.mul_add(x, T::from(next).unwrap()))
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

#[device]
trait Halved: Float {
    fn halved(self) -> Self {
        (self / (Self::one() + Self::one())).floor()
    }
}

#[device]
impl<T: Float> Halved for T {}

#[device]
fn rooted<T: num_traits::real::Real + 'static>(x: T) -> T
where
    f32: AsPrimitive<T>,
{
    [x, T::one()].into_iter().fold(0.5f32.as_(), num_traits::real::Real::max).floor()
}

#[device]
trait Space {
    type Scalar: Num + NumCast;

    fn first(self) -> Self::Scalar;
}

#[device]
impl Space for f32 {
    type Scalar = f32;

    fn first(self) -> f32 {
        self
    }
}

#[device]
fn negated<S: Space>(point: S) -> S::Scalar {
    S::Scalar::zero() - point.first()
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
    x.halved() as i32;
    rooted(x) as i32;
    negated(x) as i32;
    num_traits::clamp(num_traits::abs(x), 1.0, 200.0) as i32;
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

#[device]
fn wrapped<T>(x: T, by: u32) -> i32
where
    T: Unsigned
        + ConstOne
        + CheckedMul
        + CheckedShl
        + SaturatingAdd
        + WrappingNeg
        + WrappingShl
        + WrappingSub
        + AsPrimitive<i32>,
{
    let square = x.checked_mul(&x).and_then(|square| square.checked_shl(2 * by)).unwrap_or(T::ONE);
    AsPrimitive::as_(square.saturating_add(&x).wrapping_shl(by).wrapping_sub(&one()).wrapping_neg())
}

exact_rows! {
    num_traits_serve_integers(seed, table, n)
    mixed(seed as i8, n as u32);
    mixed(seed as u16, n as u32);
    mixed(seed << 20, n as u32);
    wrapped(seed as u8, n as u32);
    num_traits::pow(seed % 5, n);
    signs(seed as i16);
    converted::<i32, u8>(seed);
    converted::<u32, i16>(seed as u32);
}

fn num_traits_bound_a_kernel(on: &Target) -> Result {
    #[kernel]
    fn step<T: Float>(item: Item<1>, values: &mut [T]) {
        let [i] = item.id();
        values[i] = values[i].abs().max(T::one());
    }
    let mut values = on.queue.upload(&[-3.0f32, 0.5])?;
    step(&mut values).range(2).run()?;
    assert_eq!(values.to_vec()?, [3.0, 1.0]);
    Ok(())
}
