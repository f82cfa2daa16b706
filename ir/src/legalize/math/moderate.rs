//! A quick way to the sine and the cosine of a moderate angle, for a target with a fused multiply-add.
//!
//! Three fused steps take the quarter turns off, as Cody and Waite did. The result is within two units in the last place.

use std::f64::consts::FRAC_2_PI;

use super::exponential::is_tiny;
use super::float::{alternating, inverse_factorial};
use super::pair::HALF_PI;
use crate::analysis::Ranges;
use crate::legalize::term::Term;
use crate::{BinaryOp, Expr, FloatMode, Grid, Kernel, MathOp, Op, Scalar, Shape, UnaryOp, Value};

/// The digits of π/2 that follow those of [`HALF_PI`].
const HALF_PI_TAIL: f64 = -1.4973849048591698e-33;

/// Up to here, three parts of π/2 leave enough digits even of an angle that is nearly a multiple of it.
pub(super) const MODERATE: f64 = 100_000.0;

/// Leaves each sine and cosine only in a cold branch, for the angles that are not moderate, if there can be any.
///
/// Those of an `f32` in a `fast_math` kernel stay, since the device has quicker ones still.
pub fn moderate_angles(kernel: &mut Kernel) {
    if !kernel.contains(|op| matches!(op, Op::Let(_, Expr::Math(MathOp::Sin | MathOp::Cos, _)))) {
        return;
    }
    let is_fast = kernel.floats == FloatMode::Fast;
    let magnitudes = magnitudes(kernel);
    kernel.replace_exprs(|b, ty, expr| {
        let Expr::Math(op @ (MathOp::Sin | MathOp::Cos), x) = expr else { return None };
        if is_fast && ty == Scalar::F32 {
            return None;
        }
        let quick = b.formula([x], |[x]| if op == MathOp::Sin { sin(x, 0).unless(is_tiny(x), x) } else { sin(x, 1) });
        // Half of it leaves room for whatever has been rounded on the way.
        if magnitudes.get(x.index()).is_some_and(|&most| most <= MODERATE / 2.0) {
            return Some(quick);
        }
        let result = b.var_from("wave", quick);
        let magnitude = b.unary(UnaryOp::Abs, x);
        let is_large = b.formula([magnitude], |[magnitude]| magnitude.gt(MODERATE));
        b.when_cold(is_large, |b| {
            let thorough = b.math(op, x);
            b.set(result, thorough);
        });
        Some(b.get(result))
    });
}

/// For each float, a magnitude that it does not exceed but by rounding. Most are infinite, but not a twiddle's angle.
fn magnitudes(kernel: &Kernel) -> Vec<f64> {
    // Within this and its reciprocal, an `f32` neither overflows nor loses digits.
    const LARGE: f64 = 1e30;
    // A function that native code calls has no group, and no ids.
    let group = if let Grid::Groups(group) = kernel.grid { group } else { [1; 3] };
    let ranges = Ranges::of(kernel, &Shape::new(group));
    let definitions = kernel.definitions();
    let mut found = vec![f64::INFINITY; kernel.values.len()];
    kernel.walk(|inst| {
        let Op::Let(value, expr) = inst.op else { return };
        let of = |operand: Value| found[operand.index()];
        let most = match expr {
            _ if !kernel.ty(value).is_float() => return,
            Expr::Const(constant) => constant.as_float().abs(),
            Expr::Cast(x) if kernel.ty(x).is_int() => ranges.value(x).high.max(-ranges.value(x).low) as f64,
            Expr::Cast(x) | Expr::Unary(UnaryOp::Neg | UnaryOp::Abs, x) => of(x),
            Expr::Binary(BinaryOp::Add | BinaryOp::Sub, x, y) => of(x) + of(y),
            Expr::Binary(BinaryOp::Mul, x, y) => of(x) * of(y),
            Expr::Binary(BinaryOp::Div, x, y) if let Some(Expr::Const(divisor)) = definitions[y.index()] => {
                of(x) / divisor.as_float().abs()
            }
            Expr::Fma(x, y, z) => of(x) * of(y) + of(z),
            _ => return,
        };
        if (1.0 / LARGE..=LARGE).contains(&most) || most == 0.0 {
            found[value.index()] = most;
        }
    });
    found
}

/// The sine of `x` plus `extra` quarter turns.
pub(super) fn sin(x: Term<'_>, extra: i32) -> Term<'_> {
    let format = x.format();
    // Adding this rounds to a whole number, and leaves that in the lowest bits.
    let rounder = x.like(1.5 * format.hidden_bit() as f64);
    let shifted = x.mul_add(x.like(FRAC_2_PI), rounder);
    let whole = shifted - rounder;
    let quarters = shifted.bits().cast(Scalar::U32);

    let first = format.round(HALF_PI.0);
    let second = format.round(HALF_PI.0 - first + HALF_PI.1);
    let third = HALF_PI.0 - first - second + HALF_PI.1 + HALF_PI_TAIL;
    let rest = [first, second, third].into_iter().fold(x, |rest, part| whole.mul_add(x.like(-part), rest));

    let z = rest * rest;
    let terms = format.pick(4, 8);
    let odd = series(z, (1..=terms).map(|n| alternating(n) * inverse_factorial(2 * n + 1)));
    let even = series(z, (0..=terms).map(|n| alternating(n) * inverse_factorial(2 * n)));
    let mut waves = [(rest * z).mul_add(odd, rest), even];
    // Rather than add to `quarters` here, so that a sine and a cosine share the test.
    waves.rotate_left(extra as usize % 2);
    waves[0].unless((quarters & 1).ne(0), waves[1]).negate_if(((quarters + extra) & 2).ne(0))
}

/// The polynomial in `z` with these coefficients, the constant term first.
pub(super) fn series(z: Term<'_>, coefficients: impl DoubleEndedIterator<Item = f64>) -> Term<'_> {
    let terms = coefficients.rev().map(|coefficient| z.like(coefficient));
    terms.reduce(|sum, coefficient| sum.mul_add(z, coefficient)).expect("a series has terms")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, Builtin};

    #[test]
    fn only_an_angle_that_may_be_large_keeps_the_thorough_way() {
        for (turns, keeps) in [(0.125, false), (50.0, false), (500.0, true), (f64::INFINITY, true)] {
            let mut b = Builder::new("twiddle", Grid::Groups([256, 1, 1]));
            let id = b.builtin(Builtin::LocalId(0));
            let id = b.cast(Scalar::F32, id);
            let [scale, two] = [-2.0 * turns, 2.0].map(|number| b.float(Scalar::F32, number));
            let scaled = b.mul(id, scale);
            let angle = b.div(scaled, two);
            b.math(MathOp::Cos, angle);
            let mut kernel = b.finish();
            moderate_angles(&mut kernel);
            assert_eq!(kernel.contains(|op| matches!(op, Op::Let(_, Expr::Math(..)))), keeps, "{turns}");
        }
    }
}
