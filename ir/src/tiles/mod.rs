//! Turns a kernel that computes on tiles into scalar code for the items of a group.
//!
//! ```text
//! t = load window                for each of the item's slots: t[slot] = x[corner + row * stride + column]
//! u = map t, |x| x * x     =>    for each: u[slot] = t[slot] * t[slot]
//! store window, u                for each: if it is inside { y[corner + row * stride + column] = u[slot] }
//! ```
//!
//! One [`Layout`] says which item holds which element, of every tile in the kernel. So element-wise work and broadcasts
//! move nothing, and an item's share of a tile is just a list of values. What does move data goes through local memory.
//!
//! | module | its job |
//! |---|---|
//! | `survey`, `layout`, `plan` | What the kernel's tiles are, who holds what, and how each product is done. |
//! | `group`, `faults`, `formula` | The scalar code around the tiles, and within their closures. |
//! | `memory`, `scratch`, `exchange`, `slabs`, `product`, `prefetch` | The portable form, which every device runs. |
//! | `staging`, `copies`, `pipeline`, `running`, `overlap`, `tensor`, `pieces` | The form for a target with [matrix units](crate::Matrices). |
//! | `boxes` | What a copy engine does of that. |
//! | `elements` | Shows a tile's loads and stores to the check for races. |
//! | `cooperative` | The form for a target with [cooperative matrices](crate::Cooperative). |
//! | `scout`, `straight` | Find a loop's later loads, for any form. |
//!
//! **It is right** because all items take the same path through the scalar code, and so reach the same barriers: they
//! start with the same values, and whatever could differ between them is done by one and handed to the others.

mod boxes;
mod cooperative;
mod copies;
mod elements;
mod exchange;
mod faults;
mod formula;
mod group;
mod layout;
mod memory;
mod overlap;
mod pieces;
mod pipeline;
mod plan;
mod prefetch;
mod product;
mod running;
mod scout;
mod scratch;
mod slabs;
mod staging;
mod straight;
mod survey;
mod tensor;

use std::collections::HashMap;

use self::boxes::Signals;
use self::cooperative::Carried;
pub use self::elements::spell_out_tiles;
use self::faults::Faults;
use self::layout::Layout;
use self::memory::Source;
use self::pipeline::Pipeline;
use self::plan::Plan;
use self::prefetch::Prefetch;
use self::staging::Staged;
use self::survey::Survey;
use crate::{
    BinaryOp, Block, Builder, Builtin, CompareOp, Kernel, Label, LimitError, Matrix, MatrixOp, Op, Panels, Place, Root,
    Scalar, Space, Target, Unroll, Value, Var,
};

/// What a kernel's tiles are lowered for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TileOptions<'a> {
    /// The device.
    pub target: &'a Target,
    /// The most items that a group may have.
    pub most_items: u32,
    /// The bytes of local memory that a group may have.
    pub local_memory: u64,
    /// Whether the address of every buffer among the arguments is a multiple of 16.
    pub aligned: bool,
    /// Bit `n` says that the `n`th buffer is a [regular](crate::ArrayMap::is_regular) view at such an address.
    pub regular_views: u64,
}

impl<'a> TileOptions<'a> {
    /// The most items that tiles are ever spread over.
    pub const MOST_ITEMS: u32 = 1024;

    /// For groups of any size, and buffers at any address.
    pub fn new(target: &'a Target, local_memory: u64) -> Self {
        Self { target, most_items: Self::MOST_ITEMS, local_memory, aligned: false, regular_views: 0 }
    }
}

/// Rewrites a verified kernel over [`Grid::Tiles`](crate::Grid::Tiles) so that it has no [`Op::Tile`], and gives the
/// number of items that its groups must have. It is still in source form, and no check comes before a barrier.
///
/// It takes as much local memory as pays, and more than it may only where no less will do.
pub fn lower_tiles(source: &Kernel, options: &TileOptions<'_>) -> Result<(Kernel, u32), LimitError> {
    let survey = Survey::of(source);
    let mut plans = Plan::candidates(source, &survey, options)?.into_iter().peekable();
    loop {
        let plan = plans.next().expect("there is always a portable plan");
        let kernel = Lowering::run(source, &survey, &plan, options);
        if kernel.local_bytes() <= plan.local_memory || plans.peek().is_none() {
            return Ok((kernel, plan.layout.items()));
        }
    }
}

/// Where a tile is.
#[derive(Clone)]
enum Held {
    /// With the items. These are one's slots, row by row.
    Slots(Vec<Value>),
    /// Still in the read-only array that it was loaded from, since only products use it.
    Unread(Source),
    /// In local memory, for the same reason.
    Staged(Staged),
}

/// The state of one lowering. Its methods are in the sibling modules, by subject.
struct Lowering<'a> {
    b: Builder,
    survey: &'a Survey,
    plan: &'a Plan,
    layout: &'a Layout,
    options: &'a TileOptions<'a>,
    /// The `u32` id of the item in its group.
    item: Value,
    /// The bytes of local memory that the kernel's own arguments leave.
    spare_memory: u64,
    /// The `u32` row and column of the item's first slot.
    first: [Value; 2],
    tiles: HashMap<Value, Held>,
    /// What stands for each variable and each private array that holds tiles.
    vars: HashMap<Var, Vec<Var>>,
    arrays: HashMap<Root, Root>,
    /// The local memory for each purpose that has needed any.
    local: HashMap<&'static str, Root>,
    /// That of the innermost loop, if it has one.
    pipeline: Option<Pipeline>,
    /// Holds the number of the item's subgroup, if anything has asked for that.
    subgroup: Option<Var>,
    /// Those of the copy engine, if it loads anything.
    signals: Option<Signals>,
    /// By the first result of the product that each serves.
    prefetches: HashMap<Value, Prefetch>,
    carried: Carried,
    faults: Faults,
    /// The block that the whole group leaves to end the kernel.
    end: Label,
}

impl<'a> Lowering<'a> {
    fn run(source: &Kernel, survey: &'a Survey, plan: &'a Plan, options: &'a TileOptions<'a>) -> Kernel {
        let mut b = Builder::extend(source.clone());
        let body = std::mem::take(&mut b.kernel_mut().body);
        let item = b.builtin(Builtin::LocalId(0));
        let mut lowering = Self {
            survey,
            plan,
            layout: &plan.layout,
            options,
            item,
            spare_memory: options.local_memory.saturating_sub(source.local_bytes()),
            first: plan.layout.axes.each_ref().map(|axis| axis.first(&mut b, item)),
            tiles: HashMap::new(),
            vars: HashMap::new(),
            arrays: HashMap::new(),
            local: HashMap::new(),
            pipeline: None,
            subgroup: None,
            signals: None,
            prefetches: HashMap::new(),
            carried: Carried::default(),
            faults: Faults::new(&mut b),
            end: b.label(),
            b,
        };
        let body = lowering.nested(|this| this.block(body));
        lowering.find_subgroup();
        lowering.open_signals();
        lowering.b.push(Op::Block(lowering.end, body));
        lowering.drain();
        lowering.faults.report(&mut lowering.b);

        let mut kernel = lowering.b.finish();
        if !lowering.prefetches.is_empty() || plan.cooperation.is_some() {
            // An index after the loop would be shared with an unused one before it, and take a register all along.
            crate::remove_dead_code(&mut kernel);
        }
        if kernel.has_matrices() {
            for root in &mut kernel.roots {
                if let Space::Local(bytes) = &mut root.space {
                    *bytes = bytes.checked_next_multiple_of(Panels::ALIGNMENT.into()).unwrap_or(u64::MAX);
                }
            }
        }
        kernel
    }

    /// The local memory for a purpose, grown to at least this size.
    fn local(&mut self, purpose: &'static str, bytes: u64) -> Root {
        let root = *self.local.entry(purpose).or_insert_with(|| self.b.local(purpose, bytes));
        if let Space::Local(size) = &mut self.b.kernel_mut()[root].space {
            *size = bytes.max(*size);
        }
        root
    }

    /// The place at a `u32` index plus a constant, which is added last, where an address takes it for nothing.
    fn place(&mut self, root: Root, index: Value, offset: u32) -> Place {
        let wide = self.b.cast(Scalar::U64, index);
        Place { root, index: self.b.binary_imm(BinaryOp::Add, wide, offset) }
    }

    /// Appends an operation of matrix units, and gives its results, which have these types.
    fn matrix(&mut self, op: MatrixOp, places: &[Place], args: &[Value], types: &[Scalar]) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|&ty| self.b.value(ty)).collect();
        let matrix = Matrix { op, places: places.to_vec(), args: args.to_vec(), results: results.clone() };
        self.b.push(Op::Matrix(matrix.into()));
        results
    }

    /// Gives what `build` appends as a block of its own.
    fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let span = self.b.span();
        self.b.open();
        build(self);
        self.b.set_span(span);
        self.b.close()
    }

    fn if_else(&mut self, condition: Value, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        match self.b.as_const(condition) {
            Some(known) if known.as_bool() => then(self),
            Some(_) => otherwise(self),
            None => {
                let then = self.nested(then);
                let otherwise = self.nested(otherwise);
                self.b.push(Op::If(condition, then, otherwise));
            }
        }
    }

    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.if_else(condition, then, |_| {});
    }

    /// Appends a loop over the `u32`s below `turns`.
    fn count(&mut self, turns: u32, unroll: Unroll, turn: impl FnOnce(&mut Self, Value)) {
        let zero = self.b.constant(0_u32);
        let counter = self.b.var_from("turn", zero);
        let label = self.b.label();
        let body = self.nested(|this| {
            let current = this.b.get(counter);
            let more = this.b.compare_imm(CompareOp::Lt, current, turns);
            let done = this.b.not(more);
            this.b.break_if(done, label);
            turn(this, current);
            let next = this.b.binary_imm(BinaryOp::Add, current, 1);
            this.b.set(counter, next);
        });
        self.b.push(Op::Loop(label, body, unroll));
    }

    /// New variables that hold these values.
    fn keep(&mut self, values: &[Value]) -> Vec<Var> {
        values.iter().map(|&value| self.b.var_from("element", value)).collect()
    }

    /// New variables for so many words.
    fn registers(&mut self, words: u32) -> Vec<Var> {
        (0..words).map(|_| self.b.var("fetched", Scalar::U32)).collect()
    }

    fn get_all(&mut self, vars: &[Var]) -> Vec<Value> {
        vars.iter().map(|&var| self.b.get(var)).collect()
    }

    fn set_all(&mut self, vars: &[Var], values: &[Value]) {
        vars.iter().zip(values).for_each(|(&var, &value)| self.b.set(var, value));
    }
}
