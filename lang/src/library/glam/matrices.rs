//! The methods of matrices.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use ::glam::{DMat2, DMat3, DMat4, EulerRot, Mat2, Mat3, Mat3A, Mat4, Vec3A};
use falx_macros::device;

use super::Real;
use super::lanes::{lane, lane_mut, product, regroup};
use super::vectors::{FloatVector, folded};
use crate::DeviceType;
use crate::library::operators::Operand;

/// The matrix of `N` columns whose entries are given by their column and their row.
#[device(foreign)]
fn tabulated<M: DeviceType, T, const N: usize>(entry: impl Fn(usize, usize) -> T) -> M {
    regroup::<[[T; N]; N], M>(from_fn(|column| from_fn(|row| entry(column, row))))
}

/// A matrix of `K` columns in one of `N`: its corner, or the corner of the identity.
#[device(foreign)]
fn resized<A, M: DeviceType, T: Real, const K: usize, const N: usize>(matrix: A) -> M {
    let entries: [[T; K]; K] = regroup(matrix);
    tabulated::<M, T, N>(|column, row| match (column < K && row < K, column == row) {
        (true, _) => entries[column][row],
        (false, true) => T::ONE,
        (false, false) => T::ZERO,
    })
}

/// The rows of the inverse times the determinant, and that determinant.
#[device(foreign)]
fn adjugate<M: DeviceType, T: Real, const N: usize>(matrix: &M) -> (M, T) {
    if N == 2 {
        let [a, b, c, d]: [T; 4] = regroup(matrix);
        return (regroup([d, -c, -b, a]), a * d - b * c);
    }
    if N == 3 {
        let [a, b, c]: [T::Vec3; 3] = regroup(matrix);
        return (regroup([b.cross(c), c.cross(a), a.cross(b)]), a.dot(b.cross(c)));
    }
    // Laplace's expansion by the first two columns. These four vectors hold the twelve minors of two rows.
    let [(a, x), (b, y), (c, z), (d, w)]: [(T::Vec3, T); 4] = regroup(matrix);
    let [s, t, u, v] = [a.cross(b), c.cross(d), a * y - b * x, c * w - d * z];
    let rows = [
        (b.cross(v) + t * y, -b.dot(t)),
        (v.cross(a) - t * x, a.dot(t)),
        (d.cross(u) + s * w, -d.dot(s)),
        (u.cross(c) - s * z, c.dot(s)),
    ];
    (regroup(rows), s.dot(v) + t.dot(u))
}

macro_rules! methods {
    ($($header:tt)*) => {
        #[device(foreign)]
        #[doc(hidden)]
        $($header)*
    };
}

methods! {
    // A matrix of `N` columns, and so of `SIZE` entries.
    pub trait Matrix<T: Real, const N: usize, const SIZE: usize>:
        Copy + DeviceType + Operand + Add<Output = Self> + Sub<Output = Self> + Mul<T, Output = Self>
        + Div<T, Output = Self>
    {
        type Column: FloatVector<T, N>;
        /// What its methods take for a vector, which for a `Mat3A` is not its column.
        type Vector: FloatVector<T, N>;

        fn from_cols_array(entries: &[T; SIZE]) -> Self { regroup(entries) }
        fn from_rows_array(entries: &[T; SIZE]) -> Self { Self::from_cols_array(entries).transpose() }
        fn from_cols_array_2d(columns: &[[T; N]; N]) -> Self { regroup(columns) }
        fn from_cols_slice(slice: &[T]) -> Self { Self::from_cols_array(&from_fn(|at| slice[at])) }
        fn from_rows_slice(slice: &[T]) -> Self { Self::from_cols_slice(slice).transpose() }
        fn to_cols_array(&self) -> [T; SIZE] { regroup(self) }
        fn to_rows_array(&self) -> [T; SIZE] { regroup(self.transpose()) }
        fn to_cols_array_2d(&self) -> [[T; N]; N] { regroup(self) }
        fn write_cols_to_slice(&self, slice: &mut [T]) { slice[..SIZE].copy_from_slice(&self.to_cols_array()) }
        fn col(&self, index: usize) -> Self::Column { *lane::<Self, Self::Column, N>(self, index) }
        fn col_mut(&mut self, index: usize) -> &mut Self::Column { lane_mut::<Self, Self::Column, N>(self, index) }
        fn row(&self, index: usize) -> Self::Column { self.transpose().col(index) }
        fn diagonal(&self) -> Self::Column { regroup::<[T; N], _>(from_fn(|at| self.col(at).to_array()[at])) }
        fn determinant(&self) -> T { adjugate::<Self, T, N>(self).1 }
        fn try_inverse(&self) -> Option<Self> { Some(self.inverse()).filter(|inverse| inverse.is_finite()) }
        fn inverse_or_zero(&self) -> Self { self.try_inverse().unwrap_or(regroup([T::ZERO; SIZE])) }
        fn mul_scalar(&self, rhs: T) -> Self { *self * rhs }
        fn div_scalar(&self, rhs: T) -> Self { *self / rhs }
        fn abs(&self) -> Self { regroup(self.to_cols_array().map(|entry| entry.abs())) }
        fn recip(&self) -> Self { regroup(self.to_cols_array().map(|entry| entry.recip())) }
        fn is_finite(&self) -> bool { folded::<bool, N>(from_fn(|at| self.col(at).is_finite()), |a, b| a & b) }
        fn is_nan(&self) -> bool { folded::<bool, N>(from_fn(|at| self.col(at).is_nan()), |a, b| a | b) }

        fn abs_diff_eq(&self, rhs: Self, most: T) -> bool {
            folded::<bool, N>(from_fn(|at| self.col(at).abs_diff_eq(rhs.col(at), most)), |a, b| a & b)
        }

        fn from_diagonal(diagonal: Self::Vector) -> Self {
            tabulated::<Self, T, N>(|column, row| if column == row { diagonal.to_array()[row] } else { T::ZERO })
        }

        fn mul_diagonal_scale(&self, scale: Self::Vector) -> Self {
            regroup::<[Self::Column; N], _>(from_fn(|at| self.col(at) * scale.to_array()[at]))
        }

        fn transpose(&self) -> Self {
            let entries = self.to_cols_array_2d();
            tabulated::<Self, T, N>(|column, row| entries[row][column])
        }

        fn inverse(&self) -> Self {
            let (rows, determinant) = adjugate::<Self, T, N>(self);
            rows.transpose() * determinant.recip()
        }
    }
}

/// Declares the methods of the matrices of one size: those whose names say the size, and the rest.
macro_rules! of_size {
    (
        $name:ident $n:literal $size:literal [$($lane:ident)*]: $mul_vec:ident $transpose_mul_vec:ident
        $mul:ident $add:ident $sub:ident, $($cast:ident -> $to:ident),* { $($others:tt)* }
    ) => {
        methods! {
            pub trait $name<T: Real>: Matrix<T, $n, $size> {
                fn from_cols($($lane: Self::Column),*) -> Self { regroup(($($lane),*)) }
                fn from_rows($($lane: Self::Column),*) -> Self { Self::from_cols($($lane),*).transpose() }
                fn $mul_vec(&self, rhs: Self::Vector) -> Self::Vector { product(self, rhs) }
                fn $transpose_mul_vec(&self, rhs: Self::Vector) -> Self::Vector { product(&self.transpose(), rhs) }
                fn $mul(&self, rhs: &Self) -> Self { product(self, *rhs) }
                fn $add(&self, rhs: &Self) -> Self { *self + *rhs }
                fn $sub(&self, rhs: &Self) -> Self { *self - *rhs }
                $(fn $cast(&self) -> $to { regroup(self) })*
                $($others)*
            }
        }
    };
}

/// The columns of a scaling that is followed by a turn.
#[device(foreign)]
fn scaled_and_turned<T: Real>(scale: T::Vec2, angle: T) -> [[T; 2]; 2] {
    let [x, y] = scale.to_array();
    let (sin, cos) = angle.sin_cos();
    [[cos * x, sin * x], [-sin * y, cos * y]]
}

of_size! {
    Matrix2 2 4 [x y]: mul_vec2 transpose_mul_vec2 mul_mat2 add_mat2 sub_mat2, as_mat2 -> Mat2, as_dmat2 -> DMat2 {
        fn from_scale_angle(scale: T::Vec2, angle: T) -> Self { regroup(scaled_and_turned::<T>(scale, angle)) }
        fn from_angle(angle: T) -> Self { Self::from_scale_angle(<T::Vec2>::splat(T::ONE), angle) }
        fn from_mat3(matrix: T::Mat3) -> Self { resized::<_, Self, T, 3, 2>(matrix) }
    }
}

of_size! {
    Matrix3 3 9 [x y z]: mul_vec3 transpose_mul_vec3 mul_mat3 add_mat3 sub_mat3, as_mat3 -> Mat3, as_dmat3 -> DMat3 {
        fn mul_vec3a(&self, rhs: Vec3A) -> Vec3A { product(self, rhs) }
        fn from_mat2(matrix: T::Mat2) -> Self { resized::<_, Self, T, 2, 3>(matrix) }
        fn from_mat4(matrix: T::Mat4) -> Self { resized::<_, Self, T, 4, 3>(matrix) }
        fn from_scale(scale: T::Vec2) -> Self { Self::from_diagonal(regroup((scale, T::ONE))) }
        fn from_angle(angle: T) -> Self { Self::from_mat2(regroup(scaled_and_turned::<T>(regroup([T::ONE; 2]), angle))) }
        fn transform_vector2(&self, rhs: T::Vec2) -> T::Vec2 { product(&resized::<_, T::Mat2, T, 3, 2>(self), rhs) }
        fn transform_point2(&self, rhs: T::Vec2) -> T::Vec2 { regroup(self.mul_vec3(regroup((rhs, T::ONE)))) }

        fn from_translation(translation: T::Vec2) -> Self {
            regroup(([T::ONE, T::ZERO, T::ZERO], [T::ZERO, T::ONE, T::ZERO], translation, T::ONE))
        }

        fn from_scale_angle_translation(scale: T::Vec2, angle: T, translation: T::Vec2) -> Self {
            let [x, y] = scaled_and_turned::<T>(scale, angle);
            regroup((x, T::ZERO, y, T::ZERO, translation, T::ONE))
        }
    }
}

of_size! {
    Matrix4 4 16 [x y z w]: mul_vec4 transpose_mul_vec4 mul_mat4 add_mat4 sub_mat4, as_mat4 -> Mat4, as_dmat4 -> DMat4 {
        fn from_mat3(matrix: T::Mat3) -> Self { resized::<_, Self, T, 3, 4>(matrix) }
        fn from_mat3a(matrix: Mat3A) -> Self { resized::<_, Self, T, 3, 4>(matrix) }
        fn from_scale(scale: T::Vec3) -> Self { Self::from_diagonal(regroup((scale, T::ONE))) }
        fn transform_vector3(&self, rhs: T::Vec3) -> T::Vec3 { product(&resized::<_, T::Mat3, T, 4, 3>(self), rhs) }
        fn transform_point3(&self, rhs: T::Vec3) -> T::Vec3 { regroup(self.mul_vec4(regroup((rhs, T::ONE)))) }
        fn transform_vector3a(&self, rhs: Vec3A) -> Vec3A { regroup(self.transform_vector3(regroup(rhs))) }
        fn transform_point3a(&self, rhs: Vec3A) -> Vec3A { regroup(self.transform_point3(regroup(rhs))) }
        fn project_point3a(&self, rhs: Vec3A) -> Vec3A { regroup(self.project_point3(regroup(rhs))) }

        fn project_point3(&self, rhs: T::Vec3) -> T::Vec3 {
            <T::Vec3>::from_homogeneous(product(self, regroup((rhs, T::ONE))))
        }

        fn from_mat3_translation(matrix: T::Mat3, translation: T::Vec3) -> Self {
            let [x, y, z] = matrix.to_cols_array_2d();
            regroup((x, T::ZERO, y, T::ZERO, z, T::ZERO, translation, T::ONE))
        }

        fn from_translation(translation: T::Vec3) -> Self {
            Self::from_mat3_translation(<T::Mat3>::from_diagonal(regroup([T::ONE; 3])), translation)
        }

        fn from_rotation_translation(rotation: T::Quat, translation: T::Vec3) -> Self {
            Self::from_mat3_translation(rotation_matrix::<T>(rotation), translation)
        }

        fn from_scale_rotation_translation(scale: T::Vec3, rotation: T::Quat, translation: T::Vec3) -> Self {
            Self::from_mat3_translation(rotation_matrix::<T>(rotation).mul_diagonal_scale(regroup(scale)), translation)
        }

        fn to_scale_rotation_translation(&self) -> (T::Vec3, T::Quat, T::Vec3) {
            let linear: T::Mat3 = resized::<_, _, T, 4, 3>(self);
            let [x, y, z]: [T; 3] = from_fn(|at| linear.col(at).length());
            let scale = <T::Vec3>::new(x.copysign(linear.determinant()), y, z);
            (scale, <T::Quat>::from_mat3(&linear.mul_diagonal_scale(regroup(scale.recip()))), regroup(self.col(3)))
        }
    }
}

#[device(foreign)]
fn rotation_matrix<T: Real>(rotation: T::Quat) -> T::Mat3 {
    let [x, y, z, w] = rotation.to_array();
    let twice = |a: T, b: T| a * (b + b);
    regroup([
        [T::ONE - (twice(y, y) + twice(z, z)), twice(x, y) + twice(w, z), twice(x, z) - twice(w, y)],
        [twice(x, y) - twice(w, z), T::ONE - (twice(x, x) + twice(z, z)), twice(y, z) + twice(w, x)],
        [twice(x, z) + twice(w, y), twice(y, z) - twice(w, x), T::ONE - (twice(x, x) + twice(y, y))],
    ])
}

methods! {
    // A matrix of `N` columns that can hold a rotation in three dimensions.
    pub trait Rotation<T: Real, const N: usize>: DeviceType + Sized {
        fn from_quat(rotation: T::Quat) -> Self { resized::<_, Self, T, 3, N>(rotation_matrix::<T>(rotation)) }
        fn from_axis_angle(axis: T::Vec3, angle: T) -> Self { Self::from_quat(<T::Quat>::from_axis_angle(axis, angle)) }
        fn from_rotation_x(angle: T) -> Self { Self::from_quat(<T::Quat>::from_rotation_x(angle)) }
        fn from_rotation_y(angle: T) -> Self { Self::from_quat(<T::Quat>::from_rotation_y(angle)) }
        fn from_rotation_z(angle: T) -> Self { Self::from_quat(<T::Quat>::from_rotation_z(angle)) }
        fn from_euler(order: EulerRot, a: T, b: T, c: T) -> Self { Self::from_quat(<T::Quat>::from_euler(order, a, b, c)) }
    }
}
