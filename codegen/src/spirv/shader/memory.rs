//! A shader's arguments and roots, and the pointers into them.

use std::collections::{HashMap, HashSet};

use falx_ir::{self as ir, Kernel, Param, Root, Scalar, Space};
use rspirv::spirv::StorageClass::{self, PhysicalStorageBuffer, PushConstant};
use rspirv::spirv::{Capability, Decoration, MemoryAccess, Op, Word};

use super::ShaderOptions;
use super::address::Addressing;
use super::cooperative::Start;
use crate::spirv::Error;
use crate::spirv::access::{Access, Pointer, memory_operands};
use crate::spirv::writer::Writer;

#[derive(Clone, Copy)]
enum Home {
    /// A device address, and what the driver is told of the memory there.
    Address(Word, Option<Decoration>),
    /// An array variable, and the type of its elements.
    Variable(Word, StorageClass, Scalar),
    /// A local array of words, which cooperative matrices use. They are in vectors of four, so that those are aligned.
    Vectors(Word),
}

pub(super) struct Memory {
    /// The value of each parameter.
    pub(super) params: Vec<Word>,
    pub(super) tables: Vec<u8>,
    pub(super) argument_bytes: u32,
    pub(super) spilled: bool,
    addressing: Addressing,
    homes: HashMap<Root, Home>,
    /// Pointer types to blocks of one member, by its type and decoration.
    cells: HashMap<(Word, Option<Decoration>), Word>,
}

impl Memory {
    /// Reads the arguments, with the first `passed_bytes` of the kernel's parameters, and declares the variables.
    pub(super) fn declare(
        w: &mut Writer,
        kernel: &Kernel,
        passed_bytes: u32,
        options: &ShaderOptions,
    ) -> Result<Self, Error> {
        let addressing = Addressing::new(w);
        let passed = &kernel.params[..kernel.params.partition_point(|param| param.offset < passed_bytes)];
        let bindings = kernel.bindings().count();
        let has_tables = kernel.roots.iter().any(|root| matches!(root.space, Space::Constant(_)));
        let addresses = (bindings + usize::from(has_tables)) as u32;
        let fields: Vec<_> = (0..addresses)
            .map(|n| Param { ty: Scalar::U64, offset: 8 * n })
            .chain(passed.iter().map(|param| Param { offset: 8 * addresses + param.offset, ..*param }))
            .collect();
        let argument_bytes = fields.last().map_or(0, |last| last.offset + last.ty.size());
        let spilled = argument_bytes > options.push_constant_bytes;
        let mut addresses = if spilled { read_spilled(w, addressing, &fields) } else { read_pushed(w, &fields) };
        let mut params = addresses.split_off(fields.len() - passed.len());

        if !options.target.has(ir::Capabilities::NARROW_INTEGERS) {
            let within_word = addressing.constant(w, 3);
            for address in &mut addresses[..bindings] {
                let (aligned, skew) = addressing.align(w, *address, within_word);
                *address = aligned;
                params.push(skew);
            }
        }

        // Items can see each other's ordinary writes only across a barrier or a fence. In Vulkan's memory
        // model each access says that for itself.
        let shares = !w.has_vulkan_model && kernel.contains(|op| matches!(op, ir::Op::Barrier | ir::Op::Fence(_)));
        let mut of_matrices = HashSet::new();
        kernel.walk(|inst| {
            if let ir::Op::Matrix(matrix) = &inst.op {
                of_matrices.extend(matrix.places.iter().map(|place| place.root));
            }
        });
        let mut homes = HashMap::new();
        let mut tables = Vec::new();
        for ((root, global), &address) in kernel.bindings().zip(&addresses) {
            w.name(address, &kernel[root].name);
            let kind = if global.writable { shares.then_some(Decoration::Coherent) } else { READ_ONLY };
            homes.insert(root, Home::Address(address, kind));
        }
        for ((root, info), types) in kernel.roots().zip(kernel.access_types()) {
            let home = match &info.space {
                Space::Local(bytes) if of_matrices.contains(&root) => {
                    Home::Vectors(array(w, &info.name, StorageClass::Workgroup, *bytes, Scalar::U32, 4)?)
                }
                _ if types.is_empty() => continue,
                Space::Local(bytes) => variable(w, &info.name, StorageClass::Workgroup, *bytes, &types)?,
                Space::Private(bytes) => variable(w, &info.name, StorageClass::Function, *bytes, &types)?,
                // As a variable, some drivers would copy a table for every item.
                Space::Constant(table) => {
                    let offset = addressing.constant(w, tables.len() as u64);
                    tables.extend_from_slice(table);
                    tables.resize(tables.len().next_multiple_of(16), 0);
                    Home::Address(addressing.advance(w, addresses[bindings], offset), READ_ONLY)
                }
                Space::Global(_) => continue,
            };
            homes.insert(root, home);
        }
        if has_tables && tables.is_empty() {
            tables.resize(16, 0);
        }
        Ok(Self { params, tables, argument_bytes, spilled, addressing, homes, cells: HashMap::new() })
    }

    pub(super) fn pointer(&mut self, w: &mut Writer, root: Root, index: Word, access: Access) -> Pointer {
        match self.homes[&root] {
            Home::Variable(array, class, element) => {
                let ty = w.ty(element);
                let index = narrow_index(w, index);
                let ty = w.pointer(class, ty);
                Pointer { id: w.inst(Op::AccessChain, ty, &[array, index]), element }
            }
            Home::Vectors(array) => {
                let index = narrow_index(w, index);
                let [two, three] = [2_u32, 3].map(|operand| w.constant(operand));
                let mut path = vec![array, w.op(Op::ShiftRightLogical, Scalar::U32, &[index, two])];
                path.extend((access.lanes == 1).then(|| w.op(Op::BitwiseAnd, Scalar::U32, &[index, three])));
                let ty = w.vector(Scalar::U32, access.lanes);
                let ty = w.pointer(StorageClass::Workgroup, ty);
                Pointer { id: w.inst(Op::AccessChain, ty, &path), element: Scalar::U32 }
            }
            // The address is worked out by hand, because drivers cut the index of an access chain to 32 bits.
            Home::Address(start, kind) => {
                match access.element.size() {
                    1 => w.require(Capability::StorageBuffer8BitAccess),
                    2 => w.require(Capability::StorageBuffer16BitAccess),
                    _ => {}
                }
                let address = self.addressing.element(w, start, index, access.unit);

                let ty = w.vector(access.element, access.lanes);
                let kind = if access.atomic && !w.has_vulkan_model { Some(Decoration::Volatile) } else { kind };
                let cell = *self.cells.entry((ty, kind)).or_insert_with(|| {
                    let cell = block(w, &[(ty, 0)], kind);
                    w.pointer(PhysicalStorageBuffer, cell)
                });
                let cell = self.addressing.to_pointer(w, cell, address);
                Pointer { id: member(w, PhysicalStorageBuffer, ty, cell, 0), element: access.element }
            }
        }
    }

    /// Where a cooperative matrix starts, given its `index` in bytes.
    pub(super) fn start(&self, w: &mut Writer, root: Root, index: Word) -> Start {
        let Home::Vectors(array) = self.homes[&root] else { unreachable!("cooperative matrices are in local memory") };
        let index = narrow_index(w, index);
        let shift = w.constant(ir::Cooperative::ALIGNMENT.ilog2());
        Start { array, index: w.op(Op::ShiftRightLogical, Scalar::U32, &[index, shift]) }
    }
}

fn narrow_index(w: &mut Writer, index: Word) -> Word {
    if w.long_integers { w.op(Op::UConvert, Scalar::U32, &[index]) } else { index }
}

const READ_ONLY: Option<Decoration> = Some(Decoration::NonWritable);

/// Declares an array for a root that is accessed with `types`, which are all of one size.
fn variable(w: &mut Writer, name: &str, class: StorageClass, bytes: u64, types: &[Scalar]) -> Result<Home, Error> {
    let element = if let [only] = *types { only } else { types[0].unsigned() };
    Ok(Home::Variable(array(w, name, class, bytes, element, 1)?, class, element))
}

fn array(w: &mut Writer, name: &str, class: StorageClass, bytes: u64, ty: Scalar, lanes: u32) -> Result<Word, Error> {
    let limit = u32::MAX.into();
    if bytes > limit {
        return Err(Error::TooLarge { name: name.into(), bytes, limit });
    }
    let element = w.vector(ty, lanes);
    let array = w.array(element, bytes.div_ceil((ty.size() * lanes).into()) as u32);
    let variable = w.variable(class, array, None);
    w.name(variable, name);
    if class != StorageClass::Function {
        w.interface.push(variable);
    }
    Ok(variable)
}

/// Declares a struct of members with these types and offsets.
fn block(w: &mut Writer, members: &[(Word, u32)], each: Option<Decoration>) -> Word {
    let id = w.structure(&members.iter().map(|&(ty, _)| ty).collect::<Vec<_>>());
    w.decorate(id, Decoration::Block, &[]);
    for (member, &(_, offset)) in (0..).zip(members) {
        w.decorate_member(id, member, Decoration::Offset, &[offset.into()]);
        if let Some(decoration) = each {
            w.decorate_member(id, member, decoration, &[]);
        }
    }
    id
}

fn member(w: &mut Writer, class: StorageClass, ty: Word, block: Word, position: u32) -> Word {
    let ty = w.pointer(class, ty);
    let position = w.constant(position);
    w.inst(Op::AccessChain, ty, &[block, position])
}

fn read_pushed(w: &mut Writer, fields: &[Param]) -> Vec<Word> {
    if fields.is_empty() {
        return Vec::new();
    }
    let members: Vec<_> = fields.iter().map(|field| (w.ty(field.ty), field.offset)).collect();
    let ty = block(w, &members, None);
    let arguments = w.variable(PushConstant, ty, None);
    w.name(arguments, "arguments");
    w.interface.push(arguments);
    let read = |(position, (ty, _))| {
        let field = member(w, PushConstant, ty, arguments, position);
        w.inst(Op::Load, ty, &[field])
    };
    (0..).zip(members).map(read).collect()
}

fn read_spilled(w: &mut Writer, addressing: Addressing, fields: &[Param]) -> Vec<Word> {
    let address = read_pushed(w, &[Param { ty: Scalar::U64, offset: 0 }]);
    let members: Vec<_> = fields.iter().map(|field| (w.ty(field.ty), field.offset)).collect();
    let ty = block(w, &members, READ_ONLY);
    let ty = w.pointer(PhysicalStorageBuffer, ty);
    let arguments = addressing.to_pointer(w, ty, address[0]);
    let read = |(position, field): (u32, &Param)| {
        let ty = w.ty(field.ty);
        let pointer = member(w, PhysicalStorageBuffer, ty, arguments, position);
        w.inst_with(Op::Load, ty, memory_operands(&[pointer], field.ty.size(), MemoryAccess::NONE))
    };
    (0..).zip(fields).map(read).collect()
}
