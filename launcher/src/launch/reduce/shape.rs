//! How many launches a reduction takes, and how the items of each are shared among threads.
//!
//! It depends on the range and the device alone, which is why a sum of floats has the same bits on every run.

use falx_lang::__lang::{ITEMS_PER_TURN, LANES, Sharing};
use smallvec::SmallVec;

use crate::launch::Geometry;
use crate::{Device, DeviceInfo};

const TURN: u64 = ITEMS_PER_TURN as u64;

/// Enough groups for each compute unit that none idles for long while the last ones end.
const GROUPS_PER_UNIT: u64 = 32;

/// The most items that one thread combines, one after another. This bounds the rounding error of a long sum.
const LONGEST_RUN: u64 = 1 << 14;

/// In a shorter row, too many lanes would idle.
const SHORTEST_ROW: u64 = 4 * LANES as u64;

/// What a reduction needs to know of a device.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    threads_per_group: u64,
    compute_units: u64,
    /// From [`Tuning::gangs`](crate::ir::Tuning::gangs).
    gangs: bool,
}

/// One launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shape {
    pub groups: u64,
    /// In each group.
    pub threads: u64,
    pub sharing: Sharing,
    /// Over a `Range`: its size on axes x, y and z, and how many of its items each thread runs.
    pub items: Option<([u64; 3], u64)>,
}

impl Shape {
    /// The threads of a step over a `Range`.
    pub fn geometry(self) -> Geometry {
        let Self { groups, threads, .. } = self;
        Geometry { dimensions: 1, range: [groups * threads, 1, 1], group: Some([threads, 1, 1]), of_groups: false }
    }
}

impl Machine {
    pub fn of(device: &Device) -> Self {
        let DeviceInfo { limits, compute_units, .. } = device.info();
        let tuning = &device.target().tuning;
        let threads = tuning.reducing_group.min(limits.group_items).min(limits.group_size[0]);
        Self { threads_per_group: 1 << threads.ilog2(), compute_units: (*compute_units).into(), gangs: tuning.gangs }
    }

    /// The steps for a range that has been checked. Each has an item for each group of the one before, and the last is
    /// one group. `suits_lanes` says whether the operator allows [`Sharing::Rows`].
    pub fn steps(self, geometry: &Geometry, suits_lanes: bool) -> SmallVec<[Shape; 2]> {
        let first = match geometry.group {
            Some(group) => {
                let groups = (0..3).map(|axis| geometry.range[axis] / group[axis]).product();
                Shape { groups, threads: group.iter().product(), sharing: Sharing::Groups, items: None }
            }
            None if self.gangs
                && suits_lanes
                && let Some(shape) = self.in_rows(geometry.range) =>
            {
                shape
            }
            None => self.spread(geometry.range),
        };
        std::iter::successors(Some(first), |step| (step.groups != 1).then(|| self.gather(step.groups))).collect()
    }

    /// An item may be any amount of work, so no thread gets several until the device is full.
    fn spread(self, range: [u64; 3]) -> Shape {
        let threads = self.threads_per_group * self.compute_units.max(1) * GROUPS_PER_UNIT;
        let run = range.iter().product::<u64>().div_ceil(threads);
        self.in_runs(range, if run <= 1 { 1 } else { run.next_multiple_of(TURN).min(LONGEST_RUN) })
    }

    /// Each group is one core's work, so it is worth having lanes only if there are still enough groups.
    fn in_rows(self, range: [u64; 3]) -> Option<Shape> {
        let threads = LANES as u64;
        let items = range.iter().product::<u64>();
        // Each thread's pass over its group's share should find that in the cache.
        let run = (items / (threads * self.compute_units.max(1) * GROUPS_PER_UNIT)).min(LONGEST_RUN / threads);
        let groups = (run > 0 && range[0] >= SHORTEST_ROW).then(|| items.div_ceil(threads * run))?;
        Some(Shape { groups, threads, sharing: Sharing::Rows, items: Some((range, run)) })
    }

    /// Combining totals is so little work that one group had better do it than one more launch.
    fn gather(self, totals: u64) -> Shape {
        if totals > LONGEST_RUN {
            return self.spread([totals, 1, 1]);
        }
        self.in_runs([totals, 1, 1], totals.div_ceil(self.threads_per_group).max(1).next_multiple_of(TURN))
    }

    /// There is always a group, so that an empty range gets its result.
    fn in_runs(self, range: [u64; 3], run: u64) -> Shape {
        let groups = range.iter().product::<u64>().div_ceil(self.threads_per_group * run).max(1);
        Shape { groups, threads: self.threads_per_group, sharing: Sharing::Runs, items: Some((range, run)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE_GPU: Machine = Machine { threads_per_group: 256, compute_units: 132, gangs: false };
    const CPU: Machine = Machine { threads_per_group: 1, compute_units: 8, gangs: true };

    /// The groups and the run of each step.
    fn steps(machine: Machine, items: u64) -> Vec<(u64, u64)> {
        let steps =
            machine.steps(&Geometry { dimensions: 1, range: [items, 1, 1], group: None, of_groups: false }, false);
        steps.iter().map(|step| (step.groups, step.items.unwrap().1)).collect()
    }

    #[test]
    fn a_range_that_fits_one_group_takes_one_launch() {
        assert_eq!([0, 256].map(|items| steps(LARGE_GPU, items)), [[(1, 1)], [(1, 1)]]);
    }

    #[test]
    fn a_small_range_fills_the_device_and_a_large_one_lengthens_its_runs() {
        assert_eq!(steps(LARGE_GPU, 1 << 16), [(256, 1), (1, 8)]);
        assert_eq!(steps(LARGE_GPU, 1 << 28), [(4096, 256), (1, 16)]);
    }

    #[test]
    fn only_a_large_range_of_long_rows_is_reduced_in_lanes() {
        let first = |machine: Machine, range| {
            let step = machine.steps(&Geometry { dimensions: 2, range, group: None, of_groups: false }, true)[0];
            (step.sharing, step.groups)
        };
        assert_eq!(first(CPU, [1024, 1024, 1]), (Sharing::Rows, 256));
        assert_eq!(first(CPU, [1024, 2, 1]), (Sharing::Runs, 256));
        assert_eq!(first(CPU, [4, 1 << 18, 1]), (Sharing::Runs, 256));
        assert_eq!(first(LARGE_GPU, [1024, 1024, 1]), (Sharing::Runs, 4096));
    }

    #[test]
    fn a_core_gets_long_runs_but_not_endless_ones() {
        assert_eq!(steps(CPU, 1 << 20), [(256, 4096), (1, 256)]);
        assert_eq!(steps(CPU, 1 << 32), [(1 << 18, 1 << 14), (256, 1024), (1, 256)]);
    }
}
