//! The helper, as its client sees it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use wavelift_llvm_client::protocol::{HOST_CPU, Request};
use wavelift_llvm_client::{Error, Helper};

fn start() -> Helper {
    Helper::start(Path::new(env!("CARGO_BIN_EXE_wavelift-llvm"))).unwrap()
}

fn request(text: &str) -> Request {
    let (passes, triple) = ("function(instcombine)".into(), "x86_64-unknown-linux-gnu".into());
    Request { text: text.into(), passes, triple, cpu: HOST_CPU.into(), features: "-avx512f".into() }
}

const ANSWER: &str = "define i32 @answer() { %x = mul i32 6, 7 \n ret i32 %x }";

#[test]
fn it_explains_a_bad_module_and_compiles_the_next() {
    let helper = start();
    let refusal = helper.compile(&request("define i32 @f() { ret i32 %missing }")).unwrap_err();
    assert!(matches!(&refusal, Error::Refused(message) if message.contains("%missing")), "{refusal}");
    let object = helper.compile(&request(ANSWER)).unwrap();
    let mov_eax_42_ret = [0xb8, 42, 0, 0, 0, 0xc3];
    assert!(object.starts_with(b"\x7fELF") && object.windows(6).any(|code| code == mov_eax_42_ret));
}

#[test]
fn it_is_no_child_of_the_client() {
    static SIGNALLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: i32) {
        SIGNALLED.store(true, Ordering::SeqCst);
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::signal(libc::SIGCHLD, note as *const () as usize) };
    let helper = start();
    helper.compile(&request(ANSWER)).unwrap();
    // SAFETY: no status is asked for.
    assert_eq!(unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) }, -1);
    helper.abort();
    assert!(matches!(helper.compile(&request(ANSWER)), Err(Error::Lost(_))));
    assert!(!SIGNALLED.load(Ordering::SeqCst));
}

#[test]
fn a_missing_program_is_an_error() {
    assert_eq!(Helper::start(Path::new("/no/such/helper")).unwrap_err().kind(), std::io::ErrorKind::NotFound);
}
