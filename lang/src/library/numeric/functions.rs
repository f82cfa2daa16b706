//! The free functions of `num-traits`.

use falx_macros::device;

use super::{DeviceCheckedMul, DeviceNumCast, DeviceOne, DeviceSigned, DeviceZero};
use crate::shadow::{__Call, __Define};

#[device(foreign)]
#[stands_for(num_traits::zero::<T>)]
pub fn zero<T: DeviceZero>() -> T {
    T::zero()
}

#[device(foreign)]
#[stands_for(num_traits::one::<T>)]
pub fn one<T: DeviceOne>() -> T {
    <T as DeviceOne>::one()
}

#[device(foreign)]
#[stands_for(num_traits::abs::<T>)]
pub fn abs<T: DeviceSigned>(value: T) -> T {
    value.abs()
}

#[device(foreign)]
#[stands_for(num_traits::abs_sub::<T>)]
pub fn abs_sub<T: DeviceSigned>(value: T, other: T) -> T {
    value.abs_sub(&other)
}

#[device(foreign)]
#[stands_for(num_traits::signum::<T>)]
pub fn signum<T: DeviceSigned>(value: T) -> T {
    value.signum()
}

#[device(foreign)]
#[stands_for(num_traits::cast::<T, U>)]
pub fn cast<T: DeviceNumCast, U: DeviceNumCast>(value: T) -> Option<U> {
    <U as DeviceNumCast>::from(value)
}

#[device(foreign)]
pub fn clamp<T: PartialOrd>(value: T, min: T, max: T) -> T {
    debug_assert!(min <= max, "min must be less than or equal to max");
    match (value < min, value > max) {
        (true, _) => min,
        (_, true) => max,
        _ => value,
    }
}

#[device(foreign)]
#[allow(clippy::eq_op, reason = "only a NaN differs from itself")]
pub fn clamp_min<T: PartialOrd>(value: T, min: T) -> T {
    debug_assert!(min == min, "min must not be NAN");
    if value < min { min } else { value }
}

#[device(foreign)]
#[allow(clippy::eq_op, reason = "only a NaN differs from itself")]
pub fn clamp_max<T: PartialOrd>(value: T, max: T) -> T {
    debug_assert!(max == max, "max must not be NAN");
    if value > max { max } else { value }
}

/// It makes no square that the result does not need, since that might overflow.
#[device(foreign)]
#[stands_for(num_traits::pow::<T>)]
pub fn pow<T: Clone + DeviceOne>(mut square: T, mut exponent: usize) -> T {
    let mut result = <T as DeviceOne>::one();
    loop {
        if exponent & 1 == 1 {
            result = as_caller!(result * square.clone());
        }
        exponent >>= 1;
        if exponent == 0 {
            return result;
        }
        square = as_caller!(square.clone() * square);
    }
}

/// As [`pow()`].
#[device(foreign)]
#[stands_for(num_traits::checked_pow::<T>)]
pub fn checked_pow<T: Clone + DeviceOne + DeviceCheckedMul>(mut square: T, mut exponent: usize) -> Option<T> {
    let mut result = <T as DeviceOne>::one();
    loop {
        if exponent & 1 == 1 {
            result = <T as DeviceCheckedMul>::checked_mul(&result, &square)?;
        }
        exponent >>= 1;
        if exponent == 0 {
            return Some(result);
        }
        square = <T as DeviceCheckedMul>::checked_mul(&square, &square)?;
    }
}

/// That crate has a module of the same name beside `cast` and `pow`, which an import brings along, and which hides the type
/// that holds the version. A shadow imports it as `str`, since rustc looks past a module for a primitive.
#[expect(non_camel_case_types, reason = "each has the name of its function")]
pub mod past_module {
    use super::*;
    use crate::library::std_traits::DeviceClone;

    #[doc(hidden)]
    pub trait cast {
        fn __device_version<T: DeviceNumCast, U: DeviceNumCast>(value: T) -> __Call<Option<U>, impl __Define> {
            super::cast::__device_version(value)
        }
    }
    impl cast for str {}

    #[doc(hidden)]
    pub trait pow {
        fn __device_version<T: DeviceClone + DeviceOne>(base: T, exponent: usize) -> __Call<T, impl __Define> {
            super::pow::__device_version(base, exponent)
        }
    }
    impl pow for str {}
}
