//! The descriptions of Rust's own types.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use falx_ir::Scalar;

use super::{Adt, Composite, DeviceType, Kind, Primitive, Sink, Type, Variant};

macro_rules! primitives {
    ($take:ident: $($ty:ident $(as $wide:ident)? => $scalar:ident),*) => {$(
        impl Primitive for $ty {
            const SCALAR: Scalar = Scalar::$scalar;
        }

        // SAFETY: it is that scalar.
        unsafe impl DeviceType for $ty {
            fn describe() -> Type {
                Type::new::<Self>(Kind::Scalar(Scalar::$scalar))
            }

            #[inline]
            fn flatten(&self, sink: &mut impl Sink) {
                sink.$take((*self $(as $wide)?).into());
            }

            #[inline]
            fn blank(sink: &mut impl Sink) {
                Self::default().flatten(sink);
            }
        }
    )*};
}
primitives! {
    scalar: bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, isize as i64 => I64,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64, f32 => F32, f64 => F64
}
primitives!(count: usize as u64 => U64);

macro_rules! tuples {
    ($(($($field:ident $position:tt)*))*) => {$(
        // SAFETY: the offsets are the compiler's.
        #[allow(unused_variables, reason = "the empty tuple has nothing to flatten")]
        unsafe impl<$($field: DeviceType),*> DeviceType for ($($field,)*) {
            const BORROWS: bool = false $(|| $field::BORROWS)*;

            fn describe() -> Type {
                Type::record::<Self>(None, &[$((offset_of!(Self, $position), $field::describe())),*])
            }

            #[inline]
            fn flatten(&self, sink: &mut impl Sink) {
                $(self.$position.flatten(sink);)*
            }

            #[inline]
            fn blank(sink: &mut impl Sink) {
                $($field::blank(sink);)*
            }
        }
    )*};
}
tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}

/// Implements [`DeviceType`] by its three parts, for a type that is not a plain struct.
macro_rules! device_type {
    (
        [$($generics:tt)*] $ty:ty, borrows: $borrows:expr, $kind:expr,
        |$value:pat_param, $sink:ident| $flatten:expr, blank: $blank:expr $(,)?
    ) => {
        // SAFETY: the parts agree with each other, and with how lowering reads that kind.
        unsafe impl<$($generics)*> $crate::DeviceType for $ty {
            const BORROWS: bool = $borrows;

            fn describe() -> $crate::types::Type {
                $crate::types::Type::new::<Self>($kind)
            }

            #[inline]
            fn flatten(&self, $sink: &mut impl $crate::types::Sink) {
                let $value = self;
                $flatten
            }

            #[inline]
            fn blank($sink: &mut impl $crate::types::Sink) {
                $blank
            }
        }
    };
}
pub(crate) use device_type;

device_type! {
    [T: DeviceType, const N: usize] [T; N], borrows: T::BORROWS, Kind::Array(T::describe(), N as u64),
    |elements, sink| elements.iter().for_each(|element| element.flatten(sink)),
    blank: (0..N).for_each(|_| T::blank(sink)),
}

fn flatten_slice<T: DeviceType>(elements: &[T], sink: &mut impl Sink) {
    sink.constant(elements.len() as u64);
    elements.iter().for_each(|element| element.flatten(sink));
}

device_type! {
    [T: DeviceType] &[T], borrows: true, Kind::Slice { mutable: false, element: T::describe() },
    |elements, sink| flatten_slice(elements, sink), blank: sink.constant(0),
}
device_type! {
    [T: DeviceType] &mut [T], borrows: true, Kind::Slice { mutable: true, element: T::describe() },
    |elements, sink| flatten_slice(elements, sink), blank: sink.constant(0),
}
device_type! {
    [] &str, borrows: true, Kind::Text, |text, sink| flatten_slice(text.as_bytes(), sink), blank: sink.constant(0),
}
device_type! {
    [T: DeviceType] &T, borrows: true, Kind::Reference(T::describe()),
    |value, sink| T::flatten(value, sink), blank: T::blank(sink),
}

macro_rules! adts {
    (@variants struct $name:ident) => {};
    (@variants newtype $name:ident) => {
        fn __made_by(function: std::any::TypeId) -> Option<usize> {
            (function == $crate::types::type_of(Self)).then_some(0)
        }
    };
    (@variants enum $($variant:ident)*) => {
        fn __position(&self) -> usize {
            [$(matches!(self, Self::$variant { .. })),*].into_iter().take_while(|is_it| !is_it).count()
        }

        fn __made_by(function: std::any::TypeId) -> Option<usize> {
            [$($crate::types::type_of(Self::$variant)),*].into_iter().position(|constructor| constructor == function)
        }
    };
    ($($constant:ident: [$($generics:tt)*] $ty:ty = $keyword:ident $name:ident {
        $($variant:ident($($field:tt)*) $(= $discriminant:literal)?),*
    })*) => {$(
        pub(crate) const $constant: &Adt = &Adt {
            name: stringify!($name),
            is_enum: matches!(stringify!($keyword).as_bytes(), b"enum"),
            variants: &[$(Variant {
                name: stringify!($variant),
                fields: &[$(stringify!($field)),*],
                discriminant: [$(Some($discriminant),)? None][0],
            }),*],
        };

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Composite for $ty {
            const ADT: &'static Adt = $constant;
            adts!(@variants $keyword $($variant)*);
        }
    )*};
}
pub(crate) use adts;

adts! {
    OPTION: [T] Option<T> = enum Option { None(), Some(0) }
    RESULT: [T, E] Result<T, E> = enum Result { Ok(0), Err(0) }
    ORDERING: [] Ordering = enum Ordering { Less() = -1, Equal() = 0, Greater() = 1 }
    PHANTOM: [T: ?Sized] PhantomData<T> = struct PhantomData { PhantomData() }
    RANGE: [T] Range<T> = struct Range { Range(start end) }
    RANGE_INCLUSIVE: [T] RangeInclusive<T> = struct RangeInclusive { RangeInclusive(start end exhausted) }
    RANGE_FROM: [T] RangeFrom<T> = struct RangeFrom { RangeFrom(start) }
    RANGE_TO: [T] RangeTo<T> = struct RangeTo { RangeTo(end) }
    RANGE_TO_INCLUSIVE: [T] RangeToInclusive<T> = struct RangeToInclusive { RangeToInclusive(end) }
    RANGE_FULL: [] RangeFull = struct RangeFull { RangeFull() }
}

fn flatten_or_blank<T: DeviceType>(value: Option<&T>, sink: &mut impl Sink) {
    match value {
        Some(value) => value.flatten(sink),
        None => T::blank(sink),
    }
}

device_type! {
    [T: DeviceType] Option<T>, borrows: T::BORROWS, Kind::Enum(OPTION, vec![vec![], vec![T::describe()]]),
    |option, sink| {
        sink.tag(option.is_some().into());
        flatten_or_blank(option.as_ref(), sink);
    },
    blank: <(u32, T)>::blank(sink),
}
device_type! {
    [T: DeviceType, E: DeviceType] Result<T, E>, borrows: T::BORROWS || E::BORROWS,
    Kind::Enum(RESULT, vec![vec![T::describe()], vec![E::describe()]]),
    |result, sink| {
        sink.tag(result.is_err().into());
        flatten_or_blank(result.as_ref().ok(), sink);
        flatten_or_blank(result.as_ref().err(), sink);
    },
    blank: <(u32, T, E)>::blank(sink),
}
device_type! {
    [] Ordering, borrows: false, Kind::Enum(ORDERING, vec![vec![]; 3]),
    |ordering, sink| sink.tag((*ordering as i32 + 1) as u32), blank: sink.tag(0),
}
device_type! {
    [T: ?Sized] PhantomData<T>, borrows: false, Kind::Record(Some(PHANTOM), vec![]), |_, _sink| (), blank: (),
}
device_type! {
    [T: DeviceType] Range<T>, borrows: T::BORROWS,
    Kind::Record(
        Some(RANGE),
        [offset_of!(Self, start), offset_of!(Self, end)].map(|offset| (offset as u64, T::describe())).into(),
    ),
    |range, sink| [&range.start, &range.end].into_iter().for_each(|bound| bound.flatten(sink)),
    blank: <[T; 2]>::blank(sink),
}
// Its fields are private, so these offsets are falx's own. No buffer holds one, so the host never sees them.
device_type! {
    [T: DeviceType] RangeInclusive<T>, borrows: T::BORROWS,
    Kind::Record(Some(RANGE_INCLUSIVE), {
        let size = size_of::<T>() as u64;
        vec![(0, T::describe()), (size, T::describe()), (2 * size, bool::describe())]
    }),
    |range, sink| {
        [range.start(), range.end()].into_iter().for_each(|bound| bound.flatten(sink));
        matches!(range.end_bound(), Bound::Excluded(_)).flatten(sink);
    },
    blank: <(T, T, bool)>::blank(sink),
}
