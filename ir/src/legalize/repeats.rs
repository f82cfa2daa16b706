//! Hides the terms that conditional sums repeat; see [`HIDE_REPEATED_TERMS`](crate::Workarounds::HIDE_REPEATED_TERMS).
//!
//! ```text
//! loop {                             loop {
//!     u = (t ^ y) + s          =>        u = (t ^ y) + (s ^ hidden zero)
//!     t = select c, u, t                 t = select c, u, t
//! }                                  }
//! ```
//!
//! A compiler may turn almost any term into a shift, so all are hidden. It then takes that work out of the loop.

use std::collections::{HashMap, HashSet};

use super::idioms::{Disguise, hide};
use crate::{BinaryOp, Block, Expr, Kernel, Op, Value, Var};

/// Keeps a compiler from seeing how a term came about, if more than one conditional sum of integers may have it.
pub fn hide_repeated_terms(kernel: &mut Kernel) {
    let mut survey = Survey { definitions: kernel.definitions(), ..Survey::default() };
    survey.block(&kernel.body, false);
    let uses = survey.repeated_terms(kernel);
    if uses.is_empty() {
        return;
    }
    kernel.rewrite(|b, mut op| {
        if let Op::Let(sum, Expr::Binary(_, x, y)) = &mut op {
            for (_, term) in [x, y].into_iter().enumerate().filter(|(side, _)| uses.contains(&(*sum, *side))) {
                *term = hide(b, *term, Disguise::Zero);
            }
        }
        b.push(op);
    });
}

/// A sum or a difference, and which of its two operands is meant.
type Use = (Value, usize);

#[derive(Default)]
struct Survey {
    definitions: Vec<Option<Expr>>,
    /// The variables that each of the present loops assigns, outermost first.
    loops: Vec<HashSet<Var>>,
    /// For each value, in how many of the loops around it it changes, counting from the outermost.
    levels: HashMap<Value, usize>,
    /// The values that are chosen or assigned under a condition, each with the number of loops around that.
    conditional: Vec<(Value, usize)>,
}

impl Survey {
    /// `is_conditional` says that the block is in a branch, within the innermost loop.
    fn block(&mut self, block: &Block, is_conditional: bool) {
        let depth = self.loops.len();
        for inst in block {
            let level = self.level(&inst.op);
            self.levels.extend(inst.op.results().iter().map(|&result| (result, level)));
            match inst.op {
                Op::Let(_, Expr::Select(_, x, y)) => self.conditional.extend([(x, depth), (y, depth)]),
                Op::Set(_, value) if is_conditional => self.conditional.push((value, depth)),
                Op::Loop(_, ref body, _) => {
                    let mut assigned = HashSet::new();
                    inst.assignments(|var| _ = assigned.insert(var));
                    self.loops.push(assigned);
                    self.block(body, false);
                    self.loops.pop();
                }
                // A block is there to be left early.
                ref op => op.blocks().for_each(|nested| self.block(nested, true)),
            }
        }
    }

    /// That of an operation's results. A load is taken to give the same each time.
    fn level(&self, op: &Op) -> usize {
        let mut level = 0;
        match op {
            Op::Let(_, Expr::Get(var)) => {
                level = self.loops.iter().take_while(|assigned| assigned.contains(var)).count()
            }
            _ if op.effects().is_observable() => level = self.loops.len(),
            _ => op.operands(|operand| level = level.max(self.levels[&operand])),
        }
        level
    }

    fn repeated_terms(&self, kernel: &Kernel) -> HashSet<Use> {
        let mut repeated = HashSet::new();
        let mut first_uses = HashMap::new();
        let mut seen = HashSet::new();
        let mut sums = self.conditional.clone();
        while let Some((sum, depth)) = sums.pop() {
            let is_invariant = |value| self.levels[&value] < depth;
            if !kernel.ty(sum).is_int() || is_invariant(sum) || !seen.insert(sum) {
                continue;
            }
            let added = match self.definitions[sum.index()] {
                Some(Expr::Cast(inner) | Expr::Opaque(inner)) => {
                    sums.push((inner, depth));
                    continue;
                }
                // No one instruction adds more than a word.
                _ if kernel.ty(sum).size() > 4 => continue,
                Some(Expr::Binary(BinaryOp::Add, x, y)) => vec![x, y],
                Some(Expr::Binary(BinaryOp::Sub, x, _)) => vec![x],
                _ => continue,
            };
            for (side, term) in added.into_iter().enumerate().filter(|&(_, term)| self.may_be_shift(term)) {
                let first = *first_uses.entry(term).or_insert((sum, side));
                if is_invariant(term) || first.0 != sum {
                    repeated.extend([first, (sum, side)]);
                }
                sums.push((term, depth));
            }
        }
        repeated
    }

    fn may_be_shift(&self, term: Value) -> bool {
        match self.definitions[term.index()] {
            Some(Expr::Const(_) | Expr::Param(_) | Expr::Builtin(_) | Expr::Compare(..)) => false,
            Some(Expr::Cast(inner) | Expr::Opaque(inner)) => self.may_be_shift(inner),
            _ => true,
        }
    }
}
