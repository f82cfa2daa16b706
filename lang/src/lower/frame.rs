//! The variables of one inlined call.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use falx_syntax::{Closure, Variable};

use super::Place;
use crate::instance::Instance;

#[derive(Clone)]
pub(crate) struct Frame {
    pub(super) instance: Rc<Instance>,
    pub(super) locals: HashMap<Variable, Place>,
    pub(super) aliases: Aliases,
}

/// The second numbers that macros have given to variables, each with the first.
#[derive(Clone, Default)]
pub(super) struct Aliases(HashMap<Variable, Variable>);

impl Aliases {
    pub fn add(&mut self, new: Variable, of: Variable) {
        self.0.insert(new, self.original(of));
    }

    pub fn original(&self, variable: Variable) -> Variable {
        self.0.get(&variable).copied().unwrap_or(variable)
    }
}

impl Frame {
    pub(super) fn new(instance: Rc<Instance>) -> Self {
        Self { instance, locals: HashMap::new(), aliases: Aliases::default() }
    }

    pub(super) fn place_of(&self, variable: Variable) -> Option<Place> {
        self.locals.get(&self.aliases.original(variable)).cloned()
    }

    /// That of a closure which is made here, with no variables yet. It shares this one's queries.
    pub(super) fn inside(&self, closure: &Closure) -> Self {
        let aliases = closure.captures.iter().filter_map(|id| Some((*id, *self.aliases.0.get(id)?)));
        Self { aliases: Aliases(aliases.collect()), ..Self::new(self.instance.clone()) }
    }

    /// The variables that a closure may name, each once.
    pub(super) fn named_by(&self, closure: &Closure) -> BTreeSet<Variable> {
        closure.captures.iter().map(|&id| self.aliases.original(id)).collect()
    }
}
