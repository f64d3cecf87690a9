//! Finds the libraries that belong to this command, and preloads them into a program.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, bail, ensure};

/// The runtime. Its soname is ROCr's, but no other file has this name.
pub const RUNTIME: &str = "libhsa_runtime64.so";
/// The runtime's unversioned name, and the stand-in for the kernel driver.
pub const SHIM: &str = "libwavelift_shim.so";

/// The folder that holds the libraries and the compiler.
pub struct Installation {
    pub folder: PathBuf,
}

impl Installation {
    /// Looks beside the command, where Cargo builds them, and in `../lib/wavelift`, where packages put them.
    pub fn find() -> anyhow::Result<Self> {
        let command = std::env::current_exe().context("cannot tell where the wavelift command is")?;
        let beside = command.parent().context("the wavelift command is in no folder")?;
        let folders = [beside.to_owned(), beside.with_file_name("lib").join("wavelift")];
        let is_complete = |folder: &PathBuf| [RUNTIME, SHIM].iter().all(|file| folder.join(file).is_file());
        match folders.iter().find(|folder| is_complete(folder)) {
            Some(folder) => Ok(Self { folder: folder.clone() }),
            None => bail!(
                "{RUNTIME} and {SHIM} are in neither {} nor {}. `cargo install` installs only this command: \
                 get the rest with `pip install git+URL`, from the same URL. In a checkout, run `make build`",
                folders[0].display(),
                folders[1].display()
            ),
        }
    }

    /// Makes `command` and its children use this runtime, whatever their RPATH says.
    pub fn preload(&self, command: &mut Command) -> anyhow::Result<()> {
        let has_any = |bytes: &[u8]| self.folder.as_os_str().as_bytes().iter().any(|byte| bytes.contains(byte));
        let mut libraries = [RUNTIME, SHIM].map(|file| self.folder.join(file).into_os_string());
        if has_any(b" :") {
            // LD_PRELOAD splits at spaces and has no quoting. LD_LIBRARY_PATH does not split there.
            ensure!(
                !has_any(b":;"),
                "the dynamic linker cannot load from {:?}: move it to a plainer path",
                self.folder
            );
            extend(command, "LD_LIBRARY_PATH", self.folder.as_os_str());
            libraries = [RUNTIME, SHIM].map(OsString::from);
        }
        extend(command, "LD_PRELOAD", &libraries.join(OsStr::new(":")));
        // AddressSanitizer refuses to start unless it is the first library. Ours do not replace malloc.
        extend(command, "ASAN_OPTIONS", OsStr::new("verify_asan_link_order=0"));
        Ok(())
    }
}

/// Adds to the end of a list in a variable. What the user preloads, such as a tracer, stays in front.
fn extend(command: &mut Command, variable: &str, items: &OsStr) {
    let mut value = std::env::var_os(variable).unwrap_or_default();
    if !value.is_empty() {
        value.push(":");
    }
    value.push(items);
    command.env(variable, value);
}
