//! The methods of slices.

use std::ops::Range;
use std::slice::{Iter, IterMut, SliceIndex};

use falx_macros::device;

use super::disguise;
use crate::lower::{Flow, Lowering, Value};

fn len(cx: &mut Lowering, args: &[Value]) -> Flow<Value> {
    let slice = cx.referent(&args[0])?;
    cx.len(&slice).map(Value::Scalar)
}

/// A reference to an element or to a range of them, with no check.
fn unchecked(cx: &mut Lowering, args: &[Value]) -> Flow<Value> {
    let slice = cx.referent(&args[0])?;
    if let Value::Scalar(index) = args[1] {
        return cx.element(&slice, index).map(Value::reference);
    }
    let ((start, end, closed), len) = (cx.bounds(&args[1])?, cx.len(&slice)?);
    let start = start.unwrap_or_else(|| cx.size(0));
    let past = end.map_or(len, |end| cx.b.binary_imm(falx_ir::BinaryOp::Add, end, closed));
    let len = cx.b.sub(past, start);
    cx.part(&slice, start, len).map(Value::reference)
}

#[device(foreign = SliceMethods)]
impl<T> [T] {
    fn len(&self) -> usize {
        native!(len, self)
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn get_unchecked<I: SliceIndex<[T]>>(&self, index: I) -> &I::Output {
        native!(unchecked, self, index)
    }

    fn get_unchecked_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> &mut I::Output {
        native!(unchecked, self, index)
    }

    fn iter(&self) -> Iter<'_, T> {
        disguise((self, 0..self.len()))
    }

    fn iter_mut(&mut self) -> IterMut<'_, T> {
        disguise((self, 0..self.len()))
    }
}

/// An iterator over a slice is the slice, and the range of the indices that are left.
macro_rules! iterators {
    ($($iterator:ident $([$mutable:tt])? by $start:ident;)*) => {$(
        #[device(foreign)]
        impl<'a, T> Iterator for $iterator<'a, T> {
            fn pull(&mut self, end: super::End) -> &'a $($mutable)? T {
                let (slice, left): &mut (&[T], Range<usize>) = disguise(self);
                disguise(slice.get_unchecked(left.pull(end)))
            }
        }

        #[device(foreign)]
        impl<'a, T> DoubleEndedIterator for $iterator<'a, T> {
            fn pull_back(&mut self, end: super::End) -> &'a $($mutable)? T {
                let (slice, left): &mut (&[T], Range<usize>) = disguise(self);
                disguise(slice.get_unchecked(left.pull_back(end)))
            }
        }

        #[device(foreign)]
        impl<T> ExactSizeIterator for $iterator<'_, T> {
            fn len(&self) -> usize {
                let (_, left): &(&[T], Range<usize>) = disguise(self);
                left.end - left.start
            }
        }

        #[device(foreign)]
        impl<'a, T> IntoIterator for &'a $($mutable)? [T] {
            fn into_iter(self) -> $iterator<'a, T> {
                self.$start()
            }
        }

        #[device(foreign)]
        impl<'a, T, const N: usize> IntoIterator for &'a $($mutable)? [T; N] {
            fn into_iter(self) -> $iterator<'a, T> {
                self.$start()
            }
        }
    )*};
}
iterators! {
    Iter by iter;
    IterMut [mut] by iter_mut;
}
