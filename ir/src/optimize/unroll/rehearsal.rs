//! Guesses how many turns a loop takes, and whether it pays to unroll them all. Nothing relies on its being right.

use std::collections::HashMap;

use crate::analysis::exit_condition;
use crate::inspect::any_contains;
use crate::{BinaryOp, Block, Builder, Const, Expr, Inst, Kernel, Label, Op, Space, Unroll, Value, Var, is_cold};

/// The most work that a loop may unroll to.
const BUDGET: usize = 300;

/// The same if that makes constants of divisors, or of indices into arrays or tables, which then need no memory.
const BUDGET_WITH_GAINS: usize = 2400;

/// The same if the loop asks for it.
const BUDGET_ON_REQUEST: usize = 20_000;

/// The most work and turns of a loop over a stencil's neighbours.
const STENCIL_BUDGET: usize = 1000;
const STENCIL_TURNS: usize = 9;

/// About how many instructions a math function takes.
const MATH_WORK: usize = 40;

/// Which small loops are unrolled, besides those that ask for it or whose indices or divisors become constants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Appetite {
    /// Those that use an array or a table, or wait for other items. The rest do better to have their checks hoisted.
    Sparing,
    /// Those, and short ones that access memory and clamp, wrap or branch, as a loop over a stencil's neighbours does.
    Stencils,
    /// All of them.
    Eager,
}

/// The variables that are known to hold constants.
pub(super) type Constants = HashMap<Var, Const>;

fn assign(vars: &mut Constants, var: Var, constant: Option<Const>) {
    match constant {
        Some(constant) => vars.insert(var, constant),
        None => vars.remove(&var),
    };
}

/// For each loop, what the variables that it assigns hold as it starts.
pub(super) fn constants_on_entry(kernel: &Kernel) -> HashMap<Label, Constants> {
    fn visit(block: &Block, definitions: &[Option<Expr>], mut vars: Constants, found: &mut HashMap<Label, Constants>) {
        for inst in block {
            if let Op::Set(var, value) = inst.op {
                let constant =
                    if let Some(Expr::Const(constant)) = definitions[value.index()] { Some(constant) } else { None };
                assign(&mut vars, var, constant);
            } else if let Op::Loop(label, ..) = inst.op {
                inst.assignments(|var| found.entry(label).or_default().extend(vars.remove_entry(&var)));
            }
            let has_loop = |nested: &&Block| any_contains(nested, &mut |op| matches!(op, Op::Loop(..)));
            inst.op.blocks().filter(has_loop).for_each(|nested| visit(nested, definitions, vars.clone(), found));
            // What follows a branch never sees a side that ends in a jump.
            let is_left = |side: &Block| matches!(inst.op, Op::If(..)) && side.last().is_some_and(|it| it.op.is_jump());
            for nested in inst.op.blocks().filter(|nested| !is_left(nested)).flatten() {
                nested.assignments(|var| _ = vars.remove(&var));
            }
        }
    }
    let mut found = HashMap::new();
    visit(&kernel.body, &kernel.definitions(), Constants::new(), &mut found);
    found
}

/// About how many machine instructions it takes.
pub(crate) fn work(inst: &Inst) -> usize {
    let own = match inst.op {
        Op::Let(_, Expr::Const(_) | Expr::Get(_)) | Op::Set(..) => 0,
        Op::Let(_, Expr::Math(..) | Expr::Binary(BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot, ..)) => MATH_WORK,
        _ => 1,
    };
    own + inst.op.blocks().flatten().map(work).sum::<usize>()
}

/// The part of a loop's body that no `continue` skips.
pub(super) fn every_turn(label: Label, body: &[Inst]) -> &[Inst] {
    let may_continue = |inst: &Inst| inst.contains(&mut |op| *op == Op::Continue(label));
    &body[..body.iter().position(may_continue).unwrap_or(body.len())]
}

/// Whether the body of a loop accesses memory, and also clamps, wraps or branches.
fn handles_edges(b: &Builder, body: &[Inst]) -> bool {
    let mut chooses = |op: &Op| match *op {
        Op::Let(value, Expr::Select(..) | Expr::Binary(BinaryOp::Min | BinaryOp::Max | BinaryOp::Rem, ..)) => {
            b.ty(value).is_int()
        }
        Op::If(_, ref then, _) => !is_cold(then) && !then.last().is_some_and(|last| matches!(last.op, Op::Break(_))),
        _ => false,
    };
    any_contains(body, &mut chooses) && any_contains(body, &mut |op| op.access().is_some())
}

/// A run of a loop that follows only its constants.
pub(super) struct Rehearsal {
    vars: Constants,
    values: HashMap<Value, Const>,
    /// What has been left to do at run time.
    work: usize,
    /// Whether a divisor, or an index into an array or a table, has become a constant.
    gains: bool,
    /// Whether the loop is worth unrolling if it is small.
    suits: bool,
    appetite: Appetite,
}

impl Rehearsal {
    /// Starts from what [`constants_on_entry`] found.
    pub fn new(vars: Constants, appetite: Appetite) -> Self {
        Self { vars, values: HashMap::new(), work: 0, gains: false, suits: appetite == Appetite::Eager, appetite }
    }

    /// How many turns the loop starts, if it is seen to end within its budget.
    pub fn count_turns(mut self, b: &Builder, label: Label, body: &[Inst], hint: Unroll) -> Option<usize> {
        let certain = every_turn(label, body).len();
        let is_stencil = self.appetite == Appetite::Stencils && handles_edges(b, body);
        for turn in 1.. {
            let mut is_tested = false;
            self.values.clear();
            for (at, inst) in body.iter().enumerate() {
                match exit_condition(inst).filter(|_| at < certain).and_then(|leaves| self.known(b, leaves)) {
                    Some(leaves) if leaves.as_bool() => return Some(turn),
                    Some(_) => is_tested = true,
                    None => self.follow(b, inst, at < certain),
                }
            }
            let budget = match hint {
                Unroll::Full => BUDGET_ON_REQUEST,
                _ if self.gains => BUDGET_WITH_GAINS,
                _ if is_stencil && turn <= STENCIL_TURNS => STENCIL_BUDGET,
                _ if self.suits => BUDGET,
                _ => 0,
            };
            if !is_tested || self.work.max(turn) > budget {
                break;
            }
        }
        None
    }

    fn known(&self, b: &Builder, value: Value) -> Option<Const> {
        self.values.get(&value).copied().or_else(|| b.as_const(value))
    }

    /// `is_certain` says that every turn which gets this far runs `inst`.
    fn follow(&mut self, b: &Builder, inst: &Inst, is_certain: bool) {
        let mut folded = 0;
        inst.walk(&mut |nested| match nested.op {
            Op::Let(value, expr) if let Some(constant) = self.evaluate(b, value, expr) => {
                self.values.insert(value, constant);
                folded += work(nested);
            }
            Op::Set(var, value) => {
                let assigned = self.known(b, value).filter(|_| is_certain && std::ptr::eq(nested, inst));
                assign(&mut self.vars, var, assigned);
            }
            // Its later turns may read what it assigns.
            Op::Loop(..) => nested.assignments(|var| _ = self.vars.remove(&var)),
            Op::Let(_, Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)) => {
                self.gains |=
                    b.ty(divisor).is_int() && self.values.contains_key(&divisor) && b.as_const(divisor).is_none();
            }
            ref op => {
                self.suits |= op.is_collective();
                let Some((place, _)) = op.access() else { return };
                let is_array = matches!(b.kernel()[place.root].space, Space::Private(_) | Space::Constant(_));
                self.suits |= is_array;
                self.gains |= is_array && self.values.contains_key(&place.index);
            }
        });
        self.work += work(inst).saturating_sub(folded);
    }

    fn evaluate(&self, b: &Builder, value: Value, expr: Expr) -> Option<Const> {
        match expr {
            Expr::Get(var) => self.vars.get(&var).copied(),
            _ => expr.evaluate(b.ty(value), |operand| self.known(b, operand)),
        }
    }
}
