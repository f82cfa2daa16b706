//! Says which elements the loads and stores of tiles touch, for a pass that knows only accesses to scalars.
//!
//! ```text
//!                          map t, |x, row, column| if it is inside { y[corner + row * stride + column] = x }
//! store window, t    =>    store window, t
//! ```
//!
//! **It is right** because the access that follows repeats the new one, and only this group runs between the two.

use super::survey::Survey;
use crate::{Builder, Expr, Formula, Kernel, Op, Place, Scalar, Tile, TileOp, Value, Window};

/// Puts a map that makes the same accesses, one by one, before each load and store of a tile in writable memory.
pub fn spell_out_tiles(kernel: &mut Kernel) {
    let types = Survey::of(kernel).values;
    kernel.rewrite(|b, op| {
        if let Op::Tile(tile) = &op
            && let TileOp::Load(window, value) | TileOp::Store(window, value) = tile.op
            && !b.kernel()[window.corner.root].space.is_read_only()
        {
            let map = if let TileOp::Store(..) = tile.op {
                let element = b.var("element", types[&value].element);
                let mut formula = at_each_place(b, window, |b, place| {
                    let element = b.get(element);
                    b.store(place, element);
                });
                formula.inputs.insert(0, element);
                TileOp::Map(vec![value], formula)
            } else {
                TileOp::Map(Vec::new(), at_each_place(b, window, |b, place| _ = b.emit(b.ty(value), Expr::Load(place))))
            };
            b.push(Op::Tile(Tile { op: map, shape: tile.shape, results: Vec::new() }.into()));
        }
        b.push(op);
    });
}

/// A formula of a row and a column, which visits their place if that is in the window.
fn at_each_place(b: &mut Builder, window: Window, visit: impl FnOnce(&mut Builder, Place)) -> Formula {
    let inputs = ["row", "column"].map(|name| b.var(name, Scalar::U64));
    b.open();
    let position = inputs.map(|var| b.get(var));
    let [has_row, has_column] = [0, 1].map(|axis| b.lt(position[axis], window.room[axis]));
    let is_inside = b.and(has_row, has_column);
    b.when(is_inside, |b| {
        let distances: [Value; 2] = [0, 1].map(|axis| b.mul(position[axis], window.strides[axis]));
        let index = distances.into_iter().fold(window.corner.index, |sum, distance| b.add(sum, distance));
        visit(b, Place { index, ..window.corner });
    });
    Formula { inputs: inputs.into(), body: b.close(), outputs: Vec::new() }
}
