//! Logarithms and powers.

use std::f64::consts::{LOG2_E, SQRT_2};

use super::exponential::{exp_of_pair, is_tiny, short_ln2};
use super::float::two_to;
use super::pair::{self, Pair};
use crate::legalize::term::Term;

/// `2^exponent * (1 + excess)`, where the second factor is within √2 of one.
///
/// With `s = excess / (2 + excess)`, the logarithm of that factor is `2(s + s³/3 + s⁵/5 + …)`.
struct Reduced<'a> {
    exponent: Term<'a>,
    excess: Term<'a>,
}

impl<'a> Reduced<'a> {
    fn new(x: Term<'a>) -> Self {
        let (mantissa, exponent) = x.normalize();
        let high = mantissa.gt(SQRT_2);
        Self {
            exponent: exponent.unless(high, exponent + 1).cast(x.ty()),
            excess: mantissa.unless(high, mantissa * 0.5) - 1.0,
        }
    }

    /// `excess - ln(1 + excess)`. It is small, so its errors hardly reach the result.
    fn shortfall(&self) -> Term<'a> {
        let s = self.excess / (self.excess + 2.0);
        let square = s * s;
        let terms = s.format().pick(4, 10);
        s * (self.excess - square * square.polynomial((1..=terms).map(coefficient)))
    }

    /// The logarithm, plus a `correction` that is far smaller.
    fn ln(&self, correction: Term<'a>) -> Term<'a> {
        let (ln2_high, ln2_low) = short_ln2(self.excess.format());
        let small = self.shortfall() - (self.exponent * ln2_low + correction);
        self.exponent * ln2_high + (self.excess - small)
    }

    /// The logarithm, with enough extra bits to be multiplied by any exponent.
    fn precise_ln(&self) -> Pair<'a> {
        let x = self.excess;
        let s = Pair::quotient(x, Pair::sum(x, x.like(2.0)));
        let square = s * s;
        let z = square.rounded();
        let terms = x.format().pick(6, 13);
        let series = z * z.polynomial((2..=terms).map(coefficient));
        let factor = square * (Pair::constant(x, pair::TWO_THIRDS) + series) + x.like(2.0);
        Pair::constant(x, pair::LN_2) * self.exponent + s * factor
    }
}

fn coefficient(n: i32) -> f64 {
    2.0 / f64::from(2 * n + 1)
}

/// A logarithm's `result`, corrected where `x` is not positive and finite.
fn with_edges<'a>(result: Term<'a>, x: Term<'a>) -> Term<'a> {
    result.unless(!x.is_finite(), x).unless(x.is_sign_negative(), f64::NAN).unless(x.is_zero(), f64::NEG_INFINITY)
}

pub(super) fn ln(x: Term<'_>) -> Term<'_> {
    with_edges(Reduced::new(x).ln(x.like(0.0)), x)
}

pub(super) fn log2(x: Term<'_>) -> Term<'_> {
    let reduced = Reduced::new(x);
    with_edges(reduced.exponent + (reduced.excess - reduced.shortfall()) * LOG2_E, x)
}

/// Precise enough that a power of ten gives a whole number.
pub(super) fn log10(x: Term<'_>) -> Term<'_> {
    with_edges((Reduced::new(x).precise_ln() * Pair::constant(x, pair::LOG10_E)).rounded(), x)
}

pub(super) fn ln_1p(x: Term<'_>) -> Term<'_> {
    let Pair { high, low } = Pair::sum(x, x.like(1.0));
    let correction = (low / high).unless(x.gt(two_to(60)), 0.0);
    with_edges(Reduced::new(high).ln(correction), high).unless(x.is_nan() | is_tiny(x), x)
}

pub(super) fn pow<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    // Past this limit the result is zero or infinite for every base but one.
    let exponent = y.limit(two_to(x.format().precision + 12));
    let magnitude = exp_of_pair(Reduced::new(x).precise_ln() * exponent);

    let whole = exponent.round_even().eq(exponent);
    let half = exponent * 0.5;
    let odd = whole & !half.round_even().eq(half);
    let extreme = x.is_zero() | x.is_infinite();
    let zero_or_infinite = x.like(0.0).unless(x.is_zero().eq(y.is_sign_negative()), f64::INFINITY);
    magnitude
        .unless(extreme, zero_or_infinite)
        .negate_if(x.is_sign_negative() & odd)
        .unless(x.is_nan() | y.is_nan() | (x.is_sign_negative() & !whole & !extreme), f64::NAN)
        .unless(y.is_zero() | x.bits().eq(x.like(1.0).bits()), 1.0)
}
