//! Lays a range over the hardware's groups: the last dimension on axis x.

use super::{Field, Fields};
use crate::{
    BinaryOp, Builder, Builtin, Expr, Grid, Kernel, KnownRange, Location, Op, Scalar, Shape, Value, VerifyError,
};

/// How many dimensions a kernel in source form has.
pub(super) fn dimensions(kernel: &Kernel) -> Result<usize, VerifyError> {
    match kernel.grid {
        Grid::Range(dims) | Grid::NdRange(dims) | Grid::Tiles(dims) => Ok(dims.into()),
        Grid::Groups(_) => Err(VerifyError {
            kernel: kernel.name.clone(),
            location: Location::default(),
            problem: "it is in device form already".into(),
        }),
    }
}

/// Makes constants of the size of the groups, and of the range if that is known, for the optimiser's sake.
pub(crate) fn fix_sizes(kernel: &mut Kernel, shape: &Shape) {
    let (Grid::Range(dims) | Grid::NdRange(dims) | Grid::Tiles(dims)) = kernel.grid else { return };
    let along = |sizes: [u32; 3], dim: u8| sizes[usize::from(dims - 1 - dim)];
    kernel.replace_exprs(|b, ty, expr| {
        let Expr::Builtin(builtin) = expr else { return None };
        let size = match (builtin, shape.range) {
            (Builtin::GroupSize(dim), _) => along(shape.group, dim),
            (Builtin::Range(dim), KnownRange::Exactly(range)) => along(range, dim),
            (Builtin::GroupCount(dim), KnownRange::Exactly(range)) => along(range, dim) / along(shape.group, dim),
            _ => return None,
        };
        Some(b.int(ty, size))
    });
}

/// Replaces the ids of a range with those of the hardware, and sends padding threads home.
///
/// Where a thread does several items, its id is that of the first.
pub(super) fn lower(kernel: &mut Kernel, fields: &mut Fields, shape: &Shape, items_per_thread: u32) {
    let (Grid::Range(dims) | Grid::NdRange(dims) | Grid::Tiles(dims)) = kernel.grid else { return };
    let padded = matches!(kernel.grid, Grid::Range(_));
    let of_groups = matches!(kernel.grid, Grid::Tiles(_));
    let in_bands = of_groups && dims > 1 && kernel.has_matrices();
    kernel.grid = Grid::Groups(shape.group);
    kernel.rebuild(|b, body| {
        let mut axes = Axes { fields, shape, items_per_thread };
        let mut ids: Vec<_> =
            (0..dims).map(|axis| if of_groups { axes.group(b, axis) } else { axes.id(b, axis) }).collect();
        if in_bands {
            axes.visit_in_bands(b, &mut ids);
        }
        if padded {
            let mut outside = b.constant(false);
            for (axis, &id) in (0..).zip(&ids) {
                let range = axes.range(b, axis);
                let past = b.le(range, id);
                outside = b.or(outside, past);
            }
            b.when(outside, |b| b.push(Op::Return));
        }
        b.rewrite(body, &mut |b, op| {
            let Op::Let(old, Expr::Builtin(builtin)) = op else { return b.push(op) };
            let new = match builtin {
                Builtin::Id(dim) => ids[usize::from(dims - 1 - dim)],
                Builtin::Range(dim) => axes.range(b, dims - 1 - dim),
                Builtin::IdInGroup(dim) => axes.local_id(b, dims - 1 - dim),
                Builtin::Group(dim) => axes.group(b, dims - 1 - dim),
                Builtin::GroupCount(dim) => {
                    let range = axes.range(b, dims - 1 - dim);
                    b.binary_imm(BinaryOp::Div, range, axes.size(dims - 1 - dim))
                }
                _ => return b.push(op),
            };
            let new = b.cast(Scalar::U64, new);
            b.alias(old, new);
        });
    });
}

/// Computes ids and sizes, in 32 bits where the range is small.
struct Axes<'a> {
    fields: &'a mut Fields,
    shape: &'a Shape,
    items_per_thread: u32,
}

impl Axes<'_> {
    fn fit(&self, b: &mut Builder, value: Value) -> Value {
        b.cast(if self.shape.range == KnownRange::Any { Scalar::U64 } else { Scalar::U32 }, value)
    }

    fn size(&self, axis: u8) -> u32 {
        self.shape.group[usize::from(axis)]
    }

    fn range(&mut self, b: &mut Builder, axis: u8) -> Value {
        let range = match self.shape.range {
            KnownRange::Any => self.fields.read(b, Field::Range(axis)),
            KnownRange::AtMost(_) => self.fields.read(b, Field::SmallRange(axis)),
            KnownRange::Exactly(range) => b.constant(range[usize::from(axis)]),
        };
        self.fit(b, range)
    }

    fn local_id(&self, b: &mut Builder, axis: u8) -> Value {
        let id = if self.size(axis) == 1 { b.constant(0u32) } else { b.builtin(Builtin::LocalId(axis)) };
        self.fit(b, id)
    }

    fn group(&mut self, b: &mut Builder, axis: u8) -> Value {
        let in_dispatch = b.builtin(Builtin::GroupId(axis));
        let first = if self.shape.split { self.fields.read(b, Field::FirstGroup(axis)) } else { b.constant(0u64) };
        let first = self.fit(b, first);
        let in_dispatch = self.fit(b, in_dispatch);
        b.add(first, in_dispatch)
    }

    /// Has the groups that run at one time cover a patch of the range, and not a few whole rows. A product's groups then
    /// share their factors in the cache.
    fn visit_in_bands(&mut self, b: &mut Builder, ids: &mut [Value]) {
        const BAND: u32 = 16;
        if self.shape.range.most(0).is_none_or(|most| most > u32::MAX / BAND) {
            return;
        }
        let [width, height] = [0, 1].map(|axis| self.range(b, axis));
        let top = b.binary_imm(BinaryOp::And, ids[1], !(BAND - 1));
        let below = b.sub(height, top);
        let rows = b.binary_imm(BinaryOp::Min, below, BAND);
        let row = b.sub(ids[1], top);
        let before = b.mul(row, width);
        let position = b.add(before, ids[0]);
        let row = b.binary(BinaryOp::Rem, position, rows);
        ids[0] = b.div(position, rows);
        ids[1] = b.add(top, row);
    }

    fn id(&mut self, b: &mut Builder, axis: u8) -> Value {
        let group = self.group(b, axis);
        let local = self.local_id(b, axis);
        let start = b.binary_imm(BinaryOp::Mul, group, self.size(axis));
        let thread = b.add(start, local);
        b.binary_imm(BinaryOp::Mul, thread, if axis == 0 { self.items_per_thread } else { 1 })
    }
}
