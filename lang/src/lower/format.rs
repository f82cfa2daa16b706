//! The messages of panics and prints. Whatever is known now becomes text, and each other scalar an operand.

use falx_ir::{self as ir, Message, Op};
use falx_syntax::{self as tree, Format};

use super::place::Outline;
use super::text::as_text;
use super::wide::is_wide;
use super::{Flow, Gather, Lowering, Place, Record, Static, Stop, Value};
use crate::library::cell::{CELL, LENT_CELL};
use crate::library::text::{CHAR, UNKNOWN_TEXT};
use crate::types::Variant;

/// The most elements of an array that a message shows.
const MOST_ELEMENTS: i128 = 32;

/// What is still to be added to a message.
#[derive(Clone)]
enum Piece {
    Text(&'static str),
    Value(Place, &'static str),
}

#[derive(Clone)]
struct Draft {
    template: String,
    operands: Vec<ir::Value>,
    most_operands: usize,
    /// The last comes next.
    pending: Vec<Piece>,
}

impl Draft {
    fn write(&mut self, text: &str) {
        self.template += &text.replace('{', "{{").replace('}', "}}");
    }

    /// Adds fields as `Debug` shows them. `names` is empty for a tuple or an array.
    fn fields(&mut self, brackets: [&'static str; 2], names: &[&'static str], fields: Vec<Place>, spec: &'static str) {
        let mut pieces = vec![Piece::Text(brackets[0])];
        for (position, field) in fields.into_iter().enumerate() {
            pieces.extend((position > 0).then_some(Piece::Text(", ")));
            pieces.extend(names.get(position).into_iter().flat_map(|name| [Piece::Text(name), Piece::Text(": ")]));
            pieces.push(Piece::Value(field, spec));
        }
        pieces.push(Piece::Text(brackets[1]));
        self.pending.extend(pieces.into_iter().rev());
    }

    fn variant(&mut self, variant: &Variant, fields: Vec<Place>, spec: &'static str) {
        self.write(variant.name);
        match variant.fields {
            [] => {}
            ["0", ..] => self.fields(["(", ")"], &[], fields, spec),
            names => self.fields([" { ", " }"], names, fields, spec),
        }
    }
}

type Emit<'a> = &'a dyn Fn(&mut Lowering, Message) -> Flow<Value>;

impl Lowering {
    pub(super) fn panic(&mut self, format: &'static Format) -> Flow<Value> {
        self.message(format, Message::MAX_FAULT_OPERANDS, &|cx, message| {
            let never = cx.b.constant(false);
            cx.b.check(never, message);
            Err(Stop::Diverged)
        })
    }

    pub(super) fn print(&mut self, format: &'static Format, is_error: bool) -> Flow<Value> {
        self.message(format, usize::MAX, &|cx, mut message| {
            message.is_error = is_error;
            cx.b.push(Op::Print(message));
            Ok(Value::unit())
        })
    }

    fn message(&mut self, format: &'static Format, most_operands: usize, emit: Emit<'_>) -> Flow<Value> {
        let args = format.args.iter().map(|arg| self.place(arg, false)).gather::<Vec<_>>()?;
        let pending = format.pieces.iter().rev().map(|piece| match piece {
            tree::Piece::Text(text) => Piece::Text(text),
            tree::Piece::Argument { position, spec } => Piece::Value(args[*position].clone(), spec),
        });
        self.finish(
            Draft { template: String::new(), operands: Vec::new(), most_operands, pending: pending.collect() },
            emit,
        )
    }

    /// Completes a message and emits it. Each variant that an enum in it can be gets a message of its own.
    fn finish(&mut self, mut draft: Draft, emit: Emit<'_>) -> Flow<Value> {
        while let Some(piece) = draft.pending.pop() {
            self.spend()?;
            let (place, spec) = match piece {
                Piece::Text(text) => {
                    draft.write(text);
                    continue;
                }
                Piece::Value(place, spec) => (self.peel(place)?, spec),
            };
            match self.outline(&place) {
                Outline::Record(Record::Struct(adt), _) if adt == CHAR => {
                    let code = self.field(&place, 0, 0)?;
                    let style = if spec.ends_with('?') { "c?" } else { "c" };
                    self.add_leaf(&mut draft, &code, &format!("{}{style}", spec.trim_end_matches(['?', 'x', 'X'])))?;
                }
                // A fault is still worth reporting with a value left out.
                Outline::Record(Record::Struct(adt), _) if is_wide(adt) => match draft.most_operands {
                    usize::MAX => return self.error("device code cannot print 128 bits; print each half as a `u64`"),
                    _ => draft.write("_"),
                },
                Outline::Record(..) | Outline::Enum(_) if !spec.ends_with('?') => match draft.most_operands {
                    usize::MAX => {
                        return self
                            .error("device code cannot call `Display`; show this value with `{:?}`, or its fields");
                    }
                    _ => draft.write("_"),
                },
                Outline::Record(Record::Struct(adt), _) if adt == CELL || adt == LENT_CELL => {
                    let value = self.interior(&place).or_else(|_| self.field(&place, 0, 0))?;
                    draft.variant(&adt.variants[0], vec![value], spec);
                }
                Outline::Record(record, count) => {
                    let fields = (0..count).map(|position| self.field(&place, 0, position)).gather()?;
                    match record {
                        Record::Struct(adt) => draft.variant(&adt.variants[0], fields, spec),
                        _ => draft.fields(["(", if count == 1 { ",)" } else { ")" }], &[], fields, spec),
                    }
                }
                Outline::Enum(_) => return self.finish_each_variant(draft, &place, spec, emit),
                Outline::Array => self.add_array(&mut draft, &place, spec)?,
                _ => self.add_leaf(&mut draft, &place, spec)?,
            }
        }
        match Message::new(&draft.template, draft.operands) {
            Ok(message) => emit(self, message),
            Err(error) => self.error(error.to_string()),
        }
    }

    fn finish_each_variant(&mut self, draft: Draft, place: &Place, spec: &'static str, emit: Emit<'_>) -> Flow<Value> {
        let Value::Enum(adt, tag, variants) = self.load(place)? else { return self.unexpected("an enum") };
        self.switch(tag, variants.keys().copied(), &mut |cx, position| {
            let mut draft = draft.clone();
            let fields = variants[&position].iter();
            draft.variant(&adt.variants[position], fields.cloned().map(Place::Fixed).collect(), spec);
            cx.finish(draft, emit)
        })
    }

    fn add_array(&mut self, draft: &mut Draft, array: &Place, spec: &'static str) -> Flow<()> {
        let len = self.len(array)?;
        let Some(len @ ..=MOST_ELEMENTS) = self.known(len) else {
            draft.write("[..]");
            return Ok(());
        };
        let element = |position| {
            let position = self.size(position);
            self.element(array, position)
        };
        draft.fields(["[", "]"], &[], (0..len as u64).map(element).gather()?, spec);
        Ok(())
    }

    fn add_leaf(&mut self, draft: &mut Draft, place: &Place, spec: &str) -> Flow<()> {
        match self.load(place)? {
            Value::Scalar(_) if draft.operands.len() == draft.most_operands => draft.write("_"),
            Value::Scalar(scalar) => {
                draft.template += &format!("{{:{spec}}}");
                draft.operands.push(scalar);
            }
            Value::Static(Static::Text(text)) if spec.is_empty() => draft.write(&text),
            Value::Static(Static::Text(text)) if spec == "?" => draft.write(&format!("{text:?}")),
            // A fault is still worth reporting with a value left out.
            chosen if as_text(&chosen) == Some(&Static::UnknownText) => match draft.most_operands {
                usize::MAX => return self.error(UNKNOWN_TEXT),
                _ => draft.write("_"),
            },
            _ => return self.error("device code can show a string only with `{}` or `{:?}`"),
        }
        Ok(())
    }
}
