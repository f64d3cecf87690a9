//! Decides whether a file would load on a GPU: each of its bundles needs an image that does.

use std::collections::BTreeSet;

use wavelift_codeobject::CodeObject;
use wavelift_codeobject::container::{Holder, Location};
use wavelift_isa::{Mismatch, TargetId};

/// The answer for a whole file.
pub struct Verdict {
    pub gpu: TargetId,
    pub loads: bool,
    /// Why not, or else what the program must still provide.
    pub reasons: BTreeSet<String>,
}

/// The images of which a loader chooses one.
struct Group {
    location: Location,
    loads: bool,
    other_processors: BTreeSet<String>,
    problems: BTreeSet<String>,
}

impl Group {
    /// A bundle is a group. Unbundled images, as OpenMP's are, form one for each archive member.
    fn holds(&self, location: &Location) -> bool {
        let is_loose = |location: &Location| matches!(location.holder, Holder::Bare | Holder::OffloadBinary);
        self.location.holder_offset == location.holder_offset
            || (is_loose(&self.location) && is_loose(location) && self.location.member == location.member)
    }
}

/// Collects what is known of each image, in the file's order.
pub struct Loading {
    gpu: TargetId,
    groups: Vec<Group>,
    notes: BTreeSet<String>,
}

impl Loading {
    pub fn new(gpu: TargetId) -> Self {
        Self { gpu, groups: Vec::new(), notes: BTreeSet::new() }
    }

    fn group(&mut self, location: &Location) -> &mut Group {
        if !self.groups.last().is_some_and(|group| group.holds(location)) {
            let (other_processors, problems) = Default::default();
            self.groups.push(Group { location: location.clone(), loads: false, other_processors, problems });
        }
        self.groups.last_mut().expect("there is a group by now")
    }

    /// Whether code for `target` suits the GPU. If not, the reason is kept.
    pub fn offer_target(&mut self, location: &Location, target: &str) -> bool {
        match target.parse::<TargetId>().map(|code| code.check_loads_on(self.gpu)) {
            Ok(Ok(())) => return true,
            Ok(Err(why @ Mismatch::Feature { .. })) => self.group(location).problems.insert(format!("{target}: {why}")),
            _ => self.group(location).other_processors.insert(target.to_owned()),
        };
        false
    }

    /// Whether the image is meant for the GPU. Whether it also loads is kept.
    pub fn offer_image(
        &mut self,
        location: &Location,
        target: &str,
        format: &str,
        object: Option<&CodeObject>,
    ) -> bool {
        if object.is_some() && !self.offer_target(location, target) {
            return false;
        }
        let lds_size = self.gpu.target.lds_size();
        match object {
            Some(object) if object.is_linked() => {
                self.group(location).loads = true;
                for symbol in object.undefined().iter().filter(|symbol| !symbol.weak) {
                    self.notes.insert(format!("the program must define the symbol {}", symbol.name));
                }
                for kernel in object.kernels().iter().filter(|k| k.descriptor.group_segment_fixed_size > lds_size) {
                    self.notes.insert(format!("{} cannot launch: it needs over {lds_size} bytes of LDS", kernel.name));
                }
            }
            None if format == "SPIR-V" => {
                self.group(location).loads = true;
                self.notes.insert("HIP must compile the SPIR-V when the program starts".to_owned());
            }
            _ => drop(self.group(location).problems.insert(format!("the {format} for {target} is not linked yet"))),
        }
        true
    }

    pub fn verdict(self) -> Verdict {
        let (gpu, count) = (self.gpu, self.groups.len());
        let failed: Vec<_> = self.groups.into_iter().filter(|group| !group.loads).collect();
        if count > 0 && failed.is_empty() {
            return Verdict { gpu, loads: true, reasons: self.notes };
        }
        let mut reasons = BTreeSet::new();
        match failed.first() {
            None => drop(reasons.insert("the file has no AMD GPU code".to_owned())),
            Some(first) if failed.len() < count => {
                reasons.insert(format!("{} of {count} bundles do not load, first: {}", failed.len(), first.location));
            }
            Some(_) => {}
        }
        for group in failed {
            if group.problems.is_empty() {
                reasons.insert(format!("there is code only for {}", Vec::from_iter(group.other_processors).join(", ")));
            }
            reasons.extend(group.problems);
        }
        Verdict { gpu, loads: false, reasons }
    }
}
