//! Mutable variables of any type, made of the IR's scalar variables and private memory.
//!
//! Lowering has no types, so a cell takes its shape from what is stored in it, and widens when it is first given
//! another variant or a reference to other memory. If an enclosing loop has read it by then, that loop is lowered again.
//!
//! An array is one cell for all of its elements, with private memory for each scalar in it. So an array of anything,
//! even of enums or references, can be indexed at run time.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use falx_ir::{self as ir, CompareOp, Root, Scalar, Var};

use super::place::Outline;
use super::text::as_text;
use super::{Flow, Gather, Lowering, Name, Place, Record, Static, Stop, Value};
use crate::types::{Adt, Type};

pub(crate) struct Cell {
    pub(super) name: Name,
    /// How many copies the arrays around it have in all; none if it is in no array.
    copies: Option<u64>,
    /// By the clock of [`Loops`](super::loops::Loops).
    pub(super) born: u32,
    last_read: std::cell::Cell<u32>,
    /// When it, or a struct around it, was last assigned to as a whole.
    pub(super) last_assigned: std::cell::Cell<u32>,
    /// Whether it takes the value that a scope is left with. No loop in that scope turns again after a store to it.
    is_result: bool,
    shape: RefCell<Shape>,
}

type Cells = Rc<[Rc<Cell>]>;

#[derive(Clone)]
pub(super) enum Shape {
    Empty,
    Var(Var),
    Root(Root, Scalar),
    Record(Record, Cells),
    Enum {
        adt: &'static Adt,
        tag: Rc<Cell>,
        variants: Rc<RefCell<BTreeMap<usize, Cells>>>,
    },
    Array(Rc<Cell>, u64),
    Ref(Reference),
    /// Which string it has always held, if only one, and the number of that which it holds.
    Text(Static, Rc<Cell>),
    Static(Static),
}

#[derive(Clone)]
pub(super) struct Reference {
    targets: Vec<Target>,
    /// Which target it points into.
    tag: Rc<Cell>,
    /// Where in that target.
    index: Rc<Cell>,
    /// For a slice or an array, its length, and what that has always been.
    len: Option<(Rc<Cell>, Option<u64>)>,
}

#[derive(Clone)]
enum Target {
    Memory(Root, Type),
    Cell(Rc<Cell>),
    /// The elements of an array in a variable, seen as arrays of these lengths, the innermost first.
    Chunks(Rc<Cell>, Vec<u64>),
    /// A value that nothing can change has no address, so the reference keeps a copy.
    Copy(Rc<Cell>),
}

impl Cell {
    fn new(name: Name, born: u32) -> Self {
        let [last_read, last_assigned] = Default::default();
        let shape = Shape::Empty.into();
        Self { name, copies: None, born, last_read, last_assigned, is_result: false, shape }
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(*self.shape.borrow(), Shape::Empty)
    }

    /// Those that a closure can capture by themselves.
    pub(super) fn fields(&self) -> Cells {
        match &*self.shape.borrow() {
            Shape::Record(_, fields) => fields.clone(),
            Shape::Enum { adt, variants, .. } if adt.variants.len() == 1 => {
                variants.borrow().get(&0).cloned().unwrap_or_default()
            }
            _ => Cells::default(),
        }
    }

    /// A tuple whose one field is this very cell.
    pub(super) fn in_tuple(self: &Rc<Self>) -> Rc<Self> {
        let shape = Shape::Record(Record::Tuple, [self.clone()].into()).into();
        Rc::new(Self { shape, ..Self::new(self.name, self.born) })
    }

    fn with_copies(&self, copies: Option<u64>) -> Rc<Self> {
        Rc::new(Self { copies, is_result: self.is_result, ..Self::new(self.name, self.born) })
    }

    fn part(&self) -> Rc<Self> {
        self.with_copies(self.copies)
    }

    fn parts(&self, count: usize) -> Cells {
        (0..count).map(|_| self.part()).collect()
    }
}

impl Lowering {
    pub(super) fn cell(&self, name: Name) -> Rc<Cell> {
        Rc::new(Cell::new(name, self.loops.now()))
    }

    /// One for the value of a block or a loop.
    pub(super) fn result_cell(&self) -> Rc<Cell> {
        Rc::new(Cell { is_result: true, ..Cell::new("", self.loops.now()) })
    }

    /// A new variable that holds `value`.
    pub fn spill(&mut self, name: Name, value: &Value) -> Flow<Place> {
        let place = Place::Cell(self.cell(name), None);
        self.store(&place, value)?;
        Ok(place)
    }

    /// A new array, of which nothing is stored yet.
    pub(super) fn array_cell(&self, name: Name, len: u64) -> Place {
        let cell = self.cell(name);
        *cell.shape.borrow_mut() = Shape::Array(cell.with_copies(Some(len)), len);
        Place::Cell(cell, None)
    }

    /// A cell's shape, on which the code being lowered now depends.
    pub(super) fn shape(&self, cell: &Cell) -> Shape {
        cell.last_read.set(self.loops.now());
        cell.shape.borrow().clone()
    }

    fn widen(&mut self, cell: &Cell, shape: Shape) {
        self.loops.invalidate(cell.born, cell.last_read.get());
        *cell.shape.borrow_mut() = shape;
    }

    pub(super) fn cell_depth(&self, cell: &Cell) -> usize {
        let Shape::Ref(reference) = &*cell.shape.borrow() else { return 0 };
        match (&reference.len, reference.targets.first()) {
            (None, Some(Target::Cell(inner) | Target::Copy(inner))) => 1 + self.cell_depth(inner),
            _ => 1,
        }
    }

    pub(super) fn load_scalar(&mut self, cell: &Rc<Cell>, copy: Option<ir::Value>) -> Flow<ir::Value> {
        let value = self.load_cell(cell, copy)?;
        self.scalar(&value)
    }

    pub(super) fn load_cell(&mut self, cell: &Rc<Cell>, copy: Option<ir::Value>) -> Flow<Value> {
        let place = Place::Cell(cell.clone(), copy);
        Ok(match (self.shape(cell), copy) {
            (Shape::Var(var), _) => self.b.get(var).into(),
            (Shape::Root(root, ty), Some(index)) => self.load_from(ty, ir::Place { root, index }).into(),
            (Shape::Record(record, fields), _) => Value::Record(record, self.load_fields(&place, 0, fields.len())?),
            (Shape::Enum { adt, tag, variants }, _) => {
                let mut loaded = BTreeMap::new();
                for (&position, fields) in variants.borrow().iter() {
                    loaded.insert(position, self.load_fields(&place, position, fields.len())?);
                }
                Value::Enum(adt, self.load_scalar(&tag, copy)?, loaded.into())
            }
            (Shape::Array(..), _) => self.load_array(&place)?,
            (Shape::Ref(reference), _) => Value::reference(self.load_reference(&reference, copy)?),
            (Shape::Text(Static::UnknownText, number), _) => {
                self.load_scalar(&number, copy).map(|number| self.chosen_text(number))?
            }
            (Shape::Text(known, _) | Shape::Static(known), _) => Value::Static(known),
            (Shape::Empty | Shape::Root(..), _) => return Err(Stop::Diverged),
        })
    }

    fn load_reference(&mut self, reference: &Reference, copy: Option<ir::Value>) -> Flow<Place> {
        let index = self.load_scalar(&reference.index, copy)?;
        let places = reference.targets.iter().map(|target| match target {
            Target::Memory(root, ty) => Ok(Place::Memory { root: *root, ty: ty.clone(), index }),
            Target::Cell(cell) => Ok(Place::Cell(cell.clone(), cell.copies.map(|_| index))),
            Target::Chunks(cell, lens) => {
                let first = Place::Cell(cell.clone(), Some(index));
                Ok(lens.iter().fold(first, |first, &len| Place::Run(first.into(), self.size(len))))
            }
            Target::Copy(cell) => self.load_cell(cell, copy).map(Place::Fixed),
        });
        let place = match places.gather::<Vec<_>>()?.as_slice() {
            [] => Place::Nowhere,
            [only] => only.clone(),
            several => Place::Either(self.load_scalar(&reference.tag, copy)?, several.into()),
        };
        Ok(match &reference.len {
            None => place,
            Some((_, Some(always))) => Place::Run(place.into(), self.size(*always)),
            Some((len, None)) => Place::Run(place.into(), self.load_scalar(len, copy)?),
        })
    }

    /// The shape that a cell takes from the first value that is stored in it, with no variant or target yet.
    fn first_shape(&mut self, cell: &Cell, value: &Value) -> Flow<Shape> {
        let array = |len: u64| Shape::Array(cell.with_copies(Some(cell.copies.unwrap_or(1).saturating_mul(len))), len);
        Ok(match value {
            _ if let Some(text) = as_text(value) => Shape::Text(text.clone(), cell.part()),
            Value::Scalar(scalar) => {
                let ty = self.b.ty(*scalar);
                match cell.copies {
                    None => Shape::Var(self.b.var(cell.name, ty)),
                    Some(copies) => Shape::Root(self.b.private(cell.name, copies.saturating_mul(ty.size().into())), ty),
                }
            }
            Value::Record(record, fields) => Shape::Record(record.clone(), cell.parts(fields.len())),
            Value::Enum(adt, ..) => Shape::Enum { adt, tag: cell.part(), variants: Rc::default() },
            Value::Array(elements) => array(elements.len() as u64),
            Value::Repeat(_, len) | Value::Stored(_, len) => array(*len),
            Value::Ref(place) => {
                let is_run = matches!(self.outline(place), Outline::Array);
                let len = is_run.then(|| self.len(place)).transpose()?;
                let len = len.map(|len| (cell.part(), self.known(len).map(|len| len as u64)));
                Shape::Ref(Reference { targets: Vec::new(), tag: cell.part(), index: cell.part(), len })
            }
            Value::Static(known) => Shape::Static(known.clone()),
        })
    }

    pub(super) fn store_cell(&mut self, cell: &Rc<Cell>, copy: Option<ir::Value>, value: &Value) -> Flow<()> {
        self.spend()?;
        if self.has_interiors {
            self.check_interior_store(cell)?;
        }
        if cell.is_empty() {
            let shape = self.first_shape(cell, value)?;
            self.widen(cell, shape);
        }
        let shape = cell.shape.borrow().clone();
        match (shape, value) {
            (Shape::Var(var), Value::Scalar(scalar)) if self.b.kernel()[var].ty == self.b.ty(*scalar) => {
                self.b.set(var, *scalar);
            }
            (Shape::Root(root, ty), Value::Scalar(scalar))
                if let (true, Some(index)) = (ty == self.b.ty(*scalar), copy) =>
            {
                self.store_to(ir::Place { root, index }, *scalar);
            }
            (Shape::Record(held, cells), Value::Record(record, fields)) if held == *record => {
                if matches!(record, Record::Closure(closure, _) if !closure.moves) && !cell.is_result {
                    self.check_kept(fields, cell)?;
                }
                self.store_cells(&cells, copy, fields)?;
            }
            (Shape::Enum { adt: held, tag, variants }, Value::Enum(adt, position, given)) if held == *adt => {
                self.store_cell(&tag, copy, &Value::Scalar(*position))?;
                for (&variant, fields) in given.iter() {
                    if !variants.borrow().contains_key(&variant) {
                        self.loops.invalidate(cell.born, cell.last_read.get());
                    }
                    let cells =
                        variants.borrow_mut().entry(variant).or_insert_with(|| cell.parts(fields.len())).clone();
                    self.store_cells(&cells, copy, fields)?;
                }
            }
            (Shape::Array(..), _) => self.store_array(&Place::Cell(cell.clone(), copy), value)?,
            (Shape::Ref(reference), Value::Ref(place)) => self.store_reference(cell, reference, copy, place)?,
            (Shape::Static(held), Value::Static(known)) if held == *known => {}
            (Shape::Text(held, number), _) if let Some(text) = as_text(value) => {
                let its_number = self.text_number(value)?;
                self.store_cell(&number, copy, &its_number.into())?;
                if held != *text && held != Static::UnknownText {
                    self.widen(cell, Shape::Text(Static::UnknownText, number));
                }
            }
            (Shape::Static(Static::Pointer(_)), _) => {
                return self
                    .error("device code cannot choose between pointers into different types; use a branch for each");
            }
            (Shape::Static(_) | Shape::Record(Record::Closure(..), _), _) => {
                return self.error("device code cannot choose between functions at run time; call each in a branch");
            }
            _ => return self.unexpected("a value of the same kind as the others that this can be"),
        }
        Ok(())
    }

    fn store_cells(&mut self, cells: &[Rc<Cell>], copy: Option<ir::Value>, values: &[Value]) -> Flow<()> {
        cells.iter().zip(values).try_for_each(|(cell, value)| self.store_cell(cell, copy, value))
    }

    fn store_reference(&mut self, cell: &Cell, mut held: Reference, copy: Option<ir::Value>, to: &Place) -> Flow<()> {
        let mut place = to.clone();
        let targets_before = held.targets.len();
        let mut len_varies = false;
        if let Some((len_cell, always)) = &mut held.len {
            let whole = self.peel(place)?;
            let len;
            (place, len) = self.run(&whole)?;
            len_varies = always.take_if(|always| self.known(len) != Some((*always).into())).is_some();
            self.store_cell(len_cell, copy, &len.into())?;
        }
        let (tag, index) = self.locate(cell, &mut held.targets, copy, &place)?;
        self.store_cell(&held.tag, copy, &tag.into())?;
        self.store_cell(&held.index, copy, &index.into())?;
        if len_varies || held.targets.len() > targets_before {
            self.widen(cell, Shape::Ref(held));
        }
        Ok(())
    }

    /// The parts of a [`Target::Chunks`], and the index of a chunk's first element.
    fn as_chunk(&self, place: &Place) -> Option<(Rc<Cell>, Vec<u64>, ir::Value)> {
        match place {
            Place::Cell(cell, index) => Some((cell.clone(), Vec::new(), (*index)?)),
            Place::Run(first, len) => {
                let (cell, mut lens, index) = self.as_chunk(first)?;
                lens.push(self.known(*len)? as u64);
                Some((cell, lens, index))
            }
            _ => None,
        }
    }

    /// The tag and the index by which a reference names a place. It gains any target that it lacks.
    fn locate(
        &mut self,
        cell: &Cell,
        targets: &mut Vec<Target>,
        copy: Option<ir::Value>,
        place: &Place,
    ) -> Flow<(ir::Value, ir::Value)> {
        let (target, index) = match place {
            Place::Memory { root, ty, index } => (Target::Memory(*root, ty.clone()), Some(*index)),
            Place::Cell(pointee, index) => (Target::Cell(pointee.clone()), *index),
            Place::Fixed(_) => (Target::Copy(cell.part()), None),
            Place::Nowhere => return Ok((self.b.constant(0u32), self.size(0))),
            Place::Parts(_) => return self.unexpected("a reference to a whole value"),
            Place::Either(tag, places) => {
                let mut chosen = self.locate(cell, targets, copy, &places[0])?;
                for (position, place) in places.iter().enumerate().skip(1) {
                    let (its_tag, its_index) = self.locate(cell, targets, copy, place)?;
                    let is_it = self.b.compare_imm(CompareOp::Eq, *tag, position as u64);
                    chosen = (self.b.select(is_it, its_tag, chosen.0), self.b.select(is_it, its_index, chosen.1));
                }
                return Ok(chosen);
            }
            Place::Run(..) => {
                let Some((pointee, lens, index)) = self.as_chunk(place) else {
                    return self.unexpected("a reference to one value");
                };
                (Target::Chunks(pointee, lens), Some(index))
            }
        };
        let is_it = |known: &Target| match (known, &target) {
            (Target::Memory(a, a_type), Target::Memory(b, b_type)) => a == b && a_type == b_type,
            (Target::Cell(a), Target::Cell(b)) => Rc::ptr_eq(a, b),
            (Target::Chunks(a, a_lens), Target::Chunks(b, b_lens)) => Rc::ptr_eq(a, b) && a_lens == b_lens,
            (Target::Copy(_), Target::Copy(_)) => true,
            _ => false,
        };
        let position = targets.iter().position(is_it).unwrap_or_else(|| {
            targets.push(target);
            targets.len() - 1
        });
        if let (Target::Copy(kept), Place::Fixed(value)) = (&targets[position], place) {
            self.store_cell(kept, copy, value)?;
        }
        Ok((self.b.constant(position as u32), index.unwrap_or_else(|| self.size(0))))
    }
}
