//! `FALX_PROFILE`: the trace, the table, and the list of a kernel's checks.

use std::path::Path;

use falx::prelude::*;
use futures::executor::block_on;
use serde::Deserialize;

use super::lifetimes::{add, gate};
use crate::compare::{refused, same};
use crate::relay::relay;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(all_work_is_traced_and_summed).alone(),
    case!(a_device_with_no_clock_is_profiled_by_the_host).alone(),
    case!(every_kernel_of_a_long_graph_counts_though_no_trace_can_be_written).alone(),
];

const LEN: usize = 1000;

const LOOK_UP_LINE: u32 = line!() + 4;
#[kernel]
fn größe(item: Item<1>, at: &[u32], table: &[u32], out: &mut [u32]) {
    let [i] = item.id();
    out[i] = table[at[i] as usize];
}

#[derive(Debug, Deserialize)]
struct TraceEvent {
    ph: String,
    cat: String,
    name: String,
    pid: u64,
    tid: u64,
    ts: f64,
    #[serde(default)]
    dur: f64,
    #[serde(default)]
    args: serde_json::Value,
}

#[derive(Deserialize)]
struct Trace {
    #[serde(rename = "traceEvents")]
    events: Vec<TraceEvent>,
}

impl Trace {
    fn read(path: &Path) -> Self {
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
    }

    /// The slices called `name`, in order.
    fn slices(&self, name: &str) -> Vec<&TraceEvent> {
        self.events.iter().filter(|event| event.ph == "X" && event.name == name).collect()
    }

    /// The names of a slice's process and thread.
    fn track_of(&self, slice: &TraceEvent) -> [&str; 2] {
        let name = |what: &str, tid| {
            let named = self.events.iter().find(|event| event.name == what && event.tid == tid);
            named.and_then(|event| event.args["name"].as_str()).unwrap()
        };
        [name("process_name", slice.pid), name("thread_name", slice.tid)]
    }
}

impl TraceEvent {
    fn end(&self) -> f64 {
        self.ts + self.dur
    }
}

/// The words of the table's row for `name`.
#[track_caller]
fn row<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|words| words.first() == Some(&name)).unwrap_or_else(|| panic!("`{name}` has no row in:\n{table}"))
}

/// Work of each kind on two queues of `device`. It runs `add` 7 times, of which 6 are in a graph.
fn workload(device: &Device) -> Result {
    let first = device.queue()?;
    let second = device.queue()?;
    let ones = first.upload(&[1; LEN])?;
    let mut sums = first.zeros::<u32>(LEN)?;
    let mut out = second.allocate::<u32>(LEN)?;
    let graph = first.record(|| (0..2).try_for_each(|_| add(&ones, &mut sums).range(LEN).submit().map(drop)))?;
    größe(&ones, &sums, &mut out).range(LEN).compile()?;

    let (open, _held) = gate(&first)?;
    add(&ones, &mut sums).range(LEN).submit()?;
    (0..3).try_for_each(|_| graph.submit().map(drop))?;
    let looked_up = größe(&ones, &sums, &mut out).range(LEN).submit()?;
    let open = async { drop(open) };
    block_on(futures::future::join(looked_up.into_future(), open)).0?;
    same("the results", &out.to_vec()?, &[7; LEN]);

    refused(größe(&sums, &ones.slice(..1), &mut out).range(LEN).run(), ErrorKind::Fault, &[]);
    // Nothing waits for this.
    out.copy_from(&ones)?;
    Ok(())
}

/// Checks the profile of [`workload`] on the device whose label starts with `device`.
fn check_workload(trace: &Trace, table: &str, device: &str) {
    let adds = trace.slices("add");
    let look_ups = trace.slices("größe");
    assert_eq!([adds.len(), look_ups.len()], [7, 2]);
    for name in ["upload", "download", "copy", "fill"] {
        let transfers = trace.slices(name);
        assert!(transfers.len() == 1 && transfers[0].args["bytes"] == 4 * LEN, "{name}: {transfers:?}");
    }
    assert_eq!(adds[6].args["bytes"], 8 * LEN);
    assert!(adds.iter().all(|add| add.cat == "kernel" && add.tid == adds[0].tid));
    assert_ne!(adds[0].tid, look_ups[0].tid);
    let [process, thread] = trace.track_of(look_ups[0]);
    assert!(process.starts_with(device) && thread.starts_with("queue "), "{process}, {thread}");

    let compiled = trace.slices("compile größe")[0];
    assert_eq!(trace.track_of(compiled)[0], "host");
    let task = trace.slices("host task")[0];
    let mut in_order = vec![compiled, task];
    in_order.extend(&adds);
    assert!(in_order.is_sorted_by(|a, b| a.end() <= b.ts), "{in_order:#?}");
    assert!(adds[6].ts <= look_ups[0].ts && look_ups[0].dur + look_ups[1].dur > 0.0, "{look_ups:#?}");
    assert!(trace.events.iter().any(|event| event.ph == "e" && event.name == "await"));
    assert!(!trace.slices("wait").is_empty());

    assert_eq!([row(table, "add")[1], row(table, "größe")[1], row(table, "(upload)")[1]], ["7", "2", "1"]);
    assert!(row(table, "größe").contains(&"yes"), "{table}");
    assert!(table.contains("`größe` kept checks at") && table.contains("The trace is in"), "{table}");
}

fn all_work_is_traced_and_summed(on: &Target) -> Result {
    let mut child = on.child(|| workload(&on.device))?;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("größe & 100%/a trace.json");
    child.env("FALX_CHECK", "release").env("FALX_DUMP", folder.path());
    let table = child.env("FALX_PROFILE", &path).run().err;
    check_workload(&Trace::read(&path), &table, &on.device.to_string());
    assert!(row(&table, "add").contains(&"no") && !table.contains("races"), "{table}");

    let is_list = |path: &std::path::PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("größe") && name.ends_with(".checks")
    };
    let list = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).find(is_list).unwrap();
    let list = std::fs::read_to_string(list).unwrap();
    assert!(list.contains(&format!("profiles.rs:{LOOK_UP_LINE}:14: once: \"index out of bounds")), "{list}");
    Ok(())
}

fn a_device_with_no_clock_is_profiled_by_the_host(on: &Target) -> Result {
    let mut child = on.child(|| workload(&relay(&on.device, |_| {}).0))?;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let table = child.env("FALX_CHECK", "release").env("FALX_PROFILE", &path).run().err;
    check_workload(&Trace::read(&path), &table, "relay#");
    Ok(())
}

fn every_kernel_of_a_long_graph_counts_though_no_trace_can_be_written(on: &Target) -> Result {
    let mut child = on.child(|| {
        let one = on.queue.upload(&[1])?;
        let mut sum = on.queue.zeros::<u32>(1)?;
        // More steps than a queue keeps marks for.
        on.queue.record(|| (0..2100).try_for_each(|_| add(&one, &mut sum).range(1).submit().map(drop)))?.run()?;
        assert_eq!(sum.to_vec()?, [2100]);
        Ok(())
    })?;
    let folder = tempfile::tempdir().unwrap();
    let table = child.env("FALX_PROFILE", folder.path()).run().err;
    assert!(table.contains("FALX_PROFILE: cannot write") && !table.contains("The trace is in"), "{table}");
    assert_eq!(row(&table, "add")[1], "2100");
    Ok(())
}
