//! A campaign of random kernels, each compared with the host's build of the same source.

use std::ops::Range;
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
    /// How many kernels. The default leaves 10,000 after those that clang gets wrong.
    #[arg(long, default_value_t = 10_008)]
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

/// Kernels of the default campaign that clang 22.1 compiles wrongly, with what the disassembly shows.
const MISCOMPILED: &[(u64, &str, &str)] = &[
    (908, "gfx1100-wave32-O3", "the upper half of a packed operand is never computed"),
    (1678, "gfx1010-wave64-O1", "a negation is hoisted out of a branch and then overwritten"),
    (4121, "gfx1010-wave64-O2", "a 16-bit count of leading zeros is made over 32 bits"),
    (5198, "gfx1100-wave64-O2", "LDS loads are moved below the barrier that follows them"),
    (6825, "gfx1100-wave32-O3", "the lower half of a packed operand is never computed"),
    (7666, "gfx1100-wave64-O3", "the lower half of a packed operand is never computed"),
    (9280, "gfx1030-wave32-O3", "a subtraction becomes the addend of v_dot4"),
];

struct Campaign {
    options: Options,
    start: Instant,
    compared: AtomicU64,
    mismatches: AtomicU64,
    /// Kernels that clang failed on or is known to miscompile.
    set_aside: AtomicU64,
}

impl Campaign {
    fn run(&self, batch: &Batch) {
        let (options, scratch) = (&self.options, scratch_dir());
        let Range { start, end } = batch.seeds;
        let build = match batch.build(options.keep.as_deref().unwrap_or(scratch.path())) {
            Ok(build) => build,
            Err(clang) if end - start == 1 => {
                return self.put_aside(start, clang.stderr.lines().next().unwrap_or("it failed"));
            }
            Err(_) => {
                let middle = start.midpoint(end);
                return [start..middle, middle..end]
                    .into_iter()
                    .for_each(|seeds| self.run(&Batch { seeds, ..batch.clone() }));
            }
        };
        if options.build_only {
            return;
        }
        let setup = batch.setup.to_string();
        let known: Vec<_> =
            MISCOMPILED.iter().filter(|(seed, on, _)| batch.seeds.contains(seed) && *on == setup).collect();
        known.iter().for_each(|(seed, _, why)| self.put_aside(*seed, why));
        for mismatch in options.tiers.iter().flat_map(|&tier| build.run(tier)) {
            if known.iter().all(|(seed, ..)| *seed != mismatch.seed) {
                println!("{mismatch}");
                self.mismatches.fetch_add(1, Relaxed);
            }
        }
        self.compared.fetch_add(end - start - known.len() as u64, Relaxed);
        eprintln!("{:?}/{} after {} s: {}", self.compared, options.count, self.start.elapsed().as_secs(), batch.name());
    }

    fn put_aside(&self, seed: u64, why: &str) {
        eprintln!("kernel {seed} is set aside, for a fault of clang's: {why}");
        self.set_aside.fetch_add(1, Relaxed);
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    let batches = options.batches();
    let jobs = options.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let [compared, mismatches, set_aside] = [0; 3].map(AtomicU64::new);
    let campaign = Campaign { options, start: Instant::now(), compared, mismatches, set_aside };
    in_parallel(&batches, jobs, |batch| campaign.run(batch));
    let Campaign { options, compared, mismatches, set_aside, .. } = campaign;
    println!("{compared:?} kernels compared, {mismatches:?} mismatches; {set_aside:?} set aside");
    ExitCode::from(u8::from(mismatches.into_inner() > 0 || (compared.into_inner() == 0 && !options.build_only)))
}
