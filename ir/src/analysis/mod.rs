//! Facts about a kernel, for the passes and for back ends.
//!
//! | question | analysis |
//! |---|---|
//! | Is this the same for every item of a group, or of a subgroup? | [`Uniformity`] |
//! | Can these operations influence this value, or this loop? | [`Dependence`] |
//! | What is this computed from? | [`BackwardSlice`] |
//! | Between which bounds does this integer lie? | [`Interval`] |
//! | How does this index change from one turn to the next? | [`Induction`] |
//! | How many turns does this loop take? | [`CountedLoop`] |

mod affine;
pub(crate) mod condition;
mod counted;
mod dependence;
mod interval;
mod ranges;
mod slice;
mod uniformity;

pub use affine::{Affine, Induction};
pub use counted::{CountedLoop, Counter};
pub use dependence::{Dependence, Origin};
pub use interval::Interval;
pub use slice::BackwardSlice;
pub use uniformity::Uniformity;

pub(crate) use counted::exit_condition;
pub(crate) use ranges::Ranges;
pub(crate) use uniformity::reads_mutable_state;
