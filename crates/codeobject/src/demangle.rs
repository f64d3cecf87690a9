//! Kernel names as they were in the source.

use std::borrow::Cow;
use std::fmt;

/// A short mangled name can expand without bound. Past this many bytes it is left as it is.
const LONGEST_NAME: usize = 1 << 16;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// The C++ declaration that `symbol` encodes, or `symbol` itself if it encodes none.
///
/// ```
/// assert_eq!(wavelift_codeobject::demangle("_Z5saxpyfPKfPf"), "saxpy(float, float const*, float*)");
/// assert_eq!(wavelift_codeobject::demangle("f"), "f");
/// ```
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    let expand = || {
        // Without the prefix, a kernel called `f` would be read as the type `float`.
        let parsed = cpp_demangle::Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
        let mut text = Bounded(String::new());
        parsed.structured_demangle(&mut text, &cpp_demangle::DemangleOptions::new()).ok()?;
        Some(text.0)
    };
    expand().map_or(symbol.into(), Cow::Owned)
}
