//! References, slices and closures, also where what they point to is chosen at run time.

use falx::prelude::*;

#[device]
fn twice<T>(mut f: impl FnMut(T) -> T, value: T) -> T {
    let once = f(value);
    f(once)
}

#[device]
fn once(f: impl FnOnce() -> i32) -> i32 {
    f()
}

#[device]
fn adder(by: i32) -> impl Fn(i32) -> i32 {
    move |value| value.min(50) + by
}

#[device]
fn negate(value: i32) -> i32 {
    -value
}

#[device]
fn copy_of(value: &i32) -> i32 {
    *value
}

#[device]
fn longer<'a>(a: &'a [i32], b: &'a [i32]) -> &'a [i32] {
    if a.len() > b.len() { a } else { b }
}

#[derive(DeviceType)]
struct Window<'a> {
    all: &'a [i32],
    first: &'a i32,
    own: [i32; 2],
}

#[device]
impl Window<'_> {
    #[allow(clippy::needless_borrow)]
    fn part(&self, own: bool) -> &[i32] {
        if own { &self.own } else { &self.all }
    }
}

const PRIMES: [i32; 20] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71];

agree! {
    fn a_slice_can_be_of_any_memory(seed, table) -> [i32; 2] {
        let own = [seed, 1, 2];
        let chosen: &[i32] = match seed { ..0 => &own, 0..3 => &table[1..], 3 => &[9, 8], _ => &PRIMES[2..=9] };
        [chosen[chosen.len() - 1], longer(chosen, table)[1]]
    }

    fn slices_swap_in_a_loop(seed, _) -> [i32; 2] {
        let (mut a, mut b) = ([seed, 1, 2], [0; 3]);
        let (mut from, mut to) = (&mut a[..], &mut b[..]);
        for _ in 0..seed % 4 {
            for i in 0..3 { to[i] = from[i] + from[(i + 1) % 3]; }
            (from, to) = (to, from);
        }
        [a[0], b[2]]
    }

    fn a_reference_that_changes_late_in_a_loop_is_seen_early_in_it(seed, table) -> i32 {
        let (mut best, mut sum, spare) = (None, 0, seed);
        for value in table {
            for _ in 0..2 {
                if let Some(&so_far) = best { sum = sum * 2 + so_far; }
            }
            best = Some(if *value > seed { value } else { &spare });
        }
        sum
    }

    fn a_mutable_reference_writes_the_chosen_variable(seed, _) -> [i32; 3] {
        let (mut a, mut b, mut c) = (1, (2, 3), [4; 2]);
        let chosen = if seed < 1 { &mut a } else if seed < 4 { &mut b.1 } else { &mut c[seed as usize % 2] };
        *chosen += 10;
        [a, b.0 + b.1, c[0] * c[1] + c[0]]
    }

    #[allow(clippy::needless_borrow)]
    fn a_coercion_dereferences(seed, _) -> [i32; 2] {
        let mut value = seed;
        let reference = &&value;
        let coerced: &i32 = &reference;
        let (passed, kept) = (copy_of(&reference), *coerced);
        value += 1;
        [passed + value, kept]
    }

    #[allow(clippy::needless_borrow)]
    fn fields_and_results_are_coerced(seed, table) -> [i32; 4] {
        let mut value = seed;
        let (single, double) = (&value, &&value);
        let window = Window { all: &table, first: double, own: [seed, 1] };
        let Window { first: &matched, .. } = Window { first: &single, ..window };
        let (last, copied) = (window.part(seed > 2)[1], 0);
        let kept = *window.first;
        value += 1;
        [last + copied, kept, matched, value]
    }

    fn closures_borrow_or_own_what_they_capture(seed, _) -> [i32; 5] {
        let (mut borrowed, mut owned) = (seed, seed);
        let sum = twice(|value| { borrowed += 1; value + borrowed }, 1);
        let mut counter = move || { owned += 2; owned };
        let counted = counter() * counter();
        [sum, borrowed, counted, owned, once(move || { owned *= 3; owned })]
    }

    fn a_closure_keeps_what_it_consumes(seed, table) -> [i32; 3] {
        let mut window = Window { all: table, first: &seed, own: [seed, 1] };
        let consume = || { let moved = window; moved.own[0] };
        window = Window { all: table, first: &0, own: [7; 2] };
        if seed > 2 { window = Window { own: [8; 2], ..window }; }
        let mut sum = 0;
        let mut add = |value| sum += value;
        add(seed);
        for value in table { sum = sum * 2 + value; }
        [consume(), window.own[0], sum]
    }

    fn functions_and_closures_are_values(seed, _) -> [i32; 3] {
        let add = adder(seed);
        let flip = negate;
        [twice(&add, 1), twice(negate, seed) + flip(2), twice(|a| twice(|b| b * 2 + a, a), seed)]
    }

    fn iterators_write_through(seed, table) -> [i32; 4] {
        let mut values = [seed; 4];
        let mut source = table.iter().map(|value| value * 2);
        for value in &mut values {
            *value += source.next().unwrap_or(1);
        }
        values
    }

    fn unchecked_access_reads_the_same(seed, table) -> i32 {
        // SAFETY: the table has six elements.
        unsafe { *table.get_unchecked(seed as usize % 6) + table.get_unchecked(2..5)[1] }
    }
}

#[derive(DeviceType)]
struct Holder<'a> {
    held: &'a i32,
}

agree! {
    #[allow(unused_assignments)]
    fn a_coerced_variable_loses_its_outer_reference(seed, table) -> [i32; 4] {
        let mut value = seed;
        let mut inner = &value;
        let outer = &inner;
        let (holder, pair): (_, (&i32, i32)) = (Holder { held: outer }, (outer, 0));
        let option: Option<&i32> = Some(outer);
        inner = &table[0];
        let (Holder { held: &first }, (&second, _)) = (holder, pair);
        let Some(&third) = option else { return [0; 4] };
        value += 1000;
        [first, second, third, value]
    }
}

#[allow(
    clippy::undocumented_unsafe_blocks,
    clippy::match_single_binding,
    clippy::deref_addrof,
    invalid_reference_casting,
    reason = "none of these runs"
)]
mod pointers {
    use falx::prelude::*;

    static TABLE: [u32; 40] = [1; 40];

    refused! {
        a_constant_is_not_written: |n| unsafe { *TABLE.as_ptr().cast_mut() = n; n } => "what is only read";
        a_cast_place_is_not_assigned: |n| unsafe { let mut m = n; *(&raw mut m as *mut f32) = 1.0; m } => "call `write`";
        nor_is_it_borrowed: |n| unsafe { let mut m = n; match *(&raw mut m as *mut i32) { ref mut it => *it = 1 }; m } => "a `mut` variable";
        a_tuple_is_not_reinterpreted: |n| unsafe { *(&(n, n) as *const _ as *const u32) } => "only between numbers";
        a_pointer_into_a_copy_is_refused: |n| unsafe { *&raw const (*(&raw const n).cast::<[u8; 2]>())[1] as u32 } => "cannot point into";
        a_copy_has_no_address: |n| [n, n].as_ptr() as usize as u32 => "take its address";
    }
}

agree! {
    fn a_raw_borrow_through_a_pointer_is_that_pointer(seed, _) -> [i32; 2] {
        let mut pair = [seed, 1];
        let first = pair.as_mut_ptr();
        // SAFETY: each pointer stays within `pair`, which nothing else uses meanwhile.
        unsafe {
            let byte = &raw const *first.cast::<u8>();
            *(&raw mut *first).add(1) = 4;
            *first = 77;
            [i32::from(*byte), pair[1]]
        }
    }
}

#[test]
fn a_reference_to_a_local_is_not_one_to_its_elements() -> falx::Result<()> {
    #[kernel]
    fn run(_: NdItem<1>, mut front: Local<u32>, mut back: Local<u32>, spare: Local<u32>, out: &mut [usize]) {
        std::mem::swap(&mut front, &mut back);
        let lent = &mut back;
        let give = || lent;
        out[0] = std::mem::replace(give(), spare).len();
        (out[1], out[2]) = (front.len(), back.len());
    }
    let mut out = [0; 3];
    run(Local::new(1), Local::new(2), Local::new(3), &mut out).range(NdRange::new([1], [1])).run()?;
    assert_eq!(out, [1, 2, 3]);
    Ok(())
}

#[device]
fn first_or_second(rest: &&[u32], n: u32) -> u32 {
    let chosen: &[u32] = if n > 0 { rest } else { &rest[1..] };
    chosen[0]
}

refused! {
    branches_have_the_same_number_of_references: |n| first_or_second(&&[n, 2][..], n) => "does not support the conversion";
}
