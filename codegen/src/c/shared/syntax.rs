//! What a dialect must say for itself.

use falx_ir::{AtomicOp, BinaryOp, Place, Scalar, Scope, Space, Value};

use super::{Emitter, Prelude, Text};

/// No NVIDIA device has another size of subgroup.
pub const WARP: u32 = 32;

/// The spelling of one dialect. Each expression has exactly the type of the IR's.
///
/// A *word* is a `u32` or a `u64`.
pub trait Syntax: Sized {
    /// What comes before a helper function's result type.
    const HELPER: &str;
    /// What comes before a constant table's element type.
    const TABLE: &str;
    /// The suffix of a 64-bit literal.
    const LONG: &str;
    /// The suffix of a function such as `sqrt`, for `f32`.
    const SINGLE: &str;
    /// How deeply braces may nest. Beyond that, labels take their place.
    const DEEPEST_BRACES: usize = usize::MAX;

    // Numbers.

    /// The dialect's own name for a type. The text defines Rust's names as these, and uses Rust's.
    fn type_name(ty: Scalar) -> &'static str;
    /// The bits of a float as an integer of its size, or the reverse.
    fn reinterpret(value: &Text, from: Scalar, to: Scalar) -> Text;
    /// A sum, a difference or a product of floats, if the plain operator will not do.
    fn unfused(&self, _op: BinaryOp, _ty: Scalar, _a: &Text, _b: &Text) -> Option<Text> {
        None
    }
    /// The body of a function of `x` that is Rust's `as`, if there is a better one than comparing with the bounds.
    fn saturating_cast(_from: Scalar, _to: Scalar) -> Option<String> {
        None
    }
    fn count_ones(word: Scalar, value: &Text) -> Text;
    fn leading_zeros(word: Scalar, value: &Text) -> Text;
    fn reverse_bits(prelude: &mut Prelude<Self>, word: Scalar, value: &Text) -> Text;
    fn mul_high(word: Scalar, a: &Text, b: &Text) -> Text;
    /// The `f32` that the `u16` holds as an `f16`.
    fn from_f16(prelude: &mut Prelude<Self>, bits: &Text) -> Text;
    /// A `u32` that holds the nearest `f16`.
    fn to_f16(prelude: &mut Prelude<Self>, value: &Text) -> Text;
    /// The same for `bf16`, in a dialect whose targets may have that.
    fn to_bf16(_prelude: &mut Prelude<Self>, _value: &Text) -> Text {
        unreachable!("the conversion has been expanded")
    }
    /// Packed arithmetic on two `u32`s, likewise.
    fn packed(_prelude: &mut Prelude<Self>, op: falx_ir::Packed, _a: &Text, _b: &Text) -> Text {
        unreachable!("{op:?} is not offered")
    }
    /// Appends an operation of matrix units, likewise.
    fn matrix(_emitter: &mut Emitter<'_, Self>, matrix: &falx_ir::Matrix) {
        unreachable!("{matrix:?} has been expanded")
    }
    /// The body of a function that gives its argument `n` back, where the compiler cannot see that it does.
    fn opaque(word: Scalar) -> String;

    // Memory.

    /// What comes before the type that a pointer points to, with a space after it if it is not empty.
    fn address_space(space: &Space) -> &'static str;
    /// An lvalue for a place of type `ty`, if indexing its array will not do. `pointee` is the name to give that type.
    fn element(_emitter: &Emitter<'_, Self>, _place: Place, _ty: Scalar, _pointee: &str) -> Option<Text> {
        None
    }
    /// The vector type that holds `count` of `ty`, and the type of its components, which may each pack several.
    fn vector(ty: Scalar, count: u32) -> (String, Scalar);
    /// The name of a vector's field.
    fn component(position: usize) -> String;
    /// What makes a vector when it is called with the components.
    fn constructor(vector: &str) -> String;
    fn atomic_load(emitter: &mut Emitter<'_, Self>, place: Place, ty: Scalar) -> Text;
    fn atomic_store(emitter: &mut Emitter<'_, Self>, place: Place, value: Value) -> Text;
    fn atomic(emitter: &mut Emitter<'_, Self>, op: AtomicOp, place: Place, value: Value) -> Text;
    /// The name of the function that compares and exchanges a word.
    fn compare_exchange(prelude: &mut Prelude<Self>, word: Scalar) -> String;
    fn fence(prelude: &mut Prelude<Self>, scope: Scope) -> Text;

    // Groups and subgroups.

    fn local_id(axis: u8) -> Text;
    fn group_id(axis: u8) -> Text;
    fn barrier() -> Text;
    fn subgroup_size(&self) -> u32 {
        WARP
    }
    /// The item's lane and its subgroup's id, unless items fill subgroups in the order of their ids.
    fn subgroup_position(&self) -> Option<[Text; 2]> {
        None
    }
    fn shuffle(emitter: &mut Emitter<'_, Self>, value: &Text, lane: &Text) -> Text;
    /// The votes as a `u32`.
    fn ballot(emitter: &mut Emitter<'_, Self>, vote: &Text) -> Text;

    /// What ends the launch, in a function that has no launch to report a fault to.
    fn trap() -> Text;
}
