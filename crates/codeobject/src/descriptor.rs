//! The kernel descriptor: the 64 bytes that tell the hardware how to start a kernel.
//!
//! Each bit field is a [`Field`] constant, for [`KernelDescriptor::set`] and for listing, and a getter of the same name.

use crate::TargetId;
use crate::error::bytes_at;

/// A kernel descriptor. Reserved bytes are kept, so reading and writing gives the same bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelDescriptor {
    /// Bytes of LDS that each workgroup needs, without what a dispatch adds.
    pub group_segment_fixed_size: u32,
    /// Bytes of scratch that each work-item needs, without a dynamic stack.
    pub private_segment_fixed_size: u32,
    /// Bytes of arguments. Zero can mean that an old compiler did not say.
    pub kernarg_size: u32,
    /// Bytes 12 to 15.
    pub reserved0: [u8; 4],
    /// From the descriptor to the kernel's first instruction.
    pub kernel_code_entry_byte_offset: i64,
    /// Bytes 24 to 43.
    pub reserved1: [u8; 20],
    /// The `COMPUTE_PGM_RSRC3` register.
    pub compute_pgm_rsrc3: u32,
    /// The `COMPUTE_PGM_RSRC1` register.
    pub compute_pgm_rsrc1: u32,
    /// The `COMPUTE_PGM_RSRC2` register.
    pub compute_pgm_rsrc2: u32,
    /// Which user SGPRs are set up, the wave size, and whether the stack is dynamic.
    pub kernel_code_properties: u16,
    /// Which arguments are preloaded into SGPRs.
    pub kernarg_preload: u16,
    /// Bytes 60 to 63.
    pub reserved3: [u8; 4],
}

/// The words of a descriptor that hold bit fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// `compute_pgm_rsrc1`.
    Rsrc1,
    /// `compute_pgm_rsrc2`.
    Rsrc2,
    /// `compute_pgm_rsrc3`.
    Rsrc3,
    /// `kernel_code_properties`.
    Properties,
    /// `kernarg_preload`.
    Preload,
}

impl Word {
    /// The name of the descriptor's member.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rsrc1 => "compute_pgm_rsrc1",
            Self::Rsrc2 => "compute_pgm_rsrc2",
            Self::Rsrc3 => "compute_pgm_rsrc3",
            Self::Properties => "kernel_code_properties",
            Self::Preload => "kernarg_preload",
        }
    }
}

/// The processors on which a field has its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum On {
    All,
    Since(u32),
    Between(u32, u32),
    UnifiedRegisters,
}

/// One named bit field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The name in LLVM's AMDGPU documentation, in lower case.
    pub name: &'static str,
    /// The word that holds it.
    pub word: Word,
    /// Its lowest bit.
    pub shift: u32,
    /// Its number of bits.
    pub width: u32,
    on: On,
}

impl Field {
    /// Whether the bits have this meaning on `target`.
    pub fn applies_to(self, target: &TargetId) -> bool {
        match self.on {
            On::All => true,
            On::Since(first) => target.major() >= first,
            On::Between(first, last) => (first..=last).contains(&target.major()),
            On::UnifiedRegisters => target.has_unified_registers(),
        }
    }

    fn mask(self) -> u32 {
        ((1 << self.width) - 1) << self.shift
    }
}

macro_rules! fields {
    (@getter $(#[$doc:meta])* $constant:ident $name:ident []) => {
        $(#[$doc])*
        pub fn $name(&self) -> bool {
            self.get($constant) != 0
        }
    };
    (@getter $(#[$doc:meta])* $constant:ident $name:ident [$width:literal]) => {
        $(#[$doc])*
        pub fn $name(&self) -> u32 {
            self.get($constant)
        }
    };
    ($($(#[$doc:meta])* $constant:ident $name:ident: $word:ident[$shift:literal $(; $width:literal)?] $on:expr;)*) => {
        $(
            $(#[$doc])*
            pub const $constant: Field = {
                use On::*;
                Field { name: stringify!($name), word: Word::$word, shift: $shift, width: 1 $(* $width)?, on: $on }
            };
        )*
        /// Every field, by word and then by position. Some share bits: see [`Field::applies_to`].
        pub const FIELDS: &[Field] = &[$($constant),*];
        impl KernelDescriptor {
            $(fields!(@getter $(#[$doc])* $constant $name [$($width)?]);)*
        }
    };
}

fields! {
    /// Blocks of VGPRs, less one. See [`KernelDescriptor::vgpr_count`].
    GRANULATED_WORKITEM_VGPR_COUNT granulated_workitem_vgpr_count: Rsrc1[0; 6] All;
    /// Blocks of eight SGPRs, less one. Unused from gfx10.
    GRANULATED_WAVEFRONT_SGPR_COUNT granulated_wavefront_sgpr_count: Rsrc1[6; 4] All;
    /// The wave's first priority.
    PRIORITY priority: Rsrc1[10; 2] All;
    /// f32 rounding: 0 to nearest even, 1 up, 2 down, 3 towards zero.
    FLOAT_ROUND_MODE_32 float_round_mode_32: Rsrc1[12; 2] All;
    /// f16 and f64 rounding.
    FLOAT_ROUND_MODE_16_64 float_round_mode_16_64: Rsrc1[14; 2] All;
    /// f32 denormals: 0 flushes inputs and results, 1 results, 2 inputs, 3 neither.
    FLOAT_DENORM_MODE_32 float_denorm_mode_32: Rsrc1[16; 2] All;
    /// f16 and f64 denormals.
    FLOAT_DENORM_MODE_16_64 float_denorm_mode_16_64: Rsrc1[18; 2] All;
    /// The wave starts in trap-handler mode (`PRIV`).
    PRIVILEGED privileged: Rsrc1[20] All;
    /// Clamping turns NaN into zero.
    ENABLE_DX10_CLAMP enable_dx10_clamp: Rsrc1[21] Between(0, 11);
    /// Workgroups on a SIMD take turns.
    ENABLE_WG_RR_EN enable_wg_rr_en: Rsrc1[21] Since(12);
    /// The wave starts in single-step mode.
    DEBUG_MODE debug_mode: Rsrc1[22] All;
    /// Signalling NaNs are quieted as IEEE 754 asks.
    ENABLE_IEEE_MODE enable_ieee_mode: Rsrc1[23] Between(0, 11);
    /// Performance counters skip the wave.
    DISABLE_PERF disable_perf: Rsrc1[23] Since(12);
    /// One workgroup at a time on a compute unit.
    BULKY bulky: Rsrc1[24] All;
    /// A flag for debuggers.
    CDBG_USER cdbg_user: Rsrc1[25] All;
    /// An f16 overflow gives the largest finite value.
    FP16_OVFL fp16_ovfl: Rsrc1[26] Since(9);
    /// A workgroup spans a workgroup processor, not one compute unit.
    WGP_MODE wgp_mode: Rsrc1[29] Since(10);
    /// Loads and samples complete in order.
    MEM_ORDERED mem_ordered: Rsrc1[30] Since(10);
    /// Waves are scheduled so that each makes progress.
    FWD_PROGRESS fwd_progress: Rsrc1[31] Since(10);

    /// Scratch is set up: the wave's offset in an SGPR, or architected flat scratch.
    ENABLE_PRIVATE_SEGMENT enable_private_segment: Rsrc2[0] All;
    /// The number of user SGPRs, preloaded arguments included.
    USER_SGPR_COUNT user_sgpr_count: Rsrc2[1; 5] All;
    /// A trap handler is installed.
    ENABLE_TRAP_HANDLER enable_trap_handler: Rsrc2[6] Between(0, 11);
    /// The wave allocates its VGPRs as it runs.
    ENABLE_DYNAMIC_VGPR enable_dynamic_vgpr: Rsrc2[6] Since(12);
    /// The workgroup's X id is in an SGPR.
    ENABLE_SGPR_WORKGROUP_ID_X enable_sgpr_workgroup_id_x: Rsrc2[7] All;
    /// The workgroup's Y id is in an SGPR.
    ENABLE_SGPR_WORKGROUP_ID_Y enable_sgpr_workgroup_id_y: Rsrc2[8] All;
    /// The workgroup's Z id is in an SGPR.
    ENABLE_SGPR_WORKGROUP_ID_Z enable_sgpr_workgroup_id_z: Rsrc2[9] All;
    /// The workgroup information word is in an SGPR.
    ENABLE_SGPR_WORKGROUP_INFO enable_sgpr_workgroup_info: Rsrc2[10] All;
    /// Work-item ids in VGPRs: 0 for X, 1 for X and Y, 2 for all three.
    ENABLE_VGPR_WORKITEM_ID enable_vgpr_workitem_id: Rsrc2[11; 2] All;
    /// Trap on a watched address.
    ENABLE_EXCEPTION_ADDRESS_WATCH enable_exception_address_watch: Rsrc2[13] All;
    /// Trap on a memory violation.
    ENABLE_EXCEPTION_MEMORY enable_exception_memory: Rsrc2[14] All;
    /// Blocks of LDS, filled in from the dispatch packet.
    GRANULATED_LDS_SIZE granulated_lds_size: Rsrc2[15; 9] All;
    /// Trap on an invalid float operation.
    ENABLE_EXCEPTION_IEEE_754_FP_INVALID_OPERATION enable_exception_ieee_754_fp_invalid_operation: Rsrc2[24] All;
    /// Trap on a denormal input.
    ENABLE_EXCEPTION_FP_DENORMAL_SOURCE enable_exception_fp_denormal_source: Rsrc2[25] All;
    /// Trap on a float division by zero.
    ENABLE_EXCEPTION_IEEE_754_FP_DIVISION_BY_ZERO enable_exception_ieee_754_fp_division_by_zero: Rsrc2[26] All;
    /// Trap on a float overflow.
    ENABLE_EXCEPTION_IEEE_754_FP_OVERFLOW enable_exception_ieee_754_fp_overflow: Rsrc2[27] All;
    /// Trap on a float underflow.
    ENABLE_EXCEPTION_IEEE_754_FP_UNDERFLOW enable_exception_ieee_754_fp_underflow: Rsrc2[28] All;
    /// Trap on an inexact float result.
    ENABLE_EXCEPTION_IEEE_754_FP_INEXACT enable_exception_ieee_754_fp_inexact: Rsrc2[29] All;
    /// Trap on an integer division by zero.
    ENABLE_EXCEPTION_INT_DIVIDE_BY_ZERO enable_exception_int_divide_by_zero: Rsrc2[30] All;

    /// The first AGPR is register `(accum_offset + 1) * 4` of the unified file.
    ACCUM_OFFSET accum_offset: Rsrc3[0; 6] UnifiedRegisters;
    /// Blocks of eight VGPRs that the halves of a wave64 share.
    SHARED_VGPR_COUNT shared_vgpr_count: Rsrc3[0; 4] Between(10, 11);
    /// Blocks of 128 bytes of code to prefetch, on gfx11.
    INST_PREF_SIZE_GFX11 inst_pref_size_gfx11: Rsrc3[4; 6] Between(11, 11);
    /// Blocks of 128 bytes of code to prefetch.
    INST_PREF_SIZE inst_pref_size: Rsrc3[4; 8] Since(12);
    /// Trap before the first instruction.
    TRAP_ON_START trap_on_start: Rsrc3[10] Between(11, 11);
    /// Trap after the last instruction.
    TRAP_ON_END trap_on_end: Rsrc3[11] Between(11, 11);
    /// The group launch guarantee is on.
    GLG_EN glg_en: Rsrc3[13] Since(12);
    /// A workgroup's waves may run on different compute units.
    TG_SPLIT tg_split: Rsrc3[16] UnifiedRegisters;
    /// The kernel has image instructions.
    IMAGE_OP image_op: Rsrc3[31] Since(11);

    /// Four user SGPRs hold the scratch buffer's descriptor.
    ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER enable_sgpr_private_segment_buffer: Properties[0] All;
    /// Two user SGPRs point to the dispatch packet.
    ENABLE_SGPR_DISPATCH_PTR enable_sgpr_dispatch_ptr: Properties[1] All;
    /// Two user SGPRs point to the queue.
    ENABLE_SGPR_QUEUE_PTR enable_sgpr_queue_ptr: Properties[2] All;
    /// Two user SGPRs point to the arguments.
    ENABLE_SGPR_KERNARG_SEGMENT_PTR enable_sgpr_kernarg_segment_ptr: Properties[3] All;
    /// Two user SGPRs hold the packet's index.
    ENABLE_SGPR_DISPATCH_ID enable_sgpr_dispatch_id: Properties[4] All;
    /// Two user SGPRs hold what flat scratch is set up from.
    ENABLE_SGPR_FLAT_SCRATCH_INIT enable_sgpr_flat_scratch_init: Properties[5] All;
    /// One user SGPR holds a work-item's scratch size.
    ENABLE_SGPR_PRIVATE_SEGMENT_SIZE enable_sgpr_private_segment_size: Properties[6] All;
    /// Waves have 32 lanes.
    ENABLE_WAVEFRONT_SIZE32 enable_wavefront_size32: Properties[10] Since(10);
    /// The stack's size is not known when compiling.
    USES_DYNAMIC_STACK uses_dynamic_stack: Properties[11] All;

    /// Dwords of arguments preloaded into user SGPRs.
    KERNARG_PRELOAD_LENGTH kernarg_preload_length: Preload[0; 7] All;
    /// The first preloaded dword.
    KERNARG_PRELOAD_OFFSET kernarg_preload_offset: Preload[7; 9] All;
}

impl KernelDescriptor {
    /// The size of a descriptor in a code object of version 3 or later.
    pub const SIZE: usize = 64;
    /// The size of version 2's `amd_kernel_code_t`.
    pub const V2_SIZE: usize = 256;

    /// Reads a descriptor. Any bytes are one.
    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        let word = |offset| u32::from_le_bytes(bytes_at(bytes, offset));
        Self {
            group_segment_fixed_size: word(0),
            private_segment_fixed_size: word(4),
            kernarg_size: word(8),
            reserved0: bytes_at(bytes, 12),
            kernel_code_entry_byte_offset: i64::from_le_bytes(bytes_at(bytes, 16)),
            reserved1: bytes_at(bytes, 24),
            compute_pgm_rsrc3: word(44),
            compute_pgm_rsrc1: word(48),
            compute_pgm_rsrc2: word(52),
            kernel_code_properties: word(56) as u16,
            kernarg_preload: (word(56) >> 16) as u16,
            reserved3: bytes_at(bytes, 60),
        }
    }

    /// Writes the descriptor.
    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        let members: [&[u8]; 12] = [
            &self.group_segment_fixed_size.to_le_bytes(),
            &self.private_segment_fixed_size.to_le_bytes(),
            &self.kernarg_size.to_le_bytes(),
            &self.reserved0,
            &self.kernel_code_entry_byte_offset.to_le_bytes(),
            &self.reserved1,
            &self.compute_pgm_rsrc3.to_le_bytes(),
            &self.compute_pgm_rsrc1.to_le_bytes(),
            &self.compute_pgm_rsrc2.to_le_bytes(),
            &self.kernel_code_properties.to_le_bytes(),
            &self.kernarg_preload.to_le_bytes(),
            &self.reserved3,
        ];
        bytes_at(&members.concat(), 0)
    }

    /// The descriptor that says the same as version 2's `amd_kernel_code_t`.
    pub fn from_amd_kernel_code(bytes: &[u8; Self::V2_SIZE]) -> Self {
        const USER_SGPR_BITS: u32 = 0x7f;
        const IS_DYNAMIC_CALLSTACK: u32 = 1 << 20;
        let word = |offset| u32::from_le_bytes(bytes_at(bytes, offset));
        let mut descriptor = Self {
            kernel_code_entry_byte_offset: i64::from_le_bytes(bytes_at(bytes, 16)),
            compute_pgm_rsrc1: word(48),
            compute_pgm_rsrc2: word(52),
            kernel_code_properties: (word(56) & USER_SGPR_BITS) as u16,
            private_segment_fixed_size: word(60),
            group_segment_fixed_size: word(64),
            kernarg_size: word(72),
            ..Self::default()
        };
        descriptor.set(USES_DYNAMIC_STACK, (word(56) & IS_DYNAMIC_CALLSTACK != 0).into());
        let log2_wave_size = bytes[103];
        descriptor.set(ENABLE_WAVEFRONT_SIZE32, (log2_wave_size == 5).into());
        descriptor
    }

    /// One whole word.
    pub fn word(&self, word: Word) -> u32 {
        match word {
            Word::Rsrc1 => self.compute_pgm_rsrc1,
            Word::Rsrc2 => self.compute_pgm_rsrc2,
            Word::Rsrc3 => self.compute_pgm_rsrc3,
            Word::Properties => self.kernel_code_properties.into(),
            Word::Preload => self.kernarg_preload.into(),
        }
    }

    /// Reads a bit field.
    pub fn get(&self, field: Field) -> u32 {
        (self.word(field.word) & field.mask()) >> field.shift
    }

    /// Writes a bit field.
    ///
    /// # Panics
    /// If `value` does not fit the field.
    pub fn set(&mut self, field: Field, value: u32) {
        assert!(value >> field.width == 0, "{value} does not fit the {} bits of {}", field.width, field.name);
        let word = self.word(field.word) & !field.mask() | value << field.shift;
        match field.word {
            Word::Rsrc1 => self.compute_pgm_rsrc1 = word,
            Word::Rsrc2 => self.compute_pgm_rsrc2 = word,
            Word::Rsrc3 => self.compute_pgm_rsrc3 = word,
            Word::Properties => self.kernel_code_properties = word as u16,
            Word::Preload => self.kernarg_preload = word as u16,
        }
    }

    /// Lanes in a wave: 32 or 64.
    pub fn wave_size(&self) -> u32 {
        if self.enable_wavefront_size32() { 32 } else { 64 }
    }

    /// The vector registers that each lane is given on `target`, with the AGPRs where they share a file.
    pub fn vgpr_count(&self, target: &TargetId) -> u32 {
        let block = if target.has_unified_registers() || self.enable_wavefront_size32() { 8 } else { 4 };
        (self.granulated_workitem_vgpr_count() + 1) * block
    }
}
