//! Threads inside someone else's process.

use std::io;
use std::mem::MaybeUninit;
use std::thread::{Builder, JoinHandle};

use crate::cores::unpinned;

/// Passes recurse over long chains of instructions, and compiled kernels spill. Only what is touched costs memory.
const STACK_BYTES: usize = 256 << 20;

/// Starts a thread with a large stack and all cores, to which none of the client's asynchronous signals go.
pub fn spawn<T: Send + 'static>(name: &str, body: impl FnOnce() -> T + Send + 'static) -> io::Result<JoinHandle<T>> {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read. The new thread inherits the mask, and ours is put back.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for synchronous in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGPROF] {
            libc::sigdelset(blocked.as_mut_ptr(), synchronous);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
        let thread = unpinned(|| Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(body));
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        thread
    }
}
