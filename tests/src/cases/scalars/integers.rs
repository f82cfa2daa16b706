//! The methods of the integer types.

use falx::prelude::*;

use super::edges;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(methods_of_u8),
    case!(methods_of_u16),
    case!(methods_of_u32),
    case!(methods_of_u64),
    case!(methods_of_usize),
    case!(methods_of_i8),
    case!(methods_of_i16),
    case!(methods_of_i32),
    case!(methods_of_i64),
    case!(methods_of_isize),
];

/// Both parts of an `overflowing_` method's result, in one word.
#[device]
fn flagged(value: u64, flag: bool) -> u64 {
    if flag { value.rotate_left(7) ^ 0x5A5A_5A5A_5A5A } else { value }
}

macro_rules! methods {
    ($case:ident, $table:ident: $ty:ident, |$a:ident, $b:ident, $c:ident| { $($more:tt)* }) => {
        table!($table($a, $b, $c: $ty) -> u64 {
            $a.wrapping_add($b);
            $a.wrapping_sub($b);
            $a.wrapping_mul($b);
            $a.wrapping_neg();
            if $b == 0 { $c } else { $a.wrapping_div($b) };
            if $b == 0 { $c } else { $a.wrapping_rem($b) };
            $a.wrapping_shl($b as u32);
            $a.wrapping_shr($b as u32);
            $a.wrapping_pow($b as u32);
            $a.checked_add($b).unwrap_or($c);
            $a.checked_sub($b).unwrap_or($c);
            $a.checked_mul($b).unwrap_or($c);
            $a.checked_div($b).unwrap_or($c);
            $a.checked_rem($b).unwrap_or($c);
            $a.checked_neg().unwrap_or($c);
            $a.checked_shl($b as u32).unwrap_or($c);
            $a.checked_shr($b as u32).unwrap_or($c);
            $a.checked_pow($b as u32).unwrap_or($c);
            $a.checked_div_euclid($b).unwrap_or($c);
            $a.checked_rem_euclid($b).unwrap_or($c);
            $a.checked_ilog2().unwrap_or(99);
            $a.saturating_add($b);
            $a.saturating_sub($b);
            $a.saturating_mul($b);
            $a.saturating_pow($b as u32 % 128);
            { let (x, flag) = $a.overflowing_add($b); flagged(x as u64, flag) };
            { let (x, flag) = $a.overflowing_sub($b); flagged(x as u64, flag) };
            { let (x, flag) = $a.overflowing_mul($b); flagged(x as u64, flag) };
            { let (x, flag) = $a.overflowing_neg(); flagged(x as u64, flag) };
            $a.wrapping_pow($b as u32 % 9);
            ($a % 4).pow($b as u32 % 4);
            if $b == 0 || $a == $ty::MIN && $b == !0 { $c } else { $a.div_euclid($b) ^ $a.rem_euclid($b) };
            $a.count_ones();
            $a.count_zeros();
            $a.leading_zeros();
            $a.trailing_zeros();
            $a.leading_ones();
            $a.trailing_ones();
            $a.rotate_left($b as u32);
            $a.rotate_right($b as u32);
            $a.reverse_bits();
            $a.swap_bytes();
            $a.min($b);
            $a.max($b);
            $a.clamp($b.min($c), $b.max($c));
            $a.abs_diff($b);
            $a.midpoint($b);
            if $a > 0 { $a.ilog2() * 100 + $a.ilog10() } else { 0 };
            $a.max(0).isqrt();
            $a.to_le_bytes()[$b as usize % size_of::<$ty>()];
            $ty::from_be_bytes($a.to_le_bytes());
            $ty::from_le_bytes($a.to_be_bytes());
            $($more)*
        });

        fn $case(on: &Target) -> Result {
            $table(on, &edges::integers($ty::BITS).iter().map(|bits| bits.map(|x| x as $ty)).collect::<Vec<_>>())
        }
    };
}

macro_rules! unsigned {
    ($case:ident, $table:ident: $ty:ident) => {
        methods!($case, $table: $ty, |a, b, c| {
            if b == 0 { c } else { a.div_ceil(b) };
            a.is_multiple_of(b);
            if b == 0 { c } else { (a / 2).next_multiple_of(b) };
            a.is_power_of_two();
            (a / 2).next_power_of_two();
            a.checked_next_power_of_two().unwrap_or(c);
            a.cast_signed();
            a.wrapping_add_signed(b.cast_signed());
            a.checked_add_signed(b.cast_signed()).unwrap_or(c);
            a.saturating_add_signed(b.cast_signed());
        });
    };
}
unsigned!(methods_of_u8, methods_u8: u8);
unsigned!(methods_of_u16, methods_u16: u16);
unsigned!(methods_of_u32, methods_u32: u32);
unsigned!(methods_of_u64, methods_u64: u64);
unsigned!(methods_of_usize, methods_usize: usize);

macro_rules! signed {
    ($case:ident, $table:ident: $ty:ident) => {
        methods!($case, $table: $ty, |a, b, c| {
            (a | 1).abs();
            a.wrapping_abs() < 0;
            a.wrapping_abs();
            a.checked_abs().unwrap_or(c);
            a.saturating_abs();
            a.saturating_neg();
            a.unsigned_abs();
            a.signum();
            a.is_positive();
            a.is_negative();
            a.cast_unsigned();
        });
    };
}
signed!(methods_of_i8, methods_i8: i8);
signed!(methods_of_i16, methods_i16: i16);
signed!(methods_of_i32, methods_i32: i32);
signed!(methods_of_i64, methods_i64: i64);
signed!(methods_of_isize, methods_isize: isize);
