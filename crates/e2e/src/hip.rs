//! The self-checking HIP programs in `hip/`.

use std::path::PathBuf;
use std::process::Command;

use crate::product::Tier;
use crate::tools::{Outcome, compile_once, source, variable, wrapped};

/// Long enough for any program here on a busy machine, so that only a hang reaches it.
pub const TIME_LIMIT: u64 = 300;

/// The targets of `WAVELIFT_TEST_GPUS`; by default a wave64 and a wave32 one that every HIP since 5.2 knows.
pub fn gpus() -> Vec<String> {
    variable("WAVELIFT_TEST_GPUS").unwrap_or("gfx90a,gfx1030".into()).split(',').map(str::to_owned).collect()
}

/// A program that hipcc has built.
pub struct Program {
    /// The executable.
    pub path: PathBuf,
}

impl Program {
    /// Builds `hip/NAME.hip` for every target of [`gpus`], or finds it built.
    pub fn build(name: &str) -> Self {
        Self::build_for(name, &gpus())
    }

    /// Builds `hip/NAME.hip` for `gpus`, or finds it built.
    pub fn build_for(name: &str, gpus: &[String]) -> Self {
        Self::build_with(name, gpus, &[])
    }

    /// The same, with more flags for hipcc.
    pub fn build_with(name: &str, gpus: &[String], flags: &[&str]) -> Self {
        let mut hipcc = wrapped("hipcc");
        hipcc.arg("-std=c++17").args(flags).args(gpus.iter().map(|gpu| format!("--offload-arch={gpu}")));
        hipcc.args(variable("WAVELIFT_TEST_HIPCC_FLAGS").unwrap_or_default().split_whitespace());
        let inputs = [source(&format!("hip/{name}.hip")), source("hip/testing.h")];
        Self { path: compile_once(hipcc, &inputs, &["-pthread", "-lhsa-runtime64"]) }
    }

    /// The command that runs the program. Arguments that are added to it select cases.
    pub fn command(&self, gpu: &str, tier: Tier) -> Command {
        let mut command = tier.command(gpu, TIME_LIMIT);
        command.arg(&self.path);
        command
    }

    /// Requires every case to pass on every selected target and tier, with the same bits on each CPU tier, and with
    /// nothing printed by wavelift. `configure` adjusts each command.
    pub fn passes_everywhere(&self, configure: impl Fn(&mut Command, Tier)) {
        self.passes_on(&gpus(), configure);
    }

    /// The same on these targets only.
    pub fn passes_on(&self, gpus: &[String], configure: impl Fn(&mut Command, Tier)) {
        for gpu in gpus {
            let mut first_on_cpu = None;
            for tier in Tier::selected() {
                let mut command = self.command(gpu, tier);
                configure(&mut command, tier);
                let outcome = Outcome::of(&mut command).succeeded();
                assert!(outcome.stderr.lines().all(|line| line.starts_with("running ")), "stray output: {outcome}");
                if tier != Tier::Nvidia {
                    let first = first_on_cpu.get_or_insert_with(|| outcome.stdout.clone());
                    assert!(*first == outcome.stdout, "the tiers disagree. The first printed:\n{first}\n{outcome}");
                }
            }
        }
    }
}
