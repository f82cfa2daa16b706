//! The operations of cooperative matrices, for targets that have none.
//!
//! This is slow. It is there to say exactly what each means, so that the code which is made for them can be tested on any
//! device. Subgroups are dealt their items as cards are, and lanes their sums, so that code which guesses at either fails.

use std::collections::HashMap;

use super::matrices::count;
use crate::{
    BinaryOp, Builder, Builtin, CooperativeOp, Factors, Kernel, Lines, Matrix, MatrixOp, Op, Place, Root, Scalar, Sums,
    Value,
};

/// Leaves no [`MatrixOp::Cooperative`].
pub fn cooperative(kernel: &mut Kernel) {
    if !kernel.has_cooperative_matrices() {
        return;
    }
    let mut roots = HashMap::new();
    kernel.rewrite(|b, op| {
        let Op::Matrix(matrix) = &op else { return b.push(op) };
        let Matrix { op: MatrixOp::Cooperative(what), ref places, ref results, .. } = **matrix else {
            return b.push(op);
        };
        let mut share = |b: &mut Builder, sums: Sums| {
            let bytes = 4 * u64::from(sums.counts[0] * sums.counts[1] * slots_in_block(sums));
            Share { sums, root: *roots.entry(sums.number).or_insert_with(|| b.private("sums", bytes)) }
        };
        match what {
            CooperativeOp::Subgroup(lanes) => {
                let id = deal(b, BinaryOp::Rem, lanes);
                b.alias(results[0], id);
            }
            CooperativeOp::Clear(sums) => share(b, sums).clear(b),
            CooperativeOp::Multiply { sums, steps, factors } => share(b, sums).multiply(b, steps, factors, places),
            CooperativeOp::Store { sums, block, pitch } => share(b, sums).store(b, block, pitch, places[0]),
        }
    });
}

/// The item's subgroup for `Rem`, and its lane for `Div`.
fn deal(b: &mut Builder, op: BinaryOp, lanes: u32) -> Value {
    let item = b.builtin(Builtin::LocalId(0));
    b.binary_imm(op, item, b.kernel().group()[0] / lanes)
}

fn slots_in_block(sums: Sums) -> u32 {
    (sums.block[0] * sums.block[1]).div_ceil(sums.lanes)
}

/// An item's part of a set of sums.
#[derive(Clone, Copy)]
struct Share {
    sums: Sums,
    root: Root,
}

impl Share {
    fn clear(self, b: &mut Builder) {
        count(b, self.sums.counts[0] * self.sums.counts[1], |b, block| {
            self.each_sum(b, block, |b, place, _| {
                let start = b.constant(self.sums.start());
                b.store(place, start);
            });
        });
    }

    fn multiply(self, b: &mut Builder, steps: u32, factors: [Lines; 2], starts: &[Place]) {
        let Sums { format, depth, counts, spacing, .. } = self.sums;
        count(b, counts[0] * counts[1], |b, block| {
            self.each_sum(b, block, |b, place, [row, column]| {
                let outer = b.formulas([block, row, column], |[block, row, column]| {
                    [block / counts[1] * spacing[0] + row, block % counts[1] * spacing[1] + column]
                });
                count(b, steps * depth, |b, inner| {
                    let [x, y] = [0, 1].map(|side| read(b, format, factors[side], starts[side], [outer[side], inner]));
                    let sum = b.load(format.sum(), place);
                    let sum = b.formula([sum, x, y], |[sum, x, y]| sum + x * y);
                    b.store(place, sum);
                });
            });
        });
    }

    fn store(self, b: &mut Builder, [down, across]: [u32; 2], pitch: u32, start: Place) {
        let block = b.constant(down * self.sums.counts[1] + across);
        self.each_sum(b, block, |b, place, [row, column]| {
            let index = b.formula([start.index, row, column], |[start, row, column]| {
                (start >> 2) + (row * (pitch / 4) + column).cast(Scalar::U64)
            });
            let sum = b.load(self.sums.format.sum(), place);
            let bits = b.bitcast(Scalar::U32, sum);
            b.store(Place { index, ..start }, bits);
        });
    }

    /// Visits the place of each of the item's sums in a block, and its position there.
    fn each_sum(self, b: &mut Builder, block: Value, visit: impl FnOnce(&mut Builder, Place, [Value; 2])) {
        let Sums { lanes, block: [rows, columns], .. } = self.sums;
        let slots = slots_in_block(self.sums);
        let lane = deal(b, BinaryOp::Div, lanes);
        count(b, slots, |b, slot| {
            let [index, exists, row, column] = b.formulas([block, slot, lane], |[block, slot, lane]| {
                let number = slot * lanes + lane;
                [(block * slots + slot).cast(Scalar::U64), number.lt(rows * columns), number % rows, number / rows]
            });
            b.when(exists, |b| visit(b, Place { root: self.root, index }, [row, column]));
        });
    }
}

/// An element of a factor, in the type of the sums.
fn read(b: &mut Builder, format: Factors, lines: Lines, start: Place, [outer, inner]: [Value; 2]) -> Value {
    let strides = lines.strides(format);
    let [index, shift] = b.formulas([start.index, outer, inner], |[start, outer, inner]| {
        let byte = start.cast(Scalar::U32) + outer * strides[0] + inner * strides[1];
        [(byte >> 2).cast(Scalar::U64), (byte & 3) * 8]
    });
    let word = b.load(Scalar::U32, Place { index, ..start });
    let lowest = b.binary(BinaryOp::Shr, word, shift);
    format.widen(b, lowest)
}
