//! The methods of `std` that make a `String` or a `Vec`. A call of one finds a version here, which words its refusal.

use crate::instance::Callee;
use crate::shadow::{__Call, __Define, Slot};

/// Nothing has this. It is the bound that such a call fails.
#[diagnostic::on_unimplemented(
    message = "device code cannot make a `{Self}`",
    label = "this allocates on the host's heap",
    note = "keep a string as a `&'static str`, and elements in an array, a buffer or `item.alloc`"
)]
pub trait MadeOnDevice {
    const CALLEE: Callee;
}

/// Would define a method that makes a `T`.
pub struct Allocating<T>(Slot<T>);

impl<T: MadeOnDevice> __Define for Allocating<T> {
    const CALLEE: Callee = T::CALLEE;
}

macro_rules! refused {
    ($($name:ident: $method:ident for [$($generics:tt)*] $ty:ty => $made:ty;)*) => {$(
        #[doc(hidden)]
        pub trait $name {
            type Made;

            fn $method(&self) -> __Call<Self::Made, Allocating<Self::Made>> {
                unreachable!("a shadow never runs")
            }
        }

        impl<$($generics)*> $name for $ty {
            type Made = $made;
        }
    )*};
}
refused! {
    HostToString: __device_version_of_to_string for [T: ToString + ?Sized] T => String;
    HostToOwned: __device_version_of_to_owned for [] str => String;
    HostToVec: __device_version_of_to_vec for [T] [T] => Vec<T>;
}
