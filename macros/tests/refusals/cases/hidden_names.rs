//! The name means the imported constant, and not the variable that falx would take it for.

use falx::prelude::*;

#[device]
#[allow(non_snake_case, unused_variables)]
fn imported(E: f32) -> f32 {
    use std::f32::consts::*;
    E
}

fn main() {}
