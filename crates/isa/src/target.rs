//! The GPUs that are known, as rows in one table.

use std::fmt;
use std::str::FromStr;

/// A family of GPUs that share their instruction encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// Vega and all of CDNA.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3 and 3.5.
    Gfx11,
    /// RDNA 4.
    Gfx12,
}

/// A GPU architecture, as AMD's manuals divide them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Architecture {
    Vega,
    Cdna1,
    Cdna2,
    Cdna3,
    Cdna4,
    Rdna1,
    Rdna2,
    Rdna3,
    Rdna3_5,
    Rdna4,
}

impl Architecture {
    /// The name in AMD's manuals, such as `CDNA 3`.
    pub const fn name(self) -> &'static str {
        match self {
            Vega => "Vega",
            Cdna1 => "CDNA 1",
            Cdna2 => "CDNA 2",
            Cdna3 => "CDNA 3",
            Cdna4 => "CDNA 4",
            Rdna1 => "RDNA 1",
            Rdna2 => "RDNA 2",
            Rdna3 => "RDNA 3",
            Rdna3_5 => "RDNA 3.5",
            Rdna4 => "RDNA 4",
        }
    }
}

/// The number of lanes in a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaveSize {
    /// 32 lanes: a lane mask is one SGPR.
    Wave32 = 32,
    /// 64 lanes: a lane mask is two SGPRs.
    Wave64 = 64,
}

impl WaveSize {
    /// The size that has this many lanes.
    pub const fn from_lanes(lanes: u32) -> Option<Self> {
        match lanes {
            32 => Some(Self::Wave32),
            64 => Some(Self::Wave64),
            _ => None,
        }
    }

    /// 32 or 64.
    pub const fn lanes(self) -> u32 {
        self as u32
    }

    /// How many SGPRs hold a lane mask.
    pub const fn mask_registers(self) -> u8 {
        self as u8 / 32
    }
}

struct Row {
    name: &'static str,
    mach: u8,
    architecture: Architecture,
    sramecc: bool,
    /// The processor whose opcode list this one shares.
    opcodes: &'static str,
    /// The generic target whose code this one runs.
    generic: &'static str,
    products: &'static [&'static str],
}

const fn row(
    name: &'static str,
    mach: u8,
    architecture: Architecture,
    sramecc: bool,
    opcodes: &'static str,
    generic: &'static str,
    products: &'static [&'static str],
) -> Row {
    Row { name, mach, architecture, sramecc, opcodes, generic, products }
}

use Architecture::*;

#[rustfmt::skip]
const ROWS: &[Row] = &[
    //  name              e_flags architecture sramecc opcodes  generic            products
    row("gfx900",          0x2c, Vega,    false, "gfx900",  "gfx9-generic",    &["MI25", "RX Vega 64", "RX Vega 56"]),
    row("gfx902",          0x2d, Vega,    false, "gfx900",  "gfx9-generic",    &[]),
    row("gfx904",          0x2e, Vega,    false, "gfx904",  "gfx9-generic",    &[]),
    row("gfx906",          0x2f, Vega,    true,  "gfx906",  "gfx9-generic",    &["MI50", "MI60", "Radeon VII"]),
    row("gfx908",          0x30, Cdna1,   true,  "gfx908",  "",                &["MI100"]),
    row("gfx909",          0x31, Vega,    false, "gfx900",  "gfx9-generic",    &[]),
    row("gfx90a",          0x3f, Cdna2,   true,  "gfx90a",  "",                &["MI210", "MI250", "MI250X"]),
    row("gfx90c",          0x32, Vega,    false, "gfx900",  "gfx9-generic",    &[]),
    row("gfx942",          0x4c, Cdna3,   true,  "gfx942",  "gfx9-4-generic",  &["MI300X", "MI300A", "MI308X", "MI325X"]),
    row("gfx950",          0x4f, Cdna4,   true,  "gfx950",  "gfx9-4-generic",  &["MI350X", "MI355X"]),
    row("gfx1010",         0x33, Rdna1,   false, "gfx1010", "gfx10-1-generic", &["RX 5700 XT", "RX 5700", "RX 5600 XT"]),
    row("gfx1011",         0x34, Rdna1,   false, "gfx1011", "gfx10-1-generic", &["V520"]),
    row("gfx1012",         0x35, Rdna1,   false, "gfx1011", "gfx10-1-generic", &["RX 5500 XT", "RX 5500"]),
    row("gfx1013",         0x42, Rdna1,   false, "gfx1013", "gfx10-1-generic", &[]),
    row("gfx1030",         0x36, Rdna2,   false, "gfx1030", "gfx10-3-generic", &["RX 6900 XT", "RX 6950 XT", "RX 6800 XT", "RX 6800", "W6800", "V620"]),
    row("gfx1031",         0x37, Rdna2,   false, "gfx1030", "gfx10-3-generic", &["RX 6700 XT", "RX 6750 XT"]),
    row("gfx1032",         0x38, Rdna2,   false, "gfx1030", "gfx10-3-generic", &["RX 6600 XT", "RX 6600", "RX 6650 XT"]),
    row("gfx1033",         0x39, Rdna2,   false, "gfx1030", "gfx10-3-generic", &[]),
    row("gfx1034",         0x3e, Rdna2,   false, "gfx1030", "gfx10-3-generic", &["RX 6500 XT", "RX 6400"]),
    row("gfx1035",         0x3d, Rdna2,   false, "gfx1030", "gfx10-3-generic", &["680M"]),
    row("gfx1036",         0x45, Rdna2,   false, "gfx1030", "gfx10-3-generic", &[]),
    row("gfx1100",         0x41, Rdna3,   false, "gfx1100", "gfx11-generic",   &["RX 7900 XTX", "RX 7900 XT", "RX 7900 GRE", "W7900", "W7800"]),
    row("gfx1101",         0x46, Rdna3,   false, "gfx1100", "gfx11-generic",   &["RX 7800 XT", "RX 7700 XT", "W7700", "V710"]),
    row("gfx1102",         0x47, Rdna3,   false, "gfx1100", "gfx11-generic",   &["RX 7600", "RX 7600 XT"]),
    row("gfx1103",         0x44, Rdna3,   false, "gfx1100", "gfx11-generic",   &["780M"]),
    row("gfx1150",         0x43, Rdna3_5, false, "gfx1150", "gfx11-generic",   &["890M"]),
    row("gfx1151",         0x4a, Rdna3_5, false, "gfx1150", "gfx11-generic",   &["8060S", "8050S"]),
    row("gfx1152",         0x55, Rdna3_5, false, "gfx1150", "gfx11-generic",   &["860M"]),
    row("gfx1153",         0x58, Rdna3_5, false, "gfx1150", "gfx11-generic",   &[]),
    row("gfx1200",         0x48, Rdna4,   false, "gfx1200", "gfx12-generic",   &["RX 9060 XT", "RX 9060"]),
    row("gfx1201",         0x4e, Rdna4,   false, "gfx1200", "gfx12-generic",   &["RX 9070 XT", "RX 9070", "R9700"]),
    row("gfx9-generic",    0x51, Vega,    false, "gfx900",  "", &[]),
    row("gfx9-4-generic",  0x5f, Cdna3,   true,  "gfx942",  "", &[]),
    row("gfx10-1-generic", 0x52, Rdna1,   false, "gfx1010", "", &[]),
    row("gfx10-3-generic", 0x53, Rdna2,   false, "gfx1030", "", &[]),
    row("gfx11-generic",   0x54, Rdna3,   false, "gfx1100", "", &[]),
    row("gfx12-generic",   0x59, Rdna4,   false, "gfx1200", "", &[]),
];

pub(crate) const TARGET_COUNT: usize = ROWS.len();

pub(crate) const fn same_text(a: &str, b: &str) -> bool {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let mut at = 0;
    while at < a.len() && at < b.len() && a[at] == b[at] {
        at += 1;
    }
    at == a.len() && at == b.len()
}

/// A processor that code is compiled for: a GPU such as `gfx90a`, or a generic one such as `gfx11-generic`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target(u8);

#[allow(missing_docs)]
impl Target {
    pub const GFX900: Self = Self::known("gfx900");
    pub const GFX906: Self = Self::known("gfx906");
    pub const GFX908: Self = Self::known("gfx908");
    pub const GFX90A: Self = Self::known("gfx90a");
    pub const GFX942: Self = Self::known("gfx942");
    pub const GFX950: Self = Self::known("gfx950");
    pub const GFX1010: Self = Self::known("gfx1010");
    pub const GFX1030: Self = Self::known("gfx1030");
    pub const GFX1100: Self = Self::known("gfx1100");
    pub const GFX1151: Self = Self::known("gfx1151");
    pub const GFX1200: Self = Self::known("gfx1200");
    pub const GFX1201: Self = Self::known("gfx1201");
}

impl Target {
    /// The twelve GPUs that stand for all the others in tests and tables.
    pub const PRINCIPAL: [Self; 12] = [
        Self::GFX900,
        Self::GFX906,
        Self::GFX908,
        Self::GFX90A,
        Self::GFX942,
        Self::GFX950,
        Self::GFX1010,
        Self::GFX1030,
        Self::GFX1100,
        Self::GFX1151,
        Self::GFX1200,
        Self::GFX1201,
    ];

    const fn known(name: &str) -> Self {
        Self::from_name(name).expect("the name is in the table")
    }

    pub(crate) const fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    const fn row(self) -> &'static Row {
        &ROWS[self.0 as usize]
    }

    /// Every target, the generic ones last.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..ROWS.len() as u8).map(Self)
    }

    /// Every target that is a GPU.
    pub fn gpus() -> impl Iterator<Item = Self> + Clone {
        Self::all().filter(|target| !target.is_generic())
    }

    /// The target with exactly this LLVM name. [`str::parse`] also takes marketing names.
    pub const fn from_name(name: &str) -> Option<Self> {
        let mut index = 0;
        while index < ROWS.len() {
            if same_text(ROWS[index].name, name) {
                return Some(Self(index as u8));
            }
            index += 1;
        }
        None
    }

    /// The target with this `EF_AMDGPU_MACH` value, which is the low byte of an ELF file's `e_flags`.
    pub fn from_elf_mach(mach: u8) -> Option<Self> {
        Self::all().find(|target| target.elf_mach() == mach)
    }

    /// LLVM's name, such as `gfx90a`.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// The `EF_AMDGPU_MACH` value.
    pub const fn elf_mach(self) -> u8 {
        self.row().mach
    }

    /// Products built on this GPU, such as `MI300X`, the best known first. May be empty.
    pub const fn marketing_names(self) -> &'static [&'static str] {
        self.row().products
    }

    /// The processor that stands for all those with the same instructions as this one.
    pub const fn opcode_list(self) -> &'static str {
        self.row().opcodes
    }

    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }

    /// The architecture.
    pub const fn architecture(self) -> Architecture {
        self.row().architecture
    }

    /// The generation.
    pub const fn generation(self) -> Generation {
        match self.architecture() {
            Vega | Cdna1 | Cdna2 | Cdna3 | Cdna4 => Generation::Gfx9,
            Rdna1 | Rdna2 => Generation::Gfx10,
            Rdna3 | Rdna3_5 => Generation::Gfx11,
            Rdna4 => Generation::Gfx12,
        }
    }

    /// Major, minor and stepping: `(9, 0, 10)` for gfx90a. A generic target gives those of its oldest GPU.
    pub fn version(self) -> (u32, u32, u32) {
        let name = if self.is_generic() { self.opcode_list() } else { self.name() };
        let digits = u32::from_str_radix(&name[3..], 16).expect("GPU names end in hexadecimal digits");
        ((digits >> 12) * 10 + (digits >> 8 & 15), digits >> 4 & 15, digits & 15)
    }

    /// Whether this names a family that code is built for, rather than a GPU.
    pub fn is_generic(self) -> bool {
        self.name().ends_with("-generic")
    }

    /// The generic target whose code also runs on this GPU.
    pub const fn generic(self) -> Option<Self> {
        Self::from_name(self.row().generic)
    }

    /// Whether code built for `code` runs on this GPU, target features aside.
    pub fn runs(self, code: Self) -> bool {
        self == code || self.generic() == Some(code)
    }

    /// Whether this is an RDNA GPU (gfx10 or later).
    pub const fn is_rdna(self) -> bool {
        !matches!(self.generation(), Generation::Gfx9)
    }

    /// The wave sizes that it runs, the compiler's default first.
    pub const fn wave_sizes(self) -> &'static [WaveSize] {
        if self.is_rdna() { &[WaveSize::Wave32, WaveSize::Wave64] } else { &[WaveSize::Wave64] }
    }

    /// The wave size that compilers choose unless told otherwise.
    pub const fn default_wave_size(self) -> WaveSize {
        self.wave_sizes()[0]
    }

    /// Whether its target ids may carry `xnack`.
    pub const fn supports_xnack(self) -> bool {
        !self.is_rdna() || matches!(self.architecture(), Rdna1)
    }

    /// Whether its target ids may carry `sramecc`.
    pub const fn supports_sramecc(self) -> bool {
        self.row().sramecc
    }

    /// Whether the three work-item ids arrive in `v0`, ten bits each, rather than in `v0` to `v2`.
    pub const fn has_packed_work_item_ids(self) -> bool {
        !matches!(self.architecture(), Vega | Cdna1 | Rdna1 | Rdna2)
    }

    /// Whether the hardware sets up `flat_scratch`, so that kernels get no scratch descriptor or wave offset.
    pub const fn has_architected_scratch(self) -> bool {
        matches!(self.architecture(), Cdna3 | Cdna4 | Rdna3 | Rdna3_5 | Rdna4)
    }

    /// Whether workgroup ids arrive in `ttmp9` and `ttmp7`.
    pub const fn has_architected_workgroup_ids(self) -> bool {
        matches!(self.architecture(), Rdna4)
    }

    /// Whether the first kernel arguments can arrive in SGPRs.
    pub const fn has_kernarg_preload(self) -> bool {
        self.has_unified_vector_registers()
    }

    /// Whether it has accumulation registers.
    pub const fn has_agprs(self) -> bool {
        matches!(self.architecture(), Cdna1 | Cdna2 | Cdna3 | Cdna4)
    }

    /// Whether VGPRs and AGPRs share one file, split at the descriptor's `accum_offset`.
    pub const fn has_unified_vector_registers(self) -> bool {
        matches!(self.architecture(), Cdna2 | Cdna3 | Cdna4)
    }

    /// Whether it has image instructions and samplers.
    pub const fn has_images(self) -> bool {
        !matches!(self.architecture(), Cdna3 | Cdna4)
    }

    /// Whether it has global wave sync.
    pub const fn has_gws(self) -> bool {
        !matches!(self.architecture(), Rdna4)
    }

    /// Whether its 8-bit floats are the FNUZ kind (no infinity, no negative zero, bias one higher) and not OCP's.
    pub const fn has_fnuz_fp8(self) -> bool {
        matches!(self.architecture(), Cdna3)
    }

    /// The most LDS that one workgroup can have, in bytes.
    pub const fn lds_size(self) -> u32 {
        if matches!(self.architecture(), Cdna4) { 160 << 10 } else { 64 << 10 }
    }

    /// The unit in which a workgroup is given LDS, in bytes.
    pub const fn lds_granule(self) -> u32 {
        match self.architecture() {
            Vega | Cdna1 | Cdna2 | Cdna3 | Rdna1 => 512,
            Cdna4 => 1280,
            Rdna2 | Rdna3 | Rdna3_5 | Rdna4 => 1024,
        }
    }

    /// How many numbered SGPRs an instruction can name.
    pub const fn sgpr_count(self) -> u32 {
        if self.is_rdna() { 106 } else { 102 }
    }

    /// The unit of the kernel descriptor's VGPR count.
    pub const fn vgpr_granule(self, wave_size: WaveSize) -> u32 {
        if self.has_unified_vector_registers() || matches!(wave_size, WaveSize::Wave32) { 8 } else { 4 }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why a target or a target id was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    /// Neither a known processor nor a known product.
    #[error("unknown GPU {0:?}")]
    UnknownGpu(String),
    /// An `EF_AMDGPU_MACH` value that is not in the table.
    #[error("unknown GPU (ELF machine number {0:#x})")]
    UnknownMach(u8),
    /// A feature that is malformed, repeated, or that the processor lacks.
    #[error("{target} does not take the target feature {feature:?} here")]
    BadFeature {
        /// The processor.
        target: Target,
        /// The feature as written.
        feature: String,
    },
}

/// Drops case, punctuation and brand words, so that `AMD Radeon RX 7900 XTX` and `rx7900xtx` compare equal.
fn product_key(name: &str) -> String {
    let key: String = name.chars().filter(|c| !matches!(c, ' ' | '-' | '_')).map(|c| c.to_ascii_lowercase()).collect();
    let brands = ["amd", "instinct", "radeon", "ai", "pro", "rx"];
    brands.iter().fold(key.as_str(), |rest, brand| rest.strip_prefix(brand).unwrap_or(rest)).to_owned()
}

impl FromStr for Target {
    type Err = TargetError;

    /// Takes an LLVM name or a marketing name, in any case.
    fn from_str(text: &str) -> Result<Self, TargetError> {
        let key = product_key(text);
        Self::from_name(&text.to_ascii_lowercase())
            .or_else(|| Self::all().find(|target| target.marketing_names().iter().any(|name| product_key(name) == key)))
            .ok_or_else(|| TargetError::UnknownGpu(text.to_owned()))
    }
}
