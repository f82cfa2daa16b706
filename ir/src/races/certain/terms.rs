//! Numbers the values that are the same for all items, so that equal ones are known to be.

use std::collections::HashMap;

use crate::{BinaryOp, Builtin, Const, Expr, Grid, Kernel, Param, Scalar, UnaryOp, Value};

/// Such a value. Two that are computed alike are one term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Term(Value);

/// What a term depends on. Each takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Basis {
    /// The range and the scalars, which the host knows.
    Launch,
    /// What only the device knows, such as the elements of a buffer that is only read.
    Memory,
    /// The id of the group.
    Group,
}

#[derive(Default)]
pub(super) struct Terms {
    /// Each operand is the position of an earlier one.
    definitions: Vec<(Scalar, Expr, Basis)>,
    known: HashMap<(Scalar, Expr), Term>,
}

impl Terms {
    /// The term for an expression, if `operand` has one for each of its operands. It depends on `basis` too.
    pub fn of(
        &mut self,
        ty: Scalar,
        mut expr: Expr,
        mut basis: Basis,
        operand: impl Fn(Value) -> Option<Term>,
    ) -> Option<Term> {
        if let Some(constant) = expr.evaluate(ty, |value| self.constant(operand(value)?)) {
            return Some(self.of_constant(constant));
        }
        let mut has_all = true;
        expr.operands_mut(|value| match operand(*value) {
            Some(term) => {
                basis = basis.max(self.basis(term));
                *value = term.0;
            }
            None => has_all = false,
        });
        has_all.then(|| self.intern(ty, expr, basis))
    }

    pub fn of_constant(&mut self, constant: Const) -> Term {
        self.intern(constant.ty(), Expr::Const(constant), Basis::Launch)
    }

    fn intern(&mut self, ty: Scalar, expr: Expr, basis: Basis) -> Term {
        *self.known.entry((ty, expr)).or_insert_with(|| {
            self.definitions.push((ty, expr, basis));
            Term(Value(self.definitions.len() as u32 - 1))
        })
    }

    /// For an expression whose operands are terms already.
    fn combine(&mut self, ty: Scalar, expr: Expr) -> Term {
        self.of(ty, expr, Basis::Launch, |value| Some(Term(value))).expect("each operand has a term")
    }

    pub fn always(&mut self) -> Term {
        self.of_constant(true.into())
    }

    pub fn not(&mut self, a: Term) -> Term {
        self.combine(Scalar::Bool, Expr::Unary(UnaryOp::Not, a.0))
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        if a == b { a } else { self.combine(Scalar::Bool, Expr::Binary(BinaryOp::And, a.0, b.0)) }
    }

    pub fn or(&mut self, a: Term, b: Term) -> Term {
        let always = self.always();
        match a == b || a == always {
            true => a,
            false => self.combine(Scalar::Bool, Expr::Binary(BinaryOp::Or, a.0, b.0)),
        }
    }

    pub fn select(&mut self, condition: Term, a: Term, b: Term) -> Term {
        if a == b { a } else { self.combine(self.definitions[a.0.index()].0, Expr::Select(condition.0, a.0, b.0)) }
    }

    pub fn basis(&self, term: Term) -> Basis {
        self.definitions[term.0.index()].2
    }

    pub fn constant(&self, term: Term) -> Option<Const> {
        if let Expr::Const(constant) = self.definitions[term.0.index()].1 { Some(constant) } else { None }
    }

    /// What the host needs to work out a `bool` that depends only on the launch.
    pub fn condition(&self, kernel: &Kernel, term: Term) -> Condition {
        let mut steps = Vec::new();
        self.append(kernel, term.0, &mut steps, &mut HashMap::new());
        Condition { steps }
    }

    /// Appends the steps that a term needs and `placed` lacks, and gives its position among them.
    fn append(&self, kernel: &Kernel, term: Value, steps: &mut Vec<Step>, placed: &mut HashMap<Value, Value>) -> Value {
        if let Some(&position) = placed.get(&term) {
            return position;
        }
        let (ty, mut expr, _) = self.definitions[term.index()];
        expr.operands_mut(|operand| *operand = self.append(kernel, *operand, steps, placed));
        steps.push(match (expr, kernel.grid) {
            (Expr::Param(position), _) => Step::Param(kernel.params[position as usize]),
            (Expr::Builtin(Builtin::Range(at)), Grid::Range(count) | Grid::NdRange(count) | Grid::Tiles(count)) => {
                Step::Range((count - 1 - at).into())
            }
            _ => Step::Compute(ty, expr),
        });
        *placed.entry(term).or_insert(Value(steps.len() as u32 - 1))
    }
}

/// A test of a launch's range and scalars. Its result is that of the last step.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Condition {
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Param(Param),
    /// The size of the range on an axis.
    Range(usize),
    /// Each operand is the position of an earlier step.
    Compute(Scalar, Expr),
}

impl Condition {
    /// Whether it is known to hold for this range, on axes x, y and z, and this parameter block.
    pub fn holds(&self, range: [u64; 3], params: &[u8]) -> bool {
        let mut results = Vec::<Option<Const>>::with_capacity(self.steps.len());
        for step in &self.steps {
            results.push(match *step {
                Step::Param(param) => param.read(params),
                Step::Range(axis) => Some(range[axis].into()),
                Step::Compute(ty, expr) => expr.evaluate(ty, |operand| results[operand.index()]),
            });
        }
        results.last() == Some(&Some(true.into()))
    }
}
