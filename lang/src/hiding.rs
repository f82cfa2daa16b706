//! Tells whether `Type::method` is a trait's function, or an inherent one that hides it. `falx_macros::hidden` asks.
//!
//! Every function has a type of its own, so two are the same if rustc can unify their types. A probe gives two answers:
//! whether the host's method is the one expected, and whether the device's is. It is hidden if only the device's is.

use std::any::TypeId;
use std::iter::{Product, Sum};
use std::marker::PhantomData;

pub use typeid::of as id_of;

use crate::resolve::Takes;
use crate::shadow::{__Signature, Slot};

/// The function is the one expected.
pub struct Same;

/// It is another.
pub struct Other;

/// [`Same`] or [`Other`].
pub trait Identity {
    /// Which.
    const IS_SAME: bool;
}

impl Identity for Same {
    const IS_SAME: bool = true;
}

impl Identity for Other {
    const IS_SAME: bool = false;
}

/// Whether only the host calls another function than expected.
pub fn is_hidden<Host: Identity, Device: Identity>(_: (Host, Device)) -> bool {
    !Host::IS_SAME && Device::IS_SAME
}

/// The answers for which [`is_hidden`] is false.
#[diagnostic::on_unimplemented(
    message = "an inherent method hides a trait's, so its `impl` needs `#[device]` too",
    label = "the host would call the inherent method, and a device the trait's"
)]
pub trait NotHidden {}

#[diagnostic::do_not_recommend]
impl<Device> NotHidden for (Same, Device) {}
#[diagnostic::do_not_recommend]
impl NotHidden for (Other, Other) {}

/// As [`is_hidden`], but compiles only if that is false.
pub fn refuse_hidden(_: impl NotHidden) -> bool {
    false
}

/// Whether a method is hidden on `T`, given some instances of its generic type and whether it is hidden on each. If `T`
/// is not among them, it is taken to share what they all have.
pub fn on_instance<T: ?Sized>(instances: &[TypeId], is_hidden: &[bool]) -> bool {
    match instances.iter().position(|instance| *instance == id_of::<T>()) {
        Some(position) => is_hidden[position],
        None => !is_hidden.contains(&false),
    }
}

/// A function `F` beside the one expected, `G`, which takes `A`.
pub struct Comparison<F, G, A>(Slot<(F, G, A)>);

/// Sets them side by side. `__answer` then finds the first of its three meanings that applies.
pub fn compare<F, G, A, R>(_: F, _: G, _: __Signature<A, R>) -> Comparison<F, G, A> {
    Comparison(PhantomData)
}

impl<F, A> Comparison<F, F, A> {
    /// They are one function.
    pub fn __answer(self) -> Same {
        Same
    }
}

/// Another function with the same parameters, from which rustc infers its generic ones.
pub trait Alike: Sized {
    /// They differ.
    fn __answer(self) -> Other {
        Other
    }
}
impl<F: Takes<A>, G, A> Alike for Comparison<F, G, A> {}

/// Any other function.
pub trait Unlike {
    /// They differ.
    fn __answer(&self) -> Other {
        Other
    }
}
impl<F, G, A> Unlike for Comparison<F, G, A> {}

/// Stands for the signature of a method that has nothing to infer.
pub const NO_SIGNATURE: __Signature<(), ()> = PhantomData;

/// The signature of a safe function.
pub fn signature_of<F: Takes<A>, A>(_: F) -> __Signature<A, F::Output> {
    PhantomData
}

/// Infers a function's `impl Trait` parameters.
pub fn instance<F: Takes<A>, A, R>(function: F, _: __Signature<A, R>) -> F {
    function
}

/// A result that lets a probe name the `sum` and the `product` of any iterator.
pub struct AnyTotal;

impl<A> Sum<A> for AnyTotal {
    fn sum<I: Iterator<Item = A>>(_: I) -> Self {
        Self
    }
}

impl<A> Product<A> for AnyTotal {
    fn product<I: Iterator<Item = A>>(_: I) -> Self {
        Self
    }
}

/// Answers for a trait that has no macro of its name to do so.
#[doc(hidden)]
#[macro_export]
macro_rules! no_companion {
    (unless_users $value:tt) => {
        $value
    };
    (answer $($item:tt)*) => {
        #[::falx::device(__of_other_trait)]
        $($item)*
    };
    (either $chosen:tt $otherwise:tt) => {
        $otherwise
    };
    (refuse $($rest:tt)*) => {};
    ($($question:tt)*) => {
        false
    };
}
