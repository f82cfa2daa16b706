//! The wgpu back end of falx.
