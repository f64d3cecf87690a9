//! The loader extension. As in ROCr, clients reach it only through its table.

use std::sync::Arc;

use wavelift_runtime::{CodeSource, Executable, LoadedObject, Status, Storage};

use crate::argument::{Address, Info, Out, PartVisitor, Visitor, borrow_file, required};
use crate::export::{Verdict, traverse};
use crate::handle::agent_handle;

const HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_FILE: u32 = 1;
const HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY: u32 = 2;
const HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_PROGRAM: u32 = 1;
const HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_AGENT: u32 = 2;

/// An `hsa_ven_amd_loader_segment_descriptor_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct SegmentDescriptor {
    agent: u64,
    executable: u64,
    storage_type: u32,
    storage_base: u64,
    storage_size: u64,
    storage_offset: u64,
    segment_base: u64,
    segment_size: u64,
}

/// Describes each segment by the runtime's own copy of the file, which lives as long as the segment.
fn segments(object: &LoadedObject) -> impl Iterator<Item = SegmentDescriptor> {
    object.segments.iter().map(|(position, addresses)| SegmentDescriptor {
        agent: agent_handle(object.agent),
        executable: object.executable,
        storage_type: HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY,
        storage_base: object.source.bytes.as_ptr() as u64,
        storage_size: object.source.bytes.len() as u64,
        storage_offset: *position,
        segment_base: addresses.start,
        segment_size: addresses.end - addresses.start,
    })
}

/// The functions of version 1.`minor`.
pub(crate) fn table(minor: u16) -> Vec<usize> {
    let since = [
        (0, hsa_ven_amd_loader_query_host_address as *const ()),
        (0, hsa_ven_amd_loader_query_segment_descriptors as *const ()),
        (0, hsa_ven_amd_loader_query_executable as *const ()),
        (1, hsa_ven_amd_loader_executable_iterate_loaded_code_objects as *const ()),
        (1, hsa_ven_amd_loader_loaded_code_object_get_info as *const ()),
        (2, hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size as *const ()),
        (3, hsa_ven_amd_loader_iterate_executables as *const ()),
    ];
    since.into_iter().filter(|&(first, _)| first <= minor).map(|(_, function)| function as usize).collect()
}

exports! {
    fn hsa_ven_amd_loader_query_host_address(runtime, address: Address, host: Out<u64>) {
        host.write(required(runtime.loader.object_at(address.0).and_then(|object| object.host_address(address.0)))?)
    }

    fn hsa_ven_amd_loader_query_segment_descriptors(runtime, out: Option<Out<SegmentDescriptor>>, count: Out<u64>) {
        let room: u64 = count.input().read()?;
        Status::InvalidArgument.unless(out.is_some() == (room != 0))?;
        let all: Vec<_> = runtime.loader.objects.all().iter().flat_map(|object| segments(object)).collect();
        let Some(out) = out else { return count.write(all.len() as u64) };
        Status::IncompatibleArguments.unless(room == all.len() as u64)?;
        out.write_all(&all)
    }

    fn hsa_ven_amd_loader_query_executable(runtime, address: Address, executable: Out<u64>) {
        executable.write(required(runtime.loader.object_at(address.0))?.executable)
    }

    fn hsa_ven_amd_loader_executable_iterate_loaded_code_objects(
        _, executable: Arc<Executable>, callback: PartVisitor, data: u64,
    ) -> Verdict {
        traverse(executable.objects(), |object| callback.0(executable.handle, object.handle, data))
    }

    fn hsa_ven_amd_loader_loaded_code_object_get_info(_, object: Arc<LoadedObject>, attribute: u32, value: Info) {
        let source = &object.source;
        let (storage_type, file) = match source.storage {
            Storage::File(descriptor) => (HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_FILE, Some(descriptor)),
            Storage::Memory => (HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY, None),
        };
        answer!(attribute => value {
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_EXECUTABLE = 1 => object.executable,
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_KIND = 2 => match object.agent {
                Some(_) => HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_AGENT,
                None => HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_PROGRAM,
            },
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT = 3 => agent_handle(required(object.agent)?),
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_TYPE = 4 => storage_type,
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE = 5 => [source.bytes.as_ptr()],
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE = 6 => source.bytes.len() as u64,
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_FILE = 7 => required(file)?,
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA = 8
            | HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE = 9 => object.image.start,
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE = 10 => object.image.end - object.image.start,
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH = 11 => source.uri.len() as u32,
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI = 12 => source.uri.as_str(),
        })
    }

    fn hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(
        runtime, file: i32, offset: u64, size: u64, reader: Out<u64>,
    ) {
        let file = borrow_file(file, Status::InvalidFile)?;
        reader.write(runtime.loader.readers.add(Arc::new(CodeSource::from_file(&file, offset, size)?)))
    }

    fn hsa_ven_amd_loader_iterate_executables(runtime, callback: Visitor, data: u64) -> Verdict {
        traverse(runtime.loader.executables.all(), |executable| callback.0(executable.handle, data))
    }
}
