//! Status strings, system attributes and extensions.

use std::ffi::{CStr, c_char};

use wavelift_runtime::{Agent, Result, Status, clock};

use crate::argument::{Info, Out, argument, required};
use crate::{amd, finalizer, image};

const BUILD_VERSION: &str = concat!("wavelift ", env!("CARGO_PKG_VERSION"), "\0");

/// An extension that the headers know.
#[derive(Clone, Copy)]
struct Extension {
    id: u16,
    name: &'static CStr,
    /// The newest minor version of version 1, if it is supported.
    minor: Option<u16>,
    /// Whether GPU agents list it too.
    on_gpus: bool,
    /// Its functions, up to a minor version.
    table: fn(u16) -> Vec<usize>,
}

impl Extension {
    const fn unsupported(id: u16, name: &'static CStr) -> Self {
        Self { id, name, minor: None, on_gpus: false, table: |_| Vec::new() }
    }

    fn newest_minor(self, major: u16, agent: Option<&Agent>) -> Option<u16> {
        self.minor.filter(|_| major == 1 && agent.is_none_or(|agent| self.on_gpus && agent.gpu().is_some()))
    }

    fn supports(self, major: u16, minor: u16, agent: Option<&Agent>) -> bool {
        self.newest_minor(major, agent).is_some_and(|newest| minor <= newest)
    }

    fn write_support(self, major: u16, agent: Option<&Agent>, minor: &Out<u16>, result: &Out<bool>) -> Result<()> {
        let newest = self.newest_minor(major, agent);
        newest.map_or(Ok(()), |newest| minor.write(newest))?;
        result.write(newest.is_some())
    }
}

const EXTENSIONS: [Extension; 8] = [
    Extension { id: 0, name: c"HSA_EXTENSION_FINALIZER", minor: Some(0), on_gpus: true, table: finalizer::table },
    Extension { id: 1, name: c"HSA_EXTENSION_IMAGES", minor: Some(1), on_gpus: true, table: image::table },
    Extension::unsupported(2, c"HSA_EXTENSION_PERFORMANCE_COUNTERS"),
    Extension::unsupported(3, c"HSA_EXTENSION_PROFILING_EVENTS"),
    Extension { id: 0x200, name: c"HSA_EXTENSION_AMD_PROFILER", minor: Some(0), on_gpus: true, table: |_| Vec::new() },
    Extension {
        id: 0x201,
        name: c"HSA_EXTENSION_AMD_LOADER",
        minor: Some(3),
        on_gpus: false,
        table: amd::loader::table,
    },
    Extension::unsupported(0x202, c"HSA_EXTENSION_AMD_AQLPROFILE"),
    Extension::unsupported(0x203, c"HSA_EXTENSION_AMD_PC_SAMPLING"),
];

argument!(Extension, |raw: u16, _| required(EXTENSIONS.into_iter().find(|extension| extension.id == raw)));

/// The bit set of the extensions of `agent`, or of the system.
pub(crate) fn extension_mask(agent: Option<&Agent>) -> [u8; 128] {
    let mut mask = [0; 128];
    for Extension { id, .. } in EXTENSIONS.into_iter().filter(|extension| extension.supports(1, 0, agent)) {
        mask[usize::from(id / 8)] |= 1 << (id % 8);
    }
    mask
}

// Clients call this to explain why `hsa_init` failed, so it needs no runtime.
export!(hsa_status_string(status: u32, text: Option<Out<*const c_char>>) -> () {
    required(text)?.write(required(Status::from_code(status))?.description().as_ptr())
});

exports! {
    fn hsa_system_get_info(runtime, attribute: u32, value: Info) {
        answer!(attribute => value {
            HSA_SYSTEM_INFO_VERSION_MAJOR = 0 | HSA_SYSTEM_INFO_VERSION_MINOR = 1 => 1u16,
            HSA_SYSTEM_INFO_TIMESTAMP = 2 => clock::system_now(),
            HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY = 3 => clock::SYSTEM_FREQUENCY,
            HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT = 4 => u64::MAX,
            HSA_SYSTEM_INFO_ENDIANNESS = 5 => u32::from(cfg!(target_endian = "big")),
            HSA_SYSTEM_INFO_MACHINE_MODEL = 6 => 1u32,
            HSA_SYSTEM_INFO_EXTENSIONS = 7 => extension_mask(None),
            HSA_AMD_SYSTEM_INFO_BUILD_VERSION = 0x200 => [BUILD_VERSION.as_ptr()],
            HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED = 0x201
            | HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED = 0x205 => runtime.topology.is_unified(),
            HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT = 0x202 => runtime.topology.reaches_pageable_memory(),
            HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED = 0x203 | HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED = 0x204 => false,
            HSA_AMD_SYSTEM_INFO_XNACK_ENABLED = 0x206 => runtime.topology.has_xnack(),
            HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR = 0x207 => 1u16,
            HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR = 0x208 => 15u16,
        })
    }

    fn hsa_extension_get_name(_, extension: Extension, name: Out<*const c_char>) {
        name.write(extension.name.as_ptr())
    }

    fn hsa_system_extension_supported(_, extension: Extension, major: u16, minor: u16, result: Out<bool>) {
        result.write(extension.supports(major, minor, None))
    }

    fn hsa_agent_extension_supported(
        _, extension: Extension, agent: &Agent, major: u16, minor: u16, result: Out<bool>,
    ) {
        result.write(extension.supports(major, minor, Some(agent)))
    }

    fn hsa_system_major_extension_supported(_, extension: Extension, major: u16, minor: Out<u16>, result: Out<bool>) {
        extension.write_support(major, None, &minor, &result)
    }

    fn hsa_agent_major_extension_supported(
        _, extension: Extension, agent: &Agent, major: u16, minor: Out<u16>, result: Out<bool>,
    ) {
        extension.write_support(major, Some(agent), &minor, &result)
    }

    fn hsa_system_get_extension_table(_, extension: Extension, major: u16, minor: u16, table: Out<usize>) {
        Status::Error.unless(extension.supports(major, minor, None))?;
        table.write_all(&(extension.table)(minor))
    }

    fn hsa_system_get_major_extension_table(_, extension: Extension, major: u16, size: u64, table: Out<usize>) {
        let mut functions = (extension.table)(extension.newest_minor(major, None).ok_or(Status::Error)?);
        functions.truncate(size as usize / size_of::<usize>());
        table.write_all(&functions)
    }
}
