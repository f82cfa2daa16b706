//! Reads how to call the entry points of a module that something else wrote.

use std::collections::HashMap;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Capability, Decoration, ExecutionMode, ExecutionModel, MAGIC_NUMBER, Op, StorageClass, Word};

/// A module, and what it declares.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reflection {
    /// The module, in the host's byte order.
    pub words: Vec<u32>,
    /// Its version of SPIR-V.
    pub version: (u8, u8),
    /// What it needs of a device.
    pub capabilities: Vec<Capability>,
    /// Its compute shaders and kernels.
    pub entries: Vec<Entry>,
}

/// A compute shader or a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its name.
    pub name: String,
    /// Whether it is of the Kernel flavour.
    pub is_kernel: bool,
    /// Its group size, if it fixes one.
    pub group: Option<[u32; 3]>,
    /// A kernel's parameters.
    pub parameters: Vec<Field>,
    /// The members of a shader's push constants, each with its offset.
    pub push_constants: Vec<(u32, Field)>,
    /// A shader's resources.
    pub descriptors: Vec<Descriptor>,
}

/// The type of a parameter or a push constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// An integer of this many bytes.
    Int(u32),
    /// A float of this many bytes.
    Float(u32),
    /// A pointer to global memory.
    Pointer,
    /// Anything else, such as a vector, an array or a struct.
    Other,
}

/// A resource of a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// Its set.
    pub set: u32,
    /// Its binding in that set.
    pub binding: u32,
    /// Whether it is one storage buffer, rather than a uniform buffer, an image or an array of resources.
    pub is_storage_buffer: bool,
}

/// Parses a module, or says why it is not one. This finds a wrong or truncated file, but is no validator.
pub fn reflect(bytes: &[u8]) -> Result<Reflection, String> {
    let (chunks, rest) = bytes.as_chunks();
    let mut words: Vec<u32> = chunks.iter().copied().map(u32::from_le_bytes).collect();
    match words.first() {
        Some(&MAGIC_NUMBER) => {}
        Some(first) if first.swap_bytes() == MAGIC_NUMBER => {
            words.iter_mut().for_each(|word| *word = word.swap_bytes())
        }
        _ => return Err("it does not start with SPIR-V's magic number".into()),
    }
    if !rest.is_empty() || !ends_with_a_function(&words) {
        return Err("it is truncated".into());
    }
    let module = dr::load_words(&words).map_err(|error| error.to_string())?;
    let index = Index::new(&module);
    let entries = module.entry_points.iter().filter_map(|entry| index.entry(entry).transpose());
    let capability = |inst: &Instruction| match inst.operands[..] {
        [Operand::Capability(capability)] => Some(capability),
        _ => None,
    };
    Ok(Reflection {
        version: index.version,
        capabilities: module.capabilities.iter().filter_map(capability).collect(),
        entries: entries.collect::<Result<_, _>>()?,
        words,
    })
}

/// Whether the instructions after the header fill the words exactly, and the last is the end of a function.
fn ends_with_a_function(words: &[u32]) -> bool {
    let (mut rest, mut last) = (words.get(5..), 0);
    while let Some(&[first, ..]) = rest {
        last = first & 0xffff;
        rest = rest.and_then(|words| words.get((first >> 16) as usize..)).filter(|_| first >> 16 > 0);
    }
    rest.is_some() && last == Op::FunctionEnd as u32
}

struct Index<'a> {
    module: &'a dr::Module,
    version: (u8, u8),
    globals: HashMap<Word, &'a Instruction>,
}

impl<'a> Index<'a> {
    fn new(module: &'a dr::Module) -> Self {
        let globals = module.types_global_values.iter().filter_map(|inst| Some((inst.result_id?, inst))).collect();
        Self { module, version: module.header.as_ref().map_or((1, 0), dr::ModuleHeader::version), globals }
    }

    /// `None` for an entry point of a graphics stage.
    fn entry(&self, inst: &Instruction) -> Result<Option<Entry>, String> {
        use ExecutionModel::{GLCompute, Kernel};
        use Operand::{IdRef, LiteralString};
        let [Operand::ExecutionModel(model @ (GLCompute | Kernel)), IdRef(id), LiteralString(name), interface @ ..] =
            &inst.operands[..]
        else {
            return Ok(None);
        };
        let defines = |id: Word| self.module.functions.iter().find(|function| function.def_id() == Some(id));
        let missing = || format!("it is truncated: a function that `{name}` may need is missing");
        let calls = self.module.all_inst_iter().filter(|inst| inst.class.opcode == Op::FunctionCall);
        if calls.filter_map(|call| call.operands.first()?.id_ref_any()).any(|callee| defines(callee).is_none()) {
            return Err(missing());
        }
        let parameters = defines(*id).ok_or_else(missing)?.parameters.iter();

        let mut entry = Entry {
            name: name.clone(),
            is_kernel: *model == Kernel,
            group: self.group(*id),
            parameters: parameters.map(|parameter| self.field(parameter.result_type)).collect(),
            push_constants: Vec::new(),
            descriptors: Vec::new(),
        };
        // Before 1.4, an entry point lists only its inputs and outputs.
        let used = |id: Word| self.version < (1, 4) || interface.contains(&IdRef(id));
        for variable in self.module.types_global_values.iter().filter(|inst| inst.class.opcode == Op::Variable) {
            if let Some(id) = variable.result_id.filter(|&id| used(id)) {
                self.add_variable(&mut entry, id, variable);
            }
        }
        Ok(Some(entry))
    }

    fn group(&self, entry: Word) -> Option<[u32; 3]> {
        use Operand::LiteralBit32 as Size;
        self.module.execution_modes.iter().find_map(|mode| match mode.operands[..] {
            [Operand::IdRef(id), Operand::ExecutionMode(ExecutionMode::LocalSize), Size(x), Size(y), Size(z)] => {
                (id == entry).then_some([x, y, z])
            }
            _ => None,
        })
    }

    fn add_variable(&self, entry: &mut Entry, id: Word, variable: &Instruction) -> Option<()> {
        let [Operand::StorageClass(class), Operand::IdRef(ty)] = self.globals.get(&variable.result_type?)?.operands[..]
        else {
            return None;
        };
        let pointee = self.globals.get(&ty)?;
        if class == StorageClass::PushConstant {
            for (position, member) in (0..).zip(&pointee.operands) {
                let offset =
                    self.decoration(&[Operand::IdRef(ty), Operand::LiteralBit32(position)], Decoration::Offset)?;
                entry.push_constants.push((offset, self.field(member.id_ref_any())));
            }
        } else {
            let decoration = |target, which| self.decoration(&[Operand::IdRef(target)], which);
            let storage = class == StorageClass::StorageBuffer || decoration(ty, Decoration::BufferBlock).is_some();
            entry.descriptors.push(Descriptor {
                binding: decoration(id, Decoration::Binding)?,
                set: decoration(id, Decoration::DescriptorSet).unwrap_or(0),
                is_storage_buffer: storage && pointee.class.opcode == Op::TypeStruct,
            });
        }
        Some(())
    }

    /// The number that a decoration of `target` carries, or 0 if it carries none.
    fn decoration(&self, target: &[Operand], which: Decoration) -> Option<u32> {
        self.module.annotations.iter().find_map(|inst| match *inst.operands.strip_prefix(target)? {
            [Operand::Decoration(found), Operand::LiteralBit32(number)] if found == which => Some(number),
            [Operand::Decoration(found)] if found == which => Some(0),
            _ => None,
        })
    }

    fn field(&self, ty: Option<Word>) -> Field {
        use StorageClass::{CrossWorkgroup, PhysicalStorageBuffer, UniformConstant};
        let ty = ty.and_then(|id| self.globals.get(&id));
        match ty.map(|inst| (inst.class.opcode, inst.operands.first())) {
            Some((Op::TypeInt, Some(Operand::LiteralBit32(bits)))) => Field::Int(bits / 8),
            Some((Op::TypeFloat, Some(Operand::LiteralBit32(bits)))) => Field::Float(bits / 8),
            Some((
                Op::TypePointer,
                Some(Operand::StorageClass(CrossWorkgroup | PhysicalStorageBuffer | UniformConstant)),
            )) => Field::Pointer,
            _ => Field::Other,
        }
    }
}
