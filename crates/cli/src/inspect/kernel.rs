//! Joins a kernel's descriptor with its metadata, and checks that they agree.

use std::collections::HashMap;
use std::rc::Rc;

use regex_lite::Regex;
use wavelift_codeobject::metadata::KernelMetadata;
use wavelift_codeobject::{CodeObject, Kernel, Metadata, TargetId, demangle};

use super::occupancy::{self, Occupancy};

/// All that is shown of one kernel.
pub struct KernelReport<'a> {
    pub kernel: &'a Kernel<'a>,
    pub metadata: Option<&'a KernelMetadata>,
    /// The name as in the source.
    pub demangled: Rc<str>,
    /// Registers in use, or those allocated if there is no metadata.
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: Option<u32>,
    pub kernarg_size: u32,
    pub occupancy: Occupancy,
    /// Where the descriptor and the metadata disagree.
    pub contradictions: Vec<String>,
}

/// The demangled names of this image and the last. A bundle has the same kernels for each of its targets.
#[derive(Default)]
pub struct Names {
    last: HashMap<String, Rc<str>>,
    current: HashMap<String, Rc<str>>,
}

impl Names {
    fn demangle(&mut self, name: &str) -> Rc<str> {
        let (name, demangled) = self.last.remove_entry(name).unwrap_or_else(|| (name.into(), demangle(name).into()));
        self.current.insert(name, demangled.clone());
        demangled
    }
}

/// The kernels whose names match `filter`, and the names that only the metadata has.
pub fn list<'a>(
    object: &'a CodeObject<'a>,
    metadata: &'a Metadata,
    filter: Option<&Regex>,
    names: &mut Names,
) -> (Vec<KernelReport<'a>>, Vec<&'a str>) {
    names.last = std::mem::take(&mut names.current);
    // Version 2's SymbolName is `name@kd`, which names no symbol.
    let key =
        |entry: &'a KernelMetadata| entry.symbol.as_deref().filter(|_| object.version() > 2).unwrap_or(&entry.name);
    let mut entries: HashMap<_, _> = metadata.kernels().iter().map(|entry| (key(entry), entry)).collect();
    let matches = |name: &str| filter.is_none_or(|filter| filter.is_match(name));
    let reports = object.kernels().iter().filter_map(|kernel| {
        let entry = entries.get(kernel.symbol).copied();
        let demangled = names.demangle(kernel.name);
        (matches(kernel.name) || matches(&demangled)).then(|| report(kernel, entry, demangled, object.target()))
    });
    let reports = reports.collect();
    for kernel in object.kernels() {
        entries.remove(kernel.symbol);
    }
    let mut missing: Vec<_> = entries.into_values().map(|entry| &*entry.name).filter(|name| matches(name)).collect();
    missing.sort_unstable();
    (reports, missing)
}

fn report<'a>(
    kernel: &'a Kernel<'a>,
    metadata: Option<&'a KernelMetadata>,
    demangled: Rc<str>,
    target: &TargetId,
) -> KernelReport<'a> {
    let stated = |field: fn(&KernelMetadata) -> Option<u32>| metadata.and_then(field);
    KernelReport {
        kernel,
        metadata,
        demangled,
        vgprs: stated(|m| m.vgpr_count).unwrap_or(kernel.descriptor.vgpr_count(target)),
        agprs: stated(|m| m.agpr_count).unwrap_or(0),
        sgprs: stated(|m| m.sgpr_count).or(allocated_sgprs(kernel, target)),
        kernarg_size: stated(|m| m.kernarg_segment_size).unwrap_or(kernel.descriptor.kernarg_size),
        occupancy: occupancy::estimate(target, &kernel.descriptor, metadata),
        contradictions: contradictions(kernel, metadata, target),
    }
}

/// From gfx10 every wave has all the SGPRs. From gfx8 they come in sixteens, though they are counted in eights.
fn allocated_sgprs(kernel: &Kernel, target: &TargetId) -> Option<u32> {
    let counted = (kernel.descriptor.granulated_wavefront_sgpr_count() + 1) * 8;
    (target.major() < 10).then(|| counted.next_multiple_of(if target.major() < 8 { 8 } else { 16 }))
}

fn contradictions(kernel: &Kernel, metadata: Option<&KernelMetadata>, target: &TargetId) -> Vec<String> {
    let Some(metadata) = metadata else { return vec!["the metadata does not list this kernel".to_owned()] };
    let descriptor = &kernel.descriptor;
    let mut found = Vec::new();
    let must_equal = [
        ("group_segment_fixed_size", Some(descriptor.group_segment_fixed_size), metadata.group_segment_fixed_size),
        (
            "private_segment_fixed_size",
            Some(descriptor.private_segment_fixed_size),
            metadata.private_segment_fixed_size,
        ),
        ("kernarg_size", Some(descriptor.kernarg_size).filter(|&size| size != 0), metadata.kernarg_segment_size),
        ("the wave size", Some(descriptor.wave_size()), metadata.wavefront_size),
        (
            "uses_dynamic_stack",
            Some(descriptor.uses_dynamic_stack().into()),
            metadata.uses_dynamic_stack.map(u32::from),
        ),
    ];
    for (what, described, stated) in must_equal {
        if let Some((described, stated)) = described.zip(stated).filter(|(a, b)| a != b) {
            found.push(format!("{what} is {described} in the descriptor and {stated} in the metadata"));
        }
    }
    let must_fit = [
        ("VGPRs", Some(descriptor.vgpr_count(target)), metadata.vgpr_count),
        ("SGPRs", allocated_sgprs(kernel, target), metadata.sgpr_count),
    ];
    for (what, allocated, used) in must_fit {
        if let Some((allocated, used)) = allocated.zip(used).filter(|(allocated, used)| used > allocated) {
            found.push(format!("the descriptor allocates {allocated} {what}, and the metadata says {used} are used"));
        }
    }
    let end = metadata.args().iter().map(|argument| u64::from(argument.offset) + u64::from(argument.size)).max();
    if let Some((end, size)) = end.zip(metadata.kernarg_segment_size).filter(|&(end, size)| end > size.into()) {
        found.push(format!("the arguments end at byte {end}, past the {size} of kernarg_segment_size"));
    }
    found
}
