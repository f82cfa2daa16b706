//! Refuses a type with `Drop`, since rustc would call `drop` where no macro can see it.

use std::marker::PhantomData;
use std::ops::Deref;

use super::Type;

/// Nothing has this. It is the bound that such a type fails, and so words that error.
#[diagnostic::on_unimplemented(
    message = "device code cannot use a `{Self}`, which implements `Drop`",
    label = "a device would never call its `drop`",
    note = "make `drop` an ordinary method and call it, or move the `impl Drop` to a wrapper that only the host uses"
)]
pub trait DeviceTypesCannotImplementDrop {}

/// Has a `__refuse_drop` of its own if `T` has `Drop`, and otherwise that of [`NoDrop`].
pub struct DropProbe<T>(PhantomData<T>);

#[expect(drop_bounds, reason = "it is `Drop` itself that is to be found")]
impl<T: Drop> DropProbe<T> {
    /// Does not compile.
    pub fn __refuse_drop(&self)
    where
        T: DeviceTypesCannotImplementDrop,
    {
    }
}

pub struct NoDrop;

impl NoDrop {
    /// Compiles.
    pub fn __refuse_drop(&self) {}
}

impl<T> Deref for DropProbe<T> {
    type Target = NoDrop;

    fn deref(&self) -> &NoDrop {
        &NoDrop
    }
}

impl Type {
    /// What the derive calls `__refuse_drop` on.
    pub fn drop_probe<T>() -> DropProbe<T> {
        DropProbe(PhantomData)
    }
}
