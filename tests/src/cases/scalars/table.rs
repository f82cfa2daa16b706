//! A table of expressions that one kernel evaluates on many operands, and its comparison with the host.

use falx::Accuracy;

/// Declares `fn $name(on, operands: &[[$ty; 3]]) -> Result`, which compares each row on the device and the host.
///
/// A row is `expression;`, with `=> host expression` where the host needs another, and a leading `@[bound]`
/// where floats may differ. Its value is cast to the table's result type: `u64`, `f32` or `f64`.
macro_rules! table {
    ($name:ident($a:ident, $b:ident, $c:ident: $ty:ty) -> $out:ty {
        $($(@[$bound:expr])? $device:expr $(=> $host:expr)?;)*
    }) => {
        #[allow(clippy::all, unused, reason = "a row is written to test a form, which some types make trivial")]
        fn $name(on: &$crate::Target, operands: &[[$ty; 3]]) -> $crate::Result {
            use $crate::cases::scalars::table::{Bound::*, Number as Value, Row, compare};
            const ROWS: &[Row] = &[$(Row { text: stringify!($device), bound: first!($($bound,)? Exact) }),*];

            #[kernel]
            fn $name(item: Item<1>, operands: &[[$ty; 3]], results: &mut [[$out; ROWS.len()]]) {
                let [i] = item.id();
                let [$a, $b, $c] = operands[i];
                results[i] = [$(($device) as $out),*];
            }

            let mut results = on.queue.zeros::<[$out; ROWS.len()]>(operands.len())?;
            $name(&on.queue.upload(operands)?, &mut results).range(operands.len()).run()?;
            let host = |&[$a, $b, $c]: &[$ty; 3]| [$(first!($($host,)? $device) as $out),*];
            let expected: Vec<_> = operands.iter().map(host).collect();
            let (got, expected) = (Value::all(results.to_vec()?.as_flattened()), Value::all(expected.as_flattened()));
            compare(on.info().accuracy, ROWS, &Value::all(operands.as_flattened()), &got, &expected);
            Ok(())
        }
    };
}

macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

pub struct Row {
    pub text: &'static str,
    pub bound: Bound,
}

/// How far a float may be from the host's. Units are those in the last place of the expected value.
#[derive(Clone, Copy)]
pub enum Bound {
    Exact,
    /// Exact on a device that keeps this rule, and else within this many units.
    Unless(fn(Accuracy) -> bool, f64),
    /// Within this many units.
    Units(f64),
    /// Exact on a device that keeps this rule. Another device may give the next row's value.
    OrNext(fn(Accuracy) -> bool),
    /// The same, with the previous row.
    OrPrevious(fn(Accuracy) -> bool),
}

/// A scalar of any type.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Integer(i128),
    Single(f32),
    Double(f64),
}

macro_rules! numbers {
    ($($variant:ident: $($ty:ty)*;)*) => {$($(
        impl From<$ty> for Number {
            fn from(value: $ty) -> Self {
                Self::$variant(value as _)
            }
        }
    )*)*};
}
numbers! { Integer: u8 u16 u32 u64 usize i8 i16 i32 i64 isize; Single: f32; Double: f64; }

impl std::fmt::Debug for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Integer(value) if value > 0xFFFF => write!(f, "{value:#x}"),
            Self::Integer(value) => value.fmt(f),
            Self::Single(value) => value.fmt(f),
            Self::Double(value) => value.fmt(f),
        }
    }
}

impl Number {
    pub fn all<T: Copy + Into<Self>>(values: &[T]) -> Vec<Self> {
        values.iter().map(|&value| value.into()).collect()
    }

    /// A float's value, the smallest normal value of its type, and that type's epsilon.
    fn float(self) -> Option<(f64, f64, f64)> {
        match self {
            Self::Integer(_) => None,
            Self::Single(value) => Some((value.into(), f32::MIN_POSITIVE.into(), f32::EPSILON.into())),
            Self::Double(value) => Some((value, f64::MIN_POSITIVE, f64::EPSILON)),
        }
    }

    /// Whether the device's facts promise anything of an operation that has this operand or result.
    fn is_covered(self, accuracy: Accuracy) -> bool {
        match self {
            Self::Integer(_) => true,
            Self::Single(x) if x.is_subnormal() => accuracy.subnormal_f32,
            Self::Double(x) if x.is_subnormal() => accuracy.subnormal_f64,
            Self::Single(x) => accuracy.special_values || x.is_finite() && x.to_bits() != (-0f32).to_bits(),
            Self::Double(x) => accuracy.special_values || x.is_finite() && x.to_bits() != (-0f64).to_bits(),
        }
    }

    /// How many units in the last place lie between this and `expected`.
    fn distance(self, expected: Self, accuracy: Accuracy) -> f64 {
        let (Some((got, ..)), Some((expected, smallest, epsilon))) = (self.float(), expected.float()) else {
            return if self == expected { 0.0 } else { f64::INFINITY };
        };
        if got == expected || got.is_nan() && expected.is_nan() {
            let wrong_zero = accuracy.special_values && got == 0.0 && got.to_bits() != expected.to_bits();
            return if wrong_zero { f64::INFINITY } else { 0.0 };
        }
        let binade = f64::from_bits(expected.abs().max(smallest).to_bits() & 0x7FF << 52);
        // Infinity lies one unit past the largest number.
        let largest = 4.0 * (1.0 - epsilon / 2.0) / smallest;
        let distance =
            (got.clamp(-largest, largest) - expected).abs() / (binade * epsilon) + f64::from(got.is_infinite());
        if distance.is_nan() { f64::INFINITY } else { distance }
    }
}

/// Fails with the worst difference in each row that has one. Each of the last two holds one value a row for each
/// triple of operands.
#[track_caller]
pub fn compare(accuracy: Accuracy, rows: &[Row], operands: &[Number], got: &[Number], expected: &[Number]) {
    let mut failures = Vec::new();
    for (row, Row { text, bound }) in rows.iter().enumerate() {
        let mut wrong = Vec::new();
        let mut compared = 0;
        for (operands, at) in operands.chunks(3).zip((row..).step_by(rows.len())) {
            if !operands.iter().chain([&expected[at]]).all(|value| value.is_covered(accuracy)) {
                continue;
            }
            let from = |at_host: usize| got[at].distance(expected[at_host], accuracy);
            let either =
                |other: usize| if expected[other].is_covered(accuracy) { from(at).min(from(other)) } else { 0.0 };
            let (distance, allowed) = match *bound {
                Bound::Units(units) => (from(at), units),
                Bound::Unless(keeps, units) if !keeps(accuracy) => (from(at), units),
                Bound::OrNext(keeps) if !keeps(accuracy) => (either(at + 1), 0.0),
                Bound::OrPrevious(keeps) if !keeps(accuracy) => (either(at - 1), 0.0),
                _ => (from(at), 0.0),
            };
            compared += 1;
            if distance > allowed {
                wrong.push((distance, operands, got[at], expected[at]));
            }
        }
        assert!(compared > 0, "no operands test `{text}`");
        if let Some((distance, operands, got, expected)) = wrong.iter().rev().max_by(|a, b| a.0.total_cmp(&b.0)) {
            let units = if distance.is_finite() { format!(" ({distance:.1e} ulp)") } else { String::new() };
            let count = wrong.len();
            failures.push(format!("`{text}` of {operands:?} is {got:?}, not {expected:?}{units}; {count} wrong"));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
