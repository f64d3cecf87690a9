//! Measures how much of each instruction set, and of real libraries, is decoded and lifted.

mod libraries;
mod lifting;
mod objdump;
mod opcodes;

use std::num::NonZeroUsize;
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
        /// Also lifts one kernel in this many as a whole, with its control flow and calls.
        #[arg(long, default_value = "50")]
        kernel_stride: NonZeroUsize,
    },
    /// Lifts every opcode of every target, and writes the result into a page.
    Opcodes { page: PathBuf },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Libraries { paths, kernel_stride } => libraries::check(&paths, kernel_stride.get()),
        Command::Opcodes { page } => opcodes::update(&page),
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
