//! What `wavelift run --trace` and `--stats` record, and the progress of long compiles.
//!
//! [`observed`] wraps a back end, so that each one is traced alike and nothing is paid when tracing is off. A back end
//! adds what only it knows through [`note_run`] and [`compiling`].

mod observer;
mod progress;
mod recorder;
mod stats;
mod timeline;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use wavelift_backend::Backend;

use progress::Progress;
use recorder::{Event, recorder};
pub use timeline::start_file;

/// Whether `WAVELIFT_TRACE` or `WAVELIFT_STATS` asks for a record.
pub fn is_on() -> bool {
    recorder().is_some()
}

/// `backend`, with its dispatches, copies and translations recorded if that is asked for.
pub fn observed(backend: Arc<dyn Backend>) -> Arc<dyn Backend> {
    if is_on() { Arc::new(observer::Observer(backend)) } else { backend }
}

thread_local! {
    static RUN: Cell<Option<(Instant, &'static str)>> = const { Cell::new(None) };
}

/// Called inside `Stream::launch`: the kernel ran on `tier`, and began at `start`, after any compiling.
pub fn note_run(start: Instant, tier: &'static str) {
    RUN.set(Some((start, tier)));
}

/// A compile that is under way, and ends when this is dropped.
pub struct Compiling<'a> {
    kernel: &'a str,
    start: Instant,
    _progress: Option<Progress>,
}

/// Marks the compiling of `kernel`. If it takes long and standard error is a terminal, that says so.
pub fn compiling(kernel: &str) -> Compiling<'_> {
    Compiling { kernel, start: Instant::now(), _progress: Progress::start(kernel) }
}

impl Drop for Compiling<'_> {
    fn drop(&mut self) {
        recorder::record(self.start, Event::Compile { kernel: self.kernel });
    }
}

/// A kernel's demangled name, made safe for a terminal.
fn readable(symbol: &str) -> String {
    wavelift_codeobject::demangle(symbol).escape_debug().to_string()
}
