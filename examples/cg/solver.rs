//! Conjugate gradients with a diagonal preconditioner. Every scalar stays on the device, so that a run of iterations
//! can be recorded once and replayed.
//!
//! The device also decides when to stop. Past the solution the residual is only rounding error, and on a singular
//! matrix one more step along that can be of any length.

use falx::prelude::*;
use falx::{Graph, Sum};

use crate::sparse::{Sparse, length};

/// Iterations in one replay. It is even, so that the buffers that take turns end as they began.
pub const REPLAY: usize = 16;

/// A residual this much smaller than what it was computed from is rounding error.
const NOISE: f64 = 4.0 * f64::EPSILON;

/// Which equations are iterated on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Equations {
    /// `A x = b`, for a symmetric, positive definite matrix.
    Direct,
    /// `AᵀA x = Aᵀb`, for any matrix. The residual is still that of `A x = b`.
    Normal,
}

/// Leaves the dot product of two vectors on the device.
fn dot(a: &Buffer<f64>, b: &Buffer<f64>, product: &mut Buffer<f64>) -> falx::Result<Event> {
    let terms = launch!(|item: Item<1>, &a, &b| a[item.linear_id()] * b[item.linear_id()]);
    terms.range(a.len()).reduce(Sum).submit_to(product)
}

/// A matrix on the device.
struct Matrix {
    starts: Buffer<usize>,
    columns: Buffer<u32>,
    values: Buffer<f64>,
}

impl Matrix {
    fn upload(queue: &Queue, a: &Sparse) -> falx::Result<Self> {
        Ok(Self {
            starts: queue.upload(&a.starts)?,
            columns: queue.upload(&a.columns)?,
            values: queue.upload(&a.values)?,
        })
    }

    fn multiply(&self, x: &Buffer<f64>, y: &mut Buffer<f64>) -> falx::Result<Event> {
        let Self { starts, columns, values } = self;
        launch!(|item: Item<1>, &starts, &columns, &values, &x, &mut y| {
            let [row] = item.id();
            y[row] = (starts[row]..starts[row + 1]).map(|at| values[at] * x[columns[at] as usize]).sum();
        })
        .range(starts.len() - 1)
        .submit()
    }
}

/// How far a [`Solver`] has come.
pub struct Progress {
    pub iterations: usize,
    /// The length of the residual as the iteration has updated it, which drifts from the true one.
    pub residual: f64,
}

pub struct Solver {
    replay: Graph,
    x: Buffer<f64>,
    rr: Buffer<f64>,
    steps: Buffer<usize>,
}

impl Solver {
    /// Starts from zero, and stops by itself once the residual's length is within `goal`.
    pub fn new(queue: &Queue, equations: Equations, a: &Sparse, b: &[f64], goal: f64) -> falx::Result<Self> {
        let (diagonal, transposed) = match equations {
            Equations::Direct => (a.diagonal(), None),
            Equations::Normal => (a.squared_column_lengths(), Some(Matrix::upload(queue, &a.transposed())?)),
        };
        let inverse = |entry: f64| if entry.is_normal() { entry.recip() } else { 1.0 };
        let scale = queue.upload(&diagonal.into_iter().map(inverse).collect::<Vec<_>>())?;
        let matrix = Matrix::upload(queue, a)?;
        let goal = goal.max(NOISE * length(b.iter().copied())).powi(2);

        let mut r = queue.upload(b)?;
        let mut q = queue.zeros::<f64>(b.len())?;
        let mut x = queue.zeros::<f64>(a.width)?;
        let mut p = queue.zeros::<f64>(a.width)?;
        let mut z = queue.zeros::<f64>(a.width)?;
        let mut gradient = queue.zeros(a.width)?;
        let mut steps = queue.zeros::<usize>(1)?;

        // Each of these is one dot product: `rr` of `r` with itself, and `gz` of `g` with `z`.
        let scalar = || queue.zeros::<f64>(1);
        let mut rr = scalar()?;
        let mut rr_before = scalar()?;
        let mut gz = scalar()?;
        let mut gz_before = scalar()?;
        let mut curvature = scalar()?;
        dot(&r, &r, &mut rr)?;

        let replay = queue.record(|| {
            for _ in 0..REPLAY {
                std::mem::swap(&mut rr, &mut rr_before);
                std::mem::swap(&mut gz, &mut gz_before);
                let g = match &transposed {
                    Some(transposed) => transposed.multiply(&r, &mut gradient).map(|_| &gradient)?,
                    None => &r,
                };
                let precondition = launch!(|item: Item<1>, &scale, &g, &mut z| {
                    let [i] = item.id();
                    z[i] = scale[i] * g[i];
                    g[i] * z[i]
                });
                precondition.range(a.width).reduce(Sum).submit_to(&mut gz)?;

                // The next direction `p` is conjugate to all before it.
                let steer = launch!(|item: Item<1>, &gz, &gz_before, &z, &mut p| {
                    let [i] = item.id();
                    let keep = if gz_before[0] == 0.0 { 0.0 } else { gz[0] / gz_before[0] };
                    p[i] = z[i] + keep * p[i];
                });
                steer.range(a.width).submit()?;
                matrix.multiply(&p, &mut q)?;
                dot(if transposed.is_some() { &q } else { &p }, &q, &mut curvature)?;

                // Goes along `p`, whose image is `q`, to where the error is least. It stays where it is once the
                // residual is within the goal, or no direction can lower it.
                let advance =
                    launch!(|item: Item<1>, goal, &rr_before, &gz, &curvature, &p, &q, &mut x, &mut r, &mut steps| {
                        let [i] = item.id();
                        let step = gz[0] / curvature[0];
                        if rr_before[0] > goal && gz[0] > NOISE * NOISE * rr_before[0] && step.is_finite() {
                            if i < x.len() {
                                x[i] += step * p[i];
                            }
                            if i < r.len() {
                                r[i] -= step * q[i];
                            }
                            if i == 0 {
                                steps[0] += 1;
                            }
                        }
                        r.get(i).map_or(0.0, |r| r * r)
                    });
                advance.range(a.width.max(b.len())).reduce(Sum).submit_to(&mut rr)?;
            }
            Ok(())
        })?;
        // The graph keeps every other buffer alive.
        Ok(Self { replay, x, rr, steps })
    }

    /// Runs [`REPLAY`] more iterations, or fewer if it stops.
    pub fn iterate(&self) -> falx::Result<Progress> {
        self.replay.submit()?;
        Ok(Progress { iterations: self.steps.to_vec()?[0], residual: self.rr.to_vec()?[0].sqrt() })
    }

    pub fn solution(&self) -> falx::Result<Vec<f64>> {
        self.x.to_vec()
    }
}
