//! Comparing strings, also those that are chosen at run time.

use falx::prelude::*;

const LOW: &str = "low";

#[device]
fn graded(value: i32) -> Result<i32, &'static str> {
    match value {
        ..0 => Err(LOW),
        0 => Err(""),
        5.. => Err("high"),
        _ => Ok(value),
    }
}

#[device]
fn rank(name: &str) -> i32 {
    match name {
        "low" | "lower" => 1,
        "high" => 2,
        _ => 3,
    }
}

agree! {
    fn a_string_is_a_pattern(seed, _) -> [i32; 4] {
        let chosen = match graded(seed) { Err("high") => 100, Err(LOW) => 200, Err(_) => 300, Ok(value) => value };
        [chosen, rank("lower"), rank("higher"), graded(seed).map_or_else(rank, |_| 0)]
    }

    fn chosen_strings_are_compared(seed, table) -> [i32; 3] {
        let name = ["low", "high", "", "low", "none"][seed.unsigned_abs() as usize % 5];
        let same = table.iter().filter(|&&next| graded(next) == graded(seed)).count();
        [same as i32, (graded(seed) == Err(name)) as i32, (*name != *"low") as i32]
    }

    fn a_string_that_changes_late_in_a_loop_is_seen_early_in_it(seed, table) -> i32 {
        let mut state = "low";
        let mut sum = 0;
        for &next in table {
            sum = sum * 3 + rank(state);
            if let Err(error) = graded(seed + next) { state = error; }
        }
        sum
    }
}
