use falx::prelude::*;

#[device]
fn vector() -> usize {
    vec![1, 2].len()
}

#[device]
fn boxed() -> u32 {
    *Box::new(1)
}

#[device]
fn dynamic(_: &dyn Send) -> u32 {
    0
}

#[device]
fn counter() -> u32 {
    static mut FIRST: u32 = 1;
    unsafe { FIRST }
}

#[device]
async fn later() {}

#[device]
fn terminated() {
    let _ = c"a";
}

#[device]
fn conditional(x: u32) {
    assert!([x, #[cfg(false)] 1].len() == 1);
}

#[device]
fn padded(width: usize) {
    println!("{:width$}", 1);
}

#[device]
fn guarded(pair: Option<(u32, u32)>) -> u32 {
    match pair {
        Some((x, _) | (_, x)) if x > 1 => x,
        _ => 0,
    }
}

#[derive(DeviceType)]
#[repr(C, packed)]
struct Packed(u8, u32);

#[device]
union Either {
    bits: u32,
    value: f32,
}

static mut TOTAL: u32 = 0;

#[device]
fn count() {
    unsafe { TOTAL += 1 }
}

#[device]
#[allow(unused_variables)]
fn hidden_variable(scale: u32) -> u32 {
    fn scale() -> u32 {
        2
    }
    scale()
}

#[device]
#[allow(unused_macros)]
macro_rules! column {
    () => {};
}

trait Unmarked {
    fn unmarked(self);
}

#[device]
impl Unmarked for u32 {
    fn unmarked(self) {}
}

fn main() {}
