//! Products by their formula, which work for any type, in any layout.
//!
//! The factors are in local memory. At each step of the inner dimension, an item reads one element for each of its rows
//! and one for each of its columns, and so updates every slot.

use std::ops::Range;

use super::formula::by_field;
use super::layout::{Line, crossings};
use super::memory::{Source, WIDEST};
use super::plan::Method;
use super::scratch::{slabs, words};
use super::staging::Staged;
use super::survey::Product;
use super::{Held, Lowering};
use crate::{BinaryOp, CompareOp, Formula, Op, Scalar, Unroll, Value, Var};

/// The words in the widest access.
const RUN: u32 = WIDEST / 4;

/// An item's loads of a slab are all in flight at once if they are no more than this.
const MOST_UNROLLED: u32 = 16;

/// An item's slots of a sum, while a loop adds to them.
struct Sums<'a> {
    /// The fields of each.
    vars: Vec<Vec<Var>>,
    /// The item's rows and columns.
    lines: [Vec<Line>; 2],
    formula: &'a Formula,
}

/// The place of one field of a factor in scratch memory.
struct Slab {
    tile: Value,
    element: Scalar,
    array: Range<u32>,
}

impl Lowering<'_> {
    pub(super) fn multiply(
        &mut self,
        product: Product,
        sum: &[Value],
        factors: &[Vec<Value>; 2],
        formula: &Formula,
    ) -> Vec<Held> {
        let method = self.plan.method(product);
        let only_fields = || factors.each_ref().map(|fields| fields[0]);
        if let Method::Units(format) = method {
            return vec![Held::Slots(self.multiply_by_units(product, format, sum[0], only_fields()))];
        }
        let vars = self.elements(sum, product.shape).iter().map(|fields| self.keep(fields)).collect();
        let sums = Sums { vars, lines: [0, 1].map(|axis| self.lines(axis, product.shape[axis])), formula };
        if method == Method::Staged {
            let staged = [0, 1].map(|side| self.staged_factor(product, side, only_fields()[side]));
            self.multiply_staged(product, &sums, staged);
        } else {
            self.multiply_in_slabs(product, &sums, factors);
        }
        by_field(&sums.vars.iter().map(|vars| self.get_all(vars)).collect::<Vec<_>>())
    }

    /// One step, given the fields of the left factor in each of the item's rows, and of the right in each column.
    fn step(&mut self, sums: &Sums<'_>, [left, right]: [Vec<Vec<Value>>; 2]) {
        let pairs = left.iter().flat_map(|left| right.iter().map(move |right| (left, right)));
        let slots = crossings(&sums.lines[0], &sums.lines[1]).zip(&sums.vars);
        for ((left, right), ([row, column], vars)) in pairs.zip(slots) {
            let args = [&self.get_all(vars)[..], left, right].concat();
            let exists = self.b.and(row.exists, column.exists);
            let results = self.apply_fused(sums.formula, &args, exists);
            self.set_all(vars, &results);
        }
    }

    fn multiply_in_slabs(&mut self, product: Product, sums: &Sums<'_>, factors: &[Vec<Value>; 2]) {
        // Runs stay aligned, and items that write along the inner dimension meet different banks.
        let pitches = product.shape.map(|len| len.next_multiple_of(RUN) + RUN);
        let element = |tile: &Value| self.survey.values[tile].element;
        let fields_words: u32 = factors[0].iter().map(|tile| words(element(tile))).sum();
        let depth = self.scratch_holds(fields_words * (pitches[0] + pitches[1])).min(product.depth);
        let mut end = 0;
        let places = [0, 1].map(|side| {
            let place = |tile: &Value| {
                let array = end..end + depth * pitches[side];
                end += words(element(tile)) * depth * pitches[side];
                Slab { tile: *tile, element: element(tile), array }
            };
            factors[side].iter().map(place).collect::<Vec<_>>()
        });

        for slab in slabs(product.depth, depth) {
            for side in 0..2 {
                for Slab { tile, array, .. } in &places[side] {
                    match self.tiles[tile] {
                        Held::Unread(source) => self.load_slab(source, 1 - side, &slab, array, pitches[side]),
                        Held::Slots(_) => self.write_slab(*tile, 1 - side, &slab, array.clone(), pitches[side]),
                        Held::Staged(_) => unreachable!("a factor is staged only if every product wants it so"),
                    }
                }
            }
            self.b.push(Op::Barrier);
            self.count(slab.end - slab.start, Unroll::Auto, |this, step| {
                let factors = [0, 1].map(|side| {
                    let start = this.b.binary_imm(BinaryOp::Mul, step, pitches[side]);
                    let lines = &sums.lines[side];
                    lines.iter().map(|&line| this.read_fields(&places[side], start, lines[0], line)).collect()
                });
                this.step(sums, factors);
            });
            self.b.push(Op::Barrier);
        }
    }

    /// `first` is the item's first line.
    fn read_fields(&mut self, fields: &[Slab], start: Value, first: Line, line: Line) -> Vec<Value> {
        let (position, offset) = match self.b.as_const(line.exists) {
            Some(always) if always.as_bool() => (first.index, line.offset),
            _ => (self.or_zero(line.exists, line.index), 0),
        };
        let index = self.b.add(start, position);
        fields.iter().map(|field| self.read_scratch_after(field.array.clone(), index, offset, field.element)).collect()
    }

    /// As [`Self::write_slab`], for a tile that is still in its array.
    fn load_slab(&mut self, source: Source, axis: usize, slab: &Range<u32>, array: &Range<u32>, pitch: u32) {
        let mut shape = source.shape;
        shape[axis] = slab.end - slab.start;
        let mut corner = [0, 0];
        corner[axis] = slab.start;
        self.load_each(source, corner, shape, |this, position, value| {
            let start = this.b.binary_imm(BinaryOp::Mul, position[axis], pitch);
            let index = this.b.add(start, position[1 - axis]);
            this.write_scratch(array.clone(), index, value);
        });
    }

    /// Has the items share out the loads of a part of a tile, with neighbouring items on neighbouring elements. `visit`
    /// gets each element's position in the part.
    pub(super) fn load_each(
        &mut self,
        source: Source,
        corner: [u32; 2],
        shape: [u32; 2],
        visit: impl FnOnce(&mut Self, [Value; 2], Value),
    ) {
        let items = self.layout.items();
        let elements = shape[0] * shape[1];
        let turns = elements.div_ceil(items);
        let room = [0, 1].map(|axis| self.room(source.window, axis, source.shape[axis]));
        // Where copies do most of the loading, this is the rare way, and must not cost the usual one registers.
        let unroll = if turns <= MOST_UNROLLED && self.plan.stages == 0 { Unroll::Full } else { Unroll::By(4) };
        self.count(turns, unroll, |this, turn| {
            let start = this.b.binary_imm(BinaryOp::Mul, turn, items);
            let number = this.b.add(start, this.item);
            let exists = match elements.is_multiple_of(items) {
                true => this.b.constant(true),
                false => this.b.compare_imm(CompareOp::Lt, number, elements),
            };
            this.when(exists, |this| {
                let op = |axis| if axis == source.along { BinaryOp::Rem } else { BinaryOp::Div };
                let position = [0, 1].map(|axis| this.b.binary_imm(op(axis), number, shape[source.along]));
                let reaches = [0, 1].map(|axis| {
                    let index = this.b.binary_imm(BinaryOp::Add, position[axis], corner[axis]);
                    this.reach(source.window, axis, room[axis], index)
                });
                let value = this.load_element(source, reaches);
                visit(this, position, value);
            });
        });
    }

    /// For factors of one word. Each turn takes as many steps as one access has words.
    fn multiply_staged(&mut self, product: Product, sums: &Sums<'_>, factors: [Staged; 2]) {
        self.count(product.depth / RUN, Unroll::By(2), |this, turn| {
            let first_step = this.b.binary_imm(BinaryOp::Mul, turn, RUN);
            let [left, right] = [0, 1].map(|side| this.read_steps(factors[side], side, first_step, &sums.lines[side]));
            for pair in left.into_iter().zip(right) {
                this.step(sums, <[_; 2]>::from(pair).map(|values| values.into_iter().map(|it| vec![it]).collect()));
            }
        });
    }

    /// For each of [`RUN`] steps, a factor's element in each of the item's lines.
    fn read_steps(&mut self, factor: Staged, side: usize, first_step: Value, lines: &[Line]) -> Vec<Vec<Value>> {
        // From here on, the lines are its rows and the steps its columns.
        let factor = if side == 0 { factor } else { factor.transposed() };
        let start = self.locate(factor, [self.first[side], first_step]);
        let run = self.layout.axes[side].run(RUN);
        let mut read = |position: [u32; 2], count: u32| {
            let place = self.staged_place(factor, start, position, 4);
            self.load_run(factor.element, place, count)
        };
        if factor.along == 1 {
            let by_line: Vec<_> = lines.iter().map(|line| read([line.offset, 0], RUN)).collect();
            return (0..RUN as usize).map(|step| by_line.iter().map(|line| line[step]).collect()).collect();
        }
        let step = |step| {
            let runs = lines.iter().step_by(run as usize).flat_map(|line| read([line.offset, step], run));
            runs.take(lines.len()).collect()
        };
        (0..RUN).map(step).collect()
    }
}
