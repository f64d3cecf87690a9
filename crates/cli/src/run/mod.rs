//! `wavelift run`.

pub mod check;
mod child;
pub mod options;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::Context;
use clap::ValueHint;
use wavelift_backend::Engine;
use wavelift_isa::TargetId;

use crate::installation::Installation;
use crate::text::{Printable, write_table};
use options::Options;

/// The exit codes of `env` and `timeout`, which also run another program.
pub const SETUP_FAILED: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

const EXAMPLES: &str = "\
Examples:
  wavelift run -- ./app                       Stand in for a GPU that ./app has code for
  wavelift run --gpu gfx90a,gfx1100 -- ./app  Run once with 64-lane waves and once with 32
  wavelift run --stats --trace t.json -- ./app
  wavelift run --count 2 -- ctest             Show two GPUs to every test
  wavelift run --gpu mi300x -- hipcc --offload-arch=native app.hip";

/// Run a program, and all that it starts, on wavelift's runtime
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    #[command(flatten)]
    options: Options,
    /// Write a timeline of dispatches, copies and translation, which ui.perfetto.dev opens [env: WAVELIFT_TRACE,
    /// which adds to the file]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    trace: Option<OsString>,
    /// When a process ends, print its kernels' launches, time, tier and compile time [env: WAVELIFT_STATS=1]
    #[arg(long)]
    stats: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let gpus = self.options.gpus()?;
        if gpus.len() > 1 {
            return self.once_for_each(&gpus);
        }
        // The program takes this process's place, so its exit code and signals need no passing on.
        let error = self.command(gpus.first().copied())?.exec();
        Ok(self.failed_to_start(&error))
    }

    fn command(&self, gpu: Option<TargetId>) -> anyhow::Result<Command> {
        let settings = self.options.settings(gpu)?;
        // HIP would only say that it finds no device, and many programs then go on without one.
        if settings.on == Engine::Nvidia {
            wavelift_nvidia::find_gpus(&settings)?;
        }
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).envs(self.options.variables(gpu)?);
        Installation::find()?.preload(&mut command)?;
        if let Some(path) = options::absolute(self.trace.as_ref())? {
            wavelift_trace::start_file(&path).with_context(|| format!("cannot write {}", path.display()))?;
            command.env("WAVELIFT_TRACE", path);
        }
        command.envs(self.stats.then_some(("WAVELIFT_STATS", "1")));
        Ok(command)
    }

    fn failed_to_start(&self, error: &io::Error) -> ExitCode {
        eprintln!("wavelift: cannot run {}: {error}", Printable(&self.command[0].to_string_lossy()));
        ExitCode::from(if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE })
    }

    /// Runs the program on each GPU, sums up, and ends as the first run that failed.
    fn once_for_each(&self, gpus: &[TargetId]) -> anyhow::Result<ExitCode> {
        let commands = gpus.iter().map(|&gpu| self.command(Some(gpu))).collect::<anyhow::Result<Vec<_>>>()?;
        let mut statuses = Vec::new();
        for (gpu, command) in gpus.iter().zip(commands) {
            eprintln!("wavelift: running on {gpu}");
            match child::run(command) {
                Ok(status) => statuses.push(status),
                Err(error) => return Ok(self.failed_to_start(&error)),
            }
            if child::interruption().is_some() {
                break;
            }
        }
        let passed = statuses.iter().filter(|status| status.success()).count();
        eprintln!("wavelift: passed on {passed} of {} GPUs", gpus.len());
        let rows = gpus.iter().enumerate().map(|(index, gpu)| [gpu.to_string(), describe(statuses.get(index))]);
        write_table(&mut io::stderr(), 2, ["GPU", "RESULT"], rows)?;

        let failure = statuses.iter().find(|status| !status.success());
        if let Some(signal) = child::interruption().or(failure.and_then(ExitStatus::signal)) {
            child::die_of(signal);
        }
        Ok(ExitCode::from(failure.and_then(ExitStatus::code).unwrap_or(0) as u8))
    }
}

fn describe(status: Option<&ExitStatus>) -> String {
    match status {
        None => "not run".to_owned(),
        Some(status) if status.success() => "passed".to_owned(),
        Some(status) => format!("failed, {status}"),
    }
}
