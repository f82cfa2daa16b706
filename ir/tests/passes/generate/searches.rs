//! Random searches, strides and neighbours, whose indices often fit 32 bits and sometimes only just fail to.

use falx_ir::BinaryOp::{Add, And, Div, Min, Mul, Rem, Shr, Sub};
use falx_ir::{Builder, Builtin, CompareOp, Scalar, Value};

use super::memory::TABLE_LEN;
use super::values::divide;
use super::{Generator, pick};

impl Generator<'_> {
    /// A size that is small, or near where 32 or 64 bits run out.
    fn size(&mut self, b: &mut Builder) -> Value {
        let value = self.value(b, 0);
        let small = b.binary_imm(And, value, 15);
        let base = self.pick(&[0, 0, 0, (1 << 31) - 8, (1 << 32) - 16, (1 << 32) - 8, u64::MAX - 15]);
        b.binary_imm(Add, small, base)
    }

    /// A binary search, of the input or of the numbers themselves.
    pub(super) fn search(&mut self, b: &mut Builder, depth: u32) {
        let reads = self.rng.bool();
        let start = self.value(b, 0);
        let start = b.binary_imm(And, start, self.pick(&[0, 0, 3]));
        let end = if reads { self.memory.input.1 } else { self.size(b) };
        // The last position of an empty input wraps around.
        let end = if reads { b.binary_imm(Sub, end, self.rng.u32(..2)) } else { b.binary_imm(Min, end, 1u64 << 33) };
        let key = if reads { self.value(b, 0) } else { self.size(b) };
        let low = b.var_from("low", start);
        let high = b.var_from("high", end);
        b.repeat(|b, label| {
            let [from, to] = [low, high].map(|end| b.get(end));
            let done = b.le(to, from);
            b.break_if(done, label);
            let (halve, by) = self.pick(&[(Div, 2), (Shr, 1)]);
            let middle = if self.rng.bool() {
                let sum = b.add(from, to);
                b.binary_imm(halve, sum, by)
            } else {
                let width = b.sub(to, from);
                let half = b.binary_imm(halve, width, by);
                b.add(from, half)
            };
            let found = if reads { self.read_input(b, Scalar::U32, middle) } else { middle };
            let found = b.cast(Scalar::U64, found);
            let is_before = b.lt(found, key);
            let after = b.binary_imm(Add, middle, self.pick(&[1, 1, 1, 20]));
            b.if_else(is_before, |b| b.set(low, after), |b| b.set(high, middle));
            if self.one_in(4) {
                self.turn(b, label, middle, depth.min(1));
            }
        });
        // The high half shows in the result too.
        let found = b.get(self.pick(&[low, high]));
        let folded = b.binary_imm(Shr, found, self.pick(&[0, 2, 31]));
        self.accumulate(b, folded);
    }

    /// A loop as `step_by` makes it. Its counter is sometimes read afterwards.
    pub(super) fn stepping_loop(&mut self, b: &mut Builder, depth: u32) {
        let end = self.size(b);
        let length = self.value(b, 0);
        let length = b.binary_imm(And, length, 15);
        let start = b.sub(end, length);
        let step = b.constant(self.pick(&[1, 3, 4, 20, u64::MAX - 3]));
        let counter = b.var_from("strided", start);
        b.repeat(|b, label| {
            let now = b.get(counter);
            let done = b.le(end, now);
            b.break_if(done, label);
            let room = b.sub(end, now);
            let distance = b.binary(Min, step, room);
            let next = b.add(now, distance);
            b.set(counter, next);
            self.accumulate(b, now);
            self.turn(b, label, now, depth);
        });
        if self.one_in(4) {
            let last = b.get(counter);
            self.accumulate(b, last);
        }
    }

    /// Reads the view, by coordinates that are mostly within it.
    pub(super) fn read_near(&mut self, b: &mut Builder) {
        let coordinates = [0, 1].map(|_| {
            let value = self.value(b, 0);
            let value = b.binary_imm(And, value, self.pick(&[1, 3, 3, 7]));
            b.binary_imm(self.pick(&[Add, Add, Add, Sub]), value, self.pick(&[0, 0, 1]))
        });
        let word = self.read_view(b, coordinates);
        self.add_word(b, word);
    }

    /// Reads the input at a neighbour of the item, wrapped around in one of the usual ways, or nearly so.
    pub(super) fn read_neighbour(&mut self, b: &mut Builder) {
        let dim = self.rng.u8(..self.dimensions);
        let x = b.builtin(Builtin::Id(dim));
        let n = b.builtin(Builtin::Range(dim));
        let slip = i128::from(self.one_in(6));
        let wrapped = b.var("wrapped", Scalar::U64);
        let (at_edge, beyond, within) = match self.rng.u32(..3) {
            0 => (b.compare_imm(CompareOp::Eq, x, slip), b.binary_imm(Sub, n, 1), b.binary_imm(Sub, x, 1)),
            1 => {
                let next = b.binary_imm(Add, x, 1 + slip);
                (b.eq(next, n), b.constant(0u64), next)
            }
            _ => {
                let entry = b.binary_imm(And, pick(self.rng, &self.values), TABLE_LEN - 1);
                let distance = self.read_table(b, entry);
                let distance = b.cast(Scalar::I32, distance);
                let distance = b.binary_imm(Mul, distance, self.pick(&[1, -1]));
                let [x, size] = [x, n].map(|value| b.cast(Scalar::I32, value));
                let moved = b.add(x, distance);
                let rest = divide(b, Rem, moved, size);
                let raised = b.add(rest, size);
                let is_negative = b.compare_imm(CompareOp::Lt, rest, -slip);
                (is_negative, b.cast(Scalar::U64, raised), b.cast(Scalar::U64, rest))
            }
        };
        // An access keeps the branch from becoming a select.
        let keeps_branch = self.one_in(3);
        b.if_else(
            at_edge,
            |b| {
                if keeps_branch {
                    self.write_output(b, x);
                }
                b.set(wrapped, beyond);
            },
            |b| b.set(wrapped, within),
        );
        let index = b.get(wrapped);
        let word = self.read_input(b, Scalar::U32, index);
        self.add_word(b, word);
    }
}
