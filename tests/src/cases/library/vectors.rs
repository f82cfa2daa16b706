//! glam's types in kernels and buffers, against glam itself, which on the host keeps several in SIMD registers.

use falx::Feature::F64;
use falx::glam::*;
use falx::prelude::*;

use super::{are_close, reals};
use crate::compare::faulted;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(glam_vec2),
    case!(glam_vec3),
    case!(glam_vec3a),
    case!(glam_vec4),
    case!(glam_dvec3).needs(&[F64]),
    case!(glam_angles_and_exponentials),
    case!(glam_integer_vectors),
    case!(glam_mat2),
    case!(glam_mat3),
    case!(glam_mat3a),
    case!(glam_mat4),
    case!(glam_transforms),
    case!(glam_quat),
    case!(glam_euler_orders),
    case!(glam_double_transforms).needs(&[F64]),
    case!(glam_types_are_arguments_and_elements),
];

/// Up to 16 numbers that stand for a result.
#[device]
trait Listed {
    fn listed(self) -> [f32; 16];
}

#[device]
fn padded<const N: usize>(numbers: [f32; N]) -> [f32; 16] {
    std::array::from_fn(|at| if at < N { numbers[at] } else { 0.0 })
}

#[device]
fn listed(value: impl Listed) -> [f32; 16] {
    value.listed()
}

macro_rules! listed {
    ($($($ty:ident)*: |$value:ident| $numbers:expr;)*) => {$($(
        #[device]
        impl Listed for $ty {
            fn listed(self) -> [f32; 16] {
                let $value = self;
                padded($numbers)
            }
        }
    )*)*};
}
listed! {
    f32 f64 i32 u32 usize: |number| [number as f32];
    bool: |truth| [truth as u8 as f32];
    Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 UVec2 UVec3 UVec4 Quat DQuat:
        |vector| vector.to_array().map(|lane| lane as f32);
    Mat2 Mat3 Mat3A Mat4 DMat3 DMat4: |matrix| matrix.to_cols_array().map(|entry| entry as f32);
}

/// Rows of `$x`, which is 40 numbers. The tolerance allows for glam's own approximate `acos` and `sin`.
macro_rules! glam_rows {
    ($case:ident: $ty:ident, $x:ident { $($setup:tt)* } $($rows:tt)*) => {
        rows! {
            $case($x = reals(24).map(|all| all.map(|real| real as $ty)) => [$ty; 40]) -> [f32; 16], listed,
            (|got: &[f32; 16], expected: &[f32; 16]| are_close(got, expected, 1e-4));
            { $($setup)* }
            $($rows)*
        }
    };
}

macro_rules! vectors {
    ($case:ident: $vector:ident of $ty:ident, $a:ident $b:ident $c:ident $s:ident $($more:tt)*) => {
        glam_rows! {
            $case: $ty, x {
                let [$a, $b, $c] = [0, 4, 8].map(|at| $vector::from_slice(&x[at..]));
                let $s = x[12];
                let unit = $b.normalize();
            }
            $a + $b * $c - $a / $b;
            $s * -$a + &$b / $s - 1.0 + 2.0 / &$c + $a % 0.75;
            { let mut v = $a; v += $b; v *= $s; v -= &$c; v /= $b; v.y += v.x; v };
            { let mut v = $a; v[($s > 0.0) as usize] = $b[($s > 1.0) as usize]; v.with_x($c[1]) };
            [$a, $b].iter().sum::<$vector>() + [$a, $c].into_iter().product::<$vector>() + $vector::default();
            $vector::select($a.cmplt($b) & !$a.cmpge($c) | $b.cmpeq($c), $a.min($b), $vector::splat($s).max($c));
            $a.cmple($b).bitmask() + 16 * $a.cmpgt($b).any() as u32 + 32 * $a.cmpne($b).all() as u32;
            $a.min_element() + 2.0 * $a.max_element() + $b.element_sum() * $b.element_product();
            $a.min_position() + 4 * $a.max_position() + 16 * $a.is_negative_bitmask() as usize;
            $a.clamp(-$b.abs(), $b.abs()) + $a.signum().copysign($b) + $c.saturate();
            $a.round() + $b.floor() * 8.0 + $c.ceil() * 64.0 + $a.trunc() + $b.fract() + $c.fract_gl();
            $a.length() + $a.distance($b) * $c.length_recip() + $a.dot($b) + $a.distance_squared($c);
            $a.normalize_or_zero() + $vector::ZERO.normalize_or($b) + $c.normalize_and_length().0;
            $a.project_onto($b) + 2.0 * $a.reject_from($c) + $c.reject_from_normalized(unit);
            $a.lerp($b, $s) + $a.midpoint($c) + $a.move_towards($b, $s.abs()) + $a.mul_add($b, $c);
            $a.clamp_length(1.5, 2.0) + $b.clamp_length_max(1.5) + $c.clamp_length_min(2.0);
            $a.smoothstep(-$b.abs(), $c.abs()) + $a.map(|lane| lane * $s) + $a.dot_into_vec($b);
            $a.reflect(unit) + $c.normalize().refract(unit, 1.0 + $s / 4.0);
            $a.abs_diff_eq($b, 2.0) as u32 + 2 * unit.is_normalized() as u32 + 4 * ($a == $a) as u32 + 8 * ($a == $b) as u32;
            $a.is_finite() as u32 + 2 * $a.is_nan() as u32;
            $($more)*
        }
    };
}

vectors! {
    glam_vec2: Vec2 of f32, a b c s
    a.perp() + a.rotate(b) + vec2(s, 1.0).yx() + Vec2::from((s, a.perp_dot(b)));
    a.div_euclid(b) + a.rem_euclid(b) + a.step(b);
    a.extend(s); (a * 9.0).as_ivec2(); (a * 9.0).as_uvec2();
}

macro_rules! of_three {
    ($case:ident: $vector:ident of $ty:ident) => {
        vectors! {
            $case: $vector of $ty, a b c s
            a.cross(b) + $vector::new(s, 1.0, a.z) + $vector::from([s, 2.0, 3.0]) + a.zxy() + b.zyx().with_z(s);
            a.any_orthogonal_vector() + b.normalize().any_orthonormal_vector() + c.normalize().any_orthonormal_pair().0;
            a.extend(s) + b.to_homogeneous(); a.truncate() + b.zy(); $vector::from_homogeneous(a.extend(s));
            { let (x, _, z) = a.into(); let lanes: [$ty; 3] = b.into(); x * z + lanes[1] };
        }
    };
}
of_three!(glam_vec3: Vec3 of f32);
of_three!(glam_vec3a: Vec3A of f32);
of_three!(glam_dvec3: DVec3 of f64);

vectors! {
    glam_vec4: Vec4 of f32, a b c s
    a.truncate() + b.project() + c.yzw() + Vec3::from(Vec3A::from_vec4(a)) + Vec3 { x: s, ..Vec3::Z };
    Vec4::from((a.xy(), b.zw())) + Vec4::from((s, c.xyz())) + vec4(1.0, 2.0, s, a.w).wzyx() + Vec4::from(a.cmplt(b));
}

// These are costly to compile, and are the same code for every type of vector.
glam_rows! {
    glam_angles_and_exponentials: f32, x {
        let [a, b, c] = [0, 3, 6].map(|at| Vec3A::from_slice(&x[at..]));
        let [u, v] = [a.xy(), b.xy()];
    }
    u.exp() + v.exp2() + u.abs().sqrt().recip() + v.abs().ln();
    u.rotate_angle(x[9]) + v.cos();
    u.to_angle() + u.angle_to(v);
    a.angle_between(b) + a.angle_to(b, c.normalize());
    a.rotate_x(x[9]).rotate_y(x[9]).rotate_z(x[9]) + a.rotate_axis(b.normalize(), x[10]);
}

glam_rows! {
    glam_integer_vectors: f32, x {
        let a = (Vec3::from_slice(&x) * 20.0).as_ivec3();
        let b = (Vec3::from_slice(&x[3..]) * 5.0).as_ivec3() | 1;
        let u = a.abs().as_uvec3();
    }
    a * b - a / b + a % 3 + (a << 2) + (-a >> 1u8) + (!a & b ^ 5);
    a.cross(b) + a.signum() + a.div_euclid(b) + a.rem_euclid(b) + a.min(b) + ivec3(1, a.dot(b), a.length_squared());
    a.manhattan_distance(b) * 100 + a.chebyshev_distance(b);
    u.wrapping_sub(UVec3::splat(9)) % 1000 + u.saturating_sub(uvec3(9, 9, 9)) + 2 * u;
    u.truncate().extend(3).extend(4).as_vec4();
    a.xz().perp().rotate(IVec2::ONE);
    UVec3::from(<[u32; 3]>::from(a.cmpgt(b))) % 1000 + UVec3::from(a.cmplt(b));
    { let mut mask = a.cmpgt(b); mask.set(1, mask.test(0)); (mask ^ BVec3::new(true, false, true)).bitmask() };
}

macro_rules! matrices {
    ($case:ident: $matrix:ident $vector:ident $n:literal, $a:ident $b:ident $v:ident $($more:tt)*) => {
        glam_rows! {
            $case: f32, x {
                let $a = $matrix::from_cols_slice(&x);
                let $b = $matrix::from_rows_slice(&x[16..]);
                let $v = $vector::from_slice(&x[32..]);
                let regular = $a + $matrix::from_diagonal($vector::splat(8.0));
                let at = (x[36].abs() * 9.0) as usize % $n;
            }
            $a * $b - $a.transpose() * x[37] + -$b / 2.0 + 2.0 * $a.abs();
            $a * $v;
            { let mut m = $a; m *= $b; m += $matrix::default(); m.x_axis.y = 1.0; m.col_mut(at).x += 2.0; m };
            $a.determinant();
            regular.inverse() + $matrix::ZERO.inverse_or_zero() + [$a, $b].iter().product::<$matrix>();
            $a.col(at) + $b.row(at) * 2.0 + $a.diagonal();
            $matrix::from_cols_array(&$a.to_rows_array()) + $matrix::from_cols_array_2d(&$b.to_cols_array_2d());
            $a.mul_diagonal_scale($v);
            $a.is_finite() as u32 + 2 * $a.abs_diff_eq($b, 3.0) as u32 + 4 * ($a != $b) as u32;
            $($more)*
        }
    };
}

matrices! {
    glam_mat2: Mat2 Vec2 2, a b v
    Mat2::from_scale_angle(v, v.x).mul_mat2(&Mat2::from_angle(v.y)) + Mat2::from_cols(v, a.mul_vec2(v));
}

macro_rules! of_three_columns {
    ($case:ident: $matrix:ident) => {
        matrices! {
            $case: $matrix Vec3 3, a b v
            a * Vec3A::from(v) + b.mul_vec3a(v.into()); a.transpose_mul_vec3(v);
            $matrix::from_scale_angle_translation(v.xy(), v.z, v.zx()) * $matrix::from_angle(v.x);
            ($matrix::from_translation(v.xy()) * $matrix::from_scale(v.yz())).transform_point2(v.zx());
            $matrix::from_rotation_x(v.x) * $matrix::from_axis_angle(v.normalize(), v.y);
        }
    };
}
of_three_columns!(glam_mat3: Mat3);
of_three_columns!(glam_mat3a: Mat3A);

matrices! {
    glam_mat4: Mat4 Vec4 4, a b v
    a.project_point3(v.xyz()); Mat4::from_rows(v, a.w_axis, b.z_axis, Vec4::X); Mat3::from_mat4(a);
}

macro_rules! transforms {
    ($case:ident: $ty:ident $vector:ident $quat:ident $small:ident $large:ident) => {
        glam_rows! {
            $case: $ty, x {
                let [u, v, w] = [0, 3, 6].map(|at| $vector::from_slice(&x[at..]));
                let turn = $quat::from_slice(&x[9..]).normalize();
                let placed = $large::from_scale_rotation_translation(u + u.signum(), turn, v);
            }
            placed; placed.inverse(); placed.transform_point3(w) + placed.transform_vector3(u);
            placed.to_scale_rotation_translation().0; placed.to_scale_rotation_translation().1;
            $large::from_translation(u) * $large::from_scale(v) * $large::from_rotation_y(w.x) * $large::from_rotation_z(w.y);
            $large::from_rotation_translation(turn, w) + $large::from_mat3($small::from_quat(turn));
            $quat::from_mat3(&$small::from_quat(turn)) * $quat::from_mat4(&$large::from_quat(turn));
            turn * u;
        }
    };
}
transforms!(glam_transforms: f32 Vec3 Quat Mat3 Mat4);
transforms!(glam_double_transforms: f64 DVec3 DQuat DMat3 DMat4);

glam_rows! {
    glam_quat: f32, x {
        let [p, q] = [0, 4].map(|at| Quat::from_slice(&x[at..]).normalize());
        let [u, v] = [8, 11].map(|at| Vec3::from_slice(&x[at..]).normalize());
        let s = x[14].abs() / 2.0;
    }
    p * q; p * Vec3A::from(v); p.inverse().mul_vec3(u); (p + q * s - -p) / 2.0;
    { let mut turn = Quat::default(); turn *= p; turn.w += q.x; turn };
    p.lerp(q, s); p.slerp(q, s); p.slerp(p, s); p.angle_between(q) + p.dot(q) + p.length();
    Quat::from_axis_angle(u, x[15]) * Quat::from_scaled_axis(v * s) * Quat::from_scaled_axis(Vec3::ZERO);
    p.to_scaled_axis(); Quat::from_rotation_arc(u, v); Quat::from_rotation_arc_colinear(u, v);
    Quat::from_rotation_arc(Vec3::X, Vec3::NEG_X) * Quat::from_rotation_arc(Vec3::Y, Vec3::Y);
    Mat3::from_euler(EulerRot::YXZ, x[15], x[16], x[17]);
}

fn glam_euler_orders(on: &Target) -> Result {
    use EulerRot::*;

    #[kernel]
    fn euler(_: Item<1>, order: EulerRot, out: &mut [Quat]) {
        out[0] = Quat::from_euler(order, 0.3, -1.1, 2.0);
    }
    #[rustfmt::skip]
    let orders = [
        ZYX, ZXY, YXZ, YZX, XYZ, XZY, ZYZ, ZXZ, YXY, YZY, XYX, XZX,
        ZYXEx, ZXYEx, YXZEx, YZXEx, XYZEx, XZYEx, ZYZEx, ZXZEx, YXYEx, YZYEx, XYXEx, XZXEx,
    ];
    for order in orders {
        let mut out = [Quat::NAN];
        euler(order, &mut out).range(1).on(&on.queue).run()?;
        assert!(out[0].abs_diff_eq(Quat::from_euler(order, 0.3, -1.1, 2.0), 1e-5), "{order:?} gives {}", out[0]);
    }
    Ok(())
}

fn glam_types_are_arguments_and_elements(on: &Target) -> Result {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Body {
        frame: Mat3A,
        turn: Quat,
        flat: Mat2,
        cell: IVec2,
        mass: Vec2,
    }

    #[kernel]
    fn moved(item: NdItem<1>, by: Mat4, lane: usize, points: &mut [Vec3A], bodies: &mut [Body]) {
        let [i] = item.id();
        let shared = item.local::<[Vec3A; 2]>();
        shared[1 - i] = by.transform_point3a(points[i]);
        item.barrier();
        points[i] = shared[i];
        points[i][lane] = item.reduce(shared[i], |a, b| a + b).x;
        let body = &mut bodies[i];
        body.frame.z_axis = shared[i];
        body.flat.y_axis += body.mass;
        body.turn = body.turn.conjugate();
        body.cell.y += 1;
    }
    let turn = Quat::from_xyzw(1.0, 2.0, 3.0, 4.0);
    let body = Body { frame: Mat3A::IDENTITY, turn, flat: Mat2::IDENTITY, cell: ivec2(5, 6), mass: vec2(7.0, 8.0) };
    let mut bodies = on.queue.filled(body, 2)?;
    let mut points = on.queue.upload(&[vec3a(1.0, 2.0, 3.0), vec3a(4.0, 5.0, 6.0)])?;
    let by = Mat4::from_translation(vec3(10.0, 20.0, 30.0));
    moved(by, 1, &mut points, &mut bodies).range(NdRange::new([2], [2])).run()?;
    assert_eq!(points.to_vec()?, [vec3a(14.0, 25.0, 36.0), vec3a(11.0, 25.0, 33.0)]);
    let frame = Mat3A::from_cols(Vec3A::X, Vec3A::Y, vec3a(11.0, 22.0, 33.0));
    let flat = Mat2::from_cols(Vec2::X, vec2(7.0, 9.0));
    assert_eq!(bodies.to_vec()?[1], Body { frame, turn: turn.conjugate(), flat, cell: ivec2(5, 7), ..body });
    faulted(moved(by, 3, &mut points, &mut bodies).range(NdRange::new([2], [2])).run(), "index out of bounds");
    Ok(())
}
