//! How CUDA spells what C does not have.

use falx_ir::Scalar::{F32, F64, I32, I64, U32, U64};
use falx_ir::{AtomicOp, BinaryOp, Matrix, Packed, Place, Scalar, Scope, Space, Value};

use super::Cuda;
use crate::c::shared::{Emitter, Prelude, Syntax, Text, atomic_type};

const FIELDS: [&str; 4] = ["x", "y", "z", "w"];

/// Lanes that a partial warp lacks count as having exited, so the full mask is always right.
const EVERY_LANE: &str = "~0u";

impl Syntax for Cuda {
    const HELPER: &str = "static __device__ __forceinline__";
    /// In global memory: constant memory is small, and slow when items read different entries.
    const TABLE: &str = "static __device__ const";
    const LONG: &str = "ll";
    const SINGLE: &str = "f";

    fn type_name(ty: Scalar) -> &'static str {
        match ty {
            Scalar::Bool => "bool",
            Scalar::I8 => "signed char",
            Scalar::I16 => "short",
            Scalar::I32 => "int",
            Scalar::I64 => "long long",
            Scalar::U8 => "unsigned char",
            Scalar::U16 => "unsigned short",
            Scalar::U32 => "unsigned int",
            Scalar::U64 => "unsigned long long",
            Scalar::F32 => "float",
            Scalar::F64 => "double",
        }
    }

    fn reinterpret(value: &Text, from: Scalar, to: Scalar) -> Text {
        match (from, to) {
            (F32, _) => Text::call("__float_as_uint", &[value]).convert(U32, to),
            (F64, _) => Text::call("__double_as_longlong", &[value]).convert(I64, to),
            (_, F32) => Text::call("__uint_as_float", &[&value.convert(from, U32)]),
            _ => Text::call("__longlong_as_double", &[&value.convert(from, I64)]),
        }
    }

    fn unfused(&self, op: BinaryOp, ty: Scalar, a: &Text, b: &Text) -> Option<Text> {
        let names = [(BinaryOp::Add, "add"), (BinaryOp::Sub, "sub"), (BinaryOp::Mul, "mul")];
        let (_, name) = names.into_iter().find(|&(fusable, _)| self.exported && fusable == op)?;
        Some(Text::call(format!("__{}{name}_rn", if ty == F32 { 'f' } else { 'd' }), &[a, b]))
    }

    /// This one instruction has Rust's meaning. Its wider forms do not take NaN to zero.
    fn saturating_cast(from: Scalar, to: Scalar) -> Option<String> {
        let ptx = match (from, to) {
            (F32, I32) => "s32",
            (F32, U32) => "u32",
            _ => return None,
        };
        Some(format!("{to} n;\nasm(\"cvt.rzi.{ptx}.f32 %0, %1;\" : \"=r\"(n) : \"f\"(x));\nreturn n;"))
    }

    fn count_ones(word: Scalar, value: &Text) -> Text {
        on_bits("__popc", word, value).convert(I32, word)
    }

    fn leading_zeros(word: Scalar, value: &Text) -> Text {
        on_bits("__clz", word, value).convert(I32, word)
    }

    fn reverse_bits(_: &mut Prelude<Self>, word: Scalar, value: &Text) -> Text {
        on_bits("__brev", word, value)
    }

    fn mul_high(word: Scalar, a: &Text, b: &Text) -> Text {
        Text::call(if word == U64 { "__umul64hi" } else { "__umulhi" }, &[a, b])
    }

    fn from_f16(prelude: &mut Prelude<Self>, bits: &Text) -> Text {
        let body = "f32 x;\nasm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(x) : \"h\"(bits));\nreturn x;";
        Text::call(prelude.function("f32", "f16_to_f32", "u16 bits", body), &[bits])
    }

    fn to_f16(prelude: &mut Prelude<Self>, value: &Text) -> Text {
        let body = "u16 bits;\nasm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(bits) : \"f\"(x));\nreturn bits;";
        Text::call(prelude.function("u32", "f32_to_f16", "f32 x", body), &[value])
    }

    fn to_bf16(prelude: &mut Prelude<Self>, value: &Text) -> Text {
        let body =
            "u32 bits;\nasm(\"cvt.rn.bf16x2.f32 %0, %1, %2;\" : \"=r\"(bits) : \"f\"(0.0f), \"f\"(x));\nreturn bits;";
        Text::call(prelude.function("u32", "f32_to_bf16", "f32 x", body), &[value])
    }

    fn packed(prelude: &mut Prelude<Self>, op: Packed, a: &Text, b: &Text) -> Text {
        let (name, text) = crate::packed::assembly(op);
        let body = format!("u32 c;\nasm(\"{text}\" : \"=r\"(c) : \"r\"(a), \"r\"(b));\nreturn c;");
        Text::call(prelude.function("u32", name, "u32 a, u32 b", &body), &[a, b])
    }

    fn matrix(emitter: &mut Emitter<'_, Self>, matrix: &Matrix) {
        emitter.matrix(matrix);
    }

    fn opaque(word: Scalar) -> String {
        format!("asm(\"\" : \"+{}\"(n));\nreturn n;", if word == U32 { 'r' } else { 'l' })
    }

    fn address_space(_: &Space) -> &'static str {
        ""
    }

    /// No vector has more than four components, so narrow values travel packed in words.
    fn vector(ty: Scalar, count: u32) -> (String, Scalar) {
        let (name, component) = match ty {
            Scalar::Bool | Scalar::I8 | Scalar::I16 | Scalar::U8 | Scalar::U16 | Scalar::U32 => ("uint", U32),
            Scalar::I64 => ("longlong", ty),
            Scalar::U64 => ("ulonglong", ty),
            Scalar::I32 | Scalar::F32 | Scalar::F64 => (Self::type_name(ty), ty),
        };
        (format!("{name}{}", count * ty.size() / component.size()), component)
    }

    fn component(position: usize) -> String {
        FIELDS[position].to_owned()
    }

    fn constructor(vector: &str) -> String {
        format!("make_{vector}")
    }

    /// A volatile access is a relaxed atomic.
    fn atomic_load(emitter: &mut Emitter<'_, Self>, place: Place, ty: Scalar) -> Text {
        Text::tight(format!("*{}", emitter.address(place, ty, &format!("volatile {ty}"))))
    }

    fn atomic_store(emitter: &mut Emitter<'_, Self>, place: Place, value: Value) -> Text {
        Self::atomic_load(emitter, place, emitter.kernel.ty(value)).infix("=", emitter.value(value).bare)
    }

    fn atomic(emitter: &mut Emitter<'_, Self>, op: AtomicOp, place: Place, value: Value) -> Text {
        let function = match op {
            AtomicOp::Add => "atomicAdd",
            AtomicOp::Min => "atomicMin",
            AtomicOp::Max => "atomicMax",
            AtomicOp::And => "atomicAnd",
            AtomicOp::Or => "atomicOr",
            AtomicOp::Xor => "atomicXor",
            AtomicOp::Swap => "atomicExch",
        };
        emitter.call_atomic(function, place, atomic_type(op, emitter.kernel.ty(value)), &[value])
    }

    fn compare_exchange(_: &mut Prelude<Self>, _: Scalar) -> String {
        "atomicCAS".to_owned()
    }

    fn fence(_: &mut Prelude<Self>, scope: Scope) -> Text {
        Text::tight(match scope {
            Scope::Group => "__threadfence_block()",
            Scope::Device => "__threadfence()",
        })
    }

    fn local_id(axis: u8) -> Text {
        Text::tight(format!("threadIdx.{}", FIELDS[usize::from(axis)]))
    }

    fn group_id(axis: u8) -> Text {
        Text::tight(format!("blockIdx.{}", FIELDS[usize::from(axis)]))
    }

    fn barrier() -> Text {
        Text::tight("__syncthreads()")
    }

    fn shuffle(_: &mut Emitter<'_, Self>, value: &Text, lane: &Text) -> Text {
        Text::call("__shfl_sync", &[&Text::tight(EVERY_LANE), value, lane])
    }

    fn ballot(_: &mut Emitter<'_, Self>, vote: &Text) -> Text {
        Text::call("__ballot_sync", &[&Text::tight(EVERY_LANE), vote])
    }

    fn trap() -> Text {
        Text::tight("__trap()")
    }
}

/// Calls the form of an intrinsic that takes this word.
fn on_bits(intrinsic: &str, word: Scalar, value: &Text) -> Text {
    Text::call(format!("{intrinsic}{}", if word == U64 { "ll" } else { "" }), &[value])
}
