//! Conversions between any two [`Number`]s, for generic code.

use falx_macros::device;

use super::number::Number;

/// Converts any [`Number`] to any other, on the host or a device. It is `as` for generic code.
///
/// Between Rust's own numbers it gives what `as` does. `f16` and `bf16` go by way of `f32`. A constant `f64` needs no
/// `Feature::F64` unless it stays one.
///
/// To or from a number of your own, it adds up the binary digits with the operators of the two types. Digits that
/// are too fine are dropped, and a value that is out of range overflows as those operators do. Such a type must be able
/// to hold 2.
///
/// ```
/// # extern crate falx_lang as falx;
/// use falx::{Float, Number, cast, device};
///
/// #[device]
/// fn mean_angle<T: Number, F: Float>(turns: &[T]) -> F {
///     let sum: F = turns.iter().map(|&turn| cast::<F>(turn)).sum();
///     sum / cast(turns.len()) * cast(std::f64::consts::TAU)
/// }
/// assert_eq!(mean_angle::<u8, f32>(&[0, 1]), std::f32::consts::PI);
/// ```
#[device]
pub fn cast<U: Number>(value: impl Number) -> U {
    from_any(value)
}

#[device]
fn from_any<T: Number, U: Number>(value: T) -> U {
    if T::ACCUMULATES_IN_F32 { to_any(T::widen_to_accumulator(value)) } else { to_any(value) }
}

#[device]
fn to_any<T: Number, U: Number>(value: T) -> U {
    if U::ACCUMULATES_IN_F32 { U::round_from_accumulator(directly(value)) } else { directly(value) }
}

#[device]
fn directly<T: Number, U: Number>(value: T) -> U {
    if const { T::__OWN.is_some() && U::__OWN.is_some() } { value.convert() } else { by_digits(value) }
}

/// More than the binary places of an `f64`, so that only an infinity or a NaN meets it.
const MOST_PLACES: u32 = 2200;

#[device]
fn by_digits<T: Number, U: Number>(value: T) -> U {
    // The digits have the value's sign, since the least integer cannot be negated.
    let is_negative = value < T::ZERO;
    let holds = |whole: T, part: T| if is_negative { whole <= part } else { whole >= part };
    let (mut digit, mut worth) = if is_negative { (T::ZERO - T::ONE, U::ZERO - U::ONE) } else { (T::ONE, U::ONE) };
    for _ in 0..MOST_PLACES {
        if !holds(value, digit) || !holds(value - digit, digit) {
            break;
        }
        digit += digit;
        worth += worth;
    }
    let mut rest = value;
    let mut sum = U::ZERO;
    for _ in 0..MOST_PLACES {
        if rest == T::ZERO || digit == T::ZERO {
            break;
        }
        if holds(rest, digit) {
            rest -= digit;
            sum += worth;
        }
        digit /= T::ONE + T::ONE;
        worth /= U::ONE + U::ONE;
    }
    sum
}

/// One of Rust's own numbers, in the widest type of its kind. `as` gives from that what it gives from the number.
#[derive(Clone, Copy)]
pub enum Widest {
    Signed(i128),
    Unsigned(u128),
    Float(f64),
}

/// How to convert one of Rust's own numbers: for lowering, and on the host.
pub struct Own<T> {
    pub(super) ty: crate::types::Numeric,
    pub(super) widen: fn(T) -> Widest,
    pub(super) narrow: fn(Widest) -> T,
}

fn own<T: Number>() -> Own<T> {
    T::__OWN.expect("the caller has seen that it is Rust's own")
}

/// `as` between the numbers that Rust has. [`OnDevice`] has its device version.
trait OnHost: Number {
    #[inline]
    fn convert<U: Number>(self) -> U {
        (own::<U>().narrow)((own::<Self>().widen)(self))
    }
}

impl<T: Number> OnHost for T {}

#[device(foreign)]
trait OnDevice: Number {
    fn convert<U: Number>(self) -> U {
        native!(|cx, args| cx.convert(own::<U>().ty, &args[0]), self)
    }
}

impl<T: Number> OnDevice for T {}
