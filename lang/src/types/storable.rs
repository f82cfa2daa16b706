//! What a buffer can hold, and how the host makes sure that each element that it reads is a valid one.

use bytemuck::{CheckedBitPattern, NoUninit};

use super::{DeviceType, Type};
use crate::library::Fieldless;
use crate::shadow::HasDeviceAttribute;

/// What a buffer can hold: any [`Pod`](bytemuck::Pod) type, `bool`, or a `Copy` enum with no fields that derives
/// `DeviceType`.
///
/// A device's memory can have any bits in it. Kernels and the host both read a byte that is not zero as `true`, and
/// bits that are no variant of an enum as its first variant. So nobody ever has an invalid value.
///
/// # Safety
/// Only the derive may implement it. The type has no padding, and its `REPAIR` makes any bytes valid.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold a `{Self}`",
    note = "it holds numbers, `bool`, `Copy` enums with no fields, and types that derive `bytemuck::Pod`",
    note = "for a kernel, an enum or a struct also needs `#[derive(DeviceType)]`"
)]
pub unsafe trait Storable: Copy + 'static {
    /// What makes valid elements of any bytes, unless all are valid already.
    #[doc(hidden)]
    const REPAIR: Option<Repair>;
}

/// Overwrites each invalid element in the bytes of a whole number of them.
pub type Repair = fn(&mut [u8]);

/// The bits of a `T` that is `Pod` or `bool`.
///
/// Rust refuses one `impl` for every `Pod` type beside another for `bool`, since bytemuck might make that `Pod` too.
/// One for all that bytemuck can check would clash with the derive's, on an enum that also has bytemuck's derives.
pub trait BitsOf<T> {
    /// As [`Storable::REPAIR`].
    const REPAIR: Option<Repair>;
}

impl<T> BitsOf<T> for T {
    const REPAIR: Option<Repair> = None;
}

impl BitsOf<bool> for u8 {
    const REPAIR: Option<Repair> = Some(|bytes| bytes.iter_mut().for_each(|byte| *byte = (*byte != 0).into()));
}

// SAFETY: `NoUninit` rules padding out. Bits are `AnyBitPattern`, so a type that is its own bits needs no repair.
#[diagnostic::do_not_recommend]
unsafe impl<T: NoUninit + CheckedBitPattern<Bits: BitsOf<T>>> Storable for T {
    const REPAIR: Option<Repair> = <T::Bits as BitsOf<T>>::REPAIR;
}

/// The bytes of some elements.
#[inline]
pub fn bytes_of<T: Storable>(elements: &[T]) -> &[u8] {
    // SAFETY: a `Storable` has no padding.
    unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

/// The [`Repair`] of an enum with no fields.
pub fn repair_fieldless<T: Storable + Fieldless>(bytes: &mut [u8]) {
    let mut valid = Vec::from_iter(bytes_of(T::VALUES).chunks_exact(size_of::<T>()));
    valid.sort_unstable();
    for element in bytes.chunks_exact_mut(size_of::<T>()) {
        if valid.binary_search(&&*element).is_err() {
            element.copy_from_slice(bytes_of(&T::VALUES[..1]));
        }
    }
}

/// The element of a kernel's slice. Its two needs are one bound, so that a type which lacks both is one error.
///
/// rustc infers the parameter, and so has to choose an `impl`. If none fits, it says no more of an `Argument`.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold a `{Self}`",
    note = "it holds numbers, `bool`, `Copy` enums with no fields, and types that derive `bytemuck::Pod`",
    note = "for a kernel, an enum or a struct also needs `#[derive(DeviceType)]`"
)]
pub trait Element<Which> {
    /// `S`.
    type Argument<S>;

    /// Describes a slice of them.
    fn describe_slice<const MUTABLE: bool>() -> Type;

    /// Gives back what is passed for such a slice.
    fn pass<S>(slice: S) -> Self::Argument<S>;
}

macro_rules! elements {
    ($($which:ty: [$($bounds:tt)*];)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: DeviceType + $($bounds)*> Element<$which> for T {
            type Argument<S> = S;

            fn describe_slice<const MUTABLE: bool>() -> Type {
                if MUTABLE { <&mut [Self]>::describe() } else { <&[Self]>::describe() }
            }

            #[inline(always)]
            fn pass<S>(slice: S) -> S {
                slice
            }
        }
    )*};
}
elements! {
    (): [Storable];
    // Nothing has this one.
    bool: [HasDeviceAttribute];
}
