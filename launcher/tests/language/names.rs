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
