//! A race that a GPU's waves never lose, and that rocPRIM's ordered block ids rely on.

use wavelift_cpu::{Tier, run_function};
use wavelift_interp::Launch;
use wavelift_ir::Function;

/// Work-item 0 broadcasts 7. Every work-item reads it, then overwrites its own dword with no barrier in between.
const KERNEL: &str = "wave 32
b0:
  pointer = Load.Constant.8.false true, Kernarg
  low = Extract.0 pointer
  high = Extract.1 pointer
  first = Compare.Eq LocalId.0, 0x0
  sent = Store.Local.4.false first, 0x0, 0x7
  met = Barrier
  received = Load.Local.4.false true, 0x0
  ticket = Extract.0 received
  offset = Int.Shl LocalId.0, 0x2
  reused = Store.Local.4.false true, offset, 0x63
  base = Pack low, high
  wide = ZeroExtend offset
  address = Int.Add base, wide
  kept = Store.Global.4.false true, address, ticket
  exit
";

#[test]
fn every_wave_reads_a_broadcast_before_its_memory_is_reused() {
    let function: Function = KERNEL.parse().unwrap();
    for tier in Tier::ALL {
        let mut out = [0; 4 * 128];
        run_function(&function, tier, &Launch::linear(1, 128), &mut [&mut out]).unwrap();
        assert_eq!(out[..], 7_u32.to_le_bytes().repeat(128), "{tier:?}");
    }
}
