//! The kernel that runs each kind of matrix instruction.

use std::path::PathBuf;
use std::process::Command;

use crate::product::Tier;
use crate::tools::{Outcome, compile_once, source};

/// One target for each family of matrix instructions.
pub const GPUS: [&str; 4] = ["gfx90a", "gfx942", "gfx1100", "gfx1201"];

/// Builds `native/products.c` for a target.
pub fn code_object(gpu: &str) -> PathBuf {
    let mut clang = Command::new("clang-22");
    clang.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-nostdlib", "-mcode-object-version=5", "-O2"]);
    clang.args(["-fconvergent-functions", &format!("-mcpu={gpu}")]);
    compile_once(clang, &[source("native/products.c")], &[])
}

/// Runs it, and gives its results as text.
pub fn results(gpu: &str, tier: Tier) -> String {
    let inputs = ["native/products_runner.cpp", "native/hsa_client.hpp"].map(source);
    let runner = compile_once(Command::new("clang++-22"), &inputs, &["-lhsa-runtime64"]);
    Outcome::of(tier.command(gpu, 120).arg(runner).arg(code_object(gpu))).succeeded().stdout
}
