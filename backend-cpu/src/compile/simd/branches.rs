//! Moves what it can out of branches. An access on one side goes lane by lane, whereas one that is outside has every
//! lane that enters the branch. And where lanes seldom agree, it is quicker to compute two short sides than to test.
//!
//! ```text
//! if c { out[i] = x[i] } else { out[i] = -x[i] }   =>   a = x[i]; out[i] = select c, a, -a
//! ```
//!
//! **It is right** because both sides make each access that moves, at an equal index, and it passes no access that it
//! could conflict with. What is computed for the wrong side cannot trap.

use falx_ir::analysis::{Dependence, Origin};
use falx_ir::{BinaryOp, Block, Builder, Builtin, Expr, Inst, Kernel, Op, Place, UnaryOp, Value, Var};

/// How deep two indices are compared.
const MAX_DEPTH: u32 = 6;

/// The most that both sides may cost together, in simple instructions, if they are both to be computed.
const MAX_SPECULATED: u32 = 32;

pub(super) fn flatten(kernel: &mut Kernel) {
    let from = |is_source: &dyn Fn(&Op) -> bool| {
        Dependence::of(kernel, |op| if is_source(op) { Origin::Source } else { Origin::Operands })
    };
    let of_lane = from(&|op| matches!(op, Op::Let(_, Expr::Builtin(Builtin::LocalId(0)))));
    // Lanes mostly agree on a condition of their ids alone.
    let of_data = from(&|op| op.access().is_some() || op.results().iter().any(|&value| kernel.ty(value).is_float()));
    kernel.rewrite(|b, op| {
        let Op::If(condition, mut then, mut otherwise) = op else { return b.push(op) };
        join_loads(b, &mut then, &mut otherwise);
        let stores = join_stores(b, &mut then, &mut otherwise);
        let cost: Option<u32> = then.iter().chain(&otherwise).map(|inst| speculation_cost(b, &inst.op)).sum();
        if of_lane.value(condition) && of_data.value(condition) && cost.is_some_and(|cost| cost <= MAX_SPECULATED) {
            b.speculate(condition, then, otherwise);
        } else {
            b.push(Op::If(condition, then, otherwise));
        }
        for (place, other, var) in stores.into_iter().rev() {
            let index = recompute(b, place.index, other);
            let value = b.get(var);
            b.store(Place { index, ..place }, value);
        }
    });
    falx_ir::remove_dead_code(kernel);
}

/// What an operation costs, if it may run where it was not asked for.
fn speculation_cost(b: &Builder, op: &Op) -> Option<u32> {
    match *op {
        Op::Set(..) | Op::Let(_, Expr::Const(_) | Expr::Param(_) | Expr::Get(_)) => Some(0),
        Op::Let(value, Expr::Unary(UnaryOp::Sqrt, _) | Expr::Binary(BinaryOp::Div, ..)) if b.ty(value).is_float() => {
            Some(8)
        }
        Op::Let(_, expr) if expr.is_cheap() => Some(1),
        _ => None,
    }
}

/// Appends the loads with which both sides start, and has the sides read variables in their place.
fn join_loads(b: &mut Builder, then: &mut Block, otherwise: &mut Block) {
    for (left, place, x) in first_loads(then) {
        let is_equal = |&(_, other, y): &(&mut Inst, Place, Value)| are_one_access(b, (place, x), (other, y));
        let Some((right, other, y)) = first_loads(otherwise).find(is_equal) else { continue };
        let index = recompute(b, place.index, other.index);
        let loaded = b.load(b.ty(x), Place { index, ..place });
        let var = b.var_from("loaded", loaded);
        left.op = Op::Let(x, Expr::Get(var));
        right.op = Op::Let(y, Expr::Get(var));
    }
}

fn first_loads(block: &mut Block) -> impl Iterator<Item = (&mut Inst, Place, Value)> {
    let is_passed = |op: &Op| matches!(op, Op::Set(..) | Op::Let(..)) && !op.effects().synchronizes();
    block.iter_mut().take_while(move |inst| is_passed(&inst.op)).filter_map(|inst| {
        let Op::Let(value, Expr::Load(place)) = inst.op else { return None };
        Some((inst, place, value))
    })
}

/// Has both sides assign variables in place of the stores with which they end. Gives each store's place, its index on
/// the other side and its variable, the last store first.
fn join_stores(b: &mut Builder, then: &mut Block, otherwise: &mut Block) -> Vec<(Place, Value, Var)> {
    let mut joined = Vec::new();
    while let Some((left, place, x)) = last_store(then)
        && let Some((right, other, y)) = last_store(otherwise)
        && are_one_access(b, (place, x), (other, y))
    {
        let var = b.var("stored", b.ty(x));
        left.op = Op::Set(var, x);
        right.op = Op::Set(var, y);
        joined.push((place, other.index, var));
    }
    joined
}

fn are_one_access(b: &Builder, (place, x): (Place, Value), (other, y): (Place, Value)) -> bool {
    place.root == other.root && b.ty(x) == b.ty(y) && are_equal(b, place.index, other.index, MAX_DEPTH)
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

/// What two values that [`are_equal`] are, outside the branch. One that both sides use was defined before it.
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
