//! Turns lane masks that travel through scalar registers as numbers back into `Bool`s.
//!
//! At the start of a loop it is not yet known whether an SGPR holds a mask, so its phi and the logic on it are lifted
//! as numbers. Here each `LaneBit`, and each test of a mask against zero, gets a `Bool` copy of what computes it.

use rustc_hash::FxHashMap;
use wavelift_ir::{Args, BitOp, Block, Function, Inst, IntOp, Op, Predicate, Replacements, Type, Value};

use crate::fold::{argument_of, known_mask};

/// A number, whole or as two halves.
type Number = (Value, Option<Value>);

/// Where a new value goes.
#[derive(Clone, Copy)]
enum Place {
    Before(Value),
    EndOf(Block),
}

struct Recovery<'a> {
    f: &'a mut Function,
    blocks: Vec<Option<Block>>,
    copies: FxHashMap<Number, Value>,
    /// Copies that have no arguments yet.
    unfinished: Vec<(Number, Value)>,
    /// What goes before each value, last first.
    inserted: FxHashMap<Value, Vec<Value>>,
}

/// Returns whether anything changed.
pub(crate) fn recover(f: &mut Function) -> bool {
    let values: Vec<Value> = f.blocks.iter().flat_map(|block| &block.insts).copied().collect();
    let (mut from_ballot, mut replacements, blocks) =
        (from_ballot(f, &values), Replacements::new(f), f.defining_blocks());
    // A mask that is searched for its first lane is needed as a number anyway.
    let searches = values.iter().filter(|&&value| matches!(f[value].op, Op::Bits(BitOp::Ctz | BitOp::Clz)));
    searches.for_each(|&search| from_ballot[f[search].args[0].index()] = false);
    let (copies, unfinished, inserted) = Default::default();
    let mut recovery = Recovery { f, blocks, copies, unfinished, inserted };
    let mut changed = false;
    for value in values {
        if let Some(new) = recovery.rewrite(value, &from_ballot) {
            replacements.set(value, new);
            changed = true;
        }
    }
    if changed {
        recovery.finish();
        replacements.apply(f);
    }
    changed
}

fn is_bitwise(op: Op) -> bool {
    matches!(op, Op::Int(IntOp::And | IntOp::Or | IntOp::Xor) | Op::Bits(BitOp::Not) | Op::Select | Op::Phi)
}

/// For each value, whether a `Ballot` reaches it through bitwise operations.
fn from_ballot(f: &Function, values: &[Value]) -> Vec<bool> {
    let carries = |&&value: &&Value| {
        f[value].ty != Type::Bool && (is_bitwise(f[value].op) || matches!(f[value].op, Op::Low | Op::High | Op::Pack))
    };
    let mut reached = vec![false; f.values.len()];
    values.iter().for_each(|value| reached[value.index()] = f[*value].op == Op::Ballot);
    let mut rest: Vec<Value> = values.iter().filter(carries).copied().collect();
    let mut before = usize::MAX;
    while rest.len() < std::mem::replace(&mut before, rest.len()) {
        rest.retain(|&value| {
            reached[value.index()] = f[value].args.iter().any(|arg| reached[arg.index()]);
            !reached[value.index()]
        });
    }
    reached
}

/// Whether a few bitwise steps lead back to a shift. The code then walks a mask's bits, which is best done on numbers.
fn picks_one_bit(f: &Function, number: Value, steps: u32) -> bool {
    match f[number].op {
        Op::Int(IntOp::Shl) => f.as_constant(f[number].args[0]) == Some(1),
        Op::Int(IntOp::And | IntOp::Xor) | Op::Bits(BitOp::Not) if steps > 0 => {
            f[number].args.iter().any(|&arg| picks_one_bit(f, arg, steps - 1))
        }
        _ => false,
    }
}

impl Recovery<'_> {
    fn rewrite(&mut self, value: Value, from_ballot: &[bool]) -> Option<Value> {
        let (inst, here) = (&self.f[value], Place::Before(value));
        match (inst.op, &inst.args[..]) {
            (Op::LaneBit, &[number]) => self.copy(self.unwrap((number, None))),
            (Op::Compare(predicate @ (Predicate::Eq | Predicate::Ne)), &[number, zero])
                if from_ballot[number.index()]
                    && !picks_one_bit(self.f, number, 3)
                    && self.f.as_constant(zero) == Some(0)
                    && self.f[number].ty.bits() == self.f.wave_size =>
            {
                let mask = self.copy(self.unwrap((number, None)))?;
                let any = self.f.add_op(Op::Any, &[mask], self.f[value].pc);
                let not =
                    (predicate == Predicate::Eq).then(|| self.f.add_op(Op::Bits(BitOp::Not), &[any], self.f[value].pc));
                not.into_iter().chain([any]).for_each(|new| self.insert(new, here));
                Some(not.unwrap_or(any))
            }
            _ => None,
        }
    }

    /// Looks through the splitting and joining of halves.
    fn unwrap(&self, mut number: Number) -> Number {
        let (f, narrow) = (&*self.f, self.f.wave_size == 32);
        loop {
            let (first, args) = (number.0, &f[number.0].args);
            number = match (f[first].op, number.1) {
                (Op::Pack | Op::Low | Op::ZeroExtend, None) if narrow => (args[0], None),
                (Op::Pack, None) => (args[0], Some(args[1])),
                (Op::Low, Some(high)) if argument_of(f, Op::High, high) == Some(args[0]) => (args[0], None),
                _ => return number,
            };
        }
    }

    /// The `Bool` for a number that is a mask or is made of masks.
    fn copy(&mut self, number: Number) -> Option<Value> {
        let (low, op) = (number.0, self.f[number.0].op);
        let is_made_of_masks = match number.1 {
            None if let Some(mask) = known_mask(self.f, low) => return Some(mask),
            None => is_bitwise(op),
            Some(high)
                if high == low
                    && let Op::Const(bits @ (0 | 0xffff_ffff)) = op =>
            {
                return Some(self.f.constant(Type::Bool, bits));
            }
            Some(high) => {
                op == Op::Phi && self.f[high].op == Op::Phi && self.blocks[low.index()] == self.blocks[high.index()]
            }
        };
        if is_made_of_masks && !self.copies.contains_key(&number) {
            let copy = self.f.add_value(Inst { op, ty: Type::Bool, args: Args::new(), pc: self.f[low].pc });
            self.insert(copy, Place::Before(low));
            self.copies.insert(number, copy);
            self.unfinished.push((number, copy));
        }
        self.copies.get(&number).copied()
    }

    fn insert(&mut self, new: Value, place: Place) {
        match place {
            Place::Before(value) => self.inserted.entry(value).or_default().push(new),
            Place::EndOf(block) => self.f[block].insts.push(new),
        }
    }

    /// The `Bool` for any number, for use at `place`.
    fn mask(&mut self, number: Number, place: Place, pc: u32) -> Value {
        let number = self.unwrap(number);
        self.copy(number).unwrap_or_else(|| {
            let whole = match number {
                (low, Some(high)) => Some(self.f.add_op(Op::Pack, &[low, high], pc)),
                (low, None) => (self.f[low].ty == Type::B32).then(|| self.f.add_op(Op::ZeroExtend, &[low], pc)),
            };
            let mask = self.f.add_op(Op::LaneBit, &[whole.unwrap_or(number.0)], pc);
            let order = if matches!(place, Place::EndOf(_)) { [whole, Some(mask)] } else { [Some(mask), whole] };
            order.into_iter().flatten().for_each(|new| self.insert(new, place));
            mask
        })
    }

    fn finish(mut self) {
        while let Some(((low, high), copy)) = self.unfinished.pop() {
            let Inst { op, args, pc, .. } = self.f[low].clone();
            for (index, arg) in args.into_iter().enumerate() {
                let place = match self.blocks[low.index()] {
                    Some(block) if op == Op::Phi => Place::EndOf(self.f[block].predecessors[index]),
                    _ => Place::Before(low),
                };
                let is_condition = op == Op::Select && index == 0;
                let number = (arg, high.map(|high| self.f[high].args[index]));
                let mask = if is_condition { arg } else { self.mask(number, place, pc) };
                self.f[copy].args.push(mask);
            }
        }
        for block in &mut self.f.blocks {
            for value in std::mem::take(&mut block.insts) {
                block.insts.extend(self.inserted.remove(&value).into_iter().flatten().rev().chain([value]));
            }
        }
    }
}
