//! Where an instruction's access goes, and loads and stores there.

use wavelift_ir::{Access, Build, Input, IntOp, Op, Predicate, Space, Value};
use wavelift_isa::{self as isa, Instruction, Memory};

use super::{MISSING, buffer, read_soffset, read_whole};
use crate::bits::Dwords;
use crate::lifter::{Lifter, Result};

/// A buffer's range check: the bytes before `end`, counted from the access, are in range if `offset + end <= size`.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub offset: Value,
    /// Uniform.
    pub size: Value,
    /// A constant that is added to `offset`. The sum does not wrap.
    pub immediate: u32,
    /// A uniform `Bool`: the check is off.
    pub unchecked: Value,
    /// Whether an element is in range as soon as its first byte is.
    pub lenient: bool,
}

/// Each lane's address.
#[derive(Clone)]
pub(crate) struct Location {
    pub space: Space,
    pub address: Value,
    /// The lanes that take part.
    pub mask: Value,
    pub coherent: bool,
    /// With bounds, lanes that are out of range or outside the mask read zero.
    pub bounds: Option<Bounds>,
    /// Where the dwords after the first are, if they may not follow it.
    pub scattered: Dwords,
}

impl Location {
    pub fn new(space: Space, address: Value, mask: Value) -> Self {
        Self { space, address, mask, coherent: false, bounds: None, scattered: Dwords::new() }
    }

    /// The location that an instruction's fields give, with `offset` for its constant offset.
    pub fn of(l: &mut Lifter, inst: &Instruction, memory: &Memory, offset: i32) -> Result<Self> {
        let space = match memory.space {
            isa::Space::Scalar | isa::Space::ScalarBuffer | isa::Space::ScalarScratch => {
                return scalar(l, inst, memory);
            }
            isa::Space::Buffer => return buffer::vector_location(l, memory),
            isa::Space::Flat => Space::Flat,
            isa::Space::Global => Space::Global,
            isa::Space::Scratch => Space::Private,
            isa::Space::Lds | isa::Space::Gds => Space::Local,
        };
        let mut base = memory.base.map(|register| read_whole(l, register));
        let mut own = memory.address.map(|register| read_whole(l, register));
        if inst.op.stem().ends_with("addtid") {
            let lane = l.input(Input::LaneId);
            own = Some(l.int_imm(IntOp::Shl, lane, 2));
            base = base.or_else(|| Some(l.field(l.m0(), 0, 16)));
        }
        let ty = space.address_type();
        let address = base.into_iter().chain(own).fold(l.function.constant(ty, 0), |sum, part| {
            let part = match (l.function[part].ty == ty, ty) {
                (true, _) => part,
                (false, wavelift_ir::Type::B64) => l.zero_extend(part),
                (false, _) => l.low(part),
            };
            l.add(sum, part)
        });
        let coherent = memory.cache.is_coherent() && space != Space::Private;
        Ok(Self { coherent, ..Self::new(space, address, l.exec()) }.moved(l, offset))
    }

    pub fn moved(self, l: &mut Lifter, bytes: i32) -> Self {
        Self { address: l.int_imm(IntOp::Add, self.address, i64::from(bytes) as u64), ..self }
    }

    /// The lanes of the mask in which the element of `bytes` at `start` is in range.
    pub fn lanes_for(&self, l: &mut Lifter, start: u32, bytes: u32) -> Value {
        let Some(Bounds { offset, size, immediate, unchecked, lenient }) = self.bounds else { return self.mask };
        let last_byte = immediate + start + if lenient { 0 } else { bytes - 1 };
        let room = saturating_sub_imm(l, size, last_byte);
        let below = l.compare(Predicate::ULt, offset, room);
        let in_range = l.or(below, unchecked);
        l.and(self.mask, in_range)
    }

    /// The lanes that can move everything at once.
    fn whole_lanes(&self, l: &mut Lifter, bytes: u8) -> Value {
        let (dwords, element) = (u32::from(bytes).div_ceil(4), u32::from(bytes).min(4));
        if self.is_scattered(bytes) { l.bool(false) } else { self.lanes_for(l, 4 * (dwords - 1), element) }
    }

    fn is_scattered(&self, bytes: u8) -> bool {
        bytes > 4 && !self.scattered.is_empty()
    }

    /// Has the lanes outside `whole` move their dwords one by one. `single` takes the lanes, their address and the
    /// dword's value, and gives its new value.
    fn singly(
        &self,
        l: &mut Lifter,
        bytes: u8,
        whole: Value,
        values: &mut [Value],
        single: impl Fn(&mut Lifter, Value, Value, Value) -> Value,
    ) {
        let count =
            if self.is_scattered(bytes) { values.len() } else { (values.len() - 1) * usize::from(whole != self.mask) };
        if count == 0 {
            return;
        }
        let (started, others) = (self.lanes_for(l, 0, 4), l.not(whole));
        let partial = l.and(started, others);
        let each = |l: &mut Lifter, values: &mut [Value]| {
            for (dword, value) in (0u32..).zip(&mut values[..count]) {
                let in_range = if dword == 0 { partial } else { self.lanes_for(l, 4 * dword, 4) };
                let mask = l.and(partial, in_range);
                let address = match dword.checked_sub(1).and_then(|index| self.scattered.get(index as usize)) {
                    Some(&address) => address,
                    None => l.int_imm(IntOp::Add, self.address, (4 * dword).into()),
                };
                if l.as_constant(mask) != Some(0) {
                    *value = single(l, mask, address, *value);
                }
            }
        };
        // An access seldom straddles the end of its buffer, so the common path only tests for that.
        match <[Value; 4]>::try_from(&*values) {
            Ok(before) if !self.is_scattered(bytes) => {
                let (straddles, mut after) = (l.any(partial), before);
                let moved = |l: &mut Lifter| {
                    each(l, &mut after);
                    after
                };
                values.copy_from_slice(&l.branch(straddles, moved, |_| before));
            }
            _ => each(l, values),
        }
    }

    fn access(&self, bytes: u8) -> Access {
        Access { space: self.space, bytes, coherent: self.coherent }
    }

    pub fn load(&self, l: &mut Lifter, bytes: u8) -> Dwords {
        let load = |l: &mut Lifter, mask, address, bytes, values: &mut [Value]| {
            let tuple = l.emit(Op::Load(self.access(bytes)), &[mask, address]);
            for (index, value) in values.iter_mut().enumerate() {
                let loaded = l.extract(tuple, index);
                *value = if self.bounds.is_some() { l.select(mask, loaded, *value) } else { loaded };
            }
        };
        let (whole, mut values) =
            (self.whole_lanes(l, bytes), Dwords::from_elem(l.b32(0), self.access(bytes).dwords()));
        if l.as_constant(whole) != Some(0) {
            load(l, whole, self.address, bytes, &mut values);
        }
        self.singly(l, bytes, whole, &mut values, |l, mask, address, mut value| {
            load(l, mask, address, 4, std::slice::from_mut(&mut value));
            value
        });
        values
    }

    pub fn store(&self, l: &mut Lifter, bytes: u8, values: &[Value]) {
        let whole = self.whole_lanes(l, bytes);
        if l.as_constant(whole) != Some(0) {
            let args: wavelift_ir::Args = [whole, self.address].iter().chain(values).copied().collect();
            l.emit(Op::Store(self.access(bytes)), &args);
        }
        self.singly(l, bytes, whole, &mut Dwords::from_slice(values), |l, mask, address, value| {
            l.emit(Op::Store(self.access(4)), &[mask, address, value]);
            value
        });
    }
}

/// `value - amount`, or zero if that would be negative.
pub(super) fn saturating_sub(l: &mut Lifter, value: Value, amount: Value) -> Value {
    if l.as_constant(amount) == Some(0) {
        return value;
    }
    let at_least = l.int(IntOp::UMax, value, amount);
    l.sub(at_least, amount)
}

fn saturating_sub_imm(l: &mut Lifter, value: Value, amount: u32) -> Value {
    let amount = l.b32(amount);
    saturating_sub(l, value, amount)
}

/// Scalar accesses ignore EXEC, and the address bits below their element size.
fn scalar(l: &mut Lifter, inst: &Instruction, memory: &Memory) -> Result<Location> {
    let is_load = inst.op.stem() == "load";
    let alignment = u64::from((inst.op.types()[0].bits() / 8).min(4));
    let soffset = read_soffset(l, memory)?;
    let mut offset = l.zero_extend(soffset);
    if memory.space == isa::Space::ScalarScratch {
        offset = l.int_imm(IntOp::Shl, offset, 6);
    }
    let offset = l.int_imm(IntOp::Add, offset, i64::from(memory.offset) as u64);
    let (base, bounds) = match memory.resource {
        Some(resource) => {
            let offset = l.low(offset);
            let offset = l.int_imm(IntOp::And, offset, !(alignment - 1));
            let (base, bounds) = buffer::scalar_base(l, resource, offset);
            (base, Some(bounds))
        }
        None => (l.read64(memory.base.ok_or(MISSING)?), None),
    };
    let is_aligned = matches!(l.function[base].op, Op::Input(Input::Kernarg | Input::Packet | Input::Queue))
        && l.as_constant(offset).is_some_and(|bytes| bytes % alignment == 0);
    let address = l.add(base, offset);
    let address = if is_aligned { address } else { l.int_imm(IntOp::And, address, !(alignment - 1)) };
    let mask = if is_load { l.bool(true) } else { first_lane(l) };
    let coherent = memory.cache.is_coherent();
    let space = if is_load && !coherent { Space::Constant } else { Space::Global };
    Ok(Location { coherent, bounds, ..Location::new(space, address, mask) })
}

/// The mask with which one lane acts for the wave.
pub(super) fn first_lane(l: &mut Lifter) -> Value {
    let lane = l.input(Input::LaneId);
    l.compare_imm(Predicate::Eq, lane, 0)
}
