//! Finds a race that a launch of several items is sure to have, such as `total[0] += x[i]`.
//!
//! It follows the code that all items run alike, into the first turn of each loop. On the way it numbers the values that
//! are the same for all of them, so that it can tell when two indices are. It takes both sides of a branch on the range
//! and the scalars, such as whether a slice is empty, and leaves that test for the host to make at each launch.

mod terms;

use std::collections::HashMap;

use self::terms::{Basis, Condition, Term, Terms};
use crate::analysis::{Dependence, Origin};
use crate::{
    Block, Builtin, Const, Expr, Inst, Kernel, Label, Location, Op, Place, Root, Scalar, Space, TileOp, Value, Var,
};

/// The most branches of which both sides are taken. Each copies what is known of the variables.
const MOST_FORKS: u32 = 64;

/// An update of one plain element that all items make, at the same index.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CertainRace {
    /// The name of the memory.
    pub name: String,
    /// The store.
    pub location: Location,
    /// Whether each group has an element of its own, so that only a group of several items races.
    pub within_groups: bool,
    /// In which launches the update is made, unless it is in all.
    condition: Option<Condition>,
}

impl CertainRace {
    /// Those of a verified kernel in source form, in its order.
    pub fn all(kernel: &Kernel) -> Vec<Self> {
        let mut terms = Terms::default();
        let zeros = kernel.vars.iter().map(|var| terms.of_constant(Const::from_bits(var.ty, 0)));
        let vars = (0..).map(Var).zip(zeros).collect();
        let start = Path { taken: terms.always(), vars };
        let mut walk = Walk {
            kernel,
            terms,
            values: HashMap::new(),
            loads: HashMap::new(),
            exits: HashMap::new(),
            forks: 0,
            found: Vec::new(),
        };
        walk.block(&kernel.body, start);
        walk.found.into_iter().map(|(_, race)| race).collect()
    }

    /// Whether every launch makes the update.
    pub fn is_unconditional(&self) -> bool {
        self.condition.is_none()
    }

    /// Whether a launch does that has this range, on axes x, y and z, and this parameter block.
    pub fn happens(&self, range: [u64; 3], params: &[u8]) -> bool {
        self.condition.as_ref().is_none_or(|condition| condition.holds(range, params))
    }
}

/// A way through the kernel that all items take together.
#[derive(Clone)]
struct Path {
    /// Whether a launch takes it.
    taken: Term,
    vars: HashMap<Var, Term>,
}

/// What becomes of a path in some code.
enum Outcome {
    /// It gets to the end.
    Through(Path),
    /// It jumps out, or the kernel ends.
    Left,
    /// Some items may get no further, or may have taken turns by a lock. It is as it was there.
    Scattered(Path),
}

/// A load, at an index that is the same for all items.
struct Load {
    result: Value,
    /// Whether a launch makes it.
    made: Term,
}

struct Walk<'a> {
    kernel: &'a Kernel,
    terms: Terms,
    values: HashMap<Value, Term>,
    /// Those since the last barrier, by root, index and type.
    loads: HashMap<(Root, Term, Scalar), Vec<Load>>,
    /// The paths that have jumped to the end of each open block, joined.
    exits: HashMap<Label, Path>,
    forks: u32,
    /// Each with its condition.
    found: Vec<(Term, CertainRace)>,
}

impl Walk<'_> {
    fn block(&mut self, block: &Block, mut path: Path) -> Outcome {
        for inst in block {
            match self.inst(inst, path) {
                Outcome::Through(next) => path = next,
                ended => return ended,
            }
        }
        Outcome::Through(path)
    }

    fn inst(&mut self, inst: &Inst, mut path: Path) -> Outcome {
        let location = self.kernel[inst.span];
        match &inst.op {
            &Op::Let(value, expr) if !inst.op.is_collective() => self.define(value, expr, &path),
            &Op::Set(var, value) => match self.values.get(&value) {
                Some(&term) => _ = path.vars.insert(var, term),
                None => _ = path.vars.remove(&var),
            },
            &Op::Store(place, value) => self.store(place, value, location, &path),
            // A group does these as one, so the barriers in them order nothing that could race.
            Op::Tile(tile) => match tile.op {
                TileOp::Load(window, _) => self.load(window.corner, tile.results[0], &path),
                TileOp::Store(window, stored) => self.store(window.corner, stored, location, &path),
                TileOp::Map(..) | TileOp::Transpose(_) | TileOp::Broadcast(_) => {}
                TileOp::Reduce(..) | TileOp::Mma { .. } => {}
            },
            &Op::Check(holds, _) if self.truth(holds) == Some(false) => return Outcome::Left,
            Op::Return => return Outcome::Left,
            Op::Break(label) => {
                let earlier = self.exits.remove(label);
                let joined = self.join(path, earlier);
                self.exits.insert(*label, joined);
                return Outcome::Left;
            }
            Op::If(condition, then, otherwise) if let Some(known) = self.truth(*condition) => {
                return self.block(if known { then } else { otherwise }, path);
            }
            Op::If(condition, then, otherwise) if let Some(condition) = self.fork_on(*condition) => {
                let conditions = [condition, self.terms.not(condition)];
                let [first, second] = conditions.map(|condition| self.terms.and(path.taken, condition));
                let taken = path.taken;
                let then = self.block(then, Path { taken: first, ..path.clone() });
                let otherwise = self.block(otherwise, Path { taken: second, ..path });
                return self.rejoin(inst, taken, then, otherwise);
            }
            Op::Block(label, body) | Op::Loop(label, body, _) => {
                let taken = path.taken;
                let outcome = match self.block(body, path) {
                    // Later turns are not followed.
                    Outcome::Through(path) if matches!(inst.op, Op::Loop(..)) => Outcome::Scattered(path),
                    outcome => outcome,
                };
                let jumped = self.exits.remove(label).map_or(Outcome::Left, Outcome::Through);
                return self.rejoin(inst, taken, outcome, jumped);
            }
            _ => return self.pass_over(inst, path),
        }
        Outcome::Through(path)
    }

    fn truth(&self, condition: Value) -> Option<bool> {
        Some(self.terms.constant(*self.values.get(&condition)?)?.as_bool())
    }

    /// The condition of a branch, if both of its sides are to be taken.
    fn fork_on(&mut self, condition: Value) -> Option<Term> {
        let term = *self.values.get(&condition)?;
        let forks = self.terms.basis(term) == Basis::Launch && self.forks < MOST_FORKS;
        self.forks += u32::from(forks);
        forks.then_some(term)
    }

    /// The outcome of an instruction that a launch enters if `taken`, given those of the two ways through it.
    fn rejoin(&mut self, inst: &Inst, taken: Term, one: Outcome, other: Outcome) -> Outcome {
        let path = match (one, other) {
            (Outcome::Scattered(path), _) | (_, Outcome::Scattered(path)) => {
                return self.pass_over(inst, Path { taken, ..path });
            }
            (Outcome::Left, Outcome::Left) => return Outcome::Left,
            (Outcome::Through(path), Outcome::Left) | (Outcome::Left, Outcome::Through(path)) => path,
            (Outcome::Through(one), Outcome::Through(other)) => self.join(one, Some(other)),
        };
        Outcome::Through(if may_leave(inst) { path } else { Path { taken, ..path } })
    }

    /// One path for two, of which no launch takes both.
    fn join(&mut self, mut path: Path, other: Option<Path>) -> Path {
        let Some(other) = other else { return path };
        path.vars.retain(|var, term| {
            other.vars.get(var).map(|&otherwise| *term = self.terms.select(path.taken, *term, otherwise)).is_some()
        });
        Path { taken: self.terms.or(path.taken, other.taken), ..path }
    }

    /// Forgets whatever an instruction may change.
    fn pass_over(&mut self, inst: &Inst, mut path: Path) -> Outcome {
        let mut may_lock = |op: &Op| match op {
            Op::Loop(_, body, _) => body.iter().any(|inst| inst.contains(&mut Op::is_atomic)),
            _ => op.effects().orders_memory && !op.is_collective(),
        };
        inst.assignments(|var| _ = path.vars.remove(&var));
        if inst.contains(&mut |op| op.is_collective() && !matches!(op, Op::Tile(_))) {
            self.loads.clear();
        }
        if may_leave(inst) || inst.contains(&mut may_lock) { Outcome::Scattered(path) } else { Outcome::Through(path) }
    }

    fn define(&mut self, value: Value, expr: Expr, path: &Path) {
        let basis = match expr {
            Expr::Get(var) => return self.values.extend(path.vars.get(&var).map(|&term| (value, term))),
            Expr::Load(place) if !self.kernel[place.root].space.is_read_only() => return self.load(place, value, path),
            Expr::Load(_) | Expr::Builtin(Builtin::GroupSize(_) | Builtin::GroupCount(_)) => Basis::Memory,
            Expr::Builtin(Builtin::Group(_)) => Basis::Group,
            Expr::Builtin(Builtin::Range(_)) => Basis::Launch,
            Expr::Builtin(_) => return,
            _ if expr.is_pure() => Basis::Launch,
            _ => return,
        };
        let term = self.terms.of(self.kernel.ty(value), expr, basis, |operand| self.values.get(&operand).copied());
        self.values.extend(term.map(|term| (value, term)));
    }

    fn load(&mut self, Place { root, index }: Place, result: Value, path: &Path) {
        if let Some(&index) = self.values.get(&index) {
            let load = Load { result, made: path.taken };
            self.loads.entry((root, index, self.kernel.ty(result))).or_default().push(load);
        }
    }

    fn store(&mut self, Place { root, index }: Place, value: Value, location: Location, path: &Path) {
        let Some(&index) = self.values.get(&index) else { return };
        let within_groups = match self.kernel[root].space {
            Space::Global(_) => self.terms.basis(index) == Basis::Group,
            Space::Local(_) => true,
            Space::Private(_) | Space::Constant(_) => return,
        };
        let Some(loads) = self.loads.get(&(root, index, self.kernel.ty(value))) else { return };
        let made = loads.iter().map(|load| load.made).reduce(|one, other| self.terms.or(one, other));
        let condition = self.terms.and(made.expect("there is a load"), path.taken);
        let always = self.terms.always();
        let covers = |(known, race): &(Term, CertainRace)| {
            [always, condition].contains(known) && (within_groups || !race.within_groups)
        };
        let origin = |op: &Op| match loads.iter().any(|load| op.results().contains(&load.result)) {
            true => Origin::Source,
            false => Origin::Operands,
        };
        if !self.found.iter().any(covers) && Dependence::of(self.kernel, origin).value(value) {
            let name = self.kernel[root].name.clone();
            let test = (condition != always).then(|| self.terms.condition(self.kernel, condition));
            self.found.push((condition, CertainRace { name, location, within_groups, condition: test }));
        }
    }
}

/// Whether an item may return in an instruction, or jump out of it.
fn may_leave(inst: &Inst) -> bool {
    let mut leaves = inst.contains(&mut |op| *op == Op::Return);
    inst.exits(|_| leaves = true);
    leaves
}
