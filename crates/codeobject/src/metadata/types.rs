//! The metadata's records and keywords, with their keys in each dialect.

use rmpv::{Value, ValueRef};

use super::Dialect;
use super::record::{Node, Slot, keywords, put, record, take, text};

record! {
    /// The metadata of a code object.
    Metadata {
        /// The major and minor version of the metadata.
        version: Option<Vec<u32>> = ["amdhsa.version"], ["Version"];
        /// The triple and target id, from version 4.
        target: Option<String> = ["amdhsa.target"], [];
        /// The formats of buffered `printf` calls.
        printf: Option<Vec<String>> = ["amdhsa.printf"], ["Printf"];
        /// The kernels.
        kernels: Option<Vec<KernelMetadata>> = ["amdhsa.kernels"], ["Kernels"];
    }
}

record! {
    /// What the compiler says of one kernel.
    KernelMetadata {
        /// The kernel's mangled name.
        name: String = [".name"], ["Name"];
        /// The descriptor's symbol.
        symbol: Option<String> = [".symbol"], ["SymbolName"];
        /// `init` or `fini` for a kernel that runs constructors or destructors.
        kind: Option<String> = [".kind"], [];
        /// The source language.
        language: Option<String> = [".language"], ["Language"];
        /// Its major and minor version.
        language_version: Option<Vec<u32>> = [".language_version"], ["LanguageVersion"];
        /// The only workgroup size that the kernel accepts.
        reqd_workgroup_size: Option<Vec<u32>> = [".reqd_workgroup_size"], ["Attrs", "ReqdWorkGroupSize"];
        /// The likely workgroup size.
        workgroup_size_hint: Option<Vec<u32>> = [".workgroup_size_hint"], ["Attrs", "WorkGroupSizeHint"];
        /// OpenCL's `vec_type_hint`.
        vec_type_hint: Option<String> = [".vec_type_hint"], ["Attrs", "VecTypeHint"];
        /// The variable through which kernels enqueue this one.
        device_enqueue_symbol: Option<String> = [".device_enqueue_symbol"], ["Attrs", "RuntimeHandle"];
        /// The arguments.
        args: Option<Vec<Argument>> = [".args"], ["Args"];
        /// Bytes of arguments.
        kernarg_segment_size: Option<u32> = [".kernarg_segment_size"], ["CodeProps", "KernargSegmentSize"];
        /// Bytes of LDS for each workgroup.
        group_segment_fixed_size: Option<u32> = [".group_segment_fixed_size"], ["CodeProps", "GroupSegmentFixedSize"];
        /// Bytes of scratch for each work-item.
        private_segment_fixed_size: Option<u32> =
            [".private_segment_fixed_size"], ["CodeProps", "PrivateSegmentFixedSize"];
        /// The largest alignment of an argument.
        kernarg_segment_align: Option<u32> = [".kernarg_segment_align"], ["CodeProps", "KernargSegmentAlign"];
        /// Lanes in a wave.
        wavefront_size: Option<u32> = [".wavefront_size"], ["CodeProps", "WavefrontSize"];
        /// Scalar registers in use, with VCC and the like.
        sgpr_count: Option<u32> = [".sgpr_count"], ["CodeProps", "NumSGPRs"];
        /// Vector registers in use, with the AGPRs where they share a file.
        vgpr_count: Option<u32> = [".vgpr_count"], ["CodeProps", "NumVGPRs"];
        /// Accumulator registers in use.
        agpr_count: Option<u32> = [".agpr_count"], [];
        /// The most work-items in a workgroup.
        max_flat_workgroup_size: Option<u32> = [".max_flat_workgroup_size"], ["CodeProps", "MaxFlatWorkGroupSize"];
        /// Whether the stack's size is unknown when compiling.
        uses_dynamic_stack: Option<bool> = [".uses_dynamic_stack"], ["CodeProps", "IsDynamicCallStack"];
        /// Whether the code was built for xnack, in version 2.
        is_xnack_enabled: Option<bool> = [], ["CodeProps", "IsXNACKEnabled"];
        /// Stores of scalar registers that did not fit.
        sgpr_spill_count: Option<u32> = [".sgpr_spill_count"], ["CodeProps", "NumSpilledSGPRs"];
        /// Stores of vector registers that did not fit.
        vgpr_spill_count: Option<u32> = [".vgpr_spill_count"], ["CodeProps", "NumSpilledVGPRs"];
        /// 1 if the grid must be a whole number of workgroups.
        uniform_work_group_size: Option<u32> = [".uniform_work_group_size"], [];
    }
}

record! {
    /// One argument of a kernel.
    Argument {
        /// Its name in the source.
        name: Option<String> = [".name"], ["Name"];
        /// Its type in the source.
        type_name: Option<String> = [".type_name"], ["TypeName"];
        /// Its size in bytes.
        size: u32 = [".size"], ["Size"];
        /// Its position among the arguments. For version 2 it is worked out from the alignments.
        offset: u32 = [".offset"], [];
        /// Its alignment, in version 2.
        align: Option<u32> = [], ["Align"];
        /// What the runtime must put there.
        value_kind: ValueKind = [".value_kind"], ["ValueKind"];
        /// The type of the value or of what it points to. Current compilers leave it out.
        value_type: Option<ValueType> = [".value_type"], ["ValueType"];
        /// The alignment of dynamic LDS.
        pointee_align: Option<u32> = [".pointee_align"], ["PointeeAlign"];
        /// Where a pointer points.
        address_space: Option<AddressSpace> = [".address_space"], ["AddrSpaceQual"];
        /// The access that the source declares for an image or a pipe.
        access: Option<Access> = [".access"], ["AccQual"];
        /// The access that the kernel makes.
        actual_access: Option<Access> = [".actual_access"], ["ActualAccQual"];
        /// Whether it points to `const`.
        is_const: Option<bool> = [".is_const"], ["IsConst"];
        /// Whether it is `restrict`.
        is_restrict: Option<bool> = [".is_restrict"], ["IsRestrict"];
        /// Whether it points to `volatile`.
        is_volatile: Option<bool> = [".is_volatile"], ["IsVolatile"];
        /// Whether it is a pipe.
        is_pipe: Option<bool> = [".is_pipe"], ["IsPipe"];
    }
}

keywords! {
    /// What an argument holds.
    ValueKind {
        ByValue "by_value",
        GlobalBuffer "global_buffer",
        DynamicSharedPointer "dynamic_shared_pointer",
        Sampler "sampler",
        Image "image",
        Pipe "pipe",
        Queue "queue",
        HiddenGlobalOffsetX "hidden_global_offset_x",
        HiddenGlobalOffsetY "hidden_global_offset_y",
        HiddenGlobalOffsetZ "hidden_global_offset_z",
        HiddenNone "hidden_none",
        HiddenPrintfBuffer "hidden_printf_buffer",
        HiddenHostcallBuffer "hidden_hostcall_buffer",
        HiddenDefaultQueue "hidden_default_queue",
        HiddenCompletionAction "hidden_completion_action",
        HiddenMultiGridSyncArg "hidden_multigrid_sync_arg",
        HiddenBlockCountX "hidden_block_count_x",
        HiddenBlockCountY "hidden_block_count_y",
        HiddenBlockCountZ "hidden_block_count_z",
        HiddenGroupSizeX "hidden_group_size_x",
        HiddenGroupSizeY "hidden_group_size_y",
        HiddenGroupSizeZ "hidden_group_size_z",
        HiddenRemainderX "hidden_remainder_x",
        HiddenRemainderY "hidden_remainder_y",
        HiddenRemainderZ "hidden_remainder_z",
        HiddenGridDims "hidden_grid_dims",
        HiddenHeapV1 "hidden_heap_v1",
        HiddenDynamicLdsSize "hidden_dynamic_lds_size",
        HiddenPrivateBase "hidden_private_base",
        HiddenSharedBase "hidden_shared_base",
        HiddenQueuePtr "hidden_queue_ptr",
    }
}

impl ValueKind {
    /// Whether the runtime, and not the caller, supplies the argument.
    pub fn is_hidden(&self) -> bool {
        self.as_str().starts_with("hidden_") || self.as_str().starts_with("Hidden")
    }
}

keywords! {
    /// The type of an argument's value.
    ValueType {
        Struct "struct", I8 "i8", U8 "u8", I16 "i16", U16 "u16", F16 "f16",
        I32 "i32", U32 "u32", F32 "f32", I64 "i64", U64 "u64", F64 "f64",
    }
}

keywords! {
    /// The memory that a pointer argument points into.
    AddressSpace {
        Global "global", Private "private", Constant "constant", Local "local", Generic "generic", Region "region",
    }
}

keywords! {
    /// How a kernel may use an argument.
    Access { Default "default", ReadOnly "read_only", WriteOnly "write_only", ReadWrite "read_write", }
}
