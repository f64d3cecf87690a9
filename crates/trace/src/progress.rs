//! Tells a terminal about a compile that takes long.
//!
//! It prints whole lines, ever more rarely. The terminal is the program's, and redrawing a line would erase its output.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(2);
/// Template kernels have names of thousands of characters.
const LONGEST_NAME: usize = 60;

/// Reports until it is dropped.
pub(crate) struct Progress(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn start(kernel: &str) -> Option<Self> {
        io::stderr().is_terminal().then(|| Self::report(kernel.to_owned(), PATIENCE, io::stderr()))?
    }

    fn report(kernel: String, patience: Duration, mut out: impl Write + Send + 'static) -> Option<Self> {
        let (sender, ended) = mpsc::channel();
        let start = Instant::now();
        let mut say = move |verb, tail| {
            let mut name = crate::readable(&kernel);
            if let Some((cut, _)) = name.char_indices().nth(LONGEST_NAME) {
                name.replace_range(cut.., "...");
            }
            let line = format!("wavelift: {verb} {name} ({:.1} s{tail})\n", start.elapsed().as_secs_f32());
            _ = out.write_all(line.as_bytes());
        };
        let watch = move || {
            let mut wait = patience;
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                say("compiling", " so far");
                wait *= 2;
            }
            if wait != patience {
                say("done with", "");
            }
        };
        let thread = std::thread::Builder::new().name("wavelift-report".into()).spawn(watch).ok()?;
        Some(Self(Some((sender, thread))))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn a_long_compile_is_reported_until_it_ends() {
        let (reader, writer) = io::pipe().unwrap();
        let progress = Progress::report("_Z1kPf".into(), Duration::from_millis(1), writer);
        let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
        assert!(lines.next().unwrap().starts_with("wavelift: compiling k(float*) ("));
        drop(progress);
        assert!(lines.last().unwrap().starts_with("wavelift: done with k(float*) ("));
    }

    #[test]
    fn a_short_compile_is_not() {
        let (reader, writer) = io::pipe().unwrap();
        drop(Progress::report("k".into(), Duration::from_secs(3600), writer));
        assert_eq!(io::read_to_string(reader).unwrap(), "");
    }
}
