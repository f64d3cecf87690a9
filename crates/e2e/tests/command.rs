//! `wavelift run`, the tools that people try first under it, and the small commands.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use wavelift_e2e::hip::Program;
use wavelift_e2e::product::{limited, wavelift};
use wavelift_e2e::tools::{Outcome, scratch_dir, source, wrapped};

fn outcome(arguments: &[&str]) -> Outcome {
    Outcome::of(limited(120).args(arguments))
}

fn output(arguments: &[&str]) -> String {
    let outcome = outcome(arguments).succeeded();
    assert_eq!(outcome.stderr, "");
    outcome.stdout
}

fn shell(folder: &Path, script: &str) {
    Outcome::of(Command::new("sh").args(["-ec", script]).current_dir(folder)).succeeded();
}

#[test]
fn arguments_and_exit_codes_pass_through_in_silence() {
    assert_eq!(output(&["run", "--", "printf", "[%s]", "a b", "--gpu", "$HOME"]), "[a b][--gpu][$HOME]");
    assert_eq!(output(&["run", "echo", "--help", "me"]), "--help me\n");
    assert_eq!(outcome(&["run", "--", "sh", "-c", "exit 42"]).status.code(), Some(42));
    assert_eq!(outcome(&["run", "--", "/no/such/program"]).status.code(), Some(127));
    assert_eq!(outcome(&["run", "--", "/dev/null"]).status.code(), Some(126));
}

#[test]
fn a_bad_option_is_named_and_nothing_runs() {
    let cases = [
        ("--gpu", "sm_90", "wavelift gpus"),
        ("--gpu", "gfx90a,gfx11-generic", "is a family"),
        ("--gpu", "gfx1100:xnack+", "xnack+"),
        ("--count", "0", "--count (or WAVELIFT_COUNT)"),
        ("--on", "tpu", "cpu, interpreter or nvidia"),
        ("--trace", "/", "not a regular file"),
    ];
    for (option, value, expected) in cases {
        let outcome = outcome(&["run", option, value, "--", "echo", "ran"]);
        assert!(outcome.status.code() == Some(125) && outcome.stdout.is_empty(), "{outcome}");
        assert!(outcome.stderr.contains(expected), "{outcome}");
    }
}

#[test]
fn several_gpus_run_in_turn_and_the_first_failure_decides() {
    let script = "echo $WAVELIFT_GPU; [ $WAVELIFT_GPU != gfx942 ] || exit 3";
    let outcome = outcome(&["run", "--gpu", "gfx90a,mi300x,rx7900xtx", "--", "sh", "-c", script]);
    assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(3), "gfx90a\ngfx942\ngfx1100\n"));
    assert!(
        outcome.stderr.contains("passed on 2 of 3 GPUs") && outcome.stderr.contains("gfx942   failed"),
        "{outcome}"
    );
}

#[test]
fn signals_reach_the_program_and_come_back() {
    const SIGTERM: i32 = 15;
    for gpus in ["gfx90a", "gfx90a,gfx1030"] {
        let run = |script| {
            let mut command = Command::new(wavelift());
            command.args(["run", "--gpu", gpus, "--", "sh", "-c", script]).stderr(Stdio::null());
            command
        };
        assert_eq!(run("kill -TERM $$").status().unwrap().signal(), Some(SIGTERM));

        let script = "trap 'echo caught; exit' TERM; echo ready; for i in $(seq 600); do sleep 0.1; done";
        let mut child = run(script).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "ready");
        shell(Path::new("/"), &format!("kill -TERM {}", child.id()));
        assert_eq!(lines.collect::<Vec<_>>(), ["caught"]);
        child.wait().unwrap();
    }
}

#[test]
fn the_runtime_wins_over_an_rpath_under_both_its_names() {
    let folder = scratch_dir();
    std::fs::write(folder.path().join("decoy.c"), "int hsa_init(void) { return 9; }").unwrap();
    let program = r#"
        #include <dlfcn.h>
        int hsa_init(void);
        int main(void) {
          int (*opened)(void) = dlsym(dlopen("libhsa-runtime64.so", RTLD_NOW), "hsa_init");
          return hsa_init() + 10 * opened();
        }"#;
    std::fs::write(folder.path().join("app.c"), program).unwrap();
    let build =
        "for name in libhsa-runtime64.so libhsa-runtime64.so.1; do cc -shared decoy.c -Wl,-soname,$name -o $name; done
        cc app.c libhsa-runtime64.so.1 -Wl,--disable-new-dtags,-rpath,$PWD -o app";
    shell(folder.path(), build);
    let app = folder.path().join("app");
    assert_eq!(Outcome::of(&mut wrapped(&app)).status.code(), Some(99));
    assert_eq!(output(&["run", "--", "sh", "-c", "cd / && \"$0\"", app.to_str().unwrap()]), "");
}

#[test]
fn each_process_gets_a_gpu_that_it_has_code_for() {
    let program = Program::build_for("kernels", &["gfx1030".to_owned()]).path;
    let program = program.to_str().unwrap();
    let chosen = outcome(&["run", "--", "env", program, "integer_arithmetic"]).succeeded();
    assert!(chosen.stdout.contains("ok integer_arithmetic"), "{chosen}");
    let refused = outcome(&["run", "--gpu", "gfx90a", "--", program, "integer_arithmetic"]);
    assert!(
        !refused.status.success() && refused.stderr.contains("only for gfx1030: run it with --gpu gfx1030"),
        "{refused}"
    );
}

#[test]
fn rocminfo_and_target_detection_see_the_gpus() {
    let on_two_gpus = |tool| output(&["run", "--gpu", "gfx1030", "--count", "2", "--", tool]);
    assert_eq!(on_two_gpus("rocminfo").matches("amdgcn-amd-amdhsa--gfx1030").count(), 2);
    assert!(on_two_gpus("rocm_agent_enumerator").ends_with("gfx1030\ngfx1030\n"));
    assert_eq!(on_two_gpus("amdgpu-arch-22"), "gfx1030\ngfx1030\n");
    // Other programs are not shown a driver.
    let look = "cat /sys/module/amdgpu/initstate 2>&1; true";
    assert_eq!(output(&["run", "--", "sh", "-c", look]), Outcome::of(wrapped("sh").args(["-c", look])).stdout);
}

#[test]
fn compilers_find_the_native_target() {
    let folder = scratch_dir();
    let object = folder.path().join("native.o");
    let clang = "clang-22 -nogpuinc -nogpulib -fno-hip-new-launch-api --offload-arch=native";
    for compiler in ["hipcc -include hip/hip_runtime.h", clang] {
        let mut command = limited(120);
        command.args(["run", "--gpu", "rx6900xt", "--"]).args(compiler.split(' ')).args(["-c", "-o"]).arg(&object);
        Outcome::of(command.arg(source("../codeobject/tests/formats/sample.hip"))).succeeded();
        assert!(output(&["inspect", object.to_str().unwrap()]).starts_with("image 0: gfx1030, "));
    }
}

#[test]
fn the_trace_and_the_table_count_every_launch_of_every_process() {
    let (folder, program) = (scratch_dir(), Program::build("kernels").path);
    let trace = folder.path().join("trace.json");
    std::fs::write(&trace, "an older trace").unwrap();
    let mut command = limited(120);
    command.args(["run", "--stats", "--tiering", "eager", "--trace"]).arg(&trace).arg("--cache-dir").arg(folder.path());
    command.args(["--", "sh", "-c", "\"$0\" integer_arithmetic && \"$0\" integer_arithmetic"]).arg(program);
    let stderr = Outcome::of(&mut command).succeeded().stderr;
    let rows: Vec<_> = stderr.lines().filter(|line| line.contains("  compiled  ")).collect();
    let launches: usize = rows.iter().map(|row| row.split_whitespace().next().unwrap().parse::<usize>().unwrap()).sum();

    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(trace).unwrap()).unwrap();
    let processes_with = |key: &str, value: &str| {
        let found = events.iter().filter(|event| event[key] == value);
        found.map(|event| event["pid"].as_u64().unwrap()).collect::<std::collections::BTreeSet<_>>().len()
    };
    assert_eq!(events.iter().filter(|event| event["cat"] == "dispatch").count(), launches, "{stderr}");
    // The second process finds its kernels in the cache.
    assert_eq!(
        [("cat", "dispatch"), ("cat", "copy"), ("name", "compile")].map(|(k, v)| processes_with(k, v)),
        [2, 2, 1]
    );

    let cache =
        |action| Outcome::of(limited(60).args(["cache", action]).env("WAVELIFT_CACHE_DIR", folder.path())).stdout;
    let entries = format!("{}", rows.len() / 2);
    assert!(cache("show").contains(&format!("entries  {entries}\n")), "{}", cache("show"));
    assert!(cache("clear").starts_with(&format!("removed {entries} entries")));
    assert!(cache("show").contains("entries  0\n") && folder.path().join("trace.json").exists());
}

#[test]
fn the_topology_agrees_with_lstopo() {
    let tree: Value = serde_json::from_str(&output(&["topology", "--json", "--count", "3"])).unwrap();
    let children = |node: &Value, kind: &str| {
        node["children"].as_array().unwrap().iter().filter(|child| child["type"] == kind).cloned().collect::<Vec<_>>()
    };
    let xml = Outcome::of(Command::new("lstopo-no-graphics").args(["--disallowed", "--of", "xml"])).succeeded().stdout;
    let lstopo_has = |kind: &str, attribute: String| {
        xml.lines().any(|line| line.contains(&format!("type=\"{kind}\"")) && line.contains(&attribute))
    };
    let nodes = children(&tree, "numa_node");
    let cpus: Vec<_> = nodes.iter().flat_map(|node| children(node, "cpu")).collect();
    assert!(nodes.iter().all(|node| lstopo_has("NUMANode", format!("os_index=\"{}\"", node["index"]))), "{tree}");
    assert_eq!(
        cpus.iter().map(|cpu| cpu["processors"].as_u64().unwrap()).sum::<u64>(),
        xml.matches("type=\"PU\"").count() as u64
    );
    for cache in cpus.iter().flat_map(|cpu| children(cpu, "cache")) {
        assert!(
            lstopo_has(&format!("L{}Cache", cache["level"]), format!("cache_size=\"{}\"", cache["size"])),
            "{cache}"
        );
    }
    let gpus: Vec<_> = nodes.iter().flat_map(|node| children(node, "gpu")).collect();
    assert_eq!(gpus.len(), 3);
    assert!(gpus.iter().all(|gpu| !Path::new("/sys/bus/pci/devices").join(gpu["pci"].as_str().unwrap()).exists()));
}

#[test]
fn doctor_passes_a_whole_installation_and_names_what_is_missing() {
    assert!(output(&["doctor"]).contains("ok       compiler"));
    let broken = Outcome::of(limited(60).arg("doctor").env("WAVELIFT_LLVM", "/no/such/helper"));
    assert!(broken.status.code() == Some(1) && broken.stdout.contains("PROBLEM  compiler"), "{broken}");

    // What `cargo install` leaves. Another process makes the copy, so that no thread here holds it open for writing.
    let folder = scratch_dir();
    Outcome::of(Command::new("cp").arg(wavelift()).arg(folder.path())).succeeded();
    let alone = Outcome::of(Command::new(folder.path().join("wavelift")).args(["run", "true"]));
    assert!(alone.status.code() == Some(125) && alone.stderr.contains("pip install git+"), "{alone}");
}

#[test]
fn gpus_completions_and_manual_pages() {
    assert!(output(&["gpus"]).lines().any(|line| line.starts_with("gfx942 ") && line.contains("MI300X")));
    let folder = scratch_dir();
    std::fs::write(folder.path().join("completions"), output(&["completions", "bash"])).unwrap();
    output(&["man", folder.path().to_str().unwrap()]);
    shell(folder.path(), "bash -ec '. ./completions; complete -p wavelift'; grep -q WAVELIFT_GPU wavelift-run.1");
}
