//! `Complex`. Each formula rounds where `num-complex` does, so that the results are the host's.

pub(super) mod functions;

use std::mem::offset_of;
use std::ops::Neg;

use falx_macros::device;
use num_complex::Complex;

use super::number::Number;
use crate::DeviceType;
use crate::instance::callee_of;
use crate::lower::{Flow, Lowering, Record, Value};
use crate::types::{Adt, Composite, Kind, Variant, adts, device_type};

adts! {
    COMPLEX: [T] Complex<T> = struct Complex { Complex(re im) }
}

device_type! {
    [T: DeviceType] Complex<T>, borrows: T::BORROWS,
    Kind::Record(
        Some(COMPLEX),
        [offset_of!(Self, re), offset_of!(Self, im)].map(|offset| (offset as u64, T::describe())).into(),
    ),
    |z, sink| [&z.re, &z.im].into_iter().for_each(|part| part.flatten(sink)), blank: <[T; 2]>::blank(sink),
}

#[device(foreign = ComplexMethods)]
impl<T: Number> Complex<T> {
    fn new(re: T, im: T) -> Complex<T> {
        Complex { re, im }
    }

    fn i() -> Complex<T> {
        Complex { re: T::ZERO, im: T::ONE }
    }

    fn norm_sqr(&self) -> T {
        as_caller!(self.re * self.re + self.im * self.im)
    }

    fn scale(&self, by: T) -> Complex<T> {
        as_caller!(Complex { re: self.re * by, im: self.im * by })
    }

    fn unscale(&self, by: T) -> Complex<T> {
        Complex { re: self.re / by, im: self.im / by }
    }

    fn conj(&self) -> Complex<T>
    where
        T: Neg<Output = T>,
    {
        Complex { re: self.re, im: as_caller!(-self.im) }
    }

    fn inv(&self) -> Complex<T>
    where
        T: Neg<Output = T>,
    {
        self.conj().unscale(self.norm_sqr())
    }

    fn l1_norm(&self) -> T
    where
        T: Neg<Output = T>,
    {
        // Adding zero clears the sign of a zero.
        let magnitude = |part: T| if part < T::ZERO { -part } else { part + T::ZERO };
        as_caller!(magnitude(self.re) + magnitude(self.im))
    }

    fn powu(&self, mut exponent: u32) -> Complex<T> {
        let mut square = *self;
        let mut result: Option<Complex<T>> = None;
        while exponent != 0 {
            if exponent & 1 == 1 {
                result = Some(result.map_or(square, |result| product(result, square)));
            }
            exponent >>= 1;
            if exponent != 0 {
                square = product(square, square);
            }
        }
        result.unwrap_or(real(T::ONE))
    }

    fn powi(&self, exponent: i32) -> Complex<T>
    where
        T: Neg<Output = T>,
    {
        (if exponent < 0 { self.inv() } else { *self }).powu(exponent.unsigned_abs())
    }
}

#[device(foreign)]
fn real<T: Number>(re: T) -> Complex<T> {
    Complex { re, im: T::ZERO }
}

#[device(foreign)]
fn product<T: Number>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    as_caller!(Complex { re: z.re * w.re - z.im * w.im, im: z.re * w.im + z.im * w.re })
}

#[device(foreign)]
fn quotient<T: Number>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    as_caller!(Complex { re: z.re * w.re + z.im * w.im, im: z.im * w.re - z.re * w.im }).unscale(w.norm_sqr())
}

/// What is left of `z` by the multiple of `w` whose parts are those of their quotient, truncated.
#[device(foreign)]
fn remainder<T: Number>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    let Complex { re, im } = quotient(z, w);
    let multiple = product(w, Complex { re: re - re % T::ONE, im: im - im % T::ONE });
    as_caller!(Complex { re: z.re - multiple.re, im: z.im - multiple.im })
}

/// `z op w`, for a pair of complex numbers.
#[device(foreign)]
fn between<T: Number>(op: u8, z: Complex<T>, w: Complex<T>) -> Complex<T> {
    match op {
        b'+' => as_caller!(Complex { re: z.re + w.re, im: z.im + w.im }),
        b'-' => as_caller!(Complex { re: z.re - w.re, im: z.im - w.im }),
        b'*' => product(z, w),
        b'/' => quotient(z, w),
        _ => remainder(z, w),
    }
}

#[device(foreign)]
fn by_real<T: Number>(op: u8, z: Complex<T>, x: T) -> Complex<T> {
    match op {
        b'+' => Complex { re: as_caller!(z.re + x), im: z.im },
        b'-' => Complex { re: as_caller!(z.re - x), im: z.im },
        b'*' => z.scale(x),
        b'/' => z.unscale(x),
        _ => Complex { re: z.re % x, im: z.im % x },
    }
}

#[device(foreign)]
fn of_real<T: Number>(op: u8, x: T, z: Complex<T>) -> Complex<T> {
    match op {
        b'+' => by_real(op, z, x),
        b'-' => as_caller!(Complex { re: x - z.re, im: T::ZERO - z.im }),
        b'*' => z.scale(x),
        b'/' => as_caller!(Complex { re: x * z.re / z.norm_sqr(), im: T::ZERO - x * z.im / z.norm_sqr() }),
        _ => remainder(real(x), z),
    }
}

/// `left op right`, where each is a complex number or a `T`, behind any references.
fn operate<T: Number>(cx: &mut Lowering, op: u8, args: &[Value]) -> Flow<Value> {
    let left = cx.behind(&args[0])?;
    let right = cx.behind(&args[1])?;
    let is_complex = |operand: &Value| matches!(operand, Value::Record(Record::Struct(adt), _) if *adt == COMPLEX);
    let callee = match (is_complex(&left), is_complex(&right)) {
        (true, true) => callee_of(|(op, z, w)| between::__device_version::<T>(op, z, w)),
        (true, false) => callee_of(|(op, z, x)| by_real::__device_version::<T>(op, z, x)),
        (false, _) => callee_of(|(op, x, z)| of_real::__device_version::<T>(op, x, z)),
    };
    let op = cx.b.constant(op);
    cx.call(callee, vec![op.into(), left, right])
}

/// What can be on the right of a `Complex<T>`.
pub trait Beside<T> {}
impl<T> Beside<T> for T {}
impl<T> Beside<T> for &T {}
impl<T> Beside<T> for Complex<T> {}
impl<T> Beside<T> for &Complex<T> {}

macro_rules! operators {
    ($($op:literal $host:ident $method:ident $host_assign:ident $assign:ident,)*) => {$(
        operators!(@ $op $host $method T: [T: Number, R: Beside<T>] Complex<T>, R);
        operators!(@ $op $host $method T: [T: Number, R: Beside<T>] &Complex<T>, R);
        operators!(@ $op $host $method f32: [] f32, Complex<f32>);
        operators!(@ $op $host $method f32: ['a] f32, &'a Complex<f32>);
        operators!(@ $op $host $method f64: [] f64, Complex<f64>);
        operators!(@ $op $host $method f64: ['a] f64, &'a Complex<f64>);

        #[device(foreign)]
        impl<T: Number, R: Beside<T>> std::ops::$host_assign<R> for Complex<T>
        where
            Self: ::core::ops::$host_assign<R>,
        {
            fn $assign(&mut self, right: R) {
                *self = native!(|cx, args| operate::<T>(cx, $op, args), self, right);
            }
        }
    )*};
    (@ $op:literal $host:ident $method:ident $part:ty: [$($generics:tt)*] $left:ty, $right:ty) => {
        #[device(foreign)]
        impl<$($generics)*> std::ops::$host<$right> for $left
        where
            Self: ::core::ops::$host<$right>,
        {
            fn $method(self, right: $right) -> <Self as std::ops::$host<$right>>::Output {
                native!(|cx, args| operate::<$part>(cx, $op, args), self, right)
            }
        }
    };
}
operators! {
    b'+' Add add AddAssign add_assign, b'-' Sub sub SubAssign sub_assign, b'*' Mul mul MulAssign mul_assign,
    b'/' Div div DivAssign div_assign, b'%' Rem rem RemAssign rem_assign,
}

/// What a complex number and a reference to one both have.
macro_rules! owned_or_lent {
    ($([$($lifetime:tt)*] $ty:ty),*) => {$(
        #[device(foreign)]
        impl<$($lifetime)* T: Number + Neg<Output = T>> Neg for $ty
        where
            Self: ::core::ops::Neg<Output = Complex<T>>,
        {
            fn neg(self) -> Complex<T> {
                as_caller!(Complex { re: -self.re, im: -self.im })
            }
        }

        #[device(foreign)]
        impl<$($lifetime)* T: Number> std::iter::Sum<$ty> for Complex<T>
        where
            Self: ::core::iter::Sum<$ty>,
        {
            fn sum<I: Iterator<Item = $ty>>(items: I) -> Self {
                items.fold(real(T::ZERO), |total, z| between(b'+', total, Complex { re: z.re, im: z.im }))
            }
        }

        #[device(foreign)]
        impl<$($lifetime)* T: Number> std::iter::Product<$ty> for Complex<T>
        where
            Self: ::core::iter::Product<$ty>,
        {
            fn product<I: Iterator<Item = $ty>>(items: I) -> Self {
                items.fold(real(T::ONE), |total, z| product(total, Complex { re: z.re, im: z.im }))
            }
        }
    )*};
}
owned_or_lent!([] Complex<T>, ['a,] &'a Complex<T>);

#[device(foreign)]
impl<T: Number> From<T> for Complex<T>
where
    Self: ::core::convert::From<T>,
{
    fn from(re: T) -> Self {
        real(re)
    }
}

#[device(foreign)]
#[diagnostic::do_not_recommend]
impl<T> From<Self> for Complex<T> {
    fn from(same: Self) -> Self {
        same
    }
}

#[device(foreign)]
impl<T: PartialEq> PartialEq for Complex<T> {
    fn eq(&self, other: &Self) -> bool {
        self.re == other.re && self.im == other.im
    }
}

#[device(foreign)]
impl<T: Default> Default for Complex<T> {
    fn default() -> Self {
        Complex { re: T::default(), im: T::default() }
    }
}
