//! Searching, cutting and rearranging slices.

use std::cmp::Reverse;

use falx::prelude::*;

use super::{all, digest, exactly};
use crate::compare::faulted;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(slices_are_searched_and_sorted),
    case!(slices_are_rearranged),
    case!(slices_are_seen_as_arrays),
    case!(slices_are_cut),
    case!(a_buffer_is_written_as_arrays_and_flattened),
    case!(slice_methods_panic_as_stds_do),
];

/// A copy of the table, after a change. What the change gives counts too.
#[device]
fn changed(table: &[i32], change: impl FnOnce(&mut [i32; 8]) -> i32) -> i32 {
    let mut own: [i32; 8] = table.try_into().unwrap();
    change(&mut own) ^ all(&own)
}

#[device]
fn found(place: std::result::Result<usize, usize>) -> i32 {
    place.map_or_else(|at| !(at as i32), |at| at as i32)
}

exact_rows! {
    slices_are_searched_and_sorted(seed, table, n)
    changed(table, |own| { own.sort(); found(own[..n].binary_search(&(seed % 5))) });
    changed(table, |own| { own.sort_by(|a, b| b.cmp(a)); found(own.binary_search_by(|it| 1.cmp(it))) });
    changed(table, |own| { own.sort_by_key(|it| it.abs()); found(own.binary_search_by_key(&2, |it| it.abs())) });
    changed(table, |own| { own.sort_unstable_by_key(|it| Reverse(*it)); 0 });
    { let mut own = [table[0], seed, table[2], table[3]]; *own.select_nth_unstable(n / 2).1 };
    { let mut own = [table[0], seed, table[2]]; *own.select_nth_unstable_by_key(n % 3, |it| -it).1 };
    table[..n / 2].is_sorted() as i32 + 2 * table[n..].is_sorted_by(|a, b| a >= b) as i32;
    table[..3].is_sorted_by_key(|it| it & 1) as i32;
    table.starts_with(&[table[n]]) as i32 + 2 * table[..n].ends_with(&table[2..4]) as i32;
    table.strip_prefix(&table[n..n + 1]).map_or(-1, all) ^ table[n..].strip_suffix(&table[5..]).map_or(-1, all);
    table[..n].cmp(&table[4..]) as i32 + 4 * ([seed, 1] < [table[0], table[1]]) as i32;
    b" \ta b\n ".trim_ascii().len() as i32 + [seed as u8 | 64, b'b'].eq_ignore_ascii_case(b"AB") as i32;
    { let mut text = [(seed as u8).wrapping_mul(9), b'q']; text.make_ascii_uppercase(); text[0] as i32 + text.is_ascii() as i32 };
}

exact_rows! {
    slices_are_rearranged(seed, table, n)
    changed(table, |own| { own.rotate_left(n); 0 });
    changed(table, |own| { own[1..].rotate_right(n); 0 });
    changed(table, |own| { own.copy_within(2..6, n / 2); own.copy_within(..=2, n % 5); 0 });
    changed(table, |own| { let (a, b) = own.split_at_mut(4); a[1..].swap_with_slice(&mut b[..3]); 0 });
    changed(table, |own| { let mut next = seed; own[n..].fill_with(|| { next += 2; next }); 0 });
    changed(table, |own| { own[..n].clone_from_slice(&table[8 - n..]); 0 });
    changed(table, |own| own[..n].split_first_mut().map_or(-1, |(first, rest)| { *first += 9; all(rest) }));
    changed(table, |own| own[..n].split_last_mut().map_or(-1, |(last, rest)| { *last += 9; all(rest) }));
    changed(table, |own| own.split_at_mut_checked(n * 2).map_or(-1, |(a, b)| { b.fill(1); all(a) }));
    changed(table, |own| match own.get_disjoint_mut([3, n * 3 / 2]) {
        Ok([a, b]) => { std::mem::swap(a, b); 0 }
        Err(error) => matches!(error, std::slice::GetDisjointMutError::IndexOutOfBounds) as i32 + 1,
    });
    changed(table, |own| { let [a, .., z] = own.each_mut(); *a += *z; *own.each_ref()[1] });
    changed(table, |own| { let mut rest = &mut own[n..]; *rest.split_off_first_mut().unwrap() = 7; all(rest) });
    { let mut rest = &table[n..]; rest.split_off_first(); rest.split_off_last().map_or(-1, |last| last + all(rest)) };
}

exact_rows! {
    slices_are_seen_as_arrays(seed, table, n)
    { let (threes, rest) = table[n..].as_chunks::<3>(); digest(threes.iter().map(|&[a, b, c]| a * b - c)) ^ all(rest) };
    { let (rest, pairs) = table[..n].as_rchunks::<2>(); all(pairs.as_flattened()) - all(rest) };
    changed(table, |own| { for pair in own[n..].as_chunks_mut::<2>().0 { *pair = [pair[1], seed]; } 0 });
    changed(table, |own| { own[1..].as_chunks_mut::<2>().0.reverse(); 0 });
    digest(table.as_chunks::<2>().0.as_chunks::<2>().0.iter().map(|square| square[n & 1][1]));
    { let mut grid = [[seed, 1, 2], [3, 4, 5]]; grid.as_flattened_mut()[n % 6] = 9; all(&grid[0]) - all(&grid[1]) };
    all(&[[1, 2], [3, seed], [5, 6]].as_flattened()[n % 6..]);
    table[n..].first_chunk::<3>().map_or(-1, |three| all(three)) - table[..n].last_chunk::<2>().map_or(-1, |two| two[0]);
    table[n..].split_first_chunk().map_or(-1, |([a, b], rest)| a * b + all(rest));
    changed(table, |own| own[..n].split_last_chunk_mut().map_or(-1, |(rest, [a, b])| { *a += *b; all(rest) }));
    table[n..].as_array::<4>().map_or(-1, |four| four[3]) + <&[i32; 2]>::try_from(&table[..n]).map_or(-1, |two| two[1]);
    digest(table[n..].array_windows().map(|[a, b]| b - a));
}

exact_rows! {
    slices_are_cut(seed, table, n)
    { let mut chunks = table.chunks_exact(n + 1); chunks.next(); all(chunks.remainder()) };
    changed(table, |own| { own.chunks_exact_mut(n + 1).into_remainder().fill(0); 0 });
    digest(table.rchunks(n + 1).map(all)) ^ digest(table.rchunks(3).rev().map(all));
    digest(table.rchunks_exact(n + 1).map(all)) ^ all(table.rchunks_exact(n + 1).remainder());
    changed(table, |own| { own.rchunks_mut(n + 1).for_each(|chunk| chunk[0] = seed); 0 });
    { let mut rest = table.iter(); rest.nth(n); rest.next_back(); all(rest.as_slice()) };
    digest(table[n..].split(|it| *it < 0).map(all)) ^ digest(table[..n].split(|it| *it < 0).rev().map(all));
    digest(table.rsplit(|it| *it > 2).map(all));
    digest(table.splitn(n, |it| *it < 1).map(all)) ^ digest(table.rsplitn(n, |it| *it < 1).map(all));
    digest(table[..n].split_inclusive(|it| *it < 1).map(all));
    digest(table[n..].split_inclusive(|it| *it < 1).rev().map(all));
    digest(table[..n].chunk_by(|a, b| a <= b).map(all)) ^ digest(table.chunk_by(|a, b| a < b).rev().map(all));
    changed(table, |own| { own.split_mut(|it| *it == 0).for_each(|part| part.reverse()); 0 });
}

fn a_buffer_is_written_as_arrays_and_flattened(on: &Target) -> Result {
    #[kernel]
    fn regrouped(item: Item<1>, points: &[[u16; 3]], out: &mut [u16]) {
        let [i] = item.id();
        let (pairs, _) = out[1..].as_chunks_mut::<2>();
        pairs[i] = points.as_flattened().as_chunks::<2>().0[i].map(|value| value * 10);
    }
    let mut out = [9; 8];
    regrouped(&[[1, 2, 3], [4, 5, 6]], &mut out).range(3).on(&on.queue).run()?;
    assert_eq!(out, [9, 10, 20, 30, 40, 50, 60, 9]);
    Ok(())
}

fn slice_methods_panic_as_stds_do(on: &Target) -> Result {
    #[device]
    fn misuse(how: u32, data: &mut [i32]) {
        match how {
            0 => data.rotate_left(4),
            1 => data.rotate_right(4),
            2 => data.copy_within(1.., 2),
            3 => data.clone_from_slice(&[1]),
            4 => _ = data.select_nth_unstable(3),
            5 => data[0] = data[1].strict_mul(i32::MAX),
            6 => data[0] = data[1].ilog(data[0]) as i32,
            _ => data[0] = Ok::<i32, i32>(data[2]).unwrap_err(),
        }
    }

    #[kernel]
    fn misuses(_: Item<1>, how: u32, data: &mut [i32]) {
        misuse(how, data);
    }
    for how in 0..8 {
        let message = crate::catch_panic(|| misuse(how, &mut [1, 2, 3])).expect_err("the host panics");
        faulted(misuses(how, &mut [1, 2, 3]).range(1).on(&on.queue).run(), &message);
    }
    Ok(())
}
