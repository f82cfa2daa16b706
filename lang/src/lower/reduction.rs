//! Lowers one step of a reduction: the kernel as one item, and beside it the [`Reduction`] that runs the items.

use std::rc::Rc;

use falx_ir::{self as ir, Builtin, Expr, Grid, Op, Reduction, Scalar, Space, Var};

use super::inputs::Constants;
use super::{Flow, Gather, Lowering, Param, Place, Record, Value};
use crate::DeviceType;
use crate::instance::Callee;
use crate::library::reduction::ITEMS_PER_TURN;
use crate::reducer::{Sharing, Step};
use crate::types::{Kind, Type};

/// A kernel of more instructions is not limited by the latency of its loads, and is not worth copying.
const LIGHT_INSTRUCTIONS: usize = 100;

/// The bytes of the widest load.
const WIDE: u32 = 16;

/// What the intrinsics of [`crate::library::reduction`] stand for in the step that is being lowered.
#[derive(Clone)]
pub(super) struct Reducing {
    /// The type of an item's value, and the variables in which the item leaves its scalars.
    ty: Type,
    vars: Vec<Var>,
    /// How many numbers of an id the kernel is given. None, if it has the thread's own.
    dimensions: usize,
    widen: Option<Callee>,
    narrow: Option<Callee>,
    destination: Value,
}

impl Lowering {
    pub(super) fn reduce(
        &mut self,
        kernel: Callee,
        args: Vec<Value>,
        step: &Step,
        constants: Constants<'_, '_>,
    ) -> Flow<()> {
        let code = (step.reducer.code)();
        let ty = if step.is_first { (code.value)() } else { (code.total)() };
        if !ty.is_plain() {
            return self.error(
                "a reduction combines numbers, enums with no fields, and arrays, tuples and structs of those; keep any \
                 other enum as an integer and its fields",
            );
        }
        let destination = step.destination.map_or(code.totals, |destination| destination.ty);
        let mut params: Vec<Param> = vec![("operator", code.operator), ("result", destination)];
        if step.sharing != Sharing::Groups {
            params.extend::<[Param; 2]>([("range", <(usize, usize, usize)>::describe), ("per_group", usize::describe)]);
        }
        // Before the kernel, since arguments are bound ahead of any root that it adds.
        let (declarations, inputs) = self.apart(|cx| cx.parameters(&params, constants))?;
        let inputs = inputs.expect("reading an argument never diverges");

        let mut vars = Vec::new();
        self.declare_scalars(&ty, &mut vars);
        let (item, _) = self.apart(|cx| {
            let value = cx.call(kernel, args)?;
            cx.assign_scalars(&ty, Place::Fixed(value), &mut vars.iter())
        })?;
        self.append(item);

        let (dimensions, range) = match self.b.kernel().grid {
            Grid::Range(dimensions) => (dimensions.into(), self.positions(&inputs[2], dimensions.into())?),
            Grid::NdRange(_) | Grid::Tiles(_) | Grid::Groups(_) => (0, Vec::new()),
        };
        let mut args = vec![Value::unit(), inputs[0].clone()];
        let access = Access::of(self.b.kernel());
        let widen = code.conversions.filter(|_| step.is_first).map(|[widen, _]| widen);
        let narrow = code.conversions.filter(|_| step.destination.is_some()).map(|[_, narrow]| narrow);
        self.reducing = Some(Reducing { ty, vars, dimensions, widen, narrow, destination: inputs[1].clone() });
        let (body, _) = self.apart(|cx| {
            cx.append(declarations);
            let (callee, constants) = match step.sharing {
                Sharing::Groups => return cx.call(code.over_groups, args),
                Sharing::Runs => (code.over_range, vec![cx.size(dimensions as u64), cx.size(access.neighbours)]),
                Sharing::Rows => (code.over_rows, vec![cx.size(dimensions as u64)]),
            };
            let constants = constants.into_iter().chain([cx.b.constant(access.is_light)]);
            args.extend(inputs[2..].iter().cloned().chain(constants.map(Value::Scalar)));
            cx.call(callee, args)
        })?;
        self.b.kernel_mut().reduction = Some(Reduction { body, range });
        Ok(())
    }

    /// `run_item(operator, id)`.
    pub fn run_item(&mut self, args: &[Value]) -> Flow<Value> {
        let Reducing { ty, vars, dimensions, widen, .. } = self.reducing.clone().expect("a step is being lowered");
        let id = self.by_dimension(&args[1], dimensions)?;
        self.b.push(Op::Call { function: Reduction::ITEM, args: id, result: None });
        let value = self.read_scalars(&ty, &mut vars.iter());
        match widen {
            Some(widen) => self.call(widen, vec![args[0].clone(), value]),
            None => Ok(value),
        }
    }

    /// `deliver(operator, group, total)`.
    pub fn deliver(&mut self, args: &[Value]) -> Flow<Value> {
        let Reducing { narrow, destination, .. } = self.reducing.clone().expect("a step is being lowered");
        let group = self.scalar(&args[1])?;
        let total = match narrow {
            Some(narrow) => self.call(narrow, vec![args[0].clone(), args[2].clone()])?,
            None => args[2].clone(),
        };
        self.store_result(&destination, group, &total).map(|()| Value::unit())
    }

    /// The launcher gives each slice an element for each group, so the index needs no check.
    fn store_result(&mut self, destination: &Value, group: ir::Value, total: &Value) -> Flow<()> {
        if let (Value::Record(Record::Tuple, destinations), Value::Record(_, fields)) = (destination, total) {
            let mut pairs = destinations.iter().zip(fields.iter());
            return pairs.try_for_each(|(destination, field)| self.store_result(destination, group, field));
        }
        let slice = self.referent(destination)?;
        let element = self.element(&slice, group)?;
        self.store(&element, total)
    }

    fn declare_scalars(&mut self, ty: &Type, vars: &mut Vec<Var>) {
        match &*ty.kind {
            Kind::Scalar(scalar) | Kind::Atomic(scalar) => vars.push(self.b.var("value", *scalar)),
            Kind::Record(_, fields) => fields.iter().for_each(|(_, field)| self.declare_scalars(field, vars)),
            Kind::Array(element, len) => (0..*len).for_each(|_| self.declare_scalars(element, vars)),
            Kind::Enum(..) => vars.push(self.b.var("variant", Scalar::U32)),
            _ => unreachable!("the type is plain"),
        }
    }

    fn assign_scalars(&mut self, ty: &Type, place: Place, vars: &mut std::slice::Iter<'_, Var>) -> Flow<()> {
        match &*ty.kind {
            Kind::Record(_, fields) => fields.iter().enumerate().try_for_each(|(position, (_, ty))| {
                let field = self.field(&place, 0, position)?;
                self.assign_scalars(ty, field, vars)
            }),
            Kind::Array(ty, len) => (0..*len).try_for_each(|position| {
                let position = self.size(position);
                let element = self.element(&place, position)?;
                self.assign_scalars(ty, element, vars)
            }),
            _ => {
                let value = match self.load(&place)? {
                    Value::Enum(_, tag, _) => tag,
                    number => self.scalar(&number)?,
                };
                self.b.set(*vars.next().expect("each scalar has a variable"), value);
                Ok(())
            }
        }
    }

    fn read_scalars(&mut self, ty: &Type, vars: &mut std::slice::Iter<'_, Var>) -> Value {
        match &*ty.kind {
            Kind::Record(adt, fields) => Value::Record(
                adt.map_or(Record::Tuple, Record::Struct),
                fields.iter().map(|(_, field)| self.read_scalars(field, vars)).collect(),
            ),
            Kind::Array(element, len) => Value::Array((0..*len).map(|_| self.read_scalars(element, vars)).collect()),
            Kind::Enum(adt, variants) => {
                let tag = self.b.get(*vars.next().expect("each scalar has a variable"));
                Value::Enum(adt, tag, Rc::new((0..variants.len()).map(|position| (position, [].into())).collect()))
            }
            _ => self.b.get(*vars.next().expect("each scalar has a variable")).into(),
        }
    }

    /// The number for each dimension, from a tuple of those on axes x, y and z.
    pub(super) fn by_dimension(&mut self, axes: &Value, dimensions: usize) -> Flow<Vec<ir::Value>> {
        let Value::Record(_, axes) = axes else { return self.unexpected("a tuple") };
        axes[..dimensions].iter().rev().map(|axis| self.scalar(axis)).gather()
    }

    /// Likewise for a tuple that is an argument: the position of each dimension's parameter.
    pub(super) fn positions(&mut self, axes: &Value, dimensions: usize) -> Flow<Vec<u32>> {
        let values = self.by_dimension(axes, dimensions)?;
        let position = |value| match self.b.definition(value) {
            Some(Expr::Param(position)) => Ok(position),
            _ => self.unexpected("a parameter"),
        };
        values.into_iter().map(position).gather()
    }
}

/// How a thread should go through the items of a kernel.
struct Access {
    is_light: bool,
    /// How many consecutive items fill one wide load.
    neighbours: u64,
}

impl Access {
    fn of(item: &ir::Kernel) -> Self {
        let definitions = item.definitions();
        let mut instructions = 0;
        let mut widest = 0;
        let mut is_streaming = item.grid == Grid::Range(1);
        item.walk(|inst| {
            instructions += usize::from(!matches!(inst.op, Op::Let(_, Expr::Const(_) | Expr::Param(_))));
            let Some((place, value)) = inst.op.access() else { return };
            if matches!(item[place.root].space, Space::Global(_)) {
                // The stores of neighbouring items are never joined, so they had better coalesce across threads.
                is_streaming &= !inst.op.writes();
                if definitions[place.index.index()] == Some(Expr::Builtin(Builtin::Id(0))) {
                    widest = widest.max(item.ty(value).size());
                }
            }
        });
        let is_light = instructions <= LIGHT_INSTRUCTIONS && !item.contains(|op| matches!(op, Op::Loop(..)));
        let neighbours = WIDE.checked_div(widest).filter(|_| is_streaming).unwrap_or(1);
        Self { is_light, neighbours: u64::from(neighbours).min(ITEMS_PER_TURN as u64) }
    }
}
