//! The shape of a launch.

use wavelift_codeobject::metadata::KernelMetadata;

/// How many work-items run, in workgroups of what size, in one to three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Wide enough to hold a product that is then refused.
    pub(crate) items: [u64; 3],
    pub(crate) workgroup: [u32; 3],
    pub(crate) dimensions: u16,
    pub(crate) dynamic_lds: u32,
}

impl Grid {
    /// A number of whole workgroups, as in HIP's `<<<groups, workgroup>>>`.
    pub fn groups<const N: usize>(groups: [u32; N], workgroup: [u32; N]) -> Self {
        let mut grid = Self::items(groups, workgroup);
        grid.items = std::array::from_fn(|axis| grid.items[axis] * u64::from(grid.workgroup[axis]));
        grid
    }

    /// A number of work-items, as in OpenCL. The last workgroup in each dimension may be partial.
    pub fn items<const N: usize>(items: [u32; N], workgroup: [u32; N]) -> Self {
        const { assert!(1 <= N && N <= 3, "a grid has one to three dimensions") };
        let pad = |sizes: [u32; N]| std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1));
        Self { items: pad(items).map(u64::from), workgroup: pad(workgroup), dimensions: N as u16, dynamic_lds: 0 }
    }

    /// Gives each workgroup this many bytes for HIP's `extern __shared__` array.
    #[must_use]
    pub fn with_dynamic_lds(self, bytes: u32) -> Self {
        Self { dynamic_lds: bytes, ..self }
    }

    pub(crate) fn whole_groups(&self, axis: usize) -> u64 {
        self.items[axis] / u64::from(self.workgroup[axis])
    }

    pub(crate) fn remainder(&self, axis: usize) -> u64 {
        self.items[axis] % u64::from(self.workgroup[axis])
    }

    /// Says what the kernel or the hardware has against this grid.
    pub(crate) fn check(&self, kernel: &KernelMetadata) -> Result<(), String> {
        let (workgroup, hardware) = (self.workgroup, wavelift_runtime::Gpu::MAX_WORKGROUP_SIZE);
        let most = kernel.max_flat_workgroup_size.unwrap_or(u32::MAX).min(hardware);
        if !(1..=most).contains(&workgroup.into_iter().fold(1, u32::saturating_mul)) {
            return Err(format!("a workgroup has 1 to {most} work-items, not {workgroup:?}"));
        }
        if let Some(required) = kernel.reqd_workgroup_size.as_ref().filter(|required| **required != workgroup) {
            return Err(format!("the workgroup must be {required:?}, not {workgroup:?}"));
        }
        if self.items.iter().any(|&items| items > u32::MAX.into()) {
            return Err(format!("a grid has under 2^32 work-items in each dimension, not {:?}", self.items));
        }
        if kernel.uniform_work_group_size == Some(1) && (0..3).any(|axis| self.remainder(axis) != 0) {
            return Err(format!("it needs whole workgroups, and {workgroup:?} does not divide {:?}", self.items));
        }
        Ok(())
    }
}
