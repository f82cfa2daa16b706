//! A finite-volume solver in `f64`, which finds the size of its next step on the host.

use anyhow::Result;
use falx::prelude::*;
use falx_algorithms::{Max, function, map_reduce};
use rayon::prelude::*;

use super::{SAMPLE, Step, row};
use crate::cuda::Variant;
use crate::harness::{Bench, Row, generate, near, unit};

const GAMMA: f64 = 1.4;

/// Density, the two momenta, and energy.
pub type State = [f64; 4];

#[device]
fn pressure(s: State) -> f64 {
    (GAMMA - 1.0) * (s[3] - 0.5 * (s[1] * s[1] + s[2] * s[2]) / s[0])
}

#[device]
fn wave_speed(s: State) -> f64 {
    s[1].abs().max(s[2].abs()) / s[0] + (GAMMA * pressure(s) / s[0]).sqrt()
}

#[device]
fn flux(s: State, axis: usize) -> (State, f64) {
    let p = pressure(s);
    let v = s[1 + axis] / s[0];
    let mut f = s.map(|c| c * v);
    f[1 + axis] += p;
    f[3] += p * v;
    (f, v.abs() + (GAMMA * p / s[0]).sqrt())
}

#[device]
fn rusanov(l: State, r: State, axis: usize) -> State {
    let (fl, sl) = flux(l, axis);
    let (fr, sr) = flux(r, axis);
    let s = sl.max(sr);
    std::array::from_fn(|k| 0.5 * (fl[k] + fr[k] - s * (r[k] - l[k])))
}

#[device]
fn euler_cell(u: &[State], n: usize, j: usize, i: usize, ratio: f64) -> State {
    let at = |j: usize, i: usize| u[j * n + i];
    let c = at(j, i);
    let w = rusanov(at(j, i.saturating_sub(1)), c, 0);
    let e = rusanov(c, at(j, (i + 1).min(n - 1)), 0);
    let s = rusanov(at(j.saturating_sub(1), i), c, 1);
    let t = rusanov(c, at((j + 1).min(n - 1), i), 1);
    std::array::from_fn(|k| c[k] - ratio * (e[k] - w[k] + t[k] - s[k]))
}

/// A step of Euler's equations in two dimensions.
#[kernel]
pub fn euler_step(item: Item<2>, ratio: f64, u: &[State], next: &mut [State]) {
    let [j, i] = item.id();
    let [_, n] = item.range();
    next[j * n + i] = euler_cell(u, n, j, i, ratio);
}

/// The step in time, over that in space.
pub const RATIO: f64 = 0.1;

/// A square of gas with small ripples.
pub struct Gas {
    pub n: usize,
    pub states: Vec<State>,
}

impl Gas {
    pub fn new(n: usize) -> Self {
        let ripple = |seed, at| 0.1 * f64::from(unit(seed, at));
        let states = generate(n * n, |at| [1.0 + ripple(1, at), ripple(2, at), ripple(3, at), 2.5 + ripple(4, at)]);
        Self { n, states }
    }

    pub fn is_right(&self, at: usize, state: State) -> bool {
        if !at.is_multiple_of(SAMPLE) {
            return state[0] > 0.0;
        }
        let exact = euler_cell(&self.states, self.n, at / self.n, at % self.n, RATIO);
        state.into_iter().zip(exact).all(|(value, exact)| near(value, exact, 1e-12))
    }
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let sizes = bench.size([(4096, 3), (256, 100)], [(24, 1), (8, 1)]);
    sizes.into_iter().map(|(n, times)| steps(bench, n, times)).collect()
}

fn steps(bench: &Bench, n: usize, times: usize) -> Result<Row> {
    let host = Gas::new(n);
    let u = bench.input(&host.states)?;
    let mut next = bench.output::<State>(n * n)?;
    let mut top = bench.output::<f64>(1)?;
    let step = Step {
        variants: [[16, 8], [32, 4], [32, 8], [64, 4], [128, 1]]
            .map(|block| Variant::new("euler_step", [n, n], block))
            .into(),
        arguments: &[RATIO.to_bits(), u.address(), next.address(), n as u64],
        maximum: "fastest_wave",
        addresses: [next.address(), top.address()],
        len: n * n,
    };
    // SAFETY: the kernel takes these arguments, and tests its ids.
    let baseline = unsafe { step.baseline::<f64>(bench, times)? };
    let step = || {
        euler_step(RATIO, &u.falx, &mut next.falx).range(Range::new([n, n])).submit()?;
        map_reduce(function!(wave_speed(State) -> f64), Max, &next.falx, &mut top.falx)?;
        top.falx.to_vec()
    };
    let race = bench.race(bench.batch(times, step), baseline)?;
    next.verify(|at, state| host.is_right(at, state))?;
    let fastest = next.falx.to_vec()?.into_par_iter().map(wave_speed).reduce(|| 0.0, f64::max);
    top.verify(|_, speed| near(speed, fastest, 1e-12))?;
    Ok(row(bench, race, &format!("euler-{n}"), times))
}
