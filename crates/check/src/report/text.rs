//! Findings as a compiler would print them.

use std::fmt::{self, Display, Formatter};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::{Finding, Frame, Place};

/// Debug information can name any file, so only this much of one is searched for a line.
const MOST_SOURCE_BYTES: u64 = 64 << 20;
const MARGIN: usize = 5;

/// Names and source lines come from the user's files, and go to a terminal.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

impl Frame {
    /// `file:line:column`, relative to the working directory if it is below it.
    pub(super) fn position(&self) -> Option<String> {
        let (file, here) = (Path::new(self.file.as_ref()?), std::env::current_dir().unwrap_or_default());
        let numbers: String =
            [self.line, self.column].into_iter().map_while(|number| Some(format!(":{}", number?))).collect();
        Some(format!("{}{numbers}", file.strip_prefix(here).unwrap_or(file).display()))
    }

    fn excerpt(&self) -> Option<String> {
        let path = Path::new(self.file.as_ref()?);
        let file = path.is_file().then(|| File::open(path).ok())??;
        let line = BufReader::new(file.take(MOST_SOURCE_BYTES)).split(b'\n').nth(self.line?.checked_sub(1)? as usize)?;
        Some(printable(&String::from_utf8_lossy(&line.ok()?)))
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let module = self.module.as_ref().and_then(|path| Path::new(path).file_name());
        let place = self
            .position()
            .map(|position| format!("at {position}"))
            .or(module.map(|name| format!("in {}", name.display())));
        let parts: Vec<_> = self.function.clone().into_iter().chain(place).collect();
        f.write_str(&printable(&parts.join(" ")))
    }
}

impl Place {
    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut label = self.label.clone();
        if let Some([x, y, z]) = self.workgroup {
            let index = |(name, index): (&str, Option<u32>)| Some(format!(", {name} {}", index?));
            let within: String = [("wave", self.wave), ("lane", self.lane)].into_iter().filter_map(index).collect();
            label += &format!(" (workgroup ({x}, {y}, {z}){within})");
        }
        let source = self.source();
        let position =
            source.and_then(Frame::position).or(self.offset.map(|offset| format!("{offset:#x} in the code object")));
        writeln!(f, "{:MARGIN$}--> {}", "", printable(&position.unwrap_or("the host".into())))?;
        match source.and_then(|frame| Some((frame, frame.excerpt()?))) {
            Some((frame, text)) => {
                let indent = text.len() - text.trim_start().len();
                let column = frame.column.map_or(indent, |column| column as usize - 1).min(text.len());
                writeln!(f, "{:>MARGIN$} | {}", frame.line.unwrap_or(0), text.trim_end())?;
                writeln!(f, "{:MARGIN$} | {:column$}^ {label}", "", "", column = column.min(u16::MAX.into()))?;
            }
            None => writeln!(f, "{:MARGIN$} | {label}", "")?,
        }
        if let Some(instruction) = &self.instruction {
            writeln!(f, "{:MARGIN$} = instruction: {instruction}", "")?;
        }
        if self.frames.len() > 1 || source.is_none() {
            let names = ["in:", if self.offset.is_some() { "inlined into:" } else { "called from:" }];
            for (depth, frame) in self.frames.iter().enumerate() {
                writeln!(f, "{:MARGIN$} = {} {frame}", "", names[depth.min(1)])?;
            }
        }
        Ok(())
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "error[{}]: {}", self.check.name(), self.title)?;
        self.places.iter().try_for_each(|place| place.write(f))?;
        if let Some(kernel) = &self.kernel {
            writeln!(f, "{:MARGIN$} = kernel: {}", "", printable(kernel))?;
        }
        let repeats = (self.count > 1).then(|| format!("this happened {} times", self.count));
        self.notes.iter().chain(&repeats).try_for_each(|note| writeln!(f, "{:MARGIN$} = note: {note}", ""))
    }
}
