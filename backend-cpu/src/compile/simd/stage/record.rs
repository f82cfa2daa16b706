//! What a stage loads from the record as it starts, and stores there at a barrier. Each slot is a private root.

use std::collections::HashSet;
use std::mem::offset_of;

use falx_ir::analysis::{Dependence, Origin};
use falx_ir::{Builtin, CompareOp, Expr, Kernel, Op, Place, Scalar, Space, Value, Var};

use super::{Copier, Extractor};
use crate::compile::layout::{Home, Layout};
use crate::compile::liveness::Register;
use crate::program::Frame;

/// The most operations with which an index is computed again from the ids. Once loaded, its stride is unknown.
const MAX_RECOMPUTED: u32 = 32;

/// What may differ along a row.
pub(super) struct Variation {
    possibly: Dependence,
    /// Even if items that read one place in shared memory get one value, as they do from a vote.
    probably: Dependence,
}

impl Variation {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let analyse = |trusts_memory: bool| {
            Dependence::of(kernel, |op| match *op {
                Op::Let(_, Expr::Builtin(Builtin::LocalId(0))) => Origin::Source,
                Op::Let(_, Expr::Load(place) | Expr::AtomicLoad(place)) => match kernel[place.root].space {
                    Space::Private(_) => Origin::Source,
                    ref space if trusts_memory || space.is_read_only() => Origin::Operands,
                    _ => Origin::Source,
                },
                _ if op.effects().synchronizes() => Origin::Source,
                _ => Origin::Operands,
            })
        };
        Self { possibly: analyse(false), probably: analyse(true) }
    }
}

impl Copier<'_> {
    /// Restores what is live. The gang is deferred if a rare variable that is `often_read` is not zero.
    pub(super) fn enter(&mut self, number: usize, often_read: &HashSet<Register>) {
        let Extractor { kernel, flow, layout, .. } = *self.source;
        if layout.yields {
            let place = self.slot(Layout::YIELDED_AT, Scalar::U32);
            let nowhere = self.b.constant(0u32);
            self.b.store(place, nowhere);
        }
        for register in layout.liveness.at_any([flow.stages[number].start]) {
            match register.as_var(kernel) {
                Some(var) if self.is_first => {
                    self.store_if_rare(var);
                    self.zeros.extend(self.source.is_rare(register).then_some(var));
                }
                Some(_) if self.source.is_rare(register) && !self.read.contains(&register) => {}
                Some(var) => {
                    let value = self.load(register);
                    if self.source.is_rare(register) && often_read.contains(&register) {
                        let is_set = self.b.compare_imm(CompareOp::Ne, value, 0);
                        self.defer_if(is_set);
                        self.zeros.insert(var);
                    } else {
                        self.b.set(var, value);
                    }
                }
                None => {
                    let value = Value(register.0 as u32);
                    let is_quick = self.source.recomputation[value.index()] <= MAX_RECOMPUTED;
                    let copy = if is_quick { self.recompute(value) } else { self.load(register) };
                    self.values.insert(value, copy);
                }
            }
        }
    }

    /// Saves what the stage after `barrier` needs, and says that the group goes on there.
    pub(super) fn pause(&mut self, barrier: &Op) {
        let Extractor { kernel, flow, layout, .. } = *self.source;
        let next = flow.stages.iter().position(|stage| stage.barrier.is_some_and(|op| std::ptr::eq(op, barrier)));
        let next = next.expect("a stage follows each barrier");
        for register in layout.liveness.at_any([flow.stages[next].start]) {
            let changed = match register.as_var(kernel) {
                Some(_) if self.source.is_rare(register) => None,
                Some(var) => (self.is_first || self.written.contains(&register)).then(|| self.b.get(var)),
                None => self.written.contains(&register).then(|| self.value(Value(register.0 as u32))),
            };
            if let Some(value) = changed {
                self.store(register, value);
            }
        }
        let root = self.b.argument("frame", true);
        self.homes.push(Home::Frame);
        let index = self.b.constant((offset_of!(Frame, next) / size_of::<u32>()) as u64);
        let next = self.b.constant(next as u32);
        self.b.store(Place { root, index }, next);
        self.b.push(Op::Return);
    }

    pub(super) fn store_if_rare(&mut self, var: Var) {
        let register = Register::of_var(self.source.kernel, var);
        if self.source.is_rare(register) {
            let value = self.b.get(var);
            self.store(register, value);
        }
    }

    /// Nothing has committed the gang yet, so it is deferred at a cold branch, whatever that holds.
    fn defer_if(&mut self, condition: Value) {
        self.b.when_cold(condition, |b| b.push(Op::Return));
    }

    /// Loads a register, from the first lane alone if it is the same in all. Where that is only likely, it is tested.
    fn load(&mut self, register: Register) -> Value {
        let kernel = self.source.kernel;
        let (place, stored) = self.slot_of(register);
        let varies = |varying: &Dependence| match register.as_var(kernel) {
            Some(var) => varying.var(var),
            None => varying.value(Value(register.0 as u32)),
        };
        let Variation { possibly, probably } = self.source.variation.as_ref().expect("an earlier stage has stored it");
        let mut value = self.b.load(stored, place);
        if !varies(possibly) {
            self.uniform_roots.push(place.root);
        } else if !varies(probably) && self.may_defer && stored.is_int() && !self.source.is_rare(register) {
            let root = self.b.private("first_lane", stored.size().into());
            self.homes.push(self.homes[place.root.index()]);
            self.uniform_roots.push(root);
            let first = self.b.load(stored, Place { root, ..place });
            let differs = self.b.ne(value, first);
            self.defer_if(differs);
            value = first;
        }
        self.b.cast(register.ty(kernel), value)
    }

    fn store(&mut self, register: Register, value: Value) {
        let (place, stored) = self.slot_of(register);
        let value = self.b.cast(stored, value);
        self.b.store(place, value);
    }

    /// Where a register is kept, and as what.
    fn slot_of(&mut self, register: Register) -> (Place, Scalar) {
        let ty = register.ty(self.source.kernel);
        let stored = ty.in_memory();
        let offset = self.source.layout.slots[register.0].expect("what is live at a stage has a slot");
        (self.slot(offset, stored), stored)
    }

    fn slot(&mut self, offset: i32, ty: Scalar) -> Place {
        let root = *self.slots.entry(offset).or_insert_with(|| {
            self.homes.push(Home::Interleaved(offset as u64));
            self.b.private("slot", ty.size().into())
        });
        Place { root, index: self.b.constant(0u64) }
    }
}
