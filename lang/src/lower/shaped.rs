//! Shaped views: their elements, and their parts along the first axis.

use falx_ir as ir;

use super::array::message;
use super::{Flow, Gather, Lowering, Place, Value};
use crate::library::SHAPED;

/// The fields of a `Shaped`.
struct View {
    /// From the first element on, as a slice that never ends.
    elements: Place,
    shape: Vec<ir::Value>,
    strides: Vec<ir::Value>,
}

impl Lowering {
    /// What `view[index]` names, after a check on each axis.
    pub(super) fn index_shaped(&mut self, view: &Place, index: &Value) -> Flow<Place> {
        let view = self.unpack_view(view)?;
        let index = self.axes(&Place::Fixed(index.clone()))?;
        let offset = self.offset_in(&view, &index)?;
        self.element(&view.elements, offset)
    }

    /// The view of one dimension less that lies at `index` along the first axis, after a check.
    pub fn drop_first_axis(&mut self, view: &Place, index: ir::Value) -> Flow<Place> {
        let view = self.unpack_view(view)?;
        let offset = self.offset_in(&view, &[index])?;
        let endless = self.size(u64::MAX);
        let elements = Value::reference(self.part(&view.elements, offset, endless)?);
        let rest = |axes: &[ir::Value]| Value::Array(axes[1..].iter().map(|&axis| axis.into()).collect());
        Ok(Place::Fixed(self.variant(SHAPED, 0, [elements, rest(&view.shape), rest(&view.strides)])))
    }

    /// A view of one dimension as a slice, with no check of its stride.
    pub fn shaped_as_slice(&mut self, view: &Place) -> Flow<Place> {
        let view = self.unpack_view(view)?;
        let start = self.size(0);
        self.part(&view.elements, start, view.shape[0])
    }

    fn unpack_view(&mut self, view: &Place) -> Flow<View> {
        let [elements, shape, strides] = [0, 1, 2].map(|position| self.field(view, 0, position));
        Ok(View { elements: self.deref(&elements?)?, shape: self.axes(&shape?)?, strides: self.axes(&strides?)? })
    }

    /// The numbers in an array that has one for each axis.
    fn axes(&mut self, array: &Place) -> Flow<Vec<ir::Value>> {
        let dimensions = self.len(array)?;
        let axes = 0..self.known(dimensions).unwrap_or(0) as u64;
        let number = |axis| {
            let position = self.size(axis);
            let element = self.element(array, position)?;
            self.scalar(&Value::reference(element))
        };
        axes.map(number).gather()
    }

    /// How many elements on from the first the leading axes take `index`. Each is checked.
    fn offset_in(&mut self, view: &View, index: &[ir::Value]) -> Flow<ir::Value> {
        let mut offset = self.size(0);
        for (axis, &at) in index.iter().enumerate() {
            let len = view.shape[axis];
            let in_bounds = self.b.lt(at, len);
            let template = format!("index out of bounds on axis {axis}: the len is {{}} but the index is {{}}");
            self.check(in_bounds, message(&template, &[len, at]))?;
            let distance = self.b.mul(at, view.strides[axis]);
            offset = self.b.add(offset, distance);
        }
        Ok(offset)
    }
}
