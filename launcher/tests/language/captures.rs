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
fn first_of_assigned(n: u32) -> u32 {
    let mut first = None;
    let mut token;
    for turn in 0..=n as i32 {
        token = Token(turn);
        first = first.or(Some(|| spend(token)));
    }
    first.map_or(0, |spent| spent() as u32)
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
    nor_past_a_turn_that_has_assigned_it: |n| first_of_assigned(n) => "captured `token` is kept past a turn";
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

#[device]
impl<'a> Reader<'a> {
    fn peeker(&self) -> impl Fn(usize) -> i32 + use<'a> {
        |at| self.rest[at]
    }

    fn skip_between(&mut self, times: i32) -> [i32; 2] {
        let peek = |at: usize| self.rest[at];
        for _ in 0..times {
            self.skip();
        }
        [peek(0), self.rest[0]]
    }
}

#[derive(DeviceType)]
struct Parser<'a> {
    reader: Reader<'a>,
    mark: (&'a i32, i32),
    last: Option<&'a i32>,
    name: &'static str,
    weights: [i32; 3],
}

#[device]
fn parser(seed: i32, table: &[i32]) -> Parser<'_> {
    let reader = Reader { rest: table, taken: seed };
    Parser { reader, mark: (&table[1], 0), last: table.get(seed as usize), name: "first", weights: [seed, 2, 3] }
}

#[derive(DeviceType)]
enum Only<'a> {
    Mark(&'a i32, i32),
}

#[device]
fn head(rest: &[i32]) -> i32 {
    rest[0]
}

#[device]
fn take(rest: &mut &[i32]) -> i32 {
    let first = rest[0];
    *rest = &rest[1..];
    first
}

#[device]
fn is_first(name: &str) -> bool {
    name == "first"
}

agree! {
    fn a_closure_keeps_a_target_that_it_reaches_through_self(seed, table) -> [i32; 2] {
        Reader { rest: table, taken: 0 }.skip_between(seed.min(3))
    }

    fn and_through_nested_fields_and_tuples(seed, table) -> [i32; 5] {
        let parser = &mut parser(seed, table);
        let read = || [parser.reader.rest[0], *parser.mark.0, is_first(parser.name) as i32, *parser.last.unwrap_or(&1)];
        parser.reader.skip();
        parser.mark = (&table[3], 1);
        parser.name = "second";
        let [rest, mark, name, last] = read();
        [rest, mark, name, last, parser.reader.rest[0]]
    }

    fn and_through_a_reference_that_is_chosen_at_run_time(seed, table) -> [i32; 2] {
        let mut readers = [Reader { rest: table, taken: 0 }, Reader { rest: &table[2..], taken: 0 }];
        let mut other = Reader { rest: &table[3..], taken: 0 };
        let chosen = if seed < 0 { &mut other } else { &mut readers[seed as usize % 2] };
        chosen.skip_between(1)
    }

    fn and_through_references_to_references(_, table) -> [i32; 2] {
        let (mut first, mut second) = (&table[0], &table[1]);
        let outer = &mut &mut first;
        let read = || ***outer;
        **outer = &table[2];
        *outer = &mut second;
        [read(), ***outer]
    }

    fn and_through_a_pattern(seed, table) -> [i32; 3] {
        let parser = &mut parser(seed, table);
        let only = &mut Only::Mark(&table[0], 0);
        let mut read = || {
            let Parser { mark: (&mark, ref mut count), .. } = *parser;
            let Only::Mark(&first, _) = *only;
            let [next, ..] = parser.reader.rest else { return 0 };
            *count += 1;
            mark * 100 + first * 10 + next
        };
        parser.mark.0 = &table[3];
        parser.reader.skip();
        *only = Only::Mark(&table[4], 1);
        [read(), read(), parser.mark.1]
    }

    fn and_through_a_macro(_, table) -> i32 {
        let reader = &mut Reader { rest: table, taken: 0 };
        macro_rules! rest {
            () => {
                reader.rest
            };
        }
        let read = || rest!()[0];
        reader.skip();
        read()
    }

    fn and_beside_the_rest_of_a_struct(seed, table) -> i32 {
        let reader = &mut Reader { rest: table, taken: seed };
        let read = || Reader { rest: table, ..*reader }.taken + reader.rest[0];
        reader.rest = &table[3..];
        read()
    }

    fn a_closure_writes_the_target_that_it_has_kept(seed, _) -> [i32; 3] {
        let (mut first, mut second) = ([1, 2], [10, 20]);
        let writer = &mut (&mut first[..], 0);
        let mut add = || {
            writer.0[0] += seed;
            writer.1 += 1;
        };
        writer.0 = &mut second;
        add();
        let count = writer.1;
        [first[0], second[0], count]
    }

    fn a_closure_keeps_a_target_to_which_it_coerces(seed, table) -> [i32; 8] {
        type Rest<'a> = &'a [i32];
        let rest = &mut &table[..4];
        let result = || -> &[i32] { rest };
        let returned = || {
            if seed > 2 {
                return &table[1..];
            }
            rest
        };
        let inside = || {
            let aliased: Rest = rest;
            let matched = match seed {
                0 | 1 => &table[1..],
                _ => rest,
            };
            [head(rest), rest.len() as i32, aliased[0], matched[0], [table, rest][1][0], Reader { rest, taken: 0 }.rest[0]]
        };
        *rest = &table[3..];
        let [a, b, c, d, e, f] = inside();
        [result()[0], returned()[0], a, b, c, d, e, f]
    }

    fn a_closure_sees_where_it_has_itself_pointed_a_reference(seed, table) -> [i32; 4] {
        let reader = &mut Reader { rest: table, taken: 0 };
        let mut assigning = || {
            reader.rest = &reader.rest[seed.clamp(0, 1) as usize..];
            reader.rest[0]
        };
        let assigned = assigning() * 10 + assigning();
        let mut calling = || {
            reader.skip();
            reader.rest[0]
        };
        let called = calling() * 10 + calling();
        let rest = &mut &table[..4];
        let mut passing = || rest[0] * 100 + take(rest) * 10 + rest[0];
        [assigned, called, passing(), passing()]
    }

    fn a_closure_that_moves_a_reference_sees_all_behind_it(_, table) -> [i32; 3] {
        let mut reader = Reader { rest: table, taken: 0 };
        let borrowed = &mut reader;
        let mut next = move || {
            borrowed.skip();
            borrowed.rest[0]
        };
        [next(), next(), reader.taken]
    }

    fn an_argument_does_not_change_what_a_closure_has_kept(_, table) -> [i32; 2] {
        let reader = &mut Reader { rest: table, taken: 0 };
        let both = |same: &mut Reader| {
            same.skip();
            reader.rest[0] * 10 + same.rest[0]
        };
        [both(reader), both(reader)]
    }

    fn adapters_and_inner_closures_keep_targets_too(seed, table) -> i32 {
        let parser = &mut parser(seed, table);
        let terms = (0..2).flat_map(|_| (0..3).map(|at| parser.reader.rest[at] * parser.weights[at]));
        let mut total = 0;
        for term in terms {
            parser.reader.skip();
            total = total * 2 + term;
        }
        total
    }

    fn a_returned_closure_outlives_the_struct_that_it_looked_through(seed, table) -> i32 {
        let peekers = (0..seed.clamp(0, 3)).flat_map(|skipped| {
            let mut reader = Reader { rest: &table[skipped as usize..], taken: 0 };
            reader.skip();
            (0..2).map(reader.peeker())
        });
        let mut total = 0;
        for term in peekers {
            total = total * 3 + term;
        }
        total
    }

    fn a_closure_that_is_kept_past_a_turn_keeps_that_turns_target(seed, table) -> [i32; 2] {
        let (mut first, mut target) = (None, &table[5]);
        for next in &table[..seed.clamp(0, 4) as usize] {
            target = next;
            first = first.or(Some(|| *target));
        }
        [first.map_or(-1, |read| read()), *target]
    }

    fn a_variable_is_captured_once_although_a_macro_has_been_given_it(_, table) -> [i32; 3] {
        let mut rest = table;
        macro_rules! skip {
            () => {
                rest = &rest[1..]
            };
        }
        macro_rules! check {
            ($slice:ident) => {
                assert!(!$slice.is_empty());
            };
        }
        check!(rest);
        let mut borrowing = || {
            skip!();
            rest[0]
        };
        let borrowed = borrowing();
        let mut moving = move || {
            skip!();
            rest[0]
        };
        [borrowed, moving(), rest[0]]
    }
}

#[device]
fn spend_first([first, _]: [Token; 2]) -> i32 {
    first.0
}

#[device]
fn value_of(code: impl FnOnce() -> i32) -> i32 {
    code()
}

#[device]
impl std::ops::Index<&[i32]> for Token {
    type Output = i32;

    fn index(&self, key: &[i32]) -> &i32 {
        if key.len() > 2 { &self.0 } else { &-1 }
    }
}

agree! {
    fn an_inner_closure_takes_what_an_outer_one_has_taken(seed, _) -> [i32; 3] {
        let mut token = Token(seed);
        let outer = || {
            let inner = || spend(token);
            token = Token(50);
            [inner(), spend(token)]
        };
        token = Token(9);
        let [first, second] = outer();
        [first, second, token.0]
    }

    fn and_an_array_likewise(seed, _) -> [i32; 2] {
        let mut tokens = [Token(seed), Token(1)];
        let outer = || {
            let inner = || spend_first(tokens);
            tokens = [Token(50), Token(2)];
            [inner(), spend_first(tokens)]
        };
        outer()
    }

    fn an_index_or_a_bound_keeps_the_target_to_which_it_coerces(seed, table) -> [i32; 2] {
        let (token, rest) = (Token(seed), &mut &table[..4]);
        let read = || [token[rest], (table..rest).end[0]];
        *rest = &table[3..4];
        read()
    }

    fn a_block_in_a_closure_has_the_type_that_is_expected_of_it(seed, table) -> i32 {
        macro_rules! square_plus {
            ($term:expr) => {
                move |x| x.pow(2) + $term
            };
        }
        macro_rules! square_plus_half {
            ($whole:expr) => {{
                let half = $whole / 2;
                square_plus!(half)
            }};
        }
        value_of(|| {
            let squares = (0..3i32).map({
                let first = table[0];
                move |x| x.pow(2) + first
            });
            let cube: &dyn Fn(i32) -> i32 = &{
                let last = table[1];
                move |x| x.pow(3) + last
            };
            let rows: &[&[i32]] = &if seed > 0 { [&[1, 2], &[3]] } else { [&[4], &[5, 6]] };
            squares.chain((0..2i32).map(square_plus_half!(seed))).sum::<i32>() + cube(2) + rows[1][0]
        })
    }
}
