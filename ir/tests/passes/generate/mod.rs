//! Random kernels with no races, whose indices, bounds and branches stray near their limits.

mod groups;
mod loops;
mod memory;
mod searches;
mod values;

use falx_ir::{BinaryOp, Builder, Builtin, Grid, Kernel, Label, Message, Op, Scalar, Value, Var};
use fastrand::Rng;

use self::memory::Memory;
use crate::launch::Arguments;

/// The items in a group, and how they lie on the axes in one, two and three dimensions.
const GROUP: u64 = 8;
const GROUP_SHAPES: [[u32; 3]; 3] = [[8, 1, 1], [4, 2, 1], [2, 2, 2]];

/// How many of a kernel's parameters, from the first, are always small.
pub const SMALL_PARAMETERS: u32 = 7;

/// What a kernel is made of, beyond arithmetic, accesses, checks and branches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    ElementWise,
    Loops,
    /// Loops that only read, by indices that come from memory.
    Gathers,
    /// Loops, barriers and subgroup operations.
    Groups,
    /// Loops whose turns are known or few, and whose counters index arrays and tables.
    Short,
    /// As `Groups`, but mostly loops and branches that the lanes of a subgroup agree on.
    Subgroups,
    /// Binary searches, loops that step up to their ends, rows, and shaped views.
    Searches,
    /// Neighbours that wrap around, at distances from a table.
    Neighbours,
}

impl Style {
    /// Whether its kernels are written for one size of group.
    pub fn has_groups(self) -> bool {
        matches!(self, Self::Groups | Self::Subgroups)
    }
}

/// A kernel, and the group size that it is written for.
///
/// It takes the buffers `input` and `output`. Its parameters are their lengths, two small numbers, the rows, columns
/// and stride of a shaped view of `input`, and a number of turns that may be absurd.
pub struct Sample {
    pub kernel: Kernel,
    pub group: [u32; 3],
    dimensions: u8,
    style: Style,
}

impl Sample {
    pub fn new(rng: &mut Rng, style: Style) -> Self {
        let dimensions = pick(rng, if style == Style::ElementWise { &[1, 1, 1, 1, 2, 3] } else { &[1, 2, 3] });
        let grid = if style.has_groups() { Grid::NdRange(dimensions) } else { Grid::Range(dimensions) };
        let mut b = Builder::new("random", grid);
        Generator::new(&mut b, rng, style, dimensions).body(&mut b);
        Self { kernel: b.finish(), group: GROUP_SHAPES[usize::from(dimensions - 1)], dimensions, style }
    }

    /// Arguments that the launcher would accept.
    pub fn arguments(&self, rng: &mut Rng) -> Arguments {
        let used = usize::from(self.dimensions);
        let mut range = [1; 3];
        if self.style.has_groups() {
            range = self.group.map(u64::from);
            range[rng.usize(..used)] *= 2;
        } else {
            range[..used].fill_with(|| rng.u64(1..=[39, 5, 3][used - 1]));
        }
        let items = range.iter().product();
        let len = pick(rng, &[0, 5, 14, items, 64, 64, 300, 300]);
        let mut input: Vec<_> = (0..len).map(|_| rng.u32(..16)).collect();
        if len > 0 && rng.u32(..8) == 0 {
            input[rng.usize(..len.min(16) as usize)] = pick(rng, &[1000, 1 << 31, u32::MAX]);
        }
        let written = items - u64::from(rng.u32(..12) == 0);
        let stride = rng.u64(..=len.min(20));
        let columns = stride.saturating_sub(rng.u64(..3));
        let rows = len / stride.max(1);
        let turns = if rng.u32(..6) == 0 { pick(rng, &[1 << 26, 1 << 40, u64::MAX]) } else { rng.u64(..10) };
        let scalars = vec![len, written, rng.u64(..6), rng.u64(..20), rows, columns, stride, turns];
        Arguments { buffers: vec![input, vec![0; written as usize]], scalars, range }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// The row-major position of an item, from its id and the size in each dimension.
fn linear(b: &mut Builder, dimensions: u8, id: fn(u8) -> Builtin, size: fn(u8) -> Builtin) -> Value {
    let first = b.builtin(id(0));
    (1..dimensions).fold(first, |outer, dim| {
        let size = b.builtin(size(dim));
        let start = b.mul(outer, size);
        let id = b.builtin(id(dim));
        b.add(start, id)
    })
}

struct Generator<'a> {
    rng: &'a mut Rng,
    style: Style,
    dimensions: u8,
    memory: Memory,
    /// The item's position in the range.
    id: Value,
    /// The parameter that may be absurd.
    turns: Value,
    /// The `u64`s in scope.
    values: Vec<Value>,
    /// The counters in scope of loops whose turns are known.
    counters: Vec<Value>,
    vars: Vec<Var>,
    /// The labels in scope, each with whether it is a loop's.
    labels: Vec<(Label, bool)>,
}

impl<'a> Generator<'a> {
    fn new(b: &mut Builder, rng: &'a mut Rng, style: Style, dimensions: u8) -> Self {
        let [input_len, output_len, first, second, rows, columns, stride, turns] =
            std::array::from_fn(|_| b.param(Scalar::U64));
        let has_private = style == Style::Short || style != Style::ElementWise && rng.bool();
        let memory = Memory::new(b, rng, [input_len, output_len], [rows, columns, stride], has_private);
        let mut values = vec![b.builtin(Builtin::Id(rng.u8(..dimensions))), first, second];
        if dimensions > 1 {
            values.insert(0, b.builtin(Builtin::Range(rng.u8(..dimensions))));
        }
        if style.has_groups() {
            values.push(b.builtin(Builtin::Group(rng.u8(..dimensions))));
        }
        let id = linear(b, dimensions, Builtin::Id, Builtin::Range);
        let vars = (0..3).map(|_| b.var("", Scalar::U64)).collect();
        Self { rng, style, dimensions, memory, id, turns, values, counters: Vec::new(), vars, labels: Vec::new() }
    }

    fn body(&mut self, b: &mut Builder) {
        self.block(b, 3);
        let result = self.vars.iter().fold(self.id, |sum, &var| {
            let scaled = b.binary_imm(BinaryOp::Mul, sum, 31);
            let value = b.get(var);
            b.add(scaled, value)
        });
        self.write_output(b, result);
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(self.rng, choices)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn accumulate(&mut self, b: &mut Builder, value: Value) {
        let var = pick(self.rng, &self.vars);
        let old = b.get(var);
        let new = if self.rng.bool() { b.add(old, value) } else { value };
        b.set(var, new);
    }

    fn block(&mut self, b: &mut Builder, depth: u32) {
        let in_scope = self.values.len();
        for _ in 0..self.rng.u32(1..4) {
            self.statement(b, depth);
        }
        self.values.truncate(in_scope);
    }

    fn statement(&mut self, b: &mut Builder, depth: u32) {
        match (self.rng.u32(..20), self.style) {
            (0 | 1 | 8, Style::Subgroups) if !self.one_in(5) => self.subgroup_jump(b),
            (0 | 1, _) if depth > 0 => self.branch(b, depth),
            (2, _) if depth > 0 => b.block(|b, label| {
                self.labels.push((label, false));
                self.block(b, depth - 1);
                self.labels.pop();
            }),
            (3..=7 | 18, Style::Subgroups) if depth > 0 => self.subgroup_loop(b, depth),
            (11 | 12 | 17, Style::Subgroups) => self.subgroup_operation(b),
            (13, Style::Subgroups) if depth == 3 => self.exchange(b, depth),
            (3..=5 | 11, Style::Searches) if depth > 0 => self.search(b, depth),
            (6 | 7 | 12 | 13, Style::Searches) if depth > 0 => self.stepping_loop(b, depth),
            (14 | 15, Style::Searches) if depth > 0 => self.row_loop(b),
            (17..=19, Style::Searches) => self.read_near(b),
            (3..=7 | 11..=19, Style::Neighbours) => self.read_neighbour(b),
            (3..=7, Style::Loops | Style::Groups) if depth > 0 => self.counted_loop(b, depth),
            (3..=7 | 11..=13 | 18, Style::Gathers) => self.gather_loop(b),
            (3..=7 | 11..=13, Style::Short) if depth > 0 => self.short_loop(b, depth),
            (17 | 18, Style::Short) => self.strided_loop(b),
            (14 | 19, Style::Short) if depth == 3 => self.known_long_loop(b),
            (8, _) => self.jump(b),
            (9, _) if self.one_in(3) => self.panic(b),
            (10, _) => {
                let value = self.value(b, 1);
                self.write(b, value);
            }
            (11 | 12, Style::Groups) => self.exchange(b, depth),
            (13, Style::Groups) => self.subgroup_operation(b),
            (14, _) => {
                let value = self.value(b, 2);
                self.values.push(value);
            }
            (15 | 16, _) => {
                let index = self.value(b, 1);
                let value = self.read(b, index, 1);
                self.accumulate(b, value);
            }
            (17, Style::Loops | Style::Groups) if depth > 0 && self.rng.bool() => self.long_loop(b),
            (18, Style::Groups) if self.rng.bool() => self.assert_and_meet(b),
            _ => {
                let value = self.value(b, 2);
                self.accumulate(b, value);
            }
        }
    }

    /// The body of the loop `label`, in which `value` is in scope.
    fn turn(&mut self, b: &mut Builder, label: Label, value: Value, depth: u32) {
        self.values.push(value);
        self.labels.push((label, true));
        self.block(b, depth - 1);
        self.labels.pop();
        self.values.pop();
    }

    fn branch(&mut self, b: &mut Builder, depth: u32) {
        let condition = self.condition(b);
        let then = b.nested(|b| self.block(b, depth - 1));
        let otherwise = if self.rng.bool() { b.nested(|b| self.block(b, depth - 1)) } else { Vec::new() };
        b.push(Op::If(condition, then, otherwise));
    }

    fn jump(&mut self, b: &mut Builder) {
        let condition = self.condition(b);
        self.jump_if(b, condition);
    }

    fn jump_if(&mut self, b: &mut Builder, condition: Value) {
        let jump = match self.labels.get(self.rng.usize(..=self.labels.len())) {
            Some(&(label, true)) if self.rng.bool() => Op::Continue(label),
            Some(&(label, _)) => Op::Break(label),
            None => Op::Return,
        };
        b.when(condition, |b| b.push(jump));
    }

    fn panic(&mut self, b: &mut Builder) {
        let condition = self.condition(b);
        self.panic_if(b, condition);
    }

    /// A branch that faults, which may be seen to do nothing else only once it has been simplified.
    fn panic_if(&mut self, b: &mut Builder, condition: Value) {
        b.when(condition, |b| {
            if self.rng.bool() {
                let first = b.constant(0u64);
                self.read_table(b, first);
            }
            let never = b.constant(false);
            let message = Message::new("panicked with {}", vec![self.value(b, 0)]).unwrap();
            b.check(never, message);
            if self.rng.bool() {
                b.push(Op::Return);
            }
        });
    }
}
