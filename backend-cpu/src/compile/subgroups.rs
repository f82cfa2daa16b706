//! Subgroups, which are runs of [`SUBGROUP_SIZE`] items in the order of their ids.
//!
//! Vector code has whole subgroups in its lanes. Where a kernel cannot have that, its lanes pass values through local
//! memory, and wait for each other in a loop.

use falx_ir::legalize::position_in_group;
use falx_ir::{AtomicOp, BinaryOp, Builder, CompareOp, Expr, Kernel, Op, Place, Root, Scalar, Value, Var};

use crate::SUBGROUP_SIZE;

/// Replaces every shuffle and ballot.
pub(super) fn emulate(kernel: &mut Kernel) {
    kernel.rebuild(|b, body| {
        let exchange = Exchange::new(b);
        b.rewrite(body, &mut |b, op| {
            let (old, new) = match op {
                Op::Let(old, Expr::Shuffle(value, from)) => {
                    let words = exchange.share(b, value);
                    let lane = b.binary_imm(BinaryOp::And, from, SUBGROUP_SIZE - 1);
                    (old, exchange.read(b, words, lane))
                }
                Op::Let(old, Expr::Ballot(vote)) => (old, exchange.ballot(b, vote)),
                op => return b.push(op),
            };
            b.alias(old, new);
        });
    });
}

struct Exchange {
    /// Two sets of words for each subgroup, which take turns: a lane may write the next while others read the last.
    words: Root,
    /// Counts the words that the subgroup has written.
    arrivals: Place,
    /// Counts the item's exchanges.
    turns: Var,
    subgroup: Value,
    lane: Value,
    /// How many lanes the subgroup has.
    lanes: Value,
}

impl Exchange {
    fn new(b: &mut Builder) -> Self {
        let items: u32 = b.kernel().group().iter().product();
        let subgroups = u64::from(items.div_ceil(SUBGROUP_SIZE));
        let position = position_in_group(b);
        let subgroup = b.binary_imm(BinaryOp::Div, position, SUBGROUP_SIZE);
        let lane = b.binary_imm(BinaryOp::Rem, position, SUBGROUP_SIZE);
        let first = b.sub(position, lane);
        let all = b.constant(items);
        let left = b.sub(all, first);
        let lanes = b.binary_imm(BinaryOp::Min, left, SUBGROUP_SIZE);
        let arrivals = Place { root: b.local("arrivals", 4 * subgroups), index: b.cast(Scalar::U64, subgroup) };
        let zero = b.constant(0u32);
        b.push(Op::AtomicStore(arrivals, zero));
        b.push(Op::Barrier);
        let words = b.local("words", 2 * 4 * u64::from(SUBGROUP_SIZE) * subgroups);
        Self { words, arrivals, turns: b.var("exchanges", Scalar::U32), subgroup, lane, lanes }
    }

    /// Writes the lane's word, waits for those of the others, and gives the `u32` index of the first.
    fn share(&self, b: &mut Builder, word: Value) -> Value {
        let before = b.get(self.turns);
        let turns = b.binary_imm(BinaryOp::Add, before, 1);
        b.set(self.turns, turns);
        let parity = b.binary_imm(BinaryOp::And, turns, 1);
        let pair = b.binary_imm(BinaryOp::Mul, self.subgroup, 2);
        let set = b.add(pair, parity);
        let words = b.binary_imm(BinaryOp::Mul, set, SUBGROUP_SIZE);
        let own = self.place(b, words, self.lane);
        b.store(own, word);

        let one = b.constant(1u32);
        b.atomic(AtomicOp::Add, self.arrivals, one);
        let expected = b.mul(turns, self.lanes);
        b.repeat(|b, label| {
            // The counts wrap.
            let arrived = b.emit(Scalar::U32, Expr::AtomicLoad(self.arrivals));
            let missing = b.sub(expected, arrived);
            let missing = b.cast(Scalar::I32, missing);
            let are_all_here = b.compare_imm(CompareOp::Le, missing, 0);
            b.break_if(are_all_here, label);
        });
        words
    }

    fn place(&self, b: &mut Builder, words: Value, lane: Value) -> Place {
        let index = b.add(words, lane);
        Place { root: self.words, index: b.cast(Scalar::U64, index) }
    }

    fn read(&self, b: &mut Builder, words: Value, lane: Value) -> Value {
        let place = self.place(b, words, lane);
        b.load(Scalar::U32, place)
    }

    fn ballot(&self, b: &mut Builder, vote: Value) -> Value {
        let vote = b.cast(Scalar::U32, vote);
        let bit = b.shl(vote, self.lane);
        let words = self.share(b, bit);
        let none = b.constant(0u32);
        let bits = (0..SUBGROUP_SIZE).fold(none, |bits, lane| {
            let lane = b.constant(lane);
            let word = self.read(b, words, lane);
            let exists = b.lt(lane, self.lanes);
            let bit = b.select(exists, word, none);
            b.or(bits, bit)
        });
        b.cast(Scalar::U64, bits)
    }
}
