//! Gives faults their control flow. A fault is recorded and not trapped, since a trap ruins CUDA for the whole process.
//!
//! ```text
//! check i < len        'faulted: {
//! x[i] = 1        =>       if len <= i { cold; note the fault; break 'faulted }
//!                          x[i] = 1
//!                          return
//!                      }
//!                      record the fault, if it is the launch's first
//! ```
//!
//! So a faulted item runs nothing more of the kernel. Where others would wait for it, [`lockstep`] takes over.

use super::record::{Recorder, Site};
use super::{Fields, lockstep, polls};
use crate::{Block, Builder, Grid, Inst, Kernel, Message, Op, Shape, Span, Var};

/// Replaces every check. `item` says which of a thread's items is running, where it does several.
pub(super) fn lower(kernel: &mut Kernel, fields: &mut Fields, shape: &Shape, item: Option<Var>) -> Vec<Site> {
    // Tiles leave no check before a barrier. But a group that waits for another must be stopped if that one faults.
    let checks_come_last = matches!(kernel.grid, Grid::Tiles(_)) && !kernel.has_atomic_arguments();
    if kernel.contains(Op::is_collective) && !checks_come_last {
        return lockstep::lower(kernel, fields, shape);
    }
    if !kernel.contains(Op::may_fault) {
        return Vec::new();
    }
    let claim = polls::insert(kernel, fields, false);
    // Nobody will wait at a barrier for a faulted item, so it simply leaves.
    kernel.rebuild(|b, body| {
        let mut recorder = Recorder::new(b, fields, claim);
        b.block(|b, faulted| {
            let body = replace_checks(b, body, &mut |b, message| {
                recorder.note(b, message);
                b.push(Op::Break(faulted));
            });
            b.splice(body);
            b.push(Op::Return);
        });
        b.set_span(Span::NONE);
        recorder.finish(b, item)
    })
}

/// Replaces each check in `block` with a branch to what `fail` appends, which must end in a jump.
///
/// Checks that follow each other share one branch.
pub(super) fn replace_checks(b: &mut Builder, block: Block, fail: &mut dyn FnMut(&mut Builder, Message)) -> Block {
    b.nested(|b| {
        let mut insts = block.into_iter().peekable();
        while let Some(Inst { mut op, span }) = insts.next() {
            b.set_span(span);
            if !matches!(op, Op::Check(..)) {
                op.blocks_mut().for_each(|nested| *nested = replace_checks(b, std::mem::take(nested), fail));
                b.push(op);
                continue;
            }
            let more = std::iter::from_fn(|| insts.next_if(|next| matches!(next.op, Op::Check(..))));
            let checks = [Inst { op, span }].into_iter().chain(more).filter_map(|inst| match inst.op {
                Op::Check(holds, message) => Some((holds, message, inst.span)),
                _ => None,
            });
            let checks: Vec<_> = checks.collect();
            let always = b.constant(true);
            let all_hold = checks.iter().fold(always, |all, &(holds, ..)| b.and(all, holds));
            let any_fails = b.not(all_hold);
            b.when_cold(any_fails, |b| {
                let last = checks.len() - 1;
                for (at, (holds, message, span)) in checks.into_iter().enumerate() {
                    b.set_span(span);
                    if at == last {
                        fail(b, message);
                    } else {
                        let fails = b.not(holds);
                        b.when(fails, |b| fail(b, message));
                    }
                }
            });
        }
    })
}
