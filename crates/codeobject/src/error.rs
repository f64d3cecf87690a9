//! The crate's one error type.

/// The result of reading or writing a format.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where.
#[derive(Debug, thiserror::Error)]
#[error("at offset {offset:#x}: {kind}")]
pub struct Error {
    /// The position in the input of the structure at fault.
    pub offset: u64,
    /// The fault.
    pub kind: ErrorKind,
}

/// The ways in which an input can be refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is cut short or contradicts its format.
    #[error("{0}")]
    Malformed(String),
    /// The input is valid, but uses something that this crate does not handle.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The input is past a stated limit.
    #[error("{what} is over the limit of {limit}")]
    Limit {
        /// What is too large.
        what: String,
        /// The most that is accepted.
        limit: u64,
    },
    /// A relocation needs an external symbol that nobody defined.
    #[error("symbol {0:?} is undefined")]
    UndefinedSymbol(String),
    /// The fault is inside a compressed bundle. Its offset counts decompressed bytes.
    #[error("in the decompressed bundle, {0}")]
    Compressed(Box<Error>),
    /// The input could not be read or decompressed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// The same error, for an input that itself starts at `start` in a larger one.
    #[must_use]
    pub fn moved(self, start: u64) -> Self {
        Self { offset: self.offset.saturating_add(start), ..self }
    }

    pub(crate) fn malformed(offset: u64, message: impl ToString) -> Self {
        Self { offset, kind: ErrorKind::Malformed(message.to_string()) }
    }

    pub(crate) fn unsupported(offset: u64, what: impl ToString) -> Self {
        Self { offset, kind: ErrorKind::Unsupported(what.to_string()) }
    }

    #[cfg(feature = "containers")]
    pub(crate) fn io(offset: u64, error: std::io::Error) -> Self {
        Self { offset, kind: error.into() }
    }

    pub(crate) fn limit(offset: u64, what: impl ToString, limit: u64) -> Self {
        Self { offset, kind: ErrorKind::Limit { what: what.to_string(), limit } }
    }
}

/// Gives a library's error the offset that it lacks.
pub(crate) trait At<T> {
    fn at(self, offset: u64) -> Result<T>;
}

impl<T, E: std::fmt::Display> At<T> for Result<T, E> {
    fn at(self, offset: u64) -> Result<T> {
        self.map_err(|error| Error::malformed(offset, error))
    }
}

/// The `size` bytes at `offset`, or an error that names `what` does not fit.
pub(crate) fn slice<'a>(data: &'a [u8], offset: u64, size: u64, what: &str) -> Result<&'a [u8]> {
    let range = || Some(usize::try_from(offset).ok()?..usize::try_from(offset.checked_add(size)?).ok()?);
    range().and_then(|range| data.get(range)).ok_or_else(|| {
        Error::malformed(offset, format!("{what} takes {size} bytes, but the input ends at {:#x}", data.len()))
    })
}

/// The `N` bytes at `offset` of a record whose size has been checked.
pub(crate) fn bytes_at<const N: usize>(record: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| record[offset + index])
}
