//! What a raw pointer points to. Its type need not be a [`DeviceType`], so numbers are known by their `TypeId`s.

use std::any::{TypeId, type_name};
use std::rc::Rc;

use super::{DeviceType, Kind, Type};

#[derive(Clone, PartialEq)]
pub(crate) struct Pointee {
    pub size: u64,
    /// What tells it from other types, unless it has a description.
    id: Option<TypeId>,
    /// Its description, if it is a number or an array of them.
    pub numbers: Option<Type>,
}

impl Pointee {
    pub fn of<T>() -> Self {
        Self::identify(typeid::of::<T>(), type_name::<T>(), size_of::<T>() as u64)
    }

    fn identify(id: TypeId, name: &str, size: u64) -> Self {
        macro_rules! numbers {
            ($($ty:ty)*) => { [$((TypeId::of::<$ty>(), stringify!($ty), <$ty>::describe())),*] };
        }
        let known = numbers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);
        let numbers = known.into_iter().find_map(|(its_id, its_name, ty)| {
            let len = size / ty.size;
            // No `TypeId` can be had of an array whose length is known only now. A name in another form is no match.
            let is_array = name == format!("[{its_name}; {len}]");
            let array = is_array.then(|| Type { size, align: ty.align, kind: Rc::new(Kind::Array(ty.clone(), len)) });
            array.or((its_id == id).then_some(ty))
        });
        Self { size, id: numbers.is_none().then_some(id), numbers }
    }

    /// The element and the length, if it is an array of numbers.
    pub fn as_array(&self) -> Option<(Self, u64)> {
        let Kind::Array(element, len) = &*self.numbers.as_ref()?.kind else { return None };
        Some((Self { size: element.size, id: None, numbers: Some(element.clone()) }, *len))
    }
}
