//! Tests of what kind of number some bits are, and the flushing of denormals.

use super::Expander;
use crate::{Build, Format, IntOp, Predicate, Value};

/// The bits of a class mask for a positive and a negative number of each kind, in order of magnitude.
const CLASS_BITS: [(u32, u32); 6] = [(6, 5), (7, 4), (8, 3), (9, 2), (0, 0), (1, 1)];

/// The least magnitude of a zero, denormal, normal, infinity, signalling NaN and quiet NaN; then the end.
fn class_starts(format: Format) -> [u64; 7] {
    let infinity = format.infinity();
    [0, 1, format.least_normal(), infinity, infinity + 1, infinity | format.quiet_bit(), format.sign_bit()]
}

impl Expander<'_> {
    pub(super) fn flush(&mut self, format: Format, x: Value) -> Value {
        let x = self.without_high_half(format, x);
        let exponent = self.int_imm(IntOp::And, x, format.infinity());
        let is_tiny = self.compare_imm(Predicate::Eq, exponent, 0);
        let zero = self.int_imm(IntOp::And, x, format.sign_bit());
        self.select(is_tiny, zero, x)
    }

    pub(super) fn class(&mut self, format: Format, x: Value, classes: Value) -> Value {
        let x = self.without_high_half(format, x);
        let magnitude = self.int_imm(IntOp::And, x, format.sign_bit() - 1);
        match self.function.as_constant(classes) {
            Some(classes) => self.known_classes(format, x, magnitude, classes),
            None => self.any_classes(format, x, magnitude, classes),
        }
    }

    /// Neighbouring classes are one range of bit patterns, so most masks take one comparison.
    fn known_classes(&mut self, format: Format, x: Value, magnitude: Value, classes: u64) -> Value {
        let (starts, sign) = (class_starts(format), format.sign_bit());
        let signs = CLASS_BITS.map(|(positive, negative)| (classes >> positive & 1 != 0, classes >> negative & 1 != 0));
        let (mut found, mut first) = (None, 0);
        for run in signs.chunk_by(PartialEq::eq) {
            let (start, end) = (starts[first], starts[first + run.len()]);
            first += run.len();
            let inside = match run[0] {
                (false, false) => continue,
                (true, true) if start == 0 => self.compare_imm(Predicate::SLe, magnitude, end - 1),
                (true, true) if end == sign => {
                    let below = self.constant_like(x, start - 1);
                    self.compare(Predicate::SLt, below, magnitude)
                }
                (true, true) => self.in_range(magnitude, start, end - start),
                (true, false) => self.in_range(x, start, end - start),
                (false, true) => self.in_range(x, start + sign, end - start),
            };
            found = Some(found.map_or(inside, |earlier| self.or(earlier, inside)));
        }
        found.unwrap_or_else(|| self.bool(false))
    }

    fn in_range(&mut self, x: Value, start: u64, length: u64) -> Value {
        if length == 1 {
            return self.compare_imm(Predicate::Eq, x, start);
        }
        let offset = self.int_imm(IntOp::Sub, x, start);
        self.compare_imm(Predicate::ULt, offset, length)
    }

    fn any_classes(&mut self, format: Format, x: Value, magnitude: Value, classes: Value) -> Value {
        let both_bits = |(positive, negative): (u32, u32)| 1 << positive | 1 << negative;
        let mut class = self.b32(both_bits(CLASS_BITS[5]));
        for (&bits, &end) in CLASS_BITS[..5].iter().zip(&class_starts(format)[1..6]).rev() {
            let (below, bits) = (self.compare_imm(Predicate::SLt, magnitude, end), self.b32(both_bits(bits)));
            class = self.select(below, bits, class);
        }
        let is_positive = self.compare(Predicate::Eq, x, magnitude);
        let (positives, negatives) = (self.b32(0x3c3), self.b32(0x03f));
        let side = self.select(is_positive, positives, negatives);
        let wanted = self.and(side, classes);
        let matched = self.and(class, wanted);
        self.compare_imm(Predicate::Ne, matched, 0)
    }
}
