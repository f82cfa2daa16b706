//! A user's own macros mean what rustc expands them to.

use falx::prelude::*;

#[device]
macro_rules! quarter_round {
    ($a:expr, $b:expr, $c:expr, $d:expr) => {
        $a = $a.wrapping_add($b);
        $d = ($d ^ $a).rotate_left(16);
        $c = $c.wrapping_add($d);
        $b = ($b ^ $c).rotate_left(12);
    };
}

#[device]
macro_rules! add_doubled {
    ($x:expr, $y:expr) => {{
        let t = $x * 2;
        t + $y
    }};
}

#[device]
macro_rules! greatest {
    ($only:expr) => { $only };
    ($first:expr, $($rest:expr),+) => {{
        let (first, rest) = ($first, greatest!($($rest),+));
        if first > rest { first } else { rest }
    }};
}

#[device]
macro_rules! declare {
    ($($name:ident = $value:expr),*) => { $(let t = $value; #[allow(unused_mut)] let mut $name = t;)* };
}

#[device]
macro_rules! at {
    ($grid:ident, $row:expr, $column:expr) => {
        $grid[$row * 2 + $column]
    };
}

#[device]
macro_rules! corner {
    ($grid:ident) => {
        at!($grid, 1, 1)
    };
}

#[device]
macro_rules! leave_if {
    ($condition:expr, return $value:expr) => {
        if $condition {
            return $value;
        }
    };
    ($condition:expr, $label:lifetime) => {
        'rows: loop {
            if $condition {
                break $label;
            }
            break 'rows;
        }
    };
    ($condition:expr) => {
        if $condition {
            continue;
        }
    };
}

#[device]
macro_rules! step {
    ($mix:ident, $state:ident) => {
        $state = $mix($state)
    };
}

#[device]
macro_rules! same {
    ($($token:tt)*) => { $($token)* };
}

#[device]
macro_rules! squared {
    ($x:expr) => {
        same!($x * $x)
    };
}

#[device]
macro_rules! sum_of_four {
    ($total:ident, $table:ident) => {
        #[unroll]
        for k in 0..4 {
            $total += $table[k];
        }
    };
}

#[device]
fn mix(state: i32) -> i32 {
    state.wrapping_mul(31) ^ 5
}

#[derive(Clone, Copy, DeviceType)]
struct Counter(i32);

#[device]
impl Counter {
    fn bump(&mut self, by: i32) -> i32 {
        macro_rules! bump {
            () => {
                self.0 += by
            };
        }
        bump!();
        bump!();
        add_doubled!(self.0, 1)
    }
}

#[device]
fn generic<T: Number>(x: T) -> T {
    squared!(x + T::ONE)
}

/// A function whose body is 512 copies of some statements.
macro_rules! long_function {
    ([$($state:ident)*] [] $($statements:tt)*) => {
        #[device]
        fn many_calls(seed: i32) -> i32 {
            $(let mut $state = seed;)*
            $($statements)*
            0 $(^ $state)*
        }
    };
    ($state:tt [$doubling:tt $($rest:tt)*] $($statements:tt)*) => {
        long_function!($state [$($rest)*] $($statements)* $($statements)*);
    };
}
long_function!([a b c d] [2 4 8 16 32 64 128 256] quarter_round!(a, b, c, d); step!(mix, b););

agree! {
    fn statements_change_their_arguments(seed, table) -> [i32; 4] {
        let mut state = [seed, table[0], table[1], table[2]];
        for _ in 0..3 {
            quarter_round!(state[0], state[1], state[2], state[3]);
        }
        state
    }

    fn a_macros_variables_are_its_own(seed, _) -> [i32; 2] {
        let (t, first, rest) = (seed + 1, 3, -seed);
        [add_doubled!(add_doubled!(t, t), t), greatest!(first, rest, t, greatest!(2, rest * 2))]
    }

    fn a_macro_declares_and_hides_the_names_that_it_is_given(seed, _) -> [i32; 4] {
        let (t, hidden) = (seed, 1);
        let before = || hidden;
        declare!(fresh = t * 2, hidden = t + hidden + 5);
        let mut bump = || fresh += hidden;
        bump();
        step!(mix, fresh);
        [t, fresh, hidden, before()]
    }

    fn a_macro_can_name_a_place(seed, _) -> [i32; 4] {
        let mut grid = [1, 2, 3, 4];
        at!(grid, 0, 1) = seed;
        corner!(grid) += at!(grid, 0, (seed & 1) as usize);
        at!(grid, 0, 0) = std::mem::replace(&mut corner!(grid), 7);
        grid
    }

    fn a_macro_jumps_out_of_its_callers_loops_and_function(seed, table) -> i32 {
        let mut total = 0;
        'rows: for row in 0..4 {
            for &value in table {
                leave_if!(value < row);
                leave_if!(total > 10 * seed, 'rows);
                total += value;
            }
        }
        leave_if!(total == 0, return -1);
        table.iter().map(|&value| { leave_if!(value > seed, return 0); value }).sum::<i32>() + total
    }

    fn a_macro_in_a_function_sees_the_variables_where_it_is_defined(seed, _) -> [i32; 3] {
        let mut total = seed;
        let scale = 3;
        macro_rules! gain {
            ($by:expr) => { step!(mix, total); total = total.wrapping_add($by * scale); };
        }
        let scale = 100;
        gain!(scale);
        let mut again = || { gain!(1); };
        again();
        [total, scale, Counter(seed).bump(2)]
    }

    #[allow(clippy::unnecessary_cast)]
    fn fragments_keep_their_precedence_and_literals_their_types(seed, table) -> [i64; 5] {
        let mut total = 0;
        sum_of_four!(total, table);
        let doubled = table.iter().map(same!(|value| value * 2)).sum::<i32>();
        [squared!(seed + 2) as i64, same!(4_000_000_000) as i64, generic(seed as i64), total as i64, doubled as i64]
    }

    fn hundreds_of_calls_fit_in_one_body(seed, _) -> i32 {
        many_calls(seed)
    }
}

#[test]
fn a_fault_in_a_macro_is_reported_at_its_call() {
    const CALL: u32 = line!() + 3;
    #[kernel]
    fn beyond(_: Item<1>, grid: &mut [u32]) {
        corner!(grid) = 1;
    }
    let error = beyond(&mut [0; 3]).range(1).run().unwrap_err();
    assert!(error.to_string().contains(&format!("{}:{CALL}:", file!())), "{error}");
}

#[device]
trait Doubled {
    fn doubled() -> i32;
}

#[device]
macro_rules! twice_in_a_constant {
    ($value:expr) => {{
        const TWICE: i32 = $value * 2;
        TWICE
    }};
}

/// Each of these is a place where falx copies code that holds a fragment.
macro_rules! with_fragment {
    ($value:expr) => {
        #[device]
        impl Doubled for u8 {
            fn doubled() -> i32 {
                $value * 2
            }
        }

        #[derive(DeviceType)]
        struct Row([u8; $value * 2]);

        #[device]
        fn doubled_everywhere() -> [i32; 5] {
            const TWICE: i32 = $value * 2;
            let mut unrolled = 0;
            #[unroll]
            for _ in 0..1 {
                unrolled = $value * 2;
            }
            [u8::doubled(), TWICE, unrolled, Row([0; $value * 2]).0.len() as i32, twice_in_a_constant!(1 + 2)]
        }
    };
}
with_fragment!(1 + 2);

#[test]
fn a_fragment_keeps_its_precedence_on_the_host_and_on_a_device() -> falx::Result<()> {
    let mut out = [[0; 5]];
    launch!(|_: Item<1>, &mut out| out[0] = doubled_everywhere()).range(1).run()?;
    assert_eq!([out[0], doubled_everywhere()], [[6; 5]; 2]);
    Ok(())
}

#[device]
macro_rules! declare_scaling {
    ($name:ident, $by:literal) => {
        fn $name(value: i32) -> i32 {
            value * $by
        }
    };
}

agree! {
    fn a_macro_declares_a_function(seed, _) -> i32 {
        declare_scaling!(tripled, 3);
        tripled(seed)
    }
}

#[derive(Debug, DeviceType)]
struct Digit(u32);

#[device]
impl Digit {
    fn narrowed(self) -> u8 {
        assert!(self.0 < 10, "{self:?} is no digit");
        self.0 as u8
    }
}

#[test]
fn a_format_string_may_name_self() {
    let mut out = [0];
    let error = launch!(|_: Item<1>, &mut out| out[0] = Digit(12).narrowed()).range(1).run().unwrap_err();
    assert!(error.to_string().contains("Digit(12) is no digit"), "{error}");
}

/// The first block whose condition holds. As in `cfg_if!`, calls that expand to nothing follow it.
#[device]
macro_rules! first_enabled {
    (@unless $($earlier:meta),*;) => {};
    (@unless $($earlier:meta),*; $condition:meta => { $($code:tt)* } $($rest:tt)*) => {
        #[cfg(all($condition, not(any($($earlier),*))))]
        first_enabled! { @emit $($code)* }
        first_enabled! { @unless $($earlier,)* $condition; $($rest)* }
    };
    (@emit $($code:tt)*) => { $($code)* };
    ($($cases:tt)*) => { first_enabled! { @unless; $($cases)* } };
}

#[device]
macro_rules! in_turn {
    ($({ $($code:tt)* })*) => { $(first_enabled! { @emit $($code)* })* };
}

agree! {
    fn a_value_may_be_followed_by_calls_that_expand_to_nothing(seed, _) -> [i32; 3] {
        let chosen = { first_enabled! { any() => { 1 } all() => { let half = seed / 2; half + 2 } all() => { 3 } } };
        let mut total = seed % 100;
        let negated = { in_turn! { { let step = 3; } { total += step; } { -total } {} {} } };
        [chosen, negated, total]
    }
}
