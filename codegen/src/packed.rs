//! The PTX of packed arithmetic, which CUDA C++ holds as inline assembly.

use falx_ir::{Half, Packed};

/// A name for it, and instructions whose operands are `%0` for the result, and then `%1` and `%2`.
///
/// An explicit rounding keeps the assembler from fusing a product with a sum.
pub(crate) fn assembly(op: Packed) -> (&'static str, String) {
    // Before Hopper, `bf16` has only this operation. A product by one, or a sum with minus zero, changes nothing.
    let fused = |constant: u32, operands| {
        format!("{{ .reg .b32 $k; mov.b32 $k, {:#x}; fma.rn.bf16x2 %0, {operands}; }}", constant * 0x1_0001)
    };
    match op {
        Packed::Add(Half::F16) => ("add_f16x2", "add.rn.f16x2 %0, %1, %2;".to_owned()),
        Packed::Sub(Half::F16) => ("sub_f16x2", "sub.rn.f16x2 %0, %1, %2;".to_owned()),
        Packed::Mul(Half::F16) => ("mul_f16x2", "mul.rn.f16x2 %0, %1, %2;".to_owned()),
        Packed::Add(Half::Bf16) => ("add_bf16x2", fused(0x3f80, "%2, $k, %1")),
        Packed::Sub(Half::Bf16) => ("sub_bf16x2", fused(0xbf80, "%2, $k, %1")),
        Packed::Mul(Half::Bf16) => ("mul_bf16x2", fused(0x8000, "%1, %2, $k")),
    }
}
