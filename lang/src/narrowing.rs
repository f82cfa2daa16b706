//! Keeps a shadow from finding an `impl` that the host's copy of the function does not find.
//!
//! `#[device] impl<T: Neg> Ext for T` holds device versions, so it also needs `T: DeviceNeg`. In `fn f<T: Neg>` only the
//! shadow has that bound. It would call a method of `Ext`, while the host went on to another trait's of the same name.
//!
//! So such an `impl` asks for `Narrowing<__OnHost = ()>` too. That holds of every type, unless a bound of plain
//! `Narrowing` comes before the blanket `impl` and leaves the associated type unknown. Device versions alone have that one.

/// Goes beside the device version of a bound.
#[doc(hidden)]
pub trait Narrowing {
    /// It is known to be `()` wherever the host's code has the same bounds.
    type __OnHost;
}

impl<T: ?Sized> Narrowing for T {
    type __OnHost = ();
}
