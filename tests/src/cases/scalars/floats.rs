//! The methods of `f32` and `f64`. The bounds here are the ones that the manual states.

use falx::Feature::F64;
use falx::prelude::*;

use super::edges;
use crate::compare::noise;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(methods_of_f32),
    case!(methods_of_f64).needs(&[F64]),
    case!(exponentials_of_f32),
    case!(exponentials_of_f64).needs(&[F64]),
    case!(trigonometry_of_f32),
    case!(trigonometry_of_f64).needs(&[F64]),
];

macro_rules! methods {
    ($case:ident, $values:ident, $tests:ident: $ty:ident, $edges:ident) => {
        table!($values(a, b, c: $ty) -> $ty {
            a.abs();
            a.floor();
            a.ceil();
            a.trunc();
            a.round();
            a.round_ties_even();
            a.fract();
            a.signum();
            a.copysign(b);
            // Of two zeros, either may be the result.
            if a == b { a } else { a.min(b) };
            if a == b { a } else { a.max(b) };
            if b <= c { a.clamp(b, c) } else { a };
            @[Unless(|rules| rules.exact_sqrt, 3.0)] a.sqrt();
            @[Unless(|rules| rules.exact_division, 3.0)] a.recip();
            a.rem_euclid(b);
            @[Unless(|rules| rules.exact_division, f64::INFINITY)] a.div_euclid(b);
            @[Unless(|rules| rules.exact_arithmetic, 1.0)] a.midpoint(b);
            a.to_degrees();
            a.to_radians();
            a.next_up();
            a.next_down();
            $ty::from_bits(a.to_bits() ^ 1);
            @[Units(2.0)] a.powi(3);
            @[Units(16.0)] (a % 100.0).powi(b as i32 % 8);
        });

        table!($tests(a, b, c: $ty) -> u64 {
            a.is_nan();
            a.is_infinite();
            a.is_finite();
            a.is_normal();
            a.is_subnormal();
            a.is_sign_negative();
            a.is_sign_positive();
            a.to_bits();
            a.total_cmp(&b) as i8;
            if let Some(order) = a.partial_cmp(&b) { order as i8 } else { 9 };
        });

        fn $case(on: &Target) -> Result {
            $tests(on, &edges::$edges())?;
            $values(on, &edges::$edges())
        }
    };
}
methods!(methods_of_f32, rounding_f32, classes_f32: f32, singles);
methods!(methods_of_f64, rounding_f64, classes_f64: f64, doubles);

/// Values spread evenly over each of several scales, and beside multiples of π/2, where reduction is hardest.
fn sweep() -> impl Iterator<Item = [f64; 3]> {
    let scales = [1e-9, 1e-3, 0.5, 1.0, 4.0, 30.0, 100.0, 720.0, 1e5, 1e12];
    let unit = |word: u64| word as i64 as f64 / i64::MAX as f64;
    let spread = noise(3).zip(noise(4)).enumerate().take(1500).map(move |(at, (a, b))| {
        [unit(a) * scales[at % 10] + f64::from(at % 7 == 0), unit(b) * scales[at / 10 % 7], 0.0]
    });
    spread.chain((1..100).map(|n| [f64::from(n * n * n) * std::f64::consts::FRAC_PI_2, f64::from(n - 50), 0.0]))
}

/// Each bound is OpenCL's, and one more for the host's own error.
macro_rules! functions {
    ($ty:ident, $edges:ident: $exponentials:ident, $first:ident; $trigonometry:ident, $second:ident) => {
        table!($first(a, b, c: $ty) -> $ty {
            @[Units(4.0)] a.exp();
            @[Units(4.0)] a.exp2();
            @[Units(4.0)] a.exp_m1();
            @[Units(4.0)] a.ln();
            @[Units(3.0)] a.ln_1p();
            @[Units(4.0)] a.log2();
            @[Units(4.0)] a.log10();
            @[Units(12.0)] a.log(b);
            @[Units(17.0)] a.powf(b);
            @[Units(4.0)] a.cbrt();
            @[Units(5.0)] a.hypot(b);
            @[Units(5.0)] a.sinh();
            @[Units(5.0)] a.cosh();
            @[Units(6.0)] a.tanh();
        });

        table!($second(a, b, c: $ty) -> $ty {
            @[Units(5.0)] a.sin();
            @[Units(5.0)] a.cos();
            @[Units(6.0)] a.tan();
            @[Units(5.0)] a.asin();
            @[Units(5.0)] a.acos();
            @[Units(6.0)] a.atan();
            @[Units(7.0)] a.atan2(b);
            @[Units(8.0)] a.asinh() => libm::asinh(a.into());
            @[Units(8.0)] a.acosh() => if a < 1.0 { f64::NAN } else { libm::acosh(a.into()) };
            @[Units(8.0)] a.atanh() => libm::atanh(a.into());
        });

        fn $exponentials(on: &Target) -> Result {
            $first(on, &edges::$edges().into_iter().chain(sweep().map(|x| x.map(|x| x as $ty))).collect::<Vec<_>>())
        }

        fn $trigonometry(on: &Target) -> Result {
            $second(on, &edges::$edges().into_iter().chain(sweep().map(|x| x.map(|x| x as $ty))).collect::<Vec<_>>())
        }
    };
}
functions!(f32, singles: exponentials_of_f32, exponentials_f32; trigonometry_of_f32, trigonometry_f32);
functions!(f64, doubles: exponentials_of_f64, exponentials_f64; trigonometry_of_f64, trigonometry_f64);
