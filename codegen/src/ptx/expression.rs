//! Expressions: which instructions each becomes, and those that are the same for every type.

use falx_ir::Scalar::{Bool, U32, U64};
use falx_ir::{Builtin, CompareOp, Expr, Scalar, Value};

use super::Emitter;
use super::operand::{Class, Operand, held, stored};
use crate::c::cuda::WARPS;

const AXES: [&str; 3] = ["x", "y", "z"];

/// Lanes that a partial warp lacks count as having exited, so the full mask is always right.
const EVERY_LANE: u32 = u32::MAX;

impl Emitter<'_> {
    /// Computes `expr`, whose type is `ty`.
    pub(super) fn expression(&mut self, ty: Scalar, expr: Expr) -> Operand {
        match expr {
            // Few instructions take a literal for a predicate.
            Expr::Const(constant) if ty == Bool => self.copy(ty, Operand::Literal(constant)),
            Expr::Const(constant) => Operand::Literal(constant),
            Expr::Param(n) => self.read(ty, format_args!("ld.param.{}", stored(ty)), format_args!("[$param{n}]")),
            Expr::Builtin(builtin) => self.builtin(builtin),
            Expr::Get(var) => self.copy(ty, self.vars[var.index()]),
            Expr::Unary(op, a) => self.unary(op, ty, self.value(a)),
            Expr::Binary(op, a, b) if ty.is_float() => self.float_binary(op, ty, a, b),
            Expr::Binary(op, a, b) => self.integer_binary(op, ty, a, b),
            Expr::Math(op, a) => self.approximate(op, self.value(a)),
            Expr::Fma(a, b, c) => self.on_floats("fma.rn", ty, &[a, b, c].map(|value| self.value(value))),
            Expr::Compare(op, a, b) => self.compare(op, self.kernel.ty(a), [a, b].map(|value| self.value(value))),
            Expr::Select(condition, a, b) => self.select(ty, [condition, a, b].map(|value| self.value(value))),
            Expr::Cast(a) => self.cast(a, ty),
            // The assembler never repeats a load, so there is nothing to hide from it.
            Expr::Bitcast(a) | Expr::Opaque(a) => self.copy(ty, self.value(a)),
            Expr::Load(place) => self.load(ty, place),
            Expr::AtomicLoad(place) => self.atomic_load(ty, place),
            Expr::Atomic(op, place, a) => self.atomic(op, place, a),
            Expr::CompareExchange(place, expected, new) => self.compare_exchange(place, expected, new),
            Expr::Shuffle(a, lane) => {
                let [last_lane, lanes] = [WARPS.size - 1, EVERY_LANE].map(Operand::literal);
                self.compute(ty, "shfl.sync.idx.b32", &[self.value(a), self.value(lane), last_lane, lanes])
            }
            Expr::Ballot(vote) => {
                let votes =
                    self.compute(U32, "vote.sync.ballot.b32", &[self.value(vote), Operand::literal(EVERY_LANE)]);
                self.compute(U64, "cvt.u64.u32", &[votes])
            }
            Expr::Alloc(_) => unreachable!("device form has no {expr:?}"),
        }
    }

    fn builtin(&mut self, builtin: Builtin) -> Operand {
        use Builtin::{Group, GroupCount, GroupSize, Id, IdInGroup, Range, SubgroupId, SubgroupLane, SubgroupSize};
        match builtin {
            Builtin::LocalId(axis) => self.read(U32, "mov.u32", format_args!("%tid.{}", AXES[usize::from(axis)])),
            Builtin::GroupId(axis) => self.read(U32, "mov.u32", format_args!("%ctaid.{}", AXES[usize::from(axis)])),
            SubgroupSize | SubgroupLane | SubgroupId => unreachable!("{builtin:?} has been worked out"),
            Id(_) | Range(_) | IdInGroup(_) | GroupSize(_) | Group(_) | GroupCount(_) | Builtin::OrderedLanes => {
                unreachable!("device form has only the hardware's ids")
            }
        }
    }

    fn compare(&mut self, op: CompareOp, ty: Scalar, operands: [Operand; 2]) -> Operand {
        if ty == Bool {
            let differ = self.compute(Bool, "xor.pred", &operands);
            return if op == CompareOp::Ne { differ } else { self.compute(Bool, "not.pred", &[differ]) };
        }
        let name = match op {
            CompareOp::Eq => "eq",
            // The plain form is false of a NaN.
            CompareOp::Ne if ty.is_float() => "neu",
            CompareOp::Ne => "ne",
            CompareOp::Lt => "lt",
            CompareOp::Le => "le",
        };
        self.compute(Bool, format_args!("setp.{name}.{}", held(ty)), &operands)
    }

    pub(super) fn select(&mut self, ty: Scalar, [condition, a, b]: [Operand; 3]) -> Operand {
        if ty != Bool {
            return self.compute(ty, format_args!("selp.{}", held(ty)), &[a, b, condition]);
        }
        let otherwise = self.compute(Bool, "not.pred", &[condition]);
        let sides = [[condition, a], [otherwise, b]].map(|side| self.compute(Bool, "and.pred", &side));
        self.compute(Bool, "or.pred", &sides)
    }

    fn cast(&mut self, value: Value, to: Scalar) -> Operand {
        let from = self.kernel.ty(value);
        let a = self.value(value);
        match (from.is_float(), to.is_float()) {
            _ if from == Bool => self.select(to, [a, Operand::int(to, 1), Operand::int(to, 0)]),
            (true, false) => self.saturating_cast(a, from, to),
            (true, true) if Class::of(to) == Class::Double => self.compute(to, "cvt.f64.f32", &[a]),
            (_, true) => self.compute(to, format_args!("cvt.rn.{}.{}", held(to), held(from)), &[a]),
            (false, false) => self.integer_cast(a, from, to),
        }
    }
}
