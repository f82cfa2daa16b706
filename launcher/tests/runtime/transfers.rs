//! Uploads, downloads, copies, fills and casts, at every size and alignment.

use falx::prelude::*;
use futures::executor::block_on;

use crate::{Gate, device, kind};

/// Over several staging chunks, and no multiple of anything.
const LARGE: usize = (17 << 20) + 12_345;

fn pattern(len: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..251).collect::<Vec<_>>().repeat(len.div_ceil(251));
    bytes.truncate(len);
    bytes
}

#[test]
fn a_large_transfer_arrives_whole_each_way() -> falx::Result<()> {
    let queue = device().queue()?;
    let data = pattern(LARGE);
    let buffer = queue.upload(&data)?;
    assert!(buffer.to_vec()? == data);
    assert!(block_on(buffer.slice(3..).download())? == data[3..]);
    Ok(())
}

#[test]
fn a_large_upload_behind_a_host_task_does_not_wait_for_it() -> falx::Result<()> {
    let queue = device().queue()?;
    let data = pattern(2 * LARGE);
    let gate = Gate::on(&queue);
    let buffer = queue.upload(&data)?;
    drop(gate);
    let mut far = device().queue()?.allocate(data.len())?;
    far.copy_from(&buffer)?;
    assert!(far.to_vec()? == data);
    Ok(())
}

#[test]
fn a_fill_of_any_element_at_any_offset_leaves_its_neighbours() -> falx::Result<()> {
    fn check<const N: usize>(queue: &Queue, value: [u8; N], lens: &[usize]) -> falx::Result<()> {
        for (start, &len) in (0..5).flat_map(|start| lens.iter().map(move |len| (start, len))) {
            let mut expected = pattern(start + len * N + 5);
            let mut buffer = queue.upload(&expected)?;
            buffer.slice_mut(start..start + len * N).cast_mut()?.fill(value)?;
            expected[start..start + len * N].copy_from_slice(&value.repeat(len));
            assert!(buffer.to_vec()? == expected, "{len} of {value:?} at {start}");
        }
        Ok(())
    }
    let queue = device().queue()?;
    check(&queue, [9], &[0, 1, 3, 4, 11])?;
    check(&queue, [1, 2], &[1, 2, 7])?;
    check(&queue, [1, 2, 3, 4], &[1, 5])?;
    check(&queue, [1, 2, 1, 2, 1, 2], &[3])?;
    check(&queue, [1, 2, 3], &[2, 100_000])
}

#[test]
fn parts_are_written_read_and_copied() -> falx::Result<()> {
    let queue = device().queue()?;
    let mut buffer = queue.zeros::<u16>(7)?;
    buffer.slice_mut(1..=3).write(&[1, 2, 3])?;
    let (front, mut back) = buffer.split_at_mut(4);
    back.copy_from(&front.slice(1..))?;
    let mut host = [9; 4];
    buffer.slice(3..).read_into(&mut host)?;
    assert_eq!(host, [3, 1, 2, 3]);
    assert!(queue.upload::<u16>(&[])?.to_vec()?.is_empty());
    Ok(())
}

#[test]
fn wrong_lengths_overlaps_and_casts_are_errors_that_change_nothing() -> falx::Result<()> {
    let queue = device().queue()?;
    let mut buffer = queue.upload(&[1u8, 0, 0, 0, 2, 0, 0, 0])?;
    let alias = Buffer::<u8>::from_meminfo(buffer.meminfo().clone(), &queue)?;
    let kinds = [
        kind(buffer.write(&[1, 2])),
        kind(buffer.read_into(&mut [0; 9])),
        kind(buffer.copy_from(&queue.zeros(3)?)),
        kind(buffer.slice_mut(..4).copy_from(&alias.slice(3..7))),
        kind(buffer.slice(..6).cast::<u32>()),
        kind(buffer.slice(1..5).cast::<u32>()),
        kind(buffer.cast::<()>()),
    ];
    assert_eq!(kinds, [ErrorKind::InvalidArgument; 7]);
    let elsewhere = device().queue()?;
    assert_eq!(kind(Buffer::<u8>::from_meminfo(buffer.meminfo().clone(), &elsewhere)), ErrorKind::DeviceMismatch);
    assert_eq!(kind(elsewhere.fill(&mut buffer, 0)), ErrorKind::DeviceMismatch);
    assert_eq!(buffer.cast::<u32>()?.to_vec()?, [1, 2]);
    Ok(())
}

#[test]
#[should_panic(expected = "range end index 4 out of range for slice of length 3")]
fn a_slice_out_of_bounds_panics_as_rusts_does() {
    device().queue().unwrap().zeros::<u8>(3).unwrap().slice(1..4);
}
