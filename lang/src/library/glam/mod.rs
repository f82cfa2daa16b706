//! glam's vectors, masks, matrices and quaternions.
//!
//! To lowering each is a struct of its *lanes*, which for a matrix are its columns, whether or not the host keeps it in
//! a SIMD register. Each method is written once, in a trait that every type of its kind implements.

mod lanes;
mod matrices;
mod quaternions;
mod types;
mod vectors;

use ::glam::{DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, UVec2, UVec3, UVec4, Vec2, Vec3, Vec3A, Vec4};
use falx_macros::device;

use self::matrices::Matrix3;
use self::quaternions::Quaternion;
use self::vectors::{FloatVector, FloatVector3};
use super::float::Float;
use super::number::Number;
use super::operators::Operand;
use crate::DeviceType;
use crate::types::Literal;

/// The traits that every shadow imports.
pub mod methods {
    pub use super::matrices::{Matrix as _, Matrix2 as _, Matrix3 as _, Matrix4 as _, Rotation as _};
    pub use super::quaternions::Quaternion as _;
    pub use super::vectors::{FloatVector as _, FloatVector2 as _, FloatVector3 as _, IntegerVector as _};
    pub use super::vectors::{Mask as _, Mask2 as _, Mask3 as _, Mask4 as _, SignedVector as _};
    pub use super::vectors::{Vector as _, Vector2 as _, Vector3 as _, Vector4 as _};
}

/// A number that vectors are made of.
pub trait Lane: Number + Literal + Operand {}
impl<T: Number + Literal + Operand> Lane for T {}

/// A float, with the types that are made of it.
pub trait Real: Float + Literal + Operand {
    type Vec2: FloatVector<Self, 2>;
    type Vec3: FloatVector3<Self>;
    type Vec4: FloatVector<Self, 4>;
    type Mat2: DeviceType;
    type Mat3: Matrix3<Self>;
    type Mat4: DeviceType;
    type Quat: Quaternion<Self>;
}

macro_rules! functions {
    ($($name:ident($($lane:ident)*: $scalar:ident) -> $vector:ident;)*) => {
        /// The free functions.
        pub mod functions {
            use super::*;
            $(
                #[device(foreign)]
                #[stands_for(::glam::$name)]
                pub fn $name($($lane: $scalar),*) -> $vector {
                    lanes::regroup(($($lane),*))
                }
            )*
        }
    };
}
functions! {
    vec2(x y: f32) -> Vec2; vec3(x y z: f32) -> Vec3; vec3a(x y z: f32) -> Vec3A; vec4(x y z w: f32) -> Vec4;
    dvec2(x y: f64) -> DVec2; dvec3(x y z: f64) -> DVec3; dvec4(x y z w: f64) -> DVec4;
    ivec2(x y: i32) -> IVec2; ivec3(x y z: i32) -> IVec3; ivec4(x y z w: i32) -> IVec4;
    uvec2(x y: u32) -> UVec2; uvec3(x y z: u32) -> UVec3; uvec4(x y z w: u32) -> UVec4;
}
