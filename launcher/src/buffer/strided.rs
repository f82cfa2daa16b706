//! Copies and fills of elements with any strides.
//!
//! On one device a kernel moves them, and within pinned memory the host does. To cross from one place to another they
//! are packed, copied as flat memory, and unpacked, so that only the elements themselves travel.

use bytemuck::Pod;
use falx_lang::Storable;
use falx_memory::Request;
use falx_scheduler::HostWork;

use super::host::HostBytes;
use super::layout::{Axis, Layout, MOST_AXES, Walk};
use super::shaped::Window;
use super::{Span, View, check_lengths, copy, download, upload};
use crate::backend::MemoryKind;
use crate::blocking::Blocking;
use crate::queue::Command;
use crate::{Arg, DeviceType, Error, ErrorKind, Event, Item, MemInfo, Packer, Queue, Result, Shaped, kernel};

/// Downloading this many bytes of gaps costs less than a launch that would leave them out.
const CHEAP_GAPS: u64 = 256 << 10;

/// Copies between any two layouts of one element type.
pub(super) fn copy(queue: &Queue, from: Layout<'_>, to: Layout<'_>) -> Result<Event> {
    if !from.is_flat() && !to.is_flat() && from.shape != to.shape {
        let message = format!(
            "cannot copy a shape of {:?} into one of {:?}; slice or transpose one side so that they are equal",
            from.shape, to.shape
        );
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    check_lengths(from.count(), to.count())?;
    if from.is_dense() && to.is_dense() {
        return copy::spans(queue, from.span, to.span);
    }
    check_writable(&to)?;
    if from.span.overlaps(to.span) && from.footprint().meets(&to.footprint()) {
        return Err(copy::overlap());
    }
    if from.span.home.device() != to.span.home.device() {
        return by_packing(copy::sides(queue, from.span, to.span)?, &from, &to);
    }
    to.span.check_on(queue)?;
    if from.span.is_pinned() == to.span.is_pinned() {
        within(queue, &from, &to)
    } else {
        by_packing([queue; 2], &from, &to)
    }
}

/// Sets each element to `value`.
pub(super) fn fill(queue: &Queue, mut to: Layout<'_>, value: &[u8]) -> Result<Event> {
    if to.is_dense() {
        return copy::fill(queue, to.span, value);
    }
    to.span.check_on(queue)?;
    // An axis that stays on one element needs only one step.
    to.shape.iter_mut().zip(&to.strides).filter(|(_, stride)| **stride == 0).for_each(|(len, _)| *len = 1);
    let memory = scratch(queue, &to, 1)?;
    let one = Span::whole(&memory, queue);
    copy::fill(queue, one, value)?;
    within(queue, &Layout::shaped(one, to.element, &to.shape, &[0; 4][..to.shape.len()]), &to)
}

/// Sets the elements to those in `host`.
pub(super) fn write(to: Layout<'_>, host: &[u8]) -> Result<Event> {
    check_lengths(host.len() / to.element, to.count())?;
    let blocking = Blocking::begin("an upload")?;
    if to.is_dense() {
        return upload::write(blocking, to.span, host);
    }
    check_writable(&to)?;
    let queue = to.span.home;
    let memory = scratch(queue, &to, to.count())?;
    let packed = Span::whole(&memory, queue);
    upload::write(blocking, packed, host)?;
    within(queue, &Layout::flat(packed, to.element), &to)
}

/// Copies the elements to `host`, once the work that writes them has ended.
pub(super) fn read<T: Storable>(from: Layout<'_>, host: &mut [T]) -> Result<()> {
    check_lengths(from.count(), host.len())?;
    if from.is_dense() {
        return download::read(from.span, HostBytes::of(host));
    }
    if from.span.len <= 2 * size_of_val(host) as u64 + CHEAP_GAPS {
        let spanned = View::<T>::new(from.span, from.span.len as usize / from.element).to_vec()?;
        // Here it counts in elements, not bytes.
        let walk = Walk::new(1, &from.shape, &from.strides, &[]);
        walk.for_each_run(|from, to| host[to..][..walk.run].copy_from_slice(&spanned[from..][..walk.run]));
        return Ok(());
    }
    let blocking = Blocking::begin("a download")?;
    let queue = blocking.finish(download::choose_queue(blocking, from.span))?;
    let memory = scratch(queue, &from, from.count())?;
    let packed = Span::whole(&memory, queue);
    within(queue, &from, &Layout::flat(packed, from.element))?;
    // The failures that this reports came from the view's own buffer, which must not report them again.
    download::read(packed, HostBytes::of(host)).inspect_err(|_| drop(from.span.report_failures()))
}

fn check_writable(to: &Layout<'_>) -> Result<()> {
    if to.repeats_elements() {
        let message = format!(
            "a shape of {:?} with strides {:?} names some elements twice, so a copy cannot write it; give it strides \
             that keep them apart",
            to.shape, to.strides
        );
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(())
}

/// Room for `count` elements, in the same place as `beside`.
fn scratch(queue: &Queue, beside: &Layout<'_>, count: usize) -> Result<MemInfo> {
    let kind = if beside.span.is_pinned() { MemoryKind::Pinned } else { MemoryKind::Device };
    queue.take_memory(Request::scratch((count as u64).saturating_mul(beside.element as u64), kind))
}

/// Copies from one place to another, given a queue on each side.
fn by_packing([source, target]: [&Queue; 2], from: &Layout<'_>, to: &Layout<'_>) -> Result<Event> {
    let near = (!from.is_dense()).then(|| scratch(source, from, from.count())).transpose()?;
    let far = (!to.is_dense()).then(|| scratch(target, to, to.count())).transpose()?;
    let sent = Span { home: source, ..near.as_ref().map_or(from.span, |near| Span::whole(near, source)) };
    let received = far.as_ref().map_or(to.span, |far| Span::whole(far, target));
    if near.is_some() {
        within(source, from, &Layout::flat(sent, from.element))?;
    }
    let copied = copy::spans(target, sent, received)?;
    if far.is_some() { within(target, &Layout::flat(received, to.element), to) } else { Ok(copied) }
}

/// Copies on the device of `queue`, where both sides are pinned or neither is. One has a shape, and they are apart.
fn within(queue: &Queue, from: &Layout<'_>, to: &Layout<'_>) -> Result<Event> {
    let shape = if to.is_flat() { &from.shape } else { &to.shape };
    let walk = Walk::new(to.element, shape, &from.strides, &to.strides);
    if walk.axes.is_empty() {
        return copy::spans(queue, from.span, to.span);
    }
    if to.span.is_pinned() {
        return queue.submit(on_host(walk, from.span, to.span));
    }
    let offsets = walk.axes.iter().fold(walk.run, |bits, axis| bits | axis.from | axis.to) as u64;
    match (offsets | from.span.address() | to.span.address()).trailing_zeros() {
        0 => launch::<u8>(queue, walk, from.span, to.span),
        1 => launch::<u16>(queue, walk, from.span, to.span),
        2 | 3 => launch::<u32>(queue, walk, from.span, to.span),
        _ => launch::<[u32; 4]>(queue, walk, from.span, to.span),
    }
}

fn on_host(walk: Walk, from: Span<'_>, to: Span<'_>) -> Command<'static> {
    let uses = [from.used(false), to.used(true)];
    let [from, to] = uses.clone();
    let copy = move || {
        let source = from.host_bytes().cast::<u8>();
        let target = to.host_bytes().cast::<u8>();
        // SAFETY: both spans are on the host and hold all their runs, no run that is read meets one that is written,
        // and the command's hazards keep other users out.
        walk.for_each_run(|from, to| unsafe { target.add(to).copy_from_nonoverlapping(source.add(from), walk.run) });
        Ok(())
    };
    Command::on_host(HostWork::internal(copy), uses)
}

/// Copies in words of type `W`, whose size divides every offset.
fn launch<W: Pod + DeviceType>(queue: &Queue, walk: Walk, from: Span<'_>, to: Span<'_>) -> Result<Event> {
    let Walk { mut axes, run } = walk;
    let word = size_of::<W>();
    if run > word {
        axes.push(Axis { len: run / word, from: word, to: word });
    }
    axes.insert_many(0, std::iter::repeat_n(Axis { len: 1, from: 0, to: 0 }, MOST_AXES - axes.len()));
    // A range has three dimensions, so each item loops over two axes: the shortest, but never the innermost.
    for looped in 0..2 {
        let shortest = (looped..MOST_AXES - 1).min_by_key(|&at| axes[at].len).unwrap_or(looped);
        axes[looped..=shortest].rotate_right(1);
    }
    let shape = std::array::from_fn(|at| axes[at].len);
    let from = Window { span: from, shape, strides: std::array::from_fn(|at| axes[at].from / word) };
    let to = Window { span: to, shape, strides: std::array::from_fn(|at| axes[at].to / word) };
    copy_strided::<W>(Words(from), Words(to)).range([shape[2], shape[3], shape[4]]).on(queue).submit()
}

#[kernel]
fn copy_strided<W: Copy + DeviceType>(item: Item<3>, from: &Shaped<W, MOST_AXES>, to: &mut Shaped<W, MOST_AXES>) {
    let [c, d, e] = item.id();
    let shape = to.shape();
    for a in 0..shape[0] {
        for b in 0..shape[1] {
            to[[a, b, c, d, e]] = from[[a, b, c, d, e]];
        }
    }
}

/// One side of a copy, as words of the kernel's type.
struct Words<'a>(Window<'a, MOST_AXES>);

macro_rules! args {
    ($($parameter:ty, $write:literal;)*) => {$(
        // SAFETY: it packs as a shaped view does, and `launch` makes it of aligned words that all lie in its span.
        unsafe impl<'a, W: Pod> Arg<'a, $parameter> for Words<'a> {
            fn pack(self, packer: &mut Packer<'a>) {
                self.0.pack::<W>(packer, $write);
            }

            fn pack_absent(packer: &mut Packer<'a>) {
                Window::<MOST_AXES>::pack_absent(packer);
            }
        }
    )*};
}
args! {
    &Shaped<W, MOST_AXES>, false;
    &mut Shaped<W, MOST_AXES>, true;
}
