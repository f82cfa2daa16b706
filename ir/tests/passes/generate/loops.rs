//! Random loops.

use falx_ir::{BinaryOp, Builder, CompareOp, Const, Op, Place, Scalar, Unroll, Value};

use super::memory::TABLE_LEN;
use super::values::divide;
use super::{Generator, Style, pick};
use crate::launch::for_each;

impl Generator<'_> {
    /// A loop up or down, by a step that may wrap a narrow counter once or twice before it ends.
    pub(super) fn counted_loop(&mut self, b: &mut Builder, depth: u32) {
        let ty = self.pick(&[Scalar::U64, Scalar::U64, Scalar::U64, Scalar::U32, Scalar::I32, Scalar::U8, Scalar::I8]);
        let near_top = ty.bits() == 8 && self.rng.bool();
        let [low, high] = [3, 15].map(|mask| {
            let value = self.value(b, 0);
            let value = b.binary_imm(BinaryOp::And, value, mask);
            let value = b.cast(ty, value);
            b.binary_imm(BinaryOp::Add, value, if near_top { Const::max(ty).as_int() - 15 } else { 0 })
        });
        let descending = self.rng.u32(..4) == 0;
        let step = self.pick(&[1, 1, 1, 3]);
        let op = if self.rng.u32(..4) == 0 && !descending { CompareOp::Le } else { CompareOp::Lt };
        let counter = b.var_from("counter", if descending { high } else { low });
        let zero = b.constant(0u32);
        let fuel = b.var_from("fuel", zero);
        let wraps = near_top || (descending && step > 1);
        b.repeat(|b, label| {
            let now = b.get(counter);
            let stays = if descending { b.compare(op, low, now) } else { b.compare(op, now, high) };
            let leaves = b.not(stays);
            b.break_if(leaves, label);
            let next = b.binary_imm(if descending { BinaryOp::Sub } else { BinaryOp::Add }, now, step);
            b.set(counter, next);
            if wraps {
                let used = b.get(fuel);
                let more = b.binary_imm(BinaryOp::Add, used, 1);
                b.set(fuel, more);
                let spent = b.compare_imm(CompareOp::Eq, used, 20);
                b.break_if(spent, label);
            }
            let wide = b.cast(Scalar::U64, now);
            self.turn(b, label, wide, depth);
        });
    }

    /// A loop with any hint, from a constant up to a bound that is often one too. Its counter may end at its type's top.
    pub(super) fn short_loop(&mut self, b: &mut Builder, depth: u32) {
        let ty = self.pick(&[Scalar::U64, Scalar::U64, Scalar::U32, Scalar::I32, Scalar::U8, Scalar::I8]);
        let step = self.pick(&[1, 1, 2, 3]);
        let start = self.pick(&[0, 0, 1, Const::min(ty).as_int(), Const::max(ty).as_int() - 14 - step]);
        let is_known = self.rng.u32(..3) > 0;
        let length = if is_known { b.constant(self.rng.u64(..6)) } else { self.value(b, 0) };
        let length = b.binary_imm(BinaryOp::And, length, 15);
        let length = b.cast(ty, length);
        let start = b.int(ty, start);
        let end = b.add(start, length);
        let counter = b.var_from("counter", start);
        let label = b.label();
        let body = b.nested(|b| {
            let now = b.get(counter);
            let done = b.le(end, now);
            b.break_if(done, label);
            let next = b.binary_imm(BinaryOp::Add, now, step);
            b.set(counter, next);
            let wide = b.cast(Scalar::U64, now);
            let known = self.counters.len();
            self.counters.extend(is_known.then_some(wide));
            self.turn(b, label, wide, depth);
            self.counters.truncate(known);
        });
        let hints =
            [Unroll::Auto, Unroll::Auto, Unroll::Auto, Unroll::Full, Unroll::By(1), Unroll::By(2), Unroll::By(5)];
        b.push(Op::Loop(label, body, self.pick(&hints)));
    }

    /// A tiny loop of many known turns, which sums the input if that is long enough.
    pub(super) fn known_long_loop(&mut self, b: &mut Builder) {
        let turns = b.constant(self.rng.u64(150..170));
        let start = b.constant(self.pick(&[0u64, 1, 2, 2, 3, 7]));
        let last = b.add(start, turns);
        self.read_input(b, Scalar::U32, last);
        let root = self.memory.input.0;
        let sum = pick(self.rng, &self.vars);
        for_each(b, turns, |b, turn| {
            let index = b.add(start, turn);
            let word = b.load(Scalar::U32, Place { root, index });
            let word = b.cast(Scalar::U64, word);
            let before = b.get(sum);
            let scaled = b.binary_imm(BinaryOp::Mul, before, 3);
            let after = b.add(scaled, word);
            b.set(sum, after);
        });
    }

    /// A loop along a row of the input, whose start may or may not be aligned.
    pub(super) fn row_loop(&mut self, b: &mut Builder) {
        let row = b.binary_imm(BinaryOp::And, self.id, 3);
        let four = b.constant(4u64);
        let start = b.mul(row, self.pick(&[self.memory.view[2], self.memory.view[2], four]));
        let start = b.binary_imm(BinaryOp::Add, start, self.pick(&[0, 0, 0, 2, 4]));
        for_each(b, self.memory.view[1], |b, turn| {
            let index = b.add(start, turn);
            let word = self.read_input(b, Scalar::U32, index);
            self.add_word(b, word);
            if self.one_in(3) {
                self.block(b, 0);
            }
        });
    }

    /// A loop that reads `input[start + (turn + offset) * stride]`, and divides that by a constant.
    pub(super) fn strided_loop(&mut self, b: &mut Builder) {
        let [start, stride, turns] = [7, 3, 15].map(|mask| {
            let value = self.value(b, 0);
            b.binary_imm(BinaryOp::And, value, mask)
        });
        for_each(b, turns, |b, turn| {
            let shifted = b.binary_imm(BinaryOp::Add, turn, self.pick(&[0, 0, 1, 2]));
            let distance = b.mul(shifted, stride);
            let index = b.add(start, distance);
            let word = self.read_input(b, Scalar::U32, index);
            let word = b.binary_imm(self.pick(&[BinaryOp::Div, BinaryOp::Rem]), word, self.pick(&[1, 3, 4, 7, 20]));
            self.add_word(b, word);
        });
    }

    /// A loop whose bound may be absurd, so that only a fault or a jump ends it. In a group, it holds a barrier.
    pub(super) fn long_loop(&mut self, b: &mut Builder) {
        for_each(b, self.turns, |b, turn| {
            if self.style == Style::Groups {
                b.push(Op::Barrier);
            }
            self.values.push(turn);
            self.block(b, 0);
            self.values.pop();
        });
    }

    /// A loop that only reads, by indices that come from memory. Its bound may be absurd.
    pub(super) fn gather_loop(&mut self, b: &mut Builder) {
        let few = self.value(b, 0);
        let few = b.binary_imm(BinaryOp::And, few, 7);
        for_each(b, self.pick(&[few, self.turns]), |b, turn| {
            for _ in 0..self.rng.u32(1..3) {
                let loaded = self.load_index(b, turn);
                if self.one_in(4) {
                    // As in passing over an item itself in its list of neighbours.
                    let wide = b.cast(Scalar::U64, loaded);
                    let is_own = b.eq(wide, self.id);
                    b.block(|b, skip| {
                        b.break_if(is_own, skip);
                        self.gather(b, loaded);
                    });
                } else {
                    self.gather(b, loaded);
                }
            }
        });
    }

    fn load_index(&mut self, b: &mut Builder, turn: Value) -> Value {
        let ty = self.pick(&[Scalar::U32, Scalar::U32, Scalar::I32]);
        match self.rng.u32(..8) {
            0..3 => self.read_input(b, ty, turn),
            3..6 => {
                let index = b.binary_imm(BinaryOp::And, turn, TABLE_LEN - 1);
                self.read_table(b, index)
            }
            6 => self.read_input(b, ty, self.id),
            _ => {
                let link = b.get(pick(self.rng, &self.vars));
                self.read_input(b, ty, link)
            }
        }
    }

    /// Reads by an index made of `loaded`, and then does something that is safe only if that index is what it seems.
    fn gather(&mut self, b: &mut Builder, loaded: Value) {
        let wide = b.cast(Scalar::U64, loaded);
        let least = self.pick(&[0, 0, 0, 6, 20]);
        let offset = if least == 0 { wide } else { b.binary_imm(BinaryOp::And, wide, TABLE_LEN - 1) };
        let index = b.binary_imm(BinaryOp::Add, offset, least);
        let word = match self.rng.u32(..6) {
            0 => self.read_view(b, [index, self.id]),
            1 => self.read_subslice(b, self.id, index),
            _ => self.read_input(b, Scalar::U32, index),
        };
        self.add_word(b, word);

        if least > 0 {
            let offset = b.binary_imm(BinaryOp::Sub, index, least);
            let word = self.read_table(b, offset);
            self.add_word(b, word);
        } else if self.rng.bool() {
            // The test may be of the value before it was widened.
            let tested = self.pick(&[loaded, wide]);
            let four = b.int(b.ty(tested), 4);
            let above = b.lt(four, tested);
            let below = b.compare_imm(CompareOp::Lt, tested, 4 + TABLE_LEN);
            let between = b.and(above, below);
            b.when(between, |b| {
                let offset = b.binary_imm(BinaryOp::Sub, index, 4);
                let word =
                    if self.rng.bool() { self.read_table(b, offset) } else { divide(b, BinaryOp::Div, index, offset) };
                self.add_word(b, word);
            });
        }
    }

    pub(super) fn add_word(&mut self, b: &mut Builder, word: Value) {
        let wide = b.cast(Scalar::U64, word);
        self.accumulate(b, wide);
    }
}
