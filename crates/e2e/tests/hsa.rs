//! The HSA API, through C programs that are compiled against ROCr's headers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use wavelift_e2e::product::{Tier, wavelift};
use wavelift_e2e::tools::{Outcome, compile_once, scratch_dir, source};

/// The code objects that the programs load, each with the variable that names it.
fn code_objects() -> [(&'static str, PathBuf); 6] {
    let compile = |compiler, file, gpu, option| {
        let mut command = Command::new(compiler);
        command.args(["-x", "cl", "-cl-std=CL2.0", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2", gpu, option]);
        compile_once(command, &[source(file)], &[])
    };
    [
        ("KERNELS", compile("clang-22", "hsa/kernels.cl", "-mcpu=gfx90a", "-mcode-object-version=5")),
        ("KERNELS_V2", compile("clang-15", "hsa/kernels.cl", "-mcpu=gfx900:xnack-", "-mcode-object-version=2")),
        ("KERNELS_V3", compile("clang-15", "hsa/kernels.cl", "-mcpu=gfx900:xnack-", "-mcode-object-version=3")),
        ("USER", compile("clang-22", "hsa/linked.cl", "-mcpu=gfx90a", "-Wl,--unresolved-symbols=ignore-all")),
        ("LARGE", compile("clang-22", "hsa/large.cl", "-mcpu=gfx90a", "-mcode-object-version=5")),
        ("DEFINITION", compile("clang-22", "hsa/linked.cl", "-mcpu=gfx90a", "-DDEFINITION")),
    ]
}

fn build(name: &str) -> PathBuf {
    let mut compiler = Command::new("cc");
    compiler.args(["-std=gnu11", "-O1", "-pthread", "-frounding-math", "-Werror"]);
    let inputs = [&format!("hsa/{name}.c"), "hsa/support.h", "hsa/hsail.h"].map(source);
    compile_once(compiler, &inputs, &["-lhsa-runtime64", "-lm"])
}

fn run_case(program: &Path, case: &str, tier: Tier) -> Outcome {
    let mut command = tier.command("gfx90a", 120);
    // The C library counts the blocks in a thread's cache as in use, which would look like a leak.
    command.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    command.env("WRITE_BRIG", env!("CARGO_BIN_EXE_write-brig"));
    Outcome::of(command.envs(code_objects()).arg(program).arg(case))
}

/// Runs each case of a program in a process of its own.
fn passes(name: &str, tiers: &[Tier]) {
    let program = build(name);
    let cases = Outcome::of(&mut Command::new(&program)).succeeded().stdout;
    assert!(!cases.is_empty());
    let outcomes = tiers.iter().flat_map(|&tier| cases.lines().map(move |case| (case, tier)));
    let outcomes = outcomes.map(|(case, tier)| run_case(&program, case, tier));
    let failures: Vec<_> =
        outcomes.filter(|outcome| !outcome.status.success()).map(|outcome| outcome.to_string()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn system() {
    passes("system", &[Tier::Interpreter]);
}

#[test]
fn signals() {
    passes("signals", &[Tier::Interpreter]);
}

#[test]
fn queues() {
    passes("queues", &Tier::selected());
}

#[test]
fn code() {
    passes("code", &Tier::selected());
}

#[test]
fn memory() {
    passes("memory", &Tier::selected());
}

#[test]
fn images() {
    passes("images", &Tier::selected());
}

#[test]
fn finalizer() {
    passes("finalizer", &Tier::selected());
}

#[test]
fn hsail_arithmetic() {
    passes("hsail_arithmetic", &[Tier::Interpreter]);
}

#[test]
fn the_finalizer_names_what_it_refuses() {
    let messages = run_case(&build("finalizer"), "what_is_unsupported_is_named", Tier::Interpreter).succeeded().stderr;
    for expected in ["getdetectexcept_u32 in &main", "add_u64 in &main", "local memory (1000000) exceeds limit"] {
        assert!(messages.contains(expected), "no {expected:?} in\n{messages}");
    }
}

#[test]
fn sturdiness() {
    passes("sturdiness", &[Tier::Lazy]);
}

#[test]
fn reports_say_what_and_where() {
    let faults = run_case(&build("memory"), "a_gpu_has_access_only_to_what_it_was_given", Tier::Interpreter);
    let packets = run_case(&build("queues"), "malformed_packets_and_traps_reach_the_callback", Tier::Interpreter);
    let reports = faults.succeeded().stderr + &packets.succeeded().stderr;
    for expected in [
        "wavelift: memory fault: write of 8 bytes at 0x0\n  kernel:      store\n  instruction: global_store_dwordx2",
        "workgroup (0, 0, 0), wave 0, lane 0\n  address:     a null pointer plus 0\n  queue:       packet 0 on GPU 0",
        "in no allocation, 3996 bytes after 100 bytes of pinned host memory",
        "to which this GPU has no access\n  queue:       packet 0 on GPU 1",
        "which was freed",
        "malformed packet: a workgroup has 1 to 1024 work-items, not 1025 x 1 x 1",
        "trap 2: the kernel aborted\n  kernel:      trap\n  instruction: s_trap 2",
    ] {
        assert!(reports.contains(expected), "no {expected:?} in\n{reports}");
    }
}

#[test]
fn every_export_of_rocr_is_there_with_its_version() {
    let exports = |library: &Path| -> BTreeSet<String> {
        let listing = Outcome::of(Command::new("nm").args(["-D", "--defined-only"]).arg(library)).succeeded().stdout;
        listing.split_whitespace().filter(|word| word.ends_with("@@ROCR_1")).map(String::from).collect()
    };
    let rocr = Outcome::of(Command::new("cc").arg("-print-file-name=libhsa-runtime64.so")).succeeded().stdout;
    let theirs = exports(Path::new(rocr.trim()));
    let ours = exports(&wavelift().with_file_name("libhsa_runtime64.so"));
    assert!(theirs.len() > 200);
    assert_eq!(theirs.difference(&ours).collect::<Vec<_>>(), Vec::<&String>::new());
}

fn text_under(folder: &Path) -> String {
    let read = |path: PathBuf| if path.is_dir() { text_under(&path) } else { std::fs::read_to_string(path).unwrap() };
    folder.read_dir().unwrap().map(|entry| read(entry.unwrap().path())).collect()
}

/// The runtime writes each constant as `NAME = number`. The C compiler checks all that the headers know.
#[test]
fn constants_match_the_headers() {
    let includes = ["hsa_ext_amd", "hsa_ext_finalize", "hsa_ven_amd_loader", "amd_hsa_queue", "amd_hsa_signal"];
    let mut program: String = includes.map(|header| format!("#include <hsa/{header}.h>\n")).concat();
    let scratch = scratch_dir();
    let compile = |program: &str, option: &str| {
        std::fs::write(scratch.path().join("constants.c"), program).unwrap();
        Outcome::of(Command::new("cc").current_dir(&scratch).args([option, "constants.c"])).succeeded().stdout
    };
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let headers = compile(&program, "-E");
    let known: BTreeSet<_> = headers.split(|c| !is_word(c)).collect();
    let ours = text_under(&source("../capi/src")) + &text_under(&source("../runtime/src"));
    let mut checked = 0;
    for (equals, _) in ours.match_indices(" = ") {
        let before = ours[..equals].rsplit(|c| !is_word(c)).filter(|word| !word.is_empty());
        let name = before.take(2).find(|word| word.starts_with("HSA_") || word.starts_with("AMD_"));
        let value = ours[equals + 3..].split(|c| !is_word(c)).next().unwrap();
        if let Some(name) =
            name.filter(|name| known.contains(name) && value.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
        {
            program += &format!("_Static_assert({name} == {value}, \"{name}\");\n");
            checked += 1;
        }
    }
    assert!(checked > 250, "only {checked} constants were found");
    compile(&program, "-fsyntax-only");
}
