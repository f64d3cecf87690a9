//! The helper runs with an empty environment, so it must know by itself where libLLVM is.

fn main() {
    let directory = std::env::var("DEP_LLVM_22_LIBDIR").expect("llvm-sys names LLVM's library directory");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{directory}");
    println!("cargo::rerun-if-changed=build.rs");
}
