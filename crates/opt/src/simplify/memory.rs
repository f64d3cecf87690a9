//! Accesses that no lane makes, and loads from what the launch provides.

use wavelift_ir::{Access, Build, Input, IntOp, Op, Space, Value};

use super::Simplifier;

/// The bytes of a dispatch packet.
const PACKET_SIZE: u64 = 64;

impl Simplifier<'_> {
    /// An address as an input and an offset.
    fn launch_address(&self, address: Value) -> Option<(Input, u64)> {
        let (base, offset) = self.split_offset(address);
        if let Op::Input(input @ (Input::Kernarg | Input::Packet)) = self.f[base].op { Some((input, offset)) } else { None }
    }

    pub(super) fn access(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let (mask, address) = (args[0], args[1]);
        let Op::Load(access) = op else {
            return (self.bits(mask) == Some(0)).then(|| self.constant_like(args[2], 0));
        };
        let (input, offset) = self.launch_address(address).filter(|_| access.space != Space::Constant && !access.coherent)?;
        let cannot_fault = input == Input::Packet && offset <= PACKET_SIZE - u64::from(access.bytes);
        let mask = if cannot_fault { self.bool(true) } else { mask };
        self.is_uniform(mask).then(|| self.emit(Op::Load(Access { space: Space::Constant, ..access }), &[mask, address]))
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
            if let Some(&(.., value)) = self.f.known.iter().find(|entry| (entry.0, u64::from(entry.1)) == (input, offset)) {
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
