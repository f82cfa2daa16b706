//! Writes control flow. Lanes that agree take real branches. Those that do not take turns, under masks.

use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_frontend::Variable;
use falx_ir::Value;

use super::{Vector, Writer};
use crate::compile::simd::shapes::Shape;
use crate::compile::simd::steps::{Label, Step, Temperature};

/// The blocks at a label.
#[derive(Clone)]
pub(super) struct Construct {
    /// Where the active lanes go on.
    resume: clif::Block,
    /// Where those that have been waiting become the active ones.
    gather: clif::Block,
    waiting: Waiting,
}

/// Which lanes are at a label once it is their turn.
#[derive(Clone)]
enum Waiting {
    /// That is known from the start.
    Known(Vector),
    /// Each jump adds its own.
    Collected(Vec<Variable>),
}

impl Writer<'_, '_> {
    /// Says whether the last block is still open.
    pub(super) fn steps(&mut self, steps: &[Step]) -> bool {
        let unwrapped = self.unwrapped.len();
        let is_open = (0..steps.len()).all(|at| self.step(&steps[at], steps.get(at + 1)));
        self.unwrapped.truncate(unwrapped);
        is_open
    }

    fn step(&mut self, step: &Step, following: Option<&Step>) -> bool {
        match *step {
            Step::Op(ref op) => self.op(op),
            Step::Set { var, value, blends } => self.set(var, value, blends),
            Step::Jump { to, via } => {
                self.jump(to, via);
                return false;
            }
            Step::Scope(label, ref body) => {
                let resume = self.b.create_block();
                self.scope(label, body, resume);
                if !self.stage.places[label].is_reached {
                    return false;
                }
                self.resume(label, resume);
            }
            Step::Loop(label, ref body) => {
                let head = self.b.create_block();
                self.b.ins().jump(head, &[]);
                self.resume(label, head);
                let outside = std::mem::replace(&mut self.is_once_a_gang, false);
                self.scope(label, body, head);
                self.is_once_a_gang = outside;
                return false;
            }
            Step::When { condition, label, .. } if self.stage.places[label].defers => self.defer_if(condition),
            Step::When { condition, label, ref body, temperature } => {
                self.when(condition, label, body, temperature, following);
            }
        }
        true
    }

    fn resume(&mut self, label: Label, block: clif::Block) {
        self.b.switch_to_block(block);
        self.is_full = self.stage.places[label].is_full;
    }

    fn jump(&mut self, to: Label, via: Option<Label>) {
        let Construct { resume, waiting, .. } = self.constructs[&to].clone();
        if let (Some(_), Waiting::Collected(waiting)) = (via, waiting) {
            let earlier = self.read(&waiting);
            let active = self.active();
            let all = self.zip(&earlier, &active, |b, x, y| b.ins().bor(x, y));
            self.assign(&waiting, &all);
        }
        self.b.ins().jump(via.map_or(resume, |via| self.constructs[&via].gather), &[]);
    }

    /// Writes `body`, from which lanes get to `resume`.
    fn scope(&mut self, label: Label, body: &[Step], resume: clif::Block) {
        let place = &self.stage.places[label];
        let waiting = if !place.gathers {
            Waiting::Known(Vector::new())
        } else if place.leaks {
            let waiting = self.declare_mask();
            let none = self.constant_mask(false);
            self.assign(&waiting, &none);
            Waiting::Collected(waiting)
        } else {
            Waiting::Known(self.active())
        };
        self.constructs.insert(label, Construct { resume, gather: self.b.create_block(), waiting });
        self.steps(body);
        if place.gathers {
            self.gather(label, place.leaks);
        }
    }

    /// Makes the lanes that wait at `label` the active ones. If there may be none, those further out get their turn.
    fn gather(&mut self, label: Label, may_be_none: bool) {
        let Construct { resume, gather, waiting } = self.constructs[&label].clone();
        self.b.switch_to_block(gather);
        let lanes = match waiting {
            Waiting::Known(lanes) => lanes,
            Waiting::Collected(variables) => self.read(&variables),
        };
        self.activate(&lanes);
        match self.stage.places[label].next.filter(|_| may_be_none) {
            Some(next) => {
                let any = self.any(&lanes);
                // Cranelift hoists nothing out of the rest of a loop unless the way out is a branch's first target.
                let none = self.not(any);
                self.b.ins().brif(none, self.constructs[&next].gather, &[], resume, &[])
            }
            None => self.b.ins().jump(resume, &[]),
        };
    }

    fn when(&mut self, condition: Value, label: Label, body: &[Step], temperature: Temperature, next: Option<&Step>) {
        let [inside, resume] = [(); 2].map(|()| self.b.create_block());
        if temperature != Temperature::Warm {
            self.b.set_cold_block(inside);
        }
        if !self.stage.places[label].gathers {
            let holds = self.first(condition);
            self.b.ins().brif(holds, inside, &[], resume, &[]);
            self.b.switch_to_block(inside);
            self.steps(body);
            return self.resume(label, resume);
        }

        let holds = self.quick_mask(condition);
        let fails = self.map(&holds, |b, holds| b.ins().bnot(holds));
        let taken = self.among_active(&holds);
        let others = self.among_active(&fails);
        let gather = self.b.create_block();
        self.constructs.insert(label, Construct { resume, gather, waiting: Waiting::Known(others) });
        self.activate(&taken);
        // Adding no lanes to those that wait does no harm, and costs less than a test.
        let only_waits = |step: Option<&Step>| matches!(step, Some(Step::Jump { via: Some(_), .. }));
        if only_waits(body.first()) {
            self.b.ins().jump(inside, &[]);
        } else {
            let any = self.any(&taken);
            self.b.ins().brif(any, inside, &[], gather, &[]);
        }
        self.b.switch_to_block(inside);
        self.is_full = false;
        self.steps(body);
        self.gather(label, !only_waits(next));
        self.resume(label, resume);
    }

    /// Defers the gang if `condition` holds in any active lane.
    fn defer_if(&mut self, condition: Value) {
        let mut likely = Vec::new();
        let mut varying = Vec::new();
        let mut positional = Vec::new();
        for (term, wanted) in self.stage.shapes.terms(condition) {
            match self.shape(term) {
                _ if self.stage.shapes.is_positional(term) => positional.extend(self.surely(term, wanted)),
                Shape::Likely(_) if !self.is_full => likely.push((term, wanted)),
                Shape::Linear(_) | Shape::Likely(_) => {
                    let conditions = self.surely(term, wanted);
                    self.assume(conditions);
                }
                Shape::Varying => varying.push((term, wanted)),
            }
        }
        // These are joined once for the run.
        let positional = positional.into_iter().reduce(|all, term| self.b.ins().band(all, term));
        self.assume(positional);
        self.defer_unless(&varying);
        if likely.is_empty() {
            return;
        }
        // The scalar tests cover the inactive lanes too, which may well fail.
        let [exactly, passed] = [(); 2].map(|()| self.b.create_block());
        for &(term, wanted) in &likely {
            let conditions = self.surely(term, wanted);
            self.go_on_if(conditions, exactly);
        }
        self.b.ins().jump(passed, &[]);
        self.b.switch_to_block(exactly);
        self.b.set_cold_block(exactly);
        self.defer_unless(&likely);
        self.b.ins().jump(passed, &[]);
        self.b.switch_to_block(passed);
    }

    /// Defers the gang unless each term is as it should be in every active lane.
    fn defer_unless(&mut self, terms: &[(Value, bool)]) {
        let mut failures: Option<Vector> = None;
        for &(term, wanted) in terms {
            let mask = self.mask(term);
            let fails = if wanted { self.map(&mask, |b, holds| b.ins().bnot(holds)) } else { mask };
            failures = Some(match failures {
                Some(earlier) => self.zip(&earlier, &fails, |b, x, y| b.ins().bor(x, y)),
                None => fails,
            });
        }
        let Some(failures) = failures else { return };
        let failures = self.among_active(&failures);
        let any = self.any(&failures);
        let none = self.not(any);
        self.assume([none]);
    }

    /// Defers the gang unless these scalars are all true.
    pub(super) fn assume(&mut self, conditions: impl IntoIterator<Item = clif::Value>) {
        for condition in conditions {
            let deferral = *self.deferral.get_or_insert_with(|| self.b.create_block());
            self.go_on_if([condition], deferral);
        }
    }

    /// Each condition gets a branch of its own, which the processor fuses with its comparison.
    pub(super) fn go_on_if(&mut self, conditions: impl IntoIterator<Item = clif::Value>, otherwise: clif::Block) {
        for condition in conditions {
            let next = self.b.create_block();
            self.b.ins().brif(condition, next, &[], otherwise, &[]);
            self.b.switch_to_block(next);
        }
    }

    /// The result of `quick` if the conditions are all true, and otherwise that of `general`.
    pub(super) fn either(
        &mut self,
        conditions: Vec<clif::Value>,
        quick: impl FnOnce(&mut Self) -> Vector,
        general: impl FnOnce(&mut Self) -> Vector,
    ) -> Vector {
        if conditions.is_empty() {
            return quick(self);
        }
        let [otherwise, join] = [(); 2].map(|()| self.b.create_block());
        let arguments = |parts: &[clif::Value]| parts.iter().map(|&part| part.into()).collect::<Vec<_>>();
        self.go_on_if(conditions, otherwise);
        let result = quick(self);
        self.b.ins().jump(join, &arguments(&result));
        self.b.switch_to_block(otherwise);
        self.b.set_cold_block(otherwise);
        let result = general(self);
        self.b.ins().jump(join, &arguments(&result));
        self.b.switch_to_block(join);
        result.iter().map(|&part| self.b.append_block_param(join, self.b.func.dfg.value_type(part))).collect()
    }
}
