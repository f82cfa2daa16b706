//! Loads, stores and atomics, through whatever pointer the flavour gives.

use std::collections::{HashMap, HashSet};

use falx_ir::{self as ir, AtomicOp, Expr, Kernel, Place, Scalar, Space, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, MemoryAccess, Op, Scope, Word};

use super::arithmetic::by_type;
use super::function::{Flavour, Function};
use super::writer::ids;

/// How a place is accessed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Access {
    /// What the index counts.
    pub(super) unit: Scalar,
    /// What is moved is `lanes` of these.
    pub(super) element: Scalar,
    pub(super) lanes: u32,
    pub(super) atomic: bool,
}

impl Access {
    fn scalar(ty: Scalar) -> Self {
        Self { unit: ty, element: ty, lanes: 1, atomic: false }
    }

    /// Narrow integers travel packed in words, since few vectors have more than four lanes.
    fn wide(unit: Scalar, count: usize) -> Self {
        let element = if unit.size() < 4 { Scalar::U32 } else { unit };
        Self { unit, element, lanes: unit.size() * count as u32 / element.size(), atomic: false }
    }

    fn size(self) -> u32 {
        self.element.size() * self.lanes
    }

    fn per_lane(self) -> usize {
        (self.element.size() / self.unit.size()) as usize
    }
}

pub(super) struct Pointer {
    pub(super) id: Word,
    /// The element that it points to. For a scalar access that may be another type of the same size.
    pub(super) element: Scalar,
}

impl<F: Flavour> Function<'_, F> {
    fn pointer(&mut self, place: Place, access: Access) -> Pointer {
        self.flavour.pointer(self.w, place.root, self.values[place.index.index()], access)
    }

    pub(super) fn load(&mut self, result: Value, place: Place) -> Word {
        let ty = self.kernel.ty(result);
        let access = Access::scalar(ty);
        let pointer = self.pointer(place, access);
        let stored = self.w.ty(pointer.element);
        let operands = memory_operands(&[pointer.id], access.size(), self.flags(place, &[result]));
        let loaded = self.w.inst_with(Op::Load, stored, operands);
        self.w.reinterpret(pointer.element, ty, loaded)
    }

    pub(super) fn store(&mut self, place: Place, value: Value) {
        let access = Access::scalar(self.kernel.ty(value));
        let pointer = self.pointer(place, access);
        let stored = self.w.reinterpret(access.unit, pointer.element, self.id(value));
        self.w.effect_with(Op::Store, memory_operands(&[pointer.id, stored], access.size(), self.flags(place, &[])));
    }

    pub(super) fn load_wide(&mut self, values: &[Value], place: Place) {
        let access = Access::wide(self.kernel.ty(values[0]), values.len());
        let pointer = self.pointer(place, access);
        let ty = self.w.vector(access.element, access.lanes);
        let operands = memory_operands(&[pointer.id], access.size(), self.flags(place, values));
        let vector = self.w.inst_with(Op::Load, ty, operands);
        for (lane, packed) in (0..).zip(values.chunks(access.per_lane())) {
            let word = if access.lanes == 1 { vector } else { self.w.extract(access.element, vector, lane) };
            for (position, value) in (0_u32..).zip(packed) {
                self.values[value.index()] = if access.unit == access.element {
                    word
                } else {
                    let shift = self.w.constant(position * access.unit.bits());
                    let lowest = self.w.op(Op::ShiftRightLogical, Scalar::U32, &[word, shift]);
                    self.w.op(Op::UConvert, access.unit, &[lowest])
                };
            }
        }
    }

    pub(super) fn store_wide(&mut self, place: Place, values: &[Value]) {
        let access = Access::wide(self.kernel.ty(values[0]), values.len());
        let lanes: Vec<_> = values.chunks(access.per_lane()).map(|packed| self.pack(packed)).collect();
        let ty = self.w.vector(access.element, access.lanes);
        let vector = if let [only] = lanes[..] { only } else { self.w.inst(Op::CompositeConstruct, ty, &lanes) };
        let pointer = self.pointer(place, access);
        self.w.effect_with(Op::Store, memory_operands(&[pointer.id, vector], access.size(), self.flags(place, &[])));
    }

    /// One lane of a wide store.
    fn pack(&mut self, values: &[Value]) -> Word {
        if let [only] = values {
            return self.id(*only);
        }
        let mut word = self.w.op(Op::UConvert, Scalar::U32, &[self.id(values[0])]);
        for (position, &value) in (0_u32..).zip(values).skip(1) {
            let widened = self.w.op(Op::UConvert, Scalar::U32, &[self.id(value)]);
            let shift = self.w.constant(position * self.kernel.ty(value).bits());
            let placed = self.w.op(Op::ShiftLeftLogical, Scalar::U32, &[widened, shift]);
            word = self.w.op(Op::BitwiseOr, Scalar::U32, &[word, placed]);
        }
        word
    }

    /// What an access says of itself, given the values that it loads.
    fn flags(&self, place: Place, loaded: &[Value]) -> MemoryAccess {
        let shared = match self.kernel[place.root].space {
            Space::Global(global) => global.writable,
            Space::Local(_) => true,
            Space::Private(_) | Space::Constant(_) => false,
        };
        let mut flags = MemoryAccess::NONE;
        flags.set(MemoryAccess::VOLATILE, shared && loaded.iter().any(|value| self.volatile.contains(value)));
        flags.set(MemoryAccess::NON_PRIVATE_POINTER, shared && self.w.has_vulkan_model);
        flags
    }

    pub(super) fn atomic_update(&mut self, op: AtomicOp, ty: Scalar, place: Place, operand: Value) -> Word {
        if ty.is_float() {
            let single = ty == Scalar::F32;
            self.w.extension("SPV_EXT_shader_atomic_float_add");
            self.w.require(if single { Capability::AtomicFloat32AddEXT } else { Capability::AtomicFloat64AddEXT });
        }
        let op = match op {
            AtomicOp::Add => by_type(ty, Op::AtomicIAdd, Op::AtomicIAdd, Op::AtomicFAddEXT),
            AtomicOp::Min if ty.is_signed() => Op::AtomicSMin,
            AtomicOp::Max if ty.is_signed() => Op::AtomicSMax,
            AtomicOp::Min => Op::AtomicUMin,
            AtomicOp::Max => Op::AtomicUMax,
            AtomicOp::And => Op::AtomicAnd,
            AtomicOp::Or => Op::AtomicOr,
            AtomicOp::Xor => Op::AtomicXor,
            AtomicOp::Swap => Op::AtomicExchange,
        };
        self.atomic(op, ty, place, &[self.id(operand)])
    }

    pub(super) fn atomic(&mut self, op: Op, ty: Scalar, place: Place, rest: &[Word]) -> Word {
        let operands = [&self.atomic_operands(ty, place), rest].concat();
        self.w.op(op, ty, &operands)
    }

    pub(super) fn atomic_store(&mut self, place: Place, value: Value) {
        let [pointer, scope, ordering] = self.atomic_operands(self.kernel.ty(value), place);
        self.w.effect(Op::AtomicStore, &[pointer, scope, ordering, self.id(value)]);
    }

    /// The pointer, the scope, and relaxed ordering.
    fn atomic_operands(&mut self, ty: Scalar, place: Place) -> [Word; 3] {
        if ty.is_int() && ty.bits() == 64 {
            self.w.require(Capability::Int64Atomics);
        }
        let local = matches!(self.kernel[place.root].space, Space::Local(_));
        let pointer = self.pointer(place, Access { atomic: true, ..Access::scalar(ty) });
        [pointer.id, self.w.scope(if local { Scope::Workgroup } else { Scope::Device }), self.w.constant(0_u32)]
    }
}

/// The operands of a load or a store: `first`, and then what it says of the memory.
pub(super) fn memory_operands(first: &[Word], alignment: u32, flags: MemoryAccess) -> Vec<Operand> {
    ids(first).chain([(flags | MemoryAccess::ALIGNED).into(), alignment.into()]).collect()
}

/// The values that some [`Expr::Opaque`] is computed from.
///
/// SPIR-V cannot hide where a value came from, so the loads among these are made volatile instead: what may not be
/// loaded a second time cannot change between its check and its use.
pub(super) fn feeding_opaque(kernel: &Kernel) -> HashSet<Value> {
    let mut pending = Vec::new();
    let mut assigned = HashMap::<_, Vec<_>>::new();
    kernel.walk(|inst| {
        if let ir::Op::Let(_, Expr::Opaque(value)) = inst.op {
            pending.push(value);
        } else if let ir::Op::Set(var, value) = inst.op {
            assigned.entry(var).or_default().push(value);
        }
    });
    let definitions = kernel.definitions();
    let mut found = HashSet::new();
    while let Some(value) = pending.pop() {
        match definitions[value.index()] {
            _ if !found.insert(value) => {}
            Some(Expr::Get(var)) => pending.extend(assigned.remove(&var).unwrap_or_default()),
            Some(expr) if expr.is_pure() => expr.operands(|operand| pending.push(operand)),
            _ => {}
        }
    }
    found
}
