//! The runtime's own threads.

use std::thread::JoinHandle;

use crate::{Result, Status};

pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let thread = wavelift_backend::thread::spawn(name, body);
    thread.map_err(|error| Status::OutOfResources.because(format_args!("cannot start a thread: {error}")))
}

/// Waits for a thread that has been told to stop, unless a client's callback is asking from that very thread.
pub(crate) fn join(thread: Option<JoinHandle<()>>) {
    use std::os::unix::thread::JoinHandleExt;
    // SAFETY: `pthread_self` has no preconditions.
    let current = unsafe { libc::pthread_self() };
    if let Some(thread) = thread.filter(|thread| thread.as_pthread_t() != current) {
        // A panic there has already been printed.
        let _ = thread.join();
    }
}
