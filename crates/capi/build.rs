//! Gives the library ROCr's soname and symbol version.

fn main() {
    println!("cargo::rerun-if-changed=versions.map");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={}/versions.map", env!("CARGO_MANIFEST_DIR"));
    // The runtime's threads may outlive a client's `dlclose`, so the code must stay.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-runtime64.so.1,-z,nodelete");
    // It notes the process's cores before an OpenMP library pins the main thread.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,initfirst");
}
