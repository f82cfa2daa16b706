//! Finds the implementation of `base[index]`, where the macro cannot tell that `base` is an array or a slice.
//!
//! The shadow is `base.__device_version_of_indexing().__infer(slot)[__right(slot, index)]`. The first call dereferences
//! the base as indexing would. The second prefers an inherent method that exists only if there is an `IndexMut` too.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use falx_macros::device;

use crate::Shaped;
use crate::instance::callee_of;
use crate::queries::{Answer, Queries};
use crate::shadow::Slot;

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot index a `{Self}`",
    note = "put `#[device]` on the `impl Index`"
)]
pub trait DeviceIndex<I>: Index<I> {
    const BUILT_IN: bool = false;

    fn index(&self, index: I) -> &<Self as Index<I>>::Output {
        native!(
            |cx, args| cx
                .index(crate::lower::Place::Fixed(args[0].clone()), &args[1])
                .map(crate::lower::Value::reference),
            self,
            index
        )
    }
}

#[device(foreign)]
#[doc(hidden)]
pub trait DeviceIndexMut<I>: IndexMut<I> + DeviceIndex<I> {
    fn index_mut(&mut self, index: I) -> &mut <Self as Index<I>>::Output {
        native!(|_, args| Ok(args[0].clone()), <Self as Index<I>>::index(self, index))
    }
}

macro_rules! built_in {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<I, $($generics)*> DeviceIndex<I> for $ty where Self: Index<I> {
            const BUILT_IN: bool = true;
        }

        impl<I, $($generics)*> DeviceIndexMut<I> for $ty where Self: IndexMut<I> {}
    )*};
}
built_in! {
    [T] [T];
    [T, const N: usize] [T; N];
    [T, const D: usize] Shaped<T, D>;
}

/// A `T` that is indexed by an `I`; and whether it is known to have `IndexMut`.
pub struct Indexed<T: ?Sized, I, const MUTABLE: bool>(PhantomData<fn(&T, I)>);

/// What device code can index.
pub trait Indexable<I> {
    /// Names the type that has the implementation.
    fn __device_version_of_indexing(&self) -> Indexed<Self, I, true> {
        Indexed(PhantomData)
    }
}

impl<T: DeviceIndex<I> + ?Sized, I> Indexable<I> for T {}

impl<T: DeviceIndexMut<I> + ?Sized, I> Indexed<T, I, true> {
    /// Fixes the slot, and gives the base again.
    pub fn __infer<'a>(self, _: Slot<(Self, I)>) -> &'a mut T {
        unreachable!("a shadow never runs")
    }
}

/// What stands in where there is no `IndexMut`.
pub trait ReadOnly<T: ?Sized, I>: Sized {
    /// Fixes the slot, and gives the base again.
    fn __infer<'a>(self, _: Slot<(Indexed<T, I, false>, I)>) -> &'a mut T {
        unreachable!("a shadow never runs")
    }
}

impl<T: ?Sized, I> ReadOnly<T, I> for Indexed<T, I, true> {}

/// Leads to the implementations.
pub trait Overloads {
    /// Records them.
    fn record(queries: &mut Queries);
}

impl<T: DeviceIndex<I> + ?Sized, I> Overloads for Indexed<T, I, false> {
    fn record(queries: &mut Queries) {
        let read = callee_of(|(base, index)| T::__device_version_of_index(base, index));
        queries.answers.push(if T::BUILT_IN { Answer::Operator(None) } else { Answer::Index(read, None) });
    }
}

impl<T: DeviceIndexMut<I> + ?Sized, I> Overloads for Indexed<T, I, true> {
    fn record(queries: &mut Queries) {
        queries.answers.push(if T::BUILT_IN {
            Answer::Operator(None)
        } else {
            let read = callee_of(|(base, index)| T::__device_version_of_index(base, index));
            Answer::Index(read, Some(callee_of(|(base, index)| T::__device_version_of_index_mut(base, index))))
        });
    }
}

impl Queries {
    /// What is indexed, and by what.
    pub fn index<T: Overloads, I>(&mut self) -> Slot<(T, I)> {
        T::record(self);
        PhantomData
    }
}
