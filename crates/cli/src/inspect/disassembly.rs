//! A kernel's instructions as text.

use wavelift_codeobject::{CodeObject, Kernel};
use wavelift_isa::{Target, WaveSize, decode};

/// Each instruction's offset in the image and its text, or why there are none.
pub fn instructions<'a>(
    object: &CodeObject<'a>,
    kernel: &Kernel,
) -> Result<impl Iterator<Item = (u64, String)> + use<'a>, String> {
    let processor = &object.target().processor;
    let target = Target::from_name(processor).ok_or_else(|| format!("wavelift does not decode {processor}"))?;
    let wave_size = if kernel.descriptor.enable_wavefront_size32() { WaveSize::Wave32 } else { WaveSize::Wave64 };
    let mut offset = kernel.entry_offset;
    // Assembly sources often give no size. The code then runs to the next kernel.
    let to_next =
        || object.kernels().iter().filter_map(|k| k.entry_offset.checked_sub(offset)).filter(|&n| n > 0).min();
    let size = Some(kernel.code_size).filter(|&size| size > 0).or_else(to_next).unwrap_or(u64::MAX);
    let code = object.bytes_from(offset).unwrap_or_default();
    let mut code = &code[..size.min(code.len() as u64) as usize];
    Ok(std::iter::from_fn(move || {
        let word = u32::from_le_bytes(*code.first_chunk()?);
        let (size, text) = match decode(target, wave_size, code) {
            Ok(instruction) => (instruction.size, instruction.to_string()),
            Err(_) => (4, format!(".long {word:#010x}")),
        };
        let start = offset;
        (code, offset) = (code.get(size.into()..)?, offset + u64::from(size));
        Some((start, text))
    }))
}
