//! How a closure without `move` holds a `mut` variable, or a field of one, that it uses whole.
//!
//! rustc borrows that, or moves it in if the closure consumes it. Lowering cannot tell which. So the closure gets a *loan*:
//! a pointer to it. If other code assigns to it, a closure that is called later cannot have borrowed it. The loan is then
//! *recalled*: the old value is put aside, and the pointer is turned to that.

use std::rc::{Rc, Weak};

use falx_syntax::Closure;

use super::cell::Cell;
use super::{Flow, Gather, Lowering, Place, Value};
use crate::types::{Adt, Variant};

/// A loan as a value. Its field refers to the pointer.
pub(super) const LOAN: &Adt = &Adt {
    name: "captured variable",
    is_enum: false,
    variants: &[Variant { name: "captured variable", fields: &["pointer"], discriminant: None }],
};

#[derive(Default)]
pub(super) struct Loans {
    open: Vec<Rc<Loan>>,
    /// Those that an earlier attempt at a loop has stored outside it. The next one takes over their pointers, or what
    /// holds the closure would never stop widening.
    discarded: Vec<Rc<Loan>>,
}

struct Loan {
    closure: &'static Closure,
    lent: Weak<Cell>,
    /// What the pointer starts at. A stored reference to an array knows only its elements, so this is a tuple around `lent`.
    tuple: Weak<Cell>,
    /// It goes when the closure does.
    pointer: Weak<Cell>,
    /// Where the value goes when it is recalled.
    aside: Place,
    /// By the clock of [`Loops`](super::loops::Loops).
    made_at: u32,
    /// Whether its closure is being inlined, so that any write is that closure's own.
    is_in_use: std::cell::Cell<bool>,
    /// When the loop started that it was made in, if its closure is kept for a later turn.
    kept_in: std::cell::Cell<Option<u32>>,
}

impl Loans {
    /// Forgets those of an attempt at a loop, which is about to be lowered again.
    pub fn discard_since(&mut self, started: u32) {
        let made = self.open.extract_if(.., |loan| loan.made_at >= started);
        self.discarded.splice(..0, made.filter(|loan| loan.kept_in.get().is_some()));
    }

    fn any_is_in_use(&self) -> bool {
        self.open.iter().any(|loan| loan.is_in_use.get())
    }

    fn take_discarded(&mut self, closure: &Closure, variable: &Rc<Cell>) -> Option<Rc<Loan>> {
        let is_it = |loan: &Rc<Loan>| std::ptr::eq(loan.closure, closure) && loan.is_of(variable);
        self.discarded.iter().position(is_it).map(|position| self.discarded.remove(position))
    }
}

impl Loan {
    fn is_of(&self, variable: &Rc<Cell>) -> bool {
        self.lent.as_ptr() == Rc::as_ptr(variable)
    }
}

/// Whether a place may be this variable.
fn may_be(place: &Place, variable: &Weak<Cell>) -> bool {
    match place {
        Place::Cell(cell, _) => Rc::as_ptr(cell) == variable.as_ptr(),
        Place::Either(_, places) => places.iter().any(|place| may_be(place, variable)),
        _ => false,
    }
}

/// Whether a place is a `mut` variable or a field of one, or else one of several, as where a recalled loan points.
pub(super) fn is_variable(place: &Place) -> bool {
    match place {
        Place::Either(_, places) => places.iter().all(is_variable),
        _ => matches!(place, Place::Cell(_, None)),
    }
}

impl Lowering {
    pub(super) fn lend(&mut self, closure: &'static Closure, place: &Place) -> Flow<Value> {
        let variable = match place {
            Place::Cell(variable, _) => variable,
            Place::Either(tag, places) => {
                return self.switch(*tag, 0..places.len(), &mut |cx, each| cx.lend(closure, &places[each]));
            }
            _ => return self.unexpected("a variable"),
        };
        let earlier = self.loans.take_discarded(closure, variable);
        let earlier = earlier.and_then(|loan| loan.pointer.upgrade().zip(loan.tuple.upgrade()));
        let (pointer, tuple) = earlier.unwrap_or_else(|| (self.cell(""), variable.in_tuple()));
        self.store_cell(&pointer, None, &Value::reference(Place::Cell(tuple.clone(), None)))?;
        let loan = Loan {
            closure,
            lent: Rc::downgrade(variable),
            tuple: Rc::downgrade(&tuple),
            pointer: Rc::downgrade(&pointer),
            aside: Place::Cell(self.cell(""), None),
            made_at: self.loops.now(),
            is_in_use: false.into(),
            kept_in: None.into(),
        };
        self.loans.open.retain(|loan| loan.pointer.strong_count() > 0);
        self.loans.open.push(loan.into());
        Ok(self.variant(LOAN, 0, [Value::reference(Place::Cell(pointer, None))]))
    }

    fn pointer_of(&mut self, loan: &Place) -> Flow<Place> {
        self.field(loan, 0, 0).and_then(|own| self.deref(&own))
    }

    /// Where the loan that is in a place points.
    pub(super) fn lent(&mut self, loan: &Place) -> Flow<Place> {
        let tuple = self.pointer_of(loan).and_then(|pointer| self.deref(&pointer))?;
        self.field(&tuple, 0, 0)
    }

    /// The records of those that a loan in a place may be.
    fn records_of(&mut self, loan: &Place) -> Flow<Vec<Rc<Loan>>> {
        let pointer = self.pointer_of(loan)?;
        Ok(self.loans.open.iter().filter(|loan| may_be(&pointer, &loan.pointer)).cloned().collect())
    }

    /// Inlines a closure that has these loans.
    pub(super) fn with_loans<T>(&mut self, loans: &[Place], inline: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let records = loans.iter().map(|loan| self.records_of(loan)).gather::<Vec<_>>()?.concat();
        let were_in_use = Vec::from_iter(records.iter().map(|loan| loan.is_in_use.replace(true)));
        let result = inline(self);
        records.iter().zip(were_in_use).for_each(|(loan, was)| loan.is_in_use.set(was));
        result
    }

    /// Takes a place that is about to be assigned to, and its fields, away from each closure that has them on loan.
    pub(super) fn recall(&mut self, place: &Place) -> Flow<()> {
        let written = match place {
            Place::Cell(written, None) => written,
            // Only in a closure can a place that is one of several have been moved from.
            Place::Either(tag, places) if self.loans.any_is_in_use() => {
                let recall = &mut |cx: &mut Self, each: usize| cx.recall(&places[each]).map(|()| Value::unit());
                return self.switch(*tag, 0..places.len(), recall).map(drop);
            }
            _ => return Ok(()),
        };
        written.last_assigned.set(self.loops.now());
        let waiting = self.loans.open.iter().filter(|loan| loan.is_of(written) && !loan.is_in_use.get());
        for loan in Vec::from_iter(waiting.cloned()) {
            let Some(pointer) = loan.pointer.upgrade().map(|pointer| Place::Cell(pointer, None)) else { continue };
            if loan.kept_in.get().is_some_and(|started| self.loops.is_open(started)) {
                return self.refuse_kept(written.name);
            }
            let old = self.deref(&pointer).and_then(|lent| self.load(&lent))?;
            self.store(&loan.aside, &old)?;
            self.store(&pointer, &Value::reference(loan.aside.clone()))?;
        }
        written.fields().iter().try_for_each(|field| self.recall(&Place::Cell(field.clone(), None)))
    }

    /// Checks the loan of a closure that is kept past a turn of the loop which `started` then.
    ///
    /// All turns share one loan, and the memory of a variable that they make. So the closure would see a later turn's value
    /// where rustc has given it one of its own.
    pub(super) fn keep_loan(&mut self, loan: &Place, started: u32) -> Flow<()> {
        for loan in self.records_of(loan)?.into_iter().filter(|loan| loan.made_at >= started) {
            if let Some(lent) = loan.lent.upgrade()
                && lent.born.max(lent.last_assigned.get()) >= started
            {
                return self.refuse_kept(lent.name);
            }
            loan.kept_in.set(Some(loan.kept_in.get().map_or(started, |other| other.min(started))));
        }
        Ok(())
    }

    pub(super) fn refuse_kept(&self, variable: &str) -> Flow<()> {
        let name = if variable.is_empty() { "a value".into() } else { format!("`{variable}`") };
        self.error(format!(
            "a closure that has captured {name} is kept past a turn of a loop, in which that gets a new value; write \
             `move` before the closure"
        ))
    }
}
