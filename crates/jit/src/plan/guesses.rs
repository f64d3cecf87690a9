//! Addresses that are regular in most slices, though they pass through a clamp, a wrap-around or a mask.
//!
//! Scalars tell whether a slice is such a one. Only the others need the address as a vector.

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_ir::{BitOp, Function, Inst, IntOp, Op, Space, Type, Value};

use super::address::{Address, LOCAL_SLACK};
use super::class::{Class, Classes};
use super::{Plan, bounds};

/// The most operations on vectors that lead to a guessed value.
const MOST_STEPS: u32 = 16;
/// A known period must be this many times the lanes' spread.
const ODDS: u64 = 4;

/// What an operation is taken to do in all lanes of a slice. An index is that of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guess {
    /// Nothing more than its arguments' guesses.
    Follows,
    /// A comparison has one outcome.
    Agrees,
    /// A selection, a minimum or a maximum gives this argument.
    Picks(usize),
    /// An extension finds that no lane has wrapped.
    Widens,
    /// This argument of a bitwise operation is a scalar with `ones`, or else zeros, wherever the other's lanes differ.
    LowBits { scalar: usize, ones: bool },
    /// A shift drops all bits in which the lanes differ.
    Drops,
}

/// The guessed values, and the accesses that try them.
#[derive(Default)]
pub struct Guesses {
    /// The classes where the guesses hold.
    pub classes: Classes,
    pub by_value: FxHashMap<Value, Guess>,
    pub accesses: FxHashSet<Value>,
    /// The vectors that are needed only where a guess fails.
    pub spared: FxHashSet<Value>,
}

impl Guesses {
    pub fn new(plan: &Plan) -> Self {
        let (function, width) = (&plan.function, plan.geometry.width);
        let (mut this, mut steps) = (Self { classes: plan.classes.clone(), ..Self::default() }, FxHashMap::default());
        for &value in plan.cfg.order.iter().flat_map(|&block| &function[block].insts) {
            let inst = &function[value];
            if this.suits(plan, value) {
                this.accesses.insert(value);
            }
            let is_regular = |arg: &Value| this.classes[*arg] != Class::Vector;
            let count = 1 + inst.args.iter().filter_map(|arg| steps.get(arg)).sum::<u32>();
            if is_regular(&value) || !is_integer(inst.op) || !inst.args.iter().all(is_regular) || count > MOST_STEPS {
                continue;
            }
            let found = match this.classes.of(function, inst, width) {
                Class::Vector => guess(function, &this.classes, inst, width),
                class => Some((Guess::Follows, class)),
            };
            if let Some((guess, class)) = found {
                this.classes.assume(value, class);
                this.by_value.insert(value, guess);
                steps.insert(value, count);
            }
        }
        if !this.by_value.is_empty() {
            this.spared = this.find_spared(plan);
        }
        this
    }

    fn suits(&self, plan: &Plan, access: Value) -> bool {
        let (Op::Load(how) | Op::Store(how)) = plan.function[access].op else { return false };
        let address = Address::of(&plan.function, &plan.classes, access);
        let is_near = |offset: &i64| how.space != Space::Local || offset.abs() < LOCAL_SLACK;
        how.space != Space::Private
            && address.terms.iter().any(|term| self.by_value.contains_key(&term.value))
            && address.offsets(&self.classes, plan.geometry.width).is_some_and(|offsets| offsets.iter().all(is_near))
            && plan.is_in_small_code(access)
            && !(plan.is_doomed(access) || plan.is_remnant(access) || plan.row_walk(access).is_some())
    }

    fn find_spared(&self, plan: &Plan) -> FxHashSet<Value> {
        let (function, blocks) = (&plan.function, || plan.cfg.order.iter().rev().map(|&block| &plan.function[block]));
        let phis = blocks().flat_map(|block| &block.insts).filter(|&&value| function[value].op == Op::Phi);
        let mut wanted: FxHashSet<_> = phis.flat_map(|&phi| &function[phi].args).copied().collect();
        wanted.extend(blocks().filter_map(|block| block.terminator.condition()));
        let mut spared = FxHashSet::default();
        for &value in blocks().flat_map(|block| block.insts.iter().rev()) {
            let (inst, operands) = (&function[value], super::operands(function, &plan.classes, value));
            let not_guessed = operands.iter().filter(|operand| !self.by_value.contains_key(operand));
            if self.accesses.contains(&value) {
                wanted.extend(not_guessed.chain(&inst.args[..1]).chain(&inst.args[2..]));
            } else if wanted.contains(&value) || inst.op.has_effect() {
                wanted.extend(&operands);
            } else if self.by_value.contains_key(&value) {
                wanted.extend(not_guessed);
                spared.insert(value);
            }
        }
        spared
    }

    /// Adds the scalars from which a guessed value is made.
    pub fn add_sources(&self, function: &Function, value: Value, sources: &mut impl Extend<Value>) {
        match self.by_value.contains_key(&value) {
            true => function[value].args.iter().for_each(|&arg| self.add_sources(function, arg, sources)),
            false => sources.extend([value]),
        }
    }
}

fn is_integer(op: Op) -> bool {
    use Op::*;
    matches!(op, Int(_) | Bits(_) | Compare(_) | Select | ZeroExtend | SignExtend | Pack | Low | High)
}

/// For an operation that makes a vector of regular arguments.
fn guess(function: &Function, classes: &Classes, inst: &Inst, width: u32) -> Option<(Guess, Class)> {
    use IntOp::*;
    let class = |index: usize| classes[inst.args[index]].clone();
    let spread = |index: usize| {
        let (low, high) = bounds(&class(index).offsets(width));
        high.abs_diff(low)
    };
    if (0..inst.args.len()).any(|index| spread(index) > i32::MAX as u64) {
        return None;
    }
    // Bounds are scalars, and reflections count downwards.
    let usual = |sides: [usize; 2]| {
        let side = sides.into_iter().max_by_key(|&side| (spread(side) > 0, class(side).offset(width as usize - 1)))?;
        Some((Guess::Picks(side), class(side)))
    };
    let scalar = (0..inst.args.len()).find(|&index| class(index).is_flat());
    let constant = scalar.and_then(|index| function.as_constant(inst.args[index]));
    let is_long = |period_bits: u32, varying: usize| 1 << period_bits.min(63) >= ODDS * spread(varying);
    match (inst.op, scalar) {
        (Op::Compare(_), _) => Some((Guess::Agrees, Class::Slice)),
        (Op::Select, _) => usual([1, 2]),
        (Op::Int(SMin | SMax | UMin | UMax), _) => usual([0, 1]),
        (Op::ZeroExtend | Op::SignExtend, _) => Some((Guess::Widens, class(0))),
        (Op::Int(LShr | AShr), Some(1)) => {
            constant.is_none_or(|amount| is_long(amount as u32, 0)).then_some((Guess::Drops, Class::Slice))
        }
        (Op::Int(op @ (And | Or | Xor)), Some(scalar)) if inst.ty != Type::Bool => {
            let is_negated = matches!(function[inst.args[scalar]].op, Op::Bits(BitOp::Not) | Op::Int(Sub));
            let ones = op == And && constant.map_or(!is_negated, |bits| bits & 1 == 1);
            let result = if op == And && !ones { Class::Slice } else { class(1 - scalar) };
            let run = |bits: u64| if ones { bits.trailing_ones() } else { bits.trailing_zeros() };
            let is_likely = constant.is_none_or(|bits| is_long(run(bits), 1 - scalar));
            is_likely.then_some((Guess::LowBits { scalar, ones }, result))
        }
        _ => None,
    }
}
