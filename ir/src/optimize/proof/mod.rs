//! Decides on the host, at each launch, that no check in a kernel can fail. Such a launch needs no checks at all.
//!
//! The checks are boiled down once to a short list of steps, each of which bounds one integer, or tests two bounds.
//! A launch runs those on its own range and scalars. What comes from a buffer, or goes round a loop, may be anything until
//! a branch says otherwise: a loop's counter is bounded by the test that ends the loop.
//!
//! ```text
//! i = id(0)                 s0 = range(0)      s2 = param 0
//! check i < param 0    =>   s1 = below s0      require s1 < s2
//! ```
//!
//! **It is right** because no check is taken as a fact, and the proof is of all or none. It is made of the unrolled and
//! simplified kernel, whose deleted checks follow from those that remain. If none of these can fail, then none of those can.

mod derive;
mod survey;

use smallvec::SmallVec;

use self::survey::Survey;
use super::unroll::{self, Appetite, Growth};
use crate::analysis::Interval;
use crate::{BinaryOp, CompareOp, Kernel, KnownRange, Op, Param, Scalar, Shape};

/// A kernel of more work is hardly ever proven whole, and is not tried.
const MAX_WORK: usize = 10_000;

/// The most steps, which every launch pays for, and how many of them need no allocation.
const MAX_STEPS: usize = 256;
const FEW_STEPS: usize = 96;

/// The conditions under which a launch of one kernel passes all of its checks.
#[derive(Clone, Debug)]
pub struct Proof {
    steps: Vec<Step>,
}

/// The position of an earlier step.
type Bounds = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    Fixed(Interval),
    Param(Param),
    /// The size of the range on an axis.
    Range(usize),
    /// From zero to just below.
    Below(Bounds),
    Cast(Scalar, Bounds),
    Binary(Scalar, BinaryOp, Bounds, Bounds),
    Either(Bounds, Bounds),
    /// The first, where it is known to compare so with the second.
    Left(CompareOp, Bounds, Bounds),
    /// The second, likewise.
    Right(CompareOp, Bounds, Bounds),
    /// The proof fails unless this is certain.
    Require(CompareOp, Bounds, Bounds),
}

impl Step {
    /// The earlier steps that it reads.
    fn operands(&mut self) -> impl Iterator<Item = &mut Bounds> {
        let operands = match self {
            Self::Fixed(_) | Self::Param(_) | Self::Range(_) => [None, None],
            Self::Below(x) | Self::Cast(_, x) => [Some(x), None],
            Self::Binary(_, _, x, y)
            | Self::Either(x, y)
            | Self::Left(_, x, y)
            | Self::Right(_, x, y)
            | Self::Require(_, x, y) => [Some(x), Some(y)],
        };
        operands.into_iter().flatten()
    }
}

impl Proof {
    /// For a verified kernel in source form. There is none if it has no checks, or one that no launch could prove.
    pub fn of(source: &Kernel, shape: &Shape) -> Option<Self> {
        if source.body.iter().map(unroll::work).sum::<usize>() > MAX_WORK || !source.contains(Op::may_fault) {
            return None;
        }
        // What is known of a reduction's threads says nothing of its items.
        let range = if source.reduced_range().is_some() { KnownRange::Any } else { shape.range };
        let shape = &Shape { range, ..*shape };
        let mut kernel = source.clone();
        kernel.fix_subgroups(shape);
        crate::prepare::fix_sizes(&mut kernel, shape);
        unroll::resolve_constants(&mut kernel, shape, Appetite::Sparing, &mut Growth::default());
        let steps = derive::steps(&kernel, shape, Survey::of(&kernel))?;
        (1..=MAX_STEPS).contains(&steps.len()).then_some(Self { steps })
    }

    /// Whether every check passes in a launch with this range, on axes x, y and z, and this parameter block.
    #[inline]
    pub fn holds(&self, range: [u64; 3], params: &[u8]) -> bool {
        if range.contains(&0) {
            return true;
        }
        let mut known = SmallVec::<[Interval; FEW_STEPS]>::with_capacity(self.steps.len());
        for step in &self.steps {
            let bounds = match *step {
                Step::Fixed(bounds) => bounds,
                Step::Param(param) => {
                    let Some(value) = param.read(params) else { return false };
                    Interval::only(value.as_int())
                }
                Step::Range(axis) => Interval::only(range[axis].into()),
                Step::Below(end) => Interval::below(known[end].high.max(1)),
                Step::Cast(ty, x) => known[x].wrapped(ty),
                Step::Binary(ty, op, x, y) => {
                    known[x].binary(op, known[y], ty).map_or(Interval::all(ty), |exact| exact.wrapped(ty))
                }
                Step::Either(x, y) => known[x].union(known[y]),
                Step::Left(op, x, y) => known[x].given(op, known[y])[0],
                Step::Right(op, x, y) => known[x].given(op, known[y])[1],
                Step::Require(op, x, y) if known[x].compare(op, known[y]) == Some(true) => known[x],
                Step::Require(..) => return false,
            };
            known.push(bounds);
        }
        true
    }
}

impl Kernel {
    /// Removes every check, for launches of which its [`Proof`] holds.
    pub fn remove_checks(&mut self) {
        self.rewrite(|b, op| {
            if !matches!(op, Op::Check(..)) {
                b.push(op);
            }
        });
    }
}
