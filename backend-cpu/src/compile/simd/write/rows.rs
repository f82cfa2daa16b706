//! The loop over the gangs of a row.
//!
//! A *run* is a stretch of a row in which every positional value has its stride. Its length follows from their
//! conditions, so its gangs test none of them, and each of their addresses is a pointer and an offset. For a stencil
//! with clamped edges, a row goes so:
//!
//! ```text
//! items    0 | 1 2 3 4 5 6 7 8 9 10 | 11
//! gangs        [-----] [-----]               0 and 11 are deferred
//!                          [------]          the last gang overlaps, unless the stage commits
//! ```

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use falx_ir::{Op, Value};

use super::Writer;
use crate::compile::simd::steps::{END, Step};
use crate::compile::write::{ItemLoops, defer};

/// The run that the gang in hand is part of.
pub(super) struct Run {
    /// Indexed by value: what its first item has of each positional one.
    firsts: Vec<Option<clif::Value>>,
    /// How far into it the gang starts, as an `i64`.
    offset: clif::Value,
}

impl Writer<'_, '_> {
    /// Writes a row whose gangs start at multiples of their size, and says whether it may defer any items.
    pub(super) fn aligned_row(&mut self) -> bool {
        let width = self.stage.kernel.group()[0];
        let whole = width - width % self.lanes;
        let gangs = ItemLoops::open(self.b, [whole, 1, 1], self.lanes);
        let [x, ..] = gangs.id(self.b, 0);
        let end = self.b.ins().iadd_imm_u(x, i64::from(self.lanes));
        self.item = self.item.moved_to(self.b, x);
        self.is_once_a_gang = whole > self.lanes;
        self.gang([x, end]);
        gangs.close(self.b);
        if whole < width {
            let rest = [whole, width].map(|x| self.b.ins().iconst(types::I64, i64::from(x)));
            defer(self.b, &self.item, rest);
        }
        self.deferral.is_some() || whole < width
    }

    /// Writes a row as runs, and defers the items between them.
    pub(super) fn row_of_runs(&mut self) {
        let [head, long, short, next, after] = [(); 5].map(|()| self.b.create_block());
        // Each is given where the rest of the row starts, and how many items have just been deferred.
        let [[start, deferred], [next_start, next_deferred]] =
            [head, next].map(|block| [(); 2].map(|()| self.b.append_block_param(block, types::I64)));
        let [zero, one, width] =
            [0, 1, self.stage.kernel.group()[0]].map(|number| self.b.ins().iconst(types::I64, i64::from(number)));
        self.b.ins().jump(head, &[zero.into(), zero.into()]);

        self.b.switch_to_block(head);
        self.item = self.item.moved_to(self.b, start);
        let left = self.b.ins().isub(width, start);
        let len = self.measure(&self.stage.steps, left);
        let is_short = self.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, len, i64::from(self.lanes));
        self.b.ins().brif(is_short, short, &[], long, &[]);

        self.b.switch_to_block(long);
        let done = self.gangs_of_run(start, len);
        let end = self.b.ins().iadd(start, done);
        self.b.ins().jump(next, &[end.into(), zero.into()]);

        // Where short runs follow each other, ever more items are deferred at once, so that few are measured.
        self.b.switch_to_block(short);
        let count = [deferred, one].into_iter().fold(len, |count, least| self.b.ins().umax(count, least));
        let count = self.b.ins().umin(count, left);
        let [end, deferred] = [start, deferred].map(|before| self.b.ins().iadd(before, count));
        defer(self.b, &self.item, [start, end]);
        self.b.ins().jump(next, &[end.into(), deferred.into()]);

        self.b.switch_to_block(next);
        let is_over = self.b.ins().icmp(IntCC::Equal, next_start, width);
        self.b.ins().brif(is_over, after, &[], head, &[next_start.into(), next_deferred.into()]);
        self.b.switch_to_block(after);
    }

    /// Defines the positional values of `steps` for the item in hand. Gives for how many items, up to `most`, those
    /// that control can reach have their strides.
    fn measure(&mut self, steps: &[Step], most: clif::Value) -> clif::Value {
        let unwrapped = self.unwrapped.len();
        let mut len = most;
        // The condition of each positional branch so far, and the length if it is taken.
        let mut branches = Vec::new();
        for step in steps {
            match *step {
                Step::Op(Op::Let(value, _)) if self.stage.shapes.is_positional(value) => {
                    self.compute_first_lane(value);
                    for condition in self.own_conditions(value) {
                        len = self.extent(condition, len);
                    }
                    self.unwrapped.extend(self.kept_from_wrapping(value));
                }
                Step::Op(_) | Step::Set { .. } | Step::Jump { .. } => {}
                Step::When { label, .. } if self.stage.places[label].defers => {}
                Step::When { condition, ref body, .. } if self.stage.shapes.is_positional(condition) => {
                    branches.push((self.first(condition), self.measure(body, len)));
                }
                Step::Scope(_, ref body) | Step::Loop(_, ref body) | Step::When { ref body, .. } => {
                    len = self.measure(body, len);
                }
            }
        }
        self.unwrapped.truncate(unwrapped);
        branches.into_iter().rfold(len, |passed, (condition, taken)| self.b.ins().select(condition, taken, passed))
    }

    /// Writes the loop over a run of at least one gang, and gives how many of its items that takes.
    fn gangs_of_run(&mut self, start: clif::Value, len: clif::Value) -> clif::Value {
        let lanes = i64::from(self.lanes);
        let [head, tail, after] = [(); 3].map(|()| self.b.create_block());
        let offset = self.b.append_block_param(head, types::I64);
        let zero = self.b.ins().iconst(types::I64, 0);
        let last = self.b.ins().iadd_imm_s(len, -lanes);
        self.b.ins().jump(head, &[zero.into()]);

        self.b.switch_to_block(head);
        self.run = Some(Run { firsts: self.values.iter().map(|first| first.first().copied()).collect(), offset });
        self.is_once_a_gang = true;
        let done = self.b.ins().iadd_imm_u(offset, lanes);
        // A gang that overlaps the one before defers only the items that are new.
        let padded = self.b.ins().iadd_imm_u(offset, lanes - 1);
        let first_new = self.b.ins().band_imm_s(padded, -lanes);
        let own = [first_new, done].map(|offset| self.b.ins().iadd(start, offset));
        self.gang(own);
        let is_past = self.b.ins().icmp(IntCC::UnsignedGreaterThan, done, last);
        self.b.ins().brif(is_past, tail, &[], head, &[done.into()]);

        self.b.switch_to_block(tail);
        if !self.stage.places[END].is_committed {
            let is_over = self.b.ins().icmp(IntCC::Equal, done, len);
            self.b.ins().brif(is_over, after, &[], head, &[last.into()]);
            self.b.switch_to_block(after);
        }
        done
    }

    /// What the first item of the gang's run has of a value, if that is positional.
    pub(super) fn at_start_of_run(&self, value: Value) -> Option<clif::Value> {
        self.run.as_ref()?.firsts[value.index()]
    }

    /// As an `i64`, by how much a stride has moved something from the start of the run to the gang.
    pub(super) fn along_run(&mut self, stride: i64) -> clif::Value {
        let offset = self.run.as_ref().expect("only a run has positional values").offset;
        self.b.ins().imul_imm_s(offset, stride)
    }
}
