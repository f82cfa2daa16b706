//! How lowering learns rustc's own types for a function, although a macro sees none.
//!
//! Beside each function, `#[device]` emits its *device version*, which has the same parameters and is never called. For
//! `fn relu(x: f32) -> f32 { x.max(0.0) }` that is:
//!
//! ```text
//! fn __device_version(x: f32) -> Call<f32, impl Define> {
//!     define((x,), |queries, signature| {
//!         let (slot0, slot1);
//!         'shadow: {
//!             break 'shadow;
//!             let (x,) = __arguments(signature);
//!             __return(signature, __call(slot0, x.__device_version_of_max(__infer(slot1, 0.0))).0)
//!         }
//!         slot0 = queries.callee();
//!         slot1 = queries.scalar();
//!         b"the syntax tree"
//!     })
//! }
//! ```
//!
//! What follows the `break` is the *shadow*: a copy of the body that is type-checked, but never borrow-checked or run.
//! Whatever lowering cannot work out from operands is a *query*, here which `max` is called and what type `0.0` has. The
//! expression passes through a [`Slot`] in the shadow, so inference fixes the slot's type, and with it the instance of the
//! method of [`Queries`] that fills the slot. Lowering runs the closure, in which each of those records its answer.
//!
//! A call in the shadow goes to the callee's device version, so autoref, coercions and trait dispatch happen as in the
//! original, and that version's opaque [`Define`](__Define) type names the closure of exactly that instance.
//!
//! A method on a receiver of unknown type is checked further, as [`reach`](crate::reach) explains.
//!
//! Everything here is for generated code, which imports all of it; hence the underscores.

use std::any::{TypeId, type_name};
use std::convert::Infallible;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use crate::instance::Callee;
use crate::names::Receiver;
use crate::queries::Queries;
use crate::reach::Direct;
use crate::resolve::{ParametersOf, Residual, Results, Takes};

/// A syntax tree, as generated code holds it.
pub type Encoded = &'static [u8];

/// Stands where rustc is to infer a `T`.
pub type Slot<T> = PhantomData<fn(T) -> T>;

/// Stands where rustc is to infer the operands of a comparison.
pub type Compared<L, R> = Slot<(*const L, *const R)>;

/// The types of a function's parameters, as a tuple, and of its result.
pub type __Signature<A, R> = Slot<(A, R)>;

/// What a device version returns: `R` is the function's result, `D` defines the function, and `W` is its
/// `reach::Reach`.
pub struct __Call<R: ?Sized, D, W = Direct>(PhantomData<(*const R, D, W)>);

/// One instance of a device function.
pub trait __Define {
    /// Leads to its tree and its queries.
    const CALLEE: Callee;

    /// The type of a function, and what to call instead where the host is known to call that.
    const IF_HOST_CALLS: Option<(fn() -> TypeId, Callee)> = None;
}

/// What `D` defines, at a call whose function on the host is a `G`.
pub struct Beside<D, G>(Slot<(D, G)>);

impl<D: __Define, G> __Define for Beside<D, G> {
    const CALLEE: Callee = match D::IF_HOST_CALLS {
        // No constant can compare types.
        Some(_) => Callee { record: record_beside::<D, G>, ..D::CALLEE },
        None => D::CALLEE,
    };
}

/// The slot of `Type::function`: what defines it, how that is found, and the host's function.
type Associated<D, W, G> = Slot<(Beside<D, G>, W, G)>;

fn record_beside<D: __Define, G>(queries: &mut Queries) -> Encoded {
    match D::IF_HOST_CALLS {
        Some((function, callee)) if function() == typeid::of::<G>() => (callee.record)(queries),
        _ => (D::CALLEE.record)(queries),
    }
}

/// The function whose queries the closure `F` answers.
pub struct __Body<F, A, R>(Slot<(F, A, R)>);

impl<F: Fn(&mut Queries, __Signature<A, R>) -> Encoded, A, R> __Define for __Body<F, A, R> {
    const CALLEE: Callee = Callee { record: record::<F, A, R>, params: type_name::<A>, result: type_name::<R> };
}

fn record<F: Fn(&mut Queries, __Signature<A, R>) -> Encoded, A, R>(queries: &mut Queries) -> Encoded {
    Conjured::<F>::CLOSURE(queries, PhantomData)
}

/// The one value of a closure that captures nothing.
pub(crate) struct Conjured<'a, F>(PhantomData<&'a F>);

impl<'a, F> Conjured<'a, F> {
    pub const CLOSURE: &'a F = {
        assert!(size_of::<F>() == 0, "this constant depends on a variable");
        // SAFETY: `F` is the type of a closure from generated code. It has no size, so it captures nothing and has no
        // invariant, and any aligned address holds it.
        unsafe { &*std::ptr::dangling() }
    };
}

/// The body of every device version.
pub fn __define<A, R, F>(_: A, _: F) -> __Call<R, __Body<F, A, R>>
where
    F: Fn(&mut Queries, __Signature<A, R>) -> Encoded,
{
    __Call(PhantomData)
}

/// The number of a variable, for when rustc is asked which of several a name means.
#[derive(Clone, Copy)]
pub struct __Variable<const NUMBER: u128>;

/// Says of a name that was passed to a macro that it is a variable.
pub struct __Declared;

/// Says that it is not.
pub struct __Undeclared;

/// Only a variable has this.
#[diagnostic::on_unimplemented(
    message = "device code takes this name for a variable, since it was passed to a macro that may have declared it",
    note = "name a function by a path, as in `self::f`, or call it from a closure"
)]
pub trait IsVariable {}
impl IsVariable for __Declared {}

/// Only what is no variable has this.
#[diagnostic::on_unimplemented(
    message = "device code cannot tell here that a macro has declared this variable",
    note = "declare it outside the macro, or under another name"
)]
pub trait IsNoVariable {}
impl IsNoVariable for __Undeclared {}

/// What a call to a function without `#[device]` resolves to.
pub enum FunctionWithoutDeviceAttribute {}

/// Nothing has this. It is the bound that a call of a function without `#[device]` fails, and so words that error.
#[diagnostic::on_unimplemented(
    message = "device code cannot call this function",
    label = "it has no `#[device]`",
    note = "put `#[device]` on the function; falx's `docs/library.md` lists those of `std` that device code has"
)]
pub trait HasDeviceAttribute {}

/// What such a call finds.
pub trait DeviceFunction {
    /// A `#[device]` function has its own.
    fn __device_version() {}
}
impl<T: HasDeviceAttribute> DeviceFunction for T {}

/// Likewise, for a method.
#[diagnostic::on_unimplemented(
    message = "device code cannot call this method of `{Self}`",
    label = "it has no `#[device]`",
    note = "put `#[device]` on its `impl`; falx's `docs/library.md` lists the methods of `std` that device code has"
)]
pub trait HasDeviceMethod {}

/// The device version of `G`, whose parameters are `A`.
pub trait __VersionOf<G, A> {
    /// What defines it.
    type Define;
    /// How it is found.
    type Reach;
}

macro_rules! versions_by_arity {
    ($(($($param:ident)*))*) => {$(
        impl<F, G, R, D, W, $($param),*> __VersionOf<G, ($($param,)*)> for F
        where
            F: FnOnce($($param),*) -> __Call<R, D, W>,
            G: FnOnce($($param),*) -> R,
        {
            type Define = D;
            type Reach = W;
        }
    )*};
}
versions_by_arity! {
    () (A0) (A0 A1) (A0 A1 A2) (A0 A1 A2 A3) (A0 A1 A2 A3 A4) (A0 A1 A2 A3 A4 A5) (A0 A1 A2 A3 A4 A5 A6)
    (A0 A1 A2 A3 A4 A5 A6 A7)
}

/// What a name in a closure must be, unless it is a parameter or is declared inside: a function that takes `A`.
#[diagnostic::on_unimplemented(
    message = "this variable is used in device code, but is not listed among the closure's parameters",
    label = "not listed",
    note = "list it between the bars: a value as `name`, and a buffer as `&name` or `&mut name`"
)]
pub trait __Listed<A> {}

#[diagnostic::do_not_recommend]
impl<F: Takes<A>, A> __Listed<A> for F {}

/// The device version of a name from around a closure. [`NoVersion`](crate::names::NoVersion) has a method of its own.
pub trait __OuterVersion: Sized {
    /// As [`__function`].
    fn __function<G, A>(self, _: Slot<<Self as __VersionOf<G, A>>::Define>, _: G) -> G
    where
        Self: __VersionOf<G, A>,
    {
        unreachable!("a shadow never runs")
    }
}
impl<F> __OuterVersion for F {}

/// What `?` works on.
#[diagnostic::on_unimplemented(
    message = "in device code, `?` works on an `Option`, a `Result` or a `ControlFlow`, not on `{Self}`"
)]
pub trait __Try {
    /// What it goes on with.
    type Output;
    /// What it returns early with.
    type Failure;
}

impl<T> __Try for Option<T> {
    type Output = T;
    type Failure = Option<Infallible>;
}

impl<T, E> __Try for Result<T, E> {
    type Output = T;
    type Failure = Result<Infallible, E>;
}

impl<B, C> __Try for ControlFlow<B, C> {
    type Output = C;
    type Failure = ControlFlow<B, Infallible>;
}

/// A failure that a function which returns `Self` can pass on as it is.
pub trait __FailsWith<F> {}
impl<T> __FailsWith<Option<Infallible>> for Option<T> {}
impl<T, E> __FailsWith<Result<Infallible, E>> for Result<T, E> {}
impl<B, C> __FailsWith<ControlFlow<B, Infallible>> for ControlFlow<B, C> {}

/// Declares functions that only unreachable code calls.
macro_rules! never_called {
    ($($(#[$doc:meta])* fn $name:ident[$($generics:tt)*]($($param:ty),*) -> $result:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name<$($generics)*>($(_: $param),*) -> $result {
            unreachable!("a shadow never runs")
        }
    )*};
}
never_called! {
    /// Fixes a slot's type.
    fn __infer[T](Slot<T>, T) -> T;
    /// Fixes a slot to a callee. The tuple keeps rustc from expecting of the call what it would coerce the result to.
    fn __call[R, D](Slot<D>, __Call<R, D>) -> (R,);
    /// Likewise for a method, which the last argument calls on stand-ins.
    fn __method[R, D, W, X](Slot<(D, W)>, __Call<R, D, W>, X) -> (R,);
    /// Likewise for `Type::function`.
    fn __associated[R, D, W, G](Associated<D, W, G>, __Call<R, D, W>) -> (R,);
    /// Fixes what the host calls by that name.
    fn __on_host[D, W, G](Slot<(D, W, G)>, G) -> G;
    /// Does both, for one that is passed as a value.
    fn __associated_function[F: __VersionOf<G, A>, G, A](Associated<F::Define, F::Reach, G>, F, G) -> G;
    /// Fixes a slot to a constant that a method is called on.
    fn __receiver[T: Receiver<Which>, Which](Slot<T>, T) -> T::Itself;
    /// Fixes the operand of a unary operator, likewise.
    fn __operand[T](Slot<T>, T) -> (T,);
    /// Fixes a slot to a function that is passed as a value.
    fn __function[F: __VersionOf<G, A>, G, A](Slot<F::Define>, F, G) -> G;
    /// Sets the result of a device version beside that of the host's function.
    fn __results[R, D, W, S](__Call<R, D, W>, S) -> Results<R, S>;
    /// Fixes a slot to the device version of a name in lower case, and to a closure that borrows what it names.
    fn __named['a, F, C: Fn() -> &'a G, G: 'a](Slot<(F, C)>, F, C, G) -> G;
    /// Arguments for a function.
    fn __parameters[G: Takes<A>, A](G) -> A;
    /// Fixes a slot to a function with a capital, and to what defines it.
    fn __version_or_constructor[G: Takes<A, Output = R>, A, R, D](Slot<(G, R, D)>, G, __Call<R, D>) -> G;
    /// Refuses a variable from outside a closure. The results then have no type, so that rustc says no more of them. There
    /// are two, since the one that is passed on would take a type from where it goes.
    fn __listed[F: __Listed<A>, A: ParametersOf<F>](F) -> (A::Function, A::Function);
    /// Fixes the left operand of an operator.
    fn __left[L, R](Slot<(L, R)>, L) -> L;
    /// Fixes the left operand of an operator that assigns.
    fn __left_place[L, R](Slot<(L, R)>, &L) -> &mut L;
    /// Fixes the left operand of a comparison, which may have no size.
    fn __left_compared['a, L: ?Sized, R: ?Sized](Compared<L, R>, &L) -> &'a L;
    /// Fixes the right operand of a comparison.
    fn __right_compared['a, L: ?Sized, R: ?Sized](Compared<L, R>, &R) -> &'a R;
    /// Fixes the right operand of an operator.
    fn __right[L, R](Slot<(L, R)>, R) -> R;
    /// The function's arguments.
    fn __arguments[A, R](__Signature<A, R>) -> A;
    /// Returns from the function.
    fn __return[A, R](__Signature<A, R>, R) -> !;
    /// The first half of `?`.
    fn __branch[T: __Try](T) -> Result<T::Output, T::Failure>;
    /// The second half of `?`.
    fn __residual[R, F](&R, F) -> Residual<R, F>;
    /// Fixes a slot to the function that makes a value.
    fn __made_by[T, C: Takes<A, Output = T>, A](Slot<C>, C, T) -> T;
    /// A slot that is declared where it is used.
    fn __slot_of[T]() -> Slot<T>;
    /// Fixes a slot to the closure that answers the queries of a macro's expansion.
    fn __recording[F: Fn(&mut Queries) -> Encoded](Slot<F>, F) -> ();
    /// Fixes a slot to a closure that answers one query.
    fn __reading[F: Fn(&mut Queries) -> Slot<T>, T](Slot<F>, F) -> ();
    /// Gives the constant in that closure the type that it has where it is used.
    fn __read[F: Fn(&mut Queries) -> Slot<T>, T](Slot<F>, T) -> (T,);
    /// `[value; N]`, for a value that need not be `Copy`, as a constant need not.
    fn __repeated[T, const N: usize](T, [(); N]) -> [T; N];
    /// Lets a place that a macro gives be written.
    fn __place['a, T: ?Sized](&T) -> &'a mut T;
    /// Checks that a name is a variable.
    fn __declared[T: IsVariable](Slot<T>) -> ();
    /// Checks that it is not.
    fn __undeclared[T: IsNoVariable](Slot<T>) -> ();
    /// A value of whatever type is needed.
    fn __any[A, R](A) -> R;
}
