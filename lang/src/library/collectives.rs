//! Operations of a whole work-group. Every device has them, and they keep the values in order.
//!
//! Where the items fill subgroups in order, each subgroup combines its own values by shuffles, and then each item
//! combines the subgroups' totals. That takes two barriers.
//!
//! Elsewhere a group passes through local memory a tile at a time, since its size is not known when a kernel is lowered.
//! One item combines each run of a tile, and then one item combines the runs. That takes three barriers for each tile.

#![allow(clippy::needless_range_loop, reason = "only a loop over a range is unrolled")]

use falx_ir::Builtin;
use falx_macros::device;

use super::item::NdItem;
use super::number::Number;
use crate::DeviceType;

const RUN: usize = 16;
const RUNS: usize = 16;
const TILE: usize = RUN * RUNS;

/// The cells of one call: runs, each with a spare cell, and a total.
type Cells<T> = ([[T; RUN + 1]; RUNS], T);

#[device]
fn ordered_lanes() -> u32 {
    scalar!(|b, _| b.builtin(Builtin::OrderedLanes))
}

#[device]
impl<const D: usize> NdItem<D> {
    /// Every item's `value`, combined in the order of [`linear_local_id`](Self::linear_local_id). `combine` must be
    /// associative. All items get the same result, and a group of one size always groups the values in the same way.
    ///
    /// Like each method that involves the whole group, it acts as a [`barrier`](Self::barrier). `T` is made of numbers,
    /// and the call takes local memory for 289 of it.
    ///
    /// ```
    /// # extern crate falx_lang as falx;
    /// # use falx::{NdItem, device};
    /// #[device]
    /// fn normalise(item: NdItem<1>, weight: f32) -> f32 {
    ///     weight / item.reduce(weight, |a, b| a + b)
    /// }
    /// ```
    pub fn reduce<T: Copy + DeviceType>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        self.combine_all(value, false, &combine).1
    }

    /// The values of the group's items up to this one, combined as by [`reduce`](Self::reduce).
    pub fn inclusive_scan<T: Copy + DeviceType>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let (before, _) = self.combine_all(value, true, &combine);
        if self.linear_local_id() == 0 { value } else { combine(before, value) }
    }

    /// The values of the group's items before this one, likewise. The first item gets `identity`.
    pub fn exclusive_scan<T: Copy + DeviceType>(self, value: T, identity: T, combine: impl Fn(T, T) -> T) -> T {
        let (before, _) = self.combine_all(value, true, &combine);
        if self.linear_local_id() == 0 { identity } else { before }
    }

    /// The sum of every item's `value`. That of `f16` or `bf16` is kept in `f32`, and rounded once.
    pub fn sum<T: Number + DeviceType>(self, value: T) -> T {
        if T::ACCUMULATES_IN_F32 {
            return T::round_from_accumulator(self.reduce(T::widen_to_accumulator(value), |a, b| a + b));
        }
        self.reduce(value, |a, b| as_caller!(a + b))
    }

    /// The [`sum`](Self::sum) of the values up to this item's.
    pub fn inclusive_sum<T: Number + DeviceType>(self, value: T) -> T {
        if T::ACCUMULATES_IN_F32 {
            return T::round_from_accumulator(self.inclusive_scan(T::widen_to_accumulator(value), |a, b| a + b));
        }
        self.inclusive_scan(value, |a, b| as_caller!(a + b))
    }

    /// The [`sum`](Self::sum) of the values before this item's.
    pub fn exclusive_sum<T: Number + DeviceType>(self, value: T) -> T {
        if T::ACCUMULATES_IN_F32 {
            return T::round_from_accumulator(self.exclusive_scan(T::widen_to_accumulator(value), 0.0, |a, b| a + b));
        }
        self.exclusive_scan(value, T::ZERO, |a, b| as_caller!(a + b))
    }

    /// The `value` of the item whose [`linear_local_id`](Self::linear_local_id) is `from`, on which all must agree.
    ///
    /// # Panics
    /// If the group has no such item.
    pub fn broadcast<T: Copy + DeviceType>(self, value: T, from: usize) -> T {
        assert!(from < self.group_len(), "there is no item {from} in a group of {}", self.group_len());
        let shared = self.trusted_local::<T>();
        if self.linear_local_id() == from {
            *shared = value;
        }
        self.barrier();
        let value = *shared;
        self.barrier();
        value
    }

    /// Whether any item of the group votes `true`.
    pub fn any(self, vote: bool) -> bool {
        self.reduce(vote as u32, |a, b| a | b) != 0
    }

    /// Whether every item of the group votes `true`.
    pub fn all(self, vote: bool) -> bool {
        !self.any(!vote)
    }

    fn group_len(self) -> usize {
        let sizes = self.local_range();
        let mut len = 1;
        #[unroll]
        for dimension in 0..D {
            len *= sizes[dimension];
        }
        len
    }

    /// Gives the combination of the values before this item's, if `scanning` and there are any, or else that of them all.
    fn combine_all<T: Copy + DeviceType>(self, value: T, scanning: bool, combine: &impl Fn(T, T) -> T) -> (T, T) {
        let cells = self.trusted_local::<Cells<T>>();
        let lanes = ordered_lanes() as usize;
        if (lanes > 1) & (self.group_len() <= lanes * TILE) {
            self.combine_subgroups(&mut cells.0, lanes, value, scanning, combine)
        } else {
            self.combine_tiles(cells, value, scanning, combine)
        }
    }

    fn combine_subgroups<T: Copy + DeviceType>(
        self,
        totals: &mut [[T; RUN + 1]; RUNS],
        lanes: usize,
        value: T,
        scanning: bool,
        combine: &impl Fn(T, T) -> T,
    ) -> (T, T) {
        let subgroup = self.subgroup();
        let lane = subgroup.lane() as usize;
        let own = subgroup.id() as usize;
        let len = self.group_len();
        // In a loop, others may still be reading the totals of the turn before.
        self.barrier();
        let inclusive = subgroup.inclusive_scan(value, combine);
        let in_subgroup = if scanning { subgroup.shuffle_up(inclusive, 1) } else { inclusive };
        if (lane + 1 == lanes) | (!len.is_multiple_of(lanes) & (own * lanes + lane + 1 == len)) {
            totals[own / RUN % RUNS][own % RUN] = inclusive;
        }
        self.barrier();
        let mut carried = totals[0][0];
        for at in 1..len.div_ceil(lanes) {
            let total = totals[at / RUN % RUNS][at % RUN];
            if !scanning || at < own {
                carried = combine(carried, total);
            }
        }
        if !scanning {
            return (value, carried);
        }
        let before = match (own == 0, lane == 0) {
            (true, _) => in_subgroup,
            (false, true) => carried,
            (false, false) => combine(carried, in_subgroup),
        };
        (before, value)
    }

    fn combine_tiles<T: Copy + DeviceType>(
        self,
        cells: &mut Cells<T>,
        value: T,
        scanning: bool,
        combine: &impl Fn(T, T) -> T,
    ) -> (T, T) {
        // The spare cell of each run holds its total, and later what comes before it. It also spreads the runs over
        // the banks of local memory.
        let (runs, total) = cells;
        let id = self.linear_local_id();
        let len = self.group_len();
        let mut before = value;
        let mut carried = value;
        let run = id / RUN % RUNS;
        let position = id % RUN;
        for tile in 0..len.div_ceil(TILE) {
            let count = (len - tile * TILE).min(TILE);
            if id / TILE == tile {
                runs[run][position] = value;
            }
            self.barrier();
            if id < count.div_ceil(RUN) {
                let cells = &mut runs[id % RUNS];
                let mut sum = cells[0];
                #[unroll]
                for at in 1..RUN {
                    if count.is_multiple_of(RUN) || id * RUN + at < count {
                        let next = cells[at];
                        if scanning {
                            cells[at] = sum;
                        }
                        sum = combine(sum, next);
                    }
                }
                cells[RUN] = sum;
            }
            self.barrier();
            if id == 0 {
                for at in 0..count.div_ceil(RUN) {
                    let spare = &mut runs[at % RUNS][RUN];
                    let sum = *spare;
                    if scanning {
                        *spare = carried;
                    }
                    carried = if tile == 0 && at == 0 { sum } else { combine(carried, sum) };
                }
                *total = carried;
            }
            self.barrier();
            if scanning && id / TILE == tile {
                let earlier_runs = runs[run][RUN];
                let in_run = runs[run][position];
                before = match (id < RUN, position == 0) {
                    (true, _) => in_run,
                    (false, true) => earlier_runs,
                    (false, false) => combine(earlier_runs, in_run),
                };
            }
            if scanning && len > TILE {
                self.barrier();
            }
        }
        (before, if scanning { value } else { *total })
    }
}
