//! The functions of a complex number whose parts are floats.

use std::f64::consts::LN_10;

use falx_macros::device;
use num_complex::Complex;

use super::{product, quotient, real};
use crate::library::float::Float;

/// `x + z`, for a real `x`. The sum of the imaginary parts decides the sign of a zero, and so the side of a cut.
#[device(foreign)]
fn plus<T: Float>(x: T, z: Complex<T>) -> Complex<T> {
    Complex { re: x + z.re, im: T::ZERO + z.im }
}

#[device(foreign)]
fn minus<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    Complex { re: z.re - w.re, im: z.im - w.im }
}

/// `-i ln(z + w)`.
#[device(foreign)]
fn angle_of_sum<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    product(Complex { re: -T::ZERO, im: -T::ONE }, Complex { re: z.re + w.re, im: z.im + w.im }.ln())
}

/// `ln(1 + z) - ln(1 - z)`.
#[device(foreign)]
fn ln_of_odds<T: Float>(z: Complex<T>) -> Complex<T> {
    minus(plus(T::ONE, z).ln(), minus(real(T::ONE), z).ln())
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

    fn cbrt(self) -> Complex<T> {
        let three = T::from_f32(3.0);
        // On an axis the root's angle is a multiple of 30°.
        let short = (self.re + self.im).abs().cbrt() * T::from_f32(0.5);
        let long = three.sqrt() * short;
        let (re, im) = match (self.re == T::ZERO, self.im == T::ZERO) {
            (_, true) if self.re.is_sign_positive() => (short + short, T::ZERO),
            (_, true) => (short, long),
            (true, false) => (long, short),
            (false, false) => return Self::from_polar(self.norm().cbrt(), self.arg() / three),
        };
        Complex { re, im: im.copysign(self.im) }
    }

    fn exp2(self) -> Complex<T> {
        Self::from_polar(self.re.exp2(), self.im * T::LN_2)
    }

    fn expf(self, base: T) -> Complex<T> {
        Self::from_polar(base.powf(self.re), self.im * base.ln())
    }

    fn log(self, base: T) -> Complex<T> {
        self.ln().unscale(base.ln())
    }

    fn log2(self) -> Complex<T> {
        self.ln().unscale(T::LN_2)
    }

    fn log10(self) -> Complex<T> {
        self.ln().unscale(T::from_f64(LN_10))
    }

    fn powf(self, exponent: T) -> Complex<T> {
        if exponent == T::ZERO {
            real(T::ONE)
        } else {
            Self::from_polar(self.norm().powf(exponent), self.arg() * exponent)
        }
    }

    fn powc(self, exponent: Complex<T>) -> Complex<T> {
        if exponent == real(T::ZERO) { real(T::ONE) } else { product(exponent, self.ln()).exp() }
    }

    fn sin(self) -> Complex<T> {
        let Complex { re, im } = self;
        Complex { re: re.sin() * im.cosh(), im: re.cos() * im.sinh() }
    }

    fn cos(self) -> Complex<T> {
        let Complex { re, im } = self;
        Complex { re: re.cos() * im.cosh(), im: -re.sin() * im.sinh() }
    }

    fn tan(self) -> Complex<T> {
        let Complex { re, im } = self.scale(T::from_f32(2.0));
        Complex { re: re.sin(), im: im.sinh() }.unscale(re.cos() + im.cosh())
    }

    fn sinh(self) -> Complex<T> {
        swapped(swapped(self).sin())
    }

    fn cosh(self) -> Complex<T> {
        swapped(self).cos().conj()
    }

    fn tanh(self) -> Complex<T> {
        swapped(swapped(self).tan())
    }

    fn asin(self) -> Complex<T> {
        angle_of_sum(minus(real(T::ONE), product(self, self)).sqrt(), product(Self::i(), self))
    }

    fn acos(self) -> Complex<T> {
        angle_of_sum(product(Self::i(), minus(real(T::ONE), product(self, self)).sqrt()), self)
    }

    fn atan(self) -> Complex<T> {
        if self.re == T::ZERO && self.im.abs() == T::ONE {
            return Complex { re: T::ZERO, im: T::INFINITY.copysign(self.im) };
        }
        quotient(ln_of_odds(product(Self::i(), self)), Complex { re: T::ZERO, im: T::from_f32(2.0) })
    }

    fn asinh(self) -> Complex<T> {
        let root = plus(T::ONE, product(self, self)).sqrt();
        Complex { re: self.re + root.re, im: self.im + root.im }.ln()
    }

    fn acosh(self) -> Complex<T> {
        let two = real(T::from_f32(2.0));
        let above = quotient(plus(T::ONE, self), two).sqrt();
        let below = quotient(minus(self, real(T::ONE)), two).sqrt();
        product(two, Complex { re: above.re + below.re, im: above.im + below.im }.ln())
    }

    fn atanh(self) -> Complex<T> {
        if self.im == T::ZERO && self.re.abs() == T::ONE {
            return real(T::INFINITY.copysign(self.re));
        }
        quotient(ln_of_odds(self), real(T::from_f32(2.0)))
    }

    fn finv(self) -> Complex<T> {
        let norm = self.norm();
        self.conj().unscale(norm).unscale(norm)
    }

    fn fdiv(self, divisor: Complex<T>) -> Complex<T> {
        product(self, divisor.finv())
    }

    fn is_infinite(self) -> bool {
        !self.is_nan() && !self.is_finite()
    }

    fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    fn is_normal(self) -> bool {
        self.re.is_normal() && self.im.is_normal()
    }
}

#[device(foreign)]
fn swapped<T: Float>(z: Complex<T>) -> Complex<T> {
    Complex { re: z.im, im: z.re }
}
