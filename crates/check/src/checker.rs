//! What is being checked in this process, and where the findings go.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::OnceLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use wavelift_codeobject::demangle;

use crate::allocations::Allocations;
use crate::report::Record;

/// A kind of bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    /// Accesses out of bounds, to freed or host memory, and misaligned atomics.
    Memory,
    /// Conflicting LDS accesses by different waves, with nothing to order them.
    Race,
    /// Conflicting global accesses by different workgroups, with nothing to order them.
    GlobalRace,
    /// A value that was never written decides a branch, a mask or an address.
    Uninit,
    /// A register or LDS is used before the wait that guards it.
    Wait,
    /// No workgroup ends for a long time.
    Hang,
    /// Allocations are still live at exit.
    Leak,
}

impl Check {
    /// Every check.
    pub const ALL: [Self; 7] =
        [Self::Memory, Self::Race, Self::GlobalRace, Self::Uninit, Self::Wait, Self::Hang, Self::Leak];
    /// Those that are on unless the user chooses.
    pub const DEFAULT: [Self; 5] = [Self::Memory, Self::Race, Self::Uninit, Self::Wait, Self::Hang];

    /// Its name in options and reports.
    pub fn name(self) -> &'static str {
        ["memory", "race", "global-race", "uninit", "wait", "hang", "leak"][self as usize]
    }
}

impl FromStr for Check {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|check| check.name() == text);
        found.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// What `wavelift check` tells the processes that it runs, as JSON in [`Options::VARIABLE`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// What to look for.
    pub checks: Vec<Check>,
    /// Only kernels whose mangled or demangled name matches this are checked.
    pub kernels: Option<String>,
    /// How many seconds without a workgroup ending make a hang.
    pub patience: f64,
    /// The file to which findings are appended. It exists already.
    pub log: PathBuf,
}

impl Options {
    /// The environment variable.
    pub const VARIABLE: &str = "WAVELIFT_CHECK";
}

/// The checker of this process.
pub struct Checker {
    pub(crate) options: Options,
    pub(crate) allocations: Allocations,
    kernels: Option<Regex>,
}

static CHECKER: OnceLock<Result<Option<Checker>, String>> = OnceLock::new();

/// It runs after the program's own exit handlers and destructors, which may still free memory.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn report_leaks() {
        if let Some(Ok(Some(checker))) = CHECKER.get()
            && checker.wants(Check::Leak)
        {
            checker.allocations.leaks().into_iter().for_each(|leak| checker.log(&Record::Found(0, leak)));
        }
    }
    report_leaks
};

impl Checker {
    /// The checker, if the environment asks for one. From the first call on, it sees every allocation.
    pub fn of_process() -> Result<Option<&'static Self>, String> {
        let start = || {
            let Ok(text) = std::env::var(Options::VARIABLE) else { return Ok(None) };
            let problem = |error: &dyn std::error::Error| {
                format!("{} is for `wavelift check` to set: {error}", Options::VARIABLE)
            };
            let options: Options = serde_json::from_str(&text).map_err(|error| problem(&error))?;
            let kernels = options.kernels.as_deref().map(Regex::new).transpose().map_err(|error| problem(&error))?;
            wavelift_backend::watch_allocations(|allocation, is_new| {
                if let Ok(Some(checker)) = CHECKER.wait() {
                    checker.allocations.note(allocation, is_new, checker.wants(Check::Uninit));
                }
            });
            Ok(Some(Self { options, allocations: Allocations::default(), kernels }))
        };
        CHECKER.get_or_init(start).as_ref().map(Option::as_ref).map_err(String::clone)
    }

    /// Whether the kernel of this mangled name is to be checked.
    pub fn selects(&self, name: &str) -> bool {
        self.options.checks != [Check::Leak]
            && self.kernels.as_ref().is_none_or(|pattern| pattern.is_match(name) || pattern.is_match(&demangle(name)))
    }

    /// The runtime has written this memory: a copy of `source`, or else values of its own.
    pub fn note_written(&self, destination: u64, source: Option<u64>, size: u64) {
        self.allocations.note_written(destination, source, size);
    }

    /// A kernel that is not checked can reach this memory, so what has been written there is no longer known.
    pub fn note_unwatched(&self, start: u64, length: u64) {
        self.allocations.note_unwatched(start..start + length);
    }

    pub(crate) fn wants(&self, check: Check) -> bool {
        self.options.checks.contains(&check)
    }

    /// Each record is one write, so processes can share the log, and a crash loses nothing.
    pub(crate) fn log(&self, record: &Record) {
        let line = serde_json::to_string(record).expect("a record is plain data") + "\n";
        let path = &self.options.log;
        if let Err(error) = File::options().append(true).open(path).and_then(|mut log| log.write_all(line.as_bytes())) {
            _ = write!(io::stderr(), "wavelift: cannot add a finding to {path:?}: {error}\n{line}");
        }
    }
}
