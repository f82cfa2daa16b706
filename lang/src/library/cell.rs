//! `Cell`. To lowering it is a struct of its value, which is always kept in a variable.

use std::cell::Cell;

use falx_macros::device;

use super::clone::{ByCopy, Cloned};
use crate::DeviceType;
use crate::lower::{Place, Value};
use crate::shadow::{__Call, __Define};
use crate::types::{Adt, Kind, Variant, device_type};

const VARIANTS: &[Variant] = &[Variant { name: "Cell", fields: &["value"], discriminant: None }];

/// Its name is one that no struct of a user's can have.
pub(crate) const CELL: &Adt = &Adt { name: "cell::Cell", is_enum: false, variants: VARIANTS };

/// What the result of `from_mut` refers to. Its field is a reference to the value, which stays where it was.
pub(crate) const LENT_CELL: &Adt = &Adt { name: "&cell::Cell", is_enum: false, variants: VARIANTS };

device_type! {
    [T: DeviceType] Cell<T>, borrows: T::BORROWS, Kind::Record(Some(CELL), vec![(0, T::describe())]),
    // SAFETY: a `Cell` is of this thread alone, and neither `flatten` nor any of falx's sinks sets one.
    |cell, sink| unsafe { &*cell.as_ptr() }.flatten(sink),
    blank: T::blank(sink),
}

#[device(foreign)]
fn interior<'a, T>(cell: &Cell<T>) -> &'a mut T {
    native!(
        |cx, args| {
            let cell = cx.referent(&args[0])?;
            cx.interior(&cell).map(Value::reference)
        },
        cell
    )
}

#[device(foreign = CellMethods)]
impl<T> Cell<T> {
    fn new(value: T) -> Cell<T> {
        native!(|cx, args| Ok(cx.new_interior(args[0].clone())), value)
    }

    fn from_mut(value: &mut T) -> &Cell<T> {
        native!(|cx, args| Ok(Value::reference(Place::Fixed(cx.variant(LENT_CELL, 0, args.to_vec())))), value)
    }

    fn set(&self, value: T) {
        *interior(self) = value;
    }

    fn replace(&self, value: T) -> T {
        std::mem::replace(interior(self), value)
    }

    fn swap(&self, other: &Cell<T>) {
        std::mem::swap(interior(self), interior(other));
    }

    fn into_inner(self) -> T {
        *interior(&self)
    }

    fn get_mut(&mut self) -> &mut T {
        interior(self)
    }
}

#[device(foreign = CopyCellMethods)]
impl<T: Copy> Cell<T> {
    fn get(&self) -> T {
        *interior(self)
    }

    fn update(&self, change: impl FnOnce(T) -> T) {
        self.set(change(self.get()));
    }
}

#[device(foreign = DefaultCellMethods)]
impl<T: ::core::default::Default> Cell<T> {
    fn take(&self) -> T
    where
        T: Default,
    {
        self.replace(T::default())
    }
}

#[device(foreign)]
fn duplicate<T: Copy>(cell: &Cell<T>) -> Cell<T> {
    Cell::new(cell.get())
}

#[diagnostic::do_not_recommend]
impl<T: Copy> Cloned<ByCopy> for Cell<T> {
    fn cloned(&self) -> __Call<Self, impl __Define> {
        duplicate::__device_version(self)
    }
}

#[device(foreign)]
fn duplicate_each<T: Copy, const N: usize>(cells: &[Cell<T>; N]) -> [Cell<T>; N] {
    std::array::from_fn(|at| duplicate(&cells[at]))
}

#[diagnostic::do_not_recommend]
impl<T: Copy, const N: usize> Cloned<ByCopy> for [Cell<T>; N] {
    fn cloned(&self) -> __Call<Self, impl __Define> {
        duplicate_each::__device_version(self)
    }
}

#[device(foreign)]
#[diagnostic::do_not_recommend]
impl<T: Default> Default for Cell<T> {
    fn default() -> Self {
        Cell::new(T::default())
    }
}

#[device(foreign)]
#[diagnostic::do_not_recommend]
impl<T> From<T> for Cell<T> {
    fn from(value: T) -> Self {
        Cell::new(value)
    }
}

#[device(foreign)]
#[diagnostic::do_not_recommend]
impl<T: PartialEq + Copy> PartialEq for Cell<T> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}
