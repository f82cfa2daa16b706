//! Finds what a proof must show, and what is known at each place where it must.

use std::collections::HashMap;

use crate::analysis::condition::{opposite, parts};
use crate::{Block, CompareOp, Expr, Kernel, Op, Value, Var};

/// The most comparisons that are known at once, and the most parts of one condition that are looked at.
const MAX_FACTS: usize = 96;

/// A comparison of two integers.
pub(super) type Comparison = (CompareOp, Value, Value);

/// Some comparisons that hold together, as a position in [`Survey`]'s tree of them. `None` is the empty set.
pub(super) type Facts = Option<usize>;

pub(super) struct Survey<'a> {
    kernel: &'a Kernel,
    pub definitions: Vec<Option<Expr>>,
    /// Each condition that must come out a certain way.
    pub required: Vec<(Value, bool, Facts)>,
    pub assignments: HashMap<Var, Vec<(Value, Facts)>>,
    /// For each set of facts: the latest, those before it, and how many they are in all.
    tree: Vec<(Comparison, Facts, usize)>,
    positions: HashMap<(Comparison, Facts), usize>,
}

impl<'a> Survey<'a> {
    pub fn of(kernel: &'a Kernel) -> Self {
        let mut survey = Self {
            kernel,
            definitions: kernel.definitions(),
            required: Vec::new(),
            assignments: HashMap::new(),
            tree: Vec::new(),
            positions: HashMap::new(),
        };
        survey.block(&kernel.body, None);
        survey
    }

    fn block(&mut self, block: &Block, mut facts: Facts) {
        for inst in block {
            match inst.op {
                Op::Check(holds, _) => self.required.push((holds, true, facts)),
                Op::Set(var, value) => self.assignments.entry(var).or_default().push((value, facts)),
                // As `assert!` is lowered.
                Op::If(condition, ref then, ref otherwise) if self.always_fails(then) => {
                    self.required.push((condition, false, facts));
                    self.block(otherwise, facts);
                }
                Op::If(condition, ref then, ref otherwise) => {
                    let sides = [(then, true), (otherwise, false)];
                    for (side, outcome) in sides {
                        let inside = self.given(facts, condition, outcome);
                        self.block(side, inside);
                    }
                    for (side, outcome) in sides {
                        if side.last().is_some_and(|last| last.op.is_jump()) {
                            facts = self.given(facts, condition, !outcome);
                        }
                    }
                }
                ref op => op.blocks().for_each(|nested| self.block(nested, facts)),
            }
        }
    }

    fn always_fails(&self, block: &Block) -> bool {
        let never = Some(Expr::Const(false.into()));
        block.iter().any(|inst| matches!(inst.op, Op::Check(holds, _) if self.definitions[holds.index()] == never))
    }

    /// `facts`, and what follows from an outcome.
    pub fn given(&mut self, mut facts: Facts, condition: Value, outcome: bool) -> Facts {
        for comparison in self.conjuncts(condition, outcome).into_iter().filter_map(Result::ok) {
            let count = facts.map_or(0, |at| self.tree[at].2);
            if count < MAX_FACTS {
                facts = Some(*self.positions.entry((comparison, facts)).or_insert_with(|| {
                    self.tree.push((comparison, facts, count + 1));
                    self.tree.len() - 1
                }));
            }
        }
        facts
    }

    /// The latest of some facts, and those before it.
    pub fn split(&self, facts: Facts) -> Option<(Comparison, Facts)> {
        facts.map(|at| (self.tree[at].0, self.tree[at].1))
    }

    /// The parts that together say the same as an outcome. One that is no comparison is an `Err`.
    pub fn conjuncts(&self, condition: Value, outcome: bool) -> Vec<Result<Comparison, (Value, bool)>> {
        let mut found = Vec::new();
        let mut pending = vec![(condition, outcome)];
        for _ in 0..MAX_FACTS {
            let Some((condition, outcome)) = pending.pop() else { break };
            match self.definitions[condition.index()] {
                definition if let Some(parts) = parts(definition, outcome) => pending.extend(parts.rev()),
                Some(Expr::Compare(op, x, y)) if self.kernel.ty(x).is_int() => {
                    found.push(Ok(if outcome { (op, x, y) } else { opposite(op, x, y) }));
                }
                _ => found.push(Err((condition, outcome))),
            }
        }
        found.extend(pending.into_iter().map(Err));
        found
    }
}
