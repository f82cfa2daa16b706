//! Enums with no fields in memory, where each is its discriminant, as on the host.
//!
//! Memory can hold any bits, and those that are no variant's are read as the first variant.

use std::collections::BTreeMap;

use falx_ir::{self as ir, CompareOp, Scalar};

use super::{Lowering, Value};
use crate::types::Adt;

/// Whether each variant's discriminant is its position.
fn counts_from_zero(adt: &Adt) -> bool {
    adt.discriminants().eq(0..adt.variants.len() as i128)
}

impl Lowering {
    pub(super) fn load_fieldless(&mut self, adt: &'static Adt, held: Scalar, place: ir::Place) -> Value {
        let bits = self.b.load(held, place);
        self.fieldless_of(adt, bits)
    }

    /// The variant whose discriminant has these bits.
    pub(super) fn fieldless_of(&mut self, adt: &'static Adt, bits: ir::Value) -> Value {
        let first = self.b.int(Scalar::U32, 0);
        let tag = if counts_from_zero(adt) {
            let is_variant = self.b.compare_imm(CompareOp::Le, bits, adt.variants.len() as u64 - 1);
            let position = self.b.cast(Scalar::U32, bits);
            self.b.select(is_variant, position, first)
        } else {
            adt.discriminants().zip(0u32..).skip(1).fold(first, |tag, (discriminant, position)| {
                let is_it = self.b.compare_imm(CompareOp::Eq, bits, discriminant);
                let position = self.b.constant(position);
                self.b.select(is_it, position, tag)
            })
        };
        Value::Enum(adt, tag, BTreeMap::from_iter((0..adt.variants.len()).map(|position| (position, [].into()))).into())
    }

    pub(super) fn store_fieldless(&mut self, adt: &Adt, held: Scalar, place: ir::Place, tag: ir::Value) {
        let position = self.b.cast(held, tag);
        let moved = adt.discriminants().zip(0..).filter(|(discriminant, position)| discriminant != position);
        let bits = moved.fold(position, |bits, (discriminant, position)| {
            let is_it = self.b.compare_imm(CompareOp::Eq, tag, position);
            let discriminant = self.b.int(held, discriminant);
            self.b.select(is_it, discriminant, bits)
        });
        self.b.store(place, bits);
    }
}
