//! The part of `ze_api.h` that falx calls, all of it in API 1.4, under the header's own names.
//!
//! Each item is declared through a macro that also describes it, so that a test can hold it to the official header.

#![allow(missing_docs, non_camel_case_types, non_snake_case)]

mod constants;
mod functions;
#[cfg(test)]
mod header_check;
mod types;

pub use constants::*;
pub use functions::*;
pub use types::*;
