//! The parts of the IR that only some targets have.

bitflags::bitflags! {
    /// What a target does just as the IR defines it.
    ///
    /// A kernel never fails for want of one, as it does for want of a `Feature`: [`legalize`](fn@crate::legalize)
    /// rewrites it in terms of what every target has. Each entry ends with what takes its place.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Capabilities: u64 {
        /// `f32` division and square roots that are as good as the device can make them. Otherwise the largest
        /// divisors are scaled, or, with `EXACT_F64_DIVISION` and `FUSED_MUL_ADD`, each result is corrected to the
        /// nearest.
        const FLOAT_DIVISION = 1 << 0;
        /// Correctly rounded `f64` division.
        const EXACT_F64_DIVISION = 1 << 1;
        /// `f64` division and square roots that are right to within a few units, as either of the two above implies.
        /// Otherwise they need only be as precise as those of `f32`, and each result is refined.
        const PRECISE_F64 = 1 << 28;
        /// A `mul_add` that rounds once. Otherwise it is done in integers.
        const FUSED_MUL_ADD = 1 << 2;
        /// Fusing just those products and sums that a kernel lets it fuse. Otherwise, with `FUSED_MUL_ADD`, they are
        /// fused beforehand.
        const CONTRACTION = 1 << 29;
        /// Math functions and a float `%` that are right over their whole domains. Otherwise falx supplies its own,
        /// but leaves `exp`, `exp2`, `ln`, `log2`, `sin`, `cos` and `tan` of an `f32` in a `fast_math` kernel.
        const MATH_LIBRARY = 1 << 3;
        /// A sine and a cosine that cannot be bettered. Otherwise, with `FUSED_MUL_ADD`, a moderate angle takes a quick
        /// way, nearly all of which the two share.
        const QUICK_ANGLES = 1 << 30;
        /// Conversions to and from `f16` that round to even and keep subnormals. Otherwise they are done in integers.
        const HALF_CONVERSIONS = 1 << 4;
        /// A `min` and `max` of floats that pass over NaN. Otherwise they become comparisons.
        const FLOAT_MIN_MAX = 1 << 5;
        /// Casts from floats to integers that saturate. Otherwise the float is clamped first.
        const SATURATING_CASTS = 1 << 6;

        /// Integers of 8 and 16 bits, in arithmetic and in memory. Otherwise they are parts of 32-bit words.
        const NARROW_INTEGERS = 1 << 7;
        /// The upper half of a product. Otherwise it is found by long multiplication.
        const MUL_HIGH = 1 << 8;
        /// Counting and reversing the bits of any integer. Otherwise only those of a `u32`.
        const BIT_COUNTS = 1 << 9;
        /// Reversing bits at all. Otherwise it is done by shifts.
        const REVERSE_BITS = 1 << 10;
        /// The remainder of negative integers. Otherwise it is found from the quotient.
        const SIGNED_REMAINDER = 1 << 11;
        /// Shifts that take their count modulo the width. Otherwise the count is masked first.
        const MASKED_SHIFTS = 1 << 12;

        /// Every atomic operation on floats. Otherwise they work on the bits, and an addition is a loop of
        /// compare-exchanges unless one of the next three covers it.
        const FLOAT_ATOMICS = 1 << 13;
        /// An atomic addition to an `f32` in a buffer.
        const ATOMIC_ADD_F32 = 1 << 14;
        /// An atomic addition to an `f64` in a buffer.
        const ATOMIC_ADD_F64 = 1 << 15;
        /// Those additions in local memory too.
        const LOCAL_ATOMIC_ADD = 1 << 16;

        /// Loads and stores of up to 16 bytes at once. Otherwise they are split.
        const WIDE_ACCESSES = 1 << 17;
        /// Accessing one root with several types. Otherwise such a root becomes an array of words.
        const TYPE_PUNNING = 1 << 18;
        /// Accessing one local or private array with types of several sizes. Otherwise it becomes an array of words.
        const MIXED_SIZE_ARRAYS = 1 << 19;

        /// Blocks, and jumps out of several loops at once. Otherwise they become loops and flags.
        const MULTI_LEVEL_JUMPS = 1 << 20;
        /// An [`Opaque`](crate::Expr::Opaque) that hides any value from the driver's compiler, at no cost. Otherwise a
        /// workaround hides a value behind a zero that is worked out at run time.
        const OPAQUE_VALUES = 1 << 21;
    }
}
