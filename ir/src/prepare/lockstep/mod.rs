//! Faults in a kernel with barriers or subgroup operations, which every item must go on reaching.
//!
//! Each item has a state: running, faulted, or skipping to the target of a jump that not all have taken. The kernel is
//! cut into its [`ControlSlice`], which every item runs, and the predicated regions in between, which only running
//! items do.
//!
//! ```text
//! for k in 0..n {              for k in 0..n {
//!     check i + k < len            if running { if len <= i + k { state = faulted } else { tile[lane] = x[i + k] } }
//!     tile[lane] = x[i + k]   =>   barrier
//!     barrier                  }
//! }
//! ```
//!
//! Where items may have diverged, a branch around a barrier is flattened, so that all pass through both sides, and a loop
//! around one turns until a vote finds nobody running. The barrier itself is a vote, and faults if some items run while
//! others skip. A kernel whose barriers are all under uniform control needs no such votes.
//!
//! A branch or a loop that only subgroups disagree on, and that holds no barrier, needs one vote, on the way in. A healthy
//! subgroup then goes through it as a group would, with a control slice of its own.
//!
//! **It assumes** that nothing uniform relies on a divergent check. `propagate` and `structure` see to that.
//!
//! **It is right** because a faulted item goes on to run only these:
//! - Cheap expressions, whose values it never uses outside the control slice.
//! - Barriers and subgroup operations, which touch no memory.
//! - The control slice. That is uniform, so each load and division in it is one that a healthy item would make too, and
//!   the uniform checks that guard them are in it. If one of those fails, the whole group leaves.
//!
//! **It ends** because each loop of the control slice votes now and then on whether anyone has faulted, and each loop that
//! a healthy item might never leave has one of the [`polls`].

mod control;
mod subgroup;

use std::collections::{BTreeSet, HashMap, HashSet};

use self::control::ControlSlice;
use super::checks::replace_checks;
use super::polls::{self, every};
use super::record::{Recorder, Site};
use super::vote::Votes;
use super::{Fields, subgroups};
use crate::analysis::Uniformity;
use crate::inspect::any_contains;
use crate::{
    Block, Builder, CompareOp, Expr, Inst, Kernel, Label, Level, Message, Op, Scalar, Shape, Span, Unroll, Value, Var,
};

const RUNNING: u32 = 0;
const FAULTED: u32 = 1;

/// How many turns a uniform loop takes between two votes on whether anyone has faulted. Its bound may be the very
/// mistake that the fault has found, so it cannot be left to run out.
const TURNS_BETWEEN_VOTES: u32 = 1024;

/// The state of an item that skips to the end of `label`.
fn breaking(label: Label) -> u32 {
    2 + 2 * label.0
}

/// The state of an item that skips to the next turn of `label`.
fn continuing(label: Label) -> u32 {
    3 + 2 * label.0
}

pub(super) fn lower(kernel: &mut Kernel, fields: &mut Fields, shape: &Shape) -> Vec<Site> {
    returns_to_breaks(kernel);
    let has = |level| kernel.contains(|op| op.effects().convergent == Some(level));
    let has_subgroups = has(Level::Subgroup);
    let subgroups_converge = !has_subgroups || subgroups::uniformity(kernel, shape).converges();
    let group_converges = !has(Level::Group) || Uniformity::of(kernel, Level::Group).converges();
    let can_fault = kernel.contains(Op::may_fault) || !subgroups_converge || !group_converges;
    let claim = polls::insert(kernel, fields, can_fault);
    let definitions = &kernel.definitions();
    let in_group = Uniformity::of(kernel, Level::Group);
    let in_subgroup = (has_subgroups && subgroups_converge).then(|| subgroups::uniformity(kernel, shape));
    let control = ControlSlice::of(&kernel.body, &in_group, definitions);
    let mut uses = HashMap::new();
    count_uses(&kernel.body, &mut uses);
    kernel.rebuild(|b, body| {
        let mut pass = Lockstep {
            team: Team {
                control,
                widest: Level::needed_by(&body).unwrap_or(Level::Subgroup),
                end: b.label(),
                skipping: BTreeSet::new(),
                exits: BTreeSet::new(),
                in_subgroup: in_subgroup.as_ref(),
            },
            definitions,
            uses,
            can_fault,
            recorder: Recorder::new(b, fields, claim),
            state: b.var("state", Scalar::U32),
            votes: Votes::default(),
            group_votes: false,
            subgroups_converge,
            may_fault: any_contains(&body, &mut Op::may_fault),
            agreed: None,
        };
        let body = b.nested(|b| pass.block(b, body));
        if pass.group_votes {
            pass.votes.reset(b);
        }
        b.push(Op::Block(pass.team.end, body));
        b.set_span(Span::NONE);
        pass.recorder.finish(b, None)
    })
}

/// An item that returns early parts from its group like one that breaks.
fn returns_to_breaks(kernel: &mut Kernel) {
    kernel.rebuild(|b, body| {
        b.block(|b, end| b.rewrite(body, &mut |b, op| b.push(if op == Op::Return { Op::Break(end) } else { op })));
    });
}

fn count_uses(block: &[Inst], uses: &mut HashMap<Value, usize>) {
    for inst in block {
        inst.walk(&mut |inst| inst.op.operands(|value| *uses.entry(value).or_default() += 1));
    }
}

/// The items that go through the code in hand together: a group, or one subgroup.
struct Team<'a> {
    control: ControlSlice<'a>,
    /// The widest set of items that the code needs together anywhere.
    widest: Level,
    /// Left by all of them at once, when they have faulted or jump out of the code.
    end: Label,
    /// The skipping states that an item may be in here. If there are none, they are together.
    skipping: BTreeSet<u32>,
    /// The states of those that jump out of the code.
    exits: BTreeSet<u32>,
    /// For a group whose subgroups may go their own ways, what is uniform in each.
    in_subgroup: Option<&'a Uniformity>,
}

struct Lockstep<'a> {
    team: Team<'a>,
    definitions: &'a [Option<Expr>],
    uses: HashMap<Value, usize>,
    /// Whether any item may ever fault.
    can_fault: bool,
    recorder: Recorder<'a>,
    state: Var,
    votes: Votes,
    /// Whether a vote relies on their memory having been reset at the start.
    group_votes: bool,
    /// Whether the lanes of a subgroup are proven to be together at each subgroup operation.
    subgroups_converge: bool,
    /// Whether the kernel has a check, or a vote so far may have faulted.
    may_fault: bool,
    /// The items that are known, since the last change of state, not to be a mix of running and skipping ones.
    agreed: Option<Level>,
}

impl Lockstep<'_> {
    fn block(&mut self, b: &mut Builder, block: Block) {
        let mut region = Block::new();
        let mut defined = HashSet::<Value>::new();
        for inst in block {
            let shared = self.team.skipping.is_empty() && self.team.control.includes(&inst);
            // Any item can compute this, and it then stays visible, and constant if it is one, in later regions.
            let mut speculable = matches!(inst.op, Op::Let(_, expr) if expr.is_cheap());
            inst.op.operands(|operand| speculable &= !defined.contains(&operand));
            if speculable {
                b.splice(vec![inst]);
                continue;
            }
            if !shared && !inst.contains(&mut Op::is_collective) {
                inst.exits(|jump| self.part(target_state(jump)));
                defined.extend(inst.op.results());
                region.push(inst);
                continue;
            }
            // A value in the control slice depends on nothing in a region, so it need not cut one short.
            if !(shared && matches!(inst.op, Op::Let(..))) {
                self.region(b, std::mem::take(&mut region));
                defined.clear();
            }
            if !shared && let Some(uniform) = self.subgroups_go_alone(&inst) {
                self.by_subgroups(b, inst, uniform);
                continue;
            }
            let Inst { mut op, span } = inst;
            op.operands_mut(|value| *value = b.resolve(*value));
            b.set_span(span);
            if shared { self.together(b, op) } else { self.apart(b, op) }
        }
        self.region(b, region);
    }

    /// Appends code that only running items run.
    fn region(&mut self, b: &mut Builder, mut region: Block) {
        let Some(first) = region.first() else { return };
        b.set_span(first.span);
        let mut inside = HashMap::new();
        count_uses(&region, &mut inside);
        let results = region.iter().flat_map(|inst| inst.op.results());
        let escaping = results.filter(|value| self.uses.get(value) != inside.get(value));
        let escaping: Vec<_> = escaping.map(|&value| (value, b.var("", b.ty(value)))).collect();
        let keep = escaping.iter().map(|&(value, var)| Inst { op: Op::Set(var, value), span: Span::NONE });
        let kept = region.len() - usize::from(region.last().is_some_and(|last| last.op.is_jump()));
        region.splice(kept..kept, keep);

        let running = self.is(b, RUNNING);
        b.when(running, |b| {
            b.block(|b, done| {
                let mut inner = BTreeSet::from([done]);
                for inst in &region {
                    inst.walk(&mut |inst| {
                        if let Op::Block(label, _) | Op::Loop(label, ..) = inst.op {
                            inner.insert(label);
                        }
                    });
                }
                let region = b.nested(|b| b.splice(region));
                let region = replace_checks(b, region, &mut |b, message| {
                    self.fault(b, message);
                    b.push(Op::Break(done));
                });
                b.rewrite(region, &mut |b, op| match op {
                    Op::Break(label) | Op::Continue(label) if !inner.contains(&label) => {
                        self.enter(b, target_state(&op));
                        b.push(Op::Break(done));
                    }
                    op => b.push(op),
                });
            });
        });
        for (value, var) in escaping {
            let kept = b.get(var);
            b.alias(value, kept);
        }
    }

    /// Appends an operation of the control slice.
    fn together(&mut self, b: &mut Builder, op: Op) {
        match op {
            Op::Check(holds, message) => {
                let fails = b.not(holds);
                b.when_cold(fails, |b| {
                    let running = self.is(b, RUNNING);
                    b.when(running, |b| self.fault(b, message));
                    b.push(Op::Break(self.team.end));
                });
            }
            Op::If(condition, then, otherwise) => {
                let then = b.nested(|b| self.block(b, then));
                let mut skipping = std::mem::take(&mut self.team.skipping);
                let otherwise = b.nested(|b| self.block(b, otherwise));
                self.team.skipping.append(&mut skipping);
                self.agreed = None;
                b.push(Op::If(condition, then, otherwise));
            }
            Op::Block(label, body) => {
                let body = b.nested(|b| self.block(b, body));
                b.push(Op::Block(label, body));
                self.resume(b, breaking(label));
            }
            Op::Loop(label, body, unroll) => {
                let is_short = unroll == Unroll::Full || polls::is_short(b, label, &body);
                let body = b.nested(|b| self.block(b, body));
                let watch = self.may_fault && !is_short;
                let vote =
                    if watch { every(b, TURNS_BETWEEN_VOTES, |b| self.leave_if_faulted(b)) } else { Block::new() };
                b.push(Op::Loop(label, [vote, body].concat(), unroll));
            }
            Op::Break(_) | Op::Continue(_) if self.team.exits.contains(&target_state(&op)) => {
                let running = self.is(b, RUNNING);
                b.when(running, |b| self.enter(b, target_state(&op)));
                b.push(Op::Break(self.team.end));
            }
            op => b.push(op),
        }
    }

    /// Appends an operation that is or holds a collective one, and that items may reach or leave in different states.
    fn apart(&mut self, b: &mut Builder, op: Op) {
        match op {
            Op::If(condition, then, otherwise) => {
                let skip_then = breaking(b.label());
                let skip_otherwise = breaking(b.label());
                let running = self.is(b, RUNNING);
                let fails = b.not(condition);
                let skips = b.and(running, fails);
                b.when(skips, |b| self.enter(b, skip_then));
                self.part(skip_then);
                self.flattened(b, then);
                if !otherwise.is_empty() {
                    let running = self.is(b, RUNNING);
                    b.when(running, |b| self.enter(b, skip_otherwise));
                    self.part(skip_otherwise);
                }
                self.resume(b, skip_then);
                self.flattened(b, otherwise);
                self.resume(b, skip_otherwise);
            }
            Op::Block(label, body) => {
                self.block(b, body);
                self.resume(b, breaking(label));
            }
            Op::Loop(label, body, unroll) => {
                let among = Level::needed_by(&body).unwrap_or(Level::Subgroup);
                self.part(breaking(label));
                let body = b.nested(|b| {
                    let conditions = [self.is(b, RUNNING), self.is(b, FAULTED)];
                    let [running, faulted] = self.vote(b, among, conditions);
                    // The others may be waiting for something that a faulted item was to do.
                    b.when_cold(faulted, |b| self.enter(b, FAULTED));
                    let idle = b.not(running);
                    let over = b.or(idle, faulted);
                    b.break_if(over, label);
                    self.block(b, body);
                    self.resume(b, continuing(label));
                });
                b.push(Op::Loop(label, body, unroll));
                self.resume(b, breaking(label));
            }
            Op::Barrier if self.must_vote(Level::Group) => self.require_agreement(b, Level::Group),
            Op::Barrier => b.push(op),
            op => {
                if !self.subgroups_converge && self.must_vote(Level::Subgroup) {
                    self.require_agreement(b, Level::Subgroup);
                }
                b.push(op);
            }
        }
    }

    /// Appends one side of a branch that items may disagree on. A subgroup with nothing to do there passes it by.
    fn flattened(&mut self, b: &mut Builder, side: Block) {
        if Level::needed_by(&side) != Some(Level::Subgroup) {
            return self.block(b, side);
        }
        let running = self.is(b, RUNNING);
        let [wanted] = self.vote(b, Level::Subgroup, [running]);
        b.when(wanted, |b| self.block(b, side));
        self.agreed = None;
    }

    fn must_vote(&self, among: Level) -> bool {
        !self.team.skipping.is_empty() && self.agreed < Some(among)
    }

    /// Faults the running items if others are skipping. Among a group, this is a barrier.
    fn require_agreement(&mut self, b: &mut Builder, among: Level) {
        let state = b.get(self.state);
        let faulted = b.constant(FAULTED);
        let skipping = b.lt(faulted, state);
        let [some_skip] = self.vote(b, among, [skipping]);
        let running = self.is(b, RUNNING);
        let alone = b.and(running, some_skip);
        let message = Message::text(match among {
            Level::Group => "only some items of the work-group reached this barrier; all must reach it, or none",
            Level::Subgroup => "only some items of the subgroup reached this operation; all must reach it, or none",
        });
        b.when_cold(alone, |b| self.fault(b, message));
        self.may_fault = true;
        self.agreed = Some(among);
    }

    fn leave_if_faulted(&mut self, b: &mut Builder) {
        if self.team.widest == Level::Group {
            self.votes.reset(b);
        }
        let faulted = self.is(b, FAULTED);
        let [any] = self.votes.any(b, self.team.widest, [faulted]);
        b.when_cold(any, |b| {
            self.enter(b, FAULTED);
            b.push(Op::Break(self.team.end));
        });
    }

    fn vote<const N: usize>(&mut self, b: &mut Builder, among: Level, conditions: [Value; N]) -> [Value; N] {
        self.group_votes |= among == Level::Group;
        self.votes.any(b, among, conditions)
    }

    fn fault(&mut self, b: &mut Builder, message: Message) {
        self.recorder.note(b, message);
        self.enter(b, FAULTED);
    }

    /// Notes that from here on some items may be in a skipping state.
    fn part(&mut self, state: u32) {
        self.team.skipping.insert(state);
        self.agreed = None;
    }

    /// Sets the items that were skipping to here running again.
    fn resume(&mut self, b: &mut Builder, state: u32) {
        if self.team.skipping.remove(&state) {
            let arrived = self.is(b, state);
            b.when(arrived, |b| self.enter(b, RUNNING));
        }
        self.agreed = None;
    }

    fn is(&self, b: &mut Builder, wanted: u32) -> Value {
        let state = b.get(self.state);
        b.compare_imm(CompareOp::Eq, state, wanted)
    }

    fn enter(&self, b: &mut Builder, state: u32) {
        let state = b.constant(state);
        b.set(self.state, state);
    }
}

/// The state of an item that has taken a break or a continue.
fn target_state(jump: &Op) -> u32 {
    match *jump {
        Op::Break(label) => breaking(label),
        Op::Continue(label) => continuing(label),
        _ => unreachable!("returns have become breaks"),
    }
}
