//! Tells a kernel in source form what is known of its subgroups.

use crate::analysis::Uniformity;
use crate::{BinaryOp, Builder, Builtin, Expr, Grid, Kernel, Level, Op, Scalar, Shape, Value};

impl Kernel {
    /// Makes constants of [`Builtin::OrderedLanes`], and of the size of a subgroup if that is known, and drops the
    /// branches that they rule out. What is left shows which features the kernel needs. [`prepare`](crate::prepare)
    /// starts with this.
    pub fn fix_subgroups(&mut self, shape: &Shape) {
        let known = |op: &Op| match op {
            Op::Let(_, Expr::Builtin(Builtin::OrderedLanes)) => Some(shape.ordered_lanes()),
            Op::Let(_, Expr::Builtin(Builtin::SubgroupSize)) => shape.subgroups.map(|subgroups| subgroups.size),
            _ => None,
        };
        if !self.contains(|op| known(op).is_some()) {
            return;
        }
        self.rewrite(|b, op| match op {
            Op::Let(old, expr) => {
                let new = b.emit(b.ty(old), known(&op).map_or(expr, |lanes| Expr::Const(lanes.into())));
                b.alias(old, new);
            }
            Op::If(condition, then, otherwise) if let Some(outcome) = b.as_const(condition) => {
                b.splice(if outcome.as_bool() { then } else { otherwise });
            }
            op => b.push(op),
        });
    }
}

/// The size of a subgroup, if each lies within one row of its group.
fn lanes_in_rows(shape: &Shape) -> Option<u32> {
    Some(shape.ordered_lanes()).filter(|&lanes| lanes > 1 && shape.group[0].is_multiple_of(lanes))
}

/// What is uniform in a subgroup of this shape, where the ids of its row may be so too.
pub(super) fn uniformity(kernel: &Kernel, shape: &Shape) -> Uniformity {
    Uniformity::given(kernel, Level::Subgroup, |builtin| match (builtin, kernel.grid) {
        (Builtin::Id(dim) | Builtin::IdInGroup(dim), Grid::NdRange(dims)) => {
            dim + 1 < dims && lanes_in_rows(shape).is_some()
        }
        _ => false,
    })
}

/// Writes `id / 32` and the like in terms of the subgroup's id, where they are the same for all its lanes.
///
/// It must come before `propagate`, which would otherwise learn of that uniform quotient from divergent checks.
pub(super) fn recognize_ids(kernel: &mut Kernel, shape: &Shape) {
    let (Grid::NdRange(dims), Some(lanes)) = (kernel.grid, lanes_in_rows(shape)) else { return };
    if !kernel.contains(Op::is_subgroup) {
        return;
    }
    let last = dims - 1;
    let in_row = shape.group[0] / lanes;
    kernel.replace_exprs(|b, ty, expr| {
        let Expr::Binary(op @ (BinaryOp::Div | BinaryOp::Shr), id, by) = expr else { return None };
        let by = b.as_const(by).filter(|_| ty.is_unsigned() && ty.size() >= 4)?.bits();
        let divisor = if op == BinaryOp::Shr { 1 << (by % u64::from(ty.bits())) } else { by };
        let id = builtin_behind(b, id).filter(|&id| id == Builtin::Id(last) || id == Builtin::IdInGroup(last))?;
        if divisor == 0 || !divisor.is_multiple_of(lanes.into()) {
            return None;
        }
        let subgroup = b.builtin(Builtin::SubgroupId);
        let subgroup = b.binary_imm(BinaryOp::Rem, subgroup, in_row);
        let subgroup = b.cast(Scalar::U64, subgroup);
        let mut first_lane = b.binary_imm(BinaryOp::Mul, subgroup, lanes);
        if id == Builtin::Id(last) {
            let group = b.builtin(Builtin::Group(last));
            let start = b.binary_imm(BinaryOp::Mul, group, shape.group[0]);
            first_lane = b.add(start, first_lane);
        }
        let first_lane = b.cast(ty, first_lane);
        Some(b.binary_imm(BinaryOp::Div, first_lane, divisor))
    });
}

/// The built-in that `value` is, or is a cast of.
fn builtin_behind(b: &Builder, value: Value) -> Option<Builtin> {
    let uncast = if let Expr::Cast(inner) = b.definition(value)? { inner } else { value };
    if let Expr::Builtin(builtin) = b.definition(uncast)? { Some(builtin) } else { None }
}
