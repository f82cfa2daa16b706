//! Expressions that vary, with the same results as [`scalar`] gives.

#![deny(clippy::wildcard_enum_match_arm)]

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::FloatCC;
use falx_ir::analysis::Interval;
use falx_ir::{BinaryOp, CompareOp, Expr, Scalar, UnaryOp, Value};

use super::conversions::{self, pick_words, reinterpret};
use super::{Vector, Writer, vector_type};
use crate::compile::scalar;
use crate::compile::simd::VectorStage;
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
            BinaryOp::Div | BinaryOp::Rem => positive_constant(stage, y)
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

fn positive_constant(stage: &VectorStage, value: Value) -> Option<u64> {
    stage.shapes.constant(value).filter(|constant| constant.as_int() > 0).map(|constant| constant.bits())
}

impl Writer<'_, '_> {
    /// The vector of a value that is computed from others.
    pub(super) fn compute(&mut self, value: Value) -> Vector {
        if is_lane_by_lane(self.stage, value) {
            return self.lane_by_lane(value);
        }
        let ty = self.ty(value);
        match self.stage.shapes.definition(value) {
            Expr::Unary(UnaryOp::Not, x) => {
                let x = self.vector(x);
                self.map(&x, |b, x| b.ins().bnot(x))
            }
            Expr::Unary(op, x) => {
                let x = self.vector(x);
                self.map(&x, |b, x| scalar::unary(b, op, ty, x))
            }
            Expr::Binary(op, x, y) => self.binary(op, x, y),
            Expr::Fma(x, y, z) => {
                let [x, y, z] = [x, y, z].map(|operand| self.vector(operand));
                (0..x.len()).map(|at| self.b.ins().fma(x[at], y[at], z[at])).collect()
            }
            Expr::Compare(op, x, y) => self.comparison(op, x, y),
            Expr::Select(condition, x, y) => {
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
            ty.is_int() && matches!(expr, Expr::Binary(_, _, y) if positive_constant(self.stage, y).is_some());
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
        } else if ty.is_int() && matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            let divisor = positive_constant(self.stage, right).expect("any other divides lane by lane");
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
            let shift = |factor| Some(positive_constant(self.stage, factor).filter(|it| it.is_power_of_two())?.ilog2());
            if let Some((x, shift)) = shift(right).map(|by| (&x, by)).or(shift(left).map(|by| (&y, by))) {
                return self.map(x, |b, x| b.ins().ishl_imm_u(x, i64::from(shift)));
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

    /// Of integers. x86-64 has no product of bytes.
    fn product(&mut self, x: &Vector, y: &Vector) -> Vector {
        if self.lane_size(x) > 1 {
            return self.zip(x, y, |b, x, y| b.ins().imul(x, y));
        }
        let wide = self.wide_product(x, y);
        self.truncate(&wide)
    }

    fn wide_product(&mut self, x: &Vector, y: &Vector) -> Vector {
        let [x, y] = [x, y].map(|factor| self.widen(factor, false));
        self.zip(&x, &y, |b, x, y| b.ins().imul(x, y))
    }

    fn high_product(&mut self, x: &Vector, y: &Vector) -> Vector {
        let size = self.lane_size(x);
        let wide = self.wide_product(x, y);
        if size == 4 {
            return self.pairs(&wide, |b, x, y| pick_words(b, [x, y], [1, 3, 5, 7]));
        }
        let high = self.map(&wide, |b, x| b.ins().ushr_imm_u(x, 8 * i64::from(size)));
        self.pairs(&high, |b, x, y| b.ins().unarrow(x, y))
    }

    /// Divides by a product and a shift, as Granlund and Montgomery do.
    fn quotient(&mut self, ty: Scalar, x: Vector, bounds: Interval, divisor: u64) -> Vector {
        let shifted =
            |this: &mut Self, x: &Vector, count: u32| this.map(x, |b, x| b.ins().ushr_imm_u(x, i64::from(count)));
        if bounds.low < 0 {
            let signs = self.map(&x, |b, x| b.ins().sshr_imm_u(x, i64::from(ty.bits() - 1)));
            let magnitude = self.map(&x, |b, x| b.ins().iabs(x));
            let bounds = Interval { low: 0, high: bounds.high.max(-bounds.low) };
            let quotient = self.quotient(ty.unsigned(), magnitude, bounds, divisor);
            let flipped = self.zip(&quotient, &signs, |b, x, signs| b.ins().bxor(x, signs));
            return self.zip(&flipped, &signs, |b, x, signs| b.ins().isub(x, signs));
        }
        if divisor.is_power_of_two() {
            return shifted(self, &x, divisor.ilog2());
        }
        // The least shift whose factor, rounded up, errs by less than one part in the greatest dividend.
        let most = bounds.high as u128;
        let factor = |shift: u32| (1u128 << shift).div_ceil(divisor.into());
        let is_exact = |&shift: &u32| (factor(shift) * u128::from(divisor) - (1 << shift)) * most < 1 << shift;
        let shift = (0..=64).find(is_exact).expect("the dividend and the divisor have at most 32 bits");

        let x = self.cast(ty, Scalar::U32, x);
        let quotient = if factor(shift) * most <= u32::MAX.into() && shift < 32 {
            let factors = self.sequence(Scalar::U32, |_| factor(shift) as i64);
            let product = self.product(&x, &factors);
            shifted(self, &product, shift)
        } else {
            let shift = shift.max(32);
            let factors = self.sequence(Scalar::U32, |_| factor(shift) as i64);
            let high = self.high_product(&x, &factors);
            if factor(shift) <= u32::MAX.into() {
                shifted(self, &high, shift - 32)
            } else {
                // The factor's 33rd bit adds the dividend, which is done in halves so as not to overflow.
                let rest = self.zip(&x, &high, |b, x, high| b.ins().isub(x, high));
                let half = shifted(self, &rest, 1);
                let mean = self.zip(&half, &high, |b, half, high| b.ins().iadd(half, high));
                shifted(self, &mean, shift - 33)
            }
        };
        self.cast(Scalar::U32, ty, quotient)
    }
}
