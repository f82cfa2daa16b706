//! The operations of matrix units.
//!
//! The assembler has a team wait after each step if anything reads the sums of a product that is running, and a `mov`
//! counts. So sums that run on from one turn of a loop to the next never leave their variables' registers.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use falx_ir::{Expr, Inst, Kernel, Matrix, MatrixOp, Op, Scalar, Value, Var};

use super::Emitter;
use super::declaration::map_name;
use super::operand::{Class, Operand};
use crate::matrix::Assembly;

/// The values that are read from a variable, and can use its register in place of a copy.
pub(super) fn running_sums(kernel: &Kernel) -> HashSet<Value> {
    let mut found = HashSet::new();
    if !crate::matrix::is_architecture_specific(kernel) {
        return found;
    }
    let mut uses = vec![0_u32; kernel.values.len()];
    kernel.walk(|inst| inst.op.operands(|value| uses[value.index()] += 1));
    find_running_sums(&kernel.body, &uses, &mut found);
    found
}

fn find_running_sums(block: &[Inst], uses: &[u32], found: &mut HashSet<Value>) {
    // The values that their variables still hold.
    let mut current = HashMap::<Value, Var>::new();
    for (position, inst) in block.iter().enumerate() {
        if let Op::Let(value, Expr::Get(var)) = inst.op {
            current.insert(value, var);
        } else if let Op::Matrix(matrix) = &inst.op {
            for (&sum, &result) in matrix.args.iter().zip(&matrix.results) {
                let Some(&var) = current.get(&sum).filter(|_| uses[sum.index()] == 1) else { continue };
                let is_started = matches!(matrix.op, MatrixOp::StartTeamProduct(_)) && uses[result.index()] == 1;
                let is_awaited = matches!(matrix.op, MatrixOp::AwaitTeamProducts(_));
                if is_awaited || is_started && is_assigned_next(&block[position + 1..], var, result) {
                    found.insert(sum);
                }
            }
        }
        inst.walk(&mut |inst| {
            if let Op::Set(var, _) = inst.op {
                current.retain(|_, holder| *holder != var);
            }
        });
        inst.op.blocks().for_each(|nested| find_running_sums(nested, uses, found));
    }
}

/// Whether a block assigns `value` to `var` before it branches or reads a variable.
fn is_assigned_next(block: &[Inst], var: Var, value: Value) -> bool {
    let is_plain = |op: &&Op| matches!(op, Op::Set(..) | Op::Matrix(_)) || matches!(op, Op::Let(_, it) if it.is_pure());
    let mut next = block.iter().map(|inst| &inst.op).take_while(is_plain);
    next.find(|op| matches!(op, Op::Set(assigned, _) if *assigned == var)) == Some(&Op::Set(var, value))
}

impl Emitter<'_> {
    pub(super) fn matrix(&mut self, matrix: &Matrix) {
        let Assembly { text, in_place } = Assembly::of(matrix);
        let mut operands = Vec::new();
        if !in_place {
            let classes = matrix.results.iter().map(|&result| Class::of(self.kernel.ty(result)));
            operands.extend(classes.map(|class| self.registers.fresh(class)));
        }
        if let MatrixOp::AwaitTeamProducts(_) = matrix.op {
            self.assemble(&text, &[]);
            operands.extend(matrix.args.iter().map(|&sum| self.copy(self.kernel.ty(sum), self.value(sum))));
        } else {
            operands.extend(matrix.args.iter().map(|&arg| self.own_register(arg)));
            operands.extend(matrix.places.iter().map(|&place| self.byte_address(place)));
            operands.extend(matrix.op.array_map().map(|map| self.map_address(map)));
            self.assemble(&text, &operands);
        }
        for (result, register) in matrix.results.iter().zip(operands) {
            self.values[result.index()] = Some(register);
        }
    }

    fn map_address(&mut self, map: u32) -> Operand {
        let parameter = self.read(Scalar::U64, "mov.b64", map_name(map as usize));
        self.compute(Scalar::U64, "cvta.param.u64", &[parameter])
    }

    /// One that holds a value, and may be overwritten.
    fn own_register(&mut self, value: Value) -> Operand {
        let operand = self.value(value);
        if self.running_sums.contains(&value) { operand } else { self.copy(self.kernel.ty(value), operand) }
    }

    pub(super) fn assemble(&mut self, text: &str, operands: &[Operand]) {
        let mut pieces = text.split('%');
        let mut line = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
            let number: usize = piece[..piece.len() - rest.len()].parse().expect("each `%` starts an operand");
            let _ = write!(line, "{}{rest}", operands[number]);
        }
        let _ = writeln!(self.body, "    {line}");
    }
}
