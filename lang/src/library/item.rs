//! The work-item that a kernel is given: its ids, its group's barrier, and its group's memory.

use falx_ir::{Builtin, Expr, Grid, Op, Scalar};
use falx_macros::device;

use super::combine::Operator;
use super::reduction::over_groups;
use crate::DeviceType;
use crate::instance::{Callee, callee_of};
use crate::lower::{Flow, Lowering, Value};
use crate::types::Type;

/// One work-item of a launch over a `Range` of `D` dimensions, 1 to 3. Items run in any order.
#[derive(Clone, Copy, Debug, DeviceType)]
#[non_exhaustive]
pub struct Item<const D: usize> {}

/// One work-item of a launch over an `NdRange` of `D` dimensions, 1 to 3.
///
/// The items of a group run together, share local memory, and can wait for each other at a barrier.
#[derive(Clone, Copy, Debug, DeviceType)]
#[non_exhaustive]
pub struct NdItem<const D: usize> {}

/// The first parameter of a kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel's first parameter is an `Item<D>`, an `NdItem<D>` or a `Group<D>` with `D` from 1 to 3, not a `{Self}`",
    note = "`D` may be a const parameter of a `#[kernel]`, but is a number where that is called, and in `launch!`"
)]
pub trait WorkItem {
    /// What such a kernel is launched over.
    const GRID: Grid;
}

/// The first parameter of a kernel whose values can be reduced.
#[diagnostic::on_unimplemented(message = "only a kernel that takes an `Item` or an `NdItem` can be reduced")]
pub trait Reducible {
    /// What reduces the values of such items over an `NdRange`.
    fn reduce_groups<T: Copy + DeviceType, O: Operator<T>>() -> Callee;
}

macro_rules! work_items {
    ($($dimensions:literal)*) => {$(
        impl WorkItem for Item<$dimensions> {
            const GRID: Grid = Grid::Range($dimensions);
        }

        impl Reducible for Item<$dimensions> {
            fn reduce_groups<T: Copy + DeviceType, O: Operator<T>>() -> Callee {
                NdItem::<$dimensions>::reduce_groups::<T, O>()
            }
        }

        impl WorkItem for NdItem<$dimensions> {
            const GRID: Grid = Grid::NdRange($dimensions);
        }

        impl Reducible for NdItem<$dimensions> {
            fn reduce_groups<T: Copy + DeviceType, O: Operator<T>>() -> Callee {
                callee_of(|(item, operator)| over_groups::__device_version::<T, O, $dimensions>(item, operator))
            }
        }
    )*};
}
work_items!(1 2 3);

pub(super) fn each_dimension(cx: &mut Lowering, dimensions: usize, builtin: fn(u8) -> Builtin) -> Flow<Value> {
    Ok(Value::Array((0..dimensions as u8).map(|dimension| cx.b.builtin(builtin(dimension)).into()).collect()))
}

fn absolute_id(cx: &mut Lowering, dimensions: usize) -> Value {
    let id = |dimension: usize| {
        let offset = cx.b.builtin(Builtin::Id(dimension as u8));
        let Some(&position) = cx.b.kernel().start.get(dimension) else { return offset.into() };
        let start = cx.b.emit(Scalar::U64, Expr::Param(position));
        cx.b.add(offset, start).into()
    };
    Value::Array((0..dimensions).map(id).collect())
}

fn local(cx: &mut Lowering, ty: &Type, is_trusted: bool) -> Flow<Value> {
    let root = cx.unnamed_local(ty);
    cx.b.kernel_mut()[root].is_trusted = is_trusted;
    let start = cx.size(0);
    cx.memory(root, ty, start).map(Value::reference)
}

#[device]
impl<const D: usize> Item<D> {
    /// Its id: over `3..5`, that is 3 or 4. The last dimension varies fastest.
    pub fn id(self) -> [usize; D] {
        native!(|cx, _| Ok(absolute_id(cx, D)))
    }

    /// The number of items in each dimension of the range.
    pub fn range(self) -> [usize; D] {
        native!(|cx, _| each_dimension(cx, D, Builtin::Range))
    }

    /// Its position when the range is laid out in a line. The first item's is 0, wherever the range starts.
    pub fn linear_id(self) -> usize {
        linear(native!(|cx, _| each_dimension(cx, D, Builtin::Id)), self.range())
    }
}

#[device]
impl<const D: usize> NdItem<D> {
    /// Its position in the whole range. The last dimension varies fastest.
    pub fn id(self) -> [usize; D] {
        native!(|cx, _| each_dimension(cx, D, Builtin::Id))
    }

    /// The size of the whole range.
    pub fn range(self) -> [usize; D] {
        native!(|cx, _| each_dimension(cx, D, Builtin::Range))
    }

    /// Its position in its group.
    pub fn local_id(self) -> [usize; D] {
        native!(|cx, _| each_dimension(cx, D, Builtin::IdInGroup))
    }

    /// The size of a group.
    pub fn local_range(self) -> [usize; D] {
        native!(|cx, _| each_dimension(cx, D, Builtin::GroupSize))
    }

    /// The position of its group among the groups.
    pub fn group_id(self) -> [usize; D] {
        native!(|cx, _| each_dimension(cx, D, Builtin::Group))
    }

    /// The number of groups.
    pub fn group_range(self) -> [usize; D] {
        native!(|cx, _| each_dimension(cx, D, Builtin::GroupCount))
    }

    /// Its position when the whole range is laid out in a line.
    pub fn linear_id(self) -> usize {
        linear(self.id(), self.range())
    }

    /// Its position when its group is laid out in a line.
    pub fn linear_local_id(self) -> usize {
        linear(self.local_id(), self.local_range())
    }

    /// The position of its group when the groups are laid out in a line.
    pub fn linear_group_id(self) -> usize {
        linear(self.group_id(), self.group_range())
    }

    /// Waits for every item of the group, and lets each see what the others have written.
    ///
    /// It is a fault if only some items of a group reach it.
    pub fn barrier(self) {
        native!(|cx, _| {
            cx.b.push(Op::Barrier);
            Ok(Value::unit())
        })
    }

    /// A `T` in local memory, which all items of the group share. Its first value is unspecified.
    ///
    /// Each place in the inlined code that calls this has memory of its own, the same each time it is reached.
    /// `T` is made of numbers and [`Atomic`](crate::Atomic)s. For a length chosen at launch, take a
    /// [`Local`](crate::Local).
    pub fn local<'a, T: DeviceType>(self) -> &'a mut T {
        native!(|cx, _| local(cx, &T::describe(), false))
    }

    /// The same, for a collective. Watching its many accesses would only crowd out those of the user's own code.
    pub(super) fn trusted_local<'a, T: DeviceType>(self) -> &'a mut T {
        native!(|cx, _| local(cx, &T::describe(), true))
    }
}

#[device]
fn linear<const D: usize>(id: [usize; D], range: [usize; D]) -> usize {
    native!(
        |cx, args| {
            let [Value::Array(id), Value::Array(range)] = args else { return cx.unexpected("ids") };
            let start = cx.size(0);
            let position = id.iter().zip(range.iter()).try_fold(start, |outer, (id, size)| {
                let (id, size) = (cx.scalar(id)?, cx.scalar(size)?);
                let row = cx.b.mul(outer, size);
                Ok(cx.b.add(row, id))
            });
            position.map(Value::Scalar)
        },
        id,
        range
    )
}
