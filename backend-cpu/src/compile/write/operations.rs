//! Writes the operations within a node.

#![deny(clippy::wildcard_enum_match_arm)]

use cranelift_codegen::ir::{self as clif, InstBuilder};
use falx_ir::{Builtin, Expr, Op, Scalar, Scope};

use super::Writer;
use crate::compile::liveness::Register;

impl Writer<'_, '_> {
    pub(super) fn op(&mut self, op: &Op) {
        match *op {
            Op::Let(value, _) if self.plan.layout.free[value.index()].is_some() => {}
            Op::Let(value, expr) if op.access().is_none() => {
                let result = self.expr(self.plan.kernel.ty(value), expr);
                self.define(value, result);
            }
            Op::Let(..) | Op::Store(..) | Op::AtomicStore(..) => self.access(op),
            Op::Set(var, value) => {
                let value = self.get(value);
                self.assign(Register::of_var(self.plan.kernel, var), value);
            }
            Op::Fence(Scope::Device) => _ = self.b.ins().fence(),
            // The whole group is on this thread.
            Op::Fence(Scope::Group) => {}
            Op::Cold
            | Op::Barrier
            | Op::LoadWide(..)
            | Op::StoreWide(..)
            | Op::Call { .. }
            | Op::Check(..)
            | Op::Print(_)
            | Op::Tile(_)
            | Op::Matrix(_)
            | Op::If(..)
            | Op::Block(..)
            | Op::Loop(..)
            | Op::Break(_)
            | Op::Continue(_)
            | Op::Return => unreachable!("a node of a legalised kernel cannot hold {op:?}"),
        }
    }

    pub(super) fn expr(&mut self, ty: Scalar, expr: Expr) -> clif::Value {
        if let Expr::Get(var) = expr {
            return self.current(Register::of_var(self.plan.kernel, var));
        }
        // The loop counts in 64 bits, so that Cranelift need not narrow and widen it for each item.
        if let (Scalar::U64, Expr::Cast(narrow)) = (ty, expr)
            && let Some(Expr::Builtin(Builtin::LocalId(axis))) = self.plan.layout.free[narrow.index()]
        {
            return self.item.id[usize::from(axis)];
        }
        let mut args = Vec::new();
        expr.operands(|value| args.push(self.get(value)));
        self.item.expr(self.b, ty, expr, &args)
    }

    fn access(&mut self, op: &Op) {
        let (place, value) = op.access().expect("the operation accesses memory");
        let mut args = Vec::new();
        op.operands(|value| args.push(self.get(value)));
        let home = self.plan.layout.homes[place.root.index()];
        let address = self.item.address(self.b, home, self.plan.kernel.ty(value), args[0], self.lane);
        if let Some(result) = self.item.access(self.b, op, address, &args) {
            self.define(value, result);
        }
    }
}
