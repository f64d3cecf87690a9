//! Shared virtual memory.

use std::sync::Arc;

use wavelift_runtime::{Agent, Result, Runtime, Signal, Status, SvmAccess, SvmAttributes};

use crate::argument::{FromRaw, In, Out};
use crate::handle::agent_handle;

const HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG: u64 = 0;
const HSA_AMD_SVM_ATTRIB_READ_ONLY: u64 = 1;
const HSA_AMD_SVM_ATTRIB_HIVE_LOCAL: u64 = 2;
const HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY: u64 = 3;
const HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION: u64 = 4;
const HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION: u64 = 5;
const HSA_AMD_SVM_ATTRIB_READ_MOSTLY: u64 = 6;
const HSA_AMD_SVM_ATTRIB_GPU_EXEC: u64 = 7;
const HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE: u64 = 0x200;
const HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE: u64 = 0x201;
const HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS: u64 = 0x202;
const HSA_AMD_SVM_ATTRIB_ACCESS_QUERY: u64 = 0x203;
const HSA_AMD_SVM_GLOBAL_FLAG_INDETERMINATE: u64 = 2;

/// An `hsa_amd_svm_attribute_pair_t`.
type Pair = [u64; 2];
type Change<'r> = Box<dyn Fn(&mut SvmAttributes) + 'r>;

fn change(runtime: &Runtime, [attribute, value]: Pair) -> Result<Change<'_>> {
    let access = |access| {
        <&Agent>::from_raw(value, runtime)
            .map(|agent| -> Change { Box::new(move |pages| pages.set_access(agent, access)) })
    };
    let on = value != 0;
    Ok(match attribute {
        HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG if value < HSA_AMD_SVM_GLOBAL_FLAG_INDETERMINATE => {
            Box::new(move |pages| pages.coarse = on)
        }
        HSA_AMD_SVM_ATTRIB_READ_ONLY => Box::new(move |pages| pages.read_only = on),
        HSA_AMD_SVM_ATTRIB_HIVE_LOCAL => Box::new(move |pages| pages.hive_local = on),
        HSA_AMD_SVM_ATTRIB_READ_MOSTLY => Box::new(move |pages| pages.read_mostly = on),
        HSA_AMD_SVM_ATTRIB_GPU_EXEC => Box::new(move |pages| pages.executable = on),
        HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY => Box::new(move |pages| pages.granularity = value),
        HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION => {
            let agent = <Option<&Agent>>::from_raw(value, runtime)?.map(|agent| agent.index);
            Box::new(move |pages| pages.preferred = agent)
        }
        HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE => access(SvmAccess::Migrating)?,
        HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE => access(SvmAccess::InPlace)?,
        HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS => access(SvmAccess::None)?,
        _ => return Err(Status::InvalidArgument.into()),
    })
}

fn query(runtime: &Runtime, pieces: &[SvmAttributes], [attribute, value]: Pair) -> Result<Pair> {
    // The value that all pages share, or else `mixed`.
    let common = |mixed: u64, of: &dyn Fn(&SvmAttributes) -> u64| {
        pieces.iter().map(of).reduce(|first, other| if first == other { first } else { mixed }).unwrap_or(mixed)
    };
    let value = match attribute {
        HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG => common(HSA_AMD_SVM_GLOBAL_FLAG_INDETERMINATE, &|pages| pages.coarse.into()),
        HSA_AMD_SVM_ATTRIB_READ_ONLY => common(0, &|pages| pages.read_only.into()),
        HSA_AMD_SVM_ATTRIB_HIVE_LOCAL => common(0, &|pages| pages.hive_local.into()),
        HSA_AMD_SVM_ATTRIB_READ_MOSTLY => common(0, &|pages| pages.read_mostly.into()),
        HSA_AMD_SVM_ATTRIB_GPU_EXEC => common(0, &|pages| pages.executable.into()),
        HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY => pieces.iter().map(|pages| pages.granularity).min().unwrap_or(0),
        HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION => common(0, &|pages| agent_handle(pages.preferred)),
        HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION => common(0, &|pages| agent_handle(pages.prefetched)),
        HSA_AMD_SVM_ATTRIB_ACCESS_QUERY => {
            let agent = <&Agent>::from_raw(value, runtime)?;
            let access = common(HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS, &|pages| match pages.access(agent) {
                SvmAccess::Migrating => HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE,
                SvmAccess::InPlace => HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE,
                SvmAccess::None => HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS,
            });
            return Ok([access, value]);
        }
        _ => return Err(Status::InvalidArgument.into()),
    };
    Ok([attribute, value])
}

exports! {
    fn hsa_amd_svm_attributes_set(runtime, address: u64, size: u64, pairs: In<Pair>, count: u64) {
        let changes = pairs.slice(count)?.iter().map(|&pair| change(runtime, pair)).collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller asks for kernels to have access to this memory of its own.
        unsafe { runtime.memory.change_svm(address, size, |pages| changes.iter().for_each(|change| change(pages))) }
    }

    fn hsa_amd_svm_attributes_get(runtime, address: u64, size: u64, pairs: Out<Pair>, count: u64) {
        let (pieces, asked) = (runtime.memory.svm_attributes(address, size)?, pairs.input());
        let answers: Result<Vec<_>> = asked.slice(count)?.iter().map(|&pair| query(runtime, &pieces, pair)).collect();
        pairs.write_all(&answers?)
    }

    fn hsa_amd_svm_prefetch_async(
        runtime, address: u64, size: u64, agent: &Agent, count: u32, after: In<u64>, completion: Option<Arc<Signal>>,
    ) {
        runtime.prefetch_after((address, size), agent, after.each(count, runtime)?, completion)
    }
}
