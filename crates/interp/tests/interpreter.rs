//! The interpreter against plain Rust models of what the IR's operations mean.

use wavelift_interp::{Cause, Failure, Launch, Touch, run};
use wavelift_ir::Format::{F16, F32, F64};
use wavelift_ir::Number::{Float, S32, U32};
use wavelift_ir::*;

const ITEMS: usize = 100;

/// Builds a kernel with one buffer. `body` gets the buffer's address and the work-item's index.
fn kernel(wave_size: u32, body: impl FnOnce(&mut Append<'_>, Value, Value)) -> Function {
    let mut function = Function::new(wave_size);
    let b = &mut Append { function: &mut function, block: Block::ENTRY, pc: 0x40 };
    let (kernarg, item) = (b.input(Input::Kernarg), b.input(Input::LocalId(0)));
    let buffer = load(b, Space::Constant, kernarg, Type::B64);
    body(b, buffer, item);
    function
}

fn element(b: &mut Append<'_>, base: Value, index: Value, stride: u64, offset: u64) -> Value {
    let index = if b.function[base].ty == Type::B64 { b.zero_extend(index) } else { index };
    let scaled = b.int_imm(IntOp::Mul, index, stride);
    let sum = b.add(base, scaled);
    b.int_imm(IntOp::Add, sum, offset)
}

fn load(b: &mut Append<'_>, space: Space, address: Value, ty: Type) -> Value {
    let mask = if space == Space::Constant { b.bool(true) } else { b.input(Input::LaneLive) };
    let tuple = b.emit(Op::Load(Access::plain(space, 8)), &[mask, address]);
    let (low, high) = (b.extract(tuple, 0), b.extract(tuple, 1));
    match ty {
        Type::Bool => b.compare_imm(Predicate::Ne, low, 0),
        Type::B32 => low,
        _ => b.pack(low, high),
    }
}

fn store(b: &mut Append<'_>, space: Space, address: Value, value: Value) {
    let (live, zero) = (b.input(Input::LaneLive), b.b32(0));
    let [low, high] = match b.function[value].ty {
        Type::Bool => [b.count(value), zero],
        Type::B32 => [value, zero],
        _ => [b.low(value), b.high(value)],
    };
    b.emit(Op::Store(Access::plain(space, 8)), &[live, address, low, high]);
}

fn launch<T: bytemuck::Pod>(function: &Function, groups: u32, data: &mut [T]) -> Result<(), Failure> {
    run(function, &Launch::linear(groups, ITEMS as u32), &mut [bytemuck::cast_slice_mut(data)])
}

fn elementwise_operations() -> Vec<(Op, Vec<Type>)> {
    use {FloatOp::*, IntOp as I, Predicate::*, Type::*};
    let mut all = vec![(Op::AddCarry, vec![B32, B32, Bool]), (Op::SubBorrow, vec![B32, B32, Bool])];
    all.extend([(Op::Pack, vec![B32; 2]), (Op::Low, vec![B64]), (Op::High, vec![B64])]);
    all.extend([Op::ZeroExtend, Op::SignExtend].map(|op| (op, vec![B32])));
    all.extend([I::MulHiU, I::MulHiS].map(|op| (Op::Int(op), vec![B32; 2])));
    for ty in [Bool, B32, B64] {
        all.extend([I::And, I::Or, I::Xor].map(|op| (Op::Int(op), vec![ty; 2])));
        all.extend([(Op::Select, vec![Bool, ty, ty]), (Op::Bits(BitOp::Not), vec![ty])]);
        all.extend([Eq, Ne].map(|predicate| (Op::Compare(predicate), vec![ty; 2])));
    }
    for (ty, format) in [(B32, F32), (B64, F64)] {
        all.extend([I::Add, I::Sub, I::Mul, I::UMin, I::UMax, I::SMin, I::SMax].map(|op| (Op::Int(op), vec![ty; 2])));
        all.extend([I::Shl, I::LShr, I::AShr].map(|op| (Op::Int(op), vec![ty, B32])));
        all.extend([BitOp::Popcount, BitOp::Clz, BitOp::Ctz, BitOp::Reverse].map(|op| (Op::Bits(op), vec![ty])));
        all.extend([ULt, ULe, SLt, SLe].map(|predicate| (Op::Compare(predicate), vec![ty; 2])));
        all.extend((0..16).map(|relation| (Op::FloatCompare(Relation(relation), format), vec![ty; 2])));
        all.extend([Sqrt, Neg, Abs, Floor, Ceil, Trunc, RoundEven].map(|op| (Op::Float(op, format), vec![ty])));
        for round in [Round::Nearest, Round::Up, Round::Down, Round::Zero] {
            all.extend([Add(round), Sub(round), Mul(round), Div].map(|op| (Op::Float(op, format), vec![ty; 2])));
            all.push((Op::Float(Fma(round), format), vec![ty; 3]));
            for (other, holder) in [(S32, B32), (U32, B32), (Float(F16), B32), (Float(F64), B64)] {
                all.push((Op::Convert { from: Float(format), to: other, round }, vec![ty]));
                all.push((Op::Convert { from: other, to: Float(format), round }, vec![holder]));
            }
        }
    }
    all.retain(|(op, _)| !op.is_compound() && !matches!(op, Op::Convert { from, to, .. } if from == to));
    all
}

#[test]
fn vector_loops_agree_with_eval_for_every_mix_of_uniform_arguments() {
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [0, 1, u64::MAX, 1 << 31, 1 << 63, 0x7f80_0000, 0x3fc0_0000, 0x4f00_0000, 0x7ff0 << 48, 0x41e0 << 48];
    for (op, types) in elementwise_operations() {
        for uniform in 0..1 << types.len() {
            let is_uniform = |arg: usize| uniform >> arg & 1 != 0;
            let function = kernel(if random.bool() { 32 } else { 64 }, |b, buffer, item| {
                let zero = b.b32(0);
                let argument = |(arg, &ty)| {
                    let address = element(b, buffer, if is_uniform(arg) { zero } else { item }, 32, 8 * arg as u64);
                    load(b, Space::Global, address, ty)
                };
                let args: Vec<_> = types.iter().enumerate().map(argument).collect();
                let (result, address) = (b.emit(op, &args), element(b, buffer, item, 32, 24));
                store(b, Space::Global, address, result);
            });
            let mut bits = || if random.bool() { edges[random.usize(..edges.len())] } else { random.u64(..) };
            let mut rows = [[0; 4]; ITEMS].map(|row| row.map(|_: u64| bits()));
            launch(&function, 1, &mut rows).unwrap();
            for row in rows {
                let args =
                    std::array::from_fn(|arg| match (types.get(arg), [row, rows[0]][is_uniform(arg) as usize]) {
                        (Some(Type::Bool), row) => (row[arg] as u32 != 0).into(),
                        (ty, row) => row[arg] & ty.map_or(0, |ty| ty.ones()),
                    });
                let expected = eval::elementwise(op, types[0], args).unwrap();
                let both_nan = |format| [expected, row[3]].iter().all(|&bits| eval::widen(format, bits).is_nan());
                let either = matches!(op, Op::Float(_, format) if types.len() > 1 && both_nan(format));
                assert!(row[3] == expected || either, "{op:?} {types:?} {args:x?}: {:x}, not {expected:x}", row[3]);
            }
        }
    }
}

#[test]
fn accesses_of_every_size_and_stride_match_a_byte_model() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..400 {
        let (bytes, offset) = ([1, 2, 4, 8, 12, 16][random.usize(..6)], random.u64(..2) * random.u64(..9));
        let stride = [0, bytes, bytes, 20][random.usize(..4)];
        let (space, aperture) =
            [(Space::Local, 0), (Space::Private, 0), (Space::Flat, LOCAL_APERTURE), (Space::Flat, PRIVATE_APERTURE)]
                [random.usize(..4)];
        let (private, coherent) = (space == Space::Private || aperture == PRIVATE_APERTURE, random.bool());
        let active = if random.bool() { u64::MAX } else { random.u64(..) };
        // Copies from the buffer's first half, through the space, to its second half.
        let function = kernel(64, |b, buffer, item| {
            let (bits, live) = (b.b64(active), b.input(Input::LaneLive));
            let chosen = b.emit(Op::LaneBit, &[bits]);
            let mask = b.and(chosen, live);
            let base = b.function.constant(space.address_type(), aperture);
            let middle = element(b, base, item, if private { stride % 2 } else { 16 }, offset);
            let ends = [0, 4096].map(|half| (Space::Global, element(b, buffer, item, stride, half + offset)));
            for [(from, source), (to, target)] in [[ends[0], (space, middle)], [(space, middle), ends[1]]] {
                let access = |space| Access { space, bytes: bytes as u8, coherent };
                let tuple = b.emit(Op::Load(access(from)), &[mask, source]);
                let mut args = vec![mask, target];
                args.extend((0..access(to).dwords()).map(|index| b.extract(tuple, index)));
                b.emit(Op::Store(access(to)), &args);
            }
        });
        let mut data: Vec<u8> = (0..8192).map(|_| random.u8(..)).collect();
        let mut expected = data.clone();
        for item in (0..ITEMS).filter(|item| active >> (item % 64) & 1 != 0) {
            let start = item * stride as usize + offset as usize;
            expected.copy_within(start..start + bytes as usize, 4096 + start);
        }
        launch(&function, 1, &mut data).unwrap();
        assert!(data == expected, "{space:?} {aperture:#x}: {bytes} bytes, stride {stride}, offset {offset}");
    }
}

#[test]
fn phis_move_together_and_survive_barriers() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..100 {
        let (count, rounds) = (random.usize(1..9), random.u64(1..6));
        let edges: Vec<_> = (0..count).map(|_| (random.usize(..count), random.bool())).collect();
        let function = kernel(32, |b, buffer, item| {
            let (zero, body, end) = (b.b32(0), b.function.add_block(), b.function.add_block());
            let step = b.int_imm(IntOp::Mul, item, 3);
            let first = |index| if index % 2 == 0 { b.b32(index as u32) } else { b.int_imm(IntOp::Add, item, index) };
            let firsts: Vec<_> = (0..count as u64).map(first).collect();
            b.function.terminate(b.block, Terminator::Jump(body));
            b.block = body;
            let phis: Vec<_> = (0..=count).map(|_| b.function.add_phi(body, Type::B32)).collect();
            for (index, &(source, add)) in edges.iter().enumerate() {
                let next = if add { b.add(phis[source], step) } else { phis[source] };
                b.function[phis[index]].args.extend([firsts[index], next]);
            }
            b.emit(Op::Barrier, &[]);
            let round = b.int_imm(IntOp::Add, phis[count], 1);
            b.function[phis[count]].args.extend([zero, round]);
            let again = b.compare_imm(Predicate::ULe, round, rounds);
            b.function.terminate(body, Terminator::Branch(again, [body, end]));
            b.block = end;
            for (index, &phi) in (0..).zip(&phis[..count]) {
                let address = element(b, buffer, item, 64, 8 * index);
                store(b, Space::Global, address, phi);
            }
        });
        let mut rows = [[0u64; 8]; ITEMS];
        launch(&function, 1, &mut rows).unwrap();
        for (item, row) in (0..).zip(rows) {
            let mut model: Vec<_> = (0..count as u64).map(|index| index + index % 2 * item).collect();
            for _ in 0..rounds {
                model = edges.iter().map(|&(source, add)| model[source] + u64::from(add) * 3 * item).collect();
            }
            assert_eq!(row[..count], model);
        }
    }
}

#[test]
fn lanes_exchange_values() {
    let function = kernel(32, |b, buffer, item| {
        let (lane, five) = (b.input(Input::LaneId), b.b32(37));
        let (next, half) = (b.int_imm(IntOp::Add, lane, 1), b.int_imm(IntOp::LShr, lane, 1));
        let late = b.compare(Predicate::ULt, five, item);
        let results = [
            b.emit(Op::Ballot, &[late]),
            b.any(late),
            b.emit(Op::ReadLane, &[item, five]),
            b.emit(Op::ReadFirst, &[late, item]),
            b.emit(Op::Shuffle, &[item, next]),
            b.emit(Op::Send, &[late, item, half]),
        ];
        for (index, result) in (0..).zip(results) {
            let address = element(b, buffer, item, 48, 8 * index);
            store(b, Space::Global, address, result);
        }
    });
    let mut rows = [[0u64; 6]; ITEMS];
    launch(&function, 1, &mut rows).unwrap();
    assert_eq!(rows[31], [0, 0, 5, 0, 0, 0]);
    assert_eq!(rows[35], [0xffff_ffc0, 1, 37, 38, 36, 39]);
}

#[test]
fn atomics_go_lane_after_lane() {
    let function = kernel(64, |b, buffer, item| {
        let (live, bin) = (b.input(Input::LaneLive), b.int_imm(IntOp::LShr, item, 4));
        let (counter, own) = (element(b, buffer, bin, 8, 0), element(b, buffer, item, 8, 64));
        let old = b.emit(Op::Atomic(AtomicOp::Add, Space::Global), &[live, counter, item]);
        store(b, Space::Global, own, old);
    });
    let mut data = [0u64; 8 + ITEMS];
    launch(&function, 1, &mut data).unwrap();
    for item in 0..ITEMS as u64 {
        assert_eq!(data[8 + item as usize], (item / 16 * 16..item).sum());
    }
    assert_eq!(data[6], 96 + 97 + 98 + 99);
}

#[test]
fn a_fault_names_its_lane_and_address() {
    let function = kernel(32, |b, buffer, item| {
        let address = element(b, buffer, item, 8, 4);
        store(b, Space::Global, address, item);
    });
    let mut data = [0u64; 71];
    let cause = Cause::Memory { lane: 6, address: data.as_ptr() as u64 + 564, bytes: 8, touch: Touch::Write };
    assert_eq!(launch(&function, 1, &mut data), Err(Failure { cause, pc: 0x40, wave: 2 }));
}

#[test]
fn lds_out_of_range_reads_as_zero() {
    let function = kernel(32, |b, buffer, item| {
        let (base, ones) = (b.b32(4092), b.b64(u64::MAX));
        let (near_end, own) = (element(b, base, item, 8, 0), element(b, buffer, item, 8, 0));
        store(b, Space::Local, near_end, ones);
        let seen = load(b, Space::Local, near_end, Type::B64);
        store(b, Space::Global, own, seen);
    });
    let mut data = [7u64; ITEMS];
    launch(&function, 1, &mut data).unwrap();
    assert_eq!(data[..3], [0xffff_ffff, 0, 0]);
}
