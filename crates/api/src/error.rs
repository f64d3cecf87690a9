//! What can go wrong.

/// The result of this crate's functions.
pub type Result<T> = std::result::Result<T, Error>;

/// Why something could not be done.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The GPU's name or a `WAVELIFT_*` variable makes no sense.
    #[error("{0}")]
    Settings(String),
    /// The file is damaged, or is of no known format.
    #[error(transparent)]
    Format(#[from] wavelift_codeobject::Error),
    /// The file has no code for the device, or not the kernel that was asked for.
    #[error("{0}")]
    NotFound(String),
    /// A launch's grid or arguments do not suit the kernel, or a slice's length does not suit a buffer.
    #[error("{0}")]
    Mismatch(String),
    /// A kernel failed. The text says where and why. Launches that were waiting behind it did not run.
    #[error("{0}")]
    Fault(String),
    /// The runtime refused, for want of memory for instance.
    #[error(transparent)]
    Runtime(#[from] wavelift_runtime::Error),
}

/// The message, so that it reads well from `unwrap` and from `main`.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
