//! The runtime's own threads.

use std::mem::MaybeUninit;
use std::thread::JoinHandle;

use crate::{Result, Status};

/// Kernels are translated and clients' callbacks run on these threads, so they get a main thread's stack.
const STACK: usize = 8 << 20;

/// Starts a thread that takes none of the process's asynchronous signals, which are the client's business.
pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises one set and `pthread_sigmask` the other.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for synchronous in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGPROF] {
            libc::sigdelset(blocked.as_mut_ptr(), synchronous);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let thread = std::thread::Builder::new().name(name.to_owned()).stack_size(STACK).spawn(body);
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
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
