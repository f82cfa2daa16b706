//! How a closure without `move` captures a `mut` variable.
//!
//! rustc borrows such a variable, or only some of its fields. But it moves in what the closure consumes, and takes only the
//! target of a reference that the closure looks through. Lowering cannot tell which. So the closure gets a *loan*: a pointer
//! to the variable, and likewise for each field.
//!
//! If other code overwrites a part, a closure that is called later cannot have borrowed that. The part is then *recalled*:
//! its old value is put aside, and the pointer is turned to that.
//!
//! As a value, a loan is a tuple: a reference to its pointer, and then the loan of each field.

use std::rc::{Rc, Weak};

use falx_syntax::{Closure, Expr, Pat};

use super::cell::{Cell, Shape};
use super::pattern::binds_by_mutable_reference;
use super::place::Outline;
use super::{Flow, Gather, Lowering, Place, Record, Value};
use crate::library::cell::CELL;

/// How a place is about to be changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Write {
    Assignment,
    /// Through a `&mut`. What has been moved cannot be borrowed, so only references are recalled.
    Borrow,
}

#[derive(Default)]
pub(super) struct Loans {
    open: Vec<Rc<Loan>>,
    /// Those that an earlier attempt at a loop has stored outside it. The next one takes over their pointers, or what
    /// holds the closure would never stop widening.
    discarded: Vec<Rc<Loan>>,
}

struct Loan {
    closure: &'static Closure,
    whole: Part,
    /// By the clock of [`Loops`](super::loops::Loops).
    made_at: u32,
    /// Whether its closure is being inlined, so that any write is that closure's own.
    is_in_use: std::cell::Cell<bool>,
    /// When the loop started that it was made in, if its closure is kept for a later turn.
    kept_in: std::cell::Cell<Option<u32>>,
}

/// A variable or a field. It goes when the closure does.
struct Part {
    lent: Weak<Cell>,
    is_reference: bool,
    pointer: Weak<Cell>,
    /// Where its value goes when it is recalled.
    aside: Place,
    fields: Vec<Self>,
}

impl Loans {
    /// Forgets those of an attempt at a loop, which is about to be lowered again.
    pub fn discard_since(&mut self, started: u32) {
        let made = self.open.extract_if(.., |loan| loan.made_at >= started);
        self.discarded.splice(..0, made.filter(|loan| loan.kept_in.get().is_some()));
    }

    fn take_discarded(&mut self, closure: &Closure, variable: &Rc<Cell>) -> Option<Rc<Loan>> {
        let is_it = |loan: &Rc<Loan>| std::ptr::eq(loan.closure, closure) && loan.whole.is(variable);
        self.discarded.iter().position(is_it).map(|position| self.discarded.remove(position))
    }
}

impl Loan {
    fn is_alive(&self) -> bool {
        self.whole.pointer.strong_count() > 0
    }

    /// Whether its variable has been made since then, or written so that some of it would have been recalled.
    fn is_renewed_since(&self, time: u32) -> bool {
        self.whole.all().into_iter().any(|part| {
            let recalls = |write, at: u32| at >= time && !part.recalled_by(write).is_empty();
            part.lent.upgrade().is_some_and(|lent| {
                lent.born >= time
                    || recalls(Write::Assignment, lent.last_assigned.get())
                    || recalls(Write::Borrow, lent.last_borrowed.get())
            })
        })
    }
}

impl Part {
    fn is(&self, variable: &Rc<Cell>) -> bool {
        self.lent.as_ptr() == Rc::as_ptr(variable)
    }

    fn recalled_by(&self, write: Write) -> Vec<&Self> {
        match write {
            Write::Assignment => vec![self],
            Write::Borrow => self.all().into_iter().filter(|part| part.is_reference).collect(),
        }
    }

    /// It and all of its fields, outermost first.
    fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.fields.iter().flat_map(Self::all)).collect()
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

/// Whether what a loan points to may have been put aside.
fn is_recalled(lent: &Place) -> bool {
    match lent {
        Place::Run(first, _) => is_recalled(first),
        _ => matches!(lent, Place::Either(..)),
    }
}

impl Lowering {
    /// `outer` is the loan by which the enclosing closure has the variable.
    pub(super) fn lend(
        &mut self,
        closure: &'static Closure,
        variable: &Rc<Cell>,
        outer: Option<&Place>,
    ) -> Flow<Value> {
        let earlier = self.loans.take_discarded(closure, variable);
        let (whole, value) = self.lend_part(variable, outer, earlier.as_ref().map(|loan| &loan.whole))?;
        let made_at = self.loops.now();
        let loan = Loan { closure, whole, made_at, is_in_use: false.into(), kept_in: None.into() };
        self.loans.open.retain(|loan| loan.is_alive());
        self.loans.open.push(loan.into());
        Ok(value)
    }

    fn lend_part(&mut self, lent: &Rc<Cell>, outer: Option<&Place>, earlier: Option<&Part>) -> Flow<(Part, Value)> {
        let target = outer.map_or(Ok(Place::Cell(lent.clone(), None)), |outer| self.lent(outer))?;
        let pointer = earlier.and_then(|part| part.pointer.upgrade()).unwrap_or_else(|| self.cell(""));
        self.store_cell(&pointer, None, &Value::reference(target))?;
        let shape = self.shape(lent);
        // A closure can capture these by themselves.
        let own_fields = match &shape {
            Shape::Record(Record::Struct(adt), fields) if *adt != CELL => &fields[..],
            Shape::Record(Record::Tuple, fields) => fields,
            _ => &[],
        };
        let lend_field = |(position, field)| {
            let outer = outer.map(|outer| self.field(outer, 0, 1 + position)).transpose()?;
            self.lend_part(field, outer.as_ref(), earlier.and_then(|part| part.fields.get(position)))
        };
        let (fields, loans): (_, Vec<_>) =
            own_fields.iter().enumerate().map(lend_field).gather::<Vec<_>>()?.into_iter().unzip();
        let part = Part {
            lent: Rc::downgrade(lent),
            is_reference: matches!(shape, Shape::Ref(_)),
            pointer: Rc::downgrade(&pointer),
            aside: Place::Cell(self.cell(""), None),
            fields,
        };
        let own = Value::reference(Place::Cell(pointer, None));
        Ok((part, Value::tuple(std::iter::once(own).chain(loans))))
    }

    fn pointer_of(&mut self, loan: &Place) -> Flow<Place> {
        self.field(loan, 0, 0).and_then(|own| self.deref(&own))
    }

    /// Where the loan that is in a place points.
    pub(super) fn lent(&mut self, loan: &Place) -> Flow<Place> {
        self.pointer_of(loan).and_then(|pointer| self.deref(&pointer))
    }

    /// The loans of the fields, given that of the whole.
    fn field_loans(&mut self, loan: &Place) -> Flow<Vec<Place>> {
        let Outline::Record(_, count) = self.outline(loan) else { return Ok(Vec::new()) };
        (1..count).map(|position| self.field(loan, 0, position)).gather()
    }

    /// The value that a loan points to, with each field from where its own loan does.
    pub(super) fn load_lent(&mut self, loan: &Place) -> Flow<Value> {
        let lent = self.lent(loan)?;
        match (self.outline(&lent), self.field_loans(loan)?) {
            (Outline::Record(record, _), fields) if !fields.is_empty() => {
                Ok(Value::Record(record, fields.iter().map(|field| self.load_lent(field)).gather()?))
            }
            _ => self.load(&lent),
        }
    }

    /// The records of those that a loan in a place may be.
    fn records_of(&mut self, loan: &Place) -> Flow<Vec<Rc<Loan>>> {
        let pointer = self.pointer_of(loan)?;
        Ok(self.loans.open.iter().filter(|loan| may_be(&pointer, &loan.whole.pointer)).cloned().collect())
    }

    /// Inlines a closure that has these loans.
    pub(super) fn with_loans<T>(&mut self, loans: &[Place], inline: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let records = loans.iter().map(|loan| self.records_of(loan)).gather::<Vec<_>>()?.concat();
        let were_in_use = Vec::from_iter(records.iter().map(|loan| loan.is_in_use.replace(true)));
        let result = inline(self);
        records.iter().zip(were_in_use).for_each(|(loan, was)| loan.is_in_use.set(was));
        result
    }

    /// In a closure, the place of a captured variable's field, if that may have been recalled.
    pub(super) fn recalled_field(&mut self, field: &'static Expr) -> Flow<Option<Place>> {
        let lent = self.loan_of(field)?.map(|loan| self.lent(&loan)).transpose()?;
        Ok(lent.filter(is_recalled))
    }

    /// The place of what `patterns` take apart. They may take a field that has been recalled by itself.
    pub(super) fn scrutinee(
        &mut self,
        value: &'static Expr,
        patterns: impl IntoIterator<Item = &'static Pat>,
    ) -> Flow<Place> {
        if let Some(loan) = self.loan_of(value)?
            && self.has_recalled_field(&loan)?
            && !patterns.into_iter().any(binds_by_mutable_reference)
            && let parts = self.load_lent(&loan)?
            && !self.has_interior(&parts)
        {
            return Ok(Place::Fixed(parts));
        }
        self.place(value, false)
    }

    fn has_recalled_field(&mut self, loan: &Place) -> Flow<bool> {
        for field in self.field_loans(loan)? {
            if is_recalled(&self.lent(&field)?) || self.has_recalled_field(&field)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The loan of what an expression names.
    fn loan_of(&mut self, expr: &'static Expr) -> Flow<Option<Place>> {
        Ok(match expr {
            _ if self.frame.loans.is_empty() => None,
            Expr::At(_, inner) => self.loan_of(inner)?,
            Expr::Field(base, name) => match self.loan_of(base)? {
                Some(loan) if matches!(self.outline(&loan), Outline::Record(_, 2..)) => {
                    let position = self.lent(&loan).and_then(|base| self.field_position(&base, name))?;
                    Some(self.field(&loan, 0, 1 + position)?)
                }
                _ => None,
            },
            _ => self.named_variable(expr).and_then(|id| self.frame.loans.get(&id).cloned()),
        })
    }

    /// Takes a place that is about to be changed away from each closure that has it on loan.
    pub(super) fn recall(&mut self, place: &Place, write: Write) -> Flow<()> {
        let Place::Cell(written, None) = place else { return Ok(()) };
        match write {
            Write::Assignment => written.last_assigned.set(self.loops.now()),
            Write::Borrow => written.last_borrowed.set(self.loops.now()),
        }
        let waiting = self.loans.open.iter().filter(|loan| loan.is_alive() && !loan.is_in_use.get());
        for loan in Vec::from_iter(waiting.cloned()) {
            let Some(part) = loan.whole.all().into_iter().find(|part| part.is(written)) else { continue };
            for part in part.recalled_by(write) {
                if loan.kept_in.get().is_some_and(|started| self.loops.is_open(started)) {
                    return self.refuse_kept(written.name);
                }
                self.put_aside(part, &part.aside)?;
            }
        }
        Ok(())
    }

    fn put_aside(&mut self, part: &Part, aside: &Place) -> Flow<()> {
        let Some(pointer) = part.pointer.upgrade().map(|pointer| Place::Cell(pointer, None)) else { return Ok(()) };
        let old = self.deref(&pointer).and_then(|lent| self.load(&lent))?;
        self.store(aside, &old)?;
        self.store(&pointer, &Value::reference(aside.clone()))?;
        part.fields.iter().enumerate().try_for_each(|(position, field)| {
            self.field(aside, 0, position).and_then(|aside| self.put_aside(field, &aside))
        })
    }

    /// Checks the loan of a closure that is kept past a turn of the loop which `started` then.
    ///
    /// All turns share one loan, and the memory of a variable that they make. So the closure would see a later turn's value
    /// where rustc has given it one of its own.
    pub(super) fn keep_loan(&mut self, loan: &Place, started: u32) -> Flow<()> {
        for loan in self.records_of(loan)?.into_iter().filter(|loan| loan.made_at >= started) {
            if loan.is_renewed_since(started) {
                return self.refuse_kept(loan.whole.lent.upgrade().map_or("", |variable| variable.name));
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
