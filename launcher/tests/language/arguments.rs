//! What a kernel can take, and what the library gives it.

use std::sync::atomic::Ordering;

use falx::prelude::*;

#[derive(Clone, Copy, DeviceType)]
#[repr(C, align(16))]
struct Aligned(u16, f32);

#[derive(Clone, Copy, DeviceType)]
enum Step {
    Keep,
    Add(i8, f64),
}

#[test]
fn values_arrive_intact() -> falx::Result<()> {
    #[kernel]
    fn echo(_: Item<1>, a: u8, s: Aligned, (b, c): (i8, f64), steps: [Step; 2], out: &mut [[f64; 7]]) {
        let mut sum = 0.0;
        for step in &steps {
            if let Step::Add(small, large) = *step {
                sum += small as f64 + large;
            }
        }
        out[0] = [a as f64, s.0 as f64, s.1 as f64, b as f64, c, sum, matches!(steps[0], Step::Keep) as u8 as f64];
    }
    let mut out = [[0.0; 7]];
    echo(255, Aligned(9, 0.5), (-3, 1e100), [Step::Keep, Step::Add(-1, 0.25)], &mut out).range(1).run()?;
    assert_eq!(out, [[255.0, 9.0, 0.5, -3.0, 1e100, -0.75, 1.0]]);
    Ok(())
}

#[derive(Arg)]
struct Motion<'a, T> {
    speeds: &'a [T],
    step: T,
}

#[derive(Arg)]
struct World<'a> {
    places: &'a mut [f32],
    motion: Motion<'a, f32>,
    moved: Option<&'a [Atomic<u32>]>,
}

#[test]
fn a_struct_gathers_its_buffers() -> falx::Result<()> {
    #[kernel]
    fn advance(item: Item<1>, world: World<'_>) {
        let [i] = item.id();
        world.places[i] += world.motion.speeds[i] * world.motion.step;
        if let Some(moved) = world.moved {
            moved[0].fetch_add(1);
        }
    }
    let queue = Device::best()?.queue()?;
    let mut places = queue.upload(&[1.0, 2.0])?;
    let speeds = queue.upload(&[10.0, 20.0])?;
    let mut count = queue.zeros::<u32>(1)?;
    for moved in [Some(&mut count), None] {
        advance(WorldArg { places: &mut places, motion: MotionArg { speeds: &speeds, step: 0.5 }, moved })
            .range(2)
            .run()?;
    }
    assert_eq!((places.to_vec()?, count.to_vec()?), (vec![11.0, 22.0], vec![2]));
    Ok(())
}

#[test]
fn a_launch_time_constant_unrolls_a_loop() -> falx::Result<()> {
    #[kernel(type = Power)]
    fn power(_: Item<1>, Const(times): Const<u32>, data: &mut [u32]) {
        #[unroll]
        for _ in 0..times {
            data[0] *= 3;
        }
    }
    let mut data = [1];
    power(Const(2), &mut data).range(1).run()?;
    Launch::new(Power, (Const(3), &mut data)).range(1).run()?;
    assert_eq!(data, [243]);
    let ir = <Power as falx::Kernel>::lower(&[3]).unwrap();
    assert!(!ir.contains(|op| matches!(op, falx::ir::Op::Loop(..))));
    Ok(())
}

#[test]
fn a_kernel_takes_more_arguments_than_a_tuple_holds() -> falx::Result<()> {
    #[rustfmt::skip]
    #[allow(clippy::too_many_arguments)]
    #[kernel]
    fn sum(_: Item<1>, a: u8, b: u8, c: u8, d: u8, e: u8, f: u8, g: u8, h: u8, i: u8, j: u8, k: u8, l: u8, m: u8,
           n: u8, o: u8, p: u8, q: u8, out: &mut [u8]) {
        out[0] = a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p - q;
    }
    let mut out = [0];
    sum(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, &mut out).range(1).run()?;
    assert_eq!(out, [119]);
    Ok(())
}

#[test]
fn atomics_of_every_kind_update_once_for_each_item() -> falx::Result<()> {
    #[kernel]
    fn tally(item: Item<1>, ints: &[Atomic<i64>], floats: &[Atomic<f32>]) {
        let n = item.linear_id() as i64;
        ints[0].fetch_sub(n);
        ints[1].with(Ordering::AcqRel).fetch_max(n);
        ints[2].fetch_or(1 << (n % 40));
        ints[3].update(|old| old + 2);
        floats[0].fetch_add(0.5);
        floats[1].fetch_min(-(n as f32));
        if let Ok(0.0) = floats[2].compare_exchange(0.0, 1.0) {
            floats[3].with(Ordering::Release).store(floats[3].load() + 1.0);
        }
    }
    let mut ints = [0; 4];
    let mut floats = [0.0; 4];
    tally(&mut ints, &mut floats).range(100).run()?;
    assert_eq!((ints, floats), ([-4950, 99, (1 << 40) - 1, 200], [50.0, -99.0, 1.0, 1.0]));
    Ok(())
}

#[test]
fn each_allocation_is_an_items_own_until_the_heap_is_full() -> falx::Result<()> {
    #[kernel]
    fn scratch(item: Item<1>, out: &mut [u32]) {
        let [i] = item.id();
        let own = item.alloc::<Aligned>(i + 1);
        for element in own.iter_mut() {
            *element = Aligned(i as u16, 1.0);
        }
        out[i] = own[i].0 as u32 + 100 * matches!(item.try_alloc::<u64>(usize::MAX - i), Some([_, ..])) as u32;
    }
    let mut out = [9; 4];
    scratch(&mut out).range(4).heap(1024).run()?;
    assert_eq!(out, [0, 1, 2, 3]);
    let error = scratch(&mut out).range(4).heap(64).run().unwrap_err();
    assert!(error.fault().unwrap().message().starts_with("the heap has no room for"), "{error}");
    Ok(())
}

#[test]
fn a_kernel_may_be_generic_over_its_dimensions() -> falx::Result<()> {
    #[kernel]
    fn last_id<const D: usize>(item: Item<D>, out: &mut [usize]) {
        out[item.linear_id()] = item.id()[D - 1];
    }
    let mut out = [0; 4];
    last_id::<1>(&mut out).range(4).run()?;
    assert_eq!(out, [0, 1, 2, 3]);
    last_id::<2>(&mut out).range([2, 2]).run()?;
    assert_eq!(out, [0, 1, 0, 1]);
    Ok(())
}
