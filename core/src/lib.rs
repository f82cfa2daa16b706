//! The vocabulary that falx and its back ends share: errors, device facts, index spaces, and the
//! traits in [`backend`] that a driver implements.
//!
//! Programs use the `falx` crate, which re-exports all of this but the tools for a back end: [`cache`], [`dump`],
//! [`library`], [`pace`] and [`profile`].

pub mod backend;
pub mod cache;
pub mod dump;
mod error;
mod facts;
mod hash;
pub mod library;
pub mod native;
pub mod pace;
pub mod profile;
#[cfg(feature = "pyo3")]
mod python;
mod range;

pub use error::{Error, ErrorKind, Fault, Result};
pub use facts::{Accuracy, DeviceInfo, DeviceKind, Limits, Vendor};
pub use falx_ir::{Feature, Features};
pub use range::{NdRange, Range};
