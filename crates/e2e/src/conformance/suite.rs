//! Which suites there are, and which of their cases a run takes.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::process::Command;

use super::table::Table;
use crate::tools::{Outcome, wrapped};

/// A Debian package of GoogleTest programs.
#[derive(Debug)]
pub struct Suite {
    /// The name in options and in the table.
    pub name: &'static str,
    /// The package.
    pub package: &'static str,
    /// The programs' names, as a `find` pattern.
    programs: &'static str,
    /// Which of their cases belong to the suite, as a GoogleTest filter.
    pub filter: &'static str,
    /// Arguments for every program.
    arguments: &'static [&'static str],
    /// Variables for every program.
    environment: &'static [(&'static str, &'static str)],
    /// Where the programs read their cases from, if that takes long.
    table: Option<Table>,
    /// The targets that the package has no code for.
    lacks: &'static [&'static str],
    /// The targets on which every case runs.
    whole_on: &'static [&'static str],
    /// How many cases run on other targets.
    sample: usize,
}

const WAVE64_AND_WAVE32: &[&str] = &["gfx90a", "gfx1100"];
/// By default these programs print nothing for a case that passes.
const PRINT_PASSES: &[(&str, &str)] = &[("GTEST_LISTENER", "PASS_LINE_IN_LOG")];

/// Every suite. rocFFT's `bitwise_repro` cases need a database from an earlier run, and it skips what needs more than
/// the GiB of host and device memory that it is told of. Debian lacks the matrices of rocSOLVER's `CSRRF` cases.
#[rustfmt::skip]
pub const SUITES: &[Suite] = &[
    Suite { whole_on: WAVE64_AND_WAVE32, ..Suite::new("rocrand", "librocrand1-tests", "test_*", 300) },
    // Each case would run three times, with other random data.
    Suite { whole_on: WAVE64_AND_WAVE32, environment: &[("ROCPRIM_TEST_RUNS", "1")],
            ..Suite::new("rocprim", "librocprim-tests", "test_*", 1000) },
    Suite { filter: "*quick*-*known_bug*", table: Some(Table::ROCBLAS), environment: PRINT_PASSES,
            ..Suite::new("rocblas", "librocblas5-tests", "rocblas-test", 5000) },
    // It would compile its kernels in a child that it polls without rest.
    Suite { filter: "-*bitwise_repro*", arguments: &["--seed=1", "--R=4", "--V=4"],
            environment: &[("ROCFFT_RTC_PROCESS", "0")],
            ..Suite::new("rocfft", "librocfft0-tests", "rocfft-test", 1000) },
    Suite { lacks: &["gfx1030"], ..Suite::new("rocwmma", "librocwmma-tests-validate", "*-validate", 200) },
    Suite { filter: "*quick*", table: Some(Table::ROCSPARSE), environment: PRINT_PASSES,
            ..Suite::new("rocsparse", "librocsparse1-tests", "rocsparse-test", 1000) },
    Suite { filter: "checkin_lapack*-*CSRRF*", ..Suite::new("rocsolver", "librocsolver0-tests", "rocsolver-test", 2000) },
    Suite { filter: "-*nightly*:*known_bug*", lacks: &["gfx942", "gfx1030"], environment: PRINT_PASSES,
            ..Suite::new("hipblaslt", "libhipblaslt1-tests", "hipblaslt-test", 1000) },
    Suite::new("hipcub", "libhipcub-tests", "test_*", 200),
    Suite::new("rocalution", "librocalution1-tests", "rocalution-test", 200),
];

/// One GoogleTest case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Case {
    /// The program's path.
    pub program: String,
    /// `Group.name`.
    pub name: String,
}

impl Case {
    /// `program:Group.name`, without the program's folder.
    pub fn id(&self) -> String {
        format!("{}:{}", Path::new(&self.program).file_name().unwrap_or_default().display(), self.name)
    }
}

impl Suite {
    const fn new(name: &'static str, package: &'static str, programs: &'static str, sample: usize) -> Self {
        Self {
            name,
            package,
            programs,
            filter: "*",
            arguments: &[],
            environment: &[],
            table: None,
            lacks: &[],
            whole_on: &[],
            sample,
        }
    }

    /// Whether the package has code for `gpu`.
    pub fn runs_on(&self, gpu: &str) -> bool {
        !self.lacks.contains(&gpu)
    }

    /// Where its programs are, and the libraries that some of them need.
    pub fn folder(&self) -> String {
        format!("/usr/libexec/rocm/{}", self.package.trim_end_matches("-validate"))
    }

    /// The paths of the installed programs.
    pub fn programs(&self) -> Vec<String> {
        let mut find = wrapped("find");
        find.arg(self.folder()).args(["-type", "f", "-executable", "-name", self.programs]);
        let mut programs: Vec<_> = Outcome::of(&mut find).succeeded().stdout.lines().map(str::to_owned).collect();
        programs.sort();
        programs
    }

    /// Writes into `folder` what the programs read, for a sample of this size.
    pub fn prepare(&self, folder: &Path, size: usize, seed: &str) -> io::Result<()> {
        // Some records are for other GPUs, or for types that their function lacks.
        self.table.as_ref().map_or(Ok(()), |table| table.write_sample(folder, size.saturating_add(size / 4), seed))
    }

    /// Completes the command of one of its programs. `folder` has been prepared.
    pub fn configure(&self, command: &mut Command, folder: &Path) {
        command.args(self.arguments).envs(self.environment.iter().copied()).env("LD_LIBRARY_PATH", self.folder());
        self.table.iter().for_each(|table| table.select(command, folder));
    }

    /// How many cases a full run takes on `gpu`.
    pub fn default_size(&self, gpu: &str) -> usize {
        if self.whole_on.contains(&gpu) { usize::MAX } else { self.sample }
    }
}

/// Takes `size` cases by seed, evenly from the groups, and sorts them. A larger sample contains a smaller one.
pub fn sample(cases: Vec<Case>, size: usize, seed: &str) -> Vec<Case> {
    let mut drawn: Vec<_> = cases.into_iter().map(|case| (draw(&case, seed), case)).collect();
    drawn.sort();
    let mut taken = HashMap::new();
    drawn.sort_by_cached_key(|(_, case)| {
        let group = (case.program.clone(), case.name.split('.').next().map(str::to_owned));
        *taken.entry(group).and_modify(|count| *count += 1).or_insert(0)
    });
    let mut cases: Vec<_> = drawn.into_iter().take(size).map(|(_, case)| case).collect();
    cases.sort();
    cases
}

fn draw(case: &Case, seed: &str) -> [u8; 32] {
    blake3::hash(format!("{seed} {}", case.id()).as_bytes()).into()
}

/// Whether `text` matches `pattern`, in which `*` stands for any text.
pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let between = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    between.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_even_and_grows_by_extension() {
        let case = |name| Case { program: "/a/test".into(), name };
        let large = (0..500).map(|index| case(format!("Large.{index}")));
        let cases: Vec<_> = large.chain((0..3).map(|index| case(format!("Small.{index}")))).collect();
        let (few, more) = (sample(cases.clone(), 6, "1"), sample(cases.clone(), 50, "1"));
        assert_eq!(few.iter().filter(|case| case.name.starts_with("Small")).count(), 3);
        assert!(few.iter().all(|case| more.contains(case)));
        assert_ne!(few, sample(cases, 6, "2"));
    }

    #[test]
    fn stars_match_any_text() {
        assert!(matches("a*", "abc") && matches("*b*d", "abcd") && matches("abc", "abc") && matches("a**c", "ac"));
        assert!(!matches("a*a", "a") && !matches("*c*b*", "abc") && !matches("ab", "abc"));
    }
}
