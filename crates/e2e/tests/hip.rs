//! Real HIP programs, built by hipcc and run on AMD's libamdhip64.

use std::os::unix::process::ExitStatusExt;

use wavelift_e2e::hip::{Program, TIME_LIMIT, gpus};
use wavelift_e2e::product::{Tier, limited};
use wavelift_e2e::tools::{Outcome, scratch_dir};

fn passes(name: &str) {
    Program::build(name).passes_everywhere(|_, _| {});
}

#[test]
fn ordinary_kernels() {
    passes("kernels");
}

#[test]
fn lds_comes_in_whole_blocks() {
    Program::build("kernels").passes_everywhere(|command, _| _ = command.arg("lds_comes_in_whole_blocks"));
}

#[test]
fn lock_step_spinning_and_indirect_calls() {
    passes("waves");
}

#[test]
fn spinning_waves_share_one_thread() {
    Program::build("waves").passes_everywhere(|command, _| _ = command.env("WAVELIFT_THREADS", "1"));
}

#[test]
fn architecture_features() {
    passes("features");
}

#[test]
fn device_math_library() {
    passes("ocml");
}

#[test]
fn textures_and_surfaces() {
    // CDNA 3 and 4 have no images.
    let gpus: Vec<_> =
        gpus().into_iter().filter(|gpu| !gpu.starts_with("gfx94") && !gpu.starts_with("gfx95")).collect();
    if !gpus.is_empty() {
        Program::build_for("textures", &gpus).passes_on(&gpus, |_, _| {});
    }
}

#[test]
fn streams_events_graphs_and_memory() {
    passes("streams");
}

#[test]
fn peers() {
    // NVIDIA's GPUs are real, so a machine may have only one.
    let tiers = Tier::selected().into_iter().filter(|&tier| tier != Tier::Nvidia);
    let program = Program::build("streams");
    for tier in tiers {
        Outcome::of(program.command(&gpus()[0], tier).arg("peers").env("WAVELIFT_COUNT", "3")).succeeded();
    }
}

#[test]
fn printf_malloc_modules_and_cooperative_launch() {
    passes("services");
}

/// Runs a case of `faults.hip` everywhere. The process must die, with each of `phrases` on its standard error.
fn dies(case: &str, phrases: &[&str]) {
    let program = Program::build("faults");
    for gpu in gpus() {
        for tier in Tier::selected() {
            let outcome = Outcome::of(program.command(&gpu, tier).arg(case));
            assert!(!outcome.status.success() && !outcome.timed_out(), "{outcome}");
            assert!(outcome.status.signal() != Some(11), "the fault reached the host: {outcome}");
            let address = outcome.stdout.lines().filter(|line| line.starts_with("0x"));
            let expected: Vec<&str> = match tier {
                // NVIDIA's driver does not say where in the kernel.
                Tier::Nvidia => phrases[..1].to_vec(),
                _ => phrases.iter().copied().chain(address).chain(["workgroup (2, 0, 0)"]).collect(),
            };
            for phrase in expected {
                assert!(outcome.stderr.contains(phrase), "the report lacks {phrase:?}: {outcome}");
            }
        }
    }
}

#[test]
fn null_pointer_faults() {
    dies("null_pointer", &["stray_store", "write of 4 bytes", "_store_", "lane 31"]);
}

#[test]
fn malloc_pointer_faults() {
    dies("malloc_pointer", &["stray_store", "write of 4 bytes", "lane 31"]);
}

#[test]
fn stack_pointer_faults() {
    dies("stack_pointer", &["stray_atomic", "atomic update of 4 bytes", "_atomic_add", "lane 31"]);
}

#[test]
fn freed_memory_faults() {
    dies("freed_memory", &["stray_load", "read of 4 bytes", "_load_", "lane 31"]);
}

#[test]
fn unregistered_memory_faults() {
    dies("unregistered_memory", &["stray_load", "read of 4 bytes", "lane 31"]);
}

#[test]
fn a_store_past_the_end_names_the_allocation() {
    dies("past_the_end", &["stray_store", "2097152", "lane 31"]);
}

#[test]
fn padding_lets_a_store_past_the_end_through() {
    for tier in Tier::selected() {
        let mut command = Program::build("faults").command(&gpus()[0], tier);
        assert!(Outcome::of(command.arg("past_the_end").env("WAVELIFT_PADDING", "4")).status.success());
    }
}

#[test]
fn a_trap_is_reported() {
    dies("trap", &["trapping", "s_trap"]);
}

#[test]
fn a_failed_assertion_is_reported() {
    dies("failed_assertion", &["asserting", "threadIdx.x < limit", "faults.hip"]);
}

#[test]
fn an_unknown_instruction_is_reported() {
    dies("unknown_instruction", &["undecodable", "illegal instruction"]);
}

#[test]
fn child_processes_have_the_gpu_and_the_exit_code_is_passed_on() {
    let program = Program::build("features");
    let script = r#""$0" doubles & (cd / && "$0" wave_size) && wait $! && exit 42"#;
    let outcome = Outcome::of(Tier::Lazy.command(&gpus()[0], TIME_LIMIT).args(["sh", "-c", script]).arg(&program.path));
    assert_eq!(outcome.status.code(), Some(42), "{outcome}");
    assert!(outcome.stdout.contains("ok doubles") && outcome.stdout.contains("ok wave_size"), "{outcome}");
}

#[test]
fn the_default_gpu_is_one_that_the_program_has_code_for() {
    let program = Program::build_for("waves", &["gfx1030".into()]);
    Outcome::of(limited(TIME_LIMIT).args(["run", "--"]).arg(&program.path).arg("deleted_barriers")).succeeded();
}

#[test]
fn a_damaged_cache_changes_no_result() {
    let (program, cache) = (Program::build("features"), scratch_dir());
    let run = || {
        let mut command = program.command(&gpus()[0], Tier::Compiled);
        Outcome::of(command.arg("doubles").env("WAVELIFT_CACHE_DIR", cache.path())).succeeded().stdout
    };
    let cold = run();
    assert_eq!(run(), cold);
    let mut truncate = std::process::Command::new("find");
    truncate.arg(cache.path()).args(["-type", "f", "-print", "-exec", "truncate", "--size=100", "{}", "+"]);
    assert_ne!(Outcome::of(&mut truncate).succeeded().stdout, "", "nothing was cached");
    assert_eq!(run(), cold);
}
