//! Which values are the same for every item of a group, or of a subgroup.

use super::{Dependence, Origin};
use crate::{Builtin, Expr, Kernel, Label, Level, Op, Storage, Value, Var};

/// Which values and variables are proven uniform: items that run in step all see the same. The rest are divergent.
///
/// A variable is uniform only if it is never assigned where some items may be elsewhere. An item that has returned no
/// longer counts, and what was made after the analysis is divergent.
///
/// ```
/// use falx_ir::analysis::Uniformity;
/// use falx_ir::{Builder, Builtin, Grid, Level};
///
/// let mut b = Builder::new("ids", Grid::NdRange(1));
/// let subgroup = b.builtin(Builtin::SubgroupId);
/// let kernel = b.finish();
/// assert!(Uniformity::of(&kernel, Level::Subgroup).value(subgroup));
/// assert!(!Uniformity::of(&kernel, Level::Group).value(subgroup));
/// ```
#[derive(Clone, Debug)]
pub struct Uniformity {
    divergent: Dependence,
    converges: bool,
}

impl Uniformity {
    /// Analyses a kernel in either form.
    pub fn of(kernel: &Kernel, level: Level) -> Self {
        Self::given(kernel, level, |_| false)
    }

    /// The same, where some more built-ins are known to be uniform.
    pub(crate) fn given(kernel: &Kernel, level: Level, is_uniform: impl Fn(Builtin) -> bool) -> Self {
        let divergent = Dependence::of(kernel, |op| match *op {
            Op::Let(_, Expr::Builtin(builtin)) if is_uniform(builtin) => Origin::Independent,
            Op::Let(_, Expr::Builtin(builtin)) if uniform_within(builtin) < Some(level) => Origin::Source,
            Op::Let(_, Expr::Ballot(_)) if level == Level::Subgroup => Origin::Independent,
            _ if reads_mutable_state(kernel, op) => Origin::Source,
            _ => Origin::Operands,
        });
        let converges = !divergent.controls(kernel, |op| op.effects().convergent == Some(level));
        Self { divergent, converges }
    }

    /// Whether a value is uniform.
    pub fn value(&self, value: Value) -> bool {
        !self.divergent.value(value)
    }

    /// Whether a variable is uniform.
    pub fn var(&self, var: Var) -> bool {
        !self.divergent.var(var)
    }

    /// Whether items that enter a loop together take every turn together, and leave it together.
    pub fn turns(&self, label: Label) -> bool {
        !self.divergent.turns(label)
    }

    /// Whether the items are together at every operation that is convergent at this level.
    pub fn converges(&self) -> bool {
        self.converges
    }
}

/// Whether an operation's results come from other items, or from memory that may change while the kernel runs.
pub(crate) fn reads_mutable_state(kernel: &Kernel, op: &Op) -> bool {
    let effects = op.effects();
    effects.synchronizes()
        || match effects.reads {
            Some(Storage::Memory(place)) => !kernel[place.root].space.is_read_only(),
            Some(Storage::Unknown) => true,
            Some(Storage::Var(_)) | None => false,
        }
}

/// The widest set of items for which a built-in has one value.
fn uniform_within(builtin: Builtin) -> Option<Level> {
    use Builtin::*;
    match builtin {
        Id(_) | IdInGroup(_) | LocalId(_) | SubgroupLane => None,
        SubgroupId => Some(Level::Subgroup),
        Range(_) | GroupSize(_) | Group(_) | GroupCount(_) | GroupId(_) | SubgroupSize | OrderedLanes => {
            Some(Level::Group)
        }
    }
}
