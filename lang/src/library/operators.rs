//! The device versions of the traits in `std::ops`, and the queries that find their implementations.

use std::ops;

use falx_ir::{BinaryOp, UnaryOp};
use falx_macros::device;

use crate::instance::callee_of;
use crate::lower::{Flow, Lowering, Operator, Value};
use crate::queries::{Answer, Queries};
use crate::shadow::Slot;

pub use crate::indexing::{DeviceIndex, DeviceIndexMut};

/// A type whose operators lowering does itself, or a reference to one.
pub trait Operand {
    /// How it does them, unless this is a scalar, for which they are built in.
    const OPERATORS: Option<Operators> = None;
}

/// The operators of an [`Operand`] that is no scalar. They get values, with no references around them.
#[derive(Clone, Copy)]
pub struct Operators {
    /// The type is on the left, or else a scalar is.
    pub(super) binary: fn(&mut Lowering, BinaryOp, &Value, &Value) -> Flow<Value>,
    pub(super) unary: fn(&mut Lowering, UnaryOp, &Value) -> Flow<Value>,
}

macro_rules! operands {
    ($($ty:ty)*) => {$(
        impl Operand for $ty {}
        impl Operand for &$ty {}
    )*};
}
operands!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

const OF_SCALARS: Operators = Operators { binary: on_scalars, unary: on_one_scalar };

pub(super) fn on_scalars(cx: &mut Lowering, op: BinaryOp, left: &Value, right: &Value) -> Flow<Value> {
    cx.as_caller(|cx| cx.arithmetic(Operator::Arithmetic(op), left, right))
}

pub(super) fn on_one_scalar(cx: &mut Lowering, op: UnaryOp, operand: &Value) -> Flow<Value> {
    if op == UnaryOp::Neg {
        cx.as_caller(|cx| cx.check_negation(operand, None))?;
    }
    cx.unary_on(op, operand)
}

/// The operators of each side.
type Sides = [Option<Operators>; 2];

fn operate(cx: &mut Lowering, op: BinaryOp, [of_left, of_right]: Sides, args: &[Value]) -> Flow<Value> {
    let left = cx.behind(&args[0])?;
    let right = cx.behind(&args[1])?;
    (of_left.or(of_right).unwrap_or(OF_SCALARS).binary)(cx, op, &left, &right)
}

fn operate_on_one(cx: &mut Lowering, op: UnaryOp, operators: Option<Operators>, args: &[Value]) -> Flow<Value> {
    let operand = cx.behind(&args[0])?;
    (operators.unwrap_or(OF_SCALARS).unary)(cx, op, &operand)
}

fn update(cx: &mut Lowering, op: BinaryOp, sides: Sides, args: &[Value]) -> Flow<Value> {
    let result = operate(cx, op, sides, args)?;
    let place = cx.referent(&args[0])?;
    cx.store(&place, &result).map(|()| Value::unit())
}

macro_rules! binary {
    ($($op:ident: $host:ident $version:ident $method:ident $method_version:ident,
        $host_assign:ident $version_assign:ident $assign:ident $assign_version:ident;)*) => {$(
        #[device(foreign)]
        #[doc(hidden)]
        #[diagnostic::on_unimplemented(
            message = "device code cannot use this operator on a `{Self}` and a `{R}`",
            note = "put `#[device]` on the operator's `impl`",
            note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
        )]
        pub trait $version<R = Self>: ops::$host<R> {
            const BUILT_IN: bool = false;
            fn $method(self, right: R) -> <Self as ops::$host<R>>::Output;
        }

        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl<L: Operand + ::core::ops::$host<R>, R: Operand> $version<R> for L {
            const BUILT_IN: bool = L::OPERATORS.is_none() && R::OPERATORS.is_none();
            fn $method(self, right: R) -> <Self as ops::$host<R>>::Output {
                native!(|cx, args| operate(cx, BinaryOp::$op, [L::OPERATORS, R::OPERATORS], args), self, right)
            }
        }

        #[device(foreign)]
        #[doc(hidden)]
        #[diagnostic::on_unimplemented(
            message = "device code cannot use this operator on a `{Self}` and a `{R}`",
            note = "put `#[device]` on the operator's `impl`",
            note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
        )]
        pub trait $version_assign<R = Self>: ops::$host_assign<R> {
            const BUILT_IN: bool = false;
            fn $assign(&mut self, right: R);
        }

        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl<L: Operand + ::core::ops::$host_assign<R>, R: Operand> $version_assign<R> for L {
            const BUILT_IN: bool = L::OPERATORS.is_none() && R::OPERATORS.is_none();
            fn $assign(&mut self, right: R) {
                native!(|cx, args| update(cx, BinaryOp::$op, [L::OPERATORS, R::OPERATORS], args), self, right)
            }
        }

        #[doc(hidden)]
        impl Queries {
            pub fn $method<L: $version<R>, R>(&mut self) -> Slot<(L, R)> {
                let overload = if L::BUILT_IN { None } else { Some(callee_of(|(l, r)| L::$method_version(l, r))) };
                self.record(Answer::Operator(overload))
            }

            pub fn $assign<L: $version_assign<R>, R>(&mut self) -> Slot<(L, R)> {
                let overload = if L::BUILT_IN { None } else { Some(callee_of(|(l, r)| L::$assign_version(l, r))) };
                self.record(Answer::Operator(overload))
            }
        }
    )*};
}
binary! {
    Add: Add DeviceAdd add __device_version_of_add, AddAssign DeviceAddAssign add_assign __device_version_of_add_assign;
    Sub: Sub DeviceSub sub __device_version_of_sub, SubAssign DeviceSubAssign sub_assign __device_version_of_sub_assign;
    Mul: Mul DeviceMul mul __device_version_of_mul, MulAssign DeviceMulAssign mul_assign __device_version_of_mul_assign;
    Div: Div DeviceDiv div __device_version_of_div, DivAssign DeviceDivAssign div_assign __device_version_of_div_assign;
    Rem: Rem DeviceRem rem __device_version_of_rem, RemAssign DeviceRemAssign rem_assign __device_version_of_rem_assign;
    Shl: Shl DeviceShl shl __device_version_of_shl, ShlAssign DeviceShlAssign shl_assign __device_version_of_shl_assign;
    Shr: Shr DeviceShr shr __device_version_of_shr, ShrAssign DeviceShrAssign shr_assign __device_version_of_shr_assign;
    And: BitAnd DeviceBitAnd bitand __device_version_of_bitand,
        BitAndAssign DeviceBitAndAssign bitand_assign __device_version_of_bitand_assign;
    Or: BitOr DeviceBitOr bitor __device_version_of_bitor,
        BitOrAssign DeviceBitOrAssign bitor_assign __device_version_of_bitor_assign;
    Xor: BitXor DeviceBitXor bitxor __device_version_of_bitxor,
        BitXorAssign DeviceBitXorAssign bitxor_assign __device_version_of_bitxor_assign;
}

macro_rules! unary {
    ($($host:ident $version:ident $method:ident $method_version:ident;)*) => {$(
        #[device(foreign)]
        #[doc(hidden)]
        #[diagnostic::on_unimplemented(
            message = "device code cannot use this operator on a `{Self}`",
            note = "put `#[device]` on the operator's `impl`",
            note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
        )]
        pub trait $version: ops::$host {
            const BUILT_IN: bool = false;
            fn $method(self) -> <Self as ops::$host>::Output;
        }

        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl<T: Operand + ::core::ops::$host> $version for T {
            const BUILT_IN: bool = T::OPERATORS.is_none();
            fn $method(self) -> <Self as ops::$host>::Output {
                native!(|cx, args| operate_on_one(cx, UnaryOp::$host, T::OPERATORS, args), self)
            }
        }

        #[doc(hidden)]
        impl Queries {
            pub fn $method<T: $version>(&mut self) -> Slot<T> {
                self.record(Answer::Operator(if T::BUILT_IN { None } else { Some(callee_of(T::$method_version)) }))
            }
        }
    )*};
}
unary! {
    Neg DeviceNeg neg __device_version_of_neg;
    Not DeviceNot not __device_version_of_not;
}
