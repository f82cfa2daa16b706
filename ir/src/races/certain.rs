//! Finds a race that every launch of several items has, such as `total[0] += x[i]`.
//!
//! It follows the code that every item runs, into the first turn of each loop that is known to have one. On the way it
//! numbers the values that are the same for all items, so that it can tell when two indices are.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};

use crate::analysis::{Dependence, Origin};
use crate::{Block, Builtin, Const, Expr, Inst, Kernel, Location, Op, Place, Root, Scalar, Space, Value, Var};

/// An update of one plain element that items all make, unconditionally and at the same index.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CertainRace {
    /// The name of the memory.
    pub name: String,
    /// The store.
    pub location: Location,
    /// Whether each group has an element of its own, so that only a group of several items races.
    pub within_groups: bool,
}

impl CertainRace {
    /// For a verified kernel in source form.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let mut walk = Walk {
            kernel,
            values: HashMap::new(),
            vars: HashMap::new(),
            exprs: HashMap::new(),
            loaded: HashMap::new(),
            found: None,
        };
        _ = walk.block(&kernel.body);
        walk.found
    }
}

/// What is known of a value that is the same for all items.
#[derive(Clone, Copy)]
struct Shared {
    /// The first value that is known to equal it.
    first: Value,
    constant: Option<Const>,
    /// Whether it is the same only within each group.
    by_group: bool,
}

struct Walk<'a> {
    kernel: &'a Kernel,
    values: HashMap<Value, Shared>,
    vars: HashMap<Var, Shared>,
    /// By their first operands.
    exprs: HashMap<(Scalar, Expr), Shared>,
    /// What has been loaded from each root and shared index since the last barrier.
    loaded: HashMap<(Root, Value, Scalar), Vec<Value>>,
    found: Option<CertainRace>,
}

impl Walk<'_> {
    /// Breaks where some item may not get any further, or where items may have taken turns by a lock.
    fn block(&mut self, block: &Block) -> ControlFlow<()> {
        for inst in block {
            match &inst.op {
                &Op::Let(value, expr) if !inst.op.is_collective() => self.define(value, expr),
                &Op::Set(var, value) => match self.values.get(&value) {
                    Some(&shared) => _ = self.vars.insert(var, shared),
                    None => _ = self.vars.remove(&var),
                },
                &Op::Store(place, value) => self.store(place, value, self.kernel[inst.span]),
                &Op::Check(holds, _) if self.constant(holds) == Some(false.into()) => return Break(()),
                Op::If(condition, then, otherwise) if let Some(known) = self.constant(*condition) => {
                    self.block(if known.as_bool() { then } else { otherwise })?;
                }
                Op::Block(_, body) | Op::Loop(_, body, _) => {
                    _ = self.block(body);
                    self.pass_over(inst)?;
                }
                _ => self.pass_over(inst)?,
            }
        }
        Continue(())
    }

    /// Forgets whatever an instruction may change.
    fn pass_over(&mut self, inst: &Inst) -> ControlFlow<()> {
        let may_lock = |op: &Op| match op {
            Op::Loop(_, body, _) => body.iter().any(|inst| inst.contains(&mut Op::is_atomic)),
            _ => op.effects().orders_memory && !op.is_collective(),
        };
        let mut ends = inst.contains(&mut |op| *op == Op::Return || may_lock(op));
        inst.exits(|_| ends = true);
        inst.assignments(|var| _ = self.vars.remove(&var));
        if inst.contains(&mut Op::is_collective) {
            self.loaded.clear();
        }
        if ends { Break(()) } else { Continue(()) }
    }

    fn constant(&self, value: Value) -> Option<Const> {
        self.values.get(&value)?.constant
    }

    fn define(&mut self, value: Value, expr: Expr) {
        let shared = match expr {
            Expr::Get(var) => self.vars.get(&var).copied(),
            Expr::Builtin(Builtin::Group(_)) => self.number(value, expr, true),
            Expr::Builtin(Builtin::Range(_) | Builtin::GroupSize(_) | Builtin::GroupCount(_)) => {
                self.number(value, expr, false)
            }
            Expr::Builtin(_) => None,
            Expr::Load(place) if !self.kernel[place.root].space.is_read_only() => {
                if let Some(index) = self.values.get(&place.index) {
                    self.loaded.entry((place.root, index.first, self.kernel.ty(value))).or_default().push(value);
                }
                None
            }
            _ if expr.is_pure() || matches!(expr, Expr::Load(_)) => self.number(value, expr, false),
            _ => None,
        };
        self.values.extend(shared.map(|shared| (value, shared)));
    }

    /// For an expression that is shared if its operands are.
    fn number(&mut self, value: Value, mut expr: Expr, mut by_group: bool) -> Option<Shared> {
        let ty = self.kernel.ty(value);
        let constant =
            if let Expr::Const(constant) = expr { Some(constant) } else { expr.evaluate(ty, |x| self.constant(x)) };
        let mut is_shared = true;
        expr.operands_mut(|operand| match self.values.get(operand) {
            Some(shared) => {
                by_group |= shared.by_group;
                *operand = shared.first;
            }
            None => is_shared = false,
        });
        let key = (ty, constant.map_or(expr, Expr::Const));
        is_shared.then(|| *self.exprs.entry(key).or_insert(Shared { first: value, constant, by_group }))
    }

    fn store(&mut self, Place { root, index }: Place, value: Value, location: Location) {
        let Some(index) = self.values.get(&index) else { return };
        let within_groups = match self.kernel[root].space {
            Space::Global(_) => index.by_group,
            Space::Local(_) => true,
            Space::Private(_) | Space::Constant(_) => return,
        };
        let is_wanted = self.found.as_ref().is_none_or(|found| found.within_groups && !within_groups);
        let Some(loads) = self.loaded.get(&(root, index.first, self.kernel.ty(value))).filter(|_| is_wanted) else {
            return;
        };
        let origin = |op: &Op| match op {
            Op::Let(result, _) if loads.contains(result) => Origin::Source,
            _ => Origin::Operands,
        };
        if Dependence::of(self.kernel, origin).value(value) {
            self.found = Some(CertainRace { name: self.kernel[root].name.clone(), location, within_groups });
        }
    }
}
