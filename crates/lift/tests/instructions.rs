//! Instructions against the values that the manuals give. `cases/README.md` describes the files.

mod harness;

#[test]
fn every_case_gives_its_expected_values() {
    let filter = std::env::var("CASES").unwrap_or_default();
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).expect("the folder exists");
    let paths = folder.map(|entry| entry.expect("the folder is readable").path());
    let (mut runs, mut failures) = (0, Vec::new());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "s")) {
        let (more_runs, more_failures) = harness::run_file(&path, &filter);
        runs += more_runs;
        failures.extend(more_failures);
    }
    assert!(failures.is_empty(), "{} of {runs} runs failed:\n{}", failures.len(), failures.join("\n"));
    assert!(runs > 0, "no case matches");
}
