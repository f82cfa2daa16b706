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
fn dynamic(f: &dyn Fn() -> u32) -> u32 {
    f()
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
fn conditional(x: &mut u32) {
    #[cfg(unix)]
    let _unused = 1;
    *x = 1;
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

fn main() {}
