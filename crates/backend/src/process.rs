//! The address space of this process.

use rangemap::RangeMap;

use crate::Access;

/// Everything that the process has mapped, with its own rights to it. `None` if Linux does not say.
pub fn process_mappings() -> Option<RangeMap<u64, Access>> {
    let mapping = |line: &str| {
        let (range, rights) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let access = match rights.get(..2)? {
            "rw" => Access::ReadWrite,
            "r-" => Access::Read,
            _ => Access::None,
        };
        Some((u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?, access))
    };
    let maps = std::fs::read("/proc/self/maps").ok()?;
    Some(String::from_utf8_lossy(&maps).lines().filter_map(mapping).collect())
}
