//! Finds the values that an innermost loop steps by the same amount in every turn.
//!
//! A compiler turns such an index into a pointer that it advances, but only while it has all its 64 bits. So the passes
//! that narrow indices leave these alone.

use std::collections::HashSet;

use crate::inspect::any_contains;
use crate::{BinaryOp, Block, Expr, Kernel, Op, Value, Var};

pub(super) struct Stepped {
    counters: HashSet<Var>,
    values: HashSet<Value>,
}

impl Stepped {
    pub fn of(kernel: &Kernel) -> Self {
        let definitions = kernel.definitions();
        let mut counters = HashSet::new();
        kernel.walk(|inst| {
            if let Op::Loop(_, body, _) = &inst.op
                && !any_contains(body, &mut |op| matches!(op, Op::Loop(..)))
            {
                find_counters(body, &definitions, &mut counters);
            }
        });
        let mut values = HashSet::new();
        kernel.walk(|inst| {
            let Op::Let(value, expr) = inst.op else { return };
            let is_stepped = match expr {
                Expr::Get(var) => counters.contains(&var),
                Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, x, y) => {
                    values.contains(&x) || values.contains(&y)
                }
                _ => false,
            };
            values.extend(is_stepped.then_some(value));
        });
        Self { counters, values }
    }

    pub fn var(&self, var: Var) -> bool {
        self.counters.contains(&var)
    }

    pub fn value(&self, value: Value) -> bool {
        self.values.contains(&value)
    }
}

fn find_counters(body: &Block, definitions: &[Option<Expr>], counters: &mut HashSet<Var>) {
    let inside: HashSet<_> = body.iter().flat_map(|inst| inst.op.results()).collect();
    let is_fixed = |step: Value| !inside.contains(&step) || matches!(definitions[step.index()], Some(Expr::Const(_)));
    for inst in body {
        if let Op::Set(var, next) = inst.op
            && let Some(Expr::Binary(BinaryOp::Add | BinaryOp::Sub, now, step)) = definitions[next.index()]
            && definitions[now.index()] == Some(Expr::Get(var))
            && is_fixed(step)
        {
            counters.insert(var);
        }
    }
}
