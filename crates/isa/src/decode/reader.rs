//! Reads fields and operands out of one instruction's bits.

use super::DecodeError;
use crate::table::{Row, Shape, Slot};
use crate::{Constant, File, Generation, Operand, Register, Status, Target, WaveSize};

/// The position of a one-bit field that a generation lacks. It reads as zero.
pub const ABSENT: u32 = 128;

/// The operand code of the first VGPR.
pub const FIRST_VGPR: u32 = 256;

/// One instruction's bits. A bad field is remembered, and reported by [`Reader::finish`].
pub struct Reader<'a> {
    pub target: Target,
    pub generation: Generation,
    pub wave_size: WaveSize,
    pub shape: &'static Shape,
    pub bits: u128,
    row: &'static Row,
    bytes: &'a [u8],
    /// The length so far, without the literal.
    size: u8,
    has_literal: bool,
    problem: Option<&'static str>,
}

impl<'a> Reader<'a> {
    pub fn new(target: Target, wave_size: WaveSize, row: &'static Row, bytes: &'a [u8], bits: u128, size: u8) -> Self {
        let (generation, shape) = (target.generation(), row.shape());
        Self { target, generation, wave_size, shape, bits, row, bytes, size, has_literal: false, problem: None }
    }

    /// The instruction's length, if it is whole and sound.
    pub fn finish(self) -> Result<u8, DecodeError> {
        let size = self.size + 4 * u8::from(self.has_literal);
        match self.problem {
            _ if self.bytes.len() < size.into() => Err(DecodeError::Truncated),
            Some(problem) => Err(DecodeError::BadField { mnemonic: self.row.mnemonic.get(), problem }),
            None => Ok(size),
        }
    }

    pub fn reject(&mut self, problem: &'static str) {
        self.problem.get_or_insert(problem);
    }

    pub fn field(&self, shift: u32, width: u32) -> u32 {
        (self.bits >> shift) as u32 & ((1 << width) - 1)
    }

    pub fn signed_field(&self, shift: u32, width: u32) -> i32 {
        ((self.bits >> shift) as i32) << (32 - width) >> (32 - width)
    }

    pub fn bit(&self, position: u32) -> bool {
        position != ABSENT && self.field(position, 1) != 0
    }

    /// How many registers an operand has at this wave size.
    pub fn count(&self, slot: &Slot) -> u8 {
        slot.counts[usize::from(self.wave_size == WaveSize::Wave64)]
    }

    fn next_word(&self) -> u32 {
        self.bytes.get(self.size.into()..).and_then(<[u8]>::first_chunk).map_or(0, |word| u32::from_le_bytes(*word))
    }

    /// Takes one more word into the instruction.
    pub fn extension(&mut self) -> u32 {
        let word = self.next_word();
        self.size += 4;
        word
    }

    /// The literal, which all the operands that name it share.
    pub fn literal(&mut self) -> Operand {
        self.has_literal = true;
        Operand::Constant(Constant::Literal(self.next_word()))
    }

    /// Rejects a literal that has been read where the encoding has none.
    pub fn forbid_literal(&mut self) {
        if std::mem::take(&mut self.has_literal) {
            self.reject("a literal where none is allowed");
        }
    }

    pub fn vcc(&self) -> Register {
        Register::new(File::Vcc, 0, self.wave_size.mask_registers())
    }

    /// The code that means "no SGPR".
    pub fn null_code(&self) -> u32 {
        if self.generation >= Generation::Gfx11 { 124 } else { 125 }
    }

    fn register(&mut self, file: File, index: u32, count: u8, file_size: u32) -> Register {
        if index + u32::from(count) > file_size {
            self.reject("a register range that leaves its file");
            return Register::new(file, 0, count);
        }
        Register::new(file, index as u8, count)
    }

    pub fn vector_register(&mut self, index: u32, count: u8, agpr: bool) -> Register {
        self.register(if agpr { File::Agpr } else { File::Vgpr }, index, count, 256)
    }

    pub fn scalar_register(&mut self, code: u32, count: u8) -> Register {
        let sgprs = self.target.sgpr_count();
        let (file, first, size) = match code {
            _ if code < sgprs => (File::Sgpr, 0, sgprs),
            102..=103 => (File::FlatScratch, 102, 2),
            104..=105 => (File::XnackMask, 104, 2),
            106..=107 => (File::Vcc, 106, 2),
            108..=123 => (File::Ttmp, 108, 16),
            _ if code == self.null_code() => return Register::new(File::Null, 0, count),
            124..=125 => (File::M0, code, 1),
            126..=127 => (File::Exec, 126, 2),
            _ => {
                self.reject("a constant where a register is needed");
                (File::Null, code, 0)
            }
        };
        if (code - first) & (u32::from(count).next_power_of_two().min(4) - 1) != 0 {
            self.reject("a misaligned scalar register");
        }
        self.register(file, code - first, count, size)
    }

    /// Reads an 8- or 9-bit source code.
    pub fn operand(&mut self, code: u32, count: u8, agpr: bool) -> Operand {
        match code {
            FIRST_VGPR.. => Operand::Register(self.vector_register(code - FIRST_VGPR, count, agpr)),
            0..=127 => Operand::Register(self.scalar_register(code, count)),
            128..=192 => Operand::Constant(Constant::Integer((code - 128) as i8)),
            193..=208 => Operand::Constant(Constant::Integer(-((code - 192) as i8))),
            240..=248 => Operand::Constant(Constant::Float((code - 240) as u8)),
            255 => self.literal(),
            235 => Operand::Status(Status::SharedBase),
            236 => Operand::Status(Status::SharedLimit),
            237 => Operand::Status(Status::PrivateBase),
            238 => Operand::Status(Status::PrivateLimit),
            239 => Operand::Status(Status::PopsExitingWaveId),
            251 => Operand::Status(Status::Vccz),
            252 => Operand::Status(Status::Execz),
            253 => Operand::Status(Status::Scc),
            254 => Operand::Status(Status::LdsDirect),
            _ => {
                self.reject("a reserved operand");
                Operand::Constant(Constant::Integer(0))
            }
        }
    }
}
