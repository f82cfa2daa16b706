//! A name means what rustc resolves it to.

use falx::prelude::*;

mod outer {
    pub use inner::twice as double;

    mod inner {
        #[falx::device]
        pub fn twice(value: i32) -> i32 {
            value * 2
        }
    }

    /// Not `std`'s.
    #[falx::device]
    pub fn min(a: i32, b: i32) -> i32 {
        a - b
    }
}

macro_rules! hygienic {
    ($name:ident, $x:ident, $label:lifetime, $body:expr) => {
        #[device]
        fn $name($x: i32) -> i32 {
            let x = 100;
            let mut turns = 0;
            $label: loop {
                'again: loop {
                    turns += 1;
                    if turns < 3 {
                        continue 'again;
                    }
                    break $label;
                }
            }
            let add = |y: i32| x + y + $body;
            add(turns)
        }
    };
}
hygienic!(two_spelled_alike, x, 'again, x * 2);

agree! {
    fn macros_keep_their_hygiene(seed, _) -> i32 {
        two_spelled_alike(seed)
    }

    fn functions_are_found_through_paths_and_renames(seed, _) -> [i32; 2] {
        use outer::min;
        [outer::double(seed), min(seed, 2)]
    }

    #[allow(non_snake_case)]
    fn any_identifier_serves(seed, _) -> i32 {
        let (short, kernel, main, half, r#loop, größe, N) = (seed, 1, 2, 3, 4, 5, 6);
        short + kernel + main + half + r#loop + größe + N
    }
}

#[derive(Clone, Copy, DeviceType)]
enum Step<T> {
    Stay,
    Halt,
    Up(T),
    Down(T),
    Jump { by: T },
    Fall { depth: T },
}

use Step::{Down as Up, Fall as Jump, Halt as Stay, Stay as Halt, Up as Down};

#[device]
fn code(step: Step<i32>) -> i32 {
    match step {
        Step::Stay => 1,
        Step::Halt => 2,
        Step::Up(by) => 30 + by,
        Step::Down(by) => 400 + by,
        Step::Jump { by } => 5000 + by,
        Step::Fall { depth } => 60000 + depth,
    }
}

agree! {
    fn a_renamed_variant_is_made(seed, _) -> [i32; 5] {
        let stay = Stay;
        [code(stay), code(Halt), code(Up(seed)), code(Jump { depth: seed }), (seed > 0).then_some(seed).map(Down).map_or(0, code)]
    }

    fn a_renamed_variant_is_matched(seed, _) -> [i32; 4] {
        let steps = [Step::Stay, Step::Halt, Step::Up(1), Step::Down(2), Step::Jump { by: 3 }, Step::Fall { depth: 4 }];
        let mut step = steps[seed.rem_euclid(6) as usize];
        if let Up(by) = &mut step {
            *by += 10;
        }
        let nested = match (seed, &step) {
            (0, Stay) | (_, Halt | Jump { depth: 4 }) => 1,
            (_, Up(by)) | (2, Down(by)) => *by,
            _ => -1,
        };
        let Down(by) = step else { return [nested, code(step), matches!(step, Stay) as i32, 0] };
        [nested, code(step), 0, by]
    }
}
