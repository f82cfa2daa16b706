//! Vectorises stages across work-items.
//!
//! A *gang* is a run of items that are neighbours on axis x, each in a *lane* of its own. The gang goes through a
//! stage in step, with a *mask* of the lanes that are active.
//!
//! Vector code may *defer* a gang: it stops, and scalar code later runs those items from the start of the stage. So
//! vector code can assume what is nearly always so, such as that no check fails and that no edge of an image falls
//! within the gang, and only test it. That is open to it until the gang *commits*, by doing something that cannot be
//! done twice. From there on it handles every case itself.
//!
//! | module | its job |
//! |---|---|
//! | [`stage`] | Makes a kernel of each stage, with no barriers. |
//! | [`branches`] | Moves what it can out of branches. |
//! | [`narrow`] | Computes in fewer bits, where that gives the same. |
//! | [`steps`] | Reduces control flow to four constructs. |
//! | [`shapes`] | Says how each value differs from lane to lane. |
//! | [`divergence`] | Follows where lanes part and meet again, and where the gang commits. |
//! | [`fields`] | Finds the accesses to one small struct. |
//! | [`sums`] | Finds weighted sums of bytes. |
//! | [`cost`] | Decides whether vectors pay, and how many lanes to have. |
//! | [`mod@write`] | Writes the code. |
//! | [`order`] | Interleaves long chains of instructions. |

mod branches;
mod cost;
mod divergence;
mod fields;
mod narrow;
pub(super) mod order;
mod shapes;
mod stage;
mod steps;
mod sums;
pub(super) mod write;

use std::collections::HashMap;

use falx_ir::analysis::Interval;
use falx_ir::{Kernel, KernelLimits, Op, Simd, Value};

use self::cost::Estimate;
use self::divergence::Place;
use self::fields::Fields;
use self::shapes::Shapes;
use self::stage::{Extractor, Standalone};
use self::steps::Step;
use self::sums::Sum;
use super::flow::Flow;
use super::layout::{Home, Layout};
use crate::{MAX_GROUP_ITEMS, SUBGROUP_SIZE};

/// The fewest lanes in a gang. So a gang is whole subgroups.
const MIN_LANES: u32 = SUBGROUP_SIZE;

/// A row is taken as runs from this many items on. Measuring one costs about as much as the tests of three gangs.
const MIN_ROW_FOR_RUNS: u32 = 64;

/// The bytes in one of Cranelift's vectors.
const VECTOR_BYTES: u32 = 16;

/// A kernel of more operations stays scalar. A stage is one function here, whose compilation would take too long.
const MAX_OPS: usize = 6000;

/// So does one that nests deeper, since every step here recurses.
const MAX_NESTING: u32 = 48;

/// So does one with more bytes of arrays, since each lane needs its own.
const MAX_PRIVATE_BYTES: u64 = 64 << 10;

/// The stages of a kernel that run in gangs.
pub(super) struct Gangs {
    /// A power of two, which is 1 if no stage does. All stages share it, since they share the records.
    pub lanes: u32,
    /// Indexed by stage.
    pub stages: Vec<Option<VectorStage>>,
}

/// All that is decided about a stage before its vector code is written.
pub(super) struct VectorStage {
    /// Only its tables are left.
    kernel: Kernel,
    /// Indexed by root.
    homes: Vec<Home>,
    steps: Vec<Step>,
    /// Indexed by [`steps::Label`].
    places: Vec<Place>,
    shapes: Shapes,
    /// Indexed by value. They hold in every lane.
    bounds: Vec<Option<Interval>>,
    fields: Fields,
    sums: HashMap<Value, Sum>,
    /// Whether it mostly waits for a long chain of results.
    is_deep: bool,
}

impl Gangs {
    fn none(flow: &Flow<'_>) -> Self {
        Self { lanes: 1, stages: flow.stages.iter().map(|_| None).collect() }
    }

    /// `None` if the kernel has subgroup operations, and some of them would be left to scalar code.
    pub(super) fn of(kernel: &Kernel, flow: &Flow<'_>, layout: &Layout) -> Option<Self> {
        let has_subgroups = kernel.contains(Op::is_subgroup);
        let row = kernel.group()[0];
        if !is_eligible(kernel, layout) || has_subgroups && !row.is_multiple_of(MIN_LANES) {
            return (!has_subgroups).then(|| Self::none(flow));
        }
        // The gangs of a run start anywhere, whereas records and subgroups have their places.
        let has_runs = row >= MIN_ROW_FOR_RUNS && !layout.pauses && !has_subgroups;
        let mut extractor = Extractor::new(kernel, flow, layout);
        let mut estimates = Vec::new();
        let mut stages = Vec::new();
        for number in 0..flow.stages.len() {
            let reach = flow.reach(number);
            let is_needed = reach.iter().any(|&node| flow.nodes[node].ops.iter().any(|op| op.is_subgroup()));
            let is_wanted = is_needed || !flow.nodes[flow.stages[number].start].cold;
            let alone = is_wanted.then(|| extractor.stage(number, &reach, !is_needed)).flatten();
            let stage = alone.map(|alone| VectorStage::of(alone, is_needed, has_runs)).filter(|stage| {
                let estimate = Estimate::of(stage);
                let is_taken = is_needed || kernel.simd == Simd::Always || estimate.pays();
                estimates.extend(is_taken.then_some(estimate));
                is_taken
            });
            if is_needed && stage.is_none() {
                return None;
            }
            stages.push(stage);
        }
        let most = if has_subgroups { row.trailing_zeros() } else { row.ilog2() };
        let mut lanes = cost::lanes(&estimates).map_or(1, |lanes| lanes.min(1 << most));
        // What is left over of each row runs in scalar code.
        while lanes > MIN_LANES && row % lanes > row / 8 {
            lanes /= 2;
        }
        Some(Self { lanes, stages })
    }
}

fn is_eligible(kernel: &Kernel, layout: &Layout) -> bool {
    let mut ops = 0;
    kernel.walk(|_| ops += 1);
    let mut limits = KernelLimits::LOOSEST;
    limits.nesting = MAX_NESTING;
    kernel.simd != Simd::Never
        && kernel.group()[0] >= MIN_LANES
        && kernel.group().iter().product::<u32>() <= MAX_GROUP_ITEMS
        && ops <= MAX_OPS
        && layout.item_bytes <= MAX_PRIVATE_BYTES
        && limits.check_nesting(kernel).is_ok()
}

impl VectorStage {
    fn of(alone: Standalone, has_subgroups: bool, has_runs: bool) -> Self {
        let Standalone { mut kernel, homes, uniform_roots, is_read } = alone;
        branches::flatten(&mut kernel);
        let bounds = narrow::narrow(&mut kernel);
        let mut shapes = Shapes::new(&kernel, uniform_roots, has_runs);
        let mut order = Vec::new();
        kernel.walk(|inst| order.extend(inst.op.results()));
        let sums = sums::of(&kernel);
        let (mut steps, labels) = steps::of(&mut kernel);
        let places = divergence::analyse(&kernel, &mut steps, labels, &mut shapes, &is_read, !has_subgroups);
        let fields = fields::of(&kernel, &shapes, &mut steps);
        let is_deep = cost::is_deep(&shapes, &order);
        Self { kernel, homes, steps, places, shapes, bounds, fields, sums, is_deep }
    }

    /// Whether [`order::interleave`] pays. It also keeps a loop that has few registers to spare from loading early.
    pub(super) fn keeps_order(&self) -> bool {
        self.is_deep
            || self.places.iter().any(|place| MIN_LANES * place.carried_bytes >= cost::CARRIED_VECTORS * VECTOR_BYTES)
    }
}
