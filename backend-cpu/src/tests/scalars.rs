//! Operations at their edge values, against the host.

use falx_ir::{BinaryOp, Builder, CompareOp, Const, MathOp, Place, Scalar, UnaryOp, Value};

use super::{Way, at, kernel, run};

/// One operation, built for the device and computed on the host.
type Case<T> = (String, Box<dyn Fn(&mut Builder, Value, Value) -> Value>, fn(T, T) -> Const);

/// Runs each case on every pair of `edges`, which come from memory so that nothing is folded.
fn check<T: Copy + Into<Const> + std::fmt::Debug>(edges: &[T], cases: &[Case<T>]) {
    let ty = edges[0].into().ty();
    let width = cases.len() + 2;
    let pairs = edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y)));
    let pairs: Vec<_> = pairs.cycle().take(edges.len().pow(2).next_multiple_of(16)).collect();
    let mut data = vec![0; pairs.len() * width];
    for (row, &(x, y)) in data.chunks_mut(width).zip(&pairs) {
        row[0] = x.into().bits();
        row[1] = y.into().bits();
    }

    let (mut b, root) = kernel([16, 1, 1]);
    let row = super::global_id(&mut b);
    let cell = |b: &mut Builder, column: usize, ty: Scalar| {
        let first = b.binary_imm(BinaryOp::Mul, row, width as u64);
        let word = b.binary_imm(BinaryOp::Add, first, column as u64);
        Place { root, index: b.binary_imm(BinaryOp::Mul, word, 8 / ty.size()) }
    };
    let [x, y] = [0, 1].map(|column| {
        let place = cell(&mut b, column, ty);
        b.load(ty, place)
    });
    for (column, (_, build, _)) in (2..).zip(cases) {
        let result = build(&mut b, x, y);
        let result = if b.ty(result) == Scalar::Bool { b.cast(Scalar::U8, result) } else { result };
        let result_ty = b.ty(result);
        let place = cell(&mut b, column, result_ty);
        b.store(place, result);
    }

    let kernel = b.finish();
    let results = Way::all().into_iter().flat_map(|way| way.run(&kernel, [pairs.len() as u32 / 16, 1, 1], &[], &data));
    for (row, &(x, y)) in results.collect::<Vec<_>>().chunks(width).zip(pairs.iter().cycle()) {
        for ((name, _, host), &bits) in cases.iter().zip(&row[2..]) {
            let expected = host(x, y);
            let found = Const::from_bits(host(x, y).ty(), bits);
            let both_nan = expected.ty().is_float() && expected.as_float().is_nan() && found.as_float().is_nan();
            assert!(found == expected || both_nan, "{name} of {x:?} and {y:?} in {ty} is {found}, not {expected}");
        }
    }
}

macro_rules! cases {
    ($($method:ident($op:expr $(, $operand:ident)*) => |$x:pat_param, $y:pat_param| $host:expr,)*) => {[$((
        stringify!($op).to_owned(),
        Box::new(|b: &mut Builder, x, _y| b.$method($op, x $(, cases!(@ $operand _y))*)) as _,
        (|$x: T, $y: T| Const::from($host)) as fn(T, T) -> Const,
    )),*]};
    (@ y $y:ident) => { $y };
}

/// The cases that every type has.
macro_rules! common {
    () => {
        cases![
            compare(CompareOp::Eq, y) => |x, y| x == y,
            compare(CompareOp::Ne, y) => |x, y| x != y,
            compare(CompareOp::Lt, y) => |x, y| x < y,
            compare(CompareOp::Le, y) => |x, y| x <= y,
            cast(Scalar::I8) => |x, _| x as i8,
            cast(Scalar::I16) => |x, _| x as i16,
            cast(Scalar::I32) => |x, _| x as i32,
            cast(Scalar::I64) => |x, _| x as i64,
            cast(Scalar::U8) => |x, _| x as u8,
            cast(Scalar::U16) => |x, _| x as u16,
            cast(Scalar::U32) => |x, _| x as u32,
            cast(Scalar::U64) => |x, _| x as u64,
            cast(Scalar::F32) => |x, _| x as f32,
            cast(Scalar::F64) => |x, _| x as f64,
        ]
    };
}

macro_rules! integers {
    ($($name:ident: $ty:ty,)*) => {$(
        #[test]
        fn $name() {
            type T = $ty;
            let mut all: Vec<Case<T>> = common!().into();
            all.extend(cases![
                binary(BinaryOp::Add, y) => |x, y| x.wrapping_add(y),
                binary(BinaryOp::Sub, y) => |x, y| x.wrapping_sub(y),
                binary(BinaryOp::Mul, y) => |x, y| x.wrapping_mul(y),
                binary(BinaryOp::Xor, y) => |x, y| x ^ y,
                binary(BinaryOp::Shl, y) => |x, y| x.wrapping_shl(y as u32),
                binary(BinaryOp::Shr, y) => |x, y| x.wrapping_shr(y as u32),
                binary(BinaryOp::Min, y) => |x, y| x.min(y),
                binary(BinaryOp::Max, y) => |x, y| x.max(y),
                unary(UnaryOp::Neg) => |x, _| x.wrapping_neg(),
                unary(UnaryOp::Not) => |x, _| !x,
                unary(UnaryOp::CountOnes) => |x, _| x.count_ones() as T,
                unary(UnaryOp::LeadingZeros) => |x, _| x.leading_zeros() as T,
                unary(UnaryOp::TrailingZeros) => |x, _| x.trailing_zeros() as T,
                unary(UnaryOp::ReverseBits) => |x, _| x.reverse_bits(),
            ]);
            if T::MIN == 0 {
                all.extend(cases![binary(BinaryOp::MulHigh, y) => |x, y| ((x as u128 * y as u128) >> T::BITS) as T,]);
            }
            check::<T>(&[0, 1, 7, 33, 100, T::MIN, T::MAX, T::MAX / 2 + 1, !0, !6], &all);
            let division = cases![binary(BinaryOp::Div, y) => |x, y| x / y, binary(BinaryOp::Rem, y) => |x, y| x % y,];
            check::<T>(&[1, 3, 7, T::MIN | 1, T::MAX, !2, !6], &division);
        }
    )*};
}
integers! {
    i8_is_rusts: i8, i16_is_rusts: i16, i32_is_rusts: i32, i64_is_rusts: i64,
    u8_is_rusts: u8, u16_is_rusts: u16, u32_is_rusts: u32, u64_is_rusts: u64,
}

macro_rules! floats {
    ($($name:ident: $ty:ty,)*) => {$(
        #[test]
        fn $name() {
            type T = $ty;
            let mut all: Vec<Case<T>> = common!().into();
            all.extend(cases![
                binary(BinaryOp::Add, y) => |x, y| x + y,
                binary(BinaryOp::Div, y) => |x, y| x / y,
                binary(BinaryOp::Rem, y) => |x, y| x % y,
                binary(BinaryOp::Min, y) => |x, y| x.min(y),
                binary(BinaryOp::Max, y) => |x, y| x.max(y),
                binary(BinaryOp::Pow, y) => |x, y| x.powf(y),
                binary(BinaryOp::Atan2, y) => |x, y| x.atan2(y),
                unary(UnaryOp::Neg) => |x, _| -x,
                unary(UnaryOp::Sqrt) => |x, _| x.sqrt(),
                unary(UnaryOp::Floor) => |x, _| x.floor(),
                unary(UnaryOp::RoundEven) => |x, _| x.round_ties_even(),
                math(MathOp::Sin) => |x, _| x.sin(),
                math(MathOp::Ln) => |x, _| x.ln(),
            ]);
            let edges = [0.0, 0.1, -1.5, 2.5, 300.0, -4e4, 3e9, 1e19, T::MIN_POSITIVE / 2.0, T::MIN, T::INFINITY, T::NAN];
            check::<T>(&edges, &all);
        }
    )*};
}
floats! { f32_is_rusts: f32, f64_is_rusts: f64, }

#[test]
fn halves_round_to_even_and_tables_and_parameters_arrive() {
    let (mut b, data) = kernel([1; 3]);
    let narrow = b.param(Scalar::U32);
    let wide = b.param(Scalar::U64);
    let table = b.table("ties", bytemuck::cast_slice(&[0.0f32, 0.0, 2049.0]));
    let tie = b.load(Scalar::F32, Place { root: table, index: wide });
    let bits = b.unary(UnaryOp::ToF16, tie);
    let one = b.unary(UnaryOp::FromF16, narrow);
    for (index, value) in [(0, bits), (1, one)] {
        let place = at(&mut b, data, index);
        b.store(place, value);
    }
    assert_eq!(run(b, [1; 3], &[0x3c00, 2], &[0u32; 2]), [0x6800, 1f32.to_bits()]);
}
