//! Emits WGSL.
