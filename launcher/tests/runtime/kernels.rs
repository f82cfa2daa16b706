//! The kernel that most of these tests launch.

use falx::prelude::*;

/// Wraps, depends on the order of its launches, and faults if the range is longer than either slice.
#[kernel]
pub fn mix(item: Item<1>, add: u32, x: &[u32], y: &mut [u32]) {
    let [i] = item.id();
    y[i] = y[i].wrapping_mul(3).wrapping_add(x[i]).wrapping_add(add);
}
