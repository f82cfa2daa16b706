//! Runs a kernel in either form, and refuses whatever would be undefined on a device.

use std::collections::HashMap;

use falx_ir::{
    AtomicOp, BinaryOp, Builtin, Const, Expr, Grid, Inst, Kernel, Label, Op, Place, Root, Scalar, Space, Value,
};

pub const SUBGROUP: usize = 4;

/// What local and private memory hold at first. As an index or a bound, it is absurd.
const GARBAGE: u8 = 0xA5;

/// What the kernel did wrong, in source form: the first fault of each item that had one.
#[derive(Debug, Default)]
pub struct Faults {
    pub checks: Vec<(Vec<u64>, String)>,
    /// Some items reached a barrier or a subgroup operation, and others did not.
    pub diverged: bool,
}

/// A launch. Sizes are on axes x, y and z.
pub struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub params: &'a [u8],
    /// The memory of every binding. Running adds the other roots, with a private one's bytes for each item in turn.
    pub memory: HashMap<Root, Vec<u8>>,
    pub range: [u64; 3],
    pub group: [u32; 3],
}

/// Runs one group, of one dimension, of a kernel that has no parameters. Gives its memory back.
pub fn run_group(kernel: &Kernel, size: u32, memory: HashMap<Root, Vec<u8>>) -> HashMap<Root, Vec<u8>> {
    let mut launch = Launch { kernel, params: &[], memory, range: [size.into(), 1, 1], group: [size, 1, 1] };
    launch.run([1; 3], 20_000_000).expect("the kernel does not end");
    launch.memory
}

/// Every point of a box, with axis x fastest.
fn points([width, height, depth]: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
    (0..width * height * depth).map(move |at| [at % width, at / width % height, at / width / height])
}

struct Frame<'a> {
    block: &'a [Inst],
    next: usize,
    label: Option<Label>,
    /// For a loop, how many turns have ended.
    turns: Option<u64>,
}

struct Item<'a> {
    group: [u64; 3],
    in_group: [u64; 3],
    /// Its position among the items of its group.
    lane: usize,
    values: Vec<Option<Const>>,
    vars: Vec<Const>,
    frames: Vec<Frame<'a>>,
}

impl<'a> Item<'a> {
    fn get(&self, value: Value) -> Const {
        self.values[value.index()].expect("a value is read before it is defined")
    }

    fn current(&mut self) -> Option<&'a Inst> {
        loop {
            let frame = self.frames.last_mut()?;
            match (frame.block.get(frame.next), &mut frame.turns) {
                (Some(inst), _) => return Some(inst),
                (None, Some(turns)) => (frame.next, *turns) = (0, *turns + 1),
                (None, None) => _ = self.frames.pop(),
            }
        }
    }

    /// Where it is, down to the turn of each loop.
    fn position(&self) -> Vec<(*const Inst, usize, Option<u64>)> {
        self.frames.iter().map(|frame| (frame.block.as_ptr(), frame.next, frame.turns)).collect()
    }

    fn advance(&mut self) {
        self.frames.last_mut().unwrap().next += 1;
    }

    fn enter(&mut self, block: &'a [Inst], label: Option<Label>, turns: Option<u64>) {
        self.frames.push(Frame { block, next: 0, label, turns });
    }

    fn unwind_to(&mut self, label: Label) {
        self.frames.truncate(self.frames.iter().rposition(|frame| frame.label == Some(label)).unwrap() + 1);
    }
}

impl<'a> Launch<'a> {
    /// Runs the groups, unless that takes more than `max_steps`. Panics on an access out of bounds, an undefined
    /// operation, or in device form a barrier that items disagree on.
    pub fn run(&mut self, groups: [u64; 3], mut max_steps: u64) -> Option<Faults> {
        let mut faults = Faults::default();
        for group in points(groups) {
            let mut items = self.start_group(group);
            while items.iter_mut().any(|item| item.current().is_some()) {
                let steps: u64 = items.iter_mut().map(|item| self.take_turn(item, &mut faults)).sum();
                max_steps = max_steps.checked_sub(steps + 1)?;
                let moved = items.chunks_mut(SUBGROUP).fold(steps > 0, |moved, lanes| subgroup_step(lanes) | moved);
                if !moved && together(&mut items).is_some() {
                    items.iter_mut().for_each(Item::advance);
                } else if !moved {
                    assert!(self.dimensions().is_some(), "items disagree on a barrier or a subgroup operation");
                    faults.diverged = true;
                    break;
                }
            }
        }
        Some(faults)
    }

    /// How many dimensions the range has, in source form.
    fn dimensions(&self) -> Option<u8> {
        match self.kernel.grid {
            Grid::Range(dimensions) | Grid::NdRange(dimensions) | Grid::Tiles(dimensions) => Some(dimensions),
            Grid::Groups(_) => None,
        }
    }

    fn start_group(&mut self, group: [u64; 3]) -> Vec<Item<'a>> {
        let size = self.group.iter().product::<u32>() as usize;
        for (root, info) in self.kernel.roots() {
            let bytes = match &info.space {
                Space::Local(bytes) => vec![GARBAGE; *bytes as usize],
                Space::Private(bytes) => vec![GARBAGE; *bytes as usize * size],
                Space::Constant(bytes) => bytes.to_vec(),
                Space::Global(_) => continue,
            };
            self.memory.insert(root, bytes);
        }
        let item = |(lane, in_group)| {
            let vars = self.kernel.vars.iter().map(|var| Const::from_bits(var.ty, 0)).collect();
            let frames = vec![Frame { block: &self.kernel.body, next: 0, label: None, turns: None }];
            Item { group, in_group, lane, values: vec![None; self.kernel.values.len()], vars, frames }
        };
        // In device form, the kernel itself sends padding threads home.
        let exists =
            |item: &Item<'_>| self.dimensions().is_none() || (0..3).all(|axis| self.id(item, axis) < self.range[axis]);
        points(self.group.map(u64::from)).enumerate().map(item).filter(exists).collect()
    }

    fn id(&self, item: &Item<'_>, axis: usize) -> u64 {
        item.group[axis] * u64::from(self.group[axis]) + item.in_group[axis]
    }

    /// Takes a few steps, so that one item can wait for another, and says how many.
    fn take_turn(&mut self, item: &mut Item<'a>, faults: &mut Faults) -> u64 {
        const TURN: u64 = 50;
        for steps in 0..TURN {
            let Some(inst) = item.current().filter(|inst| !inst.op.is_collective()) else { return steps };
            self.step(item, inst, faults);
        }
        TURN
    }

    fn step(&mut self, item: &mut Item<'a>, inst: &'a Inst, faults: &mut Faults) {
        item.advance();
        match &inst.op {
            Op::Let(value, expr) => item.values[value.index()] = Some(self.expr(item, self.kernel.ty(*value), *expr)),
            Op::Set(var, value) => item.vars[var.index()] = item.get(*value),
            Op::Store(place, value) | Op::AtomicStore(place, value) => self.store(item, *place, 0, item.get(*value)),
            Op::LoadWide(values, place) => {
                assert_eq!(item.get(place.index).bits() % values.len() as u64, 0, "a wide load is not aligned");
                for (at, &value) in values.iter().enumerate() {
                    item.values[value.index()] = Some(self.load(item, *place, at, self.kernel.ty(value)));
                }
            }
            Op::StoreWide(place, values) => {
                assert_eq!(item.get(place.index).bits() % values.len() as u64, 0, "a wide store is not aligned");
                values.iter().enumerate().for_each(|(at, &value)| self.store(item, *place, at, item.get(value)));
            }
            Op::Check(holds, message) if !item.get(*holds).as_bool() => {
                let operands: Vec<_> = message.operands.iter().map(|&operand| item.get(operand)).collect();
                let id = (0..self.dimensions().unwrap()).map(|dim| self.builtin(item, Builtin::Id(dim))).collect();
                faults.checks.push((id, message.format(&operands)));
                item.frames.clear();
            }
            Op::Check(..) | Op::Fence(_) | Op::Cold => {}
            Op::If(condition, then, otherwise) => {
                item.enter(if item.get(*condition).as_bool() { then } else { otherwise }, None, None);
            }
            Op::Block(label, body) => item.enter(body, Some(*label), None),
            Op::Loop(label, body, _) => item.enter(body, Some(*label), Some(0)),
            Op::Break(label) => {
                item.unwind_to(*label);
                item.frames.pop();
            }
            Op::Continue(label) => {
                item.unwind_to(*label);
                item.frames.last_mut().unwrap().next = usize::MAX;
            }
            Op::Return => item.frames.clear(),
            op @ (Op::Barrier | Op::Call { .. } | Op::Print(_) | Op::Tile(_) | Op::Matrix(_)) => {
                panic!("{op:?} is not interpreted here")
            }
        }
    }

    fn expr(&mut self, item: &Item<'a>, ty: Scalar, expr: Expr) -> Const {
        let mut update = |place, new: &dyn Fn(u64) -> u64| {
            let old = self.load(item, place, 0, ty);
            self.store(item, place, 0, Const::from_bits(ty, new(old.bits())));
            old
        };
        match expr {
            Expr::Atomic(op, place, value) => {
                update(place, &|old| combine(op, Const::from_bits(ty, old), item.get(value)).bits())
            }
            Expr::CompareExchange(place, expected, new) => {
                update(place, &|old| if old == item.get(expected).bits() { item.get(new).bits() } else { old })
            }
            Expr::Load(place) | Expr::AtomicLoad(place) => self.load(item, place, 0, ty),
            Expr::Param(index) => decode(ty, &self.params[self.kernel.params[index as usize].offset as usize..]),
            Expr::Get(var) => item.vars[var.index()],
            Expr::Builtin(builtin) => Const::from_bits(ty, self.builtin(item, builtin)),
            _ => expr.evaluate(ty, |value| Some(item.get(value))).unwrap_or_else(|| panic!("`{expr}` is undefined")),
        }
    }

    fn builtin(&self, item: &Item<'a>, builtin: Builtin) -> u64 {
        let axis = |dim: u8| usize::from(self.dimensions().unwrap() - 1 - dim);
        match builtin {
            Builtin::Id(dim) => self.id(item, axis(dim)),
            Builtin::Range(dim) => self.range[axis(dim)],
            Builtin::IdInGroup(dim) => item.in_group[axis(dim)],
            Builtin::GroupSize(dim) => self.group[axis(dim)].into(),
            Builtin::Group(dim) => item.group[axis(dim)],
            Builtin::GroupCount(dim) => self.range[axis(dim)] / u64::from(self.group[axis(dim)]),
            Builtin::LocalId(axis) => item.in_group[usize::from(axis)],
            Builtin::GroupId(axis) => item.group[usize::from(axis)],
            Builtin::SubgroupSize | Builtin::OrderedLanes => SUBGROUP as u64,
            Builtin::SubgroupLane => (item.lane % SUBGROUP) as u64,
            Builtin::SubgroupId => (item.lane / SUBGROUP) as u64,
        }
    }

    fn bytes(&mut self, item: &Item<'a>, place: Place, after: usize, ty: Scalar) -> &mut [u8] {
        let index = item.get(place.index).bits() as usize + after;
        let mut bytes = &mut self.memory.get_mut(&place.root).unwrap()[..];
        if let Space::Private(size) = self.kernel[place.root].space {
            bytes = &mut bytes[item.lane * size as usize..][..size as usize];
        }
        let mut elements = bytes.chunks_exact_mut(ty.size() as usize);
        elements.nth(index).unwrap_or_else(|| panic!("{place} is out of bounds at {index}"))
    }

    fn load(&mut self, item: &Item<'a>, place: Place, after: usize, ty: Scalar) -> Const {
        decode(ty, self.bytes(item, place, after, ty))
    }

    fn store(&mut self, item: &Item<'a>, place: Place, after: usize, value: Const) {
        let bytes = self.bytes(item, place, after, value.ty());
        bytes.copy_from_slice(&value.bits().to_le_bytes()[..bytes.len()]);
    }
}

/// The collective operation at which all of `items` wait, if there is one.
fn together<'a>(items: &mut [Item<'a>]) -> Option<&'a Op> {
    let op = &items[0].current()?.op;
    let position = items[0].position();
    (op.is_collective() && items.iter_mut().all(|item| item.current().is_some() && item.position() == position))
        .then_some(op)
}

fn subgroup_step(lanes: &mut [Item<'_>]) -> bool {
    let Some(&Op::Let(value, expr)) = together(lanes) else { return false };
    let result = |item: &Item<'_>| match expr {
        Expr::Shuffle(shared, from) => lanes[item.get(from).bits() as usize % lanes.len()].get(shared),
        Expr::Ballot(vote) => lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane.get(vote).bits()).into(),
        _ => unreachable!("{expr} is not collective"),
    };
    let results: Vec<_> = lanes.iter().map(result).collect();
    for (item, result) in lanes.iter_mut().zip(results) {
        item.values[value.index()] = Some(result);
        item.advance();
    }
    true
}

fn decode(ty: Scalar, bytes: &[u8]) -> Const {
    Const::from_bits(ty, bytes[..ty.size() as usize].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

/// What an atomic leaves in memory.
fn combine(op: AtomicOp, old: Const, operand: Const) -> Const {
    let op = match op {
        AtomicOp::Swap => return operand,
        AtomicOp::Add => BinaryOp::Add,
        AtomicOp::Min => BinaryOp::Min,
        AtomicOp::Max => BinaryOp::Max,
        AtomicOp::And => BinaryOp::And,
        AtomicOp::Or => BinaryOp::Or,
        AtomicOp::Xor => BinaryOp::Xor,
    };
    Expr::Binary(op, Value(0), Value(1)).evaluate(old.ty(), |value| Some([old, operand][value.index()])).unwrap()
}
