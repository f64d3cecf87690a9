//! Starts `wavelift-llvm`, the process that turns LLVM IR into object files, and speaks its protocol.
//!
//! LLVM stays out of the client, which may hold an LLVM of its own, fork, or exit in mid-compile. The two talk over a
//! socket that is the helper's standard input, and the helper ends when the client or that socket does.

pub mod protocol;
mod spawn;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use protocol::Request;

/// The helper's file name.
pub const PROGRAM: &str = "wavelift-llvm";

/// No kernel is worth more of LLVM's time.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Why there is no object file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// LLVM refused the request. The helper can take another.
    #[error("LLVM: {0}")]
    Refused(String),
    /// The helper has ended, or has run out of time.
    #[error("{PROGRAM} gave no answer; it may have crashed, or libLLVM 22 may be missing ({0})")]
    Lost(#[from] io::Error),
}

/// A running helper. It ends when this is dropped.
#[derive(Debug)]
pub struct Helper(UnixStream);

impl Helper {
    /// Starts a helper that is no child of this process: `wait` never finds it, and it raises no `SIGCHLD`.
    pub fn start(program: &Path) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(TIME_LIMIT))?;
        let mut command = Command::new(program);
        // The client's preloads and library path are for the client. A harness may be waiting for its output to close.
        command.env_clear().stdin(std::os::fd::OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        spawn::detached(command.arg(std::process::id().to_string()))?;
        Ok(Self(ours))
    }

    /// Compiles one module. Only one thread at a time may call it.
    pub fn compile(&self, request: &Request) -> Result<Vec<u8>, Error> {
        request.write(&self.0)?;
        protocol::read_answer(&self.0)?.map_err(Error::Refused)
    }

    /// Ends the helper now. A compile in progress fails.
    pub fn abort(&self) {
        // It fails only if the helper is gone already.
        _ = self.0.shutdown(Shutdown::Both);
    }
}
