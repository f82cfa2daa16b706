//! Products by their formula, which work for any type, in any layout.
//!
//! The factors are in local memory. At each step of the inner dimension, an item reads one element for each of its rows
//! and one for each of its columns, and so updates every slot.

use super::formula::by_field;
use super::layout::Line;
use super::memory::WIDEST;
use super::plan::Method;
use super::prefetch::Prefetch;
use super::scratch::{slabs, words};
use super::slabs::Slab;
use super::staging::Staged;
use super::survey::Product;
use super::{Held, Lowering};
use crate::{BinaryOp, Formula, Op, Unroll, Value, Var};

/// The words in the widest access.
pub(super) const RUN: u32 = WIDEST / 4;

/// The most steps of a shallow product, and the most elements of its two factors.
const SHALLOW_STEPS: u32 = 16;
const SHALLOW_ELEMENTS: u32 = 4096;

/// A shallow product is unrolled, if an item has at least this many slots. Some drivers take long to compile that, but it
/// lets the others read each step's factors during the step before.
const LEAST_UNROLLED_SLOTS: usize = 32;

/// The words of sums that a gang keeps in registers, the most columns among them, and the steps that it takes in a turn.
const GANG_WORDS: u32 = 8;
const GANG_COLUMNS: usize = 2;
const GANG_STEPS: u32 = 4;

impl Product {
    /// Whether it has so little to load that registers hold the next turn's factors.
    pub(super) fn is_shallow(self) -> bool {
        self.depth <= SHALLOW_STEPS && self.depth * (self.shape[0] + self.shape[1]) <= SHALLOW_ELEMENTS
    }
}

/// An item's slots of a sum, while a loop adds to them.
struct Sums<'a> {
    /// The fields of each.
    vars: Vec<Vec<Var>>,
    /// The item's rows and columns.
    lines: [Vec<Line>; 2],
    /// There is none for factors that have been widened, which are just multiplied and added.
    formula: Option<&'a Formula>,
}

impl Sums<'_> {
    /// Cuts them into blocks of at most so many rows and columns.
    fn blocks(&self, [height, width]: [usize; 2]) -> Vec<Self> {
        let [rows, columns] = &self.lines;
        let block = |top: usize, left: usize| {
            let right = columns.len().min(left + width);
            let bottom = rows.len().min(top + height);
            let vars = self.vars.chunks(columns.len()).take(bottom).skip(top).flat_map(|row| &row[left..right]);
            let lines = [rows[top..bottom].to_vec(), columns[left..right].to_vec()];
            Self { vars: vars.cloned().collect(), lines, formula: self.formula }
        };
        let lefts = (0..columns.len()).step_by(width);
        lefts.flat_map(|left| (0..rows.len()).step_by(height).map(move |top| block(top, left))).collect()
    }
}

impl Lowering<'_> {
    /// The result may go straight to the variable that it is `assigned` to next.
    pub(super) fn multiply(
        &mut self,
        product: Product,
        sum: &[Value],
        factors: &[Vec<Value>; 2],
        formula: &Formula,
        prefetch: Option<Prefetch>,
        assigned: Option<Var>,
    ) -> Vec<Held> {
        let method = self.plan.method(product);
        let only_fields = || factors.each_ref().map(|fields| fields[0]);
        if let Method::Units(format) = method {
            return vec![Held::Slots(self.multiply_by_units(product, format, sum[0], only_fields()))];
        }
        // Gangs keep variables in memory from one barrier to the next, so a copy is not free.
        let vars = match assigned.filter(|_| self.options.target.tuning.gangs) {
            Some(var) => {
                let vars = self.tile_vars(var);
                self.set_all(&vars, &self.slots(sum[0]));
                vars.into_iter().map(|slot| vec![slot]).collect()
            }
            None => self.elements(sum, product.shape).iter().map(|fields| self.keep(fields)).collect(),
        };
        let formula = product.narrow_format().is_none().then_some(formula);
        let sums = Sums { vars, lines: [0, 1].map(|axis| self.lines(axis, product.shape[axis])), formula };
        if method == Method::Staged {
            let staged = [0, 1].map(|side| self.staged_factor(product, side, only_fields()[side]));
            self.multiply_staged(product, &sums, staged);
        } else {
            self.multiply_in_slabs(product, &sums, factors, prefetch.as_ref());
        }
        by_field(&sums.vars.iter().map(|vars| self.get_all(vars)).collect::<Vec<_>>())
    }

    /// One step for one of the item's rows, given the fields of the left factor there, and of the right in each column.
    fn step(&mut self, sums: &Sums<'_>, row: usize, left: &[Value], right: &[Vec<Value>]) {
        let [rows, columns] = &sums.lines;
        for ((right, column), vars) in right.iter().zip(columns).zip(&sums.vars[row * columns.len()..]) {
            let args = [&self.get_all(vars), left, right].concat();
            let exists = self.b.and(rows[row].exists, column.exists);
            let results = match sums.formula {
                Some(formula) => self.apply_fused(formula, &args, exists),
                None => vec![self.multiply_add(args[0], args[1], args[2])],
            };
            self.set_all(vars, &results);
        }
    }

    fn multiply_in_slabs(
        &mut self,
        product: Product,
        sums: &Sums<'_>,
        factors: &[Vec<Value>; 2],
        prefetch: Option<&Prefetch>,
    ) {
        let depth = self.slab_depth(product, &factors[0]);
        let fields = self.place_slabs(product, factors, depth);
        // Slots cannot be chosen at run time, but a part of an array can, and then the code need not grow with the depth.
        let is_unread = factors.iter().flatten().all(|field| matches!(self.tiles[field], Held::Unread(_)));
        let looped = Some(product.depth / depth).filter(|&whole| is_unread && whole > 1);
        if let Some(turns) = looped {
            self.count(turns, Unroll::By(1), |this, turn| {
                let first_step = this.b.binary_imm(BinaryOp::Mul, turn, depth);
                fields.iter().flatten().for_each(|field| this.load_slab(field, first_step, depth));
                this.b.push(Op::Barrier);
                this.add_slab(product, sums, &fields, depth);
            });
        }
        for slab in slabs(product.depth, depth).skip(looped.unwrap_or(0) as usize) {
            for field in fields.iter().flatten() {
                self.fill_slab(field, &slab, prefetch.and_then(|prefetch| prefetch.share_of(field.tile)));
            }
            self.b.push(Op::Barrier);
            prefetch.into_iter().for_each(|prefetch| self.fetch_ahead(prefetch));
            self.add_slab(product, sums, &fields, slab.end - slab.start);
        }
    }

    /// Adds the terms of a slab of so many steps, and ends with a barrier.
    fn add_slab(&mut self, product: Product, sums: &Sums<'_>, fields: &[Vec<Slab>; 2], steps: u32) {
        if self.options.target.tuning.gangs {
            return self.add_slab_in_blocks(sums, fields, steps);
        }
        if product.is_shallow() && sums.vars.len() >= LEAST_UNROLLED_SLOTS {
            let turn = self.b.constant(0_u32);
            self.add_steps(sums, fields, turn, steps);
        } else {
            self.count(steps, Unroll::Auto, |this, step| this.add_steps(sums, fields, step, 1));
        }
        self.b.push(Op::Barrier);
    }

    /// A gang has too few registers for all its sums, so it goes through the slab once for each block of them.
    fn add_slab_in_blocks(&mut self, sums: &Sums<'_>, fields: &[Vec<Slab>; 2], steps: u32) {
        let slot_words: u32 = sums.vars[0].iter().map(|&var| words(self.b.kernel()[var].ty)).sum();
        let slots = (GANG_WORDS / slot_words.max(1)).max(1) as usize;
        let columns = sums.lines[1].len().min(GANG_COLUMNS).min(slots);
        let at_once = GANG_STEPS.min(1 << steps.trailing_zeros());
        for block in sums.blocks([slots / columns, columns]) {
            self.count(steps / at_once, Unroll::By(1), |this, turn| this.add_steps(&block, fields, turn, at_once));
            // Besides freeing the slab at last, this leaves each block's code with no other sums to keep.
            self.b.push(Op::Barrier);
        }
    }

    /// Adds the terms of so many steps of a slab, after `turn` runs of as many.
    fn add_steps(&mut self, sums: &Sums<'_>, fields: &[Vec<Slab>; 2], turn: Value, steps: u32) {
        let first_step = self.b.binary_imm(BinaryOp::Mul, turn, steps);
        for step in 0..steps {
            let read = |this: &mut Self, side: usize, line| -> Vec<_> {
                fields[side].iter().map(|field| this.read_slab(field, first_step, step, line)).collect()
            };
            let right: Vec<_> = sums.lines[1].iter().map(|&line| read(self, 1, line)).collect();
            for (row, &line) in sums.lines[0].iter().enumerate() {
                let left = read(self, 0, line);
                self.step(sums, row, &left, &right);
            }
        }
    }

    /// For factors of one word. Each turn takes as many steps as one access has words.
    fn multiply_staged(&mut self, product: Product, sums: &Sums<'_>, factors: [Staged; 2]) {
        self.count(product.depth / RUN, Unroll::By(2), |this, turn| {
            let first_step = this.b.binary_imm(BinaryOp::Mul, turn, RUN);
            let [left, right] = [0, 1].map(|side| this.read_steps(factors[side], side, first_step, &sums.lines[side]));
            for (left, right) in left.into_iter().zip(right) {
                let right: Vec<_> = right.into_iter().map(|element| vec![element]).collect();
                left.into_iter().enumerate().for_each(|(row, left)| this.step(sums, row, &[left], &right));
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
