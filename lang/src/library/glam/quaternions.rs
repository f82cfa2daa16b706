//! The methods of quaternions.

use std::array::from_fn;
use std::ops::{Add, Mul, Neg};

use ::glam::{DQuat, EulerRot, Mat3A, Quat, Vec3A};
use falx_macros::device;

use super::Real;
use super::lanes::regroup;
use super::types::EULER_ROT;
use super::vectors::angle_of;
use crate::DeviceType;
use crate::library::operators::Operand;

/// The rotation by `b` and then by `a`.
#[device(foreign)]
pub(super) fn compose<T: Real>(a: T::Quat, b: T::Quat) -> T::Quat {
    let (u, s) = split::<T>(a);
    let (v, t) = split::<T>(b);
    regroup((v * s + u * t + u.cross(v), s * t - u.dot(v)))
}

#[device(foreign)]
pub(super) fn rotate<T: Real>(rotation: T::Quat, vector: T::Vec3) -> T::Vec3 {
    let (u, w) = split::<T>(rotation);
    let along = vector.dot(u);
    vector * (w * w - u.length_squared()) + u * (along + along) + u.cross(vector) * (w + w)
}

/// The vector part and the scalar part.
#[device(foreign)]
fn split<T: Real>(quaternion: T::Quat) -> (T::Vec3, T) {
    regroup(quaternion)
}

#[device(foreign)]
fn vector<Q: Quaternion<T>, T: Real>(quaternion: Q) -> T::Vec4 {
    regroup(quaternion)
}

/// The rotation about the axis of this number.
#[device(foreign)]
fn about<Q: Quaternion<T>, T: Real>(axis: u32, angle: T) -> Q {
    let (sin, cos) = (angle * T::from_f32(0.5)).sin_cos();
    let vector: [T; 3] = from_fn(|at| if at as u32 == axis { sin } else { T::ZERO });
    regroup((vector, cos))
}

/// The axes of an order, and whether they are the fixed frame's. Both are read from its name.
#[device(foreign)]
fn axes_of(order: EulerRot) -> ([u32; 3], bool) {
    native!(
        |cx, args| {
            let crate::lower::Value::Enum(_, tag, orders) = &args[0] else { return cx.unexpected("an `EulerRot`") };
            cx.switch(*tag, orders.keys().copied(), &mut |cx, order| {
                let name = EULER_ROT.variants[order].name;
                let axes = name.bytes().take(3).map(|axis| cx.b.constant(u32::from(axis - b'X')).into()).collect();
                let is_fixed = cx.b.constant(name.ends_with("Ex")).into();
                Ok(crate::lower::Value::tuple([crate::lower::Value::Array(axes), is_fixed]))
            })
        },
        order
    )
}

macro_rules! quaternion {
    ($($as_vector:ident -> $result:ty,)* { $($others:tt)* }) => {
        #[device(foreign)]
        #[doc(hidden)]
        pub trait Quaternion<T: Real>:
            Copy + DeviceType + Operand + Add<Output = Self> + Neg<Output = Self> + Mul<T, Output = Self>
        {
            $(fn $as_vector(self) -> $result { regroup(vector(self).$as_vector()) })*
            $($others)*
        }
    };
}
quaternion! {
    length -> T, length_squared -> T, length_recip -> T, normalize -> Self, is_finite -> bool, is_nan -> bool,
    is_normalized -> bool,
    {
        fn from_xyzw(x: T, y: T, z: T, w: T) -> Self { regroup((x, y, z, w)) }
        fn from_array(lanes: [T; 4]) -> Self { regroup(lanes) }
        fn from_vec4(lanes: T::Vec4) -> Self { regroup(lanes) }
        fn from_slice(slice: &[T]) -> Self { regroup(<T::Vec4>::from_slice(slice)) }
        fn write_to_slice(self, slice: &mut [T]) { vector(self).write_to_slice(slice) }
        fn to_array(&self) -> [T; 4] { regroup(self) }
        fn xyz(self) -> T::Vec3 { regroup(self) }
        fn as_quat(self) -> Quat { regroup(self) }
        fn as_dquat(self) -> DQuat { regroup(self) }
        fn from_rotation_x(angle: T) -> Self { about(0, angle) }
        fn from_rotation_y(angle: T) -> Self { about(1, angle) }
        fn from_rotation_z(angle: T) -> Self { about(2, angle) }
        fn dot(self, rhs: Self) -> T { vector(self).dot(vector(rhs)) }
        fn abs_diff_eq(self, rhs: Self, most: T) -> bool { vector(self).abs_diff_eq(vector(rhs), most) }
        fn conjugate(self) -> Self { regroup((-self.xyz(), self.to_array()[3])) }
        fn inverse(self) -> Self { self.conjugate() }
        fn angle_between(self, rhs: Self) -> T { angle_of(self.dot(rhs).abs()) * T::from_f32(2.0) }
        fn mul_quat(self, rhs: Self) -> Self { regroup(compose::<T>(regroup(self), regroup(rhs))) }
        fn mul_vec3(self, rhs: T::Vec3) -> T::Vec3 { rotate::<T>(regroup(self), rhs) }
        fn mul_vec3a(self, rhs: Vec3A) -> Vec3A { regroup(self.mul_vec3(regroup(rhs))) }
        fn from_mat3a(matrix: &Mat3A) -> Self { Self::from_mat3(&regroup(matrix)) }
        fn from_mat4(matrix: &T::Mat4) -> Self { Self::from_mat3(&<T::Mat3>::from_mat4(*matrix)) }
        fn slerp(self, end: Self, s: T) -> Self { self.slerp_long(nearer(self, end), s) }
        fn lerp(self, end: Self, s: T) -> Self { (self * (T::ONE - s) + nearer(self, end) * s).normalize() }

        fn slerp_long(self, end: Self, s: T) -> Self {
            let cosine = self.dot(end);
            if cosine.abs() > T::ONE - T::EPSILON {
                return (self * (T::ONE - s) + end * s).normalize();
            }
            let angle = angle_of(cosine);
            (self * (angle * (T::ONE - s)).sin() + end * (angle * s).sin()) * angle.sin().recip()
        }

        fn from_axis_angle(axis: T::Vec3, angle: T) -> Self {
            let (sin, cos) = (angle * T::from_f32(0.5)).sin_cos();
            regroup((axis * sin, cos))
        }

        fn from_scaled_axis(scaled: T::Vec3) -> Self {
            let angle = scaled.length();
            Self::from_axis_angle(if angle == T::ZERO { scaled } else { scaled / angle }, angle)
        }

        fn to_axis_angle(self) -> (T::Vec3, T) {
            let sine = self.xyz().length();
            if sine >= T::from_f64(1e-8) {
                (self.xyz() / sine, T::from_f32(2.0) * sine.atan2(self.to_array()[3]))
            } else {
                (<T::Vec3>::new(T::ONE, T::ZERO, T::ZERO), T::ZERO)
            }
        }

        fn to_scaled_axis(self) -> T::Vec3 {
            let (axis, angle) = self.to_axis_angle();
            axis * angle
        }

        fn from_euler(order: EulerRot, a: T, b: T, c: T) -> Self {
            let (axes, is_fixed) = axes_of(order);
            let [first, second, third]: [Self; 3] = from_fn(|at| about(axes[at], [a, b, c][at]));
            let (outer, inner) = if is_fixed { (third, first) } else { (first, third) };
            outer.mul_quat(second).mul_quat(inner)
        }

        fn from_rotation_arc(from: T::Vec3, to: T::Vec3) -> Self {
            let cosine = from.dot(to);
            if cosine.abs() <= T::ONE - (T::EPSILON + T::EPSILON) || cosine.is_nan() {
                regroup::<_, Self>((from.cross(to), T::ONE + cosine)).normalize()
            } else {
                Self::from_axis_angle(from.any_orthonormal_vector(), if cosine < T::ZERO { T::PI } else { T::ZERO })
            }
        }

        fn from_rotation_arc_colinear(from: T::Vec3, to: T::Vec3) -> Self {
            Self::from_rotation_arc(from, if from.dot(to) < T::ZERO { -to } else { to })
        }

        fn from_rotation_axes(x_axis: T::Vec3, y_axis: T::Vec3, z_axis: T::Vec3) -> Self {
            Self::from_mat3(&regroup((x_axis, y_axis, z_axis)))
        }

        /// Each choice is the quaternion times four times one of its lanes, which is then known not to be small.
        fn from_mat3(matrix: &T::Mat3) -> Self {
            let [[xx, xy, xz], [yx, yy, yz], [zx, zy, zz]] = matrix.to_cols_array_2d();
            let scaled: [T; 4] = match (zz <= T::ZERO, yy <= xx, xx + yy <= T::ZERO) {
                (true, true, _) => [T::ONE - zz - (yy - xx), xy + yx, xz + zx, yz - zy],
                (true, false, _) => [xy + yx, T::ONE - zz + (yy - xx), yz + zy, zx - xz],
                (false, _, true) => [xz + zx, yz + zy, T::ONE + zz - (xx + yy), xy - yx],
                (false, _, false) => [yz - zy, zx - xz, xy - yx, T::ONE + zz + (xx + yy)],
            };
            Self::from_array(scaled).normalize()
        }
    }
}

/// Whichever of the two quaternions of `end`'s rotation is nearer to `start`.
#[device(foreign)]
fn nearer<Q: Quaternion<T>, T: Real>(start: Q, end: Q) -> Q {
    if start.dot(end) < T::ZERO { -end } else { end }
}
