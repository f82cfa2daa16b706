//! Describes a field with a `&dyn Fn` in it. No `impl` of `DeviceType` could cover every signature.

use super::{Kind, Sink, Type};

/// Stands for such a field's type in the derive. Only device code can make its value, so nothing is flattened.
pub enum Callable {}

impl Callable {
    /// It holds a reference.
    pub const BORROWS: bool = true;

    /// A type that lowering does not take from the host.
    pub fn describe() -> Type {
        Type::new::<&dyn Fn()>(Kind::Callable)
    }

    /// Gives no scalars.
    pub fn flatten<T>(_: &T, _: &mut impl Sink) {}

    /// Likewise.
    pub fn blank(_: &mut impl Sink) {}
}
