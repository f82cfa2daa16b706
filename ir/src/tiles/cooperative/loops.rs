//! What a loop of cooperative products keeps from one turn to the next: sums in the units, and factors in registers.
//!
//! ```text
//! loop {                         clear sums; scout; fetch x[k]
//!     k = next k                 loop {
//!     a = load x[k]        =>        k = next k
//!     sum = mma sum, a, …            scout; scratch = fetched; fetch x[next k]; barrier; sums += scratch; barrier
//! }                              }
//!                                sum += sums
//! ```
//!
//! **It is right** because nothing else in the loop looks at `sum`, and `mma` may take its terms in any order. Each turn
//! that goes on does the product once, so the [`Scout`] stays one turn ahead.

use std::collections::{HashMap, HashSet};

use super::MOST_UNROLLED_SLABS;
use super::factors::Feed;
use super::pieces::Extent;
use crate::inspect::any_contains;
use crate::tiles::Lowering;
use crate::tiles::plan::Method;
use crate::tiles::scout::{Scout, origin};
use crate::tiles::straight::Found;
use crate::tiles::survey::Product;
use crate::{Block, Expr, Factors, Inst, Label, Op, Sums, TileOp, Unroll, Value, Var};

/// The most words that an item fetches for a loop's next turn.
const MOST_WORDS: usize = 48;

/// What loops keep for their cooperative products, by the result of each.
#[derive(Default)]
pub(in crate::tiles) struct Carried {
    pub(super) sums: HashMap<Value, Sums>,
    pub(super) lookaheads: HashMap<Value, Lookahead>,
    sets: u32,
}

impl Carried {
    pub(super) fn next_number(&mut self) -> u32 {
        self.sets += 1;
        self.sets
    }
}

/// A product whose first slabs are fetched in the turn before.
#[derive(Clone)]
pub(super) struct Lookahead {
    pub feed: Feed,
    scout: Scout,
    /// For each factor that the loop loads, its position among the scout's loads, and whether it is that one's transpose.
    origins: [Option<(usize, bool)>; 2],
}

/// A cooperative product in a loop.
#[derive(Clone, Copy)]
struct Mma {
    product: Product,
    format: Factors,
    factors: [Value; 2],
    sum: Value,
    result: Value,
}

impl Lowering<'_> {
    pub(in crate::tiles) fn repeat_cooperatively(&mut self, label: Label, mut body: Block, mut unroll: Unroll) {
        let updates = self.updates(label, &body);
        remove_moves(&mut body, &updates.iter().map(|&(var, _)| var).collect());
        for &(_, mma) in &updates {
            let sums = self.cleared_sums(mma.product, mma.format);
            self.carried.sums.insert(mma.result, sums);
        }

        let mut spare_words = MOST_WORDS;
        for mma in Vec::from_iter(body.iter().filter_map(|inst| self.cooperative_mma(inst))) {
            unroll = Unroll::By(1);
            if let Some(ahead) = self.plan_lookahead(label, &body, mma, &mut spare_words) {
                for (slab, extent) in ahead.feed.slabs.iter().zip(self.look_ahead(&ahead)) {
                    extent.into_iter().for_each(|extent| self.fetch_first_slabs(slab, extent));
                }
                self.carried.lookaheads.insert(mma.result, ahead);
            }
        }
        self.repeat_portably(label, body, unroll);

        for (var, mma) in updates {
            let vars = self.tile_vars(var);
            let slots = self.get_all(&vars);
            let slots = self.add_sums(mma.product, self.carried.sums[&mma.result], slots);
            self.set_all(&vars, &slots);
        }
    }

    /// Appends a turn of the scout, and gives the extent of each factor that it finds. They are empty once it has stopped.
    pub(super) fn look_ahead(&mut self, ahead: &Lookahead) -> [Option<Extent>; 2] {
        let found = self.scout_straight(&ahead.scout);
        [0, 1].map(|side| {
            let (position, is_transposed) = ahead.origins[side]?;
            let Found { is_reached, source } = found[position];
            let source = if is_transposed { source.transposed() } else { source };
            let mut extent = self.extent(ahead.feed.slabs[side].cut, source);
            extent.room[0] = self.or_zero(is_reached, extent.room[0]);
            Some(extent)
        })
    }

    fn cooperative_mma(&self, inst: &Inst) -> Option<Mma> {
        let Op::Tile(tile) = &inst.op else { return None };
        let TileOp::Mma { sum, factors, .. } = &tile.op else { return None };
        let product = self.survey.product(tile)?;
        let Method::Cooperative(format) = self.plan.method(product) else { return None };
        let factors = factors.each_ref().map(|fields| fields[0]);
        Some(Mma { product, format, factors, sum: sum[0], result: tile.results[0] })
    }

    /// The variables that a loop uses only as `sum = sum.mma(…)`, if the code after it is sure to follow it or the kernel
    /// ends.
    fn updates(&self, label: Label, body: &Block) -> Vec<(Var, Mma)> {
        let mut leaves_further = false;
        let mut blocks = vec![body];
        let mut uses = HashMap::<Value, u32>::new();
        let mut moves = HashMap::<Var, u32>::new();
        for inst in body {
            inst.exits(|jump| leaves_further |= ![Op::Break(label), Op::Continue(label)].contains(jump));
            inst.walk(&mut |Inst { op, .. }| {
                blocks.extend(op.blocks());
                op.operands(|operand| *uses.entry(operand).or_default() += 1);
                if let Op::Set(var, _) | Op::Let(_, Expr::Get(var)) = *op {
                    *moves.entry(var).or_default() += 1;
                }
            });
        }
        let update = |block: &Block, at: usize| {
            let mma = self.cooperative_mma(&block[at])?;
            let var = block[..at].iter().find_map(|inst| match inst.op {
                Op::Let(value, Expr::Get(var)) if value == mma.sum => Some(var),
                _ => None,
            })?;
            let assigned = block[at..].iter().position(|inst| inst.op == Op::Set(var, mma.result))?;
            let may_be_dropped = any_contains(&block[at + 1..at + assigned], &mut Op::is_jump);
            let is_alone = moves[&var] == 2 && uses[&mma.sum] == 1 && uses[&mma.result] == 1;
            (is_alone && !may_be_dropped && !leaves_further).then_some((var, mma))
        };
        blocks.into_iter().flat_map(|block| (0..block.len()).filter_map(|at| update(block, at))).collect()
    }

    /// There is one for a product some of whose factors the loop loads, while registers last.
    fn plan_lookahead(&mut self, label: Label, body: &Block, mma: Mma, spare_words: &mut usize) -> Option<Lookahead> {
        let origins = mma.factors.map(|factor| self.survey.unread.contains(&factor).then(|| origin(factor, body)));
        let mut loads = Vec::new();
        let mut contiguous = HashMap::new();
        for inst in body {
            if let Op::Tile(tile) = &inst.op
                && let TileOp::Load(window, padding) = tile.op
                && origins.iter().flatten().any(|&(loaded, _)| tile.results == [loaded])
            {
                loads.push(tile.results[0]);
                contiguous.insert(tile.results[0], self.source(window, padding, tile.shape).along);
            }
        }
        let contiguous = origins.map(|origin| {
            let (loaded, is_transposed) = origin?;
            let along = contiguous.get(&loaded).copied().or_else(|| Some(self.unread(loaded)?.along))?;
            Some(along ^ usize::from(is_transposed))
        });
        let origins = origins.map(|origin| {
            let (loaded, is_transposed) = origin?;
            Some((loads.iter().position(|&load| load == loaded)?, is_transposed))
        });

        let mut feed = self.plan_feed(mma.product, mma.format, contiguous);
        let words = origins.iter().zip(&feed.slabs).map(|(origin, slab)| origin.map_or(0, |_| slab.words(0).len()));
        let words: usize = words.sum();
        let slabs = (mma.product.depth / feed.depth) as usize;
        let lead = [slabs, 1]
            .into_iter()
            .find(|&lead| lead <= MOST_UNROLLED_SLABS as usize && lead * words <= *spare_words)?;
        let scout = self.plan_scout(label, body, &loads)?;
        *spare_words -= lead * words;
        for (slab, _) in feed.slabs.iter_mut().zip(origins).filter(|(_, origin)| origin.is_some()) {
            let words = slab.words(0).len() as u32;
            slab.registers.resize_with(lead, || self.registers(words));
        }
        Some(Lookahead { feed, scout, origins })
    }
}

/// Removes each read of some variables, and each assignment to them.
fn remove_moves(block: &mut Block, vars: &HashSet<Var>) {
    block.retain(|inst| !matches!(inst.op, Op::Set(var, _) | Op::Let(_, Expr::Get(var)) if vars.contains(&var)));
    block.iter_mut().flat_map(|inst| inst.op.blocks_mut()).for_each(|nested| remove_moves(nested, vars));
}
