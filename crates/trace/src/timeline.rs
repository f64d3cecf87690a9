//! The trace file: a JSON array in Chrome's Trace Event Format, which Perfetto opens.
//!
//! Any number of processes append to it under a lock, and it is a whole JSON document after each append.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::recorder::{Event, program_name};

const EMPTY: &[u8] = b"[\n]\n";
const END: &[u8] = b"\n]\n";
/// Events are written once there are this many bytes of them, or when one comes this long after the last write.
const BATCH: usize = 1 << 18;
const INTERVAL: Duration = Duration::from_secs(1);

/// Makes `path` an empty trace, replacing what it held.
pub fn start_file(path: &Path) -> io::Result<()> {
    refuse_special(path)?;
    // `--trace ./app input` has left out the file's name, and must not cost the user the program.
    if path.metadata().is_ok_and(|metadata| metadata.mode() & 0o111 != 0) && !starts_like_a_trace(path)? {
        return Err(io::Error::other("it is a program, not a trace"));
    }
    std::fs::write(path, EMPTY)
}

/// Some file systems mark every file executable.
fn starts_like_a_trace(path: &Path) -> io::Result<bool> {
    let mut first = [b'['];
    File::open(path)?.read_at(&mut first, 0).map(|_| first == *b"[")
}

/// Appending means going back over the closing bracket, which a pipe or a terminal cannot do.
fn refuse_special(path: &Path) -> io::Result<()> {
    let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file());
    if is_special { Err(io::Error::other("it is not a regular file")) } else { Ok(()) }
}

pub(crate) struct Timeline {
    path: PathBuf,
    /// Each event with the comma before it.
    pending: Vec<u8>,
    written: Instant,
    /// One moment, and the same on the clock that all processes share.
    origin: (Instant, Duration),
    named_threads: HashSet<i32>,
    /// Each kernel's demangled name as JSON.
    names: HashMap<String, String>,
}

impl Timeline {
    pub fn new(path: PathBuf) -> Self {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is a valid place for the result.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        let origin = (Instant::now(), Duration::new(now.tv_sec as u64, now.tv_nsec as u32));
        let path = std::path::absolute(&path).unwrap_or(path);
        let (pending, named_threads, names) = Default::default();
        Self { path, pending, written: origin.0, origin, named_threads, names }
    }

    /// Adds an event of this thread, and says whether it is time to [`flush`](Self::flush).
    pub fn add(&mut self, event: Event, start: Instant, duration: Duration) -> bool {
        // SAFETY: it takes no arguments and cannot fail.
        let (pid, tid) = (std::process::id(), unsafe { libc::gettid() });
        if self.named_threads.insert(tid) {
            let thread = std::fs::read_to_string("/proc/thread-self/comm").unwrap_or_default();
            for (kind, name) in [("process_name", &*program_name()), ("thread_name", thread.trim_end())] {
                let label = json!({ "ph": "M", "name": kind, "pid": pid, "tid": tid, "args": { "name": name } });
                _ = write!(self.pending, ",\n{label}");
            }
        }
        let (category, name, arguments) = describe(event);
        if !self.names.contains_key(name) {
            self.names.insert(name.to_owned(), json!(wavelift_codeobject::demangle(name)).to_string());
        }
        let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
        let (time, length) = (micros(self.origin.1 + start.duration_since(self.origin.0)), micros(duration));
        _ = write!(
            self.pending,
            ",\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"name\":{},\"pid\":{pid},\"tid\":{tid},\
             \"ts\":{time:.3},\"dur\":{length:.3},\"args\":{arguments}}}",
            self.names[name]
        );
        self.pending.len() >= BATCH || self.written.elapsed() >= INTERVAL
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.written = Instant::now();
        let events = std::mem::take(&mut self.pending);
        if events.is_empty() {
            return Ok(());
        }
        append(&self.path, &events).map_err(|error| io::Error::other(format!("cannot write {:?}: {error}", self.path)))
    }
}

/// An event's category, name and arguments.
fn describe(event: Event<'_>) -> (&'static str, &str, Value) {
    match event {
        Event::Dispatch { kernel, tier, dispatch, device, target, failed } => {
            let arguments = json!({
                "gpu": device,
                "target": target,
                "tier": tier,
                "grid": dispatch.grid,
                "workgroup": dispatch.workgroup,
                "lds": dispatch.group_segment_size,
                "failed": failed,
            });
            ("dispatch", kernel, arguments)
        }
        Event::Transfer { name, bytes } => ("copy", name, json!({ "bytes": bytes })),
        Event::Lift { kernel } => ("translation", "lift", json!({ "kernel": kernel })),
        Event::Compile { kernel } => ("translation", "compile", json!({ "kernel": kernel })),
    }
}

/// Adds `events`, which start with a comma, before the closing bracket.
fn append(path: &Path, events: &[u8]) -> io::Result<()> {
    refuse_special(path)?;
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    if file.metadata()?.len() == 0 {
        file.write_all_at(EMPTY, 0)?;
    }
    let (end, mut tail) = (file.metadata()?.len().saturating_sub(END.len() as u64), [0; END.len()]);
    if file.read_exact_at(&mut tail, end).is_err() || tail != END {
        return Err(io::Error::other("it holds something other than a trace"));
    }
    let is_first = end == 1;
    file.write_all_at(&[&events[usize::from(is_first)..], END].concat(), end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_share_a_file_that_stays_json() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace.json");
        let write = || {
            let mut timeline = Timeline::new(path.clone());
            for _ in 0..50 {
                timeline.add(Event::Lift { kernel: "a\"\n\\" }, Instant::now(), Duration::from_nanos(1500));
                timeline.flush().unwrap();
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(write))));
        let events: Vec<Value> = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let is_lift = |event: &&Value| event["args"]["kernel"] == "a\"\n\\" && event["dur"] == 1.5;
        assert_eq!(events.iter().filter(is_lift).count(), 200);
    }

    #[test]
    fn another_kind_of_file_is_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "notes").unwrap();
        assert!(append(file.path(), b",\n{}").is_err());
        std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        assert!(start_file(file.path()).is_err());
        assert_eq!(std::fs::read(&file).unwrap(), b"notes");
    }
}
