//! A module in the making, with each type, constant and capability declared once.

use std::collections::HashMap;

use falx_ir::{Const, Scalar};
use rspirv::binary::Assemble;
use rspirv::dr::{self, InsertPoint, Instruction, Operand};
use rspirv::spirv::{
    Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, Op, Scope, StorageClass, Word,
};

const IN_ORDER: &str = "a function and its blocks are opened and closed in order";

/// Writes a module of one function. Integer types carry no sign, since SPIR-V's instructions do.
pub(super) struct Writer {
    pub(super) module: dr::Builder,
    /// The id of the function.
    pub(super) entry: Word,
    /// The global variables that the entry point must list.
    pub(super) interface: Vec<Word>,
    library: Word,
    capabilities: Vec<Capability>,
    extensions: Vec<&'static str>,
    scalars: HashMap<Scalar, Word>,
    pointers: HashMap<(StorageClass, Word), Word>,
    constants: HashMap<(Word, u64), Word>,
}

impl Writer {
    /// Starts a module of SPIR-V 1.`minor`, which imports the extended instructions of `library`.
    pub(super) fn new(minor: u8, library: &str) -> Self {
        let mut module = dr::Builder::new();
        module.set_version(1, minor);
        let (library, entry) = (module.ext_inst_import(library), module.id());
        let (interface, capabilities, extensions, scalars, pointers, constants) = Default::default();
        Self { module, entry, interface, library, capabilities, extensions, scalars, pointers, constants }
    }

    /// Opens the function and its first block, and gives its parameters.
    pub(super) fn begin(&mut self, parameters: &[Word]) -> Vec<Word> {
        let void = self.module.type_void();
        let signature = self.module.type_function(void, parameters.iter().copied());
        self.module.begin_function(void, Some(self.entry), FunctionControl::NONE, signature).expect(IN_ORDER);
        let parameters = parameters.iter().map(|&ty| self.module.function_parameter(ty).expect(IN_ORDER)).collect();
        self.module.begin_block(None).expect(IN_ORDER);
        parameters
    }

    /// Closes the function, and gives the words of the module.
    pub(super) fn finish(mut self, model: ExecutionModel) -> Vec<u32> {
        self.module.end_function().expect(IN_ORDER);
        self.module.entry_point(model, self.entry, super::ENTRY, &self.interface);
        self.module.module().assemble()
    }

    pub(super) fn require(&mut self, capability: Capability) {
        if !self.requires(capability) {
            self.capabilities.push(capability);
            self.module.capability(capability);
        }
    }

    pub(super) fn requires(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub(super) fn extension(&mut self, name: &'static str) {
        if !self.extensions.contains(&name) {
            self.extensions.push(name);
            self.module.extension(name);
        }
    }

    pub(super) fn mode(&mut self, mode: ExecutionMode, literals: impl AsRef<[u32]>) {
        self.module.execution_mode(self.entry, mode, literals);
    }

    pub(super) fn flag(&mut self, target: Word, decoration: Decoration) {
        self.module.decorate(target, decoration, []);
    }

    pub(super) fn name(&mut self, target: Word, name: &str) {
        if !name.is_empty() {
            self.module.name(target, name);
        }
    }
}

/// Types and constants.
impl Writer {
    pub(super) fn ty(&mut self, scalar: Scalar) -> Word {
        if let Some(&id) = self.scalars.get(&scalar) {
            return id;
        }
        match scalar {
            Scalar::I8 | Scalar::U8 => self.require(Capability::Int8),
            Scalar::I16 | Scalar::U16 => self.require(Capability::Int16),
            Scalar::I64 | Scalar::U64 => self.require(Capability::Int64),
            Scalar::F64 => self.require(Capability::Float64),
            _ => {}
        }
        let id = match scalar {
            Scalar::Bool => self.module.type_bool(),
            Scalar::F32 | Scalar::F64 => self.module.type_float(scalar.bits(), None),
            _ => self.module.type_int(scalar.bits(), 0),
        };
        self.scalars.insert(scalar, id);
        id
    }

    /// A vector, or the scalar itself for one lane.
    pub(super) fn vector(&mut self, scalar: Scalar, lanes: u32) -> Word {
        let element = self.ty(scalar);
        if lanes == 1 { element } else { self.module.type_vector(element, lanes) }
    }

    pub(super) fn array(&mut self, scalar: Scalar, len: u32) -> Word {
        let (element, len) = (self.ty(scalar), self.constant(len));
        self.module.type_array(element, len)
    }

    pub(super) fn pointer(&mut self, class: StorageClass, pointee: Word) -> Word {
        *self.pointers.entry((class, pointee)).or_insert_with(|| self.module.type_pointer(None, class, pointee))
    }

    pub(super) fn constant(&mut self, constant: impl Into<Const>) -> Word {
        let constant = constant.into();
        let ty = self.ty(constant.ty());
        *self.constants.entry((ty, constant.bits())).or_insert_with(|| match constant.ty().bits() {
            1 if constant.as_bool() => self.module.constant_true(ty),
            1 => self.module.constant_false(ty),
            64 => self.module.constant_bit64(ty, constant.bits()),
            _ => self.module.constant_bit32(ty, constant.bits() as u32),
        })
    }

    pub(super) fn scope(&mut self, scope: Scope) -> Word {
        self.constant(scope as u32)
    }

    /// Declares a variable, in the function's first block if it belongs to the function.
    pub(super) fn variable(&mut self, class: StorageClass, pointee: Word, initial: Option<Word>) -> Word {
        let (ty, id) = (self.pointer(class, pointee), self.module.id());
        let operands = [Operand::StorageClass(class)].into_iter().chain(initial.map(Operand::IdRef)).collect();
        let variable = Instruction::new(Op::Variable, Some(ty), Some(id), operands);
        if class == StorageClass::Function {
            let first = &mut self.module.module_mut().functions[0].blocks[0].instructions;
            first.insert(first.partition_point(|inst| inst.class.opcode == Op::Variable), variable);
        } else {
            self.module.insert_types_global_values(InsertPoint::End, variable);
        }
        id
    }
}

/// Instructions.
impl Writer {
    /// Appends an instruction that has no result.
    pub(super) fn effect(&mut self, op: Op, operands: impl IntoIterator<Item = Operand>) {
        let inst = Instruction::new(op, None, None, operands.into_iter().collect());
        self.module.insert_into_block(InsertPoint::End, inst).expect(IN_ORDER);
    }

    /// Appends an instruction whose result has the type with id `ty`.
    pub(super) fn inst(&mut self, op: Op, ty: Word, operands: impl IntoIterator<Item = Operand>) -> Word {
        let id = self.module.id();
        let inst = Instruction::new(op, Some(ty), Some(id), operands.into_iter().collect());
        self.module.insert_into_block(InsertPoint::End, inst).expect(IN_ORDER);
        id
    }

    /// Appends an instruction from ids to a scalar.
    pub(super) fn op(&mut self, op: Op, ty: Scalar, operands: &[Word]) -> Word {
        let ty = self.ty(ty);
        self.inst(op, ty, ids(operands))
    }

    /// Appends a call to the module's library.
    pub(super) fn call(&mut self, function: u32, ty: Scalar, operands: &[Word]) -> Word {
        let (ty, callee) = (self.ty(ty), [Operand::IdRef(self.library), Operand::LiteralExtInstInteger(function)]);
        self.inst(Op::ExtInst, ty, callee.into_iter().chain(ids(operands)))
    }

    pub(super) fn extract(&mut self, ty: Scalar, vector: Word, lane: u32) -> Word {
        let ty = self.ty(ty);
        self.inst(Op::CompositeExtract, ty, [Operand::IdRef(vector), Operand::LiteralBit32(lane)])
    }

    /// The same bits as another type of the same size.
    pub(super) fn reinterpret(&mut self, from: Scalar, to: Scalar, value: Word) -> Word {
        if from.is_float() == to.is_float() { value } else { self.op(Op::Bitcast, to, &[value]) }
    }

    /// Whether there is an open block, which is so exactly when control can get here.
    pub(super) fn is_reachable(&self) -> bool {
        self.module.selected_block().is_some()
    }

    pub(super) fn open(&mut self, label: Word) {
        self.module.begin_block(Some(label)).expect(IN_ORDER);
    }

    /// Ends the open block with a terminator.
    pub(super) fn close(&mut self, op: Op, operands: &[Word]) {
        self.effect(op, ids(operands));
        self.module.select_block(None).expect(IN_ORDER);
    }
}

pub(super) fn ids(words: &[Word]) -> impl Iterator<Item = Operand> {
    words.iter().copied().map(Operand::IdRef)
}
