//! Estimates whether a stage is faster in vectors, and how many lanes suit it. Nothing here changes a result.
//!
//! Costs are for one item, in simple instructions.

use std::collections::HashMap;

use falx_ir::{BinaryOp, Expr, Op, Place, Scalar, Space, UnaryOp, Value};

use super::shapes::{Shape, Shapes};
use super::steps::{Step, Temperature};
use super::write::{MAX_SHUFFLED_STRIDE, is_lane_by_lane, is_unrolled, row_update};
use super::{MIN_LANES, VECTOR_BYTES, VectorStage};
use crate::compile::layout::Home;

/// The most lanes in a gang. A mask then fits a `u32`.
const MAX_LANES: u32 = 32;

/// The turns that a loop is taken to have.
const TURNS: f32 = 16.0;

/// The share that one item has in what its gang does once.
const ONCE: f32 = 1.0 / 8.0;

/// Moving a lane out of a vector, or into one.
const LANE_MOVE: f32 = 1.0;

/// A turn of the loop over the active lanes, with the mispredicted branch that ends it.
const LANE_TURN: f32 = 6.0;

/// The vector registers that a loop may fill with what it carries. x86-64 has 16 in all.
pub(super) const CARRIED_VECTORS: u32 = 8;

/// A stage gets more lanes only while it has no more vector instructions than this, and loses some past the second.
/// The processor finds enough to overlap in a long stage, and its compilation would be slow.
const SHORT_CODE: f32 = 128.0;
const LONG_CODE: f32 = 600.0;

/// A processor cannot look past a chain of this many instructions for others to overlap with it.
const DEEP_CHAIN: u32 = 32;

/// So such a stage gets this many lanes, if its code allows.
const DEEP_LANES: u32 = 16;

pub(super) struct Estimate {
    scalar: f32,
    vector: f32,
    /// The instructions that each lane adds to the code.
    code: f32,
    /// The size of the narrowest type that lanes access in memory that is not private.
    narrowest: u32,
    /// The most bytes that a lane carries round a loop.
    carried_bytes: u32,
    is_deep: bool,
    has_long_rows: bool,
}

/// How often some steps run in either kind of code, and whether every lane is active there.
#[derive(Clone, Copy)]
struct Weight {
    scalar: f32,
    vector: f32,
    is_full: bool,
    /// Whether that is so in nearly every gang.
    is_mostly_full: bool,
}

impl Estimate {
    pub(super) fn of(stage: &VectorStage) -> Self {
        let mut estimate = Self {
            scalar: 1.0,
            vector: 4.0 * ONCE,
            code: 0.0,
            narrowest: 8,
            carried_bytes: 0,
            is_deep: stage.is_deep,
            has_long_rows: stage.kernel.group()[0] >= 16 * MAX_LANES,
        };
        estimate.add_steps(
            stage,
            &stage.steps,
            Weight { scalar: 1.0, vector: 1.0, is_full: true, is_mostly_full: true },
        );
        estimate
    }

    pub(super) fn pays(&self) -> bool {
        self.vector < 0.9 * self.scalar
    }

    fn add(&mut self, weight: Weight, [scalar, vector]: [f32; 2]) {
        self.scalar += weight.scalar * scalar;
        self.vector += weight.vector * vector;
    }

    fn add_steps(&mut self, stage: &VectorStage, steps: &[Step], mut weight: Weight) {
        for step in steps {
            match *step {
                Step::Op(ref op) => self.add_op(stage, op, weight),
                Step::Set { var, blends: true, .. } => self.add(weight, [0.0, 2.0 * share(stage.kernel[var].ty)]),
                Step::Set { .. } | Step::Jump { .. } => {}
                Step::Scope(label, ref body) => {
                    self.add_steps(stage, body, weight);
                    weight.is_full = stage.places[label].is_full;
                    if !stage.places[label].is_reached {
                        return;
                    }
                }
                Step::Loop(label, ref body) => {
                    let place = &stage.places[label];
                    self.carried_bytes = self.carried_bytes.max(place.carried_bytes);
                    // A gang takes as many turns as its slowest lane.
                    let turns = if place.leaks { 1.5 * TURNS } else { TURNS };
                    // Deep nests would overflow.
                    let [scalar, vector] = if weight.scalar < 1e9 { [TURNS, turns] } else { [1.0; 2] };
                    let inside = Weight { scalar: weight.scalar * scalar, vector: weight.vector * vector, ..weight };
                    self.add_steps(stage, body, Weight { is_full: place.is_full, ..inside });
                }
                Step::When { label, .. } if stage.places[label].defers => self.add(weight, [1.0, 2.0 * ONCE]),
                Step::When { condition, label, ref body, temperature } => {
                    let place = &stage.places[label];
                    let is_warm = temperature == Temperature::Warm;
                    let mispredicts = if place.gathers && is_warm { 2.0 } else { 0.0 };
                    self.add(weight, [1.0 + mispredicts, if place.gathers { 0.75 } else { ONCE }]);
                    let [scalar, vector] = match (is_warm, place.gathers) {
                        (false, _) => [0.0; 2],
                        (true, true) => [0.6, 1.0],
                        (true, false) => [1.0; 2],
                    };
                    let is_full = weight.is_full && !place.gathers;
                    let agrees = !is_warm || stage.shapes.of(condition) != Shape::Varying;
                    let is_mostly_full = weight.is_mostly_full && agrees;
                    let inside = Weight {
                        scalar: weight.scalar * scalar,
                        vector: weight.vector * vector,
                        is_full,
                        is_mostly_full,
                    };
                    self.add_steps(stage, body, inside);
                    weight.is_full = place.is_full;
                    weight.is_mostly_full &= agrees || !place.leaks;
                }
            }
        }
    }

    fn add_op(&mut self, stage: &VectorStage, op: &Op, weight: Weight) {
        let is_local = |place: Place| matches!(stage.kernel[place.root].space, Space::Local(_));
        let costs = match (op, op.access()) {
            (Op::Let(_, Expr::AtomicLoad(_)), Some((place, value))) if is_local(place) => {
                [1.0, self.access(stage, place, value, false, weight.is_mostly_full)]
            }
            (_, Some((place, value))) if row_update(stage, op).is_some() => {
                [3.0, 2.0 * self.access(stage, place, value, true, weight.is_mostly_full)]
            }
            (_, Some((place, value))) if op.is_atomic() => {
                let latency = if is_local(place) { 3.0 } else { 20.0 };
                let is_uniform = !op.writes() && stage.shapes.of(value) == Shape::UNIFORM;
                let overhead = if is_unrolled(stage, op) { 2.0 * LANE_MOVE } else { LANE_TURN };
                [latency, if is_uniform { ONCE } else { latency + overhead }]
            }
            (Op::StoreWide(_, fields), Some((_, value))) => {
                let ty = stage.kernel.ty(value);
                let count = fields.len() as f32;
                let whole = 3.0 * count * share(ty);
                self.narrowest = self.narrowest.min(ty.size());
                self.code += whole;
                [count, if weight.is_full { whole } else { whole + 0.2 * LANE_TURN }]
            }
            (_, Some((place, value))) => [1.0, self.access(stage, place, value, op.writes(), weight.is_full)],
            (&Op::Let(value, expr), _) => self.expression(stage, value, expr),
            _ => [20.0, 20.0 * ONCE],
        };
        self.add(weight, costs);
    }

    fn access(&mut self, stage: &VectorStage, place: Place, value: Value, writes: bool, is_full: bool) -> f32 {
        let ty = stage.kernel.ty(value);
        let index = stage.shapes.of(place.index);
        let home = stage.homes[place.root.index()];
        let is_private = matches!(home, Home::Interleaved(_) | Home::Private { .. });
        if index == Shape::UNIFORM && stage.shapes.of(value) == Shape::UNIFORM && !(is_private && writes) {
            return 2.0 * ONCE;
        }
        if !is_private {
            self.narrowest = self.narrowest.min(ty.size());
        }
        // What a partial mask adds is less where the lanes are neighbours, as those tend to agree.
        let (whole, partial) = match (home, index.stride()) {
            (Home::Interleaved(_), _) if index == Shape::UNIFORM => (share(ty), share(ty)),
            (_, None) => (1.0 + 2.0 * LANE_MOVE, 0.6 * LANE_TURN),
            _ if is_private => (1.0 + 2.0 * LANE_MOVE, 0.6 * LANE_TURN),
            (_, Some(1)) => (share(ty), 0.2 * LANE_TURN),
            (_, Some(stride)) if !writes && stride.abs() <= MAX_SHUFFLED_STRIDE => {
                ((2.0 * stride.abs() as f32 * share(ty)).min(1.5), 0.2 * LANE_TURN)
            }
            (_, Some(_)) => (1.5, 0.2 * LANE_TURN),
        };
        self.code += whole;
        if is_full { whole } else { whole + partial }
    }

    fn expression(&mut self, stage: &VectorStage, value: Value, expr: Expr) -> [f32; 2] {
        let ty = stage.kernel.ty(value);
        let scalar = match expr {
            Expr::Const(_) | Expr::Param(_) | Expr::Builtin(_) | Expr::Get(_) | Expr::Opaque(_) => return [0.0; 2],
            Expr::Math(..) | Expr::Binary(BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot, ..) => 40.0,
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, by)
                if ty.is_int() && stage.shapes.constant(by).is_some() =>
            {
                3.0
            }
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, ..) | Expr::Unary(UnaryOp::Sqrt, _) => 10.0,
            Expr::Cast(x) if ty.is_int() && stage.kernel.ty(x).is_int() => 0.3,
            _ if ty.is_float() => 1.5,
            _ => 1.0,
        };
        let mut widest = share(ty);
        let mut moves = LANE_MOVE;
        expr.operands(|operand| {
            widest = widest.max(share(stage.kernel.ty(operand)));
            moves += if stage.shapes.of(operand) == Shape::Varying { LANE_MOVE } else { 0.0 };
        });
        let (vector, code) = match (stage.shapes.of(value), expr) {
            (Shape::Linear(_) | Shape::Likely(_), _) => (scalar * ONCE, 0.0),
            _ if is_lane_by_lane(stage, value) => (scalar + moves, if expr.is_cheap() { 1.0 + moves } else { 0.0 }),
            (_, Expr::Binary(BinaryOp::Mul, ..)) if ty.is_int() && ty.size() == 8 => (7.0 * widest, widest),
            (_, Expr::Binary(BinaryOp::Div | BinaryOp::Rem, ..)) if ty.is_int() => (8.0 * widest, 6.0 * widest),
            (_, Expr::Compare(..) | Expr::Select(..)) => (2.0 * widest, widest),
            _ => (scalar.max(1.0) * widest, widest),
        };
        self.code += code;
        [scalar, vector]
    }

    /// Enough lanes to fill a vector of the narrowest type, and then more, so that their instructions overlap.
    fn lanes(&self) -> u32 {
        let mut lanes = (VECTOR_BYTES / self.narrowest).max(MIN_LANES);
        let has_room = |lanes: u32| lanes * self.carried_bytes <= CARRIED_VECTORS * VECTOR_BYTES;
        // Only bytes, and a loop that waits for its own results, gain from the most. Each edge defers a whole gang.
        let most =
            if self.carried_bytes > 0 || self.narrowest == 1 && self.has_long_rows { MAX_LANES } else { MAX_LANES / 2 };
        let pays = |lanes: u32| lanes as f32 * self.code <= SHORT_CODE || self.is_deep && lanes <= DEEP_LANES;
        while lanes < most && has_room(2 * lanes) && pays(2 * lanes) {
            lanes *= 2;
        }
        while lanes > MIN_LANES && lanes as f32 * self.code > LONG_CODE {
            lanes /= 2;
        }
        lanes
    }
}

/// Whether a stage has a long chain of vector instructions, each of which waits for the one before. `values` are
/// in the order of the text.
pub(super) fn is_deep(shapes: &Shapes, values: &[Value]) -> bool {
    let mut depths = HashMap::new();
    values.iter().filter(|&&value| shapes.of(value) == Shape::Varying).any(|&value| {
        let mut depth = 0u32;
        shapes
            .definition(value)
            .operands(|operand| depth = depths.get(&operand).map_or(depth, |&before| depth.max(before + 1)));
        depths.insert(value, depth);
        depth >= DEEP_CHAIN
    })
}

/// The lanes for these stages, if there are any: what suits the one that takes longest.
pub(super) fn lanes(stages: &[Estimate]) -> Option<u32> {
    let longest = stages.iter().max_by(|a, b| a.vector.total_cmp(&b.vector))?;
    let largest = stages.iter().map(|stage| stage.code).fold(0.0, f32::max);
    let fits = |&lanes: &u32| lanes == MIN_LANES || lanes as f32 * largest <= LONG_CODE;
    std::iter::successors(Some(longest.lanes()), |lanes| Some(lanes / 2)).find(fits)
}

/// The part of a vector that one lane takes. A `bool` takes as much as what was compared, which is mostly 32 bits.
fn share(ty: Scalar) -> f32 {
    (if ty == Scalar::Bool { 4 } else { ty.size() }) as f32 / VECTOR_BYTES as f32
}
