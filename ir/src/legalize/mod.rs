//! Passes that fill in what a target lacks.

mod half;
mod math;
mod narrow;
mod term;
mod words;

pub use half::half;
pub use math::math;
pub use narrow::narrow_integers;
pub use words::words;
