//! The record of finished cases, from which a run resumes and the table is made.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It passed.
    Passed,
    /// One of its checks failed.
    Failed,
    /// Its process ended before it did.
    Crashed,
    /// The suite skipped it.
    Skipped,
    /// It was stopped at the time limit.
    TooLarge,
    /// It is in the list of exclusions, and did not run.
    Excluded,
}

const VERDICTS: [(Verdict, &str); 6] = [
    (Verdict::Passed, "passed"),
    (Verdict::Failed, "failed"),
    (Verdict::Crashed, "crashed"),
    (Verdict::Skipped, "skipped"),
    (Verdict::TooLarge, "over time"),
    (Verdict::Excluded, "excluded"),
];

impl Verdict {
    /// The word in the journal and the table.
    pub fn label(self) -> &'static str {
        VERDICTS[self as usize].1
    }

    /// Whether it makes the run fail.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Crashed)
    }
}

/// Suite, target and case.
pub type Key = [String; 3];

/// Files of tab-separated lines: suite, target, case, verdict, seconds. A case's last line counts.
pub struct Journal {
    entries: BTreeMap<Key, (Verdict, f64)>,
    file: File,
}

impl Journal {
    /// Reads every `.tsv` file in `dir`, so that shards add up, and appends to `NAME.tsv`.
    pub fn open(dir: &Path, name: &str) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(dir.join(format!("{name}.tsv")))?;
        let mut paths = dir.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "tsv"));
        paths.sort_by_key(|path| path.metadata().and_then(|metadata| metadata.modified()).ok());
        let mut entries = BTreeMap::new();
        for path in paths {
            entries.extend(std::fs::read_to_string(path)?.lines().filter_map(parse_line));
        }
        Ok(Self { entries, file })
    }

    /// How the case ended, if it has run.
    pub fn verdict(&self, key: &Key) -> Option<Verdict> {
        self.entries.get(key).map(|&(verdict, _)| verdict)
    }

    /// Notes a finished case.
    pub fn record(&mut self, key: Key, verdict: Verdict, seconds: f64) -> io::Result<()> {
        self.file.write_all(format!("{}\t{}\t{seconds:.3}\n", key.join("\t"), verdict.label()).as_bytes())?;
        self.entries.insert(key, (verdict, seconds));
        Ok(())
    }

    /// A Markdown table with a row for each suite and target.
    pub fn table(&self) -> String {
        let mut rows = BTreeMap::<_, ([usize; VERDICTS.len()], f64)>::new();
        for ([suite, gpu, _], &(verdict, seconds)) in &self.entries {
            let (counts, total) = rows.entry((suite, gpu)).or_default();
            counts[verdict as usize] += 1;
            *total += seconds;
        }
        let labels = VERDICTS.map(|(_, label)| label).join(" | ");
        let mut table =
            format!("| suite | target | {labels} | seconds |\n|---|---|{}\n", "--:|".repeat(VERDICTS.len() + 1));
        for ((suite, gpu), (counts, seconds)) in rows {
            table += &format!(
                "| {suite} | {gpu} | {} | {seconds:.0} |\n",
                counts.map(|count| count.to_string()).join(" | ")
            );
        }
        table
    }
}

fn parse_line(line: &str) -> Option<(Key, (Verdict, f64))> {
    let [suite, gpu, case, label, seconds] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
    let (verdict, _) = VERDICTS.into_iter().find(|&(_, known)| known == label)?;
    Some(([suite, gpu, case].map(str::to_owned), (verdict, seconds.parse().ok()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_add_up_and_a_later_verdict_replaces_an_earlier() {
        let dir = tempfile::tempdir().unwrap();
        let key = |case: &str| ["rocprim", "gfx90a", case].map(str::to_owned);
        let mut first = Journal::open(dir.path(), "1").unwrap();
        first.record(key("a"), Verdict::Failed, 9.0).unwrap();
        first.record(key("a"), Verdict::Passed, 2.0).unwrap();
        Journal::open(dir.path(), "2").unwrap().record(key("b"), Verdict::TooLarge, 120.0).unwrap();
        let table = Journal::open(dir.path(), "1").unwrap().table();
        assert_eq!(table.lines().last(), Some("| rocprim | gfx90a | 1 | 0 | 0 | 0 | 1 | 0 | 122 |"));
    }
}
