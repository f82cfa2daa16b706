//! Functions that the processor lacks. Kernels call the host's own, so their results are the host's to the bit.

#![deny(clippy::wildcard_enum_match_arm)]

use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, Type, Value, types};
use cranelift_frontend::FunctionBuilder;
use falx_ir::{BinaryOp, MathOp, Scalar};

use super::scalar::type_of;

/// The address of a C function that computes an expression, for the float type `$ty`.
macro_rules! host {
    ($ty:expr, |$($arg:ident),*| $body:expr) => {{
        extern "C" fn single($($arg: f32),*) -> f32 {
            $body
        }
        extern "C" fn double($($arg: f64),*) -> f64 {
            $body
        }
        if $ty == Scalar::F32 { single as *const () } else { double as *const () }
    }};
}

pub(super) fn function(b: &mut FunctionBuilder<'_>, op: MathOp, ty: Scalar, x: Value) -> Value {
    let function = match op {
        MathOp::Exp => host!(ty, |x| x.exp()),
        MathOp::Exp2 => host!(ty, |x| x.exp2()),
        MathOp::ExpM1 => host!(ty, |x| x.exp_m1()),
        MathOp::Ln => host!(ty, |x| x.ln()),
        MathOp::Ln1p => host!(ty, |x| x.ln_1p()),
        MathOp::Log2 => host!(ty, |x| x.log2()),
        MathOp::Log10 => host!(ty, |x| x.log10()),
        MathOp::Cbrt => host!(ty, |x| x.cbrt()),
        MathOp::Sin => host!(ty, |x| x.sin()),
        MathOp::Cos => host!(ty, |x| x.cos()),
        MathOp::Tan => host!(ty, |x| x.tan()),
        MathOp::Asin => host!(ty, |x| x.asin()),
        MathOp::Acos => host!(ty, |x| x.acos()),
        MathOp::Atan => host!(ty, |x| x.atan()),
        MathOp::Sinh => host!(ty, |x| x.sinh()),
        MathOp::Cosh => host!(ty, |x| x.cosh()),
        MathOp::Tanh => host!(ty, |x| x.tanh()),
    };
    call(b, function, &[x], type_of(ty))
}

pub(super) fn binary(b: &mut FunctionBuilder<'_>, op: BinaryOp, ty: Scalar, x: Value, y: Value) -> Value {
    let function = match op {
        BinaryOp::Rem => host!(ty, |x, y| x % y),
        BinaryOp::Pow => host!(ty, |x, y| x.powf(y)),
        BinaryOp::Atan2 => host!(ty, |x, y| x.atan2(y)),
        BinaryOp::Hypot => host!(ty, |x, y| x.hypot(y)),
        BinaryOp::Add
        | BinaryOp::Sub
        | BinaryOp::Mul
        | BinaryOp::MulHigh
        | BinaryOp::Div
        | BinaryOp::And
        | BinaryOp::Or
        | BinaryOp::Xor
        | BinaryOp::Shl
        | BinaryOp::Shr
        | BinaryOp::Min
        | BinaryOp::Max
        | BinaryOp::Packed(_) => unreachable!("{op:?} is an instruction, or takes integers"),
    };
    call(b, function, &[x, y], type_of(ty))
}

fn call(b: &mut FunctionBuilder<'_>, function: *const (), args: &[Value], result: Type) -> Value {
    let mut signature = Signature::new(b.func.signature.call_conv);
    signature.params.extend(args.iter().map(|&arg| AbiParam::new(b.func.dfg.value_type(arg))));
    signature.returns.push(AbiParam::new(result));
    let signature = b.import_signature(signature);
    let address = b.ins().iconst(types::I64, function.expose_provenance() as i64);
    let call = b.ins().call_indirect(signature, address, args);
    b.inst_results(call)[0]
}
