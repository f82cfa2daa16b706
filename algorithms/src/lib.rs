//! Parallel algorithms for every falx device, written in its kernel language.
//!
//! ```
//! use falx::prelude::*;
//! use falx_algorithms::{Sum, inclusive_scan, sort};
//!
//! let queue = Device::best()?.queue()?;
//! let (mut keys, mut totals) = (queue.upload(&[5, -2, 7, 1])?, queue.zeros(4)?);
//! sort(&mut keys)?;
//! inclusive_scan(Sum, &keys, &mut totals)?.wait()?;
//! assert_eq!(totals.to_vec()?, [-2, -1, 4, 11]);
//! # Ok::<(), falx::Error>(())
//! ```
//!
//! Each function takes buffers or views of any length, submits its launches to the queue of its output, and gives
//! the event of the last. That event, or a download of the output, reports a fault in any of them. Scratch memory
//! comes from the device's pool, and goes back when the work ends. A wrong length is an
//! [`InvalidArgument`](ErrorKind::InvalidArgument) error, and nothing is written.
//!
//! The cargo features `half` and `num-complex` turn on falx's own, and add their types to [`Sum`], [`Min`], [`Max`]
//! and [`Key`], as far as those apply.

#![allow(clippy::needless_range_loop, reason = "a counted loop unrolls into constant indices, and so into registers")]

mod accumulator;
mod attention;
mod carry;
mod function;
mod gemm;
mod histogram;
mod key;
mod map;
mod matrix;
mod operator;
mod random;
mod reduce;
mod rows;
mod runs;
mod scan;
mod search;
mod segments;
mod select;
mod sort;
mod stream;
mod team;
mod tile;

#[doc(inline)]
pub use falx::__lang::Function;
use falx::{DeviceType, Error, ErrorKind, Pod, Result};
pub use falx::{Max, Min, Operator, Sum};

pub use crate::attention::{Mask, attention};
pub use crate::function::{Map, Zip};
pub use crate::gemm::{FromSum, Multiplicand, gemm, gemm_map, gemm_zip};
pub use crate::histogram::histogram;
pub use crate::key::Key;
pub use crate::map::{map, zip};
pub use crate::matrix::{matmul, transpose};
pub use crate::random::{Random, philox, random};
pub use crate::reduce::{arg_max, arg_min, map_reduce, max, min, reduce, sum};
pub use crate::rows::reduce_rows;
pub use crate::scan::{exclusive_scan, exclusive_scan_in_place, inclusive_scan, inclusive_scan_in_place};
pub use crate::search::{lower_bound, upper_bound};
pub use crate::segments::{Offset, reduce_segments};
pub use crate::select::select;
pub use crate::sort::{sort, sort_by_bits, sort_pairs, sort_pairs_by_bits};
pub use crate::stream::RandomStream;

#[cfg(doctest)]
#[doc = include_str!("../../docs/algorithms.md")]
struct Manual;

/// Plain data that kernels know: a number, an array of them, or a struct that derives `DeviceType` and `Pod`.
pub trait Element: Pod + DeviceType {}

impl<T: Pod + DeviceType> Element for T {}

/// What stands in for an element past the end of the input.
#[falx::device]
fn padding<T: Element>() -> T {
    // SAFETY: any bytes are a value of a `Pod` type.
    const { unsafe { std::mem::zeroed::<T>() } }
}

/// Fails unless the argument `name` of `algorithm` has the length that is needed.
fn check_len(algorithm: &str, name: &str, len: usize, needed: usize) -> Result<()> {
    if len != needed {
        let message = format!("`{name}` has {len} elements, but {algorithm} needs {needed}; slice or resize it");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(())
}
