//! Chooses the GPU to stand in for, from the device code in the running program.
//!
//! Each process chooses for itself when it starts the runtime, so the choice is right behind a script or a test runner.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use wavelift_codeobject::container::{self, Holder};
use wavelift_codeobject::{CodeObject, Error};
use wavelift_isa::{FeatureSetting, Target, TargetId};

/// A library can hold thousands of bundles, nearly always for the same targets. Starting up reads only this many.
const BUNDLES_READ: usize = 8;

/// The GPU for this process: `requested`, or else one that its code runs on, or else gfx90a.
///
/// `HSA_XNACK` sets XNACK, unless `requested` does. If the program has no code for the GPU, standard error says which
/// targets it has.
pub fn choose_gpu(requested: Option<TargetId>) -> TargetId {
    let binaries = binaries_of_this_process();
    let mut gpu = requested.unwrap_or_else(|| best_gpu(&binaries));
    if gpu.target.supports_xnack() && requested.is_none_or(|requested| requested.xnack == FeatureSetting::Any) {
        // As in ROCr, any other value counts as none.
        gpu.xnack = match std::env::var("HSA_XNACK").as_deref() {
            Ok("0") => FeatureSetting::Off,
            Ok("1") => FeatureSetting::On,
            _ => gpu.xnack,
        };
    }
    let gpu = gpu.with_gpu_defaults();
    for complaint in binaries.iter().filter_map(|binary| binary.complaint(gpu)) {
        // Nothing can be done if standard error is closed.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("wavelift: {complaint}\n").as_bytes());
    }
    gpu
}

/// The executable if it has device code, and otherwise the loaded libraries that have some.
fn binaries_of_this_process() -> Vec<Binary> {
    let executable = std::env::current_exe().unwrap_or_default();
    if let Some(binary) = File::open("/proc/self/exe").ok().and_then(|file| Binary::read(&executable, file)) {
        return vec![binary];
    }
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let mut libraries: Vec<PathBuf> = String::from_utf8_lossy(&maps)
        .lines()
        .filter(|line| line.split(' ').nth(1) == Some("r-xp"))
        .filter_map(|line| Some(line[line.find('/')?..].into()))
        .collect();
    libraries.dedup();
    libraries.iter().filter_map(|path| Binary::read(path, File::open(path).ok()?)).collect()
}

/// The device code of one executable or library.
struct Binary {
    path: PathBuf,
    /// The targets of each bundle. A program needs one from each.
    bundles: Vec<Vec<String>>,
}

/// Ends a scan: enough has been read, or the rest is damaged, which is for the loader to report.
struct Stop;

impl From<Error> for Stop {
    fn from(_: Error) -> Self {
        Self
    }
}

impl Binary {
    /// `None` if the file has no code for a particular GPU.
    fn read(path: &Path, file: impl Read + Seek) -> Option<Self> {
        let mut bundles: Vec<Vec<Option<String>>> = Vec::new();
        let mut last = None;
        let _ = container::scan(file, |image| {
            // OpenMP wraps each target's image on its own, and needs just one of them.
            let is_bundled = !matches!(image.location.holder, Holder::Bare | Holder::OffloadBinary);
            let group = Some(is_bundled.then_some(image.location.holder_offset));
            if std::mem::replace(&mut last, group) != group {
                if bundles.len() == BUNDLES_READ {
                    return Err(Stop);
                }
                bundles.push(Vec::new());
            }
            let target = match image.labelled_target() {
                Some(target) => Some(target),
                None => CodeObject::parse(&image.read()?).ok().map(|object| object.target().clone()),
            };
            bundles.last_mut().ok_or(Stop)?.push(target.map(|target| target.to_string()));
            Ok(())
        });
        // An image without a target is SPIR-V or bitcode, which is compiled for whichever GPU there is.
        let bundles: Vec<Vec<String>> = bundles.into_iter().filter_map(|images| images.into_iter().collect()).collect();
        bundles.iter().any(|images| !images.is_empty()).then(|| Self { path: path.to_owned(), bundles })
    }

    fn bundles_that_load(&self, gpu: TargetId) -> usize {
        let loads = |code: &String| code.parse::<TargetId>().is_ok_and(|code| code.loads_on(gpu));
        self.bundles.iter().filter(|images| images.iter().any(loads)).count()
    }

    fn complaint(&self, gpu: TargetId) -> Option<String> {
        if self.bundles_that_load(gpu) > 0 {
            return None;
        }
        let mut targets: Vec<&str> = self.bundles.iter().flatten().map(String::as_str).collect();
        targets.sort_unstable();
        targets.dedup();
        let advice = match candidates(std::slice::from_ref(self)).next() {
            Some(other) => format!("run it with --gpu {other} (or WAVELIFT_GPU={other}), or rebuild"),
            None => "wavelift runs none of those; rebuild".to_owned(),
        };
        Some(format!(
            "{:?} has no code for {gpu}, only for {}: {advice} it with --offload-arch={}",
            self.path,
            targets.join(", "),
            gpu.target
        ))
    }
}

/// A GPU for each target in `binaries`, in the files' order.
fn candidates(binaries: &[Binary]) -> impl Iterator<Item = TargetId> {
    let targets = binaries.iter().flat_map(|binary| binary.bundles.iter().flatten());
    targets.filter_map(|text| {
        let code: TargetId = text.parse().ok()?;
        let target = Target::PRINCIPAL.into_iter().chain(Target::gpus()).find(|gpu| gpu.runs(code.target))?;
        let sramecc = if target.supports_sramecc() { code.sramecc } else { FeatureSetting::Any };
        Some(TargetId { target, sramecc, ..code })
    })
}

/// The GPU that loads the most. Among equals gfx90a comes first, then the usual features, then the files' order.
fn best_gpu(binaries: &[Binary]) -> TargetId {
    let default = TargetId::from(Target::GFX90A);
    let rank = |gpu: &TargetId| {
        let gpu = gpu.with_gpu_defaults();
        let loaded: usize = binaries.iter().map(|binary| binary.bundles_that_load(gpu)).sum();
        let is_unusual = gpu != TargetId::from(gpu.target).with_gpu_defaults();
        (std::cmp::Reverse(loaded), gpu.target != default.target, is_unusual)
    };
    candidates(binaries).min_by_key(rank).unwrap_or(default)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binary(bundles: &[&[&str]]) -> Binary {
        let bundles = bundles.iter().map(|images| images.iter().map(|&target| target.to_owned()).collect()).collect();
        Binary { path: "app".into(), bundles }
    }

    #[test]
    fn the_choice_runs_the_programs_code() {
        let cases: &[(&[&[&str]], &str)] = &[
            (&[], "gfx90a"),
            (&[&["gfx803"]], "gfx90a"),
            (&[&["gfx803", "gfx1030"]], "gfx1030"),
            (&[&["gfx1030", "gfx90a"]], "gfx90a"),
            (&[&["gfx90a:xnack+", "gfx90a:xnack-"]], "gfx90a:xnack-"),
            (&[&["gfx942:xnack+"]], "gfx942:xnack+"),
            (&[&["gfx11-generic"]], "gfx1100"),
            (&[&["gfx90a", "gfx1100"], &["gfx1100"]], "gfx1100"),
        ];
        for (bundles, expected) in cases {
            assert_eq!(best_gpu(&[binary(bundles)]).to_string(), *expected, "{bundles:?}");
        }
    }

    #[test]
    fn a_mismatch_lists_the_programs_targets() {
        let program = binary(&[&["gfx1100", "gfx1030"]]);
        assert_eq!(program.complaint(Target::GFX1030.into()), None);
        let complaint = program.complaint(Target::GFX90A.into()).unwrap();
        assert!(complaint.contains("no code for gfx90a, only for gfx1030, gfx1100"), "{complaint}");
    }
}
