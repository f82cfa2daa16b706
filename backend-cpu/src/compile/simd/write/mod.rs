//! Writes a stage's vector code: the loops over its rows, and the operations of one gang.

mod arithmetic;
mod atomics;
mod conditions;
mod control;
mod conversions;
mod lanes;
mod linear;
mod masks;
mod memory;
mod products;
mod rows;

use std::collections::HashMap;

use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, Variable};
use falx_ir::{Const, Expr, Op, Scalar, Scope, Value, Var};

pub(super) use self::arithmetic::is_lane_by_lane;
pub(super) use self::atomics::{is_unrolled, row_update};
use self::control::Construct;
pub(super) use self::memory::MAX_SHUFFLED_STRIDE;
use self::rows::Run;
use super::shapes::Shape;
use super::steps::Label;
use super::{VECTOR_BYTES, VectorStage};
use crate::compile::layout::Layout;
use crate::compile::scalar::{self, type_of};
use crate::compile::write::{Item, ItemLoops, defer};

/// One value in every lane: as many of Cranelift's vectors as that takes, the first lanes first. If the lanes do not
/// fill one, its rest is unspecified. A `bool` is a mask, whose lanes may have any width.
type Vector = Vec<clif::Value>;

/// Writes a [`StageFn`](crate::program::StageFn), and says whether it may defer any items.
pub(in crate::compile) fn write(
    b: &mut FunctionBuilder<'_>,
    isa: &dyn TargetIsa,
    layout: &Layout,
    stage: &VectorStage,
) -> bool {
    let start = b.create_block();
    b.append_block_params_for_function_params(start);
    b.switch_to_block(start);
    let frame = b.block_params(start)[0];
    let [_, height, depth] = stage.kernel.group();
    let rows = ItemLoops::open(b, [1, height, depth], 1);
    let id = rows.id(b, 0);
    let item = Item::new(b, &stage.kernel, layout, frame, id);
    let mut writer = Writer::new(b, isa, stage, item, layout.lanes);
    let defers = if stage.shapes.has_runs {
        writer.row_of_runs();
        true
    } else {
        writer.aligned_row()
    };
    rows.close(b);
    b.ins().return_(&[]);
    b.seal_all_blocks();
    defers
}

/// Writes what one gang does. It runs code only while some lane is active, so what is uniform is safe to do once.
struct Writer<'a, 'f> {
    b: &'a mut FunctionBuilder<'f>,
    isa: &'a dyn TargetIsa,
    stage: &'a VectorStage,
    /// That of the first lane, or in a run that of its first gang.
    item: Item<'a>,
    run: Option<Run>,
    lanes: u32,
    /// Whether a loop over the gangs of a row is around this code, and no loop of the kernel's.
    is_once_a_gang: bool,
    /// For each value that varies, its vector. For any other, only what its first lane has.
    values: Vec<Vector>,
    /// Likewise.
    vars: HashMap<Var, Vec<Variable>>,
    /// The size of a lane of the masks that outlast an expression.
    mask_size: u32,
    /// The lanes that run.
    active: Vec<Variable>,
    /// Whether that is known to be all of them.
    is_full: bool,
    constructs: HashMap<Label, Construct>,
    /// The linear values that are assumed here not to wrap within the gang.
    unwrapped: Vec<Value>,
    /// The block that defers the gang, once something leads to it.
    deferral: Option<clif::Block>,
    /// Room for vectors whose lanes are taken in a loop.
    buffers: Vec<clif::StackSlot>,
}

impl<'a, 'f> Writer<'a, 'f> {
    fn new(
        b: &'a mut FunctionBuilder<'f>,
        isa: &'a dyn TargetIsa,
        stage: &'a VectorStage,
        item: Item<'a>,
        lanes: u32,
    ) -> Self {
        let mut writer = Self {
            b,
            isa,
            stage,
            item,
            run: None,
            lanes,
            is_once_a_gang: false,
            values: vec![Vector::new(); stage.kernel.values.len()],
            vars: HashMap::new(),
            mask_size: masks::usual_size(stage).max(VECTOR_BYTES / lanes),
            active: Vec::new(),
            is_full: true,
            constructs: HashMap::new(),
            unwrapped: Vec::new(),
            deferral: None,
            buffers: Vec::new(),
        };
        writer.active = writer.declare_mask();
        writer
    }

    /// Leaves its last block open. `own` is the start and the end on axis x of what a deferral leaves to scalar code.
    fn gang(&mut self, own: [clif::Value; 2]) {
        for (var, shape) in (0..).map(Var).zip(&self.stage.shapes.vars) {
            let Some(shape) = *shape else { continue };
            let zero = Const::from_bits(self.stage.kernel[var].ty, 0);
            let zeros =
                if shape == Shape::Varying { self.constant(zero) } else { vec![scalar::constant(self.b, zero)] };
            let variables: Vec<_> = zeros.iter().map(|&zero| self.declare_like(zero)).collect();
            self.assign(&variables, &zeros);
            self.vars.insert(var, variables);
        }
        let all = self.constant_mask(true);
        self.activate(&all);
        let done = self.b.create_block();
        if self.steps(&self.stage.steps) {
            self.b.ins().jump(done, &[]);
        }
        if let Some(deferral) = self.deferral {
            self.b.switch_to_block(deferral);
            self.b.set_cold_block(deferral);
            defer(self.b, &self.item, own);
            self.b.ins().jump(done, &[]);
        }
        self.b.switch_to_block(done);
    }

    fn op(&mut self, op: &Op) {
        match *op {
            Op::Let(value, Expr::Get(var)) => self.values[value.index()] = self.read(&self.vars[&var].clone()),
            Op::Let(value, _) if self.shape(value) != Shape::Varying => self.define_first_lane(value),
            Op::Let(value, Expr::Load(place)) => self.values[value.index()] = self.load(place, value),
            Op::Let(value, _) if op.is_atomic() => self.values[value.index()] = self.atomic(op),
            Op::Let(value, _) => self.values[value.index()] = self.compute(value),
            Op::Store(place, value) => self.store(place, value),
            Op::StoreWide(place, ref fields) => self.store_fields(place, fields),
            Op::AtomicStore(..) => _ = self.atomic(op),
            Op::Fence(Scope::Device) => _ = self.b.ins().fence(),
            Op::Fence(Scope::Group) => {}
            _ => unreachable!("a step of a legalised kernel cannot hold {op:?}"),
        }
    }

    fn set(&mut self, var: Var, value: Value, blends: bool) {
        let variables = self.vars[&var].clone();
        if self.stage.shapes.vars[var.index()] != Some(Shape::Varying) {
            return self.assign(&variables, &[self.first(value)]);
        }
        let mut new = if self.ty(value) == Scalar::Bool { self.mask(value) } else { self.vector(value) };
        if blends {
            let active = self.active();
            let old = self.read(&variables);
            new = self.blend(&active, &new, &old);
        }
        self.assign(&variables, &new);
    }

    fn ty(&self, value: Value) -> Scalar {
        self.stage.kernel.ty(value)
    }

    fn shape(&self, value: Value) -> Shape {
        self.stage.shapes.of(value)
    }

    /// What the first lane has of a value that does not vary. For a likely one, that is so only if its conditions hold.
    fn first(&self, value: Value) -> clif::Value {
        self.values[value.index()][0]
    }

    /// Any value, in every lane. Cranelift shares what is made twice, and drops what is not used.
    fn vector(&mut self, value: Value) -> Vector {
        let ty = self.ty(value);
        match self.shape(value) {
            Shape::Varying => self.values[value.index()].clone(),
            Shape::Likely(_) => self.compute(value),
            Shape::UNIFORM if let Some(constant) = self.stage.shapes.constant(value) => self.constant(constant),
            Shape::UNIFORM => self.splat(ty, self.first(value)),
            Shape::Linear(stride) => {
                let firsts = self.splat(ty, self.first(value));
                let steps = self.sequence(ty, |lane| i64::from(lane) * stride);
                self.zip(&firsts, &steps, |b, first, step| b.ins().iadd(first, step))
            }
        }
    }

    /// How many of Cranelift's vectors hold lanes of this size.
    fn parts(&self, size: u32) -> usize {
        (self.lanes * size).div_ceil(VECTOR_BYTES) as usize
    }

    fn splat(&mut self, ty: Scalar, scalar: clif::Value) -> Vector {
        if ty == Scalar::Bool {
            return self.splat_mask(scalar);
        }
        vec![self.b.ins().splat(vector_type(ty), scalar); self.parts(ty.size())]
    }

    fn constant(&mut self, constant: Const) -> Vector {
        match constant.ty() {
            Scalar::Bool => self.constant_mask(constant.as_bool()),
            ty => self.sequence(ty, |_| constant.bits().cast_signed()),
        }
    }

    /// A constant vector, from the bits that each lane has.
    fn sequence(&mut self, ty: Scalar, of_lane: impl Fn(u32) -> i64) -> Vector {
        let lanes = (0..).flat_map(|lane| of_lane(lane).to_le_bytes().into_iter().take(ty.size() as usize));
        let bytes: Vec<_> = lanes.take(self.parts(ty.size()) * VECTOR_BYTES as usize).collect();
        let part = |bytes: &[u8]| {
            let constant = self.b.func.dfg.constants.insert(bytes.into());
            self.b.ins().vconst(vector_type(ty), constant)
        };
        bytes.chunks(VECTOR_BYTES as usize).map(part).collect()
    }

    fn map(&mut self, x: &[clif::Value], op: impl Fn(&mut FunctionBuilder<'_>, clif::Value) -> clif::Value) -> Vector {
        x.iter().map(|&x| op(self.b, x)).collect()
    }

    fn zip(
        &mut self,
        x: &[clif::Value],
        y: &[clif::Value],
        op: impl Fn(&mut FunctionBuilder<'_>, clif::Value, clif::Value) -> clif::Value,
    ) -> Vector {
        x.iter().zip(y).map(|(&x, &y)| op(self.b, x, y)).collect()
    }

    fn declare_like(&mut self, value: clif::Value) -> Variable {
        self.b.declare_var(self.b.func.dfg.value_type(value))
    }

    fn read(&mut self, variables: &[Variable]) -> Vector {
        variables.iter().map(|&variable| self.b.use_var(variable)).collect()
    }

    fn assign(&mut self, variables: &[Variable], values: &[clif::Value]) {
        variables.iter().zip(values).for_each(|(&variable, &value)| self.b.def_var(variable, value));
    }
}

fn vector_type(ty: Scalar) -> clif::Type {
    type_of(ty).by(VECTOR_BYTES / ty.size()).expect("every scalar has a vector of 128 bits")
}

/// The signed integer of this many bytes.
fn integer(size: u32) -> Scalar {
    [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][size.ilog2() as usize]
}
