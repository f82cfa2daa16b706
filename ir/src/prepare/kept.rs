//! Lists the checks that the optimiser has left in a kernel, so that its author can see what to rewrite.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Inst, Kernel, Location, Op, Span};

/// A check that a kernel makes on the device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeptCheck {
    /// Where it is.
    pub location: Location,
    /// What it would panic with, with a placeholder for each value.
    pub message: String,
    /// How often an item makes it. Of a check that has been inlined at several places, this is the most.
    pub frequency: Frequency,
}

/// How often an item makes a check, from the cheapest to the dearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Frequency {
    /// One test before a loop picks a copy of it that lacks the check.
    BeforeLoop,
    /// At most once.
    Once,
    /// In each turn of a loop.
    EachTurn,
}

impl fmt::Display for KeptCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Location { file, line, column } = self.location;
        let frequency = match self.frequency {
            Frequency::BeforeLoop => "before its loop",
            Frequency::Once => "once",
            Frequency::EachTurn => "in each turn",
        };
        write!(f, "{file}:{line}:{column}: {frequency}: {:?}", self.message)
    }
}

/// The checks of a kernel in source form, by line. Those that no line gave rise to are left out.
pub(super) fn list(kernel: &Kernel) -> Vec<KeptCheck> {
    let mut found = BTreeMap::new();
    visit(&kernel.body, Frequency::Once, &mut |inst, frequency| {
        if let Op::Check(_, message) = &inst.op
            && inst.span != Span::NONE
        {
            let Location { file, line, column } = kernel[inst.span];
            let most = found.entry((file, line, column, message.template())).or_insert(frequency);
            *most = frequency.max(*most);
        }
    });
    let kept = found.into_iter().map(|((file, line, column, message), frequency)| KeptCheck {
        location: Location { file, line, column },
        message: message.to_owned(),
        frequency,
    });
    kept.collect()
}

/// Visits each instruction of a block that runs with `frequency`.
fn visit<'a>(block: &'a [Inst], frequency: Frequency, note: &mut dyn FnMut(&'a Inst, Frequency)) {
    for inst in block {
        note(inst, frequency);
        if let Some((fast, original)) = versions(&inst.op) {
            visit(fast, frequency, note);
            visit(original, Frequency::BeforeLoop, note);
            continue;
        }
        let repeats = matches!(inst.op, Op::Loop(..)) && frequency != Frequency::BeforeLoop;
        inst.op.blocks().for_each(|nested| visit(nested, if repeats { Frequency::EachTurn } else { frequency }, note));
    }
}

/// If `op` is a versioned loop: the branch with the fast copy, and the original, which runs only if the guard fails.
///
/// The two have one span, which no two loops of a user's have unless one is the other's copy.
fn versions(op: &Op) -> Option<(&[Inst], &[Inst])> {
    let Op::Block(_, body) = op else { return None };
    let (last, earlier) = body.split_last().filter(|(last, _)| matches!(last.op, Op::Loop(..)))?;
    let is_copy = |inst: &Inst| matches!(inst.op, Op::Loop(..)) && inst.span == last.span;
    let is_guarded_copy = |inst: &Inst| matches!(&inst.op, Op::If(_, then, _) if then.iter().any(is_copy));
    earlier.last().is_some_and(is_guarded_copy).then(|| (earlier, std::slice::from_ref(last)))
}
