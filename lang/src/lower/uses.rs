//! Finds the places that a closure's body uses, as paths from the variables outside it.
//!
//! They decide what a closure without `move` [captures](super::capture), as they do for rustc. The macro cannot list
//! them, since it sees neither what a receiver is dereferenced to nor what another macro expands to.

use std::collections::BTreeMap;
use std::rc::Rc;

use falx_syntax::{Callee, Closure, Construct, Expr, Format, Mode, Pat, Query, Variable};

use super::pattern::is_rest;
use super::{Aliases, Frame, Name};
use crate::indirection::Indirection;
use crate::instance::Instance;
use crate::queries::Answer;

/// From a place to one in it or behind it. A step that a place does not have uses the whole of that place.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// Through one reference. A reference that is used as a value takes this step, since only its target matters then.
    Deref,
    /// Through references, until no more than so many are left.
    DerefTo(usize),
    /// Through all references, to a field.
    Field(Field),
    /// Ends a path at what a pattern takes apart, behind all references.
    Open,
    /// Ends a path whose place is named but not read, as by `_`.
    Ignore,
}

pub(super) const PEEL: Step = Step::DerefTo(0);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Named(Name),
    /// After so many others in a pattern.
    After(usize),
    /// Before so many others in a pattern.
    Before(usize),
}

/// One use of a variable.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub path: &'a [Step],
    /// Whether it is in an inner `move` closure, which takes the first reference on the path.
    pub is_moved: bool,
}

/// The path and `is_moved` of each use that a closure makes, by variable.
#[derive(Default)]
pub(super) struct Uses(BTreeMap<Variable, Vec<(Vec<Step>, bool)>>);

impl Uses {
    pub fn of(closure: &'static Closure, frame: &Frame) -> Self {
        let Frame { instance, aliases, .. } = frame.clone();
        let mut search = Search { instance, aliases, in_move: false, results: BTreeMap::new(), found: Self::default() };
        search.value(&closure.body, Step::Deref);
        search.found
    }

    pub fn of_variable(&self, variable: Variable) -> Vec<Use<'_>> {
        let all = self.0.get(&variable).into_iter().flatten();
        all.map(|(path, is_moved)| Use { path, is_moved: *is_moved }).collect()
    }
}

/// A place expression, if it starts at a variable.
#[derive(Clone)]
struct Path(Option<(Variable, Vec<Step>)>);

impl Path {
    fn then(mut self, step: Step) -> Self {
        self.0.iter_mut().for_each(|(_, steps)| steps.push(step));
        self
    }
}

/// The step to what is needed of a value that becomes one of this type.
fn step_to(wanted: Indirection) -> Step {
    match wanted {
        Indirection { is_raw: true, .. } => Step::Deref,
        Indirection { is_mutable: true, depth, .. } => Step::DerefTo(depth - 1),
        _ => PEEL,
    }
}

/// Whichever goes further, of the steps for a value and for what is made of it.
fn further(inner: Step, outer: Step) -> Step {
    match (inner, outer) {
        (Step::DerefTo(a), Step::DerefTo(b)) => Step::DerefTo(a.min(b)),
        _ => inner,
    }
}

struct Search {
    instance: Rc<Instance>,
    aliases: Aliases,
    in_move: bool,
    /// The step for the value of each enclosing scope that a jump can leave, by its depth.
    results: BTreeMap<usize, Step>,
    found: Uses,
}

impl Search {
    fn note(&mut self, path: Path) {
        if let Path(Some((variable, steps))) = path {
            self.found.0.entry(self.aliases.original(variable)).or_default().push((steps, self.in_move));
        }
    }

    fn place(&mut self, expr: &'static Expr) -> Path {
        match expr {
            Expr::At(_, inner) => self.place(inner),
            Expr::Local(_) | Expr::Hygienic(_) => Path(self.instance.variable(expr).map(|id| (id, Vec::new()))),
            Expr::Field(base, name) => self.place(base).then(Step::Field(Field::Named(name))),
            Expr::Deref(reference) => self.place(reference).then(Step::Deref),
            Expr::Expansion(query) => self.in_expansion(*query, Self::place),
            _ => {
                self.value(expr, Step::Deref);
                Path(None)
            }
        }
    }

    /// A place that is borrowed or assigned to.
    fn whole(&mut self, expr: &'static Expr) {
        let path = self.place(expr);
        self.note(path);
    }

    fn values(&mut self, exprs: impl IntoIterator<Item = &'static Expr>) {
        exprs.into_iter().for_each(|expr| self.value(expr, Step::Deref));
    }

    /// An expression, of whose value only what `step` leads to is needed.
    fn value(&mut self, expr: &'static Expr, step: Step) {
        match expr {
            Expr::Local(_) | Expr::Hygienic(_) | Expr::Field(..) | Expr::Deref(_) => {
                let path = self.place(expr);
                self.note(path.then(step));
            }
            Expr::Labelled(target, body) | Expr::Loop(_, target, body) => {
                self.results.insert(target.0, step);
                self.value(body, step);
            }
            Expr::Break(target, Some(value)) => self.value(value, self.results[&target.0]),
            Expr::At(_, inner) | Expr::AsCaller(inner) | Expr::DebugAssertion(inner) => self.value(inner, step),
            Expr::Expansion(query) => self.in_expansion(*query, |this, body| this.value(body, step)),
            Expr::Coerce(value, query) => self.value(value, further(step_to(self.instance.coercion(*query)), step)),
            Expr::Alias { new, of } => self.aliases.add(*new, *of),
            Expr::Closure(inner) => {
                let was_in_move = self.in_move;
                self.in_move |= inner.moves;
                self.value(&inner.body, Step::Deref);
                self.in_move = was_in_move;
            }

            Expr::Borrow { place, .. } => self.whole(place),
            Expr::Update(update) => {
                self.whole(&update.left);
                self.second_operand(update.overload, &update.right);
            }
            Expr::Binary(binary) => {
                self.values([&binary.left]);
                self.second_operand(binary.overload, &binary.right);
            }
            Expr::Index { overload, base, index } => {
                self.value(base, PEEL);
                self.second_operand(*overload, index);
            }
            Expr::Apply(function, args) => {
                self.value(function, PEEL);
                self.values(args);
            }
            Expr::Call(callee, args) => self.arguments(*callee, args),
            Expr::Method { callee, receiver, args } => {
                self.arguments(*callee, std::iter::once(&**receiver).chain(args));
            }
            Expr::Array(elements) => self.elements(elements),
            Expr::Construct(construct) => self.construct(construct),

            Expr::Let { pattern, value, otherwise } => {
                self.matched(value, [&**pattern]);
                self.values(otherwise.as_deref());
            }
            Expr::Matches(value, pattern) => self.matched(value, [&**pattern]),
            Expr::Assign(target, value) => match (&**target, &**value) {
                (Pat::Place(target), value) => {
                    self.whole(target);
                    self.values([value]);
                }
                (target, Expr::Coerce(value, _)) => self.matched(value, [target]),
                (target, value) => self.matched(value, [target]),
            },
            Expr::Match(value, arms) => {
                self.matched(value, arms.iter().map(|arm| &arm.pattern));
                for arm in arms {
                    self.values(&arm.guard);
                    self.value(&arm.body, step);
                }
            }
            Expr::If(clauses, otherwise) => {
                for clause in clauses {
                    self.values([&clause.condition]);
                    self.value(&clause.then, step);
                }
                otherwise.iter().for_each(|otherwise| self.value(otherwise, step));
            }
            Expr::Block(statements, tail) => {
                self.values(statements);
                tail.iter().for_each(|tail| self.value(tail, step));
            }

            Expr::Tuple(parts)
            | Expr::And(parts)
            | Expr::Or(parts)
            | Expr::Native(_, parts)
            | Expr::Panic(Format { args: parts, .. })
            | Expr::Print { format: Format { args: parts, .. }, .. } => self.values(parts),
            Expr::Repeat { element: part, .. }
            | Expr::Cast(part, _)
            | Expr::Unary { operand: part, .. }
            | Expr::Try { value: part, .. } => self.values([&**part]),
            Expr::Range { start, end, .. } => start.iter().chain(end).for_each(|bound| self.value(bound, PEEL)),
            Expr::For(each) => self.values([&each.source, &each.body]),
            Expr::Number(..)
            | Expr::Text(_)
            | Expr::Constant(_)
            | Expr::Function(_)
            | Expr::Declare(_)
            | Expr::Break(_, None)
            | Expr::Continue(_) => {}
        }
    }

    fn in_expansion<T>(&mut self, query: Query, search: impl FnOnce(&mut Self, &'static Expr) -> T) -> T {
        let expansion = self.instance.expansion(query);
        let body = &expansion.function.body;
        let caller = std::mem::replace(&mut self.instance, expansion.into());
        let result = search(self, body);
        self.instance = caller;
        result
    }

    fn arguments(&mut self, callee: Callee, args: impl IntoIterator<Item = &'static Expr>) {
        // Any other call is refused if it is ever lowered.
        let Answer::Callee(callee) = self.instance[callee.version] else { return self.values(args) };
        let params = Indirection::of_fields((callee.params)());
        args.into_iter().zip(params).for_each(|(arg, wanted)| self.value(arg, step_to(wanted)));
    }

    /// Those of an array, which are coerced to the type of the one with the fewest references.
    fn elements(&mut self, elements: &'static [Expr]) {
        let steps = elements.iter().filter_map(|element| match element {
            Expr::Coerce(_, query) => Some(step_to(self.instance.coercion(*query))),
            _ => None,
        });
        let step = steps.reduce(further).unwrap_or(Step::Deref);
        elements.iter().for_each(|element| self.value(element, step));
    }

    fn second_operand(&mut self, overload: Option<Query>, operand: &'static Expr) {
        let wanted = match overload.map(|query| &self.instance[query]) {
            Some(Answer::Operator(Some(callee)) | Answer::Index(callee, _)) => {
                Indirection::of_fields((callee.params)()).nth(1)
            }
            _ => None,
        };
        self.value(operand, step_to(wanted.unwrap_or_default()));
    }

    fn construct(&mut self, Construct { ty, fields: given, rest, .. }: &'static Construct) {
        self.values(given.iter().map(|(_, value)| value));
        let Some(rest) = rest.as_ref().map(|rest| self.place(rest)) else { return };
        let Some(&Answer::Composite(adt)) = ty.map(|query| &self.instance[query]) else { return self.note(rest) };
        for &name in adt.variants[0].fields.iter().filter(|name| given.iter().all(|(given, _)| given != *name)) {
            self.note(rest.clone().then(Step::Field(Field::Named(name))));
        }
        self.note(rest.then(Step::Ignore));
    }

    fn matched(&mut self, value: &'static Expr, patterns: impl IntoIterator<Item = &'static Pat>) {
        let path = self.place(value);
        // A `match` may have no arms.
        self.note(path.clone().then(Step::Ignore));
        for pattern in patterns {
            match pattern {
                Pat::Bind { mode: Mode::Value | Mode::Mut, inner: None, .. } => {
                    self.note(path.clone().then(Step::Deref));
                }
                _ => self.pattern(pattern, path.clone()),
            }
        }
    }

    fn pattern(&mut self, pattern: &'static Pat, path: Path) {
        match pattern {
            Pat::Wild | Pat::Rest => self.note(path.then(Step::Ignore)),
            Pat::Bind { .. } => self.note(path),
            Pat::Place(target) => {
                self.whole(target);
                self.note(path);
            }
            Pat::Equals(_) | Pat::Range { .. } | Pat::Unit(_) => self.note(path.then(PEEL)),
            Pat::Slice(elements) => {
                elements.iter().for_each(|element| self.pattern(element, Path(None)));
                self.note(path.then(PEEL));
            }
            Pat::Deref(inner) => self.pattern(inner, path.then(Step::Deref)),
            Pat::Or(alternatives) => alternatives.iter().for_each(|each| self.pattern(each, path.clone())),
            Pat::Positional(_, fields) => {
                let rest = fields.iter().position(is_rest).unwrap_or(fields.len());
                for (at, pattern) in fields.iter().enumerate().filter(|(at, _)| *at != rest) {
                    let field = if at < rest { Field::After(at) } else { Field::Before(fields.len() - 1 - at) };
                    self.pattern(pattern, path.clone().then(Step::Field(field)));
                }
                self.note(path.then(Step::Open));
            }
            Pat::Named(_, fields) => {
                for (name, pattern) in fields {
                    self.pattern(pattern, path.clone().then(Step::Field(Field::Named(name))));
                }
                self.note(path.then(Step::Open));
            }
        }
    }
}
