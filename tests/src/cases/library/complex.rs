//! The functions of complex numbers, against `num-complex`.

use falx::Complex;
use falx::Feature::F64;
use falx::prelude::*;

use super::{are_close, exactly, reals};
use crate::{Case, case};

pub const CASES: &[Case] = &[
    case!(functions_of_complex_f32),
    case!(inverse_functions_of_complex_f32),
    case!(functions_of_complex_f64).needs(&[F64]),
    case!(gaussian_integers_compute),
];

/// Points of the plane, and then points on each axis, where the branch cuts are.
fn points() -> impl Iterator<Item = [f64; 4]> {
    let on_axes = reals(20).flat_map(|[a, b, c, d]| [[a, 0.0, c, d], [0.0, b, c, d]]);
    reals(100).chain(on_axes)
}

macro_rules! complex {
    ($case:ident: $ty:ident, $z:ident $w:ident $($rows:tt)*) => {
        rows! {
            $case([a, b, c, d] = points().map(|parts| parts.map(|part| part as $ty)) => [$ty; 4]) -> Complex<$ty>,
            exactly,
            (|a: &Complex<$ty>, b: &Complex<$ty>| are_close(&[a.re, a.im], &[b.re, b.im], 256.0 * $ty::EPSILON as f64));
            {
                let $z = Complex::new(a, b);
                let $w = Complex::new(c, d);
            }
            $($rows)*
        }
    };
}

complex! {
    functions_of_complex_f32: f32, z w
    z.sin(); z.cos(); (z / 2.0).tan(); z.sinh(); z.cosh(); (z / 2.0).tanh();
    z.exp2(); z.expf(2.5); z.log(3.0); z.log2(); z.log10(); z.cbrt();
    z.powf(w.re); z.powc(w); z.powu(5); z.powi((w.re * 3.0) as i32); z.finv(); z.fdiv(w);
    &z * &w + &z - 2.0 / &w + -&z * &w.re;
    [z, w, z].iter().product::<Complex<f32>>() + [z, w].iter().sum::<Complex<f32>>() + Complex::from(z.im);
    Complex::new(z.is_finite() as u8 as f32, (z.is_normal() as u8 + 2 * z.is_infinite() as u8) as f32);
}

complex! {
    inverse_functions_of_complex_f32: f32, z w
    z.asin(); z.acos(); z.atan(); z.asinh(); z.acosh(); z.atanh();
}

complex! {
    functions_of_complex_f64: f64, z w
    (z / 2.0).tanh(); z.log10(); z.powi(-3); z.asin(); 2.0 - &z;
}

rows! {
    gaussian_integers_compute(
        [a, b, c, d] = reals(50).map(|parts| parts.map(|part| (part * 20.0) as i32)) => [i32; 4]
    ) -> Complex<i32>, exactly, Complex::eq;
    {
        let z = Complex::new(a, b);
        let w = Complex::new(c / 4, d / 4 | 1);
    }
    z % w;
    z % 7;
    { let mut rest = z; rest %= &w; rest *= 3; rest };
    w.powu(4) / w;
    Complex::from(z.l1_norm());
}
