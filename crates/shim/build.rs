//! Names the library `libhsa-runtime64.so` and makes it depend on `libhsa-runtime64.so.1`.

use std::path::PathBuf;
use std::process::Command;

fn main() {
    // Cargo cannot link one cdylib against another, so an empty library with the runtime's name stands in.
    let stand_in = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("runtime.so");
    let status = Command::new(std::env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into()))
        .args(["-shared", "-nostdlib", "-Wl,-soname,libhsa-runtime64.so.1", "-xc", "/dev/null", "-o"])
        .arg(&stand_in)
        .status();
    assert!(status.is_ok_and(|status| status.success()), "cc could not make {}", stand_in.display());
    for argument in ["-Wl,-soname,libhsa-runtime64.so", "-Wl,--no-as-needed", &stand_in.to_string_lossy()] {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
