//! Starts a process that the caller's `wait` and `SIGCHLD` handler never see.
//!
//! A child made by `clone` with no exit signal is such a process, but only until it calls `exec`. So that child starts
//! the program and exits, which leaves the program an orphan.

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;

const STACK_BYTES: usize = 256 << 10;

struct Errand<'a> {
    command: &'a mut Command,
    outcome: io::Result<()>,
}

extern "C" fn run(errand: *mut c_void) -> c_int {
    // SAFETY: it is the `Errand` of `detached`, whose thread is suspended until this returns.
    let errand = unsafe { &mut *errand.cast::<Errand<'_>>() };
    errand.outcome = errand.command.spawn().map(drop);
    0
}

pub(crate) fn detached(command: &mut Command) -> io::Result<()> {
    // In a process group of its own, it outlives a Ctrl-C that the client handles.
    let mut errand = Errand { command: command.process_group(0), outcome: Err(io::ErrorKind::Interrupted.into()) };
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the child shares our memory and thread-local storage, and in effect is this thread, which waits for it.
    // It has a stack of its own, and with signals blocked none of the client's handlers runs in it.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        match libc::clone(run, top.cast(), libc::CLONE_VM | libc::CLONE_VFORK, (&raw mut errand).cast()) {
            -1 => errand.outcome = Err(io::Error::last_os_error()),
            child => _ = libc::waitpid(child, std::ptr::null_mut(), libc::__WCLONE),
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
    }
    errand.outcome
}
