//! Products on [cooperative matrices](crate::Cooperative).
//!
//! Nobody knows which lane holds which of their sums, so those are never a tile. They start at zero, take the terms of a
//! product, and then pass through scratch memory to be added to the items' slots. The factors pass through it too.
//!
//! ```text
//! d = mma c, a, b   =>   clear sums
//!                        for each slab { scratch = a, b; fetch the next; barrier; sums += scratch; barrier }
//!                        for each patch { scratch = sums; barrier; d[slot] = c[slot] + scratch[…]; barrier }
//! ```
//!
//! | module | its job |
//! |---|---|
//! | `grid` | How subgroups share the sums, and items the tiles. |
//! | `pieces` | From arrays to registers. |
//! | `factors` | From registers and slots to scratch memory. |
//! | `sums` | From the units to slots. |
//! | `loops` | What a loop keeps from one turn to the next. |

mod factors;
mod grid;
mod loops;
mod pieces;
mod sums;

pub(super) use self::grid::Cooperation;
pub(super) use self::loops::Carried;

use self::factors::Feed;
use self::loops::Lookahead;
use super::survey::Product;
use super::{Held, Lowering};
use crate::{BinaryOp, CooperativeOp, Factors, MatrixOp, Op, Place, Scalar, Sums, Unroll, Value};

/// A product of more slabs does them in a loop, if its factors allow that.
const MOST_UNROLLED_SLABS: u32 = 4;

impl Lowering<'_> {
    /// Defines the product's `result`, unless a loop keeps its sums.
    pub(super) fn multiply_cooperatively(
        &mut self,
        product: Product,
        format: Factors,
        [sum, result]: [Value; 2],
        factors: [Value; 2],
    ) -> Option<Held> {
        let ahead = self.carried.lookaheads.get(&result).cloned();
        let kept = self.carried.sums.get(&result).copied();
        let sums = kept.unwrap_or_else(|| self.cleared_sums(product, format));
        self.add_product(product, sums, factors, ahead.as_ref());
        kept.is_none().then(|| Held::Slots(self.add_sums(product, sums, self.slots(sum))))
    }

    fn add_product(&mut self, product: Product, sums: Sums, factors: [Value; 2], ahead: Option<&Lookahead>) {
        let sources = factors.map(|tile| self.unread(tile));
        let feed = &match ahead {
            Some(ahead) => ahead.feed.clone(),
            None => self.plan_feed(product, sums.format, sources.map(|source| source.map(|source| source.along))),
        };
        let now = [0, 1].map(|side| sources[side].map(|source| self.extent(feed.slabs[side].cut, source)));
        let next = ahead.map_or([None; 2], |ahead| self.look_ahead(ahead));
        let slabs = product.depth / feed.depth;

        // Each slab's registers go to the first slab that has none yet, which may be of the loop's next turn.
        let fetch = |this: &mut Self, number: u32, first_step: Value| {
            for (side, slab) in feed.slabs.iter().enumerate() {
                let lead = slab.registers.len() as u32;
                let first_step = this.b.binary_imm(BinaryOp::Add, first_step, lead * feed.depth);
                let first_step = this.b.binary_imm(BinaryOp::Sub, first_step, (number + lead) / slabs * product.depth);
                let extent = if number + lead < slabs { now[side] } else { next[side] };
                extent.into_iter().for_each(|extent| this.fetch_pieces(slab, number, extent, first_step));
            }
        };
        let add_slab = |this: &mut Self, number: u32, first_step: Value| {
            this.write_slabs(feed, factors, number, first_step);
            fetch(this, number, first_step);
            this.b.push(Op::Barrier);
            this.multiply_slabs(sums, feed);
            this.b.push(Op::Barrier);
        };

        for (side, slab) in feed.slabs.iter().enumerate().filter(|&(side, _)| next[side].is_none()) {
            now[side].into_iter().for_each(|extent| self.fetch_first_slabs(slab, extent));
        }
        // Slots cannot be chosen at run time.
        let looped = if slabs > MOST_UNROLLED_SLABS && sources.iter().all(Option::is_some) { slabs - 1 } else { 0 };
        if looped > 0 {
            self.count(looped, Unroll::By(1), |this, number| {
                let first_step = this.b.binary_imm(BinaryOp::Mul, number, feed.depth);
                add_slab(this, 0, first_step);
            });
        }
        for number in looped..slabs {
            let first_step = self.b.constant(number * feed.depth);
            add_slab(self, number, first_step);
        }
    }

    fn multiply_slabs(&mut self, sums: Sums, feed: &Feed) {
        let corner = self.subgroup_corner();
        let factors = feed.slabs.each_ref().map(|slab| slab.lines);
        let places = [0, 1].map(|side| {
            let start = self.b.binary_imm(BinaryOp::Mul, corner[side], factors[side].strides(sums.format)[0]);
            self.place(feed.slabs[side].root, start, feed.slabs[side].start)
        });
        self.cooperate(CooperativeOp::Multiply { sums, steps: feed.depth / sums.depth, factors }, &places);
    }

    /// The `u32` row and column where the subgroup's first block starts.
    fn subgroup_corner(&mut self) -> [Value; 2] {
        let Cooperation { units, grid } = self.cooperation();
        let id = self.matrix(MatrixOp::Cooperative(CooperativeOp::Subgroup(units.lanes)), &[], &[], &[Scalar::U32])[0];
        [(BinaryOp::Div, units.block[0]), (BinaryOp::Rem, units.block[1])].map(|(op, side)| {
            let position = self.b.binary_imm(op, id, grid[1]);
            self.b.binary_imm(BinaryOp::Mul, position, side)
        })
    }

    fn cooperate(&mut self, op: CooperativeOp, places: &[Place]) {
        self.matrix(MatrixOp::Cooperative(op), places, &[], &[]);
    }

    fn cooperation(&self) -> Cooperation {
        self.plan.cooperation.expect("only such a plan has cooperative products")
    }
}
