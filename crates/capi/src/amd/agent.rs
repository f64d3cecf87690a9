//! AMD's agent attributes, coherency and system events.

use std::sync::atomic::Ordering::Relaxed;

use wavelift_runtime::{Agent, AgentKind, Gpu, Result, Runtime, clock};

use crate::argument::{Callback, Info, Out, Within, padded};
use crate::handle::{GpuAgent, agent_handle};
use crate::image;

const HSA_AMD_GPU_MEMORY_FAULT_EVENT: u32 = 0;
const HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT: u32 = 1;
const HSA_AMD_MEMORY_FAULT_READ_ONLY: u32 = 2;

/// The number of copy engines that a GPU shows. One thread serves them all.
pub(super) const COPY_ENGINES: u32 = 2;

/// An `hsa_amd_event_t` that holds a memory fault.
#[repr(C)]
struct Event {
    event_type: u32,
    agent: u64,
    virtual_address: u64,
    fault_reason_mask: u32,
}

fn bus_device_function(gpu: &Gpu) -> u32 {
    u32::from(gpu.pci.bus) << 8 | u32::from(gpu.pci.device << 3 | gpu.pci.function)
}

/// Answers the attributes that are not in `hsa.h`. What only real hardware has is 0.
pub(crate) fn info(runtime: &Runtime, agent: &Agent, attribute: u32, value: &Info) -> Result<()> {
    let gpu = agent.gpu();
    let of_gpu = |property: fn(&Gpu) -> u32| gpu.map_or(0, property);
    let (units, clock_mhz, product, frequency) = match &agent.kind {
        AgentKind::Cpu(node) => (node.cores, node.clock_mhz, node.name.clone(), clock::SYSTEM_FREQUENCY),
        AgentKind::Gpu(gpu) => (gpu.compute_units(), gpu.info.clock_mhz, gpu.product_name(), clock::AGENT_FREQUENCY),
    };
    let clocks = || [clock::agent_now(), clock::system_now(), clock::system_now(), clock::SYSTEM_FREQUENCY];
    answer!(attribute => value {
        HSA_AMD_AGENT_INFO_CHIP_ID = 0xA000
        | HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS = 0xA005
        | HSA_AMD_AGENT_INFO_ASIC_REVISION = 0xA012
        | HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID = 0xA107
        | HSA_AMD_AGENT_INFO_UCODE_VERSION = 0xA108
        | HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION = 0xA109
        | HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG = 0xA10B
        | HSA_AMD_AGENT_INFO_IOMMU_SUPPORT = 0xA110 => 0u32,
        HSA_AMD_AGENT_INFO_CACHELINE_SIZE = 0xA001 => agent.caches.first().map_or(64, |cache| cache.line_size),
        HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT = 0xA002 => units,
        HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY = 0xA003 => clock_mhz,
        HSA_AMD_AGENT_INFO_DRIVER_NODE_ID = 0xA004 => agent.index as u32,
        HSA_AMD_AGENT_INFO_BDFID = 0xA006 => of_gpu(bus_device_function),
        // Programs divide by these two, so they describe a common host: two channels of DDR4.
        HSA_AMD_AGENT_INFO_MEMORY_WIDTH = 0xA007 => 128u32,
        HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY = 0xA008 => 1600u32,
        HSA_AMD_AGENT_INFO_PRODUCT_NAME = 0xA009 => padded::<64>(&product),
        HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU = 0xA00A => of_gpu(Gpu::waves_per_compute_unit),
        HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU = 0xA00B => of_gpu(Gpu::simds_per_compute_unit),
        HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES = 0xA00C
        | HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE = 0xA00D
        | HSA_AMD_AGENT_INFO_NUM_XCC = 0xA111 => of_gpu(|_| 1),
        HSA_AMD_AGENT_INFO_HDP_FLUSH = 0xA00E => [0u64; 2],
        HSA_AMD_AGENT_INFO_DOMAIN = 0xA00F => of_gpu(|gpu| gpu.pci.domain),
        HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES = 0xA010 => gpu.is_some(),
        HSA_AMD_AGENT_INFO_UUID = 0xA011 => padded::<21>(gpu.map_or("CPU-XX", |gpu| &gpu.uuid)),
        HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS = 0xA013 => gpu.is_none(),
        HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT = 0xA014 => of_gpu(Gpu::compute_units),
        HSA_AMD_AGENT_INFO_MEMORY_AVAIL = 0xA015 => runtime.memory.available(agent),
        HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY = 0xA016 => frequency,
        HSA_AMD_AGENT_INFO_NUM_SDMA_ENG = 0xA10A => of_gpu(|_| COPY_ENGINES),
        HSA_AMD_AGENT_INFO_DRIVER_UID = 0xA112 => of_gpu(|gpu| gpu.device as u32 + 1),
        HSA_AMD_AGENT_INFO_NEAREST_CPU = 0xA113 => agent_handle(gpu.map(|gpu| gpu.nearest_cpu)),
        HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES = 0xA114
        | HSA_AMD_AGENT_INFO_AQL_EXTENSIONS = 0xA115
        | HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX = 0xA116
        | HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT = 0xA117 => 0u64,
        HSA_AMD_AGENT_INFO_CLOCK_COUNTERS = 0xA118 => clocks(),
    } else {
        image::agent_info(agent, attribute, value)
    })
}

exports! {
    fn hsa_amd_coherency_get_type(runtime, agent: GpuAgent, kind: Out<u32>) {
        kind.write(runtime.noncoherent(agent.0).load(Relaxed).into())
    }

    fn hsa_amd_coherency_set_type(runtime, agent: GpuAgent, kind: Within<0, 1>) {
        runtime.noncoherent(agent.0).store(kind.0 != 0, Relaxed);
        Ok(())
    }

    fn hsa_amd_profiling_convert_tick_to_system_domain(_, _agent: GpuAgent, tick: u64, converted: Out<u64>) {
        converted.write(clock::agent_to_system(tick))
    }

    fn hsa_amd_register_system_event_handler(
        runtime, callback: Callback<extern "C" fn(*const u8, u64) -> u32>, data: u64,
    ) {
        runtime.on_memory_fault(move |fault| {
            let event = Event {
                event_type: HSA_AMD_GPU_MEMORY_FAULT_EVENT,
                agent: agent_handle(fault.agent),
                virtual_address: fault.address,
                fault_reason_mask: match fault.read_only {
                    true => HSA_AMD_MEMORY_FAULT_READ_ONLY,
                    false => HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT,
                },
            };
            callback.0((&raw const event).cast(), data) == 0
        });
        Ok(())
    }
}
