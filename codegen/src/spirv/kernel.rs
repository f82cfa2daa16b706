//! The Kernel flavour: SPIR-V 1.2 with physical pointers and OpenCL's library.

use std::collections::HashMap;

use falx_ir::{
    BinaryOp, Builtin, Capabilities, Expr, FloatMode, Kernel, MathOp, Matrix, Root, Scalar, Space, Target, UnaryOp,
    Value, legalize,
};
use rspirv::dr::Operand;
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute,
    GroupOperation, LinkageType, MemoryModel, MemorySemantics, Op, OpenclStd100Op as Cl, Scope, StorageClass, Word,
};

use super::Error;
use super::access::{Access, Pointer};
use super::function::{self, Flavour};
use super::writer::Writer;
use crate::survey::entries;

/// What the device of a [`kernel`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelOptions {
    /// What kernels are legalised for. A device with `SPV_EXT_shader_atomic_float_add` may add `ATOMIC_ADD_F32`,
    /// `ATOMIC_ADD_F64` and `LOCAL_ATOMIC_ADD` to the default's capabilities.
    pub target: Target,
    /// The subgroup size to require of a kernel that uses subgroups, which it does through `SPV_INTEL_subgroups`.
    pub subgroup_size: Option<u32>,
}

impl Default for KernelOptions {
    fn default() -> Self {
        let lacking = Capabilities::FLOAT_ATOMICS
            | Capabilities::ATOMIC_ADD_F32
            | Capabilities::ATOMIC_ADD_F64
            | Capabilities::LOCAL_ATOMIC_ADD
            | Capabilities::HALF_CONVERSIONS
            | Capabilities::SATURATING_CASTS
            | Capabilities::REVERSE_BITS
            | Capabilities::MASKED_SHIFTS
            | Capabilities::OPAQUE_VALUES;
        Self { target: Target::new(!lacking), subgroup_size: None }
    }
}

/// Translates a kernel in device form for Level Zero or OpenCL.
///
/// The entry point is [`ENTRY`](super::ENTRY). It takes one pointer for each binding, then each parameter. The driver
/// decides whether `f32` division and square roots are correctly rounded.
pub fn kernel(kernel: &Kernel, options: &KernelOptions) -> Result<Vec<u32>, Error> {
    let kernel = &mut kernel.clone();
    legalize(kernel, &options.target);

    let mut w = Writer::new("OpenCL.std", AddressingModel::Physical64, MemoryModel::OpenCL);
    w.require(Capability::Addresses);
    w.require(Capability::Kernel);
    w.mode(ExecutionMode::LocalSize, &kernel.group());
    if kernel.floats == FloatMode::Exact {
        w.mode(ExecutionMode::ContractionOff, &[]);
    }

    let mut flavour = OpenCl::begin(&mut w, kernel)?;
    function::body(&mut w, kernel, &mut flavour)?;

    if let Some(size) = options.subgroup_size.filter(|_| flavour.uses_subgroups) {
        w.require(Capability::SubgroupDispatch);
        w.mode(ExecutionMode::SubgroupSize, &[size]);
    }
    Ok(w.finish(2, ExecutionModel::Kernel))
}

struct OpenCl<'a> {
    kernel: &'a Kernel,
    /// The start of each root that is accessed.
    roots: HashMap<Root, (Word, StorageClass)>,
    params: Vec<Word>,
    builtins: HashMap<BuiltIn, Word>,
    uses_subgroups: bool,
}

impl<'a> OpenCl<'a> {
    /// Opens the function, and declares its memory.
    fn begin(w: &mut Writer, kernel: &'a Kernel) -> Result<Self, Error> {
        let byte = w.ty(Scalar::U8);
        let mut types = vec![w.pointer(StorageClass::CrossWorkgroup, byte); kernel.bindings().count()];
        types.extend(kernel.params.iter().map(|param| w.ty(param.ty)));
        let mut arguments = w.begin(&types).into_iter();

        let mut roots = HashMap::new();
        for ((root, global), pointer) in kernel.bindings().zip(&mut arguments) {
            use FunctionParameterAttribute::{NoAlias, NoWrite};
            for attribute in [global.restrict.then_some(NoAlias), (!global.writable).then_some(NoWrite)] {
                let Some(attribute) = attribute else { continue };
                w.decorate(pointer, Decoration::FuncParamAttr, &[attribute.into()]);
            }
            w.name(pointer, &kernel[root].name);
            roots.insert(root, (pointer, StorageClass::CrossWorkgroup));
        }
        for ((root, info), types) in kernel.roots().zip(kernel.access_types()) {
            if let Some(&widest) = types.iter().max_by_key(|ty| ty.size())
                && !roots.contains_key(&root)
            {
                roots.insert(root, declare(w, &info.name, &info.space, widest)?);
            }
        }
        Ok(Self { kernel, roots, params: arguments.collect(), builtins: HashMap::new(), uses_subgroups: false })
    }

    fn builtin(&mut self, w: &mut Writer, builtin: Builtin) -> Word {
        let (which, axis) = match builtin {
            Builtin::LocalId(axis) => (BuiltIn::LocalInvocationId, Some(axis)),
            Builtin::GroupId(axis) => (BuiltIn::WorkgroupId, Some(axis)),
            Builtin::SubgroupSize => (BuiltIn::SubgroupMaxSize, None),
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
        self.uses_subgroups |= axis.is_none();
        let ty = if axis.is_some() { w.vector(Scalar::U64, 3) } else { w.ty(Scalar::U32) };
        let variable = *self.builtins.entry(which).or_insert_with(|| {
            // Imported by this name, as clang has it: readers built on LLVM take anything else for a private variable.
            let variable = w.variable(StorageClass::Input, ty, None);
            let name = format!("__spirv_BuiltIn{which:?}");
            w.require(Capability::Linkage);
            w.name(variable, &name);
            w.decorate(variable, Decoration::Constant, &[]);
            w.decorate(variable, Decoration::BuiltIn, &[which.into()]);
            w.decorate(variable, Decoration::LinkageAttributes, &[name.into(), LinkageType::Import.into()]);
            w.interface.push(variable);
            variable
        });
        let value = w.inst(Op::Load, ty, &[variable]);
        axis.map_or(value, |axis| {
            let id = w.extract(Scalar::U64, value, axis.into());
            w.op(Op::UConvert, Scalar::U32, &[id])
        })
    }

    /// This version has no ballot, but the sum of each lane's own bit is one.
    fn ballot(&mut self, w: &mut Writer, vote: Word) -> Word {
        w.require(Capability::Groups);
        let lane = self.builtin(w, Builtin::SubgroupLane);
        let [one, zero] = [1_u64, 0].map(|value| w.constant(value));
        let bit = w.op(Op::Select, Scalar::U64, &[vote, one, zero]);
        let lane = w.op(Op::UConvert, Scalar::U64, &[lane]);
        let placed = w.op(Op::ShiftLeftLogical, Scalar::U64, &[bit, lane]);
        let ty = w.ty(Scalar::U64);
        let scope = w.scope(Scope::Subgroup);
        w.inst_with(Op::GroupIAdd, ty, [Operand::IdScope(scope), GroupOperation::Reduce.into(), Operand::IdRef(placed)])
    }
}

impl Flavour for OpenCl<'_> {
    const STRUCTURED: bool = false;
    const FENCE: MemorySemantics = MemorySemantics::SEQUENTIALLY_CONSISTENT
        .union(MemorySemantics::WORKGROUP_MEMORY)
        .union(MemorySemantics::CROSS_WORKGROUP_MEMORY);

    #[expect(clippy::wildcard_enum_match_arm, reason = "`Function::expr` is exhaustive, and gets the rest")]
    fn expr(&mut self, w: &mut Writer, result: Value, expr: Expr, values: &[Word]) -> Option<Word> {
        let ty = self.kernel.ty(result);
        let mut operands = Vec::new();
        expr.operands(|operand| operands.push(values[operand.index()]));
        Some(match expr {
            Expr::Param(n) => self.params[n as usize],
            Expr::Builtin(builtin) => self.builtin(w, builtin),
            Expr::Ballot(_) => self.ballot(w, operands[0]),
            Expr::Shuffle(..) => {
                self.uses_subgroups = true;
                w.extension("SPV_INTEL_subgroups");
                w.require(Capability::SubgroupShuffleINTEL);
                w.op(Op::SubgroupShuffleINTEL, ty, &operands)
            }
            _ => w.call(library(ty, expr)? as u32, ty, &operands),
        })
    }

    /// Addresses are worked out in bytes. Intel's GPU compiler (IGC 1.0.12504) overflows its stack on an access chain
    /// whose index a loop chooses between two others, as in finding the position of a maximum.
    fn pointer(&mut self, w: &mut Writer, root: Root, index: Word, access: Access) -> Pointer {
        let (start, class) = self.roots[&root];
        let unit = w.ty(access.unit);
        let unit = w.pointer(class, unit);
        let size = w.constant(u64::from(access.unit.size()));
        let mut id = if class == StorageClass::CrossWorkgroup && access.unit.size() > 1 {
            let byte = w.ty(Scalar::U8);
            let offset = w.op(Op::IMul, Scalar::U64, &[index, size]);
            let byte = w.pointer(class, byte);
            let address = w.inst(Op::InBoundsPtrAccessChain, byte, &[start, offset]);
            w.inst(Op::Bitcast, unit, &[address])
        } else {
            // Here the compiler would turn a chain over bytes back into one over the index.
            let offset = w.op(Op::IMul, Scalar::U64, &[index, size]);
            let first = w.op(Op::ConvertPtrToU, Scalar::U64, &[start]);
            let address = w.op(Op::IAdd, Scalar::U64, &[first, offset]);
            w.inst(Op::ConvertUToPtr, unit, &[address])
        };
        if access.lanes > 1 {
            let vector = w.vector(access.element, access.lanes);
            let vector = w.pointer(class, vector);
            id = w.inst(Op::Bitcast, vector, &[id]);
        }
        Pointer { id, element: access.element }
    }

    /// Contraction is switched off for the whole module instead.
    fn matrix(&mut self, _: &mut Writer, matrix: &Matrix, _: &[Word]) -> Option<Word> {
        unreachable!("{:?} is not offered", matrix.op)
    }

    fn is_exact(&self, _: Value) -> bool {
        false
    }
}

/// Declares a root that is not an argument, as an array of the widest type with which it is accessed.
fn declare(w: &mut Writer, name: &str, space: &Space, widest: Scalar) -> Result<(Word, StorageClass), Error> {
    /// An instruction has at most 65,535 words, three of which are not elements.
    const TABLE_WORDS: u64 = 65_532;
    let (class, element, bytes, limit) = match space {
        Space::Local(bytes) => (StorageClass::Workgroup, widest, *bytes, u32::MAX.into()),
        Space::Private(bytes) => (StorageClass::Function, widest, *bytes, u32::MAX.into()),
        Space::Constant(table) => (StorageClass::UniformConstant, Scalar::U64, table.len() as u64, TABLE_WORDS * 8),
        Space::Global(_) => unreachable!("a binding is a parameter"),
    };
    if bytes > limit {
        return Err(Error::TooLarge { name: name.into(), bytes, limit });
    }
    let ty = w.ty(element);
    let array = w.array(ty, bytes.div_ceil(element.size().into()) as u32);
    let initial = if let Space::Constant(table) = space {
        let words: Vec<_> = entries(table, element).map(|word| w.constant(word)).collect();
        Some(w.composite(array, &words))
    } else {
        None
    };
    let variable = w.variable(class, array, initial);
    w.name(variable, name);
    w.decorate(variable, Decoration::Alignment, &[element.size().into()]);
    if initial.is_some() {
        w.decorate(variable, Decoration::Constant, &[]);
    }
    Ok((variable, class))
}

/// The function of `OpenCL.std` that computes an expression from its operands.
#[expect(clippy::wildcard_enum_match_arm, reason = "`Function::expr` is exhaustive, and gets the rest")]
fn library(ty: Scalar, expr: Expr) -> Option<Cl> {
    Some(match expr {
        Expr::Fma(..) => Cl::fma,
        Expr::Unary(op, _) => match op {
            UnaryOp::Abs => Cl::fabs,
            UnaryOp::Sqrt => Cl::sqrt,
            UnaryOp::Floor => Cl::floor,
            UnaryOp::Ceil => Cl::ceil,
            UnaryOp::Trunc => Cl::trunc,
            UnaryOp::RoundEven => Cl::rint,
            UnaryOp::CountOnes => Cl::popcount,
            UnaryOp::LeadingZeros => Cl::clz,
            UnaryOp::TrailingZeros => Cl::ctz,
            _ => return None,
        },
        Expr::Binary(op, ..) => match op {
            BinaryOp::Rem if ty.is_float() => Cl::fmod,
            BinaryOp::Min if ty.is_float() => Cl::fmin,
            BinaryOp::Max if ty.is_float() => Cl::fmax,
            BinaryOp::MulHigh => Cl::u_mul_hi,
            BinaryOp::Pow => Cl::pow,
            BinaryOp::Atan2 => Cl::atan2,
            BinaryOp::Hypot => Cl::hypot,
            _ => return None,
        },
        Expr::Math(op, _) => match op {
            MathOp::Exp => Cl::exp,
            MathOp::Exp2 => Cl::exp2,
            MathOp::ExpM1 => Cl::expm1,
            MathOp::Ln => Cl::log,
            MathOp::Ln1p => Cl::log1p,
            MathOp::Log2 => Cl::log2,
            MathOp::Log10 => Cl::log10,
            MathOp::Cbrt => Cl::cbrt,
            MathOp::Sin => Cl::sin,
            MathOp::Cos => Cl::cos,
            MathOp::Tan => Cl::tan,
            MathOp::Asin => Cl::asin,
            MathOp::Acos => Cl::acos,
            MathOp::Atan => Cl::atan,
            MathOp::Sinh => Cl::sinh,
            MathOp::Cosh => Cl::cosh,
            MathOp::Tanh => Cl::tanh,
        },
        _ => return None,
    })
}
