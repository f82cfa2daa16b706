use falx::prelude::*;

static mut TOTAL: u32 = 0;

#[device]
fn total() -> u32 {
    unsafe { TOTAL }
}

fn main() {
    let _ = unsafe { launch!(|_: Item<1>| TOTAL) };
}
