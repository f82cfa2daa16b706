//! What a launch accepts, and what it refuses.

use std::sync::atomic::Ordering::SeqCst;

use falx::prelude::*;

use crate::kernels::mix;
use crate::rigged::Rig;
use crate::{device, kind};

#[test]
fn a_bad_launch_names_its_cause_and_touches_nothing() -> falx::Result<()> {
    let queue = device().queue()?;
    let elsewhere = device().queue()?;
    let x = queue.upload(&[1, 2])?;
    let mut y = queue.upload(&[3, 4])?;
    let alias = Buffer::from_meminfo(y.meminfo().clone(), &queue)?;
    let errors = [
        (mix(0, &x, &mut y).submit(), "has no range"),
        (mix(0, &x, &mut y).range(usize::MAX).submit(), "more items than can be counted"),
        (mix(0, &x, &mut y).range(NdRange::new([2], [0])).submit(), "groups of [0], which are empty"),
        (mix(0, &x, &mut y).range(NdRange::new([1 << 20], [1 << 20])).submit(), "items in a group"),
        (mix(0, &alias.slice(1..), &mut y).range(1).submit(), "overlaps another"),
        (mix(0, &x, &mut [0, 0]).range(2).submit(), "end its launch with `.run()`"),
    ];
    for (result, cause) in errors {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidLaunch && error.message().contains(cause), "{error}");
    }
    let error = mix(0, &elsewhere.zeros(2)?, &mut y).range(2).run().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeviceMismatch);
    assert!([&queue, &elsewhere].iter().all(|queue| error.message().contains(&queue.device().to_string())), "{error}");
    assert_eq!(y.to_vec()?, [3, 4]);
    Ok(())
}

#[test]
fn host_data_is_left_alone_by_a_fault() {
    let mut y = vec![1, 2];
    assert_eq!(kind(mix(0, &[5], &mut y).range(2).run()), ErrorKind::Fault);
    assert_eq!(y, [1, 2]);
}

#[test]
fn a_grid_over_the_limit_is_split() -> falx::Result<()> {
    let (rig, device) = Rig::with(|info| info.limits.group_count = [2; 3]);
    let queue = device.queue()?;
    let x = queue.upload(&Vec::from_iter(0..40))?;
    let mut y = queue.zeros(40)?;
    mix(1, &x, &mut y).range(NdRange::new([40], [4])).run()?;
    assert_eq!(y.to_vec()?, Vec::from_iter(1..41));
    assert!(rig.dispatches.load(SeqCst) > 1);
    Ok(())
}

#[test]
fn a_launch_with_host_data_gives_its_ir() -> falx::Result<()> {
    let kernel = mix(0, &[0], &mut [0]).range(1).ir()?;
    assert_eq!((&*kernel.name, kernel.group()), ("mix", [256, 1, 1]));
    Ok(())
}

#[kernel]
fn copy_2d(item: Item<2>, from: &Shaped<u32, 2>, to: &mut Shaped<u32, 2>) {
    let [i, j] = item.id();
    to[[i, j]] = from[[i, j]];
}

#[test]
fn shaped_views_are_sliced_and_transposed_in_place() -> falx::Result<()> {
    let queue = device().queue()?;
    let source = queue.upload(&Vec::from_iter(0..12))?;
    let mut target = queue.zeros(12)?;
    let from = source.shaped([3, 4])?.slice(0, 1..).step_by(1, 3).transpose();
    let mut to = target.shaped_mut([3, 4])?.slice(0, 1..).slice(1, 1..3);
    assert_eq!((from.shape(), from.strides(), from.to_vec()?), ([2, 2], [3, 4], vec![4, 8, 7, 11]));
    copy_2d(from, &mut to).range(from.shape()).run()?;
    // Within the buffer, but not within the axis.
    assert_eq!(
        kind(copy_2d(source.shaped([4, 3])?, to.reborrow().slice(1, ..0)).range([1, 1]).run()),
        ErrorKind::Fault
    );
    assert_eq!(target.to_vec()?, [0, 0, 0, 0, 0, 4, 8, 0, 0, 7, 11, 0]);

    assert_eq!(source.shaped([2, 1, 3, 2])?.permute([3, 1, 0, 2]).slice(3, 2..).to_vec()?, [4, 10, 5, 11]);
    assert_eq!(kind(source.shaped([5, 2])), ErrorKind::InvalidArgument);
    for strides in [[10, 2], [usize::MAX, 1]] {
        assert_eq!(kind(falx::ShapedView::strided(source.view(), [2, 2], strides)), ErrorKind::InvalidArgument);
    }
    Ok(())
}

#[test]
fn a_grid_is_split_along_every_axis() -> falx::Result<()> {
    #[kernel]
    fn number(item: Item<3>, out: &mut Shaped<u32, 3>) {
        let [i, j, k] = item.id();
        out[[i, j, k]] += (i * 25 + j * 5 + k) as u32;
    }
    let (rig, device) = Rig::with(|info| info.limits.group_count = [2; 3]);
    let mut out = device.queue()?.zeros(125)?;
    number(out.shaped_mut([5; 3])?).range(NdRange::new([5; 3], [1; 3])).run()?;
    assert_eq!((out.to_vec()?, rig.dispatches.load(SeqCst)), (Vec::from_iter(0..125), 27));
    Ok(())
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarrays_go_up_and_come_down() -> falx::Result<()> {
    let array = ndarray::array![[1, 2, 3], [4, 5, 6]];
    let buffer = device().queue()?.upload_ndarray(&array.t())?;
    assert_eq!(buffer.to_vec()?, [1, 4, 2, 5, 3, 6]);
    assert_eq!(buffer.shaped([3, 2])?.transpose().to_ndarray()?, array);
    Ok(())
}

#[test]
fn each_launch_has_a_heap_of_the_size_that_it_asks_for() -> falx::Result<()> {
    #[kernel]
    fn via_heap(item: Item<1>, out: &mut [u32]) {
        let [i] = item.id();
        let mine = item.alloc::<u32>(4);
        mine[3] = i as u32;
        out[i] += mine[3];
    }
    let queue = device().queue()?;
    let mut out = queue.zeros(8)?;
    let graph = queue.record(|| via_heap(&mut out).range(8).heap(8 * 16).submit())?;
    graph.submit()?;
    graph.submit()?;
    futures::executor::block_on(via_heap(&mut out).range(8).heap(8 * 16).into_future())?;
    assert_eq!(out.to_vec()?, [0, 3, 6, 9, 12, 15, 18, 21]);
    assert_eq!(kind(via_heap(&mut out).range(8).heap(7 * 16).run()), ErrorKind::Fault);
    assert_eq!(kind(via_heap(&mut out).range(1).run()), ErrorKind::Fault);
    assert_eq!(kind(via_heap(&mut out).range(1).heap(usize::MAX).run()), ErrorKind::OutOfMemory);
    Ok(())
}

#[test]
fn the_builder_takes_a_kernel_value_and_a_programs_own_arguments_and_index_space() -> falx::Result<()> {
    #[kernel(type = Offset)]
    fn offset(item: Item<1>, by: Option<&[u32]>, out: &mut [u32]) {
        let [i] = item.id();
        out[i] += if let Some(by) = by { by[i] } else { 100 };
    }

    struct Table(Buffer<u32>);
    // SAFETY: it packs as a buffer does.
    unsafe impl<'a> Arg<'a, &'static [u32]> for &'a Table {
        fn pack(self, packer: &mut falx::Packer<'a>) {
            packer.slice(&self.0);
        }

        fn pack_absent(packer: &mut falx::Packer<'a>) {
            packer.absent_slice();
        }
    }

    impl falx::IndexSpace<Item<1>> for &Table {
        fn extent(self) -> falx::Extent<Item<1>> {
            self.0.len().extent()
        }
    }

    let queue = device().queue()?;
    let table = Table(queue.upload(&[1, 2])?);
    let mut out = queue.zeros(3)?;
    Launch::new(Offset, (Some(&table), &mut out)).range(&table).submit()?;
    offset(None::<&Table>, &mut out).range(3).submit()?;
    assert_eq!(out.to_vec()?, [101, 102, 100]);
    Ok(())
}

#[test]
fn a_launch_over_the_interior_is_proven_and_one_past_it_is_not() -> falx::Result<()> {
    #[kernel]
    fn differences(item: Item<1>, from: &[f32], to: &mut [f32]) {
        let [i] = item.id();
        to[i] = from[i + 1] - from[i - 1];
    }
    // A program with checks also binds the two parts of the fault table.
    let bindings = |ids: std::ops::Range<usize>| {
        differences(&[0.0; 5], &mut [0.0; 5]).range(ids).ir().map(|kernel| kernel.bindings().count())
    };
    assert_eq!([bindings(1..4)?, bindings(2..5)?, bindings(0..3)?], [2, 4, 4]);
    Ok(())
}
