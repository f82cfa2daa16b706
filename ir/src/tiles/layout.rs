//! Which item holds which element of a tile.
//!
//! On each axis, some bits of an element's index are bits of its item's id, and the others number the item's *slots*.
//! That holds for a tile of any size, so some slots may lie outside one. An axis of length 1 is the exception: every
//! item has a copy along it.

use super::Lowering;
use super::survey::Survey;
use crate::{BinaryOp, Builder, CompareOp, Tuning, Value};

/// The bits of a lane's id in a subgroup.
pub(super) const LANE_BITS: u32 = 5;

/// The side of the square that a subgroup's matrix operations cover at once.
pub(super) const BLOCK: u32 = 16;

/// Tiles are spread over more items until each has at most this many slots of any, and there are this many items.
const COMFORTABLE_SLOTS: u32 = 32;
const ENOUGH_ITEMS: u32 = 64;

/// With this many items in a row, no gang lies across two.
pub(super) const GANG_ROW: u32 = 32;

/// The layout of every tile in a kernel.
#[derive(Clone)]
pub(super) struct Layout {
    /// The rows, and the columns.
    pub axes: [Axis; 2],
}

#[derive(Clone)]
pub(super) struct Axis {
    /// The bits of an index that say who holds it, lowest first.
    pub bits: Vec<SharedBit>,
    /// Slots come in whole blocks of this many indices.
    block: u32,
}

/// A bit that an index and an item's id have in common, by its position in each.
#[derive(Clone, Copy)]
pub(super) struct SharedBit {
    pub index: u32,
    pub item: u32,
}

fn bits(count: u32, index: u32, item: u32) -> impl Iterator<Item = SharedBit> {
    (0..count).map(move |n| SharedBit { index: index + n, item: item + n })
}

impl Layout {
    /// The layout of matrix units' sums, with `2 ^ subgroup_bits` subgroups along each axis.
    pub fn for_matrices([down, across]: [u32; 2]) -> Self {
        let rows = bits(3, 0, 2).chain(bits(down, BLOCK.ilog2(), LANE_BITS));
        let columns = bits(2, 1, 0).chain(bits(across, BLOCK.ilog2(), LANE_BITS + down));
        Self { axes: [rows.collect(), columns.collect()].map(|bits| Axis { bits, block: BLOCK }) }
    }

    /// The layout that leaves each item least to do. It has runs of up to 4 neighbours, if wide accesses pay.
    pub fn portable(survey: &Survey, most_items: u32, tuning: &Tuning) -> Self {
        // A gang in one row of a sum shares each element of the left factor, and loads the right's as a vector.
        let columns = survey.products.iter().filter(|_| tuning.gangs).map(|product| product.shape[1]).max();
        let mut counts = [0, columns.unwrap_or(1).min(GANG_ROW).min(most_items).ilog2()];
        loop {
            let now = Self::grid(counts, [0, 0]);
            let is_enough = now.items() >= ENOUGH_ITEMS && now.most_slots(survey) <= COMFORTABLE_SLOTS;
            let [down, across] = counts;
            let work = |counts| Self::grid(counts, [0, 0]).work(survey);
            let doubled = if work([down + 1, across]) < work([down, across + 1]) { 0 } else { 1 };
            let mut next = counts;
            next[doubled] += 1;
            if is_enough || 2 * now.items() > most_items || work(next) == work(counts) {
                break;
            }
            counts = next;
        }
        // Neighbouring rows are for a gang to find in one line of the cache.
        let has_runs = [tuning.vectorize || columns.is_some(), tuning.vectorize];
        let run_bits = [0, 1].map(|axis| {
            let run = if has_runs[axis] { 4 } else { 1 };
            let lens = survey.held.iter().map(|(shape, _)| shape[axis]).filter(|&len| len > 1);
            (lens.min().unwrap_or(1) >> counts[axis]).clamp(1, run).ilog2()
        });
        let grid = Self::grid(counts, run_bits);
        if !tuning.gangs && !survey.products.is_empty() && !survey.prefers_whole_rows {
            grid.in_patches()
        } else {
            grid
        }
    }

    /// The same grid, with a subgroup's lanes on a patch of 4 rows and 8 columns, and every four of them on a square.
    ///
    /// Local memory serves a wide load in half the time if the lanes ask for it in such pairs.
    fn in_patches(mut self) -> Self {
        if self.axes[0].bits.len() < 2 || self.axes[1].bits.len() < 3 {
            return self;
        }
        let lane_bits: [&[u32]; 2] = [&[1, 4], &[0, 2, 3]];
        let mut subgroup_bits = LANE_BITS..;
        for (axis, lane_bits) in self.axes.iter_mut().zip(lane_bits) {
            let item_bits = lane_bits.iter().copied().chain(&mut subgroup_bits);
            axis.bits.iter_mut().zip(item_bits).for_each(|(bit, item)| bit.item = item);
        }
        self
    }

    /// `2 ^ counts` items along each axis, each with runs of `2 ^ run_bits`.
    pub fn grid([down, across]: [u32; 2], run_bits: [u32; 2]) -> Self {
        let rows = bits(down, run_bits[0], across).collect();
        let columns = bits(across, run_bits[1], 0).collect();
        Self { axes: [rows, columns].map(|bits| Axis { bits, block: 1 }) }
    }

    /// About how many operations an item does for all tiles.
    fn work(&self, survey: &Survey) -> u64 {
        let elements = survey.held.iter().map(|&(shape, _)| u64::from(self.slots(shape)));
        let products = survey.products.iter().map(|product| {
            let [rows, columns] = self.counts(product.shape).map(|count| count as u64);
            u64::from(product.depth) * (rows * columns + rows + columns)
        });
        elements.chain(products).sum()
    }

    pub fn items(&self) -> u32 {
        1 << (self.axes[0].bits.len() + self.axes[1].bits.len())
    }

    /// How many slots an item has along each axis of a tile.
    pub fn counts(&self, shape: [u32; 2]) -> [usize; 2] {
        [0, 1].map(|axis| self.axes[axis].offsets(shape[axis]).len())
    }

    /// How many it has in all.
    pub fn slots(&self, shape: [u32; 2]) -> u32 {
        let [rows, columns] = self.counts(shape);
        (rows as u32).saturating_mul(columns as u32)
    }

    pub fn most_slots(&self, survey: &Survey) -> u32 {
        survey.held.iter().map(|&(shape, _)| self.slots(shape)).max().unwrap_or(0)
    }
}

impl Axis {
    /// The bits of an index that say who holds it. That is also the greatest index of any item's first slot.
    pub fn spread(&self) -> u32 {
        self.bits.iter().map(|bit| 1 << bit.index).sum()
    }

    /// How far after its first slot each of an item's slots lies, along an axis of this length.
    pub fn offsets(&self, len: u32) -> Vec<u32> {
        let spread = self.spread();
        let end = if len == 1 { 1 } else { len.next_multiple_of(self.block) };
        (0..end).filter(|index| index & spread == 0).collect()
    }

    /// How many neighbours an item holds, up to `most`, which is a power of two.
    pub fn run(&self, most: u32) -> u32 {
        self.bits.first().map_or(most, |lowest| most.min(1 << lowest.index))
    }

    /// A length that takes in every slot of every item.
    pub fn cover(&self, len: u32) -> u32 {
        len.next_multiple_of((self.spread() + 1).next_power_of_two().max(self.block))
    }

    /// The index of an item's first slot.
    pub fn first(&self, b: &mut Builder, item: Value) -> Value {
        let fields = self.bits.chunk_by(|low, high| (low.index + 1, low.item + 1) == (high.index, high.item));
        let zero = b.constant(0_u32);
        fields.fold(zero, |index, field| {
            let shifted = b.binary_imm(BinaryOp::Shr, item, field[0].item);
            let part = b.binary_imm(BinaryOp::And, shifted, (1_u32 << field.len()) - 1);
            let placed = b.binary_imm(BinaryOp::Shl, part, field[0].index);
            b.add(index, placed)
        })
    }
}

/// One of an item's rows or columns of a tile.
#[derive(Clone, Copy)]
pub(super) struct Line {
    /// How far it is from the item's first.
    pub offset: u32,
    /// Its `u32` index in the tile.
    pub index: Value,
    /// Whether that is inside the tile. It is a constant if it holds for every item.
    pub exists: Value,
}

impl Lowering<'_> {
    /// The rows or columns of which the item has a copy.
    pub(super) fn lines(&mut self, axis: usize, len: u32) -> Vec<Line> {
        if len > 1 {
            return self.own_lines(axis, len);
        }
        vec![Line { offset: 0, index: self.b.constant(0_u32), exists: self.b.constant(true) }]
    }

    /// The same, but each exists for only one of the items along the axis.
    pub(super) fn own_lines(&mut self, axis: usize, len: u32) -> Vec<Line> {
        let layout = &self.layout.axes[axis];
        let line = |offset| {
            let index = self.b.binary_imm(BinaryOp::Add, self.first[axis], offset);
            let always = offset + layout.spread() < len;
            let exists = if always { self.b.constant(true) } else { self.b.compare_imm(CompareOp::Lt, index, len) };
            Line { offset, index, exists }
        };
        layout.offsets(len).into_iter().map(line).collect()
    }
}

/// The row and the column of each slot, in order.
pub(super) fn crossings<'a>(rows: &'a [Line], columns: &'a [Line]) -> impl Iterator<Item = [Line; 2]> + 'a {
    rows.iter().flat_map(move |&row| columns.iter().map(move |&column| [row, column]))
}
