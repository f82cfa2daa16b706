//! What device code can call, written as device code.
//!
//! - `#[device]` is as for users. A body that only a device can run is a [`native!`] or a [`scalar!`].
//! - `#[device(foreign)]` on a trait or its `impl` emits only twins, since the host has `std`'s code.
//!   `impl Iterator for X` then implements `DeviceIterator`, and likewise for each trait of `std` with a twin.
//! - `#[device(foreign = Name)] impl Type` puts the twins of a foreign type's inherent methods in a new trait, which
//!   must be in [`methods`].
//! - `#[device(inherent)] impl Trait for f32` has each method call the inherent one of its name on the host.
//! - A bound such as `T: Add` gains its twin, unless its path starts with `::`.
//! - Lowering has no types, so one of `std`'s with private fields can be any value: see [`disguise`].

/// Has lowering call `fn(&mut Lowering, &[Value]) -> Flow<Value>` on the arguments. It has whatever type is needed.
macro_rules! native {
    ($lower:expr $(, $argument:expr)* $(,)?) => {{
        $(let _ = &$argument;)*
        $crate::library::only_in_kernels()
    }};
}

/// Likewise for `fn(&mut Builder, &[ir::Value]) -> ir::Value`, on scalars or references to them.
macro_rules! scalar {
    ($($tokens:tt)*) => { native!($($tokens)*) };
}

mod atomic;
mod clone;
mod cmp;
mod external;
mod heap;
mod item;
mod iter;
mod number;
mod operators;
mod parameters;
mod slice;

use falx_macros::device;

pub use self::cmp::{Fieldless, compare_fieldless};
pub use self::external::{call_external, passes_to_c, returns_from_c};
pub use self::item::WorkItem;
pub(crate) use self::iter::{DeviceIntoIterator, DeviceIterator, End};
pub(crate) use self::parameters::{CONST, SHAPED};

/// What users name.
pub mod public {
    pub use super::atomic::{Atomic, AtomicValue, Ordered};
    pub use super::external::Heap;
    pub use super::item::{Item, NdItem};
    pub use super::number::Number;
    pub use super::parameters::{Const, Local, Shaped};
}

/// The traits that are in scope in every shadow: the twins of inherent methods and of the traits in Rust's prelude.
/// Any other could take a call that the host gives to a trait of the user's.
pub mod methods {
    pub use super::clone::{CloneMethods, DeviceDefault};
    pub use super::cmp::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
    pub use super::iter::{DeviceDoubleEndedIterator, DeviceExactSizeIterator, DeviceIntoIterator, DeviceIterator};
    pub use super::slice::SliceMethods;
}

/// The twins of `std`'s traits, which the macros name by path.
pub mod twins {
    pub use super::clone::{DeviceClone, DeviceDefault};
    pub use super::cmp::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
    pub use super::iter::{DeviceDoubleEndedIterator, DeviceExactSizeIterator, DeviceIntoIterator, DeviceIterator};
    pub use super::operators::*;
}

/// The host's body for what needs a value that only a kernel can have.
fn only_in_kernels<T>() -> T {
    unreachable!("this runs only in a kernel")
}

/// The same value as another type, such as a tuple as an iterator of `std`'s, or a reference to the one as to the other.
#[device]
fn disguise<T, U>(value: T) -> U {
    native!(|_, args| Ok(args[0].clone()), value)
}
