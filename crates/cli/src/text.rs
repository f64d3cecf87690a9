//! Tables, and text that is safe to show on a terminal.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

/// Text from a file or a path, with control characters escaped.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Without an early exit the test is vectorised, and nearly all text passes it.
        if self.0.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte)) {
            return f.write_str(self.0);
        }
        self.0
            .chars()
            .try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) })
    }
}

/// Writes rows with their columns lined up.
pub fn write_table<const N: usize>(
    out: &mut dyn Write,
    indent: usize,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    /// One long cell does not widen every row.
    const WIDEST_COLUMN: usize = SPACES.len() - 2;
    const SPACES: &str = "                                          ";
    let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST_COLUMN)
    });
    let mut line = String::new();
    for row in rows {
        line.clear();
        let mut padding = indent;
        for (cell, width) in row.iter().zip(widths) {
            line += &SPACES[..padding];
            line += cell;
            padding = width.saturating_sub(cell.chars().count()) + 2;
        }
        writeln!(out, "{}", Printable(line.trim_end()))?;
    }
    Ok(())
}

/// A number of bytes in the largest binary unit that it fills.
pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let amount = format!("{:.1}", bytes as f64 / (1u64 << (10 * power)) as f64);
    format!("{} {}", amount.trim_end_matches(".0"), ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}
