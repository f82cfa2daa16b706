//! The kernels of the solvers, and one that is mostly `exp` and `ln`.

use anyhow::Result;
use falx::prelude::*;

use super::{SAMPLE, Workload};
use crate::cases::solvers::euler::{Gas, RATIO, State, euler_step};
use crate::cases::solvers::fourier::{Signals, fft512};
use crate::cases::solvers::lattice::{GROUP, Lattice, OMEGA, lbm_step, lbm_tuned};
use crate::cases::solvers::lookup::{Reactor, look_up};
use crate::cases::solvers::neighbours::{Crystal, pair_forces};
use crate::cases::solvers::rows::{Product, Scores, dot_rows, softmax};
use crate::harness::{Bench, Row, generate, near, unit, verify};

pub fn lattice_boltzmann(bench: &Bench) -> Result<Vec<Row>> {
    let host = Lattice::new(bench.size([64, 128, 256], [2, 2, 128]));
    let shape = host.shape();
    let buffers = |queue: &Queue| {
        Ok::<_, falx::Error>((queue.upload(&host.populations)?, queue.zeros::<f32>(host.populations.len())?))
    };
    let right = |at, value| host.is_right(at, value);
    let plain = Workload {
        name: "lbm",
        times: 10,
        set_up: &|queue| Ok((buffers(queue)?, queue.zeros::<f32>(host.cells())?)),
        submit: &|((src, dst), speed)| {
            lbm_step(OMEGA, src.shaped(shape)?, dst.shaped_mut(shape)?, speed).range(Range::new(host.grid)).submit()
        },
        verify: &|whose, ((_, dst), _)| verify(whose, &dst.to_vec()?, right),
    };
    let tuned = Workload {
        name: "lbm-tuned",
        times: 10,
        set_up: &|queue| Ok((buffers(queue)?, queue.zeros::<u32>(1)?)),
        submit: &|((src, dst), top)| {
            let space = NdRange::new(host.grid, GROUP);
            lbm_tuned(OMEGA, src.shaped(shape)?, dst.shaped_mut(shape)?, top).range(space).submit()
        },
        verify: &|whose, ((_, dst), _)| verify(whose, &dst.to_vec()?, right),
    };
    Ok([plain.compare(bench)?, tuned.compare(bench)?].concat())
}

pub fn euler(bench: &Bench) -> Result<Vec<Row>> {
    let host = Gas::new(bench.size(2048, 24));
    let workload = Workload {
        name: "euler",
        times: 10,
        set_up: &|queue| Ok((queue.upload(&host.states)?, queue.zeros::<State>(host.states.len())?)),
        submit: &|(u, next)| euler_step(RATIO, &*u, next).range(Range::new([host.n; 2])).submit(),
        verify: &|whose, (_, next)| verify(whose, &next.to_vec()?, |at, state| host.is_right(at, state)),
    };
    workload.compare(bench)
}

pub fn fourier_transforms(bench: &Bench) -> Result<Vec<Row>> {
    let host = Signals::new(bench.size(1 << 15, 4));
    let workload = Workload {
        name: "fft",
        times: 5,
        set_up: &|queue| queue.upload(&host.0),
        submit: &|data| fft512(data).range(host.space()).submit(),
        verify: &|whose, data| verify(whose, &data.to_vec()?, |at, value| host.is_right(at, value)),
    };
    workload.compare(bench)
}

pub fn softmaxes(bench: &Bench) -> Result<Vec<Row>> {
    let host = Scores::new(bench);
    let workload = Workload {
        name: "softmax",
        times: 10,
        set_up: &|queue| Ok((queue.upload(&host.values)?, queue.zeros::<f32>(host.values.len())?)),
        submit: &|(x, y)| softmax(host.n, &*x, y).range(host.space()).submit(),
        verify: &|whose, (_, y)| verify(whose, &y.to_vec()?, |at, value| host.is_right(at, value)),
    };
    workload.compare(bench)
}

pub fn matrix_times_vector(bench: &Bench) -> Result<Vec<Row>> {
    let host = Product::new(bench);
    let workload = Workload {
        name: "matvec",
        times: 20,
        set_up: &|queue| Ok((queue.upload(&host.vector)?, queue.upload(&host.matrix)?, queue.zeros::<f32>(host.rows)?)),
        submit: &|(x, w, out)| dot_rows(&*x, &*w, out).range(host.space()).submit(),
        verify: &|whose, (_, _, out)| verify(whose, &out.to_vec()?, |row, value| host.is_right(row, value)),
    };
    workload.compare(bench)
}

pub fn neighbours(bench: &Bench) -> Result<Vec<Row>> {
    let host = Crystal::new(bench);
    let len = host.atoms.len();
    let workload = Workload {
        name: "neighbours",
        times: 10,
        set_up: &|queue| {
            let lists = [queue.upload(&host.counts)?, queue.upload(&host.list)?];
            Ok((queue.upload(&host.atoms)?, lists, queue.zeros::<[f32; 3]>(len)?))
        },
        submit: &|(atoms, [counts, list], forces)| pair_forces(&*atoms, &*counts, &*list, forces).range(len).submit(),
        verify: &|whose, (_, _, forces)| verify(whose, &forces.to_vec()?, |i, force| host.is_right(i, force)),
    };
    workload.compare(bench)
}

pub fn lookups(bench: &Bench) -> Result<Vec<Row>> {
    let host = Reactor::new(bench);
    let len = host.neutrons.len();
    let workload = Workload {
        name: "lookup",
        times: 5,
        set_up: &|queue| {
            let floats = [queue.upload(&host.neutrons)?, queue.upload(&host.energies)?];
            let indices = [queue.upload(&host.starts)?, queue.upload(&host.nuclides)?];
            Ok((floats, indices, queue.upload(&host.table)?, queue.zeros::<[f32; 4]>(len)?))
        },
        submit: &|([neutrons, energies], [starts, nuclides], table, out)| {
            look_up(&*neutrons, &*starts, &*nuclides, &*energies, &*table, out).range(len).submit()
        },
        verify: &|whose, (.., out)| verify(whose, &out.to_vec()?, |i, sections| host.is_right(i, sections)),
    };
    workload.compare(bench)
}

/// The sum of the logarithms of a population, over some years of Ricker's growth.
#[device]
fn grow(mut size: f32) -> f32 {
    let mut sum = 0.0;
    for _ in 0..24 {
        size *= (0.3 * (1.0 - size)).exp();
        sum += size.ln();
    }
    sum
}

#[kernel]
fn populations(item: Item<1>, sizes: &[f32], sums: &mut [f32]) {
    let [i] = item.id();
    sums[i] = grow(sizes[i]);
}

pub fn exponentials(bench: &Bench) -> Result<Vec<Row>> {
    let host = generate(bench.size(1 << 22, 1 << 10), |i| 0.01 + 2.0 * unit(1, i));
    let right = |i: usize, sum: f32| {
        if i.is_multiple_of(SAMPLE) { near(sum, grow(host[i]).into(), 1e-4) } else { sum.is_finite() }
    };
    let workload = Workload {
        name: "exp-ln",
        times: 10,
        set_up: &|queue| Ok((queue.upload(&host)?, queue.zeros::<f32>(host.len())?)),
        submit: &|(sizes, sums)| populations(&*sizes, sums).range(host.len()).submit(),
        verify: &|whose, (_, sums)| verify(whose, &sums.to_vec()?, right),
    };
    workload.compare(bench)
}
