//! Random barriers and subgroup operations.

use falx_ir::{BinaryOp, Builder, Builtin, CompareOp, Expr, Op, Place, Scalar, Value};

use super::memory::TABLE_LEN;
use super::{GROUP, Generator, linear, pick};
use crate::launch::{at, check_below, for_each};

impl Generator<'_> {
    /// Takes a value from the next item, and sometimes takes that many turns. If that item has faulted, it is garbage.
    pub(super) fn exchange(&mut self, b: &mut Builder, depth: u32) {
        let mine = self.value(b, 1);
        if depth == 0 || !self.one_in(4) {
            let theirs = self.pass_on(b, mine);
            return self.accumulate(b, theirs);
        }
        let few = b.binary_imm(BinaryOp::And, mine, 3);
        let turns = self.pass_on(b, few);
        for_each(b, turns, |b, turn| self.accumulate(b, turn));
    }

    fn pass_on(&self, b: &mut Builder, mine: Value) -> Value {
        let lane = linear(b, self.dimensions, Builtin::IdInGroup, Builtin::GroupSize);
        b.store(Place { root: self.memory.local, index: lane }, mine);
        b.push(Op::Barrier);
        let next = b.binary_imm(BinaryOp::Add, lane, 1);
        let index = b.binary_imm(BinaryOp::Rem, next, GROUP);
        let len = b.constant(GROUP);
        let place = at(b, (self.memory.local, len), index);
        let theirs = b.load(Scalar::U64, place);
        b.push(Op::Barrier);
        theirs
    }

    /// A ballot or a shuffle, sometimes in a branch that whole subgroups take.
    pub(super) fn subgroup_operation(&mut self, b: &mut Builder) {
        if self.one_in(4) {
            let subgroup = b.builtin(Builtin::SubgroupId);
            let is_first = b.compare_imm(CompareOp::Eq, subgroup, 0);
            return b.when(is_first, |b| self.subgroup_operation(b));
        }
        let result = if self.rng.bool() {
            let vote = self.condition(b);
            b.emit(Scalar::U64, Expr::Ballot(vote))
        } else {
            let mine = self.value(b, 1);
            let mine = b.cast(Scalar::U32, mine);
            let lane = b.builtin(Builtin::SubgroupLane);
            let partner = b.binary_imm(BinaryOp::Xor, lane, 1);
            let theirs = b.emit(Scalar::U32, Expr::Shuffle(mine, partner));
            b.cast(Scalar::U64, theirs)
        };
        self.accumulate(b, result);
    }

    /// A number below 16 that the lanes of a subgroup mostly agree on. It may come from memory, after a check.
    fn subgroup_value(&mut self, b: &mut Builder) -> Value {
        let last = self.dimensions - 1;
        let value = match self.rng.u32(..12) {
            0 => {
                let vote = self.condition(b);
                b.emit(Scalar::U64, Expr::Ballot(vote))
            }
            1 | 2 => {
                let id = b.builtin(self.pick(&[Builtin::Id(last), Builtin::IdInGroup(last)]));
                // What this says of the id must not be taken to hold of the quotient.
                if self.rng.bool() {
                    let limit = b.constant(self.rng.u64(1..16));
                    check_below(b, id, limit);
                }
                let (op, by) =
                    self.pick(&[(BinaryOp::Div, 4), (BinaryOp::Shr, 2), (BinaryOp::Div, 8), (BinaryOp::Div, 2)]);
                b.binary_imm(op, id, by)
            }
            3 if last > 0 => b.builtin(Builtin::Id(0)),
            _ => {
                let subgroup = b.builtin(Builtin::SubgroupId);
                b.cast(Scalar::U64, subgroup)
            }
        };
        let value = if self.one_in(3) {
            let index = b.binary_imm(BinaryOp::Mul, value, self.pick(&[1, 5, 16]));
            let word = if self.rng.bool() { self.read_table(b, index) } else { self.read_input(b, Scalar::U32, index) };
            b.cast(Scalar::U64, word)
        } else {
            value
        };
        b.binary_imm(BinaryOp::And, value, 15)
    }

    /// A loop around a subgroup operation, whose turns differ between subgroups.
    pub(super) fn subgroup_loop(&mut self, b: &mut Builder, depth: u32) {
        let start = self.subgroup_value(b);
        let end = b.constant(self.rng.u64(1..4));
        let round = b.var_from("round", start);
        b.repeat(|b, label| {
            let now = b.get(round);
            let done = b.le(end, now);
            b.break_if(done, label);
            let next = b.binary_imm(BinaryOp::Add, now, 1);
            b.set(round, next);
            self.subgroup_operation(b);
            self.turn(b, label, now, depth);
        });
    }

    /// A jump that whole subgroups take.
    pub(super) fn subgroup_jump(&mut self, b: &mut Builder) {
        let value = self.subgroup_value(b);
        let is_taken = b.compare_imm(CompareOp::Eq, value, self.rng.u32(..3));
        self.jump_if(b, is_taken);
    }

    /// Asserts, along with something else, that a value indexes the table, and lets that entry decide on a barrier.
    pub(super) fn assert_and_meet(&mut self, b: &mut Builder) {
        let index = pick(self.rng, &self.values);
        let index = b.binary_imm(BinaryOp::Mul, index, self.pick(&[1, 3]));
        let len = b.constant(TABLE_LEN);
        let outside = b.le(len, index);
        let other = b.compare_imm(CompareOp::Eq, self.id, self.pick(&[3, 99, 99]));
        let fails = b.or(other, outside);
        self.panic_if(b, fails);
        let entry = self.read_table(b, index);
        let meets = b.compare_imm(CompareOp::Lt, entry, 12);
        b.when(meets, |b| b.push(Op::Barrier));
    }
}
