use falx::prelude::*;

fn clip(limit: f32, mut y: Buffer<f32>) {
    let _ = launch!(|_: Item<1>, &mut y| y[0] = f32::min(y[0], limit));
}

fn named_like_a_function_of_std(max: f32, mut y: Buffer<f32>) {
    let _ = launch!(|_: Item<1>, &mut y| y[0] = f32::min(y[0], max));
}

fn on_host(x: f32) -> f32 {
    x
}

fn host_function(mut y: Buffer<f32>) {
    let _ = launch!(|_: Item<1>, &mut y| y[0] = Some(y[0]).map_or(0.0, on_host));
}

#[kernel]
fn misspelt(_: Item<1>, y: &mut [f32]) {
    y[0] = nowhere;
}

fn main() {}
