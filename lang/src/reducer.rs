//! What the launcher needs of a reduction, with the types of its values and its operator erased.
//!
//! A reduction takes one or more *steps*, each a launch. Every step but the last leaves one total for each of its
//! groups, and the next step reduces those.

use std::any::TypeId;

use falx_ir::{FloatMode, Grid};

use crate::instance::{Callee, callee_of};
use crate::library::combine::{InPairs, Operator, Pair, narrow, widen};
use crate::library::{Reducible, reduction};
use crate::lower::KernelDefinition;
use crate::types::{DeviceType, Type};

/// An operator on the values of a kernel.
#[derive(Clone, Copy)]
pub struct Reducer {
    /// The same for the same operator and type of value.
    pub id: TypeId,
    /// The size of a group's total.
    pub total_bytes: usize,
    /// Its alignment.
    pub total_align: usize,
    /// Whether the order of the values makes no difference.
    pub is_commutative: bool,
    /// The kernel of each step after the first. It takes the totals of the step before, as a slice.
    pub group_totals: fn() -> KernelDefinition,
    pub(crate) code: fn() -> Code,
}

/// The types and the functions that a step is lowered with.
pub(crate) struct Code {
    pub operator: fn() -> Type,
    /// The kernel's result.
    pub value: fn() -> Type,
    /// A running result, and a `&mut` slice of them.
    pub total: fn() -> Type,
    pub totals: fn() -> Type,
    /// From a value to a running result, and back, if they differ.
    pub conversions: Option<[Callee; 2]>,
    pub over_range: Callee,
    pub over_rows: Callee,
    pub over_groups: Callee,
}

impl Reducer {
    /// For a kernel that takes an `I` and returns a `T`.
    #[inline]
    pub fn of<I: Reducible, T: Copy + DeviceType + 'static, O: Operator<T>>() -> Self {
        let id = TypeId::of::<(T, O)>();
        if O::RUNS_IN_PAIRS {
            Self::running_in::<Pair<T>>(id, O::COMMUTATIVE, || {
                let widen = callee_of(|(operator, value)| widen::__device_version::<T, O>(operator, value));
                let narrow = callee_of(|(operator, total)| narrow::__device_version::<T, O>(operator, total));
                Code { value: T::describe, conversions: Some([widen, narrow]), ..Code::of::<I, Pair<T>, InPairs<O>>() }
            })
        } else {
            Self::running_in::<T>(id, O::COMMUTATIVE, Code::of::<I, T, O>)
        }
    }

    #[inline]
    fn running_in<T: Copy + DeviceType + 'static>(id: TypeId, is_commutative: bool, code: fn() -> Code) -> Self {
        Self {
            id,
            total_bytes: size_of::<T>(),
            total_align: align_of::<T>(),
            is_commutative,
            group_totals: group_totals::<T>,
            code,
        }
    }
}

impl Code {
    fn of<I: Reducible, T: Copy + DeviceType + 'static, O: Operator<T>>() -> Self {
        let over_range = callee_of(|(item, operator, range, per_group, dimensions, neighbours, is_light)| {
            reduction::over_range::__device_version::<T, O>(
                item, operator, range, per_group, dimensions, neighbours, is_light,
            )
        });
        let over_rows = callee_of(|(item, operator, range, per_group, dimensions, is_light)| {
            reduction::over_rows::__device_version::<T, O>(item, operator, range, per_group, dimensions, is_light)
        });
        Self {
            operator: O::describe,
            value: T::describe,
            total: T::describe,
            totals: <&mut [T]>::describe,
            conversions: None,
            over_range,
            over_rows,
            over_groups: I::reduce_groups::<T, O>(),
        }
    }
}

fn group_totals<T: Copy + DeviceType + 'static>() -> KernelDefinition {
    KernelDefinition {
        grid: Grid::Range(1),
        floats: FloatMode::Exact,
        params: vec![("totals", <&[T]>::describe)],
        body: callee_of(|(item, totals)| reduction::group_totals::__device_version::<T>(item, totals)),
    }
}

/// Where the last step stores the result: a `&mut [T]`, or a tuple of destinations for the fields of a tuple.
#[derive(Clone, Copy)]
pub struct Destination {
    /// The same for the same type.
    pub id: TypeId,
    pub(crate) ty: fn() -> Type,
}

impl Destination {
    /// The destination that a kernel takes as a `P`.
    #[inline]
    pub fn of<P: DeviceType + 'static>() -> Self {
        Self { id: TypeId::of::<P>(), ty: P::describe }
    }
}

/// How the threads of a step share its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sharing {
    /// Each is one item of an `NdRange`.
    Groups,
    /// Each runs many items of a `Range`.
    Runs,
    /// Likewise, but a group of [`LANES`](reduction::LANES) goes along each row together. The order must be free.
    Rows,
}

/// One launch of a reduction.
///
/// After the kernel's own arguments it takes the operator, and then its destination, or else a slice for its groups'
/// totals. Over a `Range`, it also takes that range on axes x, y and z, and how many items each group runs.
#[derive(Clone, Copy)]
pub struct Step {
    /// How values are combined.
    pub reducer: Reducer,
    /// Whether its kernel is the program's, and not [`Reducer::group_totals`].
    pub is_first: bool,
    /// Which thread runs which item.
    pub sharing: Sharing,
    /// Only the last step has one, and it is launched as one group.
    pub destination: Option<Destination>,
}
