//! A kernel whose items each give a value, and the code that runs those items and combines their values.
//!
//! The two stay apart in source form, so that a pass or a [`Proof`](crate::Proof) which looks at the kernel's body sees
//! one item of an ordinary launch. [`inline_items`] then puts a copy of that body wherever the reduction runs an item.
//!
//! ```text
//! body:       i = id(0)                    for k in first..end {
//!             check i < len                    check k < len, in item k
//!             value = x[i]           =>        value = x[k]
//! reduction:  for k in first..end {            total += value
//!                 item(k)                  }
//!                 total += value
//!             }
//! ```
//!
//! **It assumes** that the reduction runs each item of the range once, and none outside it.

use crate::{Block, Builder, Builtin, Const, Expr, Grid, Inst, Kernel, Op, Value};

/// What runs in place of a kernel's body. It shares the kernel's tables, and reads each item's value from variables.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Reduction {
    /// The code of one thread. It runs an item by a call of [`Reduction::ITEM`], with that item's id.
    pub body: Block,
    /// For each dimension of the items' range, the position of the parameter that holds its size. The launch is then
    /// over an `NdRange` of one dimension. If there are none, each thread is one item, and the call takes no id.
    pub range: Vec<u32>,
}

impl Reduction {
    /// The function of an [`Op::Call`] that runs the kernel's body.
    pub const ITEM: u32 = u32::MAX;
}

impl Kernel {
    /// The parameters that hold the size of the range, if that is not the range of the launch.
    pub(crate) fn reduced_range(&self) -> Option<&[u32]> {
        self.reduction.as_ref().map(|reduction| &reduction.range[..]).filter(|range| !range.is_empty())
    }
}

/// Makes an ordinary kernel of one with a reduction.
pub(crate) fn inline_items(kernel: &mut Kernel) {
    let Some(Reduction { body, range }) = kernel.reduction.take() else { return };
    if !range.is_empty() {
        kernel.grid = Grid::NdRange(1);
    }
    kernel.rebuild(|b, item| {
        b.rewrite(body, &mut |b, op| match op {
            Op::Call { function: Reduction::ITEM, args: id, .. } => run_item(b, &item, &id, &range),
            op => b.push(op),
        });
    });
}

fn run_item(b: &mut Builder, item: &[Inst], id: &[Value], range: &[u32]) {
    let copy = b.duplicate(item);
    // Each item starts with its variables at zero.
    for inst in &copy {
        inst.assignments(|var| {
            let zero = b.constant(Const::from_bits(b.kernel()[var].ty, 0));
            b.set(var, zero);
        });
    }
    let returns = copy.iter().any(|inst| inst.contains(&mut |op| *op == Op::Return));
    let done = b.label();
    let copy = b.nested(|b| {
        b.rewrite(copy, &mut |b, op| match op {
            Op::Let(old, Expr::Builtin(Builtin::Id(dim))) if !id.is_empty() => b.alias(old, id[usize::from(dim)]),
            Op::Let(size, Expr::Builtin(Builtin::Range(dim))) if !id.is_empty() => {
                b.push(Op::Let(size, Expr::Param(range[usize::from(dim)])));
            }
            Op::Check(holds, mut message) => {
                message.item = id.to_vec();
                b.push(Op::Check(holds, message));
            }
            Op::Return => b.push(Op::Break(done)),
            op => b.push(op),
        });
    });
    if returns { b.push(Op::Block(done, copy)) } else { b.splice(copy) }
}
