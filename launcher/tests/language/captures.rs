//! What a closure without `move` sees of a variable that changes after the closure is made.

use falx::prelude::*;

#[derive(DeviceType)]
struct Token(i32);

#[device]
fn spend(token: Token) -> i32 {
    token.0
}

#[device]
fn first_token(n: u32) -> u32 {
    let mut first = None;
    for turn in 0..=n as i32 {
        let mut token = Token(turn);
        token.0 += 1;
        first = first.or(Some(|| spend(token)));
    }
    first.map_or(0, |spent| spent() as u32)
}

#[device]
fn first_target(n: u32) -> u32 {
    let all = [n, n + 1];
    let (mut first, mut target) = (None, &all[1]);
    for next in &all {
        target = next;
        first = first.or(Some(|| *target));
    }
    first.map_or(*target, |read| read())
}

#[device]
fn first_of_renewed(n: u32) -> u32 {
    let (mut first, mut token) = (None, Token(0));
    for turn in 0..=n as i32 {
        first = first.or(Some(|| spend(token)));
        token = Token(turn + 1);
    }
    first.map_or(0, |spent| spent() as u32)
}

#[device]
fn first_of_many(n: u32) -> u32 {
    let mut first = None;
    for turn in 0..=n as i32 {
        let tokens: [_; 20] = std::array::from_fn(|_| Token(turn));
        first = first.or(Some(|| tokens.into_iter().map(spend).sum::<i32>()));
    }
    first.map_or(0, |spent| spent() as u32)
}

refused! {
    a_closure_is_not_kept_past_the_turn_of_its_variable: |n| first_token(n) => "captured `token` is kept past a turn";
    nor_past_a_turn_that_has_assigned_it: |n| first_target(n) => "captured `target` is kept past a turn";
    nor_past_a_turn_that_goes_on_to_assign_it: |n| first_of_renewed(n) => "captured `token` is kept past a turn";
    nor_past_the_turn_of_an_array_that_it_consumes: |n| first_of_many(n) => "captured `tokens` is kept past a turn";
}

agree! {
    fn a_closure_leaves_a_loop_with_its_variable(seed, _) -> i32 {
        let mut turn = 0;
        let spent = loop {
            let mut token = Token(turn);
            token.0 *= 3;
            if turn >= seed.min(4) {
                break || spend(token);
            }
            turn += 1;
        };
        spent()
    }
}

#[derive(DeviceType)]
struct Reader<'a> {
    rest: &'a [i32],
    taken: i32,
}

#[device]
impl Reader<'_> {
    fn skip(&mut self) {
        self.rest = &self.rest[1..];
        self.taken += 1;
    }
}

agree! {
    fn a_closure_keeps_the_target_of_a_reference_that_is_then_changed(seed, table) -> [i32; 4] {
        let mut reader = Reader { rest: table, taken: 0 };
        let first = || reader.rest[0];
        for _ in 0..seed.min(3) {
            reader.skip();
        }
        let second = |other: &Reader| reader.rest[0] * 10 + other.rest[0];
        reader.rest = &table[4..];

        let mut target = &table[0];
        let read = || *target;
        let mut advance = || target = &table[1];
        advance();
        [first(), second(&reader), read(), *target]
    }

    fn a_closure_keeps_a_field_that_it_consumes(seed, _) -> [i32; 4] {
        let mut pair = (Token(seed), 0, 0);
        let spent = || {
            pair.0.0 += 1;
            pair.1 += 10;
            spend(pair.0)
        };
        pair.0 = Token(77);
        pair.2 = 5;
        [spent(), pair.0.0, pair.1, pair.2]
    }

    fn a_closure_writes_the_field_that_it_borrows_while_others_change(seed, table) -> [i32; 3] {
        let mut state = (0, &table[0], 0);
        let mut add = |x: i32| state.0 = state.0 * 2 + x;
        for next in &table[..seed.clamp(0, 5) as usize] {
            state.1 = next;
            state.2 = *next + 1;
            add(*state.1);
        }
        [state.0, *state.1, state.2]
    }

    fn a_closure_passes_on_what_it_has_kept(seed, table) -> [i32; 2] {
        let mut reader = Reader { rest: table, taken: 0 };
        let borrowing = || (0..2).map(|at| reader.rest[at]).sum::<i32>();
        if seed > 0 {
            reader.skip();
        }
        [borrowing(), reader.rest[0]]
    }

    fn a_branch_may_assign_what_a_closure_in_another_borrows(seed, _) -> i32 {
        let mut pair = (1, 2);
        let mut double = || pair.0 *= 2;
        if seed > 2 { pair.0 = 9 } else { double() }
        pair.0 + pair.1
    }
}

#[device]
impl Reader<'_> {
    fn twice_over(&self) -> impl Iterator<Item = i32> {
        (0..2).flat_map(|_| (0..2).map(|at| self.rest[at]))
    }
}

agree! {
    fn a_closure_over_self_is_alike_for_any_variable(seed, table) -> i32 {
        let mut advanced = Reader { rest: table, taken: 0 };
        advanced.skip();
        let fixed = Reader { rest: table, taken: 0 };
        let pairs = if seed > 2 { advanced.twice_over() } else { fixed.twice_over() };
        pairs.sum()
    }

    fn a_pattern_takes_a_field_that_the_closure_has_kept(seed, table) -> [i32; 3] {
        let mut parts = (Token(seed), &table[0], 1);
        let sum = || {
            let (token, &first, _) = parts;
            let (.., ref mut count) = parts;
            *count += 1;
            spend(token) + first
        };
        parts.0 = Token(77);
        parts.1 = &table[1];
        [sum(), parts.0.0, parts.2]
    }

    fn a_loop_that_is_lowered_twice_may_assign_what_its_closures_capture(seed, table) -> i32 {
        let (mut step, mut last, mut total) = (0, None, 0);
        for &next in table {
            step += 1;
            step = last.unwrap_or(step);
            let plain = |term| term + step;
            total += (0..seed.min(3)).map(|term| term * step).sum::<i32>() + plain(1);
            last = Some(next);
        }
        total
    }

    fn an_iterator_may_keep_closures_over_what_its_loop_leaves_alone(seed, table) -> i32 {
        let mut reader = Reader { rest: table, taken: seed };
        reader.skip();
        let borrowed = &reader;
        let by_name: i32 = (0..3).flat_map(|_| (0..2).map(|at| reader.taken * at)).sum();
        by_name + (0..3).flat_map(|_| (0..2).map(|at| borrowed.rest[at])).sum::<i32>()
    }
}
