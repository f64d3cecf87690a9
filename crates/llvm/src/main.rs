//! `wavelift-llvm CLIENT_PID`: answers compile requests on the socket that is its standard input.

mod compile;

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::LazyLock;

use wavelift_llvm_client::protocol::{Request, write_answer};

/// LLVM recurses over long chains of instructions.
const STACK_BYTES: usize = 512 << 20;

// SAFETY: nothing else in this process uses standard input.
static SOCKET: LazyLock<UnixStream> = LazyLock::new(|| unsafe { UnixStream::from_raw_fd(libc::STDIN_FILENO) });

fn main() -> ExitCode {
    let Some(client) = std::env::args().nth(1).and_then(|text| text.parse::<libc::pid_t>().ok()) else {
        eprintln!("wavelift-llvm compiles kernels for wavelift's runtime, which starts it. Try `wavelift --help`.");
        return ExitCode::from(2);
    };
    let mut none = MaybeUninit::uninit();
    // SAFETY: undoes what the client passed on: its open files, of which nothing here knows, and its signal mask.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
    if std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| exit(serve().is_ok())).is_ok() {
        wait_for_end_of(client);
    }
    exit(true)
}

fn serve() -> io::Result<()> {
    compile::initialise(|message| {
        exit(write_answer(&*SOCKET, &Err(message)).is_ok());
    });
    loop {
        write_answer(&*SOCKET, &compile::compile(&Request::read(&*SOCKET)?))?;
    }
}

/// Returns when the socket closes or the client ends: its forked children may keep the socket open.
fn wait_for_end_of(client: libc::pid_t) {
    // SAFETY: no memory is involved. On failure it gives -1, which `poll` passes over.
    let process = unsafe { libc::syscall(libc::SYS_pidfd_open, client, 0) } as i32;
    let watch = |fd, events| libc::pollfd { fd, events, revents: 0 };
    let mut watched = [watch(SOCKET.as_raw_fd(), libc::POLLRDHUP), watch(process, libc::POLLIN)];
    // SAFETY: the array has that many entries.
    while unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, -1) } <= 0 {}
}

/// Skips LLVM's destructors, which must not run while another thread compiles.
fn exit(success: bool) -> ! {
    // SAFETY: there is nothing to flush.
    unsafe { libc::_exit((!success).into()) }
}
