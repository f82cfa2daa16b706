//! A stage's control flow, reduced to four constructs, and which variables are live where lanes wait.

use falx_ir::{Expr, Inst, Kernel, Op, Value, Var, is_cold};

/// Names the end of a construct, which is where lanes may wait for others.
pub(super) type Label = usize;

/// The end of the stage.
pub(super) const END: Label = 0;

/// Every list of these ends in a jump.
pub(super) enum Step {
    /// One that defines a value, or accesses memory.
    Op(Op),
    Set {
        var: Var,
        value: Value,
        /// Whether lanes that are waiting still need what the variable holds.
        blends: bool,
    },
    Scope(Label, Vec<Step>),
    /// A scope that starts again at its end.
    Loop(Label, Vec<Step>),
    /// The lanes for which the condition holds run the body, and the others go on after it. Nothing jumps to its label.
    When {
        condition: Value,
        label: Label,
        body: Vec<Step>,
        temperature: Temperature,
    },
    Jump {
        to: Label,
        /// The innermost label at which lanes may be waiting, if there is one on the way. Control goes there first.
        via: Option<Label>,
    },
}

/// How often the body of a [`Step::When`] runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Temperature {
    Warm,
    Cold,
    /// It is cold, and in a loop that goes on after it. A long loop is likely to get there in some turn.
    Occasional,
}

/// Takes the kernel's body, and gives it as one scope, with the number of labels.
pub(super) fn of(kernel: &mut Kernel) -> (Vec<Step>, usize) {
    let mut reducer = Reducer { targets: vec![[END; 2]; kernel.labels as usize], labels: END + 1, loops: 0 };
    let body = reducer.body(std::mem::take(&mut kernel.body), END);
    (vec![Step::Scope(END, body)], reducer.labels)
}

struct Reducer {
    /// Where a break from each of the kernel's labels leads, and a continue of it.
    targets: Vec<[Label; 2]>,
    labels: usize,
    /// How many loops are around the code in hand.
    loops: u32,
}

impl Reducer {
    fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels - 1
    }

    /// The steps of `block`, which go on at `after`.
    fn body(&mut self, block: Vec<Inst>, after: Label) -> Vec<Step> {
        let mut steps = Vec::new();
        self.append(&mut steps, block);
        finish(steps, after)
    }

    fn append(&mut self, steps: &mut Vec<Step>, block: Vec<Inst>) {
        for Inst { op, .. } in block {
            if has_jumped(steps) {
                return;
            }
            match op {
                Op::Cold => {}
                Op::Set(var, value) => steps.push(Step::Set { var, value, blends: false }),
                Op::Return => steps.push(jump(END)),
                Op::Break(label) => steps.push(jump(self.targets[label.index()][0])),
                Op::Continue(label) => steps.push(jump(self.targets[label.index()][1])),
                Op::Block(label, body) => {
                    let exit = self.label();
                    self.targets[label.index()] = [exit; 2];
                    steps.push(Step::Scope(exit, self.body(body, exit)));
                }
                Op::Loop(label, body, _) => {
                    let exit = self.label();
                    let again = self.label();
                    self.targets[label.index()] = [exit, again];
                    self.loops += 1;
                    steps.push(Step::Scope(exit, vec![Step::Loop(again, self.body(body, again))]));
                    self.loops -= 1;
                }
                Op::If(condition, then, otherwise) => self.branch(steps, condition, then, otherwise),
                op => steps.push(Step::Op(op)),
            }
        }
    }

    fn branch(&mut self, steps: &mut Vec<Step>, condition: Value, then: Vec<Inst>, otherwise: Vec<Inst>) {
        let leaves = then.last().is_some_and(|last| last.op.is_jump());
        let temperature = match (is_cold(&then), self.loops > 0 && !leaves) {
            (false, _) => Temperature::Warm,
            (true, false) => Temperature::Cold,
            (true, true) => Temperature::Occasional,
        };
        let join = self.label();
        let when = Step::When { condition, label: self.label(), body: self.body(then, join), temperature };
        if leaves {
            steps.push(when);
            self.append(steps, otherwise);
        } else {
            let mut sides = vec![when];
            self.append(&mut sides, otherwise);
            steps.push(Step::Scope(join, finish(sides, join)));
        }
    }
}

fn jump(to: Label) -> Step {
    Step::Jump { to, via: None }
}

fn has_jumped(steps: &[Step]) -> bool {
    matches!(steps.last(), Some(Step::Jump { .. }))
}

fn finish(mut steps: Vec<Step>, after: Label) -> Vec<Step> {
    if !has_jumped(&steps) {
        steps.push(jump(after));
    }
    steps
}

/// A set of variables.
#[derive(Clone, PartialEq)]
pub(super) struct Vars(Vec<u64>);

impl Vars {
    pub(super) fn has(&self, var: Var) -> bool {
        self.0[var.index() / 64] >> (var.index() % 64) & 1 == 1
    }

    fn put(&mut self, var: Var, is_in: bool) {
        let word = &mut self.0[var.index() / 64];
        *word = *word & !(1 << (var.index() % 64)) | u64::from(is_in) << (var.index() % 64);
    }
}

/// The variables that a lane may read before it assigns them.
pub(super) struct Live {
    pub at_start: Vars,
    /// Indexed by label.
    pub at: Vec<Vars>,
    has_grown: bool,
}

impl Live {
    pub(super) fn of(kernel: &Kernel, steps: &[Step], labels: usize) -> Self {
        let none = Vars(vec![0; kernel.vars.len().div_ceil(64)]);
        let mut live = Self { at_start: none.clone(), at: vec![none; labels], has_grown: true };
        while std::mem::take(&mut live.has_grown) {
            live.at_start = live.before(steps);
        }
        live
    }

    fn before(&mut self, steps: &[Step]) -> Vars {
        let mut live = self.at[END].clone();
        for step in steps.iter().rev() {
            match *step {
                Step::Op(Op::Let(_, Expr::Get(var))) => live.put(var, true),
                Step::Op(_) => {}
                Step::Set { var, .. } => live.put(var, false),
                Step::Jump { to, .. } => live.clone_from(&self.at[to]),
                Step::Scope(label, ref body) => {
                    self.at[label] = live;
                    live = self.before(body);
                }
                Step::Loop(label, ref body) => {
                    live = self.before(body);
                    self.has_grown |= live != self.at[label];
                    self.at[label].clone_from(&live);
                }
                Step::When { label, ref body, .. } => {
                    self.at[label].clone_from(&live);
                    live.0.iter_mut().zip(self.before(body).0).for_each(|(word, inside)| *word |= inside);
                }
            }
        }
        live
    }
}
