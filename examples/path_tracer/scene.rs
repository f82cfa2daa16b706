//! Some spheres under a sky, and the paths that light takes among them.

use falx::prelude::*;
use falx_algorithms::RandomStream;
use glam::{Vec2, Vec3, vec3};

#[derive(Clone, Copy, DeviceType)]
enum Material {
    Matte(Vec3),
    Metal { tint: Vec3, roughness: f32 },
    Glass { index: f32 },
    Lamp(Vec3),
}

#[derive(Clone, Copy, DeviceType)]
struct Sphere {
    centre: Vec3,
    radius: f32,
    material: Material,
}

#[derive(Clone, Copy, DeviceType)]
struct Ray {
    from: Vec3,
    /// Of unit length.
    along: Vec3,
}

const fn on_the_ground(x: f32, z: f32, radius: f32, material: Material) -> Sphere {
    Sphere { centre: vec3(x, radius, z), radius, material }
}

const SPHERES: [Sphere; 7] = [
    Sphere { centre: vec3(0.0, -200.0, 0.0), radius: 200.0, material: Material::Matte(vec3(0.55, 0.55, 0.5)) },
    on_the_ground(-2.1, 0.4, 1.0, Material::Matte(vec3(0.8, 0.2, 0.12))),
    on_the_ground(0.0, 0.0, 1.0, Material::Glass { index: 1.5 }),
    on_the_ground(2.1, 0.4, 1.0, Material::Metal { tint: vec3(0.9, 0.7, 0.3), roughness: 0.08 }),
    on_the_ground(-0.9, -1.7, 0.35, Material::Metal { tint: vec3(0.8, 0.85, 0.9), roughness: 0.0 }),
    on_the_ground(1.1, -1.6, 0.3, Material::Lamp(vec3(9.0, 6.0, 2.5))),
    on_the_ground(0.9, 3.0, 0.7, Material::Matte(vec3(0.1, 0.3, 0.75))),
];

const BOUNCES: usize = 12;

/// A direction, of which none is likelier than another.
#[device]
fn any_direction(random: &mut RandomStream) -> Vec3 {
    let z = 2.0 * random.uniform::<f32>() - 1.0;
    let angle = std::f32::consts::TAU * random.uniform::<f32>();
    (Vec2::from_angle(angle) * (1.0 - z * z).sqrt()).extend(z)
}

#[device]
impl Sphere {
    /// How far the ray goes before it meets the surface, other than where it starts.
    fn distance(&self, ray: Ray) -> Option<f32> {
        let to_centre = self.centre - ray.from;
        let nearest = to_centre.dot(ray.along);
        let aside = to_centre - ray.along * nearest;
        let half_chord_squared = self.radius * self.radius - aside.length_squared();
        if half_chord_squared < 0.0 {
            return None;
        }
        let half_chord = half_chord_squared.sqrt();
        [nearest - half_chord, nearest + half_chord].into_iter().find(|&distance| distance > 2e-3)
    }
}

/// Where a ray goes on from glass: bent, or reflected with the chance that Schlick's formula gives.
#[device]
fn through_glass(along: Vec3, outward: Vec3, index: f32, random: &mut RandomStream) -> Vec3 {
    let (normal, ratio) = if along.dot(outward) < 0.0 { (outward, 1.0 / index) } else { (-outward, index) };
    let cosine = -along.dot(normal);
    let bent = along.refract(normal, ratio);
    let head_on = ((1.0 - index) / (1.0 + index)).powi(2);
    if bent == Vec3::ZERO || random.uniform::<f32>() < head_on + (1.0 - head_on) * (1.0 - cosine).powi(5) {
        along.reflect(normal)
    } else {
        bent
    }
}

/// The light that one random path brings to a pixel.
#[device]
pub fn sample([row, column]: [usize; 2], [height, width]: [usize; 2], random: &mut RandomStream) -> Vec3 {
    let x = (column as f32 + random.uniform::<f32>() - 0.5 * width as f32) / width as f32;
    let y = (0.5 * height as f32 - row as f32 - random.uniform::<f32>()) / width as f32;
    let mut ray = Ray { from: vec3(0.0, 1.7, -7.5), along: vec3(x, y - 0.11, 1.0).normalize() };
    let mut carried = Vec3::ONE;

    for _ in 0..BOUNCES {
        let mut hit: Option<(f32, usize)> = None;
        for (number, sphere) in SPHERES.iter().enumerate() {
            if let Some(distance) = sphere.distance(ray)
                && hit.is_none_or(|(nearest, _)| distance < nearest)
            {
                hit = Some((distance, number));
            }
        }
        let Some((distance, number)) = hit else {
            let up = ray.along.y.max(0.0).sqrt();
            return carried * vec3(0.85, 0.7, 0.6).lerp(vec3(0.15, 0.3, 0.65), up);
        };

        let sphere = SPHERES[number];
        let from = ray.from + ray.along * distance;
        let normal = (from - sphere.centre).normalize();
        let (tint, along) = match sphere.material {
            Material::Lamp(light) => return carried * light,
            // A little less than a whole step, so that the two can never cancel.
            Material::Matte(colour) => (colour, normal + any_direction(random) * 0.999),
            Material::Metal { tint, roughness } => {
                (tint, ray.along.reflect(normal) + any_direction(random) * roughness)
            }
            Material::Glass { index } => (Vec3::ONE, through_glass(ray.along, normal, index, random)),
        };
        carried *= tint;
        ray = Ray { from, along: along.normalize() };
    }
    Vec3::ZERO
}
