//! Operators and casts.

use falx::Feature::F64;
use falx::prelude::*;

use super::edges;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(of_u8),
    case!(of_u16),
    case!(of_u32),
    case!(of_u64),
    case!(of_usize),
    case!(of_i8),
    case!(of_i16),
    case!(of_i32),
    case!(of_i64),
    case!(of_isize),
    case!(of_bool),
    case!(of_negative_numbers),
    case!(of_f32),
    case!(of_f64).needs(&[F64]),
    case!(between_f64_and_the_rest).needs(&[F64]),
];

macro_rules! integer {
    ($case:ident, $table:ident: $ty:ident) => {
        table!($table(a, b, c: $ty) -> u64 {
            a.wrapping_add(b);
            a.wrapping_sub(b);
            a.wrapping_mul(b);
            if b == 0 || a == $ty::MIN && b == !0 { c } else { a / b };
            if b == 0 || a == $ty::MIN && b == !0 { c } else { a % b };
            a / 7;
            a % 8;
            a / 4;
            a & b;
            a | b;
            a ^ b;
            !a;
            a.wrapping_shl(b as u32);
            a.wrapping_shr(b as u32);
            a << (b as u8 % 8);
            a >> (b as i64 & 7);
            a >> 1;
            // A result that is not cut back to its width, or an overflow taken as impossible, shows in these.
            a.wrapping_add(b) >> 1;
            a.wrapping_mul(b).wrapping_sub(c) / 3;
            a.wrapping_add(1) > a;
            (a << 3) < !b;
            { let mut x = a; x ^= b; x >>= 4; x += 9; x *= 3; x -= 9; x /= 5; x |= 1; x <<= 1; x &= !8; x %= 100; x };
            a == b;
            a != b;
            a < b;
            a <= b;
            a > b;
            a >= b;
            a as u8;
            a as u16;
            a as u32;
            a as usize;
            a as i8;
            a as i16;
            a as i32;
            a as i64;
            (a as f32).to_bits();
        });

        fn $case(on: &Target) -> Result {
            $table(on, &edges::integers($ty::BITS).iter().map(|bits| bits.map(|x| x as $ty)).collect::<Vec<_>>())
        }
    };
}
integer!(of_u8, operators_u8: u8);
integer!(of_u16, operators_u16: u16);
integer!(of_u32, operators_u32: u32);
integer!(of_u64, operators_u64: u64);
integer!(of_usize, operators_usize: usize);
integer!(of_i8, operators_i8: i8);
integer!(of_i16, operators_i16: i16);
integer!(of_i32, operators_i32: i32);
integer!(of_i64, operators_i64: i64);
integer!(of_isize, operators_isize: isize);

table!(negations(a, b, c: i64) -> u64 {
    a.wrapping_neg();
    (a as i32).wrapping_neg();
    (a as i16).wrapping_neg();
    (a as i8).wrapping_neg();
    (a as i32).wrapping_neg() < 0;
    a / -3;
    a % -3;
    a as i32 / -4;
    a as i32 % -4;
});

fn of_negative_numbers(on: &Target) -> Result {
    let operands = [8, 16, 32, 64].into_iter().flat_map(edges::integers);
    negations(on, &operands.map(|bits| bits.map(u64::cast_signed)).collect::<Vec<_>>())
}

table!(operators_bool(a, b, c: u8) -> u64 {
    (a > 0) & (b > 0);
    (a > 0) | (b > 0);
    (a > 0) ^ (b > 0);
    !(a > 0);
    (a > 0) == (b > 0);
    (a > 0) != (b > 0);
    (a > 0) < (b > 0);
    (a > 0) >= (b > 0);
    { let mut x = a > 0; x &= b > 0; x |= c > 0; x ^= true; x };
    (a > 0) as i8;
    (a > 0) as i64;
});

fn of_bool(on: &Target) -> Result {
    operators_bool(on, &(0..8).map(|n| [n & 1, n & 2, n & 4]).collect::<Vec<_>>())
}

macro_rules! float {
    ($case:ident, $arithmetic:ident, $casts:ident: $ty:ident, $edges:ident, $subnormal:ident) => {
        table!($arithmetic(a, b, c: $ty) -> $ty {
            a + b;
            a - b;
            a * b;
            @[Unless(|rules| rules.exact_division, 3.0)] a / b;
            @[Unless(|rules| rules.exact_division, 3.0)] a / 3.0;
            a % b;
            -a;
            // None of these is what algebra makes of it.
            a + 0.0;
            a * 0.0;
            a - a;
            @[OrNext(|rules| rules.exact_arithmetic)] a * b + c;
            @[OrPrevious(|rules| rules.fused_mul_add)] a.mul_add(b, c);
            @[Unless(|rules| rules.exact_arithmetic, f64::INFINITY)] (a + b) - a;
            if a < b { a } else { b };
        });

        table!($casts(a, b, c: $ty) -> u64 {
            a == b;
            a != b;
            a < b;
            a <= b;
            a > b;
            a >= b;
            !(a < b);
            a != a;
            a as u8;
            a as u16;
            a as u32;
            a as u64;
            a as usize;
            a as i8;
            a as i16;
            a as i32;
            a as i64;
            a as isize;
        });

        fn $case(on: &Target) -> Result {
            $casts(on, &edges::$edges())?;
            // A device that flushes subnormal numbers also does so between a product and a sum.
            let (mut operands, keeps) = (edges::$edges(), on.info().accuracy.$subnormal);
            operands.retain(|[a, b, _]| keeps || !(a * b).is_subnormal());
            $arithmetic(on, &operands)
        }
    };
}
float!(of_f32, arithmetic_f32, casts_f32: f32, singles, subnormal_f32);
float!(of_f64, arithmetic_f64, casts_f64: f64, doubles, subnormal_f64);

table!(to_f64(a, b, c: u64) -> f64 {
    a as u8;
    a as u16;
    a as u32;
    a;
    a as i8;
    a as i16;
    a as i32;
    a as i64;
});

table!(narrowed(a, b, c: f64) -> f32 { a; });
table!(widened(a, b, c: f32) -> f64 { a; });

fn between_f64_and_the_rest(on: &Target) -> Result {
    to_f64(on, &edges::integers(64))?;
    narrowed(on, &edges::doubles())?;
    widened(on, &edges::singles())
}
