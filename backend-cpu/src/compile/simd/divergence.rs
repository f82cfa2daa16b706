//! Follows a gang through a stage: where its lanes part and meet again, and where it commits.
//!
//! A lane that jumps ahead of the others waits at its label. While any may be waiting, the mask is not full, and an
//! assignment must keep their part of the variable, if they will read it. Nothing else makes a variable vary: the
//! counter of a loop that only some lanes enter stays uniform.
//!
//! A gang commits with an atomic update, a fence, or a store to a root that the stage also reads. Any other store can
//! be made again, to the same effect.
//!
//! All of this depends on the shapes, and they on it, so the walk is repeated until nothing changes. It ends, since what
//! one walk hands to the next only ever grows.

use falx_ir::{Expr, Kernel, Op, Var};

use super::shapes::{Shape, Shapes, Situation};
use super::steps::{Label, Live, Step, Temperature};

/// What is known of the construct that has a label.
#[derive(Clone, Default)]
pub(super) struct Place {
    /// Whether any lane gets to its end.
    pub is_reached: bool,
    /// Whether lanes may wait at its end. For a `When`, whether they may disagree on its condition.
    pub gathers: bool,
    /// Whether some lanes may jump out of it while others stay.
    pub leaks: bool,
    /// Where control goes if no lane is left at its end.
    pub next: Option<Label>,
    /// Whether every lane is active at its end, which for a loop is the start of each turn.
    pub is_full: bool,
    /// Whether it is a `When` whose body is left to scalar code.
    pub defers: bool,
    /// For a loop, the bytes that a lane carries from turn to turn in vectors.
    pub carried_bytes: u32,
    /// Whether a gang may get to its end having committed.
    pub is_committed: bool,
    /// For a loop, where lanes may be waiting since an earlier turn.
    waiting: Vec<Label>,
}

/// Completes the steps and the shapes. `is_read` says of each root whether the stage reads what it held before.
pub(super) fn analyse(
    kernel: &Kernel,
    steps: &mut [Step],
    labels: usize,
    shapes: &mut Shapes,
    is_read: &[bool],
    may_defer: bool,
) -> Vec<Place> {
    let live = Live::of(kernel, steps, labels);
    for (var, shape) in (0..).map(Var).zip(&mut shapes.vars) {
        *shape = live.at_start.has(var).then_some(Shape::UNIFORM);
    }
    let mut walk = Walk {
        kernel,
        is_read,
        shapes,
        live,
        places: vec![Place::default(); labels],
        enclosing: Vec::new(),
        waiting: Vec::new(),
        loops: 0,
        is_committed: false,
        committed_lanes_wait: false,
        has_changed: true,
    };
    while std::mem::take(&mut walk.has_changed) {
        walk.is_committed = false;
        walk.committed_lanes_wait = !may_defer;
        walk.steps(steps);
    }
    walk.places
}

struct Walk<'a> {
    kernel: &'a Kernel,
    shapes: &'a mut Shapes,
    live: Live,
    is_read: &'a [bool],
    places: Vec<Place>,
    /// Outermost first.
    enclosing: Vec<Label>,
    /// Those of the enclosing labels at which lanes may be waiting.
    waiting: Vec<Label>,
    loops: u32,
    /// Whether the active lanes may have committed.
    is_committed: bool,
    /// Whether any others may have.
    committed_lanes_wait: bool,
    has_changed: bool,
}

impl Walk<'_> {
    fn may_defer(&self) -> bool {
        !self.is_committed && !self.committed_lanes_wait
    }

    fn steps(&mut self, steps: &mut [Step]) {
        for step in steps {
            match step {
                Step::Op(op) => self.op(op),
                Step::Set { var, value, blends } => {
                    *blends = self.waiting.iter().any(|&label| self.live.at[label].has(*var));
                    self.assign(*var, if *blends { Shape::Varying } else { self.shapes.of(*value) });
                }
                Step::Jump { to, via } => *via = self.jump(*to),
                Step::Scope(label, body) => {
                    self.construct(*label, body);
                    if !self.places[*label].is_reached {
                        return;
                    }
                }
                Step::Loop(label, body) => self.repeat(*label, body),
                Step::When { condition, label, body, temperature } => {
                    let may_defer = self.may_defer();
                    let place = &mut self.places[*label];
                    place.defers = *temperature == Temperature::Cold && may_defer;
                    place.is_committed = self.is_committed;
                    if !place.defers {
                        place.gathers |= self.shapes.of(*condition) != Shape::UNIFORM;
                        self.waiting.extend(place.gathers.then_some(*label));
                        self.construct(*label, body);
                    }
                }
            }
        }
    }

    fn op(&mut self, op: &Op) {
        if let Op::Let(value, _) = *op {
            let situation = Situation { may_defer: self.may_defer(), in_loop: self.loops > 0 };
            self.shapes.define(self.kernel, value, situation);
        }
        self.is_committed |= match *op {
            Op::Store(place, _) => self.is_read[place.root.index()],
            Op::Let(_, expr) => matches!(expr, Expr::Atomic(..) | Expr::CompareExchange(..)),
            _ => true,
        };
    }

    fn assign(&mut self, var: Var, shape: Shape) {
        let known = &mut self.shapes.vars[var.index()];
        let agrees = matches!(shape, Shape::Linear(_)) && known.is_none_or(|known| known == shape);
        let joined = Some(if agrees { shape } else { Shape::Varying });
        self.has_changed |= std::mem::replace(known, joined) != joined;
    }

    fn innermost_waiting(&self, among: &[Label]) -> Option<Label> {
        among.iter().copied().rfind(|label| self.waiting.contains(label))
    }

    /// Gives the label that control goes by, unless it goes straight to its target.
    fn jump(&mut self, to: Label) -> Option<Label> {
        let depth = self.enclosing.iter().rposition(|&label| label == to).expect("a jump stays within its target");
        self.places[to].is_reached = true;
        self.has_changed |= self.is_committed && !self.places[to].is_committed;
        self.places[to].is_committed |= self.is_committed;
        let via = self.innermost_waiting(&self.enclosing[depth..])?;
        self.places[to].gathers = true;
        self.enclosing[depth + 1..].iter().for_each(|&label| self.places[label].leaks = true);
        self.committed_lanes_wait |= self.is_committed;
        if !self.waiting.contains(&to) {
            self.waiting.push(to);
        }
        Some(via)
    }

    fn construct(&mut self, label: Label, body: &mut [Step]) {
        self.enclosing.push(label);
        self.steps(body);
        self.enclosing.pop();
        self.waiting.retain(|&other| other != label);
        self.places[label].next = self.innermost_waiting(&self.enclosing);
        self.places[label].is_full = self.waiting.is_empty();
        self.is_committed = self.places[label].is_committed;
    }

    fn repeat(&mut self, label: Label, body: &mut [Step]) {
        for &earlier in &self.places[label].waiting {
            if !self.waiting.contains(&earlier) {
                self.waiting.push(earlier);
            }
        }
        let waiting_before = self.waiting.len();
        self.is_committed |= self.places[label].is_committed;
        self.loops += 1;
        self.construct(label, body);
        self.loops -= 1;

        let place = &mut self.places[label];
        self.has_changed |= self.waiting.len() > waiting_before || self.committed_lanes_wait && !place.is_committed;
        place.is_committed |= self.committed_lanes_wait;
        place.waiting.clone_from(&self.waiting);
        let is_carried =
            |&var: &Var| self.live.at[label].has(var) && self.shapes.vars[var.index()] == Some(Shape::Varying);
        let carried = (0..self.kernel.vars.len() as u32).map(Var).filter(is_carried);
        place.carried_bytes = carried.map(|var| self.kernel[var].ty.size()).sum();
    }
}
