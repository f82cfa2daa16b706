//! What `GLSL.std.450` computes as Rust does, or closely enough for a kernel that asks for speed.

use falx_ir::{BinaryOp, Expansions, Expr, FloatMode, Kernel, MathOp, Scalar, UnaryOp, Value};
use rspirv::spirv::{Capability, Decoration, GlslStd450Op as Gl, Op, Word};

use crate::spirv::writer::Writer;

/// The device's own form of a function of `f32`, which is accurate only over part of its domain.
fn approximation(op: MathOp) -> Option<Gl> {
    Some(match op {
        MathOp::Exp => Gl::Exp,
        MathOp::Exp2 => Gl::Exp2,
        MathOp::Ln => Gl::Log,
        MathOp::Log2 => Gl::Log2,
        MathOp::Sin => Gl::Sin,
        MathOp::Cos => Gl::Cos,
        MathOp::Tan => Gl::Tan,
        MathOp::ExpM1
        | MathOp::Ln1p
        | MathOp::Log10
        | MathOp::Cbrt
        | MathOp::Asin
        | MathOp::Acos
        | MathOp::Atan
        | MathOp::Sinh
        | MathOp::Cosh
        | MathOp::Tanh => return None,
    })
}

pub(super) struct Library<'a> {
    legal: &'a Kernel,
    expansions: Expansions,
    definitions: Vec<Option<Expr>>,
    /// Whether the device has `OpFmaKHR`.
    shader_fma: bool,
}

impl<'a> Library<'a> {
    pub(super) fn new(legal: &'a Kernel, expansions: Expansions, shader_fma: bool) -> Self {
        Self { legal, expansions, definitions: legal.definitions(), shader_fma }
    }

    /// How freely a value may be computed. Those that the passes added rest on exact rounding.
    pub(super) fn mode(&self, value: Value) -> FloatMode {
        if self.expansions.contains(value) { FloatMode::Exact } else { self.legal.floats }
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "`Function::expr` is exhaustive, and gets the rest")]
    pub(super) fn expr(&self, w: &mut Writer, result: Value, expr: Expr, values: &[Word]) -> Option<Word> {
        let ty = self.legal.ty(result);
        let id = |value: Value| values[value.index()];
        let function = match expr {
            Expr::Unary(UnaryOp::LeadingZeros, a) => {
                // The position of no bit is -1.
                let top = w.constant(31_u32);
                let position = w.call(Gl::FindUMsb as u32, ty, &[id(a)]);
                return Some(w.op(Op::ISub, ty, &[top, position]));
            }
            Expr::Unary(UnaryOp::TrailingZeros, a) => {
                let width = w.constant(32_u32);
                let position = w.call(Gl::FindILsb as u32, ty, &[id(a)]);
                return Some(w.call(Gl::UMin as u32, ty, &[width, position]));
            }
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) if ty.is_float() => {
                return self.fuse(w, result, op == BinaryOp::Sub, [a, b], values);
            }
            Expr::Fma(a, b, c) if self.shader_fma && self.mode(result) != FloatMode::Fast => {
                w.extension("SPV_KHR_fma");
                w.require(Capability::FMAKHR);
                let fused = w.op(Op::FmaKHR, ty, &[a, b, c].map(id));
                w.decorate(fused, Decoration::NoContraction, &[]);
                return Some(fused);
            }
            Expr::Fma(a, b, c) => return Some(fma(w, ty, [a, b, c].map(id))),
            Expr::Math(op, _) => approximation(op)?,
            Expr::Unary(UnaryOp::Abs, _) => Gl::FAbs,
            Expr::Unary(UnaryOp::Sqrt, _) => Gl::Sqrt,
            Expr::Unary(UnaryOp::Floor, _) => Gl::Floor,
            Expr::Unary(UnaryOp::Ceil, _) => Gl::Ceil,
            Expr::Unary(UnaryOp::Trunc, _) => Gl::Trunc,
            Expr::Unary(UnaryOp::RoundEven, _) => Gl::RoundEven,
            Expr::Binary(BinaryOp::Min, ..) if ty.is_float() => Gl::NMin,
            Expr::Binary(BinaryOp::Max, ..) if ty.is_float() => Gl::NMax,
            _ => return None,
        };
        let mut operands = Vec::new();
        expr.operands(|operand| operands.push(id(operand)));
        Some(w.call(function as u32, ty, &operands))
    }

    /// Fuses a sum with a product here, since a driver that is left free to do so may also reassociate.
    fn fuse(&self, w: &mut Writer, result: Value, subtracts: bool, [a, b]: [Value; 2], ids: &[Word]) -> Option<Word> {
        let ty = self.legal.ty(result);
        let id = |value: Value| ids[value.index()];
        let factors = |value: Value| match self.definitions[value.index()] {
            Some(Expr::Binary(BinaryOp::Mul, x, y)) if self.mode(result) == FloatMode::Fused => Some((id(x), id(y))),
            _ => None,
        };
        let mut second = |value| if subtracts { w.op(Op::FNegate, ty, &[value]) } else { value };
        let operands = match (factors(a), factors(b)) {
            (Some((x, y)), _) => [x, y, second(id(b))],
            (None, Some((x, y))) => [second(x), y, id(a)],
            (None, None) => return None,
        };
        Some(fma(w, ty, operands))
    }
}

fn fma(w: &mut Writer, ty: Scalar, operands: [Word; 3]) -> Word {
    let id = w.call(Gl::Fma as u32, ty, &operands);
    w.decorate(id, Decoration::NoContraction, &[]);
    id
}
