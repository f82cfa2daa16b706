//! Lowers a kernel's tree to IR, by interpreting it with values that are partly known.
//!
//! Whatever is known now, such as which memory a reference points to or which closure a variable holds, stays in a
//! [`Value`]. Only scalars reach the IR. Every call is inlined.

mod array;
mod branch;
mod call;
mod capture;
mod cell;
mod chunks;
mod closure;
mod control;
mod doubles;
mod expr;
mod fieldless;
mod format;
mod frame;
mod inputs;
mod interior;
mod ladder;
mod loan;
mod loops;
mod operator;
mod overflow;
mod pattern;
mod place;
mod pointer;
mod recursion;
mod reduction;
mod reinterpret;
mod shaped;
mod text;
mod tile;
mod uses;
mod value;
mod wide;

use std::collections::HashMap;
use std::rc::Rc;

use falx_ir::{self as ir, Builder, FloatMode, Grid, Location, Message, Scalar};
use falx_syntax::{Expr, Query};

use self::frame::{Aliases, Frame};
use self::inputs::Constants;
pub(crate) use self::operator::Operator;
pub(crate) use self::place::Place;
pub(crate) use self::value::{Record, Static, Value};
use crate::instance::Callee;
use crate::queries::Answer;
use crate::reducer::{Sharing, Step};
use crate::types::{DeviceType, Type};
use crate::{Checking, LowerError};

/// How many expressions a kernel may have once every call is inlined and every loop unrolled.
const MOST_EXPRESSIONS: u32 = 1_000_000;

/// Lowering recurses as deeply as the inlined code nests, which is more than a caller's stack may have room for.
const STACK_BYTES: usize = 256 << 20;

/// How deeply expressions may nest, across calls. A build with no optimisation takes under half of the stack for that.
const DEEPEST_EXPRESSION: u32 = 20_000;

/// A name from the user's source.
type Name = &'static str;

/// The name and the type of a kernel's parameter.
type Param = (Name, fn() -> Type);

/// What `#[kernel]` knows of a kernel.
pub struct KernelDefinition {
    /// What it is launched over.
    pub grid: Grid,
    /// How freely its floats may be treated.
    pub floats: FloatMode,
    /// The parameters after the item.
    pub params: Vec<Param>,
    /// The function.
    pub body: Callee,
}

/// What a launch asks of a kernel, besides running it once for each item of a range that starts at zero.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Whether the start of the range follows its arguments, on axes x, y and z.
    pub has_start: bool,
    /// How the values of its items are combined.
    pub step: Option<Step>,
}

/// Lowers a kernel, given the launch-time constants among its arguments.
pub fn lower(constants: &[u64], kernel: KernelDefinition, usage: &Usage) -> Result<ir::Kernel, LowerError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("falx-lower".into()).stack_size(STACK_BYTES);
        match thread.spawn_scoped(scope, || lower_here(constants, &kernel, usage)) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => Err(LowerError {
                location: Location::default(),
                message: format!("cannot start a thread to compile the kernel on: {error}"),
            }),
        }
    })
}

fn lower_here(constants: &[u64], kernel: &KernelDefinition, usage: &Usage) -> Result<ir::Kernel, LowerError> {
    let mut lowering = Lowering::new(kernel);
    let outcome = crate::indirection::check()
        .or_else(|message| lowering.error(message))
        .and_then(|()| lowering.kernel(kernel, usage, &mut constants.iter()));
    match outcome {
        Ok(()) | Err(Stop::Diverged) => {
            let mut kernel = lowering.b.finish();
            doubles::drop_unused_constants(&mut kernel);
            Ok(kernel)
        }
        Err(Stop::Error(error)) => Err(*error),
    }
}

/// Why an expression gives no value.
pub(crate) enum Stop {
    /// What would follow is unreachable.
    Diverged,
    Error(Box<LowerError>),
}

pub(crate) type Flow<T> = Result<T, Stop>;

/// Collects results, up to the first that stops. `collect` would compile a dozen functions for each place that does so.
pub(crate) trait Gather<T>: Iterator<Item = Flow<T>> + Sized {
    fn gather<C: From<Vec<T>>>(self) -> Flow<C> {
        let mut all = Vec::new();
        for item in self {
            all.push(item?);
        }
        Ok(all.into())
    }
}

impl<T, I: Iterator<Item = Flow<T>>> Gather<T> for I {}

pub(crate) struct Lowering {
    pub b: Builder,
    frame: Frame,
    /// The functions being inlined, outermost first.
    calls: Vec<recursion::Inlined>,
    /// What a jump can leave, outermost first, across all of those.
    scopes: Vec<control::Scope>,
    loops: loops::Loops,
    loans: loan::Loans,
    reducing: Option<reduction::Reducing>,
    location: Location,
    overflow: overflow::OverflowChecks,
    /// Whether to leave out overflow checks and debug assertions, whatever each crate's profile says.
    as_release: bool,
    /// Whether any of `std`'s `Cell`s has been made. Until then, no value is searched for one.
    has_interiors: bool,
    /// When the closure of a tile that is being lowered started, by the clock of `loops`; or else zero.
    formula_started: u32,
    /// The number of each string that has needed one.
    texts: HashMap<Rc<str>, u64>,
    /// How many expressions have been lowered, and how many enclose the current one.
    expressions: u32,
    nesting: u32,
}

impl Lowering {
    fn new(kernel: &KernelDefinition) -> Self {
        let instance = kernel.body.open();
        let mut b = Builder::new(&instance.function.name, kernel.grid);
        b.kernel_mut().floats = kernel.floats;
        let location = match instance.function.body {
            Expr::At(location, _) => instance.locate(location),
            _ => Location::default(),
        };
        Self {
            b,
            frame: Frame::new(instance.into()),
            calls: Vec::new(),
            scopes: Vec::new(),
            loops: loops::Loops::default(),
            loans: loan::Loans::default(),
            reducing: None,
            location,
            overflow: overflow::OverflowChecks::default(),
            as_release: Checking::chosen() == Ok(Checking::AsRelease),
            has_interiors: false,
            formula_started: 0,
            texts: HashMap::new(),
            expressions: 0,
            nesting: 0,
        }
    }

    fn kernel(&mut self, kernel: &KernelDefinition, usage: &Usage, constants: Constants<'_, '_>) -> Flow<()> {
        let mut args = vec![Value::unit()];
        args.extend(self.parameters(&kernel.params, constants)?);
        if let Grid::Range(dimensions) = kernel.grid {
            if usage.has_start {
                let start = self.parameters(&[("start", <(usize, usize, usize)>::describe)], constants)?;
                self.b.kernel_mut().start = self.positions(&start[0], dimensions.into())?;
            }
            if usage.step.is_some_and(|step| step.sharing == Sharing::Groups) {
                self.b.kernel_mut().grid = Grid::NdRange(dimensions);
            }
        }
        match &usage.step {
            Some(step) => self.reduce(kernel.body, args, step, constants),
            None => self.call(kernel.body, args).map(drop),
        }
    }

    /// What rustc said of the function being inlined.
    fn answer(&self, query: Query) -> &Answer {
        &self.frame.instance[query]
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Flow<T> {
        Err(Stop::Error(Box::new(LowerError { location: self.location, message: message.into() })))
    }

    /// For a value that is not of the kind that rustc's types promise, which means that rustc did something unseen.
    pub fn unexpected<T>(&self, wanted: &str) -> Flow<T> {
        self.error(format!(
            "expected {wanted} here; device code does not support the conversion or the overloading that this relies on"
        ))
    }

    /// Counts one more expression against the limit.
    fn spend(&mut self) -> Flow<()> {
        self.expressions += 1;
        if self.expressions > MOST_EXPRESSIONS {
            return self.error(format!(
                "the kernel has more than {MOST_EXPRESSIONS} expressions once its calls are inlined and its loops \
                 unrolled; call a large function from a loop, not from many places"
            ));
        }
        Ok(())
    }

    /// Lowers one more level of nesting, unless that would overflow the stack.
    fn deeper<T>(&mut self, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        if self.nesting == DEEPEST_EXPRESSION {
            return self.error(format!(
                "expressions nest more than {DEEPEST_EXPRESSION} deep here once calls are inlined; write a loop, or \
                 keep the parts in variables"
            ));
        }
        self.nesting += 1;
        let result = lower(self);
        self.nesting -= 1;
        result
    }

    fn at<T>(&mut self, location: falx_syntax::Location, lower: impl FnOnce(&mut Self) -> T) -> T {
        let location = self.frame.instance.locate(location);
        let outer = std::mem::replace(&mut self.location, location);
        let outer_span = self.b.span();
        self.b.at(location);
        let result = lower(self);
        self.location = outer;
        self.b.set_span(outer_span);
        result
    }

    /// Faults with `message` unless `holds` is true.
    pub fn check(&mut self, holds: ir::Value, message: Message) -> Flow<()> {
        self.b.check(holds, message);
        if self.known(holds) == Some(0) { Err(Stop::Diverged) } else { Ok(()) }
    }

    /// The value of an integer or a `bool`, if that is known now.
    pub fn known(&self, value: ir::Value) -> Option<i128> {
        self.b.as_const(value).map(ir::Const::as_int)
    }

    /// A constant index or length.
    pub fn size(&mut self, size: u64) -> ir::Value {
        self.b.int(Scalar::U64, size)
    }
}
