//! What compiled code may take for granted about its launch.

use wavelift_backend::Dispatch;
use wavelift_ir::{Function, Input};

use crate::source::Source;

/// Where an AQL dispatch packet has the workgroup's size.
const SIZE_IN_PACKET: u32 = 4;
/// From code object v5 on, the arguments end in this many hidden bytes, with the workgroup's size at this offset.
const HIDDEN_BYTES: u32 = 256;
const SIZE_IN_HIDDEN: u32 = 12;

/// A workgroup's shape, and the places where the kernel will read that same shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Specialisation {
    pub shape: [u32; 3],
    in_packet: bool,
    in_arguments_at: Option<u32>,
}

impl Specialisation {
    /// A shape and nothing more.
    pub fn of_shape(shape: [u32; 3]) -> Self {
        Self { shape, ..Self::default() }
    }

    /// For the workgroups of this shape in a dispatch. What the arguments hold is read, not assumed.
    pub fn new(source: &Source, dispatch: &Dispatch<'_>, shape: [u32; 3]) -> Self {
        let Some(argument_bytes) = source.argument_bytes().filter(|_| shape == dispatch.workgroup) else {
            return Self::of_shape(shape);
        };
        let holds_shape = |&offset: &u32| {
            let address = dispatch.kernarg_address.wrapping_add(offset.into());
            let is_readable =
                dispatch.memory.lookup(address).is_some_and(|span| span.start + span.length - address >= 6);
            // SAFETY: the dispatch's view keeps the span mapped.
            is_readable && unsafe { (address as *const [u16; 3]).read_unaligned() }.map(u32::from) == shape
        };
        let offset = argument_bytes.checked_sub(HIDDEN_BYTES).map(|hidden| hidden + SIZE_IN_HIDDEN);
        Self { shape, in_packet: true, in_arguments_at: offset.filter(holds_shape) }
    }

    /// Tells the passes.
    pub fn apply(self, function: &mut Function) {
        let places =
            [(Input::Packet, self.in_packet.then_some(SIZE_IN_PACKET)), (Input::Kernarg, self.in_arguments_at)];
        for (input, offset) in places.into_iter().filter_map(|(input, offset)| Some((input, offset?))) {
            function
                .known
                .extend((offset..).step_by(2).zip(self.shape).map(|(offset, size)| (input, offset, size as u16)));
        }
    }
}
