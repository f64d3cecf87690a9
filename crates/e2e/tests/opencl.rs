//! `clinfo` and `lstopo` on AMD's OpenCL. Debian 13 has them in rocm-opencl-icd, clinfo, hwloc-nox and libhwloc-plugins.

use serde_json::Value;
use wavelift_e2e::product::limited;
use wavelift_e2e::tools::Outcome;

fn on_two_gpus(command: &str, rest: &[&str]) -> String {
    Outcome::of(limited(120).args([command, "--gpu", "gfx1030", "--count", "2"]).args(rest)).succeeded().stdout
}

fn pci_addresses() -> Vec<String> {
    let tree: Value = serde_json::from_str(&on_two_gpus("topology", &["--json"])).unwrap();
    let agents = tree["children"].as_array().unwrap().iter().flat_map(|node| node["children"].as_array().unwrap());
    agents.filter_map(|agent| Some(agent["pci"].as_str()?.to_owned())).collect()
}

#[test]
fn clinfo_lists_each_gpu_at_its_pci_address() {
    let output = on_two_gpus("run", &["clinfo"]);
    let topology = output.lines().filter(|line| line.contains("Device Topology"));
    assert_eq!(topology.map(|line| line.rsplit(' ').next().unwrap()).collect::<Vec<_>>(), pci_addresses());
}

#[test]
fn lstopo_lists_each_gpu() {
    let output = on_two_gpus("run", &["lstopo-no-graphics", "--verbose", "--only", "osdev"]);
    assert_eq!(
        output.lines().filter(|line| line.contains("opencl") && line.contains("wavelift gfx1030")).count(),
        2,
        "{output}"
    );
}
