//! Classic kernels in checked Rust, against the same algorithms in unchecked CUDA C++. Both may fuse `a * b + c`.

use anyhow::Result;
use falx::prelude::*;

use crate::cuda::Variant;
use crate::harness::Goal::AtMost;
use crate::harness::{Bench, Case, Race, Row, Spread, bits, generate, near, unit};

pub const CASES: &[Case] = &[
    Case::new("kernels/matmul", &["cuda"], |bench| matrix_products(bench, Mode::Plain)),
    Case::new("kernels/stencil", &["cuda"], |bench| seven_points(bench, Mode::Plain)),
    Case::new("kernels/nbody", &["cuda"], |bench| all_pairs(bench, Mode::Plain)),
    Case::new("kernels/csr", &["cuda"], |bench| sparse_product(bench, Mode::Plain)),
    Case::new("kernels/mean", &["cuda"], |bench| geometric_mean(bench, Mode::Plain)),
    Case::new("specialized/matmul", &["cuda"], |bench| matrix_products(bench, Mode::Specialized)),
    Case::new("specialized/stencil", &["cuda"], |bench| seven_points(bench, Mode::Specialized)),
    Case::new("specialized/nbody", &["cuda"], |bench| all_pairs(bench, Mode::Specialized)),
    Case::new("specialized/csr", &["cuda"], |bench| sparse_product(bench, Mode::Specialized)),
    Case::new("specialized/mean", &["cuda"], |bench| geometric_mean(bench, Mode::Specialized)),
];

/// Where the host would take too long, it checks every so many results. The rest must at least have been written.
const SAMPLE: usize = 251;

/// How falx's side is launched. The baselines always take their sizes at run time.
#[derive(Clone, Copy)]
pub enum Mode {
    Plain,
    Specialized,
}

impl Mode {
    fn family(self) -> &'static str {
        match self {
            Self::Plain => "kernels",
            Self::Specialized => "specialized",
        }
    }

    pub fn submit<I>(self, launch: Launch<'_, I>) -> falx::Result<Event> {
        match self {
            Self::Plain => launch.submit(),
            Self::Specialized => launch.specialize().submit(),
        }
    }

    fn row(self, bench: &Bench, race: Race, name: &str, times: usize) -> Row {
        race.time(&format!("{}/{name}", self.family()), times, bench.target(&[("cuda", AtMost(1.1))]))
    }
}

#[kernel(fma)]
pub fn naive(item: Item<2>, a: &[f32], b: &[f32], c: &mut [f32]) {
    let [row, column] = item.id();
    let [_, n] = item.range();
    let mut sum = 0.0;
    for k in 0..n {
        sum += a[row * n + k] * b[k * n + column];
    }
    c[row * n + column] = sum;
}

pub const TILE: usize = 32;

#[kernel(fma)]
pub fn tiled<const SIDE: usize>(item: NdItem<2>, a: &[f32], b: &[f32], c: &mut [f32]) {
    let [row, column] = item.id();
    let [y, x] = item.local_id();
    let [_, n] = item.range();
    let left = item.local::<[[f32; SIDE]; SIDE]>();
    let right = item.local::<[[f32; SIDE]; SIDE]>();
    let mut sum = 0.0;
    for tile in 0..n / SIDE {
        left[y][x] = a[row * n + tile * SIDE + x];
        right[y][x] = b[(tile * SIDE + y) * n + column];
        item.barrier();
        for k in 0..SIDE {
            sum += left[y][k] * right[k][x];
        }
        item.barrier();
    }
    c[row * n + column] = sum;
}

fn matrix_products(bench: &Bench, mode: Mode) -> Result<Vec<Row>> {
    let n = bench.size(2048, 128);
    let [x, y] = [1, 2].map(|seed| generate(n * n, |i| unit(seed, i) - 0.5));
    let a = bench.input(&x)?;
    let b = bench.input(&y)?;
    let mut c = bench.output::<f32>(n * n)?;
    let product = |at: usize| (0..n).map(|k| f64::from(x[at / n * n + k]) * f64::from(y[k * n + at % n])).sum();
    let right = |at: usize, value: f32| {
        if at.is_multiple_of(SAMPLE) { near(value, product(at), 1e-3) } else { value.is_finite() }
    };
    let arguments = [a.address(), b.address(), c.address(), n as u64];

    let blocks = [[16, 16], [32, 4], [32, 8], [32, 16], [32, 32], [64, 4], [128, 2]];
    let variants = ["naive_32", "naive_64"].map(|entry| blocks.map(|block| Variant::new(entry, [n, n], block)));
    // SAFETY: the kernels take these arguments, and every block size divides `n`.
    let baseline = unsafe { bench.cuda_cpp(variants.into_iter().flatten(), &arguments, &mut c, 1)? };
    let square = Range::new([n, n]);
    let plain =
        bench.race(bench.batch(1, || mode.submit(naive(&a.falx, &b.falx, &mut c.falx).range(square))), baseline)?;
    c.verify(right)?;

    let variants = [16, 32].map(|tile| Variant::new(format!("tiled_{tile}"), [n, n], [tile, tile]));
    // SAFETY: likewise.
    let baseline = unsafe { bench.cuda_cpp(variants, &arguments, &mut c, 1)? };
    let tiles = NdRange::new([n, n], [TILE, TILE]);
    let shared = bench
        .race(bench.batch(1, || mode.submit(tiled::<TILE>(&a.falx, &b.falx, &mut c.falx).range(tiles))), baseline)?;
    c.verify(right)?;
    Ok(vec![mode.row(bench, plain, "matmul-naive", 1), mode.row(bench, shared, "matmul-tiled", 1)])
}

/// One step of diffusion at a point of a cube of side `n`, whose faces stay as they are.
#[device]
pub fn diffuse(from: &[f32], n: usize, z: usize, y: usize, x: usize) -> f32 {
    let i = (z * n + y) * n + x;
    if x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1 {
        return from[i];
    }
    let around = from[i - 1] + from[i + 1] + from[i - n] + from[i + n] + from[i - n * n] + from[i + n * n];
    0.4 * from[i] + 0.1 * around
}

#[kernel(fma)]
pub fn stencil(item: Item<3>, from: &[f32], to: &mut [f32]) {
    let [z, y, x] = item.id();
    let [_, _, n] = item.range();
    to[(z * n + y) * n + x] = diffuse(from, n, z, y, x);
}

fn seven_points(bench: &Bench, mode: Mode) -> Result<Vec<Row>> {
    const TIMES: usize = 10;
    let n: usize = bench.size(384, 32);
    let field = generate(n * n * n, |i| unit(1, i));
    let from = bench.input(&field)?;
    let mut to = bench.output::<f32>(field.len())?;
    let blocks =
        [[32, 4, 1], [32, 8, 1], [32, 4, 2], [32, 4, 4], [64, 2, 2], [64, 4, 1], [128, 1, 1], [128, 2, 1], [128, 2, 2]];
    let variants = blocks
        .into_iter()
        .filter(|block| n.is_multiple_of(block[0]))
        .map(|block| Variant::new("stencil", [n; 3], block));
    // SAFETY: the kernel takes these arguments, and every block size divides `n`.
    let baseline = unsafe { bench.cuda_cpp(variants, &[from.address(), to.address(), n as u64], &mut to, TIMES)? };
    let cube = Range::new([n; 3]);
    let race =
        bench.race(bench.batch(TIMES, || mode.submit(stencil(&from.falx, &mut to.falx).range(cube))), baseline)?;
    to.verify(|i, value| near(value, diffuse(&field, n, i / n / n, i / n % n, i % n).into(), 1e-6))?;
    Ok(vec![mode.row(bench, race, "stencil", TIMES)])
}

/// The pull on each body, whose elements are x, y, z and mass.
#[kernel(fma)]
#[allow(clippy::needless_range_loop, reason = "the language benchmarks compare this with iterators")]
pub fn nbody(item: Item<1>, bodies: &[[f32; 4]], pulls: &mut [[f32; 3]]) {
    let [i] = item.id();
    let [x, y, z, _] = bodies[i];
    let mut pull = [0.0f32; 3];
    for j in 0..bodies.len() {
        let other = bodies[j];
        let dx = other[0] - x;
        let dy = other[1] - y;
        let dz = other[2] - z;
        let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + 0.01).sqrt();
        let scale = other[3] * inverse * inverse * inverse;
        pull[0] += dx * scale;
        pull[1] += dy * scale;
        pull[2] += dz * scale;
    }
    pulls[i] = pull;
}

/// Bodies in the unit cube, whose masses add up to about a half.
pub fn bodies(bench: &Bench) -> Vec<[f32; 4]> {
    let len = bench.size(1 << 16, 1 << 10);
    generate(len, |i| [unit(1, i), unit(2, i), unit(3, i), unit(4, i) / len as f32])
}

pub fn pull_is_right(bodies: &[[f32; 4]], i: usize, pull: [f32; 3]) -> bool {
    let exact = |axis: usize| {
        let towards = |other: &[f32; 4]| {
            let apart = [0, 1, 2].map(|axis| f64::from(other[axis] - bodies[i][axis]));
            let squared = apart.iter().map(|d| d * d).sum::<f64>() + 0.01;
            f64::from(other[3]) * apart[axis] / (squared * squared.sqrt())
        };
        bodies.iter().map(towards).sum()
    };
    (0..3)
        .all(|axis| if i.is_multiple_of(SAMPLE) { near(pull[axis], exact(axis), 1e-3) } else { pull[axis].is_finite() })
}

fn all_pairs(bench: &Bench, mode: Mode) -> Result<Vec<Row>> {
    let host = bodies(bench);
    let len = host.len();
    let bodies = bench.input(&host)?;
    let mut pulls = bench.output::<[f32; 3]>(len)?;
    let arguments = [bodies.address(), pulls.address(), len as u64];
    // SAFETY: the kernel takes these arguments, and every block size divides the length.
    let baseline = unsafe { bench.cuda_cpp(Variant::linear("nbody", len), &arguments, &mut pulls, 1)? };
    let race = bench.race(bench.batch(1, || mode.submit(nbody(&bodies.falx, &mut pulls.falx).range(len))), baseline)?;
    pulls.verify(|i, pull| pull_is_right(&host, i, pull))?;
    Ok(vec![mode.row(bench, race, "nbody", 1)])
}

#[kernel(fma)]
pub fn csr(item: Item<1>, starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
    let [row] = item.id();
    let mut sum = 0.0;
    for at in starts[row] as usize..starts[row + 1] as usize {
        sum += values[at] * x[columns[at] as usize];
    }
    y[row] = sum;
}

/// A square matrix with 8 to 23 entries a row, scattered in a band, and a vector to multiply it by.
pub struct Sparse {
    pub starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f32>,
    pub x: Vec<f32>,
}

impl Sparse {
    pub fn new(bench: &Bench) -> Self {
        let rows = bench.size(1 << 21, 1 << 10);
        let ends = (0..rows).scan(0, |end, row| {
            *end += 8 + bits(1, row) as u32 % 16;
            Some(*end)
        });
        let starts: Vec<u32> = [0].into_iter().chain(ends).collect();
        let entries = starts[rows] as usize;
        let columns = generate(entries, |at| ((at * rows / entries + bits(2, at) as usize % 4096) % rows) as u32);
        Self { starts, columns, values: generate(entries, |at| unit(3, at)), x: generate(rows, |row| unit(4, row)) }
    }

    pub fn is_right(&self, row: usize, value: f32) -> bool {
        let term = |at: u32| f64::from(self.values[at as usize] * self.x[self.columns[at as usize] as usize]);
        near(value, (self.starts[row]..self.starts[row + 1]).map(term).sum(), 1e-4)
    }
}

fn sparse_product(bench: &Bench, mode: Mode) -> Result<Vec<Row>> {
    const TIMES: usize = 5;
    let host = Sparse::new(bench);
    let starts = bench.input(&host.starts)?;
    let columns = bench.input(&host.columns)?;
    let rows = host.x.len();
    let values = bench.input(&host.values)?;
    let x = bench.input(&host.x)?;
    let mut y = bench.output::<f32>(rows)?;
    let variants = ["csr_32", "csr_64"].into_iter().flat_map(|entry| Variant::linear(entry, rows));
    let arguments = [starts.address(), columns.address(), values.address(), x.address(), y.address()];
    // SAFETY: the kernels take these arguments, the matrix is well formed, and every block size divides its rows.
    let baseline = unsafe { bench.cuda_cpp(variants, &arguments, &mut y, TIMES)? };
    let submit = || mode.submit(csr(&starts.falx, &columns.falx, &values.falx, &x.falx, &mut y.falx).range(rows));
    let race = bench.race(bench.batch(TIMES, submit), baseline)?;
    y.verify(|row, value| host.is_right(row, value))?;
    Ok(vec![mode.row(bench, race, "csr", TIMES)])
}

/// Sums up the five rows above, if all of them ran beside a baseline.
fn geometric_mean(bench: &Bench, mode: Mode) -> Result<Vec<Row>> {
    let ratios: Vec<_> =
        bench.earlier.iter().filter(|row| row.name.starts_with(mode.family())).filter_map(Row::ratio).collect();
    let mean = Row {
        name: format!("{}/mean", mode.family()),
        unit: "x",
        falx: Spread::single(ratios.iter().product::<f64>().powf(0.2)),
        baseline: Some(("CUDA C++, geometric mean of the five".into(), Spread::single(1.0))),
        target: bench.target(&[("cuda", AtMost(1.0))]),
    };
    Ok((ratios.len() == 5).then_some(mean).into_iter().collect())
}
