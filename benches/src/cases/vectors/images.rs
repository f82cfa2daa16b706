//! Kernels on bytes: a stencil, and the stages of the `edges` example.

#[allow(dead_code, reason = "the kernel that draws the example's input is no stage")]
#[path = "../../../../examples/edges/kernels.rs"]
mod stages;

use anyhow::Result;
use falx::prelude::*;
use rayon::prelude::*;

use super::{Contest, with_avx2};
use crate::harness::{Bench, Row, bits, generate};

/// The height and the width of a picture.
fn size(bench: &Bench) -> [usize; 2] {
    std::hint::black_box(bench.size([2160, 3840], [40, 72]))
}

#[device]
fn mean(pixels: [u8; 5]) -> u8 {
    let [a, b, c, d, e] = pixels;
    ((4 * a as u32 + b as u32 + c as u32 + d as u32 + e as u32) / 8) as u8
}

#[kernel]
fn smooth(item: Item<2>, image: &[u8], out: &mut [u8]) {
    let [y, x] = item.id();
    let [height, width] = item.range();
    let i = y * width + x;
    if x == 0 || y == 0 || x == width - 1 || y == height - 1 {
        out[i] = image[i];
    } else {
        out[i] = mean([image[i], image[i - 1], image[i + 1], image[i - width], image[i + width]]);
    }
}

/// Fills each row of `out` from the rows above, at and below it. Past an edge, the edge repeats.
fn each_row(image: &[u8], out: &mut [u8], width: usize, fill: impl Fn(usize, [&[u8]; 3], &mut [u8]) + Sync) {
    let last = image.len() / width - 1;
    out.par_chunks_mut(width).enumerate().for_each(|(y, out)| {
        let rows = [y.max(1) - 1, y, (y + 1).min(last)].map(|y| &image[y * width..][..width]);
        with_avx2(
            #[inline(always)]
            || fill(y, rows, out),
        );
    });
}

/// Fills all of a row but its ends, from the 3×3 pixels around each.
#[inline(always)]
fn interior(rows: [&[u8]; 3], out: &mut [u8], pixel: impl Fn([[u8; 3]; 3]) -> u8) {
    let len = out.len() - 2;
    // LLVM must not see that these overlap, or it carries pixels from turn to turn and leaves the loop scalar.
    let taps = std::hint::black_box(rows.map(|row| [row, &row[1..], &row[2..]]));
    let [[a, b, c], [d, e, f], [g, h, i]] = taps;
    let [a, b, c, d, e, f, g, h, i] =
        [&a[..len], &b[..len], &c[..len], &d[..len], &e[..len], &f[..len], &g[..len], &h[..len], &i[..len]];
    for (x, out) in out[1..][..len].iter_mut().enumerate() {
        *out = pixel([[a[x], b[x], c[x]], [d[x], e[x], f[x]], [g[x], h[x], i[x]]]);
    }
}

pub(super) fn five_points(bench: &Bench) -> Result<Vec<Row>> {
    let [height, width] = size(bench);
    let pixels = generate(height * width, |i| bits(1, i) as u8);
    let image = bench.queue.upload(&pixels)?;
    let host = |out: &mut [u8]| {
        each_row(
            &pixels,
            out,
            width,
            #[inline(always)]
            |y, rows, out| {
                if y == 0 || y == height - 1 {
                    return out.copy_from_slice(rows[1]);
                }
                out[0] = rows[1][0];
                out[width - 1] = rows[1][width - 1];
                interior(rows, out, |[[_, up, _], [left, own, right], [_, down, _]]| {
                    mean([own, left, right, up, down])
                });
            },
        );
    };
    let submit = |out: &mut Buffer<u8>| smooth(&image, out).range(Range::new([height, width])).submit();
    Ok(vec![Contest::exact("avx2/bytes", pixels.len()).run(bench, submit, host)?])
}

fn filter(image: &[u8], out: &mut [u8], width: usize, pixel: impl Fn([[u8; 3]; 3]) -> u8 + Copy + Sync) {
    each_row(
        image,
        out,
        width,
        #[inline(always)]
        |_, rows, out| {
            interior(rows, out, pixel);
            out[0] = pixel(rows.map(|row| [row[0], row[0], row[1]]));
            out[width - 1] = pixel(rows.map(|row| [row[width - 2], row[width - 1], row[width - 1]]));
        },
    );
}

#[inline(always)]
fn binomial([a, b, c]: [u8; 3]) -> i16 {
    i16::from(a) + 2 * i16::from(b) + i16::from(c)
}

#[inline(always)]
fn blurred([above, level, below]: [[u8; 3]; 3]) -> u8 {
    ((binomial(above) + 2 * binomial(level) + binomial(below) + 8) >> 4) as u8
}

#[inline(always)]
fn strength([above, level, below]: [[u8; 3]; 3]) -> u8 {
    let across = binomial([above[2], level[2], below[2]]) - binomial([above[0], level[0], below[0]]);
    let down = binomial(below) - binomial(above);
    (across.abs() + down.abs()).min(255) as u8
}

fn brightness(rgb: &[[u8; 3]], out: &mut [u8]) {
    out.par_chunks_mut(1 << 14).zip(rgb.par_chunks(1 << 14)).for_each(|(out, rgb)| {
        with_avx2(
            #[inline(always)]
            || {
                for (out, &[r, g, b]) in out.iter_mut().zip(rgb) {
                    *out = ((77 * u16::from(r) + 150 * u16::from(g) + 29 * u16::from(b) + 128) >> 8) as u8;
                }
            },
        );
    });
}

fn count_levels(pixels: &[u8], totals: &mut [u32]) {
    let count = |tile: &[u8]| {
        let mut counts = [0; 256];
        tile.iter().for_each(|&level| counts[usize::from(level)] += 1);
        counts
    };
    let add = |a: [u32; 256], b: [u32; 256]| std::array::from_fn(|level| a[level] + b[level]);
    totals.copy_from_slice(&pixels.par_chunks(stages::TILE).map(count).reduce(|| [0; 256], add));
}

pub(super) fn edges(bench: &Bench) -> Result<Vec<Row>> {
    let [height, width] = size(bench);
    let len = height * width;
    let colours = generate(len, |i| [1, 2, 3].map(|seed| bits(seed, i) as u8));
    let pixels = generate(len, |i| bits(4, i) as u8);
    let rgb = bench.queue.upload(&colours)?;
    let image = bench.queue.upload(&pixels)?;
    let range = Range::new([height, width]);
    let tiles = NdRange::new([len.div_ceil(stages::TILE) * stages::GROUP], [stages::GROUP]);
    let count = |totals: &mut Buffer<u32>| {
        bench.queue.fill(totals, 0)?;
        stages::histogram(&image, totals).range(tiles).submit()
    };
    Ok(vec![
        Contest::exact("avx2/edges/luma", len).run(
            bench,
            |out| stages::luma(&rgb, out).range(len).submit(),
            |out| brightness(&colours, out),
        )?,
        Contest::exact("avx2/edges/blur", len).run(
            bench,
            |out| stages::blur(&image, out).range(range).submit(),
            |out| filter(&pixels, out, width, blurred),
        )?,
        Contest::exact("avx2/edges/sobel", len).run(
            bench,
            |out| stages::sobel(&image, out).range(range).submit(),
            |out| filter(&pixels, out, width, strength),
        )?,
        Contest::exact("avx2/edges/histogram", 256).run(bench, count, |totals| count_levels(&pixels, totals))?,
    ])
}
