//! The one table of what each operation does besides computing its results.
//!
//! Passes ask this table, and keep no lists of operations of their own. It has no catch-all arm, so a new operation
//! does not build until it has said what it reads and writes, whether it is convergent, and what it needs of a device.

#![deny(clippy::wildcard_enum_match_arm)]

use crate::{BinaryOp, Builtin, Expr, Feature, Inst, Kernel, Op, Place, Scalar, Space, UnaryOp, Value, Var};

/// What an operation does besides computing its results from its operands. Nested instructions have their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// What it reads.
    pub reads: Option<Storage>,
    /// What it may change.
    pub writes: Option<Storage>,
    /// Whether its access is atomic.
    pub atomic: bool,
    /// Whether it may order this item's other accesses with those of other items.
    pub orders_memory: bool,
    /// The items that must reach it together, if it is convergent.
    pub convergent: Option<Level>,
    /// Where control goes from it.
    pub flow: Flow,
    /// Whether it is slow, or undefined for some operands, so that it must not run where it was not asked for.
    pub costly: bool,
    /// What a device needs for it, whatever its types. [`Kernel::features_of`] adds what they need.
    pub feature: Option<Feature>,
}

/// What an operation reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A variable.
    Var(Var),
    /// Memory that starts at this place.
    Memory(Place),
    /// Memory that the operation does not name, or the world outside the kernel.
    Unknown,
}

/// A set of items that run together. The wider is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    /// The lanes of a subgroup.
    Subgroup,
    /// The items of a group.
    Group,
}

impl Level {
    /// The widest set of items that anything in `block` needs together.
    pub(crate) fn needed_by(block: &[Inst]) -> Option<Self> {
        let mut widest = None;
        block.iter().for_each(|inst| inst.walk(&mut |inst| widest = widest.max(inst.op.effects().convergent)));
        widest
    }
}

/// Where control goes from an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// To the next instruction, unless the item faults.
    MayFault,
    /// Into the blocks that are nested in it.
    Nested,
    /// Never to the next instruction.
    Jump,
}

impl Effects {
    /// Those of arithmetic.
    const NONE: Self = Self {
        reads: None,
        writes: None,
        atomic: false,
        orders_memory: false,
        convergent: None,
        flow: Flow::Next,
        costly: false,
        feature: None,
    };

    /// The memory that it reads or writes, if it names any.
    pub fn place(self) -> Option<Place> {
        match self.writes.or(self.reads)? {
            Storage::Memory(place) => Some(place),
            Storage::Var(_) | Storage::Unknown => None,
        }
    }

    /// Whether it involves other items, so that more than its own reads and writes decides where it may run.
    pub fn synchronizes(self) -> bool {
        self.atomic || self.orders_memory || self.convergent.is_some()
    }

    /// Whether it must run even if nothing uses its results.
    pub fn is_observable(self) -> bool {
        self.writes.is_some() || self.synchronizes() || self.flow != Flow::Next
    }

    /// Whether it is a plain read, write or computation, after which control goes on to the next instruction.
    pub fn is_plain(self) -> bool {
        self.flow == Flow::Next && !self.synchronizes() && ![self.reads, self.writes].contains(&Some(Storage::Unknown))
    }
}

impl Expr {
    /// What it does besides giving a value.
    pub fn effects(&self) -> Effects {
        let none = Effects::NONE;
        let memory = |place| Some(Storage::Memory(place));
        match *self {
            Self::Const(_)
            | Self::Param(_)
            | Self::Fma(..)
            | Self::Compare(..)
            | Self::Select(..)
            | Self::Cast(_)
            | Self::Bitcast(_)
            | Self::Opaque(_) => none,
            Self::Builtin(builtin) => Effects { feature: builtin_feature(builtin), ..none },
            Self::Unary(op, _) => Effects { costly: op == UnaryOp::Sqrt, ..none },
            Self::Binary(op, ..) => Effects { costly: is_costly(op), ..none },
            Self::Math(..) => Effects { costly: true, ..none },
            Self::Get(var) => Effects { reads: Some(Storage::Var(var)), ..none },
            Self::Load(place) => Effects { reads: memory(place), ..none },
            Self::AtomicLoad(place) => Effects { reads: memory(place), atomic: true, ..none },
            Self::Atomic(_, place, _) | Self::CompareExchange(place, ..) => {
                Effects { reads: memory(place), writes: memory(place), atomic: true, ..none }
            }
            Self::Shuffle(..) | Self::Ballot(_) => {
                Effects { convergent: Some(Level::Subgroup), feature: Some(Feature::Subgroups), ..none }
            }
            Self::Alloc(_) => Effects { reads: Some(Storage::Unknown), writes: Some(Storage::Unknown), ..none },
        }
    }

    /// Whether the result depends on the operands alone, and nothing else happens.
    pub fn is_pure(&self) -> bool {
        let effects = self.effects();
        effects.reads.is_none() && !effects.is_observable()
    }

    /// Whether it is pure, quick, and defined for any operands, so that it can run where it was not asked for.
    pub fn is_cheap(&self) -> bool {
        let effects = self.effects();
        effects.reads.is_none() && !effects.is_observable() && !effects.costly
    }

    /// Whether it must run even if nothing uses its result.
    pub(crate) fn has_effect(&self) -> bool {
        self.effects().is_observable()
    }
}

impl Op {
    /// What it does besides defining its results.
    pub fn effects(&self) -> Effects {
        let none = Effects::NONE;
        let memory = |place| Some(Storage::Memory(place));
        match *self {
            Self::Let(_, expr) => expr.effects(),
            Self::Set(var, _) => Effects { writes: Some(Storage::Var(var)), ..none },
            Self::LoadWide(_, place) => Effects { reads: memory(place), ..none },
            Self::Store(place, _) | Self::StoreWide(place, _) => Effects { writes: memory(place), ..none },
            Self::AtomicStore(place, _) => Effects { writes: memory(place), atomic: true, ..none },
            Self::Barrier => Effects { orders_memory: true, convergent: Some(Level::Group), ..none },
            Self::Fence(_) => Effects { orders_memory: true, feature: Some(Feature::Fences), ..none },
            Self::Call { .. } => Effects {
                reads: Some(Storage::Unknown),
                writes: Some(Storage::Unknown),
                orders_memory: true,
                feature: Some(Feature::ExternalFunctions),
                ..none
            },
            Self::Tile(_) | Self::Matrix(_) => Effects {
                reads: Some(Storage::Unknown),
                writes: Some(Storage::Unknown),
                convergent: Some(Level::Group),
                ..none
            },
            Self::Print(_) => Effects { writes: Some(Storage::Unknown), ..none },
            Self::Check(..) => Effects { flow: Flow::MayFault, ..none },
            Self::Cold => none,
            Self::If(..) | Self::Block(..) | Self::Loop(..) => Effects { flow: Flow::Nested, ..none },
            Self::Break(_) | Self::Continue(_) | Self::Return => Effects { flow: Flow::Jump, ..none },
        }
    }

    /// The place that it accesses, and a value that has the type of the access.
    pub fn access(&self) -> Option<(Place, Value)> {
        let place = self.effects().place()?;
        // An access with no result is a store, whose last operand is what it stores.
        let mut stored = None;
        self.operands(|operand| stored = Some(operand));
        Some((place, self.results().first().copied().or(stored)?))
    }

    /// Has it access another index of the same root. An operation that accesses no memory stays as it is.
    pub fn move_access(&mut self, index: Value) {
        // The index of an access is its first operand.
        let mut index = self.effects().place().map(|_| index);
        self.operands_mut(|operand| *operand = index.take().unwrap_or(*operand));
    }

    /// Whether it may change the place that it accesses.
    pub fn writes(&self) -> bool {
        matches!(self.effects().writes, Some(Storage::Memory(_)))
    }

    /// Whether it is an atomic access.
    pub fn is_atomic(&self) -> bool {
        self.effects().atomic
    }

    /// Whether the lanes of a subgroup must reach it together, but not the whole group.
    pub fn is_subgroup(&self) -> bool {
        self.effects().convergent == Some(Level::Subgroup)
    }

    /// Whether several items must reach it together.
    pub fn is_collective(&self) -> bool {
        self.effects().convergent.is_some()
    }

    /// Whether the item may fault at it.
    pub(crate) fn may_fault(&self) -> bool {
        self.effects().flow == Flow::MayFault
    }

    /// Whether it is a break, a continue or a return.
    pub fn is_jump(&self) -> bool {
        self.effects().flow == Flow::Jump
    }
}

impl Kernel {
    /// What a device needs in order to run one operation of this kernel: for its types, and for what it does.
    pub fn features_of(&self, op: &Op) -> impl Iterator<Item = Feature> + use<> {
        let makes_f64 = op.results().iter().any(|&value| self.ty(value) == Scalar::F64);
        let atomic = op.access().filter(|_| op.is_atomic());
        let for_atomic = atomic.and_then(|(place, value)| atomic_feature(self.ty(value), &self[place.root].space));
        [makes_f64.then_some(Feature::F64), op.effects().feature, for_atomic].into_iter().flatten()
    }
}

fn atomic_feature(ty: Scalar, space: &Space) -> Option<Feature> {
    match ty {
        Scalar::F32 => Some(Feature::AtomicF32),
        Scalar::F64 => Some(Feature::AtomicF64),
        Scalar::I64 | Scalar::U64 if matches!(space, Space::Local(_)) => Some(Feature::LocalAtomic64),
        Scalar::I64 | Scalar::U64 => Some(Feature::Atomic64),
        Scalar::Bool | Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::U8 | Scalar::U16 | Scalar::U32 => None,
    }
}

fn builtin_feature(builtin: Builtin) -> Option<Feature> {
    use Builtin::*;
    match builtin {
        SubgroupSize | SubgroupLane | SubgroupId => Some(Feature::Subgroups),
        Id(_) | Range(_) | IdInGroup(_) | GroupSize(_) | Group(_) | GroupCount(_) | OrderedLanes | LocalId(_)
        | GroupId(_) => None,
    }
}

fn is_costly(op: BinaryOp) -> bool {
    use BinaryOp::*;
    match op {
        Div | Rem | Pow | Atan2 | Hypot => true,
        Add | Sub | Mul | MulHigh | And | Or | Xor | Shl | Shr | Min | Max | Packed(_) => false,
    }
}
