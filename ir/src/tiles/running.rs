//! Lets a product by teams run on into its loop's next turn, so that the units have work while the items are at a barrier.
//!
//! **It is right** because nothing but the product reads the sum within the loop, and the code after it waits for the sum.

use super::plan::Method;
use super::scout::origin;
use super::{Held, Lowering};
use crate::inspect::any_contains;
use crate::{Block, Expr, Label, Matrices, Op, TileOp, Value, Var};

impl Lowering<'_> {
    /// Waits for a sum that has run on, after its loop.
    pub(super) fn settle(&mut self, sum: Var) {
        let vars = self.tile_vars(sum);
        let sums = self.get_all(&vars);
        let sums = self.await_team_products(&sums);
        self.set_all(&vars, &sums);
    }

    /// The variable `sum`, if all that a loop does with tiles is `sum = sum.mma(loaded, loaded)` by teams in every turn,
    /// and the code after the loop is sure to follow it.
    pub(super) fn running_sum(&self, label: Label, body: &Block, loads: &[Value]) -> Option<Var> {
        let is_held = |op: &Op| {
            self.survey.involves_tiles(op) && !op.results().iter().any(|tile| self.survey.unread.contains(tile))
        };
        let nests_tiles = |op: &Op| op.blocks().any(|nested| any_contains(nested, &mut |op| is_held(op)));
        let mut leaves_further = false;
        for inst in body {
            inst.exits(|jump| leaves_further |= *jump != Op::Break(label));
        }
        if self.plan.units != Some(Matrices::Teams) || self.plan.stages < 3 || leaves_further {
            return None;
        }
        let ops: Vec<_> = body.iter().map(|inst| &inst.op).filter(|op| is_held(op) || nests_tiles(op)).collect();
        let [Op::Let(before, Expr::Get(var)), Op::Tile(tile), Op::Set(same, after)] = ops[..] else { return None };
        let TileOp::Mma { sum, factors, .. } = &tile.op else { return None };
        let is_staged = |factor: Value| {
            let (loaded, _) = origin(factor, body);
            matches!(self.tiles.get(&loaded), Some(Held::Staged(_))) || loads.contains(&loaded)
        };
        let is_by_teams = matches!(self.plan.method(self.survey.product(tile)?), Method::Units(_));
        let is_update = var == same && *sum == [*before] && tile.results == [*after];
        // A way out between the product and the assignment would need the sums from before it, which are overwritten.
        let after_product = body.iter().map(|inst| &inst.op).skip_while(|&op| op != ops[1]);
        let may_be_dropped = after_product.take_while(|&op| op != ops[2]).skip(1).any(|op| op.blocks().count() > 0);
        (is_by_teams && is_update && !may_be_dropped && factors.iter().all(|fields| is_staged(fields[0])))
            .then_some(*var)
    }
}
