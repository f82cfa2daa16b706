//! Describes each of glam's types, and gives it its operators, its traits of `std` and its methods.

use ::glam::*;
use falx_macros::device;

use super::Real;
use super::lanes::{LANEWISE, OF_MATRICES, OF_SIMD, equal, into_array, lane, lane_mut, of_quaternions, regroup};
use super::matrices::{Matrix, Matrix2, Matrix3, Matrix4, Rotation};
use super::quaternions::Quaternion;
use super::vectors::{
    FloatVector, FloatVector2, FloatVector3, IntegerVector, Mask, Mask2, Mask3, Mask4, SignedVector, Vector, Vector2,
    Vector3, Vector4,
};
use crate::DeviceType;
use crate::library::iter::Total;
use crate::library::operators::{Operand, Operators};
use crate::library::std_traits::{DeviceDefault, DeviceFrom, DeviceIndex, DeviceIndexMut, DevicePartialEq};
use crate::shadow::{__Call, __Define};
use crate::types::{Adt, Composite, Kind, Variant, adts, device_type};

/// One of glam's types.
pub trait Glam: DeviceType {
    const DEFAULT: Self;
}

#[device(foreign)]
fn default_of<V: Glam>() -> V {
    V::DEFAULT
}

/// A number, one of glam's types, or a tuple or an array of them: what glam converts from and to.
pub trait Numbers {}
impl<V: Glam> Numbers for V {}
impl<A: Numbers, const N: usize> Numbers for [A; N] {}

macro_rules! numbers {
    ($($scalar:ident)*; $(($($field:ident)*))*) => {
        $(impl Numbers for $scalar {})*
        $(
            impl<$($field: Numbers),*> Numbers for ($($field,)*) {}
            conversion!([V: Glam, $($field: DeviceType + Numbers),*] V => ($($field,)*), regroup);
        )*
    };
}

// The device versions of traits are written out here, since one that only names another function costs little to compile.

macro_rules! conversion {
    ([$($generics:tt)*] $from:ty => $to:ty, $function:ident) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> DeviceFrom<$from> for $to
        where
            Self: From<$from>,
        {
            fn __device_version_of_from(value: $from) -> __Call<Self, impl __Define> {
                $function::__device_version(value)
            }
        }
    };
}
numbers!(bool f32 f64 i32 u32; (A B) (A B C) (A B C D));
conversion!([V: Glam, A: DeviceType + Numbers, const N: usize] V => [A; N], into_array);

/// `$lanes` gives the value's lanes on the host, and each takes the room of a `$room`.
macro_rules! glam_type {
    ($ty:ident [$($name:ident)*]: $lane:ident in $room:ident, $default:ident, $operators:expr, |$value:ident| $lanes:expr) => {
        const _: () = {
            adts! { NAMES: [] $ty = struct $ty { $ty($($name)*) } }
            const COUNT: usize = NAMES.variants[0].fields.len();

            device_type! {
                [] $ty, borrows: false,
                Kind::Record(
                    Some(NAMES),
                    (0..COUNT).map(|at| ((at * size_of::<$room>()) as u64, $lane::describe())).collect(),
                ),
                |$value, sink| <[$lane; COUNT]>::flatten(&$lanes, sink), blank: <[$lane; COUNT]>::blank(sink),
            }
        };

        impl Glam for $ty {
            const DEFAULT: Self = Self::$default;
        }

        impl Operand for $ty {
            const OPERATORS: Option<Operators> = Some($operators);
        }

        impl Operand for &$ty {
            const OPERATORS: Option<Operators> = $ty::OPERATORS;
        }

        impl DevicePartialEq for $ty {
            fn __device_version_of_eq(&self, other: &Self) -> __Call<bool, impl __Define> {
                equal::__device_version(self, other)
            }
        }

        impl DeviceDefault for $ty {
            fn __device_version_of_default() -> __Call<Self, impl __Define> {
                default_of::__device_version()
            }
        }

        conversion!([A: Numbers] A => $ty, regroup);
    };
}

macro_rules! totals {
    ($ty:ident: $zero:expr, $one:expr) => {
        impl Total for $ty {
            const EMPTY_SUM: Self = $zero;
            const EMPTY_PRODUCT: Self = $one;
        }
    };
}

macro_rules! vectors {
    ($($ty:ident $n:literal $names:tt: $lane:ident $operators:ident, $mask:ident, $two:ident $three:ident $four:ident, $($methods:ty),*;)*) => {$(
        glam_type!($ty $names: $lane in $lane, ZERO, $operators, |vector| vector.to_array());
        totals!($ty: Self::ZERO, Self::ONE);

        impl Vector<$lane, $n> for $ty {
            type Mask = $mask;
            type Two = $two;
            type Three = $three;
            type Four = $four;
        }

        $(impl $methods for $ty {})*

        impl DeviceIndex<usize> for $ty {
            fn __device_version_of_index(&self, index: usize) -> __Call<&$lane, impl __Define> {
                lane::__device_version::<Self, $lane, $n>(self, index)
            }
        }

        impl DeviceIndexMut<usize> for $ty {
            fn __device_version_of_index_mut(&mut self, index: usize) -> __Call<&mut $lane, impl __Define> {
                lane_mut::__device_version::<Self, $lane, $n>(self, index)
            }
        }
    )*};
}
vectors! {
    Vec2 2 [x y]: f32 LANEWISE, BVec2, Vec2 Vec3 Vec4, Vector2<f32>, FloatVector<f32, 2>, FloatVector2<f32>;
    Vec3 3 [x y z]: f32 LANEWISE, BVec3, Vec2 Vec3 Vec4, Vector3<f32>, FloatVector<f32, 3>, FloatVector3<f32>;
    Vec3A 3 [x y z]: f32 OF_SIMD, BVec3A, Vec2 Vec3A Vec4, Vector3<f32>, FloatVector<f32, 3>, FloatVector3<f32>;
    Vec4 4 [x y z w]: f32 OF_SIMD, BVec4A, Vec2 Vec3 Vec4, Vector4<f32>, FloatVector<f32, 4>;
    DVec2 2 [x y]: f64 LANEWISE, BVec2, DVec2 DVec3 DVec4, Vector2<f64>, FloatVector<f64, 2>, FloatVector2<f64>;
    DVec3 3 [x y z]: f64 LANEWISE, BVec3, DVec2 DVec3 DVec4, Vector3<f64>, FloatVector<f64, 3>, FloatVector3<f64>;
    DVec4 4 [x y z w]: f64 LANEWISE, BVec4, DVec2 DVec3 DVec4, Vector4<f64>, FloatVector<f64, 4>;
    IVec2 2 [x y]: i32 LANEWISE, BVec2, IVec2 IVec3 IVec4, Vector2<i32>, IntegerVector<i32, 2>, SignedVector<2>;
    IVec3 3 [x y z]: i32 LANEWISE, BVec3, IVec2 IVec3 IVec4, Vector3<i32>, IntegerVector<i32, 3>, SignedVector<3>;
    IVec4 4 [x y z w]: i32 LANEWISE, BVec4, IVec2 IVec3 IVec4, Vector4<i32>, IntegerVector<i32, 4>, SignedVector<4>;
    UVec2 2 [x y]: u32 LANEWISE, BVec2, UVec2 UVec3 UVec4, Vector2<u32>, IntegerVector<u32, 2>;
    UVec3 3 [x y z]: u32 LANEWISE, BVec3, UVec2 UVec3 UVec4, Vector3<u32>, IntegerVector<u32, 3>;
    UVec4 4 [x y z w]: u32 LANEWISE, BVec4, UVec2 UVec3 UVec4, Vector4<u32>, IntegerVector<u32, 4>;
}

macro_rules! masks {
    ($($ty:ident $n:literal $names:tt in $room:ident, $methods:ident;)*) => {$(
        glam_type!($ty $names: bool in $room, FALSE, LANEWISE, |mask| (*mask).into());
        impl Mask<$n> for $ty {}
        impl $methods for $ty {}
    )*};
}
masks! {
    BVec2 2 [x y] in bool, Mask2; BVec3 3 [x y z] in bool, Mask3; BVec4 4 [x y z w] in bool, Mask4;
    BVec3A 3 [x y z] in u32, Mask3; BVec4A 4 [x y z w] in u32, Mask4;
}

macro_rules! matrices {
    ($($ty:ident $n:literal $size:literal [$($name:ident)*]: $lane:ident, $column:ident $vector:ident, $($methods:ident),*;)*) => {$(
        glam_type!($ty [$($name)*]: $column in $column, IDENTITY, OF_MATRICES, |matrix| [$(matrix.$name),*]);
        totals!($ty: Self::ZERO, Self::IDENTITY);

        impl Matrix<$lane, $n, $size> for $ty {
            type Column = $column;
            type Vector = $vector;
        }

        $(impl $methods<$lane> for $ty {})*
    )*};
}
matrices! {
    Mat2 2 4 [x_axis y_axis]: f32, Vec2 Vec2, Matrix2;
    Mat3 3 9 [x_axis y_axis z_axis]: f32, Vec3 Vec3, Matrix3;
    Mat3A 3 9 [x_axis y_axis z_axis]: f32, Vec3A Vec3, Matrix3;
    Mat4 4 16 [x_axis y_axis z_axis w_axis]: f32, Vec4 Vec4, Matrix4;
    DMat2 2 4 [x_axis y_axis]: f64, DVec2 DVec2, Matrix2;
    DMat3 3 9 [x_axis y_axis z_axis]: f64, DVec3 DVec3, Matrix3;
    DMat4 4 16 [x_axis y_axis z_axis w_axis]: f64, DVec4 DVec4, Matrix4;
}

macro_rules! reals {
    ($($lane:ident: $vec2:ident $vec3:ident $vec4:ident $mat2:ident $mat3:ident $mat4:ident $quat:ident;)*) => {$(
        glam_type!($quat [x y z w]: $lane in $lane, IDENTITY, of_quaternions::<$lane>(), |rotation| rotation.to_array());
        totals!($quat: Self::from_array([0.0; 4]), Self::IDENTITY);
        impl Quaternion<$lane> for $quat {}
        impl Rotation<$lane, 3> for $mat3 {}
        impl Rotation<$lane, 4> for $mat4 {}

        impl Real for $lane {
            type Vec2 = $vec2;
            type Vec3 = $vec3;
            type Vec4 = $vec4;
            type Mat2 = $mat2;
            type Mat3 = $mat3;
            type Mat4 = $mat4;
            type Quat = $quat;
        }
    )*};
}
reals! {
    f32: Vec2 Vec3 Vec4 Mat2 Mat3 Mat4 Quat;
    f64: DVec2 DVec3 DVec4 DMat2 DMat3 DMat4 DQuat;
}

impl Rotation<f32, 3> for Mat3A {}

/// The orders of Euler's angles. Each name spells its axes, and ends in `Ex` if those are the fixed frame's.
macro_rules! euler_orders {
    ($($order:ident)*) => {
        const ORDERS: &[EulerRot] = &[$(EulerRot::$order),*];

        pub(super) const EULER_ROT: &Adt = &Adt {
            name: "EulerRot",
            is_enum: true,
            variants: &[$(
                Variant { name: stringify!($order), fields: &[], discriminant: Some(EulerRot::$order as i128) }
            ),*],
        };
    };
}
euler_orders! {
    ZYX ZXY YXZ YZX XYZ XZY ZYZ ZXZ YXY YZY XYX XZX
    ZYXEx ZXYEx YXZEx YZXEx XYZEx XZYEx ZYZEx ZXZEx YXYEx YZYEx XYXEx XZXEx
}

impl Composite for EulerRot {
    const ADT: &'static Adt = EULER_ROT;

    fn __position(&self) -> usize {
        ORDERS.iter().take_while(|order| *order != self).count()
    }
}

device_type! {
    [] EulerRot, borrows: false, Kind::Enum(EULER_ROT, vec![vec![]; ORDERS.len()]),
    |order, sink| sink.tag(order.__position() as u32), blank: sink.tag(0),
}
