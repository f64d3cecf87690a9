//! The process's one record of events, which is written out at exit.

use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use wavelift_backend::Dispatch;

use crate::stats::Stats;
use crate::timeline::Timeline;

/// Something that took time.
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    Dispatch {
        kernel: &'a str,
        tier: &'static str,
        dispatch: &'a Dispatch<'a>,
        device: usize,
        target: &'a str,
        failed: bool,
    },
    Transfer {
        name: &'static str,
        bytes: u64,
    },
    Lift {
        kernel: &'a str,
    },
    Compile {
        kernel: &'a str,
    },
}

pub(crate) struct Recorder {
    /// A forked child must neither repeat its parent's events nor wait for a lock that was held at the fork.
    process: u32,
    outputs: Mutex<Outputs>,
}

struct Outputs {
    timeline: Option<Timeline>,
    stats: Option<Stats>,
    /// Other exit handlers can still cause events, which must then be written at once.
    is_exiting: bool,
}

pub(crate) fn recorder() -> Option<&'static Recorder> {
    static RECORDER: LazyLock<Option<Recorder>> = LazyLock::new(|| {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let timeline = variable("WAVELIFT_TRACE").map(|path| Timeline::new(path.into()));
        let stats = variable("WAVELIFT_STATS").filter(|value| value != "0").map(|_| Stats::default());
        (timeline.is_some() || stats.is_some()).then(|| {
            // SAFETY: the handler is a plain function, in a library that is never unloaded.
            unsafe { libc::atexit(at_exit) };
            Recorder {
                process: std::process::id(),
                outputs: Mutex::new(Outputs { timeline, stats, is_exiting: false }),
            }
        })
    });
    RECORDER.as_ref()
}

fn outputs() -> Option<MutexGuard<'static, Outputs>> {
    let recorder = recorder().filter(|recorder| recorder.process == std::process::id())?;
    Some(recorder.outputs.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Outputs {
    fn write_timeline(&mut self) {
        if let Some(Err(error)) = self.timeline.as_mut().map(Timeline::flush) {
            _ = writeln!(io::stderr(), "wavelift: the trace stops here: {error}");
            self.timeline = None;
        }
    }
}

/// Records an event that began at `start` and ends now.
pub(crate) fn record(start: Instant, event: Event) {
    let duration = start.elapsed();
    let Some(mut outputs) = outputs() else { return };
    if let Some(stats) = &mut outputs.stats {
        stats.add(event, duration);
    }
    if outputs.timeline.as_mut().is_some_and(|timeline| timeline.add(event, start, duration)) || outputs.is_exiting {
        outputs.write_timeline();
    }
}

/// Writes the events so far to the trace.
pub(crate) fn flush() {
    outputs().iter_mut().for_each(|outputs| outputs.write_timeline());
}

extern "C" fn at_exit() {
    let Some(mut outputs) = outputs() else { return };
    outputs.is_exiting = true;
    outputs.write_timeline();
    if let Some(stats) = outputs.stats.take() {
        // One write, so that the tables of processes that end together do not mix.
        _ = io::stderr().write_all(stats.to_string().as_bytes());
    }
}

/// The name of the program's file.
pub(crate) fn program_name() -> String {
    let path = std::env::current_exe().unwrap_or_default();
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
