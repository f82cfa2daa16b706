//! Evaluates an expression, to a value or to a place.

use falx_syntax::{Construct, Expr, Meaning, Query, Variable, VariantName};

use super::pointer::is_pointer;
use super::{Flow, Gather, Lowering, Name, Place, Record, Static, Value};
use crate::instance::Callee;
use crate::queries::Answer;
use crate::types::{Adt, OPTION, RANGE, RANGE_FROM, RANGE_FULL, RANGE_INCLUSIVE, RANGE_TO, RANGE_TO_INCLUSIVE, RESULT};

impl Lowering {
    pub(super) fn eval(&mut self, expr: &'static Expr) -> Flow<Value> {
        self.spend()?;
        self.deeper(|cx| cx.dispatch(expr))
    }

    fn dispatch(&mut self, expr: &'static Expr) -> Flow<Value> {
        match expr {
            Expr::At(location, inner) => self.at(*location, |cx| cx.eval(inner)),
            Expr::Number(digits, ty) => self.number(digits, *ty),
            Expr::Text(text) => Ok(Value::Static(Static::Text(text.as_str().into()))),
            Expr::Constant(query) => self.constant(*query),
            Expr::Local(_) | Expr::Hygienic(_) | Expr::Field(..) | Expr::Index { .. } | Expr::Deref(_) => {
                self.place(expr, false).and_then(|place| self.load(&place))
            }
            Expr::Function(callee) => self.resolve(*callee).map(|found| Value::Static(Static::Function(found.callee))),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Tuple(fields) => self.eval_all(fields).map(Value::tuple),
            Expr::Array(elements) => self.eval_all(elements).map(|elements| Value::Array(elements.into())),
            Expr::Repeat { element, length } => {
                let Answer::Length(len) = *self.answer(*length) else { unreachable!("an array asks for its length") };
                let element = match **element {
                    // No `static` can be moved into an array, so any `Cell` in this is a new one.
                    Expr::Constant(query) => self.constant_or_static(query)?,
                    _ => self.eval(element)?,
                };
                Ok(Value::Repeat(element.into(), len))
            }
            Expr::Construct(construct) => self.construct(construct),
            Expr::Range { closed, start, end } => self.range(*closed, start.as_deref(), end.as_deref()),
            Expr::Borrow { mutable, place } => {
                self.place(place, *mutable).and_then(|place| self.borrow(place, *mutable))
            }
            Expr::Coerce(value, query) => {
                let wanted = self.frame.instance.coercion(*query);
                let coerced = self.eval(value)?;
                if wanted.is_raw && matches!(**value, Expr::Borrow { .. }) {
                    self.refuse_copy(&coerced)?;
                }
                self.coerce(coerced, wanted)
            }
            Expr::Cast(operand, ty) => self.cast(*ty, operand),
            Expr::Unary { op, overload, operand } => self.unary(*op, *overload, operand),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Update(update) => self.update(update),
            Expr::And(parts) => self.all(parts),
            Expr::Or(parts) => self.any(parts),
            Expr::Assign(target, value) => self.assign_parts(target, value).map(|()| Value::unit()),
            Expr::Call(callee, args) => self.function_call(*callee, args),
            Expr::Method { callee, receiver, args } => self.method(*callee, receiver, args),
            Expr::Apply(function, args) => {
                let function = self.place(function, false)?;
                self.eval_all(args).and_then(|args| self.apply(function, args))
            }
            Expr::Native(query, args) => self.eval_all(args).and_then(|args| self.native(*query, &args)),
            Expr::AsCaller(operators) => self.as_caller(|cx| cx.eval(operators)),
            Expr::DebugAssertion(_) if self.as_release => Ok(Value::unit()),
            Expr::DebugAssertion(assertion) => self.eval(assertion),
            Expr::Block(statements, tail) => {
                statements.iter().try_for_each(|statement| self.eval(statement).map(drop))?;
                self.optional(tail.as_deref())
            }
            Expr::Labelled(target, body) => self.leavable(Some(*target), |cx, _| cx.eval(body)),
            Expr::Let { value, otherwise, pattern } => self.local(value, otherwise.as_deref(), pattern),
            Expr::Declare(pattern) => {
                self.declare(pattern);
                Ok(Value::unit())
            }
            Expr::If(clauses, otherwise) => self.conditional(clauses, otherwise.as_deref()),
            Expr::Matches(..) => unreachable!("rustc allows `let` only in a condition"),
            Expr::Match(value, arms) => self.cases(value, arms),
            Expr::Loop(unroll, target, body) => self.plain_loop(*unroll, *target, body),
            Expr::For(each) => self.each(each),
            Expr::Break(target, value) => {
                self.optional(value.as_deref()).and_then(|value| self.leave(self.scope_of(*target), &value))
            }
            Expr::Continue(target) => self.go_on(*target),
            Expr::Try { value, function, conversion } => self.attempt(*function, *conversion, value),
            Expr::Panic(format) => self.panic(format),
            Expr::Print { format, is_error } => self.print(format, *is_error),
            Expr::Expansion(query) => self.in_expansion(*query, Self::eval),
            Expr::Alias { new, of } => {
                self.frame.aliases.add(*new, *of);
                Ok(Value::unit())
            }
        }
    }

    pub(super) fn eval_all(&mut self, exprs: &'static [Expr]) -> Flow<Vec<Value>> {
        exprs.iter().map(|expr| self.eval(expr)).gather()
    }

    /// The place that an expression names, or else a temporary with its value, which can be changed if `mutable`.
    pub(super) fn place(&mut self, expr: &'static Expr, mutable: bool) -> Flow<Place> {
        match expr {
            Expr::At(location, inner) => self.at(*location, |cx| cx.place(inner, mutable)),
            Expr::Local(id) => Ok(self.variable(*id)),
            Expr::Hygienic(_) => {
                let place = self.frame.instance.variable(expr).and_then(|id| self.frame.place_of(id));
                place.map_or_else(|| self.unexpected("a variable"), Ok)
            }
            Expr::Expansion(query) => self.in_expansion(*query, |cx, body| cx.place(body, mutable)),
            Expr::Field(base, name) => self.place(base, mutable).and_then(|base| self.named_field(base, name)),
            Expr::Index { overload, base, index } => {
                let base = self.place(base, mutable)?;
                let index = self.eval(index)?;
                match overload.map(|query| self.answer(query)) {
                    Some(&Answer::Index(read, write)) => {
                        self.index_overloaded(if mutable { write } else { Some(read) }, base, index)
                    }
                    _ => self.index(base, &index),
                }
            }
            Expr::Deref(reference) => match self.place(reference, false).and_then(|reference| self.load(&reference))? {
                pointer if is_pointer(&pointer) => self.pointed_to(&pointer, mutable),
                reference => self.deref(&Place::Fixed(reference)),
            },
            _ => match self.eval(expr)? {
                reference @ Value::Ref(_) => Ok(Place::Fixed(reference)),
                temporary if mutable || self.has_interior(&temporary) => self.spill("", &temporary),
                temporary => Ok(Place::Fixed(temporary)),
            },
        }
    }

    /// Lowers what a macro expands to, which has queries of its own, among the variables of the function that calls it.
    fn in_expansion<T>(&mut self, query: Query, lower: impl FnOnce(&mut Self, &'static Expr) -> Flow<T>) -> Flow<T> {
        let expansion = self.frame.instance.expansion(query);
        let body = &expansion.function.body;
        let caller = std::mem::replace(&mut self.frame.instance, expansion.into());
        let result = lower(self, body);
        self.frame.instance = caller;
        result
    }

    fn index_overloaded(&mut self, overload: Option<Callee>, base: Place, index: Value) -> Flow<Place> {
        let Some(overload) = overload else { return self.error("put `#[device]` on this type's `impl IndexMut`") };
        let base = Value::reference(self.peel(base)?);
        let element = self.call(overload, vec![base, index])?;
        self.deref(&Place::Fixed(element))
    }

    pub(super) fn variable(&self, id: Variable) -> Place {
        self.frame.place_of(id).unwrap_or(Place::Nowhere)
    }

    /// The position of the variant that a name means, given the fields that are written with it.
    pub(super) fn position(&self, adt: &Adt, name: &VariantName, fields: &[&str]) -> Flow<usize> {
        if !adt.is_enum {
            return Ok(0);
        }
        let Adt { name: owner, variants, .. } = adt;
        let spelling = &name.spelling;
        let position = match name.meaning {
            Meaning::Spelling => variants.iter().position(|variant| variant.name == spelling),
            Meaning::Asked(query) if let Answer::Position(position) = self.answer(query) => *position,
            Meaning::Asked(_) => unreachable!("a variant asks for its position"),
            Meaning::Fields => {
                let fits = |&position: &usize| fields.iter().all(|field| variants[position].fields.contains(field));
                match (0..variants.len()).filter(fits).collect::<Vec<_>>()[..] {
                    [only] => Some(only),
                    _ => {
                        return self.error(format!(
                            "several variants have these fields; write the enum's name too, as in `{owner}::{spelling}`"
                        ));
                    }
                }
            }
        };
        let missing = || format!("`{owner}` has no variant `{spelling}`; in device code, name a constant in capitals");
        position.map_or_else(|| self.error(missing()), Ok)
    }

    fn construct(&mut self, Construct { name, ty, fields: given, rest }: &'static Construct) -> Flow<Value> {
        let adt = match ty.map(|query| self.answer(query)) {
            Some(Answer::Composite(adt)) => *adt,
            _ if matches!(name.spelling.as_str(), "Some" | "None") => OPTION,
            _ => RESULT,
        };
        let position = self.position(adt, name, &Vec::from_iter(given.iter().map(|(field, _)| field.as_str())))?;
        let given = given.iter().map(|(name, value)| Ok((name.as_str(), self.eval(value)?))).gather::<Vec<_>>()?;
        let rest = rest.as_ref().map(|rest| self.place(rest, false)).transpose()?;
        let field = |(at, name): (usize, &Name)| match (given.iter().find(|(given, _)| given == name), &rest) {
            (Some((_, value)), _) => Ok(value.clone()),
            (None, Some(rest)) => self.field(rest, 0, at).and_then(|field| self.load(&field)),
            (None, None) => self.unexpected(&format!("the field `{name}`")),
        };
        let fields = adt.variants[position].fields.iter().enumerate().map(field).gather::<Vec<_>>()?;
        Ok(self.variant(adt, position, fields))
    }

    fn range(&mut self, closed: bool, start: Option<&'static Expr>, end: Option<&'static Expr>) -> Flow<Value> {
        let mut fields = start.into_iter().chain(end).map(|bound| self.eval(bound)).gather::<Vec<_>>()?;
        let adt = match (start, end, closed) {
            (Some(_), Some(_), false) => RANGE,
            (Some(_), Some(_), true) => {
                fields.push(self.b.constant(false).into());
                RANGE_INCLUSIVE
            }
            (Some(_), None, _) => RANGE_FROM,
            (None, Some(_), false) => RANGE_TO,
            (None, Some(_), true) => RANGE_TO_INCLUSIVE,
            (None, None, _) => RANGE_FULL,
        };
        Ok(Value::Record(Record::Struct(adt), fields.into()))
    }
}
