//! Moving data between lanes: DPP, the permutes, and access to a single lane.

use wavelift_ir::{Build, Input, IntOp, Op, Predicate, Value};
use wavelift_isa::{DppControl, Operand, Register, Type};

use super::Alu;
use crate::lifter::Result;

/// Which lane each lane reads, and what happens when it cannot.
struct Fetch {
    from: Value,
    /// Whether there is such a lane.
    exists: Value,
    /// Inactive lanes can be read.
    fetch_inactive: bool,
    /// A lane that cannot read gets zero. Without this it is not written.
    bound_ctrl: bool,
}

impl Alu<'_, '_> {
    /// Fetches the first source, and turns off the lanes that are not to be written.
    pub(super) fn prepare_dpp(&mut self) {
        let (Some(dpp), Ok(register)) = (self.inst.modifiers.dpp, self.source_register(0)) else { return };
        let (from, exists) = self.dpp_pattern(dpp.control);
        let fetch = Fetch { from, exists, fetch_inactive: dpp.fetch_inactive, bound_ctrl: dpp.bound_ctrl };
        self.fetched = Some(self.fetch(register, &fetch));
        let lane = self.input(Input::LaneId);
        for (mask, start) in [(dpp.row_mask, 4), (dpp.bank_mask, 2)] {
            if mask != 15 {
                let (mask, index) = (self.b32(mask.into()), self.field(lane, start, 2, false));
                let shifted = self.lshr(mask, index);
                let is_on = self.has_bit(shifted, 1);
                self.enabled = self.and(self.enabled, is_on);
            }
        }
    }

    fn has_bit(&mut self, x: Value, bit: u64) -> Value {
        let masked = self.int_imm(IntOp::And, x, bit);
        self.compare_imm(Predicate::Ne, masked, 0)
    }

    fn shuffle(&mut self, value: Value, from: Value) -> Value {
        self.emit(Op::Shuffle, &[value, from])
    }

    /// Lane `index`, modulo `size`, of each lane's own group of that size.
    fn within_group(&mut self, size: u32, index: Value) -> Value {
        let (lane, mask) = (self.input(Input::LaneId), self.b32(size - 1));
        self.blend(mask, index, lane)
    }

    /// The nibble of a word that each lane's index, modulo 8, picks. Higher bits are not cleared.
    fn own_nibble(&mut self, nibbles: Value) -> Value {
        let lane = self.input(Input::LaneId);
        let amount = self.int_imm(IntOp::Shl, lane, 2);
        self.lshr(nibbles, amount)
    }

    fn permuted_group(&mut self, pattern: &[u8]) -> Value {
        let nibbles = (0..8).map(|lane| u32::from(pattern[lane % pattern.len()]) << (4 * lane)).sum();
        let nibbles = self.b32(nibbles);
        let index = self.own_nibble(nibbles);
        self.within_group(pattern.len() as u32, index)
    }

    /// The lane that each lane reads, and whether it exists.
    fn dpp_pattern(&mut self, control: DppControl) -> (Value, Value) {
        use DppControl::*;
        let (lane, lanes) = (self.input(Input::LaneId), self.l.lanes());
        let (distance, size, wraps) = match control {
            RowShiftLeft(by) => (i64::from(by), 16, false),
            RowShiftRight(by) => (-i64::from(by), 16, false),
            RowRotateRight(by) => (-i64::from(by), 16, true),
            WaveShiftLeft => (1, lanes, false),
            WaveRotateLeft => (1, lanes, true),
            WaveShiftRight => (-1, lanes, false),
            WaveRotateRight => (-1, lanes, true),
            QuadPermute(pattern) => return (self.permuted_group(&pattern), self.bool(true)),
            OctetPermute(pattern) => return (self.permuted_group(&pattern), self.bool(true)),
            RowMirror => return (self.int_imm(IntOp::Xor, lane, 15), self.bool(true)),
            RowHalfMirror => return (self.int_imm(IntOp::Xor, lane, 7), self.bool(true)),
            RowXor(bits) => return (self.int_imm(IntOp::Xor, lane, bits.into()), self.bool(true)),
            RowShare(index) => {
                let index = self.b32(index.into());
                return (self.within_group(16, index), self.bool(true));
            }
            RowBroadcast15 | RowBroadcast31 => {
                let start = self.int_imm(IntOp::And, lane, if control == RowBroadcast15 { !15 } else { !31 });
                return (self.int_imm(IntOp::Sub, start, 1), self.compare_imm(Predicate::Ne, start, 0));
            }
        };
        let from = self.int_imm(IntOp::Add, lane, distance as u64);
        if wraps {
            return (self.within_group(size, from), self.bool(true));
        }
        let position = self.int_imm(IntOp::And, lane, (size - 1).into());
        let moved = self.int_imm(IntOp::Add, position, distance as u64);
        (from, self.compare_imm(Predicate::ULt, moved, size.into()))
    }

    fn fetch(&mut self, register: Register, fetch: &Fetch) -> Value {
        let mut readable = fetch.exists;
        if !fetch.fetch_inactive {
            let active = self.count(self.l.exec());
            let theirs = self.shuffle(active, fetch.from);
            let is_active = self.compare_imm(Predicate::Ne, theirs, 0);
            readable = self.and(readable, is_active);
        }
        if !fetch.bound_ctrl {
            self.enabled = self.and(self.enabled, readable);
        }
        let read = |alu: &mut Self, dword: Register| {
            let own = if fetch.fetch_inactive { alu.l.read32_all_lanes(dword) } else { alu.l.read32(dword) };
            let (theirs, zero) = (alu.shuffle(own, fetch.from), alu.b32(0));
            if fetch.bound_ctrl { alu.select(readable, theirs, zero) } else { theirs }
        };
        let low = read(self, register.slice(0, 1));
        if register.count == 1 {
            return low;
        }
        let high = read(self, register.slice(1, 1));
        self.pack(low, high)
    }

    pub(super) fn permute_lanes(&mut self) -> Result {
        let (lane, register, op_sel) =
            (self.input(Input::LaneId), self.source_register(0)?, self.inst.modifiers.op_sel);
        let index = match self.stem {
            "permlane16_swap" => return self.swap_rows(16),
            "permlane32_swap" => return self.swap_rows(32),
            "permlane64" if self.l.lanes() == 32 => return Ok(()),
            "permlane64" => {
                let other_half = self.across(register, 32);
                return self.write(other_half, Type::B32);
            }
            "permlane16_var" | "permlanex16_var" => self.raw(1, Type::B32)?,
            _ => {
                let (first, second, is_late) =
                    (self.raw(1, Type::B32)?, self.raw(2, Type::B32)?, self.has_bit(lane, 8));
                let nibbles = self.select(is_late, second, first);
                self.own_nibble(nibbles)
            }
        };
        let from = self.within_group(16, index);
        let from = self.int_imm(IntOp::Xor, from, if self.stem.starts_with("permlanex") { 16 } else { 0 });
        let fetch =
            Fetch { from, exists: self.bool(true), fetch_inactive: op_sel & 1 != 0, bound_ctrl: op_sel & 2 != 0 };
        let value = self.fetch(register, &fetch);
        self.write(value, Type::B32)
    }

    /// A register as the lane whose index differs in `bit` holds it, active or not.
    fn across(&mut self, register: Register, bit: u64) -> Value {
        let (lane, value) = (self.input(Input::LaneId), self.l.read32_all_lanes(register));
        let from = self.int_imm(IntOp::Xor, lane, bit);
        self.shuffle(value, from)
    }

    /// Swaps the odd rows of the destination with the even rows of the source.
    fn swap_rows(&mut self, row_size: u64) -> Result {
        let (destination, source, lane) =
            (self.destination()?.register, self.source_register(0)?, self.input(Input::LaneId));
        let is_odd = self.has_bit(lane, row_size);
        for (to, from, rows) in [(destination, source, is_odd), (source, destination, self.not(is_odd))] {
            let (value, lanes) = (self.across(from, row_size), self.and(self.enabled, rows));
            self.writes.push((to, value, lanes));
        }
        Ok(())
    }

    /// `v_readlane` and `v_writelane` ignore EXEC.
    pub(super) fn single_lane(&mut self) -> Result {
        let value = match (self.stem, self.source(0)?.operand) {
            ("readlane", Operand::Register(register)) => self.l.read32_all_lanes(register),
            _ => self.raw(0, Type::B32)?,
        };
        if self.stem == "readfirstlane" {
            let first = self.emit(Op::ReadFirst, &[self.enabled, value]);
            return self.write(first, Type::B32);
        }
        let index = self.raw(1, Type::B32)?;
        let index = self.int_imm(IntOp::And, index, (self.l.lanes() - 1).into());
        if self.stem == "readlane" {
            let chosen = self.emit(Op::ReadLane, &[value, index]);
            return self.write(chosen, Type::B32);
        }
        let lane = self.input(Input::LaneId);
        self.enabled = self.compare(Predicate::Eq, lane, index);
        self.write(value, Type::B32)
    }
}
