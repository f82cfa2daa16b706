//! Buffers of `bool` and of enums with no fields.

use bytemuck::{CheckedBitPattern, NoUninit};
use falx::prelude::*;

use crate::compare::same;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(buffers_hold_bools_and_enums),
    case!(any_bits_are_read_as_valid_values),
    case!(enums_live_in_local_memory_and_tables),
];

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
enum Cell {
    Dead,
    Young,
    Old,
}

/// No variant is zero, and bytemuck's own derives are beside falx's.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType, NoUninit, CheckedBitPattern)]
#[repr(i16)]
enum Charge {
    Plus = 300,
    Minus = -2,
    Small = 1,
}

#[kernel]
fn age(item: Item<1>, flags: &mut [bool], cells: &mut [Cell], charges: &mut [Charge]) {
    let [i] = item.id();
    cells[i] = match (cells[i], flags[i]) {
        (Cell::Dead, true) => Cell::Young,
        (Cell::Young | Cell::Old, true) => Cell::Old,
        (_, false) => Cell::Dead,
    };
    flags[i] = charges[i] as i32 > 0;
    if let Charge::Plus = charges[i] {
        charges[i] = Charge::Minus;
    }
}

fn buffers_hold_bools_and_enums(on: &Target) -> Result {
    let mut flags = on.queue.upload(&[true, true, false, true, true])?;
    let mut cells = vec![Cell::Dead, Cell::Young, Cell::Old, Cell::Old, Cell::Dead];
    let mut charges = on.queue.filled(Charge::Plus, 5)?;
    charges.slice_mut(1..3).write(&[Charge::Minus, Charge::Small])?;
    age(&mut flags, &mut cells, &mut charges).range(4).run()?;
    assert_eq!(flags.to_vec()?, [true, false, true, true, true]);
    assert_eq!(cells, [Cell::Young, Cell::Old, Cell::Dead, Cell::Old, Cell::Dead]);
    assert_eq!(charges.to_vec()?, [Charge::Minus, Charge::Minus, Charge::Small, Charge::Minus, Charge::Plus]);
    Ok(())
}

fn any_bits_are_read_as_valid_values(on: &Target) -> Result {
    #[kernel]
    fn read(item: Item<1>, flags: &[bool], cells: &[Cell], charges: &[Charge], out: &mut [[i32; 3]]) {
        let [i] = item.id();
        out[i] = [flags[i] as i32, cells[i] as i32, charges[i] as i32];
    }
    let mut flags = on.queue.zeros::<bool>(3)?;
    let mut cells = on.queue.zeros::<Cell>(3)?;
    let mut charges = on.queue.zeros::<Charge>(3)?;
    flags.cast_mut::<u8>()?.write(&[0, 2, 255])?;
    cells.cast_mut::<u8>()?.write(&[2, 3, 255])?;
    charges.cast_mut::<i16>()?.write(&[0, -2, 254])?;
    let mut out = [[0; 3]; 3];
    read(&flags, &cells, &charges, &mut out).range(3).run()?;
    assert_eq!(out, [[0, 2, 300], [1, 0, -2], [1, 0, 300]]);

    // The bytes are compared, since a comparison of invalid values could say anything.
    assert_eq!(bytemuck::cast_slice::<bool, u8>(&flags.to_vec()?), [0, 1, 1]);
    assert_eq!(bytemuck::cast_slice::<bool, u8>(&futures::executor::block_on(flags.download())?), [0, 1, 1]);
    assert_eq!(bytemuck::cast_slice::<Charge, i16>(&charges.shaped([3])?.to_vec()?), [300, -2, 300]);
    let mut long = on.queue.zeros::<Charge>(5 << 20)?;
    long.slice_mut(3..).cast_mut::<i16>()?.fill(77)?;
    let mut host = vec![Charge::Small; 5 << 20];
    long.read_into(&mut host)?;
    same("charges", bytemuck::cast_slice::<Charge, i16>(&host), &vec![300; 5 << 20]);
    Ok(())
}

fn enums_live_in_local_memory_and_tables(on: &Target) -> Result {
    const TABLE: [(Charge, bool); 20] = {
        let mut table = [(Charge::Minus, true); 20];
        table[1] = (Charge::Plus, false);
        table[2].0 = Charge::Small;
        table
    };

    #[kernel]
    fn mirrored(item: NdItem<1>, out: &mut [Charge]) {
        let [i] = item.id();
        let shared = item.local::<[Charge; 4]>();
        shared[3 - i] = TABLE[i].0;
        item.barrier();
        out[i] = shared[i];
    }
    let mut out = [Charge::Plus; 4];
    mirrored(&mut out).range(NdRange::new([4], [4])).on(&on.queue).run()?;
    assert_eq!(out, [Charge::Minus, Charge::Small, Charge::Plus, Charge::Minus]);
    Ok(())
}
