//! Has a copy engine move whole tiles between a view and local memory, in the boxes of an [`ArrayMap`].
//!
//! One subgroup starts a tile's loads, and all wait on the *signal* that counts their bytes. A variable has a bit for each
//! signal, which flips whenever loads are started on it, so a wait is always for the latest.
//!
//! **It is right** because loads are started on a signal again only after a barrier that follows the wait for it, and the
//! kernel waits for every signal before it ends. The engine itself keeps to the edges of the view.

use super::Lowering;
use super::layout::{LANE_BITS, crossings};
use super::memory::Source;
use super::staging::{Footprint, RING, Staged};
use crate::{
    ArrayMap, BinaryOp, CompareOp, Expr, Matrices, MatrixOp, Op, Panels, Place, Scalar, Size, Space, Value, Var, Window,
};

/// The bits of the variable that tracks them.
pub(super) const MOST_SIGNALS: u32 = u32::BITS;

/// The signal of loads that are awaited at once. The others are for the stages of a ring.
pub(super) const PROMPT_SIGNAL: u32 = 0;

const SIGNALS: &str = "signals";
const SIGNAL_BYTES: u32 = 16;

/// Maps travel beside the parameters, and with these limits there is room for both.
const MOST_MAPS: usize = 12;
const MOST_PARAMETER_BYTES: usize = 2048;

/// The signals that a kernel uses.
#[derive(Clone, Copy)]
pub(super) struct Signals {
    count: u32,
    /// Bit `n` is the parity of how often loads have been started on signal `n`.
    phases: Var,
}

impl Lowering<'_> {
    /// The map by which the engine can fill a staged factor, if there is one.
    pub(super) fn map_for_load(&mut self, source: Source, footprint: Footprint) -> Option<u32> {
        let panels = footprint.panels_along(source.along).filter(|_| self.pads_with_zero(source))?;
        self.array_map(source.window, self.b.ty(source.padding), source.along, panels)
    }

    /// Declares the map of a window's view, or finds an equal one.
    fn array_map(&mut self, window: Window, element: Scalar, along: usize, panels: Panels) -> Option<u32> {
        let kernel = self.b.kernel();
        let root = window.corner.root;
        let binding = kernel.bindings().position(|(bound, _)| bound == root)?;
        let is_regular = self.options.regular_views.unbounded_shr(binding as u32) & 1 == 1;
        let parameter_bytes = 8 * kernel.bindings().count() + kernel.param_bytes() as usize;
        if self.plan.offered != Some(Matrices::Teams)
            || self.layout.items() < 1 << LANE_BITS
            || !is_regular
            || self.size(window.strides[along]) != Some(Size::Known(1))
            || parameter_bytes > MOST_PARAMETER_BYTES
        {
            return None;
        }
        let mut heights = (8..=ArrayMap::MOST_LINES).rev().filter(|lines| lines.is_multiple_of(8));
        let map = ArrayMap {
            root,
            element,
            line_len: self.size(self.axis_of(window, along).0)?,
            lines: self.size(self.axis_of(window, 1 - along).0)?,
            pitch: self.size(window.strides[1 - along])?,
            panel: Panels { lines: heights.find(|&lines| panels.lines.is_multiple_of(lines))?, ..panels },
        };
        let maps = &mut self.b.kernel_mut().array_maps;
        if !maps.contains(&map) && maps.len() < MOST_MAPS {
            maps.push(map);
        }
        maps.iter().position(|known| *known == map).map(|position| position as u32)
    }

    /// The length of an axis of a window's view, and the corner's position along it unless that is known to be zero.
    fn axis_of(&self, window: Window, axis: usize) -> (Value, Option<Value>) {
        match self.b.definition(window.room[axis]) {
            Some(Expr::Binary(BinaryOp::Sub, len, position)) => (len, Some(position)),
            _ => (window.room[axis], None),
        }
    }

    fn position_in(&mut self, window: Window, axis: usize) -> Value {
        self.axis_of(window, axis).1.unwrap_or_else(|| self.zero(Scalar::U64))
    }

    /// A value as the host can find it, if it can.
    fn size(&self, value: Value) -> Option<Size> {
        match self.b.definition(value)? {
            Expr::Const(known) => Some(Size::Known(known.bits())),
            Expr::Param(position) => Some(Size::Param(self.b.kernel().params[position as usize])),
            _ => None,
        }
    }

    /// Whether a window's corner is at the start of a piece, as a box's must be.
    fn starts_a_piece(&mut self, window: Window, staged: Staged) -> Value {
        let position = self.position_in(window, staged.along);
        let position = self.b.cast(Scalar::U32, position);
        let rest = self.b.binary_imm(BinaryOp::And, position, ArrayMap::PIECE / staged.element.size() - 1);
        self.b.compare_imm(CompareOp::Eq, rest, 0)
    }

    /// The place and the coordinates of each box of a tile, panel by panel.
    fn boxes(&mut self, map: u32, window: Window, staged: Staged) -> Vec<Vec<(Place, [Value; 3])>> {
        let map = self.b.kernel().array_maps[map as usize];
        let [column, line] = [staged.along, 1 - staged.along].map(|axis| self.position_in(window, axis));
        let line_start = self.b.mul(line, window.strides[1 - staged.along]);
        let in_matrix = self.b.add(line_start, column);
        let matrix = self.b.sub(window.corner.index, in_matrix);
        let matrix = self.b.binary_imm(BinaryOp::Shr, matrix, (ArrayMap::PIECE / map.element.size()).ilog2());
        let [column, line, matrix] = [column, line, matrix].map(|index| self.b.cast(Scalar::U32, index));

        let panels = staged.panels();
        let panel = |across: u32| {
            let one = |down: u32| {
                let place = self.place(staged.root, staged.start, panels.offset(down, across * map.element.size()));
                let column = self.b.binary_imm(BinaryOp::Add, column, across);
                (place, [column, self.b.binary_imm(BinaryOp::Add, line, down), matrix])
            };
            (0..panels.lines).step_by(map.panel.lines as usize).map(one).collect()
        };
        (0..staged.shape[staged.along]).step_by(map.box_len() as usize).map(panel).collect()
    }

    /// Makes sure that there are so many signals.
    pub(super) fn need_signals(&mut self, count: u32) {
        let signals = self.signals.get_or_insert_with(|| Signals { count, phases: self.b.var("phases", Scalar::U32) });
        signals.count = signals.count.max(count);
    }

    /// Where the signal of a `u32` number is.
    fn signal_place(&mut self, Signals { count, .. }: Signals, signal: Value) -> Place {
        let root = self.local(SIGNALS, (count * SIGNAL_BYTES).into());
        let offset = self.b.binary_imm(BinaryOp::Mul, signal, SIGNAL_BYTES);
        self.place(root, offset, 0)
    }

    fn in_first_subgroup(&mut self, then: impl FnOnce(&mut Self)) {
        let subgroup = self.subgroup();
        let is_first = self.b.compare_imm(CompareOp::Eq, subgroup, 0);
        self.when(is_first, then);
    }

    /// Starts to fill a staged factor, which is there once the signal has been awaited.
    pub(super) fn load_boxes(&mut self, map: u32, source: Source, staged: Staged, signal: Value) {
        let signals = self.signals.expect("a load by boxes has a signal");
        let start = |this: &mut Self| {
            this.in_first_subgroup(|this| {
                let signal = this.signal_place(signals, signal);
                let bytes = staged.shape[0] * staged.shape[1] * staged.element.size();
                this.matrix(MatrixOp::ExpectBytes(bytes), &[signal], &[], &[]);
                for (to, coordinates) in this.boxes(map, source.window, staged).concat() {
                    this.matrix(MatrixOp::LoadBox(map), &[to, signal], &coordinates, &[]);
                }
            });
            let one = this.b.constant(1_u32);
            let bit = this.b.shl(one, signal);
            let phases = this.b.get(signals.phases);
            let phases = this.b.xor(phases, bit);
            this.b.set(signals.phases, phases);
        };
        let starts_a_piece = self.starts_a_piece(source.window, staged);
        self.if_else(starts_a_piece, start, |this| {
            this.load_staged(source, staged);
            this.publish();
        });
    }

    /// Waits for the loads that were last started on a signal, if any were.
    pub(super) fn await_signal(&mut self, signal: Value) {
        let signals = self.signals.expect("a load by boxes has a signal");
        let phases = self.b.get(signals.phases);
        let shifted = self.b.shr(phases, signal);
        let flipped = self.b.not(shifted);
        let parity = self.b.binary_imm(BinaryOp::And, flipped, 1);
        let place = self.signal_place(signals, signal);
        self.matrix(MatrixOp::AwaitSignal, &[place], &[parity], &[]);
    }

    /// Sets the signals up, at the kernel's start.
    pub(super) fn open_signals(&mut self) {
        let Some(signals) = self.signals else { return };
        let has_one = self.b.compare_imm(CompareOp::Lt, self.item, signals.count);
        self.when(has_one, |this| {
            let place = this.signal_place(signals, this.item);
            this.matrix(MatrixOp::ResetSignal, &[place], &[], &[]);
        });
        self.publish();
    }

    /// Waits for all loads, at the kernel's end. A fault may have left some in flight.
    pub(super) fn close_signals(&mut self) {
        let Some(signals) = self.signals else { return };
        let own = self.b.binary_imm(BinaryOp::Min, self.item, signals.count - 1);
        self.await_signal(own);
    }

    /// Stores a tile through the ring, if the engine can, and otherwise as the items hold it.
    pub(super) fn store(&mut self, window: Window, shape: [u32; 2], tile: Value) {
        let Some((map, staged)) = self.plan_store(window, shape, tile) else {
            return self.store_slots(window, shape, tile);
        };
        let starts_a_piece = self.starts_a_piece(window, staged);
        self.if_else(
            starts_a_piece,
            |this| this.store_boxes(map, window, staged, tile),
            |this| this.store_slots(window, shape, tile),
        );
    }

    /// It pays for teams' sums, of which an item holds only pairs. The engine's stores are in no order with other
    /// accesses, so there must be none.
    fn plan_store(&mut self, window: Window, shape: [u32; 2], tile: Value) -> Option<(u32, Staged)> {
        let element = self.survey.values[&tile].element;
        let footprint = Footprint::by_rows(shape, element);
        let ring = *self.local.get(RING)?;
        let fits = matches!(self.b.kernel()[ring].space, Space::Local(bytes) if bytes >= footprint.bytes());
        let has_every_slot = [0, 1].map(|axis| self.layout.axes[axis].cover(shape[axis])) == shape;
        if self.plan.units != Some(Matrices::Teams)
            || !self.survey.stored_once.contains(&window.corner.root)
            || !matches!(element.size(), 2 | 4)
            || !fits
            || !has_every_slot
        {
            return None;
        }
        let staged = footprint.at(ring, self.zero(Scalar::U32), 1);
        Some((self.array_map(window, element, 1, staged.panels())?, staged))
    }

    /// The engine reads each panel while the items write the next.
    fn store_boxes(&mut self, map: u32, window: Window, staged: Staged, tile: Value) {
        let [rows, columns] = [0, 1].map(|axis| self.lines(axis, staged.shape[axis]));
        let positions: Vec<_> = crossings(&rows, &columns).map(|lines| lines.map(|line| line.offset)).collect();
        let slots = self.slots(tile);
        let pairs = positions.into_iter().step_by(2).zip(slots.as_chunks::<2>().0);
        let panel_len = staged.panels().width / staged.element.size();
        let start = self.locate(staged, self.first);

        self.free_ring();
        for (panel, boxes) in (0..).zip(self.boxes(map, window, staged)) {
            for (position, &pair) in pairs.clone().filter(|([_, column], _)| column / panel_len == panel) {
                let words = if staged.element.size() == 2 { vec![self.pack(pair)] } else { pair.into() };
                let place = self.staged_place(staged, start, position, 4);
                self.b.push(if let [word] = words[..] { Op::Store(place, word) } else { Op::StoreWide(place, words) });
            }
            self.publish();
            self.in_first_subgroup(|this| {
                for (from, coordinates) in boxes {
                    this.matrix(MatrixOp::StoreBox(map), &[from], &coordinates, &[]);
                }
            });
        }
        self.in_first_subgroup(|this| _ = this.matrix(MatrixOp::AwaitStoredBoxes, &[], &[], &[]));
        self.b.push(Op::Barrier);
    }
}
