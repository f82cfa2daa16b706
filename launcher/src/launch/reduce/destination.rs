//! The buffers that a reduction's result can be left in.

use falx_lang::{DeviceType, Storable};

use crate::AsViewMut;

/// Where [`Reduction::submit_to`](crate::Reduction::submit_to) leaves an `R`: `&mut` of a buffer or view of one `R`,
/// or, for a tuple, a tuple of destinations.
#[diagnostic::on_unimplemented(
    message = "the result of this reduction, a `{R}`, cannot be left in a `{Self}`",
    note = "pass `&mut` of a buffer with one element of that type; a tuple takes a tuple of buffers"
)]
pub trait Destination<R>: sealed::Spans<R> {}

pub(super) mod sealed {
    use crate::buffer::Span;

    /// Each buffer, with how many elements it has.
    pub type List<'a> = smallvec::SmallVec<[(Span<'a>, usize); 2]>;

    pub trait Spans<R> {
        type OnDevice: falx_lang::DeviceType + 'static;

        fn append_to<'a>(&'a self, list: &mut List<'a>);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Storable + DeviceType, S: AsViewMut<T>> Destination<T> for &mut S {}

impl<T: Storable + DeviceType, S: AsViewMut<T>> sealed::Spans<T> for &mut S {
    type OnDevice = &'static mut [T];

    fn append_to<'a>(&'a self, list: &mut sealed::List<'a>) {
        let view = S::as_view(self);
        list.push((view.span(), view.len()));
    }
}

macro_rules! tuples {
    ($(($($at:tt $field:ident $to:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($field, $to: Destination<$field>),*> Destination<($($field,)*)> for ($($to,)*) {}

        impl<$($field, $to: Destination<$field>),*> sealed::Spans<($($field,)*)> for ($($to,)*) {
            type OnDevice = ($($to::OnDevice,)*);

            fn append_to<'a>(&'a self, list: &mut sealed::List<'a>) {
                $(self.$at.append_to(list);)*
            }
        }
    )*};
}
tuples! {
    (0 A DA, 1 B DB)
    (0 A DA, 1 B DB, 2 C DC)
    (0 A DA, 1 B DB, 2 C DC, 3 D DD)
    (0 A DA, 1 B DB, 2 C DC, 3 D DD, 4 E DE)
    (0 A DA, 1 B DB, 2 C DC, 3 D DD, 4 E DE, 5 F DF)
    (0 A DA, 1 B DB, 2 C DC, 3 D DD, 4 E DE, 5 F DF, 6 G DG)
    (0 A DA, 1 B DB, 2 C DC, 3 D DD, 4 E DE, 5 F DF, 6 G DG, 7 H DH)
}
