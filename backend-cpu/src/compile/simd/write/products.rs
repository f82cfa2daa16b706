//! Products of integers, and what is made of them: weighted sums, and division by a constant.

use cranelift_codegen::ir::{InstBuilder, types};
use falx_ir::Scalar;
use falx_ir::analysis::Interval;

use super::conversions::{pick_words, reinterpret};
use super::{Vector, Writer};
use crate::compile::simd::sums::Sum;

impl Writer<'_, '_> {
    pub(super) fn weighted_sum(&mut self, ty: Scalar, sum: &Sum) -> Vector {
        let mut terms = Vec::new();
        for &[(x, first), (y, second)] in &sum.pairs {
            let both = [x, y].map(|byte| self.vector(byte));
            let bytes = self.interleave(Scalar::U8, &both);
            let weights = self.sequence(Scalar::I16, |_| i64::from(first & 0xff | second << 8));
            terms.push(self.zip(&weights, &bytes, |b, weights, bytes| {
                let weights = reinterpret(b, types::I8X16, weights);
                b.ins().x86_pmaddubsw(weights, bytes)
            }));
        }
        for &(x, weight) in &sum.others {
            let narrow = self.vector(x);
            let wide = self.cast(self.ty(x), ty, narrow);
            let weights = self.sequence(ty, |_| weight.into());
            terms.push(if weight == 1 { wide } else { self.product(&wide, &weights) });
        }
        let add = |total: Vector, term: Vector| self.zip(&total, &term, |b, x, y| b.ins().iadd(x, y));
        terms.into_iter().reduce(add).expect("a sum has a pair")
    }

    /// Of integers. x86-64 has no product of bytes.
    pub(super) fn product(&mut self, x: &Vector, y: &Vector) -> Vector {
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

    pub(super) fn high_product(&mut self, x: &Vector, y: &Vector) -> Vector {
        let size = self.lane_size(x);
        let wide = self.wide_product(x, y);
        if size == 4 {
            return self.pairs(&wide, |b, x, y| pick_words(b, [x, y], [1, 3, 5, 7]));
        }
        let high = self.map(&wide, |b, x| b.ins().ushr_imm_u(x, 8 * i64::from(size)));
        self.pairs(&high, |b, x, y| b.ins().unarrow(x, y))
    }

    /// Divides by a product and a shift, as Granlund and Montgomery do.
    pub(super) fn quotient(&mut self, ty: Scalar, x: Vector, bounds: Interval, divisor: u64) -> Vector {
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
