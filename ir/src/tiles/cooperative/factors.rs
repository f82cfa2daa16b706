//! Puts a cooperative product's factors in scratch memory, a *slab* of the inner dimension at a time.

use super::pieces::Cut;
use crate::tiles::memory::{Source, WIDEST};
use crate::tiles::product::RUN;
use crate::tiles::scratch::RESERVED_BYTES;
use crate::tiles::survey::Product;
use crate::tiles::{Held, Lowering};
use crate::{BinaryOp, CompareOp, Factors, Lines, Op, Panels, Place, Root, Value, Var};

/// The most words of a slab that an item fetches by choice.
const MOST_WORDS: u32 = 32;

/// The most scratch memory that is taken by choice, in bytes.
const MOST_BYTES: u64 = 48 << 10;

/// How a product's factors reach the units.
#[derive(Clone)]
pub(super) struct Feed {
    /// The inner dimension of a slab. It divides the product's.
    pub depth: u32,
    pub slabs: [Slab; 2],
}

/// One factor's part of a [`Feed`].
#[derive(Clone)]
pub(super) struct Slab {
    pub root: Root,
    /// Where it starts, in bytes.
    pub start: u32,
    pub lines: Lines,
    pub cut: Cut,
    /// The sets of variables that slabs take in turn for the item's pieces, if the factor is in its array.
    pub registers: Vec<Vec<Var>>,
}

impl Slab {
    /// The registers of the `number`th slab of a product.
    pub fn words(&self, number: u32) -> &[Var] {
        &self.registers[number as usize % self.registers.len()]
    }

    /// The bytes from an element to the next on each axis.
    fn strides(&self) -> [u32; 2] {
        [0, 1].map(|axis| if axis == self.cut.along { self.cut.size } else { self.lines.pitch })
    }
}

/// The lines of a slab and their bytes in all, with room for every block of sums that are padded to `outer`.
fn arrangement(cut: Cut, outer: u32) -> (Lines, u64) {
    let padded = [0, 1].map(|axis| if axis == cut.side { outer } else { cut.shape[axis] });
    // With an odd number of pieces, eight lines meet every bank once.
    let pitch = ((padded[cut.along] * cut.size / WIDEST) | 1) * WIDEST;
    (Lines { pitch, transposed: cut.along == cut.side }, u64::from(pitch) * u64::from(padded[1 - cut.along]))
}

impl Lowering<'_> {
    /// Where a factor is, unless the items hold it.
    pub(super) fn unread(&self, tile: Value) -> Option<Source> {
        match self.tiles[&tile] {
            Held::Unread(source) => Some(source),
            Held::Slots(_) | Held::Staged(_) => None,
        }
    }

    /// The bytes of scratch memory that a cooperative product should keep to.
    pub(super) fn cooperative_room(&self) -> u64 {
        let alignment = u64::from(Panels::ALIGNMENT);
        self.spare_memory.saturating_sub(RESERVED_BYTES).min(MOST_BYTES) / alignment * alignment
    }

    /// Takes the deepest slab that fits. A factor in an array has the axis that is contiguous there.
    pub(super) fn plan_feed(&mut self, product: Product, format: Factors, contiguous: [Option<usize>; 2]) -> Feed {
        let cooperation = self.cooperation();
        let outer = [0, 1].map(|side| product.shape[side].next_multiple_of(cooperation.spacing()[side]));
        let items = self.layout.items();
        let cut = |side: usize, depth: u32| {
            let shape = [0, 1].map(|axis| if axis == side { product.shape[side] } else { depth });
            Cut { side, along: contiguous[side].unwrap_or(1), size: format.size(), shape, items }
        };
        let words = |side: usize, depth| contiguous[side].map_or(0, |_| cut(side, depth).pieces() * RUN);
        let bytes = |side: usize, depth| arrangement(cut(side, depth), outer[side]).1;
        let fits = |&depth: &u32| {
            product.depth.is_multiple_of(depth)
                && bytes(0, depth) + bytes(1, depth) <= self.cooperative_room()
                && words(0, depth) + words(1, depth) <= MOST_WORDS
        };
        let step = self.step_depth(format);
        let depth = (1..=product.depth / step).rev().map(|steps| steps * step).find(fits).unwrap_or(step);

        // No side of a tile is so long that one step of it could overflow these.
        let ends = [bytes(0, depth), bytes(0, depth) + bytes(1, depth)].map(|end| end as u32);
        let root = self.scratch(ends[1] / 4);
        let slabs = [0, 1].map(|side| Slab {
            root,
            start: [0, ends[0]][side],
            lines: arrangement(cut(side, depth), outer[side]).0,
            cut: cut(side, depth),
            registers: vec![self.registers(words(side, depth))],
        });
        Feed { depth, slabs }
    }

    /// Writes the `number`th slab of both factors, which starts at a step. Those that are in arrays have been fetched.
    pub(super) fn write_slabs(&mut self, feed: &Feed, factors: [Value; 2], number: u32, first_step: Value) {
        let mut unread = Vec::new();
        let mut is_done = self.b.constant(true);
        for (slab, tile) in feed.slabs.iter().zip(factors) {
            let Some(source) = self.unread(tile) else {
                self.write_slots(slab, tile, number * feed.depth);
                continue;
            };
            self.write_fetched(slab, number);
            let is_all_fetched = self.is_all_fetched(slab.cut, source);
            is_done = self.b.and(is_done, is_all_fetched);
            unread.push((slab, source));
        }
        let write_the_rest = |this: &mut Self| {
            for (slab, source) in unread {
                this.read_unfetched(slab.cut, source, first_step, |this, position, words| {
                    let place = this.slab_place(slab, position, [0, 0]);
                    this.b.push(Op::StoreWide(place, words));
                });
            }
        };
        self.if_else(is_done, |_| {}, write_the_rest);
    }

    fn write_fetched(&mut self, slab: &Slab, number: u32) {
        let own = self.own_piece(slab.cut);
        for (distance, vars) in slab.cut.distances().zip(slab.words(number).chunks(RUN as usize)) {
            let [has_row, has_column] = [0, 1].map(|axis| {
                let rest = slab.cut.shape[axis] - distance[axis];
                match slab.cut.reach()[axis] <= rest {
                    true => self.b.constant(true),
                    false => self.b.compare_imm(CompareOp::Lt, own[axis], rest),
                }
            });
            let exists = self.b.and(has_row, has_column);
            self.when(exists, |this| {
                let place = this.slab_place(slab, own, distance);
                let words = this.get_all(vars);
                this.b.push(Op::StoreWide(place, words));
            });
        }
    }

    /// For a factor that the items hold. Each has whole words of it.
    fn write_slots(&mut self, slab: &Slab, tile: Value, first_step: u32) {
        let cut = slab.cut;
        let inner = 1 - cut.side;
        let steps = first_step..first_step + cut.shape[inner];
        let shape = self.survey.values[&tile].shape;
        let [rows, columns] = [0, 1].map(|axis| self.own_lines(axis, shape[axis]));
        let per_word = 4 / cut.size as usize;
        for (&row, slots) in rows.iter().zip(self.slots(tile).chunks(columns.len())) {
            for (&column, elements) in columns.iter().step_by(per_word).zip(slots.chunks(per_word)) {
                let lines = [row, column];
                let Some((_, is_in_slab)) = self.in_slab(inner, lines[inner], &steps) else { continue };
                let writes = self.b.and(is_in_slab, lines[cut.side].exists);
                self.when(writes, |this| {
                    let mut position = this.first;
                    let mut distance = lines.map(|line| line.offset);
                    // Only the item's own part of the index takes it into the slab, if its slot's does not.
                    let skipped = first_step.min(distance[inner]);
                    distance[inner] -= skipped;
                    position[inner] = this.b.binary_imm(BinaryOp::Sub, position[inner], first_step - skipped);
                    let place = this.slab_place(slab, position, distance);
                    let word = this.join_factors(elements);
                    this.b.store(place, word);
                });
            }
        }
    }

    /// The word that is `distance` from a position in a slab.
    fn slab_place(&mut self, slab: &Slab, position: [Value; 2], distance: [u32; 2]) -> Place {
        let strides = slab.strides();
        let [down, across] = [0, 1].map(|axis| self.b.binary_imm(BinaryOp::Mul, position[axis], strides[axis]));
        let byte = self.b.add(down, across);
        let word = self.b.binary_imm(BinaryOp::Shr, byte, 2);
        self.place(slab.root, word, (slab.start + distance[0] * strides[0] + distance[1] * strides[1]) / 4)
    }
}
