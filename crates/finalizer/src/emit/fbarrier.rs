//! Fine-grain barriers. Each is a word of group memory, which one lane changes for its wave.

use super::operands::{Lowering, Offer};
use super::text::{I32, Kind, Value};
use crate::Result;
use crate::brig::{Segment, Type};

/// The word's fields, from the lowest: a byte that counts the members, a byte for those that have arrived, and the phase.
const MEMBER: i32 = 1;
const ARRIVAL: i32 = 1 << 8;
const PHASE: i32 = 1 << 16;
const ORDER: &str = "syncscope(\"workgroup\") seq_cst";

impl Lowering<'_> {
    pub fn fbarrier(&self) -> Offer {
        match self.inst.name {
            "ldf" => return self.write(self.cast("ptrtoint", self.word(1)?, I32)),
            "initfbar" | "releasefbar" => {
                self.line(format_args!("store atomic i32 0, {} {ORDER}, align 4", self.word(0)?))
            }
            "joinfbar" => self.change(self.word(0)?, MEMBER),
            "leavefbar" => self.change(self.word(0)?, -MEMBER),
            "arrivefbar" => self.change(self.word(0)?, ARRIVAL),
            "waitfbar" => {
                let (word, again, done) = (self.word(0)?, self.block(), self.block());
                // The phase cannot end before this wave arrives.
                let before = self.state(word);
                self.change(word, ARRIVAL);
                self.label(&again);
                self.branch_if(self.compare_with("uge", self.op("xor", self.state(word), before), PHASE.into()), &done);
                self.sleep_and_repeat(&again, &done);
            }
            _ => return Ok(None),
        }
        Ok(Some(()))
    }

    fn word(&self, index: usize) -> Result<Value> {
        match *self.operand(index)?.directives() {
            [offset] => self.variable(offset, Segment::Group),
            _ => Ok(self.cast("inttoptr", self.read(index, Type::U32)?, Kind::Pointer(3))),
        }
    }

    fn state(&self, word: Value) -> Value {
        self.define(I32, format_args!("load atomic i32, {word} {ORDER}, align 4"))
    }

    /// Adds `step`, and starts the next phase if every member has then arrived.
    fn change(&self, word: Value, step: i32) {
        let (again, done) = (self.block(), self.block());
        self.barrier("amdgcn.wave.barrier", "wavefront");
        self.branch_if(self.compare_with("ne", self.active_lane_id(), 0), &done);
        self.label(&again);
        let old = self.state(word);
        let new = self.op_with("add", old, step);
        let counts = self.split(new, Kind::Int(8));
        let next_phase = self.op_with("add", self.op_with("and", new, !(PHASE - ARRIVAL)), PHASE);
        let new = self.select(self.compare("eq", counts[0], counts[1]), next_phase, new);
        self.branch_if(self.compare("ne", self.compare_and_swap([word, old, new], ORDER), old), &again);
        self.label(done);
        self.barrier("amdgcn.wave.barrier", "wavefront");
    }
}
