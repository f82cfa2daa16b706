//! A module of one function in the making: rspirv's builder, in terms of the IR's types and constants.

use std::collections::HashMap;

use falx_ir::{Const, Scalar};
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, MemoryModel, Op, Scope,
    StorageClass, Word,
};

/// Declares each type, constant and capability once. Integer types carry no sign, since SPIR-V's instructions do.
pub(super) struct Writer {
    /// The global variables that the entry point must list.
    pub(super) interface: Vec<Word>,
    /// Whether the device has 64-bit integers. If not, a `u64` is a vector of two words, the low one first.
    pub(super) long_integers: bool,
    /// Whether the module has Vulkan's memory model, in which an access says whether barriers order it.
    pub(super) has_vulkan_model: bool,
    builder: Builder,
    /// The id of the function.
    entry: Word,
    library: Word,
    /// The builder shares no constants, and finds a type by searching all of them.
    declared: HashMap<Declaration, Word>,
    /// The function's own variables, which must open its first block.
    variables: Vec<Instruction>,
    capabilities: Vec<Capability>,
    extensions: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Declaration {
    Scalar(Scalar),
    Vector { element: Word, lanes: u32 },
    Pointer(StorageClass, Word),
    Constant { ty: Word, bits: u64 },
}

impl Writer {
    /// Starts a module that imports the extended instructions of `library`.
    pub(super) fn new(library: &str, addressing: AddressingModel, memory: MemoryModel) -> Self {
        let mut builder = Builder::new();
        builder.memory_model(addressing, memory);
        Self {
            interface: Vec::new(),
            long_integers: true,
            has_vulkan_model: memory == MemoryModel::Vulkan,
            library: builder.ext_inst_import(library),
            entry: builder.id(),
            builder,
            declared: HashMap::new(),
            variables: Vec::new(),
            capabilities: Vec::new(),
            extensions: Vec::new(),
        }
    }

    /// Opens the function and its first block, and gives its parameters.
    pub(super) fn begin(&mut self, types: &[Word]) -> Vec<Word> {
        let builder = &mut self.builder;
        let void = builder.type_void();
        let signature = builder.type_function(void, types.iter().copied());
        builder.begin_function(void, Some(self.entry), FunctionControl::NONE, signature).expect("it is the first");
        let parameters = types.iter().map(|&ty| builder.function_parameter(ty).expect("a function is open")).collect();
        let start = self.label();
        self.open(start);
        parameters
    }

    /// Closes the function, and gives the words of a module of SPIR-V 1.`minor`.
    pub(super) fn finish(mut self, minor: u8, model: ExecutionModel) -> Vec<u32> {
        self.builder.end_function().expect("a function is open");
        self.builder.entry_point(model, self.entry, super::ENTRY, self.interface);
        self.builder.set_version(1, minor);
        let mut module = self.builder.module();
        module.functions[0].blocks[0].instructions.splice(..0, self.variables);
        module.assemble()
    }

    pub(super) fn require(&mut self, capability: Capability) {
        if !self.requires(capability) {
            self.capabilities.push(capability);
            self.builder.capability(capability);
        }
    }

    pub(super) fn requires(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub(super) fn extension(&mut self, name: &'static str) {
        if !self.extensions.contains(&name) {
            self.extensions.push(name);
            self.builder.extension(name);
        }
    }

    pub(super) fn mode(&mut self, mode: ExecutionMode, literals: &[u32]) {
        self.builder.execution_mode(self.entry, mode, literals);
    }

    pub(super) fn decorate(&mut self, target: Word, decoration: Decoration, operands: &[Operand]) {
        self.builder.decorate(target, decoration, operands.iter().cloned());
    }

    pub(super) fn decorate_member(&mut self, target: Word, member: u32, decoration: Decoration, operands: &[Operand]) {
        self.builder.member_decorate(target, member, decoration, operands.iter().cloned());
    }

    /// Names are only for people, so one that would not make a valid instruction is left out.
    pub(super) fn name(&mut self, target: Word, name: &str) {
        if (1..1024).contains(&name.len()) && !name.contains('\0') {
            self.builder.name(target, name);
        }
    }
}

/// Types and constants.
impl Writer {
    fn declare(&mut self, declaration: Declaration, write: impl FnOnce(&mut Builder) -> Word) -> Word {
        *self.declared.entry(declaration).or_insert_with(|| write(&mut self.builder))
    }

    pub(super) fn ty(&mut self, scalar: Scalar) -> Word {
        match scalar {
            Scalar::I8 | Scalar::U8 => self.require(Capability::Int8),
            Scalar::I16 | Scalar::U16 => self.require(Capability::Int16),
            Scalar::U64 if !self.long_integers => return self.vector(Scalar::U32, 2),
            Scalar::I64 | Scalar::U64 => self.require(Capability::Int64),
            Scalar::F64 => self.require(Capability::Float64),
            Scalar::Bool | Scalar::I32 | Scalar::U32 | Scalar::F32 => {}
        }
        self.declare(Declaration::Scalar(scalar), |builder| {
            if scalar.is_int() {
                builder.type_int(scalar.bits(), 0)
            } else if scalar.is_float() {
                builder.type_float(scalar.bits(), None)
            } else {
                builder.type_bool()
            }
        })
    }

    /// A vector, or the scalar itself for one lane.
    pub(super) fn vector(&mut self, scalar: Scalar, lanes: u32) -> Word {
        let element = self.ty(scalar);
        if lanes == 1 {
            return element;
        }
        self.declare(Declaration::Vector { element, lanes }, |builder| builder.type_vector(element, lanes))
    }

    /// For the types that the IR does not have. It declares each once too.
    pub(super) fn builder(&mut self) -> &mut Builder {
        &mut self.builder
    }

    pub(super) fn array(&mut self, element: Word, len: u32) -> Word {
        let len = self.constant(len);
        self.builder.type_array(element, len)
    }

    /// A new type each time, so that each can have decorations of its own.
    pub(super) fn structure(&mut self, members: &[Word]) -> Word {
        let id = self.builder.id();
        self.builder.type_struct_id(Some(id), members.iter().copied())
    }

    pub(super) fn pointer(&mut self, class: StorageClass, pointee: Word) -> Word {
        self.declare(Declaration::Pointer(class, pointee), |builder| builder.type_pointer(None, class, pointee))
    }

    pub(super) fn constant(&mut self, constant: impl Into<Const>) -> Word {
        let constant = constant.into();
        let ty = self.ty(constant.ty());
        let bits = constant.bits();
        self.declare(Declaration::Constant { ty, bits }, |builder| match constant.ty().bits() {
            1 if constant.as_bool() => builder.constant_true(ty),
            1 => builder.constant_false(ty),
            64 => builder.constant_bit64(ty, bits),
            _ => builder.constant_bit32(ty, bits as u32),
        })
    }

    pub(super) fn composite(&mut self, ty: Word, elements: &[Word]) -> Word {
        self.builder.constant_composite(ty, elements.iter().copied())
    }

    pub(super) fn scope(&mut self, scope: Scope) -> Word {
        self.constant(scope as u32)
    }

    pub(super) fn variable(&mut self, class: StorageClass, pointee: Word, initial: Option<Word>) -> Word {
        let ty = self.pointer(class, pointee);
        let id = self.builder.id();
        let operands = [class.into()].into_iter().chain(initial.map(Operand::IdRef)).collect();
        let variable = Instruction::new(Op::Variable, Some(ty), Some(id), operands);
        if class == StorageClass::Function {
            self.variables.push(variable);
        } else {
            self.builder.insert_types_global_values(InsertPoint::End, variable);
        }
        id
    }
}

/// Instructions.
impl Writer {
    fn push(&mut self, instruction: Instruction) {
        self.builder.insert_into_block(InsertPoint::End, instruction).expect("control can get here");
    }

    /// Appends an instruction that has no result.
    pub(super) fn effect(&mut self, op: Op, operands: &[Word]) {
        self.effect_with(op, ids(operands));
    }

    /// As [`Self::effect`], where not every operand is an id.
    pub(super) fn effect_with(&mut self, op: Op, operands: impl IntoIterator<Item = Operand>) {
        self.push(Instruction::new(op, None, None, operands.into_iter().collect()));
    }

    /// Appends an instruction whose result has the type with id `ty`.
    pub(super) fn inst(&mut self, op: Op, ty: Word, operands: &[Word]) -> Word {
        self.inst_with(op, ty, ids(operands))
    }

    /// As [`Self::inst`], where not every operand is an id.
    pub(super) fn inst_with(&mut self, op: Op, ty: Word, operands: impl IntoIterator<Item = Operand>) -> Word {
        let id = self.builder.id();
        self.push(Instruction::new(op, Some(ty), Some(id), operands.into_iter().collect()));
        id
    }

    /// Appends an instruction whose result is a scalar.
    pub(super) fn op(&mut self, op: Op, ty: Scalar, operands: &[Word]) -> Word {
        let ty = self.ty(ty);
        self.inst(op, ty, operands)
    }

    /// Appends a call to the module's library.
    pub(super) fn call(&mut self, function: u32, ty: Scalar, operands: &[Word]) -> Word {
        let ty = self.ty(ty);
        self.builder.ext_inst(ty, None, self.library, function, ids(operands)).expect("control can get here")
    }

    pub(super) fn extract(&mut self, ty: Scalar, vector: Word, lane: u32) -> Word {
        let ty = self.ty(ty);
        self.inst_with(Op::CompositeExtract, ty, [Operand::IdRef(vector), lane.into()])
    }

    /// The same bits as another type of the same size.
    pub(super) fn reinterpret(&mut self, from: Scalar, to: Scalar, value: Word) -> Word {
        if from.is_float() == to.is_float() { value } else { self.op(Op::Bitcast, to, &[value]) }
    }

    /// Whether there is an open block, which is so exactly when control can get here.
    pub(super) fn is_reachable(&self) -> bool {
        self.builder.selected_block().is_some()
    }

    /// The id of a block that is yet to be opened.
    pub(super) fn label(&mut self) -> Word {
        self.builder.id()
    }

    pub(super) fn open(&mut self, label: Word) {
        self.builder.begin_block(Some(label)).expect("the block before has been closed");
    }

    /// Ends the open block with a terminator.
    pub(super) fn close(&mut self, op: Op, operands: &[Word]) {
        self.effect(op, operands);
        self.builder.select_block(None).expect("a function is open");
    }
}

pub(super) fn ids(ids: &[Word]) -> impl Iterator<Item = Operand> {
    ids.iter().copied().map(Operand::IdRef)
}
