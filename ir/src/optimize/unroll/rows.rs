//! Has a loop along a row load 16 bytes at a time, where the launch's scalars say that the row is aligned.
//!
//! ```text
//! loop {                           if n % 4 == 0 {
//!     sum += a[row * n + k]   =>       loop { p, q, r, s = wide a[row * n + k]; four turns }
//!     k += 1                       }
//! }                                the loop as it was, for the turns that are left
//! ```
//!
//! The test looks only at parameters, so that neighbouring items never take different loops.
//!
//! **It assumes** device form, and that every argument is aligned to 16 bytes.
//!
//! **It is right** because the loop has one exit, which the four turns are known to get past. So each would make its
//! load, from memory that nothing writes.

use super::loops::{Guard, append_turn, is_small_and_straight};
use super::rehearsal::{Constants, constants_on_entry, every_turn};
use crate::analysis::{CountedLoop, Induction};
use crate::{
    BinaryOp, Builder, CompareOp, Expr, Inst, Kernel, Label, Op, Place, Scalar, Source, Space, Unroll, Value, Var,
};

/// How many turns go together, and the most work that each may be.
const TURNS: u32 = 4;
const MAX_WORK: usize = 60;

/// The size of a wide load in bytes, and how many rows of one loop get them.
const WIDE: u32 = 16;
const MAX_ROWS: usize = 4;

/// How deep an index is followed.
const MAX_DEPTH: u32 = 6;

/// A load whose index rises by one in each turn.
struct Row {
    /// Its position in the loop's body.
    position: usize,
    /// Where the first turn loads from.
    start: Place,
    ty: Scalar,
    is_aligned: Value,
}

/// Says whether it found any such loop.
pub(crate) fn widen_rows(kernel: &mut Kernel) -> bool {
    let mut widened = false;
    if kernel.contains(|op| matches!(op, Op::Loop(..))) {
        let mut constants = constants_on_entry(kernel);
        kernel.rewrite(|b, op| {
            if let Op::Loop(label, ref body, Unroll::Auto | Unroll::By(TURNS)) = op
                && is_small_and_straight(label, body, MAX_WORK)
                && let Some(guard) = Guard::of(b, label, body, TURNS)
                && let known = constants.remove(&label).unwrap_or_default()
                && let Some(rows) = find_rows(b, label, body, guard.test, &known).filter(|rows| !rows.is_empty())
            {
                let always = b.constant(true);
                let are_aligned = rows.iter().fold(always, |all, row| b.and(all, row.is_aligned));
                b.when(are_aligned, |b| append_wide_loop(b, label, body, &guard, &rows));
                widened = true;
            }
            b.push(op);
        });
    }
    widened
}

fn find_rows(b: &mut Builder, label: Label, body: &[Inst], test: usize, known: &Constants) -> Option<Vec<Row>> {
    let counters = CountedLoop::of(b, label, body)?.counters;
    // This knows of no last turn, and so finds only what is affine on no condition.
    let mut induction = Induction::over(b, body);
    counters.iter().for_each(|counter| induction.declare(counter.read, counter.first, counter.step));
    let row = |(position, inst): (usize, &Inst)| {
        let Op::Let(value, Expr::Load(Place { root, index })) = inst.op else { return None };
        let ty = b.ty(value);
        let is_input =
            matches!(b.kernel()[root].space, Space::Global(it) if it.source == Source::Argument && !it.writable);
        let index = induction.affine(b, index).filter(|_| is_input && ty.size() * TURNS >= WIDE)?;
        let is_aligned = is_multiple(b, index.first, WIDE / ty.size(), known, MAX_DEPTH);
        let suits = b.as_const(index.step?)?.bits() == 1 && b.as_const(is_aligned) != Some(false.into());
        suits.then_some(Row { position, start: Place { root, index: index.first }, ty, is_aligned })
    };
    Some(every_turn(label, body).iter().enumerate().skip(test).filter_map(row).take(MAX_ROWS).collect())
}

/// A condition on parameters and `known` variables alone, under which `value` is a multiple of `power`, a power of two.
fn is_multiple(b: &mut Builder, value: Value, power: u32, known: &Constants, depth: u32) -> Value {
    match b.definition(value).filter(|_| depth > 0) {
        Some(Expr::Get(var)) if !known.contains_key(&var) => b.constant(false),
        Some(Expr::Const(_) | Expr::Param(_) | Expr::Get(_)) => {
            let rest = b.binary_imm(BinaryOp::And, value, power - 1);
            b.compare_imm(CompareOp::Eq, rest, 0)
        }
        Some(Expr::Cast(inner)) if b.ty(inner).is_int() => is_multiple(b, inner, power, known, depth - 1),
        Some(Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), x, y)) => {
            let [x, y] = [x, y].map(|operand| is_multiple(b, operand, power, known, depth - 1));
            if op == BinaryOp::Mul { b.or(x, y) } else { b.and(x, y) }
        }
        _ => b.constant(false),
    }
}

fn append_wide_loop(b: &mut Builder, label: Label, body: &[Inst], guard: &Guard, rows: &[Row]) {
    // Each turn finds its element of a row in a variable.
    let elements: Vec<Var> = rows.iter().map(|row| b.var("element", row.ty)).collect();
    let mut turn = body.to_vec();
    for (row, &element) in rows.iter().zip(&elements) {
        if let Op::Let(_, load) = &mut turn[row.position].op {
            *load = Expr::Get(element);
        }
    }
    turn.remove(guard.test);
    // The turns count in a variable of their own. The loop's counter then takes one step, as other passes expect.
    let in_turn = b.var("turn", b.kernel()[guard.counter].ty);
    for inst in &mut turn {
        inst.walk_mut(&mut |inst| match &mut inst.op {
            Op::Set(var, _) | Op::Let(_, Expr::Get(var)) if *var == guard.counter => *var = in_turn,
            _ => {}
        });
    }

    let indices: Vec<Var> = rows.iter().map(|row| b.var_from("along", row.start.index)).collect();
    b.repeat(|b, together| {
        guard.leave_if_near(b, together);
        let first = b.get(guard.counter);
        let next = b.binary_imm(BinaryOp::Add, first, guard.step * i128::from(TURNS));
        b.set(guard.counter, next);
        b.set(in_turn, first);
        let loaded: Vec<_> = rows.iter().zip(&indices).map(|(row, &index)| load_ahead(b, row, index)).collect();
        for at in 0..TURNS as usize {
            elements.iter().zip(&loaded).for_each(|(&element, values)| b.set(element, values[at]));
            append_turn(b, &turn, label, together);
        }
    });
}

/// Loads the elements of the next turns, and moves `index` past them.
fn load_ahead(b: &mut Builder, row: &Row, index: Var) -> Vec<Value> {
    let first = b.get(index);
    let values: Vec<_> = (0..TURNS).map(|_| b.value(row.ty)).collect();
    let at_once = (WIDE / row.ty.size()) as usize;
    for (offset, values) in (0_u32..).step_by(at_once).zip(values.chunks(at_once)) {
        let index = b.binary_imm(BinaryOp::Add, first, offset);
        b.push(Op::LoadWide(values.into(), Place { index, ..row.start }));
    }
    let next = b.binary_imm(BinaryOp::Add, first, TURNS);
    b.set(index, next);
    values
}
