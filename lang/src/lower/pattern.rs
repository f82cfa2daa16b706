//! Patterns. A pattern is first tested, and then bound in the branch where it matched.

use falx_ir::{self as ir, BinaryOp, CompareOp};
use falx_syntax::{Expr, Mode, Pat, Variable};

use super::place::Outline;
use super::{Flow, Gather, Lowering, Name, Operator, Place, Record, Static, Stop, Value};

/// A variable that a pattern binds.
struct Binding {
    id: Variable,
    name: Name,
    mode: Mode,
    /// Where its value is taken from, unless it is bound by reference.
    source: Option<Place>,
}

type Parts = Vec<(&'static Pat, Place)>;

pub(super) fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Bind { inner: Some(inner), .. } => is_rest(inner),
        _ => matches!(pattern, Pat::Rest),
    }
}

/// Every variable that a pattern binds, in the order of their numbers.
fn bindings(pattern: &'static Pat) -> Vec<Binding> {
    fn collect(pattern: &'static Pat, found: &mut Vec<Binding>) {
        match pattern {
            Pat::Bind { variable, name, mode, inner } => {
                found.push(Binding { id: *variable, name, mode: *mode, source: None });
                inner.iter().for_each(|inner| collect(inner, found));
            }
            Pat::Deref(inner) => collect(inner, found),
            Pat::Positional(_, parts) | Pat::Slice(parts) => parts.iter().for_each(|part| collect(part, found)),
            Pat::Named(_, fields) => fields.iter().for_each(|(_, field)| collect(field, found)),
            Pat::Or(alternatives) => collect(&alternatives[0], found),
            _ => {}
        }
    }
    let mut found = Vec::new();
    collect(pattern, &mut found);
    found.sort_unstable_by_key(|binding| binding.id);
    found
}

impl Lowering {
    /// Whether the value in a place matches. Nothing is read through a variant before that variant has been tested for.
    pub(super) fn test(&mut self, pattern: &'static Pat, place: &Place) -> Flow<ir::Value> {
        self.spend()?;
        match pattern {
            Pat::Wild | Pat::Rest | Pat::Place(_) | Pat::Bind { inner: None, .. } => Ok(self.b.constant(true)),
            Pat::Bind { inner: Some(inner), .. } => self.test(inner, place),
            Pat::Deref(inner) => self.deref(place).and_then(|referent| self.test(inner, &referent)),
            Pat::Equals(number @ Expr::Number(..)) => {
                self.compare_with(place, Operator::Compare(CompareOp::Eq), number)
            }
            Pat::Equals(constant) => self.eval(constant).and_then(|constant| self.equals(place.clone(), &constant)),
            Pat::Range { closed, start, end } => {
                let below = Operator::Compare(if *closed { CompareOp::Le } else { CompareOp::Lt });
                let mut holds = self.b.constant(true);
                for (op, bound) in [(Operator::Reversed(CompareOp::Le), start), (below, end)] {
                    if let Some(bound) = bound {
                        let within = self.compare_with(place, op, bound)?;
                        holds = self.b.and(holds, within);
                    }
                }
                Ok(holds)
            }
            Pat::Or(alternatives) => {
                let none = self.b.constant(false);
                alternatives.iter().try_fold(none, |found, each| self.either(found, |cx| cx.test(each, place)))
            }
            Pat::Unit(_) | Pat::Positional(..) | Pat::Named(..) | Pat::Slice(_) => {
                let place = self.peel(place.clone())?;
                let fits = self.fits(pattern, &place)?;
                self.both(fits, |cx| {
                    let all = cx.b.constant(true);
                    let mut parts = cx.parts(pattern, &place)?.into_iter();
                    parts.try_fold(all, |so_far, (part, place)| cx.both(so_far, |cx| cx.test(part, &place)))
                })
            }
        }
    }

    fn compare_with(&mut self, place: &Place, op: Operator, bound: &'static Expr) -> Flow<ir::Value> {
        let value = self.behind(&Value::reference(place.clone()))?;
        let bound = self.beside(bound, &value)?;
        self.binary_on(op, &value, &bound).and_then(|holds| self.scalar(&holds))
    }

    /// Whether a value has the structure and the scalars of a constant.
    fn equals(&mut self, place: Place, constant: &Value) -> Flow<ir::Value> {
        let place = self.peel(place)?;
        let constant = self.behind(constant)?;
        let (fits, variant, fields) = match &constant {
            Value::Scalar(scalar) => {
                let value = self.scalar(&Value::reference(place))?;
                return Ok(self.b.eq(value, *scalar));
            }
            Value::Static(Static::Text(_)) => return self.same_text(&Value::reference(place), &constant),
            Value::Record(_, fields) => (self.b.constant(true), 0, fields),
            Value::Enum(_, _, variants) if let Some((&variant, fields)) = variants.first_key_value() => {
                (self.is_variant(&place, variant)?, variant, fields)
            }
            Value::Array(elements) => {
                let len = self.len(&place)?;
                (self.b.compare_imm(CompareOp::Eq, len, elements.len() as u64), 0, elements)
            }
            _ => return self.error("device code cannot match against a long array; compare with `==`"),
        };
        fields.iter().enumerate().try_fold(fits, |so_far, (position, field)| {
            self.both(so_far, |cx| {
                let index = cx.size(position as u64);
                let is_array = matches!(constant, Value::Array(_));
                let part = if is_array { cx.element(&place, index)? } else { cx.field(&place, variant, position)? };
                cx.equals(part, field)
            })
        })
    }

    /// The position of the variant that a pattern names, with its fields' names and their number.
    fn variant_of(&self, pattern: &Pat, place: &Place) -> Flow<(usize, &'static [Name], usize)> {
        let (adt, position) = match (self.outline(place), pattern) {
            (Outline::Record(Record::Struct(adt), _), _) => (adt, 0),
            (Outline::Record(_, len), _) => return Ok((0, &[], len)),
            (Outline::Enum(adt), Pat::Unit(name) | Pat::Positional(Some(name), _)) => {
                (adt, self.position(adt, name, &[])?)
            }
            (Outline::Enum(adt), Pat::Named(name, fields)) => {
                (adt, self.position(adt, name, &Vec::from_iter(fields.iter().map(|(field, _)| field.as_str())))?)
            }
            (Outline::Nothing, _) => return Err(Stop::Diverged),
            _ => return self.unexpected("a struct, a tuple or an enum"),
        };
        Ok((position, adt.variants[position].fields, adt.variants[position].fields.len()))
    }

    /// Whether the value is the pattern's variant, or has its length.
    fn fits(&mut self, pattern: &'static Pat, place: &Place) -> Flow<ir::Value> {
        if let Pat::Slice(elements) = pattern {
            let len = self.len(place)?;
            let named = elements.iter().filter(|element| !is_rest(element)).count();
            let least = self.size(named as u64);
            return Ok(if named < elements.len() { self.b.le(least, len) } else { self.b.eq(least, len) });
        }
        match (self.variant_of(pattern, place)?, self.outline(place)) {
            ((position, ..), Outline::Enum(_)) => self.is_variant(place, position),
            ((_, _, 1..), _) if matches!(pattern, Pat::Unit(_)) => {
                self.error("in device code, a constant in a pattern must be named in capitals")
            }
            _ => Ok(self.b.constant(true)),
        }
    }

    /// The patterns inside one that fits, each with its place.
    fn parts(&mut self, pattern: &'static Pat, place: &Place) -> Flow<Parts> {
        match pattern {
            Pat::Positional(_, fields) => {
                let (variant, _, count) = self.variant_of(pattern, place)?;
                let rest = fields.iter().position(is_rest).unwrap_or(fields.len());
                let part = |(at, field)| {
                    let position = if at < rest { at } else { count + at - fields.len() };
                    Ok((field, self.field(place, variant, position)?))
                };
                fields.iter().enumerate().filter(|(at, _)| *at != rest).map(part).gather()
            }
            Pat::Named(_, fields) => {
                let (variant, names, _) = self.variant_of(pattern, place)?;
                let part = |(name, field): &'static (String, Pat)| match names.iter().position(|known| known == name) {
                    Some(position) => Ok((field, self.field(place, variant, position)?)),
                    None => self.unexpected(&format!("a value with the field `{name}`")),
                };
                fields.iter().map(part).gather()
            }
            Pat::Slice(elements) => self.slice_parts(elements, place),
            _ => Ok(Vec::new()),
        }
    }

    fn slice_parts(&mut self, elements: &'static [Pat], array: &Place) -> Flow<Parts> {
        let len = self.len(array)?;
        let rest = elements.iter().position(is_rest).unwrap_or(elements.len());
        let part = |(at, element): (usize, &'static Pat)| {
            let place = if at == rest {
                let start = self.size(at as u64);
                let len = self.b.binary_imm(BinaryOp::Sub, len, elements.len() as u64 - 1);
                self.part(array, start, len)?
            } else if at < rest {
                let index = self.size(at as u64);
                self.element(array, index)?
            } else {
                let index = self.b.binary_imm(BinaryOp::Sub, len, (elements.len() - at) as u64);
                self.element(array, index)?
            };
            Ok((element, place))
        };
        elements.iter().enumerate().filter(|(_, element)| !matches!(element, Pat::Rest)).map(part).gather()
    }

    /// Binds the variables of a pattern that matches, or makes its assignments.
    pub(super) fn bind(&mut self, pattern: &'static Pat, place: &Place) -> Flow<()> {
        self.bindings_in(pattern, place)?.into_iter().try_for_each(|(binding, value)| self.name(&binding, value))
    }

    /// Binds them for a guard. Nothing has moved yet, so the guard writes a `Cell` where it was matched.
    pub(super) fn bind_for_guard(&mut self, pattern: &'static Pat, place: &Place) -> Flow<()> {
        for (binding, value) in self.bindings_in(pattern, place)? {
            match binding.source {
                Some(source) if self.has_interior(&value) => drop(self.frame.locals.insert(binding.id, source)),
                _ => self.name(&binding, value)?,
            }
        }
        Ok(())
    }

    fn bindings_in(&mut self, pattern: &'static Pat, place: &Place) -> Flow<Vec<(Binding, Value)>> {
        let place = match place {
            // The pattern may borrow it.
            Place::Fixed(value) if self.has_interior(value) => &self.spill("", value)?,
            _ => place,
        };
        let mut bound = Vec::new();
        self.take_apart(pattern, place, false, &mut bound)?;
        Ok(bound)
    }

    fn name(&mut self, &Binding { id, name, mode, .. }: &Binding, value: Value) -> Flow<()> {
        self.name_local(name, &value);
        let place = if mode == Mode::Mut { self.spill(name, &value)? } else { self.settle(name, value)? };
        self.frame.locals.insert(id, place);
        Ok(())
    }

    /// An assignment. One that destructures reads only the parts that it takes, as a `let` does, and then assigns them.
    pub(super) fn assign_parts(&mut self, target: &'static Pat, value: &'static Expr) -> Flow<()> {
        let source = match (target, value) {
            (Pat::Place(_), _) => Place::Fixed(self.eval(value)?),
            // Nothing is coerced to a pattern.
            (_, Expr::Coerce(value, _)) => self.place(value, false)?,
            _ => self.place(value, false)?,
        };
        let mut taken = Parts::new();
        self.read_parts(target, source, &mut taken)?;
        taken.iter().try_for_each(|(part, value)| self.bind(part, value))
    }

    /// Adds each place on the left of an assignment, with the value that it gets.
    fn read_parts(&mut self, target: &'static Pat, source: Place, taken: &mut Parts) -> Flow<()> {
        match target {
            Pat::Place(_) => taken.push((target, Place::Fixed(self.load(&source)?))),
            Pat::Positional(..) | Pat::Named(..) | Pat::Slice(_) => {
                let source = self.peel(source)?;
                for (part, source) in self.parts(target, &source)? {
                    self.read_parts(part, source, taken)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Declares the variables of a pattern, to be assigned to later.
    pub(super) fn declare(&mut self, pattern: &'static Pat) {
        for Binding { id, name, .. } in bindings(pattern) {
            let place = Place::Cell(self.cell(name), None);
            self.frame.locals.insert(id, place);
        }
    }

    /// Once a pattern has looked through a reference, it binds names by reference: Rust's default binding mode.
    fn take_apart(
        &mut self,
        pattern: &'static Pat,
        place: &Place,
        by_ref: bool,
        bound: &mut Vec<(Binding, Value)>,
    ) -> Flow<()> {
        match pattern {
            &Pat::Bind { variable: id, ref name, mode, ref inner } => {
                let (value, source) = match (mode, by_ref) {
                    (Mode::Value, false) | (Mode::Mut, _) => (self.load(place)?, Some(place.clone())),
                    _ => (self.borrow(place.clone(), mode == Mode::RefMut)?, None),
                };
                bound.push((Binding { id, name, mode, source }, value));
                inner.iter().try_for_each(|inner| self.take_apart(inner, place, by_ref, bound))
            }
            Pat::Place(target) => {
                let value = self.load(place)?;
                let target = self.place(target, true)?;
                self.recall(&target)?;
                self.store(&target, &value)
            }
            Pat::Deref(inner) => self.deref(place).and_then(|referent| self.take_apart(inner, &referent, false, bound)),
            Pat::Positional(..) | Pat::Named(..) | Pat::Slice(_) => {
                let by_ref = by_ref || self.depth(place) > 0;
                let place = self.peel(place.clone())?;
                let parts = self.parts(pattern, &place)?;
                parts.iter().try_for_each(|(part, place)| self.take_apart(part, place, by_ref, bound))
            }
            Pat::Or(alternatives) if let count @ 1.. = bindings(pattern).len() => {
                let values = Place::Fixed(self.first_alternative(alternatives, place, by_ref)?);
                let values = self.load_fields(&values, 0, count)?;
                bound.extend(bindings(pattern).into_iter().zip(values.iter().cloned()));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// The values that the first alternative to match binds, as a tuple in the order of their variables' numbers.
    fn first_alternative(&mut self, alternatives: &'static [Pat], place: &Place, by_ref: bool) -> Flow<Value> {
        let take = |cx: &mut Self, alternative| {
            let mut bound = Vec::new();
            cx.take_apart(alternative, place, by_ref, &mut bound)?;
            bound.sort_unstable_by_key(|(binding, _)| binding.id);
            Ok(Value::tuple(bound.into_iter().map(|(_, value)| value)))
        };
        self.ladder(|cx, ladder| {
            for alternative in alternatives {
                let matches = cx.test(alternative, place)?;
                if let Some(values) = ladder.arm(cx, matches, |cx| take(cx, alternative))? {
                    return Ok(values);
                }
            }
            Err(Stop::Diverged)
        })
    }
}
