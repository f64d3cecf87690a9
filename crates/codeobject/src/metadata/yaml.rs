//! YAML to and from a tree of values, in the forms that LLVM reads and writes.

use std::fmt::Write;

use rmpv::Value;
use yaml_rust2::Yaml;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::{Marker, TScalarStyle};

use super::{Dialect, MAX_DEPTH, too_deep};
use crate::{Error, Result};

/// Reads the first document of `text`.
pub(super) fn parse(text: &str) -> Result<Value> {
    let position = |marker: &Marker| text.char_indices().nth(marker.index()).map_or(text.len(), |(at, _)| at) as u64;
    let mut parser = Parser::new_from_str(text);
    let mut open: Vec<Vec<Value>> = Vec::new();
    loop {
        let (event, marker) = parser.next_token().map_err(|error| {
            Error::malformed(position(error.marker()), format!("the metadata is not YAML: {}", error.info()))
        })?;
        let value = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                return Err(too_deep(position(&marker)));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd => Value::Array(open.pop().unwrap_or_default()),
            Event::MappingEnd => {
                let mut items = open.pop().unwrap_or_default().into_iter();
                Value::Map(std::iter::from_fn(|| Some((items.next()?, items.next()?))).collect())
            }
            Event::Scalar(scalar, style, _, tag) => {
                let is_text = style != TScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
                if is_text { scalar.into() } else { plain_scalar(&scalar) }
            }
            // Aliases can multiply a document's size, and LLVM has none.
            Event::Alias(_) => return Err(Error::unsupported(position(&marker), "an alias in the metadata")),
            Event::StreamEnd => return Err(Error::malformed(0, "the metadata is empty")),
            _ => continue,
        };
        match open.last_mut() {
            Some(items) => items.push(value),
            None => return Ok(value),
        }
    }
}

fn plain_scalar(text: &str) -> Value {
    if let Ok(number) = text.parse::<u64>() {
        return number.into();
    }
    match Yaml::from_str(text) {
        Yaml::Integer(number) => number.into(),
        Yaml::Boolean(flag) => flag.into(),
        Yaml::Null => Value::Nil,
        other => other.as_f64().map_or_else(|| text.into(), Value::from),
    }
}

/// Writes one document.
pub(super) fn print(value: &Value, dialect: Dialect) -> String {
    let mut printer = Printer { text: "---\n".to_owned(), dialect };
    printer.block(value, 0);
    printer.text + "...\n"
}

struct Printer {
    text: String,
    dialect: Dialect,
}

impl Printer {
    /// Writes whole lines. The first is already indented.
    fn block(&mut self, value: &Value, indent: usize) {
        let margin = |index: usize| " ".repeat(if index == 0 { 0 } else { indent });
        match value {
            Value::Map(pairs) if is_block(value) => {
                for (index, (key, value)) in pairs.iter().enumerate() {
                    self.text += &margin(index);
                    self.flow(key);
                    self.text += &if is_block(value) { format!(":\n{}", " ".repeat(indent + 2)) } else { ": ".into() };
                    self.block(value, indent + 2);
                }
            }
            Value::Array(items) if is_block(value) => {
                for (index, item) in items.iter().enumerate() {
                    self.text += &(margin(index) + "- ");
                    self.block(item, indent + 2);
                }
            }
            _ => {
                self.flow(value);
                self.text.push('\n');
            }
        }
    }

    fn flow(&mut self, value: &Value) {
        match value {
            Value::Nil => self.text.push('~'),
            Value::Boolean(_) | Value::Integer(_) => self.text += &value.to_string(),
            Value::F32(number) => self.text += &format!("{number:?}"),
            Value::F64(number) => self.text += &format!("{number:?}"),
            Value::String(text) => self.string(&String::from_utf8_lossy(text.as_bytes())),
            Value::Binary(bytes) | Value::Ext(_, bytes) => self.text += &format!("{bytes:?}"),
            Value::Array(items) => {
                self.text.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.text += if index == 0 { "" } else { ", " };
                    self.flow(item);
                }
                self.text.push(']');
            }
            Value::Map(pairs) => {
                self.text.push('{');
                for (index, (key, value)) in pairs.iter().enumerate() {
                    self.text += if index == 0 { "" } else { ", " };
                    self.flow(key);
                    self.text += ": ";
                    self.flow(value);
                }
                self.text.push('}');
            }
        }
    }

    fn string(&mut self, text: &str) {
        let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
        let looks_typed = !plain_scalar(text).is_str()
            || text.parse::<f64>().is_ok()
            || ["y", "n", "yes", "no", "on", "off", "true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
        if !looks_typed && !text.starts_with("...") && text.chars().all(is_word) {
            return self.text.push_str(text);
        }
        // From version 3 LLVM guesses a scalar's type even inside quotes.
        self.text += if looks_typed && self.dialect == Dialect::V3 { "!str \"" } else { "\"" };
        for c in text.chars() {
            match c {
                '"' | '\\' => self.text.extend(['\\', c]),
                _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}') => {
                    write!(self.text, "\\u{:04x}", u32::from(c)).expect("writing to a String cannot fail");
                }
                _ => self.text.push(c),
            }
        }
        self.text.push('"');
    }
}

/// Whether a value takes lines of its own. Lists of numbers do not.
fn is_block(value: &Value) -> bool {
    match value {
        Value::Map(pairs) => !pairs.is_empty(),
        Value::Array(items) => !items.iter().all(Value::is_number),
        _ => false,
    }
}
