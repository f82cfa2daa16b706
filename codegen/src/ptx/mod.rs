//! PTX, which NVIDIA's driver compiles by itself.
//!
//! The entry point has the name and the parameters that [CUDA C++](crate::c) gives it, so both are launched alike.
//!
//! PTX has as many registers as it likes, and its assembler puts them in SSA form. So each value and each variable has
//! a register of its own. An integer of 8 or 16 bits is held in 32, extended as its type says.

mod address;
mod control;
mod declaration;
mod expression;
mod float;
mod integer;
mod matrix;
mod memory;
mod operand;
mod pointers;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt::{Display, Write};

use falx_ir::{Capabilities, Expr, Kernel, LatePasses, Scalar, Span, Target, Value, Workarounds, legalize};

use self::operand::{Class, Operand, Registers};
use self::pointers::Pointers;
use crate::c::{TranslationUnit, cuda};

/// The architectures that PTX 8.0 can name, which is the version that driver 525 reads.
const ARCHITECTURES: [u32; 14] = [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90];

/// The first with an atomic addition of `f64`s.
const PASCAL: u32 = 60;

/// The first with programmatic dependent launch.
const HOPPER: u32 = 90;

/// How to emit a kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The GPU's compute capability, such as 90. One that is newer than falx gets PTX for the newest that falx knows,
    /// which its driver compiles all the same.
    pub capability: u32,
    /// Whether each instruction is tied to its line of Rust.
    pub line_info: bool,
    /// Whether launches may start early, if the GPU can do that. See [`TranslationUnit::chained`].
    pub chain: bool,
    /// The most registers that an item may use. Without it, the assembler chooses by the group's size.
    pub max_registers: Option<u32>,
}

impl Options {
    /// Plain text for a GPU of this compute capability.
    pub fn new(capability: u32) -> Self {
        Self { capability, line_info: false, chain: false, max_registers: None }
    }

    /// The architecture that the text names.
    fn architecture(&self) -> u32 {
        ARCHITECTURES.into_iter().rfind(|&known| known <= self.capability).unwrap_or(ARCHITECTURES[0])
    }

    fn target(&self) -> Target {
        let mut target = Target::new(Capabilities::all());
        target.subgroups = Some(cuda::WARPS);
        target.tuning.late = LatePasses::all();
        target.workarounds = Workarounds::HIDE_REPEATED_TERMS;
        // The assembler is never allowed to fuse, since it cannot tell the user's arithmetic from the math library's.
        target.capabilities -= Capabilities::CONTRACTION;
        target.capabilities -= Capabilities::MATH_LIBRARY | Capabilities::QUICK_ANGLES;
        target.capabilities -= Capabilities::BIT_COUNTS | Capabilities::MASKED_SHIFTS;
        crate::matrix::equip(&mut target, self.capability);
        if self.capability < PASCAL {
            target.capabilities -= Capabilities::FLOAT_ATOMICS | Capabilities::ATOMIC_ADD_F64;
        }
        target
    }
}

/// Emits a verified kernel in device form.
pub fn emit(kernel: &Kernel, options: &Options) -> TranslationUnit {
    let chained = options.chain && options.capability >= HOPPER && cuda::gains_from_starting_early(kernel);
    let mut kernel = kernel.clone();
    legalize(&mut kernel, &options.target());

    let mut emitter = Emitter::new(&kernel, options, chained);
    emitter.function_body();
    let entry = cuda::entry_name(&kernel);
    let text = emitter.module(&entry);
    let dynamic_local_bytes = cuda::dynamic_local_bytes(&kernel);
    TranslationUnit { text, entry, extensions: Vec::new(), dynamic_local_bytes, chained }
}

/// The state of one translation. Its methods are in the sibling modules, by subject.
struct Emitter<'k> {
    kernel: &'k Kernel,
    options: &'k Options,
    chained: bool,
    definitions: Vec<Option<Expr>>,
    registers: Registers,
    /// Indexed by [`Value`]: its register or its literal, once it is defined.
    values: Vec<Option<Operand>>,
    /// Indexed by [`Var`](falx_ir::Var).
    vars: Vec<Operand>,
    /// Indexed by [`Root`](falx_ir::Root).
    roots: Vec<address::Base>,
    pointers: Pointers,
    /// See [`matrix::running_sums`].
    running_sums: HashSet<Value>,
    /// The instructions so far.
    body: String,
    /// The cold blocks so far, which go after all the rest.
    cold: String,
    /// How many branches have been given labels.
    branches: u32,
    /// The source files that line information has named, numbered from 1.
    files: Vec<&'static str>,
    /// What the last instruction was attributed to.
    span: Span,
}

impl<'k> Emitter<'k> {
    fn new(kernel: &'k Kernel, options: &'k Options, chained: bool) -> Self {
        Self {
            kernel,
            options,
            chained,
            definitions: kernel.definitions(),
            registers: Registers::default(),
            values: vec![None; kernel.values.len()],
            vars: Vec::new(),
            roots: Vec::new(),
            pointers: Pointers::default(),
            running_sums: matrix::running_sums(kernel),
            body: String::new(),
            cold: String::new(),
            branches: 0,
            files: Vec::new(),
            span: Span::NONE,
        }
    }

    fn value(&self, value: Value) -> Operand {
        self.values[value.index()].expect("the verifier has checked that a value is defined before its use")
    }

    fn definition(&self, value: Value) -> Option<Expr> {
        self.definitions[value.index()]
    }

    /// Appends an instruction, or a declaration.
    fn line(&mut self, text: impl Display) {
        let _ = writeln!(self.body, "    {text};");
    }

    /// Appends an instruction whose result is a `ty`, and gives the new register that holds it.
    fn compute(&mut self, ty: Scalar, opcode: impl Display, sources: &[Operand]) -> Operand {
        self.read(ty, opcode, list(sources))
    }

    /// The same, for sources that are not all operands: an address, a name or a special register.
    fn read(&mut self, ty: Scalar, opcode: impl Display, sources: impl Display) -> Operand {
        let result = self.registers.fresh(Class::of(ty));
        self.line(format_args!("{opcode} {result}, {sources}"));
        result
    }

    /// Gives a new register that holds the bits of `source`.
    fn copy(&mut self, ty: Scalar, source: Operand) -> Operand {
        self.compute(ty, format_args!("mov.{}", Class::of(ty).untyped()), &[source])
    }
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
