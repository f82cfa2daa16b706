//! Emits SPIR-V.
