//! Where each root starts, and the address of a place in it.

use std::fmt;

use falx_ir::Scalar::{U32, U64};
use falx_ir::{BinaryOp, Const, Expr, Op, Place, Root, Scalar, Space, Value};

use super::Emitter;
use super::declaration::{DYNAMIC_MEMORY, root_name};
use super::operand::{Class, Operand, held};
use super::pointers::Array;
use crate::c::cuda;

/// The start of a root.
#[derive(Clone, Copy)]
pub(super) struct Base {
    /// There is none for a root that nothing uses.
    register: Option<Operand>,
    /// Whether loads may go through the cache that writes do not reach.
    pub invariant: bool,
}

impl Base {
    pub fn is_used(self) -> bool {
        self.register.is_some()
    }
}

/// A place, as an instruction names it.
pub(super) struct Address {
    /// PTX's name for its memory.
    pub space: &'static str,
    register: Operand,
    offset: i32,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            0 => write!(f, "[{}]", self.register),
            offset => write!(f, "[{}+{offset}]", self.register),
        }
    }
}

impl Emitter<'_> {
    /// Puts the start of each root that is used in a register.
    pub(super) fn locate_roots(&mut self) {
        let kernel = self.kernel;
        let mut used = vec![false; kernel.roots.len()];
        let mut written = used.clone();
        kernel.walk(|inst| {
            if let Some((place, _)) = inst.op.access() {
                used[place.root.index()] = true;
                written[place.root.index()] |= inst.op.writes();
            } else if let Op::Matrix(matrix) = &inst.op {
                matrix.places.iter().for_each(|place| used[place.root.index()] = true);
            } else if let Op::Call { function, .. } = inst.op {
                for root in kernel.externals[function as usize].pointers.iter().flatten() {
                    used[root.index()] = true;
                    written[root.index()] = true;
                }
            }
        });
        // A kernel that starts early may find the one before it still writing. And the assembler puts an invariant load
        // off until after a barrier that should have hidden its wait.
        let may_move_loads = !self.chained && !kernel.contains(|op| *op == Op::Barrier);
        let mut local_offset = 0;
        for (root, info) in kernel.roots() {
            let register = used[root.index()].then(|| self.start_of(root, local_offset));
            let invariant = match info.space {
                Space::Global(global) => global.restrict && !written[root.index()] && may_move_loads,
                Space::Constant(_) => true,
                Space::Local(bytes) => {
                    local_offset += bytes.next_multiple_of(16);
                    false
                }
                Space::Private(_) => false,
            };
            self.roots.push(Base { register, invariant });
        }
    }

    /// `local_offset` is the size of the local roots before it.
    fn start_of(&mut self, root: Root, local_offset: u64) -> Operand {
        let name = root_name(root);
        match self.kernel[root].space {
            Space::Global(_) => {
                let generic = self.read(U64, "ld.param.u64", format_args!("[{name}]"));
                self.compute(U64, "cvta.to.global.u64", &[generic])
            }
            Space::Local(_) if cuda::dynamic_local_bytes(self.kernel) > 0 => {
                let all = self.read(U32, "mov.u32", DYNAMIC_MEMORY);
                self.compute(U32, "add.s32", &[all, Operand::int(U32, local_offset.into())])
            }
            Space::Local(_) => self.read(U32, "mov.u32", name),
            Space::Private(_) | Space::Constant(_) => self.read(U64, "mov.u64", name),
        }
    }

    pub(super) fn base(&self, root: Root) -> Operand {
        self.roots[root.index()].register.expect("every root that is used has been located")
    }

    /// A pointer that other code can use, `offset` bytes into a global root.
    pub(super) fn pointer(&mut self, root: Root, offset: Value) -> Operand {
        let global = self.compute(U64, "add.s64", &[self.base(root), self.value(offset)]);
        self.compute(U64, "cvta.global.u64", &[global])
    }

    /// The address of a place of type `ty`.
    pub(super) fn address(&mut self, place @ Place { root, .. }: Place, ty: Scalar) -> Address {
        let (index, offset) = self.split_offset(place, ty.size());
        let register = index.map_or(self.base(root), |index| self.element(index, (root, ty.size())));
        Address { space: self.space(root).0, register, offset }
    }

    /// A register that holds the address of a place that counts bytes.
    pub(super) fn byte_address(&mut self, place: Place) -> Operand {
        let Address { register, offset, .. } = self.address(place, Scalar::U8);
        let pointer = self.space(place.root).1.signed();
        self.on_numbers("add", pointer, &[register, Operand::int(pointer, offset.into())])
    }

    /// PTX's name for a root's memory, and the type of its addresses.
    fn space(&self, root: Root) -> (&'static str, Scalar) {
        match self.kernel[root].space {
            Space::Global(_) | Space::Constant(_) => ("global", U64),
            Space::Local(_) => ("shared", U32),
            Space::Private(_) => ("local", U64),
        }
    }

    /// The address of an element.
    pub(super) fn element(&mut self, index: Value, array @ (root, size): Array) -> Operand {
        if let Some(known) = self.pointers.address(index, array) {
            return known;
        }
        let (_, pointer) = self.space(root);
        let bytes = self.in_bytes(index, pointer, size);
        self.on_numbers("add", pointer.signed(), &[self.base(root), bytes])
    }

    /// The assembler steps an address through a loop only if it is spelt like this, and not as a `mad`.
    pub(super) fn in_bytes(&mut self, index: Value, pointer: Scalar, size: u32) -> Operand {
        let shift = Operand::literal(size.ilog2());
        if pointer == U32 {
            let index = self.low_word(self.value(index));
            self.compute(U32, "shl.b32", &[index, shift])
        } else if let Some(narrow) = self.before_widening(index) {
            let opcode = format!("mul.wide.{}", held(self.kernel.ty(narrow)));
            self.compute(U64, opcode, &[self.value(narrow), Operand::literal(size)])
        } else {
            self.compute(U64, "shl.b64", &[self.value(index), shift])
        }
    }

    /// Takes an index apart into what must be computed, and the bytes that the instruction can add for nothing.
    ///
    /// Addresses wrap, so a sum that wraps no sooner may be taken apart.
    pub(super) fn split_offset(&self, Place { root, mut index }: Place, size: u32) -> (Option<Value>, i32) {
        let (_, pointer) = self.space(root);
        let is_wide = |value: Value| self.kernel.ty(value).is_int() && self.kernel.ty(value).size() >= pointer.size();
        let plus = |offset: i32, term: Value| {
            let Expr::Const(term) = self.definition(term)? else { return None };
            let elements = Const::from_bits(pointer.signed(), term.bits()).as_int();
            offset.checked_add(i32::try_from(elements).ok()?.checked_mul(size.cast_signed())?)
        };
        let mut offset = 0;
        loop {
            if let Some(whole) = plus(offset, index) {
                return (None, whole);
            }
            (index, offset) = match self.definition(index) {
                Some(Expr::Cast(inner)) if is_wide(inner) => (inner, offset),
                Some(Expr::Binary(BinaryOp::Add, rest, term)) if let Some(sum) = plus(offset, term) => (rest, sum),
                Some(Expr::Binary(BinaryOp::Add, term, rest)) if let Some(sum) = plus(offset, term) => (rest, sum),
                _ => return (Some(index), offset),
            };
        }
    }

    /// The integer of at most 32 bits that a 64-bit one was cast from.
    fn before_widening(&self, value: Value) -> Option<Value> {
        let Expr::Cast(narrow) = self.definition(value)? else { return None };
        (Class::of(self.kernel.ty(narrow)) == Class::Word).then_some(narrow)
    }
}
