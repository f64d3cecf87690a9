//! When kernels are compiled, and what the disk cache saves.

use std::fs;
use std::path::Path;

use wavelift_backend::{FaultKind, Settings, Tiering};
use wavelift_cpu::{CpuBackend, Options};
use wavelift_ir::Space;

use crate::kernels::{increment, kernel};
use crate::launch;

const SHAPE: [u32; 3] = [64, 1, 1];

fn backend(tiering: Tiering, cache: Option<&Path>, change: impl FnOnce(&mut Options)) -> CpuBackend {
    let mut options = Options { dump: None, ..Options::from_env().unwrap() };
    change(&mut options);
    let settings = Settings { tiering, threads: 2, cache_dir: cache.map(Into::into), ..Settings::default() };
    CpuBackend::with_options(&settings, options).unwrap()
}

/// A helper that ends without an answer, as one that crashes does.
fn break_helper(options: &mut Options) {
    options.helper = "/bin/false".into();
}

fn increments_once(backend: &CpuBackend) -> bool {
    let mut data = [0; 64];
    launch(backend, &backend.prepare_function("k/../\n", increment()).unwrap(), 1, 64, &mut data).is_ok()
        && data == [1; 64]
}

#[test]
fn a_hot_kernel_is_compiled_and_loses_no_workgroup_in_the_switch() {
    let backend = backend(Tiering::Lazy, None, |_| ());
    let (kernel, mut data) = (backend.prepare_function("hot", increment()).unwrap(), vec![0; 64 << 12]);
    let mut launches = 0;
    while !backend.is_compiled(&kernel, SHAPE) {
        launch(&backend, &kernel, 1 << 12, 64, &mut data).unwrap();
        launches += 1;
        assert!(launches < 50_000, "it was never compiled");
    }
    launch(&backend, &kernel, 1 << 12, 64, &mut data).unwrap();
    assert!(launches > 0 && data.iter().all(|&count| count == launches + 1));
}

#[test]
fn a_crashing_helper_costs_only_speed_unless_tiering_is_eager() {
    let lazy = backend(Tiering::Lazy, None, break_helper);
    let (kernel, mut data) = (lazy.prepare_function("hot", increment()).unwrap(), vec![0; 64 << 12]);
    (0..100).for_each(|_| launch(&lazy, &kernel, 1 << 12, 64, &mut data).unwrap());
    assert!(!lazy.is_compiled(&kernel, SHAPE) && data.iter().all(|&count| count == 100));

    let eager = backend(Tiering::Eager, None, break_helper);
    let fault = launch(&eager, &kernel, 1, 64, &mut data).unwrap_err();
    assert!(matches!(&fault.kind, FaultKind::Internal(reason) if reason.contains("wavelift-llvm")), "{fault}");
}

#[test]
fn a_second_run_needs_no_compiler_for_the_same_code_and_shape() {
    let cache = tempfile::tempdir().unwrap();
    assert!(increments_once(&backend(Tiering::Eager, Some(cache.path()), |_| ())));
    assert!(increments_once(&backend(Tiering::Eager, Some(cache.path()), break_helper)));

    let lazy = backend(Tiering::Lazy, Some(cache.path()), break_helper);
    let same = lazy.prepare_function("renamed", increment()).unwrap();
    let other = lazy.prepare_function("k", kernel(|w| w.store(Space::Global, w.item, w.item))).unwrap();
    assert!(lazy.is_compiled(&same, SHAPE));
    assert!(!lazy.is_compiled(&same, [32, 2, 1]) && !lazy.is_compiled(&other, SHAPE));
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    let cache = tempfile::tempdir().unwrap();
    assert!(increments_once(&backend(Tiering::Eager, Some(cache.path()), |_| ())));
    let entry = fs::read_dir(cache.path()).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&entry).unwrap();
    fs::write(&entry, &whole[..whole.len() / 2]).unwrap();
    assert!(increments_once(&backend(Tiering::Eager, Some(cache.path()), |_| ())));
    assert_eq!(fs::read(&entry).unwrap(), whole);
}

#[test]
fn dumping_writes_each_form_and_bypasses_the_cache() {
    let (cache, dump) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    assert!(increments_once(
        &backend(Tiering::Eager, Some(cache.path()), |options| options.dump = Some(dump.path().into()))
    ));
    let mut kinds: Vec<_> =
        fs::read_dir(&dump).unwrap().map(|file| file.unwrap().path().extension().unwrap().to_owned()).collect();
    kinds.sort();
    assert_eq!(kinds, ["ir", "ll", "o", "plan"]);
    assert_eq!(fs::read_dir(&cache).unwrap().count(), 0);
}
