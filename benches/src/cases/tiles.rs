//! Products of matrices against cuBLAS, and attention. `peers/attention.py` compares that with PyTorch's.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, ensure};
use cudarc::driver::sys::CUstream;
use falx::backend::{Adapter, Context, ir};
use falx::prelude::*;
use falx::{DeviceInfo, Group, Pod, ShapedView, ShapedViewMut, Tile, bf16, f16};
use falx_algorithms::{FromSum, Mask, Multiplicand, attention, gemm};
use libloading::Library;

use crate::cuda::{Cuda, nvcc};
use crate::harness::Goal::{self, AtLeast};
use crate::harness::{Baseline, Bench, Case, Row, generate, near, unit, verify};

pub const CASES: &[Case] = &[
    Case::new("tiles/gemm", &["cuda", "vulkan"], large_products),
    Case::new("tiles/shapes", &["cuda", "vulkan"], other_shapes),
    Case::new("tiles/plain-loop", &["cuda", "vulkan"], plain_loop),
    Case::only("tiles/plain-loop-ptx", &["cuda"], plain_loop_through_ptx),
    Case::only("tiles/plain-loop-mma", &["cuda"], plain_loop_without_teams),
    Case::new("tiles/attention", &["cuda", "vulkan"], causal_attention),
];

/// A type that both sides multiply.
trait Format: Multiplicand<Sum = f32> + FromSum<f32> + Into<f64> + Pod + Send + Sync + Debug {
    /// What `cublas.cu` calls it.
    const CODE: i32;
    /// The distance from 1 to the next value.
    const EPSILON: f64;
}

macro_rules! formats {
    ($($ty:ident $code:literal $bits:literal),*) => {$(
        impl Format for $ty {
            const CODE: i32 = $code;
            const EPSILON: f64 = 1.0 / (1 << $bits) as f64;
        }
    )*};
}
formats!(f32 0 23, f16 1 10, bf16 2 7);

/// One product to time.
struct Product {
    shape: [usize; 3],
    /// Whether `b` is stored by columns, as a network's weights are.
    transposed: bool,
    target: Option<Goal>,
}

type Multiply<T> = fn(ShapedView<'_, T, 2>, ShapedView<'_, T, 2>, ShapedViewMut<'_, T, 2>) -> falx::Result<Event>;

fn random<T: Format>(seed: u64, len: usize) -> Vec<T> {
    generate(len, |at| T::from_sum(unit(seed, at) - 0.5))
}

type CublasGemm = unsafe extern "C" fn(u64, u64, u64, i32, i32, i32, i32, i32, i32, CUstream) -> i32;

/// Builds `cublas.cu`, once. It is never unloaded, since it holds a handle.
fn cublas(cuda: &Cuda) -> Result<CublasGemm> {
    static CUBLAS: OnceLock<Result<Library>> = OnceLock::new();
    let built = CUBLAS.get_or_init(|| nvcc::library(include_str!("cublas.cu"), &cuda.architecture, &["-lcublas"]));
    // SAFETY: that is the function's signature.
    Ok(*unsafe { built.as_ref().map_err(|error| anyhow!("{error:#}"))?.get::<CublasGemm>("gemm")? })
}

impl Product {
    fn new(bench: &Bench, shape: [usize; 3], target: f64) -> Self {
        let shape = bench.size(shape, shape.map(|len| len.min(40)));
        Self { shape, transposed: false, target: bench.target(&[("cuda", AtLeast(target))]) }
    }

    fn race<T: Format>(&self, bench: &Bench, name: &str, multiply: Multiply<T>) -> Result<Row> {
        let Self { shape: [m, k, n], transposed, target } = *self;
        let operations = 2.0 * (m * k * n) as f64;
        // A card slows under a long load, so each burst takes a few milliseconds.
        let times = bench.size((2e12 * T::EPSILON.sqrt() * 10.0 / operations).clamp(1.0, 50.0) as usize, 1);
        let (x, y) = (random::<T>(1, m * k), random::<T>(2, k * n));
        let (a, b) = (bench.input(&x)?, bench.input(&y)?);
        let mut c = bench.output::<T>(m * n)?;
        let [at_a, at_b, at_c] = [a.address(), b.address(), c.address()];
        let by_cublas = |cuda: &Cuda, times: usize, rounds_once: bool| {
            let gemm = cublas(cuda)?;
            let [m, k, n] = self.shape.map(|len| len as i32);
            let [transposed, rounds_once] = [transposed, rounds_once].map(i32::from);
            for _ in 0..times {
                // SAFETY: the matrices have those sizes, and outlive the wait.
                let status =
                    unsafe { gemm(at_a, at_b, at_c, m, k, n, T::CODE, transposed, rounds_once, cuda.stream.0) };
                ensure!(status == 0, "cuBLAS failed with status {status}");
            }
            cuda.stream.wait()
        };
        let baseline = bench.cuda.map(|cuda| Baseline::new("cuBLAS", move || by_cublas(cuda, times, false)));
        let left = a.falx.shaped([m, k])?;
        let right = if transposed { b.falx.shaped([n, k])?.transpose() } else { b.falx.shaped([k, n])? };
        let ours = bench.batch(times, || multiply(left, right, c.falx.shaped_mut([m, n])?));
        let race = bench.race(ours, baseline)?;

        let [down, across] = right.strides();
        let exact = |at: usize| -> f64 {
            (0..k).map(|i| x[at / n * k + i].into() * y[i * down + at % n * across].into()).sum()
        };
        let step = (m * n / 2000) | 1;
        let is_within = |slack: f64, at: usize, value: T| {
            if !at.is_multiple_of(step) {
                return value.into().is_finite();
            }
            let exact = exact(at);
            // With no slack, TF32 would miss this tolerance.
            near(value, exact, exact.abs() * T::EPSILON + 3e-4 * (k as f64 / 2048.0).max(1.0) + slack)
        };
        if let Some((cuda, raw)) = bench.cuda.zip(c.raw.as_ref()) {
            // cuBLAS is timed as it is by default, where it may round partial sums, which are within about this of zero.
            let partial_sum = (k as f64).sqrt() / 3.0;
            verify("the baseline", &raw.download()?, |at, value| is_within(partial_sum * T::EPSILON, at, value))?;
            raw.fill(0xff)?;
            by_cublas(cuda, 1, true)?;
        }
        c.verify(|at, value| is_within(0.0, at, value))?;
        Ok(race.rate(&format!("tiles/{name}-{m}x{k}x{n}"), "TFLOP/s", times as f64 * operations / 1e12, target))
    }
}

fn by_gemm<T: Format>(
    a: ShapedView<'_, T, 2>,
    b: ShapedView<'_, T, 2>,
    c: ShapedViewMut<'_, T, 2>,
) -> falx::Result<Event> {
    gemm(a, b, c)
}

fn large_products(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for &side in bench.size(&[4096, 8192][..], &[4096]) {
        let product = Product::new(bench, [side; 3], 0.9);
        rows.extend([product.race::<bf16>(bench, "bf16", by_gemm)?, product.race::<f16>(bench, "f16", by_gemm)?]);
    }
    rows.push(Product::new(bench, [4096; 3], 0.85).race::<f32>(bench, "f32", by_gemm)?);
    Ok(rows)
}

fn other_shapes(bench: &Bench) -> Result<Vec<Row>> {
    let products = [
        Product::new(bench, [1024, 768, 3072], 0.75),
        Product { transposed: true, ..Product::new(bench, [1, 768, 50257], 1.0) },
        Product::new(bench, [4097, 4099, 4101], 0.75),
    ];
    products.iter().map(|product| product.race::<bf16>(bench, "bf16", by_gemm)).collect()
}

#[kernel]
fn product(group: Group<2>, a: &Shaped<bf16, 2>, b: &Shaped<bf16, 2>, c: &mut Shaped<bf16, 2>) {
    let [down, across] = group.id();
    let mut sum = Tile::<f32, 128, 256>::splat(0.0);
    for k in (0..a.shape()[1]).step_by(64) {
        sum = sum.mma(a.load::<128, 64>([128 * down, k]), b.load::<64, 256>([k, 256 * across]));
    }
    c.store([128 * down, 256 * across], sum.map(bf16::from_f32));
}

fn plain_loop(bench: &Bench) -> Result<Vec<Row>> {
    race_plain_loop(bench, "plain-loop")
}

fn plain_loop_through_ptx(bench: &Bench) -> Result<Vec<Row>> {
    let (through_ptx, _) = super::ptx::devices(&bench.device)?;
    race_plain_loop(&bench.moved_to(&through_ptx)?, "plain-loop-ptx")
}

/// As with `FALX_CUDA_MATRICES=mma`, which would hold for the whole process.
fn plain_loop_without_teams(bench: &Bench) -> Result<Vec<Row>> {
    // SAFETY: only falx makes calls through the new device.
    let adapter = WithoutTeams(unsafe { bench.device.adapter() }.clone());
    let device = Device::from_adapter(bench.device.backend(), Box::new(adapter));
    race_plain_loop(&bench.moved_to(&device)?, "plain-loop-mma")
}

/// A device that offers only the matrix units of subgroups.
struct WithoutTeams(Arc<dyn Adapter>);

// SAFETY: it claims no more than the device that it wraps can do.
unsafe impl Adapter for WithoutTeams {
    fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    fn target(&self) -> ir::Target {
        let mut target = self.0.target();
        target.matrices = target.matrices.min(Some(ir::Matrices::Subgroups));
        target
    }

    fn open(&self) -> falx::Result<Arc<dyn Context>> {
        self.0.open()
    }
}

/// What a user would write.
fn race_plain_loop(bench: &Bench, name: &str) -> Result<Vec<Row>> {
    let has_teams = bench.device.target().matrices == Some(ir::Matrices::Teams);
    let target = bench.target(&[("cuda", AtLeast(if has_teams { 0.8 } else { 0.55 })), ("vulkan", AtLeast(0.4))]);
    let row = Product { target, ..Product::new(bench, [4096; 3], 0.0) }.race(bench, name, |a, b, c| {
        let [m, n] = c.shape();
        product(a, b, c).range([m.div_ceil(128), n.div_ceil(256)]).submit()
    });
    Ok(vec![row?])
}

fn causal_attention(bench: &Bench) -> Result<Vec<Row>> {
    const TIMES: usize = 10;
    let shapes = bench.size(&[[8, 12, 1024, 64], [4, 16, 4096, 128]][..], &[[1, 2, 40, 8]]);
    let race = |&shape: &[usize; 4]| {
        let [batch, heads, len, width] = shape;
        let [q, k, v] = [1, 2, 3].map(|seed| random::<bf16>(seed, shape.iter().product()));
        let [queries, keys, values] = [bench.queue.upload(&q)?, bench.queue.upload(&k)?, bench.queue.upload(&v)?];
        let mut out = bench.queue.filled(bf16::NAN, q.len())?;
        let [queries, keys, values] = [queries.shaped(shape)?, keys.shaped(shape)?, values.shaped(shape)?];
        let attend = bench.batch(TIMES, || attention(Mask::Causal, queries, keys, values, out.shaped_mut(shape)?));
        let race = bench.race(attend, None)?;

        let exact = |at: usize| {
            let row = at / width;
            let score =
                |key: usize| (0..width).map(|d| q[row * width + d].to_f64() * k[key * width + d].to_f64()).sum::<f64>();
            let weighted = (row / len * len..=row).map(|key| {
                let weight = (score(key) / (width as f64).sqrt()).exp();
                [weight * v[key * width + at % width].to_f64(), weight]
            });
            let [sum, total] = weighted.fold([0.0; 2], |[a, b], [x, y]| [a + x, b + y]);
            sum / total
        };
        let step = (q.len() / 200) | 1;
        let is_right = |at: usize, value: bf16| {
            if at.is_multiple_of(step) { near(value, exact(at), 2e-3) } else { value.is_finite() }
        };
        verify("falx", &out.to_vec()?, is_right)?;
        // Two products, of which a causal mask leaves half.
        let operations = 2.0 * (TIMES * batch * heads * len * len * width) as f64;
        Ok(race.rate(&format!("tiles/attention-{batch}x{heads}x{len}x{width}"), "TFLOP/s", operations / 1e12, None))
    };
    shapes.iter().map(race).collect()
}
