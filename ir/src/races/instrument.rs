//! Adds the code that keeps shadow memory to a kernel in source form.
//!
//! A race is a fault at once. A read of unwritten local memory gives zero, and is a fault only after the next barrier. If
//! a barrier is missing, the store that should have come first is made by then, and reports the race with both lines.

use std::sync::Arc;

use super::cell::{Cell, Cells, Form, PIECE_BITS, Pair, word};
use super::phases::Loads;
use super::stamp::{Identity, LAST_INTERVAL, Stamper};
use super::values::{self, Change};
use super::{Finding, Kind, Shadow, Site, Watched};
use crate::analysis::{Dependence, Origin};
use crate::{
    AtomicOp, BinaryOp, Builder, Builtin, CompareOp, Const, Expr, Grid, Kernel, Message, Op, Place, Root, Scalar,
    Source, Space, Span, Value, Var,
};

impl Shadow {
    /// Has the kernel that this was made for fault on what it finds. It gains a binding, [`Source::Shadow`], and the
    /// parameters of a [`ShadowLayout`](super::ShadowLayout).
    pub fn instrument(self: &Arc<Self>, kernel: &mut Kernel) {
        let reads_local = |op: &Op| {
            !op.results().is_empty()
                && op.effects().place().is_some_and(|at| matches!(kernel[at.root].space, Space::Local(_)))
        };
        let from_local = (!self.of_tiles && kernel.contains(reads_local))
            .then(|| Dependence::of(kernel, |op| if reads_local(op) { Origin::Source } else { Origin::Operands }));
        let has_barriers = kernel.contains(|op| *op == Op::Barrier);
        let loads = Loads::of(kernel);
        kernel.rebuild(|b, body| {
            let pass = Instrumenter::begin(b, self, from_local, loads, has_barriers);
            if pass.from_local.is_none() {
                return b.rewrite(body, &mut |b, op| pass.op(b, op));
            }
            b.block(|b, end| {
                b.rewrite(body, &mut |b, op| pass.op(b, if op == Op::Return { Op::Break(end) } else { op }))
            });
            b.set_span(Span::NONE);
            b.push(Op::Barrier);
            pass.report_unwritten(b);
        });
    }
}

struct Instrumenter<'a> {
    shadow: &'a Arc<Shadow>,
    memory: Root,
    /// What depends on a read of local memory, if there is any.
    from_local: Option<Dependence>,
    loads: Loads,
    has_barriers: bool,
    local: Stamper,
    global: Stamper,
    /// For each watched root.
    cells: Vec<Cells>,
    interval: Var,
    /// The word that is set once an item of the group has acquired.
    acquired: Place,
    /// Whether the item has read an atomic, which makes an acquire of its fences.
    has_read_atomic: Var,
    /// The first of the words that hold each item's subgroup, plus one.
    subgroups: Value,
    /// Whether the item has passed a subgroup operation since its last barrier.
    has_traded: Var,
    /// The item's first read of unwritten memory: its root and site, or zero, and its index.
    unwritten: (Var, Var),
}

/// An access to one cell.
#[derive(Clone, Copy)]
struct Access<'a> {
    /// The position of the root among the watched.
    position: usize,
    watched: &'a Watched,
    site: u32,
    /// The position of the cell among those of its root.
    index: Value,
    cell: Cell,
}

impl<'a> Instrumenter<'a> {
    /// Declares the parameters, and appends what each item does first.
    fn begin(
        b: &mut Builder,
        shadow: &'a Arc<Shadow>,
        from_local: Option<Dependence>,
        loads: Loads,
        has_barriers: bool,
    ) -> Self {
        let memory = b.implicit_root("shadow", Source::Shadow);
        let [shift, acquired, subgroups] = [(); 3].map(|()| b.param(Scalar::U32));
        let item = identity(b, shadow);
        let cells = Cells::declare(b, shadow, memory, item);
        let pass = Self {
            shadow,
            memory,
            from_local,
            loads,
            has_barriers,
            local: Stamper::new(b, item, None),
            global: Stamper::new(b, item, Some(shift)),
            cells,
            interval: b.var("intervals", Scalar::U32),
            acquired: word(b, memory, acquired, item.group),
            has_read_atomic: b.var("has_read_atomic", Scalar::Bool),
            subgroups,
            has_traded: b.var("has_traded", Scalar::Bool),
            unwritten: (b.var("unwritten_site", Scalar::U32), b.var("unwritten_index", Scalar::U64)),
        };
        pass.next_interval(b);
        if shadow.has_subgroups {
            let first = b.binary_imm(BinaryOp::Shl, item.group, item.local_bits);
            let number = b.or(first, item.local);
            let place = word(b, memory, subgroups, number);
            let subgroup = own_subgroup(b);
            b.push(Op::AtomicStore(place, subgroup));
        }
        pass
    }

    fn op(&self, b: &mut Builder, op: Op) {
        if op.is_atomic() && !op.results().is_empty() && self.shadow.has_fences {
            set_flag(b, self.has_read_atomic, true);
        }
        if op.is_subgroup() {
            set_flag(b, self.has_traded, true);
        }
        match (self.accesses(b, &op), op) {
            (Some(accesses), op) => self.watch(b, &accesses, op),
            (None, Op::Barrier) => {
                b.push(Op::Barrier);
                self.next_interval(b);
                self.report_unwritten(b);
            }
            (None, Op::Fence(scope)) => {
                let acquires = b.get(self.has_read_atomic);
                let one = b.constant(1u32);
                b.when(acquires, |b| b.push(Op::AtomicStore(self.acquired, one)));
                b.fence(scope);
            }
            (None, Op::Check(holds, message)) => {
                // The zero that stood in for an unwritten value may be why it fails. A panic is a check of `false`.
                if self.from_local.as_ref().is_some_and(|local| local.value(holds) || b.as_const(holds).is_some()) {
                    let fails = b.not(holds);
                    b.when_cold(fails, |b| self.report_unwritten(b));
                }
                b.push(Op::Check(holds, message));
            }
            (None, op) => b.push(op),
        }
    }

    fn next_interval(&self, b: &mut Builder) {
        let before = b.get(self.interval);
        let next = b.binary_imm(BinaryOp::Add, before, 1);
        let next = b.binary_imm(BinaryOp::Min, next, LAST_INTERVAL);
        b.set(self.interval, next);
        if !self.shadow.is_serial {
            self.local.enter(b, next);
            self.global.enter(b, next);
        }
        set_flag(b, self.has_traded, false);
    }

    /// The current interval, in its place in the stamps of an access.
    fn floor(&self, b: &mut Builder, access: Access<'_>) -> Value {
        let stamper = self.stamper(access);
        // A thread that runs a whole group saves each variable at each barrier, which costs more than this.
        if self.shadow.is_serial {
            let interval = b.get(self.interval);
            stamper.enter(b, interval);
        }
        stamper.floor(b)
    }

    /// One for each cell that an operation accesses, from the lowest. `None` unless its root is watched.
    fn accesses(&self, b: &mut Builder, op: &Op) -> Option<Vec<Access<'a>>> {
        let (root, site) = Site::of(b.kernel(), op, b.kernel()[b.span()])?;
        let (position, watched) = self.shadow.watched.iter().enumerate().find(|(_, watched)| watched.root == root)?;
        let cells = site.bytes / watched.granule;
        let site = watched.sites.iter().position(|known| *known == site)? as u32 + 1;
        let first = b.binary_imm(BinaryOp::Mul, op.effects().place()?.index, cells);
        let access = |nth: u64| {
            let index = b.binary_imm(BinaryOp::Add, first, nth);
            Access { position, watched, site, index, cell: self.cells[position].at(b, watched, index) }
        };
        Some((0..cells).map(access).collect())
    }

    fn watch(&self, b: &mut Builder, accesses: &[Access<'_>], op: Op) {
        let loaded = if let Op::Let(value, Expr::Load(_)) = op { Some(value) } else { None };
        let mut is_written = b.constant(true);
        for (nth, &access) in (0u64..).zip(accesses) {
            let Access { watched, .. } = access;
            match op {
                Op::Store(_, value) if watched.can_race => {
                    let bits = b.bitcast(b.ty(value).unsigned(), value);
                    let bits = b.binary_imm(BinaryOp::Shr, bits, 8 * nth * watched.granule);
                    self.unless_acquired(b, |b| self.store(b, access, bits), |b| self.mark_written(b, access));
                }
                Op::Store(..) | Op::AtomicStore(..) | Op::Let(_, Expr::Atomic(AtomicOp::Swap, ..)) => {
                    self.mark_written(b, access);
                }
                _ => {
                    if watched.can_race && loaded.is_some_and(|value| !self.loads.unopposed.contains(&value)) {
                        self.unless_acquired(b, |b| self.load(b, access), |_| {});
                    }
                    let this_is = self.check_written(b, access);
                    is_written = b.and(is_written, this_is);
                }
            }
        }
        b.push(op);
        if let Some(value) = loaded {
            let zero = b.constant(Const::from_bits(b.ty(value), 0));
            let read = b.select(is_written, value, zero);
            b.alias(value, read);
        }
    }

    fn load(&self, b: &mut Builder, access: Access<'_>) {
        let floor = self.floor(b, access);
        self.stamp_and_check(b, access, Pair::Loads, floor);
    }

    /// `bits` is an unsigned integer, whose lowest bytes are those that the cell covers.
    fn store(&self, b: &mut Builder, access: Access<'_>, bits: Value) {
        let Access { cell, watched, .. } = access;
        let stamper = self.stamper(access);
        let floor = self.floor(b, access);
        // A change from the value of an earlier interval matters only to other groups.
        let has_history = self.has_barriers && !matches!(watched.kind, Kind::Local(_));
        let count_as_load = |b: &mut Builder, change: Change| {
            let changes = b.or(change.now, change.ever);
            b.when(changes, |b| {
                let no_interval = b.constant(0u32);
                let floor = if has_history { b.select(change.now, floor, no_interval) } else { floor };
                self.stamp_and_check(b, access, Pair::Loads, floor);
            });
        };
        let swap_pieces = |b: &mut Builder| {
            let interval = b.get(self.interval);
            values::swap_pieces(b, cell, watched.granule, interval, bits, has_history)
        };
        if cell.form == Form::Portable {
            self.stamp_and_check(b, access, Pair::Stores, floor);
            let (change, _) = swap_pieces(b);
            return count_as_load(b, change);
        }

        // The other forms are quickest for the first store, which is mostly the only one.
        let mine = stamper.stamp(b, floor, access.site);
        let pair = cell.pair(b, Pair::Stores);
        let (is_news, change, follows_another) = if cell.form == Form::Packed {
            let value = values::covered(b, bits, watched.granule);
            let [is_news, first] = stamper.record_packed(b, pair, floor, mine, value);
            self.mark_written(b, access);
            let change = values::compare_packed(b, stamper, floor, first, value, has_history);
            (is_news, change, b.compare_imm(CompareOp::Ne, first, 0))
        } else {
            stamper.record_extremes(b, pair, mine);
            let (change, difference) = swap_pieces(b);
            (b.constant(true), change, b.compare_imm(CompareOp::Lt, difference, 1u32 << PIECE_BITS))
        };
        let is_loaded = self.loads.opposed_roots.contains(&watched.root);
        if is_loaded {
            self.check_against(b, access, Pair::Loads, mine, is_news);
        }
        b.when_cold(follows_another, |b| {
            // Where only changes count as loads, each comes after the first store, and will see that.
            if !is_loaded {
                self.check_against(b, access, Pair::Loads, mine, is_news);
            }
            count_as_load(b, change);
        });
    }

    /// Stamps one pair, and checks against the other.
    fn stamp_and_check(&self, b: &mut Builder, access: Access<'_>, own: Pair, floor: Value) {
        let stamper = self.stamper(access);
        let mine = stamper.stamp(b, floor, access.site);
        let pair = access.cell.pair(b, own);
        let is_news = match access.cell.form {
            Form::Portable | Form::Packed => stamper.record(b, pair, floor, mine),
            Form::Local { .. } => {
                stamper.record_extremes(b, pair, mine);
                b.constant(true)
            }
        };
        self.check_against(b, access, if own == Pair::Loads { Pair::Stores } else { Pair::Loads }, mine, is_news);
    }

    /// Checks a stamp against the other pair than its own. An access that adds nothing to its pair can find nothing new,
    /// unless the conflicts of those before it were excused as being within a subgroup.
    fn check_against(&self, b: &mut Builder, access: Access<'_>, other: Pair, mine: Value, mut is_news: Value) {
        let stamper = self.stamper(access);
        if self.shadow.has_subgroups {
            let has_traded = b.get(self.has_traded);
            is_news = b.or(is_news, has_traded);
        }
        let compare = |b: &mut Builder, first: Value, second: Value| {
            let [with_first, with_second] = [first, second].map(|word| stamper.conflicts(b, word, mine));
            let conflicts = b.or(with_first, with_second);
            b.when_cold(conflicts, |b| {
                let theirs = b.select(with_first, first, second);
                self.report_race(b, access, mine, theirs);
            });
        };
        b.when(is_news, |b| {
            let [first, second] = access.cell.read(b, other);
            match access.cell.form {
                Form::Portable => compare(b, first, second),
                Form::Packed => {
                    // A pair's first word is filled first, and mostly neither is.
                    let has_any = b.compare_imm(CompareOp::Ne, first, 0);
                    b.when(has_any, |b| compare(b, first, second));
                }
                Form::Local { .. } => {
                    // The lowest item is named if it can be. It ran first, so its value is the one that has been changed.
                    let lowest = stamper.reverse(b, second);
                    compare(b, lowest, first);
                }
            }
        });
    }

    fn report_race(&self, b: &mut Builder, access: Access<'_>, mine: Value, theirs: Value) {
        let stamper = self.stamper(access);
        let is_foreign = stamper.is_foreign(b, theirs);
        let [mine, theirs] = [mine, theirs].map(|stamp| stamper.identify(b, stamp));
        let mut is_ordered = b.constant(false);
        if self.shadow.has_subgroups {
            let number = b.binary_imm(BinaryOp::Shr, theirs, self.shadow.site_bits());
            let place = word(b, self.memory, self.subgroups, number);
            let subgroup = b.emit(Scalar::U32, Expr::AtomicLoad(place));
            let own = own_subgroup(b);
            let is_same = b.eq(subgroup, own);
            let is_unknown = b.compare_imm(CompareOp::Eq, subgroup, 0);
            let may_be_same = b.or(is_same, is_unknown);
            let conditions = [b.get(self.has_traded), b.not(is_foreign)];
            is_ordered = conditions.into_iter().fold(may_be_same, |all, condition| b.and(all, condition));
        }
        let mut operands = vec![access.index, mine, theirs];
        let [_, count] = group_builtins(b.kernel().grid);
        operands.extend((1..self.shadow.group.len() as u8).map(|dimension| b.builtin(count(dimension))));
        let start = b.kernel().start.clone();
        operands.extend(start.into_iter().map(|position| b.emit(Scalar::U64, Expr::Param(position))));
        b.check(is_ordered, Message::finding(Finding::Race(self.shadow.clone(), access.position), operands));
    }

    /// Appends `watched` for as long as the group has not acquired, and `otherwise` for when it has.
    fn unless_acquired(
        &self,
        b: &mut Builder,
        watched: impl FnOnce(&mut Builder),
        otherwise: impl FnOnce(&mut Builder),
    ) {
        if !self.shadow.has_fences {
            return watched(b);
        }
        let acquired = b.emit(Scalar::U32, Expr::AtomicLoad(self.acquired));
        let has_not = b.compare_imm(CompareOp::Eq, acquired, 0);
        b.if_else(has_not, watched, otherwise);
    }

    /// Makes the cell's first word other than zero, without giving it a value.
    fn mark_written(&self, b: &mut Builder, access: Access<'_>) {
        if !matches!(access.watched.kind, Kind::Argument(_)) {
            let one = b.constant(1u32);
            let place = access.cell.word(b, 0);
            b.atomic(AtomicOp::Max, place, one);
        }
    }

    /// Notes a read of memory that nothing has written. Gives whether something has.
    fn check_written(&self, b: &mut Builder, access: Access<'_>) -> Value {
        if matches!(access.watched.kind, Kind::Argument(_)) {
            return b.constant(true);
        }
        let place = access.cell.word(b, 0);
        let first_word = b.emit(Scalar::U32, Expr::AtomicLoad(place));
        let is_written = b.compare_imm(CompareOp::Ne, first_word, 0);
        let site = b.constant((access.position as u32) << self.shadow.site_bits() | access.site);
        if access.watched.kind == Kind::Heap {
            b.check(is_written, Message::finding(Finding::Unwritten(self.shadow.clone()), vec![access.index, site]));
            return b.constant(true);
        }
        let (noted_site, noted_index) = self.unwritten;
        let noted = b.get(noted_site);
        let either = b.or(first_word, noted);
        let is_first = b.compare_imm(CompareOp::Eq, either, 0);
        b.when_cold(is_first, |b| {
            b.set(noted_site, site);
            b.set(noted_index, access.index);
        });
        is_written
    }

    fn report_unwritten(&self, b: &mut Builder) {
        if self.from_local.is_some() {
            let site = b.get(self.unwritten.0);
            let index = b.get(self.unwritten.1);
            let has_none = b.compare_imm(CompareOp::Eq, site, 0);
            b.check(has_none, Message::finding(Finding::Unwritten(self.shadow.clone()), vec![index, site]));
        }
    }

    fn stamper(&self, access: Access<'_>) -> &Stamper {
        if matches!(access.watched.kind, Kind::Local(_)) { &self.local } else { &self.global }
    }
}

/// The id and the count, in a dimension, of what stamps take for groups.
fn group_builtins(grid: Grid) -> [fn(u8) -> Builtin; 2] {
    match grid {
        Grid::NdRange(_) => [Builtin::Group, Builtin::GroupCount],
        Grid::Range(_) | Grid::Tiles(_) | Grid::Groups(_) => [Builtin::Id, Builtin::Range],
    }
}

fn identity(b: &mut Builder, shadow: &Shadow) -> Identity {
    let linear = |b: &mut Builder, builtins: [fn(u8) -> Builtin; 2]| {
        let zero = b.constant(0u32);
        (0..shadow.group.len() as u8).fold(zero, |outer, dimension| {
            let [id, size] = builtins.map(|builtin| {
                let long = b.builtin(builtin(dimension));
                b.cast(Scalar::U32, long)
            });
            let row = b.mul(outer, size);
            b.add(row, id)
        })
    };
    let builtins = group_builtins(b.kernel().grid);
    Identity {
        group: linear(b, builtins),
        local: if shadow.group_items() == 1 {
            b.constant(0u32)
        } else {
            linear(b, [Builtin::IdInGroup, Builtin::GroupSize])
        },
        local_bits: shadow.local_bits(),
        site_bits: shadow.site_bits(),
    }
}

fn own_subgroup(b: &mut Builder) -> Value {
    let id = b.builtin(Builtin::SubgroupId);
    b.binary_imm(BinaryOp::Add, id, 1)
}

fn set_flag(b: &mut Builder, flag: Var, value: bool) {
    let value = b.constant(value);
    b.set(flag, value);
}
