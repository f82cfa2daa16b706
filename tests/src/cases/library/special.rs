//! `falx::math`, against the `libm` crate. The bounds here are the ones that the manual states.

use falx::Feature::F64;
use falx::math::{erf, erfc, gamma, ln_gamma, rsqrt};
use falx::prelude::*;

use super::reals;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[case!(special_functions_of_f32), case!(special_functions_of_f64).needs(&[F64])];

/// Each function's name, its reference, and its bound in units in the last place.
type Function = (&'static str, fn(f64) -> f64, f64);
const FUNCTIONS: [Function; 5] = [
    ("rsqrt", |x| 1.0 / x.sqrt(), 5.0),
    ("erf", libm::erf, 4.0),
    ("erfc", libm::erfc, 12.0),
    ("gamma", libm::tgamma, 24.0),
    ("ln_gamma", libm::lgamma, 32.0),
];

#[device]
fn all_of<T: Float>(x: T) -> [T; 5] {
    [rsqrt(x), erf(x), erfc(x), gamma(x), ln_gamma(x)]
}

#[kernel]
fn special_functions<T: Float>(item: Item<1>, operands: &[T], results: &mut [[T; 5]]) {
    let [i] = item.id();
    results[i] = all_of(operands[i]);
}

/// Values of each scale that a function treats in its own way, values beside the zeros and the poles, and edges.
fn operands() -> impl Iterator<Item = f64> {
    let spread = reals(1500).flat_map(|[a, b, c, d, e, f]| [a * 0.5, b * 2.0, c * 6.0, d * 21.0, e * 95.0, f.powi(41)]);
    let beside = reals(600).map(|[whole, near]| (whole * 15.0).round() + near.powi(9) * 1e-3);
    let edges = [0.0, 1.0, 2.0, 3.0, 0.5, 10.0, 35.0, 171.0, 171.6, 1e-30, 1e30, f64::INFINITY, f64::NAN];
    spread.chain(beside).chain(edges).chain(edges.map(|edge| -edge))
}

fn compare<T: Float + Into<f64>>(on: &Target) -> Result {
    let accuracy = on.info().accuracy;
    let operands = Vec::from_iter(operands().map(T::from_f64));
    let mut results = vec![[T::ZERO; 5]; operands.len()];
    special_functions(&operands, &mut results).range(operands.len()).on(&on.queue).run()?;
    let keeps_subnormals = if size_of::<T>() == 4 { accuracy.subnormal_f32 } else { accuracy.subnormal_f64 };
    let is_covered = |x: T| x.is_normal() || if x.is_subnormal() { keeps_subnormals } else { accuracy.special_values };
    let mut failures = Vec::new();
    for (at, (name, reference, bound)) in FUNCTIONS.into_iter().enumerate() {
        let mut worst = (0.0, String::new());
        for (&x, on_device) in operands.iter().zip(&results) {
            let expected = T::from_f64(reference(x.into()));
            // Beside a zero of `ln_gamma` on the negative axis, only the absolute error is small.
            let floor = if name == "ln_gamma" && x < T::ZERO { T::ONE } else { T::MIN_POSITIVE };
            let size = expected.abs().max(floor).min(T::MAX);
            let unit: f64 = (size - size.next_down()).into();
            let on_device = (is_covered(x) && is_covered(expected)).then_some(("device", on_device[at]));
            for (side, got) in on_device.into_iter().chain([("host", all_of(x)[at])]) {
                let is_same = got == expected || got.is_nan() && expected.is_nan();
                let error = if is_same { 0.0 } else { ((got.into() - expected.into()).abs() / unit).min(f64::MAX) };
                if error > worst.0 {
                    worst = (error, format!("{name}({x:?}) is {got:?} on the {side}, not {expected:?}: {error} ulp"));
                }
            }
        }
        failures.extend((worst.0 > bound).then_some(worst.1));
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    Ok(())
}

fn special_functions_of_f32(on: &Target) -> Result {
    compare::<f32>(on)
}

fn special_functions_of_f64(on: &Target) -> Result {
    compare::<f64>(on)
}
