//! Passes that fill in what a target lacks, so that an emitter only translates.
//!
//! Each takes a kernel in device form and keeps its meaning. A pass may produce what another removes, so those that
//! change memory accesses and software arithmetic run first, then those on single integer operations, and
//! [`single_level_jumps`] last.

mod atomics;
mod bits;
mod breaks;
mod casts;
mod floor;
mod half;
mod idioms;
mod math;
mod min_max;
mod mul_high;
mod narrow;
#[cfg(test)]
mod pure;
mod remainder;
mod rounding;
mod shifts;
mod term;
mod wide;
mod words;

pub use atomics::float_atomics;
pub use bits::{reverse_bits, word_bit_counts};
pub use breaks::single_level_jumps;
pub use casts::saturating_casts;
pub use floor::round_by_floor;
pub use half::half;
pub use idioms::{Disguise, hide_long_differences, hide_narrow_arithmetic};
pub use math::math;
pub use min_max::float_min_max;
pub use mul_high::mul_high;
pub use narrow::narrow_integers;
pub use remainder::signed_remainder;
pub use rounding::{full_range_division, rounded_division};
pub use shifts::masked_shifts;
pub use wide::scalar_accesses;
pub use words::words;
