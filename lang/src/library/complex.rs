//! `Complex`. Each formula rounds where `num-complex` does, so that the results are the host's.

use std::mem::offset_of;
use std::ops::Neg;

use falx_macros::device;
use num_complex::Complex;

use super::float::Float;
use super::number::Number;
use crate::DeviceType;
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
}

#[device(foreign = ComplexFloatMethods)]
impl<T: Float> Complex<T> {
    fn cis(angle: T) -> Complex<T> {
        Complex { re: angle.cos(), im: angle.sin() }
    }

    fn from_polar(radius: T, angle: T) -> Complex<T> {
        Self::cis(angle).scale(radius)
    }

    fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    fn l1_norm(&self) -> T {
        self.re.abs() + self.im.abs()
    }

    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    fn exp(self) -> Complex<T> {
        let is_real = self.im == T::ZERO;
        let has_no_angle = !self.im.is_finite();
        if self.re == -T::INFINITY && has_no_angle {
            Complex { re: T::ZERO, im: T::ZERO }
        } else if self.re == T::INFINITY && has_no_angle {
            Complex { re: self.re, im: T::NAN }
        } else if is_real && (self.re == T::INFINITY || self.re.is_nan()) {
            self
        } else {
            Self::from_polar(self.re.exp(), self.im)
        }
    }

    fn ln(self) -> Complex<T> {
        Complex { re: self.norm().ln(), im: self.arg() }
    }

    fn sqrt(self) -> Complex<T> {
        let half = T::from_f32(0.5);
        let root = self.re.abs().sqrt();
        let (re, im) = match (self.re == T::ZERO, self.im == T::ZERO) {
            (_, true) if self.re.is_sign_positive() => (root, T::ZERO),
            (_, true) => (T::ZERO, root),
            (true, false) => ((self.im.abs() * half).sqrt(), (self.im.abs() * half).sqrt()),
            (false, false) => return Self::from_polar(self.norm().sqrt(), self.arg() * half),
        };
        Complex { re, im: im.copysign(self.im) }
    }
}

/// Implements an operator, and its assigning form, for a right operand of each kind.
macro_rules! operators {
    ($($host:ident $method:ident $host_assign:ident $assign:ident: $(|$z:ident, $w:ident: $right:ty| $result:expr),*;)*) => {$($(
        #[device(foreign)]
        impl<T: Number> std::ops::$host<$right> for Complex<T>
        where
            Self: ::core::ops::$host<$right, Output = Self>,
        {
            fn $method(self, $w: $right) -> Self {
                let $z = self;
                as_caller!($result)
            }
        }

        #[device(foreign)]
        impl<T: Number> std::ops::$host_assign<$right> for Complex<T>
        where
            Self: ::core::ops::$host_assign<$right>,
        {
            fn $assign(&mut self, $w: $right) {
                let $z = *self;
                *self = as_caller!($result);
            }
        }
    )*)*};
}
operators! {
    Add add AddAssign add_assign:
        |z, w: Complex<T>| Self::new(z.re + w.re, z.im + w.im), |z, x: T| Self::new(z.re + x, z.im);
    Sub sub SubAssign sub_assign:
        |z, w: Complex<T>| Self::new(z.re - w.re, z.im - w.im), |z, x: T| Self::new(z.re - x, z.im);
    Mul mul MulAssign mul_assign:
        |z, w: Complex<T>| Self::new(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re), |z, x: T| z.scale(x);
    Div div DivAssign div_assign:
        |z, w: Complex<T>| Self::new(z.re * w.re + z.im * w.im, z.im * w.re - z.re * w.im).unscale(w.norm_sqr()),
        |z, x: T| z.unscale(x);
}

macro_rules! real_on_the_left {
    ($($ty:ty)*) => {$(
        real_on_the_left!(@ $ty, Add add, |x, z| Complex::new(x + z.re, z.im));
        real_on_the_left!(@ $ty, Sub sub, |x, z| Complex::new(x - z.re, 0.0 - z.im));
        real_on_the_left!(@ $ty, Mul mul, |x, z| z.scale(x));
        real_on_the_left!(@ $ty, Div div, |x, z| Complex::new(x * z.re / z.norm_sqr(), 0.0 - x * z.im / z.norm_sqr()));
    )*};
    (@ $ty:ty, $host:ident $method:ident, |$x:ident, $z:ident| $result:expr) => {
        #[device(foreign)]
        impl std::ops::$host<Complex<$ty>> for $ty {
            fn $method(self, $z: Complex<$ty>) -> Complex<$ty> {
                let $x = self;
                $result
            }
        }
    };
}
real_on_the_left!(f32 f64);

#[device(foreign)]
impl<T: Number + Neg<Output = T>> Neg for Complex<T>
where
    Self: ::core::ops::Neg<Output = Self>,
{
    fn neg(self) -> Self {
        as_caller!(Self::new(-self.re, -self.im))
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

#[device(foreign)]
impl<T: Number> std::iter::Sum for Complex<T>
where
    Self: ::core::iter::Sum,
{
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::new(T::ZERO, T::ZERO), |total, z| as_caller!(Self::new(total.re + z.re, total.im + z.im)))
    }
}
