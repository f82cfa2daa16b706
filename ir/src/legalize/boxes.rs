//! The operations of a copy engine, for [targets that have none](super::matrices).
//!
//! The item that starts a copy does all of it at once. A signal is two words: the bytes that its phase still expects, and
//! how many phases have ended.

use super::matrices::count;
use crate::{ArrayMap, BinaryOp, Builder, CompareOp, Expr, Op, Place, Scalar, Size, Value};

fn signal_words(b: &mut Builder, Place { root, index }: Place) -> [Place; 2] {
    [0, 1].map(|word| Place { root, index: b.formula([index], |[index]| (index >> 2) + word) })
}

pub(super) fn reset_signal(b: &mut Builder, signal: Place) {
    let zero = b.constant(0_u32);
    signal_words(b, signal).into_iter().for_each(|word| b.store(word, zero));
}

pub(super) fn expect_bytes(b: &mut Builder, signal: Place, bytes: u32) {
    let [expected, _] = signal_words(b, signal);
    let bytes = b.constant(bytes);
    b.store(expected, bytes);
}

/// After the barrier nothing is in flight, so this never ends if it waits for what was never started.
pub(super) fn await_signal(b: &mut Builder, signal: Place, parity: Value) {
    b.push(Op::Barrier);
    let [_, ended] = signal_words(b, signal);
    let ended = b.load(Scalar::U32, ended);
    let has_ended = b.formula([ended, parity], |[ended, parity]| (ended & 1).ne(parity));
    b.repeat(|b, label| b.break_if(has_ended, label));
    b.push(Op::Barrier);
}

pub(super) fn load_box(b: &mut Builder, map: u32, [to, signal]: [Place; 2], coordinates: &[Value]) {
    let map = b.kernel().array_maps[map as usize];
    let line_len = size(b, map.line_len);
    each_element(b, map, to, coordinates, line_len, |b, [local, global], is_inside| {
        let zero = b.int(map.element, 0);
        b.store(local, zero);
        b.when(is_inside, |b| {
            let element = b.load(map.element, global);
            b.store(local, element);
        });
    });

    let [expected, ended] = signal_words(b, signal);
    let before = b.load(Scalar::U32, expected);
    let rest = b.binary_imm(BinaryOp::Sub, before, map.panel.width * map.panel.lines);
    b.store(expected, rest);
    let ends = b.compare_imm(CompareOp::Eq, rest, 0);
    let phases = b.load(Scalar::U32, ended);
    let phases = b.formula([phases, ends], |[phases, ends]| phases + ends.cast(Scalar::U32));
    b.store(ended, phases);
}

pub(super) fn store_box(b: &mut Builder, map: u32, from: Place, coordinates: &[Value]) {
    let map = b.kernel().array_maps[map as usize];
    let in_piece = ArrayMap::PIECE / map.element.size();
    let line_len = size(b, map.line_len);
    let whole_pieces = b.formula([line_len], |[len]| (len + (in_piece - 1)) / in_piece * in_piece);
    each_element(b, map, from, coordinates, whole_pieces, |b, [local, global], is_inside| {
        b.when(is_inside, |b| {
            let element = b.load(map.element, local);
            b.store(global, element);
        });
    });
}

/// Visits where each element of a box is in local memory and in its root, and whether it is in lines of this length.
fn each_element(
    b: &mut Builder,
    map: ArrayMap,
    start: Place,
    coordinates: &[Value],
    line_len: Value,
    visit: impl FnOnce(&mut Builder, [Place; 2], Value),
) {
    let bytes = map.element.size();
    let [left, top, matrix] = [0, 1, 2].map(|axis| b.cast(Scalar::U64, coordinates[axis]));
    let [lines, pitch] = [map.lines, map.pitch].map(|known| size(b, known));
    count(b, map.box_len() * map.panel.lines, |b, number| {
        let number = b.cast(Scalar::U64, number);
        let local = b.formula([start.index, number], |[start, number]| {
            let offset = start + number * bytes;
            (offset ^ ((offset >> 3) & map.panel.flipped_bits())) / bytes
        });
        let column = b.formula([left, number], |[left, number]| left + number % map.box_len());
        let line = b.formula([top, number], |[top, number]| top + number / map.box_len());
        let global = b.formula([matrix, line, pitch, column], |[matrix, line, pitch, column]| {
            matrix * (ArrayMap::PIECE / bytes) + line * pitch + column
        });
        let has_column = b.lt(column, line_len);
        let has_line = b.lt(line, lines);
        let is_inside = b.and(has_column, has_line);
        visit(b, [Place { index: local, ..start }, Place { root: map.root, index: global }], is_inside);
    });
}

fn size(b: &mut Builder, size: Size) -> Value {
    match size {
        Size::Known(size) => b.constant(size),
        Size::Param(param) => {
            let position = b.kernel().params.iter().position(|&it| it == param).expect("it is the kernel's");
            b.emit(param.ty, Expr::Param(position as u32))
        }
    }
}
