//! `wavelift doctor`: tries each part of the installation, and says what to do about those that fail.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use wavelift_backend::{Engine, Settings};
use wavelift_llvm_client::protocol::{HOST_CPU, Request};
use wavelift_llvm_client::{Helper, PROGRAM};
use wavelift_runtime::Runtime;

use crate::installation::Installation;
use crate::run::options::Options;
use crate::text::Printable;

/// Check the installation, and say what to fix
#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    options: Options,
}

/// What a failed check means.
#[derive(Clone, Copy, PartialEq)]
enum Severity {
    /// Programs still run.
    Note,
    /// They do not, or only slowly.
    Problem,
}

struct Report<'a> {
    out: &'a mut dyn Write,
    has_problem: bool,
}

impl Report<'_> {
    fn check(&mut self, what: &str, outcome: anyhow::Result<String>, severity: Severity, fix: &str) -> io::Result<()> {
        match outcome {
            Ok(found) => writeln!(self.out, "ok       {what}: {}", Printable(&found)),
            Err(error) => {
                self.has_problem |= severity == Severity::Problem;
                let label = if severity == Severity::Problem { "PROBLEM" } else { "note" };
                writeln!(self.out, "{label:8} {what}: {}\n         {fix}", Printable(&format!("{error:#}")))
            }
        }
    }
}

impl Doctor {
    pub fn execute(self, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
        use Severity::{Note, Problem};
        let mut report = Report { out, has_problem: false };
        let settings = self.options.settings_for_one_gpu();
        let valid = settings.as_ref().ok().cloned().unwrap_or_default();
        let described = settings.map(|settings| format!("{}, {} threads", settings.gpu, settings.threads));
        report.check("settings", described, Problem, "Correct or unset the variable.")?;
        let fix = "Install the wheel or unpack the tarball again, whole.";
        report.check("libraries", libraries(), Problem, fix)?;
        report.check("device", device(&valid), Problem, "Choose another engine with --on, or another machine.")?;
        if valid.on == Engine::Cpu {
            let fix =
                "Kernels are only interpreted, which is slow. A build from source needs LLVM 22 (Debian: libllvm22).";
            report.check("compiler", compiler(), Problem, fix)?;
        }
        let fix = "Each run compiles its kernels again. Set WAVELIFT_CACHE_DIR to a folder that you can write to.";
        report.check("cache", cache(&valid), Note, fix)?;
        let fix = "To build HIP programs, install ROCm or Debian's hipcc and libamdhip64-dev.";
        report.check("hipcc", hipcc(), Note, fix)?;
        report.check("visible devices", visibility(), Note, "Unset it if programs find fewer GPUs than you expect.")?;
        Ok(ExitCode::from(u8::from(report.has_problem)))
    }
}

/// Preloads the libraries into this very command. The dynamic linker complains on standard error.
fn libraries() -> anyhow::Result<String> {
    let (installation, mut command) = (Installation::find()?, Command::new(std::env::current_exe()?));
    installation.preload(command.arg("--version"))?;
    let output = command.output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success() && complaint.is_empty(),
        "they do not load ({}): {}",
        output.status,
        complaint.trim()
    );
    Ok(installation.folder.display().to_string())
}

fn device(settings: &Settings) -> anyhow::Result<String> {
    let runtime = Runtime::new(settings)?;
    let agent = runtime.topology.gpus().next().context("there is none")?;
    let address = runtime.memory.allocate(&runtime.topology.coarse_pool(agent), 4096).context("cannot allocate")?;
    runtime.memory.free(address)?;
    Ok(agent.gpu().map(|gpu| gpu.info.name.clone()).unwrap_or_default())
}

fn compiler() -> anyhow::Result<String> {
    let path = match std::env::var_os("WAVELIFT_LLVM").filter(|path| !path.is_empty()) {
        Some(path) => PathBuf::from(path),
        None => Installation::find().ok().context("it belongs with the libraries")?.folder.join(PROGRAM),
    };
    let request = Request {
        text: "define i32 @answer() { ret i32 42 }".into(),
        passes: "default<O1>".into(),
        triple: "x86_64-unknown-linux-gnu".into(),
        cpu: HOST_CPU.into(),
        features: String::new(),
    };
    let compile = || anyhow::Ok(Helper::start(&path)?.compile(&request)?);
    compile().with_context(|| format!("{} does not work", path.display()))?;
    Ok(path.display().to_string())
}

fn cache(settings: &Settings) -> anyhow::Result<String> {
    let folder = settings.cache_dir.as_ref().context("HOME is not set")?;
    // A folder that does not exist yet will be made in its nearest ancestor that does.
    let existing = folder.ancestors().find(|folder| folder.exists()).unwrap_or(folder);
    tempfile::tempfile_in(existing).with_context(|| format!("cannot write to {}", existing.display()))?;
    Ok(folder.display().to_string())
}

fn hipcc() -> anyhow::Result<String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join("hipcc")).find(|file| file.is_file());
    Ok(found.context("it is not on the PATH")?.display().to_string())
}

fn visibility() -> anyhow::Result<String> {
    for name in ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"] {
        if let Some(value) = std::env::var_os(name) {
            anyhow::bail!("{name} is {value:?}");
        }
    }
    Ok("all".into())
}
