//! Finds the loads of local memory that no store can race with, because barriers always lie between them.
//!
//! Cut at its barriers, a kernel's control flow falls into pieces, its *phases*. From one barrier to the next, all items of
//! a group stay in one phase. So a load from local memory to which its phase never stores needs no stamp.
//!
//! ```text
//! loop {
//!     tile[lane] = ..      phase 0, as is all that comes before and after the loop
//!     barrier
//!     .. = tile[k]         phase 1, which has no store
//!     barrier
//! }
//! ```

use std::collections::{HashMap, HashSet};

use crate::{Block, Expr, Kernel, Label, Op, Root, Space, Value};

/// Which plain loads may race.
#[derive(Default)]
pub(super) struct Loads {
    /// The results of those that cannot.
    pub unopposed: HashSet<Value>,
    /// The roots of the others.
    pub opposed_roots: HashSet<Root>,
}

impl Loads {
    /// For a kernel in source form.
    pub fn of(kernel: &Kernel) -> Self {
        let mut walk = Walk::default();
        let start = walk.begin();
        walk.block(&kernel.body, start);

        let Walk { mut phases, loads, stores, .. } = walk;
        let stored: HashSet<_> = stores.into_iter().map(|(stretch, root)| (phases.of(stretch), root)).collect();
        let mut sorted = Self::default();
        for (stretch, root, result) in loads {
            if matches!(kernel[root].space, Space::Local(_)) && !stored.contains(&(phases.of(stretch), root)) {
                sorted.unopposed.insert(result);
            } else {
                sorted.opposed_roots.insert(root);
            }
        }
        sorted
    }
}

/// Code that starts at a barrier or after a jump. Those between which control flows are of one phase.
type Stretch = usize;

/// For each stretch, another of its phase, or itself if it stands for the phase.
#[derive(Default)]
struct Phases(Vec<Stretch>);

impl Phases {
    fn of(&mut self, mut stretch: Stretch) -> Stretch {
        while self.0[stretch] != stretch {
            self.0[stretch] = self.0[self.0[stretch]];
            stretch = self.0[stretch];
        }
        stretch
    }

    fn unite(&mut self, one: Stretch, other: Stretch) {
        let one = self.of(one);
        self.0[one] = self.of(other);
    }
}

#[derive(Default)]
struct Walk {
    phases: Phases,
    /// What starts each block or loop, and what follows it.
    ends: HashMap<Label, [Stretch; 2]>,
    loads: Vec<(Stretch, Root, Value)>,
    stores: Vec<(Stretch, Root)>,
}

impl Walk {
    fn begin(&mut self) -> Stretch {
        let stretch = self.phases.0.len();
        self.phases.0.push(stretch);
        stretch
    }

    /// Gives the stretch in which the block ends.
    fn block(&mut self, block: &Block, start: Stretch) -> Stretch {
        block.iter().fold(start, |here, inst| self.op(&inst.op, here))
    }

    /// Gives the stretch that follows.
    fn op(&mut self, op: &Op, here: Stretch) -> Stretch {
        match op {
            Op::Barrier | Op::Return => self.begin(),
            Op::If(_, then, otherwise) => {
                let [then, otherwise] = [then, otherwise].map(|side| self.block(side, here));
                self.phases.unite(then, otherwise);
                then
            }
            Op::Block(label, body) | Op::Loop(label, body, _) => {
                let after = self.begin();
                self.ends.insert(*label, [here, after]);
                let last = self.block(body, here);
                self.phases.unite(last, if matches!(op, Op::Loop(..)) { here } else { after });
                after
            }
            Op::Break(label) | Op::Continue(label) => {
                let [start, after] = self.ends[label];
                self.phases.unite(here, if matches!(op, Op::Break(_)) { after } else { start });
                self.begin()
            }
            &Op::Let(result, Expr::Load(place)) => {
                self.loads.push((here, place.root, result));
                here
            }
            &Op::Store(place, _) => {
                self.stores.push((here, place.root));
                here
            }
            _ => here,
        }
    }
}
