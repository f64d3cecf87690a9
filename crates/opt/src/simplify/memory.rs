//! Accesses that no lane makes, flat ones within an aperture, and loads from what the launch provides.

use wavelift_ir::{Args, Build, Input, IntOp, LOCAL_APERTURE, Op, PRIVATE_APERTURE, Space, Value};

use super::Simplifier;
use crate::spaces::in_space;

/// The bytes of a dispatch packet.
const PACKET_SIZE: u64 = 64;
/// Where it has the three 16-bit sizes of a workgroup, and the three 32-bit sizes of the grid.
const GROUP_SIZE_OFFSET: u32 = 4;
const GRID_SIZE_OFFSET: u64 = 12;

impl Simplifier<'_> {
    /// An address as an input and an offset.
    fn launch_address(&self, address: Value) -> Option<(Input, u64)> {
        let (base, offset) = self.split_offset(address);
        if let Op::Input(input @ (Input::Kernarg | Input::Packet)) = self.f[base].op {
            Some((input, offset))
        } else {
            None
        }
    }

    pub(super) fn access(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let (mask, address) = (args[0], args[1]);
        if op.space() == Some(Space::Flat) {
            let range = self.range(address);
            let within = |aperture: u64| range.min >> 32 == aperture >> 32 && range.max >> 32 == aperture >> 32;
            for (aperture, space) in [(LOCAL_APERTURE, Space::Local), (PRIVATE_APERTURE, Space::Private)] {
                if within(aperture) {
                    let mut args = Args::from_slice(args);
                    args[1] = self.low(address);
                    return Some(self.emit(in_space(op, space), &args));
                }
            }
        }
        let Op::Load(access) = op else {
            return (self.bits(mask) == Some(0)).then(|| self.constant_like(args[2], 0));
        };
        let (input, offset) =
            self.launch_address(address).filter(|_| access.space != Space::Constant && !access.coherent)?;
        let cannot_fault = input == Input::Packet && offset <= PACKET_SIZE - u64::from(access.bytes);
        let mask = if cannot_fault { self.bool(true) } else { mask };
        self.is_uniform(mask).then(|| self.emit(in_space(op, Space::Constant), &[mask, address]))
    }

    /// Whether this is what remains of the grid from this workgroup on, along an axis on which it has `size`
    /// work-items and the packet asks for as many. That is never less than `size`.
    pub(super) fn is_rest_of_grid(&self, value: Value, size: u64) -> Option<()> {
        let [grid, done] = self.args(value, Op::Int(IntOp::Sub))?;
        let doubled = || self.with_constant(done, IntOp::Shl).map(|(group, amount)| (group, 1 << amount));
        let (group, factor) = self.with_constant(done, IntOp::Mul).or_else(doubled).unwrap_or((done, 1));
        let (Op::Input(Input::GroupId(axis)), Op::Extract(dword)) = (self.f[group].op, self.f[grid].op) else {
            return None;
        };
        let (input, start) = self.launch_address(*self.f[self.f[grid].args[0]].args.get(1)?)?;
        let is_grid = (input, start.wrapping_add(4 * u64::from(dword)))
            == (Input::Packet, GRID_SIZE_OFFSET + 4 * u64::from(axis));
        let is_whole = matches!(self.f[self.f[grid].args[0]].op, Op::Load(access) if access.bytes >= 4);
        let is_asked = self.f.known.contains(&(Input::Packet, GROUP_SIZE_OFFSET + 2 * u32::from(axis), size as u16));
        (is_grid && is_whole && is_asked && factor == size && u64::from(self.f.group_shape?[usize::from(axis)]) == size)
            .then_some(())
    }

    pub(super) fn loaded_dword(&mut self, tuple: Value, dword: u8) -> Option<Value> {
        let (Op::Load(access), &[mask, address]) = (self.f[tuple].op, &self.f[tuple].args[..]) else { return None };
        if self.bits(mask) == Some(0) {
            return Some(self.b32(0));
        }
        let (input, start) = self.launch_address(address)?;
        let (mut known, mut bits) = (0, 0);
        for half in 0..(u64::from(access.bytes) / 2).min(2) {
            let offset = start.wrapping_add(4 * u64::from(dword) + 2 * half);
            if let Some(&(.., value)) =
                self.f.known.iter().find(|entry| (entry.0, u64::from(entry.1)) == (input, offset))
            {
                (known, bits) = (known | 0xffff << (16 * half), bits | u64::from(value) << (16 * half));
            }
        }
        (known != 0).then(|| {
            let loaded = self.create(Op::Extract(dword), &[tuple]);
            let rest = self.int_imm(IntOp::And, loaded, !known);
            self.int_imm(IntOp::Or, rest, bits)
        })
    }
}
