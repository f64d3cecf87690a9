//! Running other programs, and keeping what compilers produce.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// An environment variable, unless it is unset or empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A path inside this crate's folder.
pub fn source(path: &str) -> PathBuf {
    Path::new(&variable("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into())).join(path)
}

/// The folder in which Cargo put this program's profile, such as `target/debug`.
pub fn profile_dir() -> PathBuf {
    let program = std::env::current_exe().expect("this program has a path");
    program.ancestors().skip(1).find(|dir| !dir.ends_with("deps")).expect("it is in a folder").to_owned()
}

/// Where compiled test programs are kept between runs.
pub fn work_dir() -> PathBuf {
    let dir = variable("WAVELIFT_TEST_DIR").map_or_else(|| profile_dir().with_file_name("e2e"), PathBuf::from);
    std::fs::create_dir_all(&dir).expect("the work folder can be made");
    dir.canonicalize().expect("the work folder exists")
}

/// A new folder under [`work_dir`], which goes away when dropped.
pub fn scratch_dir() -> tempfile::TempDir {
    tempfile::tempdir_in(work_dir()).expect("the work folder is writable")
}

/// A command for `program` behind `WAVELIFT_TEST_WRAPPER`, which selects another ROCm installation.
/// Its kernel cache is apart from the user's.
pub fn wrapped(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("env");
    command.args(variable("WAVELIFT_TEST_WRAPPER").unwrap_or_default().split_whitespace()).arg(program);
    // Cargo points this at its own folders, which a user's shell does not.
    command.env_remove("LD_LIBRARY_PATH");
    command.env("WAVELIFT_CACHE_DIR", work_dir().join("cache"));
    command
}

/// What a command did. It displays as a report for a failed test.
#[derive(Debug)]
pub struct Outcome {
    /// The command line.
    pub command: String,
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let command = format!("{command:?}").replace('"', "");
        Self { command, status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Requires exit status 0.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "{self}");
        self
    }

    /// Whether the limit of [`Tier::command`](crate::product::Tier::command) ended it.
    pub fn timed_out(&self) -> bool {
        self.status.code() == Some(124)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        let note = if self.timed_out() { " (timed out)" } else { "" };
        write!(f, "{command}\n{status}{note}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

/// Runs `compiler` on `inputs[0]`, unless the same command has already compiled the same inputs, and returns the output.
/// The other inputs are headers.
pub fn compile_once(mut compiler: Command, inputs: &[PathBuf], libraries: &[&str]) -> PathBuf {
    // Tests that want the same program wait for one compile.
    static COMPILING: Mutex<()> = Mutex::new(());
    let mut key = blake3::Hasher::new();
    key.update(format!("{:?}{libraries:?}", compiler.get_args()).as_bytes());
    for input in inputs {
        key.update(&std::fs::read(input).unwrap_or_else(|error| panic!("{}: {error}", input.display())));
    }
    let stem = inputs[0].file_stem().expect("a source file").display();
    let output = work_dir().join(format!("{stem}-{}", &key.finalize().to_hex()[..12]));
    let _guard = (!output.exists()).then(|| COMPILING.lock());
    if !output.exists() {
        let scratch = scratch_dir();
        let unfinished = scratch.path().join("output");
        Outcome::of(compiler.arg(&inputs[0]).arg("-o").arg(&unfinished).args(libraries)).succeeded();
        std::fs::rename(unfinished, &output).expect("both are in the work folder");
    }
    output
}

/// Calls `work` for every item, on `jobs` threads that take the items in order.
pub fn in_parallel<T: Sync>(items: &[T], jobs: usize, work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).for_each(&work));
        }
    });
}
