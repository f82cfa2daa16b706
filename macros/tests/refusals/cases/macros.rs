use falx::prelude::*;

macro_rules! unmarked {
    ($x:expr) => {
        $x * 2
    };
}

#[device]
fn calls_unmarked(x: u32) -> u32 {
    unmarked!(x)
}

#[device]
macro_rules! allocates {
    () => {
        vec![1].len()
    };
}

#[device]
fn calls_refused() -> usize {
    allocates!()
}

#[device]
fn shows(x: u32) -> u32 {
    dbg!(x)
}

fn main() {}
