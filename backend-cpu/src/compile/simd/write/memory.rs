//! Loads and stores. Whole vectors are accessed only where every lane is active.

use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use falx_ir::{Place, Scalar, Value};

use super::conversions::{pick_bytes, reinterpret};
use super::{Vector, Writer, vector_type};
use crate::compile::layout::Home;
use crate::compile::scalar::type_of;
use crate::compile::simd::VECTOR_BYTES;
use crate::compile::simd::shapes::Shape;
use crate::compile::write::{IN_BOUNDS, INVARIANT};

/// Lanes up to this far apart are picked out of whole vectors, as the fields of a small struct are.
pub(in crate::compile::simd) const MAX_SHUFFLED_STRIDE: i64 = 4;

impl Writer<'_, '_> {
    /// The address of element `index` for an `i64` lane, or else for the first.
    pub(super) fn address(
        &mut self,
        place: Place,
        ty: Scalar,
        index: clif::Value,
        lane: Option<clif::Value>,
    ) -> clif::Value {
        let lane = lane.unwrap_or_else(|| self.b.ins().iconst(types::I64, 0));
        self.item.address(self.b, self.stage.homes[place.root.index()], ty, index, lane)
    }

    /// The address for the first lane, of an index that does not vary.
    pub(super) fn first_address(&mut self, place: Place, ty: Scalar) -> clif::Value {
        match self.at_start_of_run(place.index) {
            Some(index) => {
                let start = self.address(place, ty, index, None);
                let distance = self.along_run(self.stride(place.index) * i64::from(ty.size()));
                self.b.ins().iadd(start, distance)
            }
            None => self.address(place, ty, self.first(place.index), None),
        }
    }

    fn address_of_lane(&mut self, place: Place, ty: Scalar, lane: u32) -> clif::Value {
        let index = self.lane(place.index, lane);
        let lane = self.b.ins().iconst(types::I64, i64::from(lane));
        self.address(place, ty, index, Some(lane))
    }

    /// Whether the lanes have one element of their own arrays, which then lie side by side. No other gang has that
    /// memory, so the mask does not matter.
    fn is_own_row(&self, place: Place) -> bool {
        matches!(self.stage.homes[place.root.index()], Home::Interleaved(_))
            && self.shape(place.index) == Shape::UNIFORM
    }

    /// The conditions for an access with no loop, and its stride if it has one.
    pub(super) fn quick_way(&mut self, place: Place) -> (Vec<clif::Value>, Option<i64>) {
        let is_private = matches!(self.stage.homes[place.root.index()], Home::Interleaved(_) | Home::Private { .. });
        let stride = self.shape(place.index).stride().filter(|_| !is_private);
        let mut conditions = Vec::from_iter(self.all_active());
        if stride.is_some() {
            conditions.extend(self.conditions(place.index));
        }
        (conditions, stride)
    }

    pub(super) fn load(&mut self, place: Place, value: Value) -> Vector {
        let ty = self.ty(value);
        if self.is_own_row(place) {
            let start = self.address(place, ty, self.first(place.index), None);
            return self.load_row(ty, start, IN_BOUNDS);
        }
        let (conditions, stride) = self.quick_way(place);
        let quick = |this: &mut Self| match stride {
            Some(stride) => this.load_strided(place, value, stride),
            None => this.assemble(ty, |this, lane| {
                let address = this.address_of_lane(place, ty, lane);
                this.b.ins().load(type_of(ty), IN_BOUNDS, address, 0)
            }),
        };
        self.either(conditions, quick, |this| {
            this.each_active_lane(&[place.index], Some(ty), |this, lane, args| {
                let address = this.address(place, ty, args[0], Some(lane));
                Some(this.b.ins().load(type_of(ty), IN_BOUNDS, address, 0))
            })
        })
    }

    fn load_strided(&mut self, place: Place, value: Value, stride: i64) -> Vector {
        let ty = self.ty(value);
        if let Some(&(index, field)) = self.stage.fields.get(&value).filter(|_| self.short_row(ty).is_none()) {
            // Cranelift shares these loads among the fields.
            let start = self.first_address(Place { index, ..place }, ty);
            let offsets = (0..).step_by(VECTOR_BYTES as usize).take(stride as usize * self.parts(ty.size()));
            let row: Vector =
                offsets.map(|offset: i32| self.b.ins().load(vector_type(ty), IN_BOUNDS, start, offset)).collect();
            return self.deinterleave(ty, &row, stride as usize, field as usize);
        }
        let start = self.first_address(place, ty);
        let size = ty.size() as i32;
        let step = stride as i32 * size;
        if stride == 1 {
            // Cranelift then loads each part just where it is used, which spares registers. It would also hoist the
            // load out of any loop that does not change its address, and so past what guards it.
            let may_move = self.is_once_a_gang && self.stage.kernel[place.root].space.is_read_only();
            return self.load_row(ty, start, if may_move { INVARIANT } else { IN_BOUNDS });
        }
        let is_close = stride != 0 && stride.abs() <= MAX_SHUFFLED_STRIDE && step.abs() <= VECTOR_BYTES as i32 / 2;
        if !is_close || self.lanes * ty.size() < VECTOR_BYTES {
            return self
                .assemble(ty, |this, lane| this.b.ins().load(type_of(ty), IN_BOUNDS, start, lane as i32 * step));
        }
        let in_part = VECTOR_BYTES as i32 / size;
        let parts = self.parts(ty.size()) as i32;
        let part = |part: i32| {
            let offsets = std::array::from_fn(|at| (part * in_part + at as i32 / size) * step + at as i32 % size);
            let bytes = self.load_bytes(start, offsets);
            reinterpret(self.b, vector_type(ty), bytes)
        };
        (0..parts).map(part).collect()
    }

    /// The bytes at these offsets, from as few loads as cover them. None reaches past the first or the last.
    fn load_bytes(&mut self, start: clif::Value, offsets: [i32; VECTOR_BYTES as usize]) -> clif::Value {
        const WIDTH: i32 = VECTOR_BYTES as i32;
        let first = offsets.into_iter().fold(i32::MAX, i32::min);
        let last = offsets.into_iter().fold(i32::MIN, i32::max) + 1 - WIDTH;
        let mut result = self.b.ins().load(types::I8X16, IN_BOUNDS, start, first);
        // Where each byte is in `result`, if it is there yet.
        let mut picks = offsets.map(|offset| offset - first);
        if last == first {
            return pick_bytes(self.b, [result; 2], picks);
        }
        for covered in (first + WIDTH..last + WIDTH).step_by(WIDTH as usize) {
            let from = covered.min(last);
            let more = self.b.ins().load(types::I8X16, IN_BOUNDS, start, from);
            for (pick, offset) in picks.iter_mut().zip(offsets).filter(|&(_, offset)| offset >= covered) {
                *pick = WIDTH + (offset - from).min(WIDTH - 1);
            }
            result = pick_bytes(self.b, [result, more], picks);
            picks = std::array::from_fn(|at| at as i32);
        }
        result
    }

    pub(super) fn load_row(&mut self, ty: Scalar, start: clif::Value, flags: MemFlagsData) -> Vector {
        if let Some(word) = self.short_row(ty) {
            let bits = self.b.ins().load(type_of(word), flags, start, 0);
            let vector = self.b.ins().scalar_to_vector(vector_type(word), bits);
            return vec![reinterpret(self.b, vector_type(ty), vector)];
        }
        let offsets = (0..).step_by(VECTOR_BYTES as usize).take(self.parts(ty.size()));
        offsets.map(|offset: i32| self.b.ins().load(vector_type(ty), flags, start, offset)).collect()
    }

    pub(super) fn store_row(&mut self, ty: Scalar, start: clif::Value, vector: &[clif::Value]) {
        if let Some(word) = self.short_row(ty) {
            let words = reinterpret(self.b, vector_type(word), vector[0]);
            let bits = self.b.ins().extractlane(words, 0);
            self.b.ins().store(IN_BOUNDS, bits, start, 0);
            return;
        }
        for (offset, &part) in (0i32..).step_by(VECTOR_BYTES as usize).zip(vector) {
            self.b.ins().store(IN_BOUNDS, part, start, offset);
        }
    }

    /// The integer that holds all the lanes, if they do not fill a vector.
    fn short_row(&self, ty: Scalar) -> Option<Scalar> {
        Some(self.lanes * ty.size()).filter(|&bytes| bytes < VECTOR_BYTES).map(super::integer)
    }

    pub(super) fn store(&mut self, place: Place, value: Value) {
        let ty = self.ty(value);
        if self.is_own_row(place) {
            let start = self.address(place, ty, self.first(place.index), None);
            let mut new = self.vector(value);
            if !self.is_full {
                let active = self.active();
                let old = self.load_row(ty, start, IN_BOUNDS);
                new = self.blend(&active, &new, &old);
            }
            return self.store_row(ty, start, &new);
        }
        let (conditions, stride) = self.quick_way(place);
        if stride.is_some() && [place.index, value].iter().all(|&it| self.shape(it) == Shape::UNIFORM) {
            let address = self.address(place, ty, self.first(place.index), None);
            self.b.ins().store(IN_BOUNDS, self.values[value.index()][0], address, 0);
            return;
        }
        let quick = |this: &mut Self| {
            this.store_all(place, value, stride);
            Vector::new()
        };
        self.either(conditions, quick, |this| this.store_each(place, &[value]));
    }

    /// Stores all the fields of an element, where neighbouring lanes have neighbouring elements.
    pub(super) fn store_fields(&mut self, place: Place, fields: &[Value]) {
        let ty = self.ty(fields[0]);
        let quick = |this: &mut Self| {
            let start = this.first_address(place, ty);
            let fields: Vec<_> = fields.iter().map(|&field| this.vector(field)).collect();
            if this.short_row(ty).is_some() {
                let lanes = (0..this.lanes).flat_map(|lane| fields.iter().map(move |field| (field, lane)));
                for (offset, (field, lane)) in (0i32..).step_by(ty.size() as usize).zip(lanes) {
                    let scalar = this.extract(field, lane);
                    this.b.ins().store(IN_BOUNDS, scalar, start, offset);
                }
            } else {
                let row = this.interleave(ty, &fields);
                this.store_row(ty, start, &row);
            }
            Vector::new()
        };
        let conditions = Vec::from_iter(self.all_active());
        self.either(conditions, quick, |this| this.store_each(place, fields));
    }

    /// Stores each active lane's `values` at consecutive indices.
    fn store_each(&mut self, place: Place, values: &[Value]) -> Vector {
        let ty = self.ty(values[0]);
        self.each_active_lane(&[&[place.index], values].concat(), None, |this, lane, args| {
            let address = this.address(place, ty, args[0], Some(lane));
            for (offset, &scalar) in (0i32..).step_by(ty.size() as usize).zip(&args[1..]) {
                this.b.ins().store(IN_BOUNDS, scalar, address, offset);
            }
            None
        })
    }

    fn store_all(&mut self, place: Place, value: Value, stride: Option<i64>) {
        let ty = self.ty(value);
        let vector = self.vector(value);
        let strided = stride.map(|stride| (self.first_address(place, ty), stride));
        if let Some((start, 1)) = strided {
            return self.store_row(ty, start, &vector);
        }
        for lane in 0..self.lanes {
            let (address, offset) = match strided {
                Some((start, stride)) => (start, (lane * ty.size()) as i32 * stride as i32),
                None => (self.address_of_lane(place, ty, lane), 0),
            };
            let scalar = self.extract(&vector, lane);
            self.b.ins().store(IN_BOUNDS, scalar, address, offset);
        }
    }
}
