//! Checks that a call which finds a method of another crate's trait finds it on the host too.
//!
//! Such a method's device version is inherent, so the shadow finds it whichever traits are in scope, and the host may be
//! calling another trait's. Only the call knows what is in scope, and only the `impl` can name the trait. So the version's
//! type carries a [`Foreign`] from the one to the other.
//!
//! - `Type::method` names the host's function, which is compared with the `impl`'s.
//! - `value.method()` names none. So the shadow makes that call on two stand-ins: one with no traits, where no method may
//!   turn up, and one with that trait alone, where one must. After a [`Direct`] version, both are a value that the shadow
//!   has given every method that it calls.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::shadow::{__Call, Slot};

/// Of a device version that the shadow finds where the host finds the function.
pub enum Direct {}

/// Of one that it finds anywhere. `T` is known only to have the trait, and `F` is the host's function.
pub struct Foreign<T: ?Sized, F>(PhantomData<(*const T, F)>);

/// Likewise, if the method is generic. On a stand-in, nothing would infer its parameters.
pub struct ForeignGeneric<F>(PhantomData<F>);

/// The result of a device version for another crate's trait.
pub fn foreign<T: ?Sized, R, D, F>(_: __Call<R, D>, _function: &F) -> __Call<R, D, Foreign<T, F>> {
    unreachable!("nothing calls a device version")
}

/// Likewise, for a generic method.
pub fn foreign_generic<R, D, F>(_: __Call<R, D>, _function: &F) -> __Call<R, D, ForeignGeneric<F>> {
    unreachable!("nothing calls a device version")
}

/// How a device version is found.
pub trait Reach {
    /// Whether it is the version of `G`, a function that the host finds by the same name.
    fn is_of<G>() -> bool {
        true
    }
}

impl Reach for Direct {}

impl<T: ?Sized, F> Reach for Foreign<T, F> {
    fn is_of<G>() -> bool {
        typeid::of::<F>() == typeid::of::<G>()
    }
}

impl<F> Reach for ForeignGeneric<F> {
    fn is_of<G>() -> bool {
        Foreign::<(), F>::is_of::<G>()
    }
}

/// What a method call is made on again. `Own` is the shadow's value that has every method.
#[diagnostic::on_unimplemented(
    message = "device code cannot call a generic method of another crate's trait in this way",
    label = "write `Type::method(value, ..)`"
)]
pub trait StandIns<Own> {
    /// It has no traits.
    type Bare;
    /// It has only the trait of the method.
    type WithTrait;
}

#[diagnostic::do_not_recommend]
impl<Own> StandIns<Own> for Direct {
    type Bare = Own;
    type WithTrait = Own;
}

#[diagnostic::do_not_recommend]
impl<Own, T: ?Sized, F> StandIns<Own> for Foreign<T, F> {
    type Bare = StandIn<Own>;
    type WithTrait = StandIn<T>;
}

/// Has the methods of a `T`, but none of the traits that a reference to one would have.
pub struct StandIn<T: ?Sized>(PhantomData<*const T>);

impl<T: ?Sized> Deref for StandIn<T> {
    type Target = T;

    fn deref(&self) -> &T {
        unreachable!("a shadow never runs")
    }
}

impl<T: ?Sized> DerefMut for StandIn<T> {
    fn deref_mut(&mut self) -> &mut T {
        unreachable!("a shadow never runs")
    }
}

/// What each of the shadow's own methods gives.
pub struct OwnMethod;

/// Says that no trait which every type has took the call.
#[diagnostic::on_unimplemented(
    message = "the host may give this call to another trait than device code would",
    label = "a trait in scope gives every type a method of this name",
    note = "rename that method, or import its trait only where it is used"
)]
pub trait IsOwnMethod {}

#[diagnostic::do_not_recommend]
impl IsOwnMethod for OwnMethod {}

/// Nothing has this. It is the bound that a call on a stand-in fails, and so words that error.
#[diagnostic::on_unimplemented(
    message = "the host gives this call to another trait than device code would",
    label = "device code has this method from a trait that is not in scope",
    note = "to call that trait's method, import it in place of the other; to call the other's, rename it and add `#[device]`"
)]
pub trait InScope {}

/// The first stand-in for the receiver of a method.
pub fn __bare<Own, D, W: StandIns<Own>>(_: Slot<(D, W)>) -> W::Bare {
    unreachable!("a shadow never runs")
}

/// The second, given what the method of the first gave.
pub fn __with_trait<Own, D, W: StandIns<Own>, R: IsOwnMethod>(_: Slot<(D, W)>, _: R) -> W::WithTrait {
    unreachable!("a shadow never runs")
}
