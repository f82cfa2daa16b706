//! Code that the subgroups of a group disagree on, but that the lanes of each go through together.
//!
//! ```text
//! if subgroup == 0 {            if any lane has faulted { state = faulted }
//!     x = shuffle y       =>    if running { if subgroup == 0 { x = shuffle y } }
//! }
//! ```
//!
//! **It is right** because the lanes are proven to agree on getting there, and after the vote either all of them are
//! running or none is. So each has computed all that the subgroup's control slice needs from before.

use std::collections::BTreeSet;

use super::control::ControlSlice;
use super::{FAULTED, Lockstep, RUNNING, Team, target_state};
use crate::analysis::Uniformity;
use crate::{Builder, Inst, Level, Op};

impl<'a> Lockstep<'a> {
    /// What is uniform in a subgroup, if `inst` is a branch, a block or a loop that each can go through by itself.
    pub(super) fn subgroups_go_alone(&self, inst: &Inst) -> Option<&'a Uniformity> {
        let is_nested = inst.op.blocks().next().is_some();
        self.team
            .in_subgroup
            .filter(|_| is_nested && Level::needed_by(std::slice::from_ref(inst)) == Some(Level::Subgroup))
    }

    pub(super) fn by_subgroups(&mut self, b: &mut Builder, inst: Inst, uniform: &'a Uniformity) {
        b.set_span(inst.span);
        if self.can_fault {
            let faulted = self.is(b, FAULTED);
            let [any] = self.vote(b, Level::Subgroup, [faulted]);
            b.when_cold(any, |b| self.enter(b, FAULTED));
        }
        let mut exits = BTreeSet::new();
        inst.exits(|jump| _ = exits.insert(target_state(jump)));
        let code = vec![inst];
        let subgroup = Team {
            control: ControlSlice::of(&code, uniform, self.definitions),
            widest: Level::Subgroup,
            end: b.label(),
            skipping: BTreeSet::new(),
            exits,
            in_subgroup: None,
        };
        let group = std::mem::replace(&mut self.team, subgroup);
        let body = b.nested(|b| self.block(b, code));
        let Team { end, exits, .. } = std::mem::replace(&mut self.team, group);

        let running = self.is(b, RUNNING);
        b.when(running, |b| b.push(Op::Block(end, body)));
        self.team.skipping.extend(exits);
        self.agreed = None;
    }
}
