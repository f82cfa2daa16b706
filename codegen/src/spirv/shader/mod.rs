//! The Shader flavour: SPIR-V 1.5 for Vulkan 1.2, with buffers reached by device address.

mod address;
mod cooperative;
mod library;
mod memory;
mod pairs;
mod skew;

use std::collections::HashMap;

use falx_ir::{
    Builtin, Capabilities, CooperativeOp, Expr, FloatMode, Kernel, Matrix, MatrixOp, Root, Scalar, Target, Value,
    legalize,
};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, MemorySemantics, Op,
    Scope, StorageClass, Word,
};

use super::Error;
use super::access::{Access, Pointer};
use super::function::{self, Flavour};
use super::writer::Writer;
use crate::pairs::PairStep;
use cooperative::Units;
use library::Library;
use memory::Memory;

/// What the device of a [`shader`] has. The default has 64-bit integers, and otherwise the least that any has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShaderOptions {
    /// What kernels are legalised for. A device may add `NARROW_INTEGERS`, `ATOMIC_ADD_F32`, `ATOMIC_ADD_F64`,
    /// `FUSED_MUL_ADD`, `PRECISE_F64` and `EXACT_F64_DIVISION` to the default's capabilities, and may lack 64-bit
    /// integers. It may have cooperative matrices if it has `NARROW_INTEGERS` and all of Vulkan's memory model.
    pub target: Target,
    /// `maxPushConstantsSize`.
    pub push_constant_bytes: u32,
    /// Whether it has `VK_KHR_shader_maximal_reconvergence`.
    pub maximal_reconvergence: bool,
    /// Whether it has `VK_KHR_shader_fma`, for every type of float. Only that promises to round a `mul_add` once.
    pub shader_fma: bool,
    /// What it can be told about `f32`.
    pub f32: FloatControls,
    /// What it can be told about `f64`.
    pub f64: FloatControls,
}

impl Default for ShaderOptions {
    fn default() -> Self {
        Self {
            target: Target::new(
                Capabilities::CONTRACTION
                    | Capabilities::FLOAT_MIN_MAX
                    | Capabilities::REVERSE_BITS
                    | Capabilities::WIDE_ACCESSES
                    | Capabilities::TYPE_PUNNING,
            ),
            push_constant_bytes: 128,
            maximal_reconvergence: false,
            shader_fma: false,
            f32: FloatControls::default(),
            f64: FloatControls::default(),
        }
    }
}

/// The rules of IEEE 754 that a device can be told to keep for one type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatControls {
    /// Keep NaN, the infinities and the sign of zero.
    pub special_values: bool,
    /// Keep subnormal numbers.
    pub subnormals: bool,
    /// Round to nearest, ties to even.
    pub round_to_even: bool,
}

/// A compute shader, and how to call it.
///
/// Its arguments are one block of bytes: the `u64` device address of each binding, then that of
/// [`tables`](Self::tables) if there are any, then the kernel's parameters. It needs no descriptors.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shader {
    /// The module, whose entry point is [`ENTRY`](super::ENTRY).
    pub words: Vec<u32>,
    /// The kernel's constant tables, to be put in a buffer that is aligned to 16.
    pub tables: Vec<u8>,
    /// The size of the block.
    pub argument_bytes: u32,
    /// Whether the block is too large to be the push constants. They then hold only its address, a multiple of 8.
    pub spilled: bool,
    /// Whether it depends on the size of a subgroup.
    pub uses_subgroups: bool,
}

/// Translates a kernel in device form for Vulkan.
pub fn shader(kernel: &Kernel, options: &ShaderOptions) -> Result<Shader, Error> {
    let legal = &mut kernel.clone();
    if !options.target.has(Capabilities::NARROW_INTEGERS) {
        skew::skew_narrow_accesses(legal, address::offset_type(options.target.long_integers));
    }
    let expansions = legalize(legal, &options.target);

    // Cooperative matrices exist only in that model.
    let model = if legal.has_cooperative_matrices() { MemoryModel::Vulkan } else { MemoryModel::GLSL450 };
    let mut w = Writer::new("GLSL.std.450", AddressingModel::PhysicalStorageBuffer64, model);
    w.long_integers = options.target.long_integers;
    w.require(Capability::Shader);
    w.require(Capability::PhysicalStorageBufferAddresses);
    if w.has_vulkan_model {
        w.require(Capability::VulkanMemoryModel);
        w.require(Capability::VulkanMemoryModelDeviceScope);
    }
    w.mode(ExecutionMode::LocalSize, &kernel.group());
    w.begin(&[]);

    let memory = Memory::declare(&mut w, legal, kernel.param_bytes(), options)?;
    let library = Library::new(legal, expansions, options.shader_fma);
    let mut flavour = Vulkan { legal, memory, library, units: Units::default(), builtins: HashMap::new() };
    function::body(&mut w, legal, &mut flavour)?;

    float_controls(&mut w, 32, options.f32, kernel.floats);
    if w.requires(Capability::Float64) {
        float_controls(&mut w, 64, options.f64, kernel.floats);
    }
    let uses_subgroups = w.requires(Capability::GroupNonUniform);
    if uses_subgroups && options.maximal_reconvergence {
        w.extension("SPV_KHR_maximal_reconvergence");
        w.mode(ExecutionMode::MaximallyReconvergesKHR, &[]);
    }
    let Memory { tables, argument_bytes, spilled, .. } = flavour.memory;
    Ok(Shader { words: w.finish(5, ExecutionModel::GLCompute), tables, argument_bytes, spilled, uses_subgroups })
}

fn float_controls(w: &mut Writer, width: u32, controls: FloatControls, floats: FloatMode) {
    let modes = [
        (controls.special_values, Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve),
        (controls.subnormals && floats != FloatMode::Fast, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
        (controls.round_to_even, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
    ];
    for (_, capability, mode) in modes.into_iter().filter(|(wanted, ..)| *wanted) {
        w.require(capability);
        w.mode(mode, &[width]);
    }
}

struct Vulkan<'a> {
    legal: &'a Kernel,
    memory: Memory,
    library: Library<'a>,
    units: Units,
    builtins: HashMap<BuiltIn, Word>,
}

impl Vulkan<'_> {
    fn builtin(&mut self, w: &mut Writer, builtin: Builtin) -> Word {
        let (which, axis) = match builtin {
            Builtin::LocalId(axis) => (BuiltIn::LocalInvocationId, Some(axis)),
            Builtin::GroupId(axis) => (BuiltIn::WorkgroupId, Some(axis)),
            Builtin::SubgroupSize => (BuiltIn::SubgroupSize, None),
            Builtin::SubgroupLane => (BuiltIn::SubgroupLocalInvocationId, None),
            Builtin::SubgroupId => (BuiltIn::SubgroupId, None),
            Builtin::Id(_)
            | Builtin::Range(_)
            | Builtin::IdInGroup(_)
            | Builtin::GroupSize(_)
            | Builtin::Group(_)
            | Builtin::GroupCount(_)
            | Builtin::OrderedLanes => unreachable!("{builtin:?} is not of device form"),
        };
        if axis.is_none() {
            w.require(Capability::GroupNonUniform);
        }
        let ty = w.vector(Scalar::U32, if axis.is_some() { 3 } else { 1 });
        let variable = *self.builtins.entry(which).or_insert_with(|| {
            let variable = w.variable(StorageClass::Input, ty, None);
            w.decorate(variable, Decoration::BuiltIn, &[which.into()]);
            w.interface.push(variable);
            variable
        });
        let value = w.inst(Op::Load, ty, &[variable]);
        axis.map_or(value, |axis| w.extract(Scalar::U32, value, axis.into()))
    }
}

impl Flavour for Vulkan<'_> {
    const STRUCTURED: bool = true;
    /// Vulkan has nothing stronger.
    const FENCE: MemorySemantics = MemorySemantics::ACQUIRE_RELEASE
        .union(MemorySemantics::WORKGROUP_MEMORY)
        .union(MemorySemantics::UNIFORM_MEMORY);

    #[expect(clippy::wildcard_enum_match_arm, reason = "`Function::expr` is exhaustive, and gets the rest")]
    fn expr(&mut self, w: &mut Writer, result: Value, expr: Expr, values: &[Word]) -> Option<Word> {
        if !w.long_integers
            && let Some(step) = PairStep::of(self.legal, self.legal.ty(result), expr)
        {
            return Some(pairs::step(w, step, values));
        }
        Some(match expr {
            Expr::Param(n) => self.memory.params[n as usize],
            Expr::Builtin(builtin) => self.builtin(w, builtin),
            Expr::Shuffle(value, lane) => {
                let scope = subgroup(w, Capability::GroupNonUniformShuffle);
                w.op(Op::GroupNonUniformShuffle, Scalar::U32, &[scope, values[value.index()], values[lane.index()]])
            }
            Expr::Ballot(vote) => {
                let scope = subgroup(w, Capability::GroupNonUniformBallot);
                let four = w.vector(Scalar::U32, 4);
                let two = w.vector(Scalar::U32, 2);
                let lanes = w.inst(Op::GroupNonUniformBallot, four, &[scope, values[vote.index()]]);
                let halves = [0, 1].map(|half| w.extract(Scalar::U32, lanes, half));
                let pair = w.inst(Op::CompositeConstruct, two, &halves);
                if w.long_integers { w.op(Op::Bitcast, Scalar::U64, &[pair]) } else { pair }
            }
            _ => return self.library.expr(w, result, expr, values),
        })
    }

    fn pointer(&mut self, w: &mut Writer, root: Root, index: Word, access: Access) -> Pointer {
        self.memory.pointer(w, root, index, access)
    }

    fn matrix(&mut self, w: &mut Writer, matrix: &Matrix, values: &[Word]) -> Option<Word> {
        let MatrixOp::Cooperative(op) = matrix.op else { unreachable!("{:?} is not offered", matrix.op) };
        let places = matrix.places.iter();
        let starts: Vec<_> =
            places.map(|place| self.memory.start(w, place.root, values[place.index.index()])).collect();
        match op {
            CooperativeOp::Subgroup(_) => return Some(self.builtin(w, Builtin::SubgroupId)),
            CooperativeOp::Clear(sums) => self.units.clear(w, sums),
            CooperativeOp::Multiply { sums, steps, factors } => {
                self.units.multiply(w, sums, steps, [0, 1].map(|side| (factors[side], starts[side])));
            }
            CooperativeOp::Store { sums, block, pitch } => self.units.store(w, sums, block, pitch, starts[0]),
        }
        None
    }

    fn is_exact(&self, result: Value) -> bool {
        self.library.mode(result) != FloatMode::Fast
    }
}

/// The scope of a subgroup operation that needs `capability`.
fn subgroup(w: &mut Writer, capability: Capability) -> Word {
    w.require(Capability::GroupNonUniform);
    w.require(capability);
    w.scope(Scope::Subgroup)
}
