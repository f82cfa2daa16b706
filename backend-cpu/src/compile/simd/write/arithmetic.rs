//! Expressions that vary, with the same results as [`scalar`] gives.

#![deny(clippy::wildcard_enum_match_arm)]

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::FloatCC;
use falx_ir::analysis::Interval;
use falx_ir::{BinaryOp, CompareOp, Const, Expr, Scalar, UnaryOp, Value};

use super::conversions::{self, reinterpret};
use super::{Vector, Writer, integer, vector_type};
use crate::compile::scalar;
use crate::compile::simd::VectorStage;
use crate::compile::simd::narrow::magnitude_of;
use crate::compile::simd::shapes::Shape;

/// Whether an expression has no vector form.
pub(in crate::compile::simd) fn is_lane_by_lane(stage: &VectorStage, value: Value) -> bool {
    let ty = stage.kernel.ty(value);
    match stage.shapes.definition(value) {
        Expr::Math(..) => true,
        Expr::Cast(x) => !conversions::is_native(stage.kernel.ty(x), ty),
        Expr::Unary(op, _) => {
            matches!(op, UnaryOp::CountOnes | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros | UnaryOp::ReverseBits)
        }
        Expr::Binary(op, _, y) => match op {
            BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot => true,
            BinaryOp::Div | BinaryOp::Rem if ty.is_float() => op == BinaryOp::Rem,
            BinaryOp::Div | BinaryOp::Rem => stage
                .shapes
                .positive_constant(y)
                .is_none_or(|divisor| ty.size() == 8 && (ty.is_signed() || !divisor.is_power_of_two())),
            BinaryOp::MulHigh => ty.size() == 8,
            BinaryOp::Shl | BinaryOp::Shr => stage.shapes.of(y) != Shape::UNIFORM,
            BinaryOp::Add
            | BinaryOp::Sub
            | BinaryOp::Mul
            | BinaryOp::And
            | BinaryOp::Or
            | BinaryOp::Xor
            | BinaryOp::Min
            | BinaryOp::Max => false,
            BinaryOp::Packed(_) => unreachable!("{op:?} is not offered"),
        },
        Expr::Const(_)
        | Expr::Param(_)
        | Expr::Builtin(_)
        | Expr::Get(_)
        | Expr::Fma(..)
        | Expr::Compare(..)
        | Expr::Select(..)
        | Expr::Bitcast(_)
        | Expr::Opaque(_)
        | Expr::Load(_)
        | Expr::AtomicLoad(_)
        | Expr::Atomic(..)
        | Expr::CompareExchange(..)
        | Expr::Shuffle(..)
        | Expr::Ballot(_)
        | Expr::Alloc(_) => false,
    }
}

/// That of a float which is a moderate power of two. A product with it is rounded just as the quotient is.
fn exact_reciprocal(divisor: Const) -> Option<Const> {
    const FRACTION: u64 = (1 << (f64::MANTISSA_DIGITS - 1)) - 1;
    let number = divisor.ty().is_float().then(|| divisor.as_float())?;
    let is_exact = number.to_bits() & FRACTION == 0 && (1e-30..1e30).contains(&number.abs());
    is_exact.then(|| Const::float(divisor.ty(), number.recip()))
}

impl Writer<'_, '_> {
    /// The vector of a value that is computed from others.
    pub(super) fn compute(&mut self, value: Value) -> Vector {
        if is_lane_by_lane(self.stage, value) {
            return self.lane_by_lane(value);
        }
        let ty = self.ty(value);
        if let Some(sum) = self.stage.sums.get(&value).filter(|_| self.isa.has_x86_pmaddubsw_lowering()) {
            return self.weighted_sum(ty, sum);
        }
        match self.stage.shapes.definition(value) {
            Expr::Unary(UnaryOp::Not, x) => {
                let x = self.vector(x);
                self.map(&x, |b, x| b.ins().bnot(x))
            }
            // Cranelift would build this constant anew each time.
            Expr::Unary(UnaryOp::Abs, x) => {
                let x = self.vector(x);
                let magnitude = self.sequence(ty, |_| Const::max(integer(ty.size())).as_int() as i64);
                self.zip(&x, &magnitude, |b, x, bits| b.ins().band(x, bits))
            }
            Expr::Unary(op, x) => {
                let x = self.vector(x);
                self.map(&x, |b, x| scalar::unary(b, op, ty, x))
            }
            expr @ Expr::Binary(..)
                if let Some(x) = magnitude_of(expr, |it| Some(self.stage.shapes.definition(it))) =>
            {
                let x = self.vector(x);
                self.map(&x, |b, x| b.ins().iabs(x))
            }
            Expr::Binary(op, x, y) => self.binary(op, x, y),
            Expr::Fma(x, y, z) => {
                let [x, y, z] = [x, y, z].map(|operand| self.vector(operand));
                (0..x.len()).map(|at| self.b.ins().fma(x[at], y[at], z[at])).collect()
            }
            Expr::Compare(op, x, y) => self.comparison(op, x, y),
            Expr::Select(condition, x, y) => {
                let (condition, [x, y]) =
                    if let Expr::Unary(UnaryOp::Not, inverse) = self.stage.shapes.definition(condition) {
                        (inverse, [y, x])
                    } else {
                        (condition, [x, y])
                    };
                let mask = self.vector(condition);
                let [x, y] = self.alike(x, y);
                self.blend(&mask, &x, &y)
            }
            Expr::Cast(x) if self.is_packed(x, ty) => {
                let vector = self.vector(x);
                self.pack(ty, vector)
            }
            Expr::Cast(x) => {
                let vector = self.vector(x);
                self.cast(self.ty(x), ty, vector)
            }
            Expr::Bitcast(x) => {
                let x = self.vector(x);
                self.bitcast(ty, &x)
            }
            Expr::Opaque(x) => self.vector(x),
            Expr::Shuffle(x, from) => self.shuffle(x, from),
            Expr::Ballot(vote) => self.ballot(vote),
            expr @ (Expr::Const(_)
            | Expr::Param(_)
            | Expr::Builtin(_)
            | Expr::Get(_)
            | Expr::Math(..)
            | Expr::Load(_)
            | Expr::AtomicLoad(_)
            | Expr::Atomic(..)
            | Expr::CompareExchange(..)
            | Expr::Alloc(_)) => unreachable!("{expr} is not computed from vectors"),
        }
    }

    /// What may trap or takes long is done only for the active lanes.
    fn lane_by_lane(&mut self, value: Value) -> Vector {
        let ty = self.ty(value);
        let expr = self.stage.shapes.definition(value);
        let mut operands = Vec::new();
        expr.operands(|operand| operands.push(operand));
        let is_quick =
            ty.is_int() && matches!(expr, Expr::Binary(_, _, y) if self.stage.shapes.positive_constant(y).is_some());
        if !expr.is_cheap() && !is_quick {
            let turn = |this: &mut Self, _, args: &[_]| Some(this.item.expr(this.b, ty, expr, args));
            return self.each_active_lane(&operands, Some(ty), turn);
        }
        self.assemble(ty, |this, lane| {
            let args: Vec<_> = operands.iter().map(|&operand| this.lane(operand, lane)).collect();
            this.item.expr(this.b, ty, expr, &args)
        })
    }

    /// The vectors of two values of one type. If they are masks, their lanes get one size.
    fn alike(&mut self, x: Value, y: Value) -> [Vector; 2] {
        let both = [x, y].map(|operand| self.vector(operand));
        if self.lane_size(&both[0]) == self.lane_size(&both[1]) {
            return both;
        }
        both.map(|mask| self.resize_mask(mask, self.mask_size))
    }

    fn comparison(&mut self, op: CompareOp, x: Value, y: Value) -> Vector {
        let ty = self.ty(x);
        // Signed comparisons are the ones that x86-64 has.
        let is_small = |operand: Value| self.bounds(operand).fits(ty.signed());
        let ty = if ty.is_int() && is_small(x) && is_small(y) { ty.signed() } else { ty };
        let [x, y] = self.alike(x, y);
        self.zip(&x, &y, |b, x, y| scalar::compare(b, op, ty, x, y))
    }

    fn is_packed(&self, x: Value, to: Scalar) -> bool {
        let from = self.ty(x);
        from.is_int()
            && to.is_int()
            && to.size() < from.size()
            && from.size() <= 4
            && self.bounds(x).fits(to.unsigned())
    }

    fn bounds(&self, integer: Value) -> Interval {
        self.stage.bounds[integer.index()].unwrap_or(Interval::all(self.ty(integer)))
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Vector {
        let ty = self.ty(left);
        if matches!(op, BinaryOp::Shl | BinaryOp::Shr) {
            let count = self.first(right);
            let x = self.vector(left);
            return self.map(&x, |b, x| scalar::binary(b, op, ty, x, count));
        }
        let [x, y] = self.alike(left, right);
        if ty.is_float() && matches!(op, BinaryOp::Min | BinaryOp::Max) {
            let is_number = self.stage.shapes.constant(right).is_some_and(|constant| !constant.as_float().is_nan());
            self.float_extreme(op, ty, [x, y], is_number)
        } else if let (BinaryOp::Div, Some(reciprocal)) =
            (op, self.stage.shapes.constant(right).and_then(exact_reciprocal))
        {
            let factors = self.constant(reciprocal);
            self.zip(&x, &factors, |b, x, factor| b.ins().fmul(x, factor))
        } else if ty.is_int() && matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            let divisor = self.stage.shapes.positive_constant(right).expect("any other divides lane by lane");
            let quotient = self.quotient(ty, x.clone(), self.bounds(left), divisor);
            if op == BinaryOp::Div {
                return quotient;
            }
            let whole = match divisor.is_power_of_two() {
                true => self.map(&quotient, |b, x| b.ins().ishl_imm_u(x, i64::from(divisor.ilog2()))),
                false => self.product(&quotient, &y),
            };
            self.zip(&x, &whole, |b, x, whole| b.ins().isub(x, whole))
        } else if ty.is_int() && op == BinaryOp::Mul {
            let shift =
                |factor| Some(self.stage.shapes.positive_constant(factor).filter(|it| it.is_power_of_two())?.ilog2());
            if let Some((x, shift)) = shift(right).map(|by| (&x, by)).or(shift(left).map(|by| (&y, by))) {
                // More of a processor's units add than shift.
                return self.map(x, |b, x| {
                    if shift == 1 { b.ins().iadd(x, x) } else { b.ins().ishl_imm_u(x, i64::from(shift)) }
                });
            }
            self.product(&x, &y)
        } else if op == BinaryOp::MulHigh {
            self.high_product(&x, &y)
        } else {
            self.zip(&x, &y, |b, x, y| scalar::binary(b, op, ty, x, y))
        }
    }

    fn float_extreme(&mut self, op: BinaryOp, ty: Scalar, [x, y]: [Vector; 2], y_is_number: bool) -> Vector {
        self.zip(&x, &y, |b, x, y| {
            let (low, high) = if op == BinaryOp::Min { (x, y) } else { (y, x) };
            let x_wins = b.ins().fcmp(FloatCC::LessThan, low, high);
            let x_wins = reinterpret(b, vector_type(ty), x_wins);
            let winner = b.ins().bitselect(x_wins, x, y);
            if y_is_number {
                return winner;
            }
            let y_is_nan = b.ins().fcmp(FloatCC::Unordered, y, y);
            let y_is_nan = reinterpret(b, vector_type(ty), y_is_nan);
            b.ins().bitselect(y_is_nan, x, winner)
        })
    }
}
