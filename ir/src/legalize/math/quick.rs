//! Short forms of the common functions, for a `fast_math` kernel on a target that has a fused multiply-add and no
//! instructions of its own for them. They have no tables and no branches but cold ones, so they suit vectors.
//!
//! Subnormal arguments count as zero, as may results below twice the least normal number. Otherwise each is within a few units in the last place, but that the
//! error of `powf` grows with the logarithm of its result.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_E};

use super::exponential::{exp_m1, short_ln2, tanh};
use super::float::{inverse_factorial, two_to};
use super::moderate::{MODERATE, series, sin};
use crate::legalize::term::Term;
use crate::{BinaryOp, Builder, Expr, Kernel, MathOp, Scalar, Value};

/// Expands the exponentials, the logarithms, `powf`, `sin`, `cos`, `tan` and `tanh`. Rare arguments are left to the
/// original function, in a cold branch.
pub fn quick_math(kernel: &mut Kernel) {
    kernel.replace_exprs(|b, ty, expr| match expr {
        Expr::Math(op @ (MathOp::Sin | MathOp::Cos | MathOp::Tan), x) => {
            let [quick, is_rare] = b.formulas([x], |[x]| [circular(op, x), x.abs().gt(MODERATE)]);
            Some(unless_rare(b, quick, is_rare, expr))
        }
        Expr::Math(op, x) => function(op).map(|function| b.formula([x], |[x]| function(x))),
        Expr::Binary(BinaryOp::Pow, x, y) if ty == Scalar::F32 => {
            let [quick, is_rare] = b.formulas([x, y], |[x, y]| {
                let is_usual = x.ge(least_normal(x)) & x.is_finite() & y.is_finite();
                [exp2(y * log2(x)), !is_usual]
            });
            Some(unless_rare(b, quick, is_rare, expr))
        }
        _ => None,
    });
}

fn function(op: MathOp) -> Option<fn(Term<'_>) -> Term<'_>> {
    Some(match op {
        MathOp::Exp => exp,
        MathOp::Exp2 => exp2,
        MathOp::ExpM1 => exp_m1,
        MathOp::Tanh => tanh,
        MathOp::Ln => |x| with_edges(ln(x), x),
        MathOp::Log2 => |x| with_edges(log2(x), x),
        MathOp::Log10 => |x| with_edges(ln(x) * LOG10_E, x),
        _ => return None,
    })
}

fn unless_rare(b: &mut Builder, quick: Value, is_rare: Value, original: Expr) -> Value {
    let result = b.var_from("quick", quick);
    b.when_cold(is_rare, |b| {
        let thorough = b.emit(b.ty(quick), original);
        b.set(result, thorough);
    });
    b.get(result)
}

fn circular(op: MathOp, x: Term<'_>) -> Term<'_> {
    match op {
        MathOp::Sin => sin(x, 0),
        MathOp::Cos => sin(x, 1),
        _ => sin(x, 0) / sin(x, 1),
    }
}

fn least_normal(x: Term<'_>) -> f64 {
    two_to(1 - x.format().bias)
}

fn exp(x: Term<'_>) -> Term<'_> {
    let (ln2_high, ln2_low) = short_ln2(x.format());
    exponential(x, LOG2_E, |x, whole| whole.mul_add(x.like(-ln2_low), whole.mul_add(x.like(-ln2_high), x)))
}

fn exp2(x: Term<'_>) -> Term<'_> {
    exponential(x, 1.0, |x, whole| (x - whole) * LN_2)
}

/// Two to the power of `x * factor`. Given `x` and the whole part of that, `rest` gives the natural logarithm of what is
/// left.
fn exponential<'a>(x: Term<'a>, factor: f64, rest: impl FnOnce(Term<'a>, Term<'a>) -> Term<'a>) -> Term<'a> {
    let format = x.format();
    // At these ends, the power of two below is zero and infinity.
    let [least, most] = [1 - format.bias, format.bias + 2].map(|exponent| x.like(f64::from(exponent) / factor));
    let x = x.unless(x.lt(least), least);
    let x = x.unless(x.gt(most), most);
    // Adding this rounds to a whole number, and leaves in the lowest bits the exponent field of half its power.
    let rounder = x.like(1.5 * format.hidden_bit() as f64 + f64::from(format.bias - 1));
    let shifted = x.mul_add(x.like(factor), rounder);
    let terms = (0..=format.pick(7, 13)).map(|n| 2.0 * inverse_factorial(n));
    series(rest(x, shifted - rounder), terms) * (shifted.bits() << (format.precision - 1)).bitcast(format.float)
}

/// The exponent of a normal number, and the natural logarithm of the factor that is left, which is within √2 of one.
fn reduced(x: Term<'_>) -> (Term<'_>, Term<'_>) {
    let format = x.format();
    let above = x.bits() - x.like(FRAC_1_SQRT_2).bits();
    let exponent = (above.cast(format.word.signed()) >> (format.precision - 1)).cast(Scalar::I32);
    let excess = (x.bits() - (above & !(format.hidden_bit() - 1))).bitcast(format.float) - 1.0;
    let s = excess / (excess + 2.0);
    let terms = (0..=format.pick(4, 10)).map(|n| 2.0 / f64::from(2 * n + 1));
    (exponent.cast(format.float), s * series(s * s, terms))
}

fn ln(x: Term<'_>) -> Term<'_> {
    let (exponent, rest) = reduced(x);
    exponent.mul_add(x.like(LN_2), rest)
}

fn log2(x: Term<'_>) -> Term<'_> {
    let (exponent, rest) = reduced(x);
    rest.mul_add(x.like(LOG2_E), exponent)
}

/// A logarithm's `result`, corrected where `x` is not a normal number above zero.
fn with_edges<'a>(result: Term<'a>, x: Term<'a>) -> Term<'a> {
    let small = result.unless(x.lt(least_normal(x)), f64::NEG_INFINITY);
    small.unless(!x.lt(f64::INFINITY), x).unless(x.lt(0.0), f64::NAN)
}
