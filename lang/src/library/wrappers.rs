//! `Wrapping`, `Saturating` and `Reverse`, which change what an operator means for the value inside.

use std::cmp::{Ordering, Reverse};
use std::num::{Saturating, Wrapping};

use falx_ir::{BinaryOp, UnaryOp};
use falx_macros::device;

use super::integer::Integer;
use super::iter::Total;
use super::operators::{Operand, Operators};
use super::signs::{SignedMethods, UnsignedMethods};
use super::strict::saturating_div;
use crate::DeviceType;
use crate::instance::{Callee, callee_of};
use crate::lower::{Flow, Lowering, Operator, Record, Value};
use crate::shadow::{__Call, __Define};
use crate::types::{Adt, Composite, Kind, Literal, Variant, adts, device_type};

adts! {
    WRAPPING: [T] Wrapping<T> = newtype Wrapping { Wrapping(0) }
    SATURATING: [T] Saturating<T> = newtype Saturating { Saturating(0) }
    REVERSE: [T] Reverse<T> = newtype Reverse { Reverse(0) }
}

/// The device version of a wrapper's constructor, for when it is imported by a name in lower case.
#[doc(hidden)]
pub trait Constructed<T>: Composite + Sized {
    fn __device_version(value: T) -> __Call<Self, impl __Define> {
        wrap::__device_version(value)
    }
}

impl<T> Constructed<T> for Wrapping<T> {}
impl<T> Constructed<T> for Saturating<T> {}
impl<T> Constructed<T> for Reverse<T> {}

#[device]
fn wrap<T, W: Composite>(value: T) -> W {
    native!(|cx, args| Ok(cx.variant(W::ADT, 0, args.to_vec())), value)
}

/// An integer, in a type that says what its arithmetic does on overflow.
trait Wrapper: Composite {
    type Integer: Integer;

    /// The integer's method that does `op`, unless its own operator does.
    fn method(op: BinaryOp) -> Option<Callee>;
}

/// The integer in a wrapper. The right operand of `+=` and its kin may be a bare one.
fn unwrapped<W: Wrapper>(operand: &Value) -> &Value {
    match operand {
        Value::Record(Record::Struct(adt), fields) if *adt == W::ADT => &fields[0],
        bare => bare,
    }
}

fn binary<W: Wrapper>(cx: &mut Lowering, op: BinaryOp, left: &Value, right: &Value) -> Flow<Value> {
    let left = unwrapped::<W>(left);
    let mut right = unwrapped::<W>(right).clone();
    if matches!(op, BinaryOp::Shl | BinaryOp::Shr) {
        right = cx.convert(u32::TYPE, &right)?;
    }
    let result = match W::method(op) {
        Some(method) => cx.call(method, vec![left.clone(), right])?,
        None => cx.binary_on(Operator::Arithmetic(op), left, &right)?,
    };
    Ok(cx.variant(W::ADT, 0, [result]))
}

/// `0 - x`, or `!0 ^ x`.
fn unary<W: Wrapper>(cx: &mut Lowering, op: UnaryOp, operand: &Value) -> Flow<Value> {
    let (op, left) = if op == UnaryOp::Neg { (BinaryOp::Sub, 0) } else { (BinaryOp::Xor, -1) };
    let left = cx.integer(W::Integer::TYPE, left)?;
    binary::<W>(cx, op, &left, operand)
}

macro_rules! newtypes {
    ($($name:ident $adt:ident |$a:ident, $b:ident| $order:expr;)*) => {$(
        device_type! {
            [T: DeviceType] $name<T>, borrows: T::BORROWS, Kind::Record(Some($adt), vec![(0, T::describe())]),
            |value, sink| value.0.flatten(sink), blank: T::blank(sink),
        }

        #[device(foreign)]
        impl<T: PartialEq> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        #[device(foreign)]
        impl<T: PartialOrd> PartialOrd for $name<T> {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                let ($a, $b) = (&self.0, &other.0);
                $order
            }
        }

        #[device(foreign)]
        impl<T: Ord> Ord for $name<T> {}

        #[device(foreign)]
        impl<T: Default> Default for $name<T> {
            fn default() -> Self {
                $name(T::default())
            }
        }
    )*};
}
newtypes! {
    Wrapping WRAPPING |a, b| T::partial_cmp(a, b);
    Saturating SATURATING |a, b| T::partial_cmp(a, b);
    Reverse REVERSE |a, b| T::partial_cmp(b, a);
}

macro_rules! wrappers {
    ($($name:ident { $($op:ident: $method:expr),* })*) => {$(
        impl<T: Integer> Wrapper for $name<T> {
            type Integer = T;

            fn method(op: BinaryOp) -> Option<Callee> {
                let methods = [$((BinaryOp::$op, callee_of(|(a, b)| $method(a, b)))),*];
                methods.into_iter().find_map(|(does, method)| (does == op).then_some(method))
            }
        }

        impl<T: Integer> Operand for $name<T> {
            const OPERATORS: Option<Operators> = Some(Operators { binary: binary::<Self>, unary: unary::<Self> });
        }

        impl<T: Integer> Operand for &$name<T> {
            const OPERATORS: Option<Operators> = <$name<T>>::OPERATORS;
        }

        impl<T: Integer> Total for $name<T> {
            const EMPTY_SUM: Self = Self(T::ZERO);
            const EMPTY_PRODUCT: Self = Self(T::ONE);
        }
    )*};
}
wrappers! {
    Wrapping {
        Add: T::__device_version_of_wrapping_add, Sub: T::__device_version_of_wrapping_sub,
        Mul: T::__device_version_of_wrapping_mul, Div: T::__device_version_of_wrapping_div,
        Rem: T::__device_version_of_wrapping_rem, Shl: T::__device_version_of_wrapping_shl,
        Shr: T::__device_version_of_wrapping_shr
    }
    Saturating {
        Add: T::__device_version_of_saturating_add, Sub: T::__device_version_of_saturating_sub,
        Mul: T::__device_version_of_saturating_mul, Div: saturating_div::__device_version::<T>
    }
}

#[device(foreign = WrappingMethods)]
impl<T: Integer> Wrapping<T> {
    fn reverse_bits(self) -> Wrapping<T> {
        Wrapping(self.0.reverse_bits())
    }
}

/// Each method gives what the integer's does, in the wrapper again after `=>`.
macro_rules! saturating_methods {
    ($(
        $methods:ident: $bound:ident {
            $($plain:ident -> $result:ty;)* => $($wrapped:ident($($count:ident)?): $own:ident;)*
        }
    )*) => {$(
        #[device(foreign = $methods)]
        impl<T: $bound> Saturating<T> {
            $(fn $plain(self) -> $result { self.0.$plain() })*
            $(fn $wrapped(self $(, $count: u32)?) -> Saturating<T> { Saturating(self.0.$own($($count)?)) })*
        }
    )*};
}
saturating_methods! {
    SaturatingMethods: Integer {
        count_ones -> u32; count_zeros -> u32; leading_zeros -> u32; trailing_zeros -> u32;
        => rotate_left(n): rotate_left; rotate_right(n): rotate_right; swap_bytes(): swap_bytes;
        reverse_bits(): reverse_bits; pow(exponent): saturating_pow;
    }
    SignedSaturatingMethods: SignedMethods {
        is_positive -> bool; is_negative -> bool; => abs(): saturating_abs; signum(): signum;
    }
    UnsignedSaturatingMethods: UnsignedMethods { is_power_of_two -> bool; => }
}
