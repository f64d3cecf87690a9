//! A campaign of random kernels, each compared with the host's build of the same source.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use clap::Parser;
use wavelift_e2e::product::Tier;
use wavelift_e2e::random::{Batch, Setup};
use wavelift_e2e::tools::{in_parallel, scratch_dir};

/// Compares random kernels with the host. Prints a command that reproduces each mismatch.
#[derive(Parser)]
struct Options {
    /// The first kernel's seed; the others follow it.
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many kernels.
    #[arg(long, default_value_t = 10_000)]
    count: u64,
    /// How many kernels share a compile, and so a target and a level.
    #[arg(long, default_value_t = 35, value_parser = clap::value_parser!(u64).range(1..))]
    batch: u64,
    /// Only these targets.
    #[arg(long, value_delimiter = ',')]
    gpu: Vec<String>,
    /// Only this wave size.
    #[arg(long)]
    wave: Option<u32>,
    /// Only these optimisation levels.
    #[arg(short = 'O', value_delimiter = ',')]
    levels: Vec<u32>,
    /// Where to run them.
    #[arg(long, value_delimiter = ',', default_value = "interpreter,compiled")]
    tiers: Vec<Tier>,
    /// Keep sources and binaries in this folder, and use those that it has. Running them needs no compiler.
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Compile, and run nothing.
    #[arg(long, requires = "keep")]
    build_only: bool,
    /// How many batches at a time [default: one for each core].
    #[arg(long)]
    jobs: Option<std::num::NonZeroUsize>,
}

impl Options {
    fn batches(&self) -> Vec<Batch> {
        let setups = Setup::all().into_iter().filter(|setup| {
            (self.gpu.is_empty() || self.gpu.contains(&setup.gpu))
                && (self.levels.is_empty() || self.levels.contains(&setup.level))
                && self.wave.is_none_or(|wave| wave == setup.wave)
        });
        Batch::plan(self.first..self.first + self.count, &setups.collect::<Vec<_>>(), self.batch)
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    let batches = options.batches();
    if batches.is_empty() {
        eprintln!("no kernel matches these options");
        return ExitCode::FAILURE;
    }
    let jobs = options.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let [compared, mismatches, uncompiled] = [0; 3].map(AtomicU64::new);
    let start = Instant::now();
    in_parallel(&batches, jobs, |batch| {
        let (scratch, size) = (scratch_dir(), batch.seeds.end - batch.seeds.start);
        match batch.build(options.keep.as_deref().unwrap_or(scratch.path())) {
            Err(clang) => {
                eprintln!("{}: clang failed: {}", batch.name(), clang.stderr.lines().next().unwrap_or_default());
                uncompiled.fetch_add(size, Relaxed);
            }
            Ok(_) if options.build_only => {}
            Ok(build) => {
                for mismatch in options.tiers.iter().flat_map(|&tier| build.run(tier)) {
                    println!("{mismatch}");
                    mismatches.fetch_add(1, Relaxed);
                }
                let done = compared.fetch_add(size, Relaxed) + size;
                eprintln!("{done}/{} after {} s: {}", options.count, start.elapsed().as_secs(), batch.name());
            }
        }
    });
    println!(
        "{compared:?} kernels compared, {mismatches:?} mismatches; {uncompiled:?} more that clang did not compile"
    );
    ExitCode::from(u8::from(mismatches.into_inner() > 0 || uncompiled.into_inner() == options.count))
}
