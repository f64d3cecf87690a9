//! Checks a launch's arguments against the metadata, and lays them out with the hidden ones.

use wavelift_backend::{PRIVATE_APERTURE, SHARED_APERTURE};
use wavelift_codeobject::metadata::{self, KernelMetadata, ValueKind};

use crate::{Buffer, Device, Grid, Pod};

/// Real kernels take a few kilobytes at most. Metadata that claims more than this is not believed.
const MAX_KERNARG_SIZE: u32 = 1 << 20;

/// Something that can be passed to a kernel: a number, a [`Buffer`], a [`ByValue`] or a [`Local`].
pub trait Argument {
    /// How it is passed.
    #[doc(hidden)]
    fn passed(&self) -> Passed<'_>;
}

/// A structure, vector or other plain value, passed as its bytes.
pub struct ByValue<T>(pub T);

/// This many bytes of LDS, for an OpenCL `local` pointer.
pub struct Local(pub u32);

#[doc(hidden)]
pub enum Passed<'a> {
    Bytes { bytes: &'a [u8], is_float: Option<bool> },
    Pointer { address: u64, device: &'a Device },
    Local(u32),
}

macro_rules! numbers {
    ($is_float:literal: $($type:ty),*) => {$(
        impl Argument for $type {
            fn passed(&self) -> Passed<'_> {
                Passed::Bytes { bytes: bytemuck::bytes_of(self), is_float: Some($is_float) }
            }
        }
    )*};
}

numbers!(false: u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);
numbers!(true: f32, f64);

impl<T: Pod> Argument for ByValue<T> {
    fn passed(&self) -> Passed<'_> {
        Passed::Bytes { bytes: bytemuck::bytes_of(&self.0), is_float: None }
    }
}

impl<T: Pod> Argument for Buffer<T> {
    fn passed(&self) -> Passed<'_> {
        Passed::Pointer { address: self.address(), device: &self.device }
    }
}

impl Argument for Local {
    fn passed(&self) -> Passed<'_> {
        Passed::Local(self.0)
    }
}

/// A launch's argument block and its total LDS.
pub(crate) struct Layout {
    pub kernarg: Vec<u8>,
    pub lds: u32,
}

/// What the hidden arguments are made from.
pub(crate) struct Context<'a> {
    pub device: &'a Device,
    pub grid: &'a Grid,
    pub fixed_lds: u32,
    pub queue_address: u64,
}

pub(crate) fn lay_out(kernel: &KernelMetadata, given: &[&dyn Argument], context: &Context) -> Result<Layout, String> {
    let (hidden, explicit): (Vec<_>, Vec<_>) = kernel.args().iter().partition(|slot| slot.value_kind.is_hidden());
    if explicit.len() != given.len() {
        return Err(format!("it takes {} arguments, not {}", explicit.len(), given.len()));
    }
    let ends = kernel.args().iter().map(|slot| slot.offset.saturating_add(slot.size));
    let size = ends.fold(kernel.kernarg_segment_size.unwrap_or(0), u32::max);
    if size > MAX_KERNARG_SIZE {
        return Err(format!("its arguments take {size} bytes, over the limit of {MAX_KERNARG_SIZE}"));
    }
    let mut layout =
        Layout { kernarg: vec![0; size as usize], lds: context.fixed_lds.saturating_add(context.grid.dynamic_lds) };
    for (index, (slot, argument)) in explicit.into_iter().zip(given).enumerate() {
        layout.put(slot, argument.passed(), context.device).map_err(|problem| {
            let name = slot.name.as_ref().map(|name| format!(" ({})", name.escape_debug())).unwrap_or_default();
            format!("argument {}{name} {problem}", index + 1)
        })?;
    }
    let most = context.device.target().target.lds_size();
    if layout.lds > most {
        return Err(format!("it needs {} bytes of LDS, and the GPU has {most}", layout.lds));
    }
    for slot in hidden {
        layout.put_number(slot, hidden_value(&slot.value_kind, context, layout.lds)?);
    }
    Ok(layout)
}

impl Layout {
    fn place(&mut self, slot: &metadata::Argument) -> &mut [u8] {
        &mut self.kernarg[slot.offset as usize..][..slot.size as usize]
    }

    fn put_number(&mut self, slot: &metadata::Argument, number: u64) {
        self.place(slot).iter_mut().zip(number.to_le_bytes()).for_each(|(to, byte)| *to = byte);
    }

    fn put(&mut self, slot: &metadata::Argument, passed: Passed, on: &Device) -> Result<(), String> {
        match (&slot.value_kind, passed) {
            (ValueKind::ByValue, Passed::Bytes { bytes, .. }) if bytes.len() != slot.size as usize => {
                return Err(format!("takes {} bytes, not {}", slot.size, bytes.len()));
            }
            (ValueKind::ByValue, Passed::Bytes { is_float: Some(given), .. }) if takes_float(slot) == Some(!given) => {
                return Err(
                    if given { "takes an integer, not a float" } else { "takes a float, not an integer" }.into()
                );
            }
            (ValueKind::ByValue, Passed::Bytes { bytes, .. }) => self.place(slot).copy_from_slice(bytes),
            (ValueKind::GlobalBuffer, Passed::Pointer { address, device }) if device.is(on) => {
                self.put_number(slot, address);
            }
            (ValueKind::DynamicSharedPointer, Passed::Local(bytes)) => {
                let start = self.lds.checked_next_multiple_of(slot.pointee_align.unwrap_or(16).max(1));
                let start = start.unwrap_or(u32::MAX);
                self.put_number(slot, start.into());
                self.lds = start.saturating_add(bytes);
            }
            (ValueKind::ByValue, _) => return Err(format!("takes a value of {} bytes", slot.size)),
            (ValueKind::GlobalBuffer, _) => return Err("takes a Buffer of this device".into()),
            (ValueKind::DynamicSharedPointer, _) => return Err("takes a Local".into()),
            (kind, _) => return Err(format!("is of kind {:?}, which is not supported", kind.as_str())),
        }
        Ok(())
    }
}

/// Whether a number is floating-point, if the metadata says. OpenCL's does, and HIP's does not.
fn takes_float(slot: &metadata::Argument) -> Option<bool> {
    match slot.type_name.as_deref().or(slot.value_type.as_ref().map(|word| word.as_str()))? {
        "float" | "double" | "f32" | "f64" => Some(true),
        "int" | "uint" | "long" | "ulong" | "i32" | "u32" | "i64" | "u64" => Some(false),
        _ => None,
    }
}

fn hidden_value(kind: &ValueKind, context: &Context, lds: u32) -> Result<u64, String> {
    use ValueKind::*;
    let grid = context.grid;
    Ok(match kind {
        HiddenBlockCountX => grid.whole_groups(0),
        HiddenBlockCountY => grid.whole_groups(1),
        HiddenBlockCountZ => grid.whole_groups(2),
        HiddenGroupSizeX => grid.workgroup[0].into(),
        HiddenGroupSizeY => grid.workgroup[1].into(),
        HiddenGroupSizeZ => grid.workgroup[2].into(),
        HiddenRemainderX => grid.remainder(0),
        HiddenRemainderY => grid.remainder(1),
        HiddenRemainderZ => grid.remainder(2),
        HiddenGridDims => grid.dimensions.into(),
        HiddenDynamicLdsSize => (lds - context.fixed_lds).into(),
        HiddenPrivateBase => PRIVATE_APERTURE >> 32,
        HiddenSharedBase => SHARED_APERTURE >> 32,
        HiddenQueuePtr => context.queue_address,
        HiddenGlobalOffsetX | HiddenGlobalOffsetY | HiddenGlobalOffsetZ | HiddenNone => 0,
        // HIP and OpenCL provide these services. Compilers list them whenever they cannot rule out a use, so they are
        // null and not refused: a kernel that does use one faults.
        HiddenPrintfBuffer | HiddenHostcallBuffer | HiddenHeapV1 => 0,
        HiddenDefaultQueue | HiddenCompletionAction | HiddenMultiGridSyncArg => 0,
        other => return Err(format!("its hidden argument {:?} is not supported", other.as_str())),
    })
}
