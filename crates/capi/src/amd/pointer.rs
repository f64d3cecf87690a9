//! What can be asked of an allocation, and sharing it with other processes.

use wavelift_runtime::{IpcHandle, Notifier, Origin, PointerInfo, Status};

use crate::argument::{Address, Callback, In, Out, argument};
use crate::handle::agent_handle;
use crate::hsa::memory::global_flags;

const HSA_EXT_POINTER_TYPE_HSA: u32 = 1;
const HSA_EXT_POINTER_TYPE_LOCKED: u32 = 2;
const HSA_EXT_POINTER_TYPE_IPC: u32 = 4;
const HSA_EXT_POINTER_TYPE_RESERVED_ADDR: u32 = 5;
const HSA_EXT_POINTER_TYPE_HSA_VMEM: u32 = 6;

/// An `hsa_amd_pointer_info_t`. The default is that of an unknown pointer.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct RawPointerInfo {
    size: u32,
    kind: u32,
    agent_base_address: u64,
    host_base_address: u64,
    size_in_bytes: u64,
    user_data: u64,
    agent_owner: u64,
    global_flags: u32,
    registered: bool,
}

impl From<&PointerInfo> for RawPointerInfo {
    fn from(info: &PointerInfo) -> Self {
        Self {
            size: 0,
            kind: match info.origin {
                Origin::Allocated | Origin::Code => HSA_EXT_POINTER_TYPE_HSA,
                Origin::Locked => HSA_EXT_POINTER_TYPE_LOCKED,
                Origin::Attached => HSA_EXT_POINTER_TYPE_IPC,
                Origin::Reserved => HSA_EXT_POINTER_TYPE_RESERVED_ADDR,
                Origin::Mapped => HSA_EXT_POINTER_TYPE_HSA_VMEM,
            },
            agent_base_address: info.agent_start,
            host_base_address: if info.pool.is_none_or(|pool| pool.host_accessible) { info.start } else { 0 },
            size_in_bytes: info.size,
            user_data: info.user_data,
            agent_owner: agent_handle(info.pool.map(|pool| pool.owner)),
            global_flags: info.pool.as_ref().map_or(0, global_flags),
            registered: true,
        }
    }
}

type Allocator = Option<extern "C" fn(usize) -> Option<Out<u64>>>;
argument!(Allocator, |raw: Self, _| Ok(raw));

type DeallocationCallback = Callback<extern "C" fn(u64, u64)>;

exports! {
    fn hsa_amd_pointer_info(
        runtime, address: Address, out: Out<RawPointerInfo>, allocate: Allocator, count: Option<Out<u32>>,
        agents: Option<Out<u64>>,
    ) {
        let size = out.input::<u32>().read()?.min(size_of::<RawPointerInfo>() as u32);
        Status::InvalidArgument.unless(size != 0)?;
        let info = runtime.memory.pointer_info(address.0);
        out.write_prefix(&RawPointerInfo { size, ..info.as_ref().map(Into::into).unwrap_or_default() }, size as usize)?;
        let (Some(info), Some(allocate), Some(count), Some(agents)) = (info, allocate, count, agents) else {
            return Ok(());
        };
        let handles: Vec<_> = info.accessible.into_iter().map(agent_handle).collect();
        let array = allocate(size_of::<u64>() * handles.len().max(1)).ok_or(Status::OutOfResources)?;
        array.write_all(&handles)?;
        count.write(handles.len() as u32)?;
        agents.write(array.address())
    }

    fn hsa_amd_pointer_info_set_userdata(runtime, address: Address, user_data: u64) {
        runtime.memory.set_user_data(address.0, user_data)
    }

    fn hsa_amd_register_deallocation_callback(runtime, address: Address, callback: DeallocationCallback, data: u64) {
        let (Address(address), Callback(callback)) = (address, callback);
        let notify = Box::new(move || callback(address, data));
        runtime.memory.add_notifier(Notifier { address, key: callback as usize as u64, notify })
    }

    fn hsa_amd_deregister_deallocation_callback(runtime, address: Address, callback: DeallocationCallback) {
        runtime.memory.remove_notifier(address.0, callback.0 as usize as u64)
    }

    fn hsa_amd_ipc_memory_create(runtime, address: Address, size: u64, handle: Out<IpcHandle>) {
        handle.write(runtime.memory.share(address.0, size)?)
    }

    fn hsa_amd_ipc_memory_attach(
        runtime, handle: In<IpcHandle>, size: u64, count: u32, agents: In<u64>, address: Out<u64>,
    ) {
        address.write(runtime.memory.attach(&handle.read()?, size, &agents.each(count, runtime)?)?)
    }

    fn hsa_amd_ipc_memory_detach(runtime, address: Address) {
        runtime.memory.detach(address.0)
    }
}
