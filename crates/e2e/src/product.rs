//! The `wavelift` command under test, and the ways in which it can run a kernel.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use clap::ValueEnum;

use crate::tools::{Outcome, profile_dir, source, variable, wrapped};

/// The `wavelift` command: `WAVELIFT_TEST_PRODUCT`, or else this checkout's, brought up to date.
pub fn wavelift() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let path = variable("WAVELIFT_TEST_PRODUCT").map_or_else(build, PathBuf::from);
        path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    });
    &PATH
}

/// Cargo builds neither another package's programs nor a `cdylib` for a test.
fn build() -> PathBuf {
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let mut cargo = Command::new(env!("CARGO"));
    Outcome::of(cargo.current_dir(source("")).args(["build", "--workspace", "--profile", profile])).succeeded();
    profile_dir().join("wavelift")
}

/// What runs the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Tier {
    /// The interpreter alone.
    Interpreter,
    /// Compiled CPU code from the first launch on.
    Compiled,
    /// The default: interpreted, then compiled.
    Lazy,
    /// An NVIDIA GPU.
    Nvidia,
}

impl Tier {
    /// The tiers of `WAVELIFT_TEST_TIERS`; by default the interpreter and the compiled tier.
    pub fn selected() -> Vec<Self> {
        let names = variable("WAVELIFT_TEST_TIERS").unwrap_or("interpreter,compiled".into());
        names.split(',').map(|name| Self::from_str(name, true).expect("WAVELIFT_TEST_TIERS")).collect()
    }

    /// The name that options and variables take.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// `wavelift run --gpu GPU --`, on this tier and limited to `seconds`. The caller adds the program.
    pub fn command(self, gpu: &str, seconds: u64) -> Command {
        self.run_with(limited(seconds), gpu)
    }

    /// The same with no limit, for a caller that keeps its own.
    pub fn unlimited_command(self, gpu: &str) -> Command {
        self.run_with(wrapped(wavelift()), gpu)
    }

    fn run_with(self, mut command: Command, gpu: &str) -> Command {
        let (on, tiering) = match self {
            Self::Interpreter => ("interpreter", "lazy"),
            Self::Compiled => ("cpu", "eager"),
            Self::Lazy => ("cpu", "lazy"),
            Self::Nvidia => ("nvidia", "lazy"),
        };
        command.args(["run", "--gpu", gpu, "--on", on, "--"]).env("WAVELIFT_TIERING", tiering);
        command
    }
}

/// `wavelift` with no arguments yet, limited to `seconds`.
pub fn limited(seconds: u64) -> Command {
    let mut command = wrapped("timeout");
    command.args(["--kill-after=5", &seconds.to_string()]).arg(wavelift());
    command
}
