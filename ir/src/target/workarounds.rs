//! The one table of the bugs in drivers that falx works around.

bitflags::bitflags! {
    /// Bugs in a driver, most of them in its compiler. Each is named for what is done about it, and says which drivers need that.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Workarounds: u32 {
        /// Does the arithmetic of 8- and 16-bit integers in 32 bits, where the compiler cannot narrow it again.
        ///
        /// NVIDIA's driver 580, through every API, leaves a negated `i8` or `i16` without its sign extension. In a
        /// shader it also gives garbage for a 16-bit swap of bytes. PoCL 3.1 aborts as it narrows a 16-bit rotation whose
        /// count has 8 bits.
        const HIDE_NARROW_ARITHMETIC = 1 << 0;

        /// Keeps the compiler from tying a 64-bit difference to a comparison of its operands.
        ///
        /// NVIDIA's driver 580 takes the two, in a shader, for a saturating subtraction, and gives garbage.
        const HIDE_LONG_DIFFERENCES = 1 << 1;

        /// Truncates and rounds an `f64` by way of `floor`.
        ///
        /// lavapipe 25.0.7 gets no other rounding right on a host without AVX-512.
        const ROUND_BY_FLOOR = 1 << 2;

        /// Works each float zero out at run time.
        ///
        /// lavapipe drops `+ 0.0` and `* 0.0`, even when it is told to keep NaN and the sign of zero.
        const HIDE_FLOAT_ZEROS = 1 << 3;

        /// Gives each loop a second exit, which is never taken.
        ///
        /// lavapipe 25.0.7 makes invalid code for LLVM, which then crashes, of a loop whose only exit is in a branch
        /// that computes an invariant for use after the loop.
        const SPARE_LOOP_EXITS = 1 << 4;

        /// Makes the address of each load from a buffer or a table seem to differ between items.
        ///
        /// lavapipe 26.2 loads from a uniform device address even in a branch that no item takes.
        const DIVERGENT_LOADS = 1 << 5;

        /// Lets no branch pass a barrier by.
        ///
        /// Where one may, PoCL 3.1 takes the first item's side of a later branch for the whole group.
        const UNCONDITIONAL_BARRIERS = 1 << 6;

        /// Converts an `i64` to an `f32` by way of its magnitude.
        ///
        /// Oclgrind 21.10 rounds a signed one twice.
        const CONVERT_BY_MAGNITUDE = 1 << 7;

        /// Has the OpenCL emitter work addresses out in bytes.
        ///
        /// Intel's GPU compiler, IGC 1.0.12504, overflows its stack on an index that a loop chooses between two others,
        /// as in finding the position of a maximum.
        const COMPUTE_ADDRESSES = 1 << 8;

        /// Has the OpenCL back end switch the driver's optimiser off.
        ///
        /// Oclgrind 21.10 misreads optimised code.
        const BUILD_UNOPTIMIZED = 1 << 9;

        /// Has the OpenCL back end run the launches of one kernel one at a time, on whichever queues they are.
        ///
        /// PoCL 3.1 and 5.0 abort if launches of one kernel over ranges of different sizes overlap.
        const ONE_LAUNCH_AT_A_TIME = 1 << 10;

        /// Hides from the compiler that a long run of early exits could be nested instead.
        ///
        /// lavapipe 25.0.7 nests all that follows each `break`, `continue` or `return`, and crashes past 80 levels.
        const KEEP_EXITS_FLAT = 1 << 11;

        /// Where memory decides which barriers a group reaches, lets no branch pass one by, and has the group read
        /// from a word of local memory whether to leave a loop around one.
        ///
        /// FXC, the older compiler of DirectX 12, refuses a barrier that depends on a buffer or an atomic.
        const BROADCAST_LOOP_EXITS = 1 << 12;

        /// Makes it seem that any part of local memory may have been written from the start.
        ///
        /// FXC refuses a load from local memory that no store comes before.
        const FEIGN_LOCAL_STORES = 1 << 13;

        /// As [`BUILD_UNOPTIMIZED`](Self::BUILD_UNOPTIMIZED), but only for a kernel with a barrier.
        ///
        /// PoCL 5.0 and 6.0 crash on some optimised loops that follow a barrier.
        const BUILD_BARRIERS_UNOPTIMIZED = 1 << 14;

        /// Keeps the compiler from taking a 64-bit product and a comparison for a test of overflow.
        ///
        /// NVIDIA's driver 580 refuses a shader that asks whether the whole product of two `u32`s fits a `u32`.
        const HIDE_LONG_PRODUCTS = 1 << 15;

        /// Keeps the compiler from finding a shift in a term that conditional sums repeat.
        ///
        /// NVIDIA's assembler, from CUDA 12.0 to 13.0 at least, makes one instruction of `if c { t = u + (x >> 5) }`. It
        /// then drops a second with the same `c` and `x` as if it were the first, whatever its `u`.
        const HIDE_REPEATED_TERMS = 1 << 16;

        /// Keeps the compiler from finding a saturating sum of 64 bits, the lowest bit of as many, or a swap of two bytes.
        ///
        /// Where NVIDIA's driver 580 finds one in a shader, it saturates at 32 bits, tests an upper half against garbage, or
        /// reads some other register.
        const HIDE_LOST_IDIOMS = 1 << 17;
    }
}
