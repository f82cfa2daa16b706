//! Functions of floats that stable Rust lacks. The host and every device run the same code.
//!
//! The manual's page on the library has the error bound of each.
//!
//! ```
//! # extern crate falx_lang as falx;
//! use falx::device;
//! use falx::math::erfc;
//!
//! #[device]
//! fn normal_cdf(x: f32) -> f32 {
//!     0.5 * erfc(-x * std::f32::consts::FRAC_1_SQRT_2)
//! }
//! assert!((normal_cdf(1.0) - 0.841_344_7).abs() < 1e-6);
//! ```

use falx_macros::device;

use super::casting::cast;
use super::float::Float;

// Each pair of tables interpolates a function at Chebyshev's nodes, for `f32` and for `f64`, with the highest power first.

/// `erf(x) / x - 1` in `x²`, for `x` up to 1.
#[rustfmt::skip]
const ERF: ([f32; 7], [f64; 13]) = (
    [7.875875e-5, -0.00080168643, 0.0051890872, -0.026854211, 0.11283594, -0.37612626, 0.12837917],
    [
        5.957176147748911e-11, -1.1372848856791674e-9, 1.4659775274047436e-8, -1.6350312701054695e-7,
        1.6461000484121368e-6, -1.4925595266831182e-5, 0.0001205533111164271, -0.000854832698083379,
        0.0052239776248180145, -0.026866170645076792, 0.11283791670954879, -0.3761263890318375, 0.1283791670955126,
    ],
);

/// `(1 + 2x) exp(x²) erfc(x) - 1` in `(x - 3) / (x + 3)`, for `x` from 0.5 to 28.
#[rustfmt::skip]
const ERFC: ([f32; 10], [f64; 22]) = (
    [
        -0.00065725716, 0.0017617506, 0.0024902255, -0.023715831, 0.06831055, -0.11928327, 0.12964568, -0.04756171,
        -0.13562115, 0.25300804,
    ],
    [
        -1.541055292474667e-8, 2.292393009921899e-8, 1.1177528463195771e-7, -1.2169240627639653e-7,
        -6.299129103282541e-7, 3.4482536968247793e-7, 3.481686983452046e-6, -7.270603109882931e-7,
        -2.0104454851557477e-5, 4.9484535339192485e-6, 0.00012510037313823361, -0.0001051596522473519,
        -0.0007798324398793133, 0.0018886903466049378, 0.002529391832675186, -0.023770514918036445,
        0.06830802734307077, -0.11927366341532432, 0.1296451587027835, -0.04756229435345058, -0.13562110612458134,
        0.25300805826972966,
    ],
);

/// The `d` for which `1 / Γ(1 + r)` is `1 + r (0.5 + d)`, in `r` from -0.5 to 0.5.
#[rustfmt::skip]
const GAMMA: ([f32; 9], [f64; 16]) = (
    [
        -0.00022632815, -0.0010934167, 0.0072210077, -0.009635408, -0.042197876, 0.16653955, -0.042002633,
        -0.65587807, 0.077215664,
    ],
    [
        5.1041498417163275e-9, 4.939580133523849e-9, -2.056750434568255e-7, 1.1335045480626792e-6,
        -1.250484796492716e-6, -2.01349556850396e-5, 0.0001280502813722699, -0.00021524166229467653,
        -0.0011651675917944975, 0.007218943245911072, -0.00962197152787899, -0.04219773455552084, 0.1665386113822915,
        -0.042002635034095515, -0.6558780715202539, 0.07721566490153287,
    ],
);

/// Stirling's series for `ln Γ(x)`, times `x`, in `1 / x²`. These terms are enough from 10 on.
const STIRLING: ([f32; 2], [f64; 7]) = (
    [-1.0 / 360.0, 1.0 / 12.0],
    [1.0 / 156.0, -691.0 / 360360.0, 1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0],
);

#[device]
#[allow(clippy::needless_range_loop, reason = "only a counted loop is unrolled on every device")]
fn horner<T: Float, C: Float, const N: usize>(x: T, coefficients: [C; N]) -> T {
    let mut sum: T = cast(coefficients[0]);
    #[unroll]
    for at in 1..N {
        sum = sum * x + cast(coefficients[at]);
    }
    sum
}

/// The polynomial that suits `T`.
#[device]
fn polynomial<T: Float, const S: usize, const D: usize>(x: T, (single, double): ([f32; S], [f64; D])) -> T {
    if size_of::<T>() == 4 { horner(x, single) } else { horner(x, double) }
}

/// `1 / x.sqrt()`.
#[device]
pub fn rsqrt<T: Float>(x: T) -> T {
    if T::ACCUMULATES_IN_F32 {
        return T::from_f32(rsqrt(T::widen_to_accumulator(x)));
    }
    x.sqrt().recip()
}

/// The error function.
#[device]
pub fn erf<T: Float>(x: T) -> T {
    if T::ACCUMULATES_IN_F32 {
        return T::from_f32(erf(T::widen_to_accumulator(x)));
    }
    if x.abs() < T::ONE { erf_near_zero(x) } else { (T::ONE - erfc_of_tail(x.abs())).copysign(x) }
}

/// `1 - erf(x)`, which keeps its precision where that is small.
#[device]
pub fn erfc<T: Float>(x: T) -> T {
    if T::ACCUMULATES_IN_F32 {
        return T::from_f32(erfc(T::widen_to_accumulator(x)));
    }
    if x.abs() < T::from_f32(0.5) {
        return T::ONE - erf_near_zero(x);
    }
    let tail = erfc_of_tail(x.abs());
    if x < T::ZERO { T::from_f32(2.0) - tail } else { tail }
}

#[device]
fn erf_near_zero<T: Float>(x: T) -> T {
    let excess = polynomial(x * x, ERF);
    // The sum is more exact, but a device may flush its second term to zero.
    if x.abs() < T::EPSILON { x * (T::ONE + excess) } else { x + x * excess }
}

#[device]
fn erfc_of_tail<T: Float>(x: T) -> T {
    // The result is zero from here on.
    let x = if x > T::from_f32(28.0) { T::from_f32(28.0) } else { x };
    let three = T::from_f32(3.0);
    let scaled = (T::ONE + polynomial((x - three) / (x + three), ERFC)) / (T::ONE + (x + x));
    // `exp` would magnify the rounding of `x²`, and the square of these few leading bits has none.
    let leading = (x * T::from_f32(256.0)).trunc() * T::from_f32(1.0 / 256.0);
    scaled * ((leading - x) * (leading + x)).exp() * (-leading * leading).exp()
}

/// The gamma function, which is `(x - 1)!` at a positive integer, and NaN at a negative one.
///
/// It takes a multiplication for each unit of `x`, up to 200.
#[device]
pub fn gamma<T: Float>(x: T) -> T {
    if T::ACCUMULATES_IN_F32 {
        return T::from_f32(gamma(T::widen_to_accumulator(x)));
    }
    let whole = x.round_ties_even();
    let offset = if x == whole { T::ZERO } else { x - whole };
    let near_one = (T::ONE + offset * (T::from_f32(0.5) + polynomial(offset, GAMMA))).recip();
    // Further out the product is infinite anyway.
    let steps: u32 = cast(whole.abs().min(T::from_f32(200.0)));
    if whole >= T::ONE {
        return (1..steps).fold(near_one, |product, step| product * (offset + cast(step)));
    }
    if whole == T::ZERO {
        return near_one / x;
    }
    // The scale keeps the divisor finite for as long as the result is not zero.
    let scale = if steps > 20 { T::EPSILON.powi(3) } else { T::ONE };
    let divisor = (1..=steps).fold(offset * scale, |product, step| product * (cast::<T>(step) - offset));
    let is_odd = (whole * T::from_f32(0.5)).fract() != T::ZERO;
    if offset == T::ZERO { T::NAN } else { near_one / if is_odd { -divisor } else { divisor } * scale }
}

/// The logarithm of the absolute value of [`gamma`], which stays finite long after that does not.
#[device]
pub fn ln_gamma<T: Float>(x: T) -> T {
    if T::ACCUMULATES_IN_F32 {
        return T::from_f32(ln_gamma(T::widen_to_accumulator(x)));
    }
    let half = T::from_f32(0.5);
    let whole = x.round_ties_even();
    let offset = x - whole;
    if x.is_infinite() || x <= T::ZERO && offset == T::ZERO {
        T::INFINITY
    } else if x >= T::from_f32(10.0) {
        stirling(x)
    } else if x < T::from_f32(-25.0) {
        (T::PI / (x * (T::PI * offset).sin()).abs()).ln() - stirling(-x)
    } else if whole >= T::ZERO && whole <= T::from_f32(2.0) {
        // The result is zero at 1 and at 2, where the logarithm of `gamma` would have no digits left.
        let d = polynomial(offset, GAMMA);
        let excess = offset * (half + d);
        if whole > T::ONE {
            return (offset * (half - d) / (T::ONE + excess)).ln_1p();
        }
        (if whole == T::ZERO { -x.abs().ln() } else { T::ZERO }) - excess.ln_1p()
    } else {
        gamma(x).abs().ln()
    }
}

#[device]
fn stirling<T: Float>(x: T) -> T {
    /// `(ln(2π) - 1) / 2`.
    const OFFSET: f64 = 0.418_938_533_204_672_7;
    let inverse = x.recip();
    let small = cast::<T>(OFFSET) + inverse * polynomial(inverse * inverse, STIRLING);
    (x - T::from_f32(0.5)) * (x.ln() - T::ONE) + small
}
