//! `match`, and taking values apart.

use falx::prelude::*;

#[derive(Clone, Copy, PartialEq, DeviceType)]
enum Shape {
    Dot,
    Line(i32),
    Box { width: i32, height: i32 },
}

#[derive(Clone, Copy, PartialEq, DeviceType)]
enum Level {
    Low = -3,
    Mid,
    High = 40,
}

const LIMIT: i32 = 4;
const UNIT: Shape = Shape::Box { width: 1, height: 1 };

#[device]
fn shape(seed: i32) -> Shape {
    match seed {
        ..0 => Shape::Dot,
        0 | 2 => Shape::Line(seed + 5),
        _ => Shape::Box { width: seed, height: seed % 3 },
    }
}

agree! {
    fn arms_are_tried_in_order(seed, _) -> i32 {
        match seed {
            i32::MIN..=-2 => 1,
            -1 => 2,
            LIMIT => 3,
            n @ 0..LIMIT if n % 2 == 0 => 10 + n,
            1 | 9 => 4,
            n => n * 100,
        }
    }

    fn variants_give_up_their_fields(seed, _) -> [i32; 2] {
        use Shape::*;
        let area = match shape(seed) {
            UNIT => -1,
            Dot => 0,
            Line(len) | Box { width: len, height: 0 } => len,
            Box { height, .. } => height * 1000,
        };
        [area, matches!(shape(seed), Line(n) if n > 5) as i32]
    }

    fn a_guard_is_tried_for_each_alternative(seed, table) -> i32 {
        match (seed, table[1]) {
            (x, _) | (_, x) if x % 2 == 0 => x,
            _ => -1,
        }
    }

    fn matching_a_reference_binds_references(seed, _) -> i32 {
        let mut pair = (shape(seed), 1);
        if let (Shape::Line(len) | Shape::Box { width: len, .. }, by) = &mut pair {
            *len += *by;
            *by = 7;
        }
        let (_, ref mut by) = pair;
        *by *= 2;
        match &pair {
            &(Shape::Line(len), by) => len * by,
            (Shape::Box { width, .. }, by) => width - by,
            (Shape::Dot, by) => *by,
        }
    }

    fn slices_match_by_length(seed, table) -> [i32; 2] {
        let [first, .., last] = [seed, 1, 2, seed * 2];
        let part = match &table[..seed as usize % 5] {
            [] => 0,
            [only] => *only,
            [3, second] => second * 10,
            [head, middle @ .., tail] => head + middle.len() as i32 * 100 + middle[0] * tail,
        };
        [first + last, part]
    }

    fn nothing_is_read_through_an_absent_reference(seed, table) -> i32 {
        let mut found = Some(&table[0]);
        if seed > 2 { found = None; } else if seed > 0 { found = Some(&table[seed as usize]); }
        match found { Some(&4) => 1, Some(n) if *n < 0 => 2, Some(_) => 3, None => 4 }
    }

    fn a_fieldless_enum_casts_and_compares(seed, _) -> [i32; 2] {
        let level = if seed < 0 { Level::Low } else if seed < 4 { Level::Mid } else { Level::High };
        [level as i32, (level == Level::Mid) as i32 + 2 * (level != Level::High) as i32]
    }

    fn assignment_destructures(seed, _) -> [i32; 4] {
        let (mut a, mut b, mut c) = (seed, 1, [0; 2]);
        (a, b) = (b, a);
        [c[1], _, c[0]] = [a, 5, b];
        (a, ..) = (c[0] + 1, 2, 3);
        [a, b, c[0], c[1]]
    }
}

agree! {
    fn an_open_range_in_a_slice_takes_parentheses(seed, table) -> i32 {
        matches!([seed, table[0]], [(..3), ..]) as i32
    }
}
