//! The methods of vectors and masks.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Neg, Sub};

use ::glam::{DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, UVec2, UVec3, UVec4, Vec2, Vec3, Vec3A, Vec4};
use falx_macros::device;

use super::lanes::{lane, lane_mut, regroup};
use super::quaternions::rotate;
use super::{Lane, Real};
use crate::DeviceType;
use crate::library::integer::Integer;
use crate::library::operators::Operand;

/// What `f` makes of each pair of lanes.
#[device(foreign)]
fn pairwise<V: Vector<T, N>, T: Lane, U, const N: usize>(a: V, b: V, f: impl Fn(T, T) -> U) -> [U; N] {
    from_fn(|at| f(a.to_array()[at], b.to_array()[at]))
}

#[device(foreign)]
pub(super) fn folded<T: Copy, const N: usize>(lanes: [T; N], f: impl Fn(T, T) -> T) -> T {
    let mut total = lanes[0];
    #[unroll]
    for at in 1..N {
        total = f(total, lanes[at]);
    }
    total
}

/// The position of the first lane that no other comes before.
#[device(foreign)]
fn first_by<T: Copy, const N: usize>(lanes: [T; N], comes_before: impl Fn(T, T) -> bool) -> usize {
    let numbered: [(usize, T); N] = from_fn(|at| (at, lanes[at]));
    folded(numbered, |best, next| if comes_before(next.1, best.1) { next } else { best }).0
}

#[device(foreign)]
fn with_lane<V: Vector<T, N>, T: Lane, const N: usize>(mut vector: V, at: usize, value: T) -> V {
    *lane_mut::<V, T, N>(&mut vector, at) = value;
    vector
}

/// Declares a trait of methods. Those before the braces are each one expression of a pair of lanes, or of one.
macro_rules! methods {
    (
        [$($header:tt)*] $($pair:ident -> $result:ty = |$a:ident, $b:ident| $of_pair:expr,)* ; $($each:ident)*
        { $($others:tt)* }
    ) => {
        #[device(foreign)]
        #[doc(hidden)]
        pub trait $($header)* {
            $(fn $pair(self, rhs: Self) -> $result { regroup(pairwise(self, rhs, |$a: T, $b: T| $of_pair)) })*
            $(fn $each(self) -> Self { self.map(|lane| lane.$each()) })*
            $($others)*
        }
    };
}

methods! {
    [
        Vector<T: Lane, const N: usize>: Copy + DeviceType + Operand + Add<Output = Self> + Sub<Output = Self>
            + Mul<Output = Self> + Mul<T, Output = Self> + Div<Output = Self> + Div<T, Output = Self>
    ]
    min -> Self = |a, b| if a < b { a } else { b },
    max -> Self = |a, b| if a > b { a } else { b },
    cmpeq -> Self::Mask = |a, b| a == b,
    cmpne -> Self::Mask = |a, b| a != b,
    cmplt -> Self::Mask = |a, b| a < b,
    cmple -> Self::Mask = |a, b| a <= b,
    cmpgt -> Self::Mask = |a, b| a > b,
    cmpge -> Self::Mask = |a, b| a >= b,;
    {
        type Mask: Mask<N>;
        /// The vectors of each length that its methods give.
        type Two: DeviceType;
        type Three: DeviceType;
        type Four: DeviceType;

        fn to_array(&self) -> [T; N] { regroup(self) }
        fn from_array(lanes: [T; N]) -> Self { regroup(lanes) }
        fn splat(lane: T) -> Self { regroup([lane; N]) }
        fn from_slice(slice: &[T]) -> Self { Self::from_array(from_fn(|at| slice[at])) }
        fn write_to_slice(self, slice: &mut [T]) { slice[..N].copy_from_slice(&self.to_array()) }
        fn map<F: FnMut(T) -> T>(self, f: F) -> Self { Self::from_array(self.to_array().map(f)) }
        fn with_x(self, x: T) -> Self { with_lane(self, 0, x) }
        fn with_y(self, y: T) -> Self { with_lane(self, 1, y) }
        fn with_z(self, z: T) -> Self { with_lane(self, 2, z) }
        fn with_w(self, w: T) -> Self { with_lane(self, 3, w) }
        fn clamp(self, min: Self, max: Self) -> Self { self.max(min).min(max) }
        fn element_sum(self) -> T { folded(self.to_array(), |a, b| as_caller!(a + b)) }
        fn element_product(self) -> T { folded(self.to_array(), |a, b| as_caller!(a * b)) }
        fn min_element(self) -> T { folded(self.to_array(), |a, b| if a < b { a } else { b }) }
        fn max_element(self) -> T { folded(self.to_array(), |a, b| if a > b { a } else { b }) }
        fn min_position(self) -> usize { first_by(self.to_array(), |a, b| a < b) }
        fn max_position(self) -> usize { first_by(self.to_array(), |a, b| a > b) }
        fn dot(self, rhs: Self) -> T { (self * rhs).element_sum() }
        fn dot_into_vec(self, rhs: Self) -> Self { Self::splat(self.dot(rhs)) }
        fn length_squared(self) -> T { self.dot(self) }
        fn distance_squared(self, rhs: Self) -> T { (self - rhs).length_squared() }

        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self {
            Self::from_array(from_fn(|at| if mask.test(at) { if_true.to_array()[at] } else { if_false.to_array()[at] }))
        }
    }
}

/// Declares the methods of the vectors of one length: its casts, its swizzles, and the rest.
macro_rules! of_length {
    (
        $name:ident $n:literal $lanes:tt, $($cast:ident -> $to:ident),*;
        $($swizzle:ident $picked:tt -> $shape:ident)*; { $($others:tt)* }
    ) => {
        of_length!(@ $name $n $lanes, $($cast $to)*; $($swizzle $lanes $picked $shape)*; $($others)*);
    };
    (
        @ $name:ident $n:literal [$($lane:ident),*], $($cast:ident $to:ident)*;
        $($swizzle:ident $lanes:tt $picked:tt $shape:ident)*; $($others:tt)*
    ) => {
        #[device(foreign)]
        #[doc(hidden)]
        pub trait $name<T: Lane>: Vector<T, $n> {
            fn new($($lane: T),*) -> Self { regroup(($($lane),*)) }
            $(fn $cast(self) -> $to { regroup(self) })*
            $(fn $swizzle(self) -> Self::$shape { let $lanes = self.to_array(); regroup($picked) })*
            $($others)*
        }
    };
}

of_length! {
    Vector2 2 [x, y], as_vec2 -> Vec2, as_dvec2 -> DVec2, as_ivec2 -> IVec2, as_uvec2 -> UVec2;
    yx(y, x) -> Two;
    {
        fn extend(self, z: T) -> Self::Three { regroup((self, z)) }

        fn perp(self) -> Self where T: Neg<Output = T> {
            let [x, y] = self.to_array();
            Self::new(as_caller!(-y), x)
        }

        fn perp_dot(self, rhs: Self) -> T {
            let ([x, y], [u, v]) = (self.to_array(), rhs.to_array());
            as_caller!(x * v - y * u)
        }

        fn rotate(self, rhs: Self) -> Self {
            let ([x, y], [u, v]) = (self.to_array(), rhs.to_array());
            as_caller!(Self::new(x * u - y * v, y * u + x * v))
        }
    }
}

of_length! {
    Vector3 3 [x, y, z], as_vec3 -> Vec3, as_vec3a -> Vec3A, as_dvec3 -> DVec3, as_ivec3 -> IVec3, as_uvec3 -> UVec3,
    to_vec3 -> Vec3, to_vec3a -> Vec3A;
    xy(x, y) -> Two xz(x, z) -> Two yx(y, x) -> Two yz(y, z) -> Two zx(z, x) -> Two zy(z, y) -> Two
    xzy(x, z, y) -> Three yxz(y, x, z) -> Three yzx(y, z, x) -> Three zxy(z, x, y) -> Three zyx(z, y, x) -> Three;
    {
        fn extend(self, w: T) -> Self::Four { regroup((self, w)) }
        fn truncate(self) -> Self::Two { regroup(self) }

        fn cross(self, rhs: Self) -> Self {
            let ([x, y, z], [u, v, w]) = (self.to_array(), rhs.to_array());
            as_caller!(Self::new(y * w - v * z, z * u - w * x, x * v - u * y))
        }
    }
}

of_length! {
    Vector4 4 [x, y, z, w], as_vec4 -> Vec4, as_dvec4 -> DVec4, as_ivec4 -> IVec4, as_uvec4 -> UVec4;
    xy(x, y) -> Two xz(x, z) -> Two yz(y, z) -> Two zw(z, w) -> Two
    xyz(x, y, z) -> Three yzw(y, z, w) -> Three wzyx(w, z, y, x) -> Four;
    {
        fn truncate(self) -> Self::Three { regroup(self) }
        fn project(self) -> Self::Three { regroup(self / self.to_array()[3]) }
    }
}

methods! {
    [IntegerVector<T: Lane + Integer, const N: usize>: Vector<T, N>]
    wrapping_add -> Self = |a, b| a.wrapping_add(b),
    wrapping_sub -> Self = |a, b| a.wrapping_sub(b),
    wrapping_mul -> Self = |a, b| a.wrapping_mul(b),
    wrapping_div -> Self = |a, b| a.wrapping_div(b),
    saturating_add -> Self = |a, b| a.saturating_add(b),
    saturating_sub -> Self = |a, b| a.saturating_sub(b),
    saturating_mul -> Self = |a, b| a.saturating_mul(b),
    div_euclid -> Self = |a, b| a.div_euclid(b),
    rem_euclid -> Self = |a, b| a.rem_euclid(b),;
    {
        fn manhattan_distance(self, rhs: Self) -> T::Unsigned {
            folded(pairwise(self, rhs, |a: T, b: T| a.abs_diff(b)), |a, b| as_caller!(a + b))
        }

        fn chebyshev_distance(self, rhs: Self) -> T::Unsigned {
            folded(pairwise(self, rhs, |a: T, b: T| a.abs_diff(b)), |a, b| a.max(b))
        }
    }
}

methods!([SignedVector<const N: usize>: Vector<i32, N>]; abs signum {});

methods! {
    [FloatVector<T: Real, const N: usize>: Vector<T, N> + Neg<Output = Self>]
    copysign -> Self = |a, b| a.copysign(b),
    div_euclid -> Self = |a, b| a.div_euclid(b),
    rem_euclid -> Self = |a, b| a.rem_euclid(b),
    step -> Self = |edge, x| if x < edge { T::ZERO } else { T::ONE },;
    abs signum round floor ceil trunc fract exp exp2 ln log2 sqrt sin cos recip
    {
        fn powf(self, exponent: T) -> Self { self.map(|lane| lane.powf(exponent)) }
        fn sin_cos(self) -> (Self, Self) { (self.sin(), self.cos()) }
        fn fract_gl(self) -> Self { self - self.floor() }
        fn saturate(self) -> Self { self.clamp(Self::splat(T::ZERO), Self::splat(T::ONE)) }
        fn is_nan_mask(self) -> Self::Mask { regroup(self.to_array().map(|lane| lane.is_nan())) }
        fn is_finite_mask(self) -> Self::Mask { regroup(self.to_array().map(|lane| lane.is_finite())) }
        fn is_negative_mask(self) -> Self::Mask { regroup(self.to_array().map(|lane| lane.is_sign_negative())) }
        fn is_negative_bitmask(self) -> u32 { self.is_negative_mask().bitmask() }
        fn is_nan(self) -> bool { self.is_nan_mask().any() }
        fn is_finite(self) -> bool { self.is_finite_mask().all() }
        fn length(self) -> T { self.length_squared().sqrt() }
        fn length_recip(self) -> T { self.length().recip() }
        fn distance(self, rhs: Self) -> T { (self - rhs).length() }
        fn normalize(self) -> Self { self * self.length_recip() }
        fn normalize_or(self, fallback: Self) -> Self { self.try_normalize().unwrap_or(fallback) }
        fn normalize_or_zero(self) -> Self { self.normalize_or(Self::splat(T::ZERO)) }
        fn is_normalized(self) -> bool { (self.length_squared() - T::ONE).abs() <= T::from_f64(2e-4) }
        fn project_onto(self, rhs: Self) -> Self { rhs * (self.dot(rhs) / rhs.length_squared()) }
        fn project_onto_normalized(self, rhs: Self) -> Self { rhs * self.dot(rhs) }
        fn reject_from(self, rhs: Self) -> Self { self - self.project_onto(rhs) }
        fn reject_from_normalized(self, rhs: Self) -> Self { self - self.project_onto_normalized(rhs) }
        fn lerp(self, rhs: Self, s: T) -> Self { self * (T::ONE - s) + rhs * s }
        fn lerp_monotonic(self, rhs: Self, s: T) -> Self { self + (rhs - self) * s }
        fn midpoint(self, rhs: Self) -> Self { (self + rhs) * T::from_f32(0.5) }
        fn abs_diff_eq(self, rhs: Self, most: T) -> bool { (self - rhs).abs().cmple(Self::splat(most)).all() }
        fn clamp_length_min(self, min: T) -> Self { self.clamp_length(min, T::INFINITY) }
        fn clamp_length_max(self, max: T) -> Self { self.clamp_length(T::ZERO, max) }
        fn reflect(self, normal: Self) -> Self { self - normal * (T::from_f32(2.0) * self.dot(normal)) }

        fn try_normalize(self) -> Option<Self> {
            let scale = self.length_recip();
            (scale.is_finite() && scale > T::ZERO).then_some(self * scale)
        }

        fn normalize_and_length(self) -> (Self, T) {
            self.try_normalize().map_or((Self::splat(T::ZERO).with_x(T::ONE), T::ZERO), |unit| (unit, self.length()))
        }

        fn clamp_length(self, min: T, max: T) -> Self {
            let squared = self.length_squared();
            let is_short = squared < min * min;
            if is_short || squared > max * max { self / squared.sqrt() * if is_short { min } else { max } } else { self }
        }

        fn move_towards(self, rhs: Self, most: T) -> Self {
            let distance = self.distance(rhs);
            if distance <= most || distance <= T::from_f64(1e-4) { rhs } else { self + (rhs - self) / distance * most }
        }

        fn smoothstep(self, from: Self, to: Self) -> Self {
            ((self - from) / (to - from)).saturate().map(|t| t * t * (T::from_f32(3.0) - (t + t)))
        }

        fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self::from_array(from_fn(|at| self.to_array()[at].mul_add(factor.to_array()[at], addend.to_array()[at])))
        }

        fn refract(self, normal: Self, ratio: T) -> Self {
            let cosine = normal.dot(self);
            let bent = T::ONE - ratio * ratio * (T::ONE - cosine * cosine);
            if bent >= T::ZERO { self * ratio - normal * (ratio * cosine + bent.sqrt()) } else { Self::splat(T::ZERO) }
        }
    }
}

/// The angle of a cosine that rounding may have taken past 1.
#[device(foreign)]
pub(super) fn angle_of<T: Real>(cosine: T) -> T {
    cosine.clamp(-T::ONE, T::ONE).acos()
}

#[device(foreign)]
#[doc(hidden)]
pub trait FloatVector2<T: Real>: Vector2<T> + FloatVector<T, 2> {
    fn from_angle(angle: T) -> Self {
        Self::new(angle.cos(), angle.sin())
    }

    fn to_angle(self) -> T {
        let [x, y] = self.to_array();
        y.atan2(x)
    }

    fn angle_to(self, rhs: Self) -> T {
        angle_of(self.dot(rhs) / (self.length() * rhs.length())).copysign(self.perp_dot(rhs))
    }

    fn rotate_angle(self, angle: T) -> Self {
        self.rotate(Self::from_angle(angle))
    }
}

#[device(foreign)]
#[doc(hidden)]
pub trait FloatVector3<T: Real>: Vector3<T> + FloatVector<T, 3> {
    fn from_vec4(vector: T::Vec4) -> Self {
        regroup(vector)
    }

    fn from_homogeneous(vector: T::Vec4) -> Self {
        Self::from_vec4(vector) / vector.to_array()[3]
    }

    fn to_homogeneous(self) -> Self::Four {
        self.extend(T::ONE)
    }

    fn angle_between(self, rhs: Self) -> T {
        angle_of(self.dot(rhs) / (self.length() * rhs.length()))
    }

    fn angle_to(self, rhs: Self, axis: Self) -> T {
        self.cross(rhs).dot(axis).atan2(self.dot(rhs))
    }

    fn rotate_x(self, angle: T) -> Self {
        let [x, y, z] = self.to_array();
        let (sin, cos) = angle.sin_cos();
        Self::new(x, y * cos - z * sin, y * sin + z * cos)
    }

    fn rotate_y(self, angle: T) -> Self {
        let [x, y, z] = self.to_array();
        let (sin, cos) = angle.sin_cos();
        Self::new(x * cos + z * sin, y, z * cos - x * sin)
    }

    fn rotate_z(self, angle: T) -> Self {
        let [x, y, z] = self.to_array();
        let (sin, cos) = angle.sin_cos();
        Self::new(x * cos - y * sin, x * sin + y * cos, z)
    }

    fn rotate_axis(self, axis: Self, angle: T) -> Self {
        regroup(rotate::<T>(<T::Quat>::from_axis_angle(regroup(axis), angle), regroup(self)))
    }

    fn any_orthogonal_vector(self) -> Self {
        let [x, y, z] = self.to_array();
        if x.abs() > y.abs() { Self::new(-z, T::ZERO, x) } else { Self::new(T::ZERO, z, -y) }
    }

    fn any_orthonormal_vector(self) -> Self {
        self.any_orthonormal_pair().1
    }

    /// The basis of Duff and others, "Building an Orthonormal Basis, Revisited" (2017).
    fn any_orthonormal_pair(self) -> (Self, Self) {
        let [x, y, z] = self.to_array();
        let sign = z.signum();
        let scale = -(sign + z).recip();
        let mixed = x * y * scale;
        (Self::new(T::ONE + sign * x * x * scale, sign * mixed, -sign * x), Self::new(mixed, sign + y * y * scale, -y))
    }
}

#[device(foreign)]
#[doc(hidden)]
pub trait Mask<const N: usize>: Copy + DeviceType {
    fn from_array(lanes: [bool; N]) -> Self {
        regroup(lanes)
    }

    fn splat(lane: bool) -> Self {
        regroup([lane; N])
    }

    fn test(&self, index: usize) -> bool {
        *lane::<Self, bool, N>(self, index)
    }

    fn set(&mut self, index: usize, value: bool) {
        *lane_mut::<Self, bool, N>(self, index) = value;
    }

    fn any(self) -> bool {
        folded::<bool, N>(regroup(self), |a, b| a | b)
    }

    fn all(self) -> bool {
        folded::<bool, N>(regroup(self), |a, b| a & b)
    }

    fn bitmask(self) -> u32 {
        folded::<u32, N>(from_fn(|at| (self.test(at) as u32) << at), |a, b| a | b)
    }
}

macro_rules! masks {
    ($($name:ident($($lane:ident)*))*) => {$(
        #[device(foreign)]
        #[doc(hidden)]
        pub trait $name: DeviceType + Sized {
            fn new($($lane: bool),*) -> Self {
                regroup(($($lane),*))
            }
        }
    )*};
}
masks!(Mask2(x y) Mask3(x y z) Mask4(x y z w));
