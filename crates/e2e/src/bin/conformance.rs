//! Runs AMD's library test suites under wavelift, and prints one table.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::time::Duration;

use clap::Parser;
use wavelift_e2e::conformance::gtest::{self, Report};
use wavelift_e2e::conformance::journal::{Journal, Key, Verdict};
use wavelift_e2e::conformance::suite::{Case, SUITES, Suite, matches, sample};
use wavelift_e2e::product::Tier;
use wavelift_e2e::tools::{in_parallel, work_dir};

const EXCLUSIONS: &str = include_str!("../conformance/exclusions.txt");

/// Runs AMD's library test suites. A run resumes where the last one with the same --results stopped.
#[derive(Parser)]
struct Options {
    /// Only these suites.
    #[arg(long, value_delimiter = ',', value_parser = SUITES.iter().map(|suite| suite.name).collect::<Vec<_>>())]
    suite: Vec<String>,
    /// The targets.
    #[arg(long, value_delimiter = ',', default_value = "gfx90a,gfx942,gfx1030,gfx1100,gfx1201")]
    gpu: Vec<String>,
    /// This many cases of each suite on each target, instead of the suite's own number.
    #[arg(long)]
    sample: Option<usize>,
    /// Which sample.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Only the programs whose name matches; * stands for any text.
    #[arg(long, default_value = "*")]
    program: String,
    /// Only the cases whose name matches.
    #[arg(long, default_value = "*")]
    case: String,
    /// Run one part of the cases, such as 2/8. Put the parts' .tsv files in one folder for the whole table.
    #[arg(long, default_value = "1/1", value_parser = parse_shard)]
    shard: (usize, usize),
    /// Run again the cases that failed, crashed or went over time.
    #[arg(long)]
    retry: bool,
    /// Seconds after which a case is stopped and counted apart.
    #[arg(long, default_value_t = 120)]
    limit: u64,
    /// What runs the kernels.
    #[arg(long, default_value = "lazy")]
    tier: Tier,
    /// How many programs at a time.
    #[arg(long, default_value = "1")]
    jobs: std::num::NonZeroUsize,
    /// The folder for the journal, the table and the output of failed cases [default: target/e2e/conformance].
    #[arg(long)]
    results: Option<PathBuf>,
    /// Print the Debian packages of the suites, and stop.
    #[arg(long)]
    packages: bool,
}

fn parse_shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers.filter(|&(index, count)| (1..=count).contains(&index)).ok_or("expected a part and a count, such as 2/8")
}

/// One suite on one target.
struct Run<'a> {
    options: &'a Options,
    suite: &'a Suite,
    gpu: &'a str,
    results: &'a Path,
    journal: &'a Mutex<Journal>,
    /// How many cases, and which. Each target has a sample of its own.
    size: usize,
    seed: String,
    /// The folder of what the programs read.
    inputs: PathBuf,
}

impl Run<'_> {
    fn command(&self, program: &str) -> Command {
        let mut command = self.options.tier.unlimited_command(self.gpu);
        self.suite.configure(command.arg(program), &self.inputs);
        // rocFFT would compile each kernel anew in each process.
        command.env("ROCFFT_RTC_CACHE_PATH", self.results.join("rocfft-kernels.db"));
        // The programs make and drop large vectors all the time, and would spend most of it in page faults.
        command.env(
            "GLIBC_TUNABLES",
            "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000:glibc.malloc.hugetlb=1",
        );
        command
    }

    fn key(&self, case: &Case) -> Key {
        [self.suite.name.into(), self.gpu.into(), case.id()]
    }

    /// This shard's cases. A program that cannot list its cases counts as one crash.
    fn cases(&self) -> Vec<Case> {
        let Options { program: programs, case: pattern, shard: (index, count), .. } = self.options;
        let mut cases = Vec::new();
        for program in self.suite.programs().into_iter().filter(|path| matches(&format!("*/{programs}"), path)) {
            let names = gtest::list(self.command(&program), self.suite.filter).unwrap_or_else(|outcome| {
                eprintln!("{outcome}");
                vec!["(listing)".into()]
            });
            let wanted = names.into_iter().filter(|name| matches(pattern, name));
            cases.extend(wanted.map(|name| Case { program: program.clone(), name }));
        }
        sample(cases, self.size, &self.seed).into_iter().skip(index - 1).step_by(*count).collect()
    }

    fn is_excluded(&self, case: &Case) -> bool {
        let patterns =
            EXCLUSIONS.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once("  "));
        patterns.into_iter().any(|(pattern, _reason)| matches(pattern, &self.key(case).join(" ")))
    }

    fn record(&self, case: &Case, Report { verdict, time, log, .. }: Report) {
        if verdict.is_failure() || verdict == Verdict::TooLarge {
            // Case names can be longer than a file's.
            let path =
                self.results.join(format!("{}.log", &blake3::hash(self.key(case).concat().as_bytes()).to_hex()[..12]));
            let program = format!("{:?}", self.command(&case.program)).replace('"', "");
            std::fs::write(&path, format!("{program} --gtest_filter='{}'\n{log}", case.name))
                .expect("a writable folder");
            eprintln!("{}: {} on {} ({})", verdict.label(), case.id(), self.gpu, path.display());
        }
        self.journal.lock().unwrap().record(self.key(case), verdict, time.as_secs_f64()).expect("a writable journal");
    }

    /// Runs what the journal lacks, and says whether the shard is free of failures.
    fn complete(&self) -> bool {
        let cases = self.cases();
        let verdict = |case| self.journal.lock().unwrap().verdict(&self.key(case));
        let is_due = |old: Verdict| self.options.retry && (old.is_failure() || old == Verdict::TooLarge);
        let (excluded, due): (Vec<_>, Vec<_>) =
            cases.iter().filter(|case| verdict(case).is_none_or(is_due)).partition(|case| self.is_excluded(case));
        for case in excluded {
            self.journal.lock().unwrap().record(self.key(case), Verdict::Excluded, 0.0).expect("a writable journal");
        }
        let done = Mutex::new(cases.len() - due.len());
        let programs: Vec<_> = due.chunk_by(|one, other| one.program == other.program).collect();
        in_parallel(&programs, self.options.jobs.get(), |cases_of_program| {
            let program = &cases_of_program[0].program;
            let names: BTreeSet<_> = cases_of_program.iter().map(|case| case.name.clone()).collect();
            gtest::run(
                || self.command(program),
                names,
                Duration::from_secs(self.options.limit),
                |report| {
                    let case = Case { program: program.clone(), name: report.name.clone() };
                    self.record(&case, report);
                    let mut done = done.lock().unwrap();
                    *done += 1;
                    if *done * 50 / cases.len() != (*done - 1) * 50 / cases.len() {
                        eprintln!("{} on {}: {done}/{}", self.suite.name, self.gpu, cases.len());
                    }
                },
            );
        });
        if cases.is_empty() {
            eprintln!("{} on {}: no case matches", self.suite.name, self.gpu);
        }
        !cases.iter().filter_map(verdict).any(Verdict::is_failure)
    }
}

fn main() -> std::io::Result<ExitCode> {
    let options = Options::parse();
    let suites =
        SUITES.iter().filter(|suite| options.suite.is_empty() || options.suite.iter().any(|name| name == suite.name));
    if options.packages {
        suites.for_each(|suite| println!("{}", suite.package));
        return Ok(ExitCode::SUCCESS);
    }
    let results = options.results.clone().unwrap_or_else(|| work_dir().join("conformance"));
    std::fs::create_dir_all(&results)?;
    let results = results.canonicalize()?;
    let journal = Mutex::new(Journal::open(&results, &format!("shard-{}-of-{}", options.shard.0, options.shard.1))?);
    let mut clean = true;
    for suite in suites {
        for gpu in options.gpu.iter().filter(|gpu| suite.runs_on(gpu)) {
            let (size, seed) = (options.sample.unwrap_or(suite.default_size(gpu)), format!("{}-{gpu}", options.seed));
            let inputs = results.join(format!("{}-{size}-{seed}", suite.name));
            suite.prepare(&inputs, size, &seed)?;
            clean &= Run { options: &options, suite, gpu, results: &results, journal: &journal, size, seed, inputs }
                .complete();
        }
    }
    let table = journal.into_inner().unwrap().table();
    print!("{table}");
    std::fs::write(results.join("table.md"), table)?;
    Ok(ExitCode::from(u8::from(!clean)))
}
