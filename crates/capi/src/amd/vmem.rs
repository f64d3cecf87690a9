//! Virtual memory management.

use std::os::fd::IntoRawFd;
use std::sync::Arc;

use wavelift_runtime::{Agent, Permission, PhysicalMemory, Pool, Result, Status};

use crate::argument::{FromRaw, In, Out, Within, borrow_file};
use crate::handle::Tag;

/// An `hsa_amd_memory_access_desc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct AccessDescription {
    permissions: u32,
    agent: u64,
}

exports! {
    fn hsa_amd_vmem_address_reserve(runtime, address: Out<u64>, size: u64, hint: u64, _flags: u64) {
        address.write(runtime.memory.reserve(size, hint, 0)?)
    }

    fn hsa_amd_vmem_address_reserve_align(
        runtime, address: Out<u64>, size: u64, hint: u64, alignment: u64, _flags: u64,
    ) {
        address.write(runtime.memory.reserve(size, hint, alignment)?)
    }

    fn hsa_amd_vmem_address_free(runtime, address: u64, size: u64) {
        runtime.memory.unreserve(address, size)
    }

    fn hsa_amd_vmem_handle_create(runtime, pool: u64, size: u64, pinned: Within<0, 1>, _flags: u64, handle: Out<u64>) {
        let pool = <&Pool>::from_raw(pool, runtime).map_err(|_| Status::InvalidArgument)?;
        handle.write(runtime.memory.create_physical(pool, size, pinned.0 != 0)?)
    }

    fn hsa_amd_vmem_handle_release(runtime, handle: u64) {
        runtime.memory.release_physical(handle)
    }

    fn hsa_amd_vmem_map(runtime, address: u64, size: u64, offset: u64, handle: u64, _flags: u64) {
        runtime.memory.map_physical(address, size, offset, handle)
    }

    fn hsa_amd_vmem_unmap(runtime, address: u64, size: u64) {
        runtime.memory.unmap_physical(address, size)
    }

    fn hsa_amd_vmem_set_access(runtime, address: u64, size: u64, descriptions: In<AccessDescription>, count: u64) {
        Status::InvalidArgument.unless(count != 0)?;
        let convert = |each: &AccessDescription| {
            Ok((<&Agent>::from_raw(each.agent, runtime)?, Permission::from_raw(each.permissions, runtime)?))
        };
        let permissions = descriptions.slice(count)?.iter().map(convert).collect::<Result<Vec<_>>>()?;
        runtime.memory.set_permissions(address, size, &permissions)
    }

    fn hsa_amd_vmem_get_access(runtime, address: u64, permission: Out<u32>, agent: &Agent) {
        permission.write(runtime.memory.permission(address, agent)? as u32)
    }

    fn hsa_amd_vmem_export_shareable_handle(_, descriptor: Out<i32>, physical: Arc<PhysicalMemory>, _flags: u64) {
        descriptor.write(physical.export()?.into_raw_fd())
    }

    fn hsa_amd_vmem_import_shareable_handle(runtime, descriptor: i32, handle: Out<u64>) {
        let file = borrow_file(descriptor, Status::InvalidArgument)?;
        handle.write(runtime.memory.import_physical(&file)?)
    }

    fn hsa_amd_vmem_retain_alloc_handle(runtime, handle: Out<u64>, address: u64) {
        handle.write(runtime.memory.retain_physical(address)?)
    }

    fn hsa_amd_vmem_get_alloc_properties_from_handle(
        _, physical: Arc<PhysicalMemory>, pool: Out<u64>, pinned: Out<u32>,
    ) {
        pool.write(Tag::Pool.handle(physical.pool.index))?;
        pinned.write(physical.pinned.into())
    }
}
