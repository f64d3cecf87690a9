//! Compiling many kernels at once, and running them on a tier.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::product::Tier;
use crate::tools::{self, Outcome, compile_once};

const CDNA: &[&str] = &["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"];
const RDNA: &[&str] = &["gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1200", "gfx1201"];
/// For both sides: float operations happen as written.
const COMMON_FLAGS: &[&str] = &["-std=gnu17", "-w", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"];
/// Seconds for a batch, which only a hang reaches, even on a busy machine.
const TIME_LIMIT: u64 = 600;

/// How kernels are compiled for the GPU.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The target.
    pub gpu: String,
    /// 32 or 64.
    pub wave: u32,
    /// The optimisation level, 0 to 3.
    pub level: u32,
}

impl Setup {
    /// Every target at each of its wave sizes and every level. Each run of 18 has every target and wave size.
    pub fn all() -> Vec<Self> {
        let wave64 = CDNA.iter().chain(RDNA).map(|gpu| (gpu, 64));
        let machines: Vec<_> = wave64.chain(RDNA.iter().map(|gpu| (gpu, 32))).collect();
        let round = |round: u32| {
            (0u32..).zip(&machines).map(move |(index, &(&gpu, wave))| Self {
                gpu: gpu.into(),
                wave,
                level: (index + round) % 4,
            })
        };
        (0..4).flat_map(round).collect()
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-wave{}-O{}", self.gpu, self.wave, self.level)
    }
}

/// Kernels that are compiled together.
#[derive(Clone, Debug)]
pub struct Batch {
    /// One seed for each kernel.
    pub seeds: Range<u64>,
    /// How they are compiled.
    pub setup: Setup,
}

/// A kernel whose result was not the host's, or that did not finish. It displays with its reproducer.
#[derive(Debug)]
pub struct Mismatch {
    /// The kernel's seed.
    pub seed: u64,
    setup: Setup,
    tier: Tier,
    problem: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, setup: Setup { gpu, wave, level }, tier, problem } = self;
        let options = format!("--first {seed} --count 1 --gpu {gpu} --wave {wave} -O{level} --tiers {}", tier.name());
        write!(f, "make random-kernels ARGS='{options}'  # {problem}")
    }
}

/// A compiled [`Batch`]: `kernels.c`, its code object `kernels.hsaco`, and `runner`, which holds the host's build.
pub struct Build<'a> {
    batch: &'a Batch,
    dir: PathBuf,
}

impl Batch {
    /// Divides `seeds` among `setups` in turn, `size` to a batch. Code at -O0 is seven times as long, so it gets fewer.
    pub fn plan(mut seeds: Range<u64>, setups: &[Setup], size: u64) -> Vec<Self> {
        let next = |setup: &Setup| {
            let start = seeds.start;
            seeds.start = seeds.end.min(start + if setup.level == 0 { size.div_ceil(7) } else { size });
            (start < seeds.start).then(|| Self { seeds: start..seeds.start, setup: setup.clone() })
        };
        setups.iter().cycle().map_while(next).collect()
    }

    /// A name that tells batches apart.
    pub fn name(&self) -> String {
        let Self { seeds, setup } = self;
        format!("{}+{}-{setup}", seeds.start, seeds.end - seeds.start)
    }

    /// Compiles into a folder under `parent`, unless that is done already. The error is clang's, which does crash.
    pub fn build(&self, parent: &Path) -> Result<Build<'_>, Box<Outcome>> {
        let dir = parent.join(self.name());
        let (file, runner) = (dir.join("kernels.c"), dir.join("runner"));
        let text = super::source(self.seeds.clone());
        if runner.exists() && std::fs::read_to_string(&file).is_ok_and(|old| old == text) {
            return Ok(Build { batch: self, dir });
        }
        std::fs::create_dir_all(&dir).and_then(|()| std::fs::write(&file, text)).expect("a writable folder");
        let Setup { gpu, wave, level } = &self.setup;
        let clang = || {
            let mut clang = Command::new("clang-22");
            clang.args(COMMON_FLAGS).arg(format!("-DWAVE={wave}")).arg("-I").arg(tools::source("native")).arg(&file);
            clang
        };

        let mut device = clang();
        device.args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "-nostdlib",
            "-mcode-object-version=5",
            "-fconvergent-functions",
        ]);
        device.args([format!("-mcpu={gpu}"), format!("-O{level}")]).args((*wave == 64).then_some("-mwavefrontsize64"));
        let outcome = Outcome::of(device.arg("-o").arg(dir.join("kernels.hsaco")));
        if !outcome.status.success() {
            return Err(Box::new(outcome));
        }

        let mut host = clang();
        // Without this flag the host would keep half-precision intermediates as floats.
        host.args(["-O0", "-Xclang", "-ffloat16-excess-precision=none", "-fuse-ld=lld"]).arg(runner_object());
        Outcome::of(host.args(["-lhsa-runtime64", "-lstdc++", "-lm", "-o"]).arg(runner)).succeeded();
        Ok(Build { batch: self, dir })
    }
}

fn runner_object() -> PathBuf {
    let mut clang = Command::new("clang++-22");
    clang.args(["-O1", "-c"]);
    let inputs = ["random_runner.cpp", "random_kernel.h", "hsa_client.hpp"];
    compile_once(clang, &inputs.map(|name| tools::source("native").join(name)), &[])
}

impl Build<'_> {
    /// Runs every kernel on `tier`. One that ends the process is a mismatch, and the rest run in a new process.
    pub fn run(&self, tier: Tier) -> Vec<Mismatch> {
        let Batch { seeds, setup } = self.batch;
        let mut mismatches = Vec::new();
        let mut note = |seed, problem| mismatches.push(Mismatch { seed, setup: setup.clone(), tier, problem });
        let mut seed = seeds.start;
        while seed < seeds.end {
            let mut command = tier.command(&setup.gpu, TIME_LIMIT);
            command.args(["runner", "kernels.hsaco"].map(|name| self.dir.join(name)));
            let outcome = Outcome::of(command.arg((seed - seeds.start).to_string()));
            for line in outcome.stdout.lines() {
                if line != format!("same k{seed}") {
                    note(seed, line.to_owned());
                }
                seed += 1;
            }
            if seed < seeds.end {
                let report: Vec<_> = outcome.stderr.split_whitespace().collect();
                note(seed, format!("{}: {}", outcome.status, report.join(" ")));
                seed += 1;
            }
        }
        mismatches
    }
}
