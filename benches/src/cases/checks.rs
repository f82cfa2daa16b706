//! What the check for races costs: against the same kernels unchecked, and under compute-sanitizer's racecheck.
//!
//! `FALX_CHECK` holds for a whole process, so each side is a child that runs the case `workloads`.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use falx::prelude::*;
use serde_json::Value;

use super::kernels::tiled;
use crate::harness::Goal::AtMost;
use crate::harness::{Bench, Case, Race, Row, Spread, generate, verify};

pub const CASES: &[Case] = &[Case::new("checks", &["cpu", "cuda"], slowdown), Case::new(WORKLOADS, &[], workloads)];

const WORKLOADS: &str = "workloads";
const TILE: usize = 16;
const GROUP: usize = TILE * TILE;

fn slowdown(bench: &Bench) -> Result<Vec<Row>> {
    let this = std::env::current_exe()?;
    let checked = seconds(bench, Command::new(&this).env("FALX_CHECK", "1"))?;
    let unchecked = seconds(bench, Command::new(&this).env("FALX_CHECK", "0"))?;
    let racecheck = sanitizer().filter(|_| bench.device.backend() == "cuda").map(|sanitizer| {
        let mut command = Command::new(sanitizer);
        command.args(["--tool", "racecheck", "--print-level", "fatal"]).arg(&this).env("FALX_CHECK", "0");
        seconds(bench, &mut command)
    });
    let racecheck = racecheck.transpose()?;

    let mut rows = Vec::new();
    for (at, (name, time)) in checked.iter().enumerate() {
        let against = |baseline: Option<(&str, Spread)>| Race {
            falx: *time,
            baseline: baseline.map(|(name, time)| (name.to_owned(), time)),
            runs: 1,
        };
        rows.push(against(Some(("FALX_CHECK=0", unchecked[at].1))).time(&format!("checks/{name}"), 1, AtMost(20.0)));
        if bench.device.backend() == "cuda" {
            let baseline = racecheck.as_ref().map(|times| ("compute-sanitizer's racecheck", times[at].1));
            rows.push(against(baseline).time(&format!("racecheck/{name}"), 1, None));
        }
    }
    Ok(rows)
}

/// The program that `COMPUTE_SANITIZER` names, or else the one on the path, if it runs.
fn sanitizer() -> Option<OsString> {
    let program = std::env::var_os("COMPUTE_SANITIZER").unwrap_or_else(|| "compute-sanitizer".into());
    Command::new(&program).arg("--version").output().is_ok().then_some(program)
}

/// The name and the time of each workload, in a child that `command` starts.
fn seconds(bench: &Bench, command: &mut Command) -> Result<Vec<(String, Spread)>> {
    let report = tempfile::NamedTempFile::new()?;
    command.args([WORKLOADS, "--all", "--device", &bench.device.to_string()]).args(bench.size(None, Some("--quick")));
    let output = command.arg(format!("--json={}", report.path().display())).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && !said.contains("without the check"), "{command:?} failed: {said}");

    let report: Value = serde_json::from_slice(&std::fs::read(report.path())?)?;
    let time = |row: &Value| {
        let name = row["name"].as_str()?.strip_prefix(WORKLOADS)?.trim_start_matches('/');
        let rate = &row["falx"];
        Some((name.to_owned(), Spread { median: 1.0 / rate["median"].as_f64()?, spread: rate["spread"].as_f64()? }))
    };
    report["rows"]
        .as_array()
        .and_then(|rows| rows.iter().map(time).collect())
        .context("the child's report is malformed")
}

/// Each item keeps to its own element, so this needs no shadow memory.
#[kernel]
fn scale(item: Item<1>, from: &[f32], to: &mut [f32]) {
    let [i] = item.id();
    to[i] = 2.0 * from[i];
}

#[kernel]
fn smooth(item: Item<2>, width: usize, from: &[f32], to: &mut [f32]) {
    let [y, x] = item.id();
    let at = y * width + x;
    to[at] = from[at.saturating_sub(width)] + from[at] + from[(at + width).min(from.len() - 1)];
}

#[kernel]
fn transpose(item: NdItem<2>, from: &[f32], to: &mut [f32]) {
    let [y, x] = item.local_id();
    let [top, left] = item.group_id().map(|group| group * TILE);
    let [side, _] = item.range();
    let tile = item.local::<[[f32; TILE + 1]; TILE]>();
    tile[y][x] = from[(top + y) * side + left + x];
    item.barrier();
    to[(left + y) * side + top + x] = tile[x][y];
}

#[kernel]
fn sum_groups(item: NdItem<1>, from: &[f32], to: &mut [f32]) {
    let [lane] = item.local_id();
    let sums = item.local::<[f32; GROUP]>();
    sums[lane] = from[item.id()[0]];
    for step in 1..=GROUP.ilog2() {
        item.barrier();
        if lane < GROUP >> step {
            sums[lane] += sums[lane + (GROUP >> step)];
        }
    }
    if lane == 0 {
        to[item.group_id()[0]] = sums[0];
    }
}

/// Kernels of the kinds that tests launch, each but the last over as many items as a debug build watches.
fn workloads(bench: &Bench) -> Result<Vec<Row>> {
    let side = bench.size(1024, 64);
    let len = side * side;
    // Small integers, whose sums are exact in any order.
    let host = generate(len, |i| (i * i % 7) as f32);
    let from = bench.queue.upload(&host)?;
    let mut to = bench.queue.zeros::<f32>(len)?;
    type Submit<'a> = &'a dyn Fn(&mut Buffer<f32>) -> falx::Result<Event>;
    let mut time = |name: &str, results: usize, submit: Submit<'_>, expected: &(dyn Fn(usize) -> f32 + Sync)| {
        let race = bench.race(bench.batch(1, || submit(&mut to)), None)?;
        verify(name, &to.slice(..results).to_vec()?, |i, value| value == expected(i))?;
        Ok(race.rate(&format!("{WORKLOADS}/{name}"), "runs/s", 1.0, None))
    };
    let tiles = |side| NdRange::new([side; 2], [TILE; 2]);
    let small = side / 4;
    let smoothed = |i: usize| host[i.saturating_sub(side)] + host[i] + host[(i + side).min(len - 1)];
    let summed = |group: usize| host[group * GROUP..][..GROUP].iter().sum();
    let squared = |i: usize| (0..small).map(|k| host[i / small * small + k] * host[k * small + i % small]).sum();
    [
        time("scale", len, &|to| scale(&from, to).range(len).submit(), &|i| 2.0 * host[i]),
        time("stencil", len, &|to| smooth(side, &from, to).range([side; 2]).submit(), &smoothed),
        time("transpose", len, &|to| transpose(&from, to).range(tiles(side)).submit(), &|i| {
            host[i % side * side + i / side]
        }),
        time("sum", len / GROUP, &|to| sum_groups(&from, to).range(NdRange::new([len], [GROUP])).submit(), &summed),
        time("matmul", small * small, &|to| tiled::<TILE>(&from, &from, to).range(tiles(small)).submit(), &squared),
    ]
    .into_iter()
    .collect()
}
