//! Target ids: a processor with its `sramecc` and `xnack` settings.

use std::fmt;
use std::str::FromStr;

use crate::{Target, TargetError};

const ISA_PREFIX: &str = "amdgcn-amd-amdhsa--";

/// The setting of one target feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FeatureSetting {
    /// Not stated, or the processor lacks the feature. Such code runs under either setting.
    #[default]
    Any,
    /// `feature-`.
    Off,
    /// `feature+`.
    On,
}

/// A processor and its features, written `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId {
    /// The processor.
    pub target: Target,
    /// Whether on-chip memory is error-corrected.
    pub sramecc: FeatureSetting,
    /// Whether memory accesses are replayed after a page fault.
    pub xnack: FeatureSetting,
}

/// Why code does not load on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    /// The code is for another processor.
    #[error("the code is for {code}, and the GPU is {gpu}")]
    Processor {
        /// What the code was built for.
        code: Target,
        /// What it was offered to.
        gpu: Target,
    },
    /// The code needs the other setting of a feature.
    #[error("the code needs {feature}{}, and the GPU has {feature}{}", sign(*.needs_on), sign(!*.needs_on))]
    Feature {
        /// `xnack` or `sramecc`.
        feature: &'static str,
        /// The setting that the code needs.
        needs_on: bool,
    },
}

fn sign(on: bool) -> char {
    if on { '+' } else { '-' }
}

impl From<Target> for TargetId {
    fn from(target: Target) -> Self {
        Self { target, sramecc: FeatureSetting::Any, xnack: FeatureSetting::Any }
    }
}

impl TargetId {
    /// Reads the `e_flags` of a code object of the given version (3 or later).
    pub fn from_elf_flags(flags: u32, code_object_version: u32) -> Result<Self, TargetError> {
        let target = Target::from_elf_mach(flags as u8).ok_or(TargetError::UnknownMach(flags as u8))?;
        // Version 3 has one bit for each feature and cannot say "any".
        let (xnack, sramecc) = if code_object_version < 4 {
            (2 | flags >> 8 & 1, 2 | flags >> 9 & 1)
        } else {
            (flags >> 8 & 3, flags >> 10 & 3)
        };
        let setting = |supported, bits| match bits {
            2 if supported => FeatureSetting::Off,
            3 if supported => FeatureSetting::On,
            _ => FeatureSetting::Any,
        };
        let sramecc = setting(target.supports_sramecc(), sramecc);
        Ok(Self { target, sramecc, xnack: setting(target.supports_xnack(), xnack) })
    }

    /// The id that a GPU reports: unstated features take their usual settings, `sramecc+` and `xnack-`.
    pub fn with_gpu_defaults(mut self) -> Self {
        if self.target.supports_sramecc() && self.sramecc == FeatureSetting::Any {
            self.sramecc = FeatureSetting::On;
        }
        if self.target.supports_xnack() && self.xnack == FeatureSetting::Any {
            self.xnack = FeatureSetting::Off;
        }
        self
    }

    /// HSA's name for the ISA, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub fn isa_name(self) -> String {
        format!("{ISA_PREFIX}{self}")
    }

    /// Tests whether code with this id loads on `gpu`. A feature that either side leaves unstated always matches.
    pub fn check_loads_on(self, gpu: Self) -> Result<(), Mismatch> {
        if !gpu.target.runs(self.target) {
            return Err(Mismatch::Processor { code: self.target, gpu: gpu.target });
        }
        for ((feature, needed), (_, present)) in self.features().into_iter().zip(gpu.features()) {
            if needed != present && needed != FeatureSetting::Any && present != FeatureSetting::Any {
                return Err(Mismatch::Feature { feature, needs_on: needed == FeatureSetting::On });
            }
        }
        Ok(())
    }

    /// Whether code with this id loads on `gpu`.
    pub fn loads_on(self, gpu: Self) -> bool {
        self.check_loads_on(gpu).is_ok()
    }

    fn features(self) -> [(&'static str, FeatureSetting); 2] {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.target.name())?;
        for (feature, setting) in self.features() {
            if setting != FeatureSetting::Any {
                write!(f, ":{feature}{}", sign(setting == FeatureSetting::On))?;
            }
        }
        Ok(())
    }
}

impl FromStr for TargetId {
    type Err = TargetError;

    /// Takes `gfx90a:xnack+`, `mi300x:xnack-`, or an ISA name with its `amdgcn-amd-amdhsa--`.
    fn from_str(text: &str) -> Result<Self, TargetError> {
        let mut parts = text.strip_prefix(ISA_PREFIX).unwrap_or(text).split(':');
        let target: Target = parts.next().unwrap_or_default().parse()?;
        let mut id = Self::from(target);
        for feature in parts {
            let slot = match feature {
                "xnack+" | "xnack-" if target.supports_xnack() => Some(&mut id.xnack),
                "sramecc+" | "sramecc-" if target.supports_sramecc() => Some(&mut id.sramecc),
                _ => None,
            };
            let Some(slot @ FeatureSetting::Any) = slot else {
                return Err(TargetError::BadFeature { target, feature: feature.to_owned() });
            };
            *slot = if feature.ends_with('+') { FeatureSetting::On } else { FeatureSetting::Off };
        }
        Ok(id)
    }
}
