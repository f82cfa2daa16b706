//! Integers of 128 bits, at the values where a carry, a sign or a rounding changes.

use falx::prelude::*;

fn edges() -> Vec<u128> {
    let powers = [0, 1, 7, 24, 31, 53, 63, 64, 65, 100, 126, 127].map(|bit| 1u128 << bit);
    let ties = [(1 << 100) + (1 << 76), (1 << 100) + (1 << 47), 0x0123_4567_89ab_cdef_fedc_ba98_7654_3211];
    let around = |edge: u128| [edge - 1, edge, edge + 1, edge.wrapping_neg()];
    powers.into_iter().chain(ties).flat_map(around).collect()
}

macro_rules! agree_at_edges {
    ($($name:ident: $ty:ty),*) => {$(
        mod $name {
            use falx::prelude::*;

            type Wide = $ty;

            #[device]
            fn results(a: Wide, b: Wide) -> [Wide; 32] {
                let divides = b != 0 && !(a == Wide::MIN && b == !0);
                let (quotient, remainder) = if divides { (a / b, a % b) } else { (0, 0) };
                let order = [a == b, a != b, a < b, a <= b, a > b, a >= b, a.cmp(&b).is_lt(), [a] == [b]];
                let (count, mut changed) = (b as u32 & 127, a);
                changed ^= b;
                changed >>= 3;
                let class = match a {
                    0 => 1,
                    1..=0x1_0000_0000_0000_0000 => 2,
                    Wide::MAX => 3,
                    _ => 4,
                };
                [
                    a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(), quotient, remainder,
                    a & b, a | b, !a, a << count, a >> count, (1u64 << (b & 63)) as Wide, changed, class, a.max(b),
                    order.iter().fold(0, |bits, &holds| bits << 1 | Wide::from(holds)),
                    a as u8 as Wide, a as i8 as Wide, a as u16 as Wide, a as i16 as Wide, a as u32 as Wide,
                    a as i32 as Wide, a as usize as Wide, a as i64 as Wide,
                    (a as f32).to_bits() as Wide, (a as f64).to_bits() as Wide,
                    (a as f32 * (b as i8 as f32 * 0.75)) as Wide, (a as f64 * (b as i8 as f64 * 0.75)) as Wide,
                    f32::from_bits(a as u32) as Wide, f64::from_bits(a as u64) as Wide,
                    (a.count_ones() << 16 | a.leading_zeros() << 8 | a.trailing_zeros()) as Wide,
                    a ^ 0xffff_ffff_ffff_ffff_0000_0000_0000_0001_u128 as Wide ^ -5i128 as Wide,
                ]
            }

            #[test]
            fn agrees_with_the_host() -> falx::Result<()> {
                #[kernel]
                fn run(item: Item<1>, edges: &[Wide], mask: Wide, out: &mut [[Wide; 32]]) {
                    let [i] = item.id();
                    out[i] = results(edges[i / edges.len()] ^ mask, edges[i % edges.len()]);
                }
                let (edges, mask) = (Vec::from_iter(super::edges().into_iter().map(|edge| edge as Wide)), 5 << 63);
                let masked = Vec::from_iter(edges.iter().flat_map(|edge| [*edge, edge ^ mask]));
                let (count, mut out) = (masked.len(), vec![[0; 32]; masked.len().pow(2)]);
                run(&masked, mask, &mut out).range(count * count).run()?;
                for (i, got) in out.iter().enumerate() {
                    let (a, b) = (masked[i / count] ^ mask, masked[i % count]);
                    assert_eq!(*got, results(a, b), "for {a} and {b}");
                }
                Ok(())
            }
        }
    )*};
}
agree_at_edges!(signed: i128, unsigned: u128);

#[test]
fn a_division_faults_as_on_the_host() {
    #[kernel]
    fn run(_: Item<1>, (a, b): (i128, i128), out: &mut [i128]) {
        out[0] = -(a / b) + 1;
    }
    for (divisor, message) in [(0, "attempt to divide by zero"), (-1, "attempt to divide with overflow")] {
        let error = run((i128::MIN, divisor), &mut [0]).range(1).run().unwrap_err();
        assert_eq!(error.fault().map(|fault| (fault.message(), fault.file())), Some((message, file!())));
    }
    let mut out = [0];
    run((i128::MIN, 2), &mut out).range(1).run().unwrap();
    assert_eq!(out, [(1 << 126) + 1]);
}
