//! The module around a kernel's instructions. Every name that it makes up starts with `$`, as no C function's does.

use std::collections::HashSet;
use std::fmt::Write;
use std::ops::RangeInclusive;

use falx_ir::{External, Root, Scalar, Space};

use super::operand::{Class, stored};
use super::{Emitter, list};
use crate::c::cuda;
use crate::matrix::{MAP_ALIGNMENT, MAP_BYTES};
use crate::survey::entries;

/// PTX 8.0 allows parameters of this size. The drivers that allow more also read 8.1.
const SMALL_PARAMETER_BYTES: usize = 4096;

/// The limits on registers that every architecture accepts.
const REGISTERS: RangeInclusive<u32> = 24..=255;

/// The local memory that a launch asks for, which holds every local root.
pub(super) const DYNAMIC_MEMORY: &str = "$shared";

pub(super) fn root_name(root: Root) -> String {
    format!("$root{}", root.0)
}

pub(super) fn map_name(position: usize) -> String {
    format!("$map{position}")
}

/// The type with which the C ABI passes a scalar.
pub(super) fn passed(ty: Scalar) -> &'static str {
    Class::of(super::operand::widened(ty)).untyped()
}

impl Emitter<'_> {
    /// The whole text, once the body has been written.
    pub(super) fn module(&self, entry: &str) -> String {
        let kernel = self.kernel;
        let parameter_bytes = 8 * kernel.bindings().count() + kernel.param_bytes() as usize;
        let version = if parameter_bytes > SMALL_PARAMETER_BYTES { "8.1" } else { "8.0" };
        let suffix = if crate::matrix::is_architecture_specific(kernel) { "a" } else { "" };
        let architecture = self.options.architecture();
        let mut text = format!(".version {version}\n.target sm_{architecture}{suffix}\n.address_size 64\n\n");
        for (number, file) in (1..).zip(&self.files) {
            let _ = writeln!(text, ".file {number} \"{}\"", printable(file));
        }
        let mut declared = HashSet::new();
        text.extend(kernel.externals.iter().filter(|external| declared.insert(&external.name)).map(prototype));
        text += &self.tables();
        if cuda::dynamic_local_bytes(kernel) > 0 {
            let _ = writeln!(text, ".extern .shared .align {} .b8 {DYNAMIC_MEMORY}[];", cuda::local_alignment(kernel));
        }

        let _ = writeln!(text, ".visible .entry {entry}({})", self.parameters());
        let _ = match self.options.max_registers {
            Some(most) => writeln!(text, ".maxnreg {}", most.clamp(*REGISTERS.start(), *REGISTERS.end())),
            None => writeln!(text, ".maxntid {}, 1, 1", kernel.group().iter().product::<u32>()),
        };
        let _ = writeln!(text, "{{\n{}{}{}{}}}", self.registers.declarations(), self.arrays(), self.body, self.cold);
        text
    }

    fn parameters(&self) -> String {
        let bindings = self.kernel.bindings().map(|(root, _)| format!("\n    .param .u64 {}", root_name(root)));
        let scalars = self.kernel.params.iter().enumerate();
        let scalars = scalars.map(|(n, param)| format!("\n    .param .{} $param{n}", stored(param.ty)));
        let map = |n| format!("\n    .param .align {MAP_ALIGNMENT} .b8 {}[{MAP_BYTES}]", map_name(n));
        let maps = (0..self.kernel.array_maps.len()).map(map);
        bindings.chain(scalars).chain(maps).collect::<Vec<_>>().join(",") + "\n"
    }

    /// In global memory: constant memory is small, and slow when items read different entries.
    fn tables(&self) -> String {
        let mut text = String::new();
        for (root, info) in self.kernel.roots().filter(|(root, _)| self.roots[root.index()].is_used()) {
            let Space::Constant(bytes) = &info.space else { continue };
            let _ = write!(text, ".global .align 16 .b32 {}[{}] = {{", root_name(root), bytes.len().div_ceil(4));
            for (n, bits) in entries(bytes, Scalar::U32).enumerate() {
                let comma = if n == 0 { "" } else { "," };
                let _ = write!(text, "{comma}{}{bits:#x}", if n % 8 == 0 { "\n    " } else { " " });
            }
            text += "\n};\n";
        }
        text
    }

    /// With this alignment the assembler can merge neighbouring accesses.
    fn arrays(&self) -> String {
        let mut text = String::new();
        for (root, info) in self.kernel.roots().filter(|(root, _)| self.roots[root.index()].is_used()) {
            let (space, bytes) = match info.space {
                Space::Local(bytes) if cuda::dynamic_local_bytes(self.kernel) == 0 => ("shared", bytes),
                Space::Private(bytes) => ("local", bytes),
                Space::Local(_) | Space::Global(_) | Space::Constant(_) => continue,
            };
            let _ = writeln!(text, "    .{space} .align 16 .b8 {}[{bytes}];", root_name(root));
        }
        text
    }
}

fn prototype(External { name, params, result, .. }: &External) -> String {
    let result = result.map(|ty| format!("(.param .{} $result) ", passed(ty))).unwrap_or_default();
    let parameters = params.iter().enumerate().map(|(n, &ty)| format!(".param .{} $argument{n}", passed(ty)));
    format!(".extern .func {result}{name}({});\n", list(parameters))
}

/// A path as the inside of a string. The assembler reads only ASCII and no escapes, and ends a folder at a backslash.
fn printable(path: &str) -> String {
    path.replace('\\', "/").replace(|c| c == '"' || !(' '..='~').contains(&c), "_")
}
