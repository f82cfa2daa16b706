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

use falx_syntax::Expr;

use super::cell::Cell;
use super::place::Outline;
use super::{Flow, Gather, Lowering, Place, Record, Value};
use crate::library::cell::CELL;

pub(super) struct Loan {
    whole: Part,
    /// Whether its closure is being inlined, so that any write is that closure's own.
    is_in_use: std::cell::Cell<bool>,
    /// When the loop started that it was made in, if its closure is kept for a later turn.
    kept_in: std::cell::Cell<Option<u32>>,
}

/// A variable or a field.
struct Part {
    lent: Rc<Cell>,
    is_reference: bool,
    /// The closure's pointer to it, which goes when the closure does.
    pointer: Weak<Cell>,
    /// Where its value goes when it is recalled.
    aside: Place,
    fields: Vec<Self>,
}

/// How a place is about to be changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Write {
    Assignment,
    /// Through a `&mut`. What has been moved cannot be borrowed, so only references are recalled.
    Borrow,
}

impl Part {
    /// It and all of its fields, outermost first.
    fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.fields.iter().flat_map(Self::all)).collect()
    }

    /// Whether a write since then would have recalled any of it.
    fn is_written_since(&self, time: u32) -> bool {
        let has_reference = |part: &Self| part.all().iter().any(|inner| inner.is_reference);
        self.all().into_iter().any(|part| {
            part.lent.last_assigned.get() >= time || part.lent.last_borrowed.get() >= time && has_reference(part)
        })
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

impl Lowering {
    /// Captures a variable. `outer` is the loan by which the enclosing closure has it.
    pub(super) fn lend(&mut self, variable: &Rc<Cell>, outer: Option<&Place>) -> Flow<Value> {
        let (whole, loan) = self.lend_part(variable, outer)?;
        self.loans.retain(|loan| loan.whole.pointer.strong_count() > 0);
        self.loans.push(Rc::new(Loan { whole, is_in_use: false.into(), kept_in: None.into() }));
        Ok(loan)
    }

    fn lend_part(&mut self, lent: &Rc<Cell>, outer: Option<&Place>) -> Flow<(Part, Value)> {
        let place = Place::Cell(lent.clone(), None);
        let target = outer.map_or(Ok(place.clone()), |outer| self.lent(outer))?;
        let pointer = self.cell("");
        self.store_cell(&pointer, None, &Value::reference(target))?;
        let outline = self.outline(&place);
        let count = match outline {
            Outline::Record(Record::Struct(adt), count) if adt != CELL => count,
            Outline::Record(Record::Tuple, count) => count,
            _ => 0,
        };
        let lend_field = |position| {
            let outer = outer.map(|outer| self.field(outer, 0, 1 + position)).transpose()?;
            match self.field(&place, 0, position)? {
                Place::Cell(field, _) => self.lend_part(&field, outer.as_ref()),
                _ => unreachable!("a variable's field is a variable"),
            }
        };
        let (fields, loans): (_, Vec<_>) = (0..count).map(lend_field).gather::<Vec<_>>()?.into_iter().unzip();
        let part = Part {
            lent: lent.clone(),
            is_reference: matches!(outline, Outline::Ref),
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

    /// The value that a loan points to, with each field from where its own loan does.
    pub(super) fn load_lent(&mut self, loan: &Place) -> Flow<Value> {
        let lent = self.lent(loan)?;
        let (Outline::Record(record, count), Outline::Record(_, 2..)) = (self.outline(&lent), self.outline(loan))
        else {
            return self.load(&lent);
        };
        let fields = (1..=count).map(|position| self.field(loan, 0, position).and_then(|loan| self.load_lent(&loan)));
        Ok(Value::Record(record, fields.gather()?))
    }

    /// The records of those that a loan in a place may be.
    fn records_of(&mut self, loan: &Place) -> Flow<Vec<Rc<Loan>>> {
        let pointer = self.pointer_of(loan)?;
        Ok(self.loans.iter().filter(|loan| may_be(&pointer, &loan.whole.pointer)).cloned().collect())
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
    pub(super) fn recalled_field(&mut self, expr: &'static Expr) -> Flow<Option<Place>> {
        let lent = self.loan_of(expr)?.map(|loan| self.lent(&loan)).transpose()?;
        Ok(lent.filter(|lent| match lent {
            Place::Run(first, _) => matches!(**first, Place::Either(..)),
            _ => matches!(lent, Place::Either(..)),
        }))
    }

    fn loan_of(&mut self, expr: &'static Expr) -> Flow<Option<Place>> {
        match expr {
            _ if self.frame.loans.is_empty() => Ok(None),
            Expr::At(_, inner) => self.loan_of(inner),
            Expr::Field(base, name) => {
                let has_fields = |cx: &Self, loan: &Place| matches!(cx.outline(loan), Outline::Record(_, 2..));
                let Some(loan) = self.loan_of(base)?.filter(|loan| has_fields(self, loan)) else { return Ok(None) };
                let position = self.lent(&loan).and_then(|base| self.field_position(&base, name))?;
                self.field(&loan, 0, 1 + position).map(Some)
            }
            _ => Ok(self.named_variable(expr).and_then(|id| self.frame.loans.get(&id).cloned())),
        }
    }

    /// Takes a place that is about to be changed away from each closure that has it on loan.
    pub(super) fn recall(&mut self, place: &Place, write: Write) -> Flow<()> {
        let Place::Cell(written, None) = place else { return Ok(()) };
        match write {
            Write::Assignment => written.last_assigned.set(self.loops.now()),
            Write::Borrow => written.last_borrowed.set(self.loops.now()),
        }
        let is_waiting = |loan: &&Rc<Loan>| loan.whole.pointer.strong_count() > 0 && !loan.is_in_use.get();
        for loan in Vec::from_iter(self.loans.iter().filter(is_waiting).cloned()) {
            let Some(part) = loan.whole.all().into_iter().find(|part| Rc::ptr_eq(&part.lent, written)) else {
                continue;
            };
            let recalled = match write {
                Write::Assignment => vec![part],
                Write::Borrow => part.all().into_iter().filter(|part| part.is_reference).collect(),
            };
            for part in recalled {
                if loan.kept_in.get().is_some_and(|started| self.loops.is_open(started)) {
                    return self.refuse_kept(&loan.whole.lent);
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

    /// Checks what a closure has `captured`, as it is stored in a variable that may outlive a turn of a loop.
    ///
    /// All turns share one loan, and the memory of a variable that they make. So the closure would see a later turn's value
    /// where rustc has given it one of its own.
    pub(super) fn check_kept(&mut self, captured: &[Value], keeper: &Cell) -> Flow<()> {
        let Some(started) = self.loops.outermost_after(keeper.born) else { return Ok(()) };
        for capture in captured {
            match capture {
                Value::Record(..) if !capture.is_unit() => {
                    for loan in self.records_of(&Place::Fixed(capture.clone()))? {
                        if loan.whole.pointer.upgrade().is_some_and(|pointer| pointer.born < started) {
                            continue;
                        }
                        if loan.whole.lent.born >= started || loan.whole.is_written_since(started) {
                            return self.refuse_kept(&loan.whole.lent);
                        }
                        loan.kept_in.set(Some(loan.kept_in.get().map_or(started, |other| other.min(started))));
                    }
                }
                // A reference keeps a copy of any other variable that is not `mut`. An array of numbers is never moved.
                Value::Ref(array) if matches!(self.outline(array), Outline::Array) => {
                    if let (first @ Place::Cell(element, _), _) = &self.run(array)?
                        && element.born >= started
                        && !matches!(self.outline(first), Outline::Other)
                    {
                        return self.refuse_kept(element);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn refuse_kept(&self, variable: &Cell) -> Flow<()> {
        let name = if variable.name.is_empty() { "an array".into() } else { format!("`{}`", variable.name) };
        self.error(format!(
            "a closure that has captured {name} is kept past a turn of a loop, in which that gets a new value; write \
             `move` before the closure"
        ))
    }
}
