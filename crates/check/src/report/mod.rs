//! Findings: their log, and their forms for people and for tools.

mod sarif;
mod suppress;
mod text;

use std::io::{self, BufRead};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::sarif::sarif;
pub use self::suppress::Suppressions;
use crate::Check;

/// One bug, however often it struck. `Display` gives the report for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The check that found it.
    pub check: Check,
    /// A few words that are the same for all bugs of its sort.
    pub kind: String,
    /// What happened, the first time.
    pub title: String,
    /// The kernel, demangled.
    pub kernel: Option<String>,
    /// Where it happened, and then other places that have a part in it.
    pub places: Vec<Place>,
    /// More that is known.
    pub notes: Vec<String>,
    /// How many times a wave did it, or how many allocations leaked.
    pub count: u64,
}

/// An instruction of a kernel, or a stack of the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// What happened there.
    pub label: String,
    /// Innermost first. A kernel without debug information has none.
    pub frames: Vec<Frame>,
    /// The instruction's offset in its code object.
    pub offset: Option<u64>,
    /// The instruction, disassembled.
    pub instruction: Option<String>,
    /// The workgroup's id.
    pub workgroup: Option<[u32; 3]>,
    /// The wave's index in its workgroup.
    pub wave: Option<u32>,
    /// The lane's index in its wave.
    pub lane: Option<u32>,
}

/// A function, inlined or not, and a position in it. `Display` gives one line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// Demangled.
    pub function: Option<String>,
    /// The source file.
    pub file: Option<String>,
    /// From 1.
    pub line: Option<u32>,
    /// From 1.
    pub column: Option<u32>,
    /// On the host, the program or library.
    pub module: Option<String>,
}

/// A line of the log. The numbers tie repeats to their finding.
#[derive(Serialize, Deserialize)]
pub(crate) enum Record {
    Found(u64, Finding),
    Repeated(u64, u64),
}

impl Finding {
    pub(crate) fn new(check: Check, kind: &str, title: String) -> Self {
        Self { check, kind: kind.into(), title, kernel: None, places: Vec::new(), notes: Vec::new(), count: 1 }
    }

    /// Reads a log. Findings of one kind in one kernel at the same source lines become one.
    pub fn read_log(log: impl BufRead) -> io::Result<Vec<Self>> {
        let (mut findings, mut by_number, mut by_place) =
            (Vec::<Self>::new(), FxHashMap::default(), FxHashMap::default());
        for line in log.lines() {
            match serde_json::from_str(&line?)? {
                Record::Found(number, finding) => {
                    let position = |place: &Place| match place.source() {
                        Some(frame) => (frame.file.clone(), frame.line.map(u64::from)),
                        None => (place.offset.is_none().then(|| format!("{:?}", place.frames)), place.offset),
                    };
                    let mut places: Vec<_> = finding.places.iter().map(position).collect();
                    places.sort();
                    // The title of a leak has its size.
                    let what = if finding.check == Check::Leak { &finding.title } else { &finding.kind };
                    let key = (finding.check, what.clone(), finding.kernel.clone(), places);
                    let index = *by_place.entry(key).or_insert(findings.len());
                    match findings.get_mut(index) {
                        Some(first) => first.count += finding.count,
                        None => findings.push(finding),
                    }
                    by_number.insert(number, index);
                }
                Record::Repeated(number, count) => {
                    by_number.get(&number).into_iter().for_each(|&index| findings[index].count += count)
                }
            }
        }
        Ok(findings)
    }
}

impl Place {
    /// The frame to show: the innermost with a line that is the user's own, and not in a system header.
    pub fn source(&self) -> Option<&Frame> {
        const SYSTEM: [&str; 5] = ["/usr/include/", "/usr/lib/", "/include/hip/", "/lib/clang/", "/include/c++/"];
        let with_lines = || self.frames.iter().filter(|frame| frame.file.is_some() && frame.line.is_some());
        let is_own =
            |frame: &&Frame| frame.file.as_ref().is_some_and(|file| !SYSTEM.iter().any(|part| file.contains(part)));
        with_lines().find(is_own).or_else(|| with_lines().next())
    }
}
