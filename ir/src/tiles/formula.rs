//! Runs formulas on an item's slots.

use std::collections::HashMap;

use super::layout::{Line, crossings};
use super::{Held, Lowering};
use crate::inspect::any_contains;
use crate::{BinaryOp, Builder, Capabilities, Expr, Formula, Op, Place, Scalar, Unroll, Value};

impl Lowering<'_> {
    pub(super) fn map(&mut self, shape: [u32; 2], tiles: &[Value], formula: &Formula) -> Vec<Held> {
        let elements = self.elements(tiles, shape);
        let [rows, columns] = [0, 1].map(|axis| self.lines(axis, shape[axis]));
        let slots = crossings(&rows, &columns).zip(elements);
        let with_position = |this: &mut Self, ([row, column], mut args): ([Line; 2], Vec<Value>)| {
            args.extend([row, column].map(|line| this.b.cast(Scalar::U64, line.index)));
            (args, this.b.and(row.exists, column.exists))
        };
        if formula.outputs.is_empty() {
            let slots: Vec<_> = slots.map(|slot| with_position(self, slot)).collect();
            self.apply_in_a_loop(formula, &slots);
            return Vec::new();
        }
        let results = slots.map(|slot| {
            let (args, exists) = with_position(self, slot);
            self.apply(formula, &args, exists)
        });
        by_field(&results.collect::<Vec<_>>())
    }

    /// Runs one copy of a formula on each slot's arguments, if the slot exists. One that checks for races is too long to
    /// repeat, and has no results that registers would have to hold.
    fn apply_in_a_loop(&mut self, formula: &Formula, slots: &[(Vec<Value>, Value)]) {
        let arguments = (0..formula.inputs.len()).map(|at| slots.iter().map(|(args, _)| args[at]).collect());
        let lists = arguments.chain([slots.iter().map(|&(_, exists)| exists).collect()]).map(|list: Vec<Value>| {
            let ty = self.b.ty(list[0]);
            let root = self.b.private("slots", list.len() as u64 * u64::from(ty.in_memory().size()));
            for (at, value) in (0_u64..).zip(list) {
                let index = self.b.constant(at);
                let value = self.b.cast(ty.in_memory(), value);
                self.b.store(Place { root, index }, value);
            }
            (root, ty)
        });
        let lists: Vec<_> = lists.collect();
        self.count(slots.len() as u32, Unroll::By(1), |this, slot| {
            let load = |&(root, ty): &(_, Scalar)| {
                let place = this.place(root, slot, 0);
                let stored = this.b.load(ty.in_memory(), place);
                this.b.cast(ty, stored)
            };
            let mut args: Vec<_> = lists.iter().map(load).collect();
            let exists = args.pop().expect("that list is the last");
            this.apply(formula, &args, exists);
        });
    }

    /// For each slot, its value in each of some tiles of this shape.
    pub(super) fn elements(&self, tiles: &[Value], shape: [u32; 2]) -> Vec<Vec<Value>> {
        let fields: Vec<_> = tiles.iter().map(|&tile| self.slots(tile)).collect();
        (0..self.layout.slots(shape) as usize).map(|slot| fields.iter().map(|field| field[slot]).collect()).collect()
    }

    /// The results of a formula. They are unspecified unless the slot `exists`, or if it faults.
    pub(super) fn apply(&mut self, formula: &Formula, args: &[Value], exists: Value) -> Vec<Value> {
        self.instantiate(formula, args, exists, false)
    }

    /// The same for a step of a product.
    pub(super) fn apply_fused(&mut self, formula: &Formula, args: &[Value], exists: Value) -> Vec<Value> {
        self.instantiate(formula, args, exists, self.options.target.has(Capabilities::FUSED_MUL_ADD))
    }

    /// The same for `sum + x * y`.
    pub(super) fn multiply_add(&mut self, sum: Value, x: Value, y: Value) -> Value {
        if self.b.ty(sum).is_float() && self.options.target.has(Capabilities::FUSED_MUL_ADD) {
            return self.b.fma(x, y, sum);
        }
        let product = self.b.mul(x, y);
        self.b.add(sum, product)
    }

    fn instantiate(&mut self, formula: &Formula, args: &[Value], exists: Value, fuses: bool) -> Vec<Value> {
        let is_harmless = !any_contains(&formula.body, &mut |op| {
            op.may_fault() || op.access().is_some() || matches!(op, Op::Loop(..) | Op::Return)
        });
        let span = self.b.span();
        let done = self.b.label();
        let copy = self.b.duplicate(&formula.body);
        let mut results = HashMap::new();
        let append = |this: &mut Self| {
            this.b.rewrite(copy, &mut |b, op| match op {
                Op::Let(old, Expr::Get(var)) if let Some(at) = formula.inputs.iter().position(|&it| it == var) => {
                    b.alias(old, args[at]);
                }
                Op::Let(old, expr) => {
                    let expr = if fuses { fused(b, expr) } else { expr };
                    let new = b.emit(b.ty(old), expr);
                    b.alias(old, new);
                }
                Op::Set(var, value) if is_harmless && formula.outputs.contains(&var) => _ = results.insert(var, value),
                Op::Check(holds, message) => this.faults.check(b, holds, &message, done),
                Op::Return => b.push(Op::Break(done)),
                op => b.push(op),
            });
        };
        if is_harmless {
            append(self);
        } else {
            let body = self.nested(|this| this.when(exists, append));
            self.b.push(Op::Block(done, body));
        }
        self.b.set_span(span);
        formula.outputs.iter().map(|var| results.get(var).copied().unwrap_or_else(|| self.b.get(*var))).collect()
    }
}

/// The tile of each field, given the fields in each slot.
pub(super) fn by_field(elements: &[Vec<Value>]) -> Vec<Held> {
    (0..elements[0].len()).map(|field| Held::Slots(elements.iter().map(|element| element[field]).collect())).collect()
}

/// `sum + x * y` of floats as one operation, and any other expression as it is.
fn fused(b: &Builder, expr: Expr) -> Expr {
    match expr {
        Expr::Binary(BinaryOp::Add, sum, product) if b.ty(sum).is_float() => match b.definition(product) {
            Some(Expr::Binary(BinaryOp::Mul, x, y)) => Expr::Fma(x, y, sum),
            _ => expr,
        },
        _ => expr,
    }
}
