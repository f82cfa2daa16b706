//! Bounds on integers.

use crate::{BinaryOp, Builtin, CompareOp, Const, Expr, Grid, Kernel, Scalar, Shape, Value};

/// An integer lies between these, inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    /// The least that it can be.
    pub low: i128,
    /// The greatest.
    pub high: i128,
}

impl Interval {
    /// Every value of an integer type.
    pub fn all(ty: Scalar) -> Self {
        Self { low: Const::min(ty).as_int(), high: Const::max(ty).as_int() }
    }

    /// One number.
    pub fn only(number: i128) -> Self {
        Self { low: number, high: number }
    }

    /// From zero to just below `end`.
    pub fn below(end: impl Into<i128>) -> Self {
        Self { low: 0, high: end.into() - 1 }
    }

    /// Bounds on an expression of integer type `ty`, from those on its integer operands and from what `shape` says
    /// of ids and parameters. What comes from memory or from a variable may be anything.
    pub fn of(kernel: &Kernel, shape: &Shape, ty: Scalar, expr: Expr, known: impl Fn(Value) -> Option<Self>) -> Self {
        let exact = match expr {
            Expr::Const(constant) => Some(Self::only(constant.as_int())),
            Expr::Builtin(builtin) => Self::of_builtin(builtin, kernel.grid, shape),
            Expr::Param(position) => {
                let word = shape.small_words.unbounded_shr(kernel.params[position as usize].offset / 8);
                (ty.size() == 8 && word & 1 == 1).then_some(Self::below(1u32 << 31))
            }
            Expr::Cast(a) => known(a),
            Expr::Select(_, a, b) => known(a).zip(known(b)).map(|(a, b)| a.union(b)),
            Expr::Binary(op, a, b) => known(a).zip(known(b)).and_then(|(a, b)| a.binary(op, b, ty)),
            _ => None,
        };
        exact.map_or(Self::all(ty), |exact| exact.wrapped(ty))
    }

    /// An exact result that does not fit its type has wrapped, and may be anything.
    pub fn wrapped(self, ty: Scalar) -> Self {
        if self.fits(ty) { self } else { Self::all(ty) }
    }

    /// Bounds that cover both.
    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// Both bounds, where the two integers are known to compare so. If they cannot, nothing is learnt.
    pub fn given(self, op: CompareOp, other: Self) -> [Self; 2] {
        let without = |bounds: Self, gone: Self| {
            let at = |end| i128::from(gone == Self::only(end));
            Self { low: bounds.low + at(bounds.low), high: bounds.high - at(bounds.high) }
        };
        let gap = i128::from(op == CompareOp::Lt);
        let both = match op {
            CompareOp::Eq => [Self { low: self.low.max(other.low), high: self.high.min(other.high) }; 2],
            CompareOp::Ne => [without(self, other), without(other, self)],
            CompareOp::Lt | CompareOp::Le => [
                Self { high: self.high.min(other.high - gap), ..self },
                Self { low: other.low.max(self.low + gap), ..other },
            ],
        };
        if both.iter().all(|bounds| bounds.low <= bounds.high) { both } else { [self, other] }
    }

    /// Whether every number between the bounds is a value of an integer type.
    pub fn fits(self, ty: Scalar) -> bool {
        let all = Self::all(ty);
        all.low <= self.low && self.high <= all.high
    }

    fn of_builtin(builtin: Builtin, grid: Grid, shape: &Shape) -> Option<Self> {
        match (builtin, grid) {
            (Builtin::IdInGroup(dim), Grid::NdRange(dims)) => {
                Some(Self::below(shape.group[usize::from(dims - 1 - dim)]))
            }
            (Builtin::LocalId(axis), _) => Some(Self::below(shape.group[usize::from(axis)])),
            (
                Builtin::Id(dim) | Builtin::Range(dim) | Builtin::Group(dim) | Builtin::GroupCount(dim),
                Grid::Range(dims) | Grid::NdRange(dims) | Grid::Tiles(dims),
            ) => {
                // An empty range runs nothing.
                let most = shape.range.most(dims - 1 - dim)?.max(1);
                let group = shape.group[usize::from(dims - 1 - dim)];
                Some(match builtin {
                    Builtin::Id(_) => Self::below(most),
                    Builtin::Group(_) => Self::below(most.div_ceil(group)),
                    _ => Self { low: 0, high: most.into() },
                })
            }
            (Builtin::SubgroupLane, _) => Some(Self::below(shape.subgroups.map_or(64, |subgroups| subgroups.size))),
            (Builtin::SubgroupSize, _) => Some(Self { low: 1, high: 64 }),
            (Builtin::SubgroupId, _) => {
                let items = shape.group.iter().map(|&size| u128::from(size)).product::<u128>();
                Some(Self::below(items.div_ceil(shape.ordered_lanes().into()) as i128))
            }
            _ => None,
        }
    }

    /// Bounds on the result of an operation in type `ty`, before it wraps.
    pub fn binary(self, op: BinaryOp, other: Self, ty: Scalar) -> Option<Self> {
        let natural = self.low >= 0 && other.low >= 0;
        let shift = (natural && other.high < ty.bits().into()).then_some((other.low as u32, other.high as u32));
        let (low, high) = match op {
            BinaryOp::Add => (self.low + other.low, self.high + other.high),
            BinaryOp::Sub => (self.low - other.high, self.high - other.low),
            BinaryOp::Min => (self.low.min(other.low), self.high.min(other.high)),
            BinaryOp::Max => (self.low.max(other.low), self.high.max(other.high)),
            BinaryOp::Mul if natural => (self.low.checked_mul(other.low)?, self.high.checked_mul(other.high)?),
            BinaryOp::MulHigh if natural => {
                let high_half =
                    |a: i128, b: i128| (a as u128).checked_mul(b as u128).map(|all| (all >> ty.bits()) as i128);
                (high_half(self.low, other.low)?, high_half(self.high, other.high)?)
            }
            BinaryOp::Mul => {
                let by = |factor: i128| {
                    let ends = [self.low.checked_mul(factor)?, self.high.checked_mul(factor)?];
                    Some(Self::only(ends[0]).union(Self::only(ends[1])))
                };
                return Some(by(other.low)?.union(by(other.high)?));
            }
            BinaryOp::Div if natural => (self.low / other.high.max(1), self.high / other.low.max(1)),
            BinaryOp::Rem if natural => (0, self.high.min(other.high.max(1) - 1)),
            BinaryOp::Rem if other.low >= 0 => {
                let most = other.high.max(1) - 1;
                (self.low.clamp(-most, 0), self.high.clamp(0, most))
            }
            BinaryOp::And => (0, [self, other].iter().filter(|side| side.low >= 0).map(|side| side.high).min()?),
            BinaryOp::Or | BinaryOp::Xor if natural => {
                (0, (self.high.max(other.high) as u128 + 1).next_power_of_two() as i128 - 1)
            }
            BinaryOp::Shl => shift.map(|(least, most)| (self.low << least, self.high << most))?,
            BinaryOp::Shr => shift.map(|(least, most)| (self.low >> most, self.high >> least))?,
            _ => return None,
        };
        Some(Self { low, high })
    }

    /// The result of a comparison, if the bounds decide it.
    pub fn compare(self, op: CompareOp, other: Self) -> Option<bool> {
        let (always, never) = match op {
            CompareOp::Lt => (self.high < other.low, self.low >= other.high),
            CompareOp::Le => (self.high <= other.low, self.low > other.high),
            CompareOp::Eq => (self.low == self.high && self == other, self.high < other.low || other.high < self.low),
            CompareOp::Ne => return self.compare(CompareOp::Eq, other).map(|equal| !equal),
        };
        (always || never).then_some(always)
    }
}
