use falx::prelude::*;

#[device]
fn twice(x: u32) -> u32 {
    2 * x
}

#[device]
macro_rules! declare {
    ($name:ident) => {
        let $name = |x: u32| x + 1;
    };
}

#[device]
fn calls_what_a_macro_declared() -> u32 {
    declare!(twice);
    twice(1)
}

#[device]
macro_rules! apply {
    ($function:ident, $value:ident) => {
        $value = $function($value)
    };
}

#[device]
fn passes_what_a_macro_did_not(mut x: u32) -> Option<u32> {
    apply!(twice, x);
    Some(x).map(twice)
}

#[device]
#[macro_export]
macro_rules! exported {
    () => {
        1
    };
}

#[device]
fn by_path() -> u32 {
    crate::exported!()
}

mod replaced {
    macro_rules! matches {
        ($value:expr, $pattern:pat) => {
            $value > 0
        };
    }

    #[falx::device]
    fn is_one(x: u32) -> bool {
        matches!(x, 1)
    }
}

fn main() {}
