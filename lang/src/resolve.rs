//! Questions to rustc that have two answers. An inherent method gives the one if it applies, and a trait's the other.

use std::convert::Infallible;

use crate::instance::{Callee, callee_of};
use crate::library::std_traits::DeviceFrom;
use crate::shadow::{__FailsWith, Slot};
use crate::types::Composite;

/// A function that takes the tuple `A`.
pub trait Takes<A> {
    /// What it gives.
    type Output;
}

/// Gives `F` back, but only once rustc has inferred the tuple that it takes.
pub trait ParametersOf<F> {
    /// `F`.
    type Function;
}

macro_rules! arities {
    () => { arities!(@one); };
    (@one $($param:ident)*) => {
        impl<F: FnOnce($($param),*) -> R, R, $($param),*> Takes<($($param,)*)> for F {
            type Output = R;
        }

        impl<F, $($param),*> ParametersOf<F> for ($($param,)*) {
            type Function = F;
        }
    };
    ($first:ident $($rest:ident)*) => {
        arities!(@one $first $($rest)*);
        arities!($($rest)*);
    };
}
arities!(A0 A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12 A13 A14 A15);

/// Finds the struct or the enum behind any references.
pub trait Behind: Composite + Sized {
    /// That value.
    fn __behind(&self) -> Self {
        unreachable!("a shadow never runs")
    }
}
impl<T: Composite> Behind for T {}

/// A failure `F` that `?` finds in a function that returns `R`.
pub struct Residual<R, F>(Slot<(R, F)>);

impl<R: __FailsWith<F>, F> Residual<R, F> {
    /// It is passed on as it is.
    pub fn __conversion(self) -> Unchanged {
        Unchanged
    }
}

/// A failure that has to be converted.
pub trait Converted: Sized {
    /// It stands for its own conversion.
    fn __conversion(self) -> Self {
        self
    }
}
impl<R, F> Converted for Residual<R, F> {}

/// What `?` does to an error.
#[diagnostic::on_unimplemented(
    message = "in device code, this `?` cannot convert its error",
    label = "no conversion to the function's error",
    note = "put `#[device]` on the `impl From`"
)]
pub trait Conversion {
    /// The `from` that it calls.
    fn callee() -> Option<Callee>;
}

/// No conversion.
pub struct Unchanged;

impl Conversion for Unchanged {
    fn callee() -> Option<Callee> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<T, E, F: DeviceFrom<E>> Conversion for Residual<Result<T, F>, Result<Infallible, E>> {
    fn callee() -> Option<Callee> {
        Some(callee_of(F::__device_version_of_from))
    }
}

/// The results of a device version and of the host's function. They are of one type, unless that is an `impl Trait`.
pub struct Results<R, S>(Slot<(R, S)>);

impl<R> Results<R, R> {
    /// Has rustc infer the one from the other.
    pub fn __unify(self) {}
}

/// Results that differ.
pub trait Unrelated: Sized {
    /// There is nothing to infer.
    fn __unify(self) {}
}
impl<R, S> Unrelated for Results<R, S> {}
