//! Has each [`MatrixOp::Copy`] land as late as a GPU may let it, so that a missing wait gives a wrong result on any device.
//!
//! A copy clears its piece at once, and joins the item's queue. A wait does the copies of the batches that it is for.

use falx::backend::ir::{BinaryOp, Builder, CompareOp, Kernel, Matrix, MatrixOp, Op, Place, Root, Scalar, Value, Var};

/// The copies that an item can have in flight. Any more would take the place of the first, which would never land.
const CAPACITY: u32 = 256;

/// Each entry has a copy's batch, its route, its two indices and its size, as `u64`s.
const FIELDS: u32 = 5;

pub fn delay(kernel: &Kernel) -> Kernel {
    let mut routes = Vec::new();
    kernel.walk(|inst| match &inst.op {
        Op::Matrix(copy) if copy.op == MatrixOp::Copy && !routes.contains(&route(copy)) => routes.push(route(copy)),
        _ => {}
    });
    let mut kernel = kernel.clone();
    if routes.is_empty() {
        return kernel;
    }
    let queue = kernel.rebuild(|b, body| {
        let zero = b.constant(0_u64);
        let [started, landed, batch] = ["started", "landed", "batch"].map(|name| b.var_from(name, zero));
        b.splice(body);
        Queue { entries: b.private("copies", (8 * FIELDS * CAPACITY).into()), routes, started, landed, batch }
    });
    kernel.rewrite(|b, op| match &op {
        Op::Matrix(copy) if copy.op == MatrixOp::Copy => queue.start(b, copy),
        Op::Matrix(commit) if commit.op == MatrixOp::CommitCopies => increment(b, queue.batch),
        Op::Matrix(wait) if let MatrixOp::AwaitCopies(pending) = wait.op => queue.land(b, pending),
        _ => b.push(op),
    });
    kernel
}

/// The roots that a copy goes to and comes from.
fn route(copy: &Matrix) -> [Root; 2] {
    [copy.places[0].root, copy.places[1].root]
}

struct Queue {
    entries: Root,
    routes: Vec<[Root; 2]>,
    /// How many copies have got so far.
    started: Var,
    landed: Var,
    /// The number of the batch that has not been committed yet.
    batch: Var,
}

impl Queue {
    fn start(&self, b: &mut Builder, copy: &Matrix) {
        let route = self.routes.iter().position(|&known| known == route(copy)).expect("every route was listed");
        let bytes = copy.args.first().copied().unwrap_or_else(|| b.constant(16_u32));
        let [to, from] = [copy.places[0], copy.places[1]];
        let fields = [b.get(self.batch), b.constant(route as u64), to.index, from.index, b.cast(Scalar::U64, bytes)];
        for (place, field) in self.entry(b, self.started).into_iter().zip(fields) {
            b.store(place, field);
        }
        increment(b, self.started);
        let none = b.constant(0_u32);
        copy_now(b, [to, from], none);
    }

    fn land(&self, b: &mut Builder, pending: u32) {
        b.repeat(|b, label| {
            let [landed, started, open] = [self.landed, self.started, self.batch].map(|var| b.get(var));
            let is_empty = b.le(started, landed);
            b.break_if(is_empty, label);
            let [batch, route, to, from, bytes] = self.entry(b, self.landed).map(|place| b.load(Scalar::U64, place));
            let due = b.binary_imm(BinaryOp::Add, batch, pending);
            let may_wait = b.le(open, due);
            b.break_if(may_wait, label);

            let bytes = b.cast(Scalar::U32, bytes);
            for (number, &[local, global]) in (0_u32..).zip(&self.routes) {
                let is_taken = b.compare_imm(CompareOp::Eq, route, number);
                let places = [Place { root: local, index: to }, Place { root: global, index: from }];
                b.when(is_taken, |b| copy_now(b, places, bytes));
            }
            increment(b, self.landed);
        });
    }

    fn entry(&self, b: &mut Builder, number: Var) -> [Place; FIELDS as usize] {
        let number = b.get(number);
        let slot = b.binary_imm(BinaryOp::Rem, number, CAPACITY);
        let first = b.binary_imm(BinaryOp::Mul, slot, FIELDS);
        std::array::from_fn(|field| Place {
            root: self.entries,
            index: b.binary_imm(BinaryOp::Add, first, field as u32),
        })
    }
}

fn copy_now(b: &mut Builder, places: [Place; 2], bytes: Value) {
    b.push(Op::Matrix(Matrix { op: MatrixOp::Copy, places: places.into(), args: vec![bytes], results: vec![] }.into()));
}

fn increment(b: &mut Builder, counter: Var) {
    let before = b.get(counter);
    let after = b.binary_imm(BinaryOp::Add, before, 1);
    b.set(counter, after);
}
