//! Tests the plan's guess at an address on scalars, and makes the access as a regular one where it holds.

use wavelift_ir::{IntOp, Op, Predicate, Value};

use super::Emitter;
use super::arithmetic::predicate_name;
use super::text::{I1, Odds, Reg};
use crate::plan::address::Address;
use crate::plan::bounds;
use crate::plan::guesses::Guess;

impl Emitter<'_> {
    /// Makes an access at fixed offsets if the guesses hold and the place is valid.
    pub(super) fn access_if_regular(
        &mut self,
        access: Value,
        address: &Address,
        site: usize,
        otherwise: impl FnOnce(&mut Self) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let (guesses, mut holds, elsewhere) = (&self.plan.guesses, I1.of(1), self.out.label());
        let guessed: Vec<_> =
            address.terms.iter().map(|term| term.value).filter(|value| guesses.by_value.contains_key(value)).collect();
        let firsts = guessed.iter().map(|&value| (value, self.first_if_guessed(value, &mut holds))).collect();
        self.out.require(&holds, elsewhere, Odds::Likely);
        let (place, valid) = self.with_values(firsts, |this| this.locate(access, address, &guesses.classes, site));
        if let Some(valid) = valid {
            self.out.require(&valid, elsewhere, Odds::AlmostSure);
        }
        let regular = self.native_access(access, place, false);
        self.or_else(regular, elsewhere, |this| {
            let vectors = guessed.iter().map(|&value| (value, this.own(value))).collect();
            this.with_values(vectors, otherwise)
        })
    }

    /// Emits code in which some values have these forms.
    fn with_values<T>(&mut self, forms: Vec<(Value, Reg)>, body: impl FnOnce(&mut Self) -> T) -> T {
        let before: Vec<_> =
            forms.into_iter().map(|(value, own)| (value, self.strip_values.insert(value, own))).collect();
        let result = body(self);
        for (value, own) in before.into_iter().rev() {
            match own {
                Some(own) => self.strip_values.insert(value, own),
                None => self.strip_values.remove(&value),
            };
        }
        result
    }

    /// A value's first lane. `holds` gains the conditions under which the other lanes are at the guessed offsets.
    fn first_if_guessed(&mut self, value: Value, holds: &mut Reg) -> Reg {
        let Some(&guess) = self.plan.guesses.by_value.get(&value) else { return self.own(value) };
        let inst = &self.plan.function[value];
        let firsts: Vec<_> = inst.args.iter().map(|&arg| self.first_if_guessed(arg, holds)).collect();
        let signed = matches!(
            inst.op,
            Op::Compare(Predicate::SLt | Predicate::SLe) | Op::Int(IntOp::SMin | IntOp::SMax) | Op::SignExtend
        );
        let at_most = if signed { "sle" } else { "ule" };
        let mut ends = |this: &mut Self, index: usize| {
            let (low, high) = bounds(&this.plan.guesses.classes[inst.args[index]].offsets(this.width));
            let [low, high] = [low, high].map(|offset| this.out.binary_imm("add", &firsts[index], offset));
            if !this.plan.guesses.classes.never_wraps(inst.args[index]) {
                let is_ordered = this.out.compare(at_most, &low, &high);
                *holds = this.out.binary("and", holds, &is_ordered);
            }
            [low, high]
        };
        let condition = match (guess, inst.op) {
            (Guess::Follows, _) => I1.of(1),
            (Guess::Agrees, Op::Compare(predicate)) => {
                let ([low, high], [other_low, other_high]) = (ends(self, 0), ends(self, 1));
                if matches!(predicate, Predicate::Eq | Predicate::Ne) {
                    let (below, above) =
                        (self.out.compare("ult", &high, &other_low), self.out.compare("ult", &other_high, &low));
                    self.out.binary("or", &below, &above)
                } else {
                    let every = self.out.compare(predicate_name(predicate), &high, &other_low);
                    let some = self.out.compare(predicate_name(predicate), &low, &other_high);
                    self.out.compare("eq", &every, &some)
                }
            }
            (Guess::Picks(side), Op::Select) => self.out.compare_imm("eq", &firsts[0], (side == 1).into()),
            (Guess::Picks(side), op) => {
                let lesser = if matches!(op, Op::Int(IntOp::SMin | IntOp::UMin)) { side } else { 1 - side };
                let ([_, high], [low, _]) = (ends(self, lesser), ends(self, 1 - lesser));
                self.out.compare(at_most, &high, &low)
            }
            (Guess::LowBits { scalar, ones }, _) => {
                let [low, high] = ends(self, 1 - scalar);
                let bits = self.out.binary_imm("xor", &firsts[scalar], -i64::from(ones));
                let (below, others) = (self.out.binary_imm("add", &bits, -1), self.out.binary_imm("xor", &bits, -1));
                let (run, differing) = (self.out.binary("and", &below, &others), self.out.binary("xor", &low, &high));
                self.out.compare("ule", &differing, &run)
            }
            (Guess::Drops, _) => {
                let [low, high] = ends(self, 0);
                let differing = self.out.binary("xor", &low, &high);
                let left = self.integer(IntOp::LShr, &differing, &firsts[1]);
                self.out.compare_imm("eq", &left, 0)
            }
            (Guess::Widens | Guess::Agrees, _) => {
                ends(self, 0);
                I1.of(1)
            }
        };
        *holds = self.out.binary("and", holds, &condition);
        match guess {
            Guess::Picks(side) => firsts[side].clone(),
            _ => self.primitive(inst.op, &firsts).expect("the host has all integer operations"),
        }
    }
}
