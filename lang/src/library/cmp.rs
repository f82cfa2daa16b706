//! The device versions of the traits in `std::cmp`, and the queries that find their implementations.

use std::cmp::Ordering;

use falx_ir::{BinaryOp, CompareOp};
use falx_macros::device;

use crate::instance::callee_of;
use crate::lower::{Flow, Lowering, Operator, Value};
use crate::queries::{Answer, Queries};
use crate::shadow::Compared;

fn compare(cx: &mut Lowering, op: CompareOp, args: &[Value]) -> Flow<Value> {
    let left = cx.scalar(&args[0])?;
    let right = cx.scalar(&args[1])?;
    cx.operate(Operator::Compare(op), left, right).map(Value::Scalar)
}

// A method that the host's trait requires has the scalars' body as its default.

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot compare a `{Self}` with a `{R}`",
    note = "put `#[device]` above the type's `#[derive(PartialEq)]`, or on its `impl PartialEq`",
    note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
)]
pub trait DevicePartialEq<R: ?Sized = Self>: PartialEq<R> {
    const BUILT_IN: bool = false;

    fn eq(&self, other: &R) -> bool {
        native!(|cx, args| compare(cx, CompareOp::Eq, args), self, other)
    }

    fn ne(&self, other: &R) -> bool {
        !<Self as PartialEq<R>>::eq(self, other)
    }
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot order a `{Self}` and a `{R}`",
    note = "put `#[device]` above the type's `#[derive(PartialOrd)]`, or on its `impl PartialOrd`",
    note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
)]
pub trait DevicePartialOrd<R: ?Sized = Self>: PartialOrd<R> + DevicePartialEq<R> {
    const BUILT_IN_ORDER: bool = false;

    fn partial_cmp(&self, other: &R) -> Option<Ordering> {
        let less: bool = native!(|cx, args| compare(cx, CompareOp::Lt, args), self, other);
        let greater: bool = native!(|cx, args| compare(cx, CompareOp::Lt, args), other, self);
        if less {
            Some(Ordering::Less)
        } else if greater {
            Some(Ordering::Greater)
        } else if <Self as PartialEq<R>>::eq(self, other) {
            Some(Ordering::Equal)
        } else {
            None
        }
    }

    fn lt(&self, other: &R) -> bool {
        matches!(<Self as PartialOrd<R>>::partial_cmp(self, other), Some(Ordering::Less))
    }

    fn le(&self, other: &R) -> bool {
        matches!(<Self as PartialOrd<R>>::partial_cmp(self, other), Some(Ordering::Less | Ordering::Equal))
    }

    fn gt(&self, other: &R) -> bool {
        matches!(<Self as PartialOrd<R>>::partial_cmp(self, other), Some(Ordering::Greater))
    }

    fn ge(&self, other: &R) -> bool {
        matches!(<Self as PartialOrd<R>>::partial_cmp(self, other), Some(Ordering::Greater | Ordering::Equal))
    }
}

#[device(foreign)]
#[doc(hidden)]
pub trait DeviceOrd: Ord + DevicePartialOrd {
    fn cmp(&self, other: &Self) -> Ordering {
        if *self < *other {
            Ordering::Less
        } else if *self == *other {
            Ordering::Equal
        } else {
            Ordering::Greater
        }
    }

    fn max(self, other: Self) -> Self
    where
        Self: Sized,
    {
        if other < self { self } else { other }
    }

    fn min(self, other: Self) -> Self
    where
        Self: Sized,
    {
        if other < self { other } else { self }
    }

    fn clamp(self, min: Self, max: Self) -> Self
    where
        Self: Sized,
    {
        assert!(min <= max, "min > max. min = {min:?}, max = {max:?}");
        if self < min {
            min
        } else if self > max {
            max
        } else {
            self
        }
    }
}

macro_rules! scalars {
    ($($ty:ty $(: $total:ident)?),*) => {$(
        impl DevicePartialEq for $ty {
            const BUILT_IN: bool = true;
        }

        impl DevicePartialOrd for $ty {
            const BUILT_IN_ORDER: bool = true;
        }

        $(
            #[device(foreign)]
            impl $total for $ty {
                fn max(self, other: Self) -> Self {
                    scalar!(|b, v| b.binary(BinaryOp::Max, v[0], v[1]), self, other)
                }

                fn min(self, other: Self) -> Self {
                    scalar!(|b, v| b.binary(BinaryOp::Min, v[0], v[1]), self, other)
                }
            }
        )?
    )*};
}
scalars! {
    bool, i8: DeviceOrd, i16: DeviceOrd, i32: DeviceOrd, i64: DeviceOrd, isize: DeviceOrd,
    u8: DeviceOrd, u16: DeviceOrd, u32: DeviceOrd, u64: DeviceOrd, usize: DeviceOrd, f32, f64
}

impl DeviceOrd for bool {}

macro_rules! references {
    (equal: $($left:ty, $right:ty;)*) => {$(
        #[device(foreign)]
        impl<A: PartialEq<B> + ?Sized, B: ?Sized> PartialEq<$right> for $left {
            const BUILT_IN: bool = A::BUILT_IN;

            fn __is_hidden(method: &str) -> bool {
                <A as DevicePartialEq<B>>::__is_hidden(method)
            }

            fn eq(&self, other: &$right) -> bool {
                <A as PartialEq<B>>::eq(&**self, &**other)
            }
        }
    )*};
    (ordered: $($left:ty, $right:ty;)*) => {$(
        #[device(foreign)]
        impl<A: PartialOrd<B> + ?Sized, B: ?Sized> PartialOrd<$right> for $left {
            const BUILT_IN_ORDER: bool = A::BUILT_IN_ORDER;

            fn __is_hidden(method: &str) -> bool {
                <A as DevicePartialOrd<B>>::__is_hidden(method)
            }

            fn partial_cmp(&self, other: &$right) -> Option<Ordering> {
                <A as PartialOrd<B>>::partial_cmp(&**self, &**other)
            }
        }
    )*};
}
references!(equal: &A, &B; &A, &mut B; &mut A, &B; &mut A, &mut B;);
references!(ordered: &A, &B; &mut A, &mut B;);

#[device(foreign)]
impl<T: Ord + ?Sized> Ord for &T {
    fn __is_hidden(method: &str) -> bool {
        <T as DeviceOrd>::__is_hidden(method)
    }
}

macro_rules! queries {
    ($($method:ident: $version:ident $built_in:ident $method_version:ident;)*) => {
        #[doc(hidden)]
        impl Queries {$(
            pub fn $method<L: $version<R> + ?Sized, R: ?Sized>(&mut self) -> Compared<L, R> {
                let overload = if L::$built_in { None } else { Some(callee_of(|(l, r)| L::$method_version(l, r))) };
                self.record(Answer::Operator(overload))
            }
        )*}
    };
}
queries! {
    eq: DevicePartialEq BUILT_IN __device_version_of_eq;
    ne: DevicePartialEq BUILT_IN __device_version_of_ne;
    lt: DevicePartialOrd BUILT_IN_ORDER __device_version_of_lt;
    le: DevicePartialOrd BUILT_IN_ORDER __device_version_of_le;
    gt: DevicePartialOrd BUILT_IN_ORDER __device_version_of_gt;
    ge: DevicePartialOrd BUILT_IN_ORDER __device_version_of_ge;
}

/// An enum with no fields.
pub trait Fieldless: Sized + 'static {
    /// Each variant, in order.
    const VALUES: &'static [Self];
}

/// A derive cannot see whether `PartialEq` is derived too, so the host is asked about every pair of variants.
#[device]
#[doc(hidden)]
pub fn compare_fieldless<T: Fieldless + ::core::cmp::PartialEq>(left: &T, right: &T) -> bool {
    native!(|cx, args| equal_by_table(cx, T::VALUES.len(), |a, b| T::VALUES[a] == T::VALUES[b], args), left, right)
}

fn equal_by_table(cx: &mut Lowering, count: usize, equal: fn(usize, usize) -> bool, args: &[Value]) -> Flow<Value> {
    let (Value::Enum(_, left, _), Value::Enum(_, right, _)) = (cx.behind(&args[0])?, cx.behind(&args[1])?) else {
        return cx.unexpected("two enums");
    };
    let pairs = (0..count).flat_map(|a| (0..count).map(move |b| (a, b)));
    let mut holds = cx.b.eq(left, right);
    for (a, b) in pairs.filter(|&(a, b)| equal(a, b) != (a == b)) {
        let [is_a, is_b] = [(left, a), (right, b)].map(|(tag, is)| cx.b.compare_imm(CompareOp::Eq, tag, is as u64));
        let is_exception = cx.b.and(is_a, is_b);
        holds = cx.b.xor(holds, is_exception);
    }
    Ok(holds.into())
}

impl Fieldless for Ordering {
    const VALUES: &'static [Self] = &[Self::Less, Self::Equal, Self::Greater];
}

#[device(foreign)]
impl PartialEq for Ordering {
    fn eq(&self, other: &Self) -> bool {
        compare_fieldless(self, other)
    }
}
