//! The findings that a user has accepted.

use std::str::FromStr;

use regex_lite::Regex;

use super::Finding;
use crate::Check;

/// Lines of `CHECK:REGEX`, where the check may be `*`. Lines that start with `#` are comments.
#[derive(Debug, Default)]
pub struct Suppressions(Vec<(Option<Check>, Regex)>);

impl FromStr for Suppressions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rule = |line: &str| {
            let (check, pattern) = line.split_once(':').ok_or("expected CHECK:REGEX")?;
            let check = Some(check.trim()).filter(|&check| check != "*").map(str::parse).transpose()?;
            Ok((check, Regex::new(pattern.trim()).map_err(|error| error.to_string())?))
        };
        let lines =
            (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let rules =
            lines.map(|(number, line)| rule(line).map_err(|problem: String| format!("line {number}: {problem}")));
        rules.collect::<Result<_, _>>().map(Self)
    }
}

impl Suppressions {
    /// Whether a rule matches the finding's kernel, or the function, the module or the `file:line` of any of its frames.
    pub fn covers(&self, finding: &Finding) -> bool {
        let frames = finding.places.iter().flat_map(|place| &place.frames);
        let names = frames.flat_map(|frame| {
            let line = frame.file.as_ref().zip(frame.line).map(|(file, line)| format!("{file}:{line}"));
            [frame.function.clone(), frame.module.clone(), line]
        });
        let names: Vec<_> = names.chain([finding.kernel.clone()]).flatten().collect();
        let mut rules = self.0.iter().filter(|(check, _)| check.is_none_or(|check| check == finding.check));
        rules.any(|(_, pattern)| names.iter().any(|name| pattern.is_match(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Frame, Place};

    #[test]
    fn a_rule_matches_its_check_by_kernel_or_line() {
        let frames = vec![Frame { file: Some("src/scan.hip".into()), line: Some(41), ..Frame::default() }];
        let (kernel, places) = (Some("ns::scan(int*)".into()), vec![Place { frames, ..Place::default() }]);
        let finding = Finding { kernel, places, ..Finding::new(Check::Race, "race", String::new()) };
        let covers = |text: &str| text.parse::<Suppressions>().unwrap().covers(&finding);
        assert!(covers("race:^ns::") && covers("# why\n\n * : scan\\.hip:41$"));
        assert!(!covers("memory:^ns::") && !covers("race:scan\\.hip:4$") && !covers(""));
    }

    #[test]
    fn a_bad_line_is_named() {
        for text in ["\nrace", "\nraces:x", "\nrace:("] {
            assert!(text.parse::<Suppressions>().unwrap_err().starts_with("line 2: "));
        }
    }
}
