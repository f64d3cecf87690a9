//! Buffer loads and stores that convert between a memory format and registers.

use wavelift_ir::Build;
use wavelift_isa::resource::{TexelFormat, channel_selects};
use wavelift_isa::{Instruction, Memory};

use super::buffer::Descriptor;
use super::location::{Bounds, Location};
use super::{MISSING, lds_row, read_dwords, write_dwords};
use crate::bits::Dwords;
use crate::lifter::{Lifter, Result};
use crate::texel::Layout;

const SIZES: &[u8] = &[4, 16, 8, 12, 2, 1];

pub(super) fn lift(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result {
    let (stem, descriptor) = (inst.op.stem(), Descriptor::read(l, memory.resource.ok_or(MISSING)?));
    let (number, selects) = match memory.format {
        Some(number) => (l.b32(number.into()), l.b32(channel_selects(b"xyzw"))),
        None => (descriptor.format(l), descriptor.words[3]),
    };
    let layout = Layout::new(l, &TexelFormat::of_buffers(l.target.generation()), number, selects);
    let (count, d16, high) = (stem.rsplit('_').next().map_or(1, str::len), stem.contains("d16"), stem.contains("_hi_"));
    let at = Location::of(l, inst, memory, memory.offset)?;
    // An element is in range as a whole or not at all.
    let element = |l: &mut Lifter, bytes: u8| {
        let bounds = at.bounds.map(|bounds| Bounds { unchecked: l.bool(true), ..bounds });
        Location { mask: at.lanes_for(l, 0, bytes.into()), bounds, ..at.clone() }
    };
    if stem.starts_with("store") {
        let data = read_dwords(l, memory.data)?;
        let widen = |index| layout.widen(l, &data, index + usize::from(high));
        let components = if d16 { (0..count).map(widen).collect() } else { data.clone() };
        let channels = layout.channels(l, &components);
        let dwords = layout.encode(l, channels);
        layout.by_size(l, SIZES, &|l, bytes| {
            element(l, bytes).store(l, bytes, &dwords[..usize::from(bytes).div_ceil(4)]);
            []
        });
        return Ok(());
    }
    let dwords = layout.by_size(l, SIZES, &|l, bytes| {
        let loaded = element(l, bytes).load(l, bytes);
        l.padded(&loaded)
    });
    let channels = layout.decode(l, dwords);
    let components: Dwords = (0..count).map(|component| layout.component(l, channels, component)).collect();
    if memory.lds {
        lds_row(l, memory, 1).store(l, 4, &components[..1]);
    } else if d16 {
        layout.write_halves(l, inst.dst.ok_or(MISSING)?.register, high, &components);
    } else {
        write_dwords(l, inst, &components)?;
    }
    Ok(())
}
