//! The CPU back end against the same Rust, compiled by rustc and run by rayon.

use anyhow::Result;
use falx::prelude::*;
use rayon::prelude::*;

use super::kernels::diffuse;
use super::stream::triad;
use crate::harness::Goal::AtMost;
use crate::harness::{Baseline, Bench, Case, Row, generate, unit, verify};

pub const CASES: &[Case] =
    &[Case::only("rayon/triad", &["cpu"], streaming), Case::only("rayon/stencil", &["cpu"], seven_points)];

/// Races a launch against a host function, each of which fills `len` elements. Their results must be equal.
fn against_rayon<T: bytemuck::Pod + Send + Sync + PartialEq + std::fmt::Debug>(
    bench: &Bench,
    (name, len): (&str, usize),
    submit: impl Fn(&mut Buffer<T>) -> falx::Result<Event>,
    host: impl Fn(&mut [T]),
) -> Result<Vec<Row>> {
    let mut ours = bench.output::<T>(len)?.falx;
    let mut theirs = vec![T::zeroed(); len];
    let baseline = Baseline::new(format!("rayon on {} threads", rayon::current_num_threads()), || {
        host(&mut theirs);
        Ok(())
    });
    let race = bench.race(bench.batch(1, || submit(&mut ours)), Some(baseline))?;
    verify("falx", &ours.to_vec()?, |i, value| value == theirs[i])?;
    Ok(vec![race.time(name, 1, AtMost(1.5))])
}

fn streaming(bench: &Bench) -> Result<Vec<Row>> {
    let len = bench.size(1 << 25, 1 << 12);
    let [x, y] = [1, 2].map(|seed| generate(len, |i| f64::from(unit(seed, i))));
    let a = bench.queue.upload(&x)?;
    let b = bench.queue.upload(&y)?;
    let host = |out: &mut [f64]| (out, &x, &y).into_par_iter().for_each(|(c, a, b)| *c = a + 0.4 * b);
    against_rayon(bench, ("rayon/triad", len), |c| triad(0.4, &a, &b, c).range(len).submit(), host)
}

/// rustc fuses nothing, so nor may this, if the two are to do the same work.
#[kernel]
fn stencil(item: Item<3>, from: &[f32], to: &mut [f32]) {
    let [z, y, x] = item.id();
    let [_, _, n] = item.range();
    to[(z * n + y) * n + x] = diffuse(from, n, z, y, x);
}

fn seven_points(bench: &Bench) -> Result<Vec<Row>> {
    // The host's compiler knows the size no better than the kernel's does.
    let n = std::hint::black_box(bench.size(384, 16));
    let field = generate(n * n * n, |i| unit(1, i));
    let from = bench.queue.upload(&field)?;
    let host = |to: &mut [f32]| {
        to.par_chunks_mut(n).enumerate().for_each(|(row, to)| {
            let z = row / n;
            let y = row % n;
            to.iter_mut().enumerate().for_each(|(x, to)| *to = diffuse(&field, n, z, y, x));
        });
    };
    against_rayon(
        bench,
        ("rayon/stencil", field.len()),
        |to| stencil(&from, to).range(Range::new([n; 3])).submit(),
        host,
    )
}
