//! Buffer descriptors: addresses, swizzles and range checks.

use wavelift_ir::{Build, Input, IntOp, Predicate, Space, Value};
use wavelift_isa::{Generation, Memory, Register, WaveSize};

use super::location::{Bounds, Location, saturating_sub};
use super::{MISSING, read_soffset};
use crate::bits::Dwords;
use crate::lifter::{Lifter, Result};

/// The second word of the scratch descriptor: swizzled, at an address that is never mapped. It is how an access is
/// known to be private. The first word is the wave's offset in its private space, times the number of lanes.
pub(crate) const SCRATCH_MARK: u32 = 0x8000_8000;

/// In the fourth word: the lane's number is added to the index.
const ADD_LANE: u32 = 23;

/// The private segment buffer that a kernel is given.
pub(crate) fn scratch_descriptor(wave_size: WaveSize) -> [u32; 4] {
    let index_stride = wave_size.lanes().ilog2() - 3;
    [0, SCRATCH_MARK, u32::MAX, 1 << ADD_LANE | index_stride << 21]
}

/// The four words of a descriptor.
pub(super) struct Descriptor {
    pub words: [Value; 4],
    generation: Generation,
}

impl Descriptor {
    pub fn read(l: &mut Lifter, resource: Register) -> Self {
        Self { words: [0, 1, 2, 3].map(|word| l.read32(resource.slice(word, 1))), generation: l.target.generation() }
    }

    fn flag(&self, l: &mut Lifter, word: usize, offset: u32, width: u32) -> Value {
        l.is_set(self.words[word], offset, width)
    }

    /// The bits of the second word that turn swizzling on.
    fn swizzle_bits(&self) -> u32 {
        if self.generation >= Generation::Gfx11 { 0xc000_0000 } else { 0x8000_0000 }
    }

    /// The width of the format field, which starts at bit 12 of the fourth word.
    fn format_width(&self) -> u32 {
        if self.generation >= Generation::Gfx11 { 6 } else { 7 }
    }

    /// The format's number, as instructions give it.
    pub fn format(&self, l: &mut Lifter) -> Value {
        if self.generation != Generation::Gfx9 {
            return l.field(self.words[3], 12, self.format_width());
        }
        let (kind, layout) = (l.field(self.words[3], 12, 3), l.field(self.words[3], 15, 4));
        l.bit_fields(&[(layout, 0), (kind, 4)])
    }

    /// A descriptor without a format is unbound, unless it is for scratch.
    fn is_bound(&self, l: &mut Lifter) -> Value {
        let (offset, width) = if self.generation == Generation::Gfx9 { (15, 4) } else { (12, self.format_width()) };
        let (has_format, adds_lane) = (self.flag(l, 3, offset, width), self.flag(l, 3, ADD_LANE, 1));
        l.or(has_format, adds_lane)
    }

    fn stride(&self, l: &mut Lifter, adds_lane: Value) -> Value {
        let stride = l.field(self.words[1], 16, 14);
        match self.generation {
            Generation::Gfx9 => {
                let more = l.field(self.words[3], 15, 4);
                let long = l.bit_fields(&[(stride, 0), (more, 14)]);
                l.select(adds_lane, long, stride)
            }
            Generation::Gfx12 => {
                let (scale, shifts) = (l.field(self.words[3], 18, 2), l.b32(0x5320));
                let position = l.int_imm(IntOp::Shl, scale, 2);
                let shift = l.lshr(shifts, position);
                let shift = l.field(shift, 0, 4);
                l.shl(stride, shift)
            }
            _ => stride,
        }
    }

    /// The offset of a byte in a swizzled buffer, where the same element of several records lies together.
    fn swizzle(&self, l: &mut Lifter, stride: Value, index: Value, offset: Value) -> Value {
        let (two, four, index_stride) = (l.b32(2), l.b32(4), l.field(self.words[3], 21, 2));
        let is_wide = if self.generation >= Generation::Gfx11 { self.flag(l, 1, 31, 1) } else { l.bool(false) };
        let (element_bits, index_bits) = (l.select(is_wide, four, two), l.int_imm(IntOp::Add, index_stride, 3));
        let mut round_down = |value, bits| {
            let high = l.lshr(value, bits);
            let high = l.shl(high, bits);
            (high, l.sub(value, high))
        };
        let ((index_high, index_low), (offset_high, offset_low)) =
            (round_down(index, index_bits), round_down(offset, element_bits));
        let terms = [l.mul(index_high, stride), l.shl(offset_high, index_bits), l.shl(index_low, element_bits)];
        terms.into_iter().fold(offset_low, |sum, term| l.add(sum, term))
    }

    /// The 48-bit base, with those of the other bits in `kept`.
    fn base(&self, l: &mut Lifter, kept: u32) -> Value {
        let high = l.int_imm(IntOp::And, self.words[1], (0xffff | kept).into());
        l.pack(self.words[0], high)
    }
}

/// The base and the range check of `s_buffer_*`.
pub(super) fn scalar_base(l: &mut Lifter, resource: Register, offset: Value) -> (Value, Bounds) {
    let descriptor = Descriptor::read(l, resource);
    let stride = l.field(descriptor.words[1], 16, 14);
    let unit = l.int_imm(IntOp::UMax, stride, 1);
    let (size, overflow) = (l.mul(unit, descriptor.words[2]), l.int(IntOp::MulHiU, unit, descriptor.words[2]));
    let unchecked = l.compare_imm(Predicate::Ne, overflow, 0);
    (descriptor.base(l, 0), Bounds { offset, size, immediate: 0, unchecked, lenient: true })
}

/// The parts of a vector buffer address.
struct Address {
    index: Value,
    has_index: bool,
    offset: Value,
    soffset: Value,
    immediate: u32,
    stride: Value,
    adds_lane: Value,
    swizzled: Value,
}

pub(super) fn vector_location(l: &mut Lifter, memory: &Memory) -> Result<Location> {
    let (descriptor, zero) = (Descriptor::read(l, memory.resource.ok_or(MISSING)?), l.b32(0));
    let [offset, index] = [memory.address, memory.index].map(|register| register.map_or(zero, |r| l.read32(r)));
    let (soffset, has_index) = (read_soffset(l, memory)?, memory.index.is_some());
    if l.as_constant(descriptor.words[1]) == Some(SCRATCH_MARK.into()) && !has_index {
        let for_wave = l.add(descriptor.words[0], soffset);
        let for_lane = l.int_imm(IntOp::LShr, for_wave, l.lanes().ilog2().into());
        return Ok(Location::new(Space::Private, l.add(for_lane, offset), l.exec()).moved(l, memory.offset));
    }
    let (adds_lane, lane) = (descriptor.flag(l, 3, ADD_LANE, 1), l.input(Input::LaneId));
    let (lane, stride) = (l.select(adds_lane, lane, zero), descriptor.stride(l, adds_lane));
    let index = l.add(index, lane);
    // Swizzling is of no use without an index, and allowing for it would hide that the common access is contiguous.
    // Its bits stay in the address instead, so that the access faults.
    let is_raw = !has_index && index == zero && l.as_constant(descriptor.words[1]).is_none();
    let swizzle = l.int_imm(IntOp::And, descriptor.words[1], if is_raw { 0 } else { descriptor.swizzle_bits().into() });
    let swizzled = l.compare_imm(Predicate::Ne, swizzle, 0);
    let immediate = memory.offset as u32 & 0xff_ffff;
    let parts = Address { index, has_index, offset, soffset, immediate, stride, adds_lane, swizzled };
    let base = descriptor.base(l, if is_raw { descriptor.swizzle_bits() } else { 0 });
    let address = parts.resolve(l, &descriptor, base, 0);
    let scattered = match l.as_constant(swizzled) {
        Some(0) => Dwords::new(),
        _ => (1..4).map(|dword| parts.resolve(l, &descriptor, base, 4 * dword)).collect(),
    };
    let (in_range, bounds) = parts.check(l, &descriptor);
    let mask = [descriptor.is_bound(l), in_range].into_iter().fold(l.exec(), |mask, needed| l.and(mask, needed));
    Ok(Location {
        space: Space::Global,
        address,
        mask,
        coherent: memory.cache.is_coherent(),
        bounds: Some(bounds),
        scattered,
    })
}

impl Address {
    /// The address of the byte that is `skip` bytes into the access.
    fn resolve(&self, l: &mut Lifter, descriptor: &Descriptor, base: Value, skip: u32) -> Value {
        let [index, stride, offset, soffset] =
            [self.index, self.stride, self.offset, self.soffset].map(|v| l.zero_extend(v));
        let (record, start) = (l.mul(index, stride), l.add(base, soffset));
        let linear = [record, offset].into_iter().fold(start, |sum, term| l.add(sum, term));
        let linear = l.int_imm(IntOp::Add, linear, (self.immediate + skip).into());
        if l.as_constant(self.swizzled) == Some(0) {
            return linear;
        }
        let offset = l.int_imm(IntOp::Add, self.offset, (self.immediate + skip).into());
        let (start, offset) = if descriptor.generation >= Generation::Gfx12 {
            (base, l.add(offset, self.soffset))
        } else {
            (start, offset)
        };
        let within = descriptor.swizzle(l, self.stride, self.index, offset);
        let within = l.zero_extend(within);
        let swizzled = l.add(start, within);
        l.select(self.swizzled, swizzled, linear)
    }

    /// Whether the record is in range, and the check of the bytes within it.
    fn check(&self, l: &mut Lifter, descriptor: &Descriptor) -> (Value, Bounds) {
        let (records, never) = (descriptor.words[2], l.bool(false));
        let (has_stride, has_records) =
            (l.compare_imm(Predicate::Ne, self.stride, 0), l.compare_imm(Predicate::Ne, records, 0));
        // Which checks apply: of the index, of the offset against the stride, of the offset against the size.
        let (by_index, by_stride, by_size, is_empty) = if descriptor.generation == Generation::Gfx9 {
            let (checked, structured) = (l.not(self.adds_lane), if self.has_index { has_stride } else { never });
            let raw = l.not(structured);
            (structured, never, l.and(checked, raw), never)
        } else {
            let select = l.field(descriptor.words[3], 28, 2);
            let [structured, indexed, unchecked, raw] =
                [0, 1, 2, 3].map(|kind| l.compare_imm(Predicate::Eq, select, kind));
            let interleaved = l.and(self.swizzled, has_stride);
            let (raw_records, linear, no_records) = (l.and(raw, interleaved), l.not(interleaved), l.not(has_records));
            let by_stride = l.or(structured, raw_records);
            (l.or(by_stride, indexed), by_stride, l.and(raw, linear), l.and(unchecked, no_records))
        };
        let past_end = l.compare(Predicate::ULe, records, self.index);
        let bad_index = l.and(by_index, past_end);
        let (out, by_offset, rest) =
            (l.or(bad_index, is_empty), l.or(by_stride, by_size), saturating_sub(l, records, self.soffset));
        let (size, unchecked) = (l.select(by_stride, self.stride, rest), l.not(by_offset));
        let lenient = descriptor.generation < Generation::Gfx11;
        (l.not(out), Bounds { offset: self.offset, size, immediate: self.immediate, unchecked, lenient })
    }
}
