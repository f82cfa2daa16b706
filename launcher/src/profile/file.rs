//! The trace's file. It is written as the program runs, and is whole after each write, so a kill loses only the end.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use falx_scheduler::console;

const HEAD: &str = "{\"traceEvents\":[";
const TAIL: &str = "\n]}\n";

/// Events are written once they take this many bytes, or once one comes this long after the last write.
const BUFFER_BYTES: usize = 64 << 10;
const BUFFER_TIME: Duration = Duration::from_millis(100);

/// About the largest trace that Perfetto opens with ease.
const MOST_BYTES: u64 = 256 << 20;

pub(super) struct TraceFile {
    path: PathBuf,
    /// Absent once it is finished, or has failed.
    file: Option<File>,
    failure: Option<io::Error>,
    buffer: String,
    written: Instant,
    /// The bytes of all its events, and the most that those may take.
    bytes: u64,
    limit: u64,
    left_out: u64,
}

impl TraceFile {
    /// A file that cannot be written is a warning, as the table is of use without it.
    pub fn create(path: &Path) -> Self {
        let mut this = Self {
            path: path.to_owned(),
            file: None,
            failure: None,
            buffer: HEAD.to_owned(),
            written: Instant::now(),
            bytes: 0,
            limit: MOST_BYTES,
            left_out: 0,
        };
        match this.open() {
            Ok(file) => this.file = Some(file),
            Err(error) => this.fail(error),
        }
        this
    }

    /// Children and sibling ranks inherit the variable, so a process that finds the file in use takes another.
    fn open(&mut self) -> io::Result<File> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        if !is_regular(&file) {
            return Ok(file);
        }
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            self.path.set_extension(format!("{}.json", std::process::id()));
            return File::create(&self.path);
        }
        file.set_len(0)?;
        Ok(file)
    }

    /// Has `write` append one event to some text, unless there is no room for more.
    pub fn push(&mut self, write: impl FnOnce(&mut String)) {
        if self.file.is_none() {
            return;
        }
        if self.bytes >= self.limit {
            self.left_out += 1;
        } else {
            let before = self.buffer.len();
            self.buffer.push_str(if self.bytes == 0 { "\n" } else { ",\n" });
            write(&mut self.buffer);
            self.bytes += (self.buffer.len() - before) as u64;
        }
        let is_due = self.buffer.len() >= BUFFER_BYTES || self.written.elapsed() >= BUFFER_TIME;
        if is_due && let Err(error) = self.flush() {
            self.fail(error);
        }
    }

    /// Writes what is buffered and then, where the next write can go over it, the end of the document.
    fn flush(&mut self) -> io::Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let tail = if is_regular(file) { TAIL } else { "" };
        self.buffer.push_str(tail);
        file.write_all(self.buffer.as_bytes())?;
        self.buffer.clear();
        self.written = Instant::now();
        if tail.is_empty() { Ok(()) } else { file.seek_relative(-(tail.len() as i64)) }
    }

    /// Closes it, and says in a sentence what has become of it.
    pub fn finish(&mut self) -> String {
        self.buffer.push_str(TAIL);
        if let Some(Err(error)) = self.file.take().map(|mut file| file.write_all(self.buffer.as_bytes())) {
            self.failure = Some(error);
        }
        let path = self.path.display();
        match (&self.failure, self.left_out) {
            (Some(error), _) => format!("The trace could not be written to {path}: {error}."),
            (None, 0) => format!("The trace is in {path}, for ui.perfetto.dev."),
            (None, left_out) => {
                format!(
                    "The trace is in {path}, for ui.perfetto.dev. It was full, and lacks the last {left_out} events."
                )
            }
        }
    }

    fn fail(&mut self, error: io::Error) {
        let path = self.path.display();
        console::warn(format_args!("FALX_PROFILE: cannot write {path}: {error}; name another file to get a trace"));
        self.file = None;
        self.failure = Some(error);
    }
}

/// Whether it is no pipe or terminal.
fn is_regular(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text between the document's two ends.
    fn events(path: &Path) -> String {
        let document = fs::read_to_string(path).unwrap();
        document.strip_prefix("{\"traceEvents\":[\n").and_then(|rest| rest.strip_suffix("\n]}\n")).unwrap().to_owned()
    }

    #[test]
    fn a_longer_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace.json");
        fs::write(&path, [b'x'; 1000]).unwrap();
        let mut file = TraceFile::create(&path);
        file.push(|text| text.push('1'));
        file.push(|text| text.push('2'));
        file.finish();
        assert_eq!(events(&path), "1,\n2");
    }

    #[test]
    fn a_long_trace_takes_little_memory_and_stops_at_its_limit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace.json");
        let mut file = TraceFile::create(&path);
        file.limit = 1_000_000;
        // With what parts it from the next, it takes 100 bytes.
        let event = "1".repeat(98);
        (0..10_500).for_each(|_| file.push(|text| text.push_str(&event)));
        assert!(file.buffer.capacity() <= 4 * BUFFER_BYTES);
        assert!(file.finish().ends_with("lacks the last 499 events."));
        assert_eq!(events(&path).lines().count(), 10_001);
    }

    #[test]
    fn a_file_that_is_never_finished_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("not yet made/trace.json");
        let mut file = TraceFile::create(&path);
        let event = "1".repeat(BUFFER_BYTES);
        (0..3).for_each(|_| file.push(|text| text.push_str(&event)));
        drop(file);
        assert!(events(&path) == [&*event; 3].join(",\n"));
    }

    #[test]
    fn a_file_that_is_in_use_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace.json");
        let files = [TraceFile::create(&path), TraceFile::create(&path)];
        for (event, mut file) in ['1', '2'].into_iter().zip(files) {
            file.push(|text| text.push(event));
            file.finish();
        }
        assert_eq!(events(&path), "1");
        assert_eq!(events(&folder.path().join(format!("trace.{}.json", std::process::id()))), "2");
    }
}
