//! A kernel, and the tables that its instructions refer to.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::inspect::any_contains;
use crate::{ArrayMap, Block, Const, Expr, Inst, MatrixOp, Op, Reduction, Scalar};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// Its position in the kernel's table.
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
handles! {
    /// A scalar that one instruction defines. It is visible in the rest of that block, nested blocks included.
    Value;
    /// A mutable scalar, visible in the whole kernel. It is zero when the kernel starts.
    Var;
    /// A piece of memory that is known at compile time.
    Root;
    /// Names one block or loop.
    Label;
    /// A position in the user's source.
    Span;
}

impl Span {
    /// For code that no line of the user's gave rise to.
    pub const NONE: Self = Self(0);
}

/// A kernel, in source form or device form.
#[derive(Clone, Debug, PartialEq, Hash)]
#[non_exhaustive]
pub struct Kernel {
    /// The user's name for it, which need not be an identifier in any other language.
    pub name: String,
    /// What it is launched over, and so which form it is in.
    pub grid: Grid,
    /// How freely a compiler may treat floats.
    pub floats: FloatMode,
    /// A hint, from [`Shape::few_groups`](crate::Shape::few_groups).
    pub few_groups: bool,
    /// A hint, from [`Shape::max_registers`](crate::Shape::max_registers).
    pub max_registers: Option<u32>,
    /// Whether [`optimize_late`](crate::optimize_late) may run, from [`Options::late`](crate::Options::late).
    pub late_passes: bool,
    /// From [`Options::simd`](crate::Options::simd) and [`Options::costs`](crate::Options::costs).
    pub simd: Simd,
    /// The parameter block.
    pub params: Vec<Param>,
    /// Indexed by [`Root`]. The global ones, in this order, are the kernel's bindings.
    pub roots: Vec<RootInfo>,
    /// The type of each [`Value`]. Passes leave entries that nothing defines.
    pub values: Vec<Scalar>,
    /// Indexed by [`Var`].
    pub vars: Vec<VarInfo>,
    /// How many [`Label`]s have been made.
    pub labels: u32,
    /// Indexed by [`Span`].
    pub locations: Vec<Location>,
    /// The functions that [`Op::Call`] names.
    pub externals: Vec<External>,
    /// The views whose boxes an [`Op::Matrix`] copies.
    pub array_maps: Vec<ArrayMap>,
    /// If the range does not start at zero: for each dimension, the position of the parameter that holds its start.
    /// [`Builtin::Id`](crate::Builtin::Id) still counts from zero, and a fault reports the sum.
    pub start: Vec<u32>,
    /// Source form only: what runs the items, if their values are combined.
    pub reduction: Option<Reduction>,
    /// The code. Its end is a return.
    pub body: Block,
}

/// What a kernel is launched over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grid {
    /// Source form: a `Range` of this many dimensions, 1 to 3.
    Range(u8),
    /// Source form: an `NdRange` of this many dimensions, 1 to 3.
    NdRange(u8),
    /// Source form: a range of this many dimensions, 1 to 3, with a whole group for each point. An id is the group's.
    Tiles(u8),
    /// Device form: groups of this size on the axes x, y and z. Axis x varies fastest.
    Groups([u32; 3]),
}

/// How freely a compiler may treat floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FloatMode {
    /// Every operation is rounded as IEEE 754 says.
    #[default]
    Exact,
    /// A product and a sum may be fused.
    Fused,
    /// Also, division, roots and math functions may be approximate, and denormals may be flushed.
    Fast,
}

/// When a back end that can do so runs neighbouring items in the lanes of vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Simd {
    /// Its code is scalar.
    Never,
    /// Where it expects that to be faster.
    WhereFaster,
    /// Wherever it can.
    Always,
}

/// A field of the parameter block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// A scalar of 32 or 64 bits.
    pub ty: Scalar,
    /// In bytes: the first multiple of its size after the field before it.
    pub offset: u32,
}

impl Param {
    /// Its value in a parameter block, unless that is too short.
    #[inline]
    pub(crate) fn read(self, block: &[u8]) -> Option<Const> {
        let bytes = block.get(self.offset as usize..)?;
        let bits = match self.ty.size() {
            8 => u64::from_ne_bytes(*bytes.first_chunk()?),
            _ => u32::from_ne_bytes(*bytes.first_chunk()?).into(),
        };
        Some(Const::from_bits(self.ty, bits))
    }
}

/// The declaration of a [`Var`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct VarInfo {
    /// For readers only: it may be empty, repeated, or any Unicode.
    pub name: String,
    /// The type.
    pub ty: Scalar,
}

/// The declaration of a [`Root`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RootInfo {
    /// For readers only: it may be empty, repeated, or any Unicode.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// For messages only: the size of its elements if it is an array, then that of theirs, and so on.
    pub strides: Vec<u64>,
    /// Whether only falx's own code accesses it, so that there is no race to look for, and no item waits on it.
    pub is_trusted: bool,
    /// Whether it is local memory that starts as zero in each group. Only a target with
    /// [`serial_groups`](crate::Target::serial_groups) is given any.
    pub is_zeroed: bool,
}

/// Where a root lives. All but the global ones are aligned for the widest access made to them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Device memory that is bound at launch.
    Global(Global),
    /// This many bytes that a group shares, at first unspecified. Never zero.
    Local(u64),
    /// This many bytes of an item's own, at first unspecified. Never zero.
    Private(u64),
    /// A read-only table, little-endian. Never empty.
    Constant(Arc<[u8]>),
}

impl Space {
    /// Whether nothing writes it while the kernel runs.
    pub fn is_read_only(&self) -> bool {
        match self {
            Self::Global(global) => !global.writable,
            Self::Constant(_) => true,
            Self::Local(_) | Self::Private(_) => false,
        }
    }
}

/// A binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Global {
    /// What the launcher binds to it.
    pub source: Source,
    /// Whether the kernel may write it. Nothing writes the others while the kernel runs.
    pub writable: bool,
    /// Whether it may be declared `restrict`. [`prepare`](crate::prepare) decides.
    pub restrict: bool,
    /// Whether its address may be declared a multiple of 16. [`prepare`](crate::prepare) decides.
    pub aligned: bool,
}

/// What the launcher binds to a global root. Arguments come first, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The next buffer among the kernel's arguments.
    Argument,
    /// The launch's heap, whose first [`Prepared::HEAP_HEADER`](crate::Prepared::HEAP_HEADER) bytes start as zero.
    Heap,
    /// The launch's print log, whose first 4 bytes start as zero.
    PrintLog,
    /// The launch's [shadow memory](crate::Shadow), which starts as zero.
    Shadow,
    /// One `u32` for each fault slot, in device memory. It is zero until the slot's launch faults.
    FaultClaims,
    /// [`Prepared::FAULT_WORDS`](crate::Prepared::FAULT_WORDS) `u32`s for each fault slot, which kernels only store
    /// to. The first is zero until the slot's launch faults.
    FaultRecords,
}

/// A position in the user's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// As `file!()` gives it; empty for [`Span::NONE`].
    pub file: &'static str,
    /// From 1.
    pub line: u32,
    /// From 1.
    pub column: u32,
}

/// A function with the C ABI that is linked in from native code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct External {
    /// The symbol.
    pub name: String,
    /// The types of its parameters.
    pub params: Vec<Scalar>,
    /// For each parameter that is a pointer, the global root that it points into. The argument is then a `u64` offset
    /// in bytes. A function that is called on several roots is declared once for each.
    pub pointers: Vec<Option<Root>>,
    /// The type of its result.
    pub result: Option<Scalar>,
}

impl Kernel {
    /// The type of a value.
    pub fn ty(&self, value: Value) -> Scalar {
        self.values[value.index()]
    }

    /// The group size on axes x, y and z.
    ///
    /// # Panics
    /// In source form.
    pub fn group(&self) -> [u32; 3] {
        match self.grid {
            Grid::Groups(size) => size,
            Grid::Range(_) | Grid::NdRange(_) | Grid::Tiles(_) => {
                panic!("kernel `{}` has not been prepared", self.name)
            }
        }
    }

    /// The size of the parameter block in bytes, with no padding at its end.
    pub fn param_bytes(&self) -> u32 {
        self.params.last().map_or(0, |last| last.offset + last.ty.size())
    }

    /// Makes a constant of the 64-bit parameter at each of these offsets. The parameter block keeps its layout.
    pub fn fix_parameters(&mut self, values: &[(u32, u64)]) {
        self.replace_exprs(|b, ty, expr| {
            let Expr::Param(position) = expr else { return None };
            let offset = b.kernel().params[position as usize].offset;
            let (_, bits) = values.iter().find(|(at, _)| *at == offset && ty.size() == 8)?;
            Some(b.constant(Const::from_bits(ty, *bits)))
        });
    }

    /// Every root.
    pub fn roots(&self) -> impl Iterator<Item = (Root, &RootInfo)> {
        (0..).map(Root).zip(&self.roots)
    }

    /// The global roots, in the order in which they are bound.
    pub fn bindings(&self) -> impl Iterator<Item = (Root, Global)> {
        self.roots().filter_map(|(root, info)| match info.space {
            Space::Global(global) => Some((root, global)),
            _ => None,
        })
    }

    /// The local memory that a group needs, in bytes, with each root padded to 16.
    pub fn local_bytes(&self) -> u64 {
        let padded = self.roots.iter().map(|root| match root.space {
            Space::Local(size) => size.checked_next_multiple_of(16).unwrap_or(u64::MAX),
            _ => 0,
        });
        padded.fold(0, u64::saturating_add)
    }

    /// The distinct types with which each root is accessed, indexed by [`Root`].
    pub fn access_types(&self) -> Vec<Vec<Scalar>> {
        let mut types = vec![Vec::new(); self.roots.len()];
        self.walk(|inst| {
            if let Some((place, value)) = inst.op.access() {
                let seen = &mut types[place.root.index()];
                if !seen.contains(&self.ty(value)) {
                    seen.push(self.ty(value));
                }
            }
        });
        types
    }

    /// Visits every instruction in the order of the text, each before those nested in it.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a Inst)) {
        for inst in &self.body {
            inst.walk(&mut visit);
        }
    }

    /// Whether any operation, however deeply nested, satisfies `test`.
    pub fn contains(&self, mut test: impl FnMut(&Op) -> bool) -> bool {
        any_contains(&self.body, &mut test)
    }

    /// Whether it has any [`Op::Matrix`].
    pub fn has_matrices(&self) -> bool {
        self.contains(|op| matches!(op, Op::Matrix(_)))
    }

    /// Whether it has any [`MatrixOp::Cooperative`].
    pub fn has_cooperative_matrices(&self) -> bool {
        self.contains(|op| matches!(op, Op::Matrix(matrix) if matches!(matrix.op, MatrixOp::Cooperative(_))))
    }

    /// Whether it uses an atomic among its arguments, through which groups could wait for each other.
    pub(crate) fn has_atomic_arguments(&self) -> bool {
        let is_argument = |root: Root| {
            matches!(self[root], RootInfo { space: Space::Global(Global { source: Source::Argument, .. }), .. })
        };
        self.contains(|op| op.is_atomic() && op.access().is_some_and(|(place, _)| is_argument(place.root)))
    }

    /// The expression that defines each value, indexed by [`Value`].
    pub fn definitions(&self) -> Vec<Option<Expr>> {
        let mut definitions = vec![None; self.values.len()];
        self.walk(|inst| {
            if let Op::Let(value, expr) = inst.op {
                definitions[value.index()] = Some(expr);
            }
        });
        definitions
    }

    /// A 128-bit hash of the whole kernel, which is stable for one build of falx.
    pub fn fingerprint(&self) -> u128 {
        let half = |salt: u8| {
            let mut hasher = DefaultHasher::new();
            (salt, self).hash(&mut hasher);
            u128::from(hasher.finish())
        };
        half(0) << 64 | half(1)
    }
}

macro_rules! tables {
    ($($handle:ty => $table:ident: $entry:ty;)*) => {$(
        impl Index<$handle> for Kernel {
            type Output = $entry;
            fn index(&self, handle: $handle) -> &$entry {
                &self.$table[handle.index()]
            }
        }

        impl IndexMut<$handle> for Kernel {
            fn index_mut(&mut self, handle: $handle) -> &mut $entry {
                &mut self.$table[handle.index()]
            }
        }
    )*};
}
tables! {
    Root => roots: RootInfo;
    Var => vars: VarInfo;
    Span => locations: Location;
}
