//! What device code can call, written as device code.
//!
//! - `#[device]` is as for users. A body that only a device can run is a [`native!`] or a [`scalar!`].
//! - `#[device(foreign)]` on a trait or its `impl` emits only device versions, since the host has `std`'s code.
//!   `impl Iterator for X` then implements `DeviceIterator`, and likewise for each trait of `std` with a device version.
//! - On a free function, likewise, it leaves out the host's copy, so the body can call what only has a device version.
//! - `#[device(foreign = Name)] impl Type` puts the device versions of a foreign type's inherent methods in a new trait, which
//!   must be in [`methods`].
//! - A foreign `impl` that applies to a user's types passes on `__is_hidden`; see `falx_macros::hidden`.
//! - `#[stands_for(function)]` names the free function of `std` that a device version is of, which must be in
//!   [`std_functions`].
//! - A bound such as `T: Add` gains its device version, unless its path starts with `::`.
//! - Operators here wrap. Where `std`'s overflow checks follow its caller, use [`as_caller!`] or [`checks_overflow`].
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

/// The operators that are written in the expression check for overflow if those of the user's calling code do.
macro_rules! as_caller {
    ($operators:expr) => {
        $operators
    };
}

/// Declares a trait of methods that `std` gives each of several types, so that generic code can call them, and a macro
/// that implements it. On the host each is the type's own. On a device each is the body here.
macro_rules! shared_methods {
    (
        $(#[$doc:meta])* pub trait $name:ident [$($bounds:tt)*] implemented by $implement:ident { $($items:tt)* }
        $(fn $method:ident $params:tt -> $result:ty { $($body:tt)* })*
    ) => {
        #[device]
        $(#[$doc])*
        pub trait $name: $($bounds)* {
            $($items)*
            $(
                #[doc = concat!("As `", stringify!($method), "` of the type itself.")]
                fn $method $params -> $result { $($body)* }
            )*
        }

        macro_rules! $implement {
            ($ty:ident $own:tt) => { shared_methods!($name for $ty $own $(fn $method $params -> $result;)*); };
        }
    };
    ($name:ident for $ty:ident { $($own:tt)* } $(fn $method:ident $params:tt -> $result:ty;)*) => {
        #[device]
        impl $name for $ty {
            $($own)*
            inherent! { $(fn $method $params -> $result;)* }
        }
    };
}

/// Has each method of a trait's `impl` call the type's own on the host. Its device version stays the trait's default.
macro_rules! inherent {
    (@ $method:ident(self $(, $param:ident: $ty:ty)*) -> $result:ty) => {
        #[inline]
        fn $method(self $(, $param: $ty)*) -> $result { Self::$method(self $(, $param)*) }
    };
    (@ $method:ident(&self $(, $param:ident: $ty:ty)*) -> $result:ty) => {
        #[inline]
        fn $method(&self $(, $param: $ty)*) -> $result { Self::$method(self $(, $param)*) }
    };
    (@ $method:ident($($param:ident: $ty:ty),*) -> $result:ty) => {
        #[inline]
        fn $method($($param: $ty),*) -> $result { Self::$method($($param),*) }
    };
    ($(fn $method:ident $params:tt -> $result:ty;)*) => { $(inherent!(@ $method $params -> $result);)* };
}

pub mod absent;
mod allocating;
mod ascii;
mod atomic;
mod bounds;
mod casting;
pub(crate) mod cell;
mod clone;
mod cmp;
mod collectives;
pub(crate) mod combine;
#[cfg(feature = "num-complex")]
mod complex;
mod compound;
mod convert;
mod elementwise;
mod external;
mod float;
mod flow;
mod functions;
#[cfg(feature = "glam")]
mod glam;
#[cfg(feature = "half")]
mod half_floats;
#[cfg(feature = "half")]
mod halves;
mod heap;
mod integer;
mod item;
mod iter;
pub mod math;
mod nonzero;
mod number;
pub mod numeric;
pub mod operator_methods;
mod operators;
mod option;
mod parameters;
mod pointer;
pub(crate) mod reduction;
mod reinterpret;
mod signs;
mod slice;
mod strict;
mod subgroup;
pub(crate) mod text;
mod tile;
pub(crate) mod wide;
mod wrappers;

use falx_macros::device;

pub use self::clone::clone_field;
pub use self::cmp::{Fieldless, compare_fieldless};
pub use self::external::{call_external, passes_to_c, returns_from_c};
pub use self::item::{Reducible, WorkItem};
pub(crate) use self::iter::{DeviceIntoIterator, DeviceIterator, End};
pub(crate) use self::parameters::{CONST, SHAPED};

/// What users name.
pub mod public {
    pub use super::atomic::{Atomic, AtomicValue, Ordered};
    pub use super::casting::cast;
    pub use super::combine::{Max, Min, Operator, Sum};
    pub use super::external::Heap;
    pub use super::float::Float;
    pub use super::integer::Integer;
    pub use super::item::{Item, NdItem};
    pub use super::math;
    pub use super::number::Number;
    pub use super::parameters::{Const, Local, Shaped};
    pub use super::subgroup::Subgroup;
    pub use super::tile::{Factor, Group, Tile};
    #[cfg(feature = "glam")]
    pub use ::glam;
    #[cfg(feature = "half")]
    pub use half::{bf16, f16};
    #[cfg(feature = "num-complex")]
    pub use num_complex::Complex;
}

/// The traits that are in scope in every shadow: the device versions of inherent methods and of the traits in Rust's prelude.
/// Any other could take a call that the host gives to a trait of the user's.
pub mod methods {
    pub use super::clone::{CloneMethods, DeviceDefault};
    pub use super::cmp::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
    #[cfg(feature = "num-complex")]
    pub use super::complex::{ComplexMethods, functions::ComplexFloatMethods};
    pub use super::compound::OrderingMethods;
    pub use super::convert::{DeviceAsMut, DeviceAsRef, HostFrom, HostInto, HostTryFrom, HostTryInto};
    #[cfg(feature = "half")]
    pub use super::halves::HalfMethods;
    pub use super::iter::totals::HostIterator as _;
    pub use super::iter::{DeviceDoubleEndedIterator, DeviceExactSizeIterator, DeviceIntoIterator, DeviceIterator};
    pub use super::signs::{ByteMethods, SignedMethods, UnsignedMethods};
    pub use super::strict::IntegerMethods;
    pub use super::text::{CharMethods, StrMethods as _};
    // With a name, one of these would hide a type of the user's.
    pub use super::{float::Float as _, integer::Integer as _};

    pub use super::allocating::{HostToOwned as _, HostToString as _, HostToVec as _};
    pub use super::ascii::{AsciiMethods as _, AsciiSliceMethods as _};
    pub use super::cell::{CellMethods as _, CopyCellMethods as _, DefaultCellMethods as _};
    pub use super::float::FloatMethods;
    pub use super::flow::FlowMethods as _;
    #[cfg(feature = "glam")]
    pub use super::glam::methods::*;
    pub use super::iter::ranges::{
        RangeFromMethods as _, RangeInclusiveMethods as _, RangeMethods as _, RangeToInclusiveMethods as _,
        RangeToMethods as _,
    };
    pub use super::iter::slices::{
        ChunksMethods as _, ChunksMutMethods as _, IterMethods as _, IterMutMethods as _, RChunksMethods as _,
        RChunksMutMethods as _,
    };
    pub use super::iter::splits::SliceSplitMethods as _;
    pub use super::iter::stateful::PeekableMethods as _;
    pub use super::nonzero::{NonZeroMethods as _, SignedNonZeroMethods as _, UnsignedNonZeroMethods as _};
    pub use super::option::{
        BoolMethods as _, OptionMethods as _, OptionOfMutableMethods as _, OptionOfOptionMethods as _,
        OptionOfPairMethods as _, OptionOfReferenceMethods as _, OptionOfResultMethods as _, ResultMethods as _,
        ResultOfMutableMethods as _, ResultOfOptionMethods as _, ResultOfReferenceMethods as _,
        ResultOfResultMethods as _,
    };
    pub use super::pointer::{MutPointerMethods as _, PointerMethods as _, SlicePointerMethods as _};
    pub use super::signs::{WithSignedMethods as _, WithUnsignedMethods as _};
    pub use super::slice::SliceMethods as _;
    pub use super::slice::arrays::{ArrayMethods as _, SliceAsArraysMethods as _, SliceOfArraysMethods as _};
    pub use super::slice::order::SliceOrderMethods as _;
    pub use super::wrappers::{
        Constructed as _, SaturatingMethods as _, SignedSaturatingMethods as _, UnsignedSaturatingMethods as _,
        WrappingMethods as _,
    };
}

/// The device versions of `std`'s traits, which the macros name by path.
pub mod std_traits {
    pub use super::bounds::DeviceRangeBounds;
    pub use super::clone::{DeviceClone, DeviceDefault};
    pub use super::cmp::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
    pub use super::convert::by_trait::{HostFrom, HostInto, HostTryFrom, HostTryInto};
    pub use super::convert::infallibly;
    pub use super::convert::{DeviceAsMut, DeviceAsRef, DeviceFrom, DeviceInto, DeviceTryFrom, DeviceTryInto};
    pub use super::iter::totals::{DeviceProduct, DeviceSum, HostIterator};
    pub use super::iter::{DeviceDoubleEndedIterator, DeviceExactSizeIterator, DeviceIntoIterator, DeviceIterator};
    pub use super::operators::*;
}

/// The types that hold the device versions of other crates' free functions, each with its function's name.
pub mod std_functions {
    pub use super::functions::*;
    #[cfg(feature = "glam")]
    pub use super::glam::functions::*;
    pub use super::pointer::functions::*;
    pub use super::reinterpret::*;

    /// A shadow imports these whether or not the library has glam.
    #[cfg(not(feature = "glam"))]
    macro_rules! absent {
        ($($name:ident)*) => { $(pub use crate::shadow::FunctionWithoutDeviceAttribute as $name;)* };
    }
    #[cfg(not(feature = "glam"))]
    absent!(dvec2 dvec3 dvec4 ivec2 ivec3 ivec4 uvec2 uvec3 uvec4 vec2 vec3 vec3a vec4);
}

/// The host's body for what needs a value that only a kernel can have.
fn only_in_kernels<T>() -> T {
    unreachable!("this runs only in a kernel")
}

/// Whether the user's calling code checks for overflow. Lowering knows, so a branch on it leaves no trace.
#[device]
fn checks_overflow() -> bool {
    native!(|cx, _| {
        let checks = cx.caller_checks_overflow();
        Ok(cx.b.constant(checks).into())
    })
}

/// The same value as another type, such as a tuple as an iterator of `std`'s, or a reference to the one as to the other.
#[device]
fn disguise<T, U>(value: T) -> U {
    native!(|_, args| Ok(args[0].clone()), value)
}
