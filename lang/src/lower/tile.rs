//! Tiles. A `Tile<T, R, C>` is a tuple of the IR's handles, one for each scalar in a `T`.

use falx_ir::{self as ir, BinaryOp, Const, Factors, Formula, Grid, Op, Scalar, Space, Storage, TileOp, Window};

use super::{Flow, Gather, Lowering, Place, Record, Value};
use crate::types::{Kind, Type};

/// The most rows or columns. No device holds a tile near this in both.
const LONGEST_SIDE: usize = 1 << 15;

/// The types of the scalars in a plain type, depth first.
fn scalars(ty: &Type) -> Vec<Scalar> {
    match &*ty.kind {
        Kind::Scalar(scalar) => vec![*scalar],
        Kind::Record(_, fields) => fields.iter().flat_map(|(_, field)| scalars(field)).collect(),
        Kind::Array(element, len) => scalars(element).repeat(*len as usize),
        _ => Vec::new(),
    }
}

/// The value of a plain type that has the next of these scalars.
fn assemble(ty: &Type, scalars: &mut dyn Iterator<Item = ir::Value>) -> Value {
    match &*ty.kind {
        Kind::Record(adt, fields) => {
            let fields = fields.iter().map(|(_, field)| assemble(field, scalars)).collect();
            Value::Record(adt.map_or(Record::Tuple, Record::Struct), fields)
        }
        Kind::Array(element, len) => Value::Array((0..*len).map(|_| assemble(element, scalars)).collect()),
        _ => scalars.next().map_or_else(Value::unit, Value::Scalar),
    }
}

fn tile(handles: Vec<ir::Value>) -> Value {
    Value::tuple(handles.into_iter().map(Value::Scalar))
}

impl Lowering {
    /// The value of a plain type whose every bit is zero.
    pub fn zeroed(&mut self, ty: &Type) -> Value {
        assemble(ty, &mut scalars(ty).into_iter().map(|ty| self.b.constant(Const::from_bits(ty, 0))))
    }

    /// `args` are the corner's element, the array's strides, the room from there on, and perhaps the padding.
    pub fn load_tile(&mut self, element: &Type, shape: [usize; 2], args: &[Value]) -> Flow<Value> {
        let padding = args.get(3).cloned().unwrap_or_else(|| self.zeroed(element));
        let paddings = self.flatten(element, &padding)?;
        let load = &mut |cx: &mut Self, field: usize, window| {
            let ty = cx.b.ty(paddings[field]);
            let padding = cx.b.cast(ty.in_memory(), paddings[field]);
            let held = cx.push_tile(TileOp::Load(window, padding), shape, 1)?[0];
            cx.cast_tile(held, [ty.in_memory(), ty], shape).map(Value::Scalar)
        };
        self.each_window(element, args, load).map(Value::tuple)
    }

    /// The same, with the tile in place of the padding.
    pub fn store_tile(&mut self, element: &Type, shape: [usize; 2], args: &[Value]) -> Flow<Value> {
        let handles = self.handles(&args[3])?;
        let types = scalars(element);
        let store = &mut |cx: &mut Self, field: usize, window| {
            let held = cx.cast_tile(handles[field], [types[field], types[field].in_memory()], shape)?;
            cx.push_tile(TileOp::Store(window, held), shape, 0).map(|_| Value::unit())
        };
        self.each_window(element, args, store).map(|_| Value::unit())
    }

    fn cast_tile(&mut self, handle: ir::Value, [from, to]: [Scalar; 2], shape: [usize; 2]) -> Flow<ir::Value> {
        if from == to {
            return Ok(handle);
        }
        let params = [from, Scalar::U64, Scalar::U64].map(Type::scalar);
        let formula = self.formula(&params, &Type::scalar(to), |cx, args| {
            let element = cx.scalar(&args[0])?;
            Ok(cx.b.cast(to, element).into())
        })?;
        Ok(self.push_tile(TileOp::Map(vec![handle], formula), shape, 1)?[0])
    }

    /// Applies a function to the elements of some tiles or, if there are none, to each position.
    pub fn map_tiles(&mut self, types: &[Type], result: &Type, shape: [usize; 2], args: &[Value]) -> Flow<Value> {
        let (function, tiles) = args.split_last().expect("the function comes last");
        let handles = tiles.iter().map(|tile| self.handles(tile)).gather::<Vec<_>>()?.concat();
        let index = Type::scalar(Scalar::U64);
        let formula = self.formula(&[types, &[index.clone(), index]].concat(), result, |cx, mut elements| {
            let position = Value::Array(elements.split_off(types.len()).into());
            cx.apply(Place::Fixed(function.clone()), if types.is_empty() { vec![position] } else { elements })
        })?;
        let fields = formula.outputs.len();
        self.push_tile(TileOp::Map(handles, formula), shape, fields).map(tile)
    }

    /// Makes a tile of this shape from another, by an operation that treats each field alike.
    pub fn rearrange_tile(&mut self, op: fn(ir::Value) -> TileOp, shape: [usize; 2], from: &Value) -> Flow<Value> {
        let handles = self.handles(from)?;
        handles.into_iter().map(|handle| Ok(self.push_tile(op(handle), shape, 1)?[0])).gather().map(tile)
    }

    /// `args` are the tile and the function, and `shape` is that of the result.
    pub fn reduce_tile(&mut self, element: &Type, axis: usize, shape: [usize; 2], args: &[Value]) -> Flow<Value> {
        let handles = self.handles(&args[0])?;
        let combine = |cx: &mut Self, pair| cx.apply(Place::Fixed(args[1].clone()), pair);
        let formula = self.formula(&[element.clone(), element.clone()], element, combine)?;
        let fields = handles.len();
        self.push_tile(TileOp::Reduce(axis, handles, formula), shape, fields).map(tile)
    }

    /// `args` are the sum, the two factors and the function of one step.
    pub fn multiply_tiles(
        &mut self,
        [sum_type, factor_type]: [Type; 2],
        format: Option<Factors>,
        shape: [usize; 2],
        args: &[Value],
    ) -> Flow<Value> {
        let sum = self.handles(&args[0])?;
        let factors = [self.handles(&args[1])?, self.handles(&args[2])?];
        let step = |cx: &mut Self, elements| cx.apply(Place::Fixed(args[3].clone()), elements);
        let formula = self.formula(&[sum_type.clone(), factor_type.clone(), factor_type], &sum_type, step)?;
        let fields = sum.len();
        self.push_tile(TileOp::Mma { sum, factors, formula, format }, shape, fields).map(tile)
    }

    fn push_tile(&mut self, op: TileOp, shape: [usize; 2], fields: usize) -> Flow<Vec<ir::Value>> {
        if !matches!(self.b.kernel().grid, Grid::Tiles(_)) {
            return self.error("a tile belongs to a whole group; make the kernel's first parameter a `Group<D>`");
        }
        if shape.iter().any(|side| !(1..=LONGEST_SIDE).contains(side)) {
            let [rows, columns] = shape;
            return self.error(format!("a tile is {rows}×{columns}, but each side must be from 1 to {LONGEST_SIDE}"));
        }
        let results: Vec<_> = (0..fields).map(|_| self.b.value(Scalar::U32)).collect();
        self.b.push(Op::Tile(ir::Tile { op, shape: shape.map(|side| side as u32), results: results.clone() }.into()));
        Ok(results)
    }

    fn handles(&mut self, tile: &Value) -> Flow<Vec<ir::Value>> {
        let Value::Record(Record::Tuple, handles) = self.behind(tile)? else { return self.unexpected("a tile") };
        handles.iter().map(|handle| self.scalar(handle)).gather()
    }

    /// Visits the window onto each scalar of an array's elements.
    fn each_window(
        &mut self,
        element: &Type,
        args: &[Value],
        visit: &mut dyn FnMut(&mut Self, usize, Window) -> Flow<Value>,
    ) -> Flow<Vec<Value>> {
        let strides = self.pair(&args[1])?;
        let room = self.pair(&args[2])?;
        let corner = self.referent(&args[0])?;
        let fields = self.scalar_places(element, corner)?.into_iter().zip(scalars(element)).enumerate();
        let access = |(field, (place, ty)): (usize, (Place, Scalar))| {
            let scale = element.size / u64::from(ty.size());
            let strides = strides.map(|stride| self.b.binary_imm(BinaryOp::Mul, stride, scale));
            self.access(&Value::reference(place), |cx, corner| visit(cx, field, Window { corner, strides, room }))
        };
        fields.map(access).gather()
    }

    fn pair(&mut self, array: &Value) -> Flow<[ir::Value; 2]> {
        let Value::Array(pair) = array else { return self.unexpected("two numbers") };
        Ok([self.scalar(&pair[0])?, self.scalar(&pair[1])?])
    }

    /// The place of each scalar of a tile's element.
    fn scalar_places(&mut self, ty: &Type, place: Place) -> Flow<Vec<Place>> {
        let mut places = Vec::new();
        match &*ty.kind {
            Kind::Scalar(_) => places.push(place),
            Kind::Record(_, fields) => {
                for (position, (_, field)) in fields.iter().enumerate() {
                    let part = self.field(&place, 0, position)?;
                    places.extend(self.scalar_places(field, part)?);
                }
            }
            Kind::Array(element, len) => {
                for position in 0..*len {
                    let position = self.size(position);
                    let part = self.element(&place, position)?;
                    places.extend(self.scalar_places(element, part)?);
                }
            }
            _ => {
                return self.error(
                    "a tile can hold only numbers and `bool`s, and arrays, tuples and structs of those; \
                     keep an enum as an integer",
                );
            }
        }
        Ok(places)
    }

    fn flatten(&mut self, ty: &Type, value: &Value) -> Flow<Vec<ir::Value>> {
        let places = self.scalar_places(ty, Place::Fixed(value.clone()))?;
        places.into_iter().map(|place| self.scalar(&Value::reference(place))).gather()
    }

    /// Lowers a function of elements apart from the rest.
    fn formula(
        &mut self,
        params: &[Type],
        result: &Type,
        call: impl FnOnce(&mut Self, Vec<Value>) -> Flow<Value>,
    ) -> Flow<Formula> {
        let [inputs, outputs] = [params, std::slice::from_ref(result)]
            .map(|types| types.iter().flat_map(scalars).map(|ty| self.b.var("element", ty)).collect::<Vec<_>>());
        let outer_started = std::mem::replace(&mut self.formula_started, self.loops.tick());
        let (body, _) = self.apart(|cx| {
            let mut scalars = inputs.iter().map(|&var| cx.b.get(var));
            let args = params.iter().map(|ty| assemble(ty, &mut scalars)).collect();
            let value = call(cx, args)?;
            let scalars = cx.flatten(result, &value)?;
            outputs.iter().zip(scalars).for_each(|(&var, scalar)| cx.b.set(var, scalar));
            Ok(())
        })?;
        self.formula_started = outer_started;
        if body.iter().any(|inst| inst.contains(&mut |op| matches!(op, Op::Tile(_)))) {
            return self.error("this closure computes one element of a tile, and cannot use a tile; use `zip`");
        }
        if body.iter().any(|inst| inst.contains(&mut |op| self.is_side_effect(op))) {
            return self.error(
                "this closure may run several times for one element of a tile, so it cannot print, allocate, use an \
                 atomic or call native code; store the tile, and do that with its elements",
            );
        }
        Ok(Formula { inputs, body, outputs })
    }

    fn is_side_effect(&self, op: &Op) -> bool {
        let effects = op.effects();
        effects.synchronizes()
            || match effects.writes {
                Some(Storage::Memory(place)) => !matches!(self.b.kernel()[place.root].space, Space::Private(_)),
                Some(Storage::Unknown) => true,
                Some(Storage::Var(_)) | None => false,
            }
    }
}
