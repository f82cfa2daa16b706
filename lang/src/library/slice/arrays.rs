//! The methods of arrays, and those that see a slice as arrays or arrays as a slice.

use falx_macros::device;

use crate::library::disguise;
use crate::lower::{Flow, Lowering, Value};

fn chunked(cx: &mut Lowering, slice: &Value, size: usize) -> Flow<Value> {
    let slice = cx.referent(slice)?;
    cx.chunked(&slice, size as u64).map(Value::reference)
}

fn flattened(cx: &mut Lowering, args: &[Value]) -> Flow<Value> {
    let slice = cx.referent(&args[0])?;
    cx.flattened(&slice).map(Value::reference)
}

/// The `N` elements from `start` on, with no check. To lowering, a slice of a known length is an array.
#[device]
pub(in crate::library) fn array_at<T, const N: usize>(slice: &[T], start: usize) -> &[T; N] {
    // SAFETY: each caller has checked that the slice is long enough.
    disguise(unsafe { slice.get_unchecked(start..).get_unchecked(..N) })
}

#[device(foreign = ArrayMethods)]
impl<T, const N: usize> [T; N] {
    fn map<F: FnMut(T) -> U, U>(self, mut f: F) -> [U; N] {
        std::array::from_fn(|at| f(self[at]))
    }

    fn each_ref(&self) -> [&T; N] {
        std::array::from_fn(|at| &self[at])
    }

    fn each_mut(&mut self) -> [&mut T; N] {
        disguise(self.each_ref())
    }

    fn as_slice(&self) -> &[T] {
        &self[..]
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self[..]
    }
}

#[device(foreign = SliceOfArraysMethods)]
impl<T, const N: usize> [[T; N]] {
    fn as_flattened(&self) -> &[T] {
        native!(flattened, self)
    }

    fn as_flattened_mut(&mut self) -> &mut [T] {
        native!(flattened, self)
    }
}

/// Each row is a method, and the one that gives the same as mutable.
macro_rules! as_arrays {
    ($($shared:ident -> $result:ty, $mutable:ident -> $mutable_result:ty: |$this:ident| $body:expr;)*) => {
        #[device(foreign = SliceAsArraysMethods)]
        impl<T> [T] {$(
            fn $shared<const N: usize>(&self) -> $result {
                let $this = self;
                $body
            }

            fn $mutable<const N: usize>(&mut self) -> $mutable_result {
                disguise(self.$shared::<N>())
            }
        )*}
    };
}
as_arrays! {
    as_array -> Option<&[T; N]>, as_mut_array -> Option<&mut [T; N]>: |slice| {
        if slice.len() == N { Some(array_at(slice, 0)) } else { None }
    };
    first_chunk -> Option<&[T; N]>, first_chunk_mut -> Option<&mut [T; N]>: |slice| {
        if slice.len() >= N { Some(array_at(slice, 0)) } else { None }
    };
    last_chunk -> Option<&[T; N]>, last_chunk_mut -> Option<&mut [T; N]>: |slice| {
        if slice.len() >= N { Some(array_at(slice, slice.len() - N)) } else { None }
    };
    split_first_chunk -> Option<(&[T; N], &[T])>, split_first_chunk_mut -> Option<(&mut [T; N], &mut [T])>: |slice| {
        Some((slice.first_chunk::<N>()?, slice.get_unchecked(N..)))
    };
    split_last_chunk -> Option<(&[T], &[T; N])>, split_last_chunk_mut -> Option<(&mut [T], &mut [T; N])>: |slice| {
        let last = slice.last_chunk::<N>()?;
        Some((slice.get_unchecked(..slice.len() - N), last))
    };
    as_chunks_unchecked -> &[[T; N]], as_chunks_unchecked_mut -> &mut [[T; N]]: |slice| {
        assert!(N != 0, "chunk size must be non-zero");
        native!(|cx, args| chunked(cx, &args[0], N), slice)
    };
    as_chunks -> (&[[T; N]], &[T]), as_chunks_mut -> (&mut [[T; N]], &mut [T]): |slice| {
        let chunks = slice.as_chunks_unchecked::<N>();
        (chunks, slice.get_unchecked(chunks.len() * N..))
    };
    as_rchunks -> (&[T], &[[T; N]]), as_rchunks_mut -> (&mut [T], &mut [[T; N]]): |slice| {
        let (rest, whole) = slice.split_at_unchecked(slice.as_chunks::<N>().1.len());
        (rest, whole.as_chunks_unchecked::<N>())
    };
}
