//! A branch as selects.

use std::collections::HashSet;

use crate::{Block, Builder, Expr, Op, Value, Var};

impl Builder {
    /// Computes both sides of a branch, and assigns to each variable what the chosen side would have.
    ///
    /// The sides may only use variables, and compute what is defined for any operands.
    pub fn speculate(&mut self, condition: Value, then: Block, otherwise: Block) {
        let span = self.span();
        let then = self.values_of(then);
        let otherwise = self.values_of(otherwise);
        self.set_span(span);
        let mut done = HashSet::new();
        for &(var, _) in then.iter().chain(&otherwise).filter(|(var, _)| done.insert(*var)) {
            let [first, second] =
                [&then, &otherwise].map(|side| last_assigned(side, var).unwrap_or_else(|| self.get(var)));
            let chosen = self.select(condition, first, second);
            self.set(var, chosen);
        }
    }

    /// Appends the values of a block, and gives its assignments instead of making them.
    fn values_of(&mut self, block: Block) -> Vec<(Var, Value)> {
        let mut assignments = Vec::new();
        self.rewrite(block, &mut |b, op| match op {
            Op::Set(var, value) => assignments.push((var, value)),
            Op::Cold => {}
            Op::Let(old, Expr::Get(var)) if let Some(new) = last_assigned(&assignments, var) => b.alias(old, new),
            op => b.push(op),
        });
        assignments
    }
}

fn last_assigned(assignments: &[(Var, Value)], var: Var) -> Option<Value> {
    assignments.iter().rev().find(|(assigned, _)| *assigned == var).map(|&(_, value)| value)
}
