//! SARIF 2.1.0, which code review tools show beside the source.

use std::path::Path;

use serde_json::{Value, json};

use super::{Finding, Place};
use crate::Check;

/// A log of one run. Files below `root` are named relative to it, as review tools expect of a repository's.
pub fn sarif<'a>(findings: impl Iterator<Item = &'a Finding>, root: &Path) -> Value {
    let result = |finding: &Finding| {
        let kernel = finding.kernel.iter().map(|kernel| format!("kernel: {kernel}"));
        let lines: Vec<_> = [finding.title.clone()].into_iter().chain(kernel).chain(finding.notes.clone()).collect();
        let mut locations = finding.places.iter().enumerate().map(|(id, place)| location(id, place, root));
        json!({
            "ruleId": finding.check.name(),
            "level": "error",
            "message": {"text": plain(&lines.join("\n"))},
            "occurrenceCount": finding.count,
            "locations": Vec::from_iter(locations.next()),
            "relatedLocations": Vec::from_iter(locations),
        })
    };
    let rules = Check::ALL.map(|check| json!({"id": check.name()}));
    let driver = json!({"name": "wavelift", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": Vec::from_iter(findings.map(result))}]})
}

fn location(id: usize, place: &Place, root: &Path) -> Value {
    let mut location = json!({"id": id, "message": {"text": plain(&place.label)}});
    if let Some((frame, file)) = place.source().and_then(|frame| Some((frame, frame.file.as_ref()?))) {
        let region = json!({"startLine": frame.line, "startColumn": frame.column.unwrap_or(1)});
        location["physicalLocation"] =
            json!({"artifactLocation": {"uri": uri(Path::new(file), root)}, "region": region});
    } else if let Some(offset) = place.offset {
        location["physicalLocation"] = json!({"address": {"absoluteAddress": offset, "kind": "instruction"}});
    }
    location
}

/// In a message, braces make placeholders, and brackets make links.
fn plain(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]")
}

fn uri(file: &Path, root: &Path) -> String {
    let file = file.strip_prefix(root).unwrap_or(file);
    let encode = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let path: String = file.as_os_str().as_encoded_bytes().iter().map(encode).collect();
    if file.is_absolute() { format!("file://{path}") } else { path }
}
