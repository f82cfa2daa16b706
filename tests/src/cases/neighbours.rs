//! Items that a device runs side by side, in vectors or warps, each get their own result however their paths differ.

use falx::prelude::*;

use super::faults::out_of_bounds;
use crate::compare::{faulted, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(clamped_and_wrapped_neighbours_are_right_at_every_edge),
    case!(each_item_takes_its_own_branches_and_turns),
    case!(a_fault_among_healthy_neighbours_names_its_own_item),
];

#[device]
fn around(image: &[u8], [y, x]: [usize; 2], [height, width]: [usize; 2]) -> u8 {
    let clamped = image[y * width + x.max(1) - 1] as u32 + image[y * width + (x + 1).min(width - 1)] as u32;
    let wrapped = image[(y + 1) % height * width + (x + width - 3) % width] as u32;
    let chosen = image[y * width + if x == 0 { width - 1 } else { x - 1 }] as u32;
    ((clamped + 2 * wrapped + chosen) / 5) as u8
}

fn clamped_and_wrapped_neighbours_are_right_at_every_edge(on: &Target) -> Result {
    #[kernel]
    fn filter(item: Item<2>, image: &[u8], out: &mut [u8]) {
        out[item.linear_id()] = around(image, item.id(), item.range());
    }
    for size @ [height, width] in [[9, 3], [5, 16], [7, 100], [3, 1031]] {
        let image: Vec<_> = (0..height * width).map(|i| (i * i + 7 * i) as u8).collect();
        let mut out = vec![0; image.len()];
        filter(&image[..], &mut out[..]).range(Range::new(size)).on(&on.queue).run()?;
        let expected: Vec<_> = (0..image.len()).map(|i| around(&image, [i / width, i % width], size)).collect();
        same(format_args!("{size:?}"), &out, &expected);
    }
    Ok(())
}

/// The steps that Collatz's rule takes from `start` to 1, or nothing if it passes a multiple of 23.
#[device]
fn steps(start: u32) -> Option<u32> {
    let mut number = start;
    let mut steps = 0;
    while number > 1 {
        if number.is_multiple_of(23) {
            return None;
        }
        number = if number.is_multiple_of(2) { number / 2 } else { 3 * number + 1 };
        steps += 1;
    }
    Some(steps)
}

fn each_item_takes_its_own_branches_and_turns(on: &Target) -> Result {
    #[kernel]
    fn collatz(item: Item<1>, data: &mut [u32]) {
        let [i] = item.id();
        if let Some(steps) = steps(data[i])
            && steps > 0
        {
            data[i] = 100_000 / steps;
        }
    }
    let starts: Vec<_> = (0..1001).collect();
    let mut data = starts.clone();
    collatz(&mut data[..]).range(starts.len()).on(&on.queue).run()?;
    let outcome = |&start: &u32| steps(start).and_then(|steps| 100_000u32.checked_div(steps)).unwrap_or(start);
    same("data", &data, &starts.iter().map(outcome).collect::<Vec<_>>());
    Ok(())
}

fn a_fault_among_healthy_neighbours_names_its_own_item(on: &Target) -> Result {
    #[kernel]
    fn scale(item: Item<1>, gains: &[f32], choices: &[u32], data: &mut [f32]) {
        let [i] = item.id();
        data[i] = (data[i] * data[i] + 1.0).sqrt();
        if choices[i] != u32::MAX {
            data[i] *= gains[choices[i] as usize];
        }
    }
    for item in [0, 37, 255] {
        let mut choices: Vec<_> = (0..256).map(|i| if i % 3 == 0 { u32::MAX } else { i % 2 }).collect();
        choices[item] = 9;
        let launched = scale(&[1.0, 2.0], &choices[..], &mut [1.0; 256]).range(256).on(&on.queue).run();
        assert_eq!(faulted(launched, &out_of_bounds(2, 9)).id(), [item]);
    }
    Ok(())
}
