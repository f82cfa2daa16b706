//! Finds the code that even a faulted item must run to stay in step with its group.

use std::collections::HashSet;

use crate::analysis::Uniformity;
use crate::{Expr, Inst, Op, Value, Var};

/// The barriers and subgroup operations, the uniform control flow around them, and whatever decides that flow.
///
/// It is that of a group or of a subgroup, and holds only where all of that is together; elsewhere nothing is uniform.
pub(super) struct ControlSlice<'a> {
    uniform: &'a Uniformity,
    definitions: &'a [Option<Expr>],
    values: HashSet<Value>,
    vars: HashSet<Var>,
}

impl<'a> ControlSlice<'a> {
    /// The slice of some `code` of a kernel with these `definitions`.
    pub fn of(code: &[Inst], uniform: &'a Uniformity, definitions: &'a [Option<Expr>]) -> Self {
        let mut slice = Self { uniform, definitions, values: HashSet::new(), vars: HashSet::new() };
        loop {
            let known = slice.vars.len();
            slice.grow(code);
            if slice.vars.len() == known {
                return slice;
            }
        }
    }

    /// Whether a group that reaches `inst` together runs it together, faulted items included.
    pub fn includes(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Let(value, _) => self.values.contains(&value),
            Op::Set(var, _) => self.vars.contains(&var),
            // Such a check may guard a load or a division that is in the slice.
            Op::Check(holds, _) => self.uniform.value(holds),
            Op::Break(_) | Op::Continue(_) => true,
            Op::If(condition, ..) => self.uniform.value(condition) && self.steers(inst),
            Op::Loop(label, ..) => self.uniform.turns(label) && self.steers(inst),
            Op::Block(..) => self.steers(inst),
            _ => false,
        }
    }

    /// Whether it holds a collective operation, an assignment in the slice, or a jump out of it.
    fn steers(&self, inst: &Inst) -> bool {
        let mut steers =
            inst.contains(&mut |op| op.is_collective() || matches!(op, Op::Set(var, _) if self.vars.contains(var)));
        inst.exits(|_| steers = true);
        steers
    }

    fn grow(&mut self, block: &[Inst]) {
        for inst in block.iter().rev() {
            if self.includes(inst) {
                if let Op::Set(_, value) | Op::Check(value, _) | Op::If(value, ..) = inst.op {
                    self.need(value);
                }
                inst.op.blocks().for_each(|nested| self.grow(nested));
            }
        }
    }

    fn need(&mut self, value: Value) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            // Every lane casts its vote in a ballot anyway, and a faulted one need not work it out.
            let definition = self.definitions[value.index()].filter(|expr| expr.effects().convergent.is_none());
            match definition.filter(|_| self.values.insert(value)) {
                Some(Expr::Get(var)) => _ = self.vars.insert(var),
                Some(expr) => expr.operands(|operand| pending.push(operand)),
                None => {}
            }
        }
    }
}
