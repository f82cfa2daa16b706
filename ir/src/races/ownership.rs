//! Recognises memory in which each item keeps to elements of its own, as in `y[i] += a * x[i]`. That cannot race.

use crate::{BinaryOp, Builtin, Expr, Grid, Kernel, Op, Value};

/// How far an index is followed back.
const MAX_DEPTH: u32 = 8;

pub(super) struct Ownership<'a> {
    kernel: &'a Kernel,
    definitions: Vec<Option<Expr>>,
}

/// `stride * linear_id + offset`. Both are small enough that it cannot wrap.
#[derive(Clone, Copy)]
struct ByItem {
    stride: u32,
    offset: u32,
}

impl ByItem {
    fn times(self, factor: u32) -> Option<Self> {
        Some(Self { stride: self.stride.checked_mul(factor)?, offset: self.offset.checked_mul(factor)? })
    }
}

impl<'a> Ownership<'a> {
    pub fn of(kernel: &'a Kernel) -> Self {
        Self { kernel, definitions: kernel.definitions() }
    }

    /// Whether accesses to one root all lie in the item's own run of bytes.
    pub fn is_exclusive<'o>(&self, mut accesses: impl Iterator<Item = &'o Op>) -> bool {
        let mut run = None;
        accesses.all(|op| {
            let bytes = op
                .access()
                .and_then(|(at, value)| self.index(at.index, MAX_DEPTH)?.times(self.kernel.ty(value).size()));
            bytes.is_some_and(|ByItem { stride, offset }| offset < stride && stride == *run.get_or_insert(stride))
        })
    }

    fn index(&self, value: Value, depth: u32) -> Option<ByItem> {
        let (Grid::Range(dimensions) | Grid::NdRange(dimensions)) = self.kernel.grid else { return None };
        if self.is_linear_id(value, dimensions - 1) {
            return Some(ByItem { stride: 1, offset: 0 });
        }
        let Expr::Binary(op, a, b) = self.definitions[value.index()]? else { return None };
        let (inner, constant) = [(a, b), (b, a)].into_iter().find_map(|(x, y)| Some((x, self.constant(y)?)))?;
        let inner = self.index(inner, depth.checked_sub(1)?)?;
        match op {
            BinaryOp::Add => Some(ByItem { offset: inner.offset.checked_add(constant)?, ..inner }),
            BinaryOp::Mul => inner.times(constant),
            _ => None,
        }
    }

    /// Whether it is the item's position among the dimensions up to `last`, laid out in a line.
    fn is_linear_id(&self, value: Value, last: u8) -> bool {
        let is = |value: Value, builtin| self.definitions[value.index()] == Some(Expr::Builtin(builtin));
        if last == 0 {
            return is(value, Builtin::Id(0));
        }
        let Some(Expr::Binary(BinaryOp::Add, row, id)) = self.definitions[value.index()] else { return false };
        let Some(Expr::Binary(BinaryOp::Mul, outer, size)) = self.definitions[row.index()] else { return false };
        is(id, Builtin::Id(last)) && is(size, Builtin::Range(last)) && self.is_linear_id(outer, last - 1)
    }

    fn constant(&self, value: Value) -> Option<u32> {
        let Expr::Const(constant) = self.definitions[value.index()]? else { return None };
        constant.as_int().try_into().ok()
    }
}
