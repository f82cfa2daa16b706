//! SYCL for Rust: write a kernel in ordinary, stable Rust, and run it on any device.
//!
//! ```
//! use falx::prelude::*;
//!
//! #[kernel]
//! fn saxpy(item: Item<1>, a: f32, x: &[f32], y: &mut [f32]) {
//!     let [i] = item.id();
//!     y[i] += a * x[i];
//! }
//!
//! let queue = Device::best()?.queue()?;
//! let x = queue.upload(&[1.0, 2.0, 3.0])?;
//! let mut y = queue.zeros::<f32>(3)?;
//! let event = saxpy(2.0, &x, &mut y).range(3).submit()?;
//! drop(x); // the queue keeps it alive until the event completes
//! event.wait()?; // or `event.await?`
//! assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), falx::Error>(())
//! ```
//!
//! A [`Device`] has [`Queue`]s, which make [`Buffer`]s. Calling a kernel gives a [`Launch`], and submitting that
//! gives an [`Event`]. Every failure, a kernel's panic included, comes back as an [`Error`].
//!
//! [`native`] runs kernels that are in a driver's own language, and [`backend`] is what a new driver implements.

// The macros name this crate by its path, and it has kernels of its own.
extern crate self as falx;

#[doc(hidden)]
#[path = "lang.rs"]
pub mod __lang;
mod blocking;
mod buffer;
mod closure;
#[cfg(feature = "falx-backend-cuda")]
pub mod cuda;
mod device;
mod event;
mod graph;
mod launch;
pub mod native;
mod profile;
#[cfg(feature = "pyo3")]
pub mod python;
mod queue;
mod settings;
#[cfg(feature = "wgpu")]
pub mod wgpu;

pub use __lang::exports::*;
pub use buffer::{
    AsElements, AsElementsMut, AsView, AsViewMut, Buffer, ReadGuard, ShapedView, ShapedViewMut, View, ViewMut,
    WriteGuard,
};
pub use bytemuck::{self, Pod};
pub use device::{Device, Driver};
pub use event::{Event, EventFuture, Events};
pub use falx_core::backend::{self, MemoryKind, ir};
pub use falx_core::{
    Accuracy, DeviceInfo, DeviceKind, Error, ErrorKind, Fault, Feature, Features, Limits, NdRange, Range, Result,
    Vendor,
};
pub use falx_memory::{Allocator, MemInfo, MemoryStats, WeakMemInfo};
pub use falx_scheduler::Times;
use falx_scheduler::{process, unwind};
pub use graph::Graph;
pub use launch::{
    Arg, AsSlice, AsSliceMut, Candidate, Destination, Extent, IndexSpace, Launch, LaunchFuture, Packer, Reduction,
    ReductionFuture, tune,
};
pub use queue::Queue;

/// What nearly every program uses.
pub mod prelude {
    pub use crate::__lang::prelude::*;
    pub use crate::{Arg, Buffer, Device, ErrorKind, Event, Feature, Launch, NdRange, Queue, Range, View, ViewMut};
}

/// Runs the programs in the manual as tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
#[doc = include_str!("../../docs/library.md")]
#[doc = include_str!("../../docs/memory-and-events.md")]
#[doc = include_str!("../../docs/language.md")]
#[doc = include_str!("../../docs/debugging.md")]
#[doc = include_str!("../../docs/tiles.md")]
struct Manual;

#[cfg(all(doctest, feature = "glam"))]
#[doc = include_str!("../../docs/other-crates.md")]
struct OtherCratesManual;

#[cfg(all(doctest, feature = "falx-backend-cuda"))]
#[doc = include_str!("../../docs/native-code.md")]
struct NativeCodeManual;
