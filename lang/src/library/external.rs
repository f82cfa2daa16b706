//! Calls from a kernel to functions in native code.

use falx_ir::{self as ir, BinaryOp, Root, Scalar, Space};
use falx_macros::device;

use super::item::{Item, NdItem};
use crate::DeviceType;
use crate::lower::{Flow, Gather, Lowering, Place, Static, Value};
use crate::types::{Kind, Primitive, Type};

/// A launch's heap, for an external function to allocate from. In CUDA C++ a `&Heap` is a `FalxHeap*`.
#[derive(Debug)]
pub struct Heap(());

macro_rules! heaps {
    ($($item:ident)*) => {$(
        #[device]
        impl<const D: usize> $item<D> {
            /// The heap that the launch sizes with `.heap(bytes)`, to pass to an external function.
            pub fn heap<'a>(self) -> &'a Heap {
                native!(|cx, _| {
                    let (root, index) = (cx.b.heap(), cx.size(0));
                    Ok(Value::reference(Place::Memory { root, ty: Type::scalar(Scalar::U8), index }))
                })
            }
        }
    )*};
}
heaps!(Item NdItem);

/// What an external function can take.
#[diagnostic::on_unimplemented(
    message = "an external device function cannot take a `{Self}`",
    note = "it takes numbers, `bool`, `&Heap`, and references to what is in a buffer, which arrive as pointers"
)]
pub trait PassesToC {}

impl PassesToC for &Heap {}
impl<T: DeviceType> PassesToC for &T {}
impl<T: DeviceType> PassesToC for &mut T {}
impl<T: DeviceType> PassesToC for &[T] {}
impl<T: DeviceType> PassesToC for &mut [T] {}

macro_rules! scalars {
    ($($ty:ty)*) => {$(impl PassesToC for $ty {})*};
}
scalars!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

/// Compiles only for a type that an external function can take.
pub fn passes_to_c<T: PassesToC>() {}

/// Compiles only for a type that one can return.
pub fn returns_from_c<T: Primitive>() {}

/// Calls `symbol` on a tuple of arguments.
#[device]
pub fn call_external<A, R: DeviceType>(symbol: &str, arguments: A) -> R {
    native!(|cx, args| call(cx, &args[0], &args[1], &R::describe()), symbol, arguments)
}

fn call(cx: &mut Lowering, symbol: &Value, arguments: &Value, result: &Type) -> Flow<Value> {
    let (Value::Static(Static::Text(symbol)), Value::Record(_, arguments)) = (symbol, arguments) else {
        return cx.unexpected("a name and a tuple");
    };
    let arguments = arguments.iter().map(|value| argument(cx, symbol, value)).gather::<Vec<_>>()?;
    let result = if let Kind::Scalar(scalar) = *result.kind { Some(scalar) } else { None };
    Ok(cx.b.call_with_pointers(symbol, arguments, result).map_or_else(Value::unit, Value::Scalar))
}

/// A scalar, or a root and an offset in bytes.
fn argument(cx: &mut Lowering, symbol: &str, value: &Value) -> Flow<(Option<Root>, ir::Value)> {
    if let Value::Scalar(scalar) = value {
        return Ok((None, *scalar));
    }
    let mut place = cx.referent(value)?;
    if let Place::Run(first, _) = place {
        place = (*first).clone();
    }
    match place {
        Place::Memory { root, ty, index } if matches!(cx.b.kernel()[root].space, Space::Global(_)) => {
            Ok((Some(root), cx.b.binary_imm(BinaryOp::Mul, index, ty.align)))
        }
        _ => cx.error(format!(
            "a reference that is passed to `{symbol}` must be into one buffer, or into the heap; copy the value there"
        )),
    }
}
