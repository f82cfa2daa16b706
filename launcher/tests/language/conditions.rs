//! `#[cfg]` removes from device code what it removes from the host's.

use falx::prelude::*;

#[device]
#[derive(Clone, Copy, PartialEq)]
struct Sample {
    #[cfg(false)]
    absent: i32,
    present: i32,
}

#[device]
fn second(#[cfg(false)] first: i32, second: i32) -> i32 {
    second
}

#[device]
macro_rules! step {
    ($value:ident, $adds:meta) => {
        #[cfg($adds)]
        let $value = $value + 1;
        #[cfg(not($adds))]
        let $value = $value * 5;
    };
}

agree! {
    fn a_statement_an_item_or_an_arm_is_left_out(seed, _) -> i32 {
        #[cfg(false)]
        fn offset() -> i32 { 1 }
        #[cfg(true)]
        fn offset() -> i32 { 2 }
        #[cfg(false)]
        let seed = seed * 3;
        #[cfg(true)]
        match seed {
            #[cfg(false)]
            1 => 0,
            2 => 7,
            _ => seed + offset(),
        }
        #[cfg(false)]
        { 0 }
    }

    fn an_element_a_field_or_an_argument_is_left_out(seed, _) -> [i32; 4] {
        let Sample { #[cfg(false)] absent, present } = Sample { #[cfg(false)] absent: 1, present: seed };
        let elements = [seed, #[cfg(false)] 5, 7];
        let fields = (seed, #[cfg(false)] 5, 7);
        [elements.iter().sum(), fields.1, second(#[cfg(false)] 1, present), (Sample { present } == Sample { present: 2 }) as i32]
    }

    fn a_macro_may_be_given_the_condition(seed, _) -> i32 {
        step!(seed, all());
        step!(seed, any());
        seed
    }
}

#[test]
fn a_kernel_and_a_closure_may_have_conditions() -> falx::Result<()> {
    #[kernel]
    fn add(_: Item<1>, #[cfg(false)] absent: f32, out: &mut [i32]) {
        #[cfg(true)]
        out.fill(3);
        #[cfg(false)]
        out.fill(4);
    }
    let mut out = [0];
    add(&mut out).range(1).run()?;
    launch!(fma, |_: Item<1>, &mut out| {
        #[cfg(false)]
        return;
        out[0] *= 2;
    })
    .range(1)
    .run()?;
    assert_eq!(out, [6]);
    Ok(())
}
