//! Joins the stores with which both sides of a branch end. One side's store goes lane by lane, whereas the joined one
//! has every lane that entered the branch.
//!
//! ```text
//! if c { out[i] = a } else { out[i] = b }   =>   if c { x = a } else { x = b }; out[i] = x
//! ```
//!
//! **It is right** because each store passes only assignments and arithmetic, and goes to an equal index.

use falx_ir::{Block, Builder, Inst, Kernel, Op, Place, Value};

/// How deep two indices are compared.
const MAX_DEPTH: u32 = 6;

pub(super) fn join_stores(kernel: &mut Kernel) {
    kernel.rewrite(|b, op| {
        let Op::If(condition, mut then, mut otherwise) = op else { return b.push(op) };
        let mut joined = Vec::new();
        while let Some((left, place, x)) = last_store(&mut then)
            && let Some((right, other, y)) = last_store(&mut otherwise)
            && place.root == other.root
            && b.ty(x) == b.ty(y)
            && are_equal(b, place.index, other.index, MAX_DEPTH)
        {
            let var = b.var("stored", b.ty(x));
            left.op = Op::Set(var, x);
            right.op = Op::Set(var, y);
            joined.push((place, other.index, var));
        }
        b.push(Op::If(condition, then, otherwise));
        for (place, other, var) in joined.into_iter().rev() {
            let index = recompute(b, place.index, other);
            let value = b.get(var);
            b.store(Place { index, ..place }, value);
        }
    });
}

fn last_store(block: &mut Block) -> Option<(&mut Inst, Place, Value)> {
    let is_passed = |op: &Op| matches!(op, Op::Set(..)) || matches!(op, Op::Let(..)) && op.access().is_none();
    let last = block.iter_mut().rfind(|inst| !is_passed(&inst.op))?;
    let Op::Store(place, value) = last.op else { return None };
    Some((last, place, value))
}

/// Whether two values are the same, or are the same cheap function of values that are.
fn are_equal(b: &Builder, x: Value, y: Value, depth: u32) -> bool {
    if x == y {
        return true;
    }
    let (Some(mut left), Some(right)) = (b.definition(x), b.definition(y)) else { return false };
    let mut others = operands(b, y).into_iter();
    left.operands_mut(|operand| {
        let equal = others.next().filter(|&other| depth > 0 && are_equal(b, *operand, other, depth - 1));
        *operand = equal.unwrap_or(*operand);
    });
    left == right && left.is_cheap() && b.ty(x) == b.ty(y)
}

/// What two values that [`are_equal`] are, after the branch. One that both sides use was defined before it.
fn recompute(b: &mut Builder, x: Value, y: Value) -> Value {
    let Some(mut expr) = b.definition(x).filter(|_| x != y) else { return x };
    let mut others = operands(b, y).into_iter();
    expr.operands_mut(|operand| *operand = recompute(b, *operand, others.next().unwrap_or(*operand)));
    b.emit(b.ty(x), expr)
}

fn operands(b: &Builder, value: Value) -> Vec<Value> {
    let mut operands = Vec::new();
    b.definition(value).inspect(|expr| expr.operands(|operand| operands.push(operand)));
    operands
}
