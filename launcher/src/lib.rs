//! SYCL for Rust: write a kernel in ordinary Rust, and run it on any device.
