//! Kernels in which a group or a subgroup works through a row together.

use anyhow::Result;
use falx::prelude::*;

use super::row;
use crate::cuda::Variant;
use crate::harness::Goal::AtMost;
use crate::harness::{Baseline, Bench, Row, generate, near, unit};

/// A row to each group.
#[kernel(fast_math)]
pub fn softmax(item: NdItem<1>, n: usize, x: &[f32], y: &mut [f32]) {
    let [row] = item.group_id();
    let [lane] = item.local_id();
    let [size] = item.local_range();
    let x = &x[row * n..][..n];
    let y = &mut y[row * n..][..n];
    let mine = || (lane..n).step_by(size);
    let max = item.reduce(mine().map(|i| x[i]).fold(f32::NEG_INFINITY, f32::max), f32::max);
    let sum = item.reduce(mine().map(|i| (x[i] - max).exp()).sum::<f32>(), |a, b| a + b);
    for i in mine() {
        y[i] = (x[i] - max).exp() / sum;
    }
}

/// A matrix, and the sum of the exponentials of each row.
pub struct Scores {
    pub n: usize,
    pub values: Vec<f32>,
    sums: Vec<f64>,
}

impl Scores {
    pub fn new(bench: &Bench) -> Self {
        let [rows, n] = bench.size([8192, 4096], [4, 300]);
        let values = generate(rows * n, |at| 8.0 * unit(1, at));
        let sums = generate(rows, |row| values[row * n..][..n].iter().map(|&x| f64::from(x).exp()).sum());
        Self { n, values, sums }
    }

    pub fn space(&self) -> NdRange<1> {
        NdRange::new([self.sums.len() * 256], [256])
    }

    pub fn is_right(&self, at: usize, value: f32) -> bool {
        near(f64::from(value) * self.sums[at / self.n] / f64::from(self.values[at]).exp(), 1.0, 1e-4)
    }
}

pub fn softmaxes(bench: &Bench) -> Result<Vec<Row>> {
    const TIMES: usize = 20;
    let host = Scores::new(bench);
    let x = bench.input(&host.values)?;
    let mut y = bench.output::<f32>(host.values.len())?;
    let variants =
        [128, 256, 512].map(|size| Variant::new(format!("softmax_{size}"), [host.sums.len() * size], [size]));
    // SAFETY: the kernels take these arguments, and have a block for each row.
    let baseline = unsafe { bench.cuda_cpp(variants, &[host.n as u64, x.address(), y.address()], &mut y, TIMES)? };
    let mut submit = || softmax(host.n, &x.falx, &mut y.falx).range(host.space()).submit();
    let race = bench.race(bench.batch(TIMES, &mut submit), baseline)?;

    let mut copy = bench.queue.zeros::<f32>(host.values.len())?;
    let copying = Baseline::new("a copy of as many bytes", bench.batch(TIMES, || copy.copy_from(&x.falx)));
    let against_copy = bench.race(bench.batch(TIMES, submit), Some(copying))?;
    y.verify(|at, value| host.is_right(at, value))?;
    let against_copy = against_copy.time("copy/softmax", TIMES, bench.target(&[("cuda", AtMost(1.4))]));
    Ok(vec![row(bench, race, "softmax", TIMES), against_copy])
}

/// Four rows to each group of 128 items, and one to a subgroup at a time.
#[kernel]
pub fn dot_rows(item: NdItem<1>, x: &[f32], w: &[f32], out: &mut [f32]) {
    let subgroup = item.subgroup();
    let [group] = item.group_id();
    let size = subgroup.size() as usize;
    for row in (group * 4 + subgroup.id() as usize..out.len().min(group * 4 + 4)).step_by(128 / size) {
        let w = &w[row * x.len()..][..x.len()];
        let own: f32 = (subgroup.lane() as usize..x.len()).step_by(size).map(|i| w[i] * x[i]).sum();
        let sum = subgroup.reduce(own, |a, b| a + b);
        if subgroup.lane() == 0 {
            out[row] = sum;
        }
    }
}

/// A matrix, and a vector to multiply it by.
pub struct Product {
    pub rows: usize,
    pub matrix: Vec<f32>,
    pub vector: Vec<f32>,
}

impl Product {
    pub fn new(bench: &Bench) -> Self {
        let [rows, n] = bench.size([8192, 4096], [8, 100]);
        Self { rows, matrix: generate(rows * n, |at| unit(2, at) - 0.5), vector: generate(n, |at| unit(1, at) - 0.5) }
    }

    pub fn space(&self) -> NdRange<1> {
        NdRange::new([self.rows / 4 * 128], [128])
    }

    pub fn is_right(&self, row: usize, value: f32) -> bool {
        let terms = self.matrix[row * self.vector.len()..].iter().zip(&self.vector);
        near(value, terms.map(|(&w, &x)| f64::from(w * x)).sum(), 1e-3)
    }
}

pub fn products(bench: &Bench) -> Result<Vec<Row>> {
    const TIMES: usize = 40;
    let host = Product::new(bench);
    let x = bench.input(&host.vector)?;
    let w = bench.input(&host.matrix)?;
    let mut out = bench.output::<f32>(host.rows)?;
    let arguments = [x.address(), w.address(), out.address(), host.vector.len() as u64, host.rows as u64];
    // SAFETY: the kernel takes these arguments, and tests its row.
    let baseline = unsafe { bench.cuda_cpp(Variant::linear("dot_rows", host.rows * 32), &arguments, &mut out, TIMES)? };
    let submit = || dot_rows(&x.falx, &w.falx, &mut out.falx).range(host.space()).submit();
    let race = bench.race(bench.batch(TIMES, submit), baseline)?;
    out.verify(|row, value| host.is_right(row, value))?;
    Ok(vec![row(bench, race, "matvec", TIMES)])
}
