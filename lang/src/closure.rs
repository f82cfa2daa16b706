//! The closures of `launch!` and `function!`, whose types rustc infers from what they capture.

use std::marker::PhantomData;

use crate::instance::Callee;
use crate::queries::Queries;
use crate::shadow::{__Body, __Call, __Define, __Signature, Conjured, Encoded, Slot};
use crate::types::{DeviceType, Sink, Type};

/// The types of a kernel's parameters, as a tuple, and of its result, which is inferred from the `original` closure.
///
/// That is never called. It gets the user rustc's own errors and lints.
pub fn signature<A, R>(_params: impl FnOnce() -> A, _original: impl FnOnce(A) -> R) -> __Signature<A, R> {
    PhantomData
}

/// A value of a type that is being inferred, for code that never runs.
pub fn value_of<T>(_: Slot<T>) -> T {
    unreachable!("only its type is needed")
}

/// What describes a type that has been inferred.
pub fn describer<T: DeviceType>(_: Slot<T>) -> fn() -> Type {
    T::describe
}

/// The body of a kernel with that signature, given the closure that a device version would have.
pub fn callee<A, R, F: Fn(&mut Queries, __Signature<A, R>) -> Encoded>(_: __Signature<A, R>, _: F) -> Callee {
    __Body::<F, A, R>::CALLEE
}

/// Calls a closure that has no size, given only its type.
pub fn call_by_type<F: Fn() -> T, T>() -> T {
    Conjured::<F>::CLOSURE()
}

/// The code of a [`Closure`] that has captured a `C`, and takes the tuple `A`.
pub trait Body<C, A>: 'static {
    /// The type of its result.
    type Output;
    /// What defines it on a device.
    type Define: __Define;

    /// Calls it on the host.
    fn run(captured: C, arguments: A) -> Self::Output;
}

/// The code of the closure `G`, whose queries `F` answers.
pub struct Written<G, F>(PhantomData<fn() -> (G, F)>);

/// As [`signature`], but the `original` closure is kept, for the host to call.
pub fn function<A, R, G: Fn(A) -> R>(_params: impl FnOnce() -> A, _original: G) -> (__Signature<A, R>, Slot<G>) {
    (PhantomData, PhantomData)
}

/// Names the code of such a function, given the closure that a device version would have.
pub fn body<A, R, G, F>(_: (__Signature<A, R>, Slot<G>), _: F) -> Slot<Written<G, F>>
where
    F: Fn(&mut Queries, __Signature<A, R>) -> Encoded,
{
    PhantomData
}

impl<C, A, R, G, F> Body<C, A> for Written<G, F>
where
    G: Fn((C, A)) -> R + 'static,
    F: Fn(&mut Queries, __Signature<(C, A), R>) -> Encoded + 'static,
{
    type Output = R;
    type Define = __Body<F, (C, A), R>;

    fn run(captured: C, arguments: A) -> R {
        Conjured::<G>::CLOSURE((captured, arguments))
    }
}

/// What `function!` makes of a closure. To lowering, it is just what it has captured.
#[repr(transparent)]
pub struct Closure<C, B>(C, PhantomData<fn() -> B>);

impl<C, B> Closure<C, B> {
    /// Joins what a closure has captured to its code.
    pub fn new(captured: C, _: Slot<B>) -> Self {
        Self(captured, PhantomData)
    }

    /// Calls it with a tuple of arguments.
    pub fn call<A>(self, arguments: A) -> B::Output
    where
        B: Body<C, A>,
    {
        B::run(self.0, arguments)
    }

    /// The device version of [`call`](Self::call), which is the closure's own.
    pub fn __device_version_of_call<A>(self, _: A) -> __Call<B::Output, B::Define>
    where
        B: Body<C, A>,
    {
        unreachable!("a shadow never runs")
    }
}

impl<C: Copy, B> Clone for Closure<C, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Copy, B> Copy for Closure<C, B> {}

// SAFETY: it has the layout of `C`.
unsafe impl<C: DeviceType, B> DeviceType for Closure<C, B> {
    const BORROWS: bool = C::BORROWS;

    fn describe() -> Type {
        C::describe()
    }

    #[inline]
    fn flatten(&self, sink: &mut impl Sink) {
        self.0.flatten(sink);
    }

    fn blank(sink: &mut impl Sink) {
        C::blank(sink);
    }
}
