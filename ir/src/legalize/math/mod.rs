//! Math functions in software.
//!
//! Shading languages have no `f64` functions, and bound the error of their `f32` ones loosely, or only near zero.
//! These are made of integer operations, `+`, `-`, `*`, `/` and `sqrt`, and are right over the whole domain, with
//! Rust's results for zeros, infinities and NaN. Every series is Taylor's.
//!
//! | function | largest error, in units in the last place |
//! |---|---|
//! | `%`, `mul_add` | 0 |
//! | `exp`, `exp2`, `ln`, `ln_1p`, `powf`, `cbrt`, `hypot`, `sin`, `cos` | 1 |
//! | `exp_m1`, `log2`, `log10`, `cosh`, `atan`, `atan2` | 2 |
//! | `tan`, `asin`, `acos`, `sinh`, `tanh` | 3 |
//!
//! That is against the host's results, with exact division and square root. Each ends in at most one of each, so a
//! device that lacks them adds its own error once.

mod circular;
mod exact;
mod exponential;
mod float;
mod logarithm;
mod moderate;
mod pair;
mod quick;
mod refinement;
mod roots;
#[cfg(test)]
mod tests;
mod wide;

pub use moderate::moderate_angles;
pub use quick::quick_math;
pub use refinement::refined_f64;

use super::term::Term;
use crate::{BinaryOp, Builder, Expr, FloatMode, Kernel, MathOp, Scalar, Value};

/// Expands each [`Expr::Math`], [`Expr::Fma`], `Pow`, `Atan2`, `Hypot` and float `Rem` that is `chosen`, given its type.
///
/// The expansions use casts from floats, 64-bit `LeadingZeros` and `Rem`, so run the passes for those afterwards.
/// They rest on each operation being rounded as written, so a kernel that gets one loses [`FloatMode::Fused`].
pub fn math(kernel: &mut Kernel, chosen: impl Fn(Scalar, &Expr) -> bool) {
    let mut expanded = false;
    kernel.replace_exprs(|b, ty, expr| {
        let value = if ty.is_float() && chosen(ty, &expr) { expansion(b, expr) } else { None };
        expanded |= value.is_some();
        value
    });
    if expanded && kernel.floats == FloatMode::Fused {
        kernel.floats = FloatMode::Exact;
    }
}

fn expansion(b: &mut Builder, expr: Expr) -> Option<Value> {
    Some(match expr {
        Expr::Math(op, x) => b.formula([x], |[x]| function(op, x)),
        Expr::Binary(BinaryOp::Pow, x, y) => b.formula([x, y], |[x, y]| logarithm::pow(x, y)),
        Expr::Binary(BinaryOp::Atan2, y, x) => b.formula([y, x], |[y, x]| circular::atan2(y, x)),
        Expr::Binary(BinaryOp::Hypot, x, y) => b.formula([x, y], |[x, y]| roots::hypot(x, y)),
        Expr::Binary(BinaryOp::Rem, x, y) => b.formula([x, y], |[x, y]| exact::remainder(x, y)),
        Expr::Fma(x, y, z) => b.formula([x, y, z], |[x, y, z]| exact::mul_add(x, y, z)),
        _ => return None,
    })
}

fn function(op: MathOp, x: Term<'_>) -> Term<'_> {
    match op {
        MathOp::Exp => exponential::exp(x),
        MathOp::Exp2 => exponential::exp2(x),
        MathOp::ExpM1 => exponential::exp_m1(x),
        MathOp::Sinh => exponential::sinh(x),
        MathOp::Cosh => exponential::cosh(x),
        MathOp::Tanh => exponential::tanh(x),
        MathOp::Ln => logarithm::ln(x),
        MathOp::Ln1p => logarithm::ln_1p(x),
        MathOp::Log2 => logarithm::log2(x),
        MathOp::Log10 => logarithm::log10(x),
        MathOp::Cbrt => roots::cbrt(x),
        MathOp::Sin => circular::sin(x),
        MathOp::Cos => circular::cos(x),
        MathOp::Tan => circular::tan(x),
        MathOp::Asin => circular::asin(x),
        MathOp::Acos => circular::acos(x),
        MathOp::Atan => circular::atan(x),
    }
}
