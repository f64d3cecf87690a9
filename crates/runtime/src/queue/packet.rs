//! Decoding and checking AQL packets.

use bytemuck::{Pod, Zeroable};
use wavelift_codeobject::KernelDescriptor;
use wavelift_isa::Generation;

use crate::{Condition, Gpu, QueueError, Status};

const HSA_PACKET_TYPE_VENDOR_SPECIFIC: u8 = 0;
pub(super) const HSA_PACKET_TYPE_KERNEL_DISPATCH: u8 = 2;
const HSA_PACKET_TYPE_BARRIER_AND: u8 = 3;
const HSA_PACKET_TYPE_AGENT_DISPATCH: u8 = 4;
const HSA_PACKET_TYPE_BARRIER_OR: u8 = 5;
const HSA_AMD_PACKET_TYPE_BARRIER_VALUE: u8 = 2;

/// An `hsa_kernel_dispatch_packet_t`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct KernelPacket {
    header: u16,
    setup: u16,
    pub(super) workgroup: [u16; 3],
    reserved0: u16,
    pub(super) grid: [u32; 3],
    pub(super) private_segment_size: u32,
    pub(super) group_segment_size: u32,
    pub(super) kernel_object: u64,
    pub(super) kernarg_address: u64,
    reserved1: u64,
    completion_signal: u64,
}

/// What a packet asks for.
///
/// The barrier bit and the fences need no record: a queue runs one packet at a time, and all are fully fenced.
pub(super) enum Packet {
    Kernel(KernelPacket),
    /// Wait until all, or any, of the signals with a handle other than 0 have been 0.
    Barrier {
        all: bool,
        signals: [u64; 5],
    },
    /// Wait until some bits of a signal meet a condition.
    BarrierValue {
        signal: u64,
        mask: i64,
        condition: Condition,
    },
}

impl Packet {
    /// Returns the packet and the handle of its completion signal.
    pub(super) fn decode(words: [u64; 8], gpu: &Gpu) -> Result<(Self, u64), QueueError> {
        let bad_format = |problem: std::fmt::Arguments| QueueError::malformed(Status::InvalidPacketFormat, problem);
        let [kind, flags, vendor_format, ..] = words[0].to_le_bytes();
        let packet = match (kind, vendor_format) {
            (HSA_PACKET_TYPE_KERNEL_DISPATCH, _) => {
                Self::Kernel(bytemuck::cast::<_, KernelPacket>(words).checked(gpu)?)
            }
            (HSA_PACKET_TYPE_BARRIER_AND | HSA_PACKET_TYPE_BARRIER_OR, _) => Self::Barrier {
                all: kind == HSA_PACKET_TYPE_BARRIER_AND,
                signals: std::array::from_fn(|i| words[i + 1]),
            },
            (HSA_PACKET_TYPE_VENDOR_SPECIFIC, HSA_AMD_PACKET_TYPE_BARRIER_VALUE) => {
                let code = words[4] as u32;
                let condition = Condition::from_code(code, words[2] as i64);
                let condition = condition.ok_or_else(|| bad_format(format_args!("{code} is no signal condition")))?;
                Self::BarrierValue { signal: words[1], mask: words[3] as i64, condition }
            }
            (HSA_PACKET_TYPE_VENDOR_SPECIFIC, _) => {
                return Err(bad_format(format_args!("vendor packets of format {vendor_format} are not supported")));
            }
            (HSA_PACKET_TYPE_AGENT_DISPATCH, _) => {
                return Err(bad_format(format_args!("a GPU takes no agent dispatch packets; use a soft queue")));
            }
            _ => return Err(bad_format(format_args!("{kind} is no packet type"))),
        };
        if flags >> 1 & 3 == 3 || flags >> 3 & 3 == 3 {
            return Err(bad_format(format_args!("3 is no fence scope")));
        }
        Ok((packet, words[7]))
    }
}

impl KernelPacket {
    /// Bytes of scratch for each work-item, if a wave's worth fits the hardware's `WAVESIZE` field.
    pub(super) fn scratch_size(&self, kernel: &KernelDescriptor, gpu: &Gpu) -> Result<u32, QueueError> {
        let per_wave =
            if gpu.isa.target.generation() >= Generation::Gfx12 { (64 << 20) - 256 } else { (8 << 20) - 1024 };
        let (asked, most) =
            (self.private_segment_size.max(kernel.private_segment_fixed_size), per_wave / kernel.wave_size());
        if asked > most {
            let problem = format_args!("a work-item can have {most} bytes of scratch memory, not {asked}");
            return Err(QueueError::malformed(Status::OutOfResources, problem));
        }
        Ok(asked)
    }

    /// Bytes of LDS for each workgroup: whole granules, as on hardware, unless a checker is to see what goes beyond.
    pub(super) fn lds_size(&self, gpu: &Gpu) -> u32 {
        let granule = if wavelift_backend::allocations_are_watched() { 1 } else { gpu.isa.target.lds_granule() };
        self.group_segment_size.next_multiple_of(granule)
    }

    /// Applies the hardware's checks, with the statuses that ROCr gives them.
    fn checked(mut self, gpu: &Gpu) -> Result<Self, QueueError> {
        let dimensions = usize::from(self.setup & 3);
        if dimensions == 0 {
            return Err(QueueError::malformed(Status::IncompatibleArguments, "a grid has 1 to 3 dimensions, not 0"));
        }
        for unused in dimensions..3 {
            self.workgroup[unused] = self.workgroup[unused].max(1);
            self.grid[unused] = self.grid[unused].max(1);
        }
        let (items, most) = (self.workgroup.into_iter().map(u64::from).product(), Gpu::MAX_WORKGROUP_SIZE);
        if !(1..=u64::from(most)).contains(&items) {
            let [x, y, z] = self.workgroup;
            let problem = format_args!("a workgroup has 1 to {most} work-items, not {x} x {y} x {z}");
            return Err(QueueError::malformed(Status::InvalidArgument, problem));
        }
        let (asked, target) = (self.group_segment_size, gpu.isa.target);
        if asked > target.lds_size() {
            let problem = format_args!("{target} has {} bytes of LDS, not {asked}", target.lds_size());
            return Err(QueueError::malformed(Status::InvalidAllocation, problem));
        }
        Ok(self)
    }
}
