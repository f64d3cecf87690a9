//! Runs a child process that gets the signals sent to this one.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

const ENDING_SIGNALS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
const OTHER_SIGNALS: [c_int; 2] = [libc::SIGUSR1, libc::SIGUSR2];

static CHILD: AtomicI32 = AtomicI32::new(0);
static INTERRUPTION: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    if ENDING_SIGNALS.contains(&signal) {
        INTERRUPTION.store(signal, SeqCst);
    }
    let child = CHILD.load(SeqCst);
    // SAFETY: the kernel passes a valid `info`, and `kill` may be called in a handler.
    unsafe {
        // What the terminal sends has reached the child too.
        if child != 0 && (*info).si_code != libc::SI_KERNEL {
            libc::kill(child, signal);
        }
    }
}

/// Runs `command` to its end. It cannot outlive this process.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    // SAFETY: `forward` and the closure call only functions that are safe in a handler and after `fork`.
    unsafe {
        for signal in ENDING_SIGNALS.into_iter().chain(OTHER_SIGNALS) {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            // A signal that `nohup` or the shell ignores stays ignored in the child.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = forward as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    let early = INTERRUPTION.load(SeqCst);
    CHILD.store(child.id() as i32, SeqCst);
    if early != 0 {
        // SAFETY: the process is our own child, which has not been waited for.
        unsafe { libc::kill(child.id() as i32, early) };
    }
    let status = child.wait();
    CHILD.store(0, SeqCst);
    status
}

/// The signal that asked this process to end, if one has.
pub fn interruption() -> Option<c_int> {
    Some(INTERRUPTION.load(SeqCst)).filter(|&signal| signal != 0)
}

/// Ends this process by `signal`, without a core dump to replace the child's.
pub fn die_of(signal: c_int) -> ! {
    // SAFETY: these calls take no pointers and change only this process, which is ending.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    std::process::exit(128 + signal)
}
