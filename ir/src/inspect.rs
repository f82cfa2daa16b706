//! What passes ask of an instruction: its operands, its results, its nested blocks and its effects.

use crate::{BinaryOp, Block, Expr, Inst, Op, Place, UnaryOp, Value, Var};

/// Calls `$visit` on each operand of an expression, by shared or by mutable reference.
macro_rules! expr_operands {
    ($expr:expr, $visit:ident) => {
        match $expr {
            Expr::Const(_) | Expr::Param(_) | Expr::Builtin(_) | Expr::Get(_) => {}
            Expr::Unary(_, a)
            | Expr::Math(_, a)
            | Expr::Cast(a)
            | Expr::Bitcast(a)
            | Expr::Opaque(a)
            | Expr::Ballot(a)
            | Expr::Alloc(a)
            | Expr::Load(Place { index: a, .. })
            | Expr::AtomicLoad(Place { index: a, .. }) => $visit(a),
            Expr::Binary(_, a, b)
            | Expr::Compare(_, a, b)
            | Expr::Shuffle(a, b)
            | Expr::Atomic(_, Place { index: a, .. }, b) => [a, b].into_iter().for_each($visit),
            Expr::Fma(a, b, c) | Expr::Select(a, b, c) | Expr::CompareExchange(Place { index: a, .. }, b, c) => {
                [a, b, c].into_iter().for_each($visit)
            }
        }
    };
}

/// The same for an operation.
macro_rules! op_operands {
    ($op:expr, $visit:ident, $iter:ident) => {
        match $op {
            Op::Let(_, expr) => expr_operands!(expr, $visit),
            Op::Set(_, a) | Op::If(a, ..) | Op::LoadWide(_, Place { index: a, .. }) => $visit(a),
            Op::Store(Place { index, .. }, a) | Op::AtomicStore(Place { index, .. }, a) => {
                [index, a].into_iter().for_each($visit)
            }
            Op::StoreWide(Place { index, .. }, values) => [index].into_iter().chain(values).for_each($visit),
            Op::Call { args, .. } => args.$iter().for_each($visit),
            Op::Check(a, message) => [a].into_iter().chain(message.operands.$iter()).for_each($visit),
            Op::Print(message) => message.operands.$iter().for_each($visit),
            Op::Barrier | Op::Fence(_) | Op::Block(..) | Op::Loop(..) => {}
            Op::Break(_) | Op::Continue(_) | Op::Return => {}
        }
    };
}

impl Expr {
    /// Visits each value that it reads.
    pub fn operands(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |value: &Value| visit(*value);
        expr_operands!(self, visit);
    }

    /// Visits each value that it reads, to change it.
    pub fn operands_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        expr_operands!(self, visit);
    }

    /// Whether the result depends on the operands alone, and nothing else happens.
    pub fn is_pure(&self) -> bool {
        !self.has_effect() && !matches!(self, Self::Get(_) | Self::Load(_))
    }

    /// Whether it is pure, quick, and defined for any operands, so that it can run where it was not asked for.
    pub fn is_cheap(&self) -> bool {
        use BinaryOp::{Atan2, Div, Hypot, Pow, Rem};
        self.is_pure()
            && !matches!(
                self,
                Self::Math(..) | Self::Unary(UnaryOp::Sqrt, _) | Self::Binary(Div | Rem | Pow | Atan2 | Hypot, ..)
            )
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(&self) -> bool {
        matches!(
            self,
            Self::AtomicLoad(_)
                | Self::Atomic(..)
                | Self::CompareExchange(..)
                | Self::Shuffle(..)
                | Self::Ballot(_)
                | Self::Alloc(_)
        )
    }
}

impl Op {
    /// Visits each value that it reads, but not those that nested instructions read.
    pub fn operands(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |value: &Value| visit(*value);
        op_operands!(self, visit, iter);
    }

    /// Visits each value that it reads, to change it.
    pub fn operands_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        op_operands!(self, visit, iter_mut);
    }

    /// The values that it defines.
    pub fn results(&self) -> &[Value] {
        match self {
            Self::Let(value, _) => std::slice::from_ref(value),
            Self::LoadWide(values, _) => values,
            Self::Call { result, .. } => result.as_slice(),
            _ => &[],
        }
    }

    /// The values that it defines, to change them.
    pub fn results_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Let(value, _) => std::slice::from_mut(value),
            Self::LoadWide(values, _) => values,
            Self::Call { result, .. } => result.as_mut_slice(),
            _ => &mut [],
        }
    }

    /// The blocks nested in it.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match self {
            Self::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            Self::Block(_, body) | Self::Loop(_, body, _) => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    /// The blocks nested in it, to change them.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let blocks = match self {
            Self::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            Self::Block(_, body) | Self::Loop(_, body, _) => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    /// The place that it accesses, and a value that has the type of the access.
    pub fn access(&self) -> Option<(Place, Value)> {
        match *self {
            Self::Store(place, value)
            | Self::AtomicStore(place, value)
            | Self::Let(
                value,
                Expr::Load(place)
                | Expr::AtomicLoad(place)
                | Expr::Atomic(_, place, _)
                | Expr::CompareExchange(place, ..),
            ) => Some((place, value)),
            Self::LoadWide(ref values, place) | Self::StoreWide(place, ref values) => Some((place, *values.first()?)),
            _ => None,
        }
    }

    /// Whether it may change the place that it accesses.
    pub fn writes(&self) -> bool {
        matches!(
            self,
            Self::Store(..)
                | Self::StoreWide(..)
                | Self::AtomicStore(..)
                | Self::Let(_, Expr::Atomic(..) | Expr::CompareExchange(..))
        )
    }

    /// Whether it is an atomic access.
    pub fn is_atomic(&self) -> bool {
        matches!(
            self,
            Self::AtomicStore(..) | Self::Let(_, Expr::AtomicLoad(_) | Expr::Atomic(..) | Expr::CompareExchange(..))
        )
    }

    /// Whether it is a shuffle or a ballot.
    pub fn is_subgroup(&self) -> bool {
        matches!(self, Self::Let(_, Expr::Shuffle(..) | Expr::Ballot(_)))
    }

    /// Whether several items must reach it together.
    pub fn is_collective(&self) -> bool {
        self.is_subgroup() || matches!(self, Self::Barrier)
    }

    /// Whether it is a break, a continue or a return.
    pub fn is_jump(&self) -> bool {
        matches!(self, Self::Break(_) | Self::Continue(_) | Self::Return)
    }
}

impl Inst {
    /// Visits it, and then every instruction nested in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.op.blocks().flatten().for_each(|inst| inst.walk(visit));
    }

    /// Visits it, and then every instruction nested in it, to change them.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        self.op.blocks_mut().flatten().for_each(|inst| inst.walk_mut(visit));
    }

    /// Visits each break and continue, in it or nested in it, whose target lies outside it.
    pub fn exits(&self, mut visit: impl FnMut(&Op)) {
        let mut inner = Vec::new();
        self.walk(&mut |inst| match inst.op {
            Op::Block(label, _) | Op::Loop(label, ..) => inner.push(label),
            Op::Break(label) | Op::Continue(label) if !inner.contains(&label) => visit(&inst.op),
            _ => {}
        });
    }

    /// Visits the variable of each assignment that is it, or is nested in it.
    pub fn assignments(&self, mut visit: impl FnMut(Var)) {
        self.walk(&mut |inst| {
            if let Op::Set(var, _) = inst.op {
                visit(var);
            }
        });
    }

    /// Whether its operation, or any nested in it, satisfies `test`.
    pub fn contains(&self, test: &mut impl FnMut(&Op) -> bool) -> bool {
        test(&self.op) || self.op.blocks().flatten().any(|inst| inst.contains(test))
    }
}
