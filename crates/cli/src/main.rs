//! The `wavelift` command.

mod cache;
mod doctor;
mod gpus;
mod inspect;
mod installation;
mod run;
mod text;
mod topology;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};

/// Runs unmodified AMD GPU programs without an AMD GPU.
#[derive(Parser)]
#[command(name = "wavelift", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  wavelift run -- ./app                  Run a HIP, OpenCL or OpenMP program on the CPU
  wavelift run --gpu mi300x -- rocminfo  Stand in for a particular GPU
  wavelift check -- ./app                Find stray accesses, races and other bugs in its kernels
  wavelift inspect --summary ./app       List the targets and kernels in a file";

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Check(run::check::Check),
    /// List the GPUs that --gpu takes
    Gpus,
    Inspect(inspect::Inspect),
    Topology(topology::Topology),
    Cache(cache::Cache),
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(wavelift completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Write the manual pages
    Man {
        /// The folder to write them in, such as ~/.local/share/man/man1
        folder: std::path::PathBuf,
    },
}

impl Command {
    fn execute(self, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(run) => return run.execute(),
            Self::Check(check) => return check.execute(),
            Self::Gpus => gpus::list(out)?,
            Self::Inspect(inspect) => return inspect.execute(out),
            Self::Topology(topology) => topology.execute(out)?,
            Self::Cache(cache) => cache.execute(out)?,
            Self::Doctor(doctor) => return doctor.execute(out),
            Self::Completions { shell } => {
                // The generator panics if a write fails.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "wavelift", &mut script);
                out.write_all(&script)?;
            }
            Self::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("cannot write to {}", folder.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let failure = if matches!(command, Command::Run(_) | Command::Check(_)) { run::SETUP_FAILED } else { 1 };
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let outcome = command.execute(&mut out);
    let flushed = out.flush();
    match outcome.and_then(|code| Ok(flushed.map(|()| code)?)) {
        Ok(code) => code,
        // The reader, such as `head`, has seen enough.
        Err(error) if error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("wavelift: {}", text::Printable(&format!("{error:#}")));
            ExitCode::from(failure)
        }
    }
}
