//! Cross sections for Monte Carlo transport: a binary search and an interpolation for each nuclide of a material.

use anyhow::Result;
use falx::prelude::*;

use super::{SAMPLE, row};
use crate::cuda::Variant;
use crate::harness::{Bench, Row, bits, generate, near, unit};

const NUCLIDES: usize = 32;
const MATERIALS: usize = 12;

/// A transport code sorts its neutrons by material, so this many in a row share one.
const BATCH: usize = 256;

/// Each nuclide has `points` energies in rising order, and four cross sections at each.
#[device]
fn cross_sections(energy: f32, nuclides: &[u32], points: usize, energies: &[f32], table: &[[f32; 4]]) -> [f32; 4] {
    let mut total = [0.0f32; 4];
    for &nuclide in nuclides {
        let first = nuclide as usize * points;
        let grid = &energies[first..first + points];
        let mut low = 0;
        let mut high = grid.len() - 1;
        while low + 1 < high {
            let middle = (low + high) / 2;
            if grid[middle] <= energy {
                low = middle;
            } else {
                high = middle;
            }
        }
        let fraction = (energy - grid[low]) / (grid[low + 1] - grid[low]);
        let below = table[first + low];
        let above = table[first + low + 1];
        for channel in 0..4 {
            total[channel] += below[channel] + fraction * (above[channel] - below[channel]);
        }
    }
    total
}

/// A material is the nuclides from one of `starts` to the next.
#[kernel(fma)]
pub fn look_up(
    item: Item<1>,
    neutrons: &[f32],
    starts: &[u32],
    nuclides: &[u32],
    energies: &[f32],
    table: &[[f32; 4]],
    out: &mut [[f32; 4]],
) {
    let [i] = item.id();
    let material = i / BATCH % MATERIALS;
    let nuclides = &nuclides[starts[material] as usize..starts[material + 1] as usize];
    out[i] = cross_sections(neutrons[i], nuclides, energies.len() / NUCLIDES, energies, table);
}

/// Tables for some materials, and the energies of some neutrons.
pub struct Reactor {
    pub neutrons: Vec<f32>,
    pub starts: Vec<u32>,
    pub nuclides: Vec<u32>,
    pub energies: Vec<f32>,
    pub table: Vec<[f32; 4]>,
}

impl Reactor {
    pub fn new(bench: &Bench) -> Self {
        let [len, points] = bench.size([1 << 20, 11_303], [3000, 50]);
        let ends = (0..MATERIALS).scan(0, |end, material| {
            *end += 4 + bits(1, material) as u32 % 12;
            Some(*end)
        });
        let starts: Vec<u32> = [0].into_iter().chain(ends).collect();
        Self {
            neutrons: generate(len, |i| 0.05 + 0.9 * unit(2, i)),
            nuclides: generate(starts[MATERIALS] as usize, |at| bits(3, at) as u32 % NUCLIDES as u32),
            starts,
            energies: generate(NUCLIDES * points, |at| ((at % points) as f32 + 0.5 * unit(4, at)) / points as f32),
            table: generate(NUCLIDES * points, |at| [5, 6, 7, 8].map(|seed| unit(seed, at))),
        }
    }

    pub fn is_right(&self, i: usize, sections: [f32; 4]) -> bool {
        if !i.is_multiple_of(SAMPLE) {
            return sections.iter().all(|section| section.is_finite());
        }
        let material = i / BATCH % MATERIALS;
        let nuclides = &self.nuclides[self.starts[material] as usize..self.starts[material + 1] as usize];
        let exact =
            cross_sections(self.neutrons[i], nuclides, self.table.len() / NUCLIDES, &self.energies, &self.table);
        sections.into_iter().zip(exact).all(|(section, exact)| near(section, exact.into(), 1e-4))
    }
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    const TIMES: usize = 5;
    let host = Reactor::new(bench);
    let len = host.neutrons.len();
    let neutrons = bench.input(&host.neutrons)?;
    let starts = bench.input(&host.starts)?;
    let nuclides = bench.input(&host.nuclides)?;
    let energies = bench.input(&host.energies)?;
    let table = bench.input(&host.table)?;
    let mut out = bench.output::<[f32; 4]>(len)?;
    let inputs = [neutrons.address(), starts.address(), nuclides.address(), energies.address(), table.address()];
    let arguments = [&inputs[..], &[out.address(), (host.table.len() / NUCLIDES) as u64, len as u64]].concat();
    // SAFETY: the kernel takes these arguments and tests its id, and the tables are well formed.
    let baseline = unsafe { bench.cuda_cpp(Variant::linear("look_up", len), &arguments, &mut out, TIMES)? };
    let submit = || {
        let launch = look_up(&neutrons.falx, &starts.falx, &nuclides.falx, &energies.falx, &table.falx, &mut out.falx);
        launch.range(len).submit()
    };
    let race = bench.race(bench.batch(TIMES, submit), baseline)?;
    out.verify(|i, sections| host.is_right(i, sections))?;
    Ok(vec![row(bench, race, "lookup", TIMES)])
}
