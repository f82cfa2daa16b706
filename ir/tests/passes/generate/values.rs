//! Random `u64`s and conditions.

use falx_ir::BinaryOp::{self, Add, And, Div, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Xor};
use falx_ir::{Builder, CompareOp, Const, Message, Scalar, Value};

use super::{Generator, pick};

impl Generator<'_> {
    pub(super) fn value(&mut self, b: &mut Builder, depth: u32) -> Value {
        match self.rng.u32(..if depth == 0 { 8 } else { 16 }) {
            0 | 1 => b.int(Scalar::U64, self.pick(&[0, 1, 1, 2, 2, 3, 4, 7, 20, -1])),
            2 | 3 => self.values[self.values.len() - 1],
            4 | 5 => pick(self.rng, &self.values),
            6 => self.id,
            7 => b.get(pick(self.rng, &self.vars)),
            8 | 9 => {
                let index = self.value(b, depth - 1);
                self.read(b, index, depth - 1)
            }
            10 => {
                let wide = self.value(b, depth - 1);
                let narrow = b.cast(self.pick(&[Scalar::U8, Scalar::I8, Scalar::I32, Scalar::U32]), wide);
                let narrow = b.binary_imm(self.pick(&[Add, Sub, Mul]), narrow, self.pick(&[1, 2, 3, 120, -1]));
                b.cast(Scalar::U64, narrow)
            }
            12 if self.one_in(3) => {
                // As `saturating_sub` is written.
                let x = self.value(b, depth - 1);
                let y = self.value(b, 0);
                let rest = b.sub(x, y);
                let borrows = b.lt(x, rest);
                let no = b.constant(false);
                let borrows = b.ne(borrows, no);
                let zero = b.constant(0u64);
                b.select(borrows, zero, rest)
            }
            11 if self.rng.bool() => {
                let ty = self.pick(&[Scalar::U64, Scalar::U32, Scalar::I32, Scalar::I8]);
                let x = self.value(b, depth - 1);
                let x = b.binary_imm(Shl, x, self.pick(&[0, 0, 7]));
                let x = b.cast(ty, x);
                let y = self.value(b, depth - 1);
                let y = b.cast(ty, y);
                let quotient = divide(b, self.pick(&[Div, Rem]), x, y);
                b.cast(Scalar::U64, quotient)
            }
            _ => {
                let op = self.pick(&[Add, Add, Add, Add, Mul, Mul, Sub, And, Or, Xor, Shl, Shr, Min, Max]);
                let x = self.value(b, depth - 1);
                let y = self.value(b, depth - 1);
                b.binary(op, x, y)
            }
        }
    }

    pub(super) fn condition(&mut self, b: &mut Builder) -> Value {
        let x = self.value(b, 1);
        let y = self.value(b, 0);
        let op = self.pick(&[CompareOp::Lt, CompareOp::Lt, CompareOp::Le, CompareOp::Eq, CompareOp::Ne]);
        let condition = b.compare(op, x, y);
        match self.rng.u32(..8) {
            0 => b.not(condition),
            1 => {
                let other = self.condition(b);
                b.binary(self.pick(&[And, Or]), condition, other)
            }
            _ => condition,
        }
    }
}

/// A quotient or a remainder, with Rust's checks.
pub(super) fn divide(b: &mut Builder, op: BinaryOp, x: Value, y: Value) -> Value {
    let nonzero = b.compare_imm(CompareOp::Ne, y, 0);
    b.check(nonzero, Message::text("attempt to divide by zero"));
    if b.ty(x).is_signed() {
        let above_least = b.compare_imm(CompareOp::Ne, x, Const::min(b.ty(x)).as_int());
        let other_divisor = b.compare_imm(CompareOp::Ne, y, -1);
        let fits = b.or(above_least, other_divisor);
        b.check(fits, Message::text("attempt to divide with overflow"));
    }
    b.binary(op, x, y)
}
