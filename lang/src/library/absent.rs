//! Stands for a function without `#[device]`, where a call of one is refused only if a kernel reaches it.

use falx_macros::device;

/// No call on the host reaches this.
fn nothing() {}

macro_rules! by_arity {
    ($($name:ident($($param:ident)*))*) => {$(
        #[device(foreign)]
        #[stands_for(nothing)]
        pub fn $name<R, $($param),*>($(_: $param),*) -> R {
            unreachable!()
        }
    )*};
}
by_arity! {
    takes_0() takes_1(A) takes_2(A B) takes_3(A B C) takes_4(A B C D) takes_5(A B C D E) takes_6(A B C D E F)
}
