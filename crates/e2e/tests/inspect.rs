//! `wavelift inspect`, against what clang says of the same code.

use std::process::Command;

use serde_json::Value;
use wavelift_e2e::product::limited;
use wavelift_e2e::tools::{Outcome, scratch_dir};

struct Folder(tempfile::TempDir);

impl Folder {
    fn with(name: &str, contents: &str) -> Self {
        let folder = Self(scratch_dir());
        std::fs::write(folder.0.path().join(name), contents).unwrap();
        folder
    }

    fn shell(&self, script: &str) -> String {
        Outcome::of(Command::new("sh").args(["-ec", script]).current_dir(&self.0)).succeeded().stdout
    }

    fn inspect(&self, arguments: &str) -> Outcome {
        Outcome::of(limited(60).arg("inspect").args(arguments.split(' ')).current_dir(&self.0))
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.inspect(&format!("--json {arguments}")).stdout).unwrap()
    }
}

const OPENCL: &str = "clang-22 -target amdgcn-amd-amdhsa -nogpulib -O1";

/// A HIP object with two kernels, for gfx90a:xnack+ and gfx11-generic.
fn bundled() -> Folder {
    let source = "template <class T> __attribute__((global)) void fill(T *out) { *out = 1; }
        template __attribute__((global)) void fill(int *); template __attribute__((global)) void fill(float *);";
    let folder = Folder::with("k.hip", source);
    let targets = "--offload-arch=gfx90a:xnack+ --offload-arch=gfx11-generic --offload-compress";
    folder.shell(&format!("clang-22 -nogpuinc -nogpulib -fno-hip-new-launch-api -O1 {targets} -c k.hip -o k.o"));
    folder
}

#[test]
fn registers_and_occupancy_agree_with_clang() {
    let mut random = fastrand::Rng::with_seed(4);
    let kernel = |index| {
        let (size, bytes) = (random.choice([32, 64, 128, 192, 256]).unwrap(), 1 << random.u32(2..16));
        let (vgpr, sgpr) = (random.u32(..256) >> random.u32(..5), random.u32(..96));
        format!(
            "__attribute__((reqd_work_group_size({size}, 1, 1))) kernel void k{index}(void) {{ local char lds[{bytes}];
             __asm volatile(\"; %0\" :: \"v\"(lds) : \"v{vgpr}\", \"s{sgpr}\"); }}\n"
        )
    };
    let folder = Folder::with("k.cl", &(0..60).map(kernel).collect::<String>());
    let builds =
        ["gfx803", "gfx906", "gfx90a", "gfx950", "gfx1010", "gfx1030", "gfx1030 -mcumode", "gfx1100", "gfx1102"];
    for build in builds.into_iter().chain(["gfx1151", "gfx1201", "gfx1201 -mwavefrontsize64"]) {
        let assembly =
            folder.shell(&format!("{OPENCL} -mcpu={build} k.cl -o k.co; {OPENCL} -mcpu={build} k.cl -S -o -"));
        let report = folder.json("k.co");
        let kernels = report["images"][0]["kernels"].as_array().unwrap();
        assert_eq!(kernels.len(), 60);
        for kernel in kernels {
            let (_, rest) =
                assembly.split_once(&format!(".amdhsa_kernel {}\n", kernel["name"].as_str().unwrap())).unwrap();
            let stated = |label| rest.split_once(label).unwrap().1.split_whitespace().next().unwrap().to_owned();
            let shown = [&kernel["occupancy"]["waves"], &kernel["vgprs"], &kernel["sgprs"], &kernel["lds"]];
            let expected = ["; Occupancy:", "; NumVgprs:", "; TotalNumSgprs:", "; LDSByteSize:"].map(stated);
            assert_eq!(shown.map(Value::to_string), expected, "{build}: {kernel}");
            assert_eq!(kernel["contradictions"], Value::Array(Vec::new()));
        }
    }
}

#[test]
fn a_descriptor_that_contradicts_its_metadata_is_flagged() {
    let folder = Folder::with("k.cl", "kernel void k(global int *out) { __asm volatile(\"\" ::: \"v30\"); }");
    let edits = "s/group_segment_fixed_size 0/group_segment_fixed_size 64/; s/next_free_vgpr.*/next_free_vgpr 4/";
    folder
        .shell(&format!("{OPENCL} -mcpu=gfx906 k.cl -S -o - | sed '{edits}' >k.s; {OPENCL} -mcpu=gfx906 k.s -o k.co"));
    let text = folder.inspect("k.co --summary").succeeded().stdout;
    assert!(text.contains("k: group_segment_fixed_size is 64 in the descriptor and 0 in the metadata"), "{text}");
    assert!(text.contains("k: the descriptor allocates 4 VGPRs, and the metadata says 31 are used"), "{text}");
}

#[test]
fn gpu_says_whether_the_file_loads_and_why_not() {
    let folder = bundled();
    for (gpu, code, expected) in [
        ("rx7600", 0, "\nloads on gfx1102"),
        ("gfx90a:xnack+", 0, "\nloads on gfx90a:sramecc+:xnack+"),
        ("gfx90a", 1, "the code needs xnack+, and the GPU has xnack-"),
        ("gfx1030", 1, "there is code only for gfx11-generic, gfx90a:xnack+"),
    ] {
        let outcome = folder.inspect(&format!("k.o --gpu {gpu}"));
        assert!(outcome.status.code() == Some(code) && outcome.stdout.contains(expected), "{outcome}");
    }
}

#[test]
fn extracted_and_disassembled_code_is_what_llvm_reads() {
    let folder = bundled();
    let report = folder.json("k.o --gpu gfx1100 --kernel fill<float> --disassemble --extract out");
    let ([image], [kernel]) =
        (&report["images"].as_array().unwrap()[..], &report["images"][0]["kernels"].as_array().unwrap()[..])
    else {
        panic!("{report}")
    };
    assert_eq!(kernel["demangled"], "void fill<float>(float*)");
    assert_eq!(kernel["metadata"][".args"][0][".value_kind"], "global_buffer");
    assert_eq!(kernel["descriptor"]["kernel_code_properties"]["enable_wavefront_size32"], 1);
    let listing =
        folder.shell(&format!("llvm-objdump-22 --disassemble-symbols={} {}", kernel["name"], image["extracted"]));
    let expected: Vec<_> = listing.lines().filter_map(|line| Some(line.split_once("//")?.0.trim())).collect();
    let shown: Vec<_> =
        kernel["disassembly"].as_array().unwrap().iter().map(|line| line["text"].as_str().unwrap()).collect();
    assert!(shown.last() == Some(&"s_endpgm") && expected.starts_with(&shown), "{shown:#?}\n{listing}");
}

#[test]
fn a_name_cannot_control_the_terminal() {
    let folder = Folder::with("k.cl", "kernel void QQQQ(void) {}");
    folder.shell(&format!("{OPENCL} -mcpu=gfx906 k.cl -o k.co; sed -i 's/QQQQ/\\x1b[2J/g' k.co"));
    for options in ["k.co --disassemble", "k.co --summary", "k.co --json"] {
        let text = folder.inspect(options).succeeded().stdout;
        assert!(text.contains("[2J") && !text.contains('\x1b'), "{text}");
    }
}

#[test]
fn a_bad_file_gets_an_error_with_its_offset() {
    let folder = Folder::with("k.cl", "kernel void k(void) {}");
    folder.shell(&format!("{OPENCL} -mcpu=gfx906 k.cl -o k.co; truncate -s 1000 k.co; mkfifo pipe"));
    for (file, expected) in
        [("k.co", "k.co: at offset 0x"), ("k.cl", "at offset 0x0: this is not"), ("pipe", "not a regular")]
    {
        let outcome = folder.inspect(file);
        assert!(outcome.status.code() == Some(1) && outcome.stderr.contains(expected), "{outcome}");
    }
    assert!(folder.json("k.co")["error"]["offset"].is_u64());
    assert_eq!(folder.inspect("/bin/sh").succeeded().stdout, "no AMD GPU code\n");
}
