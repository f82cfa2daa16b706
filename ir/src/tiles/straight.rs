//! A turn of a [`Scout`] with no branches, so that an assembler can put its arithmetic between a product's instructions.
//!
//! Each branch becomes a flag. An assignment takes effect, and what is costly or reads memory runs, only under its flags.
//!
//! **It is right** because all else is defined for any operands, and what it gives once the scout has stopped is not used.

use super::Lowering;
use super::memory::Source;
use super::scout::Scout;
use crate::{Block, Expr, Inst, Label, Op, TileOp, Value};

/// One of the loads in a scout's turn.
#[derive(Clone, Copy)]
pub(super) struct Found {
    /// Whether the scout got that far. The source means nothing otherwise.
    pub is_reached: Value,
    pub source: Source,
}

/// How far a turn has got.
struct Progress {
    stop: Label,
    goes_on: Value,
    loads: Vec<Found>,
}

/// A way out of a block, and whether it is taken.
type Jump = (Label, Value);

impl Lowering<'_> {
    /// Appends a turn, and gives its loads in order.
    pub(super) fn scout_straight(&mut self, scout: &Scout) -> Vec<Found> {
        let stopped = self.b.get(scout.stopped);
        let (stop, turn) = self.copy_of_turn(scout);
        let mut progress = Progress { stop, goes_on: self.b.not(stopped), loads: Vec::new() };
        let always = self.b.constant(true);
        self.straighten(turn, always, &mut progress);
        let stopped = self.b.not(progress.goes_on);
        self.b.set(scout.stopped, stopped);
        progress.loads
    }

    /// Appends a block that a scout which goes on enters if it `is_here`. Gives its jumps to the blocks around it.
    fn straighten(&mut self, block: Block, mut is_here: Value, progress: &mut Progress) -> Vec<Jump> {
        let mut jumps = Vec::new();
        for Inst { mut op, span } in block {
            op.operands_mut(|value| *value = self.b.resolve(*value));
            let earlier = jumps.len();
            match op {
                Op::Cold => {}
                Op::Break(label) if label == progress.stop => progress.goes_on = self.unless(progress.goes_on, is_here),
                Op::Break(label) => jumps.push((label, is_here)),
                Op::If(condition, then, otherwise) => {
                    let entered = [self.b.and(is_here, condition), self.unless(is_here, condition)];
                    jumps.extend(self.straighten(then, entered[0], progress));
                    jumps.extend(self.straighten(otherwise, entered[1], progress));
                }
                Op::Block(label, body) => {
                    jumps.extend(self.straighten(body, is_here, progress).into_iter().filter(|jump| jump.0 != label));
                }
                Op::Set(var, value) => {
                    let before = self.b.get(var);
                    let after = self.b.select(is_here, value, before);
                    self.b.set(var, after);
                }
                Op::Tile(ref tile) if let TileOp::Load(window, padding) = tile.op => {
                    let source = self.source(window, padding, tile.shape);
                    progress.loads.push(Found { is_reached: progress.goes_on, source });
                }
                Op::Let(_, expr) if expr.is_cheap() || matches!(expr, Expr::Get(_)) => {
                    self.b.splice(vec![Inst { op, span }]);
                }
                op => {
                    let runs = self.b.and(progress.goes_on, is_here);
                    self.guarded(runs, op);
                }
            }
            is_here = jumps[earlier..].iter().fold(is_here, |is_here, &(_, is_taken)| self.unless(is_here, is_taken));
        }
        jumps
    }

    /// Appends an operation whose results are zero unless it `runs`.
    fn guarded(&mut self, runs: Value, op: Op) {
        let results = op.results().to_vec();
        let zeros: Vec<_> = results.iter().map(|&result| self.zero(self.b.ty(result))).collect();
        let vars = self.keep(&zeros);
        self.when(runs, |this| {
            this.b.push(op);
            this.set_all(&vars, &results);
        });
        for (result, kept) in results.into_iter().zip(self.get_all(&vars)) {
            self.b.alias(result, kept);
        }
    }

    fn unless(&mut self, flag: Value, exception: Value) -> Value {
        let is_no_exception = self.b.not(exception);
        self.b.and(flag, is_no_exception)
    }
}
