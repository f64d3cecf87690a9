//! Checks every format against files that LLVM's tools write, and against what those tools read.

mod containers;
mod damage;
mod metadata;
mod objects;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

/// A folder to run tools in.
struct Workshop(tempfile::TempDir);

impl Workshop {
    fn new() -> Self {
        let workshop = Self(tempfile::tempdir().unwrap());
        workshop.write("sample.cl", include_str!("sample.cl"));
        workshop.write("sample.hip", include_str!("sample.hip"));
        workshop
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Runs a command whose words are split at spaces, and returns its output.
    fn run(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let output = Command::new(words.next().unwrap()).args(words).current_dir(&self.0).output().expect(line);
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

/// `sample.cl`, built one way.
struct Sample {
    version: u8,
    target: &'static str,
    assembly: String,
    unlinked: Vec<u8>,
    bytes: Vec<u8>,
    /// What `llvm-readelf` prints of the symbols and notes.
    readelf: String,
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let builds = [
        (2, "gfx900:xnack-"),
        (2, "gfx906:sramecc-:xnack+"),
        (3, "gfx908:sramecc+:xnack-"),
        (4, "gfx90a:xnack+"),
        (4, "gfx1030"),
        (5, "gfx942:sramecc-"),
        (5, "gfx1100"),
        (6, "gfx1201"),
        (6, "gfx10-3-generic"),
    ];
    let workshop = Workshop::new();
    let build = |(version, target)| {
        let llvm = if version < 4 { 15 } else { 22 };
        let clang = format!("clang-{llvm} -target amdgcn-amd-amdhsa -mcpu={target} -mcode-object-version={version}");
        let clang = format!("{clang} -nogpulib -cl-std=CL2.0 -cl-kernel-arg-info -O1 sample.cl");
        workshop.run(&format!("{clang} -c -o sample.o"));
        workshop.run("ld.lld-22 -shared sample.o -o sample.co");
        Sample {
            version,
            target,
            assembly: workshop.run(&format!("{clang} -S -o -")),
            unlinked: workshop.read("sample.o"),
            bytes: workshop.read("sample.co"),
            readelf: workshop.run("llvm-readelf-22 --symbols --notes sample.co"),
        }
    };
    builds.into_iter().map(build).collect()
});
