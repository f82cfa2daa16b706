//! Passes that fill in what a target lacks, so that an emitter only translates.
//!
//! Each takes a kernel in device form and keeps its meaning. [`legalize()`](crate::legalize()) runs those that a
//! [`Target`](crate::Target) needs, in the right order.

mod atomics;
mod barriers;
mod bits;
mod boxes;
mod breaks;
mod broadcast;
mod casts;
mod cooperative;
mod exits;
mod floor;
mod fusion;
mod half;
mod idioms;
mod lanes;
mod loads;
mod long;
mod lost;
mod magnitude;
mod math;
mod matrices;
mod min_max;
mod mul_high;
mod narrow;
mod packing;
pub(crate) mod pipeline;
#[cfg(test)]
pub(crate) mod pure;
mod remainder;
mod renesting;
mod repeats;
mod rounding;
mod shifts;
mod term;
mod unwritten;
mod wide;
mod words;
mod zeros;

pub use atomics::float_atomics;
pub use barriers::unconditional_barriers;
pub use bits::{reverse_bits, word_bit_counts};
pub use breaks::single_level_jumps;
pub use casts::saturating_casts;
pub use cooperative::cooperative;
pub use exits::spare_exits;
pub use floor::round_by_floor;
pub use fusion::fuse_products;
pub use half::{bfloat, half};
pub use idioms::{Disguise, hide_long_differences, hide_long_products, hide_narrow_arithmetic};
pub use lanes::{locate_in_subgroups, position_in_group};
pub use loads::divergent_loads;
pub use lost::hide_lost_idioms;
pub use magnitude::convert_by_magnitude;
pub use math::{math, moderate_angles, quick_math, refined_f64};
pub use matrices::matrices;
pub use min_max::float_min_max;
pub use mul_high::mul_high;
pub use narrow::narrow_integers;
pub use packing::pack_halves;
pub use remainder::signed_remainder;
pub use renesting::keep_exits_flat;
pub use repeats::hide_repeated_terms;
pub use rounding::{full_range_division, rounded_division};
pub use shifts::masked_shifts;
pub use wide::scalar_accesses;
pub use words::words;
pub use zeros::hide_float_zeros;
