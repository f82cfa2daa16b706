//! Arithmetic on floats. An instruction that names its rounding is never fused with another.

use std::f32::consts::{LN_2, LOG2_E};

use falx_ir::Scalar::{Bool, F32};
use falx_ir::{BinaryOp, Const, Expr, FloatMode, MathOp, Scalar, UnaryOp, Value};

use super::Emitter;
use super::operand::{Operand, held};

impl Emitter<'_> {
    /// Whether results of this type may be approximate, and subnormals flushed.
    fn is_fast(&self, ty: Scalar) -> bool {
        ty == F32 && self.kernel.floats == FloatMode::Fast
    }

    pub(super) fn on_floats(&mut self, name: &str, ty: Scalar, operands: &[Operand]) -> Operand {
        let flush = if self.is_fast(ty) { ".ftz" } else { "" };
        self.compute(ty, format_args!("{name}{flush}.{ty}"), operands)
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, ty: Scalar, left: Value, right: Value) -> Operand {
        use BinaryOp::{And, Atan2, Hypot, MulHigh, Or, Packed, Pow, Rem, Shl, Shr, Xor};
        let operands = [left, right].map(|value| self.value(value));
        match op {
            BinaryOp::Add => self.on_floats("add.rn", ty, &operands),
            BinaryOp::Sub => self.on_floats("sub.rn", ty, &operands),
            BinaryOp::Mul => self.on_floats("mul.rn", ty, &operands),
            BinaryOp::Div => self.divide(ty, operands[0], right),
            BinaryOp::Min => self.on_floats("min", ty, &operands),
            BinaryOp::Max => self.on_floats("max", ty, &operands),
            Rem | Pow | Atan2 | Hypot => unreachable!("the math library has expanded {op:?}"),
            MulHigh | And | Or | Xor | Shl | Shr | Packed(_) => unreachable!("{op:?} is only for integers"),
        }
    }

    /// A reciprocal takes fewer steps than a quotient.
    fn divide(&mut self, ty: Scalar, dividend: Operand, divisor: Value) -> Operand {
        let rounding = if self.is_fast(ty) { "approx" } else { "rn" };
        if dividend != Operand::int(ty, 1) {
            return self.on_floats(&format!("div.{rounding}"), ty, &[dividend, self.value(divisor)]);
        }
        match self.definition(divisor) {
            Some(Expr::Unary(UnaryOp::Sqrt, square)) if self.is_fast(ty) => {
                self.on_floats("rsqrt.approx", ty, &[self.value(square)])
            }
            _ => self.on_floats(&format!("rcp.{rounding}"), ty, &[self.value(divisor)]),
        }
    }

    pub(super) fn sqrt(&mut self, ty: Scalar, a: Operand) -> Operand {
        self.on_floats(if self.is_fast(ty) { "sqrt.approx" } else { "sqrt.rn" }, ty, &[a])
    }

    /// Rounds to an integer, in the direction that `mode` names.
    pub(super) fn round(&mut self, mode: &str, ty: Scalar, a: Operand) -> Operand {
        self.compute(ty, format_args!("cvt.{mode}.{ty}.{ty}"), &[a])
    }

    /// The hardware's own functions, which are left only in a `fast_math` kernel, and only for `f32`.
    pub(super) fn approximate(&mut self, op: MathOp, a: Operand) -> Operand {
        use MathOp::{Acos, Asin, Atan, Cbrt, Cosh, ExpM1, Ln1p, Log10, Sinh, Tanh};
        match op {
            MathOp::Exp2 => self.on_floats("ex2.approx", F32, &[a]),
            MathOp::Log2 => self.on_floats("lg2.approx", F32, &[a]),
            MathOp::Sin => self.on_floats("sin.approx", F32, &[a]),
            MathOp::Cos => self.on_floats("cos.approx", F32, &[a]),
            MathOp::Exp => {
                let exponent = self.on_floats("mul.rn", F32, &[a, Operand::literal(LOG2_E)]);
                self.approximate(MathOp::Exp2, exponent)
            }
            MathOp::Ln => {
                let exponent = self.approximate(MathOp::Log2, a);
                self.on_floats("mul.rn", F32, &[exponent, Operand::literal(LN_2)])
            }
            MathOp::Tan => {
                let parts = [MathOp::Sin, MathOp::Cos].map(|op| self.approximate(op, a));
                self.on_floats("div.approx", F32, &parts)
            }
            ExpM1 | Ln1p | Log10 | Cbrt | Asin | Acos | Atan | Sinh | Cosh | Tanh => {
                unreachable!("the math library has expanded {op:?}")
            }
        }
    }

    /// Rust's `as`. The instruction saturates, but only from `f32` to 32 bits does it take NaN to zero.
    pub(super) fn saturating_cast(&mut self, a: Operand, from: Scalar, to: Scalar) -> Operand {
        let mut result = self.compute(to, format_args!("cvt.rzi.{}.{from}", held(to)), &[a]);
        if from.size() == 8 || to.size() == 8 {
            let is_nan = self.compute(Bool, format_args!("setp.nan.{from}"), &[a, a]);
            result = self.select(to, [is_nan, Operand::int(to, 0), result]);
        }
        if to.size() < 4 {
            result = self.on_numbers("max", to, &[result, Operand::Literal(Const::min(to))]);
            result = self.on_numbers("min", to, &[result, Operand::Literal(Const::max(to))]);
        }
        result
    }
}
