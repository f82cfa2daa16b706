//! How a user's function reaches a kernel: as a value whose type has a `#[device]` method.

use falx::__lang::closure::{Body, Closure};
use falx::prelude::*;

/// A function of one element. [`function!`](crate::function) makes one of a closure or of a `#[device]` function.
/// Implement it yourself for one that has a name. Its fields travel as a launch's arguments:
///
/// ```
/// use falx::prelude::*;
/// use falx_algorithms::{Map, map};
///
/// #[derive(Clone, Copy, DeviceType)]
/// struct Scale(f32);
///
/// #[device]
/// impl Map<f32> for Scale {
///     type Output = f32;
///
///     fn apply(self, x: f32) -> f32 {
///         self.0 * x
///     }
/// }
///
/// let queue = Device::best()?.queue()?;
/// let mut scaled = queue.zeros(2)?;
/// map(Scale(3.0), &queue.upload(&[1.0, 2.0])?, &mut scaled)?;
/// assert_eq!(scaled.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), falx::Error>(())
/// ```
#[device]
pub trait Map<A>: Copy + DeviceType + 'static {
    /// The type of its result.
    type Output;

    /// Calls it. The result must depend on `self` and `a` alone, since it may be called twice for one element.
    fn apply(self, a: A) -> Self::Output;
}

/// A function of two elements, as [`Map`] is of one.
#[device]
pub trait Zip<A, B>: Copy + DeviceType + 'static {
    /// The type of its result.
    type Output;

    /// Calls it.
    fn apply(self, a: A, b: B) -> Self::Output;
}

/// Makes a [`Map`] or a [`Zip`] of a closure, or of a `#[device]` function and its signature.
///
/// A closure's parameters that have a type are the function's. Each other one names a variable from around it: `name`
/// captures a value, and `&name` a buffer, view or shaped view to read.
///
/// ```
/// use falx::prelude::*;
/// use falx_algorithms::{function, map};
///
/// let queue = Device::best()?.queue()?;
/// let (prices, tax, mut costs) = (queue.upload(&[10u32, 25])?, 2u32, queue.zeros(3)?);
/// map(function!(|ware: usize, &prices, tax| prices[ware] + tax), &queue.upload(&[1, 0, 1])?, &mut costs)?;
/// assert_eq!(costs.to_vec()?, [27, 12, 27]);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// ```
/// use falx::prelude::*;
/// use falx_algorithms::{function, zip};
///
/// #[device]
/// fn distance(a: i32, b: i32) -> u32 {
///     (a - b).abs() as u32
/// }
///
/// # fn main() -> falx::Result<()> {
/// let queue = Device::best()?.queue()?;
/// let (a, b, mut apart) = (queue.upload(&[1, 9])?, queue.upload(&[4, 2])?, queue.zeros(2)?);
/// zip(function!(distance(i32, i32) -> u32), &a, &b, &mut apart)?;
/// assert_eq!(apart.to_vec()?, [3, 7]);
/// # Ok(())
/// # }
/// ```
#[macro_export]
macro_rules! function {
    ($($path:ident)::+($a:ty) -> $output:ty) => {
        $crate::function!(@ Map, $($path)::+(a: $a) -> $output)
    };
    ($($path:ident)::+($a:ty, $b:ty) -> $output:ty) => {
        $crate::function!(@ Zip, $($path)::+(a: $a, b: $b) -> $output)
    };
    (@ $kind:ident, $($path:ident)::+($($argument:ident: $ty:ty),+) -> $output:ty) => {{
        #[derive(Clone, Copy, ::falx::DeviceType)]
        struct __Function;

        #[::falx::device]
        impl $crate::$kind<$($ty),+> for __Function {
            type Output = $output;

            fn apply(self, $($argument: $ty),+) -> $output {
                $($path)::+($($argument),+)
            }
        }
        __Function
    }};
    ($($closure:tt)+) => {
        ::falx::__lang::device_closure!($($closure)+)
    };
}

#[device]
impl<A, C: Copy + DeviceType + 'static, B: Body<C, (A,)>> Map<A> for Closure<C, B> {
    type Output = B::Output;

    fn apply(self, a: A) -> B::Output {
        self.call((a,))
    }
}

#[device]
impl<X, Y, C: Copy + DeviceType + 'static, B: Body<C, (X, Y)>> Zip<X, Y> for Closure<C, B> {
    type Output = B::Output;

    fn apply(self, a: X, b: Y) -> B::Output {
        self.call((a, b))
    }
}

/// A kernel's parameter that is a function. The lifetime makes the host pass it as an argument that may borrow buffers:
/// a [`Lent`](falx::__lang::Lent).
pub(crate) type Borrowed<'a, F> = F;

/// Gives back its argument.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Same;

#[device]
impl<T> Map<T> for Same {
    type Output = T;

    fn apply(self, a: T) -> T {
        a
    }
}
