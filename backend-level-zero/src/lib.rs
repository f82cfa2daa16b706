//! The Level Zero back end of falx.

#[doc(hidden)]
pub mod sys;
