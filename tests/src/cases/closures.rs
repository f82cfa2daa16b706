//! `launch!` takes whatever a kernel takes, and the algorithms take closures that read buffers.

use falx::Sum;
use falx::prelude::*;
use falx_algorithms::{Map, function, histogram, map, map_reduce, select, zip};

use crate::{Case, Result, Target, case};

pub const CASES: &[Case] =
    &[case!(a_closure_captures_every_kind_of_argument), case!(algorithms_take_closures_that_read_buffers)];

#[derive(Clone, Copy, DeviceType)]
struct Line {
    slope: i32,
    offset: i32,
}

#[derive(Arg)]
struct Table<'a> {
    entries: &'a [i32],
    bias: i32,
}

#[device]
fn double<T: Number>(x: T) -> T {
    x + x
}

fn a_closure_captures_every_kind_of_argument(on: &Target) -> Result {
    let entries = on.queue.upload(&[10, 20, 30, 40])?;
    let mut out = on.queue.zeros::<[i32; 5]>(2)?;

    let literal = 3;
    let line = Line { slope: 2, offset: 1 };
    let table = TableArg { entries: &entries, bias: 5 };
    let square = entries.shaped([2, 2])?;
    let reference = &entries;
    let owner = Vec::from([7, 8]);
    let host = &owner[..];
    let launch = launch!(fma, |item: Item<1>, literal, line, table, &square, reference, host, &mut out| {
        let [i] = item.id();
        out[i] = [
            literal * reference[i],
            line.slope * i as i32 + line.offset,
            table.entries[i] + table.bias,
            square[[1, i]],
            host[i],
        ];
    });
    launch.range(2).specialize().run()?;
    assert_eq!(out.to_vec()?, [[30, 1, 15, 30, 7], [60, 3, 25, 40, 8]]);

    // One kernel could not bind all of these within WebGPU's default limits.
    let mut out = on.queue.zeros::<[i32; 3]>(2)?;
    let mut flags = on.queue.zeros::<u32>(2)?;
    let mixed = (100i32, Some(&entries), None::<&Buffer<i32>>, &mut flags);
    let turns = 3usize;
    let launch = launch!(|item: Item<1>, mixed, Const(turns), &mut out| {
        let [i] = item.id();
        let (base, some, none, flags) = mixed;
        let mut unrolled = 0;
        #[unroll]
        for turn in 0..turns {
            unrolled += 10 * (turn as i32 + 1);
        }
        flags[i] = none.is_none() as u32;
        out[i] = [base + some.map_or(0, |entries| entries[3]), unrolled, [i as i32].map(double)[0]];
    });
    launch.range(2).specialize().run()?;
    assert_eq!(out.to_vec()?, [[140, 60, 0], [140, 60, 2]]);
    assert_eq!(flags.to_vec()?, [1, 1]);
    Ok(())
}

fn algorithms_take_closures_that_read_buffers(on: &Target) -> Result {
    let table = on.queue.upload(&[2u32, 0, 1, 2])?;
    let input = on.queue.upload(&[3usize, 1, 0, 3, 2])?;
    let mut out = on.queue.zeros::<u32>(5)?;
    let scale = 10u32;

    let look_up = function!(|at: usize, &table, scale| table[at] * scale);
    map(look_up, &input, &mut out)?;
    assert_eq!(out.to_vec()?, [20, 0, 20, 20, 10]);
    map_reduce(look_up, Sum, &input, &mut out.slice_mut(..1))?;
    assert_eq!(out.to_vec()?[0], 70);

    let square = table.shaped([2, 2])?;
    zip(function!(|a: usize, &square, b: usize| square[[a / 2, b % 2]]), &input, &input, &mut out)?;
    assert_eq!(out.to_vec()?, [2, 0, 2, 2, 1]);

    let mut counts = on.queue.zeros(3)?;
    histogram(function!(|at: usize, &table| table[at] as usize), &input, &mut counts)?;
    assert_eq!(counts.to_vec()?, [1, 1, 3]);

    let mut kept = on.queue.zeros(3)?;
    select(function!(|at: usize, &table| table[at] == 2), &input, &mut kept, &mut counts.slice_mut(..1))?;
    assert_eq!((kept.to_vec()?, counts.to_vec()?[0]), (vec![3, 0, 3], 3));

    // One that borrows nothing is a `Map` on the host too.
    assert_eq!(function!(|x: u32, scale| x + scale).apply(1), 11);
    Ok(())
}
