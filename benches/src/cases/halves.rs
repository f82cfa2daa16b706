//! Arithmetic on halves, against CUDA C++ that packs them, and against CUDA C++ that widens each as the host does.

use std::fmt::Debug;

use anyhow::Result;
use bytemuck::Pod;
use falx::prelude::*;
use falx::{bf16, f16};

use crate::cuda::Variant;
use crate::harness::Goal::AtLeast;
use crate::harness::{Bench, Case, Row, generate, unit};

pub const CASES: &[Case] = &[
    Case::new("halves/f16", &["cuda"], |bench| polynomials::<f16>(bench, "f16")),
    Case::new("halves/bf16", &["cuda"], |bench| polynomials::<bf16>(bench, "bf16")),
];

/// Launches in a run.
const TIMES: usize = 10;

/// The halves that a thread of a baseline takes.
const PIECE: usize = 8;

#[device]
fn horner<T: Float>(x: T) -> T {
    let step = |sum: T, power: u8| sum * x + T::from_f32(0.5 - 0.125 * power as f32);
    step(step(step(step(step(step(T::from_f32(0.75), 0), 1), 2), 3), 4), 5)
}

#[kernel]
fn polynomial<T: Float>(item: Item<1>, x: &[T], y: &mut [T]) {
    let [i] = item.id();
    y[i] = horner(x[i]);
}

fn polynomials<T: Float + Pod + Send + Sync + Debug>(bench: &Bench, format: &str) -> Result<Vec<Row>> {
    let len = bench.size(128 << 20, 32 << 10);
    let host = generate(len, |i| T::from_f32(unit(1, i)));
    let expected = generate(1 << 16, |bits| horner(bytemuck::cast::<u16, T>(bits as u16)));
    let x = bench.input(&host)?;
    let mut y = bench.output::<T>(len)?;
    let row = |(way, target)| {
        let variants = Variant::linear(&format!("{way}_{format}"), len / PIECE);
        // SAFETY: the kernel takes these arguments, and the grid covers the arrays exactly.
        let baseline = unsafe { bench.cuda_cpp(variants, &[x.address(), y.address()], &mut y, TIMES)? };
        let race = bench.race(bench.batch(TIMES, || polynomial(&x.falx, &mut y.falx).range(len).submit()), baseline)?;
        y.verify(|i, value| value == expected[usize::from(bytemuck::cast::<T, u16>(host[i]))])?;
        Ok(race.bandwidth(&format!("halves/{format}-vs-{way}"), TIMES * 2 * size_of_val(&*host), AtLeast(target)))
    };
    [("packed", 0.95), ("widened", 1.0)].into_iter().map(row).collect()
}
