//! Sees a slice as a slice of arrays, and the reverse. Neither copies anything.

use std::rc::Rc;

use falx_ir::BinaryOp;

use super::{Flow, Lowering, Place};
use crate::types::{Kind, Type};

impl Lowering {
    /// As many arrays of `size` elements as fit in the slice, from its start.
    pub fn chunked(&mut self, slice: &Place, size: u64) -> Flow<Place> {
        let (first, len) = self.run(slice)?;
        let chunk = self.array_from(&first, size)?;
        Ok(Place::Run(chunk.into(), self.b.binary_imm(BinaryOp::Div, len, size)))
    }

    /// The elements of all the arrays in a slice.
    pub fn flattened(&mut self, slice: &Place) -> Flow<Place> {
        let (first_array, count) = self.run(slice)?;
        let (first, size) = self.run(&first_array)?;
        Ok(Place::Run(first.into(), self.b.mul(count, size)))
    }

    /// The array of `size` elements that starts at this one.
    fn array_from(&mut self, first: &Place, size: u64) -> Flow<Place> {
        Ok(match first {
            Place::Memory { root, ty, index } => {
                let ty = Type { size: ty.size * size, align: ty.align, kind: Rc::new(Kind::Array(ty.clone(), size)) };
                Place::Memory { root: *root, ty, index: *index }
            }
            Place::Either(tag, places) => self.each_of(*tag, places, |cx, each| cx.array_from(each, size))?,
            Place::Nowhere => Place::Nowhere,
            // A variable has no type to change, so here an element is itself a run.
            _ => Place::Run(first.clone().into(), self.size(size)),
        })
    }
}
