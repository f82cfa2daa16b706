use falx::prelude::*;

fn clip(limit: f32, mut y: Buffer<f32>) {
    let _ = launch!(|_: Item<1>, &mut y| y[0] = f32::min(y[0], limit));
}

fn main() {}
