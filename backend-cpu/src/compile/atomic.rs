//! Atomics. Those in local memory are plain accesses, since a group never leaves its thread.

#![deny(clippy::wildcard_enum_match_arm)]

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, Value};
use cranelift_frontend::FunctionBuilder;
use falx_ir::{AtomicOp, BinaryOp, Scalar};

use super::scalar::{self, type_of};
use super::write::IN_BOUNDS;

/// What an atomic computes from the old value and its operand. A swap computes nothing.
pub(super) fn arithmetic(op: AtomicOp) -> Option<BinaryOp> {
    match op {
        AtomicOp::Add => Some(BinaryOp::Add),
        AtomicOp::Min => Some(BinaryOp::Min),
        AtomicOp::Max => Some(BinaryOp::Max),
        AtomicOp::And => Some(BinaryOp::And),
        AtomicOp::Or => Some(BinaryOp::Or),
        AtomicOp::Xor => Some(BinaryOp::Xor),
        AtomicOp::Swap => None,
    }
}

/// A scalar in memory.
pub(super) struct Cell {
    pub address: Value,
    pub ty: Scalar,
    /// Whether it is an atomic that other threads can reach.
    pub shared: bool,
}

impl Cell {
    pub(super) fn load(&self, b: &mut FunctionBuilder<'_>) -> Value {
        if !self.shared {
            return b.ins().load(type_of(self.ty), IN_BOUNDS, self.address, 0);
        }
        let bits = b.ins().atomic_load(type_of(self.ty).as_int(), IN_BOUNDS, self.address);
        self.value(b, bits)
    }

    pub(super) fn store(&self, b: &mut FunctionBuilder<'_>, value: Value) {
        if self.shared {
            let bits = self.bits(b, value);
            b.ins().atomic_store(IN_BOUNDS, bits, self.address);
        } else {
            b.ins().store(IN_BOUNDS, value, self.address, 0);
        }
    }

    pub(super) fn compare_exchange(&self, b: &mut FunctionBuilder<'_>, expected: Value, new: Value) -> Value {
        if self.shared {
            return b.ins().atomic_cas(IN_BOUNDS, self.address, expected, new);
        }
        let old = self.load(b);
        let matches = b.ins().icmp(IntCC::Equal, old, expected);
        let new = b.ins().select(matches, new, old);
        self.store(b, new);
        old
    }

    pub(super) fn update(&self, b: &mut FunctionBuilder<'_>, op: AtomicOp, operand: Value) -> Value {
        let plain = arithmetic(op);
        if !self.shared {
            let old = self.load(b);
            let new = plain.map_or(operand, |op| scalar::binary(b, op, self.ty, old, operand));
            self.store(b, new);
            return old;
        }
        if let Some(op) = plain.filter(|_| self.ty.is_float()) {
            return self.update_float(b, op, operand);
        }
        let native = match op {
            AtomicOp::Add => AtomicRmwOp::Add,
            AtomicOp::Min if self.ty.is_signed() => AtomicRmwOp::Smin,
            AtomicOp::Min => AtomicRmwOp::Umin,
            AtomicOp::Max if self.ty.is_signed() => AtomicRmwOp::Smax,
            AtomicOp::Max => AtomicRmwOp::Umax,
            AtomicOp::And => AtomicRmwOp::And,
            AtomicOp::Or => AtomicRmwOp::Or,
            AtomicOp::Xor => AtomicRmwOp::Xor,
            AtomicOp::Swap => AtomicRmwOp::Xchg,
        };
        let bits = self.bits(b, operand);
        let old = b.ins().atomic_rmw(type_of(self.ty).as_int(), IN_BOUNDS, native, self.address, bits);
        self.value(b, old)
    }

    /// Retries until no other thread gets in between the read and the write.
    fn update_float(&self, b: &mut FunctionBuilder<'_>, op: BinaryOp, operand: Value) -> Value {
        let attempt = b.create_block();
        let done = b.create_block();
        let word = type_of(self.ty).as_int();
        let expected = b.append_block_param(attempt, word);
        let first = b.ins().atomic_load(word, IN_BOUNDS, self.address);
        b.ins().jump(attempt, &[first.into()]);

        b.switch_to_block(attempt);
        let old = self.value(b, expected);
        let new = scalar::binary(b, op, self.ty, old, operand);
        let new = self.bits(b, new);
        let found = b.ins().atomic_cas(IN_BOUNDS, self.address, expected, new);
        let stored = b.ins().icmp(IntCC::Equal, found, expected);
        b.ins().brif(stored, done, &[], attempt, &[found.into()]);

        b.switch_to_block(done);
        old
    }

    fn bits(&self, b: &mut FunctionBuilder<'_>, value: Value) -> Value {
        scalar::bitcast(b, type_of(self.ty).as_int(), value)
    }

    fn value(&self, b: &mut FunctionBuilder<'_>, bits: Value) -> Value {
        scalar::bitcast(b, type_of(self.ty), bits)
    }
}
