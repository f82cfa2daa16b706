//! What passes ask of an instruction: its operands, its results and its nested blocks.
//!
//! Each walk does its work behind `dyn`, so that it is compiled once, and not again for every closure.

use std::collections::HashSet;

use crate::{Block, Expr, Inst, Matrix, Message, Op, Place, TileOp, Value, Var, Window};

/// Defines the walks over the operands of an expression and of an operation, by shared or by mutable reference.
macro_rules! operand_walks {
    ($in_expr:ident, $in_op:ident $(, $mut:tt)?) => {
        fn $in_expr(expr: &$($mut)? Expr, visit: &mut dyn FnMut(&$($mut)? Value)) {
            match expr {
                Expr::Const(_) | Expr::Param(_) | Expr::Builtin(_) | Expr::Get(_) => {}
                Expr::Unary(_, a)
                | Expr::Math(_, a)
                | Expr::Cast(a)
                | Expr::Bitcast(a)
                | Expr::Opaque(a)
                | Expr::Ballot(a)
                | Expr::Alloc(a)
                | Expr::Load(Place { index: a, .. })
                | Expr::AtomicLoad(Place { index: a, .. }) => visit(a),
                Expr::Binary(_, a, b)
                | Expr::Compare(_, a, b)
                | Expr::Shuffle(a, b)
                | Expr::Atomic(_, Place { index: a, .. }, b) => [a, b].into_iter().for_each(visit),
                Expr::Fma(a, b, c) | Expr::Select(a, b, c) | Expr::CompareExchange(Place { index: a, .. }, b, c) => {
                    [a, b, c].into_iter().for_each(visit)
                }
            }
        }

        fn $in_op(op: &$($mut)? Op, visit: &mut dyn FnMut(&$($mut)? Value)) {
            match op {
                Op::Let(_, expr) => $in_expr(expr, visit),
                Op::Set(_, a) | Op::If(a, ..) | Op::LoadWide(_, Place { index: a, .. }) => visit(a),
                Op::Store(Place { index, .. }, a) | Op::AtomicStore(Place { index, .. }, a) => {
                    [index, a].into_iter().for_each(visit)
                }
                Op::StoreWide(Place { index: first, .. }, rest) => {
                    visit(first);
                    rest.into_iter().for_each(visit);
                }
                Op::Check(holds, Message { operands, item, .. }) => {
                    visit(holds);
                    operands.into_iter().chain(item).for_each(visit);
                }
                Op::Call { args: all, .. } | Op::Print(Message { operands: all, .. }) => all.into_iter().for_each(visit),
                Op::Tile(tile) => match &$($mut)? tile.op {
                    TileOp::Load(Window { corner: Place { index, .. }, strides, room }, value)
                    | TileOp::Store(Window { corner: Place { index, .. }, strides, room }, value) => {
                        [index, value].into_iter().chain(strides).chain(room).for_each(visit)
                    }
                    TileOp::Map(tiles, _) | TileOp::Reduce(_, tiles, _) => tiles.into_iter().for_each(visit),
                    TileOp::Transpose(tile) | TileOp::Broadcast(tile) => visit(tile),
                    TileOp::Mma { sum, factors: [left, right], .. } => [sum, left, right].into_iter().flatten().for_each(visit),
                },
                Op::Matrix(matrix) => {
                    let Matrix { places, args, .. } = &$($mut)? **matrix;
                    places.into_iter().map(|Place { index, .. }| index).chain(args).for_each(visit)
                }
                Op::Barrier | Op::Fence(_) | Op::Cold | Op::Block(..) | Op::Loop(..) => {}
                Op::Break(_) | Op::Continue(_) | Op::Return => {}
            }
        }
    };
}
operand_walks!(expr_operands, op_operands);
operand_walks!(expr_operands_mut, op_operands_mut, mut);

/// The pattern of the operations that neither define a value nor hold a block.
macro_rules! leaves_without_results {
    () => {
        Op::Set(..)
            | Op::Store(..)
            | Op::AtomicStore(..)
            | Op::StoreWide(..)
            | Op::Barrier
            | Op::Fence(_)
            | Op::Check(..)
            | Op::Print(_)
            | Op::Cold
            | Op::Break(_)
            | Op::Continue(_)
            | Op::Return
    };
}

impl Expr {
    /// Visits each value that it reads.
    pub fn operands(&self, mut visit: impl FnMut(Value)) {
        expr_operands(self, &mut |value| visit(*value));
    }

    /// Visits each value that it reads, to change it.
    pub fn operands_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        expr_operands_mut(self, &mut visit);
    }
}

#[deny(clippy::wildcard_enum_match_arm)]
impl Op {
    /// Visits each value that it reads, but not those that nested instructions read.
    pub fn operands(&self, mut visit: impl FnMut(Value)) {
        op_operands(self, &mut |value| visit(*value));
    }

    /// Visits each value that it reads, to change it.
    pub fn operands_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        op_operands_mut(self, &mut visit);
    }

    /// The values that it defines.
    pub fn results(&self) -> &[Value] {
        match self {
            Self::Let(value, _) => std::slice::from_ref(value),
            Self::LoadWide(values, _) => values,
            Self::Call { result, .. } => result.as_slice(),
            Self::Tile(tile) => &tile.results,
            Self::Matrix(matrix) => &matrix.results,
            leaves_without_results!() | Self::If(..) | Self::Block(..) | Self::Loop(..) => &[],
        }
    }

    /// The values that it defines, to change them.
    pub(crate) fn results_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Let(value, _) => std::slice::from_mut(value),
            Self::LoadWide(values, _) => values,
            Self::Call { result, .. } => result.as_mut_slice(),
            Self::Tile(tile) => &mut tile.results,
            Self::Matrix(matrix) => &mut matrix.results,
            leaves_without_results!() | Self::If(..) | Self::Block(..) | Self::Loop(..) => &mut [],
        }
    }

    /// The blocks nested in it.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match self {
            Self::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            Self::Block(_, body) | Self::Loop(_, body, _) => [Some(body), None],
            Self::Tile(tile) => [tile.op.formula().map(|formula| &formula.body), None],
            leaves_without_results!() | Self::Let(..) | Self::LoadWide(..) | Self::Call { .. } | Self::Matrix(_) => {
                [None, None]
            }
        };
        blocks.into_iter().flatten()
    }

    /// The blocks nested in it, to change them.
    pub(crate) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let blocks = match self {
            Self::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            Self::Block(_, body) | Self::Loop(_, body, _) => [Some(body), None],
            Self::Tile(tile) => [tile.op.formula_mut().map(|formula| &mut formula.body), None],
            leaves_without_results!() | Self::Let(..) | Self::LoadWide(..) | Self::Call { .. } | Self::Matrix(_) => {
                [None, None]
            }
        };
        blocks.into_iter().flatten()
    }
}

impl Inst {
    /// Visits it, and then every instruction nested in it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        self.op.blocks().flatten().for_each(|inst| inst.walk(visit));
    }

    /// Visits it, and then every instruction nested in it, to change them.
    pub fn walk_mut(&mut self, visit: &mut dyn FnMut(&mut Self)) {
        visit(self);
        self.op.blocks_mut().flatten().for_each(|inst| inst.walk_mut(visit));
    }

    /// Visits each break and continue, in it or nested in it, whose target lies outside it.
    pub(crate) fn exits(&self, mut visit: impl FnMut(&Op)) {
        let mut inner = HashSet::new();
        self.walk(&mut |inst| match inst.op {
            Op::Block(label, _) | Op::Loop(label, ..) => _ = inner.insert(label),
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
    pub fn contains(&self, test: &mut dyn FnMut(&Op) -> bool) -> bool {
        test(&self.op) || self.op.blocks().any(|block| any_contains(block, test))
    }
}

/// Whether [`Inst::contains`] holds of any instruction of `block`.
pub(crate) fn any_contains(block: &[Inst], test: &mut dyn FnMut(&Op) -> bool) -> bool {
    block.iter().any(|inst| inst.contains(test))
}
