// Times the lowering of one kernel at several sizes, and past the limit.
use std::time::Instant;

use falx::Kernel;
use falx::prelude::*;

/// The lines in the body of `stage`.
const LINES: u64 = 10;

#[device]
fn stage(data: &[f32], at: usize, (mut low, mut high): (f32, f32)) -> (f32, f32) {
    let value = data[at];
    let scaled = value * 0.5 + low;
    if scaled > high {
        high = scaled;
    }
    for neighbour in data[at..].iter().take(3) {
        low += neighbour * high;
    }
    let spread = (high - low).abs();
    (low.min(spread), high)
}

#[kernel(type = Stages)]
pub fn stages(item: Item<1>, Const(count): Const<usize>, data: &mut [f32]) {
    let [i] = item.id();
    let mut state = (0.0, 1.0);
    #[unroll]
    for n in 0..count {
        state = stage(data, i + n, state);
    }
    data[i] = state.0 + state.1;
}

/// The least of a few runs, in milliseconds, and whether the kernel was accepted.
fn time(lines: u64) -> (f64, bool) {
    let run = |_| {
        let start = Instant::now();
        let lowered = Stages::lower(&[lines / LINES]);
        (start.elapsed().as_secs_f64() * 1e3, lowered.is_ok_and(|kernel| kernel.verify().is_ok()))
    };
    (0..3).map(run).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there were runs")
}

fn main() {
    for lines in [500, 1_000, 2_500, 5_000, 20_000] {
        let (millis, accepted) = time(lines);
        assert!(accepted, "{lines} lines were refused");
        println!("lowering {lines:>6} lines: {millis:8.1} ms, {:5.1} us a line", millis * 1e3 / lines as f64);
    }
    let (millis, accepted) = time(1_000_000_000);
    assert!(!accepted, "a kernel past the limit was accepted");
    println!("refusing 10^9 lines:   {millis:8.1} ms");
}
