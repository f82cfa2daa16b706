//! What a Python tensor can hold.

use falx_lang::Storable;

use crate::cuda::dlpack::{self, DataType};

mod sealed {
    pub trait Named {
        const DATA_TYPE: super::DataType;
    }
}

/// What a [`Tensor`](super::Tensor) can hold: `bool`, an integer of up to 64 bits, a float, or a complex number.
pub trait Element: Storable + sealed::Named {}

impl<T: dlpack::Element> Element for T {}

impl<T: dlpack::Element> sealed::Named for T {
    const DATA_TYPE: DataType = dlpack::data_type::<T>();
}

/// Python can put any byte in a `bool`. As in every buffer, one that is not zero is read as `true`.
impl Element for bool {}

impl sealed::Named for bool {
    const DATA_TYPE: DataType = DataType { code: 6, bits: 8, lanes: 1 };
}
