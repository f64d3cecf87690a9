//! Measures how much of each instruction set, and of real libraries, is decoded and lifted.

mod libraries;
mod objdump;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
enum Command {
    /// Checks every instruction in these files and folders: it must print as llvm-objdump-22 prints it, and lift.
    Libraries {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Libraries { paths } => libraries::check(&paths),
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
