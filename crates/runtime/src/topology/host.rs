//! What Linux says of the machine.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use wavelift_backend::{PciAddress, parse_size};

use super::{Cache, CpuNode};

fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// Parses a kernel list such as `0-3,8`.
fn parse_list(text: &str) -> Vec<u32> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    };
    text.split(',').filter_map(range).flatten().collect()
}

/// The value in the first `key: value` line whose key ends in `key`. Reading all of `cpuinfo` would be slow.
fn field(path: impl AsRef<Path>, key: &str) -> Option<String> {
    BufReader::new(fs::File::open(path).ok()?).lines().map_while(Result::ok).find_map(|line| {
        let (name, value) = line.split_once(':')?;
        name.trim_end().ends_with(key).then(|| value.trim().to_owned())
    })
}

/// Bytes of memory in the whole machine.
pub(super) fn memory_size() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// The NUMA nodes that have processors, each with its first processor's data caches. `root` is `/` outside tests.
pub(super) fn cpu_nodes(root: &Path) -> Vec<(CpuNode, Vec<Cache>)> {
    let system = root.join("sys/devices/system");
    let cpuinfo = root.join("proc/cpuinfo");
    let name = field(&cpuinfo, "model name").unwrap_or_else(|| "CPU".to_owned());
    let describe = |numa_node, cpus: &[u32], memory_size, distances| {
        let first = system.join(format!("cpu/cpu{}", cpus[0]));
        let top_speed = read(first.join("cpufreq/cpuinfo_max_freq")).and_then(|khz| khz.parse::<u32>().ok());
        let current_speed = || Some(field(&cpuinfo, "cpu MHz")?.parse::<f64>().ok()? as u32);
        let clock_mhz = top_speed.map(|khz| khz / 1000).or_else(current_speed).unwrap_or(0);
        let cores = cpus.len() as u32;
        (CpuNode { name: name.clone(), numa_node, cores, clock_mhz, memory_size, distances }, caches(&first))
    };
    let online = parse_list(&read(system.join("node/online")).unwrap_or_default());
    let node = |&id: &u32| {
        let folder = system.join(format!("node/node{id}"));
        let cpus = Some(parse_list(&read(folder.join("cpulist"))?)).filter(|cpus| !cpus.is_empty())?;
        let memory = parse_size(&field(folder.join("meminfo"), "MemTotal")?).ok()?;
        let distances = read(folder.join("distance")).unwrap_or_default();
        let distances = online.iter().copied().zip(distances.split(' ').filter_map(|d| d.parse().ok())).collect();
        Some(describe(id, &cpus, memory, distances))
    };
    let mut nodes: Vec<_> = online.iter().filter_map(node).collect();
    if nodes.is_empty() {
        // A kernel built without NUMA lists no nodes.
        let cpus: Vec<_> = (0..wavelift_backend::core_count() as u32).collect();
        nodes.push(describe(0, &cpus, memory_size(), Vec::new()));
    }
    nodes
}

fn caches(cpu: &Path) -> Vec<Cache> {
    let folders = (0..).map(|index| cpu.join(format!("cache/index{index}"))).take_while(|folder| folder.exists());
    let cache = |folder: std::path::PathBuf| {
        read(folder.join("type")).filter(|kind| kind != "Instruction")?;
        Some(Cache {
            level: read(folder.join("level"))?.parse().ok()?,
            size: parse_size(&read(folder.join("size"))?).ok()?.try_into().ok()?,
            line_size: read(folder.join("coherency_line_size"))?.parse().ok()?,
        })
    };
    folders.filter_map(cache).collect()
}

/// Addresses on buses that the machine does not have, in a fixed order.
///
/// They start in domain 0 and stay below bus 128, because OpenCL reports no domain and a signed bus number.
pub(super) fn unused_pci_addresses(root: &Path) -> impl Iterator<Item = PciAddress> + use<> {
    let buses = fs::read_dir(root.join("sys/class/pci_bus")).into_iter().flatten().flatten();
    let used: BTreeSet<_> = buses.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    (0..)
        .flat_map(|domain| (0x40..0x80).map(move |bus| PciAddress { domain, bus, device: 0, function: 0 }))
        .filter(move |address| !used.contains(&format!("{:04x}:{:02x}", address.domain, address.bus)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_two_socket_machine_is_read_from_sysfs() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        };
        write("proc/cpuinfo", "processor\t: 0\nmodel name\t: Some CPU\ncpu MHz\t\t: 2450.5");
        write("sys/devices/system/node/online", "0-1,4");
        for (node, cpus, distance) in [(0, "0-3,8-11", "10 32 40"), (1, "4-7", "32 10 40"), (4, "", "40 40 10")] {
            write(&format!("sys/devices/system/node/node{node}/cpulist"), cpus);
            write(&format!("sys/devices/system/node/node{node}/distance"), distance);
            write(&format!("sys/devices/system/node/node{node}/meminfo"), "Node 0 MemTotal:    2048 kB");
        }
        for (index, kind, level, size) in
            [(0, "Data", 1, "48K"), (1, "Instruction", 1, "32K"), (2, "Unified", 2, "1024K")]
        {
            let level = level.to_string();
            for (file, text) in [("type", kind), ("level", &level), ("size", size), ("coherency_line_size", "64")] {
                write(&format!("sys/devices/system/cpu/cpu4/cache/index{index}/{file}"), text);
            }
        }
        write("sys/class/pci_bus/0000:41/uevent", "");

        let nodes = cpu_nodes(root.path());
        assert_eq!(nodes.iter().map(|(node, _)| node.cores).collect::<Vec<_>>(), [8, 4]);
        let (node, caches) = &nodes[1];
        assert_eq!((node.name.as_str(), node.clock_mhz, node.memory_size), ("Some CPU", 2450, 2 << 20));
        assert_eq!(node.distances, [(0, 32), (1, 10), (4, 40)]);
        assert_eq!(
            caches.iter().map(|cache| (cache.level, cache.size)).collect::<Vec<_>>(),
            [(1, 49152), (2, 1 << 20)]
        );

        let addresses: Vec<_> = unused_pci_addresses(root.path()).take(64).map(|a| (a.domain, a.bus)).collect();
        assert_eq!((addresses[0], addresses[1], addresses[63]), ((0, 0x40), (0, 0x42), (1, 0x40)));
    }
}
