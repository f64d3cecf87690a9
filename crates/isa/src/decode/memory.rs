//! Scalar memory, DS, flat, global, scratch and buffer instructions.

use super::reader::{ABSENT, Reader};
use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::table::{Encoding, Flag, Role};
use crate::{CachePolicy, Detail, Instruction, Memory, Operand, Register, Space};

/// Where `glc`, `slc`, `dlc` and `scc` are.
pub type CacheBits = [u32; 4];

/// Reads the cache policy of a vector memory instruction. gfx12 has it in one place for all of them.
pub fn cache_policy(r: &Reader, bits: CacheBits) -> CachePolicy {
    if r.generation == Gfx12 {
        return CachePolicy { scope: r.field(50, 2) as u8, temporal_hint: r.field(52, 3) as u8, ..Default::default() };
    }
    let [glc, slc, dlc, scc] = bits.map(|position| r.bit(position));
    CachePolicy { glc, slc, dlc, scc: scc && r.target.has_unified_vector_registers(), ..Default::default() }
}

pub fn returns_old_value(cache: CachePolicy) -> bool {
    cache.glc || cache.temporal_hint & 1 != 0
}

fn blank(space: Space, cache: CachePolicy) -> Memory {
    Memory {
        space,
        address: None,
        index: None,
        base: None,
        resource: None,
        soffset: None,
        offset: 0,
        offset2: 0,
        data: None,
        data2: None,
        cache,
        lds: false,
        tfe: false,
        format: None,
    }
}

/// Stores the data of any instruction but DS, where a compare-and-swap has both its values in one range.
fn set_data(r: &Reader, memory: &mut Memory, data: Register) {
    let half = data.count / 2;
    (memory.data, memory.data2) = match r.shape.has(Flag::CompareSwap) {
        true => (Some(data.slice(0, half)), Some(data.slice(half, half))),
        false => (Some(data), None),
    };
}

/// Finishes a scalar or buffer instruction, whose atomics return their result in their data registers.
fn finish_in_place(r: &Reader, inst: &mut Instruction, memory: Memory) {
    if r.shape.has(Flag::Atomic) && returns_old_value(memory.cache) {
        inst.dst = memory.data.map(Into::into);
    }
    inst.detail = Detail::Memory(memory);
}

pub fn decode_scalar(r: &mut Reader, inst: &mut Instruction) {
    let cache = match r.generation {
        Gfx9 => cache_policy(r, [16, ABSENT, ABSENT, ABSENT]),
        Gfx10 => cache_policy(r, [16, ABSENT, 14, ABSENT]),
        Gfx11 => cache_policy(r, [14, ABSENT, 13, ABSENT]),
        Gfx12 => CachePolicy { scope: r.field(21, 2) as u8, temporal_hint: r.field(23, 2) as u8, ..Default::default() },
    };
    let mut memory = blank(if r.shape.has(Flag::ScalarScratch) { Space::ScalarScratch } else { Space::Scalar }, cache);
    for slot in r.shape.slots() {
        let count = r.count(slot);
        match slot.role {
            Role::Dst => inst.dst = Some(r.scalar_register(r.field(6, 7), count).into()),
            Role::Data => {
                let data = r.scalar_register(r.field(6, 7), count);
                set_data(r, &mut memory, data);
            }
            Role::Immediate => inst.immediate = r.field(6, 7) as u16,
            Role::Base => memory.base = Some(r.scalar_register(r.field(0, 6) * 2, count)),
            Role::Resource => {
                memory.resource = Some(r.scalar_register(r.field(0, 6) * 2, count));
                memory.space = Space::ScalarBuffer;
            }
            Role::Soffset => {
                // gfx9 says which of the two offsets it has. Later generations always have both.
                let (has_offset, soffset) = match r.generation {
                    Gfx9 if r.bit(14) => (r.bit(17), Some(r.field(57, 7))),
                    Gfx9 => (r.bit(17), (!r.bit(17)).then(|| r.field(32, 7))),
                    _ => (true, Some(r.field(57, 7)).filter(|&code| code != r.null_code())),
                };
                memory.soffset = soffset.map(|code| Operand::Register(r.scalar_register(code, 1)));
                if has_offset {
                    memory.offset = r.signed_field(32, if r.generation == Gfx12 { 24 } else { 21 });
                }
                inst.spelling.has_offset = has_offset;
            }
            _ => {}
        }
    }
    finish_in_place(r, inst, memory);
}

pub fn decode_ds(r: &mut Reader, inst: &mut Instruction) {
    let shape = r.shape;
    let gds = r.bit(if r.generation == Gfx9 { 16 } else { 17 }) && r.generation != Gfx12;
    let agpr = r.target.has_unified_vector_registers() && r.bit(25);
    let mut memory = blank(if gds { Space::Gds } else { Space::Lds }, CachePolicy::default());
    for slot in shape.slots() {
        let count = r.count(slot);
        match slot.role {
            Role::Dst => inst.dst = Some(r.vector_register(r.field(56, 8), count, agpr).into()),
            // Global wave sync keeps its one value in the address field.
            Role::Address if gds && inst.op.name().starts_with("ds_gws") => {
                memory.data = Some(r.vector_register(r.field(32, 8), count, agpr));
            }
            Role::Address => memory.address = Some(r.vector_register(r.field(32, 8), count, false)),
            Role::Data => memory.data = Some(r.vector_register(r.field(40, 8), count, agpr)),
            _ => memory.data2 = Some(r.vector_register(r.field(48, 8), count, agpr)),
        }
    }
    if shape.has(Flag::CompareFirst) {
        std::mem::swap(&mut memory.data, &mut memory.data2);
    }
    (memory.offset, memory.offset2) = match inst.two_address_unit() {
        Some(unit) => (r.field(0, 8) as i32 * unit, r.field(8, 8) as i32 * unit),
        None => (r.field(0, 16) as i32, 0),
    };
    inst.detail = Detail::Memory(memory);
}

/// Where a generation keeps the fields of flat, global and scratch instructions.
struct FlatLayout {
    /// The position and width.
    offset: (u32, u32),
    address: u32,
    data: u32,
    dst: u32,
    base: u32,
    cache: CacheBits,
}

/// By generation.
const FLAT_LAYOUTS: [FlatLayout; 4] = [
    FlatLayout { offset: (0, 13), address: 32, data: 40, dst: 56, base: 48, cache: [16, 17, ABSENT, 25] },
    FlatLayout { offset: (0, 12), address: 32, data: 40, dst: 56, base: 48, cache: [16, 17, 12, ABSENT] },
    FlatLayout { offset: (0, 13), address: 32, data: 40, dst: 56, base: 48, cache: [14, 15, 13, ABSENT] },
    FlatLayout { offset: (72, 24), address: 64, data: 55, dst: 32, base: 0, cache: [ABSENT; 4] },
];

pub fn decode_flat(r: &mut Reader, inst: &mut Instruction) {
    let (shape, layout) = (r.shape, &FLAT_LAYOUTS[r.generation as usize]);
    let space = match shape.encoding {
        Encoding::Flat => Space::Flat,
        Encoding::Global => Space::Global,
        _ => Space::Scratch,
    };
    let mut memory = blank(space, cache_policy(r, layout.cache));
    let agpr = r.target.has_unified_vector_registers() && r.bit(55);
    let base = r.field(layout.base, 7);
    let has_base = space != Space::Flat
        && match r.generation {
            Gfx9 => base != 127,
            Gfx10 => base != 127 && base != r.null_code(),
            _ => base != r.null_code(),
        };
    let has_address = space != Space::Scratch
        || match r.generation {
            Gfx9 if r.target.has_architected_scratch() => r.bit(13),
            Gfx9 => !has_base,
            Gfx10 => base == r.null_code(),
            Gfx11 => r.bit(55),
            Gfx12 => r.bit(49),
        };
    let has_lds_bit = r.generation <= Gfx10 && !r.target.has_architected_scratch() && space != Space::Flat;
    memory.lds = shape.has(Flag::Lds) || (has_lds_bit && r.bit(13));
    memory.offset = r.signed_field(layout.offset.0, layout.offset.1);
    if space == Space::Flat && r.generation != Gfx12 {
        // Only global and scratch offsets have a sign.
        memory.offset = r.field(0, if r.generation == Gfx10 { 12 } else { 13 }) as i32;
    }
    for slot in shape.slots() {
        let count = r.count(slot);
        match slot.role {
            Role::Dst if !memory.lds && (!shape.has(Flag::Atomic) || returns_old_value(memory.cache)) => {
                inst.dst = Some(r.vector_register(r.field(layout.dst, 8), count, agpr).into());
            }
            Role::Address if has_address => {
                let count = if space == Space::Scratch || has_base { 1 } else { 2 };
                memory.address = Some(r.vector_register(r.field(layout.address, 8), count, false));
            }
            Role::Data => {
                let data = r.vector_register(r.field(layout.data, 8), count, agpr);
                set_data(r, &mut memory, data);
            }
            Role::Base if has_base => memory.base = Some(r.scalar_register(base, count)),
            _ => {}
        }
    }
    // The bit means nothing to an instruction that loads nothing.
    memory.lds &= memory.data.is_none();
    inst.detail = Detail::Memory(memory);
}

/// Where a generation keeps the fields of buffer instructions.
struct BufferLayout {
    offen: u32,
    idxen: u32,
    lds: u32,
    tfe: u32,
    untyped_cache: CacheBits,
    typed_cache: CacheBits,
}

/// By generation.
#[rustfmt::skip]
const BUFFER_LAYOUTS: [BufferLayout; 4] = [
    BufferLayout { offen: 12, idxen: 13, lds: 16, tfe: 55, untyped_cache: [14, 17, ABSENT, 15], typed_cache: [14, 54, ABSENT, 53] },
    BufferLayout { offen: 12, idxen: 13, lds: 16, tfe: 55, untyped_cache: [14, 54, 15, ABSENT], typed_cache: [14, 54, 15, ABSENT] },
    BufferLayout { offen: 54, idxen: 55, lds: ABSENT, tfe: 53, untyped_cache: [14, 12, 13, ABSENT], typed_cache: [14, 12, 13, ABSENT] },
    BufferLayout { offen: 62, idxen: 63, lds: ABSENT, tfe: 22, untyped_cache: [ABSENT; 4], typed_cache: [ABSENT; 4] },
];

pub fn decode_buffer(r: &mut Reader, inst: &mut Instruction) {
    let (shape, layout, gfx12) = (r.shape, &BUFFER_LAYOUTS[r.generation as usize], r.generation == Gfx12);
    let typed = shape.has(Flag::Typed);
    let mut memory =
        blank(Space::Buffer, cache_policy(r, if typed { layout.typed_cache } else { layout.untyped_cache }));
    let (data, address) = if gfx12 { (r.field(32, 8), r.field(64, 8)) } else { (r.field(40, 8), r.field(32, 8)) };
    let loads = shape.slots().first().is_some_and(|slot| slot.role == Role::Dst);
    // From CDNA 2 on, the `tfe` bit picks AGPRs.
    let agpr = r.target.has_unified_vector_registers() && r.bit(layout.tfe);
    memory.lds = shape.has(Flag::Lds) || (loads && !typed && r.bit(layout.lds));
    memory.tfe = r.bit(layout.tfe) && !agpr && !typed && !memory.lds && !shape.has(Flag::Atomic);
    memory.format = typed.then(|| r.field(if gfx12 { 55 } else { 19 }, 7) as u8);
    for slot in shape.slots() {
        let count = r.count(slot);
        match slot.role {
            Role::Dst if !memory.lds => {
                inst.dst = Some(r.vector_register(data, count + u8::from(memory.tfe), agpr).into())
            }
            Role::Data => {
                let data = r.vector_register(data, count + u8::from(memory.tfe), agpr);
                set_data(r, &mut memory, data);
            }
            Role::Address => {
                let (idxen, offen) = (r.bit(layout.idxen), r.bit(layout.offen));
                memory.index = idxen.then(|| r.vector_register(address, 1, false));
                memory.address = offen.then(|| r.vector_register(address + u32::from(idxen), 1, false));
            }
            Role::Resource => {
                memory.resource =
                    Some(r.scalar_register(if gfx12 { r.field(41, 7) } else { r.field(48, 5) * 4 }, count));
            }
            Role::Soffset => {
                memory.soffset = Some(r.operand(if gfx12 { r.field(0, 7) } else { r.field(56, 8) }, 1, false));
                memory.offset = if gfx12 { r.signed_field(72, 24) } else { r.field(0, 12) as i32 };
                r.forbid_literal();
            }
            _ => {}
        }
    }
    finish_in_place(r, inst, memory);
}
