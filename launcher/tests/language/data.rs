//! Structs, arrays and constants.

use falx::prelude::*;

#[device]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Point<T> {
    x: T,
    y: T,
}

#[device]
#[derive(Clone, Default, PartialEq, PartialOrd)]
enum Token {
    #[default]
    End,
    Number(i32),
    At(Point<i32>),
}

#[derive(Clone, Copy, DeviceType)]
struct Entry(u8, f64, [bool; 2]);

#[derive(DeviceType)]
struct Wrapper<T>(T);

const ENTRIES: [Entry; 9] = {
    let mut entries = [Entry(1, 0.5, [true, false]); 9];
    entries[4] = Entry(7, -2.0, [false, true]);
    entries
};
const WORDS: &[&[u8]] = &[b"one", b"three"];
const ORIGINS: [Option<Point<i32>>; 2] = [None, Some(Point { x: 5, y: 6 })];
const SCALE: i32 = 3;

#[device]
fn reversed<T: Copy, const N: usize>(values: [T; N]) -> [T; N] {
    let mut result = values;
    for i in 0..N {
        result[i] = values[N - 1 - i];
    }
    result
}

#[device]
fn token(seed: i32) -> Token {
    match seed % 3 {
        0 => Token::Number(seed),
        1 => Token::At(Point { y: seed, ..Point::default() }),
        _ => Token::default(),
    }
}

agree! {
    fn arrays_are_copied_and_not_shared(seed, _) -> [i32; 4] {
        let mut long = [seed; 40];
        let before = long;
        long[seed as usize % 40] += 1;
        let after = reversed(long);
        long[39] = 0;
        [before[seed as usize % 40], after[39 - seed as usize % 40], after[0] + long[39], reversed([1, seed, 3])[seed as usize % 3]]
    }

    fn arrays_nest_and_hold_anything(seed, table) -> [i32; 3] {
        let mut grid = [[Point { x: 1, y: 2 }; 3]; 5];
        grid[seed as usize % 5][1].y = seed;
        let mut slots = [None; 6];
        slots[seed as usize % 6] = Some(&table[seed as usize % 4]);
        let rows = [table, &table[2..], &table[4..]];
        [grid[2][1].y, if let Some(value) = slots[3] { *value } else { -1 }, rows[seed as usize % 3][0]]
    }

    fn constants_are_the_hosts(seed, _) -> [i32; 5] {
        const OFFSET: i32 = 7 * 6;
        let Entry(count, weight, flags) = ENTRIES[seed as usize % 9];
        let word = WORDS[seed as usize % 2];
        let origin = match ORIGINS[seed as usize % 2] { Some(point) => point.y, None => OFFSET };
        [count as i32 + flags[1] as i32, (weight * 4.0) as i32, word[word.len() - 2] as i32, origin, const { 1 << 4 } * SCALE]
    }

    fn a_constructor_is_a_function(seed, table) -> [i32; 2] {
        let number = Some(seed).filter(|seed| *seed > 0).map(Token::Number).unwrap_or(Token::End);
        let sum = table.iter().copied().map(Some).map(Wrapper).map(|Wrapper(value)| value.unwrap_or(0)).sum();
        [if let Token::Number(n) = number { n } else { -1 }, sum]
    }

    fn slices_compare_and_iterators_clone(seed, table) -> [i32; 2] {
        let indices = (0..seed as usize % 5).rev();
        let twice = indices.clone().chain(indices).fold(0, |sum, i| sum * 2 + table[i]);
        [(table[..2] == [3, seed]) as i32, twice]
    }

    fn derived_traits_agree(seed, _) -> [u8; 6] {
        let (a, b) = (token(seed), token(seed / 2));
        let (p, q) = (Point { x: seed % 2, y: seed }, Point { x: 1, y: 3 });
        [(a == b) as u8, (a < b) as u8, (a.clone() >= b) as u8, (p != q) as u8, (p <= q) as u8, p.max(q).y as u8]
    }
}

agree! {
    fn an_exhausted_inclusive_range_selects_nothing(seed, table) -> [usize; 2] {
        let mut range = 1..=3;
        range.nth(seed.unsigned_abs() as usize);
        [table[range.clone()].len(), table.get(range).map_or(9, |part| part.len())]
    }
}

#[derive(DeviceType)]
struct Generation(i32);

#[device]
impl Clone for Generation {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

agree! {
    fn a_repeated_value_is_moved_into_the_last_place(seed, _) -> [i32; 3] {
        std::array::repeat::<_, 3>(Generation(seed % 100)).map(|it| it.0)
    }
}
