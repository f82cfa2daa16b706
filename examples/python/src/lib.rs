//! A Python package whose functions are Rust kernels. `maturin develop --release` in this folder installs it.
//!
//! ```python
//! import falx_example, torch
//! shares = falx_example.softmax(torch.randn(4096, 1000, device="cuda"))
//! ```

mod kernels;

#[pyo3::pymodule]
mod falx_example {
    use falx::NdRange;
    use falx::python::{Tensor, TensorMut};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    use crate::kernels;

    /// Adds `a * x` to `y`. On PyTorch's GPU tensors it returns without waiting, as PyTorch's own functions do.
    #[pyfunction]
    fn saxpy(a: f32, x: Tensor<'_, f32>, mut y: TensorMut<'_, f32>) -> PyResult<()> {
        if x.shape() != y.shape() {
            return Err(PyValueError::new_err(format!("the shapes {:?} and {:?} differ", x.shape(), y.shape())));
        }
        kernels::saxpy(a, &x.view()?, &mut y.view_mut()?).range(x.len()).submit()?;
        Ok(())
    }

    /// The softmax of each row of a matrix, which may have any strides.
    #[pyfunction]
    fn softmax<'py>(scores: Tensor<'py, f32>) -> PyResult<Bound<'py, PyAny>> {
        let matrix = scores.shaped::<2>()?;
        let [rows, _] = matrix.shape();
        let mut shares = scores.queue().allocate(scores.len())?;
        let range = NdRange::new([rows * kernels::ITEMS_PER_ROW], [kernels::ITEMS_PER_ROW]);
        kernels::softmax(matrix, shares.shaped_mut(matrix.shape())?).range(range).submit()?;
        scores.like(shares, scores.shape())
    }

    /// Sets a matrix to `value` wherever `mask` is true. Both may be strided.
    #[pyfunction]
    fn masked_fill(mut values: TensorMut<'_, f32>, mask: Tensor<'_, bool>, value: f32) -> PyResult<()> {
        let matrix = values.shaped_mut::<2>()?;
        let shape = matrix.shape();
        kernels::masked_fill(matrix, mask.shaped()?, value).range(shape).submit()?;
        Ok(())
    }

    /// `table[indices]`. It waits, so that an index out of bounds raises from this very call.
    #[pyfunction]
    fn gather<'py>(table: Tensor<'py, f32>, indices: Tensor<'py, i64>) -> PyResult<Bound<'py, PyAny>> {
        let mut found = table.queue().allocate(indices.len())?;
        kernels::gather(&table.view()?, &indices.view()?, &mut found).range(indices.len()).run()?;
        table.like(found, indices.shape())
    }

    /// Takes each element through `steps` steps of the logistic map, and waits. Other Python threads run meanwhile.
    #[pyfunction]
    fn iterate(mut values: TensorMut<'_, f32>, steps: u64) -> PyResult<()> {
        let len = values.len();
        Ok(kernels::iterate(&mut values.view_mut()?, steps).range(len).run()?)
    }
}
