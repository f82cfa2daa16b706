//! The kernel language of falx.
