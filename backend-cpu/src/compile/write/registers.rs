//! Where a function keeps each register, and when it moves one to or from the item's record.
//!
//! Whenever an item is between functions, its record holds every register that is live. A function touches the slots
//! of only the registers that it uses, so its size does not grow with what merely passes through it.

use std::collections::{BTreeMap, HashMap};

use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_frontend::Variable;
use falx_ir::{Const, Value};

use super::{IN_BOUNDS, Writer};
use crate::compile::Plan;
use crate::compile::flow::NodeId;
use crate::compile::liveness::{Register, Use};
use crate::compile::partition::Function;
use crate::compile::scalar::{self, type_of};

pub(super) struct Registers {
    /// The values that have no slot, and so are defined once, ahead of every use.
    values: HashMap<Value, clif::Value>,
    /// All other registers, except those that stay in the record.
    variables: HashMap<Register, Variable>,
    /// The registers with a slot that the function uses.
    slots: BTreeMap<Register, Slot>,
}

#[derive(Clone, Copy)]
struct Slot {
    offset: i32,
    policy: Policy,
}

#[derive(Clone, Copy, PartialEq)]
enum Policy {
    /// Loaded at each read, and stored at each write. It then holds no machine register for long.
    InRecord,
    /// Loaded on entry, and stored at each write.
    WriteThrough,
    /// Loaded on entry, and stored on exit.
    WriteBack,
}

/// How often an item is likely to use a register in one call: 0, 1, or more.
#[derive(Clone, Copy, Default)]
struct Frequency {
    reads: usize,
    writes: usize,
}

impl Frequency {
    fn policy(self) -> Policy {
        match (self.reads, self.writes) {
            (0, 0 | 1) | (1, 0) => Policy::InRecord,
            (_, 0 | 1) => Policy::WriteThrough,
            _ => Policy::WriteBack,
        }
    }
}

impl Registers {
    pub(super) fn of(plan: &Plan<'_>, function: &Function) -> Self {
        let mut frequencies = BTreeMap::<_, Frequency>::new();
        for &id in &function.nodes {
            let node = &plan.flow.nodes[id];
            let times = if node.cold { 0 } else { 1 + usize::from(plan.partition.in_loop[id]) };
            Register::uses(plan.kernel, node, |register, usage| {
                let Some(offset) = plan.layout.slots[register.0] else { return };
                let frequency = frequencies.entry((register, offset)).or_default();
                match usage {
                    Use::Read => frequency.reads += times,
                    Use::Write => frequency.writes += times,
                }
            });
        }
        let slot = |((register, offset), used): (_, Frequency)| (register, Slot { offset, policy: used.policy() });
        Self { values: HashMap::new(), variables: HashMap::new(), slots: frequencies.into_iter().map(slot).collect() }
    }

    fn with_policy(&self, wanted: impl Fn(Policy) -> bool) -> Vec<(Register, Slot)> {
        self.slots.iter().filter(|(_, slot)| wanted(slot.policy)).map(|(&register, &slot)| (register, slot)).collect()
    }
}

impl Writer<'_, '_> {
    /// Gives each variable that may be read before it is assigned its first value, zero.
    pub(super) fn clear_registers(&mut self, start: NodeId) {
        for register in self.plan.layout.liveness.at_any([start]) {
            let zero = scalar::constant(self.b, Const::from_bits(register.ty(self.plan.kernel), 0));
            match self.plan.layout.slots[register.0].filter(|_| !self.registers.slots.contains_key(&register)) {
                Some(offset) => self.store_slot(register, offset, zero),
                None => self.assign(register, zero),
            }
        }
    }

    /// Loads what an item that comes in at any of `entries` needs.
    pub(super) fn restore_registers(&mut self, entries: &[NodeId]) {
        for (register, slot) in self.registers.with_policy(|policy| policy != Policy::InRecord) {
            if entries.iter().any(|&entry| self.plan.layout.liveness.is_live(register, entry)) {
                let value = self.load_slot(register, slot);
                let variable = self.variable(register);
                self.b.def_var(variable, value);
            }
        }
    }

    /// Brings the record up to date, for an item that goes on at `entry`.
    pub(super) fn save_registers(&mut self, entry: NodeId) {
        for (register, slot) in self.registers.with_policy(|policy| policy == Policy::WriteBack) {
            if self.plan.layout.liveness.is_live(register, entry) {
                let value = self.current(register);
                self.store_slot(register, slot.offset, value);
            }
        }
    }

    pub(super) fn get(&mut self, value: Value) -> clif::Value {
        match (self.plan.layout.free[value.index()], self.plan.layout.slots[value.index()]) {
            (Some(expr), _) => self.expr(self.plan.kernel.ty(value), expr),
            (None, Some(_)) => self.current(Register::of_value(value)),
            (None, None) => self.registers.values[&value],
        }
    }

    pub(super) fn define(&mut self, value: Value, result: clif::Value) {
        match self.plan.layout.slots[value.index()] {
            Some(_) => self.assign(Register::of_value(value), result),
            None => _ = self.registers.values.insert(value, result),
        }
    }

    pub(super) fn current(&mut self, register: Register) -> clif::Value {
        if let Some(&slot @ Slot { policy: Policy::InRecord, .. }) = self.registers.slots.get(&register) {
            return self.load_slot(register, slot);
        }
        let variable = self.variable(register);
        self.b.use_var(variable)
    }

    pub(super) fn assign(&mut self, register: Register, value: clif::Value) {
        let slot = self.registers.slots.get(&register).copied();
        if let Some(Slot { offset, policy: Policy::InRecord | Policy::WriteThrough }) = slot {
            self.store_slot(register, offset, value);
        }
        if slot.is_none_or(|slot| slot.policy != Policy::InRecord) {
            let variable = self.variable(register);
            self.b.def_var(variable, value);
        }
    }

    fn load_slot(&mut self, register: Register, slot: Slot) -> clif::Value {
        let ty = register.ty(self.plan.kernel);
        let (base, offset) = self.item.slot(self.b, slot.offset, ty);
        self.b.ins().load(type_of(ty), IN_BOUNDS, base, offset)
    }

    fn store_slot(&mut self, register: Register, offset: i32, value: clif::Value) {
        let (base, offset) = self.item.slot(self.b, offset, register.ty(self.plan.kernel));
        self.b.ins().store(IN_BOUNDS, value, base, offset);
    }

    fn variable(&mut self, register: Register) -> Variable {
        let ty = type_of(register.ty(self.plan.kernel));
        *self.registers.variables.entry(register).or_insert_with(|| self.b.declare_var(ty))
    }
}
