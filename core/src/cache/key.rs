//! The name of a cache entry: a hash of everything that decides its contents.

use std::fmt;

use crate::hash::hash;

/// A hash of everything that a compiler's output depends on. falx's own version is always part of it.
///
/// ```
/// # use falx_core::cache::Key;
/// let key = Key::new("opencl").with("kernel void k() {}").with("-cl-std=CL1.2").with("driver 580.1");
/// assert_ne!(key, Key::new("opencl"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    backend: &'static str,
    hash: u128,
}

impl Key {
    /// The start of a key for `backend`, which must be fit for a file's name.
    pub fn new(backend: &'static str) -> Self {
        Self { backend, hash: 0 }.with(backend).with(env!("CARGO_PKG_VERSION"))
    }

    /// Adds one input. Order and the boundaries between inputs matter.
    #[must_use]
    pub fn with(self, input: impl AsRef<[u8]>) -> Self {
        let pair = [self.hash.to_le_bytes(), hash(input.as_ref()).to_le_bytes()];
        Self { hash: hash(pair.as_flattened()), ..self }
    }

    /// It covers the key too, so an entry under the wrong name fails it.
    pub(super) fn checksum(&self, contents: &[u8]) -> [u8; super::CHECKSUM_BYTES] {
        self.with(contents).hash.to_le_bytes()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:032x}", self.backend, self.hash)
    }
}
