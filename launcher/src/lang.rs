//! What generated code names, and the kernel language's part of this crate's surface.

/// What the root of `falx` re-exports.
pub mod exports {
    pub use falx_lang::{Item, Kernel, LowerError, NdItem};
}

/// What `falx::prelude` re-exports.
pub mod prelude {
    pub use falx_lang::{Item, NdItem};
}
