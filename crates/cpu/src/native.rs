//! Compiled kernels, and the way back from them into the interpreter's operations.

use std::sync::OnceLock;

use wavelift_interp::{Cause, Device, Failure, Memory, Operation, Scratchpad};
use wavelift_ir::Window;
use wavelift_jit::abi::{Context, ENTRY_SYMBOL, Entry, Layout, Site, Status};

use crate::loader::Image;

/// A kernel compiled for one workgroup shape.
#[derive(Debug)]
pub(crate) struct Native {
    pub image: Image,
    pub layout: Layout,
    wave_size: u32,
    /// By site. Most sites are never reached.
    operations: Box<[OnceLock<Box<Operation>>]>,
}

/// What [`execute`] needs, as [`Context::owner`].
pub(crate) struct Owner<'a> {
    pub native: &'a Native,
    pub device: &'a dyn Device,
    pub scratchpad: &'a mut Scratchpad,
    pub failure: Option<Failure>,
}

impl Native {
    pub fn load(object: &[u8], layout: Layout, wave_size: u32) -> Result<Self, String> {
        let image = Image::load(object, ENTRY_SYMBOL).map_err(|error| error.to_string())?;
        Ok(Self { image, operations: layout.sites.iter().map(|_| OnceLock::new()).collect(), layout, wave_size })
    }
}

impl Owner<'_> {
    /// Runs a workgroup until it ends, which gives true, or yields.
    ///
    /// # Safety
    /// The context, but for its owner, is as the ABI requires for this kernel.
    #[inline]
    pub unsafe fn call(&mut self, context: &mut Context) -> Result<bool, Failure> {
        // SAFETY: the symbol has that signature, and the caller's promise.
        let status = unsafe {
            let entry = std::mem::transmute::<usize, Entry>(self.native.image.entry);
            context.owner = std::ptr::from_mut(self).cast();
            entry(context)
        };
        match status {
            Status::Stopped => Err(self.failure.take().expect("compiled code stops only when it is told to")),
            status => Ok(status == Status::Done),
        }
    }
}

/// The [`Execute`](wavelift_jit::abi::Execute) of every compiled kernel.
pub(crate) unsafe extern "C" fn execute(
    context: *mut Context,
    site: u32,
    first: u32,
    lanes: u32,
    rows: *const *mut u8,
) -> bool {
    // SAFETY: `Owner::call` made the context, and compiled code keeps to the ABI.
    let (context, owner) = unsafe { (&*context, &mut *(*context).owner.cast::<Owner<'_>>()) };
    let (native, site) = (owner.native, site as usize);
    let outcome = match &native.layout.sites[site] {
        Site::Stop(stop, pc) => {
            Err(Failure { cause: Cause::Stop(stop.clone()), pc: *pc, wave: first / native.wave_size })
        }
        Site::Op { op, arguments, pc, overhang, for_all_lanes } => {
            // SAFETY: the first row of a load is its mask.
            let is_optional = *for_all_lanes && unsafe { rows.read().cast::<u32>().replace(!0) } == 0;
            let mut found = Window::default();
            let prepare = || Box::new(Operation::new(*op, arguments, *pc, native.wave_size, &native.layout.matrices));
            let memory = Memory {
                device: owner.device,
                local: context.local,
                local_size: context.local_size,
                private: context.private,
                private_size: context.private_size,
                windows: &raw mut found,
            };
            let items = first as usize..(first + lanes) as usize;
            // SAFETY: the ABI's rows and memory are the interpreter's.
            let outcome =
                unsafe { native.operations[site].get_or_init(prepare).run(items, rows, memory, owner.scratchpad) };
            if found.length > 0 {
                let window = Window { start: found.start, length: found.length.saturating_sub(*overhang) };
                // SAFETY: there is a window for each site.
                unsafe { context.windows.add(site).write(window) };
            }
            if is_optional { Ok(()) } else { outcome }
        }
    };
    owner.failure = outcome.err();
    owner.failure.is_none()
}
