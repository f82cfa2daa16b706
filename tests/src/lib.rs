//! The conformance matrix of falx: a library of cases that every device must pass.
//!
//! A back end in a crate of its own runs them too, from a program or a test with `harness = false`:
//!
//! ```no_run
//! # fn my_backend() -> impl falx::backend::Backend { falx_backend_cpu::backend() }
//! fn main() -> std::process::ExitCode {
//!     falx::Driver::register(my_backend()).expect("the name is free");
//!     falx_tests::Matrix::default().main()
//! }
//! ```

mod capture;
mod cases;
mod compare;
mod expectations;
mod harness;
mod late_copies;
mod relay;

pub use capture::{kernels, kernels_for_cooperative_matrices, kernels_for_matrix_units};
pub use expectations::Expectations;
pub use harness::Matrix;
pub use harness::case::{Case, Result, Stop, Target, catch_panic};
pub use harness::child::{Child, Printed};
