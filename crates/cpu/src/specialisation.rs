//! What compiled code may take for granted about its launch.

use wavelift_backend::Dispatch;
pub(crate) use wavelift_source::Specialisation;

use crate::source::Source;

/// For the workgroups of this shape in a dispatch. What the arguments hold is read, not assumed.
pub(crate) fn specialise(source: &Source, dispatch: &Dispatch<'_>, shape: [u32; 3]) -> Specialisation {
    let Some(argument_bytes) = source.argument_bytes().filter(|_| shape == dispatch.workgroup) else {
        return Specialisation::of_shape(shape);
    };
    Specialisation::of_whole_groups(shape, argument_bytes, |offset| {
        let address = dispatch.kernarg_address.wrapping_add(offset.into());
        let is_readable = dispatch.memory.lookup(address).is_some_and(|span| span.start + span.length - address >= 6);
        // SAFETY: the dispatch's view keeps the span mapped.
        is_readable.then(|| unsafe { (address as *const [u16; 3]).read_unaligned() })
    })
}
