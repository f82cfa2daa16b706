//! The kernels of the `stream`, `kernels`, `specialized` and `language` families.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use falx::prelude::*;

use super::{SAMPLE, Workload};
use crate::cases::kernels::{self, Mode, Sparse, TILE};
use crate::cases::language;
use crate::cases::stream::{self, DOT_GROUP};
use crate::harness::{Bench, Row, bits, generate, near, unit, verify};

/// Each way to launch, and the end of its rows' names.
const MODES: [(Mode, &str); 2] = [(Mode::Plain, ""), (Mode::Specialized, "-fixed")];

/// Two inputs and an output.
type Three<T> = (Buffer<T>, Buffer<T>, Buffer<T>);

fn three<T: Pod>(queue: &Queue, [a, b]: &[Vec<T>; 2], outputs: usize) -> falx::Result<Three<T>> {
    Ok((queue.upload(a)?, queue.upload(b)?, queue.zeros(outputs)?))
}

/// Two arrays that are far beyond any cache.
fn arrays<T: Send>(bench: &Bench, element: fn(u64, usize) -> T) -> [Vec<T>; 2] {
    [1, 2].map(|seed| generate(bench.size(128 << 20, 16 << 10) / size_of::<T>(), |i| element(seed, i)))
}

fn element_wise<T: Pod + Sync + Debug + PartialEq>(
    bench: &Bench,
    name: &str,
    inputs: &[Vec<T>; 2],
    submit: fn(&mut Three<T>, usize) -> falx::Result<Event>,
    host: fn(T, T) -> T,
) -> Result<Vec<Row>> {
    let [x, y] = inputs;
    let workload = Workload {
        name,
        times: 20,
        set_up: &|queue| three(queue, inputs, x.len()),
        submit: &|buffers| submit(buffers, x.len()),
        verify: &|whose, (_, _, c)| verify(whose, &c.to_vec()?, |i, value| value == host(x[i], y[i])),
    };
    workload.compare(bench)
}

pub fn streams(bench: &Bench) -> Result<Vec<Row>> {
    use stream::{add, copy, mul, triad};
    let doubles = &arrays(bench, |seed, i| f64::from(unit(seed, i)));
    let singles = &arrays(bench, unit);
    let halves = &arrays(bench, |seed, i| bits(seed, i) as u16 / 4);
    let bytes = &arrays(bench, |seed, i| bits(seed, i) as u8 / 4);
    let rows = [
        element_wise(bench, "copy", doubles, |(a, _, c), n| copy(&*a, c).range(n).submit(), |a, _| a)?,
        element_wise(bench, "mul", doubles, |(a, _, c), n| mul(0.4, &*a, c).range(n).submit(), |a, _| 0.4 * a)?,
        element_wise(bench, "add", doubles, |(a, b, c), n| add(&*a, &*b, c).range(n).submit(), |a, b| a + b)?,
        element_wise(
            bench,
            "triad-f64",
            doubles,
            |(a, b, c), n| triad(0.4, &*a, &*b, c).range(n).submit(),
            |a, b| a + 0.4 * b,
        )?,
        element_wise(
            bench,
            "triad-f32",
            singles,
            |(a, b, c), n| triad(0.4, &*a, &*b, c).range(n).submit(),
            |a, b| a + 0.4 * b,
        )?,
        element_wise(
            bench,
            "triad-u16",
            halves,
            |(a, b, c), n| triad(3, &*a, &*b, c).range(n).submit(),
            |a, b| a + 3 * b,
        )?,
        element_wise(
            bench,
            "triad-u8",
            bytes,
            |(a, b, c), n| triad(3, &*a, &*b, c).range(n).submit(),
            |a, b| a + 3 * b,
        )?,
        dot_product(bench, doubles)?,
    ];
    Ok(rows.concat())
}

fn dot_product(bench: &Bench, inputs: &[Vec<f64>; 2]) -> Result<Vec<Row>> {
    let groups = 8 * bench.cuda.map_or(1, |cuda| cuda.multiprocessors);
    let expected: f64 = inputs[0].iter().zip(&inputs[1]).map(|(x, y)| x * y).sum();
    let space = NdRange::new([groups * DOT_GROUP], [DOT_GROUP]);
    let workload = Workload {
        name: "dot",
        times: 20,
        set_up: &|queue| three(queue, inputs, groups),
        submit: &|(a, b, sums)| stream::dot(&*a, &*b, sums).range(space).submit(),
        verify: &|whose, (_, _, sums)| {
            let sum: f64 = sums.to_vec()?.iter().sum();
            ensure!(near(sum, expected, expected * 1e-9), "{whose} gives {sum}, not {expected}");
            Ok(())
        },
    };
    workload.compare(bench)
}

/// The product of two square matrices of side `n`, as `submit` computes it.
pub fn matrix_product(
    bench: &Bench,
    name: &str,
    n: usize,
    submit: &dyn Fn(&mut Three<f32>) -> falx::Result<Event>,
) -> Result<Vec<Row>> {
    let inputs = &[1, 2].map(|seed| generate(n * n, |i| unit(seed, i) - 0.5));
    let [x, y] = inputs;
    let product = |at: usize| (0..n).map(|k| f64::from(x[at / n * n + k]) * f64::from(y[k * n + at % n])).sum();
    let right = |at: usize, value: f32| {
        if at.is_multiple_of(SAMPLE) { near(value, product(at), 1e-3) } else { value.is_finite() }
    };
    let workload = Workload {
        name,
        times: 1,
        set_up: &|queue| Ok((queue.upload(x)?, queue.upload(y)?, queue.filled(f32::NAN, n * n)?)),
        submit,
        verify: &|whose, (_, _, c)| verify(whose, &c.to_vec()?, right),
    };
    workload.compare(bench)
}

pub fn matrix_products(bench: &Bench) -> Result<Vec<Row>> {
    let n = bench.size(2048, 64);
    let mut rows = Vec::new();
    for (mode, suffix) in MODES {
        rows.extend(matrix_product(bench, &format!("naive{suffix}"), n, &|(a, b, c)| {
            mode.submit(kernels::naive(&*a, &*b, c).range(Range::new([n, n])))
        })?);
        rows.extend(matrix_product(bench, &format!("tiled{suffix}"), n, &|(a, b, c)| {
            mode.submit(kernels::tiled::<TILE>(&*a, &*b, c).range(NdRange::new([n, n], [TILE, TILE])))
        })?);
    }
    Ok(rows)
}

pub fn seven_points(bench: &Bench) -> Result<Vec<Row>> {
    let n: usize = bench.size(320, 16);
    let field = generate(n * n * n, |i| unit(1, i));
    let right = |i, value: f32| near(value, kernels::diffuse(&field, n, i / n / n, i / n % n, i % n).into(), 1e-6);
    let mut rows = Vec::new();
    for (mode, suffix) in MODES {
        let workload = Workload {
            name: &format!("stencil{suffix}"),
            times: 10,
            set_up: &|queue| Ok((queue.upload(&field)?, queue.zeros::<f32>(field.len())?)),
            submit: &|(from, to)| mode.submit(kernels::stencil(&*from, to).range(Range::new([n; 3]))),
            verify: &|whose, (_, to)| verify(whose, &to.to_vec()?, right),
        };
        rows.extend(workload.compare(bench)?);
    }
    Ok(rows)
}

pub fn all_pairs(bench: &Bench) -> Result<Vec<Row>> {
    type Buffers = (Buffer<[f32; 4]>, Buffer<[f32; 3]>);
    let host = kernels::bodies(bench);
    let len = host.len();
    let compare = |name: &str, submit: &dyn Fn(&mut Buffers) -> falx::Result<Event>| {
        let workload = Workload {
            name,
            times: 1,
            set_up: &|queue| Ok((queue.upload(&host)?, queue.upload(&vec![[f32::NAN; 3]; len])?)),
            submit,
            verify: &|whose, (_, pulls)| {
                verify(whose, &pulls.to_vec()?, |i, pull| kernels::pull_is_right(&host, i, pull))
            },
        };
        workload.compare(bench)
    };
    let mut rows =
        compare("nbody-folded", &|(bodies, pulls)| language::nbody_folded(&*bodies, pulls).range(len).submit())?;
    for (mode, suffix) in MODES {
        let name = format!("nbody{suffix}");
        rows.extend(compare(&name, &|(bodies, pulls)| mode.submit(kernels::nbody(&*bodies, pulls).range(len)))?);
    }
    Ok(rows)
}

pub fn sparse_products(bench: &Bench) -> Result<Vec<Row>> {
    type Buffers = ([Buffer<u32>; 2], Three<f32>);
    let host = Sparse::new(bench);
    let len = host.x.len();
    let compare = |name: &str, submit: &dyn Fn(&mut Buffers) -> falx::Result<Event>| {
        let workload = Workload {
            name,
            times: 10,
            set_up: &|queue| {
                let numbers = (queue.upload(&host.values)?, queue.upload(&host.x)?, queue.zeros(len)?);
                Ok(([queue.upload(&host.starts)?, queue.upload(&host.columns)?], numbers))
            },
            submit,
            verify: &|whose, (_, (_, _, y))| verify(whose, &y.to_vec()?, |row, value| host.is_right(row, value)),
        };
        workload.compare(bench)
    };
    let mut rows = compare("csr-zipped", &|([starts, columns], (values, x, y))| {
        language::csr_zipped(&*starts, &*columns, &*values, &*x, y).range(len).submit()
    })?;
    for (mode, suffix) in MODES {
        rows.extend(compare(&format!("csr{suffix}"), &|([starts, columns], (values, x, y))| {
            mode.submit(kernels::csr(&*starts, &*columns, &*values, &*x, y).range(len))
        })?);
    }
    Ok(rows)
}
