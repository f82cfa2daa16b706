//! The operations of matrix units, for targets that have none.
//!
//! This is slow. It is there to say exactly what each means, so that the code which is made for matrix units can be
//! tested on any device.

use super::boxes;
use crate::{
    BinaryOp, Builder, Builtin, CompareOp, Factors, Kernel, LocalFactor, Matrix, MatrixOp, Op, Place, Root, Scalar,
    Space, TeamProduct, UnaryOp, Value,
};

/// Leaves no [`Op::Matrix`] in a kernel that has no [cooperative](super::cooperative) ones.
pub fn matrices(kernel: &mut Kernel) {
    if !kernel.has_matrices() {
        return;
    }
    let lanes = kernel.rebuild(|b, body| {
        let root = b.local("lanes", 4);
        b.splice(body);
        root
    });
    kernel.rewrite(|b, op| {
        let Op::Matrix(matrix) = op else { return b.push(op) };
        let item = b.builtin(Builtin::LocalId(0));
        let results = Expansion { lanes, item }.expand(b, &matrix);
        matrix.results.iter().zip(results).for_each(|(&old, new)| b.alias(old, new));
    });
    kernel.array_maps.clear();
}

#[derive(Clone, Copy)]
struct Expansion {
    /// Where the items show each other their operands.
    lanes: Root,
    item: Value,
}

/// Gives the word of a factor that holds an element, given its row or column and its byte along the inner dimension. The
/// element is in the low bits.
type Reader<'a> = &'a dyn Fn(&mut Builder, Value, Value) -> Value;

impl Expansion {
    fn expand(self, b: &mut Builder, Matrix { op, places, args, .. }: &Matrix) -> Vec<Value> {
        match *op {
            MatrixOp::Cooperative(_) => unreachable!("{op:?} has a pass of its own"),
            MatrixOp::Copy => without_results(b, |b| copy(b, places[0], places[1], args.first().copied())),
            MatrixOp::ResetSignal => without_results(b, |b| boxes::reset_signal(b, places[0])),
            MatrixOp::ExpectBytes(bytes) => self.once(b, |b| boxes::expect_bytes(b, places[0], bytes)),
            MatrixOp::LoadBox(map) => self.once(b, |b| boxes::load_box(b, map, [places[0], places[1]], args)),
            MatrixOp::AwaitSignal => without_results(b, |b| boxes::await_signal(b, places[0], args[0])),
            MatrixOp::StoreBox(map) => self.once(b, |b| boxes::store_box(b, map, places[0], args)),
            MatrixOp::CommitCopies
            | MatrixOp::AwaitCopies(_)
            | MatrixOp::PublishToTeams
            | MatrixOp::AwaitStoredBoxes => Vec::new(),
            MatrixOp::AwaitTeamProducts(_) => args.clone(),
            MatrixOp::Exchange(bits) => self.showing(b, args, |b| {
                let first = b.constant(0_u32);
                let lane = b.binary_imm(BinaryOp::Xor, self.item, bits);
                vec![self.shown(b, first, lane)]
            }),
            MatrixOp::Broadcast => self.showing(b, args, |b| {
                let first = b.constant(0_u32);
                vec![self.shown(b, first, first)]
            }),
            MatrixOp::Pack(format) => {
                let round = if format == Factors::F16 { UnaryOp::ToF16 } else { UnaryOp::ToBf16 };
                let halves = [args[0], args[1]].map(|float| b.unary(round, float));
                vec![b.formula(halves, |[low, high]| low | (high << 16))]
            }
            MatrixOp::LoadFragments { transposed } => self.load_fragments(b, places[0], transposed),
            MatrixOp::Multiply(format) => self.showing(b, &args[4..], |b| {
                let right = |b: &mut Builder, column, byte| {
                    let fragment = b.formula([byte], |[byte]| (byte >> 4) + 4);
                    self.in_fragment(b, fragment, column, byte)
                };
                self.accumulate(b, format, 1, &args[..4], [&|b, row, byte| self.in_left(b, row, byte), &right])
            }),
            MatrixOp::StartTeamProduct(product) => self.multiply_by_team(b, product, places, args),
        }
    }

    /// Has a subgroup's first lane do an operation that has no results.
    fn once(self, b: &mut Builder, expand: impl FnOnce(&mut Builder)) -> Vec<Value> {
        let is_first = b.formula([self.item], |[item]| (item & 31).eq(0));
        without_results(b, |b| b.when(is_first, expand))
    }

    /// Runs `look` while every item's `words` can be [seen](Self::shown).
    fn showing(self, b: &mut Builder, words: &[Value], look: impl FnOnce(&mut Builder) -> Vec<Value>) -> Vec<Value> {
        let items = b.kernel().group()[0];
        if let Space::Local(bytes) = &mut b.kernel_mut()[self.lanes].space {
            *bytes = (4 * u64::from(items) * words.len() as u64).max(*bytes);
        }
        for (position, &word) in (0_u32..).zip(words) {
            let index = b.formula([self.item], |[item]| (item + position * items).cast(Scalar::U64));
            b.store(Place { root: self.lanes, index }, word);
        }
        b.push(Op::Barrier);
        let results = look(b);
        b.push(Op::Barrier);
        results
    }

    /// The word at a position among those that a lane of this subgroup shows.
    fn shown(self, b: &mut Builder, position: Value, lane: Value) -> Value {
        let items = b.kernel().group()[0];
        let index = b.formula([position, self.item, lane], |[position, item, lane]| {
            (position * items + (item & !31_u32) + (lane & 31)).cast(Scalar::U64)
        });
        b.load(Scalar::U32, Place { root: self.lanes, index })
    }

    fn load_fragments(self, b: &mut Builder, place: Place, transposed: bool) -> Vec<Value> {
        let named = b.cast(Scalar::U32, place.index);
        let half = |b: &mut Builder, fragment: u32, half: u32| {
            let [lane, column] = b.formulas([self.item], |[item]| {
                let [outer, inner] = [(item >> 2) & 7, (item & 3) * 2 + half];
                if transposed { [inner + 8 * fragment, outer] } else { [outer + 8 * fragment, inner] }
            });
            let first = b.constant(0_u32);
            let line = self.shown(b, first, lane);
            let index = b.formula([line, column], |[line, column]| ((line >> 1) + column).cast(Scalar::U64));
            b.load(Scalar::U16, Place { index, ..place })
        };
        let fragment = |b: &mut Builder, fragment| {
            let halves = [0, 1].map(|which| half(b, fragment, which));
            b.formula(halves, |[low, high]| low.cast(Scalar::U32) | (high.cast(Scalar::U32) << 16))
        };
        self.showing(b, &[named], |b| (0..4).map(|n| fragment(b, n)).collect())
    }

    fn in_fragment(self, b: &mut Builder, fragment: Value, line: Value, byte: Value) -> Value {
        let lane = b.formula([line, byte], |[line, byte]| (line & 7) * 4 + ((byte >> 2) & 3));
        let word = self.shown(b, fragment, lane);
        b.formula([word, byte], |[word, byte]| word >> ((byte & 3) * 8))
    }

    /// Reads a left factor that is shown from position 0 on.
    fn in_left(self, b: &mut Builder, row: Value, byte: Value) -> Value {
        let fragment = b.formula([row, byte], |[row, byte]| (byte >> 4) * 2 + ((row >> 3) & 1));
        self.in_fragment(b, fragment, row, byte)
    }

    fn multiply_by_team(self, b: &mut Builder, product: TeamProduct, places: &[Place], args: &[Value]) -> Vec<Value> {
        let TeamProduct { format, columns, steps, left, right } = product;
        let (sums, fragments) = args.split_at(columns as usize / 2);
        let left = |b: &mut Builder, row, byte| match left {
            Some(factor) => in_panels(b, format, factor, places[0], [row, byte]),
            None => self.in_left(b, row, byte),
        };
        let right =
            |b: &mut Builder, column, byte| in_panels(b, format, right, places[places.len() - 1], [column, byte]);
        self.showing(b, fragments, |b| self.accumulate(b, format, steps, sums, [&left, &right]))
    }

    /// Adds so many steps of a product to a lane's sums. Rows count from the first of its team.
    fn accumulate(
        self,
        b: &mut Builder,
        format: Factors,
        steps: u32,
        sums: &[Value],
        [left, right]: [Reader<'_>; 2],
    ) -> Vec<Value> {
        let root = b.private("sums", 4 * sums.len() as u64);
        let places: Vec<_> = (0..sums.len() as u64).map(|slot| Place { root, index: b.constant(slot) }).collect();
        places.iter().zip(sums).for_each(|(&place, &sum)| b.store(place, sum));
        count(b, sums.len() as u32, |b, slot| {
            let [row, column] = b.formulas([self.item, slot], |[item, slot]| {
                let row = ((item >> 5) & 3) * 16 + ((item >> 2) & 7) + (slot & 2) * 4;
                [row, (slot >> 2) * 8 + (item & 3) * 2 + (slot & 1)]
            });
            let place = Place { root, index: b.cast(Scalar::U64, slot) };
            count(b, steps * Factors::STEP_BYTES / format.size(), |b, depth| {
                let byte = b.binary_imm(BinaryOp::Mul, depth, format.size());
                let [x, y] = [left(b, row, byte), right(b, column, byte)].map(|word| format.widen(b, word));
                let sum = b.load(format.sum(), place);
                let sum = b.formula([sum, x, y], |[sum, x, y]| sum + x * y);
                b.store(place, sum);
            });
        });
        places.into_iter().map(|place| b.load(format.sum(), place)).collect()
    }
}

fn without_results(b: &mut Builder, expand: impl FnOnce(&mut Builder)) -> Vec<Value> {
    expand(b);
    Vec::new()
}

/// Reads a factor in local memory, which starts at a place.
fn in_panels(b: &mut Builder, format: Factors, factor: LocalFactor, start: Place, position: [Value; 2]) -> Value {
    let panels = factor.panels;
    let [outer, inner] = position;
    let offset = b.formula([start.index, outer, inner], |[start, outer, inner]| {
        let [line, byte] = if factor.transposed { [inner >> 1, outer * 2] } else { [outer, inner] };
        let offset = start.cast(Scalar::U32) + (byte / panels.width * panels.lines + line) * panels.width;
        let offset = offset + byte % panels.width;
        offset ^ ((offset >> 3) & panels.flipped_bits())
    });
    let index = b.formula([offset], |[offset]| (offset / format.size()).cast(Scalar::U64));
    let ty = [Scalar::U8, Scalar::U16, Scalar::U32][format.size().ilog2() as usize];
    let bits = b.load(ty, Place { index, ..start });
    b.cast(Scalar::U32, bits)
}

fn copy(b: &mut Builder, to: Place, from: Place, bytes: Option<Value>) {
    count(b, 16, |b, byte| {
        let [to, from] = [to, from].map(|Place { root, index }| Place {
            root,
            index: b.formula([index, byte], |[index, byte]| index + byte.cast(Scalar::U64)),
        });
        let zero = b.constant(0_u8);
        b.store(to, zero);
        let is_read = match bytes {
            Some(bytes) => b.lt(byte, bytes),
            None => b.constant(true),
        };
        b.when(is_read, |b| {
            let value = b.load(Scalar::U8, from);
            b.store(to, value);
        });
    });
}

pub(super) fn count(b: &mut Builder, turns: u32, turn: impl FnOnce(&mut Builder, Value)) {
    let zero = b.constant(0_u32);
    let counter = b.var_from("turn", zero);
    b.repeat(|b, label| {
        let current = b.get(counter);
        let done = b.compare_imm(CompareOp::Eq, current, turns);
        b.break_if(done, label);
        turn(b, current);
        let next = b.binary_imm(BinaryOp::Add, current, 1);
        b.set(counter, next);
    });
}
