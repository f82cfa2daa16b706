//! Random kernels in device form, against the interpreter. They have what the pass fuzzer's lack and vector code
//! depends on: every type, long rows, strided accesses, and indices that wrap or meet a limit within a gang.

use std::collections::HashMap;

use falx_ir::BinaryOp::{Add, And, Div, Max, Min, Mul, MulHigh, Or, Rem, Shl, Shr, Sub, Xor};
use falx_ir::Scalar::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use falx_ir::{
    AtomicOp, Builder, Builtin, CompareOp, Const, Expr, Grid, Kernel, Label, Op, Place, Root, Scalar, UnaryOp, Value,
    Var,
};
use fastrand::Rng;

use super::{Way, blaming, global_id, id, seeds};
use crate::interpret::Launch;

const TYPES: [Scalar; 10] = [I8, U8, I16, U16, I32, U32, I64, U64, F32, F64];
const GROUPS: u32 = 2;

/// The 8-byte words of the input. Its middle is far enough from both ends for any stride here.
const INPUT_WORDS: usize = 8192;

/// The bytes of each output that an item has.
const OWN_BYTES: u32 = 32;

struct Generator {
    b: Builder,
    rng: Rng,
    input: Root,
    /// Each has a type and a number of elements for each item. The last is read too, so a store to it commits.
    outputs: Vec<(Root, Scalar, u32)>,
    private: Root,
    local: Root,
    /// The item's `u64` position in the launch.
    position: Value,
    /// The numbers in scope.
    values: Vec<Value>,
    vars: Vec<Var>,
    labels: Vec<(Label, bool)>,
    /// Whether the group stays together at the top level, so that it can have barriers there.
    meets: bool,
}

impl Generator {
    fn kernel(mut rng: Rng) -> Kernel {
        let groups = [[4, 1], [8, 2], [16, 1], [19, 2], [32, 1], [64, 1], [75, 2], [128, 1], [200, 1]];
        let [width, height] = rng.choice(groups).unwrap();
        let group = [width, height, 1];
        let mut b = Builder::new("random", Grid::Groups(group));
        let input = b.argument("input", false);
        let output = |_| (b.argument("output", true), TYPES[rng.usize(..TYPES.len())], rng.u32(1..=4));
        let outputs = (0..3).map(output).collect();
        let private = b.private("own", 16);
        let local = b.local("shared", 8 * 128);
        let x = global_id(&mut b);
        let y = id(&mut b, Builtin::LocalId(1));
        let row = b.binary_imm(Mul, y, group[0] * GROUPS);
        let position = b.add(row, x);
        let values = vec![b.param(U64), b.param(U64), x, position];
        let vars = (0..4).map(|_| b.var("", TYPES[rng.usize(..TYPES.len())])).collect();
        let meets = rng.u32(..3) == 0;
        let labels = Vec::new();
        let mut generator = Self { b, rng, input, outputs, private, local, position, values, vars, labels, meets };
        generator.body();
        generator.b.finish()
    }

    fn body(&mut self) {
        for at in 0..4u64 {
            let index = self.b.constant(at);
            let value = self.b.cast(U32, self.position);
            self.b.store(Place { root: self.private, index }, value);
        }
        for _ in 0..self.rng.u32(2..7) {
            self.statement(2);
            if self.meets && self.rng.bool() {
                self.meet();
            }
        }
        let mut sum = self.b.constant(0u64);
        for var in self.vars.clone().into_iter().take(3) {
            let value = self.b.get(var);
            let bits = self.bits(value);
            let scaled = self.b.binary_imm(Mul, sum, 31);
            sum = self.b.add(scaled, bits);
        }
        let root = self.b.argument("sums", true);
        self.b.store(Place { root, index: self.position }, sum);
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A `u64` that is the same for all NaNs.
    fn bits(&mut self, value: Value) -> Value {
        let value = self.canonical(value);
        let bits = self.b.bitcast(self.b.ty(value).unsigned(), value);
        self.b.cast(U64, bits)
    }

    fn canonical(&mut self, value: Value) -> Value {
        if !self.b.ty(value).is_float() {
            return value;
        }
        let is_nan = self.b.ne(value, value);
        let other = self.b.float(self.b.ty(value), 7.5);
        self.b.select(is_nan, other, value)
    }

    fn constant(&mut self, ty: Scalar) -> Value {
        if ty.is_float() {
            let number = self.pick(&[0.0, -0.0, 0.5, -4.0, -3.25, 255.5, 3e9, f64::NAN]);
            return self.b.float(ty, number);
        }
        let [min, max] = [Const::min(ty), Const::max(ty)].map(Const::as_int);
        let number = self.pick(&[0, 1, 1, 2, 3, 5, 7, 15, 16, 31, 33, 63, 64, 100, 255, -1, -20, min + 9, max - 40]);
        self.b.int(ty, number)
    }

    /// An integer that comes from the ids and the parameters alone.
    fn index(&mut self, ty: Scalar, depth: u32) -> Value {
        if depth == 0 {
            let from = self.pick(&[self.values[2], self.values[3]]);
            return self.b.cast(ty, from);
        }
        let inner = if self.rng.u32(..3) == 0 { self.pick(&[I32, U32, I64, U64]) } else { ty };
        let x = self.index(inner, depth - 1);
        let x = self.b.cast(ty, x);
        let limit = self.uniform(ty);
        match self.rng.u32(..9) {
            0 => self.b.sub(limit, x),
            1 => self.b.binary_imm(Mul, x, self.rng.i32(-3..5)),
            2 => self.divide(x, limit),
            3 => {
                let condition = self.index_condition(depth - 1);
                let [x, y] = if self.rng.bool() { [x, limit] } else { [limit, x] };
                self.b.select(condition, x, y)
            }
            _ => {
                let op = self.pick(&[Add, Add, Sub, Sub, Min, Max, And, Shr]);
                self.b.binary(op, x, limit)
            }
        }
    }

    fn uniform(&mut self, ty: Scalar) -> Value {
        if self.rng.bool() { self.constant(ty) } else { self.b.cast(ty, self.values[self.rng.usize(..2)]) }
    }

    fn index_condition(&mut self, depth: u32) -> Value {
        let ty = self.pick(&[I32, U32, I64, U64]);
        let x = self.index(ty, depth);
        let y = if self.rng.u32(..4) == 0 { self.index(ty, depth) } else { self.uniform(ty) };
        self.compare(x, y)
    }

    fn compare(&mut self, x: Value, y: Value) -> Value {
        let op = self.pick(&[CompareOp::Lt, CompareOp::Lt, CompareOp::Le, CompareOp::Eq, CompareOp::Ne]);
        if self.rng.bool() { self.b.compare(op, x, y) } else { self.b.compare(op, y, x) }
    }

    fn condition(&mut self) -> Value {
        match self.rng.u32(..8) {
            0 => {
                let [x, y] = [(); 2].map(|()| self.condition());
                let op = self.pick(&[And, Or, Xor]);
                self.b.binary(op, x, y)
            }
            1 => {
                let inverse = self.condition();
                self.b.not(inverse)
            }
            2..5 => {
                let depth = self.rng.u32(..3);
                self.index_condition(depth)
            }
            _ => {
                let ty = self.pick(&TYPES);
                let [x, y] = [1, 0].map(|depth| self.value(ty, depth));
                self.compare(x, y)
            }
        }
    }

    /// An integer divisor is made positive.
    fn divide(&mut self, x: Value, y: Value) -> Value {
        let y = self.b.binary_imm(Max, y, 1);
        let op = self.pick(&[Div, Rem]);
        self.b.binary(op, x, y)
    }

    fn value(&mut self, ty: Scalar, depth: u32) -> Value {
        let value = match self.rng.u32(..if depth == 0 { 6 } else { 19 }) {
            0 => self.constant(ty),
            1 => self.values[self.rng.usize(..self.values.len())],
            2 | 3 => self.b.get(self.vars[self.rng.usize(..self.vars.len())]),
            4..7 => self.load(depth),
            7 => {
                let ty = self.pick(&TYPES[..8]);
                self.index(ty, 3)
            }
            8 => {
                let condition = self.condition();
                let [x, y] = [(); 2].map(|()| self.value(ty, depth - 1));
                self.b.select(condition, x, y)
            }
            9 => self.condition(),
            10 => {
                let other = self.pick(&TYPES);
                self.value(other, depth - 1)
            }
            11 => self.weighted_bytes(),
            12 => self.fields(),
            _ => self.arithmetic(ty, depth - 1),
        };
        self.b.cast(ty, value)
    }

    fn arithmetic(&mut self, ty: Scalar, depth: u32) -> Value {
        let x = self.value(ty, depth);
        let y = if self.rng.u32(..3) == 0 { self.constant(ty) } else { self.value(ty, depth) };
        match (self.rng.u32(..8), ty.is_float()) {
            (0, true) => {
                let op = self.pick(&[UnaryOp::Neg, UnaryOp::Abs, UnaryOp::Sqrt, UnaryOp::Floor, UnaryOp::RoundEven]);
                self.b.unary(op, x)
            }
            (0, false) => {
                let op = self.pick(&[UnaryOp::Neg, UnaryOp::Not, UnaryOp::CountOnes]);
                self.b.unary(op, x)
            }
            (4, false) => {
                let zero = self.b.int(ty, 0);
                let negated = self.b.sub(zero, x);
                self.b.binary(Max, x, negated)
            }
            (1, true) => self.b.fma(x, y, x),
            (1 | 2, false) => self.divide(x, y),
            (3, false) if ty.is_unsigned() => self.b.binary(MulHigh, x, y),
            (_, true) => {
                let op = self.pick(&[Add, Sub, Mul, Div, Min, Max]);
                let result = self.b.binary(op, x, y);
                // The lesser of two zeros may be either.
                let zero = self.b.float(ty, 0.0);
                self.b.add(result, zero)
            }
            (_, false) => {
                let op = self.pick(&[Add, Add, Sub, Mul, And, Or, Xor, Shl, Shr, Min, Max]);
                self.b.binary(op, x, y)
            }
        }
    }

    /// What a filter makes of some bytes.
    fn weighted_bytes(&mut self) -> Value {
        let ty = self.pick(&[I16, U16, I32, U32]);
        let mut sum = self.constant(ty);
        for _ in 0..self.rng.u32(2..6) {
            let byte = self.value(U8, 0);
            let wide = self.b.cast(ty, byte);
            let (op, by) = self.pick(&[(Mul, 1), (Mul, 2), (Mul, 64), (Mul, 65), (Mul, 127), (Mul, 128), (Shl, 3)]);
            let term = self.b.binary_imm(op, wide, by);
            let op = self.pick(&[Add, Add, Sub]);
            sum = self.b.binary(op, sum, term);
        }
        sum
    }

    /// The indices of the fields of the item's element.
    fn field_indices(&mut self, count: u32) -> Vec<Value> {
        let ty = self.pick(&[U32, U64]);
        let position = self.b.cast(ty, self.position);
        let first = self.b.binary_imm(Mul, position, count);
        let index = |field| {
            let index = self.b.binary_imm(Add, first, field);
            self.b.cast(U64, index)
        };
        (0..count).map(index).collect()
    }

    /// A hash of most fields of an element of the input.
    fn fields(&mut self) -> Value {
        let ty = self.pick(&TYPES);
        let count = self.rng.u32(2..=4);
        let mut hash = self.b.constant(0u64);
        let mut indices = self.field_indices(count);
        indices.retain(|_| self.rng.u32(..8) > 0);
        for index in indices {
            let field = self.b.load(ty, Place { root: self.input, index });
            let bits = self.bits(field);
            let scaled = self.b.binary_imm(Mul, hash, 31);
            hash = self.b.add(scaled, bits);
        }
        hash
    }

    fn load(&mut self, depth: u32) -> Value {
        let ty = self.pick(&TYPES);
        let index = match self.rng.u32(..8) {
            0 => {
                let (place, ty) = self.own(2);
                return self.b.load(ty, place);
            }
            1 => {
                let place = self.private_place();
                return self.b.load(U32, place);
            }
            2..5 => {
                let from = self.pick(&[I32, U32, U64]);
                let any = if depth > 0 && self.rng.bool() { self.value(from, depth - 1) } else { self.index(from, 2) };
                let any = self.b.cast(U64, any);
                let (op, limit) = self.pick(&[(Min, 300), (Rem, 100), (And, 255)]);
                self.b.binary_imm(op, any, limit)
            }
            _ => {
                let stride = self.pick(&[1, 1, 1, 1, 0, 2, 3, 4, 7, -1, -2, -3]);
                let offset = self.b.binary_imm(Mul, self.position, stride);
                self.b.binary_imm(Add, offset, INPUT_WORDS as u64 / 2 + self.rng.u64(..9))
            }
        };
        self.b.load(ty, Place { root: self.input, index })
    }

    /// An element of an output that no other item has.
    fn own(&mut self, output: usize) -> (Place, Scalar) {
        let (root, ty, count) = self.outputs[output];
        let first = self.b.binary_imm(Mul, self.position, count);
        (Place { root, index: self.b.binary_imm(Add, first, self.rng.u32(..count)) }, ty)
    }

    fn private_place(&mut self) -> Place {
        let any = self.values[self.rng.usize(..self.values.len())];
        let any = self.b.cast(U64, any);
        Place { root: self.private, index: self.b.binary_imm(And, any, 3) }
    }

    fn block(&mut self, depth: u32) -> Vec<falx_ir::Inst> {
        let in_scope = self.values.len();
        self.b.open();
        (0..self.rng.u32(1..4)).for_each(|_| self.statement(depth));
        self.values.truncate(in_scope);
        self.b.close()
    }

    fn statement(&mut self, depth: u32) {
        match self.rng.u32(..14) {
            0..3 if depth > 0 => {
                let condition = self.condition();
                let mut then = self.block(depth - 1);
                let mut otherwise = if self.rng.bool() { self.block(depth - 1) } else { Vec::new() };
                if self.rng.u32(..3) == 0 {
                    [then, otherwise] = self.short_sides();
                }
                for _ in 0..self.rng.u32(..5).saturating_sub(2) {
                    let output = self.rng.usize(..3);
                    for side in [&mut then, &mut otherwise] {
                        self.b.open();
                        self.b.splice(std::mem::take(side));
                        self.store(output);
                        *side = self.b.close();
                    }
                }
                self.b.push(Op::If(condition, then, otherwise));
            }
            3 | 4 if depth > 0 => self.repeat(depth),
            5 | 6 => self.jump(),
            7 | 8 => {
                let output = self.pick(&[0, 0, 1, 1, 2]);
                if self.rng.u32(..3) == 0 { self.fill(output) } else { self.store(output) }
            }
            9 => {
                let ty = self.pick(&TYPES);
                let value = self.value(ty, 2);
                self.values.push(value);
            }
            10 => {
                let place = self.private_place();
                let value = self.value(U32, 1);
                self.b.store(place, value);
            }
            _ => {
                let var = self.vars[self.rng.usize(..self.vars.len())];
                let value = self.value(self.b.kernel()[var].ty, 3);
                self.b.set(var, value);
            }
        }
    }

    fn store(&mut self, output: usize) {
        let (place, ty) = self.own(output);
        let value = self.value(ty, 2);
        let value = self.canonical(value);
        self.b.store(place, value);
    }

    /// Stores every field of the item's element.
    fn fill(&mut self, output: usize) {
        let (root, ty, count) = self.outputs[output];
        for index in self.field_indices(count) {
            let value = self.value(ty, 0);
            let value = self.canonical(value);
            self.b.store(Place { root, index }, value);
        }
    }

    /// The sides of a branch, which both load one element and then only compute.
    fn short_sides(&mut self) -> [Vec<falx_ir::Inst>; 2] {
        let ty = self.pick(&TYPES[..8]);
        [Add, Xor].map(|op| {
            self.b.open();
            let index = self.b.binary_imm(Add, self.position, 5);
            let loaded = self.b.load(ty, Place { root: self.input, index });
            for _ in 0..self.rng.u32(1..3) {
                let [from, to] = [(); 2].map(|()| self.vars[self.rng.usize(..self.vars.len())]);
                let old = self.b.get(from);
                let old = self.b.cast(ty, old);
                let new = self.b.binary(op, old, loaded);
                let new = self.b.cast(self.b.kernel()[to].ty, new);
                self.b.set(to, new);
            }
            self.b.close()
        })
    }

    fn repeat(&mut self, depth: u32) {
        let any = if self.rng.bool() { self.value(U32, 0) } else { self.uniform(U32) };
        let turns = self.b.binary_imm(And, any, 3);
        let zero = self.b.constant(0u32);
        let counter = self.b.var_from("turn", zero);
        let label = self.b.label();
        self.b.open();
        let turn = self.b.get(counter);
        let is_over = self.b.le(turns, turn);
        self.b.break_if(is_over, label);
        let next = self.b.binary_imm(Add, turn, 1);
        self.b.set(counter, next);
        self.values.push(turn);
        self.labels.push((label, true));
        let rest = self.block(depth - 1);
        self.labels.pop();
        self.values.pop();
        self.b.splice(rest);
        let body = self.b.close();
        self.b.push(Op::Loop(label, body, Default::default()));
    }

    fn jump(&mut self) {
        let jump = match self.labels.get(self.rng.usize(..=self.labels.len())) {
            Some(&(label, true)) if self.rng.bool() => Op::Continue(label),
            Some(&(label, _)) => Op::Break(label),
            None if self.meets => return,
            None => Op::Return,
        };
        let condition = self.condition();
        if self.rng.bool() {
            self.b.when_cold(condition, |b| b.push(jump));
        } else {
            self.b.when(condition, |b| b.push(jump));
        }
    }

    /// Takes a value from other items.
    fn meet(&mut self) {
        let [width, height, _] = self.b.kernel().group();
        let value = self.value(U32, 1);
        let theirs = match self.rng.u32(..5) {
            0 => {
                let vote = self.condition();
                self.b.emit(U64, Expr::Ballot(vote))
            }
            1 => {
                let lane = self.b.builtin(Builtin::SubgroupLane);
                let from = self.b.binary_imm(Xor, lane, 1);
                self.b.emit(U32, Expr::Shuffle(value, from))
            }
            _ => {
                let [x, y] = [0, 1].map(|axis| id(&mut self.b, Builtin::LocalId(axis)));
                let row = self.b.binary_imm(Mul, y, width);
                let own = Place { root: self.local, index: self.b.add(row, x) };
                self.b.store(own, value);
                self.b.push(Op::Barrier);
                let next = self.b.binary_imm(Add, own.index, 1);
                let next = Place { index: self.b.binary_imm(Rem, next, width * height), ..own };
                let theirs = self.b.atomic(AtomicOp::Add, next, value);
                self.b.push(Op::Barrier);
                theirs
            }
        };
        self.values.push(theirs);
        let var = self.vars[0];
        let theirs = self.b.cast(self.b.kernel()[var].ty, theirs);
        let old = self.b.get(var);
        let new = self.b.add(old, theirs);
        self.b.set(var, new);
    }
}

#[test]
fn kernels_of_every_type_match_the_interpreter() {
    let ways = Way::all();
    for seed in seeds(150) {
        let mut rng = Rng::with_seed(seed);
        let kernel = &Generator::kernel(rng.fork());
        blaming(seed, kernel, || {
            kernel.verify().unwrap();
            let near_an_end = |_| {
                let end = rng.choice([0, 0, 64, 100, 1 << 31, 1 << 32, 1 << 63]).unwrap();
                u64::wrapping_add_signed(end, rng.i64(-40..40))
            };
            let parameters: Vec<u8> = (0..2).map(near_an_end).flat_map(u64::to_le_bytes).collect();
            let items = kernel.group().iter().product::<u32>() * GROUPS;
            let mut buffers = vec![vec![0; (items * OWN_BYTES) as usize]; kernel.bindings().count()];
            buffers[0] = vec![0; 8 * INPUT_WORDS];
            rng.fill(&mut buffers[0]);

            let roots: Vec<_> = kernel.bindings().map(|(root, _)| root).collect();
            let memory: HashMap<_, _> = roots.iter().copied().zip(buffers.clone()).collect();
            let group = kernel.group();
            let mut expected = Launch { kernel, params: &parameters, memory, range: [0; 3], group };
            expected.run([GROUPS.into(), 1, 1], u64::MAX).unwrap();
            let way = &ways[seed as usize % ways.len()];
            way.launch(kernel, [GROUPS, 1, 1], &parameters, &mut buffers);
            for (root, found) in roots.into_iter().zip(buffers) {
                let wrong = found.iter().zip(&expected.memory[&root]).position(|(found, expected)| found != expected);
                assert_eq!(wrong, None, "{way} gets this byte of {root:?} wrong");
            }
        });
    }
}
