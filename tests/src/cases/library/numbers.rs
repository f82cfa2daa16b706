//! The further methods of numbers, integers of 128 bits, `Wrapping` and `Saturating`, and generic conversions.

use std::num::{FpCategory, Saturating, Wrapping};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Rem, RemAssign, Sub, SubAssign};

use bytemuck::{Pod, Zeroable};
use falx::Feature::F64;
use falx::prelude::*;
use falx::{bf16, cast, f16};

use super::exactly;
use crate::compare::noise;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(further_methods_of_u8),
    case!(further_methods_of_i32),
    case!(further_methods_of_u64),
    case!(further_methods_of_u128),
    case!(further_methods_of_i128),
    case!(wide_integers_have_the_common_methods),
    case!(wrappers_of_i16_never_overflow),
    case!(bytes_are_read_as_ascii),
    case!(floats_have_their_further_methods),
    case!(generic_code_converts_with_no_f64),
    case!(generic_code_converts_f64).needs(&[F64]),
];

/// Each pair of some edge values of an integer of this width, and then noise.
fn operands(bits: u32) -> impl Iterator<Item = [u128; 3]> {
    let top = 1u128 << (bits - 1);
    let edges = [0, 1, 2, 10, bits.into(), 1 << (bits / 2), top - 1, top, top + 1, !1, !0];
    let pairs = (0..121).map(move |at| [edges[at / 11], edges[at % 11], edges[at % 7 + 4]]);
    let mut any = noise(5).zip(noise(6)).map(|(low, high)| (u128::from(high) << 64 | u128::from(low)) >> (low % 128));
    pairs.chain((0..60).map(move |_| [(); 3].map(|()| any.next().unwrap_or(0))))
}

#[device]
fn bits<T: Number>(value: T) -> u128 {
    cast(value)
}

#[device]
fn flagged<T: Integer>((value, flag): (T, bool)) -> T {
    if flag { !value.rotate_left(3) } else { value }
}

macro_rules! further {
    ($case:ident: $ty:ident, $a:ident $b:ident $c:ident $divisor:ident $($more:tt)*) => {
        rows! {
            $case([a, b, c] = operands($ty::BITS) => [u128; 3]) -> u128, bits, u128::eq;
            {
                let [$a, $b, $c] = [a as $ty, b as $ty, c as $ty];
                let $divisor = if $b == 0 { 3 } else { $b };
            }
            ($a / 4).strict_add($b / 4).strict_sub($b / 8).strict_mul(2).strict_div(3).strict_rem(100);
            ($a % 5).strict_pow(3).strict_shl(1).strict_shr(2).strict_div_euclid(3).strict_rem_euclid(7);
            $a.unbounded_shl($b as u32) ^ $c.unbounded_shr($b as u32);
            flagged($a.overflowing_shl($b as u32)) ^ flagged($c.overflowing_shr($b as u32));
            flagged($a.overflowing_div($divisor)).wrapping_sub(flagged($a.overflowing_rem($divisor)));
            flagged($a.overflowing_div_euclid($divisor)).wrapping_sub(flagged($a.overflowing_rem_euclid($divisor)));
            $a.saturating_div($divisor);
            $a.checked_ilog($b).unwrap_or(999) * 1000 + $a.checked_ilog10().unwrap_or(999);
            $a.to_be() ^ $ty::from_le($b) ^ $ty::from_ne_bytes($c.to_ne_bytes());
            $($more)*
        }
    };
}

macro_rules! unsigned {
    ($case:ident: $ty:ident) => {
        further! {
            $case: $ty, a b c divisor
            a.checked_next_multiple_of(b).unwrap_or(c);
            a.checked_signed_diff(b).unwrap_or(7);
            flagged(a.carrying_add(b, c & 1 == 1)) ^ flagged(a.borrowing_sub(b, c & 1 == 1)).rotate_left(1);
            { let (low, high) = a.carrying_mul_add(b, c, a); low ^ high.rotate_left(1) };
            flagged(a.overflowing_add_signed(b.cast_signed())) ^ a.saturating_add_signed(b.cast_signed());
            flagged(a.overflowing_sub_signed(b.cast_signed())) ^ a.saturating_sub_signed(b.cast_signed());
            a.checked_sub_signed(b.cast_signed()).unwrap_or(c);
        }
    };
}
unsigned!(further_methods_of_u8: u8);
unsigned!(further_methods_of_u64: u64);
unsigned!(further_methods_of_u128: u128);

macro_rules! signed {
    ($case:ident: $ty:ident) => {
        further! {
            $case: $ty, a b c divisor
            flagged(a.overflowing_abs()) ^ (b | 1).strict_abs().strict_neg();
            a.checked_isqrt().unwrap_or(c);
            flagged(a.overflowing_add_unsigned(b.cast_unsigned())) ^ a.saturating_add_unsigned(b.cast_unsigned());
            flagged(a.overflowing_sub_unsigned(b.cast_unsigned())) ^ a.saturating_sub_unsigned(b.cast_unsigned());
            a.checked_add_unsigned(b.cast_unsigned()).unwrap_or(c);
            flagged(a.overflowing_mul(b)) ^ a.saturating_mul(c);
            a.midpoint(b) ^ a.signum();
        }
    };
}
signed!(further_methods_of_i32: i32);
signed!(further_methods_of_i128: i128);

rows! {
    wide_integers_have_the_common_methods([a, b, c] = operands(128) => [u128; 3]) -> u128, bits, u128::eq;
    {}
    a.count_ones() + 200 * a.leading_zeros() + 40_000 * a.trailing_ones();
    a.reverse_bits() ^ b.swap_bytes() ^ c.rotate_left(b as u32);
    flagged(a.overflowing_mul(b)) ^ a.saturating_add(c) ^ a.checked_sub(b).unwrap_or(c);
    a.wrapping_pow(b as u32 % 9) ^ a.abs_diff(b);
    a.isqrt() ^ a.checked_next_power_of_two().unwrap_or(c);
    u128::from_be_bytes(a.to_le_bytes());
    u64::try_from(a).unwrap_or(7) ^ i128::try_from(a).map_or(1, |signed| signed as u64);
    { let mut sum = 0u128; for at in a..a.saturating_add(b % 4) { sum = sum.wrapping_add(at); } sum };
    { let mut sum = 0i128; for at in (a as i128).saturating_sub(2)..=a as i128 { sum ^= at; } sum };
    (a..b).rev().step_by(3).take(3).map(|at| at >> 2).sum::<u128>();
    (a..=b).nth(c as usize % 9).unwrap_or(c);
}

rows! {
    wrappers_of_i16_never_overflow([a, b, c] = operands(16) => [u128; 3]) -> i16, exactly, i16::eq;
    {
        let [a, b, c] = [a as i16, b as i16, if c as i16 == 0 { -1 } else { c as i16 }];
        let [x, y, z] = [a, b, c].map(Wrapping);
        let [p, q, r] = [a, b, c].map(Saturating);
    }
    (x + y * z - &x * &x).0;
    (x / z ^ x % z).0;
    (-x & !y | x << b as usize ^ z >> a as usize).0;
    { let mut sum = x; sum += y; sum *= c; sum ^= &z; sum <<= 3; sum.reverse_bits().0 };
    ([x, y, z].iter().sum::<Wrapping<i16>>() - [x, y].into_iter().product::<Wrapping<i16>>()).0;
    (x < y) as i16 + 2 * (x == Wrapping::default()) as i16 + 4 * (p.max(q) == r) as i16;
    (Wrapping(a as u128) * Wrapping(u128::MAX - 4) >> 100).0 as i16;
    (p + q).0 ^ (p - r).0;
    (p * q).0 ^ (p / r).0;
    { let mut sum = -p; sum -= b; sum.abs().0 ^ q.pow(3).0 ^ r.count_ones() as i16 };
}

rows! {
    bytes_are_read_as_ascii(byte = 0..=255 => u8) -> u32, exactly, u32::eq;
    {}
    [
        byte.is_ascii(), byte.is_ascii_alphabetic(), byte.is_ascii_alphanumeric(), byte.is_ascii_control(),
        byte.is_ascii_digit(), byte.is_ascii_graphic(), byte.is_ascii_hexdigit(), byte.is_ascii_lowercase(),
        byte.is_ascii_punctuation(), byte.is_ascii_uppercase(), byte.is_ascii_whitespace(),
    ].iter().fold(0, |all, &is| all * 2 + is as u32);
    byte.to_ascii_uppercase() as u32 * 256 + byte.to_ascii_lowercase() as u32;
}

rows! {
    floats_have_their_further_methods(
        bits = [0, 1, 0x3FC0_0000, 0xC2F7_0000, 0x7F80_0000, 0x7FC0_0000] => u32
    ) -> u32, exactly, u32::eq;
    { let x = f32::from_bits(bits); }
    x.classify() as u32 + 8 * (x.classify() == FpCategory::Zero) as u32;
    u32::from_le_bytes(x.to_be_bytes()) ^ x.to_ne_bytes()[3] as u32;
    f32::from_be_bytes(bits.to_be_bytes()).to_bits() ^ f32::from_le_bytes([0, 0, 128, 63]).to_bits();
    // SAFETY: the finite operands are small.
    if x.is_finite() { unsafe { x.to_int_unchecked::<i32>() as u32 } } else { 0 };
}

/// A number of a user's, with 8 binary places. It says nothing of conversions.
#[device]
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Pod, Zeroable)]
#[repr(C)]
struct Fixed(i32);

macro_rules! fixed {
    ($($op:ident $method:ident $op_assign:ident $assign:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        #[device]
        impl $op for Fixed {
            type Output = Self;

            fn $method(self, Fixed($b): Self) -> Self {
                let $a = self.0;
                Fixed($result)
            }
        }

        #[device]
        impl $op_assign for Fixed {
            fn $assign(&mut self, right: Self) {
                *self = $op::$method(*self, right);
            }
        }
    )*};
}
fixed! {
    Add add AddAssign add_assign |a, b| a + b;
    Sub sub SubAssign sub_assign |a, b| a - b;
    Mul mul MulAssign mul_assign |a, b| a * b / 256;
    Div div DivAssign div_assign |a, b| a * 256 / b;
    Rem rem RemAssign rem_assign |a, b| a % b;
}

#[device]
impl std::iter::Sum for Fixed {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::ZERO, |a, b| a + b)
    }
}

#[device]
impl std::iter::Product for Fixed {
    fn product<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::ONE, |a, b| a * b)
    }
}

#[device]
impl Number for Fixed {
    const ZERO: Self = Fixed(0);
    const ONE: Self = Fixed(256);
}

fn generic_code_converts_with_no_f64(on: &Target) -> Result {
    #[device]
    fn conversions<F: Float>(x: F, count: usize) -> [F; 9] {
        [
            cast::<F>(count) * cast(0.25f64) + F::from_f64(1.5),
            cast(cast::<u8>(x * x * x * x)),
            cast(cast::<i128>(x)),
            cast(cast::<i8>(count * 100)),
            cast(cast::<bf16>(cast::<f16>(x))),
            cast(cast::<Fixed>(x).0),
            cast(cast::<Fixed>(count).0),
            cast(cast::<i32>(cast::<Fixed>(x))),
            cast(Fixed(-900)),
        ]
    }

    #[kernel]
    fn convert(_: Item<1>, x: f32, count: usize, out: &mut [[f32; 9]]) {
        out[0] = conversions(x, count);
    }
    let expected = [3.0, 255.0, -5.0, 88.0, -5.75, -1473.0, 1536.0, -5.0, -3.515_625];
    let mut out = [[0.0; 9]];
    convert(-5.755, 6, &mut out).range(1).on(&on.queue).run()?;
    assert_eq!([out[0], conversions(-5.755, 6)], [expected; 2]);
    Ok(())
}

fn generic_code_converts_f64(on: &Target) -> Result {
    #[kernel]
    fn convert<T: Number, U: Number>(item: Item<1>, from: &[T], to: &mut [U]) {
        let [i] = item.id();
        to[i] = cast(from[i]);
    }
    let mut wholes = [0i64; 3];
    convert(&[-2.9f64, 1e30, 9007199254740994.0], &mut wholes).range(3).on(&on.queue).run()?;
    assert_eq!(wholes, [-2, i64::MAX, 9007199254740994]);
    Ok(())
}
