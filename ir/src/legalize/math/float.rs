//! Taking floats apart and putting them together, for either width.

use crate::Scalar;
use crate::legalize::term::Term;

/// The layout of `f32` or `f64`.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub float: Scalar,
    /// The unsigned integer of the same width.
    pub word: Scalar,
    pub width: i32,
    /// Significant bits, the hidden one included.
    pub precision: i32,
    /// The exponent's bias, which is also the largest exponent.
    pub bias: i32,
}

impl Format {
    pub const F32: Self = Self { float: Scalar::F32, word: Scalar::U32, width: 32, precision: 24, bias: 127 };
    pub const F64: Self = Self { float: Scalar::F64, word: Scalar::U64, width: 64, precision: 53, bias: 1023 };

    /// Whichever of the two belongs to this width.
    pub fn pick<T>(self, single: T, double: T) -> T {
        if self.width == 32 { single } else { double }
    }

    /// The nearest value of this format.
    pub fn round(self, value: f64) -> f64 {
        self.pick(f64::from(value as f32), value)
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.width - 1)
    }

    pub fn hidden_bit(self) -> u64 {
        1 << (self.precision - 1)
    }

    pub fn infinity_bits(self) -> u64 {
        self.sign_bit() - self.hidden_bit()
    }

    /// The exponent of the smallest subnormal number.
    pub fn least_exponent(self) -> i32 {
        2 - self.bias - self.precision
    }
}

/// Two to the power of `exponent`, exactly.
pub(super) fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

// Classification goes through the bits, since a driver may assume that no float is NaN or infinite.
impl<'a> Term<'a> {
    pub(super) fn format(self) -> Format {
        if self.ty() == Scalar::F32 { Format::F32 } else { Format::F64 }
    }

    pub(super) fn bits(self) -> Self {
        self.bitcast(self.format().word)
    }

    pub(super) fn magnitude_bits(self) -> Self {
        self.bits() & (self.format().sign_bit() - 1)
    }

    pub(in crate::legalize) fn abs(self) -> Self {
        self.magnitude_bits().bitcast(self.ty())
    }

    pub(super) fn is_sign_negative(self) -> Self {
        self.bits().ge(self.format().sign_bit())
    }

    pub(super) fn is_zero(self) -> Self {
        self.magnitude_bits().eq(0)
    }

    pub(super) fn is_nan(self) -> Self {
        self.magnitude_bits().gt(self.format().infinity_bits())
    }

    pub(super) fn is_infinite(self) -> Self {
        self.magnitude_bits().eq(self.format().infinity_bits())
    }

    pub(super) fn is_finite(self) -> Self {
        self.magnitude_bits().lt(self.format().infinity_bits())
    }

    pub(in crate::legalize) fn copysign(self, sign: Self) -> Self {
        (self.magnitude_bits() | (sign.bits() & self.format().sign_bit())).bitcast(self.ty())
    }

    pub(super) fn negate_if(self, condition: Self) -> Self {
        let bits = self.bits();
        bits.unless(condition, bits ^ self.format().sign_bit()).bitcast(self.ty())
    }

    /// Clamps to `-limit..=limit`.
    pub(super) fn limit(self, limit: f64) -> Self {
        self.unless(self.gt(limit), limit).unless(self.lt(-limit), -limit)
    }

    /// Two to the power of the `i32` `exponent`, which must give a normal number of `self`'s type.
    pub(super) fn power_of_two(self, exponent: Self) -> Self {
        let format = self.format();
        ((exponent + format.bias).cast(format.word) << (format.precision - 1)).bitcast(format.float)
    }

    /// Multiplies by two to the power of `exponent`, which may be twice a normal number's.
    pub(super) fn scale(self, exponent: Self) -> Self {
        let half = exponent >> 1;
        self * self.power_of_two(half) * self.power_of_two(exponent - half)
    }

    /// An integer with exactly `precision` bits and an `i32` exponent, whose product is the
    /// magnitude of this finite number other than zero.
    pub(super) fn unpack(self) -> (Self, Self) {
        let format = self.format();
        let bits = self.magnitude_bits();
        let field = (bits >> (format.precision - 1)).cast(Scalar::I32);
        let subnormal = field.eq(0);
        let fraction = bits & (format.hidden_bit() - 1);
        let shift = fraction.leading_zeros().cast(Scalar::I32) - (format.width - format.precision);
        let mantissa = (fraction | format.hidden_bit()).unless(subnormal, fraction << shift);
        let exponent = (field - 1).unless(subnormal, -shift) + format.least_exponent();
        (mantissa, exponent)
    }

    /// A float in `1.0..2.0` and an `i32` exponent, whose product is the magnitude of this finite
    /// number other than zero.
    pub(super) fn normalize(self) -> (Self, Self) {
        let format = self.format();
        let (mantissa, exponent) = self.unpack();
        let field = (format.bias as u64 - 1) * format.hidden_bit();
        ((mantissa + field).bitcast(format.float), exponent + (format.precision - 1))
    }

    /// The polynomial with these coefficients, the constant term first.
    pub(super) fn polynomial(self, coefficients: impl DoubleEndedIterator<Item = f64>) -> Self {
        let mut coefficients = coefficients.rev();
        let highest = self.like(coefficients.next().unwrap_or(0.0));
        coefficients.fold(highest, |sum, coefficient| sum * self + coefficient)
    }
}

/// The reciprocal of `n` factorial.
pub(super) fn inverse_factorial(n: i32) -> f64 {
    1.0 / (1..=n).map(f64::from).product::<f64>()
}

/// 1 for even `n`, else -1.
pub(super) fn alternating(n: i32) -> f64 {
    if n % 2 == 0 { 1.0 } else { -1.0 }
}
