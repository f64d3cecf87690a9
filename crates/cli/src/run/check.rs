//! `wavelift check`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, anyhow, ensure};
use clap::ValueHint;
use regex_lite::Regex;
use serde_json::{Value, json};
use wavelift_backend::Engine;
use wavelift_check::report::{Finding, Suppressions, sarif};
use wavelift_check::{Check as Kind, Options};
use wavelift_isa::TargetId;

use super::{Run, child, describe};
use crate::text::write_table;

/// The exit code when there are findings. ThreadSanitizer has the same.
const FOUND: u8 = 66;

const EXAMPLES: &str = "\
The exit code is 66 if there are findings, and otherwise the program's own.

Examples:
  wavelift check -- ./app                       Build ./app with -g to see source lines
  wavelift check --gpu gfx90a,gfx1100 -- ./app  Check with 64-lane waves and with 32
  wavelift check --only memory,leak --kernel '^scan' --sarif findings.sarif -- ./app";

/// Run a program and report the bugs in its kernels, with no rebuild
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// What to look for: memory, race, uninit, wait, hang, global-race, leak [default: all but the last two]
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    only: Vec<Kind>,
    /// Look for these as well
    #[arg(long, value_name = "CHECKS", value_delimiter = ',')]
    also: Vec<Kind>,
    /// Check only the kernels whose mangled or demangled name matches. The others run at full speed
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// How long a launch may go without any workgroup ending before that is a hang
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0)]
    timeout: f64,
    /// Leave out the findings that a line of this file matches. Each line is CHECK:REGEX
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    suppress: Option<PathBuf>,
    /// Also write the findings as JSON
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    json: Option<PathBuf>,
    /// Also write the findings as SARIF, for code review
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    sarif: Option<PathBuf>,
    #[command(flatten)]
    run: Run,
}

/// What came of the program on one GPU.
struct Outcome {
    gpu: Option<TargetId>,
    status: ExitStatus,
    findings: Vec<Finding>,
    suppressed: usize,
}

impl Check {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        ensure!(self.timeout > 0.0 && self.timeout.is_finite(), "--timeout: expected a number of seconds above 0");
        let suppressions = self.suppress.as_deref().map(read_suppressions).transpose()?.unwrap_or_default();
        // A path that cannot be written should not cost a whole run.
        let [json_file, sarif_file] = [&self.json, &self.sarif].map(|path| {
            let create =
                |path: &PathBuf| File::create(path).with_context(|| format!("cannot write {}", path.display()));
            path.as_ref().map(create).transpose()
        });
        let (json_file, sarif_file) = (json_file?, sarif_file?);
        let mut gpus: Vec<_> = self.run.options.gpus()?.into_iter().map(Some).collect();
        gpus.resize(gpus.len().max(1), None);

        let mut outcomes = Vec::new();
        for &gpu in gpus.iter().take_while(|_| child::interruption().is_none()) {
            ensure!(
                self.run.options.settings(gpu)?.on != Engine::Nvidia,
                "checks run on the CPU, not with --on nvidia"
            );
            let log =
                tempfile::NamedTempFile::with_prefix("wavelift-check-").context("cannot make a temporary file")?;
            let mut command = self.run.command(gpu)?;
            command.env(Options::VARIABLE, self.variable(log.path())?);
            if let (Some(gpu), 2..) = (gpu, gpus.len()) {
                eprintln!("wavelift: checking on {gpu}");
            }
            let status = match child::run(command) {
                Ok(status) => status,
                Err(error) => return Ok(self.run.failed_to_start(&error)),
            };
            let all = Finding::read_log(BufReader::new(log.as_file())).context("cannot read the findings")?;
            let (suppressed, findings): (Vec<_>, Vec<_>) =
                all.into_iter().partition(|finding| suppressions.covers(finding));
            findings.iter().try_for_each(|finding| write!(io::stderr(), "\n{finding}"))?;
            outcomes.push(Outcome { gpu, status, findings, suppressed: suppressed.len() });
        }

        let findings = || outcomes.iter().flat_map(|outcome| &outcome.findings);
        write_json(json_file, || Ok(json!({"runs": Vec::from_iter(outcomes.iter().map(Outcome::json))})))?;
        write_json(sarif_file, || Ok(sarif(findings(), &std::env::current_dir()?)))?;
        sum_up(&outcomes)?;
        let failure = outcomes.iter().map(|outcome| outcome.status).find(|status| !status.success());
        let found = findings().next().is_some();
        if let Some(signal) = child::interruption().or(failure.filter(|_| !found).and_then(|status| status.signal())) {
            child::die_of(signal);
        }
        Ok(ExitCode::from(if found { FOUND } else { failure.and_then(|status| status.code()).unwrap_or(0) as u8 }))
    }

    fn variable(&self, log: &Path) -> anyhow::Result<OsString> {
        let chosen = if self.only.is_empty() { &Kind::DEFAULT[..] } else { &self.only };
        let checks = Kind::ALL.into_iter().filter(|kind| chosen.contains(kind) || self.also.contains(kind)).collect();
        let kernels = self.kernel.as_ref().map(Regex::to_string);
        Ok(serde_json::to_string(&Options { checks, kernels, patience: self.timeout, log: log.into() })?.into())
    }
}

fn read_suppressions(path: &Path) -> anyhow::Result<Suppressions> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    text.parse().map_err(|problem| anyhow!("{}: {problem}", path.display()))
}

fn write_json(file: Option<File>, value: impl FnOnce() -> io::Result<Value>) -> anyhow::Result<()> {
    file.map_or(Ok(()), |mut file| {
        file.write_all(format!("{:#}\n", value()?).as_bytes()).context("cannot write the findings")
    })
}

impl Outcome {
    fn json(&self) -> Value {
        json!({
            "gpu": self.gpu.map(|gpu| gpu.to_string()),
            "exit_code": self.status.code(),
            "signal": self.status.signal(),
            "findings": self.findings,
            "suppressed": self.suppressed,
        })
    }

    fn tally(&self) -> String {
        let found = match self.findings.len() {
            0 => "no findings".to_owned(),
            1 => "1 finding".to_owned(),
            count => format!("{count} findings"),
        };
        if self.suppressed == 0 { found } else { format!("{found}, {} suppressed", self.suppressed) }
    }
}

fn sum_up(outcomes: &[Outcome]) -> io::Result<()> {
    if let [only] = outcomes {
        return writeln!(
            io::stderr(),
            "{}wavelift: {}",
            if only.findings.is_empty() { "" } else { "\n" },
            only.tally()
        );
    }
    let gpu = |outcome: &Outcome| outcome.gpu.map(|gpu| gpu.to_string()).unwrap_or_default();
    let rows = outcomes.iter().map(|outcome| [gpu(outcome), describe(Some(&outcome.status)), outcome.tally()]);
    writeln!(io::stderr())?;
    write_table(&mut io::stderr(), 2, ["GPU", "PROGRAM", "CHECKS"], rows)
}
