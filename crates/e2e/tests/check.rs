//! `wavelift check`: planted bugs are reported at their lines, and correct programs are not reported.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::Value;
use wavelift_e2e::hip::{Program, TIME_LIMIT, gpus};
use wavelift_e2e::product::{Tier, limited};
use wavelift_e2e::tools::{Outcome, scratch_dir, source};

const FOUND: i32 = 66;

/// The cases of `bugs.hip` that end the process, each with the kind of its finding.
const FATAL: [(&str, &str); 7] = [
    ("use_after_free", "use after free"),
    ("host_pointer", "host pointer"),
    ("null_pointer", "null pointer"),
    ("write_before_the_start", "out of bounds"),
    ("misaligned_atomic", "misaligned atomic"),
    ("flag_is_never_set", "no progress"),
    ("wave_never_comes_to_the_barrier", "barrier never completes"),
];

/// A check, and a line of `bugs.hip`.
type Lines = BTreeSet<(String, u64)>;

fn bugs() -> Program {
    Program::build_with("bugs", &gpus(), &["-g"])
}

/// Runs `wavelift check` with these options. `program` adds the program. Gives the findings too.
fn check(gpu: &str, options: &[&str], program: impl FnOnce(&mut Command) -> &mut Command) -> (Outcome, Vec<Value>) {
    let (scratch, mut command) = (scratch_dir(), limited(TIME_LIMIT));
    let json = scratch.path().join("findings.json");
    let outcome =
        Outcome::of(program(command.args(["check", "--gpu", gpu, "--json"]).arg(&json).args(options).arg("--")));
    let report: Value = serde_json::from_slice(&fs::read(json).unwrap()).unwrap_or_else(|_| panic!("{outcome}"));
    (outcome, report["runs"][0]["findings"].as_array().unwrap().clone())
}

fn planted(gpu: &str, options: &[&str], cases: &[&str]) -> (Outcome, Vec<Value>) {
    check(gpu, options, |command| command.arg(bugs().path).args(cases).env("PLANT_BUGS", "1"))
}

fn marked(ending: &str) -> Lines {
    let text = fs::read_to_string(source("hip/bugs.hip")).unwrap();
    let mark = |(number, line): (u64, &str)| {
        let check = line.split_once("// finds ")?.1.strip_suffix(ending)?;
        (!check.contains(' ')).then(|| (check.to_owned(), number))
    };
    (1..).zip(text.lines()).filter_map(mark).collect()
}

/// For each place that is part of the bug, its innermost line in `bugs.hip`.
fn reported(findings: &[Value]) -> Lines {
    let mut lines = Lines::new();
    for finding in findings {
        let check = finding["check"].as_str().unwrap();
        for place in
            finding["places"].as_array().unwrap().iter().filter(|place| place["offset"].is_u64() || check == "leak")
        {
            let mut frames = place["frames"].as_array().unwrap().iter();
            let own = frames.find(|frame| frame["file"].as_str().is_some_and(|file| file.ends_with("bugs.hip")));
            lines.insert((check.to_owned(), own.and_then(|frame| frame["line"].as_u64()).unwrap_or(0)));
        }
    }
    lines
}

#[test]
fn each_planted_bug_is_reported_at_its_line() {
    for gpu in gpus() {
        let (outcome, findings) = planted(&gpu, &["--also", "leak,global-race"], &[]);
        let (expected, found) = (marked(""), reported(&findings));
        let (missed, extra) =
            (Vec::from_iter(expected.difference(&found)), Vec::from_iter(found.difference(&expected)));
        assert!(missed.is_empty() && extra.is_empty(), "missed {missed:?}, and did not expect {extra:?}\n{outcome}");
        assert_eq!(outcome.status.code(), Some(FOUND));
    }
}

#[test]
fn a_bug_that_ends_the_program_is_reported_too() {
    for gpu in gpus() {
        let mut found = Lines::new();
        for (case, kind) in FATAL {
            let (outcome, findings) = planted(&gpu, &["--timeout", "1"], &[case]);
            assert!(findings.len() == 1 && findings[0]["kind"] == kind, "{outcome}");
            assert_eq!(outcome.status.code(), Some(FOUND));
            found.extend(reported(&findings));
        }
        assert_eq!(found, marked(" when dying"), "on {gpu}");
    }
}

#[test]
fn the_corrected_twins_are_silent() {
    for gpu in gpus() {
        let runs = [("leak,global-race", Vec::new()), ("global-race", FATAL.map(|(case, _)| case).to_vec())];
        for (more, cases) in runs {
            check(&gpu, &["--also", more], |command| command.arg(bugs().path).args(cases)).0.succeeded();
        }
    }
}

#[test]
fn correct_programs_are_silent() {
    for gpu in gpus() {
        for name in ["kernels", "waves", "features", "services", "streams"] {
            check(&gpu, &[], |command| command.arg(Program::build(name).path)).0.succeeded();
        }
    }
}

#[test]
fn a_report_shows_the_source_the_lane_and_who_made_and_freed_the_memory() {
    let (outcome, _) = planted(&gpus()[0], &[], &["use_after_free"]);
    let phrases = [
        "error[memory]: use after free: write of 4 bytes",
        "|   out[ID] = ID;",
        "workgroup (0, 0, 0), wave 0, lane 0",
        "kernel: store_kernel(unsigned int*, unsigned int*, int)",
        "0 bytes into 1024 bytes of GPU 0's memory",
        "|   if (bug) check(hipFree(pointer));",
        "|   check(hipMalloc(&pointer, 1024));",
    ];
    phrases.iter().for_each(|phrase| assert!(outcome.stderr.contains(phrase), "no {phrase:?} in {outcome}"));
}

#[test]
fn options_choose_the_checks_and_kernels_and_suppress_findings() {
    let (gpu, scratch) = (&gpus()[0], scratch_dir());
    let [rules, sarif] = ["rules", "sarif"].map(|name| scratch.path().join(name).display().to_string());
    fs::write(&rules, "# accepted\nrace:^write_after\n*:nothing at all\n").unwrap();
    let options = ["--only", "race", "--kernel", "after_write|past_the_end", "--suppress", &rules, "--sarif", &sarif];
    let (outcome, findings) = planted(gpu, &options, &[]);
    assert!(findings.len() == 1 && outcome.stderr.ends_with("1 finding, 1 suppressed\n"), "{outcome}");
    assert!(findings[0]["kernel"].as_str().unwrap().starts_with("read_after_write_kernel("));
    assert!(findings[0]["count"].as_u64().unwrap() > 1, "repeats are counted: {outcome}");

    let log: Value = serde_json::from_slice(&fs::read(sarif).unwrap()).unwrap();
    let result = &log["runs"][0]["results"][0];
    for place in ["locations", "relatedLocations"].map(|list| &result[list][0]["physicalLocation"]) {
        assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with("hip/bugs.hip"));
        assert!(marked("").contains(&("race".into(), place["region"]["startLine"].as_u64().unwrap())));
    }
}

#[test]
fn a_fault_under_a_plain_run_names_its_source_line() {
    let (_, line) = marked(" when dying").into_iter().find(|(check, _)| check == "memory").unwrap();
    for tier in [Tier::Interpreter, Tier::Compiled] {
        let outcome = Outcome::of(bugs().command(&gpus()[0], tier).arg("null_pointer").env("PLANT_BUGS", "1"));
        assert!(outcome.stderr.contains(&format!("bugs.hip:{line}:")), "{outcome}");
    }
}
