//! The contract between compiled kernels and the scheduler that calls them.

use serde::{Deserialize, Serialize};
use wavelift_ir::{LaunchInputs, Matrix, Op, Stop, Type, Window};

/// The symbol of the [`Entry`] in each object file.
pub const ENTRY_SYMBOL: &str = "wavelift_workgroup";

/// Runs one workgroup, and returns a [`Status`].
pub type Entry = unsafe extern "C" fn(*mut Context) -> Status;

/// How far a call of the [`Entry`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Status {
    /// Every wave has ended.
    Done = 0,
    /// Every wave is spinning or waits at a barrier. Call again with [`Context::resuming`] set, and the same memory.
    Yielded = 1,
    /// [`Context::execute`] returned false.
    Stopped = 2,
}

/// Executes [`Layout::sites`]`[site]` for `lanes` lanes, from work-item `first` of the workgroup on, as the interpreter
/// would. Returns false if the dispatch must stop.
///
/// `rows` points to one pointer for each argument, then one for each result (a tuple has one for each dword). A row has
/// `lanes` elements: `u64` for `B64`, `u32` for `B32`, and a `u32` of all zeros or all ones for `Bool`.
///
/// After an access to global memory, it sets the site's [`Window`] to the valid range around the last lane's address
/// that is in the mask.
pub type Execute = unsafe extern "C" fn(*mut Context, site: u32, first: u32, lanes: u32, rows: *const *mut u8) -> bool;

/// What a compiled kernel needs to run one workgroup. Fields named after an `Input` hold that input.
#[derive(Debug)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Context {
    pub inputs: LaunchInputs,
    pub group_id: [u32; 3],
    /// A multiple of 4.
    pub private_size: u32,
    /// The bytes of LDS that may be written. A multiple of 4.
    pub local_size: u32,
    /// 1 to go on after [`Status::Yielded`], 0 to start.
    pub resuming: u32,
    /// 1 if the grid is so large that what it writes would leave the cache before anything read it. The caller must
    /// then execute `sfence` before it reports the workgroups as done.
    pub streaming: u32,
    /// LDS, aligned to a page. Loads are not checked: [`LOCAL_REACH`] bytes on either side must be readable, and all
    /// but the first `local_size` must be zero.
    pub local: *mut u8,
    /// Scratch, aligned to 64 bytes: by wave, then by dword of the private address, then by lane.
    pub private: *mut u8,
    /// [`Layout::state_bytes`] of the kernel's own, aligned to 64 bytes. It need not be cleared.
    pub state: *mut u8,
    /// One for each site, shortened by its overhang. Compiled code tests against it, and calls out only on a miss. They
    /// are zeroed before a thread's first workgroup of each dispatch.
    pub windows: *mut Window,
    pub execute: Execute,
    /// For `execute`.
    pub owner: *mut (),
}

/// How far from [`Context::local`] a load can land: any signed 32-bit address, and a little.
pub const LOCAL_REACH: usize = (1 << 31) + (1 << 20);

/// A place at which compiled code can call [`Context::execute`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Site {
    /// Any operation that is not compound, but for phis, extracts, barriers and yields. Cross-lane operations get a
    /// whole wave. `overhang` is how far an access reaches past the address that it tests against its window.
    ///
    /// A load `for_all_lanes` gets one lane. If that is outside the mask, it still loads, unless that would fault.
    #[expect(missing_docs)]
    Op { op: Op, arguments: Vec<Type>, pc: u32, overhang: u64, for_all_lanes: bool },
    /// A wave has reached a terminator that stops the dispatch, at this offset. There are no rows.
    Stop(Stop, u32),
}

/// What the scheduler must know about a compiled kernel. It is cached beside the object file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The size of [`Context::state`].
    pub state_bytes: usize,
    /// The least [`Context::private_size`] that the kernel can run with.
    pub private_size: u32,
    /// What each site does.
    pub sites: Vec<Site>,
    /// What [`Op::Matrix`] refers to.
    pub matrices: Vec<Matrix>,
}

/// The widest vectors that generated code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Simd {
    /// 256 bits, with FMA, F16C and BMI2.
    Avx2,
    /// 512 bits, with the BW, DQ and VL extensions.
    Avx512,
    /// The same code, which LLVM splits into AVX2 instructions. It lets any host test the former.
    Avx512Split,
}

impl Simd {
    /// The dwords in a vector.
    pub fn lanes(self) -> u32 {
        if self == Self::Avx2 { 8 } else { 16 }
    }
}

/// A kernel as LLVM IR.
#[derive(Clone, Debug)]
pub struct Module {
    /// In LLVM's text form.
    pub text: String,
    /// How to call it.
    pub layout: Layout,
}

/// The passes to run on [`Module::text`], in the syntax of `opt -passes`.
///
/// The IR comes optimised. `instcombine` would undo the form of its masks, and `licm` would spend a register on each
/// constant offset.
pub const LLVM_PASSES: &str = "function(sroa,early-cse<memssa>,simplifycfg,adce)";
