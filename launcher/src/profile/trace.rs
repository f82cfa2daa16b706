//! The trace's events, in the JSON format of Chrome's tracer, which Perfetto reads.
//!
//! A device is what the format calls a process, and a queue is one of its threads.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use write_json::Object;

use super::file::TraceFile;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ProcessId(u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TrackId {
    process: ProcessId,
    thread: u64,
}

/// Something that took a while.
pub(super) struct Slice<'a> {
    pub category: &'static str,
    pub name: &'a str,
    pub times: Range<Instant>,
}

pub(super) struct Trace {
    file: TraceFile,
    zero: Instant,
    /// The last number given to a process, a thread or an overlapping slice.
    last_id: u64,
}

impl Trace {
    pub const HOST: ProcessId = ProcessId(1);

    pub fn create(path: &Path) -> Self {
        let mut trace = Self { file: TraceFile::create(path), zero: Instant::now(), last_id: 0 };
        trace.add_process("host");
        trace
    }

    pub fn add_process(&mut self, name: &str) -> ProcessId {
        let process = ProcessId(self.next_id());
        self.add_name("process_name", TrackId { process, thread: process.0 }, name);
        process
    }

    pub fn add_track(&mut self, process: ProcessId, name: &str) -> TrackId {
        let track = TrackId { process, thread: self.next_id() };
        self.add_name("thread_name", track, name);
        track
    }

    /// Adds a slice that lies inside or apart from each other one on its track.
    pub fn add_slice(&mut self, track: TrackId, slice: Slice<'_>, describe: impl FnOnce(&mut Object<'_>)) {
        let Slice { category, name, times } = slice;
        self.add_event("X", track, category, name, times.start, |event| {
            describe(&mut event.number("dur", microseconds(times.end - times.start)).object("args"));
        });
    }

    /// Adds a slice of the host's that may overlap others in any way.
    pub fn add_overlapping(&mut self, Slice { category, name, times }: Slice<'_>) {
        let id = self.next_id();
        let track = TrackId { process: Self::HOST, thread: Self::HOST.0 };
        for (phase, time) in [("b", times.start), ("e", times.end)] {
            self.add_event(phase, track, category, name, time, |event| _ = event.number("id", id as f64));
        }
    }

    /// Ends the file, and says in a sentence what has become of it.
    pub fn finish(&mut self) -> String {
        self.file.finish()
    }

    fn add_name(&mut self, what: &str, track: TrackId, name: &str) {
        self.add_event("M", track, "__metadata", what, self.zero, |event| {
            _ = event.object("args").string("name", name)
        });
    }

    fn add_event(
        &mut self,
        phase: &str,
        track: TrackId,
        category: &str,
        name: &str,
        time: Instant,
        more: impl FnOnce(&mut Object<'_>),
    ) {
        self.file.push(|text| {
            let event = &mut write_json::object(text);
            event.string("ph", phase).string("cat", category).string("name", name);
            event.number("pid", track.process.0 as f64).number("tid", track.thread as f64);
            more(event.number("ts", microseconds(time - self.zero)));
        });
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_stays_text() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace.json");
        let mut trace = Trace::create(&path);
        let track = trace.add_track(Trace::HOST, "main");
        let times = trace.zero + Duration::from_nanos(1500)..trace.zero + Duration::from_secs(1);
        trace.add_slice(track, Slice { category: "kernel", name: "\"]}\\\n\0größe", times }, |_| {});
        trace.finish();
        let slice = r#"{"ph":"X","cat":"kernel","name":"\"]}\\\n\u0000größe","pid":1,"tid":2,"ts":1.5,"dur":999998.5,"#;
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.ends_with(&format!(",\n{slice}\"args\":{{}}}}\n]}}\n")), "{text}");
    }
}
