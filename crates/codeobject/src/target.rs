//! Target ids: a processor and its xnack and sramecc settings.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The values of `EF_AMDGPU_MACH`.
#[rustfmt::skip]
const PROCESSORS: &[(u8, &str)] = &[
    (0x20, "gfx600"), (0x21, "gfx601"), (0x3a, "gfx602"), (0x22, "gfx700"), (0x23, "gfx701"), (0x24, "gfx702"),
    (0x25, "gfx703"), (0x26, "gfx704"), (0x3b, "gfx705"), (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"),
    (0x3c, "gfx805"), (0x2b, "gfx810"), (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"),
    (0x30, "gfx908"), (0x31, "gfx909"), (0x3f, "gfx90a"), (0x32, "gfx90c"), (0x40, "gfx940"), (0x4b, "gfx941"),
    (0x4c, "gfx942"), (0x4f, "gfx950"), (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3e, "gfx1034"), (0x3d, "gfx1035"),
    (0x45, "gfx1036"), (0x41, "gfx1100"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"), (0x43, "gfx1150"),
    (0x4a, "gfx1151"), (0x55, "gfx1152"), (0x58, "gfx1153"), (0x48, "gfx1200"), (0x4e, "gfx1201"), (0x49, "gfx1250"),
    (0x5a, "gfx1251"), (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"),
    (0x53, "gfx10-3-generic"), (0x54, "gfx11-generic"), (0x59, "gfx12-generic"),
];

/// What a code object asks of a feature that a GPU can switch on or off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Feature {
    /// The code runs either way, or the processor lacks the feature.
    #[default]
    Any,
    /// The code needs the feature off.
    Off,
    /// The code needs the feature on.
    On,
}

impl Feature {
    /// `Some(on)` if the code needs one setting.
    pub fn required(self) -> Option<bool> {
        (self != Self::Any).then_some(self == Self::On)
    }

    fn from_flag(on: bool) -> Self {
        if on { Self::On } else { Self::Off }
    }
}

/// A target id such as `gfx90a:sramecc+:xnack-`, which is how it prints and parses.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId {
    /// LLVM's name for the processor: `gfx90a` or `gfx11-generic`. One newer than this crate is `unknown-0xNN`.
    pub processor: String,
    /// Whether the code needs ECC on SRAM.
    pub sramecc: Feature,
    /// Whether the code needs replay after page faults.
    pub xnack: Feature,
}

impl TargetId {
    /// Decodes the `e_flags` of a code object of version 3 or later.
    pub(crate) fn from_flags(flags: u32, version: u8) -> Self {
        let mach = flags as u8;
        let known = PROCESSORS.iter().find(|&&(number, _)| number == mach);
        let processor = known.map_or_else(|| format!("unknown-{mach:#04x}"), |&(_, name)| name.to_owned());
        if version <= 3 {
            return Self::from_switches(processor, flags & 0x200 != 0, flags & 0x100 != 0);
        }
        let feature = |bits: u32| if bits & 2 == 0 { Feature::Any } else { Feature::from_flag(bits & 1 != 0) };
        Self { processor, sramecc: feature(flags >> 10), xnack: feature(flags >> 8) }
    }

    /// Decodes version 2's ISA note, in which an odd gfx9 stepping means the even one with xnack.
    pub(crate) fn from_isa_version(major: u32, minor: u32, stepping: u32) -> Self {
        let (stepping, xnack) = match (major, minor, stepping) {
            (9, 0, 1 | 3 | 5 | 7 | 13) => (stepping - 1, true),
            (8, 0, 1) | (8, 1, 0) => (stepping, true),
            (8, 0, 0) => (2, false),
            (8, 0, 4) => (3, false),
            _ => (stepping, false),
        };
        Self::from_switches(format!("gfx{major}{minor:x}{stepping:x}"), false, xnack)
    }

    /// Before version 4 there is no "any": a clear bit means off, on the processors that have the feature.
    fn from_switches(processor: String, sramecc: bool, xnack: bool) -> Self {
        let among = |prefixes: &[&str]| prefixes.iter().any(|prefix| processor.starts_with(prefix));
        let feature = |exists, on| if exists { Feature::from_flag(on) } else { Feature::Any };
        Self {
            sramecc: feature(among(&["gfx906", "gfx908", "gfx90a", "gfx94", "gfx95"]), sramecc),
            xnack: feature(among(&["gfx801", "gfx810", "gfx9", "gfx101"]), xnack),
            processor,
        }
    }

    /// The processor's generation: 9 for gfx90a, 10 for gfx1030 and gfx10-3-generic, 0 if it is unknown.
    pub fn major(&self) -> u32 {
        let version = self.processor.strip_prefix("gfx").unwrap_or_default();
        let major = match version.split_once('-') {
            Some((major, _)) => Some(major),
            None => version.get(..version.len().saturating_sub(2)),
        };
        major.and_then(|major| major.parse().ok()).unwrap_or(0)
    }

    /// Whether VGPRs and AGPRs share one register file, as from gfx90a to gfx950.
    pub fn has_unified_registers(&self) -> bool {
        ["gfx90a", "gfx94", "gfx95", "gfx9-4"].iter().any(|prefix| self.processor.starts_with(prefix))
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, feature) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = feature.required() {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

impl FromStr for TargetId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(':');
        let processor = parts.next().unwrap_or_default();
        if processor.is_empty() || !processor.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(Error::malformed(0, format!("{text:?} is not a target id")));
        }
        let mut id = Self { processor: processor.to_owned(), sramecc: Feature::Any, xnack: Feature::Any };
        for part in parts {
            match part {
                "sramecc+" | "sramecc-" => id.sramecc = Feature::from_flag(part.ends_with('+')),
                "xnack+" | "xnack-" => id.xnack = Feature::from_flag(part.ends_with('+')),
                _ => return Err(Error::unsupported(0, format!("the target feature {part:?}"))),
            }
        }
        Ok(id)
    }
}
