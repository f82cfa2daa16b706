//! Kernels that take a `Group`. Their numbers are small integers, so every result is exact in any order.

pub mod tile_algorithms;
pub mod tile_loops;
pub mod tile_products;
pub mod tile_values;
pub mod tile_views;

use falx::{Buffer, Pod, ShapedView};

use crate::compare::noise;
use crate::{Result, Target};

/// Integers from -4 to 4.
fn small(len: usize, seed: u64) -> Vec<i8> {
    noise(seed).take(len).map(|bits| (bits % 9) as i8 - 4).collect()
}

/// The product of two row-major matrices.
fn product_of(a: &[i8], b: &[i8], [m, k, n]: [usize; 3]) -> Vec<i32> {
    let element = |at: usize| (0..k).map(|i| i32::from(a[at / n * k + i]) * i32::from(b[i * n + at % n])).sum();
    (0..m * n).map(element).collect()
}

/// How a matrix lies in its buffer.
#[derive(Clone, Copy, Debug)]
struct Order {
    by_columns: bool,
    /// What the distance between its lines is a multiple of.
    pitch: usize,
}

const ROWS: Order = Order { by_columns: false, pitch: 16 };
const COLUMNS: Order = Order { by_columns: true, pitch: 16 };
/// With lines that start anywhere.
const PACKED: Order = Order { by_columns: false, pitch: 1 };

/// A matrix on a device.
struct Matrix<T> {
    buffer: Buffer<T>,
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<T: Pod> Matrix<T> {
    /// What lies between the lines is not zero, so a load that strays there shows.
    fn new(on: &Target, values: &[i8], shape: [usize; 2], order: Order, convert: fn(i8) -> T) -> Result<Self> {
        let along = usize::from(!order.by_columns);
        let mut strides = [shape[along].next_multiple_of(order.pitch); 2];
        strides[along] = 1;
        let mut elements = vec![convert(99); shape[1 - along] * strides[1 - along]];
        for (at, &value) in values.iter().enumerate() {
            elements[at / shape[1] * strides[0] + at % shape[1] * strides[1]] = convert(value);
        }
        Ok(Self { buffer: on.queue.upload(&elements)?, shape, strides })
    }

    fn view(&self) -> falx::Result<ShapedView<'_, T, 2>> {
        ShapedView::strided(self.buffer.view(), self.shape, self.strides)
    }
}
