//! How `launch!` and `function!` pass what a closure captures, and what type each such variable has on the device.

use std::marker::PhantomData;

use falx_lang::__lang::closure::{Closure, Slot, call_by_type};
use falx_lang::__lang::{KernelDefinition, type_of};
use falx_lang::{DeviceType, Shaped, Storable};

use crate::__lang::Plain;
use crate::launch::{Code, RustKernel};
use crate::{Arg, AsSlice, AsSliceMut, Launch, Packer, ShapedView, ShapedViewMut};

/// The launch of a closure whose parameters are `A`. `_params` would give those after the item, as `args` has them.
#[inline(always)]
pub fn launch<'a, I, A, R, P, F: Fn() -> KernelDefinition>(
    name: &'static str,
    debug_assertions: bool,
    _signature: Slot<(A, R)>,
    definition: F,
    _params: impl FnOnce() -> P,
    args: impl Arg<'a, P>,
) -> Launch<'a, I, R> {
    let mut launch =
        Launch::of(Code::Rust(RustKernel::defined(name, debug_assertions, type_of(definition), call_by_type::<F, _>)));
    args.pack(&mut launch.plan.args);
    launch
}

/// An [`Arg`] that is a `P` on the device, unless the closure gives it another type. No type has two such `P`s.
#[diagnostic::on_unimplemented(
    message = "device code cannot capture a `{Self}`",
    note = "`&name` and `&mut name` are for buffers, views, slices, arrays and `Vec`s; list any other value as `name`",
    note = "a buffer holds numbers, `bool`, enums with no fields, and types that derive `DeviceType` and `bytemuck::Pod`"
)]
pub trait Capture<P> {}

#[diagnostic::do_not_recommend]
impl<T: Storable, S: AsSlice<T> + ?Sized> Capture<&'static [T]> for &S {}
#[diagnostic::do_not_recommend]
impl<T: Storable, S: AsSliceMut<T> + ?Sized> Capture<&'static mut [T]> for &mut S {}
#[diagnostic::do_not_recommend]
impl<P, A: Capture<P>> Capture<Option<P>> for Option<A> {}
#[diagnostic::do_not_recommend]
impl<P, A: Capture<P>, const N: usize> Capture<[P; N]> for [A; N] {}

macro_rules! scalars {
    ($($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Capture<$ty> for $ty {}
    )*};
}
scalars!(bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

macro_rules! shaped {
    ($($host:ty => $on_device:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Storable, const D: usize> Capture<$on_device> for $host {}
    )*};
}
shaped! {
    ShapedView<'_, T, D> => &'static Shaped<T, D>;
    &ShapedView<'_, T, D> => &'static Shaped<T, D>;
    &ShapedViewMut<'_, T, D> => &'static Shaped<T, D>;
    ShapedViewMut<'_, T, D> => &'static mut Shaped<T, D>;
    &mut ShapedViewMut<'_, T, D> => &'static mut Shaped<T, D>;
}

macro_rules! tuples {
    () => {
        #[diagnostic::do_not_recommend]
        impl Capture<()> for () {}
    };
    ($a:ident $p:ident $($A:ident $P:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$p, $a: Capture<$p>, $($P, $A: Capture<$P>),*> Capture<($p, $($P,)*)> for ($a, $($A,)*) {}

        tuples!($($A $P)*);
    };
}
tuples!(A0 P0 A1 P1 A2 P2 A3 P3 A4 P4 A5 P5 A6 P6 A7 P7 A8 P8 A9 P9 A10 P10 A11 P11);

/// Each function here gives the argument for a variable, and a slot for its type on the device.
pub mod capture {
    use super::*;

    /// With the type that the closure gives it.
    #[inline(always)]
    pub fn typed<P, A>(argument: A) -> (A, Slot<P>) {
        (argument, PhantomData)
    }

    /// With its own type.
    #[inline(always)]
    pub fn plain<T: CapturedByValue>(value: T) -> (Plain<T>, Slot<T>) {
        (Plain(value), PhantomData)
    }

    /// A [`DeviceType`], with the advice that suits a closure.
    #[diagnostic::on_unimplemented(
        message = "device code cannot capture a `{Self}` by value",
        note = "list a buffer as `&name` or `&mut name`, and give a struct or an enum `#[derive(DeviceType)]`",
        note = "a generic type needs `Number`, `Integer`, `Float`, or `DeviceType` and a `#[device]` trait, as its bound"
    )]
    pub trait CapturedByValue {}

    #[diagnostic::do_not_recommend]
    impl<T: DeviceType> CapturedByValue for T {}

    /// Chooses among the ways below for a `T`: `(&&&&probe(&value)).__falx_capture()` finds the first that applies.
    pub struct Probe<T>(PhantomData<fn() -> T>);

    /// The probe for a value.
    #[inline(always)]
    pub fn probe<T>(_: &T) -> Probe<T> {
        Probe(PhantomData)
    }

    /// For what serves as itself. Coming first, this leaves the type of a literal open for the closure to decide.
    pub struct Same;
    /// For what holds buffers.
    pub struct Inferred;
    /// For a generic type.
    pub struct ByValue;
    /// For a value that no other way suits.
    pub struct BadValue;
    /// For a borrow of what is no buffer.
    pub struct BadBorrow;

    impl Same {
        /// Captures it.
        #[inline(always)]
        pub fn take<T>(self, value: T) -> (T, Slot<T>) {
            typed(value)
        }
    }

    impl Inferred {
        /// Captures it.
        #[inline(always)]
        pub fn take<P, A: Capture<P>>(self, argument: A) -> (A, Slot<P>) {
            typed(argument)
        }
    }

    impl ByValue {
        /// Captures it.
        #[inline(always)]
        pub fn take<T: CapturedByValue>(self, value: T) -> (Plain<T>, Slot<T>) {
            plain(value)
        }
    }

    // A call of either of these fails its bound. The result's types are left open, so that rustc says no more of them.
    impl BadValue {
        /// Refuses it.
        pub fn take<T: CapturedByValue, A, P>(self, _: T) -> (A, Slot<P>) {
            unreachable!("a type with this bound is captured by value")
        }
    }

    impl BadBorrow {
        /// Refuses it.
        pub fn take<T: Capture<Q>, Q, A, P>(self, _: T) -> (A, Slot<P>) {
            unreachable!("a type with this bound has its type inferred")
        }
    }

    /// The traits that an expansion imports.
    pub mod methods {
        pub use super::ways::{AsBad as _, AsInferred as _, AsSame as _, AsValue as _, Reborrow as _};
    }

    #[expect(missing_docs, reason = "they are imported only for their methods")]
    mod ways {
        use super::*;

        pub trait AsSame {
            #[inline(always)]
            fn __falx_capture(&self) -> Same {
                Same
            }
        }
        impl<'a, T: Arg<'a, T>> AsSame for &&&Probe<T> {}

        pub trait AsInferred<P> {
            #[inline(always)]
            fn __falx_capture(&self) -> Inferred {
                Inferred
            }

            #[inline(always)]
            fn __falx_capture_borrow(&self) -> Inferred {
                Inferred
            }
        }
        impl<P, T: Capture<P>> AsInferred<P> for &&Probe<T> {}

        pub trait AsValue {
            #[inline(always)]
            fn __falx_capture(&self) -> ByValue {
                ByValue
            }
        }
        impl<T: CapturedByValue> AsValue for &Probe<T> {}

        pub trait AsBad {
            fn __falx_capture(&self) -> BadValue {
                BadValue
            }

            fn __falx_capture_borrow(&self) -> BadBorrow {
                BadBorrow
            }
        }
        impl<T> AsBad for Probe<T> {}

        pub trait Reborrow {
            #[inline(always)]
            fn __falx_borrow(&self) -> &Self {
                self
            }

            #[inline(always)]
            fn __falx_borrow_mut(&mut self) -> &mut Self {
                self
            }
        }
        impl<T: ?Sized> Reborrow for T {}
    }
}

/// A function as the host holds it: what `function!` makes, or any type of your own that kernels can take.
///
/// A closure that captures buffers borrows them on the host, and has slices on the device. So a bound reads
/// `impl Function<OnDevice: Map<A>>`, which every `Map<A>` meets too.
///
/// # Safety
///
/// Only falx implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a function that a device can run",
    note = "wrap a closure or a `#[device]` function in `function!`"
)]
pub unsafe trait Function {
    /// Its type in a kernel.
    type OnDevice: Copy + DeviceType + 'static;

    /// Packs it as an [`Arg`] for that type would.
    #[doc(hidden)]
    fn lend<'a>(&'a self, packer: &mut Packer<'a>);
}

// SAFETY: it packs as `Plain` does.
#[diagnostic::do_not_recommend]
unsafe impl<F: Copy + DeviceType + 'static> Function for F {
    type OnDevice = F;

    #[inline]
    fn lend<'a>(&'a self, packer: &mut Packer<'a>) {
        Plain(*self).pack(packer);
    }
}

/// The argument for a [`Function`].
pub struct Lent<'a, F>(pub &'a F);

// SAFETY: `Function` promises the same.
unsafe impl<'a, F: Function> Arg<'a, F::OnDevice> for Lent<'a, F> {
    #[inline]
    fn pack(self, packer: &mut Packer<'a>) {
        self.0.lend(packer);
    }

    fn pack_absent(_: &mut Packer<'a>) {
        unreachable!("an algorithm's function is never optional")
    }
}

/// What `function!` makes of a closure that captures buffers. On the device, the list `L` is a `C`.
pub struct Borrowing<L, C, B>(L, PhantomData<fn() -> (C, B)>);

impl<L, C, B> Borrowing<L, C, B> {
    /// Joins what a closure has captured to its code.
    pub fn new(captured: L, _on_device: impl FnOnce() -> C, _: Slot<B>) -> Self {
        Self(captured, PhantomData)
    }
}

impl<L: Copy, C, B> Clone for Borrowing<L, C, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L: Copy, C, B> Copy for Borrowing<L, C, B> {}

// SAFETY: a `Closure` flattens to what it has captured.
unsafe impl<L: Lend<C>, C: Copy + DeviceType + 'static, B: 'static> Function for Borrowing<L, C, B> {
    type OnDevice = Closure<C, B>;

    #[inline]
    fn lend<'a>(&'a self, packer: &mut Packer<'a>) {
        self.0.lend(packer);
    }
}

/// An argument that can be packed any number of times, each for only as long as it is borrowed.
///
/// # Safety
///
/// As for [`Arg`].
pub unsafe trait Lend<P> {
    /// Packs it.
    fn lend<'a>(&'a self, packer: &mut Packer<'a>);
}

macro_rules! lend {
    ($([$($generics:tt)*] $host:ty => $on_device:ty, |$this:pat_param, $packer:pat_param| $pack:expr;)*) => {$(
        // SAFETY: it packs as the `Arg` for the same types does.
        unsafe impl<$($generics)*> Lend<$on_device> for $host {
            #[inline]
            fn lend<'a>(&'a self, $packer: &mut Packer<'a>) {
                let $this = self;
                $pack
            }
        }
    )*};
}
lend! {
    [] () => (), |_, _| {};
    [P, Q, A: Lend<P>, B: Lend<Q>] (A, B) => (P, Q), |(first, rest), packer| {
        first.lend(packer);
        rest.lend(packer);
    };
    [T: Copy + DeviceType] Plain<T> => T, |value, packer| (*value).pack(packer);
    [T: Storable, S: AsSlice<T> + ?Sized] &S => &'static [T], |elements, packer| packer.slice(*elements);
    [T: Storable, const D: usize] &ShapedView<'_, T, D> => &'static Shaped<T, D>,
        |view, packer| Arg::<&Shaped<T, D>>::pack(*view, packer);
    [T: Storable, const D: usize] &ShapedViewMut<'_, T, D> => &'static Shaped<T, D>,
        |view, packer| Arg::<&Shaped<T, D>>::pack(*view, packer);
}
