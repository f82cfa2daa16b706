//! The instructions, and what each means.
//!
//! Every operation means what it does in a release build of Rust, unless it says otherwise.

use crate::{Const, Label, Matrix, Message, Packed, Root, Scalar, Span, Tile, Value, Var};

/// Instructions that run in order. Nothing follows a jump in its block.
pub type Block = Vec<Inst>;

/// Whether a block starts with [`Op::Cold`], so that a compiler should keep it out of the way of the rest.
pub fn is_cold(block: &[Inst]) -> bool {
    block.first().is_some_and(|first| first.op == Op::Cold)
}

/// An operation, and where in the user's source it came from.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// Where it came from.
    pub span: Span,
}

/// A scalar in memory. It is in bounds whenever it is accessed, and is never a `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The memory.
    pub root: Root,
    /// A `u64` that counts from the start of the root, in units of the type that is accessed. Legalising makes it a
    /// `u32` for a target without [64-bit integers](crate::Target::long_integers).
    pub index: Value,
}

/// A statement.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Op {
    /// Defines a value.
    Let(Value, Expr),
    /// Assigns to a variable.
    Set(Var, Value),
    /// Writes to memory.
    Store(Place, Value),
    /// Writes to memory as a relaxed atomic.
    AtomicStore(Place, Value),
    /// Defines values of one type from consecutive places of a global or local root. Together they are 8 or 16 bytes, and the
    /// address of the first is a multiple of that.
    LoadWide(Vec<Value>, Place),
    /// The store that matches [`Op::LoadWide`].
    StoreWide(Place, Vec<Value>),
    /// Waits for every item of the group, and makes their writes to local and global memory visible to each other.
    /// In device form, all items of a group reach the same barriers in the same order.
    Barrier,
    /// A sequentially consistent fence on local and global memory.
    Fence(Scope),
    /// Calls [`Kernel::externals`](crate::Kernel::externals)`[function]`.
    Call {
        /// The position of its declaration.
        function: u32,
        /// Its arguments.
        args: Vec<Value>,
        /// Defined as its result.
        result: Option<Value>,
    },
    /// Source form only: the item faults with the message unless the value is true.
    Check(Value, Message),
    /// Source form only: writes the message to the host's standard output.
    Print(Message),
    /// Only until [`lower_tiles`](crate::lower_tiles) has run: an operation on tiles.
    Tile(Box<Tile>),
    /// An operation of matrix units. Legalising leaves none for a target that does not offer them.
    Matrix(Box<Matrix>),
    /// Does nothing, but hints that control seldom gets here, as `std::hint::cold_path` does. Each block that only a
    /// fault leads to starts with it; see [`is_cold`].
    Cold,
    /// Runs the first block if the value is true, else the second.
    If(Value, Block, Block),
    /// Runs a block that [`Op::Break`] can leave.
    Block(Label, Block),
    /// Runs a block again and again, until a jump leaves it.
    Loop(Label, Block, Unroll),
    /// Jumps to just after an enclosing block or loop.
    Break(Label),
    /// Jumps to the start of an enclosing loop.
    Continue(Label),
    /// Ends the item.
    Return,
}

/// What defines a value. The type of the result is that of the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A constant.
    Const(Const),
    /// [`Kernel::params`](crate::Kernel::params)`[n]`.
    Param(u32),
    /// An id or a size.
    Builtin(Builtin),
    /// What a variable holds now.
    Get(Var),
    /// An operation on one value.
    Unary(UnaryOp, Value),
    /// An operation on two values of the result's type.
    Binary(BinaryOp, Value, Value),
    /// A function of a float, to within the device's stated error.
    Math(MathOp, Value),
    /// `a * b + c`, rounded once.
    Fma(Value, Value, Value),
    /// Compares two values of one type. `bool`s have only `Eq` and `Ne`.
    Compare(CompareOp, Value, Value),
    /// The second value if the first is true, else the third.
    Select(Value, Value, Value),
    /// Rust's `as`, to a different type: floats saturate, and NaN becomes 0. A `bool` casts only to integers, and
    /// nothing casts to it.
    Cast(Value),
    /// The same bits, from a float to an integer of its size or back.
    Bitcast(Value),
    /// The same integer, with its origin hidden from the driver's compiler, so that it is not loaded a second time
    /// between its bounds check and its use.
    Opaque(Value),
    /// Reads from memory.
    Load(Place),
    /// Reads from memory as a relaxed atomic. Atomics are of 32 or 64 bits, in local or global memory.
    AtomicLoad(Place),
    /// Updates memory as a relaxed atomic, and gives what it held before.
    Atomic(AtomicOp, Place, Value),
    /// Stores the second integer if memory holds the first, and gives what it held before. Relaxed, and never fails
    /// spuriously.
    CompareExchange(Place, Value, Value),
    /// The first `u32`, as the lane named by the second has it; unspecified if there is no such lane.
    /// In device form, all items of a subgroup reach the same subgroup operations in the same order.
    Shuffle(Value, Value),
    /// A `u64` whose bit `n` is the `bool` of lane `n`, and zero where there is no such lane.
    Ballot(Value),
    /// Source form only: takes that many bytes (a `u64`) from the heap, and gives their offset in the heap's root.
    /// That is a multiple of 16, or `u64::MAX` if there is no room.
    Alloc(Value),
}

/// An id or a size. Dimensions count as the user does, the last fastest; axes are x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// Source form: the item's `u64` id in a dimension of the whole range.
    Id(u8),
    /// Source form: the `u64` size of a dimension of the whole range.
    Range(u8),
    /// Source form, `NdRange`: the item's `u64` id in a dimension of its group.
    IdInGroup(u8),
    /// Source form, `NdRange`: the `u64` size of a dimension of the group.
    GroupSize(u8),
    /// Source form, `NdRange`: the group's `u64` id in a dimension.
    Group(u8),
    /// Source form, `NdRange`: the `u64` number of groups in a dimension.
    GroupCount(u8),
    /// Source form, `NdRange`: the `u32` size of a subgroup, if the items of the group fill subgroups in order, and
    /// otherwise 1. It needs no [`Feature`](crate::Feature), and nor does code that it rules out; see
    /// [`Kernel::fix_subgroups`](crate::Kernel::fix_subgroups).
    OrderedLanes,
    /// Device form, and axis x of `Tiles`: the item's `u32` id on an axis of its group.
    LocalId(u8),
    /// Device form: the group's `u32` id on an axis of the dispatch.
    GroupId(u8),
    /// The `u32` number of lanes in a full subgroup: a power of two, at most 64.
    SubgroupSize,
    /// The item's `u32` lane. A partial subgroup has the lowest lanes.
    SubgroupLane,
    /// The `u32` id of the item's subgroup in its group.
    SubgroupId,
}

impl Builtin {
    /// The type of its value.
    pub const fn ty(self) -> Scalar {
        match self {
            Self::OrderedLanes
            | Self::LocalId(_)
            | Self::GroupId(_)
            | Self::SubgroupSize
            | Self::SubgroupLane
            | Self::SubgroupId => Scalar::U32,
            Self::Id(_)
            | Self::Range(_)
            | Self::IdInGroup(_)
            | Self::GroupSize(_)
            | Self::Group(_)
            | Self::GroupCount(_) => Scalar::U64,
        }
    }
}

/// An operation on one value. The result has the operand's type, except in the conversions of halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Negates a float, or an integer with wrapping.
    Neg,
    /// Inverts a `bool`, or the bits of an integer.
    Not,
    /// The absolute value of a float.
    Abs,
    /// The correctly rounded square root.
    Sqrt,
    /// Rounds a float down.
    Floor,
    /// Rounds a float up.
    Ceil,
    /// Rounds a float towards zero.
    Trunc,
    /// Rounds a float to the nearest integer, ties to even.
    RoundEven,
    /// The number of set bits.
    CountOnes,
    /// The number of zeros above the highest set bit; the width for 0.
    LeadingZeros,
    /// The number of zeros below the lowest set bit; the width for 0.
    TrailingZeros,
    /// The bits in reverse order.
    ReverseBits,
    /// The `f32` that equals the `f16` in the low half of a `u32`.
    FromF16,
    /// A `u32` that holds the `f16` nearest to an `f32`, ties to even.
    ToF16,
    /// The same for `bf16`. Legalising leaves it only where the target has
    /// [`bfloat_conversions`](crate::Target::bfloat_conversions).
    ToBf16,
}

/// An operation on two values of one type. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// The sum.
    Add,
    /// The difference.
    Sub,
    /// The product.
    Mul,
    /// The upper half of the double-width product of unsigned integers.
    MulHigh,
    /// The quotient. For integers it is never reached with a divisor of 0, nor as `MIN / -1`.
    Div,
    /// The remainder, with the sign of the dividend, under the same rule. For floats it is C's `fmod`.
    Rem,
    /// Bitwise and, also of `bool`s.
    And,
    /// Bitwise or, also of `bool`s.
    Or,
    /// Bitwise exclusive or, also of `bool`s.
    Xor,
    /// Shifts left, by the count modulo the width.
    Shl,
    /// Shifts right, by the count modulo the width; arithmetic if the type is signed.
    Shr,
    /// The lesser. Of a NaN and a number it is the number; of two zeros, either.
    Min,
    /// The greater, likewise.
    Max,
    /// `powf`, to within the device's stated error.
    Pow,
    /// `atan2`, likewise.
    Atan2,
    /// `hypot`, likewise.
    Hypot,
    /// Arithmetic on the halves in two `u32`s. Only legalising makes it, for a target that has
    /// [`packed_halves`](crate::Target::packed_halves).
    Packed(Packed),
}

/// A function of one float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the method of `f64` of the same name")]
pub enum MathOp {
    Exp,
    Exp2,
    ExpM1,
    Ln,
    Ln1p,
    Log2,
    Log10,
    Cbrt,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
}

/// A comparison. With a NaN, only `Ne` is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    /// `==`
    Eq,
    /// `!=`
    Ne,
    /// `<`
    Lt,
    /// `<=`
    Le,
}

/// An atomic update. Floats have only `Add`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the `fetch_` method, or `swap`, of Rust's atomics")]
pub enum AtomicOp {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Swap,
}

/// The items that a fence orders memory for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// Those of the group.
    Group,
    /// All on the device.
    Device,
}

/// A hint to the driver's compiler, which an emitter may ignore.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Unroll {
    /// The compiler decides.
    #[default]
    Auto,
    /// Unroll completely.
    Full,
    /// Unroll this many times; 1 keeps the loop as it is.
    By(u32),
}
