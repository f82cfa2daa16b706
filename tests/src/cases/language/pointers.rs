//! Raw pointers.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each pointer stays within what it is made from, or is to fault")]

use std::{ptr, slice};

use falx::prelude::*;

use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(pointers_walk_and_write),
    case!(cast_pointers_reinterpret_numbers),
    case!(words_are_read_and_written_at_any_byte_of_a_buffer),
    case!(a_pointer_that_leaves_its_origin_is_a_fault),
];

#[derive(Clone, Copy, DeviceType)]
struct Pair {
    left: i32,
    right: i32,
}

#[device]
unsafe fn exchange(a: *mut i32, b: *mut i32) {
    unsafe { (*a, *b) = (*b, *a) }
}

#[device]
fn walk(seed: i32, table: &[i32]) -> [i32; 8] {
    let n = (seed & 7) as usize;
    let mut own = [seed, 1, 2, 3, 4, 5, 6, 7];
    let mut pairs = [Pair { left: seed, right: 1 }; 3];
    let mut alone = 5;
    let mut sum = 0;
    unsafe {
        let mut at = if seed < 0 { own.as_ptr() } else { table.as_ptr() };
        let end = at.add(n);
        while at < end {
            sum = sum * 3 + *at;
            at = at.offset(1);
        }
        let bytes = table[n..].as_ptr() as usize - table.as_ptr() as usize;
        ptr::copy_nonoverlapping(table.as_ptr().add(1), own.as_mut_ptr(), n);
        exchange(&mut alone, own.as_mut_ptr().add(7).sub(n));
        let counter: *mut i32 = &mut alone;
        counter.write(counter.read() + 1);
        *&raw mut alone *= 2;
        (*pairs.as_mut_ptr().add(n % 3)).right += seed;
        let tail: i32 = slice::from_raw_parts(own.as_ptr().add(n), 8 - n).iter().sum();
        let three = &*(table.as_ptr().add(n / 2) as *const [i32; 3]);
        let back = own.as_ptr().offset_from(own.as_ptr().add(n)) as i32;
        [sum, bytes as i32, alone, pairs[1].left + pairs[1].right, tail, three[n % 3], back, (at == end) as i32]
    }
}
against_rustc!(pointers_walk_and_write: walk -> 8);

/// Its bound does not say what a `T` is made of.
#[device]
fn unaligned<T: Copy>(bytes: *const u8, at: usize) -> T {
    unsafe { ptr::read_unaligned(bytes.add(at) as *const T) }
}

#[device]
fn reinterpret(seed: i32, table: &[i32]) -> [i32; 8] {
    let n = (seed & 7) as usize;
    let bytes = table.as_ptr().cast::<u8>();
    let mut word = 0x1122_3344u32;
    let mut halves = [seed as u16, 0xbeef, 7, 9];
    let mut words = [0u32; 3];
    let float = seed as f32 * 0.5;
    unsafe {
        ptr::copy_nonoverlapping(bytes.add(n), &mut word as *mut _ as *mut u8, n % 5);
        halves.as_mut_ptr().byte_add(n % 4).cast::<u32>().write_unaligned(word);
        (words.as_mut_ptr().add(n & 1) as *mut [f32; 2]).write([float, -1.0]);
        [
            unaligned::<i32>(bytes, n),
            unaligned::<[u16; 2]>(bytes, n + 3)[1] as i32,
            (unaligned::<u128>(bytes, n) >> 77) as i32,
            *bytes.add(n * 3) as i32,
            word as i32,
            *(&float as *const f32 as *const i32),
            ptr::read(&halves as *const [u16; 4] as *const [u8; 8])[n] as i32,
            (words[0] ^ words[1] >> 1 ^ words[2] >> 2) as i32,
        ]
    }
}
against_rustc!(cast_pointers_reinterpret_numbers: reinterpret -> 8);

fn words_are_read_and_written_at_any_byte_of_a_buffer(on: &Target) -> Result {
    #[kernel]
    fn swap_each(item: Item<1>, from: &[u8], to: &mut [u8]) {
        let at = 1 + 4 * item.linear_id();
        let word: u32 = unaligned(from.as_ptr(), at);
        unsafe { ptr::write_unaligned(to.as_mut_ptr().add(at).cast(), word.swap_bytes()) };
    }
    let mut to = on.queue.zeros::<u8>(10)?;
    swap_each(&on.queue.upload(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9])?, &mut to).range(2).run()?;
    assert_eq!(to.to_vec()?, [0, 4, 3, 2, 1, 8, 7, 6, 5, 0]);
    Ok(())
}

fn a_pointer_that_leaves_its_origin_is_a_fault(on: &Target) -> Result {
    #[kernel]
    fn poke(_: Item<1>, bytes: isize, data: &mut [u32]) {
        unsafe { *data[1..3].as_mut_ptr().byte_offset(bytes) = 1 };
    }
    for (bytes, expected) in [
        (8, "it reaches 4 bytes at offset 8, of an origin of 8"),
        (-4, "it reaches 4 bytes at offset -4, of an origin of 8"),
        (2, "a pointer at offset 2 is not at the start of an element"),
    ] {
        let error = poke(bytes, &mut on.queue.zeros::<u32>(4)?).range(1).run().unwrap_err();
        assert!(error.kind() == ErrorKind::Fault && error.to_string().contains(expected), "{error}");
    }
    Ok(())
}
