//! A method that makes a `String` or a `Vec` is one error, which says what to use.

use falx::prelude::*;

#[device]
fn checked(value: u32) -> Result<u32, String> {
    if value > 3 { Err("high".to_string()) } else { Ok(value) }
}

#[device]
fn copied(values: &[u8]) -> Vec<u8> {
    values.to_vec()
}

fn main() {}
