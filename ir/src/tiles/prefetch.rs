//! Loads the factors of a loop's next turn into registers, while a portable product works on those of this one.
//!
//! ```text
//! loop {                         scout: next = x[k]
//!     k = next k                 loop {
//!     a = load x[k]        =>        k = next k
//!     sum = mma sum, a, …            scratch = next; barrier; scout: next = x[k]
//! }                                  sum = mma sum, scratch, …; barrier
//!                                }
//! ```
//!
//! **It is right** because each turn that goes on does the product once, so the [`Scout`] stays one turn ahead.

use std::collections::HashMap;

use super::Lowering;
use super::memory::Source;
use super::plan::Method;
use super::scout::{Scout, origin};
use super::scratch::words;
use crate::{Block, Builder, Const, Label, Op, Tile, TileOp, Unroll, Value, Var, Window};

/// The most words that an item loads ahead.
const MOST_WORDS: u32 = 32;

/// A product whose factors are loaded ahead.
#[derive(Clone)]
pub(super) struct Prefetch {
    scout: Scout,
    /// For each load in order, the variables that take the item's share.
    shares: Vec<Vec<Var>>,
    /// The position of the load of each field of a factor.
    positions: HashMap<Value, usize>,
}

impl Prefetch {
    /// The variables that hold the item's share of a field of a factor, if it is loaded ahead.
    pub fn share_of(&self, field: Value) -> Option<&[Var]> {
        self.positions.get(&field).map(|&position| &self.shares[position][..])
    }
}

/// A load that the scout has come to, in a form that outlives the scout's turn.
struct Found {
    source: Source,
    /// What stands for each of its [`operands`].
    operands: [Kept; 6],
}

#[derive(Clone, Copy)]
enum Kept {
    /// It is from before the turn.
    Value(Value),
    Const(Const),
    Var(Var),
}

/// The rooms come first.
fn operands(source: &mut Source) -> [&mut Value; 6] {
    let Window { corner, strides: [down, across], room: [rows, columns] } = &mut source.window;
    [rows, columns, &mut corner.index, down, across, &mut source.padding]
}

impl Found {
    /// The values that the turn itself defines start with number `first_own`.
    fn note(b: &mut Builder, mut source: Source, first_own: usize) -> Self {
        let values = operands(&mut source).map(|value| *value);
        let operands = std::array::from_fn(|position| {
            let value = values[position];
            let is_room = position < 2;
            match b.as_const(value) {
                Some(constant) if !is_room => Kept::Const(constant),
                _ if !is_room && value.index() < first_own => Kept::Value(value),
                _ => Kept::Var(b.var_from("found", value)),
            }
        });
        Self { source, operands }
    }

    /// Leaves it with no room, for a turn that stops short of it.
    fn clear(&self, b: &mut Builder) {
        for kept in self.operands {
            if let Kept::Var(var) = kept {
                let zero = b.constant(Const::from_bits(b.kernel()[var].ty, 0));
                b.set(var, zero);
            }
        }
    }

    fn read(mut self, b: &mut Builder) -> Source {
        for (value, kept) in operands(&mut self.source).into_iter().zip(self.operands) {
            *value = match kept {
                Kept::Value(value) => value,
                Kept::Const(constant) => b.constant(constant),
                Kept::Var(var) => b.get(var),
            };
        }
        self.source
    }
}

impl Lowering<'_> {
    /// Lowers a loop that stages nothing ahead.
    pub(super) fn repeat_portably(&mut self, label: Label, body: Block, mut unroll: Unroll) {
        let tiles = body.iter().filter_map(|inst| if let Op::Tile(tile) = &inst.op { Some(tile) } else { None });
        for tile in tiles {
            if let Some(prefetch) = self.plan_prefetch(label, &body, tile) {
                self.fetch_ahead(&prefetch);
                self.prefetches.insert(tile.results[0], prefetch);
                unroll = Unroll::By(1);
                // A second product's factors would need registers too.
                break;
            }
        }
        let body = self.nested(|this| this.block(body));
        self.b.push(Op::Loop(label, body, unroll));
    }

    /// Appends a turn of the scout, and then its loads. One that it has not reached gets a window with no room.
    ///
    /// Among the scout's many ways out, a compiler would copy what is being loaded, and so wait for it.
    pub(super) fn fetch_ahead(&mut self, prefetch: &Prefetch) {
        let first_own = self.b.kernel().values.len();
        let mut found = Vec::new();
        let turn = self.nested(|this| {
            this.scout(&prefetch.scout, |this, _, source| found.push(Found::note(&mut this.b, source, first_own)));
        });
        found.iter().for_each(|found| found.clear(&mut self.b));
        self.b.splice(turn);
        for (found, share) in found.into_iter().zip(&prefetch.shares) {
            let source = found.read(&mut self.b);
            self.fetch_share(source, share);
        }
    }

    /// There is one for a product of one slab, some of whose factors the loop loads.
    fn plan_prefetch(&mut self, label: Label, body: &Block, tile: &Tile) -> Option<Prefetch> {
        let TileOp::Mma { factors, .. } = &tile.op else { return None };
        let product = self.survey.product(tile)?;
        // A core's own prefetcher does this better.
        if self.options.target.tuning.gangs
            || tile.results.is_empty()
            || self.plan.method(product) != Method::Portable
            || self.slab_depth(product, &factors[0]) < product.depth
        {
            return None;
        }

        let mut loads = Vec::new();
        let mut shares = Vec::new();
        let mut positions = HashMap::new();
        let mut taken = 0;
        for inst in body {
            let Op::Tile(load) = &inst.op else { continue };
            let TileOp::Load(window, padding) = load.op else { continue };
            let loaded = load.results[0];
            let fields: Vec<_> = factors.iter().flatten().filter(|&&field| origin(field, body).0 == loaded).collect();
            if fields.is_empty() || !self.survey.unread.contains(&loaded) {
                continue;
            }
            let share = self.share(self.source(window, padding, load.shape))?;
            let element = self.b.ty(padding);
            taken += share.len() * words(element);
            if taken > MOST_WORDS {
                return None;
            }
            positions.extend(fields.into_iter().map(|&field| (field, loads.len())));
            loads.push(loaded);
            shares.push((0..share.len()).map(|_| self.b.var("fetched", element)).collect());
        }
        Some(Prefetch { scout: self.plan_scout(label, body, &loads)?, shares, positions })
    }
}
