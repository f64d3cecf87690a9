//! Handles, and the objects that they name.
//!
//! Things that are fixed when the runtime starts have a tag and an index for a handle. The rest are in tables.

use std::sync::Arc;

use wavelift_isa::{FeatureSetting, Target, TargetId};
use wavelift_runtime::{
    Agent, CodeFile, CodeSource, Executable, LoadedObject, PhysicalMemory, Pool, Queue, QueueBlock, Result, Signal,
    SignalGroup, Status, Symbol, SymbolInfo,
};

use crate::argument::{Address, FromRaw, argument, required};

/// The upper half of a handle that is an index.
#[derive(Clone, Copy)]
pub(crate) enum Tag {
    Agent = 0x7762_0001,
    Pool,
    Cache,
    Isa,
    Wavefront,
}

impl Tag {
    pub(crate) fn handle(self, index: usize) -> u64 {
        (self as u64) << 32 | index as u64
    }

    pub(crate) fn index(self, handle: u64) -> Option<usize> {
        (handle >> 32 == self as u64).then_some(handle as u32 as usize)
    }

    fn find<T>(self, items: &[T], handle: u64, invalid: Status) -> Result<&T> {
        Ok(self.index(handle).and_then(|index| items.get(index)).ok_or(invalid)?)
    }
}

/// The handle of the agent with this index, or 0 for none.
pub(crate) fn agent_handle(index: impl Into<Option<usize>>) -> u64 {
    index.into().map_or(0, |index| Tag::Agent.handle(index))
}

argument!(&'r Agent, |raw: u64, runtime| Tag::Agent.find(&runtime.topology.agents, raw, Status::InvalidAgent));
argument!(Option<&'r Agent>, |raw: u64, runtime| (raw != 0).then(|| FromRaw::from_raw(raw, runtime)).transpose());

/// An agent that must be a GPU.
pub(crate) struct GpuAgent<'r>(pub(crate) &'r Agent);
argument!(GpuAgent<'r>, |raw: u64, runtime| {
    let agent = <&Agent>::from_raw(raw, runtime)?;
    Status::InvalidAgent.unless(agent.gpu().is_some()).map(|()| Self(agent))
});

argument!(&'r Pool, |raw: u64, runtime| Tag::Pool.find(&runtime.topology.pools, raw, Status::InvalidMemoryPool));

/// A pool, as the core API names it. As in ROCr, the handles are the same.
pub(crate) struct Region<'r>(pub(crate) &'r Pool);
argument!(Region<'r>, |raw: u64, runtime| Tag::Pool
    .find(&runtime.topology.pools, raw, Status::InvalidRegion)
    .map(Self));

const SETTINGS: [FeatureSetting; 3] = [FeatureSetting::Any, FeatureSetting::Off, FeatureSetting::On];

pub(crate) fn isa_handle(isa: TargetId) -> u64 {
    let code = |setting| SETTINGS.iter().position(|&each| each == setting).unwrap_or(0) as u8;
    Tag::Isa.handle(u32::from_le_bytes([isa.target.elf_mach(), code(isa.sramecc), code(isa.xnack), 0]) as usize)
}

argument!(TargetId, |raw: u64, _| {
    let decode = |index: usize| {
        let [sramecc, xnack] = [index >> 8 & 0xff, index >> 16].map(|code| SETTINGS.get(code).copied());
        Some(TargetId { target: Target::from_elf_mach(index as u8)?, sramecc: sramecc?, xnack: xnack? })
    };
    Ok(Tag::Isa.index(raw).and_then(decode).ok_or(Status::InvalidIsa)?)
});

argument!(Arc<Signal>, |raw: u64, runtime| runtime.signals.get(raw));
argument!(Option<Arc<Signal>>, |raw: u64, runtime| (raw != 0).then(|| runtime.signals.get(raw)).transpose());
argument!(Arc<SignalGroup>, |raw: u64, runtime| runtime.signals.groups.get(raw));
argument!(Arc<Queue>, |raw: u64, runtime| runtime.queue(Address::from_raw(raw, runtime)?.0));
argument!(Arc<PhysicalMemory>, |raw: u64, runtime| runtime.memory.physical(raw));
argument!(Arc<CodeSource>, |raw: u64, runtime| runtime.loader.readers.get(raw));
argument!(Arc<Executable>, |raw: u64, runtime| runtime.loader.executables.get(raw));
argument!(Arc<LoadedObject>, |raw: u64, runtime| runtime.loader.objects.get(raw));
argument!(Arc<Symbol>, |raw: u64, runtime| runtime.loader.symbols.get(raw));
argument!(Arc<CodeFile>, |raw: u64, runtime| runtime.loader.files.get(raw));
argument!(Arc<SymbolInfo>, |raw: u64, runtime| runtime.loader.file_symbols.get(raw));

// The index functions are on every launch's path and have no status, so they skip the table.
argument!(&'r QueueBlock, |raw: *const QueueBlock, _| {
    // SAFETY: the caller passes a queue. The memory of a destroyed one stays mapped while the runtime lives.
    required(if raw.is_aligned() { unsafe { raw.as_ref() } } else { None })
});
