//! Compares random functions before and after the passes, in the interpreter. `SEEDS=FIRST..END` picks others.

mod generate;

use generate::{GROUP_SIZE, INPUTS, PRIVATE_SIZE, ROWS, generate};
use wavelift_interp::{Launch, run};
use wavelift_ir::{Append, Block, Build, Function, Input, IntOp, Op, Predicate};
use wavelift_opt::{Options, Pass};

/// Runs the functions one after another on the same output.
fn output(functions: &[Function], seed: u64) -> Result<Vec<u8>, String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = |count: usize| (0..count).map(|_| random.u8(..)).collect::<Vec<_>>();
    let (mut input, mut output) = (bytes(4 * INPUTS), bytes(4 * ROWS * GROUP_SIZE as usize));
    let launch =
        Launch { scalars: bytes(16), private_size: functions[0].private_size, ..Launch::linear(1, GROUP_SIZE) };
    for function in functions {
        run(function, &launch, &mut [&mut input, &mut output]).map_err(|failure| format!("{failure:?}"))?;
    }
    Ok(output)
}

/// The function as one of four slices sees it: only its lanes decide an `AnyNear`, and only they store.
fn slice(function: &Function, index: u64) -> Function {
    let mut f = function.clone();
    for block in (0..f.blocks.len() as u32).map(Block) {
        for value in std::mem::take(&mut f[block].insts) {
            let (op, mut at) = (f[value].op, Append { function: &mut f, block, pc: 0 });
            if matches!(op, Op::AnyNear | Op::Store(_)) {
                let lane = at.input(Input::LaneId);
                let quarter = at.int_imm(IntOp::And, lane, 3);
                let is_own = at.compare_imm(Predicate::Eq, quarter, index);
                f[value].args[0] = at.and(at.function[value].args[0], is_own);
            }
            f[block].insts.push(value);
        }
    }
    f
}

fn count(f: &Function, wanted: impl Fn(Op) -> bool) -> usize {
    f.blocks.iter().flat_map(|block| &block.insts).filter(|&&value| wanted(f[value].op)).count()
}

#[test]
fn passes_keep_every_bit() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..300".into());
    let (first, end) = seeds.split_once("..").expect("FIRST..END");
    let (options, mut sliced, mut moved) = (Options { verify: true, ..Options::from_env().clone() }, 0, 0);
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    for seed in seeds.clone() {
        let original = generate(seed);
        let expected = output(std::slice::from_ref(&original), seed);
        assert!(expected.is_ok(), "seed {seed}: {expected:?}");
        let after = |passes: &[Pass]| {
            let mut function = original.clone();
            options.run(passes, &mut function);
            function
        };
        for passes in [Pass::TIDY, Pass::OPTIMIZE, &[Pass::OPTIMIZE, Pass::MOVE_ARRAYS, Pass::SIMPLIFY].concat()] {
            let function = after(passes);
            moved += usize::from(function.private_size > PRIVATE_SIZE);
            if output(std::slice::from_ref(&function), seed) != expected {
                let count = (1..).find(|&count| output(&[after(&passes[..count])], seed) != expected).unwrap();
                let (before, wrong) = (after(&passes[..count - 1]), after(&passes[..count]));
                panic!(
                    "seed {seed}: pass {count}, {}, changed the result of\n{before}\nin\n{wrong}",
                    passes[count - 1].name
                );
            }
            if count(&function, |op| op == Op::AnyNear) > 0
                && count(&function, |op| op.is_cross_lane() && op != Op::AnyNear) == 0
            {
                let slices: Vec<_> = (0..4).map(|index| slice(&function, index)).collect();
                assert!(output(&slices, seed) == expected, "seed {seed}: slices differ from the wave in\n{function}");
                sliced += 1;
            }
        }
    }
    assert!(moved >= seeds.clone().count() / 50, "only {moved} functions had an array moved");
    assert!(sliced >= seeds.count() / 10, "only {sliced} functions ran in slices");
}

#[test]
fn text_is_read_back() {
    for seed in 0..20 {
        let original = generate(seed);
        let read: Function = original.to_string().parse().unwrap();
        assert_eq!(read.verify(), Ok(()));
        assert!(output(&[read], seed) == output(&[original], seed), "seed {seed}");
    }
}
