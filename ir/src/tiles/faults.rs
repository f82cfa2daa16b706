//! Faults in a kernel of tiles, which end the whole group at once.
//!
//! ```text
//! check i < len          'end: {
//! …                =>        if len <= i { cold; site = 1; operands = …; break 'end }
//!                            …
//!                        }
//!                        wait for what is in flight
//!                        check site != 1
//! ```
//!
//! A check in a formula fails for some items only. Those skip the rest of the formula, and the group votes after it.

use std::collections::HashMap;

use super::Lowering;
use crate::{Builder, CompareOp, Label, Message, Op, Scalar, Span, Value, Var};

/// The checks that have been put off until the kernel's end.
pub(super) struct Faults {
    /// The position of the item's first failed check, plus one; or zero.
    site: Var,
    sites: Vec<Site>,
    /// Where a message's operand is kept, by its position and type.
    operands: HashMap<(usize, Scalar), Var>,
}

#[derive(PartialEq)]
struct Site {
    span: Span,
    /// It has no operands.
    message: Message,
    operands: Vec<Var>,
}

impl Faults {
    pub fn new(b: &mut Builder) -> Self {
        Self { site: b.var("failed_check", Scalar::U32), sites: Vec::new(), operands: HashMap::new() }
    }

    /// Notes a fault and leaves `exit`, unless a condition holds.
    pub fn check(&mut self, b: &mut Builder, holds: Value, message: &Message, exit: Label) {
        let mut message = message.clone();
        let values = std::mem::take(&mut message.operands);
        let kept = values.iter().enumerate().map(|(position, &operand)| {
            let ty = b.ty(operand);
            *self.operands.entry((position, ty)).or_insert_with(|| b.var("failed_operand", ty))
        });
        let operands: Vec<_> = kept.collect();
        let site = Site { span: b.span(), message, operands: operands.clone() };
        let position = self.sites.iter().position(|known| *known == site).unwrap_or_else(|| {
            self.sites.push(site);
            self.sites.len() - 1
        });

        let fails = b.not(holds);
        b.when_cold(fails, |b| {
            let failed = self.has_failed(b);
            let is_first = b.not(failed);
            b.when(is_first, |b| {
                let site = b.constant(position as u32 + 1);
                b.set(self.site, site);
                operands.iter().zip(&values).for_each(|(&var, &operand)| b.set(var, operand));
            });
            b.push(Op::Break(exit));
        });
    }

    fn has_failed(&self, b: &mut Builder) -> Value {
        let site = b.get(self.site);
        b.compare_imm(CompareOp::Ne, site, 0)
    }

    /// Fails the check that has been noted, if one has.
    pub fn report(&mut self, b: &mut Builder) {
        let failed = self.has_failed(b);
        b.when_cold(failed, |b| {
            let site = b.get(self.site);
            for (number, Site { span, mut message, operands }) in (1_u32..).zip(self.sites.drain(..)) {
                b.set_span(span);
                message.operands = operands.into_iter().map(|var| b.get(var)).collect();
                let is_another = b.compare_imm(CompareOp::Ne, site, number);
                b.check(is_another, message);
            }
        });
    }
}

impl Lowering<'_> {
    /// Ends the group if any of its items has faulted. This is also a barrier.
    pub(super) fn leave_if_any_faulted(&mut self) {
        let failed = self.faults.has_failed(&mut self.b);
        let is_first = self.b.compare_imm(CompareOp::Eq, self.item, 0);
        let start = self.b.constant(0_u32);
        for (writes, vote) in [(is_first, 0_u32), (failed, 1)] {
            let vote = self.b.constant(vote);
            self.when(writes, |this| this.write_scratch(0..1, start, vote));
            self.b.push(Op::Barrier);
        }
        let any = self.read_scratch(0..1, start, Scalar::Bool);
        self.b.push(Op::Barrier);
        self.b.when_cold(any, |b| b.push(Op::Break(self.end)));
    }
}
