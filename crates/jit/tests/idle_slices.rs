//! A uniform value that only the last lanes of a wave load must steer the whole wave, though its first slices are idle.

use wavelift_cpu::{Tier, run_function};
use wavelift_interp::Launch;
use wavelift_ir::Function;

const ITEMS: usize = 64;
const FIRST_LATE: usize = 50;

/// `word` is the buffer's first, loaded for the late lanes with no branch.
const PLAINLY: &str = "  loaded = Load.Global.4.false late, base
  word = Extract.0 loaded
  jump after
after:";

/// The same under a branch, which the idle slices may skip.
const UNDER_A_BRANCH: &str = "  some = Any late
  branch some, fetch, after
fetch:
  loaded = Load.Global.4.false late, base
  fetched = Extract.0 loaded
  jump after
after:
  word = Phi b0 0x0, fetch fetched";

/// Runs `body` after each way to load `word`, on a buffer of 8, 9, 10 and so on. Each late lane must have `seen` be
/// `expected`.
fn assert_late_lanes_see(expected: u32, body: &str) {
    // A slice does not span rows.
    let launch = Launch { shape: [8, 8, 1], local_size: 256, ..Launch::linear(1, 1) };
    for load in [PLAINLY, UNDER_A_BRANCH] {
        let text = format!(
            "wave 64
b0:
  pointers = Load.Constant.16.false true, Kernarg
  a = Extract.0 pointers
  b = Extract.1 pointers
  c = Extract.2 pointers
  d = Extract.3 pointers
  base = Pack a, b
  results = Pack c, d
  bound = Int.Add GroupId.0, {FIRST_LATE}
  late = Compare.ULe bound, LaneId
  offset = Int.Shl LaneId, 0x2
{load}
  cleared = Store.Local.4.false true, offset, 0x0
  still = Any late
  branch still, body, end
body:
{body}
  wide = ZeroExtend offset
  own = Int.Add results, wide
  kept = Store.Global.4.false late, own, seen
  jump end
end:
  exit
"
        );
        let function: Function = text.parse().unwrap();
        for tier in Tier::ALL {
            let mut words: Vec<_> = (8..16).flat_map(u32::to_le_bytes).collect();
            let mut out = [0; 4 * ITEMS];
            run_function(&function, tier, &launch, &mut [&mut words, &mut out]).unwrap();
            assert_eq!(out[4 * FIRST_LATE..], expected.to_le_bytes().repeat(ITEMS - FIRST_LATE), "{tier:?}\n{text}");
        }
    }
}

#[test]
fn it_gives_the_address_of_a_coherent_load() {
    assert_late_lanes_see(
        10,
        "  distance = ZeroExtend word
  address = Int.Add base, distance
  polled = Load.Global.4.true late, address
  seen = Extract.0 polled",
    );
}

/// In an idle slice, a zero would lead far from the buffer.
#[test]
fn it_gives_the_address_of_a_scalar_load() {
    assert_late_lanes_see(
        8,
        "  fence = Fence.System
  first = ReadFirst late, word
  high = Int.Xor first, 0x8
  distance = Pack 0x0, high
  address = Int.Add base, distance
  scalar = Load.Constant.4.false true, address
  seen = Extract.0 scalar",
    );
}

#[test]
fn it_decides_a_branch_around_lanes_that_talk() {
    assert_late_lanes_see(
        1,
        "  is_zero = Compare.Eq word, 0x0
  branch is_zero, done, talk
talk:
  sent = Store.Local.4.false late, offset, 0x1
  received = Load.Local.4.false late, 0xfc
  message = Extract.0 received
  jump done
done:
  seen = Phi body 0x2, talk message",
    );
}
