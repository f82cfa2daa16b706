//! Lennard-Jones forces, from a list of each atom's neighbours.

use anyhow::Result;
use falx::prelude::*;

use super::{SAMPLE, row};
use crate::cuda::Variant;
use crate::harness::{Bench, Row, bits, generate, near, unit};

const CUTOFF: f32 = 2.5;

/// The most neighbours of an atom: those up to two sites away in a cubic lattice, within a sphere.
const MOST: usize = 80;

/// Column `i` of the list has the first `counts[i]` neighbours of atom `i`.
#[device]
fn force_on(i: usize, atoms: &[[f32; 4]], counts: &[u32], list: &[u32]) -> [f32; 3] {
    let here = atoms[i];
    let mut force = [0.0f32; 3];
    for k in 0..counts[i] as usize {
        let other = atoms[list[k * atoms.len() + i] as usize];
        let apart = [here[0] - other[0], here[1] - other[1], here[2] - other[2]];
        let squared = apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2];
        if squared < CUTOFF * CUTOFF {
            let inverse = 1.0 / squared;
            let sixth = inverse * inverse * inverse;
            let scale = 48.0 * other[3] * sixth * (sixth - 0.5) * inverse;
            for axis in 0..3 {
                force[axis] += scale * apart[axis];
            }
        }
    }
    force
}

/// An atom is x, y, z and the strength of its pull.
#[kernel(fma)]
pub fn pair_forces(item: Item<1>, atoms: &[[f32; 4]], counts: &[u32], list: &[u32], forces: &mut [[f32; 3]]) {
    let [i] = item.id();
    forces[i] = force_on(i, atoms, counts, list);
}

/// A cubic crystal whose atoms are a little out of place.
pub struct Crystal {
    pub atoms: Vec<[f32; 4]>,
    pub counts: Vec<u32>,
    pub list: Vec<u32>,
}

impl Crystal {
    pub fn new(bench: &Bench) -> Self {
        let side: usize = bench.size(96, 6);
        let len = side.pow(3);
        let site = |i: usize, side: usize| [i % side, i / side % side, i / side / side];
        let atoms = generate(len, |i| {
            let [x, y, z] = site(i, side);
            let near = |seed, site| 1.1 * site as f32 + 0.1 * unit(seed, i);
            [near(1, x), near(2, y), near(3, z), 0.5 + unit(4, i)]
        });
        let is_near = |step: &[usize; 3]| (1..=6).contains(&step.iter().map(|at| at.abs_diff(2).pow(2)).sum::<usize>());
        let steps: Vec<_> = (0..125).map(|at| site(at, 5)).filter(is_near).collect();
        let list = generate(MOST * len, |at| {
            let [x, y, z] = site(at % len, side);
            let [dx, dy, dz] = steps[at / len];
            let wrapped = |site: usize, step: usize| (site + step + side - 2) % side;
            ((wrapped(z, dz) * side + wrapped(y, dy)) * side + wrapped(x, dx)) as u32
        });
        Self { atoms, counts: generate(len, |i| MOST as u32 - bits(5, i) as u32 % 16), list }
    }

    pub fn is_right(&self, i: usize, force: [f32; 3]) -> bool {
        if !i.is_multiple_of(SAMPLE) {
            return force.iter().all(|part| part.is_finite());
        }
        // An atom at the very cutoff may count on one side and not on the other.
        let exact = force_on(i, &self.atoms, &self.counts, &self.list);
        force.into_iter().zip(exact).all(|(part, exact)| near(part, exact.into(), 0.07))
    }
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    const TIMES: usize = 10;
    let host = Crystal::new(bench);
    let len = host.atoms.len();
    let atoms = bench.input(&host.atoms)?;
    let counts = bench.input(&host.counts)?;
    let list = bench.input(&host.list)?;
    let mut forces = bench.output::<[f32; 3]>(len)?;
    let arguments = [atoms.address(), counts.address(), list.address(), forces.address(), len as u64];
    // SAFETY: the kernel takes these arguments and tests its id, and the list names only atoms that exist.
    let baseline = unsafe { bench.cuda_cpp(Variant::linear("pair_forces", len), &arguments, &mut forces, TIMES)? };
    let submit = || pair_forces(&atoms.falx, &counts.falx, &list.falx, &mut forces.falx).range(len).submit();
    let race = bench.race(bench.batch(TIMES, submit), baseline)?;
    forces.verify(|i, force| host.is_right(i, force))?;
    Ok(vec![row(bench, race, "neighbours", TIMES)])
}
