//! The code around the tiles, which means what it would if one item ran it.
//!
//! Every item runs the arithmetic and the branches. The first alone does what touches memory that may change, and hands
//! any result to the others. A barrier follows each such access, and each of a tile, so they happen in their order.

use super::plan::Method;
use super::{Held, Lowering};
use crate::inspect::any_contains;
use crate::tile::TileType;
use crate::{
    BinaryOp, Block, CompareOp, Const, Expr, Inst, Kernel, Op, Place, Scalar, Space, Storage, Tile, TileOp, Value, Var,
};

/// Whether an operation touches what other items or groups may, and what is not constant.
pub(super) fn is_shared(kernel: &Kernel, op: &Op) -> bool {
    let effects = op.effects();
    [effects.reads, effects.writes].into_iter().flatten().any(|storage| match storage {
        Storage::Var(_) => false,
        Storage::Memory(place) => {
            let space = &kernel[place.root].space;
            !space.is_read_only() && !matches!(space, Space::Private(_))
        }
        Storage::Unknown => true,
    })
}

impl Lowering<'_> {
    pub(super) fn block(&mut self, block: Block) {
        let mut insts = block.into_iter().peekable();
        while let Some(Inst { mut op, span }) = insts.next() {
            op.operands_mut(|value| *value = self.b.resolve(*value));
            self.b.set_span(span);
            self.statement(op, insts.peek().map(|next| &next.op));
        }
    }

    fn statement(&mut self, op: Op, next: Option<&Op>) {
        match op {
            Op::Tile(tile) => self.tile(&tile, next),
            Op::Check(holds, message) => self.faults.check(&mut self.b, holds, &message, self.end),
            Op::Return => self.b.push(Op::Break(self.end)),
            Op::Loop(label, body, unroll) if self.plan.cooperation.is_some() => {
                self.repeat_cooperatively(label, body, unroll);
            }
            Op::Loop(label, body, unroll) => self.repeat(label, body, unroll),
            mut op @ (Op::If(..) | Op::Block(..)) => {
                op.blocks_mut().for_each(|nested| *nested = self.nested(|this| this.block(std::mem::take(nested))));
                self.b.push(op);
            }
            op if self.survey.involves_tiles(&op) => self.move_tile(&op),
            op if is_shared(self.b.kernel(), &op) => self.once(op),
            op => self.b.push(op),
        }
    }

    /// Has the first item do an operation, and gives every item its result.
    fn once(&mut self, op: Op) {
        let result = op.results().first().copied();
        let is_first = self.b.compare_imm(CompareOp::Eq, self.item, 0);
        let start = self.b.constant(0_u32);
        self.when(is_first, |this| {
            this.b.push(op);
            result.into_iter().for_each(|result| this.write_scratch(0..1, start, result));
        });
        self.b.push(Op::Barrier);
        if let Some(result) = result {
            let shared = self.read_scratch(0..1, start, self.b.ty(result));
            self.b.alias(result, shared);
            self.b.push(Op::Barrier);
        }
    }

    fn tile(&mut self, tile: &Tile, next: Option<&Op>) {
        let results = match &tile.op {
            TileOp::Load(window, padding) => {
                vec![self.load(tile.results[0], self.source(*window, *padding, tile.shape))]
            }
            TileOp::Store(window, stored) => {
                self.store(*window, tile.shape, *stored);
                Vec::new()
            }
            TileOp::Map(tiles, formula) => self.map(tile.shape, tiles, formula),
            TileOp::Transpose(from) => vec![self.transpose(*from)],
            TileOp::Broadcast(from) => vec![self.broadcast(*from, tile.shape)],
            TileOp::Reduce(axis, tiles, formula) => self.reduce(*axis, tiles, formula),
            TileOp::Mma { sum, factors, formula, .. } => match self.survey.product(tile) {
                Some(product) if let Method::Cooperative(format) = self.plan.method(product) => {
                    let factors = factors.each_ref().map(|fields| fields[0]);
                    Vec::from_iter(self.multiply_cooperatively(product, format, [sum[0], tile.results[0]], factors))
                }
                Some(_) if let Some(sums) = self.multiply_overlapped(&tile.results, sum) => {
                    vec![Held::Slots(sums)]
                }
                Some(product) => {
                    let prefetch = tile.results.first().and_then(|result| self.prefetches.get(result).cloned());
                    let assigned = match next {
                        Some(&Op::Set(var, value)) if tile.results == [value] => Some(var),
                        _ => None,
                    };
                    self.multiply(product, sum, factors, formula, prefetch, assigned)
                }
                None => sum.iter().map(|field| self.tiles[field].clone()).collect(),
            },
        };
        tile.results.iter().zip(results).for_each(|(&handle, held)| self.define(handle, held));

        let Some(formula) = tile.op.formula() else { return };
        if any_contains(&formula.body, &mut Op::may_fault) {
            self.leave_if_any_faulted();
        } else if any_contains(&formula.body, &mut |op| is_shared(self.b.kernel(), op)) {
            self.b.push(Op::Barrier);
        }
    }

    fn define(&mut self, handle: Value, held: Held) {
        // A formula may capture the handle, though it can do nothing with it.
        self.b.push(Op::Let(handle, Expr::Const(0_u32.into())));
        self.tiles.insert(handle, held);
    }

    /// The item's slots of a tile that the items hold.
    pub(super) fn slots(&self, tile: Value) -> Vec<Value> {
        match &self.tiles[&tile] {
            Held::Slots(slots) => slots.clone(),
            Held::Unread(_) | Held::Staged(_) => unreachable!("only products use {tile}"),
        }
    }

    /// Does to each slot what an operation does to a handle.
    fn move_tile(&mut self, op: &Op) {
        match *op {
            Op::Set(var, tile) => {
                let vars = self.tile_vars(var);
                self.set_all(&vars, &self.slots(tile));
            }
            Op::Store(place, tile) => {
                for (place, value) in self.array_places(place).into_iter().zip(self.slots(tile)) {
                    let value = self.b.cast(self.b.ty(value).in_memory(), value);
                    self.b.store(place, value);
                }
            }
            Op::Let(tile, expr) => {
                let slots = self.read_tile(self.survey.values[&tile].element, expr);
                self.define(tile, Held::Slots(slots));
            }
            _ => unreachable!("{op:?} looks at a tile's handle"),
        }
    }

    fn read_tile(&mut self, element: Scalar, expr: Expr) -> Vec<Value> {
        match expr {
            Expr::Get(var) => {
                let vars = self.tile_vars(var);
                self.get_all(&vars)
            }
            Expr::Select(condition, then, otherwise) => {
                let pairs = self.slots(then).into_iter().zip(self.slots(otherwise));
                pairs.map(|(then, otherwise)| self.b.select(condition, then, otherwise)).collect()
            }
            Expr::Load(place) => {
                let places = self.array_places(place);
                let load = |place| {
                    let stored = self.b.load(element.in_memory(), place);
                    self.b.cast(element, stored)
                };
                places.into_iter().map(load).collect()
            }
            _ => unreachable!("{expr} gives no tile"),
        }
    }

    /// The variables that stand for one that holds a tile.
    pub(super) fn tile_vars(&mut self, var: Var) -> Vec<Var> {
        let TileType { shape, element } = self.survey.vars[&var];
        let name = self.b.kernel()[var].name.clone();
        let declare = || (0..self.layout.slots(shape)).map(|_| self.b.var(&name, element)).collect();
        self.vars.entry(var).or_insert_with(declare).clone()
    }

    /// The places that stand for one in an array of tiles.
    fn array_places(&mut self, Place { root, index }: Place) -> Vec<Place> {
        let TileType { shape, element } = self.survey.arrays[&root];
        let slots = self.layout.slots(shape);
        let root = *self.arrays.entry(root).or_insert_with(|| {
            let Space::Private(bytes) = self.b.kernel()[root].space else { unreachable!("tiles are private") };
            let tiles = bytes / u64::from(Scalar::U32.size());
            self.b.private("tiles", tiles.saturating_mul((slots * element.size()).into()))
        });
        let start = self.b.binary_imm(BinaryOp::Mul, index, slots);
        (0..slots).map(|slot| Place { root, index: self.b.binary_imm(BinaryOp::Add, start, slot) }).collect()
    }

    pub(super) fn zero(&mut self, ty: Scalar) -> Value {
        self.b.constant(Const::from_bits(ty, 0))
    }
}
