//! Spells out which parameters are small, so that the late passes and a driver's compiler know it too.
//!
//! ```text
//! n: u64 = param 0   =>   n: u64 = (param 0 as u32) as u64
//! ```
//!
//! A compiler can then count the turns of a loop that strides up to `n`, as it must to keep many loads in flight.
//!
//! **It assumes** that nothing which knows the launch's class simplifies the kernel afterwards, or the casts could go.
//!
//! **It is right** because the program serves only launches in which those parameters are below 2^31.

use crate::analysis::Interval;
use crate::{Expr, Kernel, Op, Scalar, Shape};

pub(super) fn reveal_small_parameters(kernel: &mut Kernel, shape: &Shape) {
    kernel.rewrite(|b, op| match op {
        Op::Let(old, parameter @ Expr::Param(_))
            if b.ty(old) == Scalar::U64
                && Interval::of(b.kernel(), shape, Scalar::U64, parameter, |_| None).fits(Scalar::U32) =>
        {
            let whole = b.emit(Scalar::U64, parameter);
            let low = b.cast(Scalar::U32, whole);
            let new = b.cast(Scalar::U64, low);
            b.alias(old, new);
        }
        op => b.push(op),
    });
}
