//! A path tracer, written with glam, structs, enums and closures as it would be for the host.
//!
//! ```text
//! cargo run --release --example path_tracer -- spheres.png
//! ```

mod scene;

use std::error::Error;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use falx::prelude::*;
use falx_algorithms::RandomStream;
use glam::Vec3;
use image::{ColorType, ImageFormat};
use indicatif::ProgressBar;

use crate::scene::sample;

/// Paths for each pixel in one launch, which must end before a desktop's driver gives up on it.
const BATCH: u32 = 16;

/// Draws some spheres by tracing paths of light.
#[derive(Parser)]
struct Arguments {
    /// The PNG to write.
    #[arg(default_value = "spheres.png")]
    output: PathBuf,
    #[arg(long, default_value = "960")]
    width: NonZero<u16>,
    #[arg(long, default_value = "540")]
    height: NonZero<u16>,
    /// Paths for each pixel.
    #[arg(long, default_value = "256")]
    samples: NonZero<u32>,
}

/// The sum of a pixel's paths from `first` to `end`. It does not depend on how they are divided among launches.
#[device]
fn gather(sum: Vec3, pixel: [usize; 2], size: [usize; 2], first: u32, end: u32) -> Vec3 {
    let number = (pixel[0] * size[1] + pixel[1]) as u64;
    (first..end).fold(sum, |sum, path| sum + sample(pixel, size, &mut RandomStream::new(path as u64, number)))
}

#[kernel(fast_math)]
fn trace(item: Item<2>, first: u32, end: u32, sums: &mut [Vec3]) {
    let pixel = item.linear_id();
    sums[pixel] = gather(sums[pixel], item.id(), item.range(), first, end);
}

#[kernel]
fn develop(item: Item<1>, samples: f32, sums: &[Vec3], picture: &mut [[u8; 3]]) {
    let [pixel] = item.id();
    let levels = (sums[pixel] / samples).powf(1.0 / 2.2) * 255.0 + 0.5;
    picture[pixel] = levels.to_array().map(|level| level as u8);
}

fn main() -> ExitCode {
    run(&Arguments::parse()).inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(&Arguments { ref output, width, height, samples }: &Arguments) -> Result<(), Box<dyn Error>> {
    let queue = Device::best()?.queue()?;
    let start = Instant::now();
    let picture = render(&queue, [height, width].map(|side| side.get().into()), samples.get())?;
    let seconds = start.elapsed().as_secs_f64();
    image::save_buffer_with_format(
        output,
        picture.as_flattened(),
        width.get().into(),
        height.get().into(),
        ColorType::Rgb8,
        ImageFormat::Png,
    )
    .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!(
        "wrote {}: {samples} paths for each of {width}×{height} pixels, in {seconds:.2} s on {}",
        output.display(),
        queue.device()
    );
    Ok(())
}

fn render(queue: &Queue, size: [usize; 2], samples: u32) -> falx::Result<Vec<[u8; 3]>> {
    let pixels = size[0] * size[1];
    let mut sums = queue.zeros::<Vec3>(pixels)?;
    let mut picture = queue.allocate(pixels)?;
    let progress = ProgressBar::new(samples.into());
    for first in (0..samples).step_by(BATCH as usize) {
        let end = first.saturating_add(BATCH).min(samples);
        trace(first, end, &mut sums).range(Range::new(size)).run()?;
        progress.set_position(end.into());
    }
    progress.finish_and_clear();
    develop(samples as f32, &sums, &mut picture).range(pixels).submit()?;
    picture.to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_device_draws_what_the_same_code_draws_on_the_host() -> falx::Result<()> {
        let size = [18, 32];
        let samples = 20;
        let picture = render(&Device::best()?.queue()?, size, samples)?;
        let agrees = |&(pixel, drawn): &(usize, &[u8; 3])| {
            let sum = gather(Vec3::ZERO, [pixel / size[1], pixel % size[1]], size, 0, samples);
            let levels = sum.to_array().map(|sum| (255.0 * (sum / samples as f32).powf(1.0 / 2.2)).round() as u8);
            levels.iter().zip(drawn).all(|(level, drawn)| level.abs_diff(*drawn) <= 1)
        };
        // Under `fast_math`, a path that grazes a sphere may now and then take the other way.
        assert!(picture.iter().enumerate().filter(agrees).count() > picture.len() * 95 / 100);

        let [red, green, blue] = picture[8 * 32 + 6];
        assert!(red > 128 && green < 110 && blue < 110, "the sphere on the left is red");
        Ok(())
    }
}
