//! Tensors of PyTorch, CuPy, JAX and NumPy in a `#[pyfunction]`, with no copy. It needs the `pyo3` feature.
//!
//! ```ignore
//! #[pyfunction]
//! fn saxpy(a: f32, x: Tensor<'_, f32>, mut y: TensorMut<'_, f32>) -> PyResult<()> {
//!     Ok(kernels::saxpy(a, &x.view()?, &mut y.view_mut()?).range(x.len()).run()?)
//! }
//! ```
//!
//! An [`Error`](crate::Error) converts to a Python exception. Once a tensor has been taken, falx releases the GIL
//! while it waits or compiles. `docs/python.md` says how work is ordered, and `examples/python` is a whole package.

mod capsule;
mod element;
mod exchange;
mod export;
mod gil;
mod import;
mod libraries;
mod queues;
mod tensor;

pub use element::Element;
pub use export::export;
pub(crate) use gil::released;
pub use tensor::{Tensor, TensorMut};
