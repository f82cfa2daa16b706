//! The sums by device and kernel, and the table that shows them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use falx_ir as ir;

use super::{Activity, Launched};

/// Beyond this many rows, all new ones are summed in one.
const MOST_ROWS: usize = 4096;

/// How many lines with checks are named for each kernel.
const MOST_LINES: usize = 6;

const HEADINGS: [&str; 10] =
    ["kernel", "calls", "time", "mean", "share", "arguments", "checks", "registers", "spills", "occupancy"];

#[derive(Default)]
pub(super) struct Table {
    rows: BTreeMap<RowKey, Row>,
    /// Summed over all threads.
    pub compiling: Duration,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowKey {
    device: Arc<str>,
    name: Arc<str>,
    /// The file and line at which a Rust kernel starts, since two may have one name.
    origin: Option<(&'static str, u32)>,
}

#[derive(Default)]
struct Row {
    calls: u64,
    time: Duration,
    bytes: u128,
    /// The calls of a program that had kept checks, and the last such program.
    checked_calls: u64,
    checked: Option<Arc<ir::Prepared>>,
    was_watched: bool,
    /// Each instance of a kernel has its own.
    registers: Spread,
    spilled_bytes: Spread,
    occupancy: Spread,
}

/// The least and the greatest of some numbers.
#[derive(Clone, Copy, Default)]
struct Spread(Option<(u32, u32)>);

impl Table {
    pub fn add(&mut self, device: &Arc<str>, activity: &Activity, time: Duration) {
        let bracketed = || format!("({})", activity.name()).into();
        let (name, origin, bytes) = match activity {
            Activity::Launch(launched) => (launched.name.clone(), origin(launched), launched.bytes),
            Activity::Transfer { bytes, .. } => (bracketed(), None, *bytes),
            Activity::Native => (bracketed(), None, 0),
            Activity::Wait => return,
        };
        let mut key = RowKey { device: device.clone(), name, origin };
        if self.rows.len() >= MOST_ROWS && !self.rows.contains_key(&key) {
            key = RowKey { device: "any device".into(), name: "(all others)".into(), origin: None };
        }
        let row = self.rows.entry(key).or_default();
        row.calls += 1;
        row.time += time;
        row.bytes += u128::from(bytes);
        if let Activity::Launch(launched) = activity {
            row.add_program(launched);
        }
    }
}

fn origin(launched: &Launched) -> Option<(&'static str, u32)> {
    let first = launched.prepared.as_ref()?.kernel.locations.get(1).copied().unwrap_or_default();
    Some((first.file, first.line))
}

impl Row {
    fn add_program(&mut self, Launched { prepared, is_watched, resources, .. }: &Launched) {
        if let Some(prepared) = prepared.as_ref().filter(|prepared| !prepared.checks.is_empty()) {
            self.checked_calls += 1;
            self.checked = Some(prepared.clone());
        }
        self.was_watched |= is_watched;
        self.registers.add(resources.registers);
        self.spilled_bytes.add(resources.spilled_bytes);
        self.occupancy.add(resources.occupancy);
    }

    /// Its cells, of which the empty ones are not known. `total` is the time of all the device's rows.
    fn cells(&self, name: String, is_rust: bool, total: Duration) -> [String; HEADINGS.len()] {
        let seconds = self.time.as_secs_f64();
        let rate = (self.bytes > 0 && seconds > 0.0).then(|| scaled(self.bytes as f64 / seconds, RATES));
        let checks = match self.checked_calls {
            0 if !is_rust => String::new(),
            0 => "no".to_owned(),
            all if all == self.calls => "yes".to_owned(),
            some => format!("in {some}"),
        };
        [
            name,
            self.calls.to_string(),
            duration(seconds),
            duration(seconds / self.calls as f64),
            format!("{:.1}%", 100.0 * seconds / total.as_secs_f64().max(f64::MIN_POSITIVE)),
            rate.unwrap_or_default(),
            checks,
            self.registers.show(""),
            self.spilled_bytes.show(" B"),
            self.occupancy.show("%"),
        ]
    }
}

impl Spread {
    fn add(&mut self, number: Option<u32>) {
        if let Some(number) = number {
            let (least, most) = self.0.unwrap_or((number, number));
            self.0 = Some((least.min(number), most.max(number)));
        }
    }

    fn show(self, unit: &str) -> String {
        match self.0 {
            None => String::new(),
            Some((least, most)) if least == most => format!("{least}{unit}"),
            Some((least, most)) => format!("{least}-{most}{unit}"),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|&(key, row)| (&key.device, Reverse(row.time)));
        for rows in rows.chunk_by(|(a, _), (b, _)| a.device == b.device) {
            writeln!(f, "\n{}", printable(&rows[0].0.device))?;
            write_device(f, rows)?;
        }
        writeln!(f, "\nCompiling took {}.", duration(self.compiling.as_secs_f64()))?;
        if rows.iter().any(|(_, row)| row.was_watched) {
            writeln!(f, "Kernels were watched for races, which is slow. Use a release build, or FALX_CHECK=release.")?;
        }
        if rows.iter().any(|(_, row)| row.checked.is_some()) {
            writeln!(f, "FALX_DUMP=DIR lists each kernel's checks, in a `.checks` file.")?;
        }
        Ok(())
    }
}

fn write_device(f: &mut fmt::Formatter<'_>, rows: &[(&RowKey, &Row)]) -> fmt::Result {
    let name = |key: &RowKey| match key.origin {
        Some((file, line)) if rows.iter().filter(|(other, _)| other.name == key.name).count() > 1 => {
            printable(&format!("{} ({file}:{line})", key.name))
        }
        _ => printable(&key.name),
    };
    let total = rows.iter().map(|(_, row)| row.time).sum();
    let cells: Vec<_> = rows.iter().map(|(key, row)| row.cells(name(key), key.origin.is_some(), total)).collect();
    write_columns(f, &cells)?;
    for (key, row) in rows {
        if let Some(prepared) = &row.checked {
            writeln!(f, "`{}` kept checks at {}", name(key), printable(&lines(&prepared.checks)))?;
        }
    }
    Ok(())
}

/// Writes the columns of which something is known.
fn write_columns(f: &mut fmt::Formatter<'_>, rows: &[[String; HEADINGS.len()]]) -> fmt::Result {
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [_; HEADINGS.len()] = std::array::from_fn(|column| match widest(column) {
        0 => 0,
        widest => widest.max(HEADINGS[column].len()),
    });
    for row in [&HEADINGS.map(str::to_owned)].into_iter().chain(rows) {
        // Not by a format's width, which has a limit that a name does not.
        let padding = |column: usize| " ".repeat(widths[column].saturating_sub(row[column].chars().count()));
        let mut line = row[0].clone() + &padding(0);
        for column in (1..HEADINGS.len()).filter(|&column| widths[column] > 0) {
            write!(line, "  {}{}", padding(column), row[column])?;
        }
        writeln!(f, "{}", line.trim_end())?;
    }
    Ok(())
}

/// The first few lines that have checks, as in `a.rs:3, 7, b.rs:2`.
fn lines(checks: &[ir::KeptCheck]) -> String {
    let mut places: Vec<_> = checks.iter().map(|check| (check.location.file, check.location.line)).collect();
    places.dedup();
    let mut last_file = None;
    let show = |&(file, line): &(&'static str, u32)| match last_file.replace(file) == Some(file) {
        true => line.to_string(),
        false => format!("{file}:{line}"),
    };
    let shown = places.iter().take(MOST_LINES).map(show).collect::<Vec<_>>().join(", ");
    match places.len().saturating_sub(MOST_LINES) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Text that cannot break a line or command a terminal.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

const RATES: &[&str] = &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"];

fn duration(seconds: f64) -> String {
    scaled(seconds * 1e9, &["ns", "µs", "ms", "s"])
}

/// Three digits, in the largest of `units` that fits. Each is a thousand times the last.
fn scaled(mut number: f64, mut units: &[&str]) -> String {
    while number >= 999.5 && units.len() > 1 {
        number /= 1e3;
        units = &units[1..];
    }
    let decimals = [99.95, 9.995].into_iter().filter(|&bound| number < bound).count();
    format!("{number:.decimals$} {}", units[0])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Resources;

    fn native(name: &str, registers: u32) -> Activity {
        let mut resources = Resources::default();
        resources.registers = Some(registers);
        let name = name.into();
        Activity::Launch(Launched {
            name,
            prepared: None,
            is_watched: false,
            range: [1; 3],
            group: [1; 3],
            bytes: 4000,
            resources,
        })
    }

    #[test]
    fn rows_are_summed_and_sorted_with_only_the_columns_that_are_known() {
        let mut table = Table::default();
        let device = "gpu:0".into();
        table.add(&device, &native("größe\n\u{1b}", 40), Duration::from_micros(1));
        table.add(&device, &native("größe\n\u{1b}", 32), Duration::from_micros(1));
        table.add(&device, &Activity::Transfer { name: "upload", bytes: 3 }, Duration::from_micros(6));
        table.add(&device, &Activity::Wait, Duration::from_secs(1));
        let expected = [
            "",
            "gpu:0",
            "kernel         calls     time     mean  share  arguments  registers",
            "(upload)           1  6.00 µs  6.00 µs  75.0%   500 kB/s",
            "größe\\n\\u{1b}      2  2.00 µs  1.00 µs  25.0%  4.00 GB/s      32-40",
        ];
        assert_eq!(table.to_string().lines().take(5).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn endless_names_make_no_endless_table() {
        let mut table = Table::default();
        (0..2 * MOST_ROWS).for_each(|n| table.add(&"gpu:0".into(), &native(&n.to_string(), 1), Duration::ZERO));
        assert_eq!(table.rows.len(), MOST_ROWS + 1);
        assert_eq!(table.rows.values().map(|row| row.calls).sum::<u64>(), 2 * MOST_ROWS as u64);
    }

    #[test]
    fn a_time_has_three_digits() {
        let shown = [0.0, 9.996e-6, 0.099_96, 0.999_6, 4321.0].map(duration);
        assert_eq!(shown, ["0.00 ns", "10.0 µs", "100 ms", "1.00 s", "4321 s"]);
    }
}
