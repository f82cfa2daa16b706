//! A lattice Boltzmann solver, which is full of small arrays, constant tables and short loops.

use anyhow::Result;
use falx::prelude::*;

use super::{SAMPLE, Step, row};
use crate::cuda::Variant;
use crate::harness::{Bench, Row, generate, near, unit};

/// The directions of a D3Q19 lattice.
const Q: usize = 19;

/// The velocity of each.
const C: [[i32; 3]; Q] = [
    [0, 0, 0],
    [1, 0, 0],
    [-1, 0, 0],
    [0, 1, 0],
    [0, -1, 0],
    [0, 0, 1],
    [0, 0, -1],
    [1, 1, 0],
    [-1, -1, 0],
    [1, -1, 0],
    [-1, 1, 0],
    [1, 0, 1],
    [-1, 0, -1],
    [1, 0, -1],
    [-1, 0, 1],
    [0, 1, 1],
    [0, -1, -1],
    [0, 1, -1],
    [0, -1, 1],
];

/// The weight of each.
const W: [f32; Q] = {
    let mut w = [1.0 / 36.0; Q];
    w[0] = 1.0 / 3.0;
    let mut q = 1;
    while q < 7 {
        w[q] = 1.0 / 18.0;
        q += 1;
    }
    w
};

#[device]
fn equilibrium(q: usize, rho: f32, u: [f32; 3]) -> f32 {
    let cu = C[q][0] as f32 * u[0] + C[q][1] as f32 * u[1] + C[q][2] as f32 * u[2];
    let uu = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
    W[q] * rho * (1.0 + 3.0 * cu + 4.5 * cu * cu - 1.5 * uu)
}

#[device]
fn collide(f: &mut [f32; Q], omega: f32) -> f32 {
    let rho: f32 = f.iter().sum();
    let mut u = [0.0f32; 3];
    for (fq, c) in f.iter().zip(&C) {
        for d in 0..3 {
            u[d] += fq * c[d] as f32;
        }
    }
    let u = u.map(|m| m / rho);
    for (q, fq) in f.iter_mut().enumerate() {
        *fq += omega * (equilibrium(q, rho, u) - *fq);
    }
    u[0] * u[0] + u[1] * u[1] + u[2] * u[2]
}

#[device]
fn wrap(x: usize, c: i32, n: usize) -> usize {
    if c > 0 {
        if x == 0 { n - 1 } else { x - 1 }
    } else if c < 0 {
        if x + 1 == n { 0 } else { x + 1 }
    } else {
        x
    }
}

/// Streams each population in from its neighbour, and collides them.
#[kernel]
pub fn lbm_step(item: Item<3>, omega: f32, src: &Shaped<f32, 4>, dst: &mut Shaped<f32, 4>, speed: &mut [f32]) {
    let [z, y, x] = item.id();
    let [nz, ny, nx] = item.range();
    let mut f: [f32; Q] =
        std::array::from_fn(|q| src[[q, wrap(z, C[q][2], nz), wrap(y, C[q][1], ny), wrap(x, C[q][0], nx)]]);
    speed[item.linear_id()] = collide(&mut f, omega);
    for q in 0..Q {
        dst[[q, z, y, x]] = f[q];
    }
}

/// The same with its loops unrolled, and the greatest speed found on the way.
#[kernel(fma)]
pub fn lbm_tuned(item: NdItem<3>, omega: f32, src: &Shaped<f32, 4>, dst: &mut Shaped<f32, 4>, top: &[Atomic<u32>]) {
    let [z, y, x] = item.id();
    let [nz, ny, nx] = item.range();
    let mut f = [0.0f32; Q];
    let mut rho = 0.0f32;
    let mut u = [0.0f32; 3];
    #[unroll]
    for q in 0..Q {
        f[q] = src[[q, wrap(z, C[q][2], nz), wrap(y, C[q][1], ny), wrap(x, C[q][0], nx)]];
        rho += f[q];
        #[unroll]
        for d in 0..3 {
            u[d] += f[q] * C[q][d] as f32;
        }
    }
    let u = [u[0] / rho, u[1] / rho, u[2] / rho];
    #[unroll]
    for q in 0..Q {
        dst[[q, z, y, x]] = f[q] + omega * (equilibrium(q, rho, u) - f[q]);
    }
    let most = item.reduce(u[0] * u[0] + u[1] * u[1] + u[2] * u[2], f32::max);
    if item.local_id() == [0, 0, 0] {
        top[0].fetch_max(most.to_bits());
    }
}

pub const OMEGA: f32 = 1.2;

/// The group of [`lbm_tuned`].
pub const GROUP: [usize; 3] = [1, 1, 128];

/// A fluid that is nearly at rest.
pub struct Lattice {
    pub grid: [usize; 3],
    pub populations: Vec<f32>,
}

impl Lattice {
    pub fn new(grid: [usize; 3]) -> Self {
        let cells: usize = grid.iter().product();
        let mut populations = generate(Q * cells, |at| W[at / cells] * (0.9 + 0.2 * unit(1, at)));
        // A gust, so that it is known which cell ends up the fastest.
        populations[cells] += 0.5;
        Self { grid, populations }
    }

    pub fn cells(&self) -> usize {
        self.grid.iter().product()
    }

    pub fn shape(&self) -> [usize; 4] {
        let [nz, ny, nx] = self.grid;
        [Q, nz, ny, nx]
    }

    /// The populations of a cell after one step, and its squared speed.
    fn stepped(&self, cell: usize) -> ([f32; Q], f32) {
        let [nz, ny, nx] = self.grid;
        let [z, y, x] = [cell / nx / ny, cell / nx % ny, cell % nx];
        let from = |q: usize| ((q * nz + wrap(z, C[q][2], nz)) * ny + wrap(y, C[q][1], ny)) * nx + wrap(x, C[q][0], nx);
        let mut f = std::array::from_fn(|q| self.populations[from(q)]);
        let speed = collide(&mut f, OMEGA);
        (f, speed)
    }

    pub fn is_right(&self, at: usize, value: f32) -> bool {
        if !at.is_multiple_of(SAMPLE) {
            return value.is_normal();
        }
        near(value, self.stepped(at % self.cells()).0[at / self.cells()].into(), 1e-5)
    }

    /// The gust has moved on by one cell.
    fn is_greatest_speed(&self, speed: f32) -> bool {
        near(speed, self.stepped(1).1.into(), 1e-5)
    }
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    const TIMES: usize = 3;
    let host = Lattice::new(bench.size([256; 3], [2, 2, 128]));
    let [nz, ny, nx] = host.grid;
    let shape = host.shape();
    let src = bench.input(&host.populations)?;
    let mut dst = bench.output::<f32>(host.populations.len())?;
    let mut speed = bench.output::<f32>(host.cells())?;
    let mut top = bench.output::<f32>(1)?;
    let [from, to] = [&src, &dst].map(|buffer| buffer.address());
    let arguments = |result| [OMEGA.to_bits().into(), from, to, result, nx as u64, ny as u64, nz as u64];

    let step = Step {
        variants: [[64, 2, 1], [64, 4, 1], [128, 1, 1], [128, 2, 1]]
            .map(|block| Variant::new("lbm_step", [nx, ny, nz], block))
            .into(),
        arguments: &arguments(speed.address()),
        maximum: "greatest",
        addresses: [speed.address(), top.address()],
        len: host.cells(),
    };
    // SAFETY: the kernel takes these arguments, and tests its ids.
    let baseline = unsafe { step.baseline::<f32>(bench, TIMES)? };
    let step = || {
        let launch = lbm_step(OMEGA, src.falx.shaped(shape)?, dst.falx.shaped_mut(shape)?, &mut speed.falx);
        launch.range(Range::new(host.grid)).submit()?;
        falx_algorithms::max(&speed.falx, &mut top.falx)?;
        top.falx.to_vec()
    };
    let plain = bench.race(bench.batch(TIMES, step), baseline)?;
    dst.verify(|at, value| host.is_right(at, value))?;
    top.verify(|_, speed| host.is_greatest_speed(speed))?;

    let mut top = bench.input(&[0u32])?;
    let variants = [Variant::new("lbm_tuned", [nx, ny, nz], [128, 1, 1])];
    // SAFETY: the kernel takes these arguments, and its blocks fit the grid.
    let baseline = unsafe { bench.cuda_cpp(variants, &arguments(top.address()), &mut dst, TIMES)? };
    let step = || {
        let launch = lbm_tuned(OMEGA, src.falx.shaped(shape)?, dst.falx.shaped_mut(shape)?, &mut top.falx);
        launch.range(NdRange::new(host.grid, GROUP)).submit()
    };
    let tuned = bench.race(bench.batch(TIMES, step), baseline)?;
    dst.verify(|at, value| host.is_right(at, value))?;
    top.verify(|_, bits| host.is_greatest_speed(f32::from_bits(bits)))?;
    Ok(vec![row(bench, plain, "lbm", TIMES), row(bench, tuned, "lbm-tuned", TIMES)])
}
