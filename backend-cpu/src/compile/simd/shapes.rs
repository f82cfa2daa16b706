//! How each value differs from one lane to the next.
//!
//! Many indices step evenly in all but a few gangs: `x.max(1)` does, and `(x + 1) % width`. And all the lanes of most
//! gangs agree on `x < width`. Each of these has a *condition*, which is one or two scalar comparisons. A gang that can
//! still be deferred *assumes* it.
//!
//! A linear value that follows from the ids and the parameters alone is *positional*. Its condition is tested once for
//! a whole run of gangs, before any of them starts.

use falx_ir::analysis::{BackwardSlice, Dependence, Origin};
use falx_ir::{BinaryOp, Builtin, CompareOp, Const, Expr, Kernel, Op, Root, Scalar, Space, UnaryOp, Value, is_cold};

/// A larger stride, such as a hash has, would wrap within too many gangs.
pub(super) const MAX_STRIDE: i64 = 1 << 12;

/// The most operations in a likely value, all of which are done again wherever it is needed lane by lane.
const MAX_LIKELY_SIZE: u32 = 100;

/// In a row this long, a boundary falls within few of the gangs.
const LONG_ROW: u32 = 128;

/// The most terms that a condition is taken apart into.
const MAX_TERMS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    /// Lane `n` has that of the first lane plus `n` times this stride, with wrapping.
    Linear(i64),
    /// The same, if its own condition and those of its operands hold.
    Likely(i64),
    Varying,
}

impl Shape {
    pub(super) const UNIFORM: Self = Self::Linear(0);

    pub(super) fn stride(self) -> Option<i64> {
        match self {
            Self::Linear(stride) | Self::Likely(stride) => Some(stride),
            Self::Varying => None,
        }
    }
}

/// Where in a stage a value is defined.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    pub may_defer: bool,
    pub in_loop: bool,
}

pub(super) struct Shapes {
    values: Vec<Shape>,
    /// Whether each value has a condition of its own. If it is linear, that is assumed.
    conditional: Vec<bool>,
    /// Whether rows are taken as runs. If not, no value is positional.
    pub has_runs: bool,
    positional: Vec<bool>,
    /// `None` until it is assigned. A variable is never likely.
    pub vars: Vec<Option<Shape>>,
    definitions: Vec<Option<Expr>>,
    /// The operations in each likely value.
    sizes: Vec<u32>,
    uniform_roots: Vec<Root>,
    indices: BackwardSlice,
    /// Whether each value is a term of the condition of a cold branch, which has a cheaper test of its own.
    checked: Vec<bool>,
    /// Whether each value is the condition on which a loop or a block is left.
    leaves: Vec<bool>,
    /// What runs on from one group to the next.
    global: Dependence,
    /// What may change from one turn of a loop to the next.
    changing: Dependence,
}

impl Shapes {
    pub(super) fn new(kernel: &Kernel, uniform_roots: Vec<Root>, has_runs: bool) -> Self {
        let count = kernel.values.len();
        let mut indices = Vec::new();
        kernel.walk(|inst| indices.extend(inst.op.access().map(|(place, _)| place.index)));
        let from = |is_source: fn(&Expr) -> bool| {
            Dependence::of(kernel, |op| match op {
                Op::Let(_, expr) if is_source(expr) => Origin::Source,
                _ => Origin::Operands,
            })
        };
        let mut shapes = Self {
            values: vec![Shape::Varying; count],
            conditional: vec![false; count],
            has_runs,
            positional: vec![false; count],
            vars: vec![None; kernel.vars.len()],
            definitions: kernel.definitions(),
            sizes: vec![0; count],
            uniform_roots,
            indices: BackwardSlice::of(kernel, indices),
            checked: vec![false; count],
            leaves: vec![false; count],
            global: from(|expr| *expr == Expr::Builtin(Builtin::GroupId(0))),
            changing: from(|expr| matches!(expr, Expr::Get(_))),
        };
        kernel.walk(|inst| match inst.op {
            Op::If(condition, ref then, _) if is_cold(then) => {
                shapes.terms(condition).into_iter().for_each(|(term, _)| shapes.checked[term.index()] = true);
            }
            Op::If(condition, ref then, _) => {
                shapes.leaves[condition.index()] = then.last().is_some_and(|last| matches!(last.op, Op::Break(_)));
            }
            _ => {}
        });
        shapes
    }

    pub(super) fn of(&self, value: Value) -> Shape {
        self.values[value.index()]
    }

    pub(super) fn is_conditional(&self, value: Value) -> bool {
        self.conditional[value.index()]
    }

    pub(super) fn is_positional(&self, value: Value) -> bool {
        self.positional[value.index()]
    }

    pub(super) fn definition(&self, value: Value) -> Expr {
        self.definitions[value.index()].expect("only an expression defines a value")
    }

    pub(super) fn definitions(&self) -> impl Iterator<Item = Expr> {
        self.definitions.iter().flatten().copied()
    }

    pub(super) fn constant(&self, value: Value) -> Option<Const> {
        if let Expr::Const(constant) = self.definition(value) { Some(constant) } else { None }
    }

    pub(super) fn positive_constant(&self, integer: Value) -> Option<u64> {
        self.constant(integer).filter(|constant| constant.as_int() > 0).map(|constant| constant.bits())
    }

    /// Some values, and what each must be for `condition` to be false.
    pub(super) fn terms(&self, condition: Value) -> Vec<(Value, bool)> {
        let mut terms = Vec::new();
        let mut pending = vec![(condition, false)];
        while let Some((value, wanted)) = pending.pop() {
            let joint = if wanted { BinaryOp::And } else { BinaryOp::Or };
            match self.definition(value) {
                Expr::Unary(UnaryOp::Not, inverse) => pending.push((inverse, !wanted)),
                Expr::Binary(op, x, y) if op == joint && terms.len() + pending.len() < MAX_TERMS => {
                    pending.extend([(y, wanted), (x, wanted)]);
                }
                _ => terms.push((value, wanted)),
            }
        }
        terms
    }

    /// Works out the shape of a value from those of its operands.
    pub(super) fn define(&mut self, kernel: &Kernel, value: Value, situation: Situation) {
        let expr = self.definition(value);
        let mut operands = Vec::new();
        let mut size = 1;
        let mut is_positional = self.has_runs && self.can_run_early(kernel, value);
        expr.operands(|operand| {
            operands.push(self.of(operand));
            is_positional &= self.is_positional(operand);
            size += self.sizes[operand.index()];
        });
        let is_exact = operands.iter().all(|shape| matches!(shape, Shape::Linear(_)));
        let is_uniform = operands.iter().all(|&shape| shape == Shape::UNIFORM);
        let strides: Option<Vec<_>> = operands.iter().map(|shape| shape.stride()).collect();
        let mut conditional = false;
        let shape = match (expr, strides) {
            (Expr::Builtin(Builtin::LocalId(0)), _) => Shape::Linear(1),
            (Expr::Get(var), _) => *self.vars[var.index()].get_or_insert(Shape::UNIFORM),
            (Expr::Load(place), _) if self.uniform_roots.contains(&place.root) => Shape::UNIFORM,
            (Expr::Load(place), _) if matches!(kernel[place.root].space, Space::Private(_)) => Shape::Varying,
            (Expr::Atomic(..) | Expr::CompareExchange(..) | Expr::Shuffle(..) | Expr::Ballot(_), _) => Shape::Varying,
            _ if is_uniform => Shape::UNIFORM,
            (_, None) => Shape::Varying,
            (_, Some(strides)) => {
                let plain = self.plain_stride(kernel, value, &strides);
                conditional = plain.is_none();
                let is_assumed = || is_positional || situation.may_defer && self.seldom_fails(kernel, value, situation);
                match plain.or_else(|| self.conditional_stride(kernel, value, &strides)) {
                    Some(stride) if stride.unsigned_abs() > MAX_STRIDE as u64 => Shape::Varying,
                    Some(stride) if is_exact && (!conditional || is_assumed()) => Shape::Linear(stride),
                    Some(stride) if expr.is_cheap() && size <= MAX_LIKELY_SIZE => Shape::Likely(stride),
                    _ => Shape::Varying,
                }
            }
        };
        self.values[value.index()] = shape;
        self.conditional[value.index()] = conditional && shape != Shape::Varying;
        self.positional[value.index()] = is_positional && shape != Shape::Varying;
        self.sizes[value.index()] = if matches!(shape, Shape::Likely(_)) { size } else { 0 };
    }

    /// Whether a value can be computed where control may never reach it. A divisor of zero is then replaced.
    fn can_run_early(&self, kernel: &Kernel, value: Value) -> bool {
        match self.definition(value) {
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, x, divisor) if kernel.ty(value).is_int() => {
                // The least signed integer over -1 would trap.
                kernel.ty(value).is_unsigned()
                    || self.of(x) != Shape::UNIFORM
                    || self.positive_constant(divisor).is_some()
            }
            expr => expr.is_cheap(),
        }
    }

    /// The stride that follows from those of the operands, with no condition.
    fn plain_stride(&self, kernel: &Kernel, value: Value, strides: &[i64]) -> Option<i64> {
        let ty = kernel.ty(value);
        let factor =
            |operand| Some(self.constant(operand)?.bits().cast_signed() << (64 - ty.bits()) >> (64 - ty.bits()));
        match (self.definition(value), strides) {
            _ if strides.iter().all(|&stride| stride == 0) => Some(0),
            (Expr::Binary(BinaryOp::Add, ..), &[x, y]) => Some(x + y),
            (Expr::Binary(BinaryOp::Sub, ..), &[x, y]) => Some(x - y),
            (Expr::Binary(BinaryOp::Mul, _, by), &[stride, 0]) | (Expr::Binary(BinaryOp::Mul, by, _), &[0, stride]) => {
                stride.checked_mul(factor(by)?)
            }
            (Expr::Binary(BinaryOp::Shl, _, count), &[stride, 0]) => {
                stride.checked_mul(1 << (self.constant(count)?.bits() % u64::from(ty.bits())).min(62))
            }
            (Expr::Unary(UnaryOp::Neg | UnaryOp::Not, _), &[stride]) => Some(-stride),
            (Expr::Opaque(_), &[stride]) => Some(stride),
            (Expr::Cast(x), &[stride]) if ty.is_int() && ty.size() <= kernel.ty(x).size() => Some(stride),
            (Expr::Select(..), &[0, x, y]) if x == y => Some(x),
            (Expr::Compare(CompareOp::Eq | CompareOp::Ne, ..), &[x, y]) if x == y => Some(0),
            _ => None,
        }
    }

    /// The stride that a value has where its condition holds. `write::conditions` has the conditions.
    fn conditional_stride(&self, kernel: &Kernel, value: Value, strides: &[i64]) -> Option<i64> {
        let expr = self.definition(value);
        let mut is_wide = true;
        expr.operands(|operand| is_wide &= kernel.ty(operand).size() >= 4 || kernel.ty(operand) == Scalar::Bool);
        let is_index = self.indices.has_value(value);
        // Whether a gang seldom holds a multiple of this.
        let is_long = |period: i128, stride: i64| {
            let gangs = if period.count_ones() == 1 { 32 } else { 64 };
            stride > 0 && period >= i128::from(gangs * stride)
        };
        let is_long_unless_known = |operand, extra, stride| {
            is_long(self.constant(operand).map_or(i128::MAX, |it| it.as_int() + extra), stride)
        };
        match (expr, strides) {
            _ if !is_wide => None,
            (Expr::Cast(_), &[stride]) if kernel.ty(value).is_int() => Some(stride),
            (Expr::Compare(..), [0, _] | [_, 0]) | (Expr::Compare(CompareOp::Lt | CompareOp::Le, ..), _) => Some(0),
            // What is left of a run is seldom less than a step along it.
            (Expr::Binary(BinaryOp::Min, ..), [..0, 0] | [0, ..0]) => is_index.then_some(0),
            (Expr::Binary(BinaryOp::Min | BinaryOp::Max, ..), &([stride, 0] | [0, stride]))
            | (Expr::Select(..), &([0, stride, 0] | [0, 0, stride])) => is_index.then_some(stride),
            (Expr::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), _, divisor), &[stride, 0]) => {
                is_long_unless_known(divisor, 0, stride).then_some(if op == BinaryOp::Div { 0 } else { stride })
            }
            (Expr::Binary(BinaryOp::And, _, mask), &[stride, 0]) => {
                let is_low_bits = self.constant(mask).is_none_or(|mask| (mask.as_int() + 1).count_ones() == 1);
                (is_index && is_low_bits && is_long_unless_known(mask, 1, stride)).then_some(stride)
            }
            (Expr::Binary(BinaryOp::Shr, x, count), &[stride, 0]) => {
                is_long(1 << (self.constant(count)?.bits() % u64::from(kernel.ty(x).bits())), stride).then_some(0)
            }
            _ => None,
        }
    }

    /// Whether few gangs are expected to fail a value's condition. A wrong guess costs only time.
    fn seldom_fails(&self, kernel: &Kernel, value: Value, situation: Situation) -> bool {
        let expr = self.definition(value);
        let mut is_spread = kernel.group()[0] >= LONG_ROW;
        // As `j` in `j < i` does, and so meets every gang in some turn. So do lanes that move along a row, unless they
        // stop at its end.
        let mut sweeps = false;
        expr.operands(|operand| {
            let is_uniform = self.of(operand) == Shape::UNIFORM;
            is_spread |= !is_uniform && self.global.value(operand);
            let moves = kernel.ty(operand).is_int() && situation.in_loop && self.changing.value(operand);
            sweeps |= moves && (is_uniform || !self.leaves[value.index()]);
        });
        matches!(expr, Expr::Cast(_)) || is_spread && !sweeps && !self.checked[value.index()]
    }
}
