//! The CUDA back end of falx.
